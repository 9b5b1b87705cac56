/* What loops run over, as a length and a way to compute the item at an index; and comprehensions.
 * The length is read once, so a loop does not see items that its body appends. */
#include "script/compiler.h"

static wk_iterable *new_iterable(wk_compiler *c, wk_iterable iterable) {
  return wk_failed() ? NULL : wk_arena_copy(c->arena, &iterable, sizeof iterable);
}

/* `values` are the start and the step, or NULL for range(n). */
static wk_value *range_item(wk_compiler *c, const wk_iterable *self, wk_value *index) {
  if (!self->values[0]) return index;
  return WK_EMIT(c, "aten::__derive_index", index, self->values[0], self->values[1]);
}

static wk_value *list_item(wk_compiler *c, const wk_iterable *self, wk_value *index) {
  return WK_EMIT(c, "aten::__getitem__", self->values[0], index);
}

static wk_value *tensor_item(wk_compiler *c, const wk_iterable *self, wk_value *index) {
  return WK_EMIT(c, "aten::select.int", self->values[0], wk_emit_int(c, 0), index);
}

static wk_value *zip_item(wk_compiler *c, const wk_iterable *self, wk_value *index) {
  wk_value *items[WK_MAX_ARGUMENTS];
  int count = 0;
  for (const wk_iterable *part = self->parts; part; part = part->next)
    items[count++] = part->item(c, part, index);
  return wk_emit_tuple(c, items, count);
}

/* `values[0]` is the last index. */
static wk_value *reversed_item(wk_compiler *c, const wk_iterable *self, wk_value *index) {
  return self->parts->item(c, self->parts, wk_emit_binary(c, "-", self->values[0], index));
}

static wk_value *lower_int(wk_compiler *c, const wk_syntax *node) {
  return wk_coerce(c, wk_lower_expression(c, node), wk_type_simple(WK_TYPE_INT), "a count");
}

static wk_iterable *lower_range(wk_compiler *c, const wk_syntax *arguments) {
  wk_value *start = arguments->next ? lower_int(c, arguments) : NULL;
  const wk_syntax *last = arguments->next ? arguments->next : arguments;
  wk_value *stop = lower_int(c, last);
  wk_value *step = last->next ? lower_int(c, last->next) : wk_emit_int(c, 1);
  wk_value *length =
      WK_EMIT(c, "aten::__range_length", start ? start : wk_emit_int(c, 0), stop, step);
  return new_iterable(c, (wk_iterable){length, range_item, {start, step}});
}

static void check_same_lengths(wk_compiler *c, const wk_iterable *parts, const wk_syntax *strict) {
  wk_branch branch = wk_branch_begin(c, wk_lower_condition(c, strict));
  if (wk_branch_enter(c, &branch, true))
    for (const wk_iterable *part = parts->next; part; part = part->next)
      wk_emit_check(c, wk_emit_binary(c, "==", parts->length, part->length),
                    "the arguments of zip() differ in length");
  wk_branch_enter(c, &branch, false);
  wk_branch_end(c, &branch);
}

static wk_iterable *lower_zip(wk_compiler *c, const wk_syntax *arguments) {
  wk_iterable zip = {.item = zip_item}, **end = &zip.parts;
  for (const wk_syntax *node = arguments; node; node = node->next) {
    if (zip.parts && node->kind == WK_SYNTAX_KEYWORD && wk_same_text(node->text, "strict")) {
      check_same_lengths(c, zip.parts, node->left);
      continue;
    }
    wk_iterable *part = *end = wk_lower_iterable(c, node);
    if (!part) return NULL;
    zip.length = zip.length ? WK_EMIT(c, "prim::min.int", zip.length, part->length) : part->length;
    end = &part->next;
  }
  return new_iterable(c, zip);
}

static wk_iterable *lower_enumerate(wk_compiler *c, const wk_syntax *arguments) {
  wk_iterable *items = wk_lower_iterable(c, arguments);
  const wk_syntax *start = arguments->next;
  if (start && start->kind == WK_SYNTAX_KEYWORD && wk_same_text(start->text, "start"))
    start = start->left;
  wk_value *first = start ? lower_int(c, start) : NULL;
  wk_iterable *counter =
      new_iterable(c, (wk_iterable){NULL, range_item, {first, wk_emit_int(c, 1)}, .next = items});
  return counter ? new_iterable(c, (wk_iterable){items->length, zip_item, .parts = counter}) : NULL;
}

static wk_iterable *lower_reversed(wk_compiler *c, const wk_syntax *arguments) {
  wk_iterable *items = wk_lower_iterable(c, arguments);
  if (!items) return NULL;
  wk_value *last = wk_emit_binary(c, "-", items->length, wk_emit_int(c, 1));
  return new_iterable(c, (wk_iterable){items->length, reversed_item, {last}, items});
}

typedef struct iterator {
  const char *name;
  wk_iterable *(*lower)(wk_compiler *c, const wk_syntax *arguments);
  int most; /* arguments */
} iterator;

static const iterator *find_iterator(const char *path) {
  static const iterator iterators[] = {{"range", lower_range, 3},
                                       {"zip", lower_zip, WK_MAX_ARGUMENTS},
                                       {"enumerate", lower_enumerate, 2},
                                       {"reversed", lower_reversed, 1}};
  for (int i = 0; i < WK_COUNT(iterators); i++)
    if (wk_same_text(path, iterators[i].name)) return &iterators[i];
  return NULL;
}

bool wk_path_is_iterator(const char *path) { return find_iterator(path) != NULL; }

static wk_iterable *iterate_over(wk_compiler *c, wk_value *value) {
  if (wk_value_is(value, WK_TYPE_TUPLE))
    value = wk_emit_list(c, wk_emit_unpack(c, value, value->type->count), value->type->count);
  if (wk_value_is(value, WK_TYPE_DICT)) value = WK_EMIT(c, "aten::keys", value);
  if (!value) return NULL;
  if (wk_value_is_untyped(value))
    return WK_REFUSE(c, "nothing has given this empty list a type: annotate it");
  if (wk_value_is(value, WK_TYPE_TENSOR)) {
    wk_value *rows = WK_EMIT(c, "aten::size.int", value, wk_emit_int(c, 0));
    return new_iterable(c, (wk_iterable){rows, tensor_item, {value}});
  }
  if (!wk_value_is(value, WK_TYPE_LIST) && !wk_value_is(value, WK_TYPE_STRING))
    return WK_REFUSE(c, "cannot iterate over %s", value->type->text);
  return new_iterable(c, (wk_iterable){WK_EMIT(c, "aten::len", value), list_item, {value}});
}

static wk_iterable *lower_by_kind(wk_compiler *c, const wk_syntax *node) {
  wk_reference callee;
  bool named = node->kind == WK_SYNTAX_CALL && wk_compiler_resolve(c, node->left, &callee);
  const iterator *known = named ? find_iterator(callee.path) : NULL;
  if (!known) return iterate_over(c, wk_lower_expression(c, node));
  int count = wk_syntax_count(node->items);
  if (count == 0 || count > known->most)
    return WK_REFUSE(c, "%s() cannot take %d argument(s)", known->name, count);
  return known->lower(c, node->items);
}

wk_iterable *wk_lower_iterable(wk_compiler *c, const wk_syntax *node) {
  wk_source outer;
  if (!wk_compiler_enter(c, node, &outer)) return NULL;
  wk_iterable *iterable = lower_by_kind(c, node);
  wk_compiler_leave(c, outer);
  return iterable;
}

/* A list that was filled by appending, which must not pass for an empty display. */
static wk_value *finish_list(wk_compiler *c, wk_value *list) {
  return wk_failed() ? NULL : wk_emit_refine(c, list, list->type);
}

wk_value *wk_lower_collection(wk_compiler *c, const wk_syntax *node) {
  if (node->kind == WK_SYNTAX_COMPREHENSION && node->left->kind != WK_SYNTAX_PAIR)
    return wk_lower_expression(c, node);
  wk_iterable *iterable = wk_lower_iterable(c, node);
  if (!iterable) return NULL;
  if (iterable->item == list_item) return WK_EMIT(c, "aten::list", iterable->values[0]);
  wk_value *list = wk_emit_list(c, NULL, 0);
  wk_fold fold;
  if (!wk_fold_begin(c, &fold, iterable->length, NULL)) return NULL;
  WK_EMIT(c, "aten::append.t", list, iterable->item(c, iterable, fold.index));
  wk_fold_end(c, &fold, NULL);
  return finish_list(c, list);
}

static void lower_clauses(wk_compiler *c, const wk_syntax *clause, const wk_syntax *element,
                          wk_value *list) {
  wk_source outer;
  if (!wk_compiler_enter(c, clause ? clause : element, &outer)) return;
  const wk_variable *variables = c->path.variables;
  if (!clause) {
    WK_EMIT(c, "aten::append.t", list, wk_lower_expression(c, element));
  } else if (clause->kind == WK_SYNTAX_IF) {
    wk_branch branch = wk_branch_begin(c, wk_lower_condition(c, clause->test));
    if (wk_branch_enter(c, &branch, true)) lower_clauses(c, clause->next, element, list);
    wk_branch_enter(c, &branch, false);
    wk_branch_end(c, &branch);
  } else {
    wk_iterable *iterable = wk_lower_iterable(c, clause->right);
    wk_fold fold;
    if (iterable && wk_fold_begin(c, &fold, iterable->length, NULL)) {
      wk_lower_assignment(c, clause->left, iterable->item(c, iterable, fold.index));
      lower_clauses(c, clause->next, element, list);
      wk_fold_end(c, &fold, NULL);
    }
  }
  c->path.variables = variables;
  wk_compiler_leave(c, outer);
}

wk_value *wk_lower_comprehension(wk_compiler *c, const wk_syntax *node) {
  wk_value *list = wk_emit_list(c, NULL, 0);
  lower_clauses(c, node->items, node->left, list);
  list = finish_list(c, list);
  return node->left->kind == WK_SYNTAX_PAIR ? WK_EMIT(c, "aten::dict", list) : list;
}
