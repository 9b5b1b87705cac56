/* The softmax kernel against a plain loop. */
#include "prims/softmax.h"

#include <math.h>

#include "prims/copy.h"
#include "support.h"
#include "variants.h"

static const char *const names[] = {[WK_SOFTMAX_PLAIN] = "aten::softmax.int",
                                    [WK_SOFTMAX_SAFE] = "aten::_safe_softmax",
                                    [WK_SOFTMAX_LOG] = "aten::log_softmax.int"};

static wk_tensor *reference(wk_softmax_kind kind, wk_tensor *x, int dim) {
  wk_tensor *result = wk_tensor_cast(x, WK_FLOAT64);
  int64_t length = x->geo.sizes[dim], stride = x->geo.strides[dim];
  for (int64_t first = 0; first < wk_tensor_numel(x); first++) {
    if (first / stride % length != 0) continue;
    double *y = (double *)wk_tensor_address(result) + first, peak = -INFINITY, sum = 0;
    bool hidden = kind == WK_SOFTMAX_SAFE;
    for (int64_t i = 0; i < length; i++) peak = fmax(peak, y[i * stride]);
    for (int64_t i = 0; i < length; i++) hidden &= y[i * stride] == -INFINITY;
    for (int64_t i = 0; i < length; i++) sum += exp(y[i * stride] - peak);
    for (int64_t i = 0; i < length; i++) {
      double logarithm = y[i * stride] - peak - log(sum);
      y[i * stride] = kind == WK_SOFTMAX_LOG ? logarithm : hidden ? 0 : exp(logarithm);
    }
  }
  return wk_tensor_cast(result, x->geo.dtype);
}

static void check_all_forms(wk_tensor *x, double tolerance) {
  wk_tensor *layouts[] = {x, wk_test_laid_out(x, WK_ORDER(1, 0), 2)};
  for (int kind = 0; kind < WK_COUNT(names); kind++) {
    for (int dim = 0; dim < 2; dim++) {
      for (int l = 0; l < WK_COUNT(layouts); l++) {
        wk_tensor *got = WK_CALL_ON_POOLS(names[kind], wk_box_tensor(layouts[l]), wk_box_int(dim));
        assert_close(got, reference(kind, x, dim), tolerance);
        assert_true(wk_geometry_is_contiguous(&got->geo));
      }
    }
  }
}

static void check_sizes(void) {
  static const int64_t shapes[][2] = {{1, 1}, {3, 7}, {8, 16}, {17, 33}, {65, 130}, {5, 2100}};
  for (int s = 0; s < WK_COUNT(shapes); s++) {
    wk_tensor *x = wk_test_random(WK_FLOAT32, 2, shapes[s]);
    float *values = wk_tensor_address(x);
    for (int64_t i = 0; i < wk_tensor_numel(x); i++) values[i] = values[i] * 8 + 500;
    check_all_forms(x, 1e-6);
  }
}

static void rows_and_columns_match_at_each_vector_edge(void **state) {
  wk_test_each_isa(check_sizes);
}

static void check_special_values(void) {
  const double hide = -INFINITY;
  check_all_forms(wk_test_tensor(WK_FLOAT32, WK_SHAPE(5, 3),
                                 WK_VALUES(hide, hide, hide, hide, 1, 2, hide, NAN, hide, hide, 0,
                                           INFINITY, hide, -3e38, -3e38)),
                  1e-6);
}

static void infinities_and_nan_spread_as_in_the_formula(void **state) {
  wk_test_each_isa(check_special_values);
}

static void half_precision_rounds_once(void **state) {
  check_all_forms(wk_test_random(WK_FLOAT16, WK_SHAPE(9, 20)), 1e-3);
}

static void integers_are_refused(void **state) {
  WK_CALL(names[0], wk_box_tensor(wk_test_random(WK_INT64, WK_SHAPE(3))), wk_box_int(0));
  assert_failed_with("int64");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(rows_and_columns_match_at_each_vector_edge),
      WK_TEST(infinities_and_nan_spread_as_in_the_formula),
      WK_TEST(half_precision_rounds_once),
      WK_TEST(integers_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
