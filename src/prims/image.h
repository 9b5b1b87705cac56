/* Tensors as images, [N, C, spatial...] with 1 to 3 spatial dimensions: what convolution, pooling
 * and resampling share. */
#pragma once

#include "kernels/window.h"
#include "tensor/box.h"

/* The most that a window's size, stride, padding or dilation may be, so that no place overflows. */
#define WK_WINDOW_LIMIT INT32_MAX

/* Fails unless the tensor has 1 to 3 spatial dimensions. */
bool wk_image_check_rank(const wk_geometry *geo);
wk_image wk_image_of(const wk_geometry *geo);
/* Whether each pixel's channels are adjacent, as wk_image assumes. */
static inline bool wk_image_has_adjacent_channels(const wk_geometry *geo) {
  return geo->sizes[1] <= 1 || geo->strides[1] == 1;
}
/* The distance between consecutive pixels, or -1 if they are not evenly spaced. */
int64_t wk_image_pixel_stride(const wk_geometry *geo);
/* Whether PyTorch would make an operator's result channels-last for this argument. */
bool wk_image_suggests_channels_last(const wk_geometry *geo);

/* An uninitialised channels-last tensor with `dims` spatial dimensions: the last of `size`. */
wk_tensor *wk_image_empty(wk_dtype dtype, int64_t batch, int64_t channels, int dims,
                          const int64_t size[WK_SPATIAL]);

/* A window of one tap, which the arguments of an operator then overwrite. */
wk_window wk_window_unit(void);
/* Reads one value, or one for each of `dims` dimensions, into the end of `values`. */
bool wk_window_read(wk_box list, const char *name, int dims, int64_t least,
                    int64_t values[WK_SPATIAL]);
/* From the first tap to just past the last. */
static inline int64_t wk_window_extent(const wk_window *window, int d) {
  return (window->size[d] - 1) * window->dilation[d] + 1;
}
/* Such as "3x3, stride 2x2, padding 1x1". */
void wk_window_describe(const wk_window *window, int dims, wk_text *out);
