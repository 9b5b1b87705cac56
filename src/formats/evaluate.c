/* Evaluating expressions, with no allocation: guards are checked on the way into a run. */
#include <math.h>

#include "formats/expression.h"

static bool is_true(wk_box value) { return wk_unbox_real(value) != 0; }

/* Python raises where these would give NaN. */
static wk_box real(double value) { return isnan(value) ? WK_INVALID : wk_box_float(value); }

static wk_box whole(double value) {
  if (fabs(value) < 0x1p63) return wk_box_int((int64_t)value);
  return isfinite(value) ? wk_box_float(value) : WK_INVALID;
}

static wk_box apply_unary(const wk_expression *e, wk_box a) {
  bool exact = a.kind == WK_BOX_INT && a.integer != INT64_MIN;
  double x = wk_unbox_real(a);
  switch (e->kind) {
    case WK_EXPR_NEGATE: return exact ? wk_box_int(-a.integer) : real(-x);
    case WK_EXPR_NOT: return wk_box_int(!is_true(a));
    case WK_EXPR_ABS: return exact ? wk_box_int(wk_max(a.integer, -a.integer)) : real(fabs(x));
    case WK_EXPR_FLOOR: return exact ? a : whole(floor(x));
    case WK_EXPR_CEIL: return exact ? a : whole(ceil(x));
    case WK_EXPR_TRUNCATE: return exact ? a : whole(trunc(x));
    case WK_EXPR_ROUND: return exact ? a : whole(x - remainder(x, 1));
    default: return real(e->function ? e->function(x) : x);
  }
}

static wk_box apply_to_reals(wk_expression_kind kind, double x, double y) {
  switch (kind) {
    case WK_EXPR_ADD: return real(x + y);
    case WK_EXPR_SUBTRACT: return real(x - y);
    case WK_EXPR_MULTIPLY: return real(x * y);
    case WK_EXPR_DIVIDE: return y == 0 ? WK_INVALID : real(x / y);
    case WK_EXPR_FLOOR_DIVIDE: return y == 0 ? WK_INVALID : real(floor(x / y));
    case WK_EXPR_CEIL_DIVIDE: return y == 0 ? WK_INVALID : real(ceil(x / y));
    case WK_EXPR_MODULO: {
      double rest = fmod(x, y);
      return real(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest);
    }
    case WK_EXPR_POWER: return x == 0 && y < 0 ? WK_INVALID : real(pow(x, y));
    default: return WK_INVALID;
  }
}

static bool power_fits(int64_t base, int64_t exponent, int64_t *power) {
  for (*power = 1; exponent > 0; exponent /= 2) {
    if (exponent % 2 && !wk_mul_fits(*power, base, power)) return false;
    if (exponent > 1 && !wk_mul_fits(base, base, &base)) return false;
  }
  return exponent == 0;
}

/* False when the result is not a 64-bit integer. */
static bool apply_to_ints(wk_expression_kind kind, int64_t a, int64_t b, int64_t *result) {
  bool divides = b != 0 && !(a == INT64_MIN && b == -1);
  int64_t quotient = divides ? a / b : 0, rest = divides ? a % b : 0;
  bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
  switch (kind) {
    case WK_EXPR_ADD: return wk_add_fits(a, b, result);
    case WK_EXPR_SUBTRACT: return !__builtin_sub_overflow(a, b, result);
    case WK_EXPR_MULTIPLY: return wk_mul_fits(a, b, result);
    case WK_EXPR_FLOOR_DIVIDE: return *result = quotient - rounded_up, divides;
    case WK_EXPR_CEIL_DIVIDE: return *result = quotient + (rest != 0 && !rounded_up), divides;
    case WK_EXPR_MODULO: return *result = rounded_up ? rest + b : rest, divides;
    case WK_EXPR_POWER: return power_fits(a, b, result);
    case WK_EXPR_BIT_OR: return *result = a | b, true;
    case WK_EXPR_BIT_XOR: return *result = a ^ b, true;
    case WK_EXPR_BIT_AND: return *result = a & b, true;
    case WK_EXPR_SHIFT_LEFT: return power_fits(2, b, result) && wk_mul_fits(a, *result, result);
    case WK_EXPR_SHIFT_RIGHT: return b >= 0 && (*result = a >> wk_min(b, 63), true);
    default: return false;
  }
}

static wk_box apply_binary(wk_expression_kind kind, wk_box a, wk_box b) {
  bool exact = a.kind == WK_BOX_INT && b.kind == WK_BOX_INT;
  double x = wk_unbox_real(a), y = wk_unbox_real(b);
  bool less = exact ? a.integer < b.integer : x < y,
       equal = exact ? a.integer == b.integer : x == y;
  switch (kind) {
    case WK_EXPR_EQUAL: return wk_box_int(equal);
    case WK_EXPR_UNEQUAL: return wk_box_int(!equal);
    case WK_EXPR_LESS: return wk_box_int(less);
    case WK_EXPR_AT_MOST: return wk_box_int(less || equal);
    case WK_EXPR_GREATER: return wk_box_int(!less && !equal);
    case WK_EXPR_AT_LEAST: return wk_box_int(!less);
    case WK_EXPR_MAX: return less ? b : a;
    case WK_EXPR_MIN: return less ? a : b;
    default: break;
  }
  int64_t result;
  if (exact && apply_to_ints(kind, a.integer, b.integer, &result)) return wk_box_int(result);
  return apply_to_reals(kind, x, y);
}

wk_box wk_expression_evaluate(const wk_expression *e, wk_expression_lookup *lookup,
                              const void *context) {
  if (!e) return WK_INVALID;
  if (e->kind == WK_EXPR_NUMBER) return e->number;
  if (e->kind == WK_EXPR_SYMBOL || e->kind == WK_EXPR_INPUT) return lookup(context, e);

  wk_box a = wk_expression_evaluate(e->operands[0], lookup, context);
  if (!wk_box_ok(a)) return a;
  if (e->kind < WK_EXPR_OR) return apply_unary(e, a);
  if (e->kind == WK_EXPR_CHOICE)
    return wk_expression_evaluate(e->operands[is_true(a) ? 1 : 2], lookup, context);

  bool is_logical = e->kind == WK_EXPR_OR || e->kind == WK_EXPR_AND;
  if (is_logical && is_true(a) == (e->kind == WK_EXPR_OR)) return a;
  wk_box b = wk_expression_evaluate(e->operands[1], lookup, context);
  return is_logical || !wk_box_ok(b) ? b : apply_binary(e->kind, a, b);
}
