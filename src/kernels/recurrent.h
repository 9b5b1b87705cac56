/* One time step of a recurrent layer in float32: the product with the recurrent weight, and the
 * gates.
 *
 * Hidden units are taken in blocks of `lanes`. The weight of each gate is packed, as the right
 * operand of a GEMM is, into panels that are one block wide; the gates follow one another. */
#pragma once

#include "kernels/isa.h"

typedef enum wk_cell {
  WK_CELL_LSTM,
  WK_CELL_GRU,
  WK_CELL_TANH,
  WK_CELL_RELU,
  WK_CELL_COUNT
} wk_cell;

static inline int wk_cell_gates(wk_cell cell) {
  return cell == WK_CELL_LSTM ? 4 : cell == WK_CELL_GRU ? 3 : 1;
}

/* Matrices are dense, with a row for each item of the batch. */
typedef struct wk_recurrent_step {
  int64_t batch, hidden;
  const float *weight;
  const float *bias;      /* optional: [gates * hidden] */
  const float *projected; /* the input's share of each gate: [batch, gates * hidden] */
  const float *state;
  float *next_state; /* may not overlap `state` */
  /* For an LSTM. The two may be the same. */
  const float *memory;
  float *next_memory;
} wk_recurrent_step;

typedef struct wk_recurrent_table {
  int lanes;
  void (*step[WK_CELL_COUNT])(const wk_recurrent_step *step, int64_t first_block,
                              int64_t end_block);
} wk_recurrent_table;

WK_DECLARE_ISA_TABLE(wk_recurrent_table, wk_recurrent)
