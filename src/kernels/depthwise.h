/* Depthwise convolution: each channel has one filter of its own. */
#pragma once

#include "kernels/convolution.h"
#include "kernels/isa.h"

typedef struct wk_depthwise_table {
  size_t (*scratch_size)(const wk_convolution *conv);
  /* Any run of output pixels, such as a band of rows. */
  void (*convolve)(const wk_convolution *conv, const wk_convolution_data *data, int64_t first_pixel,
                   int64_t pixels, void *scratch);
} wk_depthwise_table;

WK_DECLARE_ISA_TABLE(wk_depthwise_table, wk_depthwise)
