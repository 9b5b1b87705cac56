/* Python's built-in functions, the math module, and torch functions that are no operator. */
#include <stdio.h>

#include "script/compiler.h"

typedef struct builtin builtin;
typedef wk_value *builtin_fn(wk_compiler *c, const builtin *self, const wk_syntax *arguments);

struct builtin {
  const char *path;
  builtin_fn *lower;
  int fewest, most; /* arguments */
  const char *op;   /* an operator's name or symbol, for functions that serve several rows */
  wk_type_kind kind;
};

/* The value of `name=...`, if that is what the argument is. */
static const wk_syntax *keyword_value(const wk_syntax *argument, const char *name) {
  bool found =
      argument && argument->kind == WK_SYNTAX_KEYWORD && wk_same_text(argument->text, name);
  return found ? argument->left : NULL;
}

static wk_value *lower_operator(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_arguments values = {0};
  return wk_lower_arguments(c, arguments, &values) ? wk_emit_call(c, self->op, &values) : NULL;
}

static wk_value *lower_len(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *value = wk_lower_expression(c, arguments);
  if (wk_value_is(value, WK_TYPE_TUPLE)) return wk_emit_int(c, value->type->count);
  return WK_EMIT(c, self->op, value);
}

static wk_value *lower_cast(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *value = wk_lower_expression(c, arguments);
  if (self->kind == WK_TYPE_BOOL) return wk_emit_truth(c, value);
  return wk_value_is(value, self->kind) ? value : WK_EMIT(c, self->op, value);
}

static wk_value *lower_abs(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *value = wk_lower_expression(c, arguments);
  return WK_EMIT(c, wk_value_is(value, WK_TYPE_TENSOR) ? "aten::abs" : self->op, value);
}

static wk_value *lower_pow(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *base = wk_lower_expression(c, arguments);
  if (self->kind == WK_TYPE_FLOAT)
    base = wk_coerce(c, base, wk_type_simple(self->kind), "the base");
  return wk_emit_binary(c, "**", base, wk_lower_expression(c, arguments->next));
}

/* round and math.trunc, which give an int. */
static wk_value *lower_rounding(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *value = wk_lower_expression(c, arguments);
  if (wk_value_is(value, WK_TYPE_INT)) return value;
  value = wk_coerce(c, value, wk_type_simple(WK_TYPE_FLOAT), "the argument");
  return WK_EMIT(c, "aten::Int", self->op ? WK_EMIT(c, self->op, value) : value);
}

static wk_value *lower_list(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  (void)self;
  return arguments ? wk_lower_collection(c, arguments) : wk_emit_list(c, NULL, 0);
}

static wk_value *lower_sorted(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  const wk_syntax *reverse = keyword_value(arguments->next, "reverse");
  if (arguments->next && !reverse) return WK_REFUSE(c, "sorted() takes only the keyword 'reverse'");
  wk_value *sorted = WK_EMIT(c, self->op, wk_lower_collection(c, arguments));
  if (reverse) wk_emit_reverse_if(c, sorted, wk_lower_condition(c, reverse));
  return sorted;
}

/* Combines `initial` with each item in turn, by an operator's symbol or name. */
static wk_value *emit_reduction(wk_compiler *c, const builtin *self, wk_value *list,
                                wk_value *initial) {
  wk_fold fold;
  if (!wk_fold_begin(c, &fold, WK_EMIT(c, "aten::len", list), initial)) return NULL;
  wk_value *item = WK_EMIT(c, "aten::__getitem__", list, fold.index);
  if (self->kind == WK_TYPE_BOOL) item = wk_emit_truth(c, item);
  return wk_fold_end(c, &fold,
                     strchr(self->op, ':') ? WK_EMIT(c, self->op, fold.accumulator, item)
                                           : wk_emit_binary(c, self->op, fold.accumulator, item));
}

/* The same, starting from the first item. */
static wk_value *emit_reduction_of_items(wk_compiler *c, const builtin *self, wk_value *list) {
  wk_emit_check(c, wk_emit_truth(c, list), "an empty sequence has no first item to start from");
  wk_value *first = WK_EMIT(c, "aten::__getitem__", list, wk_emit_int(c, 0));
  return emit_reduction(c, self, WK_EMIT(c, "aten::slice.t", list, wk_emit_int(c, 1)), first);
}

static wk_value *lower_any_or_all(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *list = wk_lower_collection(c, arguments);
  return emit_reduction(c, self, list, wk_emit_bool(c, *self->op == '&'));
}

static wk_value *lower_total(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  wk_value *list = wk_lower_collection(c, arguments);
  if (!list) return NULL;
  const wk_type *type = list->type->items[0];
  if (arguments->next)
    return emit_reduction(c, self, list, wk_lower_expression(c, arguments->next));
  if (!wk_type_is_numeric(type)) return emit_reduction_of_items(c, self, list);
  if (type->kind == WK_TYPE_BOOL) type = wk_type_simple(WK_TYPE_INT);
  wk_value *identity = wk_coerce(c, wk_emit_int(c, *self->op == '*'), type, "the total");
  return emit_reduction(c, self, list, wk_emit_refine(c, identity, type));
}

/* The greater or lesser of an int and a float keeps its type, as in Python, so it is a Number. */
static wk_value *emit_choice(wk_compiler *c, const builtin *self, wk_value *a, wk_value *b) {
  if (a && b && a->type != b->type && wk_type_is_numeric(a->type))
    a = wk_emit_refine(c, a, wk_type_simple(WK_TYPE_NUMBER));
  return WK_EMIT(c, self->op, a, b);
}

static wk_value *lower_extreme(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  const wk_syntax *fallback = keyword_value(arguments->next, "default");
  if (arguments->next && !fallback) {
    wk_value *best = wk_lower_expression(c, arguments);
    for (const wk_syntax *other = arguments->next; other; other = other->next)
      best = emit_choice(c, self, best, wk_lower_expression(c, other));
    return best;
  }
  wk_value *list = wk_lower_collection(c, arguments);
  if (!fallback) return emit_reduction_of_items(c, self, list);
  wk_value *otherwise = wk_lower_expression(c, fallback);
  wk_branch branch = wk_branch_begin(c, wk_emit_truth(c, list));
  if (wk_branch_enter(c, &branch, true)) branch.result = emit_reduction_of_items(c, self, list);
  if (wk_branch_enter(c, &branch, false)) branch.result = otherwise;
  return wk_branch_end(c, &branch);
}

/* A bare `list`, `tuple` or `dict` means the one that the value may be. */
static wk_value *lower_type_test(wk_compiler *c, wk_value *value, const wk_syntax *name) {
  static const char *const containers[] = {"list", "tuple", "dict"};
  wk_reference reference;
  if (wk_failed()) return NULL;
  const wk_type *held = wk_without_none(value->type);
  for (int i = 0; i < WK_COUNT(containers) && held->kind != WK_TYPE_ANY; i++)
    if (wk_compiler_resolve(c, name, &reference) && wk_same_text(reference.path, containers[i]))
      return (int)held->kind == WK_TYPE_LIST + i ? wk_emit_is_instance(c, value, held)
                                                 : wk_emit_bool(c, false);
  return wk_emit_is_instance(c, value, wk_annotation_type(c->script, name));
}

static wk_value *lower_isinstance(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  (void)self;
  wk_value *value = wk_lower_expression(c, arguments), *found = wk_emit_bool(c, false);
  const wk_syntax *types = arguments->next;
  for (types = types->kind == WK_SYNTAX_TUPLE ? types->items : types; types; types = types->next) {
    wk_branch branch = wk_branch_begin(c, found);
    if (wk_branch_enter(c, &branch, true)) branch.result = wk_emit_bool(c, true);
    if (wk_branch_enter(c, &branch, false)) branch.result = lower_type_test(c, value, types);
    found = wk_branch_end(c, &branch);
  }
  return found;
}

static wk_value *lower_annotate(wk_compiler *c, const builtin *self, const wk_syntax *arguments) {
  (void)self;
  const wk_type *type = wk_annotation_type(c->script, arguments);
  return wk_coerce(c, wk_lower_expression(c, arguments->next), type, "the value");
}

static wk_value *lower_default_dtype(wk_compiler *c, const builtin *self,
                                     const wk_syntax *arguments) {
  (void)self, (void)arguments;
  return wk_emit_named_constant(c, "torch.float32");
}

static const builtin builtins[] = {
    {"abs", lower_abs, 1, 1, "prim::abs"},
    {"all", lower_any_or_all, 1, 1, "&", WK_TYPE_BOOL},
    {"any", lower_any_or_all, 1, 1, "|", WK_TYPE_BOOL},
    {"bool", lower_cast, 1, 1, NULL, WK_TYPE_BOOL},
    {"chr", lower_operator, 1, 1, "aten::chr"},
    {"complex", lower_operator, 1, 2, "aten::Complex"},
    {"dict", lower_operator, 1, 1, "aten::dict"},
    {"divmod", lower_operator, 2, 2, "aten::divmod"},
    {"float", lower_cast, 1, 1, "aten::Float", WK_TYPE_FLOAT},
    {"int", lower_cast, 1, 1, "aten::Int", WK_TYPE_INT},
    {"isinstance", lower_isinstance, 2, 2},
    {"len", lower_len, 1, 1, "aten::len"},
    {"list", lower_list, 0, 1},
    {"math.pow", lower_pow, 2, 2, NULL, WK_TYPE_FLOAT},
    {"math.prod", lower_total, 1, 1, "*"},
    {"math.trunc", lower_rounding, 1, 1},
    {"max", lower_extreme, 1, WK_MAX_ARGUMENTS, "prim::max"},
    {"min", lower_extreme, 1, WK_MAX_ARGUMENTS, "prim::min"},
    {"ord", lower_operator, 1, 1, "aten::ord"},
    {"pow", lower_pow, 2, 2},
    {"print", lower_operator, 0, WK_MAX_ARGUMENTS, "prim::Print"},
    {"round", lower_rounding, 1, 1, "aten::round"},
    {"sorted", lower_sorted, 1, 2, "aten::sorted"},
    {"str", lower_cast, 1, 1, "aten::str", WK_TYPE_STRING},
    {"sum", lower_total, 1, 2, "+"},
    {"torch.Size", lower_list, 0, 1},
    {"torch.device", lower_cast, 1, 1, "aten::device", WK_TYPE_STRING},
    {"torch.get_default_dtype", lower_default_dtype, 0, 0},
    {"torch.jit.annotate", lower_annotate, 2, 2},
    {"tuple", lower_list, 0, 1},
};

/* All that is not an int becomes a float, so that no overload for tensors or Numbers is chosen. */
static wk_value *lower_math(wk_compiler *c, const char *function, const wk_syntax *items) {
  wk_arguments arguments = {0};
  if (!wk_lower_arguments(c, items, &arguments)) return NULL;
  for (int i = 0; i < arguments.count; i++)
    if (!wk_value_is(arguments.values[i], WK_TYPE_INT) &&
        !wk_value_is(arguments.values[i], WK_TYPE_FLOAT))
      arguments.values[i] = WK_EMIT(c, "aten::Float", arguments.values[i]);
  if (wk_same_text(function, "log2")) return wk_emit_call(c, "wick::log2", &arguments);
  wk_operator_name name;
  snprintf(name, sizeof name, "aten::%s%s", wk_same_text(function, "remainder") ? "math" : "",
           function);
  return wk_emit_call(c, name, &arguments);
}

wk_value *wk_lower_builtin(wk_compiler *c, const char *path, const wk_syntax *call) {
  int count = wk_syntax_count(call->items);
  for (const builtin *row = builtins; row < builtins + WK_COUNT(builtins); row++) {
    if (!wk_same_text(path, row->path)) continue;
    if (count < row->fewest || count > row->most)
      return WK_REFUSE(c, "%s() cannot take %d argument(s)", path, count);
    return row->lower(c, row, call->items);
  }
  if (wk_path_is_iterator(path)) return wk_lower_collection(c, call);
  const char *function = wk_after_prefix(path, "math.");
  return function ? lower_math(c, function, call->items) : NULL;
}
