#include "dispatch/dispatch.h"

#include "base/error.h"
#include "base/memory.h"
#include "dispatch/foreign.h"
#include "dispatch/implementation.h"
#include "dispatch/subclass.h"

static _Thread_local wk_mode *top_mode;

void wk_mode_push(wk_mode *mode) {
  mode->below = top_mode;
  top_mode = mode;
}

void wk_mode_pop(void) { top_mode = top_mode->below; }

wk_mode *wk_mode_top(void) { return top_mode; }

wk_mode *wk_mode_swap(wk_mode *top) {
  wk_mode *before = top_mode;
  top_mode = top;
  return before;
}

bool wk_op_can_decompose(const wk_op *op) {
  if (wk_op_has_built_in(op)) return true;
  const wk_op *functional = wk_op_functional(op);
  return functional && wk_op_is_implemented(functional);
}

wk_box wk_op_decompose(const wk_op *op, const wk_box *args, int count) {
  if (wk_op_has_built_in(op)) {
    wk_callable *decomposition = wk_op_built_in(op);
    return decomposition ? wk_callable_call(decomposition, args, count) : WK_INVALID;
  }
  const wk_op *functional = wk_op_functional(op);
  if (functional) return wk_op_call_derived(op, functional, args);
  if (op->facts & WK_OP_USER_DEFINED)
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "no kernel or decomposition is registered for it");
  return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "not implemented yet%s",
                     op->primitive ? " for these arguments" : "");
}

wk_box wk_op_expand(const wk_op *op, const wk_box *args, int count) {
  wk_callable *registered = wk_op_attached(op, WK_SLOT_IMPLEMENTATION);
  if (registered) return wk_implementation_call(op, registered, args, count);
  if (wk_failed()) return WK_INVALID;
  if (op->primitive) return op->primitive->run(&(wk_args){args, count, op, op->primitive->tag});
  return wk_op_decompose(op, args, count);
}

wk_box wk_op_answer(const wk_op *op, const wk_box *args, int count) {
  return (wk_subclass_applies(op, args, count) ? wk_subclass_layer : wk_op_expand)(op, args, count);
}

static _Thread_local wk_grad_mode grad_mode;
static wk_layer_fn *autograd;

wk_grad_mode wk_grad_mode_get(void) { return grad_mode; }

wk_grad_mode wk_grad_mode_set(wk_grad_mode mode) {
  wk_grad_mode before = grad_mode;
  grad_mode = mode;
  return before;
}

void wk_dispatch_install_autograd(wk_layer_fn *layer) { autograd = layer; }

/* Only where the schema says Tensor: what takes any value, as list.append does, passes it on. */
static bool is_tracked(const wk_type *type, wk_box value) {
  if (type->kind == WK_TYPE_OPTIONAL) type = type->items[0];
  if (value.kind == WK_BOX_TENSOR)
    return type->kind == WK_TYPE_TENSOR && wk_tensor_is_tracked(value.tensor);
  if (value.kind != WK_BOX_LIST || type->kind != WK_TYPE_LIST) return false;
  type = type->items[0];
  for (int i = 0; type->kind == WK_TYPE_TENSOR && i < value.list->count; i++)
    if (is_tracked(type, value.list->at[i])) return true;
  return false;
}

static wk_box answer(const wk_op *op, const wk_box *args, int count) {
  for (int i = 0; grad_mode != WK_GRAD_BELOW && i < op->schema->parameter_count; i++)
    if (is_tracked(op->schema->parameters[i].type, args[i])) return autograd(op, args, count);
  return wk_op_answer(op, args, count);
}

static wk_box pass_to_mode(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  top_mode = mode->below;
  wk_box result = mode->intercept(mode, op, args, count);
  top_mode = mode;
  return result;
}

/* Fills `ready` with the arguments, converted, and the defaults. Returns their number, or -1. */
static int complete(const wk_schema *schema, const wk_box *args, int count, wk_box *ready) {
  if (count > schema->parameter_count && !schema->variadic) {
    wk_fail(WK_ERR_ARGUMENT, "takes %d arguments, not %d", schema->parameter_count, count);
    return -1;
  }
  int total = (int)wk_max(count, schema->parameter_count);
  for (int i = 0; i < total; i++) {
    const wk_parameter *parameter = i < schema->parameter_count ? &schema->parameters[i] : NULL;
    if (i >= count)
      ready[i] = schema->parameters[i].default_value;
    else
      ready[i] = parameter ? wk_parameter_convert(parameter, args[i]) : args[i];
    if (wk_box_ok(ready[i])) continue;
    wk_fail(WK_ERR_ARGUMENT, "argument '%s' is missing", parameter ? parameter->name : "...");
    return -1;
  }
  return total;
}

static bool any_varying(const wk_box *args, int count) {
  for (int i = 0; i < count; i++)
    if (args[i].varying) return true;
  return false;
}

wk_box wk_op_call(const wk_op *op, const wk_box *args, int count) {
  if (!op || wk_failed()) return WK_INVALID;
  wk_box few[WK_MAX_PARAMETERS];
  wk_box *ready = count <= WK_MAX_PARAMETERS ? few : wk_alloc((size_t)count, sizeof *ready);
  if (!ready) return WK_INVALID;

  wk_scope scope = wk_scope_begin();
  wk_box result = WK_INVALID;
  int total = complete(op->schema, args, count, ready);
  bool intercepted = total >= 0 && top_mode;
  if (total >= 0)
    result = intercepted ? pass_to_mode(top_mode, op, ready, total) : answer(op, ready, total);
  if (ready != few) wk_free(ready);

  if (!wk_box_ok(result)) wk_fail(WK_ERR_INTERNAL, "failed without saying why");
  if (wk_failed()) {
    /* A mode passes the call down, where the name is added. */
    if (!intercepted) wk_error_prefix("%s", op->schema->name);
    result = WK_INVALID;
  } else if (wk_box_is_number(result)) {
    result.varying |= any_varying(args, count);
  }
  return wk_scope_end_box(scope, result);
}

wk_box wk_op_call_keywords(const wk_op *op, const wk_box *args, const char *const *names,
                           int count) {
  if (!op || wk_failed()) return WK_INVALID;
  wk_box bound[WK_MAX_PARAMETERS];
  return wk_schema_bind(op->schema, args, names, count, bound)
             ? wk_op_call(op, bound, op->schema->parameter_count)
             : WK_INVALID;
}

wk_box wk_call_by_name(const char *name, const wk_box *args, int count) {
  return wk_failed() ? WK_INVALID : wk_op_call(wk_op_find(name), args, count);
}

typedef struct op_callable {
  wk_callable callable;
  const wk_op *op;
} op_callable;

static wk_box call_op(wk_callable *self, const wk_box *args, int count) {
  return wk_op_call(wk_callable_op(self), args, count);
}

wk_callable *wk_op_callable(const wk_op *op) {
  op_callable *made = op ? wk_object_new(sizeof *made, NULL) : NULL;
  if (!made) return NULL;
  made->callable.call = call_op;
  made->op = op;
  return &made->callable;
}

const wk_op *wk_callable_op(const wk_callable *callable) {
  return callable->call == call_op ? ((const op_callable *)callable)->op : NULL;
}
