/* Elementwise operators of two tensors or more. Their overloads on numbers count as aliases. */
#include "opinfo/built_in/families.h"

#define DIVIDES .other_is_zero = WK_OPINFO_NO

static void add_arithmetic(wk_opinfo_db *db) {
  BINARY("add.Tensor");
  PLAIN("add.Tensor", .variant = "alpha", NUMBERS, .calls = "T(3, 5), T(5), 2; T(4), 1, 3");
  BINARY("sub.Tensor", NUMBERS, .extra = "; alpha=2", .aliases = "subtract.Tensor");
  BINARY("rsub.Tensor", NUMBERS);
  BINARY("mul.Tensor", .aliases = "multiply.Tensor");
  BINARY("div.Tensor", .aliases = "divide.Tensor true_divide.Tensor");
  BINARY("div.Tensor_mode", .variant = "floor", REAL_NUMBERS, DIVIDES,
         .extra = "rounding_mode='floor'");
  BINARY(
      "div.Tensor_mode", .variant = "trunc", REAL_NUMBERS, DIVIDES,
      .extra = "rounding_mode='trunc'", .errors = "T(2), T(2), 'up' -> rounding_mode",
      .skips = {{"float64", "as in PyTorch, the quotient is rounded first", "float16|bfloat16"}});
  BINARY("floor_divide", REAL_NUMBERS, DIVIDES, NO_GRADIENT);
  BINARY("fmod.Tensor", REAL_NUMBERS, DIVIDES);
  BINARY("remainder.Tensor", REAL_NUMBERS, DIVIDES);
  BINARY("pow.Tensor_Tensor", NUMBERS, POSITIVE);
  BINARY("maximum", REALS, .aliases = "max.other");
  BINARY("minimum", REALS, .aliases = "min.other");
  BINARY("fmax", REALS);
  BINARY("fmin", REALS);
  BINARY("copysign.Tensor", REALS);
  BINARY("atan2", REALS, .aliases = "arctan2");
  BINARY("hypot", FLOATS);
  BINARY("logaddexp", FLOATS);
  BINARY("xlogy.Tensor", FLOATS, .other_domain = {0.25, 4});
  PLAIN("wick::scalbn", FLOATS, .calls = "T(3, 7), I9(7)");
  PLAIN("complex", FULL_WIDTH, .calls = "T(3, 7), T(7)");
  PLAIN("polar", FULL_WIDTH, .calls = "P(3, 7), T(7)");
}

static void add_logic(wk_opinfo_db *db) {
  BINARY("eq.Tensor", NO_GRADIENT);
  BINARY("ne.Tensor", NO_GRADIENT, .aliases = "not_equal.Tensor");
  BINARY("lt.Tensor", REALS, NO_GRADIENT, .aliases = "less.Tensor");
  BINARY("le.Tensor", REALS, NO_GRADIENT, .aliases = "less_equal.Tensor");
  BINARY("gt.Tensor", REALS, NO_GRADIENT, .aliases = "greater.Tensor");
  BINARY("ge.Tensor", REALS, NO_GRADIENT, .aliases = "greater_equal.Tensor");
  BINARY("logical_and", EACH_SIZE, NO_GRADIENT);
  BINARY("logical_or", EACH_SIZE, NO_GRADIENT);
  BINARY("logical_xor", EACH_SIZE, NO_GRADIENT);
  BINARY("bitwise_and.Tensor", BITS, .aliases = "__and__.Tensor");
  BINARY("bitwise_or.Tensor", BITS, .aliases = "__or__.Tensor");
  BINARY("bitwise_xor.Tensor", BITS, .aliases = "__xor__.Tensor");
  BINARY("bitwise_left_shift.Tensor", INTEGERS, .other_domain = {0, 9});
  BINARY("bitwise_right_shift.Tensor", INTEGERS, .other_domain = {0, 9});
  BINARY("gcd", INTEGERS, .domain = {-40, 40});
  BINARY("lcm", INTEGERS, .domain = {-9, 9});
  PLAIN("isclose", NO_GRADIENT, .calls = "T(3, 7), T(7), 0.5, 0.25");
}

#define SPECIAL FULL_WIDTH
#define POLYNOMIAL SPECIAL, NO_GRADIENT, .other_domain = {0, 7}

static void add_special(wk_opinfo_db *db) {
  BINARY("igamma", SPECIAL, POSITIVE, NO_GRADIENT, .aliases = "special_gammainc");
  BINARY("igammac", SPECIAL, POSITIVE, NO_GRADIENT, .aliases = "special_gammaincc");
  BINARY("special_zeta", SPECIAL, NO_GRADIENT, .domain = {1.5, 5});
  BINARY("special_chebyshev_polynomial_t", POLYNOMIAL);
  BINARY("special_chebyshev_polynomial_u", POLYNOMIAL);
  BINARY("special_chebyshev_polynomial_v", POLYNOMIAL);
  BINARY("special_chebyshev_polynomial_w", POLYNOMIAL);
  BINARY("special_hermite_polynomial_h", POLYNOMIAL);
  BINARY("special_hermite_polynomial_he", POLYNOMIAL);
  BINARY("special_laguerre_polynomial_l", POLYNOMIAL);
  BINARY("special_legendre_polynomial_p", POLYNOMIAL);
}

static void add_ternary(wk_opinfo_db *db) {
  PLAIN("where.self",
        .calls =
            "B(37), T(37), T(37); B(3, 1), T(4), T(); B(5), T(5), 1; B(5), 1, T(5); B(5), 1, 0",
        .errors = "B(2), T(3), T(3) -> broadcast");
  PLAIN("clamp.Tensor", REAL_NUMBERS, .calls = "T(3, 7), T(7), T(3, 1); T(5), None, T(5)",
        .aliases = "clip.Tensor");
  PLAIN("masked_fill.Scalar", EACH_SIZE, .calls = "T(3, 7), B(7), 1");
  PLAIN("addcmul", NUMBERS, .calls = "T(3, 7), T(7), T(3, 1), 2");
  PLAIN("addcdiv", INEXACT, .calls = "T(3, 7), T(7), P(3, 1), 2");
  PLAIN("lerp.Tensor", INEXACT, .calls = "T(3, 7), T(7), T(3, 1); T(5), T(5), 0.25");
}

void wk_opinfo_add_binary(wk_opinfo_db *db) {
  add_arithmetic(db);
  add_logic(db);
  add_special(db);
  add_ternary(db);
}
