#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/float_mode.h"
#include "base/half.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/pool.h"
#include "support.h"

static void the_first_error_wins_and_gathers_context(void **state) {
  wk_fail(WK_ERR_FORMAT, "bad %d", 1);
  wk_fail(WK_ERR_IO, "later");
  wk_error_prefix("file");
  wk_error_note("at line %d", 2);
  const char *message;
  assert_int_equal(wk_error_take(&message), WK_ERR_FORMAT);
  assert_string_equal(message, "file: bad 1\nat line 2");
  assert_false(wk_failed());
}

static void endless_context_never_pushes_out_the_cause(void **state) {
  wk_fail(WK_ERR_RUNTIME, "the cause");
  for (int i = 0; i < WK_ERROR_CAPACITY; i++) wk_error_prefix("context"), wk_error_note("note");
  assert_failed_with("the cause");
}

static void an_overflowing_allocation_is_an_error(void **state) {
  assert_null(wk_alloc(SIZE_MAX / 2, 4));
  assert_failed_with("out of memory");
}

static void a_scope_keeps_only_its_result(void **state) {
  wk_tensor *earlier = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(1));
  wk_scope scope = wk_scope_begin();
  wk_tensor *dropped = wk_tensor_view(earlier, &earlier->geo);
  wk_tensor *kept = wk_tensor_view(dropped, &dropped->geo);
  int shared_by = wk_references(earlier->storage);
  assert_ptr_equal(wk_scope_end(scope, kept), kept);
  assert_int_equal(wk_references(kept), 1);
  assert_int_equal(wk_references(earlier->storage), shared_by - 1);
}

static void a_map_agrees_with_an_array(void **state) {
  enum { KEYS = 200 };
  int keys[KEYS];
  bool present[KEYS] = {0};
  wk_map map = {0};
  for (int i = 0; i < KEYS; i++) keys[i] = i;
  for (int step = 0; step < 20000; step++) {
    int64_t k = wk_test_int(0, KEYS - 1);
    assert_ptr_equal(wk_map_get(&map, &keys[k], sizeof(int)), present[k] ? &keys[k] : NULL);
    if ((present[k] = wk_test_int(0, 1)))
      assert_true(wk_map_put(&map, &keys[k], sizeof(int), &keys[k]));
    else
      wk_map_remove(&map, &keys[k], sizeof(int));
  }
  wk_map_free(&map);
}

static void floats_print_as_in_python(void **state) {
  const double values[] = {1, 0.1, -0.0, 1e16, 123456789012345.0, 1e-4, 1.5e-5, 1.0 / 3, -INFINITY};
  wk_text text = {0};
  for (int i = 0; i < WK_COUNT(values); i++)
    wk_text_float(&text, values[i]), wk_text_printf(&text, " ");
  assert_string_equal(
      text.data, "1.0 0.1 -0.0 1e+16 123456789012345.0 0.0001 1.5e-05 0.3333333333333333 -inf ");
  wk_text_free(&text);
}

static void quoted_text_is_valid_json_whatever_it_held(void **state) {
  const char raw[] = "a\"\\\n\x01 \xc3\xa9 \xff\xed\xa0\x80";
  wk_text text = {0};
  wk_text_quoted(&text, raw, sizeof raw - 1);
  assert_string_equal(text.data, "\"a\\\"\\\\\\n\\u0001 \xc3\xa9 \\ufffd\\ufffd\\ufffd\\ufffd\"");
  wk_text_free(&text);
}

static void every_half_converts_back_and_ties_go_to_even(void **state) {
  for (uint16_t half = 0; half < 0x7c00; half++) {
    float value = wk_f16_to_float(half);
    float next = half == 0x7bff ? 65536 : wk_f16_to_float(half + 1);
    assert_int_equal(wk_f16_from_float(-value), half | 0x8000);
    assert_int_equal(wk_f16_from_float((value + next) / 2), half + half % 2);
  }
  assert_true(isnan(wk_f16_to_float(wk_f16_from_float(NAN))));
  assert_int_equal(wk_bf16_from_float(1 + 0x1p-8f), 0x3f80);
  assert_int_equal(wk_bf16_from_float(1 + 0x3p-8f), 0x3f82);
}

typedef struct tally {
  atomic_int visits[300];
  atomic_int wrong_modes;
  wk_float_mode mode;
} tally;

static void visit_range(void *job, int64_t begin, int64_t end, int thread) {
  tally *t = job;
  for (int64_t i = begin; i < end; i++) t->visits[i]++;
  t->wrong_modes += wk_float_mode_get() != t->mode;
}

static bool visits_each_once(wk_pool *pool, int64_t count) {
  tally t = {.mode = wk_float_mode_get()};
  wk_parallel_ranges(pool, count, 1, visit_range, &t);
  for (int i = 0; i < WK_COUNT(t.visits); i++)
    if (t.visits[i] != (i < count)) return false;
  return t.wrong_modes == 0;
}

static void a_pool_runs_each_task_once_in_the_callers_mode(void **state) {
  wk_pool *pool = wk_pool_start(3);
  wk_float_mode mode = wk_float_mode_get();
  for (int job = 0; job < 3000; job++) {
    wk_float_mode_set(job % 2 ? wk_float_mode_flushing(mode) : mode);
    assert_true(visits_each_once(pool, wk_test_int(0, 300)));
    if (job % 1000 == 0) usleep(3000);
  }
  wk_float_mode_set(mode);
  wk_pool_stop(pool);
}

enum { STALLED_TASKS = 90 };

/* The first task of the worker's share waits for the last, which only a thief can run. */
static void stall_or_count(void *job, int64_t task, int thread) {
  atomic_int *visits = job;
  while (task == STALLED_TASKS / 2 && thread == 1 && !visits[STALLED_TASKS - 1]) usleep(50);
  if (task == 0) usleep(2000);
  visits[task]++;
}

static void a_thread_that_is_held_up_is_helped(void **state) {
  wk_pool *pool = wk_pool_start(2);
  atomic_int visits[STALLED_TASKS] = {0};
  wk_parallel(pool, STALLED_TASKS, stall_or_count, visits);
  for (int task = 0; task < STALLED_TASKS; task++) assert_int_equal(visits[task], 1);
  wk_pool_stop(pool);
}

static void a_pool_still_works_in_the_child_of_a_fork(void **state) {
  wk_pool *pool = wk_pool_start(2);
  usleep(5000);
  pid_t child = fork();
  if (child == 0) {
    bool ok = visits_each_once(pool, 100);
    wk_pool_stop(pool);
    _exit(!ok);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  wk_pool_stop(pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(the_first_error_wins_and_gathers_context),
      WK_TEST(endless_context_never_pushes_out_the_cause),
      WK_TEST(an_overflowing_allocation_is_an_error),
      WK_TEST(a_scope_keeps_only_its_result),
      WK_TEST(a_map_agrees_with_an_array),
      WK_TEST(floats_print_as_in_python),
      WK_TEST(quoted_text_is_valid_json_whatever_it_held),
      WK_TEST(every_half_converts_back_and_ties_go_to_even),
      WK_TEST(a_pool_runs_each_task_once_in_the_callers_mode),
      WK_TEST(a_thread_that_is_held_up_is_helped),
      WK_TEST(a_pool_still_works_in_the_child_of_a_fork),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
