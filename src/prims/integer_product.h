/* The convolution of two tensors of affine levels, which plans put in the place of a float product
 * of dequantized tensors. It has the form of prims/epilogue.h:
 *
 *   output = activation(input_scale * weight_scale * sum + bias + residual)
 *   sum    = of (input - input_zero) * (weight - weight_zero) over the window, exactly
 *
 * A matrix product is the convolution with no spatial dimension: output [M, N], input [M, K] and
 * weight [N, K]. The input and the weight are int8 or uint8, with any strides. The output is
 * channels-last, and is one of:
 *
 * - float32;
 * - int8 or uint8, requantized;
 * - int32, the sums themselves, modulo 2^32. Then there are no other operands. */
#pragma once

#include "kernels/levels.h"
#include "prims/convolution.h"

/* Float32 vectors: those of the input have a value for each image or row, and those of the weight
 * one for each output channel. Zero points are optional. Where the window reads padding, those of
 * the input must be levels, or the run fails. */
enum {
  WK_INPUT_SCALE = WK_PRODUCT_OPERANDS,
  WK_INPUT_ZERO,
  WK_WEIGHT_SCALE,
  WK_WEIGHT_ZERO,
  WK_INTEGER_PRODUCT_OPERANDS
};

typedef struct wk_integer_product_params {
  wk_convolution_params convolution;
  wk_requantization requantization;
} wk_integer_product_params;

extern const wk_kernel wk_integer_product_kernel;

/* Whether some window of such a call reaches outside its input. */
bool wk_integer_product_pads(const wk_call *call);
