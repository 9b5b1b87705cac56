/* What the kernels of matmul.c share with the primitives of matrix_product.c. Their operands are
 * stacks of matrices: the last two dimensions, under any number of batch dimensions. */
#pragma once

#include "prims/epilogue.h"

static inline int64_t row_count(const wk_geometry *geo) { return geo->sizes[geo->rank - 2]; }
static inline int64_t column_count(const wk_geometry *geo) { return geo->sizes[geo->rank - 1]; }
static inline int64_t row_stride(const wk_geometry *geo) { return geo->strides[geo->rank - 2]; }
static inline int64_t column_stride(const wk_geometry *geo) { return geo->strides[geo->rank - 1]; }

static inline int64_t batch_count(const wk_geometry *geo) {
  int64_t count = 1;
  for (int d = 0; d < geo->rank - 2; d++) count *= geo->sizes[d];
  return count;
}

/* The first matrix of a stack. */
static inline wk_geometry matrix_geometry(const wk_geometry *geo) {
  return (wk_geometry){geo->dtype,
                       2,
                       geo->offset,
                       {row_count(geo), column_count(geo)},
                       {row_stride(geo), column_stride(geo)}};
}

/* The product of a mixture of experts, which multiplies each run of rows by its own weight. It
 * reads where the runs end as it goes, so one plan serves every routing of the tokens.
 *
 * Output [M, N] and input [M, K] are contiguous, with N > 1 so that no product is transposed. The
 * weight is [groups, K, N], and the int64 row at which each group ends takes the bias's place. */
extern const wk_kernel wk_grouped_matmul_kernel;
