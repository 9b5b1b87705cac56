/* New kinds of tensor. docs/subclasses.md is the guide, and the rules of <wick/tensor.h> hold.
 *
 * A wrapper has sizes, strides and a dtype, but no data. It holds inner tensors, and its class's
 * hook answers the operators that are called on it:
 *
 *   static wk_box dispatch(void *user, const char *name, const wk_box *args, int count) {
 *     wk_box inner = wk_box_map(wk_box_list(args, count), unwrap, NULL);
 *     wk_box result = wk_box_map(wk_operator_apply(name, inner), wrap, NULL);
 *     return wk_wrapper_correct_aliasing(name, args, count, result);
 *   }
 *   static const wk_subclass mine = {sizeof mine, "Mine", dispatch};
 *
 * Hooks run while a plan is made, on inner tensors that may have no data, and not when it runs. */
#ifndef WICK_SUBCLASS_H
#define WICK_SUBCLASS_H

#include <wick/library.h>
#include <wick/wick.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Classes ---- */

/* What a hook returns, with no error pending, to leave the call to others. */
#define WK_DECLINE WK_INVALID

/* A class is known by its address. It must stay unchanged while a wrapper of it exists, and while a
 * program does that has been run with one. */
typedef struct wk_subclass {
  size_t size; /* the sizeof this structure, which lets later versions add members */
  const char *name;
  /* Gets each call that has a wrapper of this class among its arguments, in lists too, after
   * autograd has seen it. The arguments are complete and in the schema's order. If it declines, the
   * next class among them is asked; then the operator's decomposition is expanded, whose calls come
   * here in turn; and with none, the call fails. */
  wk_hook *dispatch;
  /* Optional. Converts the gradient that was given for `output` to that tensor's class and
   * metadata, or declines with NULL. The gradient's class is asked first, and then the output's. */
  wk_tensor *(*coerce)(void *user, wk_tensor *gradient, wk_tensor *output);
  void *user;
  /* `dispatch` also gets the operators that touch no data, such as size, dim and is_contiguous. */
  bool dispatches_metadata;
} wk_subclass;

/* A wrapper's class; NULL for a plain tensor and for NULL. */
WK_API const wk_subclass *wk_tensor_subclass(const wk_tensor *tensor);

/* Turns the hooks on, the default, or off for this thread. While they are off, an operator answers
 * from a wrapper's own metadata, and fails if it needs data. Returns the setting to restore. */
WK_API bool wk_thread_set_subclass_dispatch(bool enabled);

/* ---- Wrappers ---- */

/* What a wrapper is made of. A box that is left zeroed, or is None, is not given. */
typedef struct wk_wrapper_parts {
  size_t size; /* the sizeof this structure */
  const wk_subclass *subclass;
  int count;
  const char *const *names;  /* of the inner tensors; they are copied */
  wk_tensor *const *tensors; /* may be wrappers; their elements are shared, but not their history */
  /* The class's own: numbers, strings, opaque objects, and lists and tuples of them, none of which
   * may change. Wrappers whose metadata differs get different plans. */
  wk_box metadata;
  /* Each is the first inner tensor's unless it is given. If only the sizes are, the wrapper is
   * row-major. One that requires a gradient is a new leaf. */
  wk_box sizes, strides, storage_offset, dtype, device, layout, requires_grad;
} wk_wrapper_parts;

/* A wrapper that aliases no other. It keeps its inner tensors' elements and its metadata. */
WK_API wk_tensor *wk_wrapper_from_parts(const wk_wrapper_parts *parts);

/* An inner tensor, which lasts until the wrapper is freed or reshaped in place. Fails if there is
 * none of that name. */
WK_API wk_tensor *wk_wrapper_inner(wk_tensor *wrapper, const char *name);

/* Fills in all of `parts`, whose `size` the caller sets, but the sizes, the strides and
 * requires_grad. What it points to lasts as an inner tensor does. False on failure. */
WK_API bool wk_wrapper_flatten(wk_tensor *wrapper, wk_wrapper_parts *parts);
/* Its inverse, which is mostly given other inner tensors. Only a class's own code may change their
 * number or the metadata. The outer sizes and strides may be None, for those of the first inner
 * tensor, unless one of the inner tensors has no data. */
WK_API wk_tensor *wk_wrapper_unflatten(const wk_wrapper_parts *parts, wk_box sizes, wk_box strides);

/* ---- For hooks ---- */

/* A copy of nested lists, tuples and dicts, with `map` applied to all else in them. */
typedef wk_box wk_leaf_fn(void *user, wk_box leaf);
WK_API wk_box wk_box_map(wk_box tree, wk_leaf_fn *map, void *user);

/* wk_operator_call, with the arguments in a list or tuple. */
WK_API wk_box wk_operator_apply(const char *name, wk_box args);

/* What a hook returns, given its own arguments and the result that it has made for them. As the
 * schema demands, an in-place operator's result becomes the very wrapper that it was given, with
 * its metadata brought up to date, and a view's result, which must be a wrapper, comes to alias its
 * input. The result of a control-flow operator, such as cond, is left as it is. */
WK_API wk_box wk_wrapper_correct_aliasing(const char *name, const wk_box *args, int count,
                                          wk_box result);

/* ---- Reference classes ---- */

/* A "WrapperSubclass", which runs each operator on its inner tensor, "a". As a gradient it converts
 * to that tensor's class, or to a pair of that tensor and a clone. */
WK_API wk_tensor *wk_wrapper_transparent(wk_tensor *a);
/* A "TwoTensor", which runs each operator on "a" and on "b". They need the same dtype, sizes,
 * strides and offset. A result that is no tensor must be the same for both. */
WK_API wk_tensor *wk_wrapper_pair(wk_tensor *a, wk_tensor *b);

/* ---- Programs ---- */

/* wk_runner_run on boxes: a tensor, which may be a wrapper, a number or None for each input. Gives
 * a list of the outputs, which later runs leave alone. For weights, see wk_load_options. */
WK_API wk_box wk_runner_call(wk_runner *runner, const wk_box *inputs, int count);

#ifdef __cplusplus
}
#endif
#endif
