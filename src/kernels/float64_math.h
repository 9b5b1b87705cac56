/* The float64 functions that are worth vectors. prims/math_rows.h has every function, an element at
 * a time. */
#pragma once

#include "kernels/rows.h"

typedef struct wk_float64_math_table {
  wk_row_fn *rows[WK_OPCODE_COUNT]; /* NULL where there is none */
} wk_float64_math_table;

WK_DECLARE_ISA_TABLE(wk_float64_math_table, wk_float64_math)
