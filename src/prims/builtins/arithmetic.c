/* Arithmetic on Python numbers. One function serves all overloads of an operator: it goes by the
 * kinds of the values, and the schema decides the kind of the result. */
#include <inttypes.h>
#include <math.h>

#include "base/complex.h"
#include "prims/builtins/builtins.h"
#include "prims/special.h"

typedef enum operation {
  ADD,
  SUBTRACT,
  MULTIPLY,
  DIVIDE,
  POWER,
  FLOOR_DIVIDE,
  REMAINDER,
  /* The rest take ints only. */
  TRUNCATING_DIVIDE,
  SHIFT_LEFT,
  SHIFT_RIGHT,
  AND,
  OR,
  XOR,
  GCD,
} operation;

static wk_box division_by_zero(void) { return WK_RAISE("ZeroDivisionError: division by zero"); }

static wk_box overflow(void) {
  return WK_RAISE("OverflowError: the result does not fit in a 64-bit int");
}

static int64_t as_int(wk_box number) {
  return number.kind == WK_BOX_BOOL ? number.boolean : number.integer;
}

wk_box wk_number_truncate(wk_box number) {
  if (number.kind <= WK_BOX_INT) return wk_box_int(as_int(number));
  if (isnan(number.real)) return WK_RAISE("ValueError: cannot convert float NaN to integer");
  if (number.real < -0x1p63 || number.real >= 0x1p63) return overflow();
  return wk_box_int((int64_t)number.real);
}

wk_box wk_number_as_result(const wk_args *args, wk_box number) {
  wk_type_kind kind = args->op->schema->result_type->kind;
  if (!wk_box_ok(number) || kind > WK_TYPE_FLOAT) return number;
  if (number.kind == WK_BOX_COMPLEX) return WK_RAISE("TypeError: the number is complex");
  if (kind == WK_TYPE_BOOL) return wk_box_bool(wk_unbox_real(number) != 0);
  return kind == WK_TYPE_INT ? wk_number_truncate(number) : wk_box_float(wk_unbox_real(number));
}

static wk_box int_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return WK_RAISE("ValueError: an int to a negative power is no int");
  int64_t result = 1;
  for (; exponent; exponent >>= 1) {
    if ((exponent & 1) && !wk_mul_fits(result, base, &result)) return overflow();
    if (exponent > 1 && !wk_mul_fits(base, base, &base)) return overflow();
  }
  return wk_box_int(result);
}

static wk_box int_divide(operation op, int64_t a, int64_t b) {
  if (b == 0) return division_by_zero();
  if (a == INT64_MIN && b == -1) return op == REMAINDER ? wk_box_int(0) : overflow();
  bool rounded_up = op != TRUNCATING_DIVIDE && a % b != 0 && (a < 0) != (b < 0);
  return wk_box_int(op == REMAINDER ? a % b + (rounded_up ? b : 0) : a / b - rounded_up);
}

static wk_box int_shift(operation op, int64_t a, int64_t bits) {
  if (bits < 0) return WK_RAISE("ValueError: negative shift count");
  if (op == SHIFT_RIGHT || a == 0) return wk_box_int(a >> wk_min(bits, 63));
  int64_t shifted = (int64_t)((uint64_t)a << wk_min(bits, 63));
  return bits < 64 && shifted >> bits == a ? wk_box_int(shifted) : overflow();
}

static wk_box int_gcd(int64_t a, int64_t b) {
  uint64_t x = a < 0 ? -(uint64_t)a : (uint64_t)a, y = b < 0 ? -(uint64_t)b : (uint64_t)b;
  while (y) {
    uint64_t rest = x % y;
    x = y;
    y = rest;
  }
  return x <= INT64_MAX ? wk_box_int((int64_t)x) : overflow();
}

static wk_box on_ints(operation op, int64_t a, int64_t b) {
  int64_t result;
  switch (op) {
    case ADD: return wk_add_fits(a, b, &result) ? wk_box_int(result) : overflow();
    case SUBTRACT: return __builtin_sub_overflow(a, b, &result) ? overflow() : wk_box_int(result);
    case MULTIPLY: return wk_mul_fits(a, b, &result) ? wk_box_int(result) : overflow();
    case POWER: return int_power(a, b);
    case SHIFT_LEFT:
    case SHIFT_RIGHT: return int_shift(op, a, b);
    case AND: return wk_box_int(a & b);
    case OR: return wk_box_int(a | b);
    case XOR: return wk_box_int(a ^ b);
    case GCD: return int_gcd(a, b);
    default: return int_divide(op, a, b);
  }
}

static wk_box float_power(double base, double exponent) {
  if (base == 0 && exponent < 0 && isfinite(exponent))
    return WK_RAISE("ZeroDivisionError: zero cannot be raised to a negative power");
  double result = pow(base, exponent);
  if (isfinite(result) || !isfinite(base) || !isfinite(exponent)) return wk_box_float(result);
  return isnan(result) ? WK_RAISE("ValueError: a negative number to a fractional power is complex")
                       : WK_RAISE("OverflowError: the power is too large for a float");
}

static wk_box float_divide(operation op, double a, double b) {
  if (b == 0) return division_by_zero();
  if (op == DIVIDE) return wk_box_float(a / b);
  if (op == FLOOR_DIVIDE) return wk_box_float(wk_floor_quotient(a, b));
  /* Unlike PyTorch, Python gives even a zero the divisor's sign. */
  return wk_box_float(copysign(wk_floor_remainder(a, b), b));
}

static wk_box on_floats(operation op, double a, double b) {
  switch (op) {
    case ADD: return wk_box_float(a + b);
    case SUBTRACT: return wk_box_float(a - b);
    case MULTIPLY: return wk_box_float(a * b);
    case POWER: return float_power(a, b);
    default: return float_divide(op, a, b);
  }
}

static double complex as_complex(wk_box number) {
  return CMPLX(wk_unbox_real(number), number.kind == WK_BOX_COMPLEX ? number.parts[1] : 0);
}

static wk_box box_complex(double complex value) {
  return wk_box_complex(creal(value), cimag(value));
}

static wk_box on_complex(operation op, double complex a, double complex b) {
  switch (op) {
    case ADD: return box_complex(a + b);
    case SUBTRACT: return box_complex(a - b);
    case MULTIPLY: return box_complex(a * b);
    case DIVIDE: return b == 0 ? division_by_zero() : box_complex(a / b);
    case POWER: return box_complex(b == 0 ? 1 : cpow(a, b));
    default: return WK_RAISE("TypeError: a complex number has no floor");
  }
}

static wk_box apply(operation op, wk_box a, wk_box b) {
  if (a.kind == WK_BOX_COMPLEX || b.kind == WK_BOX_COMPLEX)
    return on_complex(op, as_complex(a), as_complex(b));
  if (a.kind == WK_BOX_FLOAT || b.kind == WK_BOX_FLOAT || op == DIVIDE)
    return on_floats(op, wk_unbox_real(a), wk_unbox_real(b));
  return on_ints(op, as_int(a), as_int(b));
}

static wk_box binary(const wk_args *args) {
  /* Where the result is to be a float, the work is done in floats: 2 ** -1 is 0.5. */
  wk_box left = args->at[0];
  if (args->op->schema->result_type->kind == WK_TYPE_FLOAT) left = wk_number_as_result(args, left);
  if (!wk_box_ok(left)) return WK_INVALID;
  return wk_number_as_result(args, apply((operation)args->tag, left, args->at[1]));
}

static wk_box divide_with_remainder(const wk_args *args) {
  return wk_box_tuple(WK_BOXES(apply(FLOOR_DIVIDE, args->at[0], args->at[1]),
                               apply(REMAINDER, args->at[0], args->at[1])));
}

static wk_box negate(const wk_args *args) {
  wk_box x = args->at[0];
  if (x.kind == WK_BOX_COMPLEX) return box_complex(-as_complex(x));
  return x.kind == WK_BOX_FLOAT ? wk_box_float(-x.real) : on_ints(SUBTRACT, 0, as_int(x));
}

static wk_box absolute(const wk_args *args) {
  wk_box x = args->at[0];
  if (x.kind >= WK_BOX_FLOAT) return wk_box_float(cabs(as_complex(x)));
  return as_int(x) < 0 ? negate(args) : wk_box_int(as_int(x));
}

static wk_box logical_not(const wk_args *args) { return wk_box_bool(!args->at[0].boolean); }

static wk_box convert(const wk_args *args) { return wk_number_as_result(args, args->at[0]); }

static wk_box make_complex(const wk_args *args) {
  if (args->count == 1) return box_complex(as_complex(args->at[0]));
  return wk_box_complex(wk_unbox_real(args->at[0]), wk_unbox_real(args->at[1]));
}

static wk_box sum_items(const wk_args *args) {
  const wk_list *items = args->at[0].list;
  wk_box total = wk_box_int(0);
  for (int i = 0; i < items->count && wk_box_ok(total); i++)
    total = apply(ADD, total, items->at[i]);
  return wk_number_as_result(args, total);
}

static wk_box factorial(const wk_args *args) {
  int64_t n = args->at[0].integer;
  if (n < 0) return WK_RAISE("ValueError: %" PRId64 " is negative, and has no factorial", n);
  wk_box product = wk_box_int(1);
  for (int64_t i = 2; i <= n && wk_box_ok(product); i++)
    product = on_ints(MULTIPLY, product.integer, i);
  return product;
}

/* len(range(start, end, step)) */
static wk_box range_length(const wk_args *args) {
  int64_t step = args->at[2].integer;
  if (step == 0) return WK_RAISE("ValueError: the step of a range must not be zero");
  __int128_t distance = (__int128_t)args->at[1].integer - args->at[0].integer;
  __int128_t length = (distance + step - (step > 0 ? 1 : -1)) / step;
  return length > INT64_MAX ? overflow() : wk_box_int(length > 0 ? (int64_t)length : 0);
}

/* range(start, ..., step)[index] */
static wk_box range_item(const wk_args *args) {
  __int128_t item = (__int128_t)args->at[0].integer * args->at[2].integer + args->at[1].integer;
  return item == (int64_t)item ? wk_box_int((int64_t)item) : overflow();
}

#define COMPLEX_ROWS(name, tag)                                                                    \
  {name ".complex", binary, tag}, {name ".complex_float", binary, tag}, {                          \
    name ".float_complex", binary, tag                                                             \
  }
#define RING_ROWS(name, tag)                                                                       \
  {name, binary, tag}, WK_REAL_ROWS(name, binary, tag), COMPLEX_ROWS(name, tag),                   \
      {name ".complex_int", binary, tag}, {                                                        \
    name ".int_complex", binary, tag                                                               \
  }
#define UNARY_ROWS(name, run)                                                                      \
  {name ".int", run}, {name ".float", run}, {name ".complex", run}, { name ".Scalar", run }

const wk_primitive wk_builtin_arithmetic_primitives[] = {
    RING_ROWS("aten::add", ADD),
    RING_ROWS("aten::sub", SUBTRACT),
    RING_ROWS("aten::mul", MULTIPLY),
    {"aten::div", binary, DIVIDE},
    {"aten::div.int", binary, DIVIDE},
    {"aten::div.float", binary, DIVIDE},
    {"aten::div.complex", binary, DIVIDE},
    {"aten::floordiv", binary, FLOOR_DIVIDE},
    WK_REAL_ROWS("aten::floordiv", binary, FLOOR_DIVIDE),
    {"aten::remainder", binary, REMAINDER},
    WK_REAL_ROWS("aten::remainder", binary, REMAINDER),
    WK_REAL_ROWS("aten::divmod", divide_with_remainder, 0),
    {"aten::pow.Scalar_Scalar", binary, POWER},
    {"aten::pow.int_to_int", binary, POWER},
    WK_REAL_ROWS("aten::pow", binary, POWER),
    COMPLEX_ROWS("aten::pow", POWER),
    {"aten::__round_to_zero_floordiv.int", binary, TRUNCATING_DIVIDE},
    {"aten::__lshift__.int", binary, SHIFT_LEFT},
    {"aten::__rshift__.int", binary, SHIFT_RIGHT},
    {"aten::__and__.int", binary, AND},
    {"aten::__and__.bool", binary, AND},
    {"aten::__or__.int", binary, OR},
    {"aten::__or__.bool", binary, OR},
    {"aten::__xor__.int", binary, XOR},
    {"aten::__xor__.bool", binary, XOR},
    {"aten::gcd.int", binary, GCD},
    UNARY_ROWS("aten::neg", negate),
    UNARY_ROWS("prim::abs", absolute),
    {"aten::__not__", logical_not},
    {"aten::Bool.int", convert},
    {"aten::Bool.float", convert},
    {"aten::Int.bool", convert},
    {"aten::Int.float", convert},
    {"aten::Int.Scalar", convert},
    {"aten::Float.bool", convert},
    {"aten::Float.int", convert},
    {"aten::Float.Scalar", convert},
    {"aten::Complex.Scalar", make_complex},
    {"aten::Complex.int_int", make_complex},
    {"aten::Complex.int_float", make_complex},
    {"aten::Complex.float_int", make_complex},
    {"aten::Complex.float_float", make_complex},
    {"aten::sum.bool", sum_items},
    {"aten::sum.int", sum_items},
    {"aten::sum.float", sum_items},
    {"aten::factorial.int", factorial},
    {"aten::__range_length", range_length},
    {"aten::__derive_index", range_item},
    {0},
};
