/* The LAPACK routines that Wick calls, each on one problem. lapack_kernel.c batches them.
 *
 * LAPACK answers a bad argument by printing or aborting, trusts its pivots, and may never return
 * from iterating on a NaN. So each routine's row states all that it assumes, and nothing reaches it
 * unchecked. */
#pragma once

#include "base/system.h"
#include "tensor/dtype.h"

enum { WK_LAPACK_MAX_OPERANDS = 4 };

typedef enum wk_lapack_id {
  WK_GETRF,
  WK_GETRS,
  WK_LASWP,
  WK_POTRF,
  WK_TRSM,
  WK_SYTRF,
  WK_HETRF,
  WK_SYTRS,
  WK_HETRS,
  WK_GEQRF,
  WK_ORGQR,
  WK_ORMQR,
  WK_GESDD_VALUES,
  WK_GESDD_REDUCED,
  WK_GESDD_FULL,
  WK_SYEVD,
  WK_GEEV_VALUES,
  WK_GEEV_VECTORS,
  WK_LAPACK_ROUTINES
} wk_lapack_id;

typedef enum wk_lapack_role {
  WK_LAPACK_OVERWRITTEN, /* an argument, whose copy becomes a result */
  WK_LAPACK_MADE,        /* a result */
  WK_LAPACK_READ,        /* an argument */
} wk_lapack_role;

typedef enum wk_lapack_element {
  WK_LAPACK_NUMBER, /* of the first operand's dtype */
  WK_LAPACK_REAL,   /* of the dtype of its parts */
  WK_LAPACK_INFO,
  WK_LAPACK_PIVOT,       /* a row, counted from 1 */
  WK_LAPACK_BLOCK_PIVOT, /* the same, or its negative twice for a block of two rows */
} wk_lapack_element;

typedef struct wk_lapack_operand {
  /* A letter for each size after the batch's, as in einsum. Unless an argument sets `k`, it is the
   * lesser of `m` and `n`. */
  const char *sizes;
  wk_lapack_role role;
  wk_lapack_element element;
} wk_lapack_operand;

/* Column-major and dense. A vector is one column. */
typedef struct wk_lapack_matrix {
  void *data;
  int rows, columns, lead;
} wk_lapack_matrix;

typedef struct wk_lapack_problem {
  wk_any_fn *function;
  wk_dtype dtype;
  const bool *flags; /* the primitive's bool arguments */
  wk_lapack_matrix at[WK_LAPACK_MAX_OPERANDS];
  /* A `work_count` of -1 asks for the count, which is then left in `work`. */
  void *work, *reals, *ints;
  int work_count, real_count, int_count;
  int info;
} wk_lapack_problem;

typedef struct wk_lapack_routine {
  const char *real_name, *complex_name; /* without the dtype's letter */
  void (*solve)(wk_lapack_problem *problem);
  /* Results come first, and the very first is overwritten. Unused ones have no `sizes`. */
  wk_lapack_operand operands[WK_LAPACK_MAX_OPERANDS + 1];
  const char *ascending; /* letters whose sizes must not decrease, or NULL */
  bool has_workspace;
  bool iterates; /* it needs finite input, `reals` and `ints`, and may fail to converge */
} wk_lapack_routine;

extern const wk_lapack_routine wk_lapack_routines[WK_LAPACK_ROUTINES];

/* Opens $WICK_LAPACK, or else the system's LAPACK, unless one is open. It stays open. */
bool wk_lapack_open(void);
/* Once LAPACK is open, for float32, float64, complex64 and complex128. */
wk_any_fn *wk_lapack_function(wk_lapack_id id, wk_dtype dtype);
