/* What an export assumed about its inputs: pt2_guards.c reads it, and pt2_check.c checks it.
 *
 * A size that may vary is an expression in symbols. Each symbol is defined by one size that is
 * linear in it, so its value can be read off the inputs wherever it is needed, and a check keeps no
 * state. The `index` of a symbol is that size's slot, and that of an input is its number. */
#pragma once

#include "base/vector.h"
#include "formats/expression.h"
#include "formats/pt2.h"

enum { WK_WHOLE_INPUT = -1 }; /* the "dimension" of an int input */

/* scale * symbol + shift, with no symbol if the expression is not of that form. */
typedef struct wk_linear {
  const char *symbol;
  int64_t scale, shift;
} wk_linear;

/* A size, or an int input, that may vary. */
typedef struct wk_slot {
  int input, dim;
  wk_pt2_size *size;
  wk_expression *expression;
  wk_linear form;
  bool determined; /* all its symbols are defined; PyTorch leaves the rest to run-time asserts */
} wk_slot;

typedef struct wk_guard {
  const char *text;
  wk_expression *expression;
} wk_guard;

struct wk_guards {
  wk_object object;
  WK_VECTOR(wk_slot) slots;
  WK_VECTOR(wk_guard) guards;
};

static inline const wk_pt2_value *wk_pt2_user_input(const wk_pt2 *program, int index) {
  return &program->inputs[program->weight_count + index];
}
