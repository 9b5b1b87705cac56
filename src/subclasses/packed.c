/* The packed-parameter objects of TorchScript: those of `quantized::`, of the quantized recurrent
 * layers, and of XNNPACK. They never change, so the operators on them are not ordered.
 *
 * An object only holds the arguments that it was made from. The operators that use it are scripts
 * (ops/packed_*.py), and the packing is left to plans. */
#include "base/error.h"
#include "dispatch/dispatch.h"

/* Those that are read together are adjacent. */
typedef enum field {
  WEIGHT,
  BIAS,
  STRIDE,
  PADDING,
  DILATION,
  TRANSPOSED,
  OUTPUT_PADDING,
  GROUPS,
  LOWEST,
  HIGHEST,
  INPUT_LAYER,
  STATE_LAYER,
  REDUCE_RANGE,
  FIELDS
} field;

/* What the constructors' schemas call each. */
static const char *const parameter_names[FIELDS] = {
    [WEIGHT] = "W weight",  [BIAS] = "B bias",       [STRIDE] = "stride",
    [PADDING] = "padding",  [DILATION] = "dilation", [OUTPUT_PADDING] = "output_padding",
    [GROUPS] = "groups",    [LOWEST] = "output_min", [HIGHEST] = "output_max",
    [INPUT_LAYER] = "w_ih", [STATE_LAYER] = "w_hh",  [REDUCE_RANGE] = "reduce_range",
};

static void release_fields(void *self) {
  wk_box *fields = (wk_box *)((wk_opaque *)self)->data;
  for (int i = 0; i < FIELDS; i++) wk_box_release(fields[i]);
}

/* Never called: it tells these objects from those of a user's class of the same name. */
static void is_packed(void *data) { (void)data; }

/* A copy that later changes to a list, or to a tensor's sizes, do not reach. */
static wk_box detached(wk_box value) {
  if (value.kind == WK_BOX_LIST) return wk_box_list(value.list->at, value.list->count);
  return value.kind == WK_BOX_TENSOR ? WK_CALL("aten::detach", value) : value;
}

/* The class is the schema's result. The tag says whether a convolution is transposed. */
static wk_box pack(const wk_args *args) {
  const wk_schema *schema = args->op->schema;
  wk_box given[FIELDS] = {[TRANSPOSED] = wk_box_bool(args->tag),
                          [OUTPUT_PADDING] = wk_box_ints(WK_SHAPE(0)),
                          [REDUCE_RANGE] = wk_box_bool(false)};
  for (int i = 0; i < args->count; i++)
    for (int f = 0; f < FIELDS; f++)
      if (parameter_names[f] && wk_words_contain(parameter_names[f], schema->parameters[i].name))
        given[f] = detached(args->at[i]);
  wk_opaque *object =
      wk_failed() ? NULL : wk_object_new(sizeof *object + sizeof given, release_fields);
  if (!object) return WK_INVALID;
  object->class_name = schema->result_type->text;
  object->finalize = is_packed;
  wk_box *fields = (wk_box *)object->data;
  for (int f = 0; f < FIELDS; f++)
    fields[f] = wk_box_ok(given[f]) ? wk_box_retain(given[f]) : WK_NONE;
  return wk_box_object(WK_BOX_OPAQUE, object);
}

/* As many fields as the schema has results, from the tag on. */
static wk_box unpack(const wk_args *args) {
  const wk_schema *schema = args->op->schema;
  const wk_opaque *object = args->at[0].kind == WK_BOX_OPAQUE ? args->at[0].object : NULL;
  if (!object || object->finalize != is_packed)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected packed parameters, not %s",
                       object ? object->class_name : wk_box_kind_name(args->at[0].kind));
  wk_box values[FIELDS] = {0};
  for (int i = 0; i < schema->result_count; i++)
    values[i] = detached(((const wk_box *)object->data)[args->tag + i]);
  wk_box result = schema->result_count > 1 ? wk_box_tuple(values, schema->result_count) : values[0];
  if (result.kind == WK_BOX_BOOL) result = wk_box_int(result.boolean);
  if (wk_failed() || wk_type_admits(schema->result_type, result)) return result;
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "an object of %s has no such parameters", object->class_name);
}

#define PACKED_LINEAR "__torch__.torch.classes.quantized.LinearPackedParamsBase"
#define WINDOW_READERS(op)                                                                         \
  {op "_stride", unpack, STRIDE}, {op "_padding", unpack, PADDING},                                \
      {op "_dilation", unpack, DILATION}, {op "_transpose", unpack, TRANSPOSED},                   \
      {op "_output_padding", unpack, OUTPUT_PADDING}, {op "_groups", unpack, GROUPS}, {            \
    op "_unpack", unpack, WEIGHT                                                                   \
  }

const wk_primitive wk_packed_primitives[] = {
    {"prepacked::conv2d_clamp_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"prepacked::conv2d_transpose_clamp_prepack", pack, true, WK_OP_METADATA_ONLY},
    {"prepacked::linear_clamp_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::conv1d_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::conv2d_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::conv3d_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::conv_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::conv_transpose1d_prepack", pack, true, WK_OP_METADATA_ONLY},
    {"quantized::conv_transpose2d_prepack", pack, true, WK_OP_METADATA_ONLY},
    {"quantized::conv_transpose3d_prepack", pack, true, WK_OP_METADATA_ONLY},
    {"quantized::conv_unpack", unpack, WEIGHT},
    {"quantized::embedding_bag_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::linear_prepack", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::linear_prepack_fp16", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::linear_unpack", unpack, WEIGHT},
    {"quantized::linear_unpack_fp16", unpack, WEIGHT},
    {"quantized::make_quantized_cell_params_dynamic", pack, false, WK_OP_METADATA_ONLY},
    {"quantized::make_quantized_cell_params_fp16", pack, false, WK_OP_METADATA_ONLY},
    WINDOW_READERS("quantized::conv2d"),
    WINDOW_READERS("quantized::conv3d"),
    WINDOW_READERS("quantized::conv_transpose2d"),
    WINDOW_READERS("quantized::conv_transpose3d"),
    {"wick::packed_bounds(Any packed) -> (Scalar?, Scalar?)", unpack, LOWEST},
    {"wick::packed_cell(Any packed) -> (" PACKED_LINEAR ", " PACKED_LINEAR ", bool)", unpack,
     INPUT_LAYER},
    {"wick::packed_tensors(Any packed) -> (Tensor, Tensor?)", unpack, WEIGHT},
    {"wick::packed_window(Any packed) -> (int[], int[], int[], bool, int[], int)", unpack, STRIDE},
    {0},
};
