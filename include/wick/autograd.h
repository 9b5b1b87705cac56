/* Gradients of operator calls, as in torch.autograd. The rules of <wick/tensor.h> hold here too.
 *
 *   wk_tensor *x = wk_autograd_leaf(data);
 *   wk_tensor *y = wk_sum(wk_mul(x, x));
 *   wk_box gradients = wk_autograd_gradients(wk_box_tensor(y), wk_box_tensor(x), WK_NONE, 0);
 *
 * Where a function takes tensors in a box, that is one tensor or a list or tuple of them. To cut a
 * tensor off from its history, call the operator `detach`. */
#ifndef WICK_AUTOGRAD_H
#define WICK_AUTOGRAD_H

#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A tensor over the same elements, with no past, that requires a gradient. Calls on it are
 * recorded, and it can be written in place only with recording off. */
WK_API wk_tensor *wk_autograd_leaf(wk_tensor *tensor);
/* Whether the tensor is a leaf or was made from one. */
WK_API bool wk_tensor_requires_grad(wk_tensor *tensor);

/* Turns the recording of this thread's calls on, the default, or off, as torch.no_grad does.
 * Returns the setting to restore. */
WK_API bool wk_thread_set_grad_enabled(bool enabled);

enum {
  WK_AUTOGRAD_RETAIN_GRAPH = 1, /* keeps what the calls saved, for another pass over them */
  WK_AUTOGRAD_CREATE_GRAPH = 2  /* also records the pass, so its results can be differentiated */
};

/* The gradients of `inputs`, in the same form, with None for one that the outputs do not depend on.
 * An input is a leaf or an operator's result, not a view. `cotangents` has the form of `outputs`,
 * or is None for ones. A gradient may share memory with another, or with a cotangent. */
WK_API wk_box wk_autograd_gradients(wk_box outputs, wk_box inputs, wk_box cotangents,
                                    unsigned flags);

/* Adds to the gradient that each leaf behind the outputs keeps. It cannot create a graph. */
WK_API bool wk_autograd_accumulate(wk_box outputs, wk_box cotangents, unsigned flags);
/* That sum, or None; the leaf forgets it, and so starts again from zero. */
WK_API wk_box wk_autograd_take(wk_tensor *leaf);

/* Forward mode: how `outputs` change, in the same form, as `inputs` move along `tangents`. It keeps
 * the graph. Of gradients made with WK_AUTOGRAD_CREATE_GRAPH, this is a Hessian-vector product. */
WK_API wk_box wk_autograd_tangents(wk_box outputs, wk_box inputs, wk_box tangents);

#ifdef __cplusplus
}
#endif
#endif
