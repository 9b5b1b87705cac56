/* The instructions of vector programs (prims/elementwise.h). */
#pragma once

/* X(NAME, name, arity). Unless noted, the arguments and the result have one dtype. */
#define WK_OPCODES(X)                                                                              \
  X(LOAD, load, 0)         /* an input operand, in its own dtype */                                \
  X(CONSTANT, constant, 0) /* the immediate, converted to the instruction's dtype */               \
  X(CAST, cast, 1)         /* from any dtype */                                                    \
  X(ADD, add, 2)                                                                                   \
  X(SUB, sub, 2)                                                                                   \
  X(MUL, mul, 2)                                                                                   \
  X(DIV, div, 2)                                                                                   \
  X(MAXIMUM, maximum, 2) /* NaN wins */                                                            \
  X(MINIMUM, minimum, 2)                                                                           \
  X(POW, pow, 2)                                                                                   \
  X(NEG, neg, 1)                                                                                   \
  X(SQRT, sqrt, 1)                                                                                 \
  X(RSQRT, rsqrt, 1)                                                                               \
  X(EXP, exp, 1)                                                                                   \
  X(ERF, erf, 1)                                                                                   \
  X(TANH, tanh, 1)                                                                                 \
  X(SIGMOID, sigmoid, 1)                                                                           \
  X(SILU, silu, 1)                                                                                 \
  X(GELU, gelu, 1)                                                                                 \
  X(GELU_TANH, gelu_tanh, 1)                                                                       \
  X(EQ, eq, 2) /* comparisons give bool */                                                         \
  X(NE, ne, 2)                                                                                     \
  X(LT, lt, 2)                                                                                     \
  X(LE, le, 2)                                                                                     \
  X(WHERE, where, 3) /* the first argument is bool */                                              \
  X(ABS, abs, 1)                                                                                   \
  X(SIGN, sign, 1) /* 0 for NaN */                                                                 \
  X(FLOOR, floor, 1)                                                                               \
  X(CEIL, ceil, 1)                                                                                 \
  X(TRUNC, trunc, 1)                                                                               \
  X(ROUND, round, 1)         /* halves go to the even neighbour */                                 \
  X(DIV_FLOOR, div_floor, 2) /* where DIV truncates integers */                                    \
  X(FMOD, fmod, 2)           /* has the dividend's sign */                                         \
  X(REMAINDER, remainder, 2) /* has the divisor's sign */                                          \
  X(COPYSIGN, copysign, 2)                                                                         \
  X(AND, and, 2)                                                                                   \
  X(OR, or, 2)                                                                                     \
  X(XOR, xor, 2)                                                                                   \
  X(NOT, not, 1)                                                                                   \
  X(SHIFT_LEFT, shift_left, 2) /* a negative count shifts every bit out */                         \
  X(SHIFT_RIGHT, shift_right, 2)                                                                   \
  X(GCD, gcd, 2)                                                                                   \
  X(LOGB, logb, 1) /* the binary exponent */                                                       \
  X(LDEXP, ldexp, 2)                                                                               \
  X(EXP2, exp2, 1)                                                                                 \
  X(EXPM1, expm1, 1)                                                                               \
  X(LOG, log, 1)                                                                                   \
  X(LOG2, log2, 1)                                                                                 \
  X(LOG10, log10, 1)                                                                               \
  X(LOG1P, log1p, 1)                                                                               \
  X(SIN, sin, 1)                                                                                   \
  X(COS, cos, 1)                                                                                   \
  X(TAN, tan, 1)                                                                                   \
  X(ASIN, asin, 1)                                                                                 \
  X(ACOS, acos, 1)                                                                                 \
  X(ATAN, atan, 1)                                                                                 \
  X(ATAN2, atan2, 2)                                                                               \
  X(HYPOT, hypot, 2)                                                                               \
  X(SINH, sinh, 1)                                                                                 \
  X(COSH, cosh, 1)                                                                                 \
  X(ASINH, asinh, 1)                                                                               \
  X(ACOSH, acosh, 1)                                                                               \
  X(ATANH, atanh, 1)                                                                               \
  X(ERFC, erfc, 1)                                                                                 \
  X(LGAMMA, lgamma, 1)                                                                             \
  X(DIGAMMA, digamma, 1)                                                                           \
  X(ERFINV, erfinv, 1)                                                                             \
  X(ERFCX, erfcx, 1)                                                                               \
  X(NDTRI, ndtri, 1)                                                                               \
  X(ZETA, zeta, 2)                                                                                 \
  X(IGAMMA, igamma, 2)                                                                             \
  X(IGAMMAC, igammac, 2)                                                                           \
  X(J0, j0, 1) /* Bessel functions; an E scales away the exponential */                            \
  X(J1, j1, 1)                                                                                     \
  X(Y0, y0, 1)                                                                                     \
  X(Y1, y1, 1)                                                                                     \
  X(I0E, i0e, 1)                                                                                   \
  X(I1E, i1e, 1)                                                                                   \
  X(K0E, k0e, 1)                                                                                   \
  X(K1E, k1e, 1)                                                                                   \
  X(AIRY_AI, airy_ai, 1)                                                                           \
  X(CHEBYSHEV_T, chebyshev_t, 2) /* polynomials take the point, then the degree */                 \
  X(CHEBYSHEV_U, chebyshev_u, 2)                                                                   \
  X(CHEBYSHEV_V, chebyshev_v, 2)                                                                   \
  X(CHEBYSHEV_W, chebyshev_w, 2)                                                                   \
  X(HERMITE_H, hermite_h, 2)                                                                       \
  X(HERMITE_HE, hermite_he, 2)                                                                     \
  X(LAGUERRE, laguerre, 2)                                                                         \
  X(LEGENDRE, legendre, 2)

typedef enum wk_opcode {
#define WK_OPCODE_ENUM(NAME, name, arity) WK_OPCODE_##NAME,
  WK_OPCODES(WK_OPCODE_ENUM)
#undef WK_OPCODE_ENUM
      WK_OPCODE_COUNT
} wk_opcode;
