/* Special functions against identities that tie them to the C library, on both sides of each point
 * where their method changes. */
#include <math.h>

#include "support.h"

#include "prims/special.h"

#define assert_near(got, want, tolerance)                                                          \
  assert_true(fabs((got) - (want)) <= (tolerance)*fabs(want))

static void digamma_and_zeta_take_their_known_values(void **state) {
  (void)state;
  const double euler = 0.5772156649015329;
  assert_near(wk_digamma(1), -euler, 1e-14);
  assert_near(wk_digamma(-0.5), 2 - euler - 2 * M_LN2, 1e-12);
  assert_near(wk_digamma(12.5), wk_digamma(11.5) + 1 / 11.5, 1e-14);
  assert_near(wk_hurwitz_zeta(2, 1), M_PI * M_PI / 6, 1e-14);
  assert_near(wk_hurwitz_zeta(3, -2.25), wk_hurwitz_zeta(3, -1.25) + pow(-2.25, -3), 1e-14);
  assert_near(wk_hurwitz_zeta(2, -1e15 + 0.5), M_PI * M_PI, 1e-14);
}

static void inverses_undo_the_error_functions(void **state) {
  (void)state;
  for (double x = 1e-9; x < 2; x *= 1.3) assert_near(wk_erfinv(erf(-x)), -x, 1e-13);
  for (double x = 0.1; x < 37; x *= 1.2)
    assert_near(wk_normal_quantile(erfc(x * M_SQRT1_2) / 2), -x, 1e-13);
  for (double x = 11; x < 25; x++) assert_near(wk_erfcx(x), exp(x * x) * erfc(x), 1e-13);
}

static void incomplete_gamma_holds_for_all_sizes(void **state) {
  (void)state;
  for (double x = 1e-3; x < 500; x *= 1.7) {
    assert_near(wk_incomplete_gamma(0.5, x).lower, erf(sqrt(x)), 1e-12);
    assert_near(wk_incomplete_gamma(2, x).upper, (1 + x) * exp(-x), 1e-12);
  }
  for (double x = 0.997e6; x < 1.003e6; x += 250)
    assert_near(wk_incomplete_gamma(nextafter(1e6, 2e6), x).upper,
                wk_incomplete_gamma(1e6, x).upper, 1e-5);
  assert_near(wk_incomplete_gamma(1e300, 1e300).lower, 0.5, 1e-15);
}

static void modified_bessel_functions_satisfy_their_wronskian(void **state) {
  (void)state;
  for (double x = 1e-8; x < 1e9; x *= 1.5) {
    double sum = wk_scaled_bessel_i(0, x) * wk_scaled_bessel_k(1, x) +
                 wk_scaled_bessel_i(1, x) * wk_scaled_bessel_k(0, x);
    assert_near(sum, 1 / x, 1e-13);
  }
}

static void airy_is_continuous_where_its_method_changes(void **state) {
  (void)state;
  assert_near(wk_airy_ai(1), wk_airy_ai(nextafter(1, 0)), 1e-13);
  assert_near(wk_airy_ai(-7), wk_airy_ai(nextafter(-7, 0)), 1e-10);
}

static void polynomials_match_their_explicit_forms(void **state) {
  (void)state;
  const double x = 0.3;
  assert_near(wk_hermite(x, 3, 2), 8 * x * x * x - 12 * x, 1e-15);
  assert_near(wk_legendre(x, 3.9), (5 * x * x * x - 3 * x) / 2, 1e-15);
  assert_near(wk_laguerre(x, 2), (x * x - 4 * x + 2) / 2, 1e-15);
  assert_near(wk_chebyshev(x, 9, 2 * x),
              2 * x * wk_chebyshev(x, 8, 2 * x) - wk_chebyshev(x, 7, 2 * x), 1e-12);
  assert_true(wk_chebyshev(-1, 11, -3) == -23 && wk_chebyshev(x, -1, x) == 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(digamma_and_zeta_take_their_known_values),
      WK_TEST(inverses_undo_the_error_functions),
      WK_TEST(incomplete_gamma_holds_for_all_sizes),
      WK_TEST(modified_bessel_functions_satisfy_their_wronskian),
      WK_TEST(airy_is_continuous_where_its_method_changes),
      WK_TEST(polynomials_match_their_explicit_forms),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
