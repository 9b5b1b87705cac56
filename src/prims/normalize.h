/* The normalization kernels. Every operand is float32. The weight and the bias are optional
 * contiguous vectors. */
#pragma once

#include "dispatch/kernel.h"

enum { WK_NORM_OUTPUT, WK_NORM_INPUT, WK_NORM_WEIGHT, WK_NORM_BIAS };

typedef struct wk_row_norm_params {
  float epsilon;
  int32_t centered; /* 1 for layer norm; 0 for RMS norm, which takes the mean as zero */
} wk_row_norm_params;

/* (input - mean) / sqrt(variance + epsilon) * weight + bias, over the last dimension. The output
 * and the input have adjacent elements along it, and any other strides. */
extern const wk_kernel wk_row_norm_kernel;

typedef struct wk_group_norm_params {
  int64_t groups;
  double epsilon;
} wk_group_norm_params;

/* The output and the input are [batch, channels, spatial...], both contiguous or both
 * channels-last. The weight and the bias have a value for each channel. */
extern const wk_kernel wk_group_norm_kernel;
