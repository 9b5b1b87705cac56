/* One float32 convolution of channels-last images, as plain data.
 *
 * The weight is packed in GEMM's panels (gemm.h), with a row for each tap and input. Each
 * group starts a new panel. A depthwise weight is packed as one group with one input. */
#pragma once

#include "kernels/activation.h"
#include "kernels/window.h"

typedef struct wk_convolution {
  wk_image in, out;
  int64_t out_stride, residual_stride; /* in these two, pixel n starts at n times the stride */
  wk_window window;
  int64_t groups, panel_width;
  int64_t rows_per_input, rows_per_tap; /* in a panel */
  wk_activation activation;
} wk_convolution;

typedef struct wk_convolution_data {
  float *output;
  const float *input, *weight;
  const float *bias, *residual; /* optional */
} wk_convolution_data;

/* The row of `image` under one row of the window for `pixel`, or NULL if that is padding. */
static inline const float *wk_window_row(const wk_window *window, const wk_image *image,
                                         const float *data, const wk_pixel *pixel, int64_t tap_z,
                                         int64_t tap_y) {
  wk_pixel first = {.image = pixel->image};
  first.at[WK_DEPTH] = wk_window_place(window, WK_DEPTH, pixel->at[WK_DEPTH], tap_z);
  first.at[WK_HEIGHT] = wk_window_place(window, WK_HEIGHT, pixel->at[WK_HEIGHT], tap_y);
  bool inside = wk_image_holds(image, WK_DEPTH, first.at[WK_DEPTH]) &&
                wk_image_holds(image, WK_HEIGHT, first.at[WK_HEIGHT]);
  return inside ? data + wk_pixel_offset(&first, image) : NULL;
}

static inline const float *wk_convolution_row(const wk_convolution *conv, const float *input,
                                              const wk_pixel *pixel, int64_t tap_z, int64_t tap_y) {
  return wk_window_row(&conv->window, &conv->in, input, pixel, tap_z, tap_y);
}

/* The addresses of `count` pixels of a row, from `place` on and `step` apart. Padding is read from
 * `zeros`, so the loops that use such a list have no edges to treat apart. */
static inline void wk_convolution_locate(const float **list, int64_t count, const wk_image *image,
                                         const float *row, int64_t place, int64_t step,
                                         const float *zeros) {
  int64_t i = 0, end = row ? count : 0, stride = image->stride[WK_WIDTH];
  while (end > 0 && place + (end - 1) * step >= image->size[WK_WIDTH]) end--;
  for (; i < end && place + i * step < 0; i++) list[i] = zeros;
  for (; i < end; i++) list[i] = row + (place + i * step) * stride;
  for (; i < count; i++) list[i] = zeros;
}
