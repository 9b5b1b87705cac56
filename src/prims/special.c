/* Each function is summed from its defining series, integral or recurrence, which needs no table of
 * fitted coefficients. */
#include "prims/special.h"

#include <float.h>
#include <math.h>

#include "base/common.h"

/* B(2), B(4), ... */
static const double bernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
/* From here, series in those numbers reach full precision. */
enum { ASYMPTOTIC_FROM = 12 };

static bool is_integer(double x) { return x == floor(x); }
static bool still_matters(double term, double sum) { return fabs(term) > DBL_EPSILON * fabs(sum); }

double wk_floor_remainder(double a, double b) {
  double rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* floor(a / b) is one too many when the quotient rounds up to an integer, as 1 / 0.1 does. Taking
 * the exact remainder away first leaves a quotient that is an integer but for rounding. */
double wk_floor_quotient(double a, double b) {
  if (b == 0) return a / b;
  double rest = fmod(a, b);
  double quotient = nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return quotient == 0 ? copysign(0, a / b) : quotient;
}

/* Plain lgamma writes a global. */
double wk_log_gamma(double x) {
  int sign;
  return lgamma_r(x, &sign);
}

double wk_digamma(double x) {
  if (x == 0) return copysign(INFINITY, -x);
  if (x < 0) return is_integer(x) ? NAN : wk_digamma(1 - x) - M_PI / tan(M_PI * (x - round(x)));
  double sum = 0;
  while (x < ASYMPTOTIC_FROM) sum -= 1 / x++;
  double power = 1;
  for (int k = 0; k < WK_COUNT(bernoulli); k++) {
    power /= x * x;
    sum -= bernoulli[k] * power / (2 * k + 2);
  }
  return sum + log(x) - 0.5 / x;
}

/* Some terms as they are, and the rest by the Euler-Maclaurin formula. */
static double zeta_of_positive(double s, double q) {
  double sum = 0;
  for (int k = 0; k < ASYMPTOTIC_FROM; k++) sum += pow(q++, -s);
  double next = pow(q, -s), factor = next * s / (2 * q);
  sum += pow(q, 1 - s) / (s - 1) + next / 2;
  for (int k = 0; k < WK_COUNT(bernoulli) && factor > 0; k++) {
    sum += bernoulli[k] * factor;
    factor *= (s + 2 * k + 1) * (s + 2 * k + 2) / ((2 * k + 3) * (2 * k + 4) * q * q);
  }
  return sum;
}

double wk_hurwitz_zeta(double s, double q) {
  if (s == 1) return INFINITY;
  if (s < 1) return NAN;
  if (!(q <= 0)) return zeta_of_positive(s, q);
  if (is_integer(q)) return INFINITY;
  if (!is_integer(s)) return NAN;
  /* The terms left of zero mirror a difference of two sums to its right. */
  double fraction = q - floor(q);
  double mirrored = zeta_of_positive(s, 1 - fraction) - zeta_of_positive(s, 1 - q);
  return zeta_of_positive(s, fraction) + pow(-1, s) * mirrored;
}

static double gamma_series(double a, double x) {
  double term = 1 / a, sum = term;
  for (int k = 1; still_matters(term, sum); k++) {
    term *= x / (a + k);
    sum += term;
  }
  return sum;
}

/* Legendre's continued fraction, by Lentz's method. For x > a + 1 no denominator vanishes. */
static double gamma_fraction(double a, double x) {
  double b = x + 1 - a, c = INFINITY, d = 1 / b, value = d, change = 0;
  for (int k = 1; fabs(change - 1) > 4 * DBL_EPSILON; k++) {
    double numerator = k * (a - k);
    b += 2;
    d = 1 / (b + numerator * d);
    c = b + numerator / c;
    change = c * d;
    value *= change;
  }
  return value;
}

/* The first term of Temme's uniform expansion, where the two above would take sqrt(a) steps. */
static wk_gamma_parts gamma_of_large(double a, double x) {
  double excess = (x - a) / a;
  bool central = fabs(excess) < 1e-4;
  double eta = central ? excess * (1 - excess / 3 + 7 * excess * excess / 36)
                       : copysign(sqrt(2 * (excess - log1p(excess))), excess);
  double coefficient = central ? -1.0 / 3 + eta / 12 : 1 / excess - 1 / eta;
  double correction = coefficient * exp(-a * eta * eta / 2) / sqrt(2 * M_PI * a);
  double z = eta * sqrt(a / 2);
  return (wk_gamma_parts){erfc(-z) / 2 - correction, erfc(z) / 2 + correction};
}

wk_gamma_parts wk_incomplete_gamma(double a, double x) {
  if (a < 0 || x < 0 || (a == 0 && !(x > 0)) || (isinf(a) && isinf(x)))
    return (wk_gamma_parts){NAN, NAN};
  if (x == 0 || isinf(a)) return (wk_gamma_parts){0, 1};
  if (a == 0 || isinf(x)) return (wk_gamma_parts){1, 0};
  if (a > 1e6) return gamma_of_large(a, x);
  double scale = exp(a * log(x) - x - wk_log_gamma(a));
  if (x <= a + 1) {
    double lower = scale * gamma_series(a, x);
    return (wk_gamma_parts){lower, 1 - lower};
  }
  double upper = scale == 0 ? 0 : scale * gamma_fraction(a, x);
  return (wk_gamma_parts){1 - upper, upper};
}

double wk_erfcx(double x) {
  if (x < 12) return exp(x * x) * erfc(x);
  double term = 1, sum = 1;
  for (int k = 1; still_matters(term, sum); k += 2) {
    term *= -k / (2 * x * x);
    sum += term;
  }
  return sum * (M_2_SQRTPI / 2) / x;
}

/* For 0 < y <= 1/2, by Newton's method on the logarithm of erfc, which is close to a parabola. */
static double inverse_erfc(double y) {
  double target = log(y), x = sqrt(-target);
  for (int i = 0; i < 6; i++) {
    double scaled = wk_erfcx(x);
    x += (log(scaled) - x * x - target) * scaled / M_2_SQRTPI;
  }
  return x;
}

double wk_erfinv(double y) {
  if (!(fabs(y) < 1)) return fabs(y) == 1 ? y * INFINITY : NAN;
  if (fabs(y) >= 0.5) return copysign(inverse_erfc(1 - fabs(y)), y);
  double x = y / M_2_SQRTPI;
  for (int i = 0; i < 4; i++) x -= (erf(x) - y) * exp(x * x) / M_2_SQRTPI;
  return x;
}

double wk_normal_quantile(double p) {
  return M_SQRT2 * (p > 0 && p < 0.25 ? -inverse_erfc(2 * p) : p < 0 ? NAN : wk_erfinv(2 * p - 1));
}

double wk_scaled_bessel_i(int order, double x) {
  double size = fabs(x), sign = order == 1 ? copysign(1, x) : 1, term = 1, sum = 1;
  if (size < 25) {
    for (int k = 1; still_matters(term, sum); k++) {
      term *= x * x / (4 * k * (k + order));
      sum += term;
    }
    return sum * (order == 1 ? x / 2 : 1) * exp(-size);
  }
  for (int k = 1; still_matters(term, sum); k++) {
    term *= ((2 * k - 1) * (2 * k - 1) - 4 * order * order) / (8 * k * size);
    sum += term;
  }
  return sign * sum / (sqrt(2 * M_PI) * sqrt(size));
}

/* The integral of exp(-x (cosh t - 1)) cosh(order t) over t > 0. The integrand dies away so fast
 * that the trapezoid rule converges geometrically. */
double wk_scaled_bessel_k(double order, double x) {
  if (!(x > 0)) return x == 0 ? INFINITY : NAN;
  if (isinf(x)) return 0;
  double step = fmin(0.2, 0.5 / sqrt(x)), term = 1, sum = 0.5;
  for (int k = 1; still_matters(term, sum); k++) {
    double t = k * step, half = sinh(t / 2), decay = -2 * (x * half) * half;
    term = (exp(decay + order * t) + exp(decay - order * t)) / 2;
    sum += term;
  }
  return step * sum;
}

static double airy_near_zero(double x) {
  const double value_at_zero = 0.355028053887817239, slope_at_zero = -0.258819403792806798;
  double even = value_at_zero, odd = slope_at_zero * x, sum = even + odd;
  for (int k = 3; fabs(even) + fabs(odd) > DBL_EPSILON / 16; k += 3) {
    even *= x * x * x / (k * (k - 1));
    odd *= x * x * x / (k * (k + 1));
    sum += even + odd;
  }
  return sum;
}

double wk_airy_ai(double x) {
  if (!isfinite(x)) return NAN;
  if (x > -7 && x < 1) return airy_near_zero(x);
  double size = fabs(x), phase = 2 * size * sqrt(size) / 3;
  if (x > 0) return sqrt(x / 3) / M_PI * exp(-phase) * wk_scaled_bessel_k(1.0 / 3, phase);
  /* The series diverges; at -7 its terms are smallest near the twentieth. */
  double term = 1, sum = 0;
  for (int k = 0; k < 20; k++) {
    sum += term * cos(phase - M_PI_4 - k * M_PI_2);
    term *= (6 * k + 1) * (6 * k + 5) / (72.0 * (k + 1) * phase);
  }
  return sum / sqrt(M_PI * sqrt(size));
}

/* p(k + 1) = ((a + b k) p(k) - (c + d k) p(k - 1)) / (1 + e k), from p(0) = 1, p(1) = first. */
typedef struct recurrence {
  double first, a, b, c, d, e;
} recurrence;

static double recur(recurrence r, double degree) {
  if (!(degree > -1 && degree < 0x1p63)) return 0;
  if (degree < 1) return 1;
  double before = 1, now = r.first;
  for (int64_t k = 1; (double)k + 1 <= degree && !isnan(now); k++) {
    double n = (double)k;
    double next = ((r.a + r.b * n) * now - (r.c + r.d * n) * before) / (1 + r.e * n);
    before = now;
    now = next;
  }
  return now;
}

double wk_chebyshev(double x, double degree, double first) {
  double n = trunc(degree);
  if (!(n > 8 && n < 0x1p63 && fabs(x) <= 1))
    return recur((recurrence){first, .a = 2 * x, .c = 1}, n);
  if (fabs(x) == 1) return pow(x, n) * (1 + n * (x * first - 1));
  double angle = acos(x);
  return cos(n * angle) + (first - x) * sin(n * angle) / sin(angle);
}

double wk_hermite(double x, double degree, double scale) {
  return recur((recurrence){scale * x, .a = scale * x, .d = scale}, degree);
}

double wk_laguerre(double x, double degree) {
  return recur((recurrence){1 - x, .a = 1 - x, .b = 2, .d = 1, .e = 1}, degree);
}

double wk_legendre(double x, double degree) {
  return recur((recurrence){x, .a = x, .b = 2 * x, .d = 1, .e = 1}, degree);
}
