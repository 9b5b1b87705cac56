/* Constant propagation. It makes no tensor, and a list only where nothing can change it. */
#include <string.h>

#include "base/error.h"
#include "dispatch/effect.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

enum { MAX_ITEMS = 64 }; /* of a folded list, and arguments of a folded call */

static bool is_scalar(wk_box value) { return wk_box_ok(value) && value.kind <= WK_BOX_STRING; }

/* A scalar, or a short list of them. */
static bool is_plain(wk_box value) {
  if (!wk_box_is_sequence(value)) return is_scalar(value);
  for (int i = 0; i < value.list->count; i++)
    if (i == MAX_ITEMS || !is_scalar(value.list->at[i])) return false;
  return true;
}

static bool read_constants(const wk_node *node, wk_box constants[MAX_ITEMS]) {
  if (node->inputs.count > MAX_ITEMS) return false;
  for (int i = 0; i < node->inputs.count; i++) {
    constants[i] = wk_value_constant(node->inputs.at[i]);
    if (!is_plain(constants[i])) return false;
  }
  return true;
}

static bool fold_if_plain(wk_rewriter *rewriter, wk_node *node, wk_box value) {
  if (value.kind == WK_BOX_LIST && !wk_rewriter_is_frozen(rewriter, node->outputs.at[0]))
    return false;
  return is_plain(value) && wk_rewriter_fold(rewriter, node, value);
}

static bool mentions_tensor(const wk_type *type) {
  for (int i = 0; i < type->count; i++)
    if (mentions_tensor(type->items[i])) return true;
  return type->kind == WK_TYPE_TENSOR;
}

/* An operator with no arguments, or from another namespace, may answer from some state. */
static bool is_foldable(const wk_op *op) {
  const wk_schema *schema = op->schema;
  bool is_builtin = !strncmp(schema->name, "aten::", 6) || !strncmp(schema->name, "prim::", 6);
  if (!is_builtin || !op->primitive || wk_op_is_replaced(op) || wk_op_has_effect(op) ||
      schema->parameter_count == 0 || mentions_tensor(schema->result_type))
    return false;
  for (int i = 0; i < schema->parameter_count; i++)
    if (mentions_tensor(schema->parameters[i].type)) return false;
  return true;
}

/* The primitive is called directly, as the modes of whoever is compiling must not see it. */
static bool fold_operator(wk_rewriter *rewriter, wk_node *node) {
  wk_box args[MAX_ITEMS];
  const wk_op *op = node->op;
  if (!read_constants(node, args) || node->inputs.count < op->schema->parameter_count ||
      !is_foldable(op))
    return false;
  wk_scope scope = wk_scope_begin();
  for (int i = 0; i < op->schema->parameter_count; i++)
    args[i] = wk_parameter_convert(&op->schema->parameters[i], args[i]);
  wk_args call = {args, node->inputs.count, op, op->primitive->tag};
  bool folded = !wk_failed() && fold_if_plain(rewriter, node, op->primitive->run(&call));
  wk_scope_end(scope, NULL);
  /* A call that raises stays, to raise if it is ever reached. */
  if (wk_error_status() != WK_ERR_MEMORY) wk_error_take(NULL);
  return folded;
}

static bool fold_sequence(wk_rewriter *rewriter, wk_node *node) {
  wk_box items[MAX_ITEMS];
  int count = node->inputs.count;
  if (!read_constants(node, items)) return false;
  return fold_if_plain(rewriter, node,
                       node->kind == WK_NODE_LIST ? wk_box_list(items, count)
                                                  : wk_box_tuple(items, count));
}

static bool fold_unpack(wk_rewriter *rewriter, wk_node *node) {
  wk_box sequence = wk_value_constant(node->inputs.at[0]);
  if (!wk_box_is_sequence(sequence) || !is_plain(sequence) ||
      sequence.list->count != node->outputs.count)
    return false;
  for (int i = 0; i < node->outputs.count; i++) {
    wk_value *output = node->outputs.at[i];
    wk_value *item = wk_block_add_constant(node->parent, sequence.list->at[i], output->type);
    if (!wk_rewriter_replace(rewriter, output, wk_rewriter_place(item, node))) return false;
  }
  return true;
}

static bool fold_type_test(wk_rewriter *rewriter, wk_node *node) {
  wk_box value = wk_value_constant(node->inputs.at[0]);
  return wk_box_ok(value) &&
         wk_rewriter_fold(rewriter, node, wk_box_bool(wk_type_admits(node->tested_type, value)));
}

static bool fold_refinement(wk_rewriter *rewriter, wk_node *node) {
  wk_box value = wk_value_constant(node->inputs.at[0]);
  return is_scalar(value) && wk_type_admits(node->outputs.at[0]->type, value) &&
         wk_rewriter_fold(rewriter, node, value);
}

static bool take_known_branch(wk_rewriter *rewriter, wk_node *node) {
  wk_box test = wk_value_constant(node->inputs.at[0]);
  if (test.kind != WK_BOX_BOOL) return false;
  wk_block *taken = node->blocks[test.boolean ? 0 : 1];
  while (taken->first) wk_node_move_before(taken->first, node);
  return wk_rewriter_replace_all(rewriter, node, taken->outputs.at);
}

static bool skip_empty_loop(wk_rewriter *rewriter, wk_node *node) {
  wk_box limit = wk_value_constant(node->inputs.at[0]);
  wk_box go_on = wk_value_constant(node->inputs.at[1]);
  bool never = (limit.kind == WK_BOX_INT && limit.integer <= 0) ||
               (go_on.kind == WK_BOX_BOOL && !go_on.boolean);
  return never && wk_rewriter_replace_all(rewriter, node, node->inputs.at + 2);
}

bool wk_pass_propagate_constants(wk_graph *graph) {
  static const wk_rewrite_rule rules[] = {
      {WK_NODE_OPERATOR, NULL, fold_operator},     {WK_NODE_LIST, NULL, fold_sequence},
      {WK_NODE_TUPLE, NULL, fold_sequence},        {WK_NODE_UNPACK, NULL, fold_unpack},
      {WK_NODE_IS_INSTANCE, NULL, fold_type_test}, {WK_NODE_REFINE, NULL, fold_refinement},
      {WK_NODE_IF, NULL, take_known_branch},       {WK_NODE_LOOP, NULL, skip_empty_loop},
  };
  wk_scope scope = wk_scope_begin();
  bool done = wk_graph_rewrite(graph, rules, WK_COUNT(rules));
  wk_scope_end(scope, NULL);
  return done;
}
