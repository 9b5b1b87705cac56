/* Quantized weights. A matrix of [channels, depth] is packed into a uint8 tensor with a row for
 * each panel of 16 channels, in a wk_weight_format. That is an ordinary constant, so the operators
 * on it are pure:
 *
 *   wick::quantize_weight    packs a matrix of floats
 *   wick::quantized_linear   is aten::linear, on the input times its optional [depth] scales
 *   wick::quantized_rows     is aten::embedding, in float32 */
#pragma once

#include "kernels/weight_format.h"
#include "prims/epilogue.h"

typedef struct wk_quantized_params {
  wk_activation activation;
  wk_weight_format format;
} wk_quantized_params;

/* A product in the form of prims/epilogue.h: float32 output [M, N] and input [M, K], and a packed
 * weight. After the residual come that weight's optional input scales; and then any more weights,
 * each followed by its own. Their panels follow the first's. */
extern const wk_kernel wk_quantized_linear_kernel;

static inline int wk_quantized_scales_operand(int weight) {
  return WK_PRODUCT_OPERANDS + 2 * weight;
}
static inline int wk_quantized_weight_operand(int weight) {
  return weight == 0 ? WK_PRODUCT_WEIGHT : wk_quantized_scales_operand(weight) - 1;
}

/* Whether it is that kernel or wk_matmul_kernel. */
static inline bool wk_kernel_is_linear(const wk_kernel *kernel) {
  return kernel == &wk_matmul_kernel || kernel == &wk_quantized_linear_kernel;
}
