/* A block's gates are summed together, for a few items of the batch at once. The sums wait in a
 * short queue, and each stage of the cell then runs over the whole queue: one cell alone is a long
 * chain of dependent instructions, which would leave the processor idle. */
#include "kernels/recurrent.h"

#include "kernels/simd/math.h"

enum { MAX_GATES = 4, MAX_ROWS = 3, QUEUE_CAPACITY = 12 };

typedef wk_vf32 gate_sums[MAX_GATES];

/* Blocks whose recurrent sums are ready, and where each lies. */
typedef struct queue {
  gate_sums sums[QUEUE_CAPACITY];
  int64_t rows[QUEUE_CAPACITY], units[QUEUE_CAPACITY];
  int count;
} queue;

static WK_INLINE void accumulate(int gates, int rows, gate_sums sums[], const float *state,
                                 int64_t state_stride, const float *weight, int64_t gate_stride) {
  wk_vf32 states[MAX_ROWS];
  WK_UNROLL
  for (int r = 0; r < rows; r++) states[r] = wk_vsplat(state[r * state_stride]);
  WK_UNROLL
  for (int g = 0; g < gates; g++) {
    wk_vf32 weights = wk_vload(weight + g * gate_stride);
    if (rows > 1) weights = wk_vin_register(weights);
    WK_UNROLL
    for (int r = 0; r < rows; r++) sums[r][g] = wk_vfma(states[r], weights, sums[r][g]);
  }
}

static WK_INLINE void multiply_rows(int gates, int rows, gate_sums results[],
                                    const wk_recurrent_step *step, int64_t row, int64_t unit) {
  /* A single row alternates between two sets of sums, to hide the latency of FMA. */
  const int sets = rows == 1 ? 2 : 1;
  int64_t hidden = step->hidden,
          gate_stride = (hidden + WK_LANES - 1) / WK_LANES * WK_LANES * hidden, k = 0;
  const float *state = step->state + row * hidden, *weight = step->weight + unit * hidden;
  gate_sums sums[MAX_ROWS];
  WK_UNROLL
  for (int r = 0; r < rows * sets; r++) WK_UNROLL
  for (int g = 0; g < gates; g++) sums[r][g] = wk_vzero();
  for (; k + sets <= hidden; k += sets) {
    WK_UNROLL
    for (int set = 0; set < sets; set++)
      accumulate(gates, rows, sums + set, state + k + set, hidden, weight + (k + set) * WK_LANES,
                 gate_stride);
  }
  if (k < hidden)
    accumulate(gates, rows, sums, state + k, hidden, weight + k * WK_LANES, gate_stride);
  WK_UNROLL
  for (int g = 0; g < gates; g++) {
    if (sets == 2) sums[0][g] += sums[1][g];
    wk_vf32 bias =
        step->bias ? wk_vload_upto(step->bias + g * hidden + unit, hidden - unit) : wk_vzero();
    WK_UNROLL
    for (int r = 0; r < rows; r++) results[r][g] = sums[r][g] + bias;
  }
}

static WK_INLINE void multiply(int gates, int64_t rows, gate_sums results[],
                               const wk_recurrent_step *step, int64_t row, int64_t unit) {
  if (rows == 1)
    multiply_rows(gates, 1, results, step, row, unit);
  else if (rows == 2)
    multiply_rows(gates, 2, results, step, row, unit);
  else
    multiply_rows(gates, MAX_ROWS, results, step, row, unit);
}

/* Entry i's block of a matrix whose rows have `gates` parts, and of a state. */
static WK_INLINE wk_vf32 load_input(const wk_recurrent_step *step, const queue *ready, int i,
                                    int gates, int gate) {
  int64_t hidden = step->hidden, unit = ready->units[i];
  return wk_vload_upto(step->projected + (ready->rows[i] * gates + gate) * hidden + unit,
                       hidden - unit);
}

static WK_INLINE wk_vf32 load_state(const float *state, int64_t hidden, const queue *ready, int i) {
  return wk_vload_upto(state + ready->rows[i] * hidden + ready->units[i], hidden - ready->units[i]);
}

static WK_INLINE void store_state(float *state, int64_t hidden, const queue *ready, int i,
                                  wk_vf32 value) {
  wk_vstore_upto(state + ready->rows[i] * hidden + ready->units[i], value,
                 hidden - ready->units[i]);
}

static WK_INLINE void open_gate(const wk_recurrent_step *step, queue *ready, int gates, int gate) {
  WK_NO_UNROLL
  for (int i = 0; i < ready->count; i++)
    ready->sums[i][gate] =
        wk_vsigmoid(ready->sums[i][gate] + load_input(step, ready, i, gates, gate));
}

__attribute__((noinline)) static void update_lstm(const wk_recurrent_step *step, queue *ready) {
  enum { INPUT, FORGET, CANDIDATE, OUTPUT, GATES };
  gate_sums *sums = ready->sums;
  open_gate(step, ready, GATES, INPUT);
  open_gate(step, ready, GATES, FORGET);
  WK_NO_UNROLL
  for (int i = 0; i < ready->count; i++) {
    wk_vf32 written = sums[i][INPUT] *
                      wk_vtanh(sums[i][CANDIDATE] + load_input(step, ready, i, GATES, CANDIDATE));
    sums[i][CANDIDATE] =
        wk_vfma(sums[i][FORGET], load_state(step->memory, step->hidden, ready, i), written);
  }
  open_gate(step, ready, GATES, OUTPUT);
  WK_NO_UNROLL
  for (int i = 0; i < ready->count; i++) {
    store_state(step->next_memory, step->hidden, ready, i, sums[i][CANDIDATE]);
    store_state(step->next_state, step->hidden, ready, i,
                sums[i][OUTPUT] * wk_vtanh(sums[i][CANDIDATE]));
  }
}

__attribute__((noinline)) static void update_gru(const wk_recurrent_step *step, queue *ready) {
  enum { RESET, UPDATE, CANDIDATE, GATES };
  gate_sums *sums = ready->sums;
  open_gate(step, ready, GATES, RESET);
  open_gate(step, ready, GATES, UPDATE);
  WK_NO_UNROLL
  for (int i = 0; i < ready->count; i++) {
    wk_vf32 candidate = wk_vtanh(
        wk_vfma(sums[i][RESET], sums[i][CANDIDATE], load_input(step, ready, i, GATES, CANDIDATE)));
    wk_vf32 change = load_state(step->state, step->hidden, ready, i) - candidate;
    store_state(step->next_state, step->hidden, ready, i,
                wk_vfma(sums[i][UPDATE], change, candidate));
  }
}

static WK_INLINE void update(wk_cell cell, const wk_recurrent_step *step, queue *ready) {
  if (cell == WK_CELL_LSTM) {
    update_lstm(step, ready);
  } else if (cell == WK_CELL_GRU) {
    update_gru(step, ready);
  } else {
    WK_NO_UNROLL
    for (int i = 0; i < ready->count; i++) {
      wk_vf32 sum = ready->sums[i][0] + load_input(step, ready, i, 1, 0);
      store_state(step->next_state, step->hidden, ready, i,
                  cell == WK_CELL_TANH ? wk_vtanh(sum) : wk_vmax(wk_vzero(), sum));
    }
  }
  ready->count = 0;
}

static WK_INLINE void run_step(wk_cell cell, const wk_recurrent_step *step, int64_t first_block,
                               int64_t end_block) {
  queue ready;
  ready.count = 0;
  for (int64_t unit = first_block * WK_LANES; unit < end_block * WK_LANES; unit += WK_LANES)
    for (int64_t row = 0; row < step->batch; row += MAX_ROWS) {
      int64_t rows = wk_min(MAX_ROWS, step->batch - row);
      if (ready.count + rows > QUEUE_CAPACITY) update(cell, step, &ready);
      multiply(wk_cell_gates(cell), rows, ready.sums + ready.count, step, row, unit);
      for (int64_t r = 0; r < rows; r++, ready.count++) {
        ready.rows[ready.count] = row + r;
        ready.units[ready.count] = unit;
      }
    }
  update(cell, step, &ready);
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
