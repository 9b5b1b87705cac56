/* Loading a checkpoint. Each rank maps the files that have any of its elements, and copies just
 * those. All copies are found and checked, on every rank, before the first is made. */
#include <inttypes.h>

#include "base/file.h"
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "dist/checkpoint.h"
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

static bool read_shard(const loader *l, const wk_json *entry, const wk_geometry *whole,
                       wk_shard *shard) {
  int64_t rank = wk_json_get_int(entry, "rank");
  if (!read_ints(wk_json_get(entry, "offsets"), whole->rank, shard->offsets) ||
      !read_ints(wk_json_get(entry, "sizes"), whole->rank, shard->sizes))
    return false;
  bool is_inside = rank >= 0 && rank < l->checkpoint.ranks;
  for (int d = 0; d < whole->rank; d++)
    is_inside = is_inside && shard->offsets[d] >= 0 && shard->sizes[d] >= 0 &&
                shard->sizes[d] <= whole->sizes[d] - shard->offsets[d];
  shard->rank = (int)rank;
  return is_inside || wk_fail(WK_ERR_FORMAT, "the index puts a shard outside it, or on no rank");
}

/* The number of elements that two shards have in common, and their box. */
static int64_t intersect(const wk_shard *a, const wk_shard *b, int rank, wk_shard *common) {
  uint64_t count = 1;
  for (int d = 0; d < rank; d++) {
    common->offsets[d] = wk_max(a->offsets[d], b->offsets[d]);
    int64_t end = wk_min(a->offsets[d] + a->sizes[d], b->offsets[d] + b->sizes[d]);
    count *= (uint64_t)(common->sizes[d] = wk_max(0, end - common->offsets[d]));
  }
  return (int64_t)count;
}

/* The elements of `part`, from a tensor that has those of `held`. */
static wk_box view_part(wk_tensor *tensor, const wk_shard *held, const wk_shard *part) {
  wk_geometry geo = tensor->geo;
  for (int d = 0; d < geo.rank; d++) {
    geo.offset += (part->offsets[d] - held->offsets[d]) * geo.strides[d];
    geo.sizes[d] = part->sizes[d];
  }
  return wk_box_tensor(wk_tensor_view(tensor, &geo));
}

static wk_tensor *find_stored(loader *l, const wk_json *entry, const wk_shard *shard,
                              const wk_geometry *whole) {
  const wk_dict *file = open_file(l, shard->rank);
  wk_box key = wk_box_text(wk_json_get_string(entry, "key"));
  if (wk_failed()) return NULL;
  wk_tensor *stored = wk_unbox_tensor(wk_dict_get(file, key));
  if (!stored || stored->geo.rank != whole->rank ||
      memcmp(stored->geo.sizes, shard->sizes, (size_t)whole->rank * sizeof(int64_t)) != 0)
    return wk_fail_null(WK_ERR_FORMAT, "rank %d's file has no '%s' of the sizes %s", shard->rank,
                        key.string->text, wk_ints_text(whole->rank, shard->sizes).text);
  if (!wk_dtype_can_cast(stored->geo.dtype, whole->dtype))
    return wk_fail_null(WK_ERR_ARGUMENT, "it is %s, but was saved as %s",
                        wk_dtype_name(whole->dtype), wk_dtype_name(stored->geo.dtype));
  return stored;
}

/* The saved shards of one tensor, which have been checked to cover it exactly. */
typedef struct saved {
  const wk_geometry *whole;
  const wk_json *entries;
  wk_shard *shards;
  int count;
} saved;

static bool read_shards(const loader *l, saved *s) {
  s->count = wk_json_count(s->entries);
  wk_storage *memory = wk_storage_new((size_t)s->count * sizeof(wk_shard));
  if (!memory) return false;
  s->shards = memory->data;
  int64_t covered = 0;
  wk_shard common;
  for (int i = 0; i < s->count; i++) {
    if (!read_shard(l, wk_json_at(s->entries, i), s->whole, &s->shards[i])) return false;
    for (int j = 0; j < i; j++)
      if (intersect(&s->shards[i], &s->shards[j], s->whole->rank, &common) > 0)
        return wk_fail(WK_ERR_FORMAT, "its saved shards %d and %d overlap", j, i);
    covered += intersect(&s->shards[i], &s->shards[i], s->whole->rank, &common);
  }
  return covered == wk_geometry_numel(s->whole) ||
         wk_fail(WK_ERR_FORMAT, "its saved shards have %" PRId64 " of its %" PRId64 " elements",
                 covered, wk_geometry_numel(s->whole));
}

static bool plan_copies(loader *l, const saved *s, const wk_shard *wanted, wk_tensor *local) {
  if (!local || !wk_tensor_check_writable(local)) return false;
  for (int i = 0; i < s->count; i++) {
    wk_shard common;
    if (intersect(wanted, &s->shards[i], s->whole->rank, &common) == 0) continue;
    wk_tensor *stored = find_stored(l, wk_json_at(s->entries, i), &s->shards[i], s->whole);
    if (!stored || !wk_list_append(l->sources, view_part(stored, &s->shards[i], &common)) ||
        !wk_list_append(l->targets, view_part(local, wanted, &common)))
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
  if (memcmp(all.sizes, s.whole->sizes, (size_t)s.whole->rank * sizeof(int64_t)) != 0)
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
