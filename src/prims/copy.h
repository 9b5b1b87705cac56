/* Copies and casts, for primitives whose kernel needs a certain dtype or layout. The planner
 * removes such a copy wherever the producer can write that layout itself. All pass NULL through. */
#pragma once

#include "tensor/box.h"

/* Broadcasts and converts `source` into `target`, even if they overlap. Returns `target`. */
wk_tensor *wk_tensor_copy(wk_tensor *target, wk_tensor *source);
/* `value` is a number, or a 0-d tensor that lies outside `target`. */
wk_tensor *wk_tensor_fill(wk_tensor *target, wk_box value);
/* A fresh row-major copy. */
wk_tensor *wk_tensor_clone(wk_tensor *tensor);

/* Each returns the tensor itself if it is already as asked. */
wk_tensor *wk_tensor_cast(wk_tensor *tensor, wk_dtype dtype);
wk_tensor *wk_tensor_contiguous(wk_tensor *tensor);
wk_tensor *wk_tensor_channels_last(wk_tensor *tensor);
