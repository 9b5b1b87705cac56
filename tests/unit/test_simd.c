/* The inlined vector math, reached through the activations that each instruction set's GEMM
 * exports. */
#include "support.h"

#include <float.h>
#include <math.h>

#include "kernels/gemm.h"

enum { SAMPLES = 20001 };

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double silu(double x) { return x * sigmoid(x); }
static double gelu(double x) { return x * erfc(-x / sqrt(2)) / 2; }
static double gelu_tanh(double x) {
  return x * sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}
static double relu6(double x) { return x < 0 ? 0 : x > 6 ? 6 : x; }

static const struct {
  wk_activation activation;
  double (*reference)(double);
  bool error_is_relative_to_argument;
} functions[] = {
    {{WK_ACTIVATION_CLAMP, 0, 6}, relu6}, {{WK_ACTIVATION_SIGMOID}, sigmoid},
    {{WK_ACTIVATION_SILU}, silu},         {{WK_ACTIVATION_TANH}, tanh},
    {{WK_ACTIVATION_GELU}, gelu, true},   {{WK_ACTIVATION_GELU_TANH}, gelu_tanh, true},
};

static void check_range(float limit) {
  static float x[SAMPLES], y[SAMPLES];
  for (int f = 0; f < WK_COUNT(functions); f++) {
    for (int i = 0; i < SAMPLES; i++) y[i] = x[i] = limit * (float)wk_test_real();
    wk_gemm_kernels()->activate(&functions[f].activation, y, 0, 1, SAMPLES);
    for (int i = 0; i < SAMPLES; i++) {
      double want = functions[f].reference(x[i]);
      double scale = fabs(functions[f].error_is_relative_to_argument ? x[i] : want);
      if (!(fabs(y[i] - want) <= 4 * FLT_EPSILON * scale))
        fail_msg("%s(%.9g) is %.9g, not %.9g", wk_activation_name(functions[f].activation.kind),
                 x[i], y[i], want);
    }
  }
}

static void check_accuracy(void) {
  check_range(1e-20f);
  check_range(1);
  check_range(12);
  check_range(80);
}

static void activations_are_within_four_epsilons(void **state) { wk_test_each_isa(check_accuracy); }

static void check_extremes(void) {
  static const float x[] = {NAN,  INFINITY, -INFINITY, 0,     200,
                            -200, FLT_MAX,  -FLT_MAX,  1e10f, -1e10f};
  for (int f = 0; f < WK_COUNT(functions); f++)
    for (int i = 0; i < WK_COUNT(x); i++) {
      float y = x[i], want = (float)functions[f].reference(x[i]);
      wk_gemm_kernels()->activate(&functions[f].activation, &y, 0, 1, 1);
      if (isnan(want) ? !isnan(y) : y != want)
        fail_msg("%s(%g) is %g, not %g", wk_activation_name(functions[f].activation.kind), x[i], y,
                 want);
    }
}

static void activations_reach_their_limits_and_keep_nan(void **state) {
  wk_test_each_isa(check_extremes);
}

static void check_edges(void) {
  enum { ROWS = 2, STRIDE = 40 };
  for (int columns = 0; columns < STRIDE; columns++) {
    float data[ROWS * STRIDE];
    for (int i = 0; i < ROWS * STRIDE; i++) data[i] = -1;
    wk_gemm_kernels()->activate(&functions[0].activation, data, STRIDE, ROWS, columns);
    for (int i = 0; i < ROWS * STRIDE; i++) assert_true(data[i] == (i % STRIDE < columns ? 0 : -1));
  }
}

static void partial_vectors_leave_their_neighbours_alone(void **state) {
  wk_test_each_isa(check_edges);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(activations_are_within_four_epsilons),
      WK_TEST(activations_reach_their_limits_and_keep_nan),
      WK_TEST(partial_vectors_leave_their_neighbours_alone),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
