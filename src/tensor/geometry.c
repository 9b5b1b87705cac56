#include "tensor/geometry.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"

bool wk_sizes_check(wk_dtype dtype, int64_t rank, const int64_t *sizes) {
  if (rank < 0 || rank > WK_MAX_RANK)
    return wk_fail(WK_ERR_UNSUPPORTED, "a tensor has at most %d dimensions, not %" PRId64,
                   WK_MAX_RANK, rank);
  int64_t bytes = wk_dtype_size(dtype);
  for (int d = (int)rank - 1; d >= 0; d--) {
    if (sizes[d] < 0)
      return wk_fail(WK_ERR_ARGUMENT, "a size is negative in %s",
                     wk_ints_text((int)rank, sizes).text);
    if (!wk_mul_fits(bytes, wk_max(sizes[d], 1), &bytes) || bytes > WK_MAX_TENSOR_BYTES)
      return wk_fail(WK_ERR_ARGUMENT, "a tensor of sizes %s is too large",
                     wk_ints_text((int)rank, sizes).text);
  }
  return true;
}

bool wk_geometry_init(wk_geometry *geo, wk_dtype dtype, int64_t rank, const int64_t *sizes) {
  if (!wk_sizes_check(dtype, rank, sizes)) return false;
  /* `sizes` may lie in `geo`. The library's functions beat the string instructions that a length
   * known to the compiler would get. */
  size_t used = (size_t)rank * sizeof *sizes;
  if (used) memmove(geo->sizes, sizes, used);
  memset(geo->sizes + rank, 0, sizeof geo->sizes - used);
  memset(geo->strides + rank, 0, sizeof geo->strides - used);
  geo->dtype = dtype;
  geo->rank = (int)rank;
  geo->offset = 0;
  for (int64_t d = rank - 1, stride = 1; d >= 0; stride *= wk_max(geo->sizes[d--], 1))
    geo->strides[d] = stride;
  return true;
}

void wk_geometry_lay_out(wk_geometry *geo, const int *order) {
  int64_t stride = 1;
  for (int i = geo->rank - 1; i >= 0; i--) {
    geo->strides[order[i]] = stride;
    stride *= wk_max(geo->sizes[order[i]], 1);
  }
  geo->offset = 0;
}

static void row_major_order(int rank, int *order) {
  for (int d = 0; d < rank; d++) order[d] = d;
}

static void channels_last_order(int rank, int *order) {
  row_major_order(rank, order);
  if (rank < 3) return;
  for (int d = 1; d < rank - 1; d++) order[d] = d + 1;
  order[rank - 1] = 1;
}

void wk_geometry_lay_out_channels_last(wk_geometry *geo) {
  int order[WK_MAX_RANK];
  channels_last_order(geo->rank, order);
  wk_geometry_lay_out(geo, order);
}

/* Of two dimensions with one stride, one of size 1 lies inside the other. */
static bool lies_outside(const wk_geometry *geo, int a, int b) {
  if (geo->strides[a] != geo->strides[b]) return geo->strides[a] > geo->strides[b];
  return geo->sizes[a] > 1 && geo->sizes[b] == 1;
}

void wk_geometry_order(const wk_geometry *geo, int *order) {
  int sorted[WK_MAX_RANK], count = 0;
  for (int d = 0; d < geo->rank; d++) {
    if (geo->strides[d] == 0) continue;
    int at = count++;
    for (; at > 0 && lies_outside(geo, d, sorted[at - 1]); at--) sorted[at] = sorted[at - 1];
    sorted[at] = d;
  }
  for (int d = geo->rank - 1; d >= 0; d--)
    order[d] = geo->strides[d] != 0 && count > 0 ? sorted[--count] : d;
}

int64_t wk_geometry_span(const wk_geometry *geo) {
  if (wk_geometry_numel(geo) == 0) return 0;
  int64_t span = 1;
  for (int d = 0; d < geo->rank; d++) span += (geo->sizes[d] - 1) * geo->strides[d];
  return span;
}

static bool is_dense_in_order(const wk_geometry *geo, const int *order) {
  if (wk_geometry_numel(geo) == 0) return true;
  int64_t expected = 1;
  for (int i = geo->rank - 1; i >= 0; i--) {
    int d = order[i];
    if (geo->sizes[d] != 1 && geo->strides[d] != expected) return false;
    expected *= geo->sizes[d];
  }
  return true;
}

bool wk_geometry_is_contiguous(const wk_geometry *geo) {
  int order[WK_MAX_RANK];
  row_major_order(geo->rank, order);
  return is_dense_in_order(geo, order);
}

bool wk_geometry_is_channels_last(const wk_geometry *geo) {
  int order[WK_MAX_RANK];
  channels_last_order(geo->rank, order);
  return is_dense_in_order(geo, order);
}

bool wk_geometry_is_dense(const wk_geometry *geo) {
  int order[WK_MAX_RANK];
  wk_geometry_order(geo, order);
  return is_dense_in_order(geo, order);
}

bool wk_geometry_is_broadcast(const wk_geometry *geo) {
  for (int d = 0; d < geo->rank; d++)
    if (geo->sizes[d] > 1 && geo->strides[d] == 0) return wk_geometry_numel(geo) != 0;
  return false;
}

bool wk_geometry_may_overlap_itself(const wk_geometry *geo) {
  if (wk_geometry_numel(geo) == 0) return false;
  int order[WK_MAX_RANK];
  wk_geometry_order(geo, order);
  int64_t span = 1;
  for (int i = geo->rank - 1; i >= 0; i--) {
    int d = order[i];
    if (geo->sizes[d] > 1 && geo->strides[d] < span) return true;
    span += (geo->sizes[d] - 1) * geo->strides[d];
  }
  return false;
}

bool wk_geometry_has_sizes(const wk_geometry *geo, int rank, const int64_t *sizes) {
  if (geo->rank != rank) return false;
  for (int d = 0; d < rank; d++)
    if (geo->sizes[d] != sizes[d]) return false;
  return true;
}

bool wk_geometry_same_sizes(const wk_geometry *a, const wk_geometry *b) {
  return wk_geometry_has_sizes(a, b->rank, b->sizes);
}

bool wk_geometry_equal(const wk_geometry *a, const wk_geometry *b) {
  if (a->dtype != b->dtype || a->offset != b->offset || !wk_geometry_same_sizes(a, b)) return false;
  for (int d = 0; d < a->rank; d++)
    if (a->sizes[d] > 1 && a->strides[d] != b->strides[d]) return false;
  return true;
}

bool wk_geometry_same_elements(const wk_geometry *a, const wk_geometry *b) {
  return a->dtype == b->dtype && a->offset == b->offset &&
         wk_geometry_numel(a) == wk_geometry_numel(b) && wk_geometry_is_dense(a) &&
         wk_geometry_is_dense(b);
}

/* Counting from the innermost dimension, with 1 past the outermost. */
static int64_t size_from_end(const wk_geometry *geo, int back) {
  return back <= geo->rank ? geo->sizes[geo->rank - back] : 1;
}

bool wk_geometry_broadcast(wk_geometry *result, const wk_geometry *other) {
  int rank = (int)wk_max(result->rank, other->rank);
  int64_t sizes[WK_MAX_RANK];
  for (int d = 0; d < rank; d++) {
    int64_t a = size_from_end(result, rank - d), b = size_from_end(other, rank - d);
    if (a != b && a != 1 && b != 1)
      return wk_fail(WK_ERR_ARGUMENT, "sizes %s and %s do not broadcast",
                     wk_sizes_text(result).text, wk_sizes_text(other).text);
    sizes[d] = a == 1 ? b : a;
  }
  return wk_geometry_init(result, result->dtype, rank, sizes);
}

bool wk_geometry_expand(wk_geometry *geo, int rank, const int64_t *sizes) {
  wk_geometry wide;
  if (!wk_geometry_init(&wide, geo->dtype, rank, sizes)) return false;
  wide.offset = geo->offset;
  bool fits = rank >= geo->rank;
  for (int d = 0, from = geo->rank - rank; fits && d < rank; d++, from++) {
    bool kept = from >= 0 && geo->sizes[from] == sizes[d];
    fits = kept || from < 0 || geo->sizes[from] == 1;
    wide.strides[d] = kept ? geo->strides[from] : 0;
  }
  if (!fits)
    return wk_fail(WK_ERR_ARGUMENT, "sizes %s do not expand to %s", wk_sizes_text(geo).text,
                   wk_ints_text(rank, sizes).text);
  *geo = wide;
  return true;
}

bool wk_geometry_reshape(wk_geometry *geo, int rank, const int64_t *sizes) {
  wk_geometry shaped = {.dtype = geo->dtype, .rank = rank, .offset = geo->offset};
  bool empty = wk_geometry_numel(geo) == 0;
  /* From the inside out, each new dimension is cut from a run of evenly spaced elements. */
  int64_t stride = 1, run = 1;
  for (int d = rank - 1, from = geo->rank - 1; d >= 0; d--) {
    while (!empty && run % sizes[d] != 0) {
      if (from < 0) return false;
      int64_t size = geo->sizes[from], step = geo->strides[from--];
      if (size == 1) continue;
      if (run == 1)
        stride = step;
      else if (step != stride * run)
        return false;
      run *= size;
    }
    shaped.sizes[d] = sizes[d];
    shaped.strides[d] = stride;
    if (!empty) run /= sizes[d];
    if (!wk_mul_fits(stride, wk_max(sizes[d], 1), &stride)) return false;
  }
  *geo = shaped;
  return true;
}

bool wk_wrap_dim(int64_t dim, int rank, int *wrapped) {
  int limit = rank > 0 ? rank : 1;
  if (dim < -limit || dim >= limit)
    return wk_fail(WK_ERR_ARGUMENT, "dimension %" PRId64 " is out of range [%d, %d]", dim, -limit,
                   limit - 1);
  *wrapped = (int)(dim < 0 ? dim + limit : dim);
  return true;
}

wk_short_text wk_ints_text(int count, const int64_t *values) {
  wk_short_text out = {"["};
  size_t length = 1;
  for (int i = 0; i < count && i < WK_MAX_RANK; i++)
    length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                               i ? ", " : "", values[i]);
  snprintf(out.text + length, sizeof out.text - length, "%s]", count > WK_MAX_RANK ? ", ..." : "");
  return out;
}
