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

#include "dispatch/kernel.h"
