/* Matches a call's arguments to a schema, and chooses among an operator's overloads. A script
 * function's signature is a schema too. */
#include <stdarg.h>
#include <stdio.h>

#include "script/compiler.h"

enum { MAX_TYPE_VARIABLES = 4, MAX_LISTED = 10, ABSENT = -1 };

typedef struct type_variable {
  const wk_type *variable, *type;
  bool pinned; /* by a container that is written, and so cannot be converted */
} type_variable;

/* What counts against an overload, the gravest first. */
enum { CONVERSIONS, WRITES, UNIMPLEMENTED, LOOSE_FITS, DEFAULTS, DEMERIT_COUNT };

typedef struct match {
  const wk_schema *schema;
  const wk_op *op; /* NULL for a script function */
  bool wrap;
  int16_t argument[WK_MAX_ARGUMENTS]; /* for each parameter, or ABSENT */
  int positional_count;
  int packed; /* the int[] parameter that takes the rest of the positional arguments, or ABSENT */
  type_variable variables[MAX_TYPE_VARIABLES];
  int demerits[DEMERIT_COUNT];
  char objection[200];
} match;

static WK_PRINTF(2, 3) bool object(match *m, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(m->objection, sizeof m->objection, format, arguments);
  va_end(arguments);
  return false;
}

static type_variable *find_variable(match *m, const wk_type *variable) {
  type_variable *v = m->variables;
  while (v < &m->variables[MAX_TYPE_VARIABLES - 1] && v->variable && v->variable != variable) v++;
  v->variable = variable;
  return v;
}

static void infer(match *m, const wk_type *pattern, const wk_type *type, bool pin) {
  if (pattern->kind == WK_TYPE_VARIABLE) {
    type_variable *v = find_variable(m, pattern);
    const wk_type *joined = v->type && !pin ? wk_type_join(v->type, type) : type;
    if (joined && !v->pinned) *v = (type_variable){pattern, joined, pin};
  } else if (pattern->kind == type->kind && pattern->count == type->count) {
    for (int i = 0; i < type->count; i++) infer(m, pattern->items[i], type->items[i], pin);
  } else if (pattern->kind == WK_TYPE_LIST && type->kind == WK_TYPE_TUPLE) {
    for (int i = 0; i < type->count; i++) infer(m, pattern->items[0], type->items[i], pin);
  } else if (pattern->kind == WK_TYPE_OPTIONAL && type->kind != WK_TYPE_NONE) {
    infer(m, pattern->items[0], type, pin);
  }
}

static const wk_type *substitute(match *m, const wk_type *pattern) {
  if (pattern->kind == WK_TYPE_VARIABLE) {
    const wk_type *type = find_variable(m, pattern)->type;
    return type ? type : wk_type_simple(WK_TYPE_ANY);
  }
  const wk_type *items[WK_MAX_PARAMETERS];
  if (!m->op) return pattern;
  bool changed = false;
  for (int i = 0; i < pattern->count && i < WK_COUNT(items); i++)
    changed |= (items[i] = substitute(m, pattern->items[i])) != pattern->items[i];
  if (!changed) return pattern;
  if (pattern->kind == WK_TYPE_OPTIONAL) return wk_type_optional(items[0]);
  if (pattern->kind == WK_TYPE_LIST) return wk_type_list(items[0]);
  if (pattern->kind == WK_TYPE_DICT) return wk_type_dict(items[0], items[1]);
  return wk_type_tuple(items, pattern->count);
}

/* x.view(2, 3) and torch.zeros(2, 3): the only positional parameter, after a tensor, is int[]. */
static int find_packed_parameter(const match *m, const wk_arguments *arguments) {
  const wk_parameter *parameters = m->schema->parameters;
  int count = m->schema->parameter_count;
  int at = count > 0 && parameters[0].type->kind == WK_TYPE_TENSOR;
  if (!m->op || at >= count || at >= m->positional_count) return ABSENT;
  const wk_type *type = parameters[at].type;
  if (type->kind != WK_TYPE_LIST || type->items[0]->kind != WK_TYPE_INT ||
      parameters[at].keyword_only || (at + 1 < count && !parameters[at + 1].keyword_only))
    return ABSENT;
  if (parameters[at].fixed_length > 0 && m->positional_count == at + 1) return ABSENT;
  for (int i = at; i < m->positional_count; i++)
    if (!wk_value_is(arguments->values[i], WK_TYPE_INT)) return ABSENT;
  return at;
}

static bool place_keyword(match *m, const char *keyword, int argument) {
  int at = wk_schema_find_parameter(m->schema, keyword);
  if (at < 0 && m->op && wk_same_text(keyword, "input"))
    at = wk_schema_find_parameter(m->schema, "self");
  if (at < 0) return object(m, "there is no parameter '%s'", keyword);
  if (m->argument[at] != ABSENT) return object(m, "'%s' is given twice", keyword);
  m->argument[at] = (int16_t)argument;
  return true;
}

static bool place_arguments(match *m, const wk_arguments *arguments) {
  const wk_schema *schema = m->schema;
  while (m->positional_count < arguments->count && !arguments->keywords[m->positional_count])
    m->positional_count++;
  m->packed = find_packed_parameter(m, arguments);
  int placed = 0;
  for (int i = 0; i < schema->parameter_count; i++) {
    bool given = i < m->positional_count && !schema->parameters[i].keyword_only;
    m->argument[i] = (int16_t)(given ? placed++ : ABSENT);
  }
  if (placed < m->positional_count && m->packed == ABSENT && !schema->variadic)
    return object(m, "it takes %d positional argument(s), not %d", placed, m->positional_count);
  for (int i = m->positional_count; i < arguments->count; i++)
    if (!place_keyword(m, arguments->keywords[i], i)) return false;
  for (int i = 0; i < schema->parameter_count; i++) {
    if (m->argument[i] != ABSENT) continue;
    if (!wk_box_ok(schema->parameters[i].default_value))
      return object(m, "'%s' is missing", schema->parameters[i].name);
    m->demerits[DEFAULTS]++;
  }
  return true;
}

static wk_leeway leeway_of(const match *m, const wk_parameter *parameter) {
  bool read_only = m->op && !parameter->written;
  return (wk_leeway){read_only, read_only && m->wrap, parameter->fixed_length};
}

static bool check_types(match *m, const wk_arguments *arguments) {
  const wk_parameter *parameters = m->schema->parameters;
  for (int i = 0; i < m->schema->parameter_count; i++)
    if (m->argument[i] != ABSENT && !wk_value_is_untyped(arguments->values[m->argument[i]]))
      infer(m, parameters[i].type, arguments->values[m->argument[i]]->type, parameters[i].written);

  for (int i = 0; i < m->schema->parameter_count; i++) {
    if (m->argument[i] == ABSENT || i == m->packed) continue;
    const wk_value *value = arguments->values[m->argument[i]];
    const wk_type *type = substitute(m, parameters[i].type);
    if (!type) return false;
    wk_fit fit = wk_value_fit(value, type, leeway_of(m, &parameters[i]));
    if (fit == WK_FIT_NONE)
      return object(m, "'%s' must be %s, not %s", parameters[i].name, type->text,
                    value->type->text);
    m->demerits[CONVERSIONS] += fit == WK_FIT_CONVERTED;
    m->demerits[LOOSE_FITS] += fit == WK_FIT_LOOSE;
    m->demerits[WRITES] += parameters[i].written;
  }
  m->demerits[CONVERSIONS] += m->packed != ABSENT;
  return true;
}

static bool try_match(match *m, const wk_arguments *arguments) {
  return place_arguments(m, arguments) && check_types(m, arguments);
}

static bool is_better(const match *a, const match *b) {
  for (int i = 0; i < DEMERIT_COUNT; i++)
    if (a->demerits[i] != b->demerits[i]) return a->demerits[i] < b->demerits[i];
  return false;
}

/* A function may write the lists and dicts that it is given, so it gets a copy of its default. */
static wk_value *emit_default(wk_compiler *c, const match *m, const wk_parameter *parameter) {
  wk_box box = parameter->default_value;
  const wk_type *type = parameter->type;
  if (type->kind == WK_TYPE_OPTIONAL && !wk_box_is_none(box)) type = type->items[0];
  if (m->op) return wk_block_add_constant(c->block, box, type);
  /* The passes can fold this way of copying. */
  if (type->kind == WK_TYPE_LIST && wk_type_is_numeric(type->items[0]))
    return WK_EMIT(c, "aten::list.t", wk_block_add_constant(c->block, box, type));
  return wk_block_add_unshared(c->block, box, type);
}

/* Returns the number of inputs. */
static int emit_inputs(wk_compiler *c, match *m, const wk_arguments *arguments, wk_value **inputs) {
  int count = m->schema->parameter_count;
  for (int i = 0; i < count; i++) {
    const wk_parameter *parameter = &m->schema->parameters[i];
    if (m->argument[i] == ABSENT)
      inputs[i] = emit_default(c, m, parameter);
    else if (i == m->packed)
      inputs[i] = wk_emit_list(c, &arguments->values[i], m->positional_count - i);
    else
      inputs[i] = wk_convert(c, arguments->values[m->argument[i]], substitute(m, parameter->type),
                             leeway_of(m, parameter));
  }
  for (; m->schema->variadic && count < m->positional_count; count++)
    inputs[count] = arguments->values[count];
  return count;
}

static wk_value *emit_operator(wk_compiler *c, match *m, const wk_arguments *arguments) {
  wk_value *inputs[WK_MAX_ARGUMENTS];
  int count = emit_inputs(c, m, arguments, inputs);
  const wk_type *type = substitute(m, m->schema->result_type);
  return wk_failed() ? NULL : wk_block_add_operator(c->block, m->op, inputs, count, type);
}

static bool holds_tensor(const wk_type *type) {
  for (int i = 0; i < type->count; i++)
    if (holds_tensor(type->items[i])) return true;
  return type->kind == WK_TYPE_TENSOR;
}

/* A dtype is an int, so only its origin or its name tells x.view(dtype) from x.view(size). */
static bool seems_a_dtype(const wk_value *value) {
  for (;;) {
    const wk_node *call = wk_made_by(wk_value_root(value), WK_NODE_OPERATOR);
    if (value->name && strstr(value->name, "dtype")) return true;
    if (call) return strstr(call->op->schema->base_name, "type");
    const wk_node *choice = wk_made_by(value, WK_NODE_IF);
    if (!choice || choice->outputs.count != 1) return false;
    value = choice->blocks[0]->outputs.at[0];
  }
}

/* Whether an overload is in the running when the call does not name it. */
static bool is_eligible(const wk_op *op, const wk_arguments *arguments) {
  if (wk_same_text(op->schema->name, "aten::view.dtype"))
    return arguments->count == 2 && (arguments->keywords[1] || seems_a_dtype(arguments->values[1]));
  return !strstr(op->schema->overload, "hacked_twin");
}

static void describe_arguments(wk_text *out, const wk_arguments *arguments) {
  for (int i = 0; i < arguments->count; i++) {
    const char *keyword = arguments->keywords[i];
    wk_text_printf(out, "%s%s%s%s", i ? ", " : "", keyword ? keyword : "", keyword ? "=" : "",
                   arguments->values[i]->type->text);
  }
}

static bool takes_out(const wk_schema *schema) {
  int count = schema->parameter_count;
  return count > 0 && schema->parameters[count - 1].written &&
         schema->parameters[count - 1].keyword_only;
}

/* Lists the candidates that are most like the call: on tensors, or on plain Python values. */
static void *refuse_call(wk_compiler *c, const char *name, const wk_op *const *candidates,
                         int count, const wk_arguments *arguments, bool on_tensors) {
  wk_text text = {0};
  describe_arguments(&text, arguments);
  wk_text_printf(&text, "); the candidates are:");
  for (int pass = 0, listed = 0; pass < 2 && listed == 0; pass++) {
    for (int i = 0; i < count && listed < MAX_LISTED; i++) {
      match m = {candidates[i]->schema, candidates[i], on_tensors};
      bool alike = (strstr(m.schema->text, "Tensor") != NULL) == on_tensors && !takes_out(m.schema);
      alike &= !strstr(m.schema->overload, "complex");
      if ((pass == 0 && !alike) || try_match(&m, arguments)) continue;
      wk_text_printf(&text, "\n  %s\n    %s", m.schema->text, m.objection);
      listed++;
    }
  }
  wk_script_fail(c->graph->source, "%s cannot be called with (%s", name, wk_text_string(&text));
  wk_text_free(&text);
  return NULL;
}

wk_value *wk_emit_call(wk_compiler *c, const char *name, const wk_arguments *arguments) {
  if (wk_failed()) return NULL;
  const wk_op *candidates[WK_MAX_OVERLOADS];
  bool named = strchr(name, '.') != NULL, wrap = false;
  int count = named ? (candidates[0] = wk_overload_lookup(name)) != NULL
                    : wk_op_overloads(name, candidates);
  if (count <= 0) return WK_REFUSE(c, "there is no operator %s", name);
  for (int i = 0; i < arguments->count; i++) wrap |= holds_tensor(arguments->values[i]->type);

  match best = {0};
  for (int i = 0; i < count; i++) {
    match m = {candidates[i]->schema, candidates[i], wrap || named};
    if (!(named || is_eligible(m.op, arguments)) || !try_match(&m, arguments)) continue;
    m.demerits[UNIMPLEMENTED] = count > 1 && !wk_op_is_implemented(m.op);
    if (!best.op || is_better(&m, &best)) best = m;
  }
  if (!best.op) return refuse_call(c, name, candidates, count, arguments, wrap);
  return emit_operator(c, &best, arguments);
}

wk_value *wk_emit_positional(wk_compiler *c, const char *name, wk_value *const *values, int count) {
  return wk_emit_call(c, name, &(wk_arguments){count, (wk_value **)values, wk_no_keywords});
}

/* Its large frame is kept out of the recursion through wk_function_compile. */
__attribute__((noinline)) static wk_value *call_compiled(wk_compiler *c, wk_global *function,
                                                         const wk_arguments *arguments) {
  match m = {function->signature};
  if (!try_match(&m, arguments))
    return WK_REFUSE(c, "cannot call %s: %s", m.schema->text, m.objection);
  wk_value *inputs[WK_MAX_ARGUMENTS];
  emit_inputs(c, &m, arguments, inputs);
  return wk_block_add_function_call(c->block, function, inputs);
}

wk_value *wk_emit_function_call(wk_compiler *c, wk_global *function,
                                const wk_arguments *arguments) {
  if (wk_failed() || !wk_function_compile(function, c)) return NULL;
  return call_compiled(c, function, arguments);
}

bool wk_function_accepts(const wk_global *function, const wk_arguments *arguments) {
  return try_match(&(match){function->signature}, arguments);
}

bool wk_operator_exists(const char *base_name) {
  const wk_op *overloads[WK_MAX_OVERLOADS];
  return wk_op_overloads(base_name, overloads) > 0;
}
