/* One layer and direction of an LSTM, GRU or plain RNN in float32, over a whole sequence.
 * ops/recurrent.py projects the input beforehand, and has the steps in script for other cases. */
#include "kernels/recurrent.h"

#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "kernels/gemm.h"
#include "prims/copy.h"

/* States [steps, batch, hidden]; projected [steps, batch, gates * hidden]; the first state and both
 * memories [batch, hidden]; weight [gates * hidden, hidden]. All but the weight are contiguous. */
enum { STATES, LAST_MEMORY, PROJECTED, FIRST_STATE, FIRST_MEMORY, WEIGHT, BIAS };

/* Multiplications in one step that outweigh a hand-off. */
enum { GRAIN_PRODUCTS = 32768 };

typedef struct recurrent_params {
  int32_t cell, reverse;
} recurrent_params;

static const char *const cell_names[WK_CELL_COUNT] = {[WK_CELL_LSTM] = "lstm",
                                                      [WK_CELL_GRU] = "gru",
                                                      [WK_CELL_TANH] = "tanh",
                                                      [WK_CELL_RELU] = "relu"};

typedef struct step_job {
  void (*run)(const wk_recurrent_step *step, int64_t first_block, int64_t end_block);
  wk_recurrent_step step;
} step_job;

static void run_blocks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_job *job = context;
  job->run(&job->step, begin, end);
}

static bool recurrent_run(const wk_call *call, const wk_frame *frame) {
  const recurrent_params *params = call->params;
  const wk_recurrent_table *table = wk_recurrent_kernels();
  const int64_t *sizes = call->geo[STATES].sizes;
  int64_t steps = sizes[0], batch = sizes[1], hidden = sizes[2],
          gates = wk_cell_gates(params->cell);
  int64_t blocks = wk_ceil_div(hidden, table->lanes);
  int64_t grain = wk_ceil_div(GRAIN_PRODUCTS, batch * hidden * gates * table->lanes);
  step_job job = {table->step[params->cell],
                  {
                      .batch = batch,
                      .hidden = hidden,
                      .weight = frame->data[WEIGHT],
                      .bias = frame->data[BIAS],
                      .state = frame->data[FIRST_STATE],
                      .memory = frame->data[FIRST_MEMORY],
                      .next_memory = frame->data[LAST_MEMORY],
                  }};
  for (int64_t i = 0; i < steps; i++) {
    int64_t offset = (params->reverse ? steps - 1 - i : i) * batch * hidden;
    job.step.projected = (const float *)frame->data[PROJECTED] + offset * gates;
    job.step.next_state = (float *)frame->data[STATES] + offset;
    if (blocks < 2 * grain)
      job.run(&job.step, 0, blocks);
    else
      wk_parallel_ranges(frame->context->pool, blocks, grain, run_blocks, &job);
    job.step.state = job.step.next_state;
    job.step.memory = job.step.next_memory;
  }
  return true;
}

static bool recurrent_accepts(const wk_call *call) {
  for (int i = 0; i < call->count; i++)
    if (i != WEIGHT && wk_call_has(call, i) && !wk_geometry_is_contiguous(&call->geo[i]))
      return false;
  return true;
}

static size_t packed_gate_size(int64_t hidden) {
  return (size_t)wk_round_up(hidden, wk_recurrent_kernels()->lanes) * (size_t)hidden *
         sizeof(float);
}

static size_t recurrent_packed_size(const wk_call *call, int operand, uint64_t *format) {
  const recurrent_params *params = call->params;
  if (operand != WEIGHT) return 0;
  *format = (uint64_t)wk_recurrent_kernels()->lanes;
  return (size_t)wk_cell_gates(params->cell) * packed_gate_size(call->geo[WEIGHT].sizes[1]);
}

typedef struct pack_job {
  const wk_geometry *weight;
  const float *source;
  char *packed;
} pack_job;

static void pack_gate(void *context, int64_t gate, int thread) {
  (void)thread;
  const pack_job *job = context;
  const int64_t hidden = job->weight->sizes[1], *strides = job->weight->strides;
  wk_matrix transposed = {job->source + gate * hidden * strides[0], hidden, hidden, strides[1],
                          strides[0]};
  char *panels = job->packed + (size_t)gate * packed_gate_size(hidden);
  wk_gemm_kernels()->f32.pack_right(panels, wk_recurrent_kernels()->lanes, &transposed);
}

static void recurrent_pack(const wk_call *call, int operand, const void *source, void *packed,
                           wk_pool *pool) {
  const recurrent_params *params = call->params;
  pack_job job = {&call->geo[operand], source, packed};
  wk_parallel(pool, wk_cell_gates(params->cell), pack_gate, &job);
}

static double recurrent_flops(const wk_call *call) {
  return 2.0 * (double)wk_geometry_numel(&call->geo[PROJECTED]) *
         (double)call->geo[WEIGHT].sizes[1];
}

static void recurrent_describe(const wk_call *call, wk_text *out) {
  const recurrent_params *params = call->params;
  wk_text_printf(out, "%s%s", cell_names[params->cell], params->reverse ? ", reverse" : "");
}

static const wk_kernel recurrent_kernel = {
    .name = "recurrent",
    .flags = WK_KERNEL_NEEDS_PACKING | WK_KERNEL_FLUSHES_DENORMALS,
    .run = recurrent_run,
    .accepts = recurrent_accepts,
    .packed_size = recurrent_packed_size,
    .pack = recurrent_pack,
    .flops = recurrent_flops,
    .describe = recurrent_describe,
};

static bool find_cell(const char *name, recurrent_params *params) {
  for (params->cell = 0; params->cell < WK_CELL_COUNT; params->cell++)
    if (strcmp(name, cell_names[params->cell]) == 0) return true;
  return wk_fail(WK_ERR_ARGUMENT, "there is no recurrent cell called '%s'", name);
}

static bool check_operand(const char *name, const wk_tensor *tensor, int rank,
                          const int64_t *sizes) {
  if (!tensor) return true;
  if (!wk_geometry_has_sizes(&tensor->geo, rank, sizes))
    return wk_fail(WK_ERR_ARGUMENT, "the %s must have sizes %s, not %s", name,
                   wk_ints_text(rank, sizes).text, wk_sizes_text(&tensor->geo).text);
  return wk_dtype_check(tensor->geo.dtype, WK_DTYPE_BIT(WK_FLOAT32));
}

/* Every step's state, and the last memory of an LSTM. */
static wk_box recurrent_layer(const wk_args *args) {
  recurrent_params params = {.reverse = args->at[6].boolean};
  wk_tensor *projected = args->at[1].tensor, *state = args->at[2].tensor,
            *weight = args->at[4].tensor;
  wk_tensor *memory = wk_unbox_tensor(args->at[3]), *bias = wk_unbox_tensor(args->at[5]);
  if (!find_cell(args->at[0].string->text, &params)) return WK_INVALID;
  if ((params.cell == WK_CELL_LSTM) != (memory != NULL))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "an LSTM needs a cell state, and no other cell takes one");
  if (projected->geo.rank != 3 || projected->geo.sizes[0] == 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected a sequence of one or more matrices, not sizes %s",
                       wk_sizes_text(&projected->geo).text);

  if (projected->geo.dtype == WK_FLOAT64) return wk_op_decompose(args->op, args->at, args->count);

  int64_t steps = projected->geo.sizes[0], batch = projected->geo.sizes[1];
  int64_t hidden = projected->geo.sizes[2] / wk_cell_gates(params.cell),
          width = hidden * wk_cell_gates(params.cell);
  if (!check_operand("projected input", projected, WK_SHAPE(steps, batch, width)) ||
      !check_operand("hidden state", state, WK_SHAPE(batch, hidden)) ||
      !check_operand("cell state", memory, WK_SHAPE(batch, hidden)) ||
      !check_operand("recurrent weight", weight, WK_SHAPE(width, hidden)) ||
      !check_operand("recurrent bias", bias, WK_SHAPE(width)))
    return WK_INVALID;

  wk_tensor *states = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(steps, batch, hidden));
  wk_tensor *last_memory = memory ? wk_tensor_empty(WK_FLOAT32, WK_SHAPE(batch, hidden)) : NULL;
  projected = wk_tensor_contiguous(projected);
  state = wk_tensor_contiguous(state);
  memory = wk_tensor_contiguous(memory);
  bias = wk_tensor_contiguous(bias);
  if (!wk_launch(&recurrent_kernel, &params, sizeof params, 2,
                 WK_OPERANDS(states, last_memory, projected, state, memory, weight, bias)))
    return WK_INVALID;
  return wk_box_tuple(
      WK_BOXES(wk_box_tensor(states), memory ? wk_box_tensor(last_memory) : WK_NONE));
}

const wk_primitive wk_recurrent_primitives[] = {
    {"wick::recurrent_layer(str cell, Tensor projected, Tensor state, Tensor? memory, "
     "Tensor weight, Tensor? bias, bool reverse) -> (Tensor, Tensor?)",
     recurrent_layer},
    {0},
};
