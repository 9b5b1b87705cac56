/* The elementwise operators that are a few instructions long.
 *
 * Each emits the shortest program that it can, always in the same form, because the planner
 * recognises activations and norms by their instructions. The 16-bit floats are computed in float32
 * and rounded once. */
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "prims/formula.h"
#include "prims/shortcut.h"
#include "tensor/number.h"

/* A primitive's tag is an opcode, and this if it takes the operator's arguments the other way. */
enum { REVERSED = 1 << 8 };

static wk_opcode opcode_of(const wk_args *args) { return args->tag & ~REVERSED; }

enum {
  NUMBERS = WK_SET_INTEGER | WK_SET_FLOATING | WK_SET_COMPLEX,
  REAL_NUMBERS = WK_SET_INTEGER | WK_SET_FLOATING,
  BITS = WK_SET_BOOL | WK_SET_INTEGER,
  /* Not a dtype: integers and bool become float32. */
  TO_FLOAT = 1 << WK_DTYPE_LIMIT,
  REAL_FUNCTION = WK_SET_REAL | TO_FLOAT,
  COMPLEX_FUNCTION = WK_SET_ALL | TO_FLOAT
};

/* The dtypes that each opcode's operator takes. Those not listed are REAL_FUNCTION. */
static const wk_dtype_set domains[WK_OPCODE_COUNT] = {
    [WK_OPCODE_ADD] = WK_SET_ALL,
    [WK_OPCODE_MUL] = WK_SET_ALL,
    [WK_OPCODE_EQ] = WK_SET_ALL,
    [WK_OPCODE_NE] = WK_SET_ALL,
    [WK_OPCODE_SIGN] = WK_SET_ALL,
    [WK_OPCODE_SUB] = NUMBERS,
    [WK_OPCODE_NEG] = NUMBERS,
    [WK_OPCODE_POW] = NUMBERS,
    [WK_OPCODE_MAXIMUM] = WK_SET_REAL,
    [WK_OPCODE_MINIMUM] = WK_SET_REAL,
    [WK_OPCODE_LT] = WK_SET_REAL,
    [WK_OPCODE_LE] = WK_SET_REAL,
    [WK_OPCODE_ABS] = REAL_NUMBERS,
    [WK_OPCODE_FLOOR] = REAL_NUMBERS,
    [WK_OPCODE_CEIL] = REAL_NUMBERS,
    [WK_OPCODE_TRUNC] = REAL_NUMBERS,
    [WK_OPCODE_ROUND] = REAL_NUMBERS,
    [WK_OPCODE_DIV_FLOOR] = REAL_NUMBERS,
    [WK_OPCODE_FMOD] = REAL_NUMBERS,
    [WK_OPCODE_REMAINDER] = REAL_NUMBERS,
    [WK_OPCODE_AND] = BITS,
    [WK_OPCODE_OR] = BITS,
    [WK_OPCODE_XOR] = BITS,
    [WK_OPCODE_NOT] = BITS,
    [WK_OPCODE_SHIFT_LEFT] = WK_SET_INTEGER,
    [WK_OPCODE_SHIFT_RIGHT] = WK_SET_INTEGER,
    [WK_OPCODE_GCD] = WK_SET_INTEGER,
    [WK_OPCODE_GELU] = WK_SET_FLOATING,
    [WK_OPCODE_GELU_TANH] = WK_SET_FLOATING,
    [WK_OPCODE_HYPOT] = WK_SET_FLOATING,
    [WK_OPCODE_IGAMMA] = WK_SET_FLOATING,
    [WK_OPCODE_IGAMMAC] = WK_SET_FLOATING,
    [WK_OPCODE_SILU] = WK_SET_FLOATING | WK_SET_COMPLEX,
    [WK_OPCODE_DIV] = COMPLEX_FUNCTION,
    [WK_OPCODE_SQRT] = COMPLEX_FUNCTION,
    [WK_OPCODE_RSQRT] = COMPLEX_FUNCTION,
    [WK_OPCODE_EXP] = COMPLEX_FUNCTION,
    [WK_OPCODE_EXP2] = COMPLEX_FUNCTION,
    [WK_OPCODE_EXPM1] = COMPLEX_FUNCTION,
    [WK_OPCODE_LOG] = COMPLEX_FUNCTION,
    [WK_OPCODE_LOG2] = COMPLEX_FUNCTION,
    [WK_OPCODE_LOG10] = COMPLEX_FUNCTION,
    [WK_OPCODE_LOG1P] = COMPLEX_FUNCTION,
    [WK_OPCODE_SIN] = COMPLEX_FUNCTION,
    [WK_OPCODE_COS] = COMPLEX_FUNCTION,
    [WK_OPCODE_TAN] = COMPLEX_FUNCTION,
    [WK_OPCODE_ASIN] = COMPLEX_FUNCTION,
    [WK_OPCODE_ACOS] = COMPLEX_FUNCTION,
    [WK_OPCODE_ATAN] = COMPLEX_FUNCTION,
    [WK_OPCODE_SINH] = COMPLEX_FUNCTION,
    [WK_OPCODE_COSH] = COMPLEX_FUNCTION,
    [WK_OPCODE_TANH] = COMPLEX_FUNCTION,
    [WK_OPCODE_ASINH] = COMPLEX_FUNCTION,
    [WK_OPCODE_ACOSH] = COMPLEX_FUNCTION,
    [WK_OPCODE_ATANH] = COMPLEX_FUNCTION,
    [WK_OPCODE_SIGMOID] = COMPLEX_FUNCTION,
};

static bool settle_dtype(wk_dtype_set domain, const wk_box *operands, int count, wk_dtype *dtype) {
  if (domain == 0) domain = REAL_FUNCTION;
  *dtype = wk_result_type(operands, count);
  if (!wk_dtype_check(*dtype, domain & ~(wk_dtype_set)TO_FLOAT)) return false;
  if ((domain & TO_FLOAT) && wk_dtype_is_exact(*dtype)) *dtype = WK_FLOAT32;
  return true;
}

/* An operand, rounded to the operator's dtype, in the dtype that arithmetic is done in. */
static wk_term widened(wk_formula *f, wk_box operand, wk_dtype dtype) {
  return wk_formula_cast(f, wk_formula_operand(f, operand, dtype), wk_dtype_widened(dtype));
}

static bool is_scalar(wk_box operand) {
  return wk_box_is_number(operand) || operand.tensor->geo.rank == 0;
}

/* As `widened`, but a scalar keeps its precision, as in PyTorch's products and quotients. */
static wk_term factor(wk_formula *f, wk_box operand, wk_dtype dtype) {
  return is_scalar(operand) ? wk_formula_operand(f, operand, wk_dtype_widened(dtype))
                            : widened(f, operand, dtype);
}

static wk_box evaluate(wk_formula *f, wk_dtype dtype) {
  return wk_box_tensor(wk_formula_evaluate(f, dtype));
}

static bool is_exactly(wk_box operand, double value) {
  wk_box number = wk_fixed_number(operand);
  return wk_box_ok(number) && number.kind != WK_BOX_COMPLEX && wk_unbox_real(number) == value;
}

static wk_box apply_unary(wk_opcode opcode, wk_box self) {
  wk_dtype dtype;
  if (!settle_dtype(domains[opcode], &self, 1, &dtype)) return WK_INVALID;
  wk_tensor *result = wk_shortcut(opcode, &self, 1);
  if (result) return wk_box_tensor(result);
  wk_formula f = {0};
  wk_term x = widened(&f, self, dtype);
  bool rounds = opcode >= WK_OPCODE_FLOOR && opcode <= WK_OPCODE_ROUND;
  if (!(rounds && wk_dtype_is_exact(dtype))) wk_formula_unary(&f, opcode, x);
  return evaluate(&f, dtype);
}

static wk_box unary(const wk_args *args) { return apply_unary(opcode_of(args), args->at[0]); }

static wk_box absolute(const wk_args *args) {
  if (wk_dtype_is_complex(args->at[0].tensor->geo.dtype))
    return wk_op_decompose(args->op, args->at, args->count);
  return unary(args);
}

static wk_box gelu(const wk_args *args) {
  const char *approximate = args->at[1].string->text;
  if (strcmp(approximate, "none") == 0) return apply_unary(WK_OPCODE_GELU, args->at[0]);
  if (strcmp(approximate, "tanh") == 0) return apply_unary(WK_OPCODE_GELU_TANH, args->at[0]);
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "approximate must be 'none' or 'tanh', not '%s'",
                     approximate);
}

static wk_box apply_binary(int tag, wk_dtype_set domain, const wk_box *operands) {
  wk_opcode opcode = tag & ~REVERSED;
  wk_dtype dtype;
  if (!settle_dtype(domain, operands, 2, &dtype)) return WK_INVALID;
  wk_tensor *result = tag & REVERSED ? NULL : wk_shortcut(opcode, operands, 2);
  if (result) return wk_box_tensor(result);
  bool scales = opcode == WK_OPCODE_MUL || opcode == WK_OPCODE_DIV || opcode == WK_OPCODE_DIV_FLOOR;
  wk_formula f = {0};
  wk_term a = widened(&f, operands[0], dtype);
  wk_term b = (scales ? factor : widened)(&f, operands[1], dtype);
  wk_formula_binary(&f, opcode, tag & REVERSED ? b : a, tag & REVERSED ? a : b);
  return evaluate(&f, wk_opcode_compares(opcode) ? WK_BOOL : dtype);
}

static wk_box binary(const wk_args *args) {
  return apply_binary(args->tag, domains[opcode_of(args)], args->at);
}

static bool check_alpha(wk_box alpha, wk_dtype dtype) {
  bool fits = alpha.kind == WK_BOX_BOOL    ? dtype == WK_BOOL
              : alpha.kind == WK_BOX_FLOAT ? !wk_dtype_is_exact(dtype)
                                           : alpha.kind == WK_BOX_INT || wk_dtype_is_complex(dtype);
  return fits || wk_fail(WK_ERR_ARGUMENT, "alpha cannot be a %s when the result is %s",
                         wk_box_kind_name(alpha.kind), wk_dtype_name(dtype));
}

/* (self, other, alpha) */
static wk_box add_scaled(const wk_args *args) {
  wk_opcode opcode = opcode_of(args);
  wk_box alpha = args->at[2];
  bool reversed = args->tag & REVERSED;
  bool is_plain = !reversed && alpha.kind == WK_BOX_INT && is_exactly(alpha, 1);
  wk_tensor *result = is_plain ? wk_shortcut(opcode, args->at, 2) : NULL;
  if (result) return wk_box_tensor(result);
  wk_dtype dtype;
  if (opcode == WK_OPCODE_SUB &&
      (wk_result_type(args->at, 1) == WK_BOOL || wk_result_type(args->at + 1, 1) == WK_BOOL))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "bool cannot be subtracted; use ^ or logical_not");
  if (!settle_dtype(domains[opcode], args->at, 2, &dtype) || !check_alpha(alpha, dtype))
    return WK_INVALID;
  wk_formula f = {0};
  wk_term a = widened(&f, args->at[reversed], dtype);
  wk_term b = widened(&f, args->at[!reversed], dtype);
  if (!is_exactly(alpha, 1)) b = wk_formula_binary(&f, WK_OPCODE_MUL, b, factor(&f, alpha, dtype));
  wk_formula_binary(&f, opcode, a, b);
  return evaluate(&f, dtype);
}

static wk_box divide_truncating(const wk_box *operands) {
  wk_dtype dtype;
  if (!settle_dtype(REAL_NUMBERS, operands, 2, &dtype)) return WK_INVALID;
  if (wk_dtype_is_exact(dtype)) return apply_binary(WK_OPCODE_DIV, REAL_NUMBERS, operands);
  wk_formula f = {0};
  wk_term dividend = widened(&f, operands[0], dtype);
  wk_term quotient = wk_formula_binary(&f, WK_OPCODE_DIV, dividend, factor(&f, operands[1], dtype));
  /* PyTorch rounds a 16-bit quotient before truncating it, unless the divisor is a scalar. */
  if (!is_scalar(operands[1]))
    quotient = wk_formula_cast(&f, wk_formula_cast(&f, quotient, dtype), wk_dtype_widened(dtype));
  wk_formula_unary(&f, WK_OPCODE_TRUNC, quotient);
  return evaluate(&f, dtype);
}

/* (self, other, rounding_mode) */
static wk_box divide_rounding(const wk_args *args) {
  if (wk_box_is_none(args->at[2])) return apply_binary(WK_OPCODE_DIV, COMPLEX_FUNCTION, args->at);
  const char *mode = args->at[2].string->text;
  if (strcmp(mode, "trunc") == 0) return divide_truncating(args->at);
  if (strcmp(mode, "floor") == 0) return apply_binary(WK_OPCODE_DIV_FLOOR, REAL_NUMBERS, args->at);
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "rounding_mode must be None, 'trunc' or 'floor', not '%s'",
                     mode);
}

static wk_term one_over(wk_formula *f, wk_term x) {
  wk_term one = wk_formula_operand(f, wk_box_int(1), f->program[x].dtype);
  return wk_formula_binary(f, WK_OPCODE_DIV, one, x);
}

static wk_box reciprocal(const wk_args *args) {
  wk_dtype dtype;
  if (!settle_dtype(COMPLEX_FUNCTION, args->at, 1, &dtype)) return WK_INVALID;
  wk_formula f = {0};
  one_over(&f, widened(&f, args->at[0], dtype));
  return evaluate(&f, dtype);
}

static wk_term raise_to(wk_formula *f, wk_term x, wk_box exponent) {
  if (is_exactly(exponent, 1)) return x;
  if (is_exactly(exponent, 2)) return wk_formula_binary(f, WK_OPCODE_MUL, x, x);
  if (is_exactly(exponent, 3))
    return wk_formula_binary(f, WK_OPCODE_MUL, raise_to(f, x, wk_box_int(2)), x);
  if (is_exactly(exponent, 0.5)) return wk_formula_unary(f, WK_OPCODE_SQRT, x);
  if (is_exactly(exponent, -0.5)) return wk_formula_unary(f, WK_OPCODE_RSQRT, x);
  if (is_exactly(exponent, -1)) return one_over(f, x);
  if (is_exactly(exponent, -2)) return one_over(f, raise_to(f, x, wk_box_int(2)));
  return wk_formula_binary(f, WK_OPCODE_POW, x, factor(f, exponent, f->program[x].dtype));
}

static wk_box power_by_number(const wk_args *args) {
  wk_box exponent = args->at[1];
  wk_dtype dtype = wk_result_type(args->at, 2);
  if (wk_dtype_is_exact(dtype) && wk_unbox_real(exponent) < 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "integers cannot be raised to the negative power %lld",
                       (long long)exponent.integer);
  wk_formula f = {0};
  raise_to(&f, widened(&f, args->at[0], dtype), exponent);
  return evaluate(&f, dtype);
}

static wk_term bound(wk_formula *f, wk_opcode opcode, wk_term x, wk_box limit, wk_dtype dtype) {
  if (wk_box_is_none(limit)) return x;
  if (wk_box_is_number(limit)) wk_number_check_fits(limit, dtype);
  return wk_formula_binary(f, opcode, x, widened(f, limit, dtype));
}

static wk_box clamp_between(wk_box self, wk_box low, wk_box high) {
  wk_dtype dtype;
  if (!settle_dtype(WK_SET_REAL, WK_BOXES(self, low, high), &dtype)) return WK_INVALID;
  if (wk_box_is_none(low) && wk_box_is_none(high))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "min and max cannot both be None");
  wk_formula f = {0};
  wk_term x = bound(&f, WK_OPCODE_MAXIMUM, widened(&f, self, dtype), low, dtype);
  bound(&f, WK_OPCODE_MINIMUM, x, high, dtype);
  return evaluate(&f, dtype);
}

static wk_box clamp(const wk_args *args) {
  return clamp_between(args->at[0], args->at[1], args->at[2]);
}

static wk_box relu(const wk_args *args) {
  if (!wk_dtype_check(args->at[0].tensor->geo.dtype, REAL_NUMBERS)) return WK_INVALID;
  return clamp_between(args->at[0], wk_box_int(0), WK_NONE);
}

/* (condition, self, other) */
static wk_box where(const wk_args *args) {
  wk_dtype condition_dtype = args->at[0].tensor->geo.dtype, dtype = wk_result_type(args->at + 1, 2);
  if (condition_dtype != WK_BOOL && condition_dtype != WK_UINT8)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the condition must be bool, not %s",
                       wk_dtype_name(condition_dtype));
  for (int i = 1; i <= 2; i++)
    if (wk_box_is_number(args->at[i])) wk_number_check_fits(args->at[i], wk_dtype_widened(dtype));
  wk_formula f = {0};
  wk_term condition = wk_formula_operand(&f, args->at[0], WK_BOOL);
  wk_term a = wk_formula_operand(&f, args->at[1], dtype);
  wk_term b = wk_formula_operand(&f, args->at[2], dtype);
  wk_formula_where(&f, condition, a, b);
  return evaluate(&f, dtype);
}

const wk_primitive wk_pointwise_primitives[] = {
    {"aten::add.Tensor", add_scaled, WK_OPCODE_ADD},
    {"aten::add.Scalar", add_scaled, WK_OPCODE_ADD},
    {"aten::sub.Tensor", add_scaled, WK_OPCODE_SUB},
    {"aten::sub.Scalar", add_scaled, WK_OPCODE_SUB},
    {"aten::rsub.Tensor", add_scaled, WK_OPCODE_SUB | REVERSED},
    {"aten::rsub.Scalar", add_scaled, WK_OPCODE_SUB | REVERSED},
    {"aten::mul.Tensor", binary, WK_OPCODE_MUL},
    {"aten::mul.Scalar", binary, WK_OPCODE_MUL},
    {"aten::div.Tensor", binary, WK_OPCODE_DIV},
    {"aten::div.Scalar", binary, WK_OPCODE_DIV},
    {"aten::div.Tensor_mode", divide_rounding},
    {"aten::div.Scalar_mode", divide_rounding},
    {"aten::fmod.Tensor", binary, WK_OPCODE_FMOD},
    {"aten::fmod.Scalar", binary, WK_OPCODE_FMOD},
    {"aten::remainder.Tensor", binary, WK_OPCODE_REMAINDER},
    {"aten::remainder.Scalar", binary, WK_OPCODE_REMAINDER},
    {"aten::remainder.Scalar_Tensor", binary, WK_OPCODE_REMAINDER},
    {"aten::pow.Tensor_Tensor", binary, WK_OPCODE_POW},
    {"aten::pow.Scalar", binary, WK_OPCODE_POW},
    {"aten::pow.Tensor_Scalar", power_by_number},
    {"aten::reciprocal", reciprocal},
    {"aten::abs", absolute, WK_OPCODE_ABS},
    {"aten::sgn", unary, WK_OPCODE_SIGN},
    {"aten::neg", unary, WK_OPCODE_NEG},
    {"aten::floor", unary, WK_OPCODE_FLOOR},
    {"aten::ceil", unary, WK_OPCODE_CEIL},
    {"aten::trunc", unary, WK_OPCODE_TRUNC},
    {"aten::round", unary, WK_OPCODE_ROUND},
    {"aten::copysign.Tensor", binary, WK_OPCODE_COPYSIGN},
    {"aten::copysign.Scalar", binary, WK_OPCODE_COPYSIGN},
    {"wick::logb(Tensor self) -> Tensor", unary, WK_OPCODE_LOGB},
    {"wick::scalbn(Tensor self, Tensor exponent) -> Tensor", binary, WK_OPCODE_LDEXP},

    {"aten::eq.Tensor", binary, WK_OPCODE_EQ},
    {"aten::eq.Scalar", binary, WK_OPCODE_EQ},
    {"aten::ne.Tensor", binary, WK_OPCODE_NE},
    {"aten::ne.Scalar", binary, WK_OPCODE_NE},
    {"aten::lt.Tensor", binary, WK_OPCODE_LT},
    {"aten::lt.Scalar", binary, WK_OPCODE_LT},
    {"aten::le.Tensor", binary, WK_OPCODE_LE},
    {"aten::le.Scalar", binary, WK_OPCODE_LE},
    {"aten::gt.Tensor", binary, WK_OPCODE_LT | REVERSED},
    {"aten::gt.Scalar", binary, WK_OPCODE_LT | REVERSED},
    {"aten::ge.Tensor", binary, WK_OPCODE_LE | REVERSED},
    {"aten::ge.Scalar", binary, WK_OPCODE_LE | REVERSED},
    {"aten::maximum", binary, WK_OPCODE_MAXIMUM},
    {"aten::minimum", binary, WK_OPCODE_MINIMUM},
    {"aten::clamp", clamp},
    {"aten::clamp.Tensor", clamp},
    {"aten::where.self", where},
    {"aten::where.ScalarSelf", where},
    {"aten::where.ScalarOther", where},
    {"aten::where.Scalar", where},

    {"aten::bitwise_and.Tensor", binary, WK_OPCODE_AND},
    {"aten::bitwise_and.Scalar", binary, WK_OPCODE_AND},
    {"aten::bitwise_and.Scalar_Tensor", binary, WK_OPCODE_AND},
    {"aten::bitwise_or.Tensor", binary, WK_OPCODE_OR},
    {"aten::bitwise_or.Scalar", binary, WK_OPCODE_OR},
    {"aten::bitwise_or.Scalar_Tensor", binary, WK_OPCODE_OR},
    {"aten::bitwise_xor.Tensor", binary, WK_OPCODE_XOR},
    {"aten::bitwise_xor.Scalar", binary, WK_OPCODE_XOR},
    {"aten::bitwise_xor.Scalar_Tensor", binary, WK_OPCODE_XOR},
    {"aten::bitwise_not", unary, WK_OPCODE_NOT},
    {"aten::bitwise_left_shift.Tensor", binary, WK_OPCODE_SHIFT_LEFT},
    {"aten::bitwise_left_shift.Tensor_Scalar", binary, WK_OPCODE_SHIFT_LEFT},
    {"aten::bitwise_left_shift.Scalar_Tensor", binary, WK_OPCODE_SHIFT_LEFT},
    {"aten::bitwise_right_shift.Tensor", binary, WK_OPCODE_SHIFT_RIGHT},
    {"aten::bitwise_right_shift.Tensor_Scalar", binary, WK_OPCODE_SHIFT_RIGHT},
    {"aten::bitwise_right_shift.Scalar_Tensor", binary, WK_OPCODE_SHIFT_RIGHT},
    {"aten::gcd", binary, WK_OPCODE_GCD},

    {"aten::relu", relu},
    {"aten::gelu", gelu},
    {"aten::silu", unary, WK_OPCODE_SILU},
    {"aten::sigmoid", unary, WK_OPCODE_SIGMOID},
    {"aten::sqrt", unary, WK_OPCODE_SQRT},
    {"aten::rsqrt", unary, WK_OPCODE_RSQRT},
    {"aten::exp", unary, WK_OPCODE_EXP},
    {"aten::exp2", unary, WK_OPCODE_EXP2},
    {"aten::expm1", unary, WK_OPCODE_EXPM1},
    {"aten::log", unary, WK_OPCODE_LOG},
    {"aten::log2", unary, WK_OPCODE_LOG2},
    {"aten::log10", unary, WK_OPCODE_LOG10},
    {"aten::log1p", unary, WK_OPCODE_LOG1P},
    {"aten::sin", unary, WK_OPCODE_SIN},
    {"aten::cos", unary, WK_OPCODE_COS},
    {"aten::tan", unary, WK_OPCODE_TAN},
    {"aten::asin", unary, WK_OPCODE_ASIN},
    {"aten::acos", unary, WK_OPCODE_ACOS},
    {"aten::atan", unary, WK_OPCODE_ATAN},
    {"aten::sinh", unary, WK_OPCODE_SINH},
    {"aten::cosh", unary, WK_OPCODE_COSH},
    {"aten::tanh", unary, WK_OPCODE_TANH},
    {"aten::asinh", unary, WK_OPCODE_ASINH},
    {"aten::acosh", unary, WK_OPCODE_ACOSH},
    {"aten::atanh", unary, WK_OPCODE_ATANH},
    {"aten::atan2", binary, WK_OPCODE_ATAN2},
    {"aten::hypot", binary, WK_OPCODE_HYPOT},

    {"aten::erf", unary, WK_OPCODE_ERF},
    {"aten::erfc", unary, WK_OPCODE_ERFC},
    {"aten::erfinv", unary, WK_OPCODE_ERFINV},
    {"aten::lgamma", unary, WK_OPCODE_LGAMMA},
    {"aten::digamma", unary, WK_OPCODE_DIGAMMA},
    {"aten::igamma", binary, WK_OPCODE_IGAMMA},
    {"aten::igammac", binary, WK_OPCODE_IGAMMAC},
    {"aten::special_erfcx", unary, WK_OPCODE_ERFCX},
    {"aten::special_ndtri", unary, WK_OPCODE_NDTRI},
    {"aten::special_i0e", unary, WK_OPCODE_I0E},
    {"aten::special_i1e", unary, WK_OPCODE_I1E},
    {"aten::special_airy_ai", unary, WK_OPCODE_AIRY_AI},
    {"aten::special_bessel_j0", unary, WK_OPCODE_J0},
    {"aten::special_bessel_j1", unary, WK_OPCODE_J1},
    {"aten::special_bessel_y0", unary, WK_OPCODE_Y0},
    {"aten::special_bessel_y1", unary, WK_OPCODE_Y1},
    {"aten::special_scaled_modified_bessel_k0", unary, WK_OPCODE_K0E},
    {"aten::special_scaled_modified_bessel_k1", unary, WK_OPCODE_K1E},
    {"aten::special_zeta", binary, WK_OPCODE_ZETA},
    {"aten::special_zeta.self_scalar", binary, WK_OPCODE_ZETA},
    {"aten::special_zeta.other_scalar", binary, WK_OPCODE_ZETA},
    {"aten::special_chebyshev_polynomial_t", binary, WK_OPCODE_CHEBYSHEV_T},
    {"aten::special_chebyshev_polynomial_t.x_scalar", binary, WK_OPCODE_CHEBYSHEV_T},
    {"aten::special_chebyshev_polynomial_t.n_scalar", binary, WK_OPCODE_CHEBYSHEV_T},
    {"aten::special_chebyshev_polynomial_u", binary, WK_OPCODE_CHEBYSHEV_U},
    {"aten::special_chebyshev_polynomial_u.x_scalar", binary, WK_OPCODE_CHEBYSHEV_U},
    {"aten::special_chebyshev_polynomial_u.n_scalar", binary, WK_OPCODE_CHEBYSHEV_U},
    {"aten::special_chebyshev_polynomial_v", binary, WK_OPCODE_CHEBYSHEV_V},
    {"aten::special_chebyshev_polynomial_v.x_scalar", binary, WK_OPCODE_CHEBYSHEV_V},
    {"aten::special_chebyshev_polynomial_v.n_scalar", binary, WK_OPCODE_CHEBYSHEV_V},
    {"aten::special_chebyshev_polynomial_w", binary, WK_OPCODE_CHEBYSHEV_W},
    {"aten::special_chebyshev_polynomial_w.x_scalar", binary, WK_OPCODE_CHEBYSHEV_W},
    {"aten::special_chebyshev_polynomial_w.n_scalar", binary, WK_OPCODE_CHEBYSHEV_W},
    {"aten::special_hermite_polynomial_h", binary, WK_OPCODE_HERMITE_H},
    {"aten::special_hermite_polynomial_h.x_scalar", binary, WK_OPCODE_HERMITE_H},
    {"aten::special_hermite_polynomial_h.n_scalar", binary, WK_OPCODE_HERMITE_H},
    {"aten::special_hermite_polynomial_he", binary, WK_OPCODE_HERMITE_HE},
    {"aten::special_hermite_polynomial_he.x_scalar", binary, WK_OPCODE_HERMITE_HE},
    {"aten::special_hermite_polynomial_he.n_scalar", binary, WK_OPCODE_HERMITE_HE},
    {"aten::special_laguerre_polynomial_l", binary, WK_OPCODE_LAGUERRE},
    {"aten::special_laguerre_polynomial_l.x_scalar", binary, WK_OPCODE_LAGUERRE},
    {"aten::special_laguerre_polynomial_l.n_scalar", binary, WK_OPCODE_LAGUERRE},
    {"aten::special_legendre_polynomial_p", binary, WK_OPCODE_LEGENDRE},
    {"aten::special_legendre_polynomial_p.x_scalar", binary, WK_OPCODE_LEGENDRE},
    {"aten::special_legendre_polynomial_p.n_scalar", binary, WK_OPCODE_LEGENDRE},
    {0},
};
