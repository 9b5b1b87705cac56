/* Arithmetic on windows: the geometries through which calls see a buffer.
 *
 * A trace has no view nodes. What a chain of views meant is recovered from the strides that it
 * left, which is all that the planner needs to give a buffer another layout or another home. */
#pragma once

#include "base/hash.h"
#include "tensor/geometry.h"

/* Suppose that the elements seen through `from` move to `to`, index by index; both have the same
 * sizes. Sets `moved` to where those of `window` then lie. False if `window` reaches outside
 * `from`, or if no strides can describe the result. `moved` takes the dtype of `to`. */
bool wk_window_rebase(const wk_geometry *window, const wk_geometry *from, const wk_geometry *to,
                      wk_geometry *moved);

/* False only if two windows on one buffer surely share no element. */
bool wk_windows_may_overlap(const wk_geometry *a, const wk_geometry *b);

/* Whether the window holds each element of a buffer of this size exactly once. */
bool wk_window_covers(const wk_geometry *window, size_t bytes);

/* Whether they step alike, wherever they begin. */
bool wk_windows_same_strides(const wk_geometry *a, const wk_geometry *b);

/* Whether it runs from the first element of a buffer of this size to the last. */
static inline bool wk_window_spans(const wk_geometry *window, size_t bytes) {
  return (size_t)(wk_geometry_span(window) * wk_dtype_size(window->dtype)) == bytes;
}

static inline void wk_hash_geometry(wk_hash *hash, const wk_geometry *geo) {
  wk_hash_word(hash, (uint64_t)geo->rank << 8 | geo->dtype);
  wk_hash_word(hash, (uint64_t)geo->offset);
  for (int d = 0; d < geo->rank; d++) {
    wk_hash_word(hash, (uint64_t)geo->sizes[d]);
    wk_hash_word(hash, (uint64_t)geo->strides[d]);
  }
}

/* Bytes from the start of the buffer. An empty window's offset may lie anywhere, and is ignored. */
static inline size_t wk_window_start(const wk_geometry *window) {
  return wk_geometry_numel(window) ? (size_t)(window->offset * wk_dtype_size(window->dtype)) : 0;
}
