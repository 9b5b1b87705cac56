/* The public functions that make sharded tensors, move them and look inside. Moving is a copy into
 * a new tensor, made through the dispatcher, so autograd and plans need to know nothing of it. */
#include "dispatch/dispatch.h"
#include "dist/sharded/sharded.h"
#include "program/api.h"

/* A tensor that is being made. */
typedef struct draft {
  wk_sharding sharding;
  wk_geometry geo;
  wk_part part;
} draft;

/* The local tensor is not initialised. */
static bool begin(draft *d, const wk_group *group, const wk_sharding *sharding, wk_dtype dtype,
                  int rank, const int64_t *sizes) {
  if (wk_failed() || !wk_api_require(group, "group") || !wk_api_require(sharding, "sharding") ||
      (rank > 0 && !wk_api_require(sizes, "sizes")) ||
      !wk_api_read_options(&d->sharding, sizeof d->sharding, sharding) ||
      !wk_dtype_from_number(dtype, &dtype) || !wk_geometry_init(&d->geo, dtype, rank, sizes) ||
      !wk_placement_from_sharding(&d->sharding, &d->geo, group->size, &d->part.placement))
    return false;
  wk_geometry local = wk_placement_local(&d->part.placement, &d->geo, group->rank);
  return (d->part.local = wk_tensor_empty_strided(&local)) != NULL;
}

wk_tensor *wk_sharded_from_full(wk_group *group, const wk_sharding *sharding, wk_tensor *full) {
  draft d;
  if (!wk_api_require(full, "full") ||
      !begin(&d, group, sharding, full->geo.dtype, full->geo.rank, full->geo.sizes))
    return NULL;
  return wk_sharded_copy(wk_sharded_wrap(group, &d.geo, &d.part), full);
}

static wk_shard shard_of(const wk_held_block *block, int rank) {
  wk_shard shard = {rank};
  memcpy(shard.offsets, block->offsets, sizeof shard.offsets);
  memcpy(shard.sizes, block->sizes, sizeof shard.sizes);
  return shard;
}

/* Where a shard lies in the part of the rank that holds it. */
static wk_tensor *view_shard(const wk_part *part, const wk_geometry *geo, const wk_shard *shard) {
  wk_held_block box = wk_block_of_shard(shard, geo->rank), shared;
  for (int i = 0; i < wk_placement_block_count(&part->placement); i++) {
    wk_held_block block = wk_placement_block(&part->placement, geo, i);
    if (wk_block_intersect(&block, &box, geo->rank, &shared))
      return wk_part_view(part, geo, shard->rank, i, &box);
  }
  return wk_tensor_empty(geo->dtype, geo->rank, shard->sizes);
}

/* Calls `visit` on each of this rank's shards, as the user's sharding has them. */
static wk_tensor *finish(draft *d, wk_group *group, wk_shard_initializer *visit, void *user) {
  const wk_placement *placement = &d->part.placement;
  wk_shard own = {group->rank};
  const wk_shard *shards = d->sharding.shards;
  int count = d->sharding.shard_count;
  if (d->sharding.kind != WK_SHARDING_ENUMERATED) {
    memcpy(own.sizes, d->part.local->geo.sizes, (size_t)d->geo.rank * sizeof(int64_t));
    for (int i = 0; i < placement->count && placement->runs[i].holders.last < group->rank; i++)
      own.offsets[placement->dim] = placement->runs[i].end;
    shards = &own;
    count = 1;
  }
  for (int i = 0; i < count && !wk_failed(); i++) {
    wk_tensor *local =
        shards[i].rank == group->rank ? view_shard(&d->part, &d->geo, &shards[i]) : NULL;
    if (local) visit(user, &shards[i], local);
  }
  return wk_failed() ? NULL : wk_sharded_wrap(group, &d->geo, &d->part);
}

static void fill_with_zeros(void *unused, const wk_shard *shard, wk_tensor *local) {
  (void)unused, (void)shard;
  WK_CALL("aten::zero_", wk_box_tensor(local));
}

wk_tensor *wk_sharded_from_initializer(wk_group *group, const wk_sharding *sharding, wk_dtype dtype,
                                       int rank, const int64_t *sizes,
                                       wk_shard_initializer *initialize, void *user) {
  draft d;
  if (!begin(&d, group, sharding, dtype, rank, sizes)) return NULL;
  return finish(&d, group, initialize ? initialize : fill_with_zeros, user);
}

typedef struct given_shards {
  wk_tensor *const *at;
  int count, taken;
  bool is_enumerated;
} given_shards;

static void take_given(void *user, const wk_shard *shard, wk_tensor *local) {
  given_shards *given = user;
  if (given->count == 0 && !given->is_enumerated && wk_tensor_numel(local) == 0) return;
  int index = given->taken++;
  if (index >= given->count || !wk_api_require(given->at[index], "shards")) return;
  const wk_geometry *geo = &given->at[index]->geo;
  if (geo->dtype == local->geo.dtype && wk_geometry_same_sizes(geo, &local->geo))
    wk_sharded_copy(local, wk_tensor_alias(given->at[index]));
  else
    wk_fail(WK_ERR_ARGUMENT, "rank %d's shard %d must be %s%s, but is %s%s", shard->rank, index,
            wk_dtype_name(local->geo.dtype), wk_sizes_text(&local->geo).text,
            wk_dtype_name(geo->dtype), wk_sizes_text(geo).text);
}

wk_tensor *wk_sharded_from_local(wk_group *group, const wk_sharding *sharding, wk_dtype dtype,
                                 int rank, const int64_t *sizes, wk_tensor *const *shards,
                                 int count) {
  draft d;
  if (!begin(&d, group, sharding, dtype, rank, sizes) ||
      (count > 0 && !wk_api_require(shards, "shards")))
    return NULL;
  given_shards given = {shards, count, 0, d.sharding.kind == WK_SHARDING_ENUMERATED};
  wk_tensor *made = finish(&d, group, take_given, &given);
  if (!made || given.taken == count) return made;
  return wk_fail_null(WK_ERR_ARGUMENT, "rank %d holds %d shards, but was given %d", group->rank,
                      given.taken, count);
}

/* A rank that did not get as far as the collective has yet to tell the others. */
static wk_tensor *conclude(wk_group *group, wk_tensor *result) {
  if (!result && group) wk_group_conclude(group);
  return result;
}

wk_tensor *wk_sharded_gather(wk_tensor *tensor) {
  if (!wk_is_sharded(tensor))
    return wk_api_require(tensor, "tensor") && !wk_failed() ? tensor : NULL;
  return conclude(wk_sharded_group(tensor),
                  wk_sharded_copy(wk_tensor_empty_like(tensor, tensor->geo.dtype), tensor));
}

static wk_group *require_group(wk_tensor *tensor) {
  if (wk_is_sharded(tensor)) return wk_sharded_group(tensor);
  return wk_fail_null(WK_ERR_ARGUMENT, "expected a ShardedTensor, but got %s",
                      tensor ? "another tensor" : "NULL");
}

wk_tensor *wk_sharded_reshard(wk_tensor *tensor, const wk_sharding *sharding) {
  wk_group *group = require_group(tensor);
  return group ? conclude(group, wk_sharded_from_full(group, sharding, tensor)) : NULL;
}

static bool list_shards(const wk_placement *placement, const wk_geometry *geo,
                        wk_sharding *sharding) {
  int blocks = wk_geometry_numel(geo) > 0 ? wk_placement_block_count(placement) : 0;
  int64_t total = 0;
  for (int i = 0; i < blocks; i++) {
    wk_holders holders = wk_placement_block(placement, geo, i).holders;
    total += holders.last - holders.first + 1;
  }
  wk_shard *shards = wk_scope_array(total, sizeof *shards);
  for (int i = 0; shards && i < blocks; i++) {
    wk_held_block block = wk_placement_block(placement, geo, i);
    for (int r = block.holders.first; r <= block.holders.last; r++)
      shards[sharding->shard_count++] = shard_of(&block, r);
  }
  return (sharding->shards = shards) != NULL;
}

static bool describe(wk_group *group, wk_tensor *tensor, wk_sharding *sharding) {
  static const wk_sharding_kind kinds[] = {
      [WK_PLACED_WHOLE] = WK_SHARDING_REPLICATED,
      [WK_PLACED_PARTIAL] = WK_SHARDING_PARTIAL,
      [WK_PLACED_SPLIT] = WK_SHARDING_ENUMERATED,
      [WK_PLACED_GRID] = WK_SHARDING_ENUMERATED,
  };
  wk_placement placement;
  if (!group || wk_failed()) return false;
  if (!wk_sharded_own_placement(group, tensor, &placement))
    return wk_fail(WK_ERR_ARGUMENT, "a view of sizes %s and strides %s cuts across its shards",
                   wk_sizes_text(&tensor->geo).text,
                   wk_ints_text(tensor->geo.rank, tensor->geo.strides).text);
  const int64_t *chunks = wk_split_chunks(&placement);
  *sharding = (wk_sharding){sharding->size, chunks ? WK_SHARDING_CHUNKS : kinds[placement.kind],
                            placement.dim, chunks};
  return !wk_failed() && list_shards(&placement, &tensor->geo, sharding);
}

bool wk_sharded_describe(wk_tensor *tensor, wk_sharding *sharding) {
  if (!wk_api_require(sharding, "sharding")) return false;
  if (sharding->size < sizeof *sharding)
    return wk_fail(WK_ERR_ARGUMENT, "the sharding's size is %zu; set it to its sizeof",
                   sharding->size);
  return describe(require_group(tensor), tensor, sharding);
}

wk_tensor *wk_sharded_local(wk_tensor *tensor, int index) {
  wk_group *group = require_group(tensor);
  wk_sharding sharding = {0};
  wk_part part;
  if (!describe(group, tensor, &sharding)) return NULL;
  if (index < 0 || index >= sharding.shard_count)
    return wk_fail_null(WK_ERR_ARGUMENT, "there is no shard %d: the tensor has %d", index,
                        sharding.shard_count);
  const wk_shard *shard = &sharding.shards[index];
  if (shard->rank != group->rank)
    return wk_fail_null(WK_ERR_ARGUMENT, "shard %d is on rank %d, and this is rank %d", index,
                        shard->rank, group->rank);
  if (!wk_sharded_lend(group, tensor, &part)) return NULL;
  return wk_tensor_alias(view_shard(&part, &tensor->geo, shard));
}
