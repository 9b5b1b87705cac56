/* Lowers calls: of script functions, of operators, and of methods, which are operators too. */
#include <stdio.h>

#include "script/compiler.h"
#include "script/custom_op.h"

const char *const wk_no_keywords[WK_MAX_ARGUMENTS] = {0};

static bool make_room(wk_compiler *c, wk_arguments *arguments) {
  if (arguments->count < arguments->capacity) return true;
  int capacity = 2 * arguments->count + 4;
  wk_value **values = wk_arena_alloc(c->arena, (size_t)capacity, sizeof(wk_value *));
  const char **keywords = wk_arena_alloc(c->arena, (size_t)capacity, sizeof(char *));
  if (!values || !keywords) return false;
  for (int i = 0; i < arguments->count; i++) {
    values[i] = arguments->values[i];
    keywords[i] = arguments->keywords[i];
  }
  *arguments = (wk_arguments){arguments->count, values, keywords, capacity};
  return true;
}

bool wk_arguments_add(wk_compiler *c, wk_arguments *arguments, const char *keyword,
                      wk_value *value) {
  int at = arguments->count;
  if (!value || !make_room(c, arguments)) return false;
  if (at == WK_MAX_ARGUMENTS)
    return wk_script_fail(c->graph->source, "too many arguments: the limit is %d", at);
  if (!keyword && at > 0 && arguments->keywords[at - 1])
    return wk_script_fail(c->graph->source, "a positional argument follows a keyword");
  ((const char **)arguments->keywords)[at] = keyword;
  arguments->values[arguments->count++] = value;
  return true;
}

/* Adds a tuple's members. A list cannot be spread, so as in x.view(2, *sizes) it joins the other
 * positional arguments, from `first` on, in one list. Returns whether it did that. */
static bool add_starred(wk_compiler *c, wk_arguments *arguments, int first, wk_value *sequence) {
  if (wk_value_is(sequence, WK_TYPE_TUPLE)) {
    wk_value **items = wk_emit_unpack(c, sequence, sequence->type->count);
    for (int i = 0; items && i < sequence->type->count; i++)
      wk_arguments_add(c, arguments, NULL, items[i]);
    return false;
  }
  wk_value *before = wk_emit_list(c, &arguments->values[first], arguments->count - first);
  arguments->count = first;
  return wk_arguments_add(c, arguments, NULL, wk_emit_binary(c, "+", before, sequence));
}

bool wk_lower_arguments(wk_compiler *c, const wk_syntax *items, wk_arguments *arguments) {
  if (!make_room(c, arguments)) return false;
  int first = arguments->count;
  bool gathering = false;
  for (const wk_syntax *item = items; item && !wk_failed(); item = item->next) {
    bool keyword = item->kind == WK_SYNTAX_KEYWORD, starred = item->kind == WK_SYNTAX_STARRED;
    wk_value *value = wk_lower_expression(c, keyword || starred ? item->left : item);
    if (gathering && !keyword)
      arguments->values[first] = wk_emit_binary(c, "+", arguments->values[first],
                                                starred ? value : wk_emit_list(c, &value, 1));
    else if (starred)
      gathering = add_starred(c, arguments, first, value);
    else
      wk_arguments_add(c, arguments, keyword ? item->text : NULL, value);
  }
  return !wk_failed();
}

/* x.float() and its kin, as a dtype; -1 for another method. */
static int cast_dtype(const char *method) {
  if (wk_same_text(method, "byte")) return WK_UINT8;
  return wk_same_text(method, "char") ? WK_INT8 : wk_dtype_by_name(method);
}

static wk_value *emit_tensor_method(wk_compiler *c, const char *method, wk_arguments *arguments) {
  wk_value **values = arguments->values;
  int dtype = cast_dtype(method);
  if (dtype >= 0 && arguments->count == 1)
    return WK_EMIT(c, "aten::to.dtype", values[0], wk_emit_int(c, dtype));
  if (wk_same_text(method, "where") && arguments->count == 3 && !arguments->keywords[1])
    return WK_EMIT(c, "aten::where", values[1], values[0], values[2]);
  return NULL;
}

/* The operators on strings are TorchScript's. This mends or refuses the arguments that they would
 * read otherwise than Python does. */
static void adapt_string_method(wk_compiler *c, const char *method, wk_arguments *arguments) {
  wk_value **values = arguments->values;
  wk_box pattern = wk_known_value(values[0]);
  if (wk_same_text(method, "format") && pattern.kind == WK_BOX_STRING)
    for (const char *at = pattern.string->text; (at = strchr(at, '{')); at++)
      if (at[1] != '}') wk_script_fail(c->graph->source, "format() can fill only plain {} fields");
  if (arguments->count == 4 && !arguments->keywords[3] &&
      wk_words_contain("count endswith find index rfind rindex startswith", method)) {
    wk_value *is_negative = wk_emit_binary(c, "<", values[3], wk_emit_int(c, 0));
    values[3] = wk_emit_binary(c, "-", values[3], is_negative);
  }
}

/* The methods of the class ns.Name are the overloads of the operator ns::Name. */
static void name_method(const wk_type *receiver, const char *method, wk_operator_name name) {
  const char *custom = wk_after_prefix(receiver->text, "__torch__.torch.classes.");
  const char *dot = custom ? strchr(custom, '.') : NULL;
  if (dot)
    snprintf(name, sizeof(wk_operator_name), "%.*s::%s.%s", (int)(dot - custom), custom, dot + 1,
             method);
  else
    snprintf(name, sizeof(wk_operator_name), "aten::%s", method);
}

static wk_value *lower_method_call(wk_compiler *c, const wk_syntax *node) {
  static const struct {
    const char *method, *op;
  } synonyms[] = {{"nelement", "numel"}, {"ndimension", "dim"}, {"type", "to"}};
  wk_value *receiver = wk_lower_expression(c, node->left->left);
  wk_arguments arguments = *WK_POSITIONAL(receiver);
  if (!wk_lower_arguments(c, node->items, &arguments)) return NULL;
  c->graph->source = node->left->source;

  const char *method = node->left->text;
  if (wk_value_is_object(c, receiver)) return wk_emit_method_call(c, method, &arguments);
  if (wk_value_is(receiver, WK_TYPE_OPTIONAL))
    return WK_REFUSE(c, "%s may be None here, so it has no method '%s'", receiver->type->text,
                     method);
  if (wk_value_is(receiver, WK_TYPE_TENSOR)) {
    wk_value *result = emit_tensor_method(c, method, &arguments);
    if (result) return result;
    for (int i = 0; i < WK_COUNT(synonyms); i++)
      if (wk_same_text(method, synonyms[i].method)) method = synonyms[i].op;
  }
  if (wk_value_is(receiver, WK_TYPE_STRING)) adapt_string_method(c, method, &arguments);
  wk_operator_name name;
  name_method(receiver->type, method, name);
  if (strchr(name, '.') ? !wk_op_lookup(name) : !wk_operator_exists(name))
    return WK_REFUSE(c, "%s has no method '%s'", receiver->type->text, method);
  return wk_emit_call(c, name, &arguments);
}

wk_value *wk_lower_call(wk_compiler *c, const wk_syntax *node) {
  wk_value *serialized = c->script->package ? wk_lower_serialized_call(c, node) : NULL;
  if (serialized || wk_failed()) return serialized;
  wk_reference callee;
  if (!wk_compiler_resolve(c, node->left, &callee)) {
    if (node->left->kind == WK_SYNTAX_ATTRIBUTE) return lower_method_call(c, node);
    return WK_REFUSE(c, "only a function, an operator or a method can be called");
  }
  wk_operator_name name;
  if (!callee.global) {
    wk_value *result = wk_lower_builtin(c, callee.path, node);
    if (result) return result;
    if (!wk_path_operator(callee.path, name))
      return WK_REFUSE(c, "'%s' is not defined", callee.path);
  } else if (callee.global->assignment) {
    return WK_REFUSE(c, "'%s' is not a function", callee.global->name);
  }
  wk_arguments arguments = {0};
  if (!wk_lower_arguments(c, node->items, &arguments)) return NULL;
  if (!callee.global) return wk_emit_call(c, name, &arguments);
  /* Once it is registered, a custom_op function stands for its operator, as it does in PyTorch. */
  const char *custom = wk_custom_op_name(callee.global);
  if (!custom || !wk_op_lookup(custom)) return wk_emit_function_call(c, callee.global, &arguments);
  snprintf(name, sizeof name, "%s%s", custom, strchr(custom, '.') ? "" : ".default");
  return wk_emit_call(c, name, &arguments);
}
