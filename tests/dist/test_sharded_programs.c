/* Programs that are loaded with their weights split. tests/parity/test_sharding.py has whole
 * models. */
#include "base/memory.h"
#include "dist/sharded/choice.h"
#include "sharded_support.h"

#define LISTENER WK_FIXTURES "/listener.pt2"
#define REGRESSOR WK_FIXTURES "/regressor.pt2"

enum { WHOLE, SPLIT };

static void load_both(const char *path, wk_program **programs) {
  assert_ok(wk_program_load(path, NULL, &programs[WHOLE]));
  assert_ok(wk_program_load_sharded(path, NULL, world, NULL, &programs[SPLIT]));
  int sharded = 0;
  const wk_list *bound = programs[SPLIT]->bound;
  for (int i = 0; i < bound->count; i++)
    sharded += !!wk_sharded_group(wk_unbox_tensor(bound->at[i]));
  assert_int_equal(sharded > 0, world_size > 1);
}

/* Runs both on the same inputs, several times, and frees them. Only a first run allocates. */
static void compare_runs(wk_program **programs) {
  wk_runner *runners[2];
  for (int k = WHOLE; k <= SPLIT; k++) assert_ok(wk_runner_new(programs[k], NULL, &runners[k]));
  for (int run = 0; run < 4; run++) {
    wk_array inputs[4], outputs[2];
    int count = wk_program_count(programs[WHOLE], WK_ROLE_INPUT);
    for (int i = 0; i < count; i++) {
      const wk_port *port = wk_program_port(programs[WHOLE], WK_ROLE_INPUT, i);
      int64_t sizes[WK_MAX_RANK];
      for (int d = 0; d < port->rank; d++)
        sizes[d] = port->sizes[d].symbol ? 5 : port->sizes[d].min;
      inputs[i] = wk_tensor_array(wk_test_random(port->dtype, port->rank, sizes));
    }
    int64_t before = wk_memory_allocations();
    for (int k = WHOLE; k <= SPLIT; k++) {
      if (run == 3) wk_runner_reset(runners[k]);
      assert_ok(wk_runner_run(runners[k], inputs, count));
      assert_ok(wk_runner_output(runners[k], 0, &outputs[k]));
    }
    if (run > 0) assert_int_equal(wk_memory_allocations(), before);
    assert_close(wk_tensor_from_array(&outputs[SPLIT]), wk_tensor_from_array(&outputs[WHOLE]),
                 1e-5);
  }
  for (int k = WHOLE; k <= SPLIT; k++) {
    wk_runner_free(runners[k]);
    wk_program_free(programs[k]);
  }
}

static void a_run_gives_whole_outputs_and_allocates_nothing(void **state) {
  (void)state;
  wk_program *programs[2];
  load_both(LISTENER, programs);
  compare_runs(programs);
}

static void training_takes_the_same_steps(void **state) {
  (void)state;
  wk_program *programs[2], *steps[2];
  /* A larger rate diverges, and so magnifies the rounding of sums that the ranks share. */
  wk_training_options options = {sizeof options, .learning_rate = 1e-3, .momentum = 0.9};
  load_both(REGRESSOR, programs);
  for (int k = WHOLE; k <= SPLIT; k++) {
    assert_ok(wk_program_training(programs[k], &options, &steps[k]));
    wk_program_free(programs[k]);
  }
  compare_runs(steps);
}

static void a_plan_that_one_rank_lacks_fails_all(void **state) {
  (void)state;
  wk_program *program;
  wk_split_options options = {sizeof options, world_rank == world_size - 1 ? "absent.txt" : NULL};
  assert_int_equal(wk_program_load_sharded(REGRESSOR, NULL, world, &options, &program), WK_ERR_IO);
  assert_non_null(strstr(wk_error_message(), "absent.txt"));
  assert_null(program);
}

static void choose(void *context) {
  const wk_program *program = context;
  wk_placement *placements = wk_scope_array(program->bound->count, sizeof *placements);
  for (int i = 0; placements && i < program->bound->count; i++)
    placements[i] = wk_placement_whole(3);
  if (placements) wk_choose_by_dataflow(program, 3, placements);
}

static void choosing_survives_any_failed_allocation(void **state) {
  (void)state;
  wk_program *program;
  assert_ok(wk_program_load(REGRESSOR, NULL, &program));
  if (world_size == 1) wk_test_each_allocation_failure(choose, program);
  wk_program_free(program);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_run_gives_whole_outputs_and_allocates_nothing),
      WK_TEST(training_takes_the_same_steps),
      WK_TEST(a_plan_that_one_rank_lacks_fails_all),
      WK_TEST(choosing_survives_any_failed_allocation),
  };
  return WK_RUN_ON_RANKS(tests);
}
