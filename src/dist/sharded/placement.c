#include "dist/sharded/placement.h"

#include <inttypes.h>

#include "base/error.h"

void *wk_scope_array(int64_t count, size_t size) {
  struct array {
    wk_object object;
    max_align_t items[];
  } * made;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
    return wk_fail_null(WK_ERR_MEMORY, "an array of %" PRId64 " items is too large", count);
  made = wk_object_new(sizeof *made + bytes, NULL);
  return made ? made->items : NULL;
}

static int64_t run_start(const wk_placement *split, int index) {
  return index > 0 ? split->runs[index - 1].end : 0;
}

void wk_split_extend(wk_placement *split, wk_run *runs, int64_t end, wk_holders holders) {
  split->runs = runs;
  if (end == run_start(split, split->count)) return;
  if (split->count == 0 || !wk_holders_equal(runs[split->count - 1].holders, holders))
    split->count++;
  runs[split->count - 1] = (wk_run){end, holders};
}

bool wk_split_exclusive(const wk_placement *split, wk_placement *exclusive) {
  wk_run *runs = wk_scope_array(split->count, sizeof *runs);
  if (!runs) return false;
  wk_placement made = {WK_PLACED_SPLIT, split->ranks, split->dim};
  for (int i = 0; i < split->count; i++) {
    int32_t first = split->runs[i].holders.first;
    wk_split_extend(&made, runs, split->runs[i].end, (wk_holders){first, first});
  }
  *exclusive = made;
  return true;
}

const int64_t *wk_split_chunks(const wk_placement *split) {
  if (split->kind != WK_PLACED_SPLIT) return NULL;
  int64_t *sizes = wk_scope_array(split->ranks, sizeof *sizes);
  for (int i = 0; sizes && i < split->count; i++) {
    wk_holders holders = split->runs[i].holders;
    if (holders.first != holders.last || (i > 0 && holders.first < split->runs[i - 1].holders.last))
      return NULL;
    sizes[holders.first] = split->runs[i].end - run_start(split, i);
  }
  return sizes;
}

bool wk_placement_equal(const wk_placement *a, const wk_placement *b) {
  if (a->kind != b->kind || a->dim != b->dim || a->count != b->count) return false;
  size_t count = (size_t)a->count;
  if (count == 0) return true;
  return a->kind == WK_PLACED_SPLIT ? memcmp(a->runs, b->runs, count * sizeof *a->runs) == 0
                                    : memcmp(a->blocks, b->blocks, count * sizeof *a->blocks) == 0;
}

/* ---- Blocks ---- */

int wk_placement_block_count(const wk_placement *placement) {
  bool is_cut = placement->kind == WK_PLACED_SPLIT || placement->kind == WK_PLACED_GRID;
  return is_cut ? placement->count : 1;
}

wk_held_block wk_placement_block(const wk_placement *placement, const wk_geometry *geo, int index) {
  if (placement->kind == WK_PLACED_GRID) return placement->blocks[index];
  wk_held_block block = {{0, placement->ranks - 1}};
  for (int d = 0; d < geo->rank; d++) block.sizes[d] = geo->sizes[d];
  if (placement->kind != WK_PLACED_SPLIT) return block;
  block.holders = placement->runs[index].holders;
  block.offsets[placement->dim] = run_start(placement, index);
  block.sizes[placement->dim] = placement->runs[index].end - run_start(placement, index);
  return block;
}

int64_t wk_block_numel(const wk_held_block *block, int rank) {
  uint64_t count = 1; /* the sizes before a zero may overflow */
  for (int d = 0; d < rank; d++) count *= (uint64_t)block->sizes[d];
  return (int64_t)count;
}

wk_geometry wk_placement_local(const wk_placement *placement, const wk_geometry *geo, int rank) {
  int64_t held = 0;
  if (placement->kind == WK_PLACED_GRID) {
    for (int i = 0; i < placement->count; i++)
      if (wk_holds(placement->blocks[i].holders, rank))
        held += wk_block_numel(&placement->blocks[i], geo->rank);
    return (wk_geometry){geo->dtype, 1, 0, {held}, {1}};
  }
  wk_geometry local = *geo;
  for (int i = 0; i < placement->count; i++)
    if (wk_holds(placement->runs[i].holders, rank))
      held += placement->runs[i].end - run_start(placement, i);
  if (placement->kind == WK_PLACED_SPLIT) local.sizes[placement->dim] = held;
  int order[WK_MAX_RANK];
  wk_geometry_order(geo, order);
  wk_geometry_lay_out(&local, order);
  return local;
}

/* ---- Users' shardings ---- */

static bool read_chunks(const wk_sharding *sharding, const wk_geometry *geo, wk_placement *split) {
  if (geo->rank == 0)
    return wk_fail(WK_ERR_ARGUMENT, "a tensor with no dimensions cannot be cut into chunks");
  wk_run *runs = wk_scope_array(split->ranks, sizeof *runs);
  if (!runs || !wk_wrap_dim(sharding->dim, geo->rank, &split->dim)) return false;
  int64_t size = geo->sizes[split->dim], end = 0;
  for (int r = 0; r < split->ranks; r++) {
    int64_t length =
        sharding->sizes ? sharding->sizes[r] : wk_min(wk_ceil_div(size, split->ranks), size - end);
    if (length < 0 || length > size - end)
      return wk_fail(WK_ERR_ARGUMENT,
                     "rank %d's chunk of %" PRId64 " does not fit the %" PRId64
                     " that are left of dimension %d in the sizes %s",
                     r, length, size - end, split->dim, wk_sizes_text(geo).text);
    wk_split_extend(split, runs, end += length, (wk_holders){r, r});
  }
  return end == size || wk_fail(WK_ERR_ARGUMENT,
                                "the chunks leave a gap: they add up to %" PRId64
                                ", but dimension %d has the size %" PRId64,
                                end, split->dim, size);
}

static bool check_shard(const wk_shard *shard, int index, const wk_geometry *geo, int ranks) {
  if (shard->rank < 0 || shard->rank >= ranks)
    return wk_fail(WK_ERR_ARGUMENT, "shard %d is for rank %d, but the group has %d ranks", index,
                   shard->rank, ranks);
  for (int d = 0; d < geo->rank; d++)
    if (shard->offsets[d] < 0 || shard->sizes[d] < 0 ||
        shard->sizes[d] > geo->sizes[d] - shard->offsets[d])
      return wk_fail(WK_ERR_ARGUMENT, "shard %d, of sizes %s at %s, lies outside the sizes %s",
                     index, wk_ints_text(geo->rank, shard->sizes).text,
                     wk_ints_text(geo->rank, shard->offsets).text, wk_sizes_text(geo).text);
  return true;
}

static bool check_apart(const wk_shard *shards, int a, int b, int rank) {
  int64_t corner[WK_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    corner[d] = wk_max(shards[a].offsets[d], shards[b].offsets[d]);
    if (corner[d] >= shards[a].offsets[d] + shards[a].sizes[d] ||
        corner[d] >= shards[b].offsets[d] + shards[b].sizes[d])
      return true;
  }
  return wk_fail(WK_ERR_ARGUMENT, "shards %d and %d overlap at %s", a, b,
                 wk_ints_text(rank, corner).text);
}

/* A grid that is cut along one dimension at most is a split, for which there are more rules. */
static bool simplify_grid(const wk_geometry *geo, wk_placement *placement) {
  const wk_placement grid = *placement;
  int dim = -1;
  for (int i = 0; i < grid.count; i++)
    for (int d = 0; d < geo->rank; d++) {
      if (grid.blocks[i].sizes[d] == geo->sizes[d]) continue;
      if (dim >= 0 && d != dim) return true;
      dim = d;
    }
  if (geo->rank == 0 || grid.count == 0) return true;
  wk_run *runs = wk_scope_array(grid.count, sizeof *runs);
  *placement = (wk_placement){WK_PLACED_SPLIT, grid.ranks, dim = (int)wk_max(dim, 0)};
  for (int64_t end = 0; runs && end < geo->sizes[dim];) {
    const wk_held_block *next = grid.blocks;
    while (next->offsets[dim] != end) next++;
    wk_split_extend(placement, runs, end += next->sizes[dim], next->holders);
  }
  return runs;
}

static bool read_shards(const wk_sharding *sharding, const wk_geometry *geo, wk_placement *grid) {
  if (sharding->shard_count < 0 || (sharding->shard_count > 0 && !sharding->shards))
    return wk_fail(WK_ERR_ARGUMENT, "an enumerated sharding needs its shards");
  wk_held_block *blocks = wk_scope_array(sharding->shard_count, sizeof *blocks);
  if (!(grid->blocks = blocks)) return false;
  int64_t covered = 0;
  for (int i = 0; i < sharding->shard_count; i++) {
    const wk_shard *shard = &sharding->shards[i];
    if (!check_shard(shard, i, geo, grid->ranks)) return false;
    for (int k = 0; k < i; k++)
      if (!check_apart(sharding->shards, k, i, geo->rank)) return false;
    wk_held_block block = {{shard->rank, shard->rank}};
    memcpy(block.offsets, shard->offsets, (size_t)geo->rank * sizeof(int64_t));
    memcpy(block.sizes, shard->sizes, (size_t)geo->rank * sizeof(int64_t));
    if (wk_block_numel(&block, geo->rank) > 0) blocks[grid->count++] = block;
    covered += wk_block_numel(&block, geo->rank);
  }
  if (covered == wk_geometry_numel(geo)) return simplify_grid(geo, grid);
  return wk_fail(WK_ERR_ARGUMENT,
                 "the shards leave a gap: they hold %" PRId64 " of the %" PRId64
                 " elements of the sizes %s",
                 covered, wk_geometry_numel(geo), wk_sizes_text(geo).text);
}

bool wk_placement_from_sharding(const wk_sharding *sharding, const wk_geometry *geo, int ranks,
                                wk_placement *placement) {
  *placement = wk_placement_whole(ranks);
  switch (sharding->kind) {
    case WK_SHARDING_CHUNKS:
      placement->kind = WK_PLACED_SPLIT;
      return read_chunks(sharding, geo, placement);
    case WK_SHARDING_ENUMERATED:
      placement->kind = WK_PLACED_GRID;
      return read_shards(sharding, geo, placement);
    case WK_SHARDING_PARTIAL: placement->kind = WK_PLACED_PARTIAL; return true;
    case WK_SHARDING_REPLICATED: return true;
  }
  return wk_fail(WK_ERR_ARGUMENT, "%d is no kind of sharding", (int)sharding->kind);
}
