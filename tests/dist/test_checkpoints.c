/* Checkpoints are complete or absent, and load on any number of ranks. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <wick/autograd.h>
#include <wick/sharded.h>
#include <wick/subclass.h>

#include "../unit/files.h"
#include "base/memory.h"
#include "program/runner.h"
#include "ranks.h"

enum { ROWS, COLUMNS, TILES, REPLICATED, PLAIN, LARGE, SCALAR, EMPTY, COUNT };
static const char *const names[COUNT] = {"rows",  "columns", "tiles",  "replicated",
                                         "plain", "large",   "a\"0-d", "empty"};

static void make_wholes(wk_tensor *wholes[COUNT]) {
  static const wk_dtype dtypes[] = {WK_FLOAT32, WK_BFLOAT16, WK_INT64, WK_COMPLEX64, WK_BOOL};
  for (int i = 0; i <= PLAIN; i++) wholes[i] = wk_test_random(dtypes[i], WK_SHAPE(5, 6));
  wholes[LARGE] = wk_test_random(WK_INT8, WK_SHAPE(130, 130));
  wholes[SCALAR] = wk_test_random(WK_FLOAT64, 0, NULL);
  wholes[EMPTY] = wk_test_random(WK_FLOAT32, WK_SHAPE(0, 6));
}

/* `turn` gives each tensor the sharding of another. */
static void distribute(wk_group *group, wk_tensor *const *wholes, int turn, bool zeroed,
                       wk_tensor *tensors[COUNT]) {
  const wk_shard tiles[] = {
      {0, {0, 0}, {2, 4}}, {wk_group_size(group) - 1, {2, 0}, {3, 4}}, {0, {0, 4}, {5, 2}}};
  const wk_sharding shardings[] = {{sizeof(wk_sharding), WK_SHARDING_CHUNKS, 0},
                                   {sizeof(wk_sharding), WK_SHARDING_CHUNKS, 1},
                                   {sizeof(wk_sharding), WK_SHARDING_ENUMERATED, 0, NULL, tiles, 3},
                                   {sizeof(wk_sharding), WK_SHARDING_REPLICATED}};
  for (int i = 0; i < COUNT; i++) {
    wk_tensor *whole = OP(zeroed ? "aten::zeros_like" : "aten::clone", T(wholes[i]));
    int kind = i <= PLAIN ? (i + turn) % (PLAIN + 1) : i == EMPTY ? COLUMNS : PLAIN;
    tensors[i] = kind == PLAIN ? whole : wk_sharded_from_full(group, &shardings[kind], whole);
  }
}

static void assert_loads(wk_group *group, wk_tensor *const *wholes, int turn) {
  wk_tensor *tensors[COUNT];
  distribute(group, wholes, turn, true, tensors);
  assert_ok(wk_group_load_checkpoint(group, ".", names, tensors, COUNT));
  for (int i = 0; i < COUNT; i++) assert_close(wk_sharded_gather(tensors[i]), wholes[i], 0);
}

static wk_status save(wk_group *group, wk_tensor *const *wholes) {
  wk_tensor *tensors[COUNT];
  distribute(group, wholes, 0, false, tensors);
  return wk_group_save_checkpoint(group, ".", names, tensors, COUNT);
}

static void assert_files(int count) {
  assert_true(wk_group_barrier(world));
  if (world_rank == 0) assert_int_equal(wk_test_scratch_files(), count);
  assert_true(wk_group_barrier(world));
}

static void any_number_of_ranks_loads_what_another_saved_under_any_sharding(void **state) {
  for (int ranks = 1; ranks <= world_size; ranks++) {
    wk_group *some;
    wk_tensor *wholes[COUNT];
    assert_ok(wk_group_split(world, world_rank < ranks ? 0 : -1, 0, &some));
    make_wholes(wholes);
    if (some) assert_ok(save(some, wholes));
    assert_files(1 + ranks);
    for (int turn = 0; turn <= PLAIN; turn++) assert_loads(world, wholes, turn);
    make_wholes(wholes);
    assert_ok(save(world, wholes));
    if (some) assert_loads(some, wholes, 1);
    assert_files(1 + world_size);
    assert_ok(wk_group_free(some));
  }
}

static void a_partial_sum_is_saved_as_the_sum(void **state) {
  wk_tensor *term = wk_test_tensor(WK_FLOAT32, WK_SHAPE(1), WK_VALUES(3));
  wk_tensor *sum =
      wk_sharded_from_local(world, &(wk_sharding){sizeof(wk_sharding), WK_SHARDING_PARTIAL},
                            WK_FLOAT32, WK_SHAPE(1), &term, 1);
  assert_ok(wk_group_save_checkpoint(world, ".", names, &sum, 1));
  assert_ok(wk_group_load_checkpoint(world, ".", names, &term, 1));
  assert_true(wk_test_at(term, 0) == 3 * world_size);
}

static wk_status save_with_a_full_disk(wk_tensor *const *wholes) {
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  if (world_rank == world_size - 1) setrlimit(RLIMIT_FSIZE, &(struct rlimit){40, before.rlim_max});
  wk_status status = save(world, wholes);
  setrlimit(RLIMIT_FSIZE, &before);
  return status;
}

static void a_save_that_fails_on_one_rank_leaves_what_was_there(void **state) {
  wk_tensor *old[COUNT], *new[COUNT];
  make_wholes(old);
  make_wholes(new);
  assert_refused(save_with_a_full_disk(old), "File too large");
  assert_files(0);
  assert_refused(wk_group_load_checkpoint(world, ".", names, new, COUNT), "checkpoint.json");
  assert_ok(save(world, old));
  assert_refused(save_with_a_full_disk(new), "File too large");
  if (world_size > 1)
    assert_refused(wk_group_save_checkpoint(world, ".", names + (world_rank > 0), new, 1),
                   "disagree");
  assert_refused(wk_group_save_checkpoint(world, ".", (const char *[]){"a", "a"}, new, 2),
                 "named 'a'");
  assert_files(1 + world_size);
  assert_loads(world, old, 0);
}

static void replace_index(const char *shards) {
  char text[512];
  int length = snprintf(text, sizeof text,
                        "{\"format\": 1, \"generation\": 1, \"ranks\": %d, \"tensors\": "
                        "{\"rows\": {\"sizes\": [4], \"shards\": [%s]}}}",
                        world_size, shards);
  assert_true(world_rank > 0 || wk_file_write("checkpoint.json", text, (size_t)length));
  assert_true(wk_group_barrier(world));
}

#define SHARD(rank, offset, size)                                                                  \
  "{\"rank\": " #rank ", \"key\": \"rows\", \"offsets\": [" #offset "], \"sizes\": [" #size "]}"

static void what_is_saved_can_be_loaded(void **state) {
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(3));
  wk_tensor *leaf = wk_autograd_leaf(OP("aten::zeros_like", T(x)));
  const char *const reserved[] = {"__metadata__"}, *const latin_1[] = {"caf\xe9"};
  assert_ok(wk_group_save_checkpoint(world, ".", reserved, &x, 1));
  assert_refused(wk_group_save_checkpoint(world, ".", latin_1, &x, 1), "not UTF-8");
  assert_ok(wk_group_load_checkpoint(world, ".", reserved, &leaf, 1));
  assert_close(leaf, x, 0);

  wk_tensor *pair = wk_wrapper_pair(x, x);
  assert_refused(wk_group_load_checkpoint(world, ".", reserved, &pair, 1), "is a TwoTensor");
}

static void ranks_that_see_different_folders_save_nothing(void **state) {
  if (world_size == 1) return;
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(3));
  bool is_apart = world_rank == world_size - 1;
  assert_refused(wk_group_save_checkpoint(world, is_apart ? "apart" : ".", names, &x, 1),
                 "must see the same folder");
  assert_true(!is_apart || remove("apart") == 0);
  assert_files(0);
}

static void a_load_that_does_not_fit_changes_nothing(void **state) {
  wk_tensor *saved[] = {wk_test_random(WK_FLOAT32, WK_SHAPE(4)),
                        wk_test_random(WK_FLOAT32, WK_SHAPE(2))};
  wk_tensor *zeros = OP("aten::zeros", WK_INTS(4)), *into[] = {OP("aten::clone", T(zeros)), zeros};
  assert_ok(wk_group_save_checkpoint(world, ".", names, saved, 2));
  assert_refused(wk_group_load_checkpoint(world, ".", names, into, 2),
                 "[4], but was saved with [2]");
  assert_refused(wk_group_load_checkpoint(world, ".", names + 2, into, 1),
                 "'tiles': the checkpoint lacks");
  wk_tensor *integers = wk_tensor_empty(WK_INT32, WK_SHAPE(4));
  assert_refused(wk_group_load_checkpoint(world, ".", names, &integers, 1), "was saved as float32");

  static const char *const damages[][2] = {
      {SHARD(0, 0, 3), "hold 3 of the 4 elements"},
      {SHARD(0, 0, 2) "," SHARD(0, 1, 2), "overlap"},
      {SHARD(0, 1, 4), "outside"},
      {SHARD(9, 0, 4), "is for rank 9"},
      {SHARD(4294967296, 0, 4), "is for rank"},
      {SHARD(0, 0, 2) "," SHARD(0, 2, 2), "has no 'rows' of the sizes [2]"},
      {"{", "checkpoint.json"},
  };
  for (int i = 0; i < WK_COUNT(damages); i++) {
    replace_index(damages[i][0]);
    assert_refused(wk_group_load_checkpoint(world, ".", names, into, 1), damages[i][1]);
  }
  assert_close(into[0], zeros, 0);
}

static wk_status save_and_load(void) {
  wk_tensor *whole = wk_tensor_literal(WK_INT8, WK_SHAPE(5), "abcde");
  wk_tensor *tensors[] = {wk_sharded_from_full(world, &(wk_sharding){sizeof(wk_sharding)}, whole)};
  wk_status status = wk_group_save_checkpoint(world, ".", names, tensors, 1);
  return status ? status : wk_group_load_checkpoint(world, ".", names, tensors, 1);
}

static void any_allocation_may_fail_on_one_rank(void **state) {
  wk_test_each_allocation_failure_on_one_rank(save_and_load);
  assert_files(1 + world_size);
}

static wk_runner *start_training(void) {
  wk_program *model = NULL, *step = NULL;
  wk_runner *runner = NULL;
  wk_training_options options = {sizeof options, WK_OPTIMIZER_ADAMW};
  assert_ok(wk_program_load_in_group(WK_FIXTURES "/regressor.pt2", NULL, world, &model));
  assert_ok(wk_program_training_in_group(model, &options, world, &step));
  assert_ok(wk_runner_new(step, NULL, &runner));
  wk_program_free(step);
  wk_program_free(model);
  return wk_scope_adopt(runner);
}

static void training_goes_on_from_a_checkpoint_as_if_it_had_not_stopped(void **state) {
  wk_array batch[] = {wk_tensor_array(wk_test_random(WK_FLOAT32, WK_SHAPE(2, 8))),
                      wk_tensor_array(wk_test_random(WK_FLOAT32, WK_SHAPE(2)))};
  wk_runner *first = start_training(), *second = start_training();
  assert_ok(wk_runner_run(first, batch, 2));
  assert_ok(wk_runner_save_checkpoint(first, world, "."));
  assert_ok(wk_runner_load_checkpoint(second, world, "."));
  assert_ok(wk_runner_run(first, batch, 2));
  assert_ok(wk_runner_run(second, batch, 2));
  for (int i = 0; i < first->state_count; i++)
    assert_close(wk_runner_state_tensor(second, i), wk_runner_state_tensor(first, i), 0);
}

static void a_checkpoint_does_not_leave_out_attributes_that_change(void **state) {
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  assert_ok(wk_program_load(WK_FIXTURES "/echo.pt", NULL, &program));
  assert_ok(wk_runner_new(program, NULL, &runner));
  assert_refused(wk_runner_save_checkpoint(runner, world, "."), "changes the attribute");
  wk_runner_free(runner);
  wk_program_free(program);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST_IN_FOLDER(any_number_of_ranks_loads_what_another_saved_under_any_sharding),
      WK_TEST_IN_FOLDER(a_partial_sum_is_saved_as_the_sum),
      WK_TEST_IN_FOLDER(a_save_that_fails_on_one_rank_leaves_what_was_there),
      WK_TEST_IN_FOLDER(what_is_saved_can_be_loaded),
      WK_TEST_IN_FOLDER(ranks_that_see_different_folders_save_nothing),
      WK_TEST_IN_FOLDER(a_load_that_does_not_fit_changes_nothing),
      WK_TEST_IN_FOLDER(any_allocation_may_fail_on_one_rank),
      WK_TEST_IN_FOLDER(training_goes_on_from_a_checkpoint_as_if_it_had_not_stopped),
      WK_TEST_IN_FOLDER(a_checkpoint_does_not_leave_out_attributes_that_change),
  };
  return WK_RUN_ON_RANKS(tests);
}
