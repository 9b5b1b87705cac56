/* PyTorch's quantized tensors, as wrappers: integer levels, and the scales and zero points that say
 * what they stand for. The levels are uint8, int8 or int32, and are shared, not copied. */
#pragma once

#include "tensor/box.h"

/* `scale` is a float, and `zero_point` an int. */
wk_tensor *wk_affine_per_tensor(wk_tensor *levels, wk_box scale, wk_box zero_point);
/* With a scale and a zero point for each index along `axis`. The zero points may be floats. */
wk_tensor *wk_affine_per_channel(wk_tensor *levels, wk_tensor *scales, wk_tensor *zero_points,
                                 int64_t axis);
