/* WrapperSubclass: the least that a subclass can be. It runs each operator on its inner tensor. */
#include "dispatch/dispatch.h"
#include "dispatch/subclass.h"
#include "subclasses/pair.h"
#include "tensor/tree.h"

static const wk_subclass transparent;

wk_tensor *wk_wrapper_transparent(wk_tensor *a) {
  static const char *const names[] = {"a"};
  return wk_wrapper_from_parts(
      &(wk_wrapper_parts){sizeof(wk_wrapper_parts), &transparent, 1, names, &a});
}

static bool is_ours(const wk_tensor *tensor) { return wk_tensor_subclass(tensor) == &transparent; }

static wk_box unwrap(void *unused, wk_box leaf) {
  (void)unused;
  return is_ours(wk_unbox_tensor(leaf)) ? wk_box_tensor(wk_wrapper_inner(leaf.tensor, "a")) : leaf;
}

static wk_box wrap(void *unused, wk_box leaf) {
  (void)unused;
  return leaf.kind == WK_BOX_TENSOR ? wk_box_tensor(wk_wrapper_transparent(leaf.tensor)) : leaf;
}

static wk_box dispatch(void *unused, const char *name, const wk_box *args, int count) {
  (void)unused;
  const wk_op *op = wk_op_find(name);
  wk_box result = wk_tree_map(wk_op_call_mapped(op, args, count, unwrap, NULL), wrap, NULL);
  return wk_aliasing_correct(op, args, count, result);
}

static wk_tensor *coerce(void *unused, wk_tensor *gradient, wk_tensor *output) {
  (void)unused;
  if (!is_ours(gradient)) return NULL;
  wk_tensor *a = wk_wrapper_inner(gradient, "a");
  if (wk_tensors_same_class(a, output)) return a;
  if (wk_tensor_subclass(output) != &wk_pair_class) return NULL;
  /* A clone is dense, and the halves of a pair must lie alike. */
  if (a->geo.offset != 0 || !wk_geometry_is_dense(&a->geo))
    a = wk_unbox_tensor(WK_CALL("aten::clone", wk_box_tensor(a)));
  return wk_wrapper_pair(a, wk_unbox_tensor(WK_CALL("aten::clone", wk_box_tensor(a))));
}

static const wk_subclass transparent = {sizeof transparent, "WrapperSubclass", dispatch, coerce};
