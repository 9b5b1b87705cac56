/* The kernels that reduce and scan. Both take any strides, and an input of dtype bool, uint8,
 * int64, float32, float64 or complex128. Neither's result depends on the number of threads. */
#pragma once

#include "dispatch/kernel.h"
#include "kernels/reduce.h"

typedef struct wk_reduce_params {
  wk_reduction op;
  uint32_t dims; /* a bit for each reduced dimension; exactly one for a scan */
} wk_reduce_params;

enum { WK_REDUCE_OUTPUT, WK_REDUCE_INPUT };

/* The output has the input's rank, with a size of 1 at the reduced dimensions, and any dtype. An
 * index counts the reduced elements in row-major order. any() and all() are a maximum and a minimum
 * of bools. */
extern const wk_kernel wk_reduce_kernel;

/* Operands: the values, with the input's dtype; for a maximum or minimum also their indices, with
 * the same strides; then the input. */
extern const wk_kernel wk_scan_kernel;
