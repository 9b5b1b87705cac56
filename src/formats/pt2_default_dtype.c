/* An export under torch.set_default_dtype leaves that setting out of the graph: `ones(3)` and
 * `indices / 3` have no dtype, and only their recorded results show that they were not float32.
 * Such a call is given its dtype here, so a run has no setting of its own. */
#include "formats/pt2_node.h"

/* Of a tensor, or the first of a list. The records size nothing and may be absent, so one that
 * cannot be read is passed over. */
static bool read_recorded_dtype(const wk_pt2_builder *b, const wk_json *argument, wk_dtype *dtype) {
  if (wk_failed()) return false;
  const wk_json *tensor = wk_json_find(argument, "as_tensor"),
                *list = wk_json_find(argument, "as_tensors");
  if (wk_json_count(list) > 0) tensor = wk_json_at(list, 0);
  const wk_json *record =
      tensor ? wk_pt2_find_record(b->json, wk_json_get_string(tensor, "name")) : NULL;
  bool found = record && wk_pt2_read_dtype(wk_json_get(record, "dtype"), dtype);
  if (wk_error_status() != WK_ERR_MEMORY && wk_error_take(NULL) != WK_OK) return false;
  return found;
}

/* Whether no argument can have given the result a floating dtype. */
static bool has_only_integers(const wk_pt2_builder *b, const wk_pt2_node *n) {
  for (int i = 0; i < wk_pt2_node_count(n); i++) {
    const wk_json *argument = wk_pt2_node_json(n, i);
    const char *kind = wk_json_variant(argument).key;
    wk_dtype dtype;
    if (strcmp(kind, "as_tensor") == 0
            ? !read_recorded_dtype(b, argument, &dtype) || !wk_dtype_is_exact(dtype)
            : strstr(kind, "tensor") || strcmp(kind, "as_scalar_type") == 0)
      return false;
  }
  return true;
}

static bool has_other_default(const wk_pt2_builder *b, const wk_pt2_node *n, const wk_op *op,
                              wk_dtype *dtype) {
  const char *name = wk_after_prefix(op->schema->base_name, "aten::");
  /* bincount gives float64 for integer weights, whatever the default. */
  if (!name || strcmp(name, "bincount") == 0 || n->output_end != n->first_output + 1 ||
      !read_recorded_dtype(b, wk_json_at(n->outputs, n->first_output), dtype) ||
      wk_dtype_is_exact(*dtype) || wk_dtypes[*dtype].real == WK_FLOAT32)
    return false;
  /* These two ignore the dtypes of their ends. */
  return wk_words_contain("linspace logspace", name) || has_only_integers(b, n);
}

const wk_op *wk_pt2_spell_out_dtype(wk_pt2_builder *b, const wk_pt2_node *n, const wk_op *op,
                                    wk_value **args) {
  wk_dtype dtype;
  if (wk_failed() || !has_other_default(b, n, op, &dtype)) return op;
  const wk_schema *schema = op->schema;
  int own = wk_schema_find_parameter(schema, "dtype");
  if (own >= 0) {
    args[own] = wk_pt2_constant(b, wk_box_int(dtype));
    return op;
  }
  if (strcmp(schema->name, "aten::where.Scalar") == 0 && args[1]) {
    args[1] = WK_PT2_EMIT(b, "aten::scalar_tensor", args[1], wk_pt2_constant(b, wk_box_int(dtype)));
    return wk_op_find("aten::where.ScalarOther");
  }
  wk_value *real = wk_pt2_constant(b, wk_box_int(wk_dtypes[dtype].real));
  for (int i = 0; i < schema->parameter_count; i++)
    if (args[i] && args[i]->type->kind == WK_TYPE_TENSOR &&
        strcmp(schema->parameters[i].name, "condition") != 0)
      args[i] = WK_PT2_EMIT(b, "aten::to.dtype", args[i], real);
  return op;
}
