/* Ways to vary a call that must not change its result: the strides, and the number of threads. */
#pragma once

#include "dispatch/dispatch.h"

/* A copy whose dimensions lie in `order`, outermost first, with `gap` unused elements after each
 * innermost row. The unused elements of a floating point tensor are NaN. */
wk_tensor *wk_test_laid_out(wk_tensor *tensor, const int *order, int64_t gap);
#define WK_ORDER(...) ((const int[]){__VA_ARGS__})

/* Calls an operator with one result alone and on a pool, and asserts that the bits agree. */
wk_tensor *wk_test_call_on_pools(const char *name, const wk_box *args, int count);
#define WK_CALL_ON_POOLS(name, ...) wk_test_call_on_pools(name, WK_BOXES(__VA_ARGS__))
