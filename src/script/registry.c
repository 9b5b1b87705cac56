/* Reads `@register_decomposition`, checks a function against its operator, and keeps tables. */
#include "script/registry.h"

#include "base/error.h"
#include "dispatch/dtype_rule.h"
#include "script/custom_op.h"

typedef struct entry {
  wk_callable *decomposition;
  const wk_op *op;
  wk_handle *handle; /* if the dispatcher uses it */
} entry;

struct wk_decomposition_table {
  wk_object object;
  WK_VECTOR(entry) entries;
};

const wk_op *wk_decorated_operator(const wk_script *script, const wk_syntax *decorator) {
  if (!wk_is_decorator(script, decorator, "register_decomposition")) return NULL;
  return wk_script_operator(script, decorator->items ? decorator->items : decorator);
}

static bool read_dtype_rule(const wk_syntax *decorator, wk_dtype_rule *rule) {
  const char *dtypes = NULL, *promotion = NULL;
  for (const wk_syntax *option = decorator->items->next; option; option = option->next) {
    bool spelled = option->kind == WK_SYNTAX_KEYWORD && option->left->kind == WK_SYNTAX_STRING;
    if (spelled && wk_same_text(option->text, "dtypes"))
      dtypes = option->left->text;
    else if (spelled && wk_same_text(option->text, "promotion"))
      promotion = option->left->text;
    else
      return wk_script_fail(option->source, "the options are dtypes=\"...\" and promotion=\"...\"");
  }
  return wk_dtype_rule_parse(rule, dtypes, promotion) || wk_error_locate(&decorator->source);
}

bool wk_function_check_annotations(const wk_syntax *definition) {
  for (const wk_syntax *parameter = definition->items; parameter; parameter = parameter->next)
    if (!parameter->annotation && !strchr("*/", *parameter->text))
      return wk_script_fail(parameter->source, "parameter '%s' of '%s' needs a type",
                            parameter->text, definition->text);
  return definition->annotation ||
         wk_script_fail(definition->source, "'%s' needs a return type", definition->text);
}

static bool same_default(wk_box a, wk_box b) {
  if (!wk_box_ok(a) || !wk_box_ok(b) || wk_box_same(a, b)) return true;
  return wk_box_is_number(a) && wk_box_is_number(b) && wk_unbox_real(a) == wk_unbox_real(b);
}

static bool check_parameter(const wk_parameter *given, const wk_parameter *wanted,
                            wk_source source) {
  const char *name = wk_same_text(wanted->name, "self") ? "input" : wanted->name;
  /* No Python parameter can be called `from`. */
  if (wk_same_text(name, "from")) name = "from_";
  if (!wk_same_text(given->name, name) && !wk_same_text(given->name, wanted->name))
    return wk_script_fail(source, "parameter '%s' must be called '%s'", given->name, name);
  if (given->type != wanted->type)
    return wk_script_fail(source, "parameter '%s' must be %s, not %s", given->name,
                          wanted->type->text, given->type->text);
  return same_default(given->default_value, wanted->default_value) ||
         wk_script_fail(source, "parameter '%s' has another default", given->name);
}

static bool check_signature(const wk_schema *given, const wk_schema *wanted, wk_source source) {
  if (given->parameter_count != wanted->parameter_count || wanted->variadic)
    return wk_script_fail(source, "it must have %d parameter(s), not %d", wanted->parameter_count,
                          given->parameter_count);
  for (int i = 0; i < given->parameter_count; i++)
    if (!check_parameter(&given->parameters[i], &wanted->parameters[i], source)) return false;
  return wk_type_is_subtype(given->result_type, wanted->result_type) ||
         wk_script_fail(source, "it must return %s, not %s", wanted->result_type->text,
                        given->result_type->text);
}

bool wk_function_implements(wk_global *function, const wk_op *op) {
  return wk_function_compile(function, NULL) &&
         (check_signature(function->signature, op->schema, function->definition->source) ||
          wk_error_prefix("'%s' does not match %s", function->name, op->schema->text));
}

/* `function` has been parsed. */
static wk_callable *compile(wk_global *function, const wk_syntax *decorator, const wk_op *op) {
  wk_dtype_rule rule;
  if (!wk_function_check_annotations(function->definition) || !read_dtype_rule(decorator, &rule) ||
      !wk_function_implements(function, op))
    return NULL;
  wk_callable *body = wk_scope_adopt(wk_retain(function->graph));
  if (!body || !decorator->items->next) return body;
  return wk_dtype_rule_wrap(rule, wk_schema_find_parameter(op->schema, "dtype"), body);
}

wk_callable *wk_script_decomposition(wk_script *script, const char *name, size_t length,
                                     const wk_op *op) {
  wk_global *function = script ? wk_script_find_function(script, name, length) : NULL;
  const wk_syntax *definition = function ? wk_function_definition(function) : NULL;
  for (const wk_syntax *node = definition ? definition->left : NULL; node; node = node->next)
    if (wk_decorated_operator(script, node) == op) return compile(function, node, op);
  return wk_fail_null(WK_ERR_SCRIPT, "'%.*s' is not a decomposition of %s", (int)length, name,
                      op->schema->name);
}

static void finalize_table(void *self) {
  wk_decomposition_table *table = self;
  for (int i = 0; i < table->entries.count; i++) {
    if (table->entries.at[i].handle) wk_handle_release(table->entries.at[i].handle);
    wk_release(table->entries.at[i].decomposition);
  }
  wk_free(table->entries.at);
}

wk_decomposition_table *wk_decomposition_table_new(void) {
  return wk_object_new(sizeof(wk_decomposition_table), finalize_table);
}

wk_callable *wk_decomposition_table_find(const wk_decomposition_table *table, const wk_op *op) {
  for (int i = 0; i < table->entries.count; i++)
    if (table->entries.at[i].op == op) return table->entries.at[i].decomposition;
  return NULL;
}

static bool add_function(wk_decomposition_table *table, wk_global *function) {
  const wk_syntax *definition = wk_function_definition(function);
  for (const wk_syntax *node = definition ? definition->left : NULL; node; node = node->next) {
    const wk_op *op = wk_decorated_operator(function->script, node);
    if (!op) continue;
    if (wk_decomposition_table_find(table, op))
      return wk_script_fail(node->source, "%s already has a decomposition", op->schema->name);
    entry added = {compile(function, node, op), op};
    if (!added.decomposition || !WK_PUSH(&table->entries, added)) return false;
    wk_retain(added.decomposition);
  }
  return !wk_failed();
}

bool wk_decomposition_table_add(wk_decomposition_table *table, wk_script *script) {
  if (!table || !script) return false;
  for (int i = 0; i < script->functions.count; i++)
    if (!add_function(table, script->functions.at[i])) return false;
  return true;
}

wk_decomposition_table *wk_script_register(wk_script *script) {
  /* The scope makes a failure undo the earlier registrations at once. */
  wk_scope scope = wk_scope_begin();
  wk_decomposition_table *table = wk_decomposition_table_new();
  bool ok = wk_decomposition_table_add(table, script);
  for (int i = 0; ok && i < table->entries.count; i++) {
    entry *e = &table->entries.at[i];
    ok = (e->handle = wk_op_implement(e->op, e->decomposition)) != NULL;
  }
  return wk_scope_end(scope, ok ? table : NULL);
}
