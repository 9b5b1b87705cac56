/* The arithmetic on sizes that an archive holds. Its three spellings are all Python expressions, so
 * one parser reads them: SymPy's constructors (`Mul(Integer(2), Symbol('s0'))`), the keys of ranges
 * (`2*s0`) and guards (`L['x'].size()[0] % 2 == 0`). */
#pragma once

#include "base/arena.h"
#include "tensor/box.h"

typedef enum wk_expression_kind {
  /* Leaves. */
  WK_EXPR_NUMBER,
  WK_EXPR_SYMBOL,
  WK_EXPR_INPUT, /* a number, or a property of a tensor, among the program's inputs */
  /* One operand. */
  WK_EXPR_NEGATE,
  WK_EXPR_NOT,
  WK_EXPR_ABS,
  WK_EXPR_FLOOR,
  WK_EXPR_CEIL,
  WK_EXPR_TRUNCATE,
  WK_EXPR_ROUND,
  WK_EXPR_REAL, /* `function` of the operand as a float; the float itself if there is none */
  /* Two operands. */
  WK_EXPR_OR,
  WK_EXPR_AND,
  WK_EXPR_EQUAL,
  WK_EXPR_UNEQUAL,
  WK_EXPR_LESS,
  WK_EXPR_AT_MOST,
  WK_EXPR_GREATER,
  WK_EXPR_AT_LEAST,
  WK_EXPR_BIT_OR,
  WK_EXPR_BIT_XOR,
  WK_EXPR_BIT_AND,
  WK_EXPR_SHIFT_LEFT,
  WK_EXPR_SHIFT_RIGHT,
  WK_EXPR_ADD,
  WK_EXPR_SUBTRACT,
  WK_EXPR_MULTIPLY,
  WK_EXPR_DIVIDE,
  WK_EXPR_FLOOR_DIVIDE,
  WK_EXPR_MODULO,
  WK_EXPR_POWER,
  WK_EXPR_CEIL_DIVIDE,
  WK_EXPR_MAX,
  WK_EXPR_MIN,
  /* A test and two alternatives; the second is absent in the last piece of a Piecewise. */
  WK_EXPR_CHOICE,
} wk_expression_kind;

typedef enum wk_input_property {
  WK_INPUT_VALUE,
  WK_INPUT_SIZE,
  WK_INPUT_STRIDE,
  WK_INPUT_OFFSET,
  WK_INPUT_RANK,
  WK_INPUT_NUMEL,
} wk_input_property;

typedef struct wk_expression {
  wk_expression_kind kind;
  int depth;
  struct wk_expression *operands[3];
  wk_box number;
  const char *name; /* of a symbol or a function; for an input its path, such as "batch.left.0" */
  double (*function)(double);
  wk_input_property property;
  int dim;
  int index; /* the caller's, to number symbols and inputs */
} wk_expression;

/* Fails with WK_ERR_UNSUPPORTED, quoting the part that is not understood. */
wk_expression *wk_expression_parse(wk_arena *arena, const char *text);
/* As Python would be written, such as "2*s0 + 1". Not for expressions that mention inputs. */
void wk_expression_print(wk_text *out, const wk_expression *expression);

/* Calls `visit` on each symbol and input, until it returns false. */
typedef bool wk_expression_visitor(void *context, wk_expression *leaf);
bool wk_expression_visit(wk_expression *expression, wk_expression_visitor *visit, void *context);

/* An int or a float, by Python's rules, except that an int too large for 64 bits becomes a float
 * and a bool is an int. Invalid, with no error, where Python would raise or `lookup` gives that. */
typedef wk_box wk_expression_lookup(const void *context, const wk_expression *leaf);
wk_box wk_expression_evaluate(const wk_expression *expression, wk_expression_lookup *lookup,
                              const void *context);
