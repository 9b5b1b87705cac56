/* Reductions and scans against plain loops. */
#include <math.h>
#include <string.h>

#include "prims/copy.h"
#include "support.h"
#include "variants.h"

#define TENSOR wk_box_tensor
#define INT wk_box_int

static float *floats(wk_tensor *tensor) { return wk_tensor_address(tensor); }

/* `name` of a rank-3 tensor over the dimensions in `mask`, which are kept. */
static wk_tensor *reference(const char *name, wk_tensor *x, int mask) {
  const int64_t *n = x->geo.sizes;
  int64_t kept[3];
  for (int d = 0; d < 3; d++) kept[d] = mask >> d & 1 ? 1 : n[d];
  wk_tensor *result = wk_tensor_empty(WK_FLOAT64, 3, kept);
  bool highest = !strcmp(name, "aten::amax"), lowest = !strcmp(name, "aten::amin");
  wk_tensor_fill(result, wk_box_float(highest ? -INFINITY : lowest ? INFINITY : 0));
  double *all = wk_tensor_address(result),
         share = (double)wk_tensor_numel(result) / (double)wk_tensor_numel(x);
  for (int64_t i = 0; i < wk_tensor_numel(x); i++) {
    double *y =
        &all[(i / n[2] / n[1] % kept[0] * kept[1] + i / n[2] % kept[1]) * kept[2] + i % kept[2]];
    double value = wk_test_at(x, i);
    *y = highest ? fmax(*y, value) : lowest ? fmin(*y, value) : *y + value * share;
  }
  return wk_tensor_cast(result, x->geo.dtype);
}

static wk_box dims_in(int mask) {
  int64_t dims[3];
  int count = 0;
  for (int d = 0; d < 3; d++)
    if (mask >> d & 1) dims[count++] = d;
  return wk_box_ints(count, dims);
}

static void check_every_dimension_and_layout(void) {
  static const int64_t shapes[][3] = {
      {2, 3, 7}, {1, 65, 16}, {3, 17, 33}, {2, 5, 129}, {1, 2, 1030}};
  static const char *const names[] = {"aten::mean.dim", "aten::amax", "aten::amin"};
  for (int s = 0; s < WK_COUNT(shapes); s++) {
    wk_tensor *x = wk_test_random(s == 2 ? WK_FLOAT64 : WK_FLOAT32, 3, shapes[s]);
    wk_tensor *layouts[] = {x, wk_test_laid_out(x, WK_ORDER(0, 2, 1), 0),
                            wk_test_laid_out(x, WK_ORDER(1, 0, 2), 3)};
    for (int mask = 1; mask < 8; mask++) {
      for (int op = 0; op < WK_COUNT(names); op++) {
        wk_tensor *want = reference(names[op], x, mask);
        for (int l = 0; l < WK_COUNT(layouts); l++) {
          wk_box got = WK_CALL(names[op], TENSOR(layouts[l]), dims_in(mask), wk_box_bool(true));
          assert_close(wk_unbox_tensor(got), want, 1e-6);
        }
      }
    }
  }
}

static void any_dimensions_reduce_in_any_layout(void **state) {
  wk_test_each_isa(check_every_dimension_and_layout);
}

static void large_reductions_round_alike_on_any_pool(void **state) {
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(3, 2100, 40));
  for (int mask = 1; mask < 8; mask++)
    assert_close(WK_CALL_ON_POOLS("aten::mean.dim", TENSOR(x), dims_in(mask), wk_box_bool(true)),
                 reference("aten::mean.dim", x, mask), 1e-6);
}

static void check_long_sums(void) {
  wk_tensor *x =
      wk_tensor_fill(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(500000, 2)), wk_box_float(0.1));
  assert_close(wk_unbox_tensor(WK_CALL("aten::sum.dim_IntList", TENSOR(x), WK_NONE)),
               wk_test_tensor(WK_FLOAT32, 0, NULL, WK_VALUES(100000)), 5e-7);
  assert_close(wk_unbox_tensor(WK_CALL("aten::sum.dim_IntList", TENSOR(x), dims_in(1))),
               wk_test_tensor(WK_FLOAT32, WK_SHAPE(2), WK_VALUES(50000, 50000)), 5e-7);
}

static void a_long_sum_loses_no_more_than_a_short_one(void **state) {
  wk_test_each_isa(check_long_sums);
}

static double result_of(const char *name, wk_tensor *x) {
  return wk_test_at(WK_CALL_ON_POOLS(name, TENSOR(x)), 0);
}

/* The index in a vector, which must be the same down each of several columns that repeat it. */
static double index_in(const char *name, wk_tensor *x) {
  double index = result_of(name, x);
  wk_geometry columns = {WK_FLOAT32, 2, .sizes = {x->geo.sizes[0], 3}, .strides = {1, 0}};
  wk_tensor *repeated = wk_tensor_contiguous(wk_tensor_view(x, &columns));
  assert_close(WK_CALL_ON_POOLS(name, TENSOR(repeated), INT(0)),
               wk_test_tensor(WK_INT64, WK_SHAPE(3), WK_VALUES(index, index, index)), 0);
  return index;
}

static void check_ties_and_nan(void) {
  static const int64_t lengths[] = {5, 37, 1500, 100000};
  for (int i = 0; i < WK_COUNT(lengths); i++) {
    int64_t n = lengths[i];
    wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(n));
    floats(x)[n / 2] = floats(x)[n - 1] = 2;
    floats(x)[1] = floats(x)[n - 2] = -2;
    assert_int_equal(index_in("aten::argmax", x), n / 2);
    assert_int_equal(index_in("aten::argmin", x), 1);
    floats(x)[n - 2] = floats(x)[n - 1] = NAN;
    assert_int_equal(index_in("aten::argmax", x), n - 2);
    assert_int_equal(index_in("aten::argmin", x), n - 2);
    assert_true(isnan(result_of("aten::amax", x)) && isnan(result_of("aten::amin", x)));
    assert_int_equal(index_in("aten::argmax", wk_tensor_fill(x, wk_box_float(-INFINITY))), 0);
  }
}

static void the_first_extreme_wins_and_nan_beats_all(void **state) {
  wk_test_each_isa(check_ties_and_nan);
}

static void a_flat_index_is_row_major_in_any_layout(void **state) {
  wk_tensor *x = wk_test_tensor(WK_INT32, WK_SHAPE(2, 3), WK_VALUES(0, 1, 7, 7, 4, 5));
  assert_int_equal(result_of("aten::argmax", wk_test_laid_out(x, WK_ORDER(1, 0), 0)), 2);
}

static void integers_sum_in_int64_and_wrap(void **state) {
  wk_tensor *bytes = wk_test_tensor(WK_INT8, WK_SHAPE(3), WK_VALUES(100, 100, -1));
  assert_close(wk_unbox_tensor(WK_CALL("aten::sum.dim_IntList", TENSOR(bytes), WK_NONE)),
               wk_test_tensor(WK_INT64, 0, NULL, WK_VALUES(199)), 0);
  wk_tensor *large = wk_test_tensor(WK_INT64, WK_SHAPE(2), WK_VALUES(0x1p62, 2));
  assert_close(wk_unbox_tensor(WK_CALL("aten::prod.dim_int", TENSOR(large), INT(0))),
               wk_test_tensor(WK_INT64, 0, NULL, WK_VALUES(-0x1p63)), 0);
}

static void one_element_decides_any_and_all(void **state) {
  wk_tensor *x = wk_tensor_fill(wk_tensor_empty(WK_BOOL, WK_SHAPE(4, 70)), wk_box_bool(false));
  /* All of row 2, one of row 1, and row 3 but one. */
  memset((bool *)x->storage->data + 139, true, 140);
  assert_close(wk_unbox_tensor(WK_CALL("aten::amax", TENSOR(x), dims_in(2))),
               wk_test_tensor(WK_BOOL, WK_SHAPE(4), WK_VALUES(0, 1, 1, 1)), 0);
  assert_close(wk_unbox_tensor(WK_CALL("aten::amin", TENSOR(x), dims_in(2))),
               wk_test_tensor(WK_BOOL, WK_SHAPE(4), WK_VALUES(0, 0, 1, 0)), 0);
}

static void an_empty_reduction_gives_its_identity_or_fails(void **state) {
  wk_box empty = TENSOR(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(0, 2)));
  assert_close(wk_unbox_tensor(WK_CALL("aten::prod.dim_int", empty, INT(0))),
               wk_test_tensor(WK_FLOAT32, WK_SHAPE(2), WK_VALUES(1, 1)), 0);
  assert_close(wk_unbox_tensor(WK_CALL("aten::mean.dim", empty, dims_in(1))),
               wk_test_tensor(WK_FLOAT32, WK_SHAPE(2), WK_VALUES(NAN, NAN)), 0);
  assert_close(wk_unbox_tensor(WK_CALL("aten::amax", empty, dims_in(2))),
               wk_tensor_empty(WK_FLOAT32, WK_SHAPE(0)), 0);
  WK_CALL("aten::amax", empty, dims_in(1));
  assert_failed_with("non-zero size");
}

static void bad_arguments_are_named(void **state) {
  wk_box x = TENSOR(wk_test_random(WK_INT64, WK_SHAPE(2, 2)));
  WK_CALL("aten::sum.dim_IntList", x, wk_box_ints(WK_SHAPE(1, -1)));
  assert_failed_with("dimension 1 appears more than once");
  WK_CALL("aten::mean.dim", x, WK_NONE);
  assert_failed_with("int64");
}

static void cumsum_runs_along_any_dimension(void **state) {
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(3, 300, 131));
  for (int dim = 0; dim < 3; dim++) {
    wk_tensor *want = wk_tensor_cast(x, WK_FLOAT64);
    double *sums = wk_tensor_address(want);
    int64_t stride = x->geo.strides[dim];
    for (int64_t i = 0; i < wk_tensor_numel(x); i++)
      if (i / stride % x->geo.sizes[dim] > 0) sums[i] += sums[i - stride];
    wk_tensor *strided = wk_test_laid_out(x, WK_ORDER(2, 0, 1), 1);
    assert_close(WK_CALL_ON_POOLS("aten::cumsum", TENSOR(strided), INT(dim)),
                 wk_tensor_cast(want, WK_FLOAT32), 1e-7);
  }
}

static void cummax_points_at_the_last_of_equal_values(void **state) {
  wk_tensor *x =
      wk_test_tensor(WK_FLOAT32, WK_SHAPE(7), WK_VALUES(-INFINITY, 3, 1, 3, NAN, 9, NAN));
  wk_box got = WK_CALL("aten::cummax", TENSOR(x), INT(0));
  assert_succeeded();
  assert_close(
      got.list->at[0].tensor,
      wk_test_tensor(WK_FLOAT32, WK_SHAPE(7), WK_VALUES(-INFINITY, 3, 3, 3, NAN, NAN, NAN)), 0);
  assert_close(got.list->at[1].tensor,
               wk_test_tensor(WK_INT64, WK_SHAPE(7), WK_VALUES(0, 1, 1, 3, 4, 4, 6)), 0);
}

static void logcumsumexp_survives_infinities(void **state) {
  wk_tensor *x =
      wk_test_tensor(WK_FLOAT64, WK_SHAPE(5), WK_VALUES(-INFINITY, 1000, 1000, INFINITY, INFINITY));
  assert_close(wk_unbox_tensor(WK_CALL("aten::logcumsumexp", TENSOR(x), INT(0))),
               wk_test_tensor(WK_FLOAT64, WK_SHAPE(5),
                              WK_VALUES(-INFINITY, 1000, 1000 + log(2), INFINITY, INFINITY)),
               1e-15);
}

static void reduce_and_scan(void *x) {
  WK_CALL("aten::sum.dim_IntList", TENSOR(x), WK_NONE);
  WK_CALL("aten::cummin", TENSOR(x), INT(0));
}

static void a_failed_allocation_leaks_nothing(void **state) {
  wk_test_each_allocation_failure(reduce_and_scan, wk_test_random(WK_FLOAT16, WK_SHAPE(3, 4)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(any_dimensions_reduce_in_any_layout),
      WK_TEST(large_reductions_round_alike_on_any_pool),
      WK_TEST(a_long_sum_loses_no_more_than_a_short_one),
      WK_TEST(the_first_extreme_wins_and_nan_beats_all),
      WK_TEST(a_flat_index_is_row_major_in_any_layout),
      WK_TEST(integers_sum_in_int64_and_wrap),
      WK_TEST(one_element_decides_any_and_all),
      WK_TEST(an_empty_reduction_gives_its_identity_or_fails),
      WK_TEST(bad_arguments_are_named),
      WK_TEST(cumsum_runs_along_any_dimension),
      WK_TEST(cummax_points_at_the_last_of_equal_values),
      WK_TEST(logcumsumexp_survives_infinities),
      WK_TEST(a_failed_allocation_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
