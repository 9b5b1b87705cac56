/* The softmax kernel. */
#pragma once

#include "dispatch/kernel.h"
#include "kernels/softmax.h"

typedef struct wk_softmax_params {
  wk_softmax_kind kind;
  int32_t dim; /* from 0 */
} wk_softmax_params;

enum { WK_SOFTMAX_OUTPUT, WK_SOFTMAX_INPUT };

/* Both operands are float32, with the same sizes. Their elements are adjacent along `dim`, or along
 * some other dimension that is the same for both; the remaining strides are free. */
extern const wk_kernel wk_softmax_kernel;
