/* The Fourier kernel against the definition, for every radix and for part-filled vectors. */
#include <math.h>

#include "base/complex.h"
#include "dispatch/context.h"
#include "support.h"

enum { LONGEST = 400, MOST_LINES = 23 };

static const int64_t lengths[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 22, 25, 30, 49, 64, 122, LONGEST};

static double complex root(int64_t power, int64_t length) {
  return cexp(-2 * M_PI * I * (double)(power % length) / (double)length);
}

static wk_box as_complex(wk_tensor *pairs) {
  return WK_CALL("aten::view_as_complex", wk_box_tensor(pairs));
}

static wk_box roots_of(wk_dtype dtype, int64_t length) {
  double complex roots[LONGEST];
  for (int64_t k = 0; k < length; k++) roots[k] = root(k, length);
  return as_complex(wk_test_tensor(dtype, WK_SHAPE(length, 2), (const double *)roots));
}

/* Transforms the columns of a [length, lines] tensor. */
static void check_transform(wk_dtype dtype, int64_t length, int64_t lines, bool real,
                            bool inverse) {
  static double complex signal[LONGEST * MOST_LINES], want[LONGEST * MOST_LINES];
  double complex roots[LONGEST];
  wk_tensor *pairs = wk_test_random(dtype, WK_SHAPE(length, lines, 2));
  for (int64_t i = 0; i < length * lines; i++)
    signal[i] = CMPLX(wk_test_at(pairs, 2 * i), real ? 0 : wk_test_at(pairs, 2 * i + 1));
  for (int64_t k = 0; k < length; k++) roots[k] = inverse ? conj(root(k, length)) : root(k, length);
  int64_t bins = real ? length / 2 + 1 : length;
  double scale = 1 / sqrt((double)length);
  for (int64_t i = 0; i < bins * lines; i++) {
    want[i] = 0;
    for (int64_t j = 0; j < length; j++)
      want[i] += scale * signal[j * lines + i % lines] * roots[j * (i / lines) % length];
  }
  wk_box input =
      real ? WK_CALL("aten::select.int", wk_box_tensor(pairs), wk_box_int(2), wk_box_int(0))
           : as_complex(pairs);
  wk_box got = WK_CALL("wick::fft", input, roots_of(dtype, length), wk_box_int(0),
                       wk_box_bool(inverse), wk_box_float(scale));
  assert_close(WK_CALL("aten::view_as_real", got).tensor,
               wk_test_tensor(dtype, WK_SHAPE(bins, lines, 2), (const double *)want),
               dtype == WK_FLOAT32 ? 2e-6 : 1e-13);
}

static void transforms_match_the_definition(void **state) {
  (void)state;
  static const int64_t line_counts[] = {1, 4, 5, MOST_LINES};
  wk_context context = {.pool = wk_pool_start(2)}, *outer = wk_context_swap(&context);
  for (wk_dtype dtype = WK_FLOAT32; dtype <= WK_FLOAT64; dtype++) {
    for (int n = 0; n < WK_COUNT(lengths); n++) {
      for (int c = 0; c < WK_COUNT(line_counts); c++) {
        check_transform(dtype, lengths[n], line_counts[c], false, false);
        check_transform(dtype, lengths[n], line_counts[c], false, true);
        if (lengths[n] % 2 == 0) check_transform(dtype, lengths[n], line_counts[c], true, false);
      }
    }
  }
  wk_context_swap(outer);
  wk_pool_stop(context.pool);
}

static void a_length_with_a_large_prime_factor_is_refused(void **state) {
  (void)state;
  wk_box roots = roots_of(WK_FLOAT32, 67);
  assert_false(WK_CALL("wick::fft_takes_length", wk_box_int(67)).boolean);
  WK_CALL("wick::fft", roots, roots, wk_box_int(0), wk_box_bool(false), wk_box_float(1));
  assert_failed_with("length 67");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(transforms_match_the_definition),
      WK_TEST(a_length_with_a_large_prime_factor_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
