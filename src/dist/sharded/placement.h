/* Which ranks hold which elements of a tensor, and where those lie in a rank's *local* tensor.
 *
 * Nothing here depends on the rank that asks, unless it takes one. Ranks that decided differently
 * whether to communicate would not meet. Arrays belong to the scope. */
#pragma once

#include <wick/sharded.h>

#include "tensor/box.h"

/* The ranks from `first` to `last`. There are several where heads share a key. */
typedef struct wk_holders {
  int32_t first, last;
} wk_holders;

static inline bool wk_holds(wk_holders holders, int rank) {
  return holders.first <= rank && rank <= holders.last;
}
static inline bool wk_holders_equal(wk_holders a, wk_holders b) {
  return a.first == b.first && a.last == b.last;
}

/* A stretch of a dimension, which begins where the one before it ends. */
typedef struct wk_run {
  int64_t end;
  wk_holders holders;
} wk_run;

/* A box of elements. Entries past the tensor's rank are zero. */
typedef struct wk_held_block {
  wk_holders holders;
  int64_t offsets[WK_MAX_RANK], sizes[WK_MAX_RANK];
} wk_held_block;

typedef enum wk_placement_kind {
  WK_PLACED_WHOLE,   /* the local tensor is the tensor */
  WK_PLACED_PARTIAL, /* it is one term of the tensor */
  WK_PLACED_SPLIT,   /* it is the rank's runs of `dim`, joined */
  WK_PLACED_GRID,    /* it is a vector of the rank's blocks, each row-major */
} wk_placement_kind;

typedef struct wk_placement {
  wk_placement_kind kind;
  int ranks, dim, count;
  const wk_run *runs;          /* none is empty, and neighbours have different holders */
  const wk_held_block *blocks; /* none is empty */
} wk_placement;

static inline wk_placement wk_placement_whole(int ranks) {
  return (wk_placement){WK_PLACED_WHOLE, ranks};
}

/* Lengthens a split, whose `runs` has room, to `end`. */
void wk_split_extend(wk_placement *split, wk_run *runs, int64_t end, wk_holders holders);
/* Cuts a dimension of `size` into equal `blocks`, and each of those evenly among the ranks, whose
 * number the placement has already. */
bool wk_split_evenly(int dim, int64_t size, int64_t blocks, wk_placement *placement);
/* With each run left to its first holder, so that a sum over the ranks counts it once. */
bool wk_split_exclusive(const wk_placement *split, wk_placement *exclusive);
/* Each rank's length, if the ranks hold one run at most each, alone and in order; else NULL. */
const int64_t *wk_split_chunks(const wk_placement *split);

bool wk_placement_equal(const wk_placement *a, const wk_placement *b);
/* A user's sharding, checked against the tensor's sizes. */
bool wk_placement_from_sharding(const wk_sharding *sharding, const wk_geometry *geo, int ranks,
                                wk_placement *placement);
/* A block for each shard. Fails with `status` unless they hold each element of `geo` once. */
wk_held_block *wk_shards_to_blocks(const wk_shard *shards, int count, const wk_geometry *geo,
                                   int ranks, wk_status status);

int wk_placement_block_count(const wk_placement *placement);
wk_held_block wk_placement_block(const wk_placement *placement, const wk_geometry *geo, int index);

/* In these three, `rank` is the tensor's number of dimensions. */
int64_t wk_block_numel(const wk_held_block *block, int rank);
wk_held_block wk_block_of_shard(const wk_shard *shard, int rank);
/* The elements that two boxes share. False if there are none. */
bool wk_block_intersect(const wk_held_block *a, const wk_held_block *b, int rank,
                        wk_held_block *shared);

/* How much of the first `count` runs or blocks a rank holds: steps of a split's dimension, or the
 * elements of a grid. */
int64_t wk_placement_held(const wk_placement *placement, const wk_geometry *geo, int rank,
                          int count);
/* A rank's local tensor: dense, with its dimensions in the order that they have in `geo`. */
wk_geometry wk_placement_local(const wk_placement *placement, const wk_geometry *geo, int rank);

/* How a window on the storage of a split `root` is placed, and where its local elements lie in the
 * root's local tensor. False, with no error, if no one dimension of the window decides who holds an
 * element. So views need no rules of their own. */
bool wk_split_through_window(const wk_placement *split, const wk_geometry *root,
                             const wk_geometry *window, int rank, wk_placement *placement,
                             wk_geometry *local);
