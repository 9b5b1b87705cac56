/* The parameters of wk_convolution_kernel (epilogue.h), which computes in float32.
 *
 * The input may have any strides but that of its channels. The pixels of the output and of the
 * residual must each be evenly spaced, though the space may be wider than their channels, as in one
 * part of a concatenation. The window's trailing padding follows from the output's sizes, so a
 * zero padding of the input, even or not, can be absorbed by changing the leading one. */
#pragma once

#include "kernels/convolution.h"
#include "prims/epilogue.h"

typedef struct wk_convolution_params {
  wk_activation activation;
  int32_t groups;
  wk_window window;
} wk_convolution_params;

/* The `flops` of a kernel with the operands of a convolution. */
double wk_convolution_flops(const wk_call *call);

/* Convolutions that each read the result of the one before, run over bands of rows so that what
 * passes between them stays in the cache. The operands are those of the first, with the output of
 * the last, and then the weight, bias and residual of each later one. */
extern const wk_kernel wk_convolution_chain_kernel;

enum {
  WK_STAGE_OPERANDS = WK_PRODUCT_OPERANDS - WK_PRODUCT_WEIGHT,
  WK_MOST_STAGES = (WK_MAX_OPERANDS - WK_PRODUCT_WEIGHT) / WK_STAGE_OPERANDS
};

typedef struct wk_chain_params {
  wk_convolution_params stages[WK_MOST_STAGES];
  int64_t heights[WK_MOST_STAGES], widths[WK_MOST_STAGES]; /* of each one's output */
} wk_chain_params;

/* Whether two calls of wk_convolution_kernel, of which the second reads the result of the first,
 * gain from being stages of a chain. */
bool wk_convolutions_suit_chain(const wk_call *first, const wk_call *second);
