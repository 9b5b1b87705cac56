/* auto_functionalized(operator, named arguments) runs an operator on copies of what it writes, and
 * gives its results and then the copies. Version 2 copies whole bases, of which those are views. */
#include <stdio.h>

#include "formats/pt2_node.h"

typedef struct wrapper {
  wk_pt2_builder *builder;
  wk_map inputs;    /* the JSON of each, by its keyword */
  wk_values copies; /* in the order of their outputs */
} wrapper;

/* NULL, with no error, when there is no input named PREFIX + SUFFIX. */
static const wk_json *find_input(const wrapper *w, const char *prefix, const char *suffix) {
  wk_pt2_name keyword;
  snprintf(keyword.text, sizeof keyword.text, "%.400s%s", prefix, suffix);
  return wk_map_get(&w->inputs, keyword.text, strlen(keyword.text));
}

static wk_value *add_input(const wrapper *w, const char *prefix, const char *suffix) {
  const wk_json *input = find_input(w, prefix, suffix);
  if (!input) return wk_fail_null(WK_ERR_FORMAT, "it lacks its argument '%s%s'", prefix, suffix);
  return wk_pt2_argument(w->builder, input);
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

/* The inputs that start with `prefix` say which view of which base a written argument is. */
static wk_value *add_view_of_base(const wrapper *w, const char *prefix) {
  wk_pt2_builder *b = w->builder;
  const wk_json *index = wk_json_find(find_input(w, prefix, "base_index"), "as_int");
  if (!index) return wk_pt2_constant(b, WK_NONE);
  if (wk_json_int(index) < 0 || wk_json_int(index) >= w->copies.count)
    return wk_fail_null(WK_ERR_FORMAT, "its argument '%sbase_index' is out of range", prefix);
  wk_value *base = w->copies.at[wk_json_int(index)];
  if (find_input(w, prefix, "size"))
    return WK_PT2_EMIT(b, "aten::as_strided", base, add_input(w, prefix, "size"),
                       add_input(w, prefix, "stride"), add_input(w, prefix, "storage_offset"));
  if (find_input(w, prefix, "slice_dim"))
    return WK_PT2_EMIT(b, "aten::slice.Tensor", base, add_input(w, prefix, "slice_dim"),
                       add_input(w, prefix, "slice_start"), add_input(w, prefix, "slice_end"));
  return base;
}

static wk_value *add_views_of_bases(const wrapper *w, const wk_parameter *parameter) {
  wk_pt2_builder *b = w->builder;
  wk_pt2_name prefix;
  snprintf(prefix.text, sizeof prefix.text, "_%s_", parameter->name);
  const wk_json *length = wk_json_find(find_input(w, prefix.text, "length"), "as_int");
  if (!length) return add_view_of_base(w, prefix.text);
  /* Each item has an input of its own, so no true list is longer. */
  int count = (int)wk_max(0, wk_min(wk_json_int(length), (int64_t)w->inputs.count));
  wk_value **items = wk_arena_alloc(&b->scratch, (size_t)count, sizeof *items);
  for (int i = 0; items && i < count; i++) {
    snprintf(prefix.text, sizeof prefix.text, "_%s_%d_", parameter->name, i);
    items[i] = add_view_of_base(w, prefix.text);
  }
  return wk_failed() ? NULL
                     : wk_block_add_simple(b->block, WK_NODE_LIST, items, count, parameter->type);
}

static wk_value *add_call(wrapper *w, const wk_op *op) {
  wk_pt2_builder *b = w->builder;
  const wk_json *all_bases = find_input(w, "_all_bases", "");
  wk_value *bases = all_bases ? add_copy(b, wk_pt2_argument(b, all_bases)) : NULL;
  if (wk_failed()) return NULL;
  if (bases && bases->producer) w->copies = bases->producer->inputs;

  wk_value *args[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < op->schema->parameter_count; i++) {
    const wk_parameter *parameter = &op->schema->parameters[i];
    if (parameter->written && bases)
      args[i] = add_views_of_bases(w, parameter);
    else if (parameter->written)
      args[i] = w->copies.at[w->copies.count++] = add_copy(b, add_input(w, parameter->name, ""));
    else if (find_input(w, parameter->name, ""))
      args[i] = add_input(w, parameter->name, "");
  }
  return wk_pt2_add_with_defaults(b, op, args);
}

wk_value *wk_pt2_add_on_copies(wk_pt2_builder *b, wk_pt2_node *n) {
  wk_pt2_node_unwrap(n);
  const wk_op *op = wk_pt2_node_operator(n);
  if (!op) return wk_pt2_add_unknown(b, n);
  wk_value *written[WK_MAX_PARAMETERS];
  wrapper w = {b, .copies = {written}};
  for (int i = 0; i < wk_pt2_node_count(n) && !wk_failed(); i++) {
    const char *keyword = wk_pt2_node_keyword(n, i);
    wk_map_put(&w.inputs, keyword, strlen(keyword), (void *)wk_pt2_node_json(n, i));
  }
  wk_value *result = add_call(&w, op);
  wk_map_free(&w.inputs);

  n->output_end -= w.copies.count;
  if (n->output_end < n->first_output) return wk_fail_null(WK_ERR_FORMAT, "it lacks outputs");
  for (int i = 0; i < w.copies.count; i++)
    wk_pt2_bind_output(b, wk_json_at(n->outputs, n->output_end + i), w.copies.at[i]);
  return wk_pt2_node_bind_results(b, n, op, result) ? result : NULL;
}
