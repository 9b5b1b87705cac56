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

typedef struct builder {
  const wk_schema *schema;
  wk_derivative *derivative;
} builder;

static bool add_rule(void *context, const char *parameters, wk_callable *function,
                     wk_schema *signature) {
  const builder *b = context;
  wk_rule *rule = WK_NEW(wk_rule);
  if (!rule) return false;
  rule->function = wk_retain(function);
  rule->signature = wk_retain(signature);
  rule->next = b->derivative->rules;
  b->derivative->rules = rule;
  bool ok = read_targets(b->schema, parameters, rule);
  for (int i = 0; ok && i < signature->parameter_count; i++)
    ok = read_need(b->schema, signature->parameters[i].name, &rule->needs[i]) &&
         check_need(b->schema, &signature->parameters[i], rule->needs[i]);
  return ok || wk_error_prefix("'%s' does not fit %s", signature->name, b->schema->text);
}

static void free_derivative(wk_derivative *derivative) {
  for (wk_rule *rule = derivative->rules, *next; rule; rule = next) {
    next = rule->next;
    wk_release(rule->function);
    wk_release((void *)rule->signature);
    wk_free(rule);
  }
  wk_free(derivative);
}

const wk_derivative *wk_derivative_of(const wk_op *op) {
  const wk_derivative *known = op->derivative;
  if (known) return known;
  builder b = {op->schema, WK_NEW(wk_derivative)};
  if (!b.derivative) return NULL;
  /* Two threads may both compile it. The first to finish is kept. */
  if (wk_library_visit_derivatives(op, add_rule, &b) &&
      atomic_compare_exchange_strong(&((wk_op *)op)->derivative, &known, b.derivative))
    return b.derivative;
  free_derivative(b.derivative);
  return known;
}
