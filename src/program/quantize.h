/* Quantizing a program's weights as it is loaded. */
#pragma once

#include "program/weight_uses.h"
#include "tensor/slab.h"

/* Quantizes the weight of `use`, or a plain part of it of the same rank, in the format that the use
 * calls for. Gives it back as it is if it is best left so. */
wk_tensor *wk_weight_quantize(wk_tensor *weight, const wk_weight_use *use,
                              wk_quantization quantization, wk_slab *slab);

/* As wk_program_map_weights, and with its conditions. */
bool wk_program_quantize(wk_program *program, wk_quantization quantization);
