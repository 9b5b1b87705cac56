/* Softmax in float32. The output may be the input. Strides count elements. */
#pragma once

#include "kernels/isa.h"

typedef enum wk_softmax_kind {
  WK_SOFTMAX_PLAIN,
  WK_SOFTMAX_SAFE, /* where every input is -infinity, gives zeros and not NaN */
  WK_SOFTMAX_LOG,
} wk_softmax_kind;

typedef struct wk_softmax_table {
  /* Over `length` adjacent elements. */
  void (*row)(wk_softmax_kind kind, float *y, const float *x, int64_t length);
  /* Down each of `width` adjacent columns. */
  void (*columns)(wk_softmax_kind kind, float *y, int64_t y_stride, const float *x,
                  int64_t x_stride, int64_t length, int64_t width);
} wk_softmax_table;

WK_DECLARE_ISA_TABLE(wk_softmax_table, wk_softmax)
