/* A block's gates are summed together, for a few items of the batch at once, and used while in L1.
 */
#include "kernels/recurrent.h"

#include "kernels/simd/math.h"

enum { MAX_GATES = 4, MAX_ROWS = 3 };

typedef wk_vf32 gate_sums[MAX_GATES];

static WK_INLINE void accumulate(int gates, int rows, gate_sums sums[], const float *state,
                                 int64_t state_stride, const float *weight, int64_t gate_stride) {
  wk_vf32 states[MAX_ROWS];
  WK_UNROLL for (int r = 0; r < rows; r++) states[r] = wk_vsplat(state[r * state_stride]);
  WK_UNROLL for (int g = 0; g < gates; g++) {
    wk_vf32 weights = wk_vload(weight + g * gate_stride);
    WK_UNROLL for (int r = 0; r < rows; r++) sums[r][g] = wk_vfma(states[r], weights, sums[r][g]);
  }
}

static WK_INLINE void multiply(int gates, int rows, gate_sums results[],
                               const wk_recurrent_step *step, int64_t row, int64_t unit) {
  /* A single row alternates between two sets of sums, to hide the latency of FMA. */
  const int sets = rows == 1 ? 2 : 1;
  int64_t hidden = step->hidden, gate_stride = wk_round_up(hidden, WK_LANES) * hidden, k = 0;
  const float *state = step->state + row * hidden, *weight = step->weight + unit * hidden;
  gate_sums sums[MAX_ROWS];
  WK_UNROLL for (int r = 0; r < rows * sets; r++) WK_UNROLL for (int g = 0; g < gates; g++)
      sums[r][g] = wk_vzero();
  for (; k + sets <= hidden; k += sets) {
    WK_UNROLL for (int set = 0; set < sets; set++)
        accumulate(gates, rows, sums + set, state + k + set, hidden, weight + (k + set) * WK_LANES,
                   gate_stride);
  }
  if (k < hidden)
    accumulate(gates, rows, sums, state + k, hidden, weight + k * WK_LANES, gate_stride);
  WK_UNROLL for (int r = 0; r < rows; r++) WK_UNROLL for (int g = 0; g < gates; g++) results[r][g] =
      sets == 2 ? sums[0][g] + sums[1][g] : sums[r][g];
}

/* Turns the recurrent sums of one block and one item of the batch into its next state. */
static WK_INLINE void update(wk_cell cell, const gate_sums sums, const wk_recurrent_step *step,
                             int64_t row, int64_t unit) {
  int64_t hidden = step->hidden, count = hidden - unit;
  gate_sums from_input, from_state;
  WK_UNROLL for (int g = 0; g < wk_cell_gates(cell); g++) {
    from_input[g] =
        wk_vload_upto(step->projected + (row * wk_cell_gates(cell) + g) * hidden + unit, count);
    from_state[g] =
        step->bias ? sums[g] + wk_vload_upto(step->bias + g * hidden + unit, count) : sums[g];
  }
  wk_vf32 first = from_input[0] + from_state[0], next;
  if (cell == WK_CELL_LSTM) {
    wk_vf32 written = wk_vsigmoid(first) * wk_vtanh(from_input[2] + from_state[2]);
    wk_vf32 kept = wk_vsigmoid(from_input[1] + from_state[1]);
    wk_vf32 memory =
        wk_vfma(kept, wk_vload_upto(step->memory + row * hidden + unit, count), written);
    wk_vstore_upto(step->next_memory + row * hidden + unit, memory, count);
    next = wk_vsigmoid(from_input[3] + from_state[3]) * wk_vtanh(memory);
  } else if (cell == WK_CELL_GRU) {
    wk_vf32 candidate = wk_vtanh(wk_vfma(wk_vsigmoid(first), from_state[2], from_input[2]));
    wk_vf32 state = wk_vload_upto(step->state + row * hidden + unit, count);
    next = wk_vfma(wk_vsigmoid(from_input[1] + from_state[1]), state - candidate, candidate);
  } else {
    next = cell == WK_CELL_TANH ? wk_vtanh(first) : wk_vmax(wk_vzero(), first);
  }
  wk_vstore_upto(step->next_state + row * hidden + unit, next, count);
}

static WK_INLINE void run_step(wk_cell cell, const wk_recurrent_step *step, int64_t first_block,
                               int64_t end_block) {
  const int gates = wk_cell_gates(cell);
  for (int64_t unit = first_block * WK_LANES; unit < end_block * WK_LANES; unit += WK_LANES)
    for (int64_t row = 0; row < step->batch; row += MAX_ROWS) {
      int64_t rows = wk_min(MAX_ROWS, step->batch - row);
      gate_sums sums[MAX_ROWS];
      if (rows == 1)
        multiply(gates, 1, sums, step, row, unit);
      else if (rows == 2)
        multiply(gates, 2, sums, step, row, unit);
      else
        multiply(gates, MAX_ROWS, sums, step, row, unit);
      _Pragma("GCC unroll 1") for (int64_t r = 0; r < rows; r++)
          update(cell, sums[r], step, row + r, unit);
    }
}

static void step_lstm(const wk_recurrent_step *step, int64_t first, int64_t end) {
  run_step(WK_CELL_LSTM, step, first, end);
}
static void step_gru(const wk_recurrent_step *step, int64_t first, int64_t end) {
  run_step(WK_CELL_GRU, step, first, end);
}
static void step_tanh(const wk_recurrent_step *step, int64_t first, int64_t end) {
  run_step(WK_CELL_TANH, step, first, end);
}
static void step_relu(const wk_recurrent_step *step, int64_t first, int64_t end) {
  run_step(WK_CELL_RELU, step, first, end);
}

const wk_recurrent_table WK_ISA(wk_recurrent) = {
    .lanes = WK_LANES,
    .step = {[WK_CELL_LSTM] = step_lstm,
             [WK_CELL_GRU] = step_gru,
             [WK_CELL_TANH] = step_tanh,
             [WK_CELL_RELU] = step_relu},
};
