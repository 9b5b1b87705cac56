/* A wrapper's own dtype is that of its levels, and only prim::dtype names the quantized one. The
 * hook answers the ATen operators that PyTorch has for such tensors. Those of `quantized::`, and
 * the arithmetic of quantizing, are in ops/quantized_tensors.py. */
#include "subclasses/affine.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/subclass.h"
#include "tensor/tree.h"

/* PyTorch's numbers for its quantized dtypes and schemes. */
enum { QINT8 = 12, QUINT8, QINT32 };
enum { PER_TENSOR_AFFINE = 0, PER_CHANNEL_AFFINE = 1, PER_CHANNEL_FLOAT = 4 };

/* The inner tensors. The metadata is (scale, zero point), or per channel the axis. */
enum { LEVELS, SCALES, ZERO_POINTS };
static const char *const inner_names[] = {"levels", "scales", "zero_points"};

static const wk_subclass affine;

static bool is_affine(wk_box value) {
  return wk_tensor_subclass(wk_unbox_tensor(value)) == &affine;
}
static wk_tensor *inner(const wk_tensor *self, int which) { return self->wrapper->tensors[which]; }
static bool is_per_channel(const wk_tensor *self) { return self->wrapper->count > 1; }

static int quantized_dtype(wk_dtype dtype) {
  return dtype == WK_INT8 ? QINT8 : dtype == WK_UINT8 ? QUINT8 : dtype == WK_INT32 ? QINT32 : 0;
}

static bool check_levels(const wk_tensor *levels) {
  return levels && !wk_failed() && wk_tensor_check_plain(levels) &&
         (quantized_dtype(levels->geo.dtype) ||
          wk_fail(WK_ERR_ARGUMENT, "the levels of a quantized tensor cannot be %s",
                  wk_dtype_name(levels->geo.dtype)));
}

static wk_tensor *wrap(wk_tensor *const *tensors, int count, wk_box metadata) {
  return wk_wrapper_from_parts(&(wk_wrapper_parts){sizeof(wk_wrapper_parts), &affine, count,
                                                   inner_names, tensors, metadata});
}

wk_tensor *wk_affine_per_tensor(wk_tensor *levels, wk_box scale, wk_box zero_point) {
  if (!check_levels(levels)) return NULL;
  wk_dtype dtype = levels->geo.dtype;
  int64_t count = INT64_C(1) << 8 * wk_dtype_size(dtype), low = dtype == WK_UINT8 ? 0 : -count / 2;
  if (zero_point.integer < low || zero_point.integer >= low + count)
    return wk_fail_null(WK_ERR_ARGUMENT, "the zero point %" PRId64 " is outside the range of %s",
                        zero_point.integer, wk_dtype_name(dtype));
  return wrap(&levels, 1, wk_box_tuple(WK_BOXES(scale, zero_point)));
}

wk_tensor *wk_affine_per_channel(wk_tensor *levels, wk_tensor *scales, wk_tensor *zero_points,
                                 int64_t axis) {
  if (!check_levels(levels) || !scales || !zero_points || !wk_tensor_check_plain(scales) ||
      !wk_tensor_check_plain(zero_points))
    return NULL;
  const wk_geometry *geo = &scales->geo;
  if (axis < 0 || axis >= levels->geo.rank || geo->rank != 1 ||
      geo->sizes[0] != levels->geo.sizes[axis] || !wk_geometry_same_sizes(geo, &zero_points->geo))
    return wk_fail_null(WK_ERR_ARGUMENT,
                        "scales %s and zero points %s do not fit axis %" PRId64 " of sizes %s",
                        wk_sizes_text(geo).text, wk_sizes_text(&zero_points->geo).text, axis,
                        wk_sizes_text(&levels->geo).text);
  if (!wk_dtype_check(geo->dtype, WK_SET_FLOATING)) return NULL;
  return wrap((wk_tensor *[]){levels, scales, zero_points}, 3, wk_box_int(axis));
}

/* ---- Primitives ---- */

static wk_tensor *clone(wk_tensor *tensor) {
  return wk_unbox_tensor(WK_CALL("aten::clone", wk_box_tensor(tensor)));
}

static wk_box make_per_tensor(const wk_args *args) {
  return wk_box_tensor(wk_affine_per_tensor(clone(args->at[0].tensor), args->at[1], args->at[2]));
}

static wk_box make_per_channel(const wk_args *args) {
  const wk_box *at = args->at;
  wk_tensor *levels = clone(at[0].tensor), *scales = clone(at[1].tensor);
  return wk_box_tensor(wk_affine_per_channel(levels, scales, clone(at[2].tensor), at[3].integer));
}

enum { INT_REPR, SCHEME, SCALE, ZERO_POINT, CHANNEL_SCALES, CHANNEL_ZERO_POINTS, AXIS };

static wk_box channel_parameters(const wk_tensor *self, int which) {
  bool are_floats = wk_dtype_is_floating(inner(self, ZERO_POINTS)->geo.dtype);
  wk_dtype dtype = are_floats ? WK_FLOAT32 : which == SCALES ? WK_FLOAT64 : WK_INT64;
  return WK_CALL("aten::_to_copy", wk_box_tensor(inner(self, which)), wk_box_int(dtype));
}

static wk_box query(const wk_args *args) {
  if (!is_affine(args->at[0])) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the tensor is not quantized");
  const wk_tensor *self = args->at[0].tensor;
  if (args->tag == INT_REPR) return wk_box_tensor(clone(inner(self, LEVELS)));
  if (args->tag == SCHEME && !is_per_channel(self)) return wk_box_int(PER_TENSOR_AFFINE);
  if (args->tag == SCHEME)
    return wk_box_int(wk_dtype_is_floating(inner(self, ZERO_POINTS)->geo.dtype)
                          ? PER_CHANNEL_FLOAT
                          : PER_CHANNEL_AFFINE);
  if (is_per_channel(self) != (args->tag >= CHANNEL_SCALES))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the tensor is quantized per %s",
                       is_per_channel(self) ? "channel" : "tensor");
  if (args->tag == AXIS) return self->wrapper->metadata;
  if (!is_per_channel(self)) return self->wrapper->metadata.list->at[args->tag - SCALE];
  return channel_parameters(self, args->tag == CHANNEL_SCALES ? SCALES : ZERO_POINTS);
}

static wk_box is_quantized(const wk_args *args) { return wk_box_bool(is_affine(args->at[0])); }

const wk_primitive wk_affine_primitives[] = {
    {"aten::_make_per_channel_quantized_tensor", make_per_channel},
    {"aten::_make_per_tensor_quantized_tensor", make_per_tensor},
    {"aten::int_repr", query, INT_REPR},
    {"aten::q_per_channel_axis", query, AXIS},
    {"aten::q_per_channel_scales", query, CHANNEL_SCALES},
    {"aten::q_per_channel_zero_points", query, CHANNEL_ZERO_POINTS},
    {"aten::q_scale", query, SCALE},
    {"aten::q_zero_point", query, ZERO_POINT},
    {"aten::qscheme", query, SCHEME},
    {"prim::is_quantized", is_quantized, .facts = WK_OP_METADATA_ONLY},
    {0},
};

/* ---- The hook ---- */

/* Beside the views, these only move elements, so they work on the levels. */
static const char moving[] =
    "_unsafe_view channel_shuffle clone flip gather index index_select pixel_shuffle "
    "pixel_unshuffle repeat roll";

/* These work on the real values. A float result is quantized again, as the first argument was. */
static const char computing[] =
    "_local_scalar_dense cat clamp constant_pad_nd eq equal ge gelu grid_sampler grid_sampler_2d "
    "gt hardtanh item le leaky_relu lt masked_fill max min ne pad prelu reflection_pad1d "
    "reflection_pad2d relu relu6 sort stack std threshold topk";

/* So do these, but their results spread over [0, 1) or [-1, 1). */
static const char squashing[] = "hardsigmoid sigmoid tanh";

/* These do not depend on the scale. They work with a scale of 1, under which an average that lies
 * halfway between two levels does so exactly, and so is rounded as in PyTorch. */
static const char resampling[] =
    "_adaptive_avg_pool2d _adaptive_avg_pool3d _upsample_nearest_exact1d _upsample_nearest_exact2d "
    "_upsample_nearest_exact3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
    "avg_pool1d avg_pool2d avg_pool3d max_pool1d max_pool2d max_pool3d mean upsample_bilinear2d "
    "upsample_nearest1d upsample_nearest2d upsample_nearest3d";

/* The operator as those lists have it; NULL outside ATen. */
static const char *aten_name(const wk_op *op) {
  static const char prefix[] = "aten::";
  const char *name = op->schema->base_name;
  return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

/* An alias, so that an operator such as `t_` leaves the wrapper as it was, to be compared with. */
static wk_box to_levels(void *unused, wk_box leaf) {
  (void)unused;
  return is_affine(leaf) ? wk_box_tensor(wk_tensor_alias(inner(leaf.tensor, LEVELS))) : leaf;
}

static wk_box to_reals(void *unused, wk_box leaf) {
  (void)unused;
  return is_affine(leaf) ? WK_CALL("aten::dequantize.self", leaf) : leaf;
}

/* Where the channels are after a view or a clone; -1 if they are no longer one dimension. */
static int moved_axis(const wk_op *op, const wk_tensor *self, const wk_tensor *levels) {
  const wk_tensor *before = inner(self, LEVELS);
  int axis = (int)self->wrapper->metadata.integer;
  if (strcmp(op->schema->name, "aten::clone") == 0) return axis;
  if (levels->storage != before->storage || levels->geo.offset != before->geo.offset) return -1;
  for (int d = 0; d < levels->geo.rank; d++)
    if (levels->geo.sizes[d] == before->geo.sizes[axis] &&
        (levels->geo.sizes[d] == 1 || levels->geo.strides[d] == before->geo.strides[axis]))
      return wk_geometry_span(&levels->geo) == wk_geometry_span(&before->geo) ? d : -1;
  return -1;
}

static wk_box move(const wk_op *op, const wk_box *args, int count) {
  const wk_tensor *self = args[0].tensor;
  wk_tensor *levels = wk_unbox_tensor(wk_op_call_mapped(op, args, count, to_levels, NULL));
  if (!levels) return WK_INVALID;
  if (levels->geo.dtype != self->geo.dtype)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT,
                       "a quantized tensor cannot change its dtype; dequantize it");
  int axis = is_per_channel(self) ? moved_axis(op, self, levels) : 0;
  if (axis < 0)
    return WK_FAIL_BOX(
        WK_ERR_UNSUPPORTED,
        "a tensor that is quantized per channel takes only clones, and views that keep "
        "all its elements and its axis %" PRId64,
        self->wrapper->metadata.integer);
  wk_tensor *result = is_per_channel(self) ? wk_affine_per_channel(levels, inner(self, SCALES),
                                                                   inner(self, ZERO_POINTS), axis)
                                           : wrap(&levels, 1, self->wrapper->metadata);
  return wk_aliasing_correct(op, args, count, wk_box_tensor(result));
}

typedef struct parameters {
  wk_box scale, zero_point, dtype;
} parameters;

static parameters parameters_of(wk_box self) {
  return (parameters){query(&(wk_args){&self, .tag = SCALE}),
                      query(&(wk_args){&self, .tag = ZERO_POINT}),
                      wk_box_int(quantized_dtype(self.tensor->geo.dtype))};
}

static wk_box quantize_floats(void *context, wk_box leaf) {
  const parameters *to = context;
  if (leaf.kind != WK_BOX_TENSOR || !wk_dtype_is_floating(leaf.tensor->geo.dtype)) return leaf;
  return WK_CALL("aten::quantize_per_tensor", leaf, to->scale, to->zero_point, to->dtype);
}

static wk_box compute(const wk_op *op, const wk_box *args, int count, wk_box first) {
  const char *name = aten_name(op);
  parameters to = parameters_of(first);
  if (wk_words_contain(squashing, name)) {
    bool is_centered = strcmp(name, "tanh") == 0;
    int lowest = first.tensor->geo.dtype == WK_UINT8 ? 0 : INT8_MIN;
    to.scale = wk_box_float(is_centered ? 1.0 / 128 : 1.0 / 256);
    to.zero_point = wk_box_int(is_centered ? lowest + 128 : lowest);
    if (!wk_dtype_check(first.tensor->geo.dtype, WK_DTYPE_BIT(WK_UINT8) | WK_DTYPE_BIT(WK_INT8)))
      return WK_INVALID;
  }
  wk_box reals = wk_op_call_mapped(op, args, count, to_reals, NULL);
  return wk_box_ok(reals) ? wk_tree_map(reals, quantize_floats, &to) : WK_INVALID;
}

static wk_box with_scale(wk_box self, wk_box scale) {
  wk_box zero_point = wk_box_ok(self) ? parameters_of(self).zero_point : WK_INVALID;
  if (wk_failed()) return WK_INVALID;
  return wk_box_tensor(wk_affine_per_tensor(inner(self.tensor, LEVELS), scale, zero_point));
}

static wk_box resample(const wk_op *op, const wk_box *args, int count) {
  wk_box unscaled[WK_MAX_PARAMETERS] = {with_scale(args[0], wk_box_float(1))};
  if (!wk_box_ok(unscaled[0])) return WK_INVALID;
  for (int i = 1; i < count; i++) unscaled[i] = args[i];
  return with_scale(compute(op, unscaled, count, unscaled[0]), parameters_of(args[0]).scale);
}

/* The in-place operators end here. As in PyTorch, the target takes on the source's parameters. */
static wk_box copy_into(wk_box target, wk_box source) {
  parameters to = parameters_of(target);
  source = wk_failed() ? WK_INVALID : quantize_floats(&to, source);
  if (!wk_box_ok(source)) return WK_INVALID;
  if (!is_affine(source) || is_per_channel(source.tensor) ||
      source.tensor->geo.dtype != target.tensor->geo.dtype)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the source must be float32, or quantized in the same way");
  wk_tensor *levels = inner(target.tensor, LEVELS);
  WK_CALL("aten::copy_", wk_box_tensor(levels), to_levels(NULL, source));
  wk_tensor *updated = wrap(&levels, 1, source.tensor->wrapper->metadata);
  if (!updated) return WK_INVALID;
  wk_wrapper *old = target.tensor->wrapper;
  target.tensor->wrapper = updated->wrapper;
  updated->wrapper = old;
  return target;
}

static bool is_view(const wk_op *op) {
  const wk_schema *schema = op->schema;
  return op->primitive && schema->result_type->kind == WK_TYPE_TENSOR &&
         ((op->facts & WK_OP_CHANGES_METADATA) ||
          (schema->results[0].alias_sets && !schema->results[0].written));
}

static wk_box dispatch(void *unused, const char *name, const wk_box *args, int count) {
  (void)unused;
  const wk_op *op = wk_op_find(name);
  wk_box first = args[0].kind == WK_BOX_LIST && args[0].list->count ? args[0].list->at[0] : args[0];
  if (!op || !is_affine(first)) return WK_DECLINE;
  if (strcmp(name, "prim::dtype") == 0) return wk_box_int(quantized_dtype(first.tensor->geo.dtype));
  const char *word = aten_name(op);
  if (!word || (op->facts & WK_OP_METADATA_ONLY)) return WK_DECLINE;
  if (op->primitive && op->primitive->run == query)
    return query(&(wk_args){args, count, op, op->primitive->tag});
  if (strcmp(name, "aten::copy_") == 0) return copy_into(args[0], args[1]);
  if (is_view(op)) return move(op, args, count);
  if (wk_schema_writes(op->schema)) return WK_DECLINE;
  if (wk_words_contain(moving, word) && is_affine(args[0])) return move(op, args, count);
  if (wk_words_contain(resampling, word)) return resample(op, args, count);
  if (wk_words_contain(computing, word) || wk_words_contain(squashing, word))
    return compute(op, args, count, first);
  return WK_DECLINE;
}

static const wk_subclass affine = {sizeof affine, "QuantizedTensor", dispatch,
                                   .dispatches_metadata = true};
