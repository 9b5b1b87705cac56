/* Collectives in plans, loading together, and data-parallel training. */
#include "../unit/files.h"
#include "base/memory.h"
#include "dispatch/effect.h"
#include "dist/programs.h"
#include "formats/zip.h"
#include "program/runner.h"
#include "ranks.h"

static const char script[] =
    "import torch\n"
    "from torch import Tensor\n"
    "def effects(x: Tensor, group: str = 'all') -> tuple[Tensor, Tensor, Tensor]:\n"
    "    unused = torch.ops.wick.broadcast(x, 0, group)\n"
    "    torch.ops.wick.barrier(group)\n"
    "    count = torch.ops.wick.all_reduce(torch.ones(1), 'sum', group)\n"
    "    again = torch.ops.wick.all_reduce(torch.ones(1), 'sum', group)\n"
    "    sizes = [2 if r == 0 else 0 for r in range(torch.ops.wick.group_size(group))]\n"
    "    part = torch.ops.wick.reduce_scatter(x, 'sum', 0, sizes, group)\n"
    "    return count, again, torch.ops.wick.all_gather(part * 2, 0, sizes, group)\n"
    "def pick(x: Tensor, index: Tensor) -> Tensor:\n"
    "    picked = torch.ops.wick.all_reduce(x, 'sum', 'all').index_select(0, index)\n"
    "    return torch.ops.wick.all_reduce(picked.view(1), 'sum', 'all').index_select(0, index)\n"
    "def draw() -> Tensor:\n"
    "    return torch.ops.wick.all_gather(torch.rand(1, 4), 0, [], 'all')\n";

static bool is_last(void) { return world_rank == world_size - 1; }

/* The runner belongs to the scope. */
static wk_runner *start(const char *entry, bool eager) {
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  wk_load_options load = {sizeof load, .entry = entry};
  assert_ok(wk_group_set_name(world, "all"));
  assert_ok(wk_program_load_memory(script, strlen(script), &load, &program));
  assert_true(wk_program_join(program, world, true));
  assert_ok(wk_runner_new(program, &(wk_runner_options){sizeof(wk_runner_options), .eager = eager},
                          &runner));
  wk_program_free(program);
  return wk_scope_adopt(runner);
}

static void note_collective(void *names, const wk_step_report *step) {
  if (strstr(step->description, " rank")) wk_text_printf(names, "%s ", step->kernel);
}

static void a_plan_keeps_every_collective_in_its_place_and_allocates_nothing(void **state) {
  wk_runner *runner = start("effects", false);
  wk_array inputs[] = {wk_tensor_array(wk_test_tensor(WK_FLOAT32, WK_SHAPE(2), WK_VALUES(1, 3)))};
  assert_ok(wk_runner_prepare(runner, inputs, WK_COUNT(inputs)));
  int64_t allocations = wk_memory_allocations();
  assert_ok(wk_runner_run(runner, inputs, WK_COUNT(inputs)));
  assert_int_equal(wk_memory_allocations(), allocations);
  assert_true(wk_test_at(runner->outputs->at[1].tensor, 0) == world_size);
  assert_true(wk_test_at(runner->outputs->at[2].tensor, 1) == 6 * world_size);

  wk_text names = {0};
  assert_true(wk_executor_describe(runner->executor, note_collective, &names, NULL));
  assert_string_equal(names.data,
                      "broadcast barrier all_reduce all_reduce reduce_scatter all_gather ");
  wk_text_free(&names);
  wk_effect effect;
  assert_ok(wk_operator_effect("_c10d_functional::all_reduce", &effect));
  assert_int_equal(effect, WK_EFFECT_ORDERED);
}

/* The last rank's index has `count` elements, which are all `last_index`. */
static wk_status pick(wk_runner *runner, int64_t last_index, int64_t count) {
  float x[] = {1, 2, 3};
  int64_t index = is_last() ? last_index : 0;
  wk_array inputs[] = {
      {x, WK_FLOAT32, 1, (int64_t[]){3}},
      {(int64_t[]){index, index}, WK_INT64, 1, (int64_t[]){is_last() ? count : 1}}};
  return wk_runner_run(runner, inputs, count < 0 && is_last() ? 1 : 2);
}

static void a_run_fails_on_every_rank_or_on_none(void **state) {
  for (int eager = 0; eager < 2; eager++) {
    wk_runner *runner = start("pick", eager);
    /* Before the run, in the trace, between two collectives, and after the last. */
    assert_refused(pick(runner, 0, -1), "2 inputs");
    assert_refused(pick(runner, 0, 2), "aten::view");
    assert_refused(pick(runner, 7, 1), "7");
    assert_refused(pick(runner, 2, 1), "out of");
    assert_int_equal(wk_runner_output_count(runner), 0);
    assert_ok(pick(runner, 0, 1));
    assert_true(wk_test_at(runner->outputs->at[0].tensor, 0) == world_size * world_size);

    assert_ok(wk_runner_set_timeout(runner, is_last() ? 1e-9 : 0));
    wk_status status = WK_OK;
    while (status == WK_OK) status = pick(runner, 0, 1);
    assert_int_equal(status, WK_ERR_TIMEOUT);
  }
}

static void unseeded_ranks_draw_the_same_numbers(void **state) {
  wk_runner *runner = start("draw", false);
  assert_ok(wk_runner_run(runner, NULL, 0));
  const wk_tensor *drawn = runner->outputs->at[0].tensor;
  for (int i = 0; i < 4 * world_size; i++)
    assert_true(wk_test_at(drawn, i) == wk_test_at(drawn, i % 4));
}

static wk_status load(const char *path) {
  wk_program *program = NULL;
  wk_status status = wk_program_load_in_group(path, NULL, world, &program);
  assert_true((program == NULL) == (status != WK_OK));
  if (program) assert_true(program->archive->archive->blob->verified);
  wk_program_free(program);
  return status;
}

static wk_status load_and_run(void) {
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  wk_status status = wk_program_load_in_group(
      "script.py", &(wk_load_options){sizeof(wk_load_options), .entry = "pick"}, world, &program);
  if (!status) status = wk_group_agree(world, wk_runner_new(program, NULL, &runner));
  if (!status) status = pick(runner, 0, 1);
  wk_runner_free(runner);
  wk_program_free(program);
  return status;
}

static wk_status verify(void) {
  wk_group_verify_archive(world, WK_FIXTURE("accumulator.pt2"), "accumulator.pt2");
  return wk_error_take(NULL);
}

static void any_allocation_may_fail_on_one_rank(void **state) {
  assert_ok(wk_group_set_name(world, "all"));
  assert_true(world_rank > 0 || wk_file_write("script.py", script, strlen(script)));
  assert_true(wk_group_barrier(world));
  wk_test_each_allocation_failure_on_one_rank(load_and_run);
  wk_test_each_allocation_failure_on_one_rank(verify);
}

static void write_damaged(const wk_blob *file, const uint8_t *at) {
  assert_true(wk_group_barrier(world));
  wk_blob *copy = wk_blob_copy(file->data, file->size);
  ((uint8_t *)copy->memory)[at - file->data] ^= 1;
  assert_true(world_rank > 0 || wk_file_write("damaged.pt2", copy->data, copy->size));
  assert_true(wk_group_barrier(world));
}

static void ranks_that_divide_the_checksums_find_damage_in_any_share(void **state) {
  const char *good = WK_FIXTURES "/accumulator.pt2";
  assert_ok(load(good));
  assert_ok(load(WK_FIXTURES "/regressor.pt2"));
  assert_refused(load(is_last() ? "missing.pt2" : good), "missing.pt2: cannot open it");

  wk_blob *file = wk_blob_open(good, WK_FILE_MAP);
  const wk_zip *zip = wk_zip_open(file);
  const wk_blob *graph = wk_zip_read_named(zip, "models/model.json");
  assert_true(graph->size > file->size / 2); /* so it spans several shares */
  for (size_t eighth = 0; eighth <= 8; eighth++) {
    write_damaged(file, graph->data + (graph->size - 1) * eighth / 8);
    assert_refused(load("damaged.pt2"), "member models/model.json: it is damaged");
  }
  /* Only the rank that has the damaged copy can see that. */
  write_damaged(file, wk_zip_read_named(zip, "data/weights/weight_0")->data);
  assert_refused(load(is_last() ? "damaged.pt2" : good), "weight_0: it is damaged");
}

static wk_runner *start_training(wk_group *group) {
  wk_program *model = NULL, *step = NULL;
  wk_runner *runner = NULL;
  wk_training_options options = {sizeof options, .learning_rate = 1e-4, .momentum = 0.9};
  assert_ok(wk_program_load(WK_FIXTURES "/regressor.pt2", NULL, &model));
  assert_ok(group ? wk_program_training_in_group(model, &options, group, &step)
                  : wk_program_training(model, &options, &step));
  assert_ok(wk_runner_new(step, NULL, &runner));
  wk_program_free(step);
  wk_program_free(model);
  return wk_scope_adopt(runner);
}

static void train(wk_runner *runner, wk_tensor *x, wk_tensor *y, int64_t first, int64_t rows) {
  wk_array inputs[2];
  for (int i = 0; i < 2; i++)
    inputs[i] = wk_tensor_array(
        OP("aten::narrow", T(i ? y : x), wk_box_int(0), wk_box_int(first), wk_box_int(rows)));
  assert_ok(wk_runner_run(runner, inputs, 2));
}

static void ranks_that_average_gradients_train_as_one_does_on_all_the_rows(void **state) {
  const int64_t rows = 3, all_rows = rows * world_size;
  wk_runner *together = start_training(world), *alone = start_training(NULL);
  for (int step = 0; step < 3; step++) {
    wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(all_rows, 8));
    wk_tensor *y = wk_test_random(WK_FLOAT32, WK_SHAPE(all_rows));
    train(together, x, y, rows * world_rank, rows);
    train(alone, x, y, 0, all_rows);
  }
  for (int i = 0; i < together->state_count; i++) {
    wk_tensor *got = wk_runner_state_tensor(together, i);
    assert_close(got, wk_runner_state_tensor(alone, i), 1e-4);
    assert_close(got, wk_group_broadcast(world, got, 0), 0);
  }
  /* The one large gradient, and the small ones of each dtype. */
  wk_text names = {0};
  assert_true(wk_executor_describe(together->executor, note_collective, &names, NULL));
  assert_string_equal(names.data, "all_reduce all_reduce all_reduce ");
  wk_text_free(&names);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_plan_keeps_every_collective_in_its_place_and_allocates_nothing),
      WK_TEST(a_run_fails_on_every_rank_or_on_none),
      WK_TEST(unseeded_ranks_draw_the_same_numbers),
      WK_TEST_IN_FOLDER(any_allocation_may_fail_on_one_rank),
      WK_TEST_IN_FOLDER(ranks_that_divide_the_checksums_find_damage_in_any_share),
      WK_TEST(ranks_that_average_gradients_train_as_one_does_on_all_the_rows),
  };
  return WK_RUN_ON_RANKS(tests);
}
