/* Builds a vector program from tensors and numbers, and launches it.
 *
 * A zeroed formula is empty. A term is the index of an instruction, and the last one made is the
 * result. Failures are sticky errors, which the launch reports. */
#pragma once

#include "prims/elementwise.h"

typedef struct wk_formula {
  int length, input_count;
  wk_instruction program[WK_MAX_INSTRUCTIONS];
  wk_tensor *inputs[WK_MAX_VECTOR_INPUTS];
} wk_formula;

typedef int wk_term;

/* The number that a plan may build in, if `operand` is or wraps one; otherwise invalid. */
wk_box wk_fixed_number(wk_box operand);

/* A tensor or a number, converted to `dtype`. */
wk_term wk_formula_operand(wk_formula *f, wk_box operand, wk_dtype dtype);
wk_term wk_formula_cast(wk_formula *f, wk_term term, wk_dtype dtype);
wk_term wk_formula_unary(wk_formula *f, wk_opcode opcode, wk_term a);
wk_term wk_formula_binary(wk_formula *f, wk_opcode opcode, wk_term a, wk_term b);
wk_term wk_formula_where(wk_formula *f, wk_term condition, wk_term a, wk_term b);

/* Stores the result, converted, into `target`, to whose sizes the inputs must broadcast. */
wk_tensor *wk_formula_store(wk_formula *f, wk_tensor *target);
/* The result in a new tensor, with the sizes and strides that PyTorch derives from the inputs. */
wk_tensor *wk_formula_evaluate(wk_formula *f, wk_dtype dtype);
