/* The layer, RMS and group normalization kernels against a plain loop. */
#include <math.h>

#include "prims/copy.h"
#include "support.h"
#include "variants.h"

#define EPSILON 1e-5

typedef struct recipe {
  int64_t length; /* adjacent elements that are normalized together */
  int64_t repeat; /* adjacent elements that share a weight */
  bool centered;
  wk_tensor *weight, *bias;
} recipe;

static double parameter_at(wk_tensor *parameter, int64_t i, double absent) {
  return parameter ? wk_test_at(parameter, i % wk_tensor_numel(parameter)) : absent;
}

static wk_tensor *reference(wk_tensor *x, recipe r) {
  wk_tensor *result = wk_tensor_cast(x, WK_FLOAT64);
  double *y = wk_tensor_address(result);
  for (int64_t first = 0; first < wk_tensor_numel(x); first += r.length) {
    double mean = 0, squares = 0;
    for (int64_t i = first; r.centered && i < first + r.length; i++)
      mean += y[i] / (double)r.length;
    for (int64_t i = first; i < first + r.length; i++) squares += (y[i] - mean) * (y[i] - mean);
    double deviation = sqrt(squares / (double)r.length + EPSILON);
    for (int64_t i = first; i < first + r.length; i++)
      y[i] = (y[i] - mean) / deviation * parameter_at(r.weight, i / r.repeat, 1) +
             parameter_at(r.bias, i / r.repeat, 0);
  }
  return wk_tensor_cast(result, x->geo.dtype);
}

static wk_box optional(wk_tensor *tensor) { return tensor ? wk_box_tensor(tensor) : WK_NONE; }

static wk_tensor *layer_norm(wk_tensor *x, wk_box shape, recipe r) {
  return WK_CALL_ON_POOLS("aten::layer_norm", wk_box_tensor(x), shape, optional(r.weight),
                          optional(r.bias), wk_box_float(EPSILON));
}

static wk_tensor *group_norm(wk_tensor *x, int64_t groups, recipe r) {
  return WK_CALL_ON_POOLS("aten::group_norm", wk_box_tensor(x), wk_box_int(groups),
                          optional(r.weight), optional(r.bias), wk_box_float(EPSILON));
}

static void check_rows(void) {
  static const int64_t lengths[] = {1, 7, 16, 31, 64, 65, 384, 2049, 4500};
  for (int i = 0; i < WK_COUNT(lengths); i++) {
    int64_t n = lengths[i];
    wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3, n));
    wk_tensor *strided = wk_test_laid_out(x, WK_ORDER(1, 0, 2), 3);
    recipe r = {.length = n, .repeat = 1, .centered = true};
    if (i % 4 != 1) r.weight = wk_test_random(WK_FLOAT32, WK_SHAPE(n));
    if (i % 3 != 2) r.bias = wk_test_random(WK_FLOAT32, WK_SHAPE(n));
    wk_box shape = wk_box_ints(WK_SHAPE(n));
    assert_close(layer_norm(strided, shape, r), reference(x, r), 2e-6);
    assert_close(WK_CALL_ON_POOLS("aten::rms_norm", wk_box_tensor(strided), shape,
                                  optional(r.weight), wk_box_float(EPSILON)),
                 reference(x, (recipe){.length = n, .repeat = 1, .weight = r.weight}), 2e-6);
  }
}

static void rows_match_at_each_vector_edge(void **state) { wk_test_each_isa(check_rows); }

static void several_dimensions_normalize_as_one(void **state) {
  wk_tensor *x = wk_test_random(WK_BFLOAT16, WK_SHAPE(2, 3, 5));
  recipe r = {15, 1, true, wk_test_random(WK_FLOAT32, WK_SHAPE(3, 5))};
  assert_close(
      layer_norm(wk_test_laid_out(x, WK_ORDER(2, 1, 0), 0), wk_box_ints(WK_SHAPE(3, 5)), r),
      reference(x, r), 8e-3);
}

static void check_groups(void) {
  static const int64_t shapes[][5] = {
      {2, 6, 3, 5, 3}, {1, 17, 4, 4, 17}, {2, 40, 23, 29, 4}, {3, 8, 1, 1, 1}};
  for (int s = 0; s < WK_COUNT(shapes); s++) {
    int64_t channels = shapes[s][1], positions = shapes[s][2] * shapes[s][3], groups = shapes[s][4];
    wk_tensor *x = wk_test_random(WK_FLOAT32, 4, shapes[s]);
    recipe r = {channels / groups * positions, positions, true};
    if (s != 1) r.weight = wk_test_random(WK_FLOAT32, WK_SHAPE(channels));
    if (s != 0) r.bias = wk_test_random(WK_FLOAT32, WK_SHAPE(channels));
    assert_close(group_norm(x, groups, r), reference(x, r), 2e-6);
    wk_tensor *got = group_norm(wk_tensor_channels_last(x), groups, r);
    assert_close(got, reference(x, r), 2e-6);
    assert_true(wk_geometry_is_channels_last(&got->geo));
  }
}

static void groups_match_in_both_layouts(void **state) { wk_test_each_isa(check_groups); }

/* Subtracting the squared mean from the mean square would lose the whole variance here. */
static void a_large_mean_does_not_swamp_the_variance(void **state) {
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(1, 4, 30, 30));
  float *values = wk_tensor_address(x);
  for (int64_t i = 0; i < wk_tensor_numel(x); i++) values[i] += 4000;
  recipe r = {3600, 1, true};
  assert_close(layer_norm(x, wk_box_ints(WK_SHAPE(4, 30, 30)), r), reference(x, r), 1e-3);
  assert_close(group_norm(wk_tensor_channels_last(x), 1, r), reference(x, r), 1e-3);
}

static void clashing_sizes_are_named(void **state) {
  wk_box x = wk_box_tensor(wk_test_random(WK_FLOAT32, WK_SHAPE(2, 6)));
  WK_CALL("aten::layer_norm", x, wk_box_ints(WK_SHAPE(5)));
  assert_failed_with("[5] must be the last one or more sizes of input [2, 6]");
  WK_CALL("aten::layer_norm", x, wk_box_ints(WK_SHAPE(6)), x);
  assert_failed_with("weight of shape [6]");
  WK_CALL("aten::group_norm", x, wk_box_int(4));
  assert_failed_with("4 groups");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(rows_match_at_each_vector_edge), WK_TEST(several_dimensions_normalize_as_one),
      WK_TEST(groups_match_in_both_layouts),   WK_TEST(a_large_mean_does_not_swamp_the_variance),
      WK_TEST(clashing_sizes_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
