/* The polynomials are evaluated at 0, ±A, ±B and infinity. With A = 1/sqrt(2) and B = sqrt(2) the
 * points' powers stay closer to 1 than the textbook's ±1 and ±2, so there is less cancellation, and
 * with FMA the cost is the same. The Lagrange denominators are in the last transform, which leaves
 * the filters' one cheap enough to repeat on every run. */
#include "kernels/winograd.h"

#include <math.h>

#include "kernels/simd/simd.h"

enum {
  PATCH = WK_WINOGRAD_PATCH,
  SQUARE = WK_WINOGRAD_SQUARE,
  TAPS = 3,
  WIDTH = WK_PANEL_VECTORS * WK_LANES
};

static const float A = 0.70710678118654752f, A_SQUARED = 0.5f;
static const float B = 1.41421356237309505f, B_SQUARED = 2;
/* One over the product of a point's distances from the other finite points. For 0 that is 1. */
static const float A_SCALE = -2.0f / 3, B_SCALE = 1.0f / 6;

static WK_INLINE wk_vf32 add_scaled(wk_vf32 sum, float factor, wk_vf32 x) {
  return wk_vfma(wk_vsplat(factor), x, sum);
}
static WK_INLINE wk_vf32 subtract_scaled(wk_vf32 sum, float factor, wk_vf32 x) {
  return wk_vfnma(wk_vsplat(factor), x, sum);
}

/* Each result's coefficients are those of the polynomial that vanishes at all the other points. */
static WK_INLINE void transform_six_pixels(wk_vf32 out[PATCH], const wk_vf32 d[PATCH]) {
  wk_vf32 a_even = subtract_scaled(d[4], B_SQUARED, d[2]);
  wk_vf32 a_odd = subtract_scaled(d[3], B_SQUARED, d[1]);
  wk_vf32 b_even = subtract_scaled(d[4], A_SQUARED, d[2]);
  wk_vf32 b_odd = subtract_scaled(d[3], A_SQUARED, d[1]);
  out[0] = subtract_scaled(d[0] + a_even, A_SQUARED, d[2]);
  out[1] = add_scaled(a_even, A, a_odd);
  out[2] = subtract_scaled(a_even, A, a_odd);
  out[3] = add_scaled(b_even, B, b_odd);
  out[4] = subtract_scaled(b_even, B, b_odd);
  out[5] = subtract_scaled(d[5] - (d[3] + d[3]), A_SQUARED, a_odd);
}

static WK_INLINE void transform_patch_lanes(float *out, int64_t stride, const float *const *pixels,
                                            int64_t channel, int64_t lanes) {
  wk_vf32 columns[PATCH][PATCH], line[PATCH], result[PATCH];
  for (int x = 0; x < PATCH; x++) {
    WK_UNROLL
    for (int y = 0; y < PATCH; y++) {
      line[y] = wk_vload_upto(pixels[y * PATCH + x] + channel, lanes);
    }
    transform_six_pixels(columns[x], line);
  }
  for (int y = 0; y < PATCH; y++) {
    WK_UNROLL
    for (int x = 0; x < PATCH; x++) line[x] = columns[x][y];
    transform_six_pixels(result, line);
    WK_UNROLL
    for (int x = 0; x < PATCH; x++, out += stride) wk_vstore(out, result[x]);
  }
}

static void transform_patch(float *out, int64_t stride,
                            const float *const pixels[WK_WINOGRAD_POINTS], int64_t first,
                            int64_t channels) {
  int64_t c = 0;
  for (; c + WK_LANES <= channels; c += WK_LANES)
    transform_patch_lanes(out + c, stride, pixels, first + c, WK_LANES);
  if (c < channels) transform_patch_lanes(out + c, stride, pixels, first + c, channels - c);
}

/* The three taps as a polynomial, at each of the six points. */
static WK_INLINE void store_evaluations(float *out, int64_t stride, const wk_vf32 g[TAPS]) {
  wk_vf32 a_even = add_scaled(g[0], A_SQUARED, g[2]), b_even = add_scaled(g[0], B_SQUARED, g[2]);
  wk_vstore(out, g[0]);
  wk_vstore(out + stride, add_scaled(a_even, A, g[1]));
  wk_vstore(out + 2 * stride, subtract_scaled(a_even, A, g[1]));
  wk_vstore(out + 3 * stride, add_scaled(b_even, B, g[1]));
  wk_vstore(out + 4 * stride, subtract_scaled(b_even, B, g[1]));
  wk_vstore(out + 5 * stride, g[2]);
}

static WK_INLINE void evaluate_filters(bool one_row, float point, float *out, int64_t stride,
                                       const float *taps, int64_t inputs) {
  for (int64_t input = 0; input < inputs; input++, taps += TAPS * TAPS * WIDTH, out += WIDTH)
    WK_UNROLL
  for (int i = 0; i < WIDTH; i += WK_LANES) {
    wk_vf32 g[TAPS];
    WK_UNROLL
    for (int x = 0; x < TAPS; x++) {
      const float *top = taps + x * WIDTH + i;
      g[x] = wk_vload(top);
      if (one_row) continue;
      wk_vf32 rest =
          add_scaled(wk_vload(top + TAPS * WIDTH), point, wk_vload(top + 2 * TAPS * WIDTH));
      g[x] = add_scaled(g[x], point, rest);
    }
    store_evaluations(out + i, stride, g);
  }
}

static void transform_filters(float *out, int64_t stride, int row, const float *taps,
                              int64_t inputs) {
  const float points[PATCH - 1] = {0, A, -A, B, -B};
  /* At 0 and at infinity a polynomial is its first and its last coefficient. */
  if (row == 0 || row == PATCH - 1)
    evaluate_filters(true, 0, out, stride, row == 0 ? taps : taps + 2 * TAPS * WIDTH, inputs);
  else
    evaluate_filters(false, points[row], out, stride, taps, inputs);
}

/* Result i is the sum of each value times its point's scale and its point to the power of i. */
static WK_INLINE void transform_six_sums(wk_vf32 out[SQUARE], const wk_vf32 m[PATCH]) {
  wk_vf32 a_even = (m[1] + m[2]) * A_SCALE, a_odd = (m[1] - m[2]) * (A_SCALE * A);
  wk_vf32 b_even = m[3] + m[4], b_odd = m[3] - m[4];
  out[0] = add_scaled(m[0] + a_even, B_SCALE, b_even);
  out[1] = add_scaled(a_odd, B_SCALE * B, b_odd);
  out[2] = add_scaled(a_even * A_SQUARED, B_SCALE * B_SQUARED, b_even);
  out[3] = add_scaled(add_scaled(m[5], A_SQUARED, a_odd), B_SCALE * B * B_SQUARED, b_odd);
}

/* `is_whole` promises whole rows of the square and a whole vector, which leaves the loops no
 * branches. */
static WK_INLINE void transform_sums_lanes(bool is_whole, bool has_residual,
                                           const wk_winograd_square *square, const float *sums,
                                           int64_t stride, int64_t channel) {
  int64_t lanes = is_whole ? WK_LANES : square->channels - channel;
  wk_vf32 columns[PATCH][SQUARE], line[PATCH], result[SQUARE];
  WK_NO_UNROLL
  for (int x = 0; x < PATCH; x++, sums += stride) {
    WK_UNROLL
    for (int y = 0; y < PATCH; y++) line[y] = wk_vload(sums + y * PATCH * stride + channel);
    transform_six_sums(columns[x], line);
  }
  wk_vf32 bias = square->bias ? wk_vload_upto(square->bias + channel, lanes) : wk_vzero();
  wk_vf32 low = wk_vsplat(square->clamp ? square->clamp->low : -INFINITY);
  wk_vf32 high = wk_vsplat(square->clamp ? square->clamp->high : INFINITY);
  WK_NO_UNROLL
  for (int64_t y = 0; y < square->rows; y++) {
    WK_UNROLL
    for (int x = 0; x < PATCH; x++) line[x] = columns[x][y];
    transform_six_sums(result, line);
    WK_UNROLL
    for (int x = 0; x < SQUARE; x++) {
      if (!is_whole && x >= square->columns) break;
      int64_t pixel = y * square->row_pixels + x;
      wk_vf32 value = result[x] + bias;
      if (has_residual)
        value += wk_vload_upto(square->residual + pixel * square->residual_stride + channel, lanes);
      wk_vstore_upto(square->output + pixel * square->output_stride + channel,
                     wk_vclamp(value, low, high), lanes);
    }
  }
}

static void transform_sums(const wk_winograd_square *square, const float *sums, int64_t stride) {
  for (int64_t c = 0; c < square->channels; c += WK_LANES) {
    if (square->columns < SQUARE || c + WK_LANES > square->channels)
      transform_sums_lanes(false, square->residual, square, sums, stride, c);
    else if (square->residual)
      transform_sums_lanes(true, true, square, sums, stride, c);
    else
      transform_sums_lanes(true, false, square, sums, stride, c);
  }
}

const wk_winograd_table WK_ISA(wk_winograd) = {.transform_patch = transform_patch,
                                               .transform_filters = transform_filters,
                                               .transform_sums = transform_sums};
