/* Cancelling a run, and its timeout. Each test of running is made eagerly and with plans. */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "base/memory.h"
#include "base/system.h"
#include "program/runner.h"
#include "programs.h"

static wk_runner_options options = {sizeof options};

/* Each takes a tensor and an int. It ends at once for 0, and otherwise never. */
#define FUNCTION "def main(x: Tensor, n: int) -> Tensor:\n"
static const char *const endless[] = {
    FUNCTION "    while n > 0:\n"
             "        n = n % 7 + 1\n"
             "    return x + n\n",
    FUNCTION "    for i in range(n << 60):\n"
             "        x = x + 1\n"
             "    return x\n",
    FUNCTION "    while x.sum() * n > 0:\n"
             "        x = x.flip(0)\n"
             "    return x\n",
};

static wk_status run_with(wk_runner *runner, int64_t n) {
  return wk_runner_run(runner, INPUTS(ARRAY(FLOATS(1, 2), WK_FLOAT32, 2), NUMBER(n)));
}

static void check_usable(wk_runner *runner) {
  float copy[2] = {0};
  assert_int_equal(wk_runner_output_count(runner), 0);
  assert_ok(wk_runner_run_into(runner, INPUTS(ARRAY(FLOATS(1, 2), WK_FLOAT32, 2), NUMBER(0)),
                               INPUTS(ARRAY(copy, WK_FLOAT32, 2))));
  assert_memory_equal(copy, FLOATS(1, 2), sizeof copy);
}

static wk_runner *endless_runner(int index) {
  return wk_test_runner_of(wk_test_load_script(endless[index]), &options);
}

static void a_timeout_stops_every_kind_of_loop_and_never_early(void **state) {
  for (int i = 0; i < WK_COUNT(endless); i++) {
    wk_runner *runner = endless_runner(i);
    assert_ok(wk_runner_set_timeout(runner, 0.01));
    int64_t start = wk_clock_ns();
    assert_refused(run_with(runner, 1), WK_ERR_TIMEOUT, "timed out");
    assert_true(wk_clock_ns() - start >= 10000000);
    assert_ok(wk_runner_set_timeout(runner, i % 2 ? INFINITY : 0));
    check_usable(runner);
    wk_runner_free(runner);
  }
}

static void a_timeout_stops_a_preparation(void **state) {
  wk_runner *runner = endless_runner(0);
  assert_ok(wk_runner_set_timeout(runner, 0.001));
  assert_refused(wk_runner_prepare(runner, INPUTS(ARRAY(NULL, WK_FLOAT32, 2), NUMBER(1))),
                 WK_ERR_TIMEOUT, "timed out");
  assert_refused(wk_runner_set_timeout(runner, -1), WK_ERR_ARGUMENT, "-1");
  assert_refused(wk_runner_set_timeout(runner, NAN), WK_ERR_ARGUMENT, "nan");
  wk_runner_free(runner);
}

static _Atomic(wk_runner *) target;

/* A cancellation that comes before the run is forgotten, so they keep coming. */
static void *keep_cancelling(void *unused) {
  for (wk_runner *runner; (runner = target);) {
    wk_runner_cancel(runner);
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
  }
  return NULL;
}

static void another_thread_cancels_a_run(void **state) {
  for (int i = 0; i < WK_COUNT(endless); i++) {
    wk_runner *runner = endless_runner(i);
    target = runner;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_cancelling, NULL), 0);
    assert_refused(run_with(runner, 1), WK_ERR_CANCELLED, "cancelled");
    target = NULL;
    pthread_join(thread, NULL);
    wk_runner_cancel(runner);
    check_usable(runner);
    wk_runner_free(runner);
  }
}

static void cancel_target(int signal_number) {
  wk_runner_cancel(target); /* NOLINT(bugprone-signal-handler): that it is safe is the promise */
}

static void a_signal_handler_cancels_a_run(void **state) {
  wk_runner *runner = endless_runner(1);
  target = runner;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = cancel_target}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  assert_refused(run_with(runner, 1), WK_ERR_CANCELLED, "cancelled");
  setitimer(ITIMER_REAL, &(struct itimerval){{0}}, NULL);
  target = NULL;
  check_usable(runner);
  wk_runner_free(runner);
}

static bool count_down(void *checks) { return (*(int64_t *)checks)-- == 0; }

/* Stops the run at one of the places where it can be stopped. */
static wk_status listen_until(wk_runner *runner, int64_t checks, float *block, float *scores) {
  runner->context.watch.poll = count_down;
  runner->context.watch.poll_user = &checks;
  wk_status status = wk_test_listen(runner, block, scores);
  runner->context.watch.poll = NULL;
  return status;
}

/* A first run is stopped while it traces, optimises, folds, packs and runs, all in one program, so
 * whatever it leaves in the caches is used by the next. */
static void a_run_stopped_anywhere_leaks_nothing_and_spoils_nothing(void **state) {
  float block[LISTENER_INPUTS], want[LISTENER_SCORES], got[LISTENER_SCORES];
  for (int i = 0; i < LISTENER_INPUTS; i++) block[i] = (float)wk_test_real();
  wk_runner *runner = wk_test_runner_of(wk_test_load_file(LISTENER, NULL), &options);
  assert_ok(wk_test_listen(runner, block, want));
  wk_runner_free(runner);

  size_t used = wk_memory_used();
  runner = wk_test_runner_of(wk_test_load_file(LISTENER, NULL), &options);
  for (int run = 0; run < 2; run++) {
    int64_t checks = 0;
    wk_status status;
    do {
      wk_runner_reset(runner);
      checks += 1 + checks / 256;
    } while ((status = listen_until(runner, checks, block, got)) == WK_ERR_CANCELLED);
    assert_ok(status);
    assert_true(checks > 10);
    assert_memory_equal(got, want, sizeof want);
  }
  wk_runner_free(runner);
  assert_int_equal(wk_memory_used(), used);
}

int main(void) {
  const struct CMUnitTest once[] = {WK_TEST(a_timeout_stops_a_preparation)};
  const struct CMUnitTest running[] = {
      WK_TEST(a_timeout_stops_every_kind_of_loop_and_never_early),
      WK_TEST(another_thread_cancels_a_run),
      WK_TEST(a_signal_handler_cancels_a_run),
      WK_TEST(a_run_stopped_anywhere_leaks_nothing_and_spoils_nothing),
  };
  int failures = cmocka_run_group_tests(once, NULL, NULL);
  failures += cmocka_run_group_tests_name("planned", running, NULL, NULL);
  options.eager = true;
  return failures + cmocka_run_group_tests_name("eager", running, NULL, NULL);
}
