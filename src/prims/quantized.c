/* The primitives of quantized.h, and the kernels that write packed weights and look rows up. A
 * packed tensor may come from a script: its sizes are checked, and any bytes in it are harmless. */
#include "prims/quantized.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/pool.h"
#include "dispatch/operator.h"
#include "kernels/gemm.h"
#include "kernels/quantize.h"
#include "prims/copy.h"

enum { GRAIN_VALUES = 1 << 15, COLUMNS = WK_INTEGER_COLUMNS };

typedef struct job {
  const wk_call *call;
  const wk_frame *frame;
  wk_weight_format format;
} job;

/* Runs `work` over the rows of the output, each of which has or stands for `values` weights. */
static bool run_rows(const wk_call *call, const wk_frame *frame, int64_t values,
                     wk_range_fn *work) {
  job j = {call, frame, *(const wk_weight_format *)call->params};
  wk_parallel_ranges(frame->context->pool, call->geo[0].sizes[0], wk_ceil_div(GRAIN_VALUES, values),
                     work, &j);
  return true;
}

static char *output_panel(const job *j, int64_t panel) {
  return (char *)j->frame->data[0] + panel * j->call->geo[0].sizes[1];
}

/* (packed, weight) */
static void quantize_prepare(const wk_call *call, wk_scratch_needs *needs) {
  needs->per_thread =
      (size_t)wk_round_up(call->geo[1].sizes[1], WK_GROUP) * COLUMNS * sizeof(float);
}

static void quantize_panels(void *context, int64_t begin, int64_t end, int thread) {
  const job *j = context;
  const wk_geometry *weight = &j->call->geo[1];
  const wk_quantize_table *table = wk_quantize_kernels();
  int64_t depth = weight->sizes[1], groups = wk_ceil_div(depth, WK_GROUP);
  float *values = wk_frame_scratch(j->frame, thread);
  memset(values + depth * COLUMNS, 0,
         (size_t)(groups * WK_GROUP - depth) * COLUMNS * sizeof *values);
  for (int64_t panel = begin; panel < end; panel++) {
    wk_matrix source = {(const float *)j->frame->data[1] + panel * COLUMNS * weight->strides[0],
                        depth, wk_min(COLUMNS, weight->sizes[0] - panel * COLUMNS),
                        weight->strides[1], weight->strides[0]};
    wk_gemm_kernels()->f32.pack_right(values, COLUMNS, &source);
    (j->format == WK_WEIGHT_INT8 ? table->int8 : table->int4)(output_panel(j, panel), values,
                                                              groups);
  }
}

static bool quantize_run(const wk_call *call, const wk_frame *frame) {
  return run_rows(call, frame, call->geo[1].sizes[1] * COLUMNS, quantize_panels);
}

static const wk_kernel quantize_kernel = {
    .name = "quantize_weight", .prepare = quantize_prepare, .run = quantize_run};

/* (packed, codes, scales, offsets), all contiguous */
static void pack_int8_channel(const job *j, char *panel, int64_t channel) {
  int64_t depth = j->call->geo[1].sizes[1], column = channel % COLUMNS;
  const char *codes = (const char *)j->frame->data[1] + channel * depth;
  ((float *)panel)[column] = ((const float *)j->frame->data[2])[channel];
  for (int64_t k = 0; k < depth; k++) panel[WK_PANEL_HEADER + wk_panel_index(column, k)] = codes[k];
}

static void pack_int4_channel(const job *j, char *panel, int64_t channel) {
  int64_t depth = j->call->geo[1].sizes[1], groups = j->call->geo[2].sizes[1],
          column = channel % COLUMNS;
  const uint8_t *codes = (const uint8_t *)j->frame->data[1] + channel * depth;
  const float *scales = j->frame->data[2], *offsets = j->frame->data[3];
  ((float *)panel)[column] = 1;
  uint8_t *block = (uint8_t *)panel + WK_PANEL_HEADER;
  for (int64_t start = 0; start < depth; start += WK_GROUP, block += wk_block_bytes(j->format)) {
    for (int k = 0; k < WK_GROUP; k++)
      block[wk_nibble_index(column, k)] |= (uint8_t)((codes[start + k] & 15) << wk_nibble_shift(k));
    int64_t group = channel * groups + start / (depth / groups);
    ((float *)(block + WK_NIBBLE_BYTES))[column] = scales[group];
    ((float *)(block + WK_NIBBLE_BYTES))[COLUMNS + column] = offsets[group];
  }
}

static void pack_panels(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  memset(output_panel(j, begin), 0, (size_t)(output_panel(j, end) - output_panel(j, begin)));
  for (int64_t channel = begin * COLUMNS; channel < wk_min(end * COLUMNS, j->call->geo[1].sizes[0]);
       channel++)
    (j->format == WK_WEIGHT_INT8 ? pack_int8_channel : pack_int4_channel)(
        j, output_panel(j, channel / COLUMNS), channel);
}

static bool pack_run(const wk_call *call, const wk_frame *frame) {
  return run_rows(call, frame, call->geo[1].sizes[1] * COLUMNS, pack_panels);
}

static const wk_kernel pack_kernel = {.name = "pack_weight", .run = pack_run};

/* (rows, packed, indices), all contiguous */
typedef struct lookup_params {
  wk_weight_format format;
  int32_t unused;
  int64_t channels;
} lookup_params;

static void read_int4_group(wk_weight_format format, float *values, int64_t count,
                            const uint8_t *block, int64_t column, float scale) {
  const uint8_t *steps = block + WK_NIBBLE_BYTES;
  bool is_wide = format == WK_WEIGHT_INT4_WIDE;
  float step = is_wide ? ((const float *)steps)[column] : (float)steps[column];
  float offset = is_wide ? ((const float *)steps)[COLUMNS + column]
                         : (float)steps[COLUMNS + column] * step / -WK_ZERO_STEPS;
  uint8_t codes[WK_GROUP];
  for (int k = 0; k < WK_GROUP; k += WK_QUAD) {
    uint32_t quad;
    memcpy(&quad, block + wk_nibble_index(column, k), sizeof quad);
    quad = quad >> wk_nibble_shift(k) & 0x0f0f0f0f;
    memcpy(codes + k, &quad, sizeof quad);
  }
  for (int64_t k = 0; k < count; k++) values[k] = ((float)codes[k] * step + offset) * scale;
}

static void read_int8_group(float *values, int64_t count, const uint8_t *block, int64_t column,
                            float scale) {
  int8_t codes[WK_GROUP];
  for (int k = 0; k < WK_GROUP; k += WK_QUAD)
    memcpy(codes + k, block + wk_panel_index(column, k), WK_QUAD);
  for (int64_t k = 0; k < count; k++) values[k] = (float)codes[k] * scale;
}

static void look_up_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const int64_t *indices = j->frame->data[2];
  int64_t depth = j->call->geo[0].sizes[1];
  for (int64_t row = begin; row < end; row++) {
    const uint8_t *panel =
        (const uint8_t *)j->frame->data[1] + indices[row] / COLUMNS * j->call->geo[1].sizes[1];
    const uint8_t *block = panel + WK_PANEL_HEADER;
    int64_t column = indices[row] % COLUMNS;
    float scale = ((const float *)panel)[column],
          *values = (float *)j->frame->data[0] + row * depth;
    for (int64_t k = 0; k < depth; k += WK_GROUP, block += wk_block_bytes(j->format))
      if (j->format == WK_WEIGHT_INT8)
        read_int8_group(values + k, wk_min(WK_GROUP, depth - k), block, column, scale);
      else
        read_int4_group(j->format, values + k, wk_min(WK_GROUP, depth - k), block, column, scale);
  }
}

static bool lookup_run(const wk_call *call, const wk_frame *frame) {
  const int64_t *indices = frame->data[2];
  int64_t channels = ((const lookup_params *)call->params)->channels;
  for (int64_t row = 0; row < call->geo[0].sizes[0]; row++)
    if (indices[row] < 0 || indices[row] >= channels)
      return wk_fail(WK_ERR_ARGUMENT, "index %" PRId64 " is out of range for size %" PRId64,
                     indices[row], channels);
  return run_rows(call, frame, call->geo[0].sizes[1], look_up_rows);
}

static const wk_kernel lookup_kernel = {.name = "quantized_rows", .run = lookup_run};

static bool check_matrix(int64_t format, int64_t channels, int64_t depth) {
  if (format < 0 || format >= WK_WEIGHT_FORMATS)
    return wk_fail(WK_ERR_ARGUMENT, "%" PRId64 " is no format of quantized weights", format);
  return (channels > 0 && depth > 0 && depth <= WK_MOST_QUANTIZED_DEPTH) ||
         wk_fail(WK_ERR_ARGUMENT,
                 "a quantized weight needs a channel and a depth from 1 to %d, but its sizes are "
                 "[%" PRId64 ", %" PRId64 "]",
                 WK_MOST_QUANTIZED_DEPTH, channels, depth);
}

static wk_tensor *empty_packed(int64_t format, const wk_geometry *matrix) {
  if (matrix->rank != 2)
    return wk_fail_null(WK_ERR_ARGUMENT, "a weight of sizes %s is not a matrix",
                        wk_sizes_text(matrix).text);
  if (!check_matrix(format, matrix->sizes[0], matrix->sizes[1])) return NULL;
  int64_t sizes[] = {wk_ceil_div(matrix->sizes[0], COLUMNS),
                     wk_panel_bytes((wk_weight_format)format, matrix->sizes[1])};
  return wk_tensor_empty(WK_UINT8, WK_COUNT(sizes), sizes);
}

/* The packed tensor, contiguous and aligned for its floats. */
static wk_tensor *checked_packed(wk_tensor *packed, int64_t format, int64_t channels,
                                 int64_t depth) {
  const wk_geometry *geo = &packed->geo;
  if (!check_matrix(format, channels, depth)) return NULL;
  if (geo->dtype != WK_UINT8 || geo->rank != 2 || geo->sizes[0] != wk_ceil_div(channels, COLUMNS) ||
      geo->sizes[1] != wk_panel_bytes((wk_weight_format)format, depth))
    return wk_fail_null(WK_ERR_ARGUMENT,
                        "a %s tensor of sizes %s is not a packed %s weight of sizes [%" PRId64
                        ", %" PRId64 "]",
                        wk_dtype_name(geo->dtype), wk_sizes_text(geo).text,
                        wk_weight_format_name((wk_weight_format)format), channels, depth);
  bool is_aligned =
      ((uintptr_t)packed->storage->data + (uintptr_t)geo->offset) % sizeof(float) == 0;
  return is_aligned ? wk_tensor_contiguous(packed) : wk_tensor_clone(packed);
}

static wk_tensor *dense_floats(wk_tensor *tensor) {
  return wk_tensor_contiguous(wk_tensor_cast(tensor, WK_FLOAT32));
}

/* Of a tensor that can be viewed so. */
static wk_tensor *as_matrix(wk_tensor *tensor, int64_t columns) {
  if (!tensor) return NULL;
  wk_geometry geo = tensor->geo;
  int64_t sizes[] = {wk_geometry_numel(&geo) / columns, columns};
  if (wk_geometry_reshape(&geo, 2, sizes) && (columns == 1 || geo.strides[1] == 1))
    return wk_tensor_view(tensor, &geo);
  return as_matrix(wk_tensor_clone(tensor), columns);
}

/* (weight, format) */
static wk_box quantize_weight(const wk_args *args) {
  wk_tensor *weight = args->at[0].tensor, *packed = empty_packed(args->at[1].integer, &weight->geo);
  if (!packed || !wk_dtype_check(weight->geo.dtype, WK_SET_FLOATING)) return WK_INVALID;
  wk_weight_format format = (wk_weight_format)args->at[1].integer;
  if (format == WK_WEIGHT_INT4_WIDE)
    wk_fail(WK_ERR_ARGUMENT, "wide int4 is only for weights that are quantized already");
  weight = wk_tensor_cast(weight, WK_FLOAT32);
  return wk_launch(&quantize_kernel, &format, sizeof format, 1, WK_OPERANDS(packed, weight))
             ? wk_box_tensor(packed)
             : WK_INVALID;
}

static bool check_scales(const wk_geometry *codes, const wk_geometry *scales,
                         const wk_tensor *offsets) {
  bool fits = scales->rank == (offsets ? 2 : 1) && scales->sizes[0] == codes->sizes[0];
  if (fits && offsets)
    fits = wk_geometry_same_sizes(scales, &offsets->geo) && scales->sizes[1] > 0 &&
           codes->sizes[1] % WK_GROUP == 0 && codes->sizes[1] / WK_GROUP % scales->sizes[1] == 0;
  if (!fits)
    return wk_fail(WK_ERR_ARGUMENT, "scales of sizes %s do not fit codes of sizes %s: %s",
                   wk_sizes_text(scales).text, wk_sizes_text(codes).text,
                   offsets ? "each group is a multiple of 32 long, and has a scale and an offset"
                           : "each row has one");
  wk_dtype wanted = offsets ? WK_UINT8 : WK_INT8;
  return codes->dtype == wanted || wk_fail(WK_ERR_ARGUMENT, "the codes must be %s, not %s",
                                           wk_dtype_name(wanted), wk_dtype_name(codes->dtype));
}

/* (codes, scales, offsets) */
static wk_box pack_weight(const wk_args *args) {
  wk_tensor *codes = args->at[0].tensor, *scales = args->at[1].tensor,
            *offsets = wk_unbox_tensor(args->at[2]);
  wk_weight_format format = offsets ? WK_WEIGHT_INT4_WIDE : WK_WEIGHT_INT8;
  wk_tensor *packed = empty_packed(format, &codes->geo);
  if (!packed || !check_scales(&codes->geo, &scales->geo, offsets)) return WK_INVALID;
  codes = wk_tensor_contiguous(codes);
  scales = dense_floats(scales);
  offsets = dense_floats(offsets);
  return wk_launch(&pack_kernel, &format, sizeof format, 1,
                   WK_OPERANDS(packed, codes, scales, offsets))
             ? wk_box_tensor(packed)
             : WK_INVALID;
}

/* (input, packed, format, channels, bias) */
static wk_box quantized_linear(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *bias = wk_unbox_tensor(args->at[4]);
  wk_geometry shape = input->geo;
  int64_t channels = args->at[3].integer, depth = shape.rank ? shape.sizes[shape.rank - 1] : 0;
  wk_tensor *packed = checked_packed(args->at[1].tensor, args->at[2].integer, channels, depth);
  if (!packed || !wk_dtype_check(shape.dtype, WK_SET_FLOATING)) return WK_INVALID;
  if (bias && (bias->geo.rank != 1 || bias->geo.sizes[0] != channels))
    wk_fail(WK_ERR_ARGUMENT, "a bias of sizes %s does not fit %" PRId64 " channels",
            wk_sizes_text(&bias->geo).text, channels);
  if (wk_failed()) return WK_INVALID;

  shape.sizes[shape.rank - 1] = channels;
  wk_tensor *result = wk_tensor_empty(WK_FLOAT32, shape.rank, shape.sizes);
  wk_tensor *output = as_matrix(result, channels);
  input = as_matrix(wk_tensor_cast(input, WK_FLOAT32), depth);
  bias = dense_floats(bias);
  wk_quantized_params params = {.format = (wk_weight_format)args->at[2].integer};
  if (!wk_launch(&wk_quantized_linear_kernel, &params, sizeof params, 1,
                 WK_OPERANDS(output, input, packed, bias, NULL)))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(result, shape.dtype));
}

/* (packed, format, channels, depth, indices) */
static wk_box quantized_rows(const wk_args *args) {
  int64_t channels = args->at[2].integer, depth = args->at[3].integer;
  wk_tensor *packed = checked_packed(args->at[0].tensor, args->at[1].integer, channels, depth);
  wk_tensor *indices = args->at[4].tensor;
  if (packed && indices->geo.dtype != WK_INT64 && indices->geo.dtype != WK_INT32)
    wk_fail(WK_ERR_ARGUMENT, "indices must be int64 or int32, not %s",
            wk_dtype_name(indices->geo.dtype));
  if (wk_failed()) return WK_INVALID;

  int64_t sizes[WK_MAX_RANK + 1];
  memcpy(sizes, indices->geo.sizes, sizeof indices->geo.sizes);
  sizes[indices->geo.rank] = depth;
  wk_tensor *result = wk_tensor_empty(WK_FLOAT32, indices->geo.rank + 1, sizes);
  wk_tensor *rows = as_matrix(result, depth);
  indices = wk_tensor_contiguous(wk_tensor_cast(indices, WK_INT64));
  lookup_params params = {(wk_weight_format)args->at[1].integer, 0, channels};
  return wk_launch(&lookup_kernel, &params, sizeof params, 1, WK_OPERANDS(rows, packed, indices))
             ? wk_box_tensor(result)
             : WK_INVALID;
}

const wk_primitive wk_quantized_primitives[] = {
    {"wick::quantize_weight(Tensor weight, int format) -> Tensor", quantize_weight},
    {"wick::pack_weight(Tensor codes, Tensor scales, Tensor? offsets=None) -> Tensor", pack_weight},
    {"wick::quantized_linear(Tensor input, Tensor packed, int format, int channels, Tensor? "
     "bias=None) -> Tensor",
     quantized_linear},
    {"wick::quantized_rows(Tensor packed, int format, int channels, int depth, Tensor indices) -> "
     "Tensor",
     quantized_rows},
    {0},
};
