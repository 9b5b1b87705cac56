/* A wrapper's geometry is a window on the floats as they lay, which makes every view free. Its
 * metadata says where the channels were among them. */
#include "subclasses/quantized.h"

#include <float.h>

#include "base/error.h"
#include "base/system.h"
#include "dispatch/dispatch.h"
#include "dispatch/subclass.h"
#include "subclasses/weight_use.h"

/* A weight is read in chunks that fit L2. One of many chunks gives its pages back as it goes. */
enum { CHUNK_VALUES = 1 << 16, CHUNKS_KEPT = 64 };
enum { COLUMNS = WK_INTEGER_COLUMNS };
#define LEAST_INPUT_SCALE (1.0 / 64)

enum { FORMAT, CHANNELS, DEPTH, CHANNEL_STRIDE, DEPTH_STRIDE, METADATA_COUNT };

static const wk_subclass quantized;

typedef struct contents {
  wk_box packed, scales, format; /* the scales may be None */
  wk_geometry matrix;            /* [channels, depth] */
} contents;

bool wk_tensor_is_quantized(const wk_tensor *tensor) {
  return wk_tensor_subclass(tensor) == &quantized;
}

static contents open_up(wk_tensor *wrapper) {
  wk_wrapper_parts parts = {sizeof parts};
  if (!wk_wrapper_flatten(wrapper, &parts)) return (contents){0};
  const wk_box *at = parts.metadata.list->at;
  return (contents){wk_box_tensor(parts.tensors[0]),
                    parts.count > 1 ? wk_box_tensor(parts.tensors[1]) : WK_NONE,
                    at[FORMAT],
                    {wrapper->geo.dtype,
                     2,
                     0,
                     {at[CHANNELS].integer, at[DEPTH].integer},
                     {at[CHANNEL_STRIDE].integer, at[DEPTH_STRIDE].integer}}};
}

static wk_box narrowed(wk_box tensor, int dim, int64_t start, int64_t count) {
  return WK_CALL("aten::slice.Tensor", tensor, wk_box_int(dim), wk_box_int(start),
                 wk_box_int(start + count));
}

static wk_box panels_of(wk_box packed, int64_t first_channel, int64_t channels) {
  return narrowed(packed, 0, first_channel / COLUMNS, wk_ceil_div(channels, COLUMNS));
}

static wk_box look_up(const contents *c, wk_box packed, int64_t channels, wk_box indices) {
  wk_box rows = WK_CALL("wick::quantized_rows", packed, c->format, wk_box_int(channels),
                        wk_box_int(c->matrix.sizes[1]), indices);
  if (!wk_box_is_none(c->scales)) rows = WK_CALL("aten::mul.Tensor", rows, c->scales);
  return WK_CALL("aten::to.dtype", rows, wk_box_int(c->matrix.dtype));
}

static wk_box dequantized(void *unused, wk_box leaf) {
  (void)unused;
  if (!wk_tensor_is_quantized(wk_unbox_tensor(leaf))) return leaf;
  contents c = open_up(leaf.tensor);
  const wk_geometry *geo = &leaf.tensor->geo;
  int64_t channels = c.matrix.sizes[0];
  wk_box values = look_up(&c, c.packed, channels, WK_CALL("aten::arange", wk_box_int(channels)));
  if (!wk_geometry_is_contiguous(&c.matrix))
    values = WK_CALL("aten::contiguous", WK_CALL("aten::t", values));
  return WK_CALL("aten::as_strided", values, wk_box_ints(geo->rank, geo->sizes),
                 wk_box_ints(geo->rank, geo->strides), wk_box_int(geo->offset));
}

/* (input, weight, bias), where the first and last must be no concern of the integer kernels. */
static bool fits_product(const wk_box *args, const wk_geometry *matrix) {
  const wk_tensor *input = args[0].tensor, *bias = wk_unbox_tensor(args[2]);
  return input->geo.dtype == matrix->dtype &&
         input->geo.sizes[input->geo.rank - 1] == matrix->sizes[1] &&
         (!bias || bias->geo.dtype == matrix->dtype);
}

/* Each of these two declines, with no error, a call that it cannot answer from the packed data. */
static wk_box use_packed(const wk_op *op, const wk_box *args) {
  wk_weight_operand weight;
  if (!wk_weight_operand_of(op, args, &weight) || !wk_tensor_is_quantized(weight.tensor))
    return WK_DECLINE;
  contents c = open_up(weight.tensor);
  int64_t first = wk_weight_first_channel(&c.matrix, &weight.matrix),
          channels = weight.matrix.sizes[0];
  if (first < 0 || first % COLUMNS != 0) return WK_DECLINE;
  wk_box packed = panels_of(c.packed, first, channels);
  if (weight.is_table) return look_up(&c, packed, channels, args[1]);
  if (!fits_product(args, &c.matrix)) return WK_DECLINE;
  return WK_CALL("wick::quantized_linear", args[0], packed, c.format, wk_box_int(channels), args[2],
                 c.scales);
}

static wk_box make_view(const wk_op *op, const wk_box *args, int count) {
  const wk_schema *schema = op->schema;
  wk_tensor *self = wk_unbox_tensor(args[0]);
  wk_wrapper_parts parts = {sizeof parts};
  if (!wk_tensor_is_quantized(self) || schema->result_type->kind != WK_TYPE_TENSOR ||
      !schema->results[0].alias_sets || !wk_wrapper_flatten(self, &parts))
    return WK_DECLINE;
  /* The correction gives it the view's geometry; or leaves it alone, if the operator copies. */
  wk_tensor *twin = wk_wrapper_unflatten(&parts, wk_box_ints(self->geo.rank, self->geo.sizes),
                                         wk_box_ints(self->geo.rank, self->geo.strides));
  wk_box view = wk_aliasing_correct(op, args, count, wk_box_tensor(twin));
  return wk_box_ok(view) && view.tensor != twin && view.tensor->geo.dtype == self->geo.dtype
             ? view
             : WK_DECLINE;
}

static bool writes_quantized(const wk_schema *schema, const wk_box *args) {
  for (int i = 0; i < schema->parameter_count; i++) {
    bool is_list = wk_box_is_sequence(args[i]);
    for (int k = 0; schema->parameters[i].written && k < (is_list ? args[i].list->count : 1); k++)
      if (wk_tensor_is_quantized(wk_unbox_tensor(is_list ? args[i].list->at[k] : args[i])))
        return true;
  }
  return false;
}

static wk_box dispatch(void *unused, const char *name, const wk_box *args, int count) {
  (void)unused;
  const wk_op *op = wk_op_find(name);
  if (!op) return WK_INVALID;
  if (writes_quantized(op->schema, args))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "a quantized weight cannot be changed");
  /* A decomposition, or the body of a branch, may yet come to a product. */
  bool is_registered = wk_op_is_replaced(op);
  if (wk_schema_takes_function(op->schema) || !(op->primitive || is_registered)) return WK_DECLINE;
  wk_box result = is_registered ? WK_DECLINE : use_packed(op, args);
  if (!wk_box_ok(result) && !is_registered) result = make_view(op, args, count);
  if (wk_box_ok(result) || wk_failed()) return result;
  return wk_op_call_mapped(op, args, count, dequantized, NULL);
}

static const wk_subclass quantized = {sizeof quantized, "QuantizedWeight", dispatch};

static bool has_input_scales(wk_weight_format format) { return format == WK_WEIGHT_INT4; }

bool wk_quantized_suits(const wk_geometry *weight, int channel_dim, wk_weight_format format) {
  if (weight->rank != 2 || !wk_dtype_is_floating(weight->dtype) || !wk_geometry_is_dense(weight))
    return false;
  int64_t channels = weight->sizes[channel_dim], depth = weight->sizes[1 - channel_dim];
  if (channels == 0 || depth > WK_MOST_QUANTIZED_DEPTH) return false;
  int64_t bytes = wk_ceil_div(channels, COLUMNS) * wk_panel_bytes(format, depth);
  if (has_input_scales(format)) bytes += depth * (int64_t)sizeof(float);
  return bytes < channels * depth * wk_dtype_size(weight->dtype);
}

static void give_back_pages(const wk_tensor *source) {
  if (source && source->storage->file_backed && wk_geometry_is_dense(&source->geo))
    wk_pages_evict(wk_tensor_address(source),
                   (size_t)(wk_geometry_numel(&source->geo) * wk_dtype_size(source->geo.dtype)));
}

/* `matrix` is [channels, depth] here and below. */
static int64_t channels_per_chunk(const wk_tensor *matrix) {
  return wk_round_up(wk_ceil_div(CHUNK_VALUES, matrix->geo.sizes[1]), COLUMNS);
}

/* How large the weights of each input are, with every channel counting alike and 1 for the average.
 * Training leaves small weights on the inputs that run large. So with these divided out of the
 * weights, the inputs that matter most get the finest steps, and are themselves evened out. */
static wk_tensor *input_scales(wk_tensor *matrix) {
  int64_t channels = matrix->geo.sizes[0], depth = matrix->geo.sizes[1];
  int64_t step = channels_per_chunk(matrix);
  wk_box shares = WK_CALL("aten::zeros", wk_box_ints(1, &depth), wk_box_int(WK_FLOAT32));
  for (int64_t first = 0; first < channels && !wk_failed(); first += step) {
    wk_scope scope = wk_scope_begin();
    wk_box chunk = narrowed(wk_box_tensor(matrix), 0, first, step);
    wk_box values = WK_CALL("aten::to.dtype", chunk, wk_box_int(WK_FLOAT32));
    wk_box squares = WK_CALL("aten::mul.Tensor", values, values);
    wk_box totals = WK_CALL("aten::sum.dim_IntList", squares, wk_box_int(1));
    wk_box inverses =
        WK_CALL("aten::reciprocal", WK_CALL("aten::clamp_min", totals, wk_box_float(FLT_MIN)));
    WK_CALL("aten::add_.Tensor", shares, WK_CALL("aten::matmul", inverses, squares));
    if (channels > CHUNKS_KEPT * step) give_back_pages(wk_unbox_tensor(chunk));
    wk_scope_end(scope, NULL);
  }
  wk_box variances =
      WK_CALL("aten::mul.Scalar", shares, wk_box_float((double)depth / (double)channels));
  wk_box scales = WK_CALL("aten::nan_to_num", WK_CALL("aten::sqrt", variances), wk_box_float(1),
                          wk_box_float(1));
  return wk_unbox_tensor(WK_CALL("aten::clamp_min", scales, wk_box_float(LEAST_INPUT_SCALE)));
}

static wk_tensor *pack(wk_tensor *matrix, wk_tensor *scales, wk_weight_format format,
                       wk_slab *slab) {
  int64_t channels = matrix->geo.sizes[0], step = channels_per_chunk(matrix);
  int64_t panels = wk_ceil_div(channels, COLUMNS),
          bytes = wk_panel_bytes(format, matrix->geo.sizes[1]);
  wk_storage *storage = wk_slab_cut(slab, (size_t)(panels * bytes));
  wk_tensor *packed =
      storage ? wk_tensor_over(storage, &(wk_geometry){WK_UINT8, 2, 0, {panels, bytes}, {bytes, 1}})
              : NULL;
  for (int64_t first = 0; first < channels && !wk_failed(); first += step) {
    wk_scope scope = wk_scope_begin();
    wk_box chunk = narrowed(wk_box_tensor(matrix), 0, first, step);
    wk_box values = scales ? WK_CALL("aten::div.Tensor", chunk, wk_box_tensor(scales)) : chunk;
    wk_box part = WK_CALL("wick::quantize_weight", values, wk_box_int(format));
    WK_CALL("aten::copy_", panels_of(wk_box_tensor(packed), first, step), part);
    if (channels > CHUNKS_KEPT * step) give_back_pages(wk_unbox_tensor(chunk));
    wk_scope_end(scope, NULL);
  }
  give_back_pages(matrix);
  return wk_failed() ? NULL : packed;
}

wk_tensor *wk_quantized_new(wk_tensor *weight, int channel_dim, wk_weight_format format,
                            wk_slab *slab) {
  static const char *const names[] = {"packed", "input_scales"};
  if (!weight) return NULL;
  wk_geometry geo = wk_weight_matrix(&weight->geo, channel_dim);
  wk_tensor *matrix = wk_tensor_over(weight->storage, &geo);
  if (!matrix) return NULL;
  wk_tensor *scales = has_input_scales(format) ? input_scales(matrix) : NULL;
  wk_tensor *inner[] = {pack(matrix, scales, format, slab), scales};
  int64_t metadata[METADATA_COUNT] = {format, geo.sizes[0], geo.sizes[1], geo.strides[0],
                                      geo.strides[1]};
  return wk_wrapper_from_parts(&(wk_wrapper_parts){
      sizeof(wk_wrapper_parts), &quantized, scales ? 2 : 1, names, inner,
      .metadata = wk_box_ints(METADATA_COUNT, metadata), .sizes = wk_box_ints(2, weight->geo.sizes),
      .strides = wk_box_ints(2, weight->geo.strides), .dtype = wk_box_int(weight->geo.dtype)});
}

wk_weight_format wk_quantized_format(wk_tensor *tensor) {
  return (wk_weight_format)open_up(tensor).format.integer;
}
