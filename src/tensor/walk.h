/* Walks several strided operands of the same sizes together, a row at a time. */
#pragma once

#include "tensor/geometry.h"

enum { WK_WALK_MAX_OPERANDS = 16 };

/* Dimension 0 is the row: the innermost. The rank is at least 1. Strides count bytes. */
typedef struct wk_walk {
  int rank, operands;
  int64_t numel;
  int64_t sizes[WK_MAX_RANK];
  int64_t strides[WK_MAX_RANK][WK_WALK_MAX_OPERANDS];
} wk_walk;

typedef enum wk_walk_order {
  WK_WALK_ROW_MAJOR,   /* elements come in their logical order */
  WK_WALK_MEMORY_ORDER /* in the order in which the first operand lies in memory */
} wk_walk_order;

/* Drops dimensions of size 1 and those in `skipped` (a bit each), and merges the others where every
 * operand allows it. The sizes are the first operand's; all have the same rank. */
void wk_walk_init(wk_walk *walk, const wk_geometry *operands, int count, uint32_t skipped,
                  wk_walk_order order);

/* A position in a walk, and each operand's distance in bytes from its first element. */
typedef struct wk_cursor {
  int64_t index[WK_MAX_RANK];
  int64_t offset[WK_WALK_MAX_OPERANDS];
} wk_cursor;

/* For 0 <= position < numel. */
void wk_cursor_seek(wk_cursor *cursor, const wk_walk *walk, int64_t position);

static inline int64_t wk_cursor_row_left(const wk_cursor *cursor, const wk_walk *walk) {
  return walk->sizes[0] - cursor->index[0];
}

/* Moves on by `count` elements, at most what is left of the row. */
static inline void wk_cursor_advance(wk_cursor *cursor, const wk_walk *walk, int64_t count) {
  for (int d = 0; d < walk->rank; d++, count = 1) {
    bool wraps = cursor->index[d] + count == walk->sizes[d];
    int64_t step = wraps ? -cursor->index[d] : count;
    cursor->index[d] += step;
    for (int i = 0; i < walk->operands; i++) cursor->offset[i] += step * walk->strides[d][i];
    if (!wraps) return;
  }
}
