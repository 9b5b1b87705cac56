/* Quantized weights. A matrix of [channels, depth] is packed into a uint8 tensor with a row for
 * each panel of 16 channels, in a form (kernels/weight_format.h) that is the same on every
 * processor. It is an ordinary constant, so the operators on it are pure. `format` is a
 * wk_weight_format.
 *
 *   wick::quantize_weight(Tensor weight, int format) -> Tensor
 *     from floats, to WK_WEIGHT_INT8 or WK_WEIGHT_INT4
 *   wick::pack_weight(Tensor codes, Tensor scales, Tensor? offsets=None) -> Tensor
 *     from int8 codes and [channels] scales, to WK_WEIGHT_INT8; or from uint8 codes below 16, and
 *     [channels, groups] scales and offsets (code * scale + offset), to WK_WEIGHT_INT4_WIDE. A
 * group is a multiple of 32 long. wick::quantized_linear(Tensor input, Tensor packed, int format,
 * int channels, Tensor? bias=None) -> Tensor as aten::linear, with the input quantized on the fly
 *   wick::quantized_rows(Tensor packed, int format, int channels, int depth, Tensor indices)
 *       -> Tensor
 *     as aten::embedding, in float32 */
#pragma once

#include "kernels/weight_format.h"
#include "prims/epilogue.h"

typedef struct wk_quantized_params {
  wk_activation activation;
  wk_weight_format format;
} wk_quantized_params;

/* A product in the form of prims/epilogue.h: float32 output [M, N] and input [M, K], and a packed
 * weight. Any operands after the residual are more weights, whose panels follow the first's. */
extern const wk_kernel wk_quantized_linear_kernel;

/* Whether it is that kernel or wk_matmul_kernel. */
static inline bool wk_kernel_is_linear(const wk_kernel *kernel) {
  return kernel == &wk_matmul_kernel || kernel == &wk_quantized_linear_kernel;
}
