/* Turns a node into a call. An operator is looked up in the operator table, and its arguments are
 * bound by its schema. The targets here are those that are not operators: Python's arithmetic on
 * sizes, and the wrappers that functionalisation puts round a call, which are taken off again. */
#include <stdio.h>

#include "formats/pt2_loader.h"

enum { LONGEST_NAME = 512 };

/* A node, less whatever a wrapper has taken off it. */
typedef struct call {
  const char *target;
  const wk_json *inputs, *outputs;
  int first_input, first_output, output_end;
} call;

typedef struct name {
  char text[LONGEST_NAME];
} name;

static int input_count(const call *c) { return wk_json_count(c->inputs) - c->first_input; }

static const char *input_name(const call *c, int index) {
  return wk_json_get_string(wk_json_at(c->inputs, c->first_input + index), "name");
}

static const wk_json *input_json(const call *c, int index) {
  return wk_json_get(wk_json_at(c->inputs, c->first_input + index), "arg");
}

static wk_value *input_value(wk_pt2_builder *b, const call *c, int index) {
  return wk_pt2_argument(b, input_json(c, index));
}

/* NULL, with no error, when there is no input named PREFIX + SUFFIX. */
static const wk_json *find_input(const call *c, const char *prefix, const char *suffix) {
  for (int i = 0; i < input_count(c); i++) {
    const char *rest = wk_after_prefix(input_name(c, i), prefix);
    if (rest && strcmp(rest, suffix) == 0) return input_json(c, i);
  }
  return NULL;
}

/* An array of `before` free places, and then the inputs in order. */
static wk_value **all_inputs(wk_pt2_builder *b, const call *c, int before) {
  int count = (int)wk_max(input_count(c), 0);
  wk_value **values = wk_arena_alloc(&b->scratch, (size_t)before + (size_t)count, sizeof *values);
  for (int i = 0; values && i < count; i++) values[before + i] = input_value(b, c, i);
  return wk_failed() ? NULL : values;
}

/* "torch.ops.aten.add.Tensor" is "aten::add.Tensor", and "torch.ops.aten.relu.default"
 * "aten::relu". */
static name operator_name(const char *target) {
  name made;
  const char *space = wk_after_prefix(target, "torch.ops."),
             *dot = space ? strchr(space, '.') : NULL;
  if (dot)
    snprintf(made.text, sizeof made.text, "%.*s::%s", (int)(dot - space), space, dot + 1);
  else
    snprintf(made.text, sizeof made.text, "%s", target);
  if (wk_ends_with(made.text, ".default")) *strrchr(made.text, '.') = '\0';
  return made;
}

wk_value *wk_pt2_emit(wk_pt2_builder *b, const char *op, wk_value *const *args, int count) {
  return wk_failed() ? NULL : wk_pt2_add_operator(b, wk_op_find(op), args, count);
}

static bool bind_sequence(wk_pt2_builder *b, const call *c, wk_value *sequence) {
  return wk_pt2_bind_items(b, c->outputs, c->first_output, c->output_end, sequence);
}

static bool bind_single(wk_pt2_builder *b, const call *c, wk_value *value) {
  return c->first_output >= c->output_end
             ? !wk_failed()
             : wk_pt2_bind_output(b, wk_json_at(c->outputs, c->first_output), value);
}

static bool bind_results(wk_pt2_builder *b, const call *c, const wk_op *op, wk_value *result) {
  wk_type_kind kind = op->schema->result_type->kind;
  if (kind == WK_TYPE_NONE) return !wk_failed();
  return kind == WK_TYPE_TUPLE || kind == WK_TYPE_LIST || op->schema->variadic_results
             ? bind_sequence(b, c, result)
             : bind_single(b, c, result);
}

/* Loading goes on past an unknown operator, so that all of them can be listed at once. */
static wk_value *add_unknown(wk_pt2_builder *b, const call *c) {
  wk_value **args = wk_arena_alloc(&b->scratch, (size_t)wk_json_count(c->inputs) + 1, sizeof *args);
  if (!args) return NULL;
  int count = 0;
  args[count++] = wk_pt2_constant(b, wk_box_text(operator_name(c->target).text));
  for (int i = 0; i < input_count(c) && !wk_failed(); i++) {
    wk_value *value = input_value(b, c, i);
    if (value) args[count++] = value;
    if (wk_error_status() == WK_ERR_UNSUPPORTED) wk_error_take(NULL);
  }
  if (wk_failed()) return NULL;
  wk_value *result = wk_block_add_operator(b->block, wk_op_find(WK_PT2_UNKNOWN), args, count,
                                           wk_type_simple(WK_TYPE_ANY));
  return bind_sequence(b, c, result) ? result : NULL;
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

static wk_value *add_with_defaults(wk_pt2_builder *b, const wk_op *op, wk_value **args) {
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

static wk_value *add_known(wk_pt2_builder *b, const call *c, const wk_op *op) {
  if (op->schema->variadic) {
    wk_value **args = all_inputs(b, c, 0);
    if (input_count(c) < op->schema->parameter_count) wk_fail(WK_ERR_FORMAT, "it lacks arguments");
    return wk_failed() ? NULL : wk_pt2_add_operator(b, op, args, input_count(c));
  }
  wk_value *args[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < input_count(c); i++) {
    int parameter = find_parameter(op->schema, input_name(c, i), i);
    if (parameter < 0) return NULL;
    args[parameter] = input_value(b, c, i);
  }
  return add_with_defaults(b, op, args);
}

static wk_value *add_operator_call(wk_pt2_builder *b, const call *c) {
  const wk_op *op = wk_op_lookup(operator_name(c->target).text);
  if (!op) return add_unknown(b, c);
  wk_value *result = add_known(b, c, op);
  return bind_results(b, c, op, result) ? result : NULL;
}

/* Python's arithmetic. */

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

static wk_value *add_scalar_call(wk_pt2_builder *b, const call *c, int row) {
  const wk_type *type = wk_type_simple(WK_TYPE_NUMBER);
  wk_pt2_argument_name(wk_json_at(c->outputs, c->first_output), &type);
  const char *int_op = type->kind == WK_TYPE_INT ? scalar_calls[row].int_op : NULL;
  wk_value *result =
      wk_pt2_emit(b, int_op ? int_op : scalar_calls[row].op, all_inputs(b, c, 0), input_count(c));
  return bind_single(b, c, result) ? result : NULL;
}

/* torch.sym_ite(test, a, b). */
static wk_value *add_choice(wk_pt2_builder *b, call *c) {
  wk_value *test = input_value(b, c, 0), *values[] = {input_value(b, c, 1), input_value(b, c, 2)};
  wk_node *node = wk_failed() ? NULL : wk_block_add_node(b->block, WK_NODE_IF, &test, 1);
  for (int i = 0; node && i < 2; i++) wk_block_add_output(node->blocks[i], values[i]);
  wk_value *result = wk_node_add_output(node, wk_type_simple(WK_TYPE_NUMBER));
  return bind_single(b, c, result) ? result : NULL;
}

/* Wrappers. */

static wk_value *add_any_call(wk_pt2_builder *b, call *c);

/* Makes the call one of the operator that its next input names. */
static void unwrap(call *c) {
  c->target = wk_json_get_string(input_json(c, 0), "as_operator");
  c->first_input++;
}

/* with_effects(token, operator, arguments...) gives a token and the results. Nodes keep their order
 * anyway, so the token is just passed on, and what is left of the wrapper keeps the call alive. */
static wk_value *add_with_effects(wk_pt2_builder *b, call *c) {
  if (c->first_input > 0) return wk_fail_null(WK_ERR_FORMAT, "it wraps itself");
  if (!bind_single(b, c, input_value(b, c, 0))) return NULL;
  c->first_input++;
  c->first_output++;
  unwrap(c);
  wk_value *result = add_any_call(b, c);
  return WK_PT2_EMIT(b, "higher_order::with_effects", result);
}

/* Copies a tensor, or each in a list. None stays. */
static wk_value *add_copy(wk_pt2_builder *b, wk_value *value) {
  if (!value || value->type->kind == WK_TYPE_TENSOR) return WK_PT2_EMIT(b, "aten::clone", value);
  const wk_node *list = value->producer;
  if (!list || list->kind != WK_NODE_LIST) return value;
  wk_value **items = wk_arena_alloc(&b->scratch, (size_t)list->inputs.count, sizeof *items);
  for (int i = 0; items && i < list->inputs.count; i++) items[i] = add_copy(b, list->inputs.at[i]);
  return wk_failed()
             ? NULL
             : wk_block_add_simple(b->block, WK_NODE_LIST, items, list->inputs.count, value->type);
}

static wk_value *named_value(wk_pt2_builder *b, const call *c, const char *prefix,
                             const char *suffix) {
  const wk_json *input = find_input(c, prefix, suffix);
  if (!input) return wk_fail_null(WK_ERR_FORMAT, "it lacks its argument '%s%s'", prefix, suffix);
  return wk_pt2_argument(b, input);
}

/* The inputs that start with `prefix` say which view of which base a written argument is. */
static wk_value *add_view_of_base(wk_pt2_builder *b, const call *c, const char *prefix,
                                  const wk_values *bases) {
  const wk_json *index = wk_json_find(find_input(c, prefix, "base_index"), "as_int");
  if (!index) return wk_pt2_constant(b, WK_NONE);
  if (wk_json_int(index) < 0 || wk_json_int(index) >= bases->count)
    return wk_fail_null(WK_ERR_FORMAT, "its argument '%sbase_index' is out of range", prefix);
  wk_value *base = bases->at[wk_json_int(index)];
  if (find_input(c, prefix, "size"))
    return WK_PT2_EMIT(b, "aten::as_strided", base, named_value(b, c, prefix, "size"),
                       named_value(b, c, prefix, "stride"),
                       named_value(b, c, prefix, "storage_offset"));
  if (find_input(c, prefix, "slice_dim"))
    return WK_PT2_EMIT(b, "aten::slice.Tensor", base, named_value(b, c, prefix, "slice_dim"),
                       named_value(b, c, prefix, "slice_start"),
                       named_value(b, c, prefix, "slice_end"));
  return base;
}

static wk_value *add_written_argument(wk_pt2_builder *b, const call *c,
                                      const wk_parameter *parameter, const wk_values *bases) {
  name prefix;
  snprintf(prefix.text, sizeof prefix.text, "_%s_", parameter->name);
  const wk_json *length = wk_json_find(find_input(c, prefix.text, "length"), "as_int");
  if (!length) return add_view_of_base(b, c, prefix.text, bases);
  /* Each item has an input of its own, so no true list is longer. */
  int count = (int)wk_max(0, wk_min(wk_json_int(length), input_count(c)));
  wk_value **items = wk_arena_alloc(&b->scratch, (size_t)count, sizeof *items);
  for (int i = 0; items && i < count; i++) {
    snprintf(prefix.text, sizeof prefix.text, "_%s_%d_", parameter->name, i);
    items[i] = add_view_of_base(b, c, prefix.text, bases);
  }
  return wk_failed() ? NULL
                     : wk_block_add_simple(b->block, WK_NODE_LIST, items, count, parameter->type);
}

/* auto_functionalized(operator, named arguments) runs an operator on copies of what it writes, and
 * gives its results and then the copies. Version 2 copies whole bases, of which those are views. */
static wk_value *add_on_copies(wk_pt2_builder *b, call *c) {
  unwrap(c);
  const wk_op *op = wk_op_lookup(operator_name(c->target).text);
  if (!op) return add_unknown(b, c);
  const wk_json *all_bases = find_input(c, "_all_bases", "");
  wk_value *bases = all_bases ? add_copy(b, wk_pt2_argument(b, all_bases)) : NULL;
  if (wk_failed()) return NULL;

  wk_value *args[WK_MAX_PARAMETERS] = {0}, *written[WK_MAX_PARAMETERS];
  wk_values copies = bases && bases->producer ? bases->producer->inputs : (wk_values){written};
  for (int i = 0; i < op->schema->parameter_count; i++) {
    const wk_parameter *parameter = &op->schema->parameters[i];
    const wk_json *input = find_input(c, parameter->name, "");
    if (parameter->written && bases)
      args[i] = add_written_argument(b, c, parameter, &copies);
    else if (parameter->written)
      args[i] = written[copies.count++] = add_copy(b, named_value(b, c, parameter->name, ""));
    else if (input)
      args[i] = wk_pt2_argument(b, input);
  }
  wk_value *result = add_with_defaults(b, op, args);
  c->output_end -= copies.count;
  if (c->output_end < c->first_output) return wk_fail_null(WK_ERR_FORMAT, "it lacks outputs");
  for (int i = 0; i < copies.count; i++)
    wk_pt2_bind_output(b, wk_json_at(c->outputs, c->output_end + i), copies.at[i]);
  return bind_results(b, c, op, result) ? result : NULL;
}

/* out_dtype(operator, dtype, operands...) has one result. */
static wk_value *add_out_dtype(wk_pt2_builder *b, call *c) {
  unwrap(c);
  const wk_op *op = wk_op_lookup(operator_name(c->target).text);
  if (!op) return add_unknown(b, c);
  wk_value **args = all_inputs(b, c, 1);
  if (args) args[0] = wk_pt2_constant(b, wk_box_object(WK_BOX_CALLABLE, wk_op_callable(op)));
  wk_value *result = wk_pt2_emit(b, "higher_order::out_dtype", args, 1 + input_count(c));
  return bind_single(b, c, result) ? result : NULL;
}

/* hints_wrapper(body, [operands], keywords, hints): the hints are for compilers. */
static wk_value *add_hinted(wk_pt2_builder *b, call *c) {
  wk_value *body = input_value(b, c, 0);
  wk_value *result = WK_PT2_EMIT(b, "higher_order::hints_wrapper", body, input_value(b, c, 1));
  return bind_sequence(b, c, result) ? result : NULL;
}

/* print(format, values...), where a value may have a keyword. */
static wk_value *add_print(wk_pt2_builder *b, call *c) {
  wk_value **args = all_inputs(b, c, 1);
  wk_box keywords = wk_box_list(NULL, 0);
  for (int i = 1; i < input_count(c) && !wk_failed(); i++)
    wk_list_append(keywords.list, wk_box_text(input_name(c, i)));
  if (wk_failed()) return NULL;
  args[0] = wk_block_add_constant(b->block, keywords, wk_type_list(wk_type_simple(WK_TYPE_STRING)));
  return wk_pt2_emit(b, "higher_order::print", args, 1 + input_count(c));
}

/* In PyTorch 2.6 a scan is told its dimension. */
static wk_value *add_scan(wk_pt2_builder *b, call *c) {
  name overload;
  snprintf(overload.text, sizeof overload.text, "%s.dim", c->target);
  call chosen = *c;
  for (int i = 0; i < input_count(c); i++)
    if (wk_json_find(input_json(c, i), "as_int")) chosen.target = overload.text;
  return add_operator_call(b, &chosen);
}

static bool uses_device(const wk_json *graph, const char *device) {
  for (wk_json_member tensor = {0}; wk_json_next(wk_json_find(graph, "tensor_values"), &tensor);)
    if (strcmp(wk_json_get_string(wk_json_get(tensor.value, "device"), "type"), device) == 0)
      return true;
  return false;
}

/* wrap_with_autocast(device, dtype, enabled, cache, body, operands...) acts only on tensors that
 * were on that device, which only the JSON remembers. A region for another is a plain call. */
static wk_value *add_autocast(wk_pt2_builder *b, call *c) {
  enum { BODY = 4 };
  const wk_json *body = wk_json_get(wk_json_get(input_json(c, BODY), "as_graph"), "graph");
  if (!uses_device(body, wk_json_get_string(input_json(c, 0), "as_string"))) {
    c->target = "higher_order::call";
    c->first_input += BODY;
  }
  return add_operator_call(b, c);
}

/* A subclass's inner tensors are weights of their own, so this only looks one up. */
static wk_value *add_inner_tensor(wk_pt2_builder *b, call *c) {
  const char *source = wk_pt2_argument_name(input_json(c, 0), NULL);
  const char *result = wk_pt2_argument_name(wk_json_at(c->outputs, c->first_output), NULL);
  const wk_pt2_binding *outer = source && result ? wk_pt2_find_binding(b, source) : NULL;
  if (!outer || outer->value)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "only a weight may be a tensor subclass");
  name inner;
  snprintf(inner.text, sizeof inner.text, "%s.%s", outer->prefix,
           wk_json_get_string(input_json(c, 1), "as_string"));
  const wk_pt2_binding *found = wk_pt2_find_binding(b, inner.text);
  return found && wk_pt2_bind(b, result, *found) ? wk_pt2_constant(b, WK_NONE) : NULL;
}

static const struct {
  const char *target;
  wk_value *(*add)(wk_pt2_builder *b, call *c);
} special_calls[] = {
    {"torch.sym_ite", add_choice},
    {"torch.ops.higher_order.with_effects", add_with_effects},
    {"torch.ops.higher_order.auto_functionalized", add_on_copies},
    {"torch.ops.higher_order.auto_functionalized_v2", add_on_copies},
    {"torch.ops.higher_order.out_dtype", add_out_dtype},
    {"torch.ops.higher_order.hints_wrapper", add_hinted},
    {"torch.ops.higher_order.print", add_print},
    {"torch.ops.higher_order.scan", add_scan},
    {"torch.ops.higher_order.associative_scan", add_scan},
    {"torch.ops.higher_order.wrap_with_autocast", add_autocast},
    {"torch.ops.export.access_subclass_inner_tensor.default", add_inner_tensor},
};

static wk_value *add_any_call(wk_pt2_builder *b, call *c) {
  if (wk_failed()) return NULL;
  if (wk_after_prefix(c->target, "torch.ops.aten.")) return add_operator_call(b, c);
  for (int i = 0; i < WK_COUNT(scalar_calls); i++)
    if (wk_words_contain(scalar_calls[i].targets, c->target)) return add_scalar_call(b, c, i);
  for (int i = 0; i < WK_COUNT(special_calls); i++)
    if (strcmp(special_calls[i].target, c->target) == 0) return special_calls[i].add(b, c);

  const char *function = wk_after_prefix(c->target, "torch._functorch.predispatch.");
  wk_value **args = function ? all_inputs(b, c, 0) : NULL;
  wk_value *result = args ? wk_pt2_add_batching_call(b, function, args, input_count(c)) : NULL;
  if (result) return bind_single(b, c, result) ? result : NULL;
  return wk_failed() ? NULL : add_operator_call(b, c);
}

bool wk_pt2_add_call(wk_pt2_builder *b, const wk_json *node) {
  call c = {.target = wk_json_get_string(node, "target"),
            .inputs = wk_json_get(node, "inputs"),
            .outputs = wk_json_get(node, "outputs")};
  c.output_end = wk_json_count(c.outputs);
  return add_any_call(b, &c) && !wk_failed();
}
