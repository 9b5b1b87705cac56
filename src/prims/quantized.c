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
#include "prims/rows.h"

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
    (j->format == WK_WEIGHT_INT8 ? table->int8 : table->int4)(
        (char *)j->frame->data[0] + panel * j->call->geo[0].sizes[1], values, groups);
  }
}

static bool quantize_run(const wk_call *call, const wk_frame *frame) {
  return run_rows(call, frame, call->geo[1].sizes[1] * COLUMNS, quantize_panels);
}

static const wk_kernel quantize_kernel = {
    .name = "quantize_weight", .prepare = quantize_prepare, .run = quantize_run};

/* (rows, packed, indices), all contiguous */
typedef struct lookup_params {
  wk_weight_format format;
  int32_t unused;
  int64_t channels;
} lookup_params;

static void read_int4_group(float *values, int64_t count, const uint8_t *block, int64_t column,
                            float scale) {
  const uint8_t *steps = block + WK_NIBBLE_BYTES;
  float step = steps[column], offset = (float)steps[COLUMNS + column] * step / -WK_ZERO_STEPS;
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
    float scale, *values = (float *)j->frame->data[0] + row * depth;
    memcpy(&scale, panel + (size_t)column * sizeof scale, sizeof scale);
    for (int64_t k = 0; k < depth; k += WK_GROUP, block += wk_block_bytes(j->format))
      if (j->format == WK_WEIGHT_INT8)
        read_int8_group(values + k, wk_min(WK_GROUP, depth - k), block, column, scale);
      else
        read_int4_group(values + k, wk_min(WK_GROUP, depth - k), block, column, scale);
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

/* The packed tensor, contiguous. */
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
  return wk_tensor_contiguous(packed);
}

/* (weight, format) */
static wk_box quantize_weight(const wk_args *args) {
  wk_tensor *weight = args->at[0].tensor, *packed = empty_packed(args->at[1].integer, &weight->geo);
  if (!packed || !wk_dtype_check(weight->geo.dtype, WK_SET_FLOATING)) return WK_INVALID;
  wk_weight_format format = (wk_weight_format)args->at[1].integer;
  weight = wk_tensor_cast(weight, WK_FLOAT32);
  return wk_launch(&quantize_kernel, &format, sizeof format, 1, WK_OPERANDS(packed, weight))
             ? wk_box_tensor(packed)
             : WK_INVALID;
}

/* Optional, as float32. */
static wk_tensor *checked_vector(wk_box argument, const char *name, int64_t size) {
  wk_tensor *vector = wk_unbox_tensor(argument);
  if (!vector || (vector->geo.rank == 1 && vector->geo.sizes[0] == size))
    return wk_tensor_contiguous(wk_tensor_cast(vector, WK_FLOAT32));
  return wk_fail_null(WK_ERR_ARGUMENT, "the %s must have sizes [%" PRId64 "], not %s", name, size,
                      wk_sizes_text(&vector->geo).text);
}

/* (input, packed, format, channels, bias, input_scales) */
static wk_box quantized_linear(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_geometry shape = input->geo;
  int64_t channels = args->at[3].integer, depth = shape.rank ? shape.sizes[shape.rank - 1] : 0;
  wk_tensor *packed = checked_packed(args->at[1].tensor, args->at[2].integer, channels, depth);
  if (!packed || !wk_dtype_check(shape.dtype, WK_SET_FLOATING)) return WK_INVALID;
  wk_tensor *bias = checked_vector(args->at[4], "bias", channels);
  wk_tensor *scales = checked_vector(args->at[5], "input's scales", depth);
  if (wk_failed()) return WK_INVALID;

  shape.sizes[shape.rank - 1] = channels;
  wk_tensor *result = wk_tensor_empty(WK_FLOAT32, shape.rank, shape.sizes);
  wk_tensor *output = wk_tensor_stack_rows(result);
  input = wk_tensor_stack_rows(wk_tensor_rows(wk_tensor_cast(input, WK_FLOAT32)));

  wk_quantized_params params = {.format = (wk_weight_format)args->at[2].integer};
  if (!wk_launch(&wk_quantized_linear_kernel, &params, sizeof params, 1,
                 WK_OPERANDS(output, input, packed, bias, NULL, scales)))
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
  wk_tensor *rows = wk_tensor_stack_rows(result);
  indices = wk_tensor_contiguous(wk_tensor_cast(indices, WK_INT64));
  lookup_params params = {(wk_weight_format)args->at[1].integer, 0, channels};
  return wk_launch(&lookup_kernel, &params, sizeof params, 1, WK_OPERANDS(rows, packed, indices))
             ? wk_box_tensor(result)
             : WK_INVALID;
}

const wk_primitive wk_quantized_primitives[] = {
    {"wick::quantize_weight(Tensor weight, int format) -> Tensor", quantize_weight},
    {"wick::quantized_linear(Tensor input, Tensor packed, int format, int channels, Tensor? "
     "bias=None, Tensor? input_scales=None) -> Tensor",
     quantized_linear},
    {"wick::quantized_rows(Tensor packed, int format, int channels, int depth, Tensor indices) -> "
     "Tensor",
     quantized_rows},
    {0},
};
