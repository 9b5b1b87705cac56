/* The pooling and resampling primitives. float32 takes the vector loops and float64 the plain ones,
 * so each is the other's reference, and a few results worked out by hand anchor both. */
#include <math.h>

#include "prims/copy.h"
#include "support.h"

#define INTS(...) wk_box_ints(WK_SHAPE(__VA_ARGS__))

static wk_tensor *max_pool(const char *name, wk_tensor *input, int64_t window, int64_t stride,
                           int64_t padding, int64_t dilation, bool ceil_mode) {
  return wk_unbox_tensor(WK_CALL(name, wk_box_tensor(input), INTS(window), INTS(stride),
                                 INTS(padding), INTS(dilation), wk_box_bool(ceil_mode)));
}

static wk_tensor *avg_pool(wk_tensor *input, int64_t window, int64_t stride, int64_t padding,
                           bool counts_padding, wk_box divisor) {
  return wk_unbox_tensor(WK_CALL("wick::avg_pool", wk_box_tensor(input), INTS(window), INTS(stride),
                                 INTS(padding), wk_box_bool(true), wk_box_bool(counts_padding),
                                 divisor));
}

static wk_tensor *adaptive_pool(const char *name, wk_tensor *input, int64_t size) {
  return wk_unbox_tensor(WK_CALL(name, wk_box_tensor(input), INTS(size)));
}

static wk_tensor *resample(wk_tensor *input, int dim, wk_tensor *sources, wk_tensor *weights) {
  return wk_unbox_tensor(WK_CALL("wick::resample", wk_box_tensor(input), wk_box_int(dim),
                                 wk_box_tensor(sources),
                                 weights ? wk_box_tensor(weights) : WK_NONE));
}

#define SIGNAL(dtype, ...)                                                                         \
  wk_test_tensor(dtype, WK_SHAPE(1, 1, WK_COUNT(WK_VALUES(__VA_ARGS__))), WK_VALUES(__VA_ARGS__))

static void maxima_skip_the_padding_and_keep_nan(void **state) {
  (void)state;
  for (wk_dtype dtype = WK_FLOAT16; dtype <= WK_FLOAT64; dtype++) {
    wk_tensor *input = SIGNAL(dtype, -3, -2, -2, NAN, 9, 4);
    assert_close(max_pool("wick::max_pool", input, 3, 2, 1, 1, true),
                 SIGNAL(dtype, -2, NAN, NAN, 4), 0);
    assert_close(max_pool("wick::max_pool_indices", input, 3, 2, 1, 1, true),
                 SIGNAL(WK_INT64, 1, 3, 3, 5), 0);
  }
  assert_close(max_pool("wick::max_pool", SIGNAL(WK_INT8, -5, 7, -1, 2), 2, 1, 1, 2, false),
               SIGNAL(WK_INT8, 7, -1, 7, -1), 0);
}

static void averages_count_what_they_are_told_to(void **state) {
  (void)state;
  wk_tensor *input = SIGNAL(WK_FLOAT32, 3, 6, 9, 12);
  assert_close(avg_pool(input, 3, 2, 1, true, WK_NONE), SIGNAL(WK_FLOAT32, 3, 9, 6), 0);
  assert_close(avg_pool(input, 3, 2, 1, false, WK_NONE), SIGNAL(WK_FLOAT32, 4.5, 9, 12), 0);
  assert_close(avg_pool(wk_tensor_cast(input, WK_INT64), 3, 2, 1, true, wk_box_int(-2)),
               SIGNAL(WK_INT64, -4, -13, -6), 0);
  assert_close(adaptive_pool("wick::adaptive_avg_pool", input, 3),
               SIGNAL(WK_FLOAT32, 4.5, 7.5, 10.5), 0);
}

static void resampling_mixes_the_listed_sources(void **state) {
  (void)state;
  wk_tensor *sources = wk_test_tensor(WK_INT64, WK_SHAPE(3, 2), WK_VALUES(2, 0, -1, 1, -1, -1));
  wk_tensor *weights = wk_test_tensor(WK_FLOAT32, WK_SHAPE(3, 2), WK_VALUES(2, 3, NAN, 4, 5, 6));
  assert_close(resample(SIGNAL(WK_FLOAT32, 1, 10, 100), 2, sources, weights),
               SIGNAL(WK_FLOAT32, 203, 40, 0), 0);
  assert_close(resample(SIGNAL(WK_INT64, 1, 10, 100), -1, sources, NULL),
               SIGNAL(WK_INT64, 101, 10, 0), 0);
}

static void assert_same_when_rounded(wk_tensor *single, wk_tensor *reference) {
  assert_close(single, wk_tensor_cast(reference, WK_FLOAT32), 1e-6);
}

static void check_vector_loops(void) {
  wk_tensor *sources = wk_test_tensor(WK_INT64, WK_SHAPE(3, 2), WK_VALUES(4, 0, -1, 3, -1, -1));
  wk_tensor *weights = wk_test_random(WK_FLOAT32, WK_SHAPE(3, 2));
  for (int64_t channels = 1; channels <= 82; channels++) {
    int rank = 3 + (int)(channels % 3);
    wk_tensor *x = wk_tensor_channels_last(
        wk_test_random(WK_FLOAT32, rank, (const int64_t[]){2, channels, 5, 6, 7}));
    ((float *)wk_tensor_address(x))[wk_test_int(0, wk_tensor_numel(x) - 1)] = NAN;
    wk_tensor *wide = wk_tensor_cast(x, WK_FLOAT64);
    assert_same_when_rounded(max_pool("wick::max_pool", x, 3, 2, 1, 2, true),
                             max_pool("wick::max_pool", wide, 3, 2, 1, 2, true));
    assert_same_when_rounded(avg_pool(x, 3, 2, 1, channels % 2, WK_NONE),
                             avg_pool(wide, 3, 2, 1, channels % 2, WK_NONE));
    assert_same_when_rounded(adaptive_pool("wick::adaptive_max_pool", x, 3),
                             adaptive_pool("wick::adaptive_max_pool", wide, 3));
    assert_same_when_rounded(resample(x, -1, sources, weights),
                             resample(wide, -1, sources, weights));
  }
}

static void vector_loops_match_the_plain_ones(void **state) {
  (void)state;
  wk_test_each_isa(check_vector_loops);
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  wk_tensor *input = SIGNAL(WK_FLOAT32, 1, 2, 3);
  assert_null(max_pool("wick::max_pool", input, 4, 1, 0, 1, false));
  assert_failed_with("kernel_size [4] does not fit the input [1, 1, 3]");
  assert_null(max_pool("wick::max_pool", input, 2, 1, 2, 1, false));
  assert_failed_with("padding [2] must be at most half");
  assert_null(avg_pool(input, 2, 1, 0, true, wk_box_int(0)));
  assert_failed_with("divisor must not be zero");
  assert_null(adaptive_pool("wick::adaptive_avg_pool", input, -1));
  assert_failed_with("output_size must be from 0");
  assert_null(resample(input, 2, wk_test_tensor(WK_INT64, WK_SHAPE(1, 1), WK_VALUES(3)), NULL));
  assert_failed_with("source 3 is out of range");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(maxima_skip_the_padding_and_keep_nan),
      WK_TEST(averages_count_what_they_are_told_to),
      WK_TEST(resampling_mixes_the_listed_sources),
      WK_TEST(vector_loops_match_the_plain_ones),
      WK_TEST(bad_arguments_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
