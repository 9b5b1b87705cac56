/* The nodes that are Python's arithmetic on sizes and other numbers. */
#include "formats/pt2_node.h"

static const struct {
  const char *targets, *op;
  const char *int_op; /* for an int result, if that takes another */
} scalar_calls[] = {
    {"_operator.add", "aten::add"},
    {"_operator.sub", "aten::sub"},
    {"_operator.mul", "aten::mul"},
    {"_operator.truediv", "aten::div"},
    {"_operator.floordiv", "aten::floordiv"},
    {"_operator.mod", "aten::remainder"},
    {"_operator.pow", "aten::pow.float", "aten::pow.int_to_int"},
    {"_operator.neg", "aten::neg.Scalar"},
    {"_operator.abs builtins.abs", "prim::abs.Scalar"},
    {"_operator.eq", "aten::eq"},
    {"_operator.ne", "aten::ne"},
    {"_operator.lt", "aten::lt"},
    {"_operator.le", "aten::le"},
    {"_operator.gt", "aten::gt"},
    {"_operator.ge", "aten::ge"},
    {"_operator.and_", "aten::__and__.bool", "aten::__and__.int"},
    {"_operator.or_", "aten::__or__.bool", "aten::__or__.int"},
    {"_operator.xor", "aten::__xor__.bool", "aten::__xor__.int"},
    {"_operator.lshift", "aten::__lshift__.int"},
    {"_operator.rshift", "aten::__rshift__.int"},
    {"_operator.pos", "aten::Float.Scalar", "aten::Int.Scalar"},
    {"math.trunc torch.sym_int", "aten::Int.Scalar"},
    {"math.floor", "aten::floor.float"},
    {"math.ceil", "aten::ceil.float"},
    {"torch.sym_float", "aten::Float.Scalar"},
    {"torch.sym_max", "prim::max"},
    {"torch.sym_min", "prim::min"},
    {"torch.sym_not", "aten::__not__"},
    {"torch._sym_sqrt torch.sym_sqrt", "aten::sqrt.float"},
};

static wk_value *add_scalar_call(wk_pt2_builder *b, const wk_pt2_node *n, int row) {
  const wk_type *type = wk_type_simple(WK_TYPE_NUMBER);
  wk_pt2_argument_name(wk_json_at(n->outputs, n->first_output), &type);
  const char *int_op = type->kind == WK_TYPE_INT ? scalar_calls[row].int_op : NULL;
  wk_value *result = wk_pt2_emit(b, int_op ? int_op : scalar_calls[row].op,
                                 wk_pt2_node_inputs(b, n, 0), wk_pt2_node_count(n));
  return wk_pt2_node_bind(b, n, result) ? result : NULL;
}

wk_value *wk_pt2_add_arithmetic(wk_pt2_builder *b, const wk_pt2_node *n) {
  for (int i = 0; i < WK_COUNT(scalar_calls); i++)
    if (wk_words_contain(scalar_calls[i].targets, n->target)) return add_scalar_call(b, n, i);
  return NULL;
}

wk_value *wk_pt2_add_choice(wk_pt2_builder *b, wk_pt2_node *n) {
  wk_value *test = wk_pt2_node_input(b, n, 0),
           *values[] = {wk_pt2_node_input(b, n, 1), wk_pt2_node_input(b, n, 2)};
  wk_node *node = wk_failed() ? NULL : wk_block_add_node(b->block, WK_NODE_IF, &test, 1);
  for (int i = 0; node && i < 2; i++) wk_block_add_output(node->blocks[i], values[i]);
  wk_value *result = wk_node_add_output(node, wk_type_simple(WK_TYPE_NUMBER));
  return wk_pt2_node_bind(b, n, result) ? result : NULL;
}
