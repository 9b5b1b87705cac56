/* Where a tensor's elements lie in its storage. Sizes, strides and the offset count elements.
 * Strides are never negative, as in PyTorch. */
#pragma once

#include "tensor/dtype.h"

typedef struct wk_geometry {
  wk_dtype dtype;
  int rank;
  int64_t offset;
  int64_t sizes[WK_MAX_RANK];
  int64_t strides[WK_MAX_RANK];
} wk_geometry;

/* Fails for a negative size, too many dimensions or more than WK_MAX_TENSOR_BYTES. */
bool wk_sizes_check(wk_dtype dtype, int64_t rank, const int64_t *sizes);
/* Row-major, after that check. */
bool wk_geometry_init(wk_geometry *geo, wk_dtype dtype, int64_t rank, const int64_t *sizes);

/* Makes `geo` dense, with offset 0. `order` lists its dimensions from outermost to innermost. */
void wk_geometry_lay_out(wk_geometry *geo, const int *order);
/* The same with dimension 1 innermost, for any rank from 2. */
void wk_geometry_lay_out_channels_last(wk_geometry *geo);
/* The order that the strides have now. Broadcast dimensions, and ties, stay in row-major order. */
void wk_geometry_order(const wk_geometry *geo, int *order);

static inline int64_t wk_geometry_numel(const wk_geometry *geo) {
  /* Unsigned, since the sizes before a zero may overflow. */
  uint64_t count = 1;
  for (int d = 0; d < geo->rank; d++) count *= (uint64_t)geo->sizes[d];
  return (int64_t)count;
}

/* Elements from the first to just past the last; 0 when there are none. */
int64_t wk_geometry_span(const wk_geometry *geo);

/* As in PyTorch, these ignore the strides of dimensions of size 1. */
bool wk_geometry_is_contiguous(const wk_geometry *geo);
bool wk_geometry_is_channels_last(const wk_geometry *geo);
/* Whether a MemoryFormat argument asks for that layout, in a tensor of this rank. */
static inline bool wk_format_is_channels_last(int64_t format, int rank) {
  return (format == WK_CHANNELS_LAST && rank == 4) || (format == WK_CHANNELS_LAST_3D && rank == 5);
}
/* Some permutation of it is contiguous: no gaps and no element twice. */
bool wk_geometry_is_dense(const wk_geometry *geo);
/* Some dimension repeats an element, so it cannot be written. */
bool wk_geometry_is_broadcast(const wk_geometry *geo);
/* False only if each element surely has a place of its own. */
bool wk_geometry_may_overlap_itself(const wk_geometry *geo);

bool wk_geometry_has_sizes(const wk_geometry *geo, int rank, const int64_t *sizes);
bool wk_geometry_same_sizes(const wk_geometry *a, const wk_geometry *b);
/* Same dtype, sizes, offset, and strides where they matter. */
bool wk_geometry_equal(const wk_geometry *a, const wk_geometry *b);
/* Both are dense over the same elements, whatever their sizes and order. */
bool wk_geometry_same_elements(const wk_geometry *a, const wk_geometry *b);

/* Grows the sizes of `result` to their broadcast with those of `other`, or fails naming both. */
bool wk_geometry_broadcast(wk_geometry *result, const wk_geometry *other);
/* Stretches `geo` to the given sizes with zero strides, or fails naming both. */
bool wk_geometry_expand(wk_geometry *geo, int rank, const int64_t *sizes);
/* Gives `geo` other sizes with the same product, in row-major order. False, with no error and no
 * change, when no strides can express that. */
bool wk_geometry_reshape(wk_geometry *geo, int rank, const int64_t *sizes);

/* Brings `dim` from [-rank, rank) into [0, rank). A rank of 0 counts as 1. */
bool wk_wrap_dim(int64_t dim, int rank, int *wrapped);

/* "[2, 3]", for messages: wk_fail(..., "%s", wk_sizes_text(&x->geo).text). */
typedef struct wk_short_text {
  char text[WK_MAX_RANK * 22 + 16];
} wk_short_text;
wk_short_text wk_ints_text(int count, const int64_t *values);
static inline wk_short_text wk_sizes_text(const wk_geometry *geo) {
  return wk_ints_text(geo->rank, geo->sizes);
}
