/* The part of integer_linear.c that quantizes rows of activations, and the form that they take. */
#pragma once

#include <float.h>

#include "kernels/integer_tile.h"
#include "kernels/weight_format.h"

/* A quantized row is its codes and then one of these for each group, or for the whole of it. */
typedef struct group {
  float scale;
  float per_zero; /* what each unit of an int4 zero, times its step, adds to a product */
  uint32_t start; /* cancels the terms that a product with int8 weights has too many */
} group;

static WK_INLINE bool has_one_scale(wk_weight_format format) {
  return !WK_DOT_BYTES && format == WK_WEIGHT_INT8;
}

static WK_INLINE int64_t code_bytes(wk_weight_format format, int64_t depth) {
  return wk_round_up(depth, WK_GROUP) * (has_one_scale(format) ? 2 : 1);
}

static int64_t row_bytes(wk_weight_format format, int64_t depth) {
  size_t groups = has_one_scale(format) ? 1 : (size_t)wk_ceil_div(depth, WK_GROUP);
  return (int64_t)wk_align((size_t)code_bytes(format, depth) + groups * sizeof(group));
}

typedef struct source {
  const float *values, *scales;
  int64_t depth;
} source;

/* With zeros past the end. */
static WK_INLINE wk_vf32 load_scaled(source row, int64_t k) {
  wk_vf32 x = wk_vload_upto(row.values + k, row.depth - k);
  return row.scales ? x * wk_vload_upto(row.scales + k, row.depth - k) : x;
}

/* A scale that can be inverted; or NaN if `total`, a sum over the same values, is not finite. */
static WK_INLINE float usable_scale(float scale, float total) {
  return (scale > FLT_MIN ? scale : FLT_MIN) + total * 0;
}

#if !WK_DOT_BYTES
/* The sum of a0 a1 + a2 a3 over the quads, for multiply_expanded. It reads 4 bytes past them. */
static uint32_t crossed_sum(const char *codes, int64_t bytes) {
  wk_vi32 sums = {0};
  for (int64_t at = 0; at < bytes; at += sizeof sums)
    sums = wk_vdot_pairs(sums, wk_vload_i32(codes + at), wk_vload_i32(codes + at + 4));
  uint32_t total = 0;
  WK_EACH_BELOW (i, WK_LANES / 2) total += (uint32_t)sums[2 * i];
  return total;
}

/* A code plus an int8 fits in an int16. The codes' magnitudes sum to less than 2^24, rounding
 * included, so a product with any column of int8 fits in an int32. */
static void quantize_whole_row(char *quantized, source row) {
  enum { PARTS = WK_GROUP / WK_LANES };
  wk_vf32 highest[PARTS] = {0}, total[PARTS] = {0};
  for (int64_t k = 0; k < row.depth; k += WK_GROUP)
    WK_EACH_BELOW (i, PARTS) {
      wk_vf32 size = wk_vabs(load_scaled(row, k + i * WK_LANES));
      highest[i] = wk_vmax(highest[i], size);
      total[i] += size;
    }
  WK_EACH_BELOW (i, PARTS - 1) {
    highest[0] = wk_vmax(highest[0], highest[i + 1]);
    total[0] += total[i + 1];
  }
  float sum = wk_vsum(total[0]), by_size = wk_vhighest(highest[0]) / (INT16_MAX - 256),
        by_sum = sum / 15e6f;
  float scale = usable_scale(by_size > by_sum ? by_size : by_sum, sum);
  wk_vf32 inverse = wk_vsplat(1 / scale);
  int64_t padded = wk_round_up(row.depth, WK_GROUP);
  for (int64_t k = 0; k < padded; k += WK_LANES) {
    wk_vf32 rounded = wk_vfma(load_scaled(row, k), inverse, wk_vsplat(WK_ROUNDER));
    wk_vstore_pairs(quantized + 2 * k, (wk_vi32)rounded);
  }
  group *whole = (group *)(quantized + 2 * padded);
  whole->scale = scale;
  whole->start = -crossed_sum(quantized, 2 * padded);
}
#endif

static WK_INLINE group quantize_group(char *quantized, source row, int64_t start) {
  enum { PARTS = WK_GROUP / WK_LANES };
  wk_vf32 x[PARTS], highest = wk_vzero(), total = wk_vzero();
  WK_EACH_BELOW (i, PARTS) {
    x[i] = load_scaled(row, start + i * WK_LANES);
    highest = wk_vmax(highest, wk_vabs(x[i]));
  }
  float scale = usable_scale(wk_vhighest(highest) * (1.0f / INT8_MAX), 0);
  WK_EACH_BELOW (i, PARTS) {
    wk_vf32 rounded = wk_vfma(x[i], wk_vsplat(1 / scale), wk_vsplat(WK_ROUNDER));
    wk_vstore_bytes(quantized + start + i * WK_LANES, (wk_vi32)rounded);
    total += rounded - WK_ROUNDER;
  }
  float sum = wk_vsum(total);
  group result = {usable_scale(scale, sum), scale * sum * (-1.0f / WK_ZERO_STEPS)};
#if WK_DOT_BYTES
  if (sum == sum) result.start = (uint32_t)(-WK_DOT_BIAS * (int32_t)sum);
#endif
  return result;
}

static void quantize_row(wk_weight_format format, char *quantized, const float *values,
                         const float *scales, int64_t depth) {
  source row = {values, scales, depth};
#if !WK_DOT_BYTES
  if (has_one_scale(format)) {
    quantize_whole_row(quantized, row);
    return;
  }
#endif
  group *next = (group *)(quantized + code_bytes(format, depth));
  for (int64_t k = 0; k < depth; k += WK_GROUP) *next++ = quantize_group(quantized, row, k);
}
