/* The dispatcher's layer of tensor subclasses, which comes after autograd. */
#pragma once

#include "dispatch/operator.h"
#include "tensor/wrapper.h"

/* Whether subclass dispatch is on, and a wrapper stands where the operator takes tensors. */
bool wk_subclass_applies(const wk_op *op, const wk_box *args, int count);
wk_box wk_subclass_layer(const wk_op *op, const wk_box *args, int count);

/* wk_wrapper_correct_aliasing, for a hook's own arguments. */
wk_box wk_aliasing_correct(const wk_op *op, const wk_box *args, int count, wk_box result);
