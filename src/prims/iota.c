/* 0, 1, 2, ...: what arange, linspace and eye are computed from. */
#include "dispatch/kernel.h"
#include "dispatch/operator.h"

static bool run(const wk_call *call, const wk_frame *frame) {
  int64_t *values = frame->data[0], count = call->geo[0].sizes[0];
  for (int64_t i = 0; i < count; i++) values[i] = i;
  return true;
}

static const wk_kernel iota_kernel = {.name = "iota", .run = run};

static wk_box iota(const wk_args *args) {
  wk_tensor *result = wk_tensor_empty(WK_INT64, WK_SHAPE(args->at[0].integer));
  return wk_launch(&iota_kernel, NULL, 0, 1, WK_OPERANDS(result)) ? wk_box_tensor(result)
                                                                  : WK_INVALID;
}

const wk_primitive wk_iota_primitives[] = {
    {"wick::iota(int count) -> Tensor", iota},
    {0},
};
