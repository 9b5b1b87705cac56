/* Turns a node into a call, by its target. Most are operators. Those here are the wrappers that
 * functionalisation puts round a call, which are taken off again, and other special forms. */
#include <stdio.h>

#include "formats/pt2_node.h"

static wk_value *add_any_call(wk_pt2_builder *b, wk_pt2_node *n);

/* with_effects(token, operator, arguments...) gives a token and the results. Nodes keep their order
 * anyway, so the token is just passed on, and what is left of the wrapper keeps the call alive. */
static wk_value *add_with_effects(wk_pt2_builder *b, wk_pt2_node *n) {
  if (n->first_input > 0) return wk_fail_null(WK_ERR_FORMAT, "it wraps itself");
  if (!wk_pt2_node_bind(b, n, wk_pt2_node_input(b, n, 0))) return NULL;
  n->first_input++;
  n->first_output++;
  wk_pt2_node_unwrap(n);
  wk_value *result = add_any_call(b, n);
  return WK_PT2_EMIT(b, "higher_order::with_effects", result);
}

/* out_dtype(operator, dtype, operands...) has one result. */
static wk_value *add_out_dtype(wk_pt2_builder *b, wk_pt2_node *n) {
  wk_pt2_node_unwrap(n);
  const wk_op *op = wk_pt2_node_operator(n);
  if (!op) return wk_pt2_add_unknown(b, n);
  wk_value **args = wk_pt2_node_inputs(b, n, 1);
  if (args) args[0] = wk_pt2_constant(b, wk_box_object(WK_BOX_CALLABLE, wk_op_callable(op)));
  wk_value *result = wk_pt2_emit(b, "higher_order::out_dtype", args, 1 + wk_pt2_node_count(n));
  return wk_pt2_node_bind(b, n, result) ? result : NULL;
}

/* hints_wrapper(body, [operands], keywords, hints): the hints are for compilers. */
static wk_value *add_hinted(wk_pt2_builder *b, wk_pt2_node *n) {
  wk_value *body = wk_pt2_node_input(b, n, 0);
  wk_value *result =
      WK_PT2_EMIT(b, "higher_order::hints_wrapper", body, wk_pt2_node_input(b, n, 1));
  return wk_pt2_node_bind_items(b, n, result) ? result : NULL;
}

/* print(format, values...), where a value may have a keyword. */
static wk_value *add_print(wk_pt2_builder *b, wk_pt2_node *n) {
  wk_value **args = wk_pt2_node_inputs(b, n, 1);
  wk_box keywords = wk_box_list(NULL, 0);
  for (int i = 1; i < wk_pt2_node_count(n) && !wk_failed(); i++)
    wk_list_append(keywords.list, wk_box_text(wk_pt2_node_keyword(n, i)));
  if (wk_failed()) return NULL;
  args[0] = wk_block_add_constant(b->block, keywords, wk_type_list(wk_type_simple(WK_TYPE_STRING)));
  return wk_pt2_emit(b, "higher_order::print", args, 1 + wk_pt2_node_count(n));
}

/* In PyTorch 2.6 a scan is told its dimension. */
static wk_value *add_scan(wk_pt2_builder *b, wk_pt2_node *n) {
  wk_pt2_name overload;
  snprintf(overload.text, sizeof overload.text, "%s.dim", n->target);
  wk_pt2_node chosen = *n;
  for (int i = 0; i < wk_pt2_node_count(n); i++)
    if (wk_json_find(wk_pt2_node_json(n, i), "as_int")) chosen.target = overload.text;
  return wk_pt2_add_plain_call(b, &chosen);
}

static bool uses_device(const wk_json *graph, const char *device) {
  for (wk_json_member tensor = {0}; wk_json_next(wk_json_find(graph, "tensor_values"), &tensor);)
    if (strcmp(wk_json_get_string(wk_json_get(tensor.value, "device"), "type"), device) == 0)
      return true;
  return false;
}

/* wrap_with_autocast(device, dtype, enabled, cache, body, operands...) acts only on tensors that
 * were on that device, which only the JSON remembers. A region for another is a plain call. */
static wk_value *add_autocast(wk_pt2_builder *b, wk_pt2_node *n) {
  enum { BODY = 4 };
  const wk_json *body = wk_json_get(wk_json_get(wk_pt2_node_json(n, BODY), "as_graph"), "graph");
  if (!uses_device(body, wk_json_get_string(wk_pt2_node_json(n, 0), "as_string"))) {
    n->target = "higher_order::call";
    n->first_input += BODY;
  }
  return wk_pt2_add_plain_call(b, n);
}

/* A subclass's inner tensors are weights of their own, so this only looks one up. */
static wk_value *add_inner_tensor(wk_pt2_builder *b, wk_pt2_node *n) {
  const char *source = wk_pt2_argument_name(wk_pt2_node_json(n, 0), NULL);
  const char *result = wk_pt2_argument_name(wk_json_at(n->outputs, n->first_output), NULL);
  const wk_pt2_binding *outer = source && result ? wk_pt2_find_binding(b, source) : NULL;
  if (!outer || outer->value)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "only a weight may be a tensor subclass");
  wk_pt2_name inner;
  snprintf(inner.text, sizeof inner.text, "%s.%s", outer->prefix,
           wk_json_get_string(wk_pt2_node_json(n, 1), "as_string"));
  const wk_pt2_binding *found = wk_pt2_find_binding(b, inner.text);
  return found && wk_pt2_bind(b, result, *found) ? wk_pt2_constant(b, WK_NONE) : NULL;
}

static wk_value *add_batching(wk_pt2_builder *b, const wk_pt2_node *n, const char *function) {
  wk_value **args = wk_pt2_node_inputs(b, n, 0);
  wk_value *result =
      args ? wk_pt2_add_batching_call(b, function, args, wk_pt2_node_count(n)) : NULL;
  return wk_pt2_node_bind(b, n, result) ? result : NULL;
}

static const struct {
  const char *target;
  wk_value *(*add)(wk_pt2_builder *b, wk_pt2_node *n);
} special_calls[] = {
    {"torch.sym_ite", wk_pt2_add_choice},
    {"torch.ops.higher_order.with_effects", add_with_effects},
    {"torch.ops.higher_order.auto_functionalized", wk_pt2_add_on_copies},
    {"torch.ops.higher_order.auto_functionalized_v2", wk_pt2_add_on_copies},
    {"torch.ops.higher_order.out_dtype", add_out_dtype},
    {"torch.ops.higher_order.hints_wrapper", add_hinted},
    {"torch.ops.higher_order.print", add_print},
    {"torch.ops.higher_order.scan", add_scan},
    {"torch.ops.higher_order.associative_scan", add_scan},
    {"torch.ops.higher_order.wrap_with_autocast", add_autocast},
    {"torch.ops.export.access_subclass_inner_tensor.default", add_inner_tensor},
};

static wk_value *add_any_call(wk_pt2_builder *b, wk_pt2_node *n) {
  if (wk_failed()) return NULL;
  if (wk_after_prefix(n->target, "torch.ops.aten.")) return wk_pt2_add_plain_call(b, n);
  for (int i = 0; i < WK_COUNT(special_calls); i++)
    if (strcmp(special_calls[i].target, n->target) == 0) return special_calls[i].add(b, n);
  const char *function = wk_after_prefix(n->target, "torch._functorch.predispatch.");
  if (function && wk_pt2_is_batching_call(function)) return add_batching(b, n, function);
  wk_value *number = wk_pt2_add_arithmetic(b, n);
  return number || wk_failed() ? number : wk_pt2_add_plain_call(b, n);
}

bool wk_pt2_add_call(wk_pt2_builder *b, const wk_json *node) {
  wk_pt2_node n = {.target = wk_json_get_string(node, "target"),
                   .inputs = wk_json_get(node, "inputs"),
                   .outputs = wk_json_get(node, "outputs")};
  n.output_end = wk_json_count(n.outputs);
  return add_any_call(b, &n) && !wk_failed();
}
