/* Small pieces of graph, appended to the compiler's current block. */
#include "base/limits.h"
#include "script/compiler.h"

static bool can_change(wk_box constant) {
  if (constant.kind != WK_BOX_TUPLE) return wk_box_children(constant) != NULL;
  for (int i = 0; i < constant.list->count; i++)
    if (!wk_check_stack("values") || can_change(constant.list->at[i])) return true;
  return false;
}

wk_value *wk_block_add_unshared(wk_block *block, wk_box constant, const wk_type *type) {
  wk_value *value = wk_block_add_constant(block, constant, type);
  if (!value || !can_change(constant)) return value;
  return wk_block_add_operator(block, wk_op_find("wick::unshared"), &value, 1, value->type);
}

wk_value *wk_block_add_tuple(wk_block *block, wk_arena *scratch, wk_value *const *items,
                             int count) {
  const wk_type **types = wk_arena_alloc(scratch, (size_t)count, sizeof(wk_type *));
  if (wk_failed()) return NULL;
  for (int i = 0; i < count; i++) types[i] = items[i]->type;
  return wk_block_add_simple(block, WK_NODE_TUPLE, items, count, wk_type_tuple(types, count));
}

wk_value *wk_block_add_function_call(wk_block *block, const wk_global *function,
                                     wk_value *const *inputs) {
  const wk_schema *signature = function->signature;
  wk_box callee = wk_box_object(WK_BOX_CALLABLE, function->graph);
  if (wk_failed() || !wk_graph_hold(block->graph, callee)) return NULL;
  wk_value *result = wk_block_add_simple(block, WK_NODE_CALL, inputs, signature->parameter_count,
                                         signature->result_type);
  if (result) result->producer->constant = callee;
  return result;
}

bool wk_compiler_enter(wk_compiler *c, const wk_syntax *node, wk_source *outer) {
  if (wk_failed()) return false;
  if (!wk_script_may_nest(node->source, c->depth, WK_MAX_BLOCK_NESTING)) return false;
  if (c->graph->value_count > WK_MAX_FUNCTION_VALUES)
    return wk_script_fail(node->source, "'%s' is too large to compile: the limit is %d values",
                          c->function->name, WK_MAX_FUNCTION_VALUES);
  *outer = c->graph->source;
  c->graph->source = node->source;
  c->depth++;
  return true;
}

void wk_compiler_leave(wk_compiler *c, wk_source outer) {
  c->graph->source = outer;
  c->depth--;
}

wk_value *wk_emit_constant(wk_compiler *c, wk_box constant) {
  return wk_box_ok(constant) ? wk_block_add_constant(c->block, constant, NULL) : NULL;
}

wk_value *wk_emit_int(wk_compiler *c, int64_t value) {
  return wk_emit_constant(c, wk_box_int(value));
}

wk_value *wk_emit_bool(wk_compiler *c, bool value) {
  return wk_emit_constant(c, wk_box_bool(value));
}

wk_value *wk_emit_string(wk_compiler *c, const char *text) {
  return wk_emit_constant(c, wk_box_string(text, strlen(text)));
}

wk_value *wk_emit_undefined(wk_compiler *c, const wk_type *type) {
  return wk_block_add_simple(c->block, WK_NODE_UNDEFINED, NULL, 0, type);
}

wk_value *wk_emit_refine(wk_compiler *c, wk_value *value, const wk_type *type) {
  return wk_block_add_simple(c->block, WK_NODE_REFINE, &value, 1, type);
}

static bool types_overlap(const wk_type *a, const wk_type *b) {
  if (a->kind == WK_TYPE_OPTIONAL && types_overlap(a->items[0], b)) return true;
  return wk_type_is_subtype(a, b) || wk_type_is_subtype(b, a);
}

wk_value *wk_emit_is_instance(wk_compiler *c, wk_value *value, const wk_type *type) {
  if (!value || !type) return NULL;
  if (wk_type_is_subtype(value->type, type)) return wk_emit_bool(c, true);
  if (!types_overlap(value->type, type)) return wk_emit_bool(c, false);
  if (wk_box_ok(wk_known_value(value)))
    return wk_emit_bool(c, wk_type_admits(type, wk_known_value(value)));
  wk_value *test =
      wk_block_add_simple(c->block, WK_NODE_IS_INSTANCE, &value, 1, wk_type_simple(WK_TYPE_BOOL));
  if (test) test->producer->tested_type = type;
  return test;
}

wk_value *wk_emit_is_none(wk_compiler *c, wk_value *value) {
  return wk_emit_is_instance(c, value, wk_type_simple(WK_TYPE_NONE));
}

wk_value *wk_emit_not(wk_compiler *c, wk_value *test) {
  wk_box known = wk_known_value(test);
  return wk_box_ok(known) ? wk_emit_bool(c, !known.boolean) : WK_EMIT(c, "aten::__not__", test);
}

wk_value *wk_emit_tuple(wk_compiler *c, wk_value *const *items, int count) {
  return wk_block_add_tuple(c->block, c->arena, items, count);
}

wk_value *wk_emit_list(wk_compiler *c, wk_value *const *items, int count) {
  wk_value **converted = wk_arena_alloc(c->arena, (size_t)count, sizeof(wk_value *));
  if (wk_failed()) return NULL;
  const wk_type *element = count > 0 ? items[0]->type : wk_type_simple(WK_TYPE_ANY);
  for (int i = 1; i < count; i++) {
    const wk_type *joined = wk_type_join(element, items[i]->type);
    if (!joined)
      return WK_REFUSE(c, "a list cannot hold both %s and %s", element->text, items[i]->type->text);
    element = joined;
  }
  for (int i = 0; i < count; i++) converted[i] = wk_coerce(c, items[i], element, "each item");
  return wk_block_add_simple(c->block, WK_NODE_LIST, converted, count, wk_type_list(element));
}

wk_value **wk_emit_unpack(wk_compiler *c, wk_value *sequence, int count) {
  wk_value **items = wk_arena_alloc(c->arena, (size_t)count, sizeof(wk_value *));
  if (wk_failed()) return NULL;
  const wk_type *type = sequence->type;
  bool tuple = type->kind == WK_TYPE_TUPLE;
  if (tuple ? type->count != count : type->kind != WK_TYPE_LIST)
    return WK_REFUSE(c, "cannot unpack %s into %d values", type->text, count);

  const wk_node *built = wk_made_by(sequence, WK_NODE_TUPLE);
  wk_node *node = built ? NULL : wk_block_add_node(c->block, WK_NODE_UNPACK, &sequence, 1);
  for (int i = 0; i < count; i++)
    items[i] = built ? built->inputs.at[i] : wk_node_add_output(node, type->items[tuple ? i : 0]);
  return wk_failed() ? NULL : items;
}

void wk_emit_raise(wk_compiler *c, wk_value *message) {
  wk_block_add_node(c->block, WK_NODE_RAISE, &message, 1);
}

void wk_emit_check(wk_compiler *c, wk_value *test, const char *message) {
  wk_branch branch = wk_branch_begin(c, test);
  wk_branch_enter(c, &branch, true);
  if (wk_branch_enter(c, &branch, false)) wk_emit_raise(c, wk_emit_string(c, message));
  wk_branch_end(c, &branch);
}

void wk_emit_reverse_if(wk_compiler *c, wk_value *list, wk_value *test) {
  wk_branch branch = wk_branch_begin(c, test);
  if (wk_branch_enter(c, &branch, true)) WK_EMIT(c, "aten::reverse.t", list);
  wk_branch_enter(c, &branch, false);
  wk_branch_end(c, &branch);
}

bool wk_fold_begin(wk_compiler *c, wk_fold *fold, wk_value *count, wk_value *initial) {
  wk_value *inputs[] = {count, wk_emit_bool(c, true), initial};
  if (wk_failed()) return false;
  *fold = (wk_fold){wk_block_add_node(c->block, WK_NODE_LOOP, inputs, initial ? 3 : 2)};
  if (!fold->node) return false;
  c->block = fold->node->blocks[0];
  fold->index = wk_block_add_input(c->block, wk_type_simple(WK_TYPE_INT), NULL);
  if (initial) fold->accumulator = wk_block_add_input(c->block, initial->type, NULL);
  return !wk_failed();
}

wk_value *wk_fold_end(wk_compiler *c, wk_fold *fold, wk_value *next) {
  const wk_type *type = fold->accumulator ? fold->accumulator->type : NULL;
  wk_block_add_output(c->block, fold->node->inputs.at[1]);
  if (type) wk_block_add_output(c->block, wk_coerce(c, next, type, "the running result"));
  c->block = fold->node->parent;
  return type && !wk_failed() ? wk_node_add_output(fold->node, type) : NULL;
}
