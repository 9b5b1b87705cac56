#include "opinfo/subject.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/implementation.h"
#include "script/registry.h"

typedef char operator_name[256];

static const wk_op *find_op(const char *name, size_t length) {
  operator_name full;
  snprintf(full, sizeof full, "%s%.*s", memchr(name, ':', length) ? "" : "aten::", (int)length,
           name);
  const wk_op *op = wk_op_find(full);
  if (op && op->schema->variadic)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "%s takes any number of arguments", full);
  return op;
}

wk_box wk_arguments_convert(const wk_schema *schema, const wk_box *args) {
  wk_box converted[WK_MAX_PARAMETERS];
  for (int i = 0; i < schema->parameter_count; i++)
    converted[i] = wk_parameter_convert(&schema->parameters[i], args[i]);
  return wk_box_list(converted, schema->parameter_count);
}

/* ---- Decompositions ---- */

typedef struct decomposition {
  wk_callable callable;
  const wk_op *op;
  wk_callable *body; /* NULL for the library's; it lasts as long as the scope of this object */
} decomposition;

static wk_box call_decomposition(wk_callable *self, const wk_box *args, int count) {
  const decomposition *d = (const decomposition *)self;
  wk_box ready = wk_arguments_convert(d->op->schema, args);
  if (!wk_box_ok(ready)) return ready;
  return d->body ? wk_callable_call(d->body, ready.list->at, count)
                 : wk_op_decompose(d->op, ready.list->at, count);
}

static wk_callable *compile_script(const wk_opinfo *info, const wk_op *op) {
  wk_decomposition_table *table = wk_decomposition_table_new();
  if (!wk_decomposition_table_add(table,
                                  wk_script_parse(info->name, info->script, strlen(info->script))))
    return NULL;
  wk_callable *body = wk_decomposition_table_find(table, op);
  return body ? body
              : wk_fail_null(WK_ERR_ARGUMENT, "its script has no decomposition of %s",
                             op->schema->name);
}

static const wk_op *op_of(const wk_opinfo_entry *entry) {
  return find_op(entry->info.op, strlen(entry->info.op));
}

static wk_callable *function_of(const wk_opinfo_entry *entry) {
  const wk_opinfo *info = &entry->info;
  const wk_op *op = op_of(entry);
  if (!op || !entry->original || (!info->script && op != op_of(entry->original)))
    return wk_op_callable(op);
  if (!info->script && !wk_op_can_decompose(op))
    return wk_fail_null(WK_ERR_ARGUMENT, "%s has no decomposition, so its reference needs a script",
                        op->schema->name);
  wk_callable *body = info->script ? compile_script(info, op) : NULL;
  decomposition *made = wk_failed() ? NULL : wk_object_new(sizeof *made, NULL);
  if (!made) return NULL;
  made->callable.call = call_decomposition;
  made->op = op;
  made->body = body;
  return &made->callable;
}

/* ---- Other spellings ---- */

/* `given` names it, or else it is the overload of op's name and `suffix` that derives from `op`. */
static const wk_op *find_variant(const wk_op *op, const char *given, const char *suffix) {
  if (given) return *given ? find_op(given, strlen(given)) : NULL;
  operator_name name;
  snprintf(name, sizeof name, "%s%s", op->schema->base_name, suffix);
  const wk_op *overloads[WK_MAX_OVERLOADS];
  int count = wk_op_overloads(name, overloads);
  for (int i = 0; i < count; i++)
    if (wk_op_functional(overloads[i]) == op) return overloads[i];
  return NULL;
}

static bool takes_numbers_for_tensors(const wk_schema *sibling, const wk_schema *schema) {
  if (sibling->parameter_count != schema->parameter_count || sibling->variadic ||
      sibling->result_type != schema->result_type || wk_schema_writes(sibling))
    return false;
  int numbers = 0;
  for (int i = 0; i < schema->parameter_count; i++) {
    const wk_type *a = sibling->parameters[i].type, *b = schema->parameters[i].type;
    if (a == b) continue;
    if (a->kind != WK_TYPE_NUMBER || b->kind != WK_TYPE_TENSOR) return false;
    numbers++;
  }
  return numbers > 0;
}

static bool add_alias(wk_subject *subject, const wk_op *alias) {
  if (!alias) return false;
  if (subject->alias_count == WK_COUNT(subject->aliases))
    return wk_fail(WK_ERR_UNSUPPORTED, "it has more than %d aliases", subject->alias_count);
  if (alias->schema->parameter_count != subject->op->schema->parameter_count)
    return wk_fail(WK_ERR_ARGUMENT, "the alias %s has other parameters", alias->schema->text);
  subject->aliases[subject->alias_count++] = alias;
  return true;
}

static bool find_aliases(wk_subject *subject) {
  for (const char *at = subject->entry->info.aliases; *(at += strspn(at, " "));) {
    size_t length = strcspn(at, " ");
    if (!add_alias(subject, find_op(at, length))) return false;
    at += length;
  }
  if (subject->entry->original) return true;
  const wk_op *siblings[WK_MAX_OVERLOADS];
  int count = wk_op_overloads(subject->op->schema->base_name, siblings);
  for (int i = 0; i < count; i++)
    if (takes_numbers_for_tensors(siblings[i]->schema, subject->op->schema))
      add_alias(subject, siblings[i]);
  return !wk_failed();
}

const char *wk_subject_method(const wk_subject *subject) {
  const char *given = subject->entry->info.method;
  if (given) return *given ? given : NULL;
  const wk_schema *schema = subject->op->schema;
  bool has_self = schema->parameter_count > 0 && strcmp(schema->parameters[0].name, "self") == 0 &&
                  schema->parameters[0].type->kind == WK_TYPE_TENSOR;
  bool is_aten = strncmp(schema->base_name, "aten::", strlen("aten::")) == 0;
  return has_self && is_aten ? schema->base_name + strlen("aten::") : NULL;
}

bool wk_subject_resolve(wk_subject *subject, const wk_opinfo_entry *entry) {
  *subject = (wk_subject){entry, op_of(entry), function_of(entry)};
  if (wk_failed()) return false;
  if (entry->original) {
    const wk_op *original = op_of(entry->original);
    if (original && original->schema->parameter_count != subject->op->schema->parameter_count)
      return wk_fail(WK_ERR_ARGUMENT, "its original has other parameters: %s",
                     original->schema->text);
    subject->original = function_of(entry->original);
  }
  subject->in_place = find_variant(subject->op, entry->info.in_place, "_");
  subject->out = find_variant(subject->op, entry->info.out, "");
  return find_aliases(subject);
}
