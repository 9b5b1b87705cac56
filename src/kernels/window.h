/* A window that slides over a channels-last image: the geometry of convolution and pooling.
 *
 * There are always three spatial dimensions; an image with fewer has leading ones of size 1.
 * Pixels are numbered in row-major order over the batch and these three. */
#pragma once

#include "base/common.h"

enum { WK_DEPTH, WK_HEIGHT, WK_WIDTH, WK_SPATIAL };

/* Only the leading padding is stated. Whatever the output's size makes a window read past the end
 * of the input is padding too. */
typedef struct wk_window {
  int64_t size[WK_SPATIAL], stride[WK_SPATIAL], padding[WK_SPATIAL], dilation[WK_SPATIAL];
} wk_window;

/* Strides count elements. That of the channels is 1. */
typedef struct wk_image {
  int64_t batch, channels, size[WK_SPATIAL];
  int64_t batch_stride, stride[WK_SPATIAL];
} wk_image;

typedef struct wk_pixel {
  int64_t image, at[WK_SPATIAL];
} wk_pixel;

static inline int64_t wk_volume(const int64_t size[WK_SPATIAL]) {
  return size[WK_DEPTH] * size[WK_HEIGHT] * size[WK_WIDTH];
}

static inline int64_t wk_image_pixels(const wk_image *image) {
  return image->batch * wk_volume(image->size);
}

static inline wk_pixel wk_image_pixel(const wk_image *image, int64_t number) {
  wk_pixel pixel;
  for (int d = WK_WIDTH; d >= 0; d--) {
    pixel.at[d] = number % image->size[d];
    number /= image->size[d];
  }
  pixel.image = number;
  return pixel;
}

static inline void wk_pixel_advance(wk_pixel *pixel, const wk_image *image) {
  for (int d = WK_WIDTH; d >= 0; d--) {
    if (++pixel->at[d] < image->size[d]) return;
    pixel->at[d] = 0;
  }
  pixel->image++;
}

static inline int64_t wk_pixel_offset(const wk_pixel *pixel, const wk_image *image) {
  int64_t offset = pixel->image * image->batch_stride;
  for (int d = 0; d < WK_SPATIAL; d++) offset += pixel->at[d] * image->stride[d];
  return offset;
}

/* Where, in the input, tap `tap` of the window for output `position` lies. It may be outside. */
static inline int64_t wk_window_place(const wk_window *window, int d, int64_t position,
                                      int64_t tap) {
  return position * window->stride[d] - window->padding[d] + tap * window->dilation[d];
}

static inline bool wk_image_holds(const wk_image *image, int d, int64_t place) {
  return (uint64_t)place < (uint64_t)image->size[d];
}
