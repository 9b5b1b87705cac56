#include "autograd/derivative.h"

#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "script/script.h"

static int find_parameter(const wk_schema *schema, const char *name, size_t length) {
  for (int i = 0; i < schema->parameter_count; i++) {
    const char *given = schema->parameters[i].name;
    if (strcmp(given, "self") == 0) given = "input";
    if (strncmp(given, name, length) == 0 && !given[length]) return i;
  }
  return -1;
}

/* 0 for "grad", 1 for "grad1"; -1 for anything else. */
static int numbered(const char *name, const char *stem, int count) {
  if (strncmp(name, stem, strlen(stem)) != 0) return -1;
  const char *rest = name + strlen(stem);
  int index = !rest[0] ? 0 : !rest[1] && rest[0] > '0' && rest[0] <= '9' ? rest[0] - '0' : -1;
  return index < count ? index : -1;
}

static int with_suffix(const wk_schema *schema, const char *name, const char *suffix) {
  const char *found = strrchr(name, '_');
  return found && strcmp(found, suffix) == 0 ? find_parameter(schema, name, (size_t)(found - name))
                                             : -1;
}

static bool read_need(const wk_schema *schema, const char *name, wk_need *need) {
  const wk_need readings[] = {
      {WK_NEED_GRADIENT, numbered(name, "grad", schema->result_count)},
      {WK_NEED_RESULT, numbered(name, "result", schema->result_count)},
      {WK_NEED_ARGUMENT, find_parameter(schema, name, strlen(name))},
      {WK_NEED_SIZES, with_suffix(schema, name, "_sizes")},
      {WK_NEED_DTYPE, with_suffix(schema, name, "_dtype")},
  };
  for (int i = 0; i < WK_COUNT(readings); i++)
    if ((*need = readings[i]).index >= 0) return true;
  return wk_fail(WK_ERR_SCRIPT, "'%s' is no gradient, result or argument", name);
}

static bool check_need(const wk_schema *schema, const wk_parameter *parameter, wk_need need) {
  if (need.kind != WK_NEED_ARGUMENT) return true;
  const wk_type *type = schema->parameters[need.index].type;
  return wk_type_is_subtype(type, parameter->type) ||
         wk_fail(WK_ERR_SCRIPT, "'%s' must be %s", parameter->name, type->text);
}

static bool read_targets(const wk_schema *schema, const char *names, wk_rule *rule) {
  for (size_t length; *names && rule->target_count < WK_MAX_PARAMETERS;
       names += length + strspn(names + length, " ")) {
    length = strcspn(names, " ");
    if ((rule->targets[rule->target_count++] = find_parameter(schema, names, length)) < 0)
      return wk_fail(WK_ERR_SCRIPT, "there is no parameter '%.*s'", (int)length, names);
  }
  const wk_type *returned = rule->signature->result_type;
  int count = returned->kind == WK_TYPE_TUPLE ? returned->count : 1;
  return count == rule->target_count ||
         wk_fail(WK_ERR_SCRIPT, "it must return %d gradient(s)", rule->target_count);
}

static void finalize_rule(void *self) {
  wk_rule *rule = self;
  wk_release(rule->function);
  wk_release((void *)rule->signature);
  wk_release(rule->next);
}

wk_rule *wk_rule_new(const wk_op *op, const char *parameters, wk_callable *function,
                     wk_schema *signature, wk_rule *next) {
  wk_rule *rule = wk_object_new(sizeof *rule, finalize_rule);
  if (!rule) return NULL;
  rule->function = wk_retain(function);
  rule->signature = wk_retain(signature);
  rule->next = wk_retain(next);
  bool ok = read_targets(op->schema, parameters, rule) &&
            (signature->parameter_count <= WK_MAX_PARAMETERS ||
             wk_fail(WK_ERR_SCRIPT, "it has more than %d parameters", WK_MAX_PARAMETERS));
  for (int i = 0; ok && i < signature->parameter_count; i++)
    ok = read_need(op->schema, signature->parameters[i].name, &rule->needs[i]) &&
         check_need(op->schema, &signature->parameters[i], rule->needs[i]);
  if (!ok) wk_error_prefix("'%s' does not fit %s", signature->name, op->schema->text);
  return ok ? rule : NULL;
}

bool wk_rules_cover(const wk_rule *rules, int parameter) {
  for (const wk_rule *rule = rules; rule; rule = rule->next)
    for (int i = 0; i < rule->target_count; i++)
      if (rule->targets[i] == parameter) return true;
  return false;
}

wk_handle *wk_rule_register(const wk_op *op, wk_rule *rules) {
  if (!rules) return NULL;
  const wk_schema *schema = op->schema;
  if (wk_schema_writes(schema))
    return wk_fail_null(WK_ERR_UNSUPPORTED,
                        "%s writes an argument, so it cannot be given a derivative", schema->name);
  if (wk_schema_returns_alias(schema))
    return wk_fail_null(WK_ERR_UNSUPPORTED, "%s returns a view, so it cannot be given a derivative",
                        schema->name);
  const wk_type *returned = rules->signature->result_type;
  const wk_type *gradient = wk_type_optional(wk_type_simple(WK_TYPE_TENSOR));
  for (int i = 0; gradient && i < rules->target_count; i++) {
    const char *name = schema->parameters[rules->targets[i]].name;
    if (wk_rules_cover(rules->next, rules->targets[i]))
      return wk_fail_null(WK_ERR_ARGUMENT, "'%s' of %s has two derivatives", name, schema->name);
    if (!wk_type_is_subtype(returned->kind == WK_TYPE_TUPLE ? returned->items[i] : returned,
                            gradient))
      return wk_fail_null(WK_ERR_ARGUMENT, "the gradient of '%s' must be a tensor or None", name);
  }
  return gradient ? wk_op_attach(op, WK_SLOT_DERIVATIVE, rules) : NULL;
}

typedef struct builder {
  const wk_op *op;
  wk_derivative *derivative;
} builder;

static bool add_rule(void *context, const char *parameters, wk_callable *function,
                     wk_schema *signature) {
  const builder *b = context;
  wk_rule *rule = wk_rule_new(b->op, parameters, function, signature, b->derivative->rules);
  wk_release(b->derivative->rules);
  return (b->derivative->rules = wk_retain(rule));
}

const wk_derivative *wk_derivative_of(const wk_op *op) {
  const wk_derivative *known = op->derivative;
  if (known) return known;
  builder b = {op, WK_NEW(wk_derivative)};
  if (!b.derivative) return NULL;
  /* Two threads may both compile it. The first to finish is kept. */
  if (wk_built_in_visit_derivatives(op, add_rule, &b) &&
      atomic_compare_exchange_strong(&((wk_op *)op)->derivative, &known, b.derivative))
    return b.derivative;
  wk_release(b.derivative->rules);
  wk_free(b.derivative);
  return known;
}
