/* Any function from bytes to bytes, such as an activation between two quantizations. */
#pragma once

#include "dispatch/kernel.h"

/* Its operands are the output and the input, dense and with the same strides; and the table, which
 * has the result for each of the 256 bytes. */
extern const wk_kernel wk_byte_table_kernel;
