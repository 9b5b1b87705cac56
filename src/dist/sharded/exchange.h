/* Moving a tensor's elements from one placement to another. Neither may be partial. */
#pragma once

#include "dist/group.h"
#include "dist/sharded/placement.h"

/* A tensor as one rank has it. */
typedef struct wk_part {
  wk_placement placement;
  wk_tensor *local;
} wk_part;

/* `copy_` through the dispatcher, so either may be a wrapper. NULL passes through. */
wk_tensor *wk_sharded_copy(wk_tensor *target, wk_tensor *source);

/* Whether any rank lacks an element that `to` gives it. `geo` has the sizes of the whole. */
bool wk_exchange_is_needed(const wk_geometry *geo, const wk_placement *from,
                           const wk_placement *to);

/* This rank's local tensor under `to`, for reading: it may be a view of the old one. There is one
 * collective if an exchange is needed, and otherwise none. */
wk_tensor *wk_exchange(wk_group *group, const wk_geometry *geo, const wk_part *from,
                       const wk_placement *to);

/* A view of the elements of `box`, which lie inside the part's block at `index`. */
wk_tensor *wk_part_view(const wk_part *part, const wk_geometry *geo, int rank, int index,
                        const wk_held_block *box);
