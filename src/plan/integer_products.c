/* Running quantized programs on their levels. Such a program is a float one in which operands are
 * dequantized, and results quantized, as ops/affine.py spells it.
 *
 * Sums of levels are exact, so the only change is that they are no longer rounded. What was
 * dequantized dies unless something else reads it, and so a weight is never made in float32. */
#include <math.h>

#include "base/error.h"
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "plan/window.h"
#include "prims/byte_table.h"
#include "prims/image.h"
#include "prims/integer_product.h"

/* A view that is indexed as the levels are, or with no buffer a number. */
typedef struct parameter {
  wk_view view;
  double number;
} parameter;

/* (levels - zero) * scale */
typedef struct affine {
  wk_view levels;
  parameter scale, zero;
} affine;

static bool holds_bytes(const wk_geometry *window) {
  return window->dtype == WK_INT8 || window->dtype == WK_UINT8;
}

/* If the view is an operation on another and a parameter, moves it to that other. */
static bool peel(wk_view *view, const char *with_number, const char *with_view, parameter *found) {
  if (wk_view_is(view, with_number, view, &found->number)) return true;
  wk_view terms[2];
  if (!wk_view_is(view, with_view, terms, NULL)) return false;
  *view = terms[0];
  found->view = terms[1];
  return true;
}

static bool is_dequantized(wk_view view, affine *found) {
  *found = (affine){0};
  wk_view_skip_copies(&view);
  view.may_be_part = true;
  if (view.window.dtype != WK_FLOAT32 || !peel(&view, "mul(x, a)", "mul(x, y)", &found->scale))
    return false;
  peel(&view, "sub(x, a)", "sub(x, y)", &found->zero);
  return wk_view_is(&view, "cast(x)", &found->levels, NULL) && holds_bytes(&found->levels.window);
}

/* A matrix product's weight, as a convolution has it. */
static wk_view channels_first(wk_view weight) {
  wk_geometry from = weight.window;
  for (int d = 0; d < 2; d++) {
    weight.window.sizes[d] = from.sizes[1 - d];
    weight.window.strides[d] = from.strides[1 - d];
  }
  return weight;
}

static wk_buffer *constant_holding(wk_trace *trace, double number) {
  static const wk_geometry one = {WK_FLOAT32, 1, 0, {1}, {1}};
  wk_buffer *buffer = wk_trace_add_buffer(trace, WK_BUFFER_CONSTANT, &one);
  wk_instruction program = {WK_OPCODE_CONSTANT, WK_FLOAT32, .parts = {number}};
  wk_draft fill;
  wk_draft_begin(&fill, trace, &wk_elementwise_kernel, 1, &program, sizeof program);
  wk_draft_set(&fill, 0, buffer, &one);
  return buffer && wk_trace_add_folded(trace, &fill) ? buffer : NULL;
}

/* False if the parameter varies along any dimension but the first. */
static bool set_parameter(wk_trace *trace, wk_draft *draft, int operand, const parameter *value,
                          int64_t length) {
  const wk_geometry *window = &value->view.window;
  wk_geometry vector = {WK_FLOAT32, 1, 0, {length}};
  if (!value->view.buffer) {
    wk_draft_set(draft, operand, constant_holding(trace, value->number), &vector);
    return !wk_failed();
  }
  for (int d = 1; d < window->rank; d++)
    if (window->sizes[d] > 1 && window->strides[d] != 0) return false;
  vector.offset = window->offset;
  vector.strides[0] = length > 1 ? window->strides[0] : 0;
  wk_draft_set(draft, operand, value->view.buffer, &vector);
  return true;
}

static bool set_affine(wk_trace *trace, wk_draft *draft, int levels, int scale, int zero,
                       const affine *factor) {
  int64_t length = factor->levels.window.sizes[0];
  wk_draft_set(draft, levels, factor->levels.buffer, &factor->levels.window);
  return set_parameter(trace, draft, scale, &factor->scale, length) &&
         set_parameter(trace, draft, zero, &factor->zero, length);
}

static bool is_level(double number, wk_dtype dtype) {
  double lowest = dtype == WK_INT8 ? INT8_MIN : 0;
  return number == floor(number) && number >= lowest && number <= lowest + UINT8_MAX;
}

/* Padding is made of the zero point. A run checks the range of one from an integer tensor. */
static bool can_pad(const affine *input) {
  wk_view source;
  if (!input->zero.view.buffer) return is_level(input->zero.number, input->levels.window.dtype);
  return wk_view_is(&input->zero.view, "cast(x)", &source, NULL) &&
         wk_dtype_is_exact(source.window.dtype);
}

static bool reads_its_output(const wk_draft *draft) {
  for (int i = 1; i < draft->call.count; i++)
    if (draft->buffers[i] == draft->buffers[0]) return true;
  return false;
}

static bool run_on_levels(wk_trace *trace, wk_record *product) {
  bool is_matmul = product->call.kernel == &wk_matmul_kernel;
  wk_view weight_view = wk_record_view(product, WK_PRODUCT_WEIGHT, product->time);
  affine input, weight;
  if (!is_dequantized(is_matmul ? channels_first(weight_view) : weight_view, &weight) ||
      !is_dequantized(wk_record_view(product, WK_PRODUCT_INPUT, product->time), &input))
    return false;
  wk_integer_product_params params = {.convolution = {.groups = 1, .window = wk_window_unit()}};
  if (!is_matmul) params.convolution = *(const wk_convolution_params *)product->call.params;
  wk_draft draft;
  wk_draft_copy(&draft, product);
  draft.call.kernel = &wk_integer_product_kernel;
  draft.call.params = &params;
  draft.call.params_size = sizeof params;
  return (!wk_integer_product_pads(&draft.call) || can_pad(&input)) &&
         set_affine(trace, &draft, WK_PRODUCT_INPUT, WK_INPUT_SCALE, WK_INPUT_ZERO, &input) &&
         set_affine(trace, &draft, WK_PRODUCT_WEIGHT, WK_WEIGHT_SCALE, WK_WEIGHT_ZERO, &weight) &&
         !reads_its_output(&draft) && wk_draft_is_accepted(&draft) &&
         wk_record_rewrite(trace, product, &draft);
}

/* The matmul kernel widens a constant of int8 or float16 as it goes. */
static void keep_weight_narrow(wk_trace *trace, wk_record *product) {
  wk_view weight = wk_record_view(product, WK_PRODUCT_WEIGHT, product->time);
  if (weight.buffer->role != WK_BUFFER_CONSTANT) return;
  wk_view_skip_copies(&weight);
  if (!wk_view_is(&weight, "cast(x)", &weight, NULL) ||
      (weight.window.dtype != WK_INT8 && weight.window.dtype != WK_FLOAT16))
    return;
  wk_draft draft;
  wk_draft_copy(&draft, product);
  wk_draft_set(&draft, WK_PRODUCT_WEIGHT, weight.buffer, &weight.window);
  if (wk_draft_is_accepted(&draft)) wk_record_rewrite(trace, product, &draft);
}

bool wk_trace_use_integer_products(wk_trace *trace) {
  for (int time = 0; time < trace->records.count && !wk_failed(); time++) {
    wk_record *record = trace->records.at[time];
    const wk_kernel *kernel = wk_record_runs(record) ? record->call.kernel : NULL;
    bool is_matmul = kernel == &wk_matmul_kernel && record->geo[0].rank == 2;
    if (!is_matmul && kernel != &wk_convolution_kernel) continue;
    if (!run_on_levels(trace, record) && is_matmul) keep_weight_narrow(trace, record);
  }
  return !wk_failed();
}

/* ---- The requantizing epilogue ---- */

/* A value on its way from a product, and where it lies, indexed as the product's output is. */
typedef struct descendant {
  wk_record *maker;
  wk_geometry window;
} descendant;

/* Moves on to what the value's only reader makes of all of it, if that is `pattern`. */
static bool is_followed_by(descendant *value, const char *pattern, wk_match *match) {
  const wk_use *read = wk_buffer_sole_read(wk_record_buffer(value->maker, 0));
  if (!read || !wk_record_matches(read->record, pattern, match) ||
      !wk_window_covers(&value->window, read->buffer->bytes) ||
      !wk_window_covers(wk_use_window(read), read->buffer->bytes) ||
      !wk_window_rebase(&value->window, wk_use_window(read), read->record->geo, &value->window))
    return false;
  value->maker = read->record;
  return true;
}

static bool is_quantized(descendant *value, wk_requantization *found) {
  wk_match scale, zero, bounds, unused;
  if (!is_followed_by(value, "mul(x, a)", &scale) || !is_followed_by(value, "round(x)", &unused) ||
      !is_followed_by(value, "add(x, a)", &zero) ||
      !is_followed_by(value, "minimum(maximum(x, a), b)", &bounds) ||
      !is_followed_by(value, "cast(x)", &unused) || !holds_bytes(&value->window))
    return false;
  double low = bounds.constants[0], high = bounds.constants[1];
  wk_dtype dtype = value->window.dtype;
  *found = (wk_requantization){(float)scale.constants[0], (float)zero.constants[0], (float)low,
                               (float)high};
  return is_level(zero.constants[0], dtype) && is_level(low, dtype) && is_level(high, dtype) &&
         low <= high;
}

/* The product takes the place of the last of the calls that quantize it, and the others die. */
bool wk_trace_fuse_requantization(wk_trace *trace) {
  for (int time = 0; time < trace->records.count; time++) {
    wk_record *product = trace->records.at[time];
    if (!wk_record_runs(product) || product->call.kernel != &wk_integer_product_kernel ||
        product->geo[0].dtype != WK_FLOAT32)
      continue;
    wk_integer_product_params params = *(const wk_integer_product_params *)product->call.params;
    descendant levels = {product, product->geo[0]};
    if (!is_quantized(&levels, &params.requantization) ||
        !wk_record_can_wait(product, levels.maker->time))
      continue;
    wk_draft draft;
    wk_draft_copy(&draft, product);
    draft.call.params = &params;
    wk_draft_set(&draft, WK_PRODUCT_OUTPUT, wk_record_buffer(levels.maker, 0), &levels.window);
    if (reads_its_output(&draft) || !wk_draft_is_accepted(&draft)) continue;
    if (!wk_record_rewrite(trace, levels.maker, &draft)) return false;
    levels.maker->origin = product->origin;
  }
  return true;
}

/* ---- Functions of one level ---- */

enum { BYTE_VALUES = 256, LEAST_TABULATED = 4 * BYTE_VALUES };

/* Integer arithmetic is left out, since it may divide by a zero that the data does not hold. */
static bool is_worth_a_table(const wk_record *record) {
  const wk_instruction *program = record->call.params;
  if (record->call.kernel != &wk_elementwise_kernel || record->call.count != 2 ||
      !holds_bytes(&record->geo[0]) || !holds_bytes(&record->geo[1]) ||
      wk_geometry_numel(record->geo) < LEAST_TABULATED)
    return false;
  int operations = 0;
  for (int i = 0; i < wk_program_length(&record->call); i++) {
    if (program[i].opcode <= WK_OPCODE_CAST) continue;
    if (wk_dtype_category(program[i].dtype) == WK_CATEGORY_INTEGER) return false;
    operations++;
  }
  return operations > 1;
}

/* The table is a constant: the record's own program, run on every byte. */
static bool tabulate(wk_trace *trace, wk_record *record) {
  wk_draft lookup, filling;
  wk_draft_copy(&lookup, record);
  lookup.call.kernel = &wk_byte_table_kernel;
  lookup.call.params_size = 0;
  if (!wk_draft_is_accepted(&lookup)) return true;

  uint8_t bytes[BYTE_VALUES];
  for (int i = 0; i < BYTE_VALUES; i++) bytes[i] = (uint8_t)i;
  wk_tensor *every_byte = wk_tensor_literal(record->geo[1].dtype, WK_SHAPE(BYTE_VALUES), bytes);
  wk_geometry results = {record->geo[0].dtype, 1, 0, {BYTE_VALUES}, {1}};
  wk_buffer *source = every_byte ? wk_trace_buffer_of(trace, every_byte->storage) : NULL;
  wk_buffer *table = source ? wk_trace_add_buffer(trace, WK_BUFFER_CONSTANT, &results) : NULL;
  if (!table) return false;
  wk_draft_copy(&filling, record);
  wk_draft_set(&filling, 0, table, &results);
  wk_draft_set(&filling, 1, source, &every_byte->geo);
  wk_draft_set(&lookup, 2, table, &results);
  return wk_trace_add_folded(trace, &filling) && wk_record_rewrite(trace, record, &lookup);
}

bool wk_trace_tabulate_byte_functions(wk_trace *trace) {
  for (int time = 0; time < trace->records.count; time++) {
    wk_record *record = trace->records.at[time];
    if (wk_record_runs(record) && is_worth_a_table(record) && !tabulate(trace, record))
      return false;
  }
  return true;
}
