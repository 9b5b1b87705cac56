/* Python's math module, on real numbers. Like Python it raises where C would give NaN or an
 * infinity for finite arguments. */
#include <math.h>

#include "prims/builtins/builtins.h"
#include "prims/special.h"

static double degrees(double x) { return x * (180 / M_PI); }
static double radians(double x) { return x * (M_PI / 180); }
static double log_to_base(double x, double base) { return base > 0 ? log(x) / log(base) : NAN; }

/* Each is the operator's name and the C function. */
// clang-format off
#define UNARY_FUNCTIONS(X)                                                                         \
  X(sqrt, sqrt) X(exp, exp) X(expm1, expm1) X(log, log) X(log10, log10) X(log1p, log1p)            \
  X(sin, sin) X(cos, cos) X(tan, tan) X(asin, asin) X(acos, acos) X(atan, atan)                    \
  X(sinh, sinh) X(cosh, cosh) X(tanh, tanh) X(asinh, asinh) X(acosh, acosh) X(atanh, atanh)        \
  X(erf, erf) X(erfc, erfc) X(gamma, tgamma) X(lgamma, wk_log_gamma) X(fabs, fabs)                 \
  X(degrees, degrees) X(radians, radians)
// clang-format on

#define AS_TAG(name, function) TAG_##name,
#define AS_FUNCTION(name, function) function,
enum { UNARY_FUNCTIONS(AS_TAG) };
static double (*const unary_functions[])(double) = {UNARY_FUNCTIONS(AS_FUNCTION)};

enum { ATAN2, COPYSIGN, FMOD, IEEE_REMAINDER, LOG_TO_BASE };
static double (*const binary_functions[])(double, double) = {atan2, copysign, fmod, remainder,
                                                             log_to_base};

enum { FLOOR, CEIL, ROUND };
static double (*const roundings[])(double) = {floor, ceil, rint};

static bool all_real(const wk_args *args) {
  for (int i = 0; i < args->count; i++)
    if (args->at[i].kind == WK_BOX_COMPLEX)
      return wk_fail(WK_ERR_RUNTIME, "TypeError: must be a real number, not complex");
  return true;
}

static wk_box checked(const wk_args *args, double result) {
  bool any_nan = false, all_finite = true;
  for (int i = 0; i < args->count; i++) {
    any_nan |= isnan(wk_unbox_real(args->at[i])) != 0;
    all_finite &= isfinite(wk_unbox_real(args->at[i])) != 0;
  }
  if (!all_real(args)) return WK_INVALID;
  if (isnan(result) && !any_nan) return WK_RAISE("ValueError: math domain error");
  if (!isinf(result) || !all_finite) return wk_box_float(result);
  /* The poles are at 0, 1 and the negative integers; overflow needs a large argument. */
  return fabs(wk_unbox_real(args->at[0])) <= 1 ? WK_RAISE("ValueError: math domain error")
                                               : WK_RAISE("OverflowError: math range error");
}

static wk_box unary(const wk_args *args) {
  return checked(args, unary_functions[args->tag](wk_unbox_real(args->at[0])));
}

static wk_box binary(const wk_args *args) {
  double a = wk_unbox_real(args->at[0]), b = wk_unbox_real(args->at[1]);
  return checked(args, binary_functions[args->tag](a, b));
}

/* Exact for powers of two, which log(x, 2) is not. */
static wk_box binary_logarithm(const wk_args *args) {
  return checked(args, log2(args->at[0].real));
}

static wk_box scale_by_power_of_two(const wk_args *args) {
  int exponent = (int)wk_max(wk_min(args->at[1].integer, INT32_MAX), INT32_MIN);
  return checked(args, ldexp(args->at[0].real, exponent));
}

static wk_box to_whole(const wk_args *args) {
  wk_box x = args->at[0];
  if (!all_real(args)) return WK_INVALID;
  if (x.kind == WK_BOX_FLOAT) x = wk_box_float(roundings[args->tag](x.real));
  if (args->op->schema->result_type->kind == WK_TYPE_NUMBER) return wk_number_truncate(x);
  return wk_number_as_result(args, x);
}

static wk_box split_fraction(const wk_args *args) {
  double whole, fraction = modf(args->at[0].real, &whole);
  return wk_box_tuple(WK_BOXES(wk_box_float(fraction), wk_box_float(whole)));
}

static wk_box split_exponent(const wk_args *args) {
  int exponent;
  double mantissa = frexp(args->at[0].real, &exponent);
  return wk_box_tuple(WK_BOXES(wk_box_float(mantissa), wk_box_int(exponent)));
}

static wk_box is_nan(const wk_args *args) { return wk_box_bool(isnan(args->at[0].real)); }
static wk_box is_infinite(const wk_args *args) { return wk_box_bool(isinf(args->at[0].real)); }
static wk_box is_finite(const wk_args *args) { return wk_box_bool(isfinite(args->at[0].real)); }

#define SCALAR_ROWS(name, run, tag)                                                                \
  {name ".int", run, tag}, {name ".float", run, tag}, { name ".Scalar", run, tag }
#define AS_ROWS(name, function) SCALAR_ROWS("aten::" #name, unary, TAG_##name),

const wk_primitive wk_builtin_math_primitives[] = {
    UNARY_FUNCTIONS(AS_ROWS) // each brings its own comma
    SCALAR_ROWS("aten::floor", to_whole, FLOOR),
    SCALAR_ROWS("aten::ceil", to_whole, CEIL),
    SCALAR_ROWS("aten::round", to_whole, ROUND),
    {"aten::atan2.Scalar_Scalar", binary, ATAN2},
    WK_REAL_ROWS("aten::atan2", binary, ATAN2),
    {"aten::copysign", binary, COPYSIGN},
    WK_REAL_ROWS("aten::copysign", binary, COPYSIGN),
    {"aten::fmod", binary, FMOD},
    WK_REAL_ROWS("aten::fmod", binary, FMOD),
    {"aten::mathremainder", binary, IEEE_REMAINDER},
    WK_REAL_ROWS("aten::mathremainder", binary, IEEE_REMAINDER),
    {"aten::log.Scalar_Scalar", binary, LOG_TO_BASE},
    {"aten::log.int_int", binary, LOG_TO_BASE},
    {"aten::log.int_float", binary, LOG_TO_BASE},
    {"aten::log.float_int", binary, LOG_TO_BASE},
    {"aten::log.float_float", binary, LOG_TO_BASE},
    {"wick::log2(float a) -> float", binary_logarithm},
    {"aten::ldexp", scale_by_power_of_two},
    {"aten::modf", split_fraction},
    {"aten::frexp", split_exponent},
    {"aten::isnan.float", is_nan},
    {"aten::isinf.float", is_infinite},
    {"aten::isfinite.float", is_finite},
    {0},
};
