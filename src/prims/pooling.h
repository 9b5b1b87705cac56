/* The kernels of pooling. Their images are float32, float64 or int64. */
#pragma once

#include "dispatch/kernel.h"
#include "kernels/window.h"

typedef enum wk_pooling_kind {
  WK_POOLING_HIGHEST,
  WK_POOLING_PLACE_OF_HIGHEST, /* as int64, counting the pixels of one image */
  WK_POOLING_AVERAGE,
} wk_pooling_kind;

typedef struct wk_pooling_params {
  wk_window window; /* unless adaptive */
  int64_t divisor;  /* 0 to count the window */
  wk_pooling_kind kind;
  uint16_t adaptive, counts_padding;
} wk_pooling_params;

/* Operands: the output and the input, each with adjacent channels. */
extern const wk_kernel wk_pooling_kernel;

/* The gradient of max pooling, in float32, for images of fewer than 2^24 pixels. Operands: the
 * result and the input, both dense and channels-last; then the gradient of the maxima. */
extern const wk_kernel wk_pooling_gradient_kernel;
