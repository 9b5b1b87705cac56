/* What the tests of sharded tensors share. */
#pragma once

#include <wick/sharded.h>

#include "dispatch/dispatch.h"
#include "ranks.h"

static inline wk_box box(wk_tensor *tensor) { return wk_box_tensor(tensor); }
static inline wk_tensor *unary(const char *name, wk_tensor *a) {
  return wk_unbox_tensor(WK_CALL(name, box(a)));
}
static inline wk_tensor *binary(const char *name, wk_tensor *a, wk_tensor *b) {
  return wk_unbox_tensor(WK_CALL(name, box(a), box(b)));
}

/* Ways to place a tensor of two dimensions or more. */
typedef enum wk_test_placing {
  WK_TEST_ROWS,     /* torch.chunk's chunks of the first dimension */
  WK_TEST_COLUMNS,  /* those of the last */
  WK_TEST_LOPSIDED, /* of the last: none for rank 0 if it has company, and most for the last rank */
  WK_TEST_STRIPED,  /* pairs of columns, dealt out round the ranks from the last one down */
  WK_TEST_GRID,     /* four boxes, dealt out likewise */
  WK_TEST_PARTIAL,  /* a sum in which every rank's term counts */
  WK_TEST_REPLICATED,
  WK_TEST_PLACINGS
} wk_test_placing;

/* Its arrays last until the next call. */
wk_sharding wk_test_sharding(const wk_tensor *tensor, wk_test_placing placing);
wk_tensor *wk_test_place(wk_tensor *full, wk_test_placing placing);
wk_tensor *wk_test_chunk(wk_tensor *full, int dim);

typedef struct wk_test_traffic {
  int reductions; /* all-reduces and reduce-scatters */
  int moves;      /* all-gathers and all-to-alls */
  int64_t most;   /* the elements of the largest tensor that this rank put into one */
} wk_test_traffic;

/* Counts this thread's collectives until the matching end. Autograd sees nothing meanwhile. */
void wk_test_traffic_begin(void);
wk_test_traffic wk_test_traffic_end(void);
