/* The rows of vector programs that spend their time in the math library, and so are compiled once
 * for all instruction sets. By opcode, and NULL where there is none. */
#pragma once

#include "kernels/rows.h"

extern wk_row_fn *const wk_float64_math_rows[WK_OPCODE_COUNT];
extern wk_row_fn *const wk_complex128_math_rows[WK_OPCODE_COUNT];
