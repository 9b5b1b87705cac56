/* Along which dimensions an operator's work falls apart, in the manner of an einsum's subscripts.
 * The sharded rules and the choice of a program's split both read this, so they cannot disagree. */
#pragma once

#include "dispatch/operator.h"

/* Each dimension of an operand has an *axis*: the dimension of the result (for an in-place
 * operator, of `self`) that follows it element by element, or one of these. */
enum {
  WK_AXIS_NONE = -1,            /* it is needed whole, or is broadcast */
  WK_AXIS_SUMMED = WK_MAX_RANK, /* the result is a sum over it, as over the depth of a product */
  WK_AXIS_REDUCED,              /* a reduction or a normalisation runs along it */
};

typedef enum wk_operator_family {
  WK_FAMILY_OTHER,
  WK_FAMILY_ELEMENTWISE,
  WK_FAMILY_OVERWRITE, /* elementwise and in place, and does not read `self` */
  WK_FAMILY_REDUCTION,
  WK_FAMILY_NORMALIZATION,
  WK_FAMILY_PRODUCT,
  WK_FAMILY_ATTENTION,
  WK_FAMILY_EMBEDDING,
} wk_operator_family;

typedef struct wk_operand_axes {
  wk_tensor *tensor;
  int argument, item; /* its place in a list, or -1 */
  int axes[WK_MAX_RANK];
} wk_operand_axes;

typedef struct wk_call_axes {
  wk_operator_family family;
  bool writes_self;
  int count;
  wk_operand_axes *operands; /* every tensor of the call, in order; they belong to the scope */
} wk_call_axes;

/* False, with no error, for a call that is not known to fall apart. */
bool wk_call_axes_find(const wk_op *op, const wk_box *args, wk_call_axes *axes);

/* The operand's dimension that has this axis, or -1. */
int wk_operand_dim(const wk_operand_axes *operand, int axis);

/* If heads of this attention share keys or values, calls it again with those repeated, which gives
 * all operands the same heads; a plan removes the copies. Otherwise invalid, with no error. */
wk_box wk_attend_with_repeated_heads(const wk_op *op, const wk_box *args, int count);
