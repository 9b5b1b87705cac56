#include "plan/window.h"

/* One dimension of a move, or several that are adjacent both before and after it. */
typedef struct axis {
  int64_t size, stride, new_stride;
  int64_t reach; /* the highest index that the window touches */
} axis;

/* Innermost first. Returns their number, or -1 if `from` interleaves or repeats its elements. */
static int find_axes(const wk_geometry *from, const wk_geometry *to, axis *axes) {
  int order[WK_MAX_RANK], count = 0;
  wk_geometry_order(from, order);
  for (int i = from->rank - 1; i >= 0; i--) {
    axis next = {from->sizes[order[i]], from->strides[order[i]], to->strides[order[i]]};
    if (next.size == 1) continue;
    axis *inner = count ? &axes[count - 1] : NULL;
    if (next.stride < (inner ? inner->stride * inner->size : 1)) return -1;
    if (inner && next.stride == inner->stride * inner->size &&
        next.new_stride == inner->new_stride * inner->size)
      inner->size *= next.size;
    else
      axes[count++] = next;
  }
  return count;
}

/* Splits a distance into steps along the axes, and notes how far `repeats` of it reach. Returns the
 * distance after the move, or -1 if it leaves the axes. */
static int64_t move_distance(axis *axes, int count, int64_t distance, int64_t repeats) {
  int64_t moved = 0;
  for (axis *a = axes + count; distance > 0 && a-- > axes;) {
    int64_t steps = distance / a->stride;
    a->reach += steps * repeats;
    if (a->reach >= a->size) return -1;
    distance -= steps * a->stride;
    moved += steps * a->new_stride;
  }
  return distance == 0 ? moved : -1;
}

bool wk_window_rebase(const wk_geometry *window, const wk_geometry *from, const wk_geometry *to,
                      wk_geometry *moved) {
  if (window->dtype != from->dtype || wk_geometry_numel(window) == 0) return false;
  axis axes[WK_MAX_RANK];
  int count = find_axes(from, to, axes);
  int64_t start = count < 0 ? -1 : move_distance(axes, count, window->offset - from->offset, 1);
  if (start < 0) return false;

  wk_geometry result = *window;
  result.dtype = to->dtype;
  result.offset = to->offset + start;
  for (int d = 0; d < window->rank; d++) {
    if (window->sizes[d] == 1) continue;
    result.strides[d] = move_distance(axes, count, window->strides[d], window->sizes[d] - 1);
    if (result.strides[d] < 0) return false;
  }
  *moved = result;
  return true;
}

typedef struct interval {
  int64_t first, last;
} interval;

/* Bounds on the window's positions modulo `period`. They wrap if `last` is not below it. */
static interval residues(const wk_geometry *window, int64_t period) {
  interval bounds = {window->offset % period, window->offset % period};
  for (int d = 0; d < window->rank; d++)
    bounds.last += (window->sizes[d] - 1) * (window->strides[d] % period);
  return bounds;
}

static bool apart_modulo(const wk_geometry *a, const wk_geometry *b, int64_t period) {
  interval x = residues(a, period), y = residues(b, period);
  return x.last < period && y.last < period && (x.last < y.first || y.last < x.first);
}

bool wk_windows_may_overlap(const wk_geometry *a, const wk_geometry *b) {
  if (a->dtype != b->dtype) return true;
  if (apart_modulo(a, b, INT64_MAX)) return false;
  /* Slices along an inner dimension interleave, but keep to their own part of each outer step. */
  for (int d = 0; d < a->rank; d++)
    if (a->sizes[d] > 1 && a->strides[d] > 1 && apart_modulo(a, b, a->strides[d])) return false;
  return true;
}

bool wk_window_covers(const wk_geometry *window, size_t bytes) {
  return (size_t)(wk_geometry_numel(window) * wk_dtype_size(window->dtype)) == bytes &&
         wk_geometry_is_dense(window);
}

bool wk_windows_same_strides(const wk_geometry *a, const wk_geometry *b) {
  if (!wk_geometry_same_sizes(a, b)) return false;
  for (int d = 0; d < a->rank; d++)
    if (a->sizes[d] > 1 && a->strides[d] != b->strides[d]) return false;
  return true;
}
