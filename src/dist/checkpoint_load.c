/* Loading a checkpoint. Each rank maps the files that have any of its elements, and copies just
 * those. All copies are found and checked, on every rank, before the first is made. */
#include <limits.h>

#include "base/file.h"
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "dist/checkpoint.h"
#include "dist/sharded/placement.h"
#include "formats/safetensors.h"
#include "prims/copy.h"
#include "program/api.h"

typedef struct loader {
  wk_group *group;
  wk_checkpoint checkpoint;
  wk_dict *files;             /* each one's tensors, by the rank that wrote it */
  wk_list *targets, *sources; /* of the copies */
} loader;

static const wk_dict *open_file(loader *l, int64_t rank) {
  wk_box tensors = wk_dict_get(l->files, wk_box_int(rank));
  if (wk_box_ok(tensors)) return tensors.dict;
  const char *path = wk_checkpoint_file_path(&l->checkpoint, rank);
  wk_blob *file = path ? wk_blob_open(path, WK_FILE_MAP) : NULL;
  if (!file) return NULL;
  tensors = wk_safetensors_read(file, WK_STORAGE_WEIGHT);
  if (!wk_box_ok(tensors)) wk_error_prefix("%s", path);
  return !wk_failed() && wk_dict_set(l->files, wk_box_int(rank), tensors) ? tensors.dict : NULL;
}

static bool read_ints(const wk_json *list, int count, int64_t *values) {
  if (wk_json_count(list) != count)
    return wk_fail(WK_ERR_FORMAT, "the index gives it %d dimensions, and it has %d",
                   wk_json_count(list), count);
  for (int d = 0; d < count; d++) values[d] = wk_json_int(wk_json_at(list, d));
  return !wk_failed();
}

static bool read_shard(const wk_json *entry, const wk_geometry *whole, wk_shard *shard) {
  shard->rank = (int)wk_max(INT_MIN, wk_min(wk_json_get_int(entry, "rank"), INT_MAX));
  return read_ints(wk_json_get(entry, "offsets"), whole->rank, shard->offsets) &&
         read_ints(wk_json_get(entry, "sizes"), whole->rank, shard->sizes);
}

/* The elements of `part`, from a tensor that has those of `held`. */
static wk_box view_part(wk_tensor *tensor, const wk_held_block *held, const wk_held_block *part) {
  wk_geometry geo = tensor->geo;
  for (int d = 0; d < geo.rank; d++) {
    geo.offset += (part->offsets[d] - held->offsets[d]) * geo.strides[d];
    geo.sizes[d] = part->sizes[d];
  }
  return wk_box_tensor(wk_tensor_view(tensor, &geo));
}

static wk_tensor *find_stored(loader *l, const wk_json *entry, const wk_held_block *block,
                              const wk_geometry *whole) {
  int writer = block->holders.first;
  const wk_dict *file = open_file(l, writer);
  wk_box key = wk_box_text(wk_json_get_string(entry, "key"));
  if (wk_failed()) return NULL;
  wk_tensor *stored = wk_unbox_tensor(wk_dict_get(file, key));
  if (!stored || !wk_geometry_has_sizes(&stored->geo, whole->rank, block->sizes))
    return wk_fail_null(WK_ERR_FORMAT, "rank %d's file has no '%s' of the sizes %s", writer,
                        key.string->text, wk_ints_text(whole->rank, block->sizes).text);
  if (!wk_dtype_can_cast(stored->geo.dtype, whole->dtype))
    return wk_fail_null(WK_ERR_ARGUMENT, "it is %s, but was saved as %s",
                        wk_dtype_name(whole->dtype), wk_dtype_name(stored->geo.dtype));
  return stored;
}

/* The saved shards of one tensor, which have been checked to cover it exactly. */
typedef struct saved {
  const wk_geometry *whole;
  const wk_json *entries;
  const wk_held_block *blocks; /* one for each entry */
  int count;
} saved;

static bool read_shards(const loader *l, saved *s) {
  s->count = wk_json_count(s->entries);
  wk_shard *shards = wk_scope_array(s->count, sizeof *shards);
  for (int i = 0; i < s->count && !wk_failed(); i++)
    read_shard(wk_json_at(s->entries, i), s->whole, &shards[i]);
  if (wk_failed()) return false;
  s->blocks =
      wk_shards_to_blocks(shards, s->count, s->whole, (int)l->checkpoint.ranks, WK_ERR_FORMAT);
  return s->blocks || wk_error_prefix("in the index");
}

static bool plan_copies(loader *l, const saved *s, const wk_shard *shard, wk_tensor *local) {
  if (!local || !wk_tensor_check_writable(local)) return false;
  wk_held_block wanted = wk_block_of_shard(shard, s->whole->rank), common;
  for (int i = 0; i < s->count; i++) {
    if (!wk_block_intersect(&wanted, &s->blocks[i], s->whole->rank, &common)) continue;
    wk_tensor *stored = find_stored(l, wk_json_at(s->entries, i), &s->blocks[i], s->whole);
    if (!stored || !wk_list_append(l->sources, view_part(stored, &s->blocks[i], &common)) ||
        !wk_list_append(l->targets, view_part(local, &wanted, &common)))
      return false;
  }
  return true;
}

static bool plan_tensor(loader *l, const char *name, wk_tensor *tensor) {
  const wk_json *entry = wk_json_find(l->checkpoint.tensors, name);
  if (!entry) return wk_fail(WK_ERR_ARGUMENT, "the checkpoint lacks it");
  wk_shard all = {0};
  saved s = {&tensor->geo, wk_json_get(entry, "shards")};
  if (!read_ints(wk_json_get(entry, "sizes"), s.whole->rank, all.sizes)) return false;
  if (!wk_geometry_has_sizes(s.whole, s.whole->rank, all.sizes))
    return wk_fail(WK_ERR_ARGUMENT, "it has the sizes %s, but was saved with %s",
                   wk_sizes_text(s.whole).text, wk_ints_text(s.whole->rank, all.sizes).text);
  if (!read_shards(l, &s)) return false;
  if (!tensor->wrapper) return plan_copies(l, &s, &all, tensor);

  wk_sharding sharding = {sizeof sharding};
  if (!wk_sharded_describe(tensor, &sharding)) return false;
  if (sharding.kind == WK_SHARDING_PARTIAL)
    return wk_fail(WK_ERR_UNSUPPORTED, "a partial sum cannot be loaded into");
  for (int i = 0; i < sharding.shard_count; i++)
    if (sharding.shards[i].rank == l->group->rank &&
        !plan_copies(l, &s, &sharding.shards[i], wk_sharded_local(tensor, i)))
      return false;
  return true;
}

static void load(loader *l, const char *folder, const wk_dict *named) {
  l->files = wk_box_dict().dict;
  l->targets = wk_box_list(NULL, 0).list;
  l->sources = wk_box_list(NULL, 0).list;
  bool ok = !wk_failed() && wk_checkpoint_read_index(folder, &l->checkpoint);
  for (int i = 0; ok && i < named->keys->count; i++) {
    const char *name = named->keys->at[i].string->text;
    ok = plan_tensor(l, name, named->values->at[i].tensor) ||
         wk_error_prefix("%s: tensor '%s'", folder, name);
  }
  wk_purpose purpose = {"wk_group_load_checkpoint", .terms = (uint64_t)l->checkpoint.generation};
  if (!wk_group_meet(l->group, &purpose)) return;
  for (int i = 0; i < l->targets->count; i++)
    wk_tensor_copy(l->targets->at[i].tensor, l->sources->at[i].tensor);
  wk_group_conclude(l->group);
}

wk_status wk_group_load_checkpoint(wk_group *group, const char *folder, const char *const *names,
                                   wk_tensor *const *tensors, int count) {
  wk_scope scope = wk_scope_begin();
  wk_grad_mode mode = wk_grad_mode_set(WK_GRAD_OFF);
  if (wk_api_require(group, "group"))
    load(&(loader){group}, folder, wk_checkpoint_arguments(group, folder, names, tensors, count));
  wk_grad_mode_set(mode);
  return wk_api_end(scope);
}
