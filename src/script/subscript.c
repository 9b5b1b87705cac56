/* Indexing. As in PyTorch, a tensor's ints, slices, None and `...` make a view, and then the
 * tensors and lists among the indices pick from that view, all at once. A 0-d tensor of integers
 * counts as an int, which only a run can tell. */
#include "script/compiler.h"

typedef struct tensor_index {
  wk_syntax_kind kind; /* a slice, an ellipsis, or else an expression */
  wk_value *values[3];
} tensor_index;

static bool lower_bounds(wk_compiler *c, const wk_syntax *slice, wk_value *bounds[3]) {
  const wk_type *bound = wk_type_optional(wk_type_simple(WK_TYPE_INT));
  int i = 0;
  for (const wk_syntax *item = slice->items; item; item = item->next, i++) {
    bounds[i] = wk_lower_expression(c, item);
    if (wk_value_is(bounds[i], WK_TYPE_TENSOR)) bounds[i] = WK_EMIT(c, "aten::Int", bounds[i]);
    bounds[i] = wk_coerce(c, bounds[i], bound, "the bound of a slice");
  }
  if (wk_value_is(bounds[2], WK_TYPE_NONE)) bounds[2] = wk_emit_int(c, 1);
  return !wk_failed();
}

static wk_value *emit_tensor_from_list(wk_compiler *c, wk_value *list) {
  const wk_type *element = list->type;
  while (element->count > 0) element = element->items[0];
  wk_value *dtype = wk_emit_int(c, element->kind == WK_TYPE_BOOL ? WK_BOOL : WK_INT64);
  if (element->kind != WK_TYPE_BOOL && element->kind != WK_TYPE_INT && element->kind != WK_TYPE_ANY)
    return WK_REFUSE(c, "a tensor cannot be indexed by %s", list->type->text);
  return wk_emit_call(c, "aten::tensor", WK_WITH_DTYPE(list, dtype));
}

static void lower_index(wk_compiler *c, const wk_syntax *node, tensor_index *index) {
  index->kind = node->kind;
  if (node->kind == WK_SYNTAX_ELLIPSIS) return;
  if (node->kind == WK_SYNTAX_SLICE) {
    lower_bounds(c, node, index->values);
    return;
  }
  wk_value *value = wk_lower_expression(c, node);
  if (wk_value_is(value, WK_TYPE_LIST) ||
      (wk_value_is(value, WK_TYPE_TUPLE) && node->kind == WK_SYNTAX_TUPLE))
    value = emit_tensor_from_list(c, value);
  index->values[0] = value;
  if (value && !wk_value_is(value, WK_TYPE_INT) && !wk_value_is(value, WK_TYPE_NONE) &&
      !wk_value_is(value, WK_TYPE_TENSOR))
    wk_script_fail(node->source, "a tensor cannot be indexed by %s", value->type->text);
}

static bool holds(const tensor_index *index, wk_type_kind kind) {
  return index->kind != WK_SYNTAX_SLICE && wk_value_is(index->values[0], kind);
}

static wk_value *emit_is_mask(wk_compiler *c, wk_value *tensor) {
  wk_value *dtype = WK_EMIT(c, "prim::dtype", tensor);
  wk_value *is_bool = wk_emit_binary(c, "==", dtype, wk_emit_int(c, WK_BOOL));
  wk_value *is_byte = wk_emit_binary(c, "==", dtype, wk_emit_int(c, WK_UINT8));
  return wk_emit_binary(c, "|", is_bool, is_byte);
}

/* The dimensions that an index uses up: all of its own for a mask, and otherwise one or none. */
static wk_value *emit_span(wk_compiler *c, const tensor_index *index) {
  if (!holds(index, WK_TYPE_TENSOR)) return wk_emit_int(c, !holds(index, WK_TYPE_NONE));
  wk_branch branch = wk_branch_begin(c, emit_is_mask(c, index->values[0]));
  if (wk_branch_enter(c, &branch, true)) branch.result = WK_EMIT(c, "aten::dim", index->values[0]);
  if (wk_branch_enter(c, &branch, false)) branch.result = wk_emit_int(c, 1);
  return wk_branch_end(c, &branch);
}

/* How many dimensions `...` stands for, at `dim` of `view` and before the indices in `rest`. */
static wk_value *emit_ellipsis_span(wk_compiler *c, wk_value *view, wk_value *dim,
                                    const tensor_index *rest, int count) {
  wk_value *span = wk_emit_binary(c, "-", WK_EMIT(c, "aten::dim", view), dim);
  for (int i = 0; i < count; i++) {
    if (rest[i].kind == WK_SYNTAX_ELLIPSIS) return WK_REFUSE(c, "an index can have only one '...'");
    span = wk_emit_binary(c, "-", span, emit_span(c, &rest[i]));
  }
  wk_emit_check(c, wk_emit_binary(c, ">=", span, wk_emit_int(c, 0)),
                "too many indices for the tensor");
  return span;
}

/* Selects by a tensor that counts as an int, and leaves any other in the key. Returns the view, and
 * moves `dim` past what the index keeps. */
static wk_value *apply_tensor_index(wk_compiler *c, wk_place *place, wk_value *view, wk_value **dim,
                                    const tensor_index *index) {
  wk_value *tensor = index->values[0];
  wk_value *has_dims = wk_emit_binary(c, ">", WK_EMIT(c, "aten::dim", tensor), wk_emit_int(c, 0));
  wk_value *picks = wk_emit_binary(c, "|", has_dims, emit_is_mask(c, tensor));
  /* aten::index refuses the dtypes that are not integers. */
  picks = wk_emit_binary(c, "|", picks, WK_EMIT(c, "aten::is_floating_point", tensor));
  place->picks = place->picks ? wk_emit_binary(c, "|", place->picks, picks) : picks;
  wk_branch branch = wk_branch_begin(c, picks);
  if (wk_branch_enter(c, &branch, true)) {
    WK_EMIT(c, "aten::append.t", place->key, tensor);
    branch.result = view;
  }
  if (wk_branch_enter(c, &branch, false))
    branch.result = WK_EMIT(c, "aten::select.int", view, *dim, WK_EMIT(c, "aten::Int", tensor));
  view = wk_branch_end(c, &branch);
  wk_value *kept = wk_emit_binary(c, "*", emit_span(c, index), WK_EMIT(c, "aten::Int", picks));
  *dim = wk_emit_binary(c, "+", *dim, kept);
  return view;
}

static void apply_indices(wk_compiler *c, wk_place *place, const tensor_index *indices, int count) {
  int last_tensor = count - 1;
  while (last_tensor >= 0 && !holds(&indices[last_tensor], WK_TYPE_TENSOR)) last_tensor--;
  if (last_tensor >= 0) {
    const wk_type *type = wk_type_list(wk_type_optional(wk_type_simple(WK_TYPE_TENSOR)));
    place->key = wk_block_add_simple(c->block, WK_NODE_LIST, NULL, 0, type);
    if (place->key) place->key->name = "indices";
  }
  wk_value *view = place->container, *dim = wk_emit_int(c, 0);
  for (int i = 0; i < count && !wk_failed(); i++) {
    const tensor_index *index = &indices[i];
    wk_value *const *values = index->values, *kept = wk_emit_int(c, 1);
    if (holds(index, WK_TYPE_INT)) {
      view = WK_EMIT(c, "aten::select.int", view, dim, values[0]);
      continue;
    }
    if (holds(index, WK_TYPE_TENSOR)) {
      view = apply_tensor_index(c, place, view, &dim, index);
      continue;
    }
    if (index->kind == WK_SYNTAX_SLICE)
      view = WK_EMIT(c, "aten::slice.Tensor", view, dim, values[0], values[1], values[2]);
    else if (index->kind == WK_SYNTAX_ELLIPSIS)
      kept = emit_ellipsis_span(c, view, dim, index + 1, count - i - 1);
    else
      view = WK_EMIT(c, "aten::unsqueeze", view, dim);
    if (i < last_tensor) {
      wk_value *none = wk_emit_list(c, WK_OPERANDS(wk_emit_constant(c, WK_NONE)));
      WK_EMIT(c, "aten::extend.t", place->key, wk_emit_binary(c, "*", none, kept));
    }
    if (i + 1 < count) dim = wk_emit_binary(c, "+", dim, kept);
  }
  place->container = view;
}

static void lower_tensor_place(wk_compiler *c, const wk_syntax *node, wk_place *place) {
  const wk_syntax *item = node->kind == WK_SYNTAX_TUPLE ? node->items : node;
  int count = wk_syntax_count(item);
  tensor_index *indices = wk_arena_alloc(c->arena, (size_t)count, sizeof *indices);
  for (int i = 0; i < count && !wk_failed(); i++, item = item->next)
    lower_index(c, item, &indices[i]);
  if (!wk_failed()) apply_indices(c, place, indices, count);
}

bool wk_lower_place(wk_compiler *c, const wk_syntax *subscript, wk_place *place) {
  *place = (wk_place){wk_lower_expression(c, subscript->left)};
  if (!place->container) return false;
  wk_type_kind kind = place->container->type->kind;
  if (kind == WK_TYPE_TENSOR) {
    lower_tensor_place(c, subscript->right, place);
  } else if (wk_value_is_object(c, place->container)) {
    place->key = wk_lower_expression(c, subscript->right);
  } else if (kind != WK_TYPE_STRING && (kind < WK_TYPE_LIST || kind > WK_TYPE_DICT)) {
    wk_script_fail(subscript->source, "%s cannot be indexed", place->container->type->text);
  } else if (subscript->right->kind == WK_SYNTAX_SLICE) {
    lower_bounds(c, subscript->right, place->bounds);
  } else {
    place->key = wk_lower_expression(c, subscript->right);
    if (kind != WK_TYPE_DICT && wk_value_is(place->key, WK_TYPE_TENSOR))
      place->key = WK_EMIT(c, "aten::Int", place->key);
  }
  return !wk_failed();
}

/* A constant bound of a slice over `count` items; -1 if it is not constant. */
static int known_bound(const wk_value *bound, int count, int absent) {
  wk_box known = wk_known_value(bound);
  if (known.kind != WK_BOX_INT) return wk_box_is_none(known) ? absent : -1;
  return (int)(known.integer < 0 ? wk_max(known.integer + count, 0) : wk_min(known.integer, count));
}

/* NULL, with no error, unless the index is constant. Otherwise a tuple is read as a list. */
static wk_value *load_from_tuple(wk_compiler *c, const wk_place *place) {
  int count = place->container->type->count;
  wk_value **items = wk_emit_unpack(c, place->container, count);
  if (!items) return NULL;
  if (place->key) {
    wk_box key = wk_known_value(place->key);
    if (key.kind != WK_BOX_INT) return NULL;
    if (key.integer < -count || key.integer >= count)
      return WK_REFUSE(c, "index %lld is out of range for %s", (long long)key.integer,
                       place->container->type->text);
    return items[key.integer + (key.integer < 0 ? count : 0)];
  }
  int start = known_bound(place->bounds[0], count, 0),
      stop = known_bound(place->bounds[1], count, count);
  if (start < 0 || stop < 0 || !wk_box_same(wk_known_value(place->bounds[2]), wk_box_int(1)))
    return NULL;
  return wk_emit_tuple(c, items + start, (int)wk_max(stop - start, 0));
}

static wk_value *load_from_tensor(wk_compiler *c, const wk_place *place) {
  if (!place->key) return place->container;
  wk_branch branch = wk_branch_begin(c, place->picks);
  if (wk_branch_enter(c, &branch, true))
    branch.result = WK_EMIT(c, "aten::index.Tensor", place->container, place->key);
  if (wk_branch_enter(c, &branch, false)) branch.result = place->container;
  return wk_branch_end(c, &branch);
}

wk_value *wk_place_load(wk_compiler *c, const wk_place *place) {
  wk_value *container = place->container, *const *bounds = place->bounds;
  if (wk_value_is(container, WK_TYPE_TENSOR)) return load_from_tensor(c, place);
  if (wk_value_is_object(c, container)) return wk_emit_submodule(c, container, place->key);
  wk_value *member = wk_value_is(container, WK_TYPE_TUPLE) ? load_from_tuple(c, place) : NULL;
  if (member) return member;
  return place->key ? WK_EMIT(c, "aten::__getitem__", container, place->key)
                    : WK_EMIT(c, "aten::slice", container, bounds[0], bounds[1], bounds[2]);
}

/* PyTorch lets the value have more dimensions than the place, if the extra ones have size 1. */
static wk_value *emit_without_leading_ones(wk_compiler *c, wk_value *value, wk_value *view) {
  wk_value *rank = WK_EMIT(c, "aten::dim", value);
  wk_fold fold;
  if (!wk_fold_begin(c, &fold, wk_emit_binary(c, "-", rank, WK_EMIT(c, "aten::dim", view)), value))
    return NULL;
  return wk_fold_end(c, &fold,
                     WK_EMIT(c, "aten::squeeze.dim", fold.accumulator, wk_emit_int(c, 0)));
}

static void store_in_view(wk_compiler *c, wk_value *view, wk_value *value) {
  if (wk_type_is_numeric(value->type))
    WK_EMIT(c, "aten::fill_.Scalar", view, value);
  else
    WK_EMIT(c, "aten::copy_.default", view, emit_without_leading_ones(c, value, view));
}

static void store_in_picked(wk_compiler *c, wk_value *view, wk_value *key, wk_value *value) {
  if (wk_type_is_numeric(value->type))
    value = wk_emit_call(c, "aten::scalar_tensor",
                         WK_WITH_DTYPE(value, WK_EMIT(c, "prim::dtype", view)));
  WK_EMIT(c, "aten::index_put_", view, key, value);
}

static void store_in_tensor(wk_compiler *c, const wk_place *place, wk_value *value) {
  wk_value *view = place->container;
  if (value == view) return; /* x[i] += y, which has already written the view */
  if (!wk_type_is_numeric(value->type) && !wk_value_is(value, WK_TYPE_TENSOR)) {
    wk_script_fail(c->graph->source, "cannot assign %s to part of a tensor", value->type->text);
  } else if (place->key) {
    wk_branch branch = wk_branch_begin(c, place->picks);
    if (wk_branch_enter(c, &branch, true)) store_in_picked(c, view, place->key, value);
    if (wk_branch_enter(c, &branch, false)) store_in_view(c, view, value);
    wk_branch_end(c, &branch);
  } else {
    store_in_view(c, view, value);
  }
}

void wk_place_store(wk_compiler *c, const wk_place *place, wk_value *value) {
  if (wk_failed()) return;
  wk_value *container = place->container;
  if (wk_value_is(container, WK_TYPE_TENSOR)) {
    store_in_tensor(c, place, value);
  } else if (!place->key) {
    wk_script_fail(c->graph->source, "only a slice of a tensor can be assigned to");
  } else if (wk_value_is(container, WK_TYPE_LIST) || wk_value_is(container, WK_TYPE_DICT)) {
    WK_EMIT(c, "aten::_set_item", container, place->key, value);
  } else {
    wk_script_fail(c->graph->source, "%s cannot be changed", container->type->text);
  }
}
