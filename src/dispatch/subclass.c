#include "dispatch/subclass.h"

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/foreign.h"
#include "dispatch/implementation.h"
#include "tensor/tree.h"

enum { MAX_CLASSES = 16 };

static _Thread_local bool is_off;

bool wk_thread_set_subclass_dispatch(bool enabled) {
  bool before = !is_off;
  is_off = !enabled;
  return before;
}

/* The tensors of a call. Classes are in the order of their first wrappers. */
typedef struct survey {
  int count;
  const wk_subclass *classes[MAX_CLASSES];
  bool overflows, has_tracked;
} survey;

static void add_class(survey *found, const wk_subclass *subclass) {
  for (int i = 0; i < found->count; i++)
    if (found->classes[i] == subclass) return;
  if (found->count == MAX_CLASSES)
    found->overflows = true;
  else
    found->classes[found->count++] = subclass;
}

static void add_value(survey *found, wk_box value, int depth) {
  if (value.kind == WK_BOX_TENSOR) {
    found->has_tracked |= wk_tensor_is_tracked(value.tensor);
    if (value.tensor->wrapper) add_class(found, value.tensor->wrapper->subclass);
  }
  const wk_list *items = depth < WK_MAX_NESTING ? wk_box_children(value) : NULL;
  for (int i = 0; items && i < items->count; i++) add_value(found, items->at[i], depth + 1);
}

static bool names_tensors(const wk_type *type) {
  if (type->kind != WK_TYPE_OPTIONAL && type->kind != WK_TYPE_LIST && type->kind != WK_TYPE_TUPLE)
    return type->kind == WK_TYPE_TENSOR;
  for (int i = 0; i < type->count; i++)
    if (names_tensors(type->items[i])) return true;
  return false;
}

/* What takes any value, as list.append does, only passes a wrapper on. Control flow and users'
 * operators are the exceptions. */
bool wk_op_takes_tensors(const wk_op *op, int index) {
  const wk_schema *schema = op->schema;
  return (index < schema->parameter_count && names_tensors(schema->parameters[index].type)) ||
         (op->facts & WK_OP_USER_DEFINED) || wk_schema_takes_function(schema);
}

static void survey_call(survey *found, const wk_op *op, const wk_box *args, int count) {
  found->count = 0;
  found->overflows = found->has_tracked = false;
  for (int i = 0; i < count; i++)
    if ((args[i].kind == WK_BOX_TENSOR || wk_box_children(args[i])) && wk_op_takes_tensors(op, i))
      add_value(found, args[i], 0);
}

static bool may_hold_wrapper(wk_box value) {
  if (value.kind == WK_BOX_TENSOR) return value.tensor->wrapper;
  const wk_list *items = wk_box_children(value);
  return items && items->count > 0;
}

bool wk_subclass_applies(const wk_op *op, const wk_box *args, int count) {
  int first = 0;
  while (first < count && !may_hold_wrapper(args[first])) first++;
  if (first == count || is_off) return false;
  survey found;
  survey_call(&found, op, args, count);
  return found.count > 0;
}

/* Invalid, with no error, if the class declines. */
static wk_box ask(const wk_subclass *subclass, const wk_op *op, const wk_box *args, int count) {
  static _Thread_local int depth;
  if ((op->facts & WK_OP_METADATA_ONLY) && !subclass->dispatches_metadata) return WK_INVALID;
  if (!wk_may_nest(depth, WK_MAX_CALL_DEPTH, "calls"))
    return wk_error_prefix("the hook of %s", subclass->name), WK_INVALID;
  wk_grad_mode mode = wk_grad_mode_get();
  if (!wk_schema_takes_function(op->schema)) wk_grad_mode_set(WK_GRAD_BELOW);
  depth++;
  wk_box result = subclass->dispatch(subclass->user, op->schema->name, args, count);
  depth--;
  wk_grad_mode_set(mode);
  if (wk_failed()) return WK_INVALID;
  if (!wk_box_ok(result) || wk_type_admits(op->schema->result_type, result)) return result;
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the hook of %s must return %s, but it returned %s",
                     subclass->name, op->schema->result_type->text, wk_box_kind_name(result.kind));
}

static wk_box refuse(const survey *found) {
  wk_text names = {0};
  for (int i = 0; i < found->count; i++)
    wk_text_printf(&names, "%s%s", i ? " or " : "", found->classes[i]->name);
  wk_fail(WK_ERR_UNSUPPORTED, "not implemented for %s, and it has no decomposition",
          wk_text_string(&names));
  wk_text_free(&names);
  return WK_INVALID;
}

bool wk_op_needs_data(const wk_op *op) {
  const wk_callable *registered = wk_op_attached(op, WK_SLOT_IMPLEMENTATION);
  if (registered) return wk_callable_is_kernel(registered);
  return op->primitive && !(op->facts & WK_OP_METADATA_ONLY) &&
         !wk_schema_takes_function(op->schema);
}

/* A primitive is never derived from its functional twin, which is written in terms of it. */
static wk_box expand(const survey *found, const wk_op *op, const wk_box *args, int count) {
  if (!wk_op_needs_data(op)) return wk_failed() ? WK_INVALID : wk_op_expand(op, args, count);
  return !wk_op_is_replaced(op) && wk_op_has_built_in(op) ? wk_op_decompose(op, args, count)
                                                          : refuse(found);
}

wk_box wk_subclass_layer(const wk_op *op, const wk_box *args, int count) {
  survey found;
  survey_call(&found, op, args, count);
  if (found.overflows)
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "a call may mix at most %d subclasses", MAX_CLASSES);
  /* Autograd meets the calls inside control flow, and would lose sight of what a hook unwraps. */
  bool is_autograds =
      found.has_tracked && wk_grad_mode_get() == WK_GRAD_ON && wk_schema_takes_function(op->schema);
  for (int i = 0; !is_autograds && i < found.count; i++) {
    wk_box result = ask(found.classes[i], op, args, count);
    if (wk_box_ok(result) || wk_failed()) return result;
  }
  return expand(&found, op, args, count);
}

wk_box wk_op_call_mapped(const wk_op *op, const wk_box *args, int count, wk_leaf_fn *map,
                         void *context) {
  wk_box mapped = wk_tree_map(wk_box_list(args, count), map, context);
  return wk_box_ok(mapped) ? wk_op_call(op, mapped.list->at, count) : WK_INVALID;
}
