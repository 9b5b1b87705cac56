/* The one kernel of linear algebra. */
#pragma once

#include "dispatch/kernel.h"
#include "prims/lapack.h"

typedef struct wk_lapack_params {
  int id, batch_rank;
  int work_count, real_count, int_count;
  bool flags[4];
} wk_lapack_params;

/* Its operands are the routine's: dense column-major matrices with the same batch dimensions. */
extern const wk_kernel wk_lapack_kernel;

/* Asks LAPACK, which must be open, for the three counts. Fails for sizes beyond its integers. */
bool wk_lapack_size_workspace(wk_lapack_params *params, wk_tensor *const *operands, int count);
