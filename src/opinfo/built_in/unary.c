/* Elementwise operators of one tensor. */
#include "opinfo/built_in/families.h"

static void add_arithmetic(wk_opinfo_db *db) {
  UNARY("abs", NUMBERS, .aliases = "absolute");
  UNARY("neg", NUMBERS, .aliases = "negative");
  UNARY("sgn");
  UNARY("sign", REALS);
  UNARY("reciprocal");
  UNARY("square", NUMBERS);
  UNARY("floor", REAL_NUMBERS);
  UNARY("ceil", REAL_NUMBERS);
  UNARY("trunc", REAL_NUMBERS, .aliases = "fix");
  UNARY("round", REAL_NUMBERS);
  UNARY("frac", FLOATS);
  UNARY("deg2rad", REALS);
  UNARY("nan_to_num", REALS, .extra = "; 1.0, 2.0, -2.0");
  UNARY("clamp", REAL_NUMBERS, .extra = "0, 2; 1; None, 1; 2, 1", .aliases = "clip",
        .errors = "T(3) -> min");
  UNARY("clamp_min", REAL_NUMBERS, .extra = "1");
  UNARY("pow.Tensor_Scalar", NUMBERS, POSITIVE, .extra = "2; 3; 0.5; -1.0; 2.5; -0.5");
  UNARY("angle");
  UNARY("conj_physical", INEXACT);
  UNARY("frexp.Tensor", FLOATS);
  UNARY("wick::logb", FLOATS, NO_GRADIENT);
  UNARY("bitwise_not", BITS);
  UNARY("logical_not", NO_GRADIENT);
  UNARY("isnan", NO_GRADIENT);
  UNARY("isinf", NO_GRADIENT);
  UNARY("isfinite", NO_GRADIENT);
  UNARY("signbit", REALS, NO_GRADIENT);
}

static void add_elementary(wk_opinfo_db *db) {
  UNARY("sqrt");
  UNARY("rsqrt");
  UNARY("exp");
  UNARY("exp2", .aliases = "special_exp2");
  UNARY("expm1", .aliases = "special_expm1");
  UNARY("log", POSITIVE);
  UNARY("log2", POSITIVE);
  UNARY("log10", POSITIVE);
  UNARY("log1p", POSITIVE, .aliases = "special_log1p");
  UNARY("sin");
  UNARY("cos");
  UNARY("tan");
  UNARY("asin", WITHIN_ONE, .aliases = "arcsin");
  UNARY("acos", WITHIN_ONE, .aliases = "arccos");
  UNARY("atan", .aliases = "arctan");
  UNARY("sinh");
  UNARY("cosh");
  UNARY("tanh");
  UNARY("asinh", .aliases = "arcsinh");
  UNARY("acosh", .domain = {1.25, 5}, .aliases = "arccosh");
  UNARY("atanh", WITHIN_ONE, .aliases = "arctanh");
  UNARY(REFERENCE("exp"), FLOATS, SCRIPT(elementwise));
  UNARY(REFERENCE("tanh"), FLOATS, SCRIPT(elementwise));
}

/* The dtypes in which PyTorch has its rarer special functions, and one that promotes. */
#define SPECIAL .dtypes = "int32|float32|float64"

static void add_special(wk_opinfo_db *db) {
  UNARY("erf", REALS, .aliases = "special_erf");
  UNARY("erfc", REALS, .aliases = "special_erfc");
  UNARY("erfinv", REALS, WITHIN_ONE, .aliases = "special_erfinv");
  UNARY("lgamma", REALS, POSITIVE, .aliases = "special_gammaln");
  UNARY("digamma", REALS, POSITIVE, .aliases = "special_digamma special_psi");
  UNARY("logit", FLOATS, .domain = {0.05, 0.95}, .extra = "; 0.125");
  UNARY("sinc", FLOATS);
  UNARY("i0", FLOATS, .aliases = "special_i0");
  UNARY("special_entr", FLOATS, POSITIVE);
  UNARY("special_ndtr", FLOATS);
  UNARY("special_log_ndtr", SPECIAL);
  UNARY("special_erfcx", SPECIAL);
  UNARY("special_ndtri", SPECIAL, .domain = {0.05, 0.95});
  UNARY("special_i0e", SPECIAL);
  UNARY("special_i1e", SPECIAL);
  UNARY("special_airy_ai", SPECIAL, NO_GRADIENT);
  UNARY("special_bessel_j0", SPECIAL, NO_GRADIENT);
  UNARY("special_bessel_j1", SPECIAL, NO_GRADIENT);
  UNARY("special_bessel_y0", SPECIAL, POSITIVE, NO_GRADIENT);
  UNARY("special_bessel_y1", SPECIAL, POSITIVE, NO_GRADIENT);
  UNARY("special_scaled_modified_bessel_k0", SPECIAL, POSITIVE, NO_GRADIENT);
  UNARY("special_scaled_modified_bessel_k1", SPECIAL, POSITIVE, NO_GRADIENT);
  UNARY(REFERENCE("erf"), FLOATS, SCRIPT(elementwise));
}

static void add_activations(wk_opinfo_db *db) {
  UNARY("relu", REAL_NUMBERS);
  UNARY("sigmoid", .aliases = "special_expit");
  UNARY("silu", INEXACT);
  UNARY("gelu", FLOATS, .errors = "T(3), approximate='cubic' -> approximate");
  UNARY("gelu", .variant = "tanh", FLOATS, .extra = "approximate='tanh'");
  UNARY(REFERENCE("sigmoid"), FLOATS, SCRIPT(elementwise));
  UNARY(REFERENCE("silu"), FLOATS, SCRIPT(elementwise));
  UNARY(REFERENCE("gelu"), SCRIPT(elementwise));
  UNARY(REFERENCE("gelu"), .mirrors_variant = "tanh", SCRIPT(elementwise));
  UNARY("relu6", REAL_NUMBERS);
  UNARY("hardtanh", FLOATS, .extra = "; -2, 0.5");
  UNARY("hardsigmoid", FLOATS);
  UNARY("hardswish", FLOATS);
  UNARY("hardshrink", FLOATS);
  UNARY("softshrink", FLOATS);
  UNARY("threshold", REAL_NUMBERS, .extra = "1, 2");
  UNARY("leaky_relu", FLOATS, .extra = "; 0.25");
  UNARY("elu", FLOATS, .extra = "; 0.5, 2, 1.5");
  UNARY("selu", FLOATS);
  UNARY("celu", FLOATS, .extra = "; 2");
  UNARY("softplus", FLOATS, .extra = "; 2, 1");
  UNARY("mish", FLOATS);
  UNARY("log_sigmoid", FLOATS);
  PLAIN("glu", FLOATS, .calls = "T(3, 10); T(4, 3), 0", .errors = "T(3, 5) -> odd size");
  PLAIN("prelu", FLOATS, .calls = "T(2, 3, 5), T(3); T(7), T(1)");
}

void wk_opinfo_add_unary(wk_opinfo_db *db) {
  add_arithmetic(db);
  add_elementary(db);
  add_special(db);
  add_activations(db);
}
