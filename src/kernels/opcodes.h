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
  X(WHERE, where, 3) /* the first argument is bool */

typedef enum wk_opcode {
#define WK_OPCODE_ENUM(NAME, name, arity) WK_OPCODE_##NAME,
  WK_OPCODES(WK_OPCODE_ENUM)
#undef WK_OPCODE_ENUM
      WK_OPCODE_COUNT
} wk_opcode;
