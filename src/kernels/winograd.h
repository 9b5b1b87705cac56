/* The three transforms of Winograd's F(4x4, 3x3), each over vectors of channels.
 *
 * A 6x6 patch of the input and a 3x3 filter each become 36 values, numbered row by row. Their
 * products, summed over the input channels, become a 4x4 square of the output. `stride` is always
 * the distance between one of the 36 and the next. */
#pragma once

#include "kernels/activation.h"
#include "kernels/isa.h"

enum {
  WK_WINOGRAD_SQUARE = 4,
  WK_WINOGRAD_PATCH = 6,
  WK_WINOGRAD_POINTS = WK_WINOGRAD_PATCH * WK_WINOGRAD_PATCH
};

/* The part of a square that lies inside the output, for some channels. */
typedef struct wk_winograd_square {
  int64_t rows, columns, channels;
  int64_t row_pixels; /* from one row to the next */
  float *output;
  const float *bias, *residual; /* optional */
  int64_t output_stride, residual_stride;
  const wk_activation *clamp; /* optional */
} wk_winograd_square;

typedef struct wk_winograd_table {
  /* Reads `channels` from `first` on at each pixel, and writes whole vectors. */
  void (*transform_patch)(float *out, int64_t stride, const float *const pixels[WK_WINOGRAD_POINTS],
                          int64_t first, int64_t channels);
  /* One row of six for each filter of `taps`, which is [inputs, 9, a panel's width]. Each of the
   * six results is a panel of `inputs` rows. */
  void (*transform_filters)(float *out, int64_t stride, int row, const float *taps, int64_t inputs);
  /* Reads whole vectors. */
  void (*transform_sums)(const wk_winograd_square *square, const float *sums, int64_t stride);
} wk_winograd_table;

WK_DECLARE_ISA_TABLE(wk_winograd_table, wk_winograd)
