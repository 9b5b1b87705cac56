/* A node's inputs and outputs, and the plain call of an operator, whose schema binds them. */
#include "formats/pt2_node.h"

#include <stdio.h>

int wk_pt2_node_count(const wk_pt2_node *n) { return wk_json_count(n->inputs) - n->first_input; }

const char *wk_pt2_node_keyword(const wk_pt2_node *n, int index) {
  return wk_json_get_string(wk_json_at(n->inputs, n->first_input + index), "name");
}

const wk_json *wk_pt2_node_json(const wk_pt2_node *n, int index) {
  return wk_json_get(wk_json_at(n->inputs, n->first_input + index), "arg");
}

wk_value *wk_pt2_node_input(wk_pt2_builder *b, const wk_pt2_node *n, int index) {
  return wk_pt2_argument(b, wk_pt2_node_json(n, index));
}

wk_value **wk_pt2_node_inputs(wk_pt2_builder *b, const wk_pt2_node *n, int before) {
  int count = (int)wk_max(wk_pt2_node_count(n), 0);
  wk_value **values = wk_arena_alloc(&b->scratch, (size_t)before + (size_t)count, sizeof *values);
  for (int i = 0; values && i < count; i++) values[before + i] = wk_pt2_node_input(b, n, i);
  return wk_failed() ? NULL : values;
}

/* "torch.ops.aten.add.Tensor" is "aten::add.Tensor", and "torch.ops.aten.relu.default"
 * "aten::relu". */
static wk_pt2_name operator_name(const char *target) {
  wk_pt2_name made;
  const char *space = wk_after_prefix(target, "torch.ops."),
             *dot = space ? strchr(space, '.') : NULL;
  if (dot)
    snprintf(made.text, sizeof made.text, "%.*s::%s", (int)(dot - space), space, dot + 1);
  else
    snprintf(made.text, sizeof made.text, "%s", target);
  if (wk_ends_with(made.text, ".default")) *strrchr(made.text, '.') = '\0';
  return made;
}

const wk_op *wk_pt2_node_operator(const wk_pt2_node *n) {
  return wk_op_lookup(operator_name(n->target).text);
}

wk_value *wk_pt2_emit(wk_pt2_builder *b, const char *op, wk_value *const *args, int count) {
  return wk_failed() ? NULL : wk_pt2_add_operator(b, wk_op_find(op), args, count);
}

bool wk_pt2_node_bind_items(wk_pt2_builder *b, const wk_pt2_node *n, wk_value *sequence) {
  return wk_pt2_bind_items(b, n->outputs, n->first_output, n->output_end, sequence);
}

bool wk_pt2_node_bind(wk_pt2_builder *b, const wk_pt2_node *n, wk_value *value) {
  return n->first_output >= n->output_end
             ? !wk_failed()
             : wk_pt2_bind_output(b, wk_json_at(n->outputs, n->first_output), value);
}

bool wk_pt2_node_bind_results(wk_pt2_builder *b, const wk_pt2_node *n, const wk_op *op,
                              wk_value *result) {
  wk_type_kind kind = op->schema->result_type->kind;
  if (kind == WK_TYPE_NONE) return !wk_failed();
  return kind == WK_TYPE_TUPLE || kind == WK_TYPE_LIST || op->schema->variadic_results
             ? wk_pt2_node_bind_items(b, n, result)
             : wk_pt2_node_bind(b, n, result);
}

wk_value *wk_pt2_add_unknown(wk_pt2_builder *b, const wk_pt2_node *n) {
  wk_value **args = wk_arena_alloc(&b->scratch, (size_t)wk_json_count(n->inputs) + 1, sizeof *args);
  if (!args) return NULL;
  int count = 0;
  args[count++] = wk_pt2_constant(b, wk_box_text(operator_name(n->target).text));
  for (int i = 0; i < wk_pt2_node_count(n) && !wk_failed(); i++) {
    wk_value *value = wk_pt2_node_input(b, n, i);
    if (value) args[count++] = value;
    if (wk_error_status() == WK_ERR_UNSUPPORTED) wk_error_take(NULL);
  }
  if (wk_failed()) return NULL;
  wk_value *result = wk_block_add_operator(b->block, wk_op_find(WK_PT2_UNKNOWN), args, count,
                                           wk_type_simple(WK_TYPE_ANY));
  return wk_pt2_node_bind_items(b, n, result) ? result : NULL;
}

/* Where input `index` goes. An operator's own inputs are named, unlike those under a wrapper. */
static int find_parameter(const wk_schema *schema, const char *keyword, int index) {
  if (*keyword) {
    int found = wk_schema_find_parameter(schema, keyword);
    if (found < 0) wk_fail(WK_ERR_UNSUPPORTED, "its argument '%s' is not understood", keyword);
    return found;
  }
  if (index < schema->parameter_count) return index;
  wk_fail(WK_ERR_UNSUPPORTED, "it has more than %d arguments", schema->parameter_count);
  return -1;
}

wk_value *wk_pt2_add_with_defaults(wk_pt2_builder *b, const wk_op *op, wk_value **args) {
  int count = op->schema->parameter_count;
  for (int i = 0; i < count && !wk_failed(); i++) {
    const wk_parameter *parameter = &op->schema->parameters[i];
    if (args[i]) continue;
    if (!wk_box_ok(parameter->default_value))
      return wk_fail_null(WK_ERR_FORMAT, "it lacks its argument '%s'", parameter->name);
    args[i] = wk_block_add_constant(b->block, parameter->default_value, parameter->type);
  }
  return wk_failed() ? NULL : wk_pt2_add_operator(b, op, args, count);
}

static wk_value *add_known(wk_pt2_builder *b, const wk_pt2_node *n, const wk_op *op) {
  if (op->schema->variadic) {
    wk_value **args = wk_pt2_node_inputs(b, n, 0);
    if (wk_pt2_node_count(n) < op->schema->parameter_count)
      wk_fail(WK_ERR_FORMAT, "it lacks arguments");
    return wk_failed() ? NULL : wk_pt2_add_operator(b, op, args, wk_pt2_node_count(n));
  }
  wk_value *args[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < wk_pt2_node_count(n); i++) {
    int parameter = find_parameter(op->schema, wk_pt2_node_keyword(n, i), i);
    if (parameter < 0) return NULL;
    args[parameter] = wk_pt2_node_input(b, n, i);
  }
  op = wk_pt2_spell_out_dtype(b, n, op, args);
  return op ? wk_pt2_add_with_defaults(b, op, args) : NULL;
}

wk_value *wk_pt2_add_plain_call(wk_pt2_builder *b, const wk_pt2_node *n) {
  const wk_op *op = wk_pt2_node_operator(n);
  if (!op) return wk_pt2_add_unknown(b, n);
  wk_value *result = add_known(b, n, op);
  return wk_pt2_node_bind_results(b, n, op, result) ? result : NULL;
}

void wk_pt2_node_unwrap(wk_pt2_node *n) {
  n->target = wk_json_get_string(wk_pt2_node_json(n, 0), "as_operator");
  n->first_input++;
}
