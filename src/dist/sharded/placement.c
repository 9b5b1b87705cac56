#include "dist/sharded/placement.h"

#include "base/error.h"
#include "base/pool.h"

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

bool wk_split_evenly(int dim, int64_t size, int64_t blocks, wk_placement *placement) {
  int ranks = placement->ranks;
  wk_run *runs = wk_scope_array(blocks * ranks, sizeof *runs);
  if (!runs) return false;
  *placement = (wk_placement){WK_PLACED_SPLIT, ranks, dim};
  for (int64_t start = 0, length = size / blocks; start < size; start += length)
    for (int r = 0; r < ranks; r++)
      wk_split_extend(placement, runs, start + wk_run_start(length, ranks, r + 1),
                      (wk_holders){r, r});
  return true;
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

wk_held_block wk_block_of_shard(const wk_shard *shard, int rank) {
  wk_held_block block = {{shard->rank, shard->rank}};
  memcpy(block.offsets, shard->offsets, (size_t)rank * sizeof(int64_t));
  memcpy(block.sizes, shard->sizes, (size_t)rank * sizeof(int64_t));
  return block;
}

bool wk_block_intersect(const wk_held_block *a, const wk_held_block *b, int rank,
                        wk_held_block *shared) {
  for (int d = 0; d < rank; d++) {
    int64_t start = wk_max(a->offsets[d], b->offsets[d]);
    int64_t end = wk_min(a->offsets[d] + a->sizes[d], b->offsets[d] + b->sizes[d]);
    if (end <= start) return false;
    shared->offsets[d] = start;
    shared->sizes[d] = end - start;
  }
  return true;
}

int64_t wk_placement_held(const wk_placement *placement, const wk_geometry *geo, int rank,
                          int count) {
  int64_t held = 0;
  for (int i = 0; i < count; i++) {
    if (placement->kind == WK_PLACED_GRID && wk_holds(placement->blocks[i].holders, rank))
      held += wk_block_numel(&placement->blocks[i], geo->rank);
    if (placement->kind == WK_PLACED_SPLIT && wk_holds(placement->runs[i].holders, rank))
      held += placement->runs[i].end - run_start(placement, i);
  }
  return held;
}

wk_geometry wk_placement_local(const wk_placement *placement, const wk_geometry *geo, int rank) {
  int64_t held = wk_placement_held(placement, geo, rank, placement->count);
  if (placement->kind == WK_PLACED_GRID) return (wk_geometry){geo->dtype, 1, 0, {held}, {1}};
  wk_geometry local = *geo;
  if (placement->kind == WK_PLACED_SPLIT) local.sizes[placement->dim] = held;
  int order[WK_MAX_RANK];
  wk_geometry_order(geo, order);
  wk_geometry_lay_out(&local, order);
  return local;
}
