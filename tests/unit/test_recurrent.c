/* The recurrent layer's kernel against plain loops in double precision. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "dispatch/context.h"
#include "kernels/recurrent.h"

enum { MAX_HIDDEN = 200, STEPS = 3 };

static const char *const cell_names[] = {"lstm", "gru", "tanh", "relu"};

typedef struct layer {
  wk_cell cell;
  int64_t batch, hidden;
  bool reverse;
  wk_tensor *projected, *state, *memory, *weight, *bias;
} layer;

static layer random_layer(wk_cell cell, int64_t batch, int64_t hidden) {
  int64_t width = wk_cell_gates(cell) * hidden;
  layer made = {cell, batch, hidden, wk_test_int(0, 1)};
  made.projected = wk_test_random(WK_FLOAT32, WK_SHAPE(STEPS, batch, width));
  made.state = wk_test_random(WK_FLOAT32, WK_SHAPE(batch, hidden));
  made.weight = wk_test_random(WK_FLOAT32, WK_SHAPE(width, hidden));
  if (cell == WK_CELL_LSTM) made.memory = wk_test_random(WK_FLOAT32, WK_SHAPE(batch, hidden));
  if (wk_test_int(0, 1)) made.bias = wk_test_random(WK_FLOAT32, WK_SHAPE(width));
  return made;
}

static wk_box optional(wk_tensor *tensor) { return tensor ? wk_box_tensor(tensor) : WK_NONE; }

static wk_box run_layer(const layer *l) {
  const char *name = cell_names[l->cell];
  return WK_CALL("wick::recurrent_layer", wk_box_string(name, strlen(name)),
                 wk_box_tensor(l->projected), wk_box_tensor(l->state), optional(l->memory),
                 wk_box_tensor(l->weight), optional(l->bias), wk_box_bool(l->reverse));
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

/* The next state of one unit. `row` counts through the steps and the batch. */
static double reference_unit(const layer *l, int64_t row, int64_t unit, const double *state,
                             double *memory) {
  double x[4] = {0}, h[4] = {0};
  int gates = wk_cell_gates(l->cell);
  const float *weight = wk_tensor_address(l->weight);
  for (int g = 0; g < gates; g++) {
    int64_t line = g * l->hidden + unit;
    x[g] = wk_test_at(l->projected, row * gates * l->hidden + line);
    h[g] = l->bias ? wk_test_at(l->bias, line) : 0;
    for (int64_t k = 0; k < l->hidden; k++) h[g] += weight[line * l->hidden + k] * state[k];
  }
  if (l->cell == WK_CELL_LSTM) {
    memory[unit] = sigmoid(x[1] + h[1]) * memory[unit] + sigmoid(x[0] + h[0]) * tanh(x[2] + h[2]);
    return sigmoid(x[3] + h[3]) * tanh(memory[unit]);
  }
  if (l->cell == WK_CELL_GRU) {
    double kept = sigmoid(x[1] + h[1]);
    return kept * state[unit] + (1 - kept) * tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  }
  return l->cell == WK_CELL_TANH ? tanh(x[0] + h[0]) : fmax(x[0] + h[0], 0);
}

/* Each step starts from the kernel's own last state, so that rounding errors do not grow. */
static void check_item(const layer *l, int64_t item, wk_tensor *states, wk_tensor *last_memory) {
  double state[MAX_HIDDEN], memory[MAX_HIDDEN];
  for (int64_t unit = 0; l->memory && unit < l->hidden; unit++)
    memory[unit] = wk_test_at(l->memory, item * l->hidden + unit);
  wk_tensor *previous = l->state;
  for (int64_t i = 0, previous_row = item; i < STEPS; i++) {
    int64_t row = (l->reverse ? STEPS - 1 - i : i) * l->batch + item;
    double scale = 1;
    for (int64_t unit = 0; unit < l->hidden; unit++) {
      state[unit] = wk_test_at(previous, previous_row * l->hidden + unit);
      scale += fabs(state[unit]);
    }
    for (int64_t unit = 0; unit < l->hidden; unit++) {
      double want = reference_unit(l, row, unit, state, memory);
      assert_true(fabs(wk_test_at(states, row * l->hidden + unit) - want) <= 3e-7 * scale);
    }
    previous = states;
    previous_row = row;
  }
  for (int64_t unit = 0; l->memory && unit < l->hidden; unit++)
    assert_true(fabs(wk_test_at(last_memory, item * l->hidden + unit) - memory[unit]) <= 1e-5);
}

static void check_layer(layer l) {
  wk_box results = run_layer(&l);
  assert_succeeded();
  for (int64_t item = 0; item < l.batch; item++)
    check_item(&l, item, results.list->at[0].tensor, wk_unbox_tensor(results.list->at[1]));
}

static void check_edges(void) {
  int64_t lanes = wk_recurrent_kernels()->lanes;
  const int64_t sizes[] = {1, lanes - 1, lanes, lanes + 1, 3 * lanes + 2};
  for (wk_cell cell = 0; cell < WK_CELL_COUNT; cell++)
    for (int64_t batch = 1; batch <= 5; batch++)
      for (int i = 0; i < WK_COUNT(sizes); i++) check_layer(random_layer(cell, batch, sizes[i]));
}

static void every_cell_is_right_round_every_block_edge(void **state) {
  wk_test_each_isa(check_edges);
}

static void threads_share_each_step_and_change_nothing(void **state) {
  layer l = random_layer(WK_CELL_LSTM, 2, MAX_HIDDEN);
  wk_box alone = run_layer(&l);
  wk_context context = {.pool = wk_pool_start(3)}, *outer = wk_context_swap(&context);
  wk_box shared = run_layer(&l);
  wk_context_swap(outer);
  wk_pool_stop(context.pool);
  assert_succeeded();
  for (int i = 0; i < 2; i++) assert_close(shared.list->at[i].tensor, alone.list->at[i].tensor, 0);
}

static void operands_that_do_not_fit_are_refused(void **state) {
  layer l = random_layer(WK_CELL_LSTM, 2, 3);
  l.weight = wk_test_random(WK_FLOAT32, WK_SHAPE(12, 4));
  assert_false(wk_box_ok(run_layer(&l)));
  assert_failed_with("recurrent weight must have sizes [12, 3], not [12, 4]");
  l.memory = NULL;
  assert_false(wk_box_ok(run_layer(&l)));
  assert_failed_with("needs a cell state");
}

static void run_for_failure(void *context) { run_layer(context); }

static void a_layer_survives_any_failed_allocation(void **state) {
  layer l = random_layer(WK_CELL_LSTM, 2, 3);
  wk_test_each_allocation_failure(run_for_failure, &l);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(every_cell_is_right_round_every_block_edge),
      WK_TEST(threads_share_each_step_and_change_nothing),
      WK_TEST(operands_that_do_not_fit_are_refused),
      WK_TEST(a_layer_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
