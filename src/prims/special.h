/* Special functions that the C library lacks, in double precision. At poles and outside their
 * domains they give what PyTorch gives. */
#pragma once

/* Python's a % b, which is exact and has the divisor's sign, and the a // b that goes with it. */
double wk_floor_remainder(double a, double b);
double wk_floor_quotient(double a, double b);

double wk_log_gamma(double x);
double wk_digamma(double x);
double wk_hurwitz_zeta(double s, double q);

/* The regularised integrals below and above `x`, each accurate even when it is tiny. */
typedef struct wk_gamma_parts {
  double lower, upper;
} wk_gamma_parts;
wk_gamma_parts wk_incomplete_gamma(double a, double x);

double wk_erfinv(double y);
/* exp(x * x) * erfc(x) */
double wk_erfcx(double x);
double wk_normal_quantile(double p);

/* exp(-|x|) I(x), for the orders 0 and 1; and exp(x) K(x), for orders from 0 to 1. */
double wk_scaled_bessel_i(int order, double x);
double wk_scaled_bessel_k(double order, double x);
double wk_airy_ai(double x);

/* Orthogonal polynomials. The degree is truncated, and gives 0 if negative or beyond int64. */
/* The four kinds differ only in their polynomial of degree 1, whose value is `first`. */
double wk_chebyshev(double x, double degree, double first);
/* `scale` is 2 for the physicists' and 1 for the probabilists'. */
double wk_hermite(double x, double degree, double scale);
double wk_laguerre(double x, double degree);
double wk_legendre(double x, double degree);
