/* Placing blocks with known lifetimes in one arena. */
#pragma once

#include "base/common.h"

typedef struct wk_lease {
  size_t bytes;    /* 0 for one that needs no place */
  int first, last; /* the steps during which it is live, both included */
  size_t offset;   /* the result */
} wk_lease;

typedef struct wk_placement {
  size_t arena_bytes;
  size_t live_bytes; /* the most that is live at once: no arena can be smaller */
} wk_placement;

/* Largest first, each in the tightest gap among those that are live with it; or, if thousands are
 * live together, in order. Offsets are aligned to a cache line. Steps are below `steps`. */
bool wk_place(wk_lease *leases, int count, int steps, wk_placement *placement);

/* Each in turn, in a gap that is free by then. The leases have bytes, and are sorted by `first`. */
bool wk_place_in_order(wk_lease *const *leases, int count, int steps, size_t *arena_bytes);
