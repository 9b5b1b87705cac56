/* Each loop keeps a block of vectors in registers while it visits the rows, so the result is
 * written once. What is left after the whole blocks goes a vector at a time. */
#include "kernels/pooling.h"

#include <math.h>

#include "kernels/simd/simd.h"

enum { BLOCK = 4, BLOCK_LANES = BLOCK * WK_LANES };

/* `left` counts the channels from here on: at least `vectors` whole vectors, unless that is 1. */
static WK_INLINE void reduce_block(bool is_max, int vectors, float *out, const float *first,
                                   const wk_pixel_box *box, int64_t left, float divisor) {
  wk_vf32 total[BLOCK];
  WK_UNROLL
  for (int v = 0; v < vectors; v++) total[v] = wk_vsplat(is_max ? -INFINITY : 0.0f);
  for (int64_t z = 0; z < box->count[WK_DEPTH]; z++)
    for (int64_t y = 0; y < box->count[WK_HEIGHT]; y++) {
      const float *row = first + z * box->step[WK_DEPTH] + y * box->step[WK_HEIGHT];
      for (int64_t x = 0; x < box->count[WK_WIDTH]; x++) {
        const float *pixel = row + x * box->step[WK_WIDTH];
        WK_UNROLL
        for (int v = 0; v < vectors; v++) {
          wk_vf32 value = wk_vload_upto(pixel + v * WK_LANES, vectors > 1 ? WK_LANES : left);
          total[v] = is_max ? wk_vmaximum(value, total[v]) : total[v] + value;
        }
      }
    }
  WK_UNROLL
  for (int v = 0; v < vectors; v++) {
    wk_vf32 result = is_max ? total[v] : total[v] / divisor;
    wk_vstore_upto(out + v * WK_LANES, result, vectors > 1 ? WK_LANES : left);
  }
}

static WK_INLINE void reduce(bool is_max, float *out, const float *first, const wk_pixel_box *box,
                             int64_t channels, float divisor) {
  int64_t c = 0;
  for (; c + BLOCK_LANES <= channels; c += BLOCK_LANES)
    reduce_block(is_max, BLOCK, out + c, first + c, box, channels - c, divisor);
  for (; c < channels; c += WK_LANES)
    reduce_block(is_max, 1, out + c, first + c, box, channels - c, divisor);
}

static void highest(float *out, const float *first, const wk_pixel_box *box, int64_t channels) {
  reduce(true, out, first, box, channels, 1);
}

static void average(float *out, const float *first, const wk_pixel_box *box, int64_t channels,
                    float divisor) {
  reduce(false, out, first, box, channels, divisor);
}

/* Taps are numbered in floats, which is exact for any box of fewer than 2^24 pixels. */
static WK_INLINE void lanes_to_highest(float *totals, const float *first, const wk_pixel_box *box,
                                       const float *grad, int64_t lanes) {
  const int64_t *count = box->count, *step = box->step;
  wk_vf32 best = wk_vsplat(-INFINITY), winner = wk_vzero(), tap = wk_vzero();
  for (int64_t z = 0; z < count[WK_DEPTH]; z++)
    for (int64_t y = 0; y < count[WK_HEIGHT]; y++)
      for (int64_t x = 0; x < count[WK_WIDTH]; x++, tap += 1) {
        int64_t at = z * step[WK_DEPTH] + y * step[WK_HEIGHT] + x * step[WK_WIDTH];
        wk_vf32 value = wk_vload_upto(first + at, lanes);
        wk_vmask wins = wk_veither(wk_vgt(value, best), wk_visnan(value));
        best = wk_vselect(wins, value, best);
        winner = wk_vselect(wins, tap, winner);
      }
  wk_vf32 share = wk_vload_upto(grad, lanes);
  for (int64_t z = 0; z < count[WK_DEPTH]; z++)
    for (int64_t y = 0; y < count[WK_HEIGHT]; y++)
      for (int64_t x = 0; x < count[WK_WIDTH]; x++, winner -= 1) {
        float *total = totals + z * step[WK_DEPTH] + y * step[WK_HEIGHT] + x * step[WK_WIDTH];
        wk_vf32 won = wk_vselect(wk_veq(winner, wk_vzero()), share, wk_vzero());
        wk_vstore_upto(total, wk_vload_upto(total, lanes) + won, lanes);
      }
}

static void to_highest(float *totals, const float *first, const wk_pixel_box *box,
                       const float *grad, int64_t channels) {
  int64_t c = 0;
  for (; c + WK_LANES <= channels; c += WK_LANES)
    lanes_to_highest(totals + c, first + c, box, grad + c, WK_LANES);
  if (c < channels) lanes_to_highest(totals + c, first + c, box, grad + c, channels - c);
}

static WK_INLINE void mix_block(int vectors, float *out, const float *in, int64_t left,
                                int64_t row_stride, const int64_t *rows, const float *weights,
                                int64_t count) {
  wk_vf32 total[BLOCK] = {0};
  bool started = false; /* the first term is not added to zero, which would lose the sign of -0 */
  for (int64_t t = 0; t < count; t++) {
    if (rows[t] < 0) continue;
    const float *row = in + rows[t] * row_stride;
    float weight = weights ? weights[t] : 1;
    WK_UNROLL
    for (int v = 0; v < vectors; v++) {
      wk_vf32 term = wk_vload_upto(row + v * WK_LANES, vectors > 1 ? WK_LANES : left) * weight;
      total[v] = started ? total[v] + term : term;
    }
    started = true;
  }
  WK_UNROLL
  for (int v = 0; v < vectors; v++) {
    wk_vstore_upto(out + v * WK_LANES, total[v], vectors > 1 ? WK_LANES : left);
  }
}

static void mix(float *out, const float *in, int64_t length, int64_t row_stride,
                const int64_t *rows, const float *weights, int64_t count) {
  int64_t i = 0;
  for (; i + BLOCK_LANES <= length; i += BLOCK_LANES)
    mix_block(BLOCK, out + i, in + i, length - i, row_stride, rows, weights, count);
  for (; i < length; i += WK_LANES)
    mix_block(1, out + i, in + i, length - i, row_stride, rows, weights, count);
}

const wk_pooling_table WK_ISA(wk_pooling) = {
    .highest = highest, .average = average, .to_highest = to_highest, .mix = mix};
