/* Operators as an archive calls them: those whose meaning has changed since it was saved, those
 * that act on its objects, and those that Wick does not know. */
#include "script/classes.h"
#include "script/compiler.h"
#include "script/library.h"

/* The operators whose meaning has changed, and the functions of ops/upgraders.py that have the old
 * one for archives below a version. The first that accepts the arguments is called. */
static const struct {
  const char *op, *function;
  int version;
} upgraders[] = {
    {"aten::div", "old_div", 4},           {"aten::div", "old_div_by_number", 4},
    {"aten::div_", "old_div_", 4},         {"aten::div_", "old_div_by_number_", 4},
    {"aten::full", "old_full", 5},         {"aten::linspace", "old_linspace", 8},
    {"aten::logspace", "old_logspace", 9},
};

static wk_value *emit_upgraded(wk_compiler *c, const char *op, const wk_arguments *arguments) {
  for (int i = 0; i < WK_COUNT(upgraders); i++) {
    if (c->script->package->version >= upgraders[i].version || !wk_same_text(op, upgraders[i].op))
      continue;
    const char *name = upgraders[i].function;
    wk_script *script = wk_built_in_module("upgraders", strlen("upgraders"));
    wk_global *function = script ? wk_script_find_function(script, name, strlen(name)) : NULL;
    if (function && wk_function_compile(function, c) && wk_function_accepts(function, arguments))
      return wk_emit_function_call(c, function, arguments);
  }
  return NULL;
}

/* Its result is taken for a tensor, so that what else is missing can still be found. */
static wk_value *emit_unknown(wk_compiler *c, const char *op, const wk_arguments *arguments) {
  wk_value *inputs[WK_MAX_ARGUMENTS + 1] = {wk_emit_string(c, op)};
  for (int i = 0; i < arguments->count; i++) inputs[i + 1] = arguments->values[i];
  return wk_block_add_operator(c->block, wk_op_find("higher_order::unknown"), inputs,
                               arguments->count + 1, wk_type_simple(WK_TYPE_TENSOR));
}

/* Only `torch.sorted(list)` and `torch.sort(list, reverse)` come here. */
static wk_value *emit_sort_of_objects(wk_compiler *c, const char *op, wk_arguments *arguments) {
  wk_value *list = arguments->values[0], *sorted = wk_emit_sorted_objects(c, list);
  if (wk_same_text(op, "aten::sorted")) return sorted;
  WK_EMIT(c, "aten::clear.t", list);
  wk_value *none = WK_EMIT(c, "aten::extend.t", list, sorted);
  if (arguments->count > 1) wk_emit_reverse_if(c, list, wk_emit_truth(c, arguments->values[1]));
  return none;
}

wk_value *wk_emit_serialized_operator(wk_compiler *c, const char *op, wk_arguments *arguments) {
  wk_value **values = arguments->values;
  bool is_pair = arguments->count == 2;
  if (wk_words_contain("aten::sort aten::sorted", op) && wk_value_is(values[0], WK_TYPE_LIST) &&
      wk_class_of_type(c->script->package, values[0]->type->items[0]))
    return emit_sort_of_objects(c, op, arguments);
  /* Of all objects, only the members of an enum are compared by an operator. */
  if (is_pair && wk_words_contain("aten::eq aten::ne", op) && wk_value_is_object(c, values[0]))
    for (int i = 0; i < 2; i++) values[i] = wk_emit_get_attribute(c, values[i], "value");
  /* Sizes are always printed as a list. */
  if (is_pair && wk_same_text(op, "aten::view") && wk_value_is(values[1], WK_TYPE_INT))
    op = "aten::view.dtype";
  else if (wk_same_text(op, "prim::requires_grad"))
    op = "wick::requires_grad_as_loaded";
  else if (!wk_operator_exists(op))
    return wk_failed() ? NULL : emit_unknown(c, op, arguments);
  wk_value *result = wk_failed() ? NULL : emit_upgraded(c, op, arguments);
  if (!result) result = wk_emit_call(c, op, arguments);
  if (wk_same_text(op, "prim::RaiseException")) c->path.alive = false;
  return result;
}
