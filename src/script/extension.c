/* Registers what a script file declares, and keeps the handles that undo it. */
#include "script/extension.h"

#include "base/error.h"
#include "dispatch/effect.h"
#include "script/custom_op.h"
#include "script/registry.h"

typedef struct extension {
  wk_object object;
  WK_VECTOR(wk_handle *) handles;
  WK_VECTOR(void *) objects; /* retained */
} extension;

static void finalize_extension(void *self) {
  extension *e = self;
  while (e->objects.count > 0) wk_release(e->objects.at[--e->objects.count]);
  while (e->handles.count > 0) wk_handle_release(e->handles.at[--e->handles.count]);
  wk_free(e->objects.at);
  wk_free(e->handles.at);
}

static bool keep_handle(extension *e, wk_handle *handle) {
  if (handle && WK_PUSH(&e->handles, handle)) return true;
  wk_handle_release(handle);
  return false;
}

static bool keep_object(extension *e, void *object) {
  return object && WK_PUSH(&e->objects, object) && wk_retain(object);
}

static bool define(extension *e, wk_global *function) {
  const wk_syntax *decorator = wk_custom_op_decorator(function);
  if (!decorator) return !wk_failed();
  wk_text schema = {0};
  bool ok = wk_custom_op_schema(function, decorator, &schema) &&
            (keep_handle(e, wk_op_define(schema.data)) || wk_error_locate(&decorator->source));
  wk_text_free(&schema);
  return ok;
}

static bool implement(extension *e, wk_global *function) {
  const char *name = wk_custom_op_name(function);
  if (!name) return !wk_failed();
  const wk_op *op = wk_op_find(name);
  return op && wk_function_implements(function, op) &&
         keep_handle(e, wk_op_implement(op, &function->graph->callable));
}

static bool set_effect(extension *e, const wk_script *script, const wk_syntax *call,
                       const wk_syntax *target, const wk_syntax *effect) {
  if (!target || !effect || effect->next)
    return wk_script_fail(call->source, "this call takes an operator and an effect");
  if (effect->kind == WK_SYNTAX_KEYWORD) effect = effect->left;
  wk_reference name;
  bool is_ordered =
      wk_script_resolve(script, effect, &name) && wk_ends_with(name.path, "EffectType.ORDERED");
  if (!is_ordered && !(effect->kind == WK_SYNTAX_CONSTANT && wk_box_is_none(effect->constant)))
    return wk_script_fail(effect->source, "an effect is EffectType.ORDERED or None");
  return keep_object(e, wk_effect_register(wk_script_operator(script, target),
                                           is_ordered ? WK_EFFECT_ORDERED : WK_EFFECT_NONE));
}

/* Other top-level calls are for PyTorch alone. */
static bool apply_if_effect(extension *e, const wk_script *script, const wk_syntax *call) {
  const wk_syntax *callee = call->left, *first = call->items;
  if (callee->kind == WK_SYNTAX_ATTRIBUTE && wk_same_text(callee->text, "register_effect"))
    return set_effect(e, script, call, callee->left, first);
  wk_reference name;
  if (wk_script_resolve(script, callee, &name) &&
      wk_ends_with(name.path, "._register_effectful_op"))
    return set_effect(e, script, call, first, first ? first->next : NULL);
  return true;
}

static bool add_derivatives(wk_global *function, wk_derivative_fn *add, void *context) {
  for (const wk_syntax *node = function->definition->left; node; node = node->next) {
    if (!wk_is_decorator(function->script, node, "register_derivative")) continue;
    const wk_syntax *parameters = node->items ? node->items->next : NULL;
    if (!parameters || parameters->kind != WK_SYNTAX_STRING || parameters->next)
      return wk_script_fail(node->source,
                            "give an operator, and a string of its parameters' names");
    const wk_op *op = wk_script_operator(function->script, node->items);
    if (!op || !wk_function_compile(function, NULL)) return false;
    if (!add(context, op, parameters->text, &function->graph->callable, function->signature))
      return wk_error_locate(&node->source);
  }
  return true;
}

/* All operators and effects are known before a body is compiled, so their order is free. */
static bool extend(extension *e, wk_script *script, wk_derivative_fn *add_derivative,
                   void *context) {
  wk_global *const *functions = script->functions.at;
  int count = script->functions.count;
  for (int i = 0; i < count; i++)
    if (!define(e, functions[i])) return false;
  for (int i = 0; i < script->calls.count; i++)
    if (!apply_if_effect(e, script, script->calls.at[i])) return false;
  for (int i = 0; i < count; i++)
    if (!implement(e, functions[i])) return false;
  if (!keep_object(e, wk_script_register(script))) return false;
  for (int i = 0; i < count; i++)
    if (!add_derivatives(functions[i], add_derivative, context)) return false;
  return true;
}

wk_object *wk_script_extend(wk_script *script, wk_derivative_fn *add_derivative, void *context) {
  wk_scope scope = wk_scope_begin();
  extension *e = script ? wk_object_new(sizeof *e, finalize_extension) : NULL;
  return wk_scope_end(scope, e && extend(e, script, add_derivative, context) ? e : NULL);
}
