/* QuantizedWeight: a matrix that looks like the floats that it was made from, and holds them packed
 * (prims/quantized.h). With int4 it also holds a scale for each input.
 *
 * Its views share the packed data. Products and embeddings that take its channels whole run on that
 * data; any other operator gets the dequantized values; and it cannot be written. */
#pragma once

#include "kernels/weight_format.h"
#include "tensor/slab.h"

/* Whether the weight is a dense matrix of floats that this format would make smaller. */
bool wk_quantized_suits(const wk_geometry *weight, int channel_dim, wk_weight_format format);

/* Quantizes a plain weight that suits the format, now. The result has its dtype, sizes and strides,
 * and lies in the slab. The pages of a mapped weight are given back. */
wk_tensor *wk_quantized_new(wk_tensor *weight, int channel_dim, wk_weight_format format,
                            wk_slab *slab);

bool wk_tensor_is_quantized(const wk_tensor *tensor);
/* Of a quantized tensor. */
wk_weight_format wk_quantized_format(wk_tensor *tensor);
