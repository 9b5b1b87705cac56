/* Elementwise functions of float64 and complex128. Narrower dtypes with no row of their own are
 * computed here too, and rounded once. */
#include "prims/math_rows.h"

#include <math.h>

#include "base/complex.h"
#include "prims/special.h"

static double scale_by_power_of_two(double a, double exponent) {
  const double beyond_any_range = 4096;
  return ldexp(a, (int)fmax(-beyond_any_range, fmin(exponent, beyond_any_range)));
}

static double gelu_tanh(double a) {
  return 0.5 * a * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (a + 0.044715 * a * a * a)));
}

#define REAL_UNARY(name, formula) WK_UNARY_ROW(name, double, double, formula)
#define REAL_BINARY(name, formula) WK_BINARY_ROW(name, double, double, formula)

REAL_BINARY(pow_f64, pow(a, b))
REAL_BINARY(div_floor_f64, wk_floor_quotient(a, b))
REAL_BINARY(fmod_f64, fmod(a, b))
REAL_BINARY(remainder_f64, wk_floor_remainder(a, b))
REAL_BINARY(ldexp_f64, scale_by_power_of_two(a, b))
REAL_BINARY(atan2_f64, atan2(a, b))
REAL_BINARY(hypot_f64, hypot(a, b))
REAL_UNARY(floor_f64, floor(a))
REAL_UNARY(ceil_f64, ceil(a))
REAL_UNARY(trunc_f64, trunc(a))
REAL_UNARY(round_f64, nearbyint(a))
REAL_UNARY(logb_f64, logb(a))
REAL_UNARY(exp_f64, exp(a))
REAL_UNARY(exp2_f64, exp2(a))
REAL_UNARY(expm1_f64, expm1(a))
REAL_UNARY(log_f64, log(a))
REAL_UNARY(log2_f64, log2(a))
REAL_UNARY(log10_f64, log10(a))
REAL_UNARY(log1p_f64, log1p(a))
REAL_UNARY(sin_f64, sin(a))
REAL_UNARY(cos_f64, cos(a))
REAL_UNARY(tan_f64, tan(a))
REAL_UNARY(asin_f64, asin(a))
REAL_UNARY(acos_f64, acos(a))
REAL_UNARY(atan_f64, atan(a))
REAL_UNARY(sinh_f64, sinh(a))
REAL_UNARY(cosh_f64, cosh(a))
REAL_UNARY(tanh_f64, tanh(a))
REAL_UNARY(asinh_f64, asinh(a))
REAL_UNARY(acosh_f64, acosh(a))
REAL_UNARY(atanh_f64, atanh(a))
REAL_UNARY(erf_f64, erf(a))
REAL_UNARY(erfc_f64, erfc(a))
REAL_UNARY(lgamma_f64, wk_log_gamma(a))
REAL_UNARY(sigmoid_f64, 1 / (1 + exp(-a)))
REAL_UNARY(silu_f64, a / (1 + exp(-a)))
REAL_UNARY(gelu_f64, 0.5 * a * erfc(-M_SQRT1_2 * a))
REAL_UNARY(gelu_tanh_f64, gelu_tanh(a))
REAL_UNARY(digamma_f64, wk_digamma(a))
REAL_UNARY(erfinv_f64, wk_erfinv(a))
REAL_UNARY(erfcx_f64, wk_erfcx(a))
REAL_UNARY(ndtri_f64, wk_normal_quantile(a))
REAL_BINARY(zeta_f64, wk_hurwitz_zeta(a, b))
REAL_BINARY(igamma_f64, wk_incomplete_gamma(a, b).lower)
REAL_BINARY(igammac_f64, wk_incomplete_gamma(a, b).upper)
REAL_UNARY(j0_f64, isinf(a) ? NAN : j0(a))
REAL_UNARY(j1_f64, isinf(a) ? NAN : j1(a))
REAL_UNARY(y0_f64, isinf(a) ? NAN : y0(a))
REAL_UNARY(y1_f64, isinf(a) ? NAN : y1(a))
REAL_UNARY(i0e_f64, wk_scaled_bessel_i(0, a))
REAL_UNARY(i1e_f64, wk_scaled_bessel_i(1, a))
REAL_UNARY(k0e_f64, wk_scaled_bessel_k(0, a))
REAL_UNARY(k1e_f64, wk_scaled_bessel_k(1, a))
REAL_UNARY(airy_ai_f64, wk_airy_ai(a))
REAL_BINARY(chebyshev_t_f64, wk_chebyshev(a, b, a))
REAL_BINARY(chebyshev_u_f64, wk_chebyshev(a, b, 2 * a))
REAL_BINARY(chebyshev_v_f64, wk_chebyshev(a, b, 2 * a - 1))
REAL_BINARY(chebyshev_w_f64, wk_chebyshev(a, b, 2 * a + 1))
REAL_BINARY(hermite_h_f64, wk_hermite(a, b, 2))
REAL_BINARY(hermite_he_f64, wk_hermite(a, b, 1))
REAL_BINARY(laguerre_f64, wk_laguerre(a, b))
REAL_BINARY(legendre_f64, wk_legendre(a, b))

wk_row_fn *const wk_float64_math_rows[WK_OPCODE_COUNT] = {
    [WK_OPCODE_POW] = pow_f64,
    [WK_OPCODE_DIV_FLOOR] = div_floor_f64,
    [WK_OPCODE_FMOD] = fmod_f64,
    [WK_OPCODE_REMAINDER] = remainder_f64,
    [WK_OPCODE_LDEXP] = ldexp_f64,
    [WK_OPCODE_ATAN2] = atan2_f64,
    [WK_OPCODE_HYPOT] = hypot_f64,
    [WK_OPCODE_FLOOR] = floor_f64,
    [WK_OPCODE_CEIL] = ceil_f64,
    [WK_OPCODE_TRUNC] = trunc_f64,
    [WK_OPCODE_ROUND] = round_f64,
    [WK_OPCODE_LOGB] = logb_f64,
    [WK_OPCODE_EXP] = exp_f64,
    [WK_OPCODE_EXP2] = exp2_f64,
    [WK_OPCODE_EXPM1] = expm1_f64,
    [WK_OPCODE_LOG] = log_f64,
    [WK_OPCODE_LOG2] = log2_f64,
    [WK_OPCODE_LOG10] = log10_f64,
    [WK_OPCODE_LOG1P] = log1p_f64,
    [WK_OPCODE_SIN] = sin_f64,
    [WK_OPCODE_COS] = cos_f64,
    [WK_OPCODE_TAN] = tan_f64,
    [WK_OPCODE_ASIN] = asin_f64,
    [WK_OPCODE_ACOS] = acos_f64,
    [WK_OPCODE_ATAN] = atan_f64,
    [WK_OPCODE_SINH] = sinh_f64,
    [WK_OPCODE_COSH] = cosh_f64,
    [WK_OPCODE_TANH] = tanh_f64,
    [WK_OPCODE_ASINH] = asinh_f64,
    [WK_OPCODE_ACOSH] = acosh_f64,
    [WK_OPCODE_ATANH] = atanh_f64,
    [WK_OPCODE_ERF] = erf_f64,
    [WK_OPCODE_ERFC] = erfc_f64,
    [WK_OPCODE_LGAMMA] = lgamma_f64,
    [WK_OPCODE_SIGMOID] = sigmoid_f64,
    [WK_OPCODE_SILU] = silu_f64,
    [WK_OPCODE_GELU] = gelu_f64,
    [WK_OPCODE_GELU_TANH] = gelu_tanh_f64,
    [WK_OPCODE_DIGAMMA] = digamma_f64,
    [WK_OPCODE_ERFINV] = erfinv_f64,
    [WK_OPCODE_ERFCX] = erfcx_f64,
    [WK_OPCODE_NDTRI] = ndtri_f64,
    [WK_OPCODE_ZETA] = zeta_f64,
    [WK_OPCODE_IGAMMA] = igamma_f64,
    [WK_OPCODE_IGAMMAC] = igammac_f64,
    [WK_OPCODE_J0] = j0_f64,
    [WK_OPCODE_J1] = j1_f64,
    [WK_OPCODE_Y0] = y0_f64,
    [WK_OPCODE_Y1] = y1_f64,
    [WK_OPCODE_I0E] = i0e_f64,
    [WK_OPCODE_I1E] = i1e_f64,
    [WK_OPCODE_K0E] = k0e_f64,
    [WK_OPCODE_K1E] = k1e_f64,
    [WK_OPCODE_AIRY_AI] = airy_ai_f64,
    [WK_OPCODE_CHEBYSHEV_T] = chebyshev_t_f64,
    [WK_OPCODE_CHEBYSHEV_U] = chebyshev_u_f64,
    [WK_OPCODE_CHEBYSHEV_V] = chebyshev_v_f64,
    [WK_OPCODE_CHEBYSHEV_W] = chebyshev_w_f64,
    [WK_OPCODE_HERMITE_H] = hermite_h_f64,
    [WK_OPCODE_HERMITE_HE] = hermite_he_f64,
    [WK_OPCODE_LAGUERRE] = laguerre_f64,
    [WK_OPCODE_LEGENDRE] = legendre_f64,

};

typedef double complex c128;

/* C's own product recovers infinities from NaN, slowly; PyTorch's does not. */
static c128 multiply(c128 a, c128 b) {
  return CMPLX(creal(a) * creal(b) - cimag(a) * cimag(b),
               creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* Both keep their precision near zero. */
static c128 complex_expm1(c128 a) {
  double half_sine = sin(cimag(a) / 2);
  return CMPLX(expm1(creal(a)) * cos(cimag(a)) - 2 * half_sine * half_sine,
               exp(creal(a)) * sin(cimag(a)));
}

static c128 complex_log1p(c128 a) {
  double x = creal(a), y = cimag(a);
  return cabs(a) < 0.5 ? CMPLX(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x)) : clog(1 + a);
}

#define COMPLEX_UNARY(name, formula) WK_UNARY_ROW(name, c128, c128, formula)
#define COMPLEX_BINARY(name, formula) WK_BINARY_ROW(name, c128, c128, formula)

WK_BINARY_ROW(eq_c128, uint8_t, c128, a == b)
WK_BINARY_ROW(ne_c128, uint8_t, c128, a != b)
WK_WHERE_ROW(where_c128, c128)
COMPLEX_BINARY(add_c128, a + b)
COMPLEX_BINARY(sub_c128, a - b)
COMPLEX_BINARY(mul_c128, multiply(a, b))
COMPLEX_BINARY(div_c128, a / b)
COMPLEX_BINARY(pow_c128, b == 0 ? 1 : cpow(a, b))
COMPLEX_UNARY(neg_c128, -a)
COMPLEX_UNARY(sign_c128, a == 0 ? 0 : a / cabs(a))
COMPLEX_UNARY(sqrt_c128, csqrt(a))
COMPLEX_UNARY(rsqrt_c128, 1 / csqrt(a))
COMPLEX_UNARY(exp_c128, cexp(a))
COMPLEX_UNARY(exp2_c128, cexp(M_LN2 *a))
COMPLEX_UNARY(expm1_c128, complex_expm1(a))
COMPLEX_UNARY(log_c128, clog(a))
COMPLEX_UNARY(log2_c128, clog(a) / M_LN2)
COMPLEX_UNARY(log10_c128, clog(a) / M_LN10)
COMPLEX_UNARY(log1p_c128, complex_log1p(a))
COMPLEX_UNARY(sin_c128, csin(a))
COMPLEX_UNARY(cos_c128, ccos(a))
COMPLEX_UNARY(tan_c128, ctan(a))
COMPLEX_UNARY(asin_c128, casin(a))
COMPLEX_UNARY(acos_c128, cacos(a))
COMPLEX_UNARY(atan_c128, catan(a))
COMPLEX_UNARY(sinh_c128, csinh(a))
COMPLEX_UNARY(cosh_c128, ccosh(a))
COMPLEX_UNARY(tanh_c128, ctanh(a))
COMPLEX_UNARY(asinh_c128, casinh(a))
COMPLEX_UNARY(acosh_c128, cacosh(a))
COMPLEX_UNARY(atanh_c128, catanh(a))
COMPLEX_UNARY(sigmoid_c128, 1 / (1 + cexp(-a)))
COMPLEX_UNARY(silu_c128, a / (1 + cexp(-a)))

wk_row_fn *const wk_complex128_math_rows[WK_OPCODE_COUNT] = {
    [WK_OPCODE_EQ] = eq_c128,       [WK_OPCODE_NE] = ne_c128,
    [WK_OPCODE_WHERE] = where_c128, [WK_OPCODE_ADD] = add_c128,
    [WK_OPCODE_SUB] = sub_c128,     [WK_OPCODE_MUL] = mul_c128,
    [WK_OPCODE_DIV] = div_c128,     [WK_OPCODE_POW] = pow_c128,
    [WK_OPCODE_NEG] = neg_c128,     [WK_OPCODE_SIGN] = sign_c128,
    [WK_OPCODE_SQRT] = sqrt_c128,   [WK_OPCODE_RSQRT] = rsqrt_c128,
    [WK_OPCODE_EXP] = exp_c128,     [WK_OPCODE_EXP2] = exp2_c128,
    [WK_OPCODE_EXPM1] = expm1_c128, [WK_OPCODE_LOG] = log_c128,
    [WK_OPCODE_LOG2] = log2_c128,   [WK_OPCODE_LOG10] = log10_c128,
    [WK_OPCODE_LOG1P] = log1p_c128, [WK_OPCODE_SIN] = sin_c128,
    [WK_OPCODE_COS] = cos_c128,     [WK_OPCODE_TAN] = tan_c128,
    [WK_OPCODE_ASIN] = asin_c128,   [WK_OPCODE_ACOS] = acos_c128,
    [WK_OPCODE_ATAN] = atan_c128,   [WK_OPCODE_SINH] = sinh_c128,
    [WK_OPCODE_COSH] = cosh_c128,   [WK_OPCODE_TANH] = tanh_c128,
    [WK_OPCODE_ASINH] = asinh_c128, [WK_OPCODE_ACOSH] = acosh_c128,
    [WK_OPCODE_ATANH] = atanh_c128, [WK_OPCODE_SIGMOID] = sigmoid_c128,
    [WK_OPCODE_SILU] = silu_c128,

};
