/* The short way for one instruction on small, alike tensors, where building, lowering and
 * scheduling a vector program would cost many times its work. It calls the same row function. */
#pragma once

#include "kernels/opcodes.h"
#include "tensor/box.h"

/* The result, computed at once. NULL, with no error, unless the operands are small row-major
 * tensors with the same sizes and the dtype float32 or float64, and nothing is being traced. */
wk_tensor *wk_shortcut(wk_opcode opcode, const wk_box *operands, int count);
