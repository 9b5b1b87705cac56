/* Reverse-mode differentiation in the dispatcher, and forward mode made from it.
 *
 * All of it is operator calls, so under a trace it leaves only kernels behind, and with
 * `create_graph` it can be differentiated again. */
#pragma once

#include <wick/autograd.h>

#include "dispatch/dispatch.h"

wk_layer_fn wk_autograd_layer;
/* Whether the operator is one of autograd's own, such as aten::grad. */
bool wk_autograd_owns(const wk_op *op);

typedef struct wk_backward_request {
  /* A NULL cotangent stands for ones. An output that is not tracked contributes nothing. */
  wk_tensor *const *outputs, *const *cotangents;
  int output_count;
  bool create_graph; /* the gradients are tracked in turn; implies retain_graph */
  bool retain_graph; /* saved tensors are kept, for another pass over the same history */
  bool any_class;    /* cotangents are not coerced to the classes of their outputs */
} wk_backward_request;

/* The gradient of each input, a leaf or an operator's result; NULL where none reaches it. */
bool wk_autograd_grad(const wk_backward_request *request, wk_tensor *const *inputs, int count,
                      wk_tensor **gradients);

/* Adds to the gradient that each leaf behind the outputs keeps, without tracking it. */
bool wk_autograd_backward(const wk_backward_request *request);
/* That sum, borrowed; NULL while there is none. */
wk_tensor *wk_autograd_accumulated(wk_tensor *leaf);
void wk_autograd_clear(wk_tensor *leaf);

/* How the outputs change as the inputs move along the tangents; zeros where they do not. The
 * history is kept. On gradients made with `create_graph`, this is a Hessian-vector product. */
bool wk_autograd_jvp(wk_tensor *const *outputs, int output_count, wk_tensor *const *inputs,
                     wk_tensor *const *tangents, int input_count, wk_tensor **results);
