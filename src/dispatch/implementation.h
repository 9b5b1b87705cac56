/* What the dispatcher and its layers ask of the operator table. */
#pragma once

#include "dispatch/operator.h"

bool wk_op_has_built_in(const wk_op *op);
/* The library's decomposition, compiled on first use and borrowed. NULL on failure. */
wk_callable *wk_op_built_in(const wk_op *op);

/* The functional overload from which an in-place, out= or _copy overload is derived; or NULL. */
const wk_op *wk_op_functional(const wk_op *op);
wk_box wk_op_call_derived(const wk_op *op, const wk_op *functional, const wk_box *args);
