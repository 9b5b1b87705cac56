#include "dispatch/foreign.h"

#include "base/error.h"
#include "base/limits.h"
#include "dispatch/dispatch.h"
#include "dispatch/effect.h"
#include "dispatch/kernel.h"
#include "tensor/tree.h"

typedef struct foreign {
  wk_callable callable;
  const wk_op *op;
  const wk_type *result_type;
  wk_function *function;
  void *user;
} foreign;

static _Thread_local bool inside_ordered_call;

wk_box wk_implementation_call(const wk_op *op, wk_callable *implementation, const wk_box *args,
                              int count) {
  bool outer = inside_ordered_call;
  inside_ordered_call = outer || wk_op_effect(op) == WK_EFFECT_ORDERED;
  wk_box result = wk_callable_call(implementation, args, count);
  inside_ordered_call = outer;
  return result;
}

static wk_box call_checked(wk_callable *self, const wk_box *args, int count) {
  /* A function that calls its own operator would overflow the stack. */
  static _Thread_local int depth;
  if (!wk_may_nest(depth, WK_MAX_CALL_DEPTH, "calls")) return WK_INVALID;
  const foreign *f = (const foreign *)self;
  depth++;
  wk_box result = f->function(f->user, args, count);
  depth--;
  if (wk_failed()) return WK_INVALID;
  if (wk_type_admits(f->result_type, result)) return result;
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a registered function must return %s, but it returned %s",
                     f->result_type->text, wk_box_kind_name(result.kind));
}

/* Ends the region, if there is a trace, and calls the function on real tensors. */
static wk_box call_on_data(wk_callable *self, const wk_box *args, int count) {
  wk_box leaves = wk_tree_flatten(wk_box_list(args, count));
  if (!wk_box_ok(leaves) || !wk_recorder_flush()) return WK_INVALID;
  wk_recorder *recorder = wk_recorder_swap(NULL);
  for (int i = 0; i < leaves.list->count && !wk_failed(); i++) {
    const wk_tensor *tensor = wk_unbox_tensor(leaves.list->at[i]);
    if (!tensor || !wk_tensor_is_fake(tensor)) continue;
    /* What is still fake after a region has run is an empty() that nothing has written. */
    if (recorder)
      wk_storage_materialize(tensor->storage);
    else
      wk_fail(WK_ERR_ARGUMENT,
              "a fake tensor has no data, and there is no shape rule for the call");
  }
  bool was_fake = wk_fake_mode_set(false);
  wk_box result = wk_failed() ? WK_INVALID : call_checked(self, args, count);
  wk_fake_mode_set(was_fake);
  wk_recorder_swap(recorder);
  return result;
}

/* Its own statements may have the effect, so an ordered one must not run while a plan is made. */
static wk_box call_decomposition(wk_callable *self, const wk_box *args, int count) {
  bool is_ordered = wk_op_effect(((const foreign *)self)->op) == WK_EFFECT_ORDERED;
  return (is_ordered && wk_recorder_is_on() ? call_on_data : call_checked)(self, args, count);
}

static bool note_write(wk_box written) {
  for (int i = 0; wk_box_is_sequence(written) && i < written.list->count; i++)
    if (!note_write(written.list->at[i])) return false;
  if (written.kind != WK_BOX_TENSOR) return true;
  written.tensor->storage->version++;
  return wk_tensor_check_writable(written.tensor);
}

/* The passes and autograd believe the schema, so a result that is an argument is copied. */
static wk_box part_from_arguments(void *arguments, wk_box result) {
  const wk_list *leaves = arguments;
  for (int i = 0; result.kind == WK_BOX_TENSOR && i < leaves->count; i++)
    if (leaves->at[i].kind == WK_BOX_TENSOR &&
        leaves->at[i].tensor->storage == result.tensor->storage)
      return WK_CALL("aten::clone", result);
  return result;
}

static wk_box run_kernel(wk_callable *self, const wk_box *args, int count, const wk_list *leaves) {
  const wk_schema *schema = ((const foreign *)self)->op->schema;
  for (int i = 0; i < schema->parameter_count; i++)
    if (schema->parameters[i].written && !note_write(args[i])) return WK_INVALID;
  wk_box result = call_on_data(self, args, count);
  if (!wk_box_ok(result) || wk_schema_returns_alias(schema)) return result;
  return wk_tree_map(result, part_from_arguments, (void *)leaves);
}

static bool any_fake(const wk_list *leaves) {
  for (int i = 0; i < leaves->count; i++)
    if (leaves->at[i].kind == WK_BOX_TENSOR && wk_tensor_is_fake(leaves->at[i].tensor)) return true;
  return false;
}

/* Autograd does not look inside an argument of the type Any or Tensor?[]. */
static bool check_untracked(const wk_list *leaves) {
  for (int i = 0; wk_grad_mode_get() == WK_GRAD_ON && i < leaves->count; i++)
    if (leaves->at[i].kind == WK_BOX_TENSOR && wk_tensor_is_tracked(leaves->at[i].tensor))
      return wk_fail(WK_ERR_UNSUPPORTED,
                     "no derivative can be taken through an argument of that type");
  return true;
}

/* A kernel is one call: neither modes nor autograd see the operators that it uses. */
static wk_box call_kernel(wk_callable *self, const wk_box *args, int count) {
  const wk_op *op = ((const foreign *)self)->op;
  wk_box leaves = wk_tree_flatten(wk_box_list(args, count)), result = WK_INVALID;
  if (!wk_box_ok(leaves) || !check_untracked(leaves.list)) return WK_INVALID;
  wk_mode *modes = wk_mode_swap(NULL);
  wk_grad_mode grad_mode = wk_grad_mode_set(WK_GRAD_BELOW);
  if ((wk_recorder_is_on() || any_fake(leaves.list)) && !wk_schema_returns_alias(op->schema))
    result = wk_foreign_record(op, inside_ordered_call || (op->facts & WK_OP_RANDOM), args, count);
  if (!wk_box_ok(result) && !wk_failed()) result = run_kernel(self, args, count, leaves.list);
  wk_grad_mode_set(grad_mode);
  wk_mode_swap(modes);
  return result;
}

wk_callable *wk_foreign_new(wk_foreign_kind kind, const wk_op *op, const wk_type *result_type,
                            wk_function *function, void *user) {
  static wk_callable_fn *const calls[] = {[WK_FOREIGN_KERNEL] = call_kernel,
                                          [WK_FOREIGN_DECOMPOSITION] = call_decomposition,
                                          [WK_FOREIGN_RULE] = call_checked};
  foreign *made = wk_object_new(sizeof *made, NULL);
  if (!made) return NULL;
  made->callable.call = calls[kind];
  made->op = op;
  made->result_type = result_type;
  made->function = function;
  made->user = user;
  return &made->callable;
}

bool wk_callable_is_kernel(const wk_callable *callable) { return callable->call == call_kernel; }
