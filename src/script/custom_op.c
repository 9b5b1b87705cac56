/* A custom_op's schema is inferred as PyTorch infers it: from annotations and `mutates_args`. */
#include "script/custom_op.h"

#include "base/error.h"

bool wk_is_decorator(const wk_script *script, const wk_syntax *node, const char *path) {
  wk_reference reference;
  return node->kind == WK_SYNTAX_CALL && wk_script_resolve(script, node->left, &reference) &&
         wk_same_text(reference.path, path);
}

const wk_syntax *wk_custom_op_decorator(wk_global *function) {
  const wk_syntax *definition = wk_function_definition(function);
  for (const wk_syntax *node = definition ? definition->left : NULL; node; node = node->next)
    if (wk_is_decorator(function->script, node, "torch.library.custom_op")) return node;
  return NULL;
}

/* Follows the names of constants to the expression that they stand for. */
static const wk_syntax *value_of(const wk_script *script, const wk_syntax *node) {
  wk_reference name;
  bool is_constant =
      wk_script_resolve(script, node, &name) && name.global && name.global->assignment;
  return is_constant ? name.global->assignment->right : node;
}

static const wk_syntax *option(const wk_script *script, const wk_syntax *call, const char *name) {
  for (const wk_syntax *item = call->items; item; item = item->next)
    if (item->kind == WK_SYNTAX_KEYWORD && wk_same_text(item->text, name))
      return value_of(script, item->left);
  return NULL;
}

const char *wk_custom_op_name(wk_global *function) {
  const wk_syntax *decorator = wk_custom_op_decorator(function);
  if (!decorator) return NULL;
  const wk_syntax *name = decorator->items ? value_of(function->script, decorator->items) : NULL;
  if (name && name->kind == WK_SYNTAX_STRING) return name->text;
  wk_script_fail(decorator->source, "custom_op starts with a name, such as \"my::op\"");
  return NULL;
}

static bool mentions_tensor(const wk_type *type) {
  return type->kind == WK_TYPE_TENSOR ||
         ((type->kind == WK_TYPE_OPTIONAL || type->kind == WK_TYPE_LIST) &&
          mentions_tensor(type->items[0]));
}

static bool mark_written(wk_schema *signature, const wk_syntax *names) {
  if (names->kind == WK_SYNTAX_STRING && wk_same_text(names->text, "unknown")) {
    for (int i = 0; i < signature->parameter_count; i++)
      signature->parameters[i].written = mentions_tensor(signature->parameters[i].type);
    return true;
  }
  if (names->kind != WK_SYNTAX_TUPLE && names->kind != WK_SYNTAX_LIST &&
      names->kind != WK_SYNTAX_NAME_SET && !(names->kind == WK_SYNTAX_DICT && !names->items))
    return wk_script_fail(names->source, "mutates_args is a tuple of names, or \"unknown\"");
  for (const wk_syntax *name = names->items; name; name = name->next) {
    int at = name->kind == WK_SYNTAX_STRING ? wk_schema_find_parameter(signature, name->text) : -1;
    if (at < 0 || !mentions_tensor(signature->parameters[at].type))
      return wk_script_fail(name->source, "mutates_args must name parameters that hold tensors");
    signature->parameters[at].written = true;
  }
  return true;
}

/* `alias` is the letter of a tensor that is written, or 0. */
static bool spell_type(wk_text *out, const wk_type *type, char alias) {
  switch (type->kind) {
    case WK_TYPE_OPTIONAL:
    case WK_TYPE_LIST:
      if (!spell_type(out, type->items[0], alias)) return false;
      wk_text_printf(out, type->kind == WK_TYPE_LIST ? "[]" : "?");
      return true;
    case WK_TYPE_TENSOR:
      wk_text_printf(out, "Tensor");
      if (alias) wk_text_printf(out, "(%c!)", alias);
      return true;
    case WK_TYPE_NUMBER: wk_text_printf(out, "Scalar"); return true;
    case WK_TYPE_BOOL:
    case WK_TYPE_INT:
    case WK_TYPE_FLOAT:
    case WK_TYPE_COMPLEX:
    case WK_TYPE_STRING:
    case WK_TYPE_CLASS: wk_text_printf(out, "%s", type->text); return true;
    default: return wk_fail(WK_ERR_SCRIPT, "a custom operator cannot take or give %s", type->text);
  }
}

static bool spell_parameters(wk_text *out, const wk_schema *signature) {
  int written = 0;
  for (int i = 0; i < signature->parameter_count; i++) {
    const wk_parameter *parameter = &signature->parameters[i];
    bool starts_keywords = parameter->keyword_only && (i == 0 || !parameter[-1].keyword_only);
    wk_text_printf(out, "%s%s", i ? ", " : "", starts_keywords ? "*, " : "");
    char alias = (char)(parameter->written ? 'a' + written++ % ('z' - 'a' + 1) : 0);
    if (!spell_type(out, parameter->type, alias)) return false;
    wk_text_printf(out, " %s", parameter->name);
    if (!wk_box_ok(parameter->default_value)) continue;
    wk_text_printf(out, "=");
    wk_box_print(out, parameter->default_value);
  }
  return true;
}

static bool spell_results(wk_text *out, const wk_type *type) {
  if (type->kind != WK_TYPE_NONE && type->kind != WK_TYPE_TUPLE) return spell_type(out, type, 0);
  /* A tuple of one is a single result. */
  wk_text_printf(out, type->count == 1 ? "((" : "(");
  for (int i = 0; i < type->count; i++) {
    if (i > 0) wk_text_printf(out, ", ");
    if (!spell_type(out, type->items[i], 0)) return false;
  }
  wk_text_printf(out, type->count == 1 ? "))" : ")");
  return true;
}

static bool infer_schema(wk_global *function, const wk_syntax *decorator, wk_text *out) {
  const wk_syntax *mutated = option(function->script, decorator, "mutates_args");
  if (!mutated) return wk_script_fail(decorator->source, "custom_op needs mutates_args");
  wk_schema *signature = wk_function_declare(function);
  if (!signature || !mark_written(signature, mutated)) return false;
  wk_text_printf(out, "(");
  bool spelled = spell_parameters(out, signature);
  wk_text_printf(out, ") -> ");
  return (spelled && spell_results(out, signature->result_type)) ||
         wk_error_locate(&function->definition->source);
}

bool wk_custom_op_schema(wk_global *function, const wk_syntax *decorator, wk_text *out) {
  const char *name = wk_custom_op_name(function);
  if (!name) return false;
  if (!wk_op_check_name(name)) return wk_error_locate(&decorator->source);
  wk_text_printf(out, "%s", name);
  const wk_syntax *given = option(function->script, decorator, "schema");
  if (given && given->kind == WK_SYNTAX_STRING)
    wk_text_printf(out, "%s", given->text);
  else if (!infer_schema(function, decorator, out))
    return false;
  return !out->failed;
}

const wk_op *wk_script_operator(const wk_script *script, const wk_syntax *name) {
  wk_reference reference;
  wk_operator_name path;
  const char *text = NULL;
  name = value_of(script, name);
  if (name->kind == WK_SYNTAX_STRING)
    text = name->text;
  else if (!wk_script_resolve(script, name, &reference))
    text = NULL;
  else if (reference.global)
    text = reference.global->assignment ? NULL : wk_custom_op_name(reference.global);
  else if (wk_path_operator(reference.path, path) && strchr(path, '.'))
    text = path;

  const wk_op *op = text ? wk_overload_lookup(text) : NULL;
  if (!text)
    wk_script_fail(name->source, "name one overload of an operator, such as aten.relu.default");
  else if (!op)
    wk_script_fail(name->source, "there is no operator %s", text);
  return op;
}
