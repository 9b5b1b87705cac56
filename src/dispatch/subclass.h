/* The dispatcher's layer of tensor subclasses, which comes after autograd. */
#pragma once

#include "dispatch/operator.h"
#include "tensor/wrapper.h"

/* Whether subclass dispatch is on, and a wrapper stands where the operator takes tensors. */
bool wk_subclass_applies(const wk_op *op, const wk_box *args, int count);
wk_box wk_subclass_layer(const wk_op *op, const wk_box *args, int count);

/* Whether it looks at the tensors in this argument, and does not just pass them on. */
bool wk_op_takes_tensors(const wk_op *op, int index);
/* Whether what answers it is a kernel, which cannot take a wrapper, and not other operators. */
bool wk_op_needs_data(const wk_op *op);

/* Calls it with `map` applied to each leaf of its arguments, as a hook does to unwrap them. */
wk_box wk_op_call_mapped(const wk_op *op, const wk_box *args, int count, wk_leaf_fn *map,
                         void *context);

/* wk_wrapper_correct_aliasing, for a hook's own arguments. */
wk_box wk_aliasing_correct(const wk_op *op, const wk_box *args, int count, wk_box result);

/* Whether it is a primitive that may give, or make its argument, another window on a storage. */
bool wk_op_is_view_primitive(const wk_op *op);

/* An operator that gives one tensor, run on plain fakes with its arguments' outer geometry. */
typedef struct wk_dry_run {
  wk_tensor *result; /* NULL on failure */
  int viewed;        /* the argument on whose storage it lies, or -1 */
  bool is_self;      /* it is the first argument itself */
} wk_dry_run;
wk_dry_run wk_op_dry_run(const wk_op *op, const wk_box *args, int count);
