/* Local rewrites of what lowering and inlining leave behind. None touches arithmetic on tensors. */
#include "passes/passes.h"
#include "passes/rewrite.h"

static wk_node *producer(const wk_node *node) { return node->inputs.at[0]->producer; }

static bool forward(wk_rewriter *rewriter, wk_node *node, wk_value *value) {
  return wk_rewriter_replace(rewriter, node->outputs.at[0], value);
}

/* Kinds that may stand for one another at run time share a family. */
static wk_type_kind family(const wk_type *type) {
  if (type->kind >= WK_TYPE_BOOL && type->kind <= WK_TYPE_NUMBER) return WK_TYPE_NUMBER;
  if (type->kind == WK_TYPE_VARIABLE || type->kind == WK_TYPE_CLASS) return WK_TYPE_ANY;
  return type->kind == WK_TYPE_TUPLE ? WK_TYPE_LIST : type->kind;
}

static bool are_disjoint(const wk_type *a, const wk_type *b) {
  if (a->kind == WK_TYPE_OPTIONAL)
    return are_disjoint(wk_type_simple(WK_TYPE_NONE), b) && are_disjoint(a->items[0], b);
  if (b->kind == WK_TYPE_OPTIONAL) return are_disjoint(b, a);
  return family(a) != WK_TYPE_ANY && family(b) != WK_TYPE_ANY && family(a) != family(b);
}

static bool decide_type_test(wk_rewriter *rewriter, wk_node *node) {
  const wk_type *type = node->inputs.at[0]->type;
  bool always = wk_type_is_subtype(type, node->tested_type);
  if (!always && !are_disjoint(type, node->tested_type)) return false;
  return wk_rewriter_fold(rewriter, node, wk_box_bool(always));
}

static bool drop_needless_refinement(wk_rewriter *rewriter, wk_node *node) {
  wk_value *value = node->inputs.at[0];
  return wk_type_is_subtype(value->type, node->outputs.at[0]->type) &&
         forward(rewriter, node, value);
}

/* The items of a node's first input, if they are known for good. */
static const wk_values *known_items(const wk_rewriter *rewriter, const wk_node *node) {
  const wk_node *maker = producer(node);
  if (!maker) return NULL;
  bool frozen = maker->kind == WK_NODE_LIST && wk_rewriter_is_frozen(rewriter, node->inputs.at[0]);
  return frozen || maker->kind == WK_NODE_TUPLE ? &maker->inputs : NULL;
}

static bool unpack_known_items(wk_rewriter *rewriter, wk_node *node) {
  const wk_values *items = known_items(rewriter, node);
  return items && items->count == node->outputs.count &&
         wk_rewriter_replace_all(rewriter, node, items->at);
}

static bool count_known_items(wk_rewriter *rewriter, wk_node *node) {
  const wk_values *items = known_items(rewriter, node);
  return items && wk_rewriter_fold(rewriter, node, wk_box_int(items->count));
}

static bool pick_known_item(wk_rewriter *rewriter, wk_node *node) {
  const wk_values *items = known_items(rewriter, node);
  wk_box index = wk_value_constant(node->inputs.at[1]);
  if (!items || index.kind != WK_BOX_INT) return false;
  int64_t at = index.integer < 0 ? index.integer + items->count : index.integer;
  return at >= 0 && at < items->count && forward(rewriter, node, items->at[at]);
}

static bool read_fixed_attribute(wk_rewriter *rewriter, wk_node *node) {
  const wk_node *object = producer(node);
  int64_t slot = node->constant.integer;
  if (!object || object->kind != WK_NODE_OBJECT || object->tested_type != node->tested_type ||
      slot >= object->inputs.count)
    return false;
  wk_value *value = object->inputs.at[slot];
  return !(value->producer && value->producer->kind == WK_NODE_UNDEFINED) &&
         forward(rewriter, node, value);
}

/* x.shape[i] is x.size(i), and len(x.shape) is x.dim(), with no list made. Nothing may run between
 * the two nodes, since it could change either the list or the tensor. */
static bool ask_tensor_directly(wk_rewriter *rewriter, wk_node *node, const char *name) {
  const wk_node *size = producer(node), *previous = node->previous;
  while (previous && previous->kind == WK_NODE_CONSTANT) previous = previous->previous;
  if (previous != size || !wk_node_is_operator(size, "aten::size")) return false;
  wk_value *inputs[] = {size->inputs.at[0], node->inputs.at[node->inputs.count - 1]};
  wk_value *answer =
      wk_block_add_operator(node->parent, wk_op_find(name), inputs, node->inputs.count, NULL);
  return forward(rewriter, node, wk_rewriter_place(answer, node));
}

static bool size_from_shape(wk_rewriter *rewriter, wk_node *node) {
  return ask_tensor_directly(rewriter, node, "aten::size.int");
}

static bool rank_from_shape(wk_rewriter *rewriter, wk_node *node) {
  return ask_tensor_directly(rewriter, node, "aten::dim");
}

static bool drop_double_negation(wk_rewriter *rewriter, wk_node *node) {
  const wk_node *inner = producer(node);
  return wk_node_is_operator(inner, "aten::__not__") &&
         forward(rewriter, node, inner->inputs.at[0]);
}

static bool is_bool(const wk_value *value, bool wanted) {
  wk_box constant = wk_value_constant(value);
  return constant.kind == WK_BOX_BOOL && constant.boolean == wanted;
}

/* Works on the node in place, and leaves it for the removal of dead code. */
static bool simplify_branches(wk_rewriter *rewriter, wk_node *node) {
  if (wk_node_is_operator(producer(node), "aten::__not__")) {
    wk_block *first = node->blocks[0];
    node->inputs.at[0] = producer(node)->inputs.at[0];
    node->blocks[0] = node->blocks[1];
    node->blocks[1] = first;
  }
  for (int i = 0; i < node->outputs.count; i++) {
    wk_value *when_true = node->blocks[0]->outputs.at[i];
    wk_value *when_false = node->blocks[1]->outputs.at[i];
    if (when_true == when_false)
      wk_rewriter_replace(rewriter, node->outputs.at[i], when_true);
    else if (is_bool(when_true, true) && is_bool(when_false, false))
      wk_rewriter_replace(rewriter, node->outputs.at[i], node->inputs.at[0]);
  }
  return false;
}

bool wk_pass_peephole(wk_graph *graph) {
  static const wk_rewrite_rule rules[] = {
      {WK_NODE_IS_INSTANCE, NULL, decide_type_test},
      {WK_NODE_REFINE, NULL, drop_needless_refinement},
      {WK_NODE_UNPACK, NULL, unpack_known_items},
      {WK_NODE_GET_ATTRIBUTE, NULL, read_fixed_attribute},
      {WK_NODE_OPERATOR, "aten::len.t", count_known_items},
      {WK_NODE_OPERATOR, "aten::len.t", rank_from_shape},
      {WK_NODE_OPERATOR, "aten::__getitem__.t", pick_known_item},
      {WK_NODE_OPERATOR, "aten::__getitem__.t", size_from_shape},
      {WK_NODE_OPERATOR, "prim::TupleIndex", pick_known_item},
      {WK_NODE_OPERATOR, "aten::__not__", drop_double_negation},
      {WK_NODE_IF, NULL, simplify_branches},
  };
  return wk_graph_rewrite(graph, rules, WK_COUNT(rules));
}
