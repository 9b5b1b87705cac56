/* A user's C functions as callables, and their calls inside plans.
 *
 * A kernel needs data. Under a trace, a call that has a shape rule is recorded as one step. Any
 * other ends the region and then runs at once, so its program is traced again at every run. */
#pragma once

#include <wick/library.h>

#include "dispatch/operator.h"

typedef enum wk_foreign_kind {
  WK_FOREIGN_KERNEL,
  WK_FOREIGN_DECOMPOSITION,
  WK_FOREIGN_RULE, /* for shapes or gradients; it is called as it is */
} wk_foreign_kind;

/* What it returns is checked against `result_type`. */
wk_callable *wk_foreign_new(wk_foreign_kind kind, const wk_op *op, const wk_type *result_type,
                            wk_function *function, void *user);
bool wk_callable_is_kernel(const wk_callable *callable);

/* Calls an operator's registered implementation. The kernels of an ordered one are ordered. */
wk_box wk_implementation_call(const wk_op *op, wk_callable *implementation, const wk_box *args,
                              int count);

/* Records a call as one step of the trace, and gives its fake results. Invalid, with no error, if
 * it cannot be: there is no shape rule, or an argument or result is of a kind that steps lack. */
wk_box wk_foreign_record(const wk_op *op, bool ordered, const wk_box *args, int count);
