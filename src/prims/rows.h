/* For kernels that need adjacent elements along one dimension, and take any other strides. */
#pragma once

#include "dispatch/kernel.h"
#include "prims/copy.h"
#include "tensor/walk.h"

/* The elements that are worth handing to another thread, at a few operations each. */
enum { WK_ROW_GRAIN = 8192 };

static inline bool wk_geometry_has_rows(const wk_geometry *geo, int dim) {
  return geo->sizes[dim] <= 1 || geo->strides[dim] == 1;
}

/* The tensor with adjacent elements along its last dimension. Passes NULL through. */
static inline wk_tensor *wk_tensor_rows(wk_tensor *tensor) {
  if (!tensor || wk_geometry_has_rows(&tensor->geo, tensor->geo.rank - 1)) return tensor;
  return wk_tensor_contiguous(tensor);
}

/* All the rows of a tensor that has dimensions, as one matrix: a view, or if no view can stack them
 * a copy. Passes NULL through. */
static inline wk_tensor *wk_tensor_stack_rows(wk_tensor *tensor) {
  if (!tensor || tensor->geo.rank == 2) return tensor;
  wk_geometry geo = tensor->geo;
  int64_t sizes[] = {1, geo.sizes[geo.rank - 1]};
  for (int d = 0; d < geo.rank - 1; d++) sizes[0] *= geo.sizes[d];
  if (wk_geometry_reshape(&geo, 2, sizes)) return wk_tensor_view(tensor, &geo);
  return wk_tensor_stack_rows(wk_tensor_clone(tensor));
}

/* A walk's rows, cut into blocks of at most `width` elements. */
static inline int64_t wk_walk_block_count(const wk_walk *walk, int64_t width) {
  return walk->numel / walk->sizes[0] * wk_ceil_div(walk->sizes[0], width);
}

/* Moves to the start of a block, and returns its width. */
static inline int64_t wk_cursor_seek_block(wk_cursor *cursor, const wk_walk *walk, int64_t width,
                                           int64_t block) {
  int64_t per_row = wk_ceil_div(walk->sizes[0], width);
  wk_cursor_seek(cursor, walk, block / per_row * walk->sizes[0] + block % per_row * width);
  return wk_min(width, wk_cursor_row_left(cursor, walk));
}

/* For a walk whose operands are the call's first ones. */
static inline void *wk_cursor_address(const wk_cursor *cursor, const wk_frame *frame, int operand) {
  return (char *)frame->data[operand] + cursor->offset[operand];
}
