/* Saving a checkpoint. Every rank works out the whole index, and so which shards are its to write.
 * Elements that several ranks hold are written once. */
#include <inttypes.h>

#include "base/file.h"
#include "base/hash.h"
#include "dispatch/dispatch.h"
#include "dist/checkpoint.h"
#include "formats/tensor_file.h"
#include "program/api.h"

/* Up to this size a plain tensor is the first rank's to write, so that buffers which differ between
 * ranks, such as a batch norm's, all come from one. The ranks take turns at larger ones. */
enum { SMALL_ELEMENTS = 1 << 14 };

typedef struct saver {
  wk_group *group;
  wk_text index;
  wk_dict *own; /* what this rank writes, by key */
  int turns;
} saver;

/* `local` is NULL unless the shard is this rank's. */
static bool add_shard(saver *s, const char *name, const wk_geometry *whole, const wk_shard *shard,
                      wk_tensor *local) {
  wk_short_text offsets = wk_ints_text(whole->rank, shard->offsets);
  /* A whole tensor goes by its name, unless safetensors keeps that for itself. */
  bool is_bare =
      wk_geometry_has_sizes(whole, whole->rank, shard->sizes) && strcmp(name, "__metadata__") != 0;
  wk_text text = {0};
  wk_text_printf(&text, "%s%s%s", name, is_bare ? "" : "@", is_bare ? "" : offsets.text);
  wk_box key = text.failed ? WK_INVALID : wk_box_text(wk_text_string(&text));
  wk_text_free(&text);
  if (!wk_box_ok(key)) return false;

  wk_text_printf(&s->index, "\n  {\"rank\": %d, \"key\": ", shard->rank);
  wk_text_quoted(&s->index, key.string->text, key.string->length);
  wk_text_printf(&s->index, ", \"offsets\": %s, \"sizes\": %s}", offsets.text,
                 wk_ints_text(whole->rank, shard->sizes).text);
  if (local && wk_box_ok(wk_dict_get(s->own, key)))
    return wk_fail(WK_ERR_ARGUMENT, "its key '%s' is another tensor's name", key.string->text);
  return !wk_failed() && (!local || wk_dict_set(s->own, key, wk_box_tensor(local)));
}

static bool add_plain(saver *s, const char *name, wk_tensor *tensor) {
  wk_shard all = {wk_tensor_numel(tensor) > SMALL_ELEMENTS ? s->turns++ % s->group->size : 0};
  memcpy(all.sizes, tensor->geo.sizes, sizeof all.sizes);
  return add_shard(s, name, &tensor->geo, &all, all.rank == s->group->rank ? tensor : NULL);
}

/* Shards never overlap unless they are the same box. */
static bool repeats_an_earlier_shard(const wk_sharding *sharding, int index, int rank) {
  for (int i = 0; i < index; i++)
    if (!memcmp(sharding->shards[i].offsets, sharding->shards[index].offsets,
                (size_t)rank * sizeof(int64_t)))
      return true;
  return false;
}

static bool add_shards(saver *s, const char *name, wk_tensor *tensor) {
  if (!wk_sharded_group(tensor)) return add_plain(s, name, tensor);
  wk_sharding sharding = {sizeof sharding};
  if (!wk_sharded_describe(tensor, &sharding)) return false;
  if (sharding.kind == WK_SHARDING_PARTIAL) {
    wk_tensor *sum = wk_sharded_gather(tensor);
    return sum && add_plain(s, name, sum);
  }
  for (int i = 0; i < sharding.shard_count; i++) {
    if (repeats_an_earlier_shard(&sharding, i, tensor->geo.rank)) continue;
    const wk_shard *shard = &sharding.shards[i];
    if (i > 0) wk_text_printf(&s->index, ",");
    if (!add_shard(s, name, &tensor->geo, shard,
                   shard->rank == s->group->rank ? wk_sharded_local(tensor, i) : NULL))
      return false;
  }
  return true;
}

static bool make_index(saver *s, const wk_checkpoint *next, const wk_dict *named) {
  wk_text_printf(&s->index,
                 "{\"format\": %d, \"generation\": %" PRId64 ", \"ranks\": %d, \"tensors\": {",
                 WK_CHECKPOINT_FORMAT, next->generation, s->group->size);
  for (int i = 0; i < named->keys->count; i++) {
    const wk_string *name = named->keys->at[i].string;
    wk_tensor *tensor = named->values->at[i].tensor;
    wk_text_printf(&s->index, i > 0 ? ",\n " : "\n ");
    wk_text_quoted(&s->index, name->text, name->length);
    wk_text_printf(&s->index, ": {\"dtype\": \"%s\", \"sizes\": %s, \"shards\": [",
                   wk_dtype_name(tensor->geo.dtype), wk_sizes_text(&tensor->geo).text);
    if (!add_shards(s, name->text, tensor)) return wk_error_prefix("tensor '%s'", name->text);
    wk_text_printf(&s->index, "]}");
  }
  wk_text_printf(&s->index, "}}\n");
  return !wk_failed();
}

/* JSON cannot spell any other name, and one that it has changed would never be found again. */
static bool check_names(const wk_dict *named) {
  for (int i = 0; i < named->keys->count; i++)
    if (!wk_is_utf8(named->keys->at[i].string->text, named->keys->at[i].string->length))
      return wk_fail(WK_ERR_ARGUMENT, "the name of tensor %d is not UTF-8", i);
  return true;
}

static bool agree_on_index(saver *s) {
  wk_hash hash = {0};
  wk_hash_bytes(&hash, wk_text_string(&s->index), s->index.length);
  return wk_group_meet(s->group, &(wk_purpose){"wk_group_save_checkpoint", .terms = hash.low});
}

/* The files of the old checkpoint that this rank is to remove, as a list of paths. */
static wk_list *files_to_remove(const wk_checkpoint *old, const wk_group *group) {
  wk_list *paths = wk_box_list(NULL, 0).list;
  for (int64_t rank = group->rank; !wk_failed() && rank < old->ranks; rank += group->size) {
    const char *path = wk_checkpoint_file_path(old, rank);
    if (path) wk_list_append(paths, wk_box_text(path));
  }
  return paths;
}

/* A path such as /tmp is another folder on each node. */
static bool check_files_are_seen(const wk_checkpoint *next) {
  for (int64_t rank = 1; rank < next->ranks; rank++) {
    const char *path = wk_checkpoint_file_path(next, rank);
    if (!path) return false;
    if (!wk_file_exists(path))
      return wk_fail(WK_ERR_IO,
                     "%s: rank %" PRId64
                     " has written it, but it is not there; all ranks must see the same folder",
                     path, rank);
  }
  return true;
}

static void save(saver *s, const char *folder, const wk_dict *named) {
  const char *index_path = named ? wk_checkpoint_index_path(folder) : NULL;
  wk_checkpoint old = {folder};
  bool ready = index_path && wk_folder_make(folder) &&
               (!wk_file_exists(index_path) || wk_checkpoint_read_index(folder, &old));
  wk_checkpoint next = {folder, ready ? old.generation + 1 : 0, s->group->size};
  if (ready && (s->own = wk_box_dict().dict) && make_index(s, &next, named)) check_names(named);
  const char *path = wk_failed() ? NULL : wk_checkpoint_file_path(&next, s->group->rank);
  const wk_list *stale = files_to_remove(&old, s->group);
  if (!agree_on_index(s)) return;

  if (wk_tensor_file_write(path, s->own) && wk_file_sync(path)) wk_file_sync(folder);
  if (wk_group_conclude(s->group) && s->group->rank == 0 && check_files_are_seen(&next))
    wk_file_write_durably(index_path, s->index.data, s->index.length);
  if (!wk_group_conclude(s->group)) {
    /* If the ranks could not meet, the index may have been replaced all the same. */
    if (!s->group->first->has_ended) wk_file_remove(path);
    return;
  }
  /* The old files may go only once a crash cannot bring back the old index. */
  if (stale->count > 0 && wk_file_sync(folder))
    for (int i = 0; i < stale->count; i++) wk_file_remove(stale->at[i].string->text);
  wk_error_take(NULL);
}

wk_status wk_group_save_checkpoint(wk_group *group, const char *folder, const char *const *names,
                                   wk_tensor *const *tensors, int count) {
  wk_scope scope = wk_scope_begin();
  saver s = {group};
  wk_grad_mode mode = wk_grad_mode_set(WK_GRAD_OFF);
  if (wk_api_require(group, "group"))
    save(&s, folder, wk_checkpoint_arguments(group, folder, names, tensors, count));
  wk_grad_mode_set(mode);
  wk_text_free(&s.index);
  return wk_api_end(scope);
}
