/* Checking a user's sharding, and turning it into a placement. */
#include <inttypes.h>

#include "base/error.h"
#include "dist/sharded/placement.h"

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

static bool check_inside(const wk_shard *shard, int index, const wk_geometry *geo, int ranks,
                         wk_status status) {
  if (shard->rank < 0 || shard->rank >= ranks)
    return wk_fail(status, "shard %d is for rank %d, but there are %d ranks", index, shard->rank,
                   ranks);
  for (int d = 0; d < geo->rank; d++)
    if (shard->offsets[d] < 0 || shard->sizes[d] < 0 ||
        shard->sizes[d] > geo->sizes[d] - shard->offsets[d])
      return wk_fail(status, "shard %d, of sizes %s at %s, lies outside the sizes %s", index,
                     wk_ints_text(geo->rank, shard->sizes).text,
                     wk_ints_text(geo->rank, shard->offsets).text, wk_sizes_text(geo).text);
  return true;
}

wk_held_block *wk_shards_to_blocks(const wk_shard *shards, int count, const wk_geometry *geo,
                                   int ranks, wk_status status) {
  wk_held_block *blocks = wk_scope_array(count, sizeof *blocks), shared;
  if (!blocks) return NULL;
  int64_t covered = 0;
  for (int i = 0; i < count; i++) {
    if (!check_inside(&shards[i], i, geo, ranks, status)) return NULL;
    blocks[i] = wk_block_of_shard(&shards[i], geo->rank);
    for (int k = 0; k < i; k++)
      if (wk_block_intersect(&blocks[k], &blocks[i], geo->rank, &shared))
        return wk_fail_null(status, "shards %d and %d overlap at %s", k, i,
                            wk_ints_text(geo->rank, shared.offsets).text);
    covered += wk_block_numel(&blocks[i], geo->rank);
  }
  if (covered == wk_geometry_numel(geo)) return blocks;
  return wk_fail_null(status,
                      "the shards leave a gap: they hold %" PRId64 " of the %" PRId64
                      " elements of the sizes %s",
                      covered, wk_geometry_numel(geo), wk_sizes_text(geo).text);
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
  wk_held_block *blocks = wk_shards_to_blocks(sharding->shards, sharding->shard_count, geo,
                                              grid->ranks, WK_ERR_ARGUMENT);
  if (!(grid->blocks = blocks)) return false;
  for (int i = 0; i < sharding->shard_count; i++)
    if (wk_block_numel(&blocks[i], geo->rank) > 0) blocks[grid->count++] = blocks[i];
  return simplify_grid(geo, grid);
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
