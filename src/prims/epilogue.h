/* The form that matmul and convolution share, so that one planner pass fuses into both:
 *
 *   output = activation(input * weight + bias + residual)
 *
 * Their parameters begin with a wk_activation. The bias has one value per output channel, and the
 * residual has the output's sizes; both are optional and have the output's dtype. The kernel's
 * `accepts` says which dtypes and strides it can fuse. */
#pragma once

#include "dispatch/kernel.h"
#include "kernels/activation.h"

enum {
  WK_PRODUCT_OUTPUT,
  WK_PRODUCT_INPUT,
  WK_PRODUCT_WEIGHT,
  WK_PRODUCT_BIAS,
  WK_PRODUCT_RESIDUAL,
  WK_PRODUCT_OPERANDS
};

/* NULL if the operand is absent, or beyond the call's last. */
static inline const void *wk_optional_data(const wk_call *call, const wk_frame *frame,
                                           int operand) {
  return wk_call_has(call, operand) ? frame->data[operand] : NULL;
}

/* Appends what a call has fused, as in ", bias, gelu". */
void wk_epilogue_describe(const wk_call *call, wk_text *out);

/* Output [..., M, N], input [..., M, K], weight [..., K, N], bias [N], all with the same batch
 * dimensions. Its parameters are the wk_activation alone. */
extern const wk_kernel wk_matmul_kernel;
double wk_matmul_flops(const wk_call *call);

/* Output [N, C_out, spatial...] and input, both channels-last; weight [C_out, C_in / groups,
 * window...] with any strides; bias [C_out]. */
extern const wk_kernel wk_convolution_kernel;
