/* What saving and loading a checkpoint share, and the checkpoints of runners. */
#include "dist/checkpoint.h"

#include <inttypes.h>

#include <wick/subclass.h>

#include "base/file.h"
#include "program/runner.h"

static const char *keep_text(wk_text *text) {
  wk_box kept = text->failed ? WK_INVALID : wk_box_string(text->data, text->length);
  wk_text_free(text);
  return wk_box_ok(kept) ? kept.string->text : NULL;
}

const char *wk_checkpoint_index_path(const char *folder) {
  wk_text path = {0};
  wk_text_printf(&path, "%s/checkpoint.json", folder);
  return keep_text(&path);
}

const char *wk_checkpoint_file_path(const wk_checkpoint *checkpoint, int64_t rank) {
  wk_text path = {0};
  wk_text_printf(&path, "%s/%" PRId64 "-rank-%" PRId64 "-of-%" PRId64 ".safetensors",
                 checkpoint->folder, checkpoint->generation, rank, checkpoint->ranks);
  return keep_text(&path);
}

bool wk_checkpoint_read_index(const char *folder, wk_checkpoint *checkpoint) {
  enum { MOST_RANKS = 1 << 20 };
  const char *path = wk_checkpoint_index_path(folder);
  const wk_blob *text = path ? wk_blob_open(path, WK_FILE_COPY) : NULL;
  if (!text) return false;
  const wk_json *index = wk_json_parse(text->data, text->size);
  int64_t format = wk_json_get_int(index, "format");
  if (format != WK_CHECKPOINT_FORMAT)
    wk_fail(WK_ERR_UNSUPPORTED, "it has the format %" PRId64 ", and Wick reads %d", format,
            WK_CHECKPOINT_FORMAT);
  *checkpoint = (wk_checkpoint){folder, wk_json_get_int(index, "generation"),
                                wk_json_get_int(index, "ranks"), wk_json_get(index, "tensors")};
  if (checkpoint->generation < 1 || checkpoint->generation == INT64_MAX || checkpoint->ranks < 1 ||
      checkpoint->ranks > MOST_RANKS)
    wk_fail(WK_ERR_FORMAT, "there cannot be a generation %" PRId64 " of %" PRId64 " ranks",
            checkpoint->generation, checkpoint->ranks);
  return !wk_failed() || wk_error_prefix("%s", path);
}

static bool add_argument(wk_dict *named, wk_group *group, const char *name, wk_tensor *tensor) {
  wk_box key = wk_api_require(name, "names") ? wk_box_text(name) : WK_INVALID;
  if (!wk_box_ok(key) || !wk_api_require(tensor, "tensors")) return false;
  if (wk_box_ok(wk_dict_get(named, key)))
    return wk_fail(WK_ERR_ARGUMENT, "two tensors are named '%s'", name);
  const wk_group *owner = wk_sharded_group(tensor);
  if (owner && owner != group)
    return wk_fail(WK_ERR_ARGUMENT, "'%s' is sharded over another group", name);
  if (!owner && tensor->wrapper)
    return wk_fail(WK_ERR_UNSUPPORTED,
                   "'%s' is a %s, and a checkpoint holds only plain and sharded tensors", name,
                   wk_tensor_subclass(tensor)->name);
  return !wk_failed() && wk_dict_set(named, key, wk_box_tensor(tensor));
}

const wk_dict *wk_checkpoint_arguments(wk_group *group, const char *folder,
                                       const char *const *names, wk_tensor *const *tensors,
                                       int count) {
  if (count < 0) wk_fail(WK_ERR_ARGUMENT, "the count is negative: %d", count);
  if (wk_failed() || !wk_api_require(folder, "folder") ||
      (count > 0 && !(wk_api_require(names, "names") && wk_api_require(tensors, "tensors"))))
    return NULL;
  wk_dict *named = wk_box_dict().dict;
  for (int i = 0; named && i < count; i++)
    if (!add_argument(named, group, names[i], tensors[i])) return NULL;
  return named;
}

typedef wk_status transfer_fn(wk_group *group, const char *folder, const char *const *names,
                              wk_tensor *const *tensors, int count);

/* TorchScript attributes may change their sizes and nesting, which a load could not follow. */
static bool check_runner(const wk_runner *runner) {
  if (!wk_api_require(runner, "runner")) return false;
  const wk_entry *method = wk_program_method(runner->program);
  return !method || method->attributes.count == 0 ||
         wk_fail(WK_ERR_UNSUPPORTED,
                 "the program changes the attribute '%s', which a checkpoint cannot hold",
                 method->attributes.at[0].name);
}

/* A failure here stays pending for `transfer`, which tells the other ranks. */
static wk_status transfer_state(const wk_runner *runner, wk_group *group, const char *folder,
                                transfer_fn *transfer) {
  int count = check_runner(runner) ? runner->state_count : 0;
  const char **names = wk_alloc((size_t)count + 1, sizeof *names);
  wk_tensor **tensors = wk_alloc((size_t)count + 1, sizeof(wk_tensor *));
  for (int i = 0; names && tensors && i < count; i++) {
    names[i] = runner->program->ports[WK_ROLE_STATE].at[i].name;
    tensors[i] = wk_runner_state_tensor(runner, i);
  }
  wk_status status = transfer(group, folder, names, tensors, count);
  wk_free(names);
  wk_free(tensors);
  return status;
}

wk_status wk_runner_save_checkpoint(const wk_runner *runner, wk_group *group, const char *folder) {
  return transfer_state(runner, group, folder, wk_group_save_checkpoint);
}

wk_status wk_runner_load_checkpoint(wk_runner *runner, wk_group *group, const char *folder) {
  return transfer_state(runner, group, folder, wk_group_load_checkpoint);
}
