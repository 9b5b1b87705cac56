/* A host's floating-point traps and rounding neither reach Wick nor are changed by it. */
#include <fenv.h>
#include <math.h>

#include <wick/autograd.h>

#include "programs.h"

enum { TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

/* Not every processor can trap. Returns the traps that are on. */
static int unsettle(void) {
  feenableexcept(TRAPS);
  fesetround(FE_UPWARD);
  return fegetexcept();
}

static bool is_unsettled(int traps) { return fegetexcept() == traps && fegetround() == FE_UPWARD; }

static bool hear(float *scores) {
  float block[LISTENER_INPUTS];
  for (int i = 0; i < LISTENER_INPUTS; i++) block[i] = (float)(i % 7) / 4;
  wk_runner_options options = {sizeof options};
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  bool failed = wk_pool_new(2, &options.pool) || wk_program_load(LISTENER, NULL, &program) ||
                wk_runner_new(program, &options, &runner) ||
                wk_runner_prepare(runner, INPUTS(ARRAY(block, WK_FLOAT32, 1, 1, 16, 16))) ||
                wk_test_listen(runner, block, scores);
  wk_runner_free(runner);
  wk_program_free(program);
  wk_pool_free(options.pool);
  return !failed;
}

static bool listens_alike(void *unused) {
  union {
    float scores[LISTENER_SCORES];
    uint32_t bits[LISTENER_SCORES];
  } usual, unsettled;
  if (!hear(usual.scores)) return false;
  int traps = unsettle();
  return hear(unsettled.scores) && is_unsettled(traps) &&
         memcmp(usual.bits, unsettled.bits, sizeof usual.bits) == 0;
}

static void a_model_gives_the_same_bits(void **state) {
  assert_int_equal(wk_test_in_child(listens_alike, NULL), 0);
}

static bool runs_a_script(void *eager) {
  static const char source[] = "def f(x: Tensor) -> Tensor:\n"
                               "    return x / x + 1e308 * 10.0 + torch.log(torch.zeros(2))\n";
  int traps = unsettle();
  wk_runner_options options = {sizeof options, .eager = *(bool *)eager};
  wk_program *program;
  wk_runner *runner;
  wk_array x = ARRAY(FLOATS(0, 1), WK_FLOAT32, 2);
  return !(wk_program_load_memory(source, strlen(source), NULL, &program) ||
           wk_runner_new(program, &options, &runner) || wk_runner_prepare(runner, INPUTS(x)) ||
           wk_runner_run_into(runner, INPUTS(x), INPUTS(x))) &&
         is_unsettled(traps) && isnan(*(float *)x.data);
}

static void a_program_may_make_infinities_and_nan(void **state) {
  assert_int_equal(wk_test_in_child(runs_a_script, &(bool){false}), 0);
  assert_int_equal(wk_test_in_child(runs_a_script, &(bool){true}), 0);
}

static bool differentiates(void *unused) {
  int traps = unsettle();
  wk_box zero =
      wk_box_tensor(wk_autograd_leaf(wk_tensor_from_array(&ARRAY(FLOATS(0), WK_FLOAT32, 1))));
  wk_box logarithm = wk_operator_call("aten::log", &zero, 1);
  wk_box slopes[] = {wk_autograd_tangents(logarithm, zero, zero),
                     wk_autograd_gradients(logarithm, zero, WK_NONE, WK_AUTOGRAD_RETAIN_GRAPH)};
  return wk_autograd_accumulate(logarithm, WK_NONE, 0) && is_unsettled(traps) &&
         isinf(*(float *)wk_tensor_array(slopes[1].tensor).data);
}

static void so_may_an_operator_and_its_derivative(void **state) {
  assert_int_equal(wk_test_in_child(differentiates, NULL), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_model_gives_the_same_bits),
      WK_TEST(a_program_may_make_infinities_and_nan),
      WK_TEST(so_may_an_operator_and_its_derivative),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
