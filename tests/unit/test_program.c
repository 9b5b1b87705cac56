/* The public API for programs and runners. Each test of running is made eagerly and with plans. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "formats/bytes.h"
#include "formats/tensor_file.h"
#include "program/array.h"
#include "programs.h"

#define ARCHIVE WK_FIXTURES "/accumulator.pt2"
/* The archive's inputs. It scales rows by [1, 2, 3], adds the step to its total, [10, 20, 30], and
 * picks from the last two of that. */
#define BATCH(rows, pick, step) INPUTS(rows, ARRAY(&(int64_t){pick}, WK_INT64, 1), NUMBER(step))
#define ONE_ROW ARRAY(FLOATS(1, 1, 1), WK_FLOAT32, 1, 3)

#define assert_holds(array, ...)                                                                   \
  check_elements(array, FLOATS(__VA_ARGS__), WK_COUNT(FLOATS(__VA_ARGS__)))

static wk_runner_options options = {sizeof options};

static void check_elements(wk_array array, const float *expected, int count) {
  float dense[16];
  wk_array target = {dense, WK_FLOAT32, array.rank, array.sizes};
  assert_true(wk_array_copy(&target, &array));
  int64_t total = 1;
  for (int d = 0; d < array.rank; d++) total *= array.sizes[d];
  assert_int_equal(total, count);
  assert_memory_equal(dense, expected, (size_t)count * sizeof(float));
}

static wk_array state_of(const wk_runner *runner, int index) {
  wk_array array;
  assert_ok(wk_runner_state(runner, index, &array));
  return array;
}

static wk_program *load_archive(const wk_load_options *load) {
  return wk_test_load_file(ARCHIVE, load);
}

static wk_runner *runner_of(wk_program *program) { return wk_test_runner_of(program, &options); }

static void a_program_describes_itself(void **state) {
  wk_program *program = load_archive(NULL);
  assert_int_equal(wk_program_count(program, WK_ROLE_INPUT), 3);
  const wk_port *rows = wk_program_port(program, WK_ROLE_INPUT, 0);
  assert_string_equal(rows->name, "batch_rows");
  assert_true(rows->dtype == WK_FLOAT32 && rows->rank == 2 && !rows->written);
  assert_true(rows->sizes[0].symbol && rows->sizes[0].max == 8);
  assert_true(!rows->sizes[1].symbol && rows->sizes[1].min == 3 && rows->sizes[1].max == 3);
  assert_int_equal(wk_program_port(program, WK_ROLE_INPUT, 2)->kind, WK_KIND_NUMBER);
  assert_null(wk_program_port(program, WK_ROLE_INPUT, 3));
  assert_int_equal(wk_program_find(program, WK_ROLE_INPUT, "batch.picks"), 1);
  assert_int_equal(wk_program_find(program, WK_ROLE_OUTPUT, "picked"), 2);
  assert_int_equal(wk_program_find(program, WK_ROLE_STATE, "tail"), 1);
  assert_int_equal(wk_program_find(program, WK_ROLE_STATE, "gain"), -1);

  const void *data;
  size_t size;
  assert_string_equal(wk_program_extra_name(program, 0), "labels.txt");
  assert_null(wk_program_extra_name(program, 1));
  assert_ok(wk_program_extra_file(program, "labels.txt", &data, &size));
  assert_true(size == 7 && memcmp(data, "cat dog", size) == 0);
  assert_refused(wk_program_extra_file(program, "x", &data, &size), WK_ERR_ARGUMENT, "'x'");
  wk_program_free(program);
}

static void options_may_be_older_or_newer_than_the_library(void **state) {
  wk_program *program;
  struct {
    wk_load_options known;
    int64_t later;
  } newer = {{sizeof newer}};
  wk_program_free(load_archive(&newer.known));
  newer.later = 1;
  assert_refused(wk_program_load(ARCHIVE, &newer.known, &program), WK_ERR_UNSUPPORTED, "lacks");
  wk_program_free(load_archive(&(wk_load_options){sizeof(size_t), .entry = "is not read"}));
  assert_refused(wk_program_load(ARCHIVE, &(wk_load_options){0}, &program), WK_ERR_ARGUMENT,
                 "sizeof");
  assert_null(program);
}

static void missing_operators_are_all_listed_but_do_not_stop_loading(void **state) {
  wk_program *program =
      wk_test_load_script("def f(x: Tensor) -> Tensor:\n"
                          "    return torch._cudnn_ctc_loss(x, x, [1], [1], 0, True, True)[0]"
                          ".to_mkldnn()\n");
  wk_runner *runner;
  assert_refused(wk_runner_new(program, NULL, &runner), WK_ERR_UNSUPPORTED, "_cudnn_ctc_loss");
  assert_non_null(strstr(wk_error_message(), "to_mkldnn"));
  assert_null(runner);
  wk_program_free(program);
}

static void a_copied_program_outlives_its_source(void **state) {
  wk_blob *file = wk_blob_open(ARCHIVE, WK_FILE_COPY);
  void *bytes = memcpy(malloc(file->size), file->data, file->size);
  wk_program *program;
  wk_load_options load = {sizeof load, .copy = true};
  assert_ok(wk_program_load_memory(bytes, file->size, &load, &program));
  memset(bytes, 0, file->size);
  wk_runner *runner = runner_of(program);
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 0, 0)));
  assert_holds(wk_test_output(runner, 0), 1, 2, 3);
  wk_runner_free(runner);
  free(bytes);
}

static void inputs_and_outputs_may_have_any_strides(void **state) {
  wk_runner *runner = runner_of(load_archive(NULL));
  wk_array columns = ARRAY(FLOATS(1, 4, 2, 5, 3, 6), WK_FLOAT32, 2, 3);
  columns.strides = (int64_t[]){1, 2};
  float spaced[12] = {0};
  wk_array target = ARRAY(spaced, WK_FLOAT32, 2, 3);
  target.strides = (int64_t[]){6, 2};
  wk_fail(WK_ERR_RUNTIME, "an earlier error, which must not matter");
  assert_ok(wk_runner_run_into(runner, BATCH(columns, 0, 0), INPUTS(target, ABSENT, ABSENT)));
  assert_memory_equal(spaced, FLOATS(1, 0, 4, 0, 9, 0, 4, 0, 10, 0, 18, 0), sizeof spaced);
  assert_int_equal(wk_test_output(runner, 1).rank, WK_NO_RANK);
  assert_refused(wk_runner_run_into(runner, BATCH(ONE_ROW, 0, 0), INPUTS(target, ABSENT, ABSENT)),
                 WK_ERR_ARGUMENT, "output 0: cannot copy float32[1, 3] into float32[2, 3]");
  wk_runner_free(runner);
}

static void outputs_may_overwrite_the_inputs_that_they_are_views_of(void **state) {
  wk_runner *runner = runner_of(wk_test_load_script("def f(x: Tensor) -> Tuple[Tensor, Tensor]:\n"
                                                    "    return x + 10, x.t()\n"));
  float square[] = {1, 2, 3, 4}, other[4];
  wk_array x = ARRAY(square, WK_FLOAT32, 2, 2), y = ARRAY(other, WK_FLOAT32, 2, 2);
  assert_ok(wk_runner_run_into(runner, INPUTS(x), INPUTS(y, x)));
  assert_holds(x, 1, 3, 2, 4);
  assert_ok(wk_runner_run_into(runner, INPUTS(x), INPUTS(x, y)));
  assert_holds(x, 11, 13, 12, 14);
  assert_holds(y, 1, 2, 3, 4);
  wk_runner_free(runner);
}

static void bad_inputs_are_refused_by_name_and_leave_the_state_alone(void **state) {
  wk_runner *runner = runner_of(load_archive(NULL));
  float rows[27] = {0};
  wk_array backward = ONE_ROW;
  backward.strides = (int64_t[]){3, -1};
  const struct {
    wk_array rows;
    const char *words;
  } cases[] = {
      {ARRAY(rows, WK_FLOAT32, 9, 3), "9"},
      {ARRAY(rows, WK_FLOAT32, 1, 4), "4"},
      {ARRAY(rows, WK_INT32, 1, 3), "int32"},
      {ARRAY(rows, (wk_dtype)99, 1, 3), "99"},
      {ARRAY(NULL, WK_FLOAT32, 1, 3), "NULL"},
      {ARRAY((char *)rows + 1, WK_FLOAT32, 1, 3), "aligned"},
      {backward, "negative"},
      {ABSENT, "missing"},
  };
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 0, 1)));
  for (int i = 0; i < WK_COUNT(cases); i++) {
    assert_refused(wk_runner_run(runner, BATCH(cases[i].rows, 0, 1)), WK_ERR_ARGUMENT,
                   "batch_rows");
    assert_non_null(strstr(wk_error_message(), cases[i].words));
    assert_int_equal(wk_runner_output_count(runner), 0);
  }
  assert_refused(wk_runner_run(runner, INPUTS(ONE_ROW)), WK_ERR_ARGUMENT, "takes 3 inputs");
  assert_holds(state_of(runner, 0), 11, 21, 31);
  wk_runner_free(runner);
}

static void each_runner_has_its_own_state_which_views_share(void **state) {
  wk_program *program = load_archive(NULL);
  wk_runner *other;
  assert_ok(wk_runner_new(program, &options, &other));
  wk_runner *runner = runner_of(program);
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 1, 1)));
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 1, 2)));
  assert_holds(wk_test_output(runner, 2), 33);
  assert_holds(state_of(other, 0), 10, 20, 30);

  assert_ok(wk_runner_set_state(runner, 1, &ARRAY(FLOATS(7, 8), WK_FLOAT32, 2)));
  assert_holds(state_of(runner, 0), 13, 7, 8);
  assert_refused(wk_runner_set_state(runner, 1, &ONE_ROW), WK_ERR_ARGUMENT, "state 'tail'");

  assert_int_not_equal(wk_runner_run(runner, BATCH(ONE_ROW, 77, 0)), WK_OK);
  assert_non_null(strstr(wk_error_message(), "77"));
  wk_runner_reset(runner);
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 0, 5)));
  assert_holds(wk_test_output(runner, 2), 25);
  wk_runner_free(runner);
  wk_runner_free(other);
}

static wk_status load_with_weight(const char *name, wk_tensor *value, wk_program **program) {
  char path[] = "/tmp/wick-weights-XXXXXX";
  close(mkstemp(path));
  wk_box weights = wk_box_dict();
  wk_dict_set(weights.dict, wk_box_text(name), wk_box_tensor(value));
  assert_true(wk_tensor_file_write(path, weights.dict));
  wk_load_options load = {sizeof load, .weights = path};
  wk_status status = wk_program_load(ARCHIVE, &load, program);
  unlink(path);
  return status;
}

static void replacement_weights_show_through_views(void **state) {
  wk_tensor *three = wk_test_tensor(WK_FLOAT64, WK_SHAPE(3), WK_VALUES(4, 5, 6));
  wk_program *program;
  assert_ok(load_with_weight("gain", three, &program));
  wk_runner *runner = runner_of(program);
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 0, 0)));
  assert_holds(wk_test_output(runner, 0), 4, 5, 6);
  wk_runner_free(runner);

  assert_ok(load_with_weight("total", three, &program));
  runner = runner_of(program);
  assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 0, 10)));
  assert_holds(wk_test_output(runner, 2), 15);
  wk_runner_free(runner);

  assert_refused(load_with_weight("tail", three, &program), WK_ERR_ARGUMENT, "[3], but");
  assert_refused(load_with_weight("bias", three, &program), WK_ERR_ARGUMENT, "'bias'");
}

static void a_written_input_is_seen_through_another_that_overlaps_it(void **state) {
  wk_program *program = wk_test_load_script("def f(a: Tensor, b: Tensor) -> Tensor:\n"
                                            "    before = b * 1\n"
                                            "    a.add_(10)\n"
                                            "    return b - before\n");
  assert_true(wk_program_port(program, WK_ROLE_INPUT, 0)->written);
  assert_false(wk_program_port(program, WK_ROLE_INPUT, 1)->written);
  wk_runner *runner = runner_of(program);
  float line[6] = {0};
  wk_array middle = ARRAY(line + 2, WK_FLOAT32, 2);
  static const float seen[][2] = {{0, 0}, {0, 10}, {10, 10}, {10, 0}, {0, 0}};
  for (int start = 0; start < WK_COUNT(seen); start++) {
    assert_ok(wk_runner_run(runner, INPUTS(middle, ARRAY(line + start, WK_FLOAT32, 2))));
    check_elements(wk_test_output(runner, 0), seen[start], 2);
  }
  assert_memory_equal(line, FLOATS(0, 0, 50, 50, 0, 0), sizeof line);
  wk_runner_free(runner);
}

static void outputs_may_be_the_next_inputs(void **state) {
  wk_runner *runner = runner_of(
      wk_test_load_script("def f(a: Tensor, b: Tensor, n: int) -> tuple[Tensor, Tensor, int]:\n"
                          "    return b, (a.flip(0) + b).flip(0), n + 1\n"));
  wk_array values[] = {ARRAY(FLOATS(1, 2), WK_FLOAT32, 2), ARRAY(FLOATS(3, 5), WK_FLOAT32, 2),
                       NUMBER(0)};
  for (int run = 0; run < 5; run++) {
    assert_ok(wk_runner_run(runner, values, 3));
    for (int i = 0; i < 3; i++) values[i] = wk_test_output(runner, i);
  }
  assert_holds(values[0], 21, 28);
  assert_holds(values[1], 45, 34);
  assert_int_equal(*(int64_t *)values[2].data, 5);
  wk_runner_free(runner);
}

static void count_line(void *user, const char *text, size_t length) {
  *(int *)user += length == 4 && memcmp(text, "by 2", length) == 0;
}

static void a_script_prints_at_each_run_and_not_while_it_is_prepared(void **state) {
  int lines = 0;
  options.print = count_line;
  options.print_user = &lines;
  wk_runner *runner =
      runner_of(wk_test_load_script("def f(x: Tensor, by: int = 2) -> list[Tensor]:\n"
                                    "    print('by', by)\n"
                                    "    return [x * by]\n"));
  options.print = NULL;
  assert_ok(wk_runner_prepare(runner, INPUTS(ARRAY(NULL, WK_FLOAT32, 1, 3), ABSENT)));
  for (int run = 0; run < 3; run++) {
    assert_int_equal(lines, run);
    assert_ok(wk_runner_run(runner, INPUTS(ONE_ROW, ABSENT)));
  }
  assert_holds(wk_test_output(runner, 0), 2, 2, 2);
  wk_runner_free(runner);
}

static float draw(wk_runner *runner) {
  assert_ok(wk_runner_run(runner, NULL, 0));
  return *(float *)wk_test_output(runner, 0).data;
}

static void a_seed_repeats_the_random_numbers(void **state) {
  wk_runner *runner =
      runner_of(wk_test_load_script("def f() -> Tensor:\n    return torch.rand([1])\n"));
  wk_runner_seed(runner, 7);
  float first = draw(runner);
  assert_true(draw(runner) != first);
  wk_runner_seed(runner, 7);
  assert_true(draw(runner) == first);
  wk_runner_free(runner);
}

enum { THREADS = 4, RUNS = 64 };

/* Returns the runner if every result was right. cmocka's assertions are for the main thread. */
static void *run_many_sizes(void *runner) {
  float rows[8][3] = {{0}};
  for (int run = 1; run <= RUNS; run++) {
    float picked = 0;
    if (wk_runner_run_into(runner, BATCH(ARRAY(rows, WK_FLOAT32, 1 + run % 8, 3), 0, 1),
                           INPUTS(ABSENT, ABSENT, ARRAY(&picked, WK_FLOAT32, 1))) != WK_OK ||
        picked != 20 + run)
      return NULL;
  }
  return runner;
}

static void threads_share_a_program_and_a_pool(void **state) {
  wk_program *program =
      load_archive(&(wk_load_options){sizeof(wk_load_options), .plan_capacity = 2});
  wk_runner_options shared = options;
  assert_ok(wk_pool_new(2, &shared.pool));
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    wk_runner *runner;
    assert_ok(wk_runner_new(program, &shared, &runner));
    assert_int_equal(pthread_create(&threads[i], NULL, run_many_sizes, runner), 0);
  }
  wk_program_free(program);
  for (int i = 0; i < THREADS; i++) {
    void *runner;
    pthread_join(threads[i], &runner);
    assert_non_null(runner);
    wk_runner_free(runner);
  }
  wk_pool_free(shared.pool);
}

static void load_and_run(void *context) {
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  wk_status status = wk_program_load(ARCHIVE, NULL, &program);
  if (!status) status = wk_runner_new(program, &options, &runner);
  if (!status) status = wk_runner_run(runner, BATCH(ONE_ROW, 0, 0));
  if (status && runner) assert_ok(wk_runner_run(runner, BATCH(ONE_ROW, 0, 0)));
  if (runner) assert_holds(wk_test_output(runner, 0), 1, 2, 3);
  wk_runner_free(runner);
  wk_program_free(program);
  if (status) wk_fail(status, "a call failed");
}

static void every_failed_allocation_is_reported_and_survived(void **state) {
  wk_test_each_allocation_failure(load_and_run, NULL);
}

static void a_prepared_run_allocates_nothing(void **state) {
  wk_runner *runner = runner_of(load_archive(NULL));
  float scaled[3];
  assert_ok(wk_runner_prepare(runner, BATCH(ARRAY(NULL, WK_FLOAT32, 1, 3), 0, 1)));
  assert_holds(state_of(runner, 0), 10, 20, 30);
  int64_t before = wk_memory_allocations();
  for (int run = 0; run < 3; run++)
    assert_ok(wk_runner_run_into(runner, BATCH(ONE_ROW, 0, 1),
                                 INPUTS(ARRAY(scaled, WK_FLOAT32, 1, 3), ABSENT, ABSENT)));
  assert_int_equal(wk_memory_allocations(), before);
  assert_holds(wk_test_output(runner, 2), 23);
  wk_runner_free(runner);
}

int main(void) {
  const struct CMUnitTest once[] = {
      WK_TEST(a_program_describes_itself),
      WK_TEST(options_may_be_older_or_newer_than_the_library),
      WK_TEST(missing_operators_are_all_listed_but_do_not_stop_loading),
      WK_TEST(a_prepared_run_allocates_nothing),
  };
  const struct CMUnitTest running[] = {
      WK_TEST(a_copied_program_outlives_its_source),
      WK_TEST(inputs_and_outputs_may_have_any_strides),
      WK_TEST(outputs_may_overwrite_the_inputs_that_they_are_views_of),
      WK_TEST(bad_inputs_are_refused_by_name_and_leave_the_state_alone),
      WK_TEST(each_runner_has_its_own_state_which_views_share),
      WK_TEST(replacement_weights_show_through_views),
      WK_TEST(a_written_input_is_seen_through_another_that_overlaps_it),
      WK_TEST(outputs_may_be_the_next_inputs),
      WK_TEST(a_script_prints_at_each_run_and_not_while_it_is_prepared),
      WK_TEST(a_seed_repeats_the_random_numbers),
      WK_TEST(threads_share_a_program_and_a_pool),
      WK_TEST(every_failed_allocation_is_reported_and_survived),
  };
  int failures = cmocka_run_group_tests(once, NULL, NULL);
  failures += cmocka_run_group_tests_name("planned", running, NULL, NULL);
  options.eager = true;
  return failures + cmocka_run_group_tests_name("eager", running, NULL, NULL);
}
