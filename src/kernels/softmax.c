/* Softmax in three passes: the peak, the exponentials with their sum, and the scaling.
 * The search for the peak may miss a NaN, which then reaches every result through the sum. */
#include "kernels/softmax.h"

#include <math.h>

#include "kernels/simd/math.h"

/* Terms that a lane sums before it starts afresh, which keeps long sums accurate. */
enum { SUM_DEPTH = 64 };

static WK_INLINE wk_vf32 shift_for(wk_softmax_kind kind, wk_vf32 peak) {
  if (kind != WK_SOFTMAX_SAFE) return peak;
  return wk_vselect(wk_veq(peak, wk_vsplat(-INFINITY)), wk_vzero(), peak);
}

/* Only the safe kind can have a sum of zero. */
static WK_INLINE wk_vf32 reciprocal_or_zero(wk_vf32 sum) {
  return wk_vselect(wk_veq(sum, wk_vzero()), sum, 1.0f / sum);
}

static float row_peak(const float *x, int64_t length) {
  wk_vf32 even = wk_vsplat(-INFINITY), odd = even;
  int64_t i = 0;
  for (; i + 2 * WK_LANES <= length; i += 2 * WK_LANES) {
    even = wk_vmax(wk_vload(x + i), even);
    odd = wk_vmax(wk_vload(x + i + WK_LANES), odd);
  }
  for (; i < length; i += WK_LANES)
    even = wk_vmax(wk_vload_or(x + i, wk_min(length - i, WK_LANES), even), even);
  return wk_vhighest(wk_vmax(even, odd));
}

/* The sum of exp(x - shift). The terms are stored in `y` if `keeps` says so. */
static WK_INLINE float row_exponentials(bool keeps, float *y, const float *x, int64_t length,
                                        wk_vf32 shift) {
  wk_vf32 total = wk_vzero();
  int64_t i = 0;
  while (i + WK_LANES <= length) {
    wk_vf32 sum = wk_vzero();
    for (int64_t end = wk_min(i + SUM_DEPTH * WK_LANES, length); i + WK_LANES <= end;
         i += WK_LANES) {
      wk_vf32 term = wk_vexp_quick(wk_vload(x + i) - shift);
      if (keeps) wk_vstore(y + i, term);
      sum += term;
    }
    total += sum;
  }
  if (i < length) {
    wk_vf32 term = wk_vexp_quick(wk_vload_or(x + i, length - i, wk_vsplat(-INFINITY)) - shift);
    if (keeps) wk_vstore_n(y + i, term, length - i);
    total += term;
  }
  return wk_vsum(total);
}

static void row(wk_softmax_kind kind, float *y, const float *x, int64_t length) {
  wk_vf32 shift = shift_for(kind, wk_vsplat(row_peak(x, length)));
  if (kind == WK_SOFTMAX_LOG) {
    float log_sum = logf(row_exponentials(false, y, x, length, shift));
    for (int64_t i = 0; i < length; i += WK_LANES)
      wk_vstore_upto(y + i, wk_vload_upto(x + i, length - i) - shift - log_sum, length - i);
    return;
  }
  wk_vf32 scale = reciprocal_or_zero(wk_vsplat(row_exponentials(true, y, x, length, shift)));
  for (int64_t i = 0; i < length; i += WK_LANES)
    wk_vstore_upto(y + i, wk_vload_upto(y + i, length - i) * scale, length - i);
}

/* As many of `width` columns as fit a vector. */
static void lanes(wk_softmax_kind kind, float *y, int64_t y_stride, const float *x,
                  int64_t x_stride, int64_t length, int64_t width) {
  wk_vf32 peak = wk_vsplat(-INFINITY), total = wk_vzero();
  for (int64_t i = 0; i < length; i++) peak = wk_vmax(wk_vload_upto(x + i * x_stride, width), peak);
  wk_vf32 shift = shift_for(kind, peak);
  for (int64_t at = 0; at < length; at += SUM_DEPTH) {
    wk_vf32 sum = wk_vzero();
    for (int64_t i = at; i < wk_min(at + SUM_DEPTH, length); i++) {
      wk_vf32 shifted = wk_vload_upto(x + i * x_stride, width) - shift;
      wk_vf32 term = wk_vexp_quick(shifted);
      wk_vstore_upto(y + i * y_stride, kind == WK_SOFTMAX_LOG ? shifted : term, width);
      sum += term;
    }
    total += sum;
  }
  wk_vf32 scale = wk_vsplat(1.0f), offset = wk_vzero();
  if (kind == WK_SOFTMAX_LOG)
    for (int lane = 0; lane < WK_LANES; lane++) offset[lane] = logf(total[lane]);
  else
    scale = reciprocal_or_zero(total);
  for (int64_t i = 0; i < length; i++)
    wk_vstore_upto(y + i * y_stride, wk_vload_upto(y + i * y_stride, width) * scale - offset,
                   width);
}

static void columns(wk_softmax_kind kind, float *y, int64_t y_stride, const float *x,
                    int64_t x_stride, int64_t length, int64_t width) {
  for (int64_t c = 0; c < width; c += WK_LANES)
    lanes(kind, y + c, y_stride, x + c, x_stride, length, width - c);
}

const wk_softmax_table WK_ISA(wk_softmax) = {.row = row, .columns = columns};
