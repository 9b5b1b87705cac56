/* Variances come from two passes over blocks that stay in the cache, so a large mean costs no
 * accuracy. Blocks are joined by Chan's rule for the moments of a union. */
#include "kernels/normalize.h"

#include "kernels/simd/simd.h"

enum { CHAINS = 4, BLOCK_LENGTH = 2048, BLOCK_ROWS = 16 };

/* The sum of x - center, or of its squares. */
static WK_INLINE float deviations(const float *x, int64_t length, float center, bool squared) {
  wk_vf32 sums[CHAINS] = {0};
  int64_t i = 0;
  for (; i + CHAINS * WK_LANES <= length; i += CHAINS * WK_LANES) {
    WK_UNROLL
    for (int c = 0; c < CHAINS; c++) {
      wk_vf32 d = wk_vload(x + i + c * WK_LANES) - center;
      sums[c] = squared ? wk_vfma(d, d, sums[c]) : sums[c] + d;
    }
  }
  for (; i < length; i += WK_LANES) {
    wk_vf32 d = wk_vload_or(x + i, wk_min(length - i, WK_LANES), wk_vsplat(center)) - center;
    sums[0] = squared ? wk_vfma(d, d, sums[0]) : sums[0] + d;
  }
  return wk_vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static WK_INLINE wk_moments block_moments(const float *x, int64_t length, bool centered) {
  float share = 1.0f / (float)length;
  if (!centered) return (wk_moments){0, deviations(x, length, 0, true) * share};
  /* Summing distances from the first element makes the mean of equal elements exact. */
  float mean = x[0] + deviations(x, length, x[0], false) * share;
  return (wk_moments){mean, deviations(x, length, mean, true) * share};
}

static wk_moments moments(const float *x, int64_t length, bool centered) {
  if (length <= BLOCK_LENGTH) return block_moments(x, length, centered);
  double mean = 0, squares = 0;
  for (int64_t seen = 0; seen < length; seen += BLOCK_LENGTH) {
    int64_t count = wk_min(BLOCK_LENGTH, length - seen);
    wk_moments block = block_moments(x + seen, count, centered);
    double step = block.mean - mean, share = (double)count / (double)(seen + count);
    squares += block.variance * (double)count + step * step * (double)seen * share;
    mean += step * share;
  }
  return (wk_moments){(float)mean, (float)(squares / (double)length)};
}

static void column_moments(float *means, float *variances, const float *x, int64_t rows,
                           int64_t columns) {
  for (int64_t seen = 0; seen < rows; seen += BLOCK_ROWS) {
    int64_t count = wk_min(BLOCK_ROWS, rows - seen);
    float each = 1.0f / (float)count, share = (float)count / (float)(seen + count);
    for (int64_t c = 0; c < columns; c += WK_LANES) {
      const float *block = x + seen * columns + c;
      int64_t width = columns - c;
      wk_vf32 sum = wk_vzero(), squares = wk_vzero();
      for (int64_t i = 0; i < count; i++) sum += wk_vload_upto(block + i * columns, width);
      wk_vf32 mean = sum * each;
      for (int64_t i = 0; i < count; i++) {
        wk_vf32 d = wk_vload_upto(block + i * columns, width) - mean;
        squares = wk_vfma(d, d, squares);
      }
      wk_vf32 variance = squares * each;
      if (seen > 0) {
        wk_vf32 old_mean = wk_vload_upto(means + c, width), step = mean - old_mean;
        wk_vf32 old_variance = wk_vload_upto(variances + c, width);
        mean = old_mean + step * share;
        variance = old_variance + (variance - old_variance + step * step * (1 - share)) * share;
      }
      wk_vstore_upto(means + c, mean, width);
      wk_vstore_upto(variances + c, variance, width);
    }
  }
}

static WK_INLINE wk_vf32 normalized(const float *x, int64_t at, int64_t count, float mean,
                                    float scale, const float *weight, const float *bias) {
  wk_vf32 y = (wk_vload_upto(x + at, count) - mean) * scale;
  if (weight && bias)
    return wk_vfma(y, wk_vload_upto(weight + at, count), wk_vload_upto(bias + at, count));
  if (weight) return y * wk_vload_upto(weight + at, count);
  return bias ? y + wk_vload_upto(bias + at, count) : y;
}

static void row(float *y, const float *x, int64_t length, float mean, float scale,
                const float *weight, const float *bias) {
  int64_t i = 0;
  for (; i + WK_LANES <= length; i += WK_LANES)
    wk_vstore(y + i, normalized(x, i, WK_LANES, mean, scale, weight, bias));
  if (i < length)
    wk_vstore_n(y + i, normalized(x, i, length - i, mean, scale, weight, bias), length - i);
}

static void affine(float *y, const float *x, int64_t length, float scale, float shift) {
  for (int64_t i = 0; i < length; i += WK_LANES) {
    wk_vf32 v = wk_vload_upto(x + i, length - i);
    wk_vstore_upto(y + i, wk_vfma(v, wk_vsplat(scale), wk_vsplat(shift)), length - i);
  }
}

const wk_normalize_table WK_ISA(wk_normalize) = {
    .moments = moments, .column_moments = column_moments, .row = row, .affine = affine};
