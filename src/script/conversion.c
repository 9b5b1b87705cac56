/* Implicit conversions, and the types in which different paths meet.
 *
 * Lists are invariant, so converting one means copying it. That is done only where nobody could
 * tell: to a list that no variable has held, or for an operator that will not write it. */
#include "base/memory.h"
#include "script/compiler.h"

/* Any is what an empty list or dict holds until its first use. */
static const wk_type *join_elements(const wk_type *a, const wk_type *b) {
  return a->kind == WK_TYPE_ANY ? b : b->kind == WK_TYPE_ANY ? a : wk_type_join(a, b);
}

static const wk_type *join_tuples(const wk_type *a, const wk_type *b) {
  const wk_type **members = wk_alloc((size_t)a->count, sizeof(const wk_type *));
  if (!members) return NULL;
  for (int i = 0; i < a->count; i++) members[i] = wk_type_join(a->items[i], b->items[i]);
  const wk_type *joined = wk_type_tuple(members, a->count);
  wk_free(members);
  return joined;
}

static const wk_type *join_containers(const wk_type *a, const wk_type *b) {
  if (a->kind != b->kind || a->count != b->count || a->count == 0) return NULL;
  if (a->kind == WK_TYPE_TUPLE) return join_tuples(a, b);
  const wk_type *first = join_elements(a->items[0], b->items[0]);
  if (a->kind == WK_TYPE_LIST) return wk_type_list(first);
  return wk_type_dict(first, join_elements(a->items[1], b->items[1]));
}

const wk_type *wk_type_join(const wk_type *a, const wk_type *b) {
  if (wk_type_is_subtype(a, b)) return b;
  if (wk_type_is_subtype(b, a)) return a;
  if (a->kind == WK_TYPE_NONE) return wk_type_optional(b);
  if (b->kind == WK_TYPE_NONE) return wk_type_optional(a);
  if (a->kind == WK_TYPE_OPTIONAL || b->kind == WK_TYPE_OPTIONAL)
    return wk_type_optional(wk_type_join(wk_without_none(a), wk_without_none(b)));
  if (wk_type_is_numeric(a) && wk_type_is_numeric(b)) return wk_type_simple(WK_TYPE_NUMBER);
  return join_containers(a, b);
}

bool wk_value_is_untyped(const wk_value *value) {
  if (!wk_value_is(value, WK_TYPE_LIST) && !wk_value_is(value, WK_TYPE_DICT)) return false;
  const wk_node *node = value->producer;
  return value->type->items[0]->kind == WK_TYPE_ANY && node && node->inputs.count == 0 &&
         (node->kind == WK_NODE_LIST || node->kind == WK_NODE_OPERATOR);
}

/* The node of a tuple, or of a list that nothing can have changed since. */
static const wk_node *display_of(const wk_value *value) {
  const wk_node *list = wk_made_by(value, WK_NODE_LIST);
  return list && !value->name ? list : wk_made_by(value, WK_NODE_TUPLE);
}

/* Whether this is a new list, to which nothing else refers. */
static bool is_fresh(const wk_value *list) {
  const wk_value *root = wk_value_root(list);
  const wk_node *call = wk_made_by(root, WK_NODE_OPERATOR);
  if (!list || list->name || root->name) return false;
  return wk_made_by(root, WK_NODE_LIST) || (call && !call->op->schema->results[0].alias_sets);
}

static wk_fit worse(wk_fit a, wk_fit b) { return a > b ? a : b; }

/* `value` is NULL where only its type is known. */
static wk_fit fit(const wk_type *from, const wk_value *value, const wk_type *to, wk_leeway leeway);

static wk_fit fit_items(const wk_type *from, const wk_value *value, const wk_type *to, bool copy) {
  const wk_node *display = display_of(value);
  if (from->kind == WK_TYPE_LIST && !copy && !is_fresh(value)) return WK_FIT_NONE;
  wk_fit worst = WK_FIT_LOOSE;
  for (int i = 0; i < (display ? display->inputs.count : from->count); i++) {
    const wk_value *item = display ? display->inputs.at[i] : NULL;
    const wk_type *wanted = to->items[to->kind == WK_TYPE_TUPLE ? i : 0];
    worst = worse(worst, fit(item ? item->type : from->items[i], item, wanted, (wk_leeway){copy}));
  }
  return worst;
}

static wk_fit fit(const wk_type *from, const wk_value *value, const wk_type *to, wk_leeway leeway) {
  if (from == to) return WK_FIT_EXACT;
  if (wk_type_is_subtype(from, to)) return WK_FIT_LOOSE;
  if (from->kind == to->kind && wk_value_is_untyped(value)) return WK_FIT_LOOSE;
  bool converts = false;
  switch (to->kind) {
    case WK_TYPE_OPTIONAL:
      return worse(WK_FIT_LOOSE, fit(wk_without_none(from), value, to->items[0], leeway));
    case WK_TYPE_INT: converts = from->kind == WK_TYPE_BOOL; break;
    case WK_TYPE_FLOAT: converts = wk_type_is_numeric(from) && from->kind != WK_TYPE_COMPLEX; break;
    case WK_TYPE_TENSOR: converts = leeway.wrap && wk_type_is_numeric(from); break;
    case WK_TYPE_LIST:
      if (from->kind == WK_TYPE_LIST || from->kind == WK_TYPE_TUPLE)
        return fit_items(from, value, to, leeway.copy);
      converts = leeway.repeat > 0 && from == to->items[0];
      break;
    case WK_TYPE_TUPLE:
      if (from->kind == WK_TYPE_TUPLE && from->count == to->count)
        return fit_items(from, value, to, leeway.copy);
      break;
    default: break;
  }
  return converts ? WK_FIT_CONVERTED : WK_FIT_NONE;
}

wk_fit wk_value_fit(const wk_value *value, const wk_type *type, wk_leeway leeway) {
  return fit(value->type, value, type, leeway);
}

static wk_value *convert_optional(wk_compiler *c, wk_value *value, const wk_type *to,
                                  wk_leeway leeway) {
  if (!wk_value_is(value, WK_TYPE_OPTIONAL)) return wk_convert(c, value, to->items[0], leeway);
  wk_branch branch = wk_branch_begin(c, wk_emit_is_none(c, value));
  if (wk_branch_enter(c, &branch, true)) branch.result = wk_emit_constant(c, WK_NONE);
  if (wk_branch_enter(c, &branch, false)) {
    wk_value *present = wk_emit_refine(c, value, value->type->items[0]);
    branch.result = wk_convert(c, present, to->items[0], leeway);
  }
  return wk_branch_end(c, &branch);
}

static wk_value *copy_list(wk_compiler *c, wk_value *list, const wk_type *to) {
  wk_value *copy = wk_block_add_simple(c->block, WK_NODE_LIST, NULL, 0, to);
  wk_fold fold;
  if (!wk_fold_begin(c, &fold, WK_EMIT(c, "aten::len.t", list), NULL)) return NULL;
  wk_value *item = WK_EMIT(c, "aten::__getitem__.t", list, fold.index);
  WK_EMIT(c, "aten::append.t", copy, wk_convert(c, item, to->items[0], (wk_leeway){0}));
  wk_fold_end(c, &fold, NULL);
  return wk_emit_refine(c, copy, to); /* so that it does not pass for an empty display */
}

static wk_value *convert_items(wk_compiler *c, wk_value *value, const wk_type *to, int repeat) {
  const wk_node *display = display_of(value);
  if (!display && wk_value_is(value, WK_TYPE_LIST)) return copy_list(c, value, to);
  bool tuple = wk_value_is(value, WK_TYPE_TUPLE), to_tuple = to->kind == WK_TYPE_TUPLE;
  int count = display ? display->inputs.count : tuple ? value->type->count : repeat;
  wk_value **items = tuple ? wk_emit_unpack(c, value, count)
                           : wk_arena_alloc(c->arena, (size_t)count, sizeof(wk_value *));
  if (!items) return NULL;
  for (int i = 0; i < count; i++) {
    wk_value *item = tuple ? items[i] : display ? display->inputs.at[i] : value;
    items[i] = wk_convert(c, item, to->items[to_tuple ? i : 0], (wk_leeway){0});
  }
  return wk_block_add_simple(c->block, to_tuple ? WK_NODE_TUPLE : WK_NODE_LIST, items, count, to);
}

wk_value *wk_convert(wk_compiler *c, wk_value *value, const wk_type *type, wk_leeway leeway) {
  if (wk_failed()) return NULL;
  if (value->type->kind == type->kind && wk_value_is_untyped(value)) value->type = type;
  if (type->kind == WK_TYPE_ANY) wk_value_escapes(c, value);
  if (wk_type_is_subtype(value->type, type)) return value;
  switch (type->kind) {
    case WK_TYPE_OPTIONAL: return convert_optional(c, value, type, leeway);
    case WK_TYPE_INT: return WK_EMIT(c, "aten::Int", value);
    case WK_TYPE_FLOAT:
      if (wk_known_value(value).kind == WK_BOX_INT)
        return wk_emit_constant(c, wk_box_float(wk_unbox_real(wk_known_value(value))));
      return WK_EMIT(c, "aten::Float", value);
    case WK_TYPE_TENSOR: return value; /* the dispatcher wraps it */
    default: return convert_items(c, value, type, leeway.repeat);
  }
}

wk_value *wk_coerce(wk_compiler *c, wk_value *value, const wk_type *type, const char *what) {
  if (wk_failed()) return NULL;
  if (wk_value_fit(value, type, (wk_leeway){0}) == WK_FIT_NONE)
    return WK_REFUSE(c, "%s must be %s, not %s", what, type->text, value->type->text);
  return wk_convert(c, value, type, (wk_leeway){0});
}

const wk_type *wk_common_type(const wk_value *a, const wk_value *b) {
  const wk_type *candidates[] = {wk_type_join(a->type, b->type), a->type, b->type};
  for (int i = 0; i < WK_COUNT(candidates); i++)
    if (candidates[i] && wk_value_fit(a, candidates[i], (wk_leeway){0}) != WK_FIT_NONE &&
        wk_value_fit(b, candidates[i], (wk_leeway){0}) != WK_FIT_NONE)
      return candidates[i];
  return NULL;
}
