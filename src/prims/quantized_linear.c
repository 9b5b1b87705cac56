/* wk_quantized_linear_kernel: sharing a product with quantized weights among threads.
 *
 * A task is a block of rows times one panel. A thread quantizes the block into its own scratch
 * memory when it first meets it, so no thread waits for another. */
#include "base/pool.h"
#include "kernels/gemm.h"
#include "kernels/integer_linear.h"
#include "prims/quantized.h"
#include "prims/rows.h"

enum {
  ROW_BLOCK_BYTES = 256 << 10, /* half of the smallest L2 in common use */
  /* With this many rows a thread does better to keep its own than to share out the panels. */
  OWN_ROWS = 32,
  /* Multiplications that outweigh a hand-off. Fewer rows than this are bound by loads instead. */
  GRAIN_PRODUCTS = 200000,
  LOAD_BOUND_ROWS = 4,
  /* Results are activated in pieces of about this many, while they are in L1. */
  ACTIVATED_AT_ONCE = 4096,
};

typedef struct linear_state {
  const wk_integer_linear_table *table;
  int64_t row_blocks, panels, grain;
  int64_t row_bytes, rows_bytes; /* of a quantized row, and of a block of them */
} linear_state;

static bool linear_accepts(const wk_call *call) {
  for (int i = 0; i < call->count; i++) {
    if (!wk_call_has(call, i)) continue;
    const wk_geometry *geo = &call->geo[i];
    bool is_weight = i == WK_PRODUCT_WEIGHT || i >= WK_PRODUCT_OPERANDS; /* or its scales */
    bool has_dense_rows = wk_geometry_has_rows(geo, geo->rank - 1);
    if (is_weight ? !wk_geometry_is_contiguous(geo) : geo->dtype != WK_FLOAT32 || !has_dense_rows)
      return false;
  }
  return true;
}

static void linear_prepare(const wk_call *call, wk_scratch_needs *needs) {
  const wk_quantized_params *params = call->params;
  const int64_t *sizes = call->geo[WK_PRODUCT_OUTPUT].sizes;
  int64_t rows = sizes[0], depth = call->geo[WK_PRODUCT_INPUT].sizes[1];
  if (rows == 0) return;
  linear_state *state = call->state;
  state->table = wk_integer_linear_kernels();
  state->panels = wk_ceil_div(sizes[1], WK_INTEGER_COLUMNS);
  state->row_bytes = state->table->row_bytes(params->format, depth);
  state->row_blocks =
      wk_ceil_div(rows, wk_max(ROW_BLOCK_BYTES / state->row_bytes, WK_INTEGER_MOST_ROWS));
  if (rows / call->threads >= OWN_ROWS)
    state->row_blocks = wk_round_up(state->row_blocks, call->threads);
  int64_t block_rows = wk_ceil_div(rows, state->row_blocks);
  state->rows_bytes = block_rows * state->row_bytes;
  state->grain =
      wk_ceil_div(GRAIN_PRODUCTS, wk_max(block_rows, LOAD_BOUND_ROWS) * WK_INTEGER_COLUMNS * depth);
  needs->per_thread = (size_t)(WK_CACHE_LINE + state->rows_bytes +
                               state->table->scratch_bytes(params->format, depth));
}

typedef struct linear_job {
  const wk_call *call;
  const wk_frame *frame;
} linear_job;

/* What a thread's scratch memory opens with: which rows it holds, and under which scales. */
typedef struct held_rows {
  int64_t block;
  const float *scales;
} held_rows;

/* A block of rows, quantized for one of the weights, with all of the columns but no panels. */
static wk_linear_block take_rows(const linear_job *job, int64_t index, int weight, int thread) {
  const wk_call *call = job->call;
  const linear_state *state = call->state;
  const wk_geometry *input = &call->geo[WK_PRODUCT_INPUT];
  int64_t first = wk_run_start(input->sizes[0], state->row_blocks, index);
  held_rows *held = wk_frame_scratch(job->frame, thread);
  char *quantized = (char *)held + WK_CACHE_LINE;
  wk_linear_block block = {
      .format = ((const wk_quantized_params *)call->params)->format,
      .rows = wk_run_start(input->sizes[0], state->row_blocks, index + 1) - first,
      .columns = call->geo[WK_PRODUCT_OUTPUT].sizes[1],
      .depth = input->sizes[1],
      .quantized = quantized,
      .bias = wk_optional_data(call, job->frame, WK_PRODUCT_BIAS),
      .residual = wk_optional_data(call, job->frame, WK_PRODUCT_RESIDUAL),
      .output_stride = call->geo[WK_PRODUCT_OUTPUT].strides[0],
      .scratch = quantized + state->rows_bytes,
  };
  block.output = (float *)job->frame->data[WK_PRODUCT_OUTPUT] + first * block.output_stride;
  if (block.residual) {
    block.residual_stride = call->geo[WK_PRODUCT_RESIDUAL].strides[0];
    block.residual += first * block.residual_stride;
  }

  const float *scales = wk_optional_data(call, job->frame, wk_quantized_scales_operand(weight));
  if (held->block == index && held->scales == scales) return block;
  const float *rows = (const float *)job->frame->data[WK_PRODUCT_INPUT] + first * input->strides[0];
  for (int64_t r = 0; r < block.rows; r++)
    state->table->quantize_row(block.format, quantized + r * state->row_bytes,
                               rows + r * input->strides[0], scales, block.depth);
  *held = (held_rows){index, scales};
  return block;
}

/* Does at most `count` tasks from `task` on, and returns how many. */
static int64_t multiply_panels(const linear_job *job, int64_t task, int64_t count, int thread) {
  const wk_call *call = job->call;
  const linear_state *state = call->state;
  int64_t panel = task % state->panels, column = panel * WK_INTEGER_COLUMNS;
  int weight = 0, operand = WK_PRODUCT_WEIGHT;
  for (; panel >= call->geo[operand].sizes[0]; operand = wk_quantized_weight_operand(++weight))
    panel -= call->geo[operand].sizes[0];
  wk_linear_block block = take_rows(job, task / state->panels, weight, thread);

  const wk_activation *activation = call->params;
  bool activates = activation->kind != WK_ACTIVATION_NONE;
  count = wk_min(count, call->geo[operand].sizes[0] - panel);
  if (activates)
    count = wk_min(count, wk_ceil_div(ACTIVATED_AT_ONCE, block.rows * WK_INTEGER_COLUMNS));
  block.panels = (const char *)job->frame->data[operand] + panel * call->geo[operand].sizes[1];
  block.columns = wk_min(count * WK_INTEGER_COLUMNS, block.columns - column);
  block.output += column;
  if (block.bias) block.bias += column;
  if (block.residual) block.residual += column;
  state->table->multiply(&block);
  if (activates)
    wk_gemm_kernels()->activate(activation, block.output, block.output_stride, block.rows,
                                block.columns);
  return count;
}

static void run_tasks(void *job, int64_t begin, int64_t end, int thread) {
  while (begin < end) begin += multiply_panels(job, begin, end - begin, thread);
}

static bool linear_run(const wk_call *call, const wk_frame *frame) {
  const linear_state *state = call->state;
  wk_pool *pool = frame->context->pool;
  for (int thread = 0; thread < wk_pool_threads(pool); thread++)
    *(held_rows *)wk_frame_scratch(frame, thread) = (held_rows){-1};
  linear_job job = {call, frame};
  wk_parallel_ranges(pool, state->row_blocks * state->panels, state->grain, run_tasks, &job);
  return true;
}

static void linear_describe(const wk_call *call, wk_text *out) {
  const wk_quantized_params *params = call->params;
  wk_text_printf(out, "%s", wk_weight_format_name(params->format));
  wk_epilogue_describe(call, out);
}

const wk_kernel wk_quantized_linear_kernel = {
    .name = "quantized_linear",
    .flags = WK_KERNEL_FLUSHES_DENORMALS,
    .state_size = sizeof(linear_state),
    .prepare = linear_prepare,
    .run = linear_run,
    .accepts = linear_accepts,
    .flops = wk_matmul_flops,
    .describe = linear_describe,
};
