/* Reductions over a few rows of floats: the inner loops of pooling and resampling. */
#pragma once

#include "kernels/isa.h"
#include "kernels/window.h"

/* A box of pixels that lie inside their image. */
typedef struct wk_pixel_box {
  int64_t count[WK_SPATIAL], step[WK_SPATIAL];
} wk_pixel_box;

typedef struct wk_pooling_table {
  /* Of each channel. NaN wins, and an empty box gives minus infinity. */
  void (*highest)(float *out, const float *first, const wk_pixel_box *box, int64_t channels);
  void (*average)(float *out, const float *first, const wk_pixel_box *box, int64_t channels,
                  float divisor);
  /* Adds each channel of `grad` to `totals` where the box has its maximum: the first of equal ones,
   * but the last NaN. `totals` and `first` have the same strides. */
  void (*to_highest)(float *totals, const float *first, const wk_pixel_box *box, const float *grad,
                     int64_t channels);
  /* out[i] is the sum over t of weights[t] * in[rows[t] * row_stride + i], leaving out negative
   * rows. Without weights each is 1. */
  void (*mix)(float *out, const float *in, int64_t length, int64_t row_stride, const int64_t *rows,
              const float *weights, int64_t count);
} wk_pooling_table;

WK_DECLARE_ISA_TABLE(wk_pooling_table, wk_pooling)
