/* The verifier. Its type check refuses what can never work. What only may fail, such as Any where a
 * Tensor is wanted, is left to the dispatcher and the interpreter, which see the values. */
#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"
#include "graph/graph.h"

enum { MANY = -1 };

typedef struct verifier {
  const wk_graph *graph;
  const wk_value **visible; /* by id */
  bool located; /* the pending error has its place, which is that of the innermost node */
} verifier;

static bool verify_block(verifier *v, const wk_block *block);

static bool is_numeric(const wk_type *type) {
  return type->kind >= WK_TYPE_BOOL && type->kind <= WK_TYPE_NUMBER;
}

static bool is_unknown(const wk_type *type) {
  return type->kind == WK_TYPE_ANY || type->kind == WK_TYPE_VARIABLE;
}

/* Whether some value of `type` is a `wanted`, or, in an operator's argument, converts to one. */
static bool may_be(const wk_type *type, const wk_type *wanted, bool converting) {
  if (wk_type_is_subtype(type, wanted) || is_unknown(type) || is_unknown(wanted)) return true;
  if (type->kind == WK_TYPE_OPTIONAL)
    return wanted->kind == WK_TYPE_OPTIONAL || may_be(type->items[0], wanted, converting);
  if (wanted->kind == WK_TYPE_OPTIONAL) return may_be(type, wanted->items[0], converting);
  if (is_numeric(type) && is_numeric(wanted)) return converting || type->kind == WK_TYPE_NUMBER;
  if (converting && is_numeric(type))
    return wanted->kind == WK_TYPE_TENSOR ||
           (wanted->kind == WK_TYPE_LIST && is_numeric(wanted->items[0]));
  if (converting && wanted->kind == WK_TYPE_LIST)
    return type->kind == WK_TYPE_TUPLE || type->kind == WK_TYPE_LIST; /* it may be empty */
  if (type->kind != wanted->kind || type->count != wanted->count) return false;
  for (int i = 0; i < type->count; i++)
    if (!may_be(type->items[i], wanted->items[i], converting)) return false;
  return true;
}

static bool check_type(const wk_value *value, const wk_type *wanted, const char *role) {
  if (value->producer && value->producer->kind == WK_NODE_UNDEFINED) return true;
  return may_be(value->type, wanted, false) ||
         wk_fail(WK_ERR_INTERNAL, "%s must be %s, not %s", role, wanted->text, value->type->text);
}

static bool check_kind(const wk_value *value, wk_type_kind kind, const char *role) {
  return check_type(value, wk_type_simple(kind), role);
}

static bool check_count(int count, int wanted, const char *what) {
  return wanted == MANY || count == wanted ||
         wk_fail(WK_ERR_INTERNAL, "there are %d %s instead of %d", count, what, wanted);
}

/* That `values`, from `first` on, may flow into `targets`. */
static bool check_flow(const wk_values *values, int first, wk_value *const *targets, int count,
                       const char *what) {
  if (!check_count(values->count, first + count, what)) return false;
  for (int i = 0; i < count; i++)
    if (!check_type(values->at[first + i], targets[i]->type, what)) return false;
  return true;
}

static bool check_uses(const verifier *v, const wk_values *values) {
  for (int i = 0; i < values->count; i++) {
    const wk_value *value = values->at[i];
    if (value->id >= v->graph->value_count || v->visible[value->id] != value)
      return wk_fail(WK_ERR_INTERNAL, "%%%d is used where it is not defined", value->id);
  }
  return true;
}

static bool define(verifier *v, const wk_values *values) {
  for (int i = 0; i < values->count; i++) {
    const wk_value *value = values->at[i];
    if (value->id >= v->graph->value_count || v->visible[value->id])
      return wk_fail(WK_ERR_INTERNAL, "%%%d is defined twice", value->id);
    v->visible[value->id] = value;
  }
  return true;
}

static void hide(verifier *v, const wk_values *values) {
  for (int i = 0; i < values->count; i++) v->visible[values->at[i]->id] = NULL;
}

static bool verify_operator(const wk_node *node) {
  if (!node->op) return wk_fail(WK_ERR_INTERNAL, "an operator node has no operator");
  const wk_schema *schema = node->op->schema;
  int count = node->inputs.count, wanted = schema->parameter_count;
  if (schema->variadic ? count < wanted : count != wanted)
    return wk_fail(WK_ERR_ARGUMENT, "%s takes %d arguments, not %d", schema->name, wanted, count);
  for (int i = 0; i < wanted; i++) {
    const wk_parameter *parameter = &schema->parameters[i];
    const wk_value *value = node->inputs.at[i];
    bool unread = value->producer && value->producer->kind == WK_NODE_UNDEFINED;
    if (!unread && !may_be(value->type, parameter->type, true))
      return wk_fail(WK_ERR_ARGUMENT, "%s: the argument '%s' must be %s, not %s", schema->name,
                     parameter->name, parameter->type->text, value->type->text);
  }
  return true;
}

static bool verify_call(const wk_node *node) {
  if (node->constant.kind != WK_BOX_CALLABLE)
    return wk_fail(WK_ERR_INTERNAL, "a call has nothing to call");
  const wk_graph *callee = wk_callable_graph(node->constant.callable);
  return !callee || check_flow(&node->inputs, 0, callee->body->inputs.at,
                               callee->body->inputs.count, "arguments");
}

static bool verify_if(verifier *v, const wk_node *node) {
  for (int i = 0; i < 2; i++) {
    const wk_block *branch = node->blocks[i];
    if (!check_count(branch->inputs.count, 0, "inputs of a branch") || !verify_block(v, branch) ||
        !check_flow(&branch->outputs, 0, node->outputs.at, node->outputs.count,
                    "outputs of a branch"))
      return false;
  }
  return check_kind(node->inputs.at[0], WK_TYPE_BOOL, "a condition");
}

static bool verify_loop(verifier *v, const wk_node *node) {
  const wk_block *body = node->blocks[0];
  int count = node->outputs.count;
  return check_count(body->inputs.count, count + 1, "inputs of a loop's body") &&
         check_flow(&node->inputs, 2, body->inputs.at + 1, count, "inputs of a loop") &&
         verify_block(v, body) &&
         check_flow(&body->outputs, 1, body->inputs.at + 1, count, "outputs of a loop's body") &&
         check_flow(&body->inputs, 1, node->outputs.at, count, "outputs of a loop") &&
         check_kind(node->inputs.at[0], WK_TYPE_INT, "a trip count") &&
         check_kind(node->inputs.at[1], WK_TYPE_BOOL, "a condition") &&
         check_kind(body->outputs.at[0], WK_TYPE_BOOL, "a condition");
}

static bool verify_node(verifier *v, const wk_node *node) {
  static const struct {
    int inputs, outputs;
  } arities[] = {
      [WK_NODE_CONSTANT] = {0, 1},      [WK_NODE_OPERATOR] = {MANY, 1},
      [WK_NODE_CALL] = {MANY, 1},       [WK_NODE_LIST] = {MANY, 1},
      [WK_NODE_TUPLE] = {MANY, 1},      [WK_NODE_UNPACK] = {1, MANY},
      [WK_NODE_IS_INSTANCE] = {1, 1},   [WK_NODE_REFINE] = {1, 1},
      [WK_NODE_UNDEFINED] = {0, 1},     [WK_NODE_RAISE] = {1, 0},
      [WK_NODE_IF] = {1, MANY},         [WK_NODE_LOOP] = {MANY, MANY},
      [WK_NODE_OBJECT] = {MANY, 1},     [WK_NODE_GET_ATTRIBUTE] = {1, 1},
      [WK_NODE_SET_ATTRIBUTE] = {2, 0},
  };
  if (!check_count(node->inputs.count, arities[node->kind].inputs, "inputs") ||
      !check_count(node->outputs.count, arities[node->kind].outputs, "outputs") ||
      !check_uses(v, &node->inputs))
    return false;
  switch (node->kind) {
    case WK_NODE_CONSTANT:
      return wk_box_ok(node->constant) || wk_fail(WK_ERR_INTERNAL, "a constant has no value");
    case WK_NODE_OPERATOR: return verify_operator(node);
    case WK_NODE_CALL: return verify_call(node);
    case WK_NODE_IS_INSTANCE:
      return node->tested_type || wk_fail(WK_ERR_INTERNAL, "a type test has no type");
    case WK_NODE_GET_ATTRIBUTE:
    case WK_NODE_SET_ATTRIBUTE:
      return (node->tested_type && node->constant.kind == WK_BOX_INT &&
              node->constant.integer > 0) ||
             wk_fail(WK_ERR_INTERNAL, "an attribute has no class or no number");
    case WK_NODE_RAISE: return check_kind(node->inputs.at[0], WK_TYPE_STRING, "a message");
    case WK_NODE_IF: return verify_if(v, node);
    case WK_NODE_LOOP: return verify_loop(v, node);
    default: return true;
  }
}

static bool verify_block(verifier *v, const wk_block *block) {
  if (!wk_check_stack("blocks") || !define(v, &block->inputs)) return false;
  for (const wk_node *node = block->first; node; node = node->next) {
    if (verify_node(v, node) && define(v, &node->outputs)) continue;
    if (!v->located) wk_error_locate(&node->source);
    v->located = true;
    return false;
  }
  if (!check_uses(v, &block->outputs)) return false;
  hide(v, &block->inputs);
  for (const wk_node *node = block->first; node; node = node->next) hide(v, &node->outputs);
  return true;
}

bool wk_graph_verify(const wk_graph *graph) {
  if (!graph || wk_failed()) return false;
  verifier v = {graph, wk_alloc((size_t)graph->value_count + 1, sizeof *v.visible)};
  bool valid = v.visible && check_count(graph->body->outputs.count, 1, "outputs of the body") &&
               verify_block(&v, graph->body);
  wk_free(v.visible);
  return valid || wk_error_prefix("in the graph %s", graph->name);
}
