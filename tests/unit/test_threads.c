/* What threads share, and what is left of it after a fork. `make sanitize-threads` runs this under
 * ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>

#include <wick/grad.h>

#include "programs.h"

enum { THREADS = 6, SIZES = 5, SIDE = 48, MOST_ROWS = 40 * SIZES };

/* Decompositions of many families, constants to fold and pack, work for a pool, and two regions. */
static const char script[] =
    "def main(x: Tensor) -> Tensor:\n"
    "    w = torch.arange(48 * 48).float().sin().view(48, 48) / 7\n"
    "    y = torch.nn.functional.hardswish(x @ w).log_softmax(1).logaddexp(x.flip(0))\n"
    "    y = torch.layer_norm(y.cumsum(1), [48]).tril().roll(3, 0) + x.var(1, keepdim=True)\n"
    "    if y.abs().sum() > 0:\n"
    "        y = torch.nn.functional.mish(y @ w.t())\n"
    "    return y.mean(0, keepdim=True).expand(48, 48)[:, 0].contiguous() + y.std(0)\n";

static float inputs[MOST_ROWS * SIDE];

/* The outcome of one thread's work on a program, as bits that must not depend on the others. */
typedef struct job {
  wk_program *program;
  wk_runner_options options;
  int first_size;
  float results[SIZES][SIDE];
  bool succeeded;
} job;

static bool run_each_size(void *context) {
  job *j = context;
  wk_runner *runner;
  bool ok = wk_runner_new(j->program, &j->options, &runner) == WK_OK;
  for (int i = 0; ok && i < SIZES; i++) {
    int size = (j->first_size + i) % SIZES;
    wk_array output;
    ok = wk_runner_run(runner, INPUTS(ARRAY(inputs, WK_FLOAT32, 40 * (size + 1), SIDE))) == WK_OK &&
         wk_runner_output(runner, 0, &output) == WK_OK;
    if (ok) memcpy(j->results[size], output.data, sizeof j->results[size]);
  }
  wk_runner_free(runner);
  return j->succeeded = ok;
}

static bool same_results(const job *a, const job *b) {
  return a->succeeded && b->succeeded &&
         memcmp((const void *)a->results, (const void *)b->results, sizeof a->results) == 0;
}

/* With room for one plan, so that threads keep evicting those that others are running. */
static wk_program *load(void) {
  wk_program *program;
  wk_load_options options = {sizeof options, .plan_capacity = 1};
  return wk_program_load_memory(script, strlen(script), &options, &program) ? NULL : program;
}

static pthread_barrier_t start;

static void *run_when_all_are_ready(void *context) {
  job *j = context;
  pthread_barrier_wait(&start);
  wk_program *own = j->program ? NULL : (j->program = load());
  run_each_size(j);
  wk_program_free(own);
  return NULL;
}

/* With no program, each thread loads its own. Every third has no plans. */
static void check_threads_agree(wk_program *program, wk_pool *pool) {
  job jobs[THREADS];
  pthread_t threads[THREADS];
  pthread_barrier_init(&start, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) {
    jobs[i] = (job){program, {sizeof jobs[i].options, pool, .eager = i % 3 == 0}, i / 2};
    assert_int_equal(pthread_create(&threads[i], NULL, run_when_all_are_ready, &jobs[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  pthread_barrier_destroy(&start);

  wk_program *own = program ? NULL : load();
  for (int i = 0; i < THREADS; i++) {
    job alone = {program ? program : own, {sizeof alone.options, .eager = jobs[i].options.eager}};
    if (!run_each_size(&alone)) fail_msg("%s", wk_error_message());
    assert_true(same_results(&jobs[i], &alone));
  }
  wk_program_free(own);
}

/* It comes first, and so has no set-up: not even the operator table exists yet. */
static void threads_may_all_be_the_first_to_use_a_decomposition(void **state) {
  check_threads_agree(NULL, NULL);
}

static void runners_share_a_program_its_gradient_and_a_pool(void **state) {
  wk_program *program = load(), *gradient;
  wk_pool *pool;
  assert_ok(wk_pool_new(3, &pool));
  assert_ok(wk_program_gradient(program, NULL, &gradient));
  check_threads_agree(gradient, pool);
  check_threads_agree(program, pool);
  wk_pool_free(pool);
  wk_program_free(gradient);
  wk_program_free(program);
}

static atomic_bool forks_are_done;

static void *keep_planning(void *context) {
  while (!forks_are_done) {
    wk_program_free(load());
    run_each_size(context);
  }
  return NULL;
}

static bool use_all_that_was_inherited(void *context) {
  const job *expected = context;
  job inherited = {expected->program, expected->options}, fresh = {load(), expected->options};
  bool ok = run_each_size(&inherited) && wk_pool_new(2, &fresh.options.pool) == WK_OK &&
            run_each_size(&fresh);
  wk_pool_free(inherited.options.pool);
  wk_pool_free(fresh.options.pool);
  return ok && same_results(&inherited, expected) && same_results(&fresh, expected);
}

static void a_child_works_whatever_other_threads_were_doing_at_the_fork(void **state) {
#ifdef WK_SANITIZED
  skip(); /* the sanitizers' own locks do not survive */
#endif
  enum { BUSY = 2, FORKS = 25 };
  job expected = {load(), {sizeof expected.options}}, busy[BUSY];
  assert_ok(wk_pool_new(2, &expected.options.pool));
  assert_true(run_each_size(&expected));
  pthread_t threads[BUSY];
  for (int i = 0; i < BUSY; i++) {
    busy[i] = expected;
    assert_int_equal(pthread_create(&threads[i], NULL, keep_planning, &busy[i]), 0);
  }
  int status = 0;
  for (int i = 0; status == 0 && i < FORKS; i++)
    status = wk_test_in_child(use_all_that_was_inherited, &expected);
  forks_are_done = true;
  for (int i = 0; i < BUSY; i++) pthread_join(threads[i], NULL);
  assert_int_equal(status, 0);
  wk_pool_free(expected.options.pool);
  wk_program_free(expected.program);
}

int main(void) {
  for (int i = 0; i < WK_COUNT(inputs); i++) inputs[i] = (float)wk_test_real();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(threads_may_all_be_the_first_to_use_a_decomposition),
      WK_TEST(runners_share_a_program_its_gradient_and_a_pool),
      WK_TEST(a_child_works_whatever_other_threads_were_doing_at_the_fork),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
