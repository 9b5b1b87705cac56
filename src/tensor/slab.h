/* Storage for packed weights. They are cut from large blocks, so that even small ones lie on huge
 * pages: a run streams through all of them, and would otherwise miss the TLB every 4 KB. A tiny
 * model does without. */
#pragma once

#include "tensor/tensor.h"

/* Zeroed, it is empty. */
typedef struct wk_slab {
  wk_storage *block;
  size_t used, total;
} wk_slab;

/* Variable storage with uninitialised data. It keeps its whole block alive. */
wk_storage *wk_slab_cut(wk_slab *slab, size_t bytes);
void wk_slab_free(wk_slab *slab);
