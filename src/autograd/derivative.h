/* An operator's derivative: script functions, each of which gives the gradients of some parameters.
 *
 * A function asks for what it needs by the names of its own parameters, and just that is saved:
 *
 *   grad, grad1, ...         the gradient of each result; if absent, zeros or an Optional's None
 *   result, result1, ...     each result
 *   NAME                     that argument, as it was before the call; `input` stands for `self`
 *   NAME_sizes, NAME_dtype   those of a tensor argument, which is not itself kept
 *
 * A gradient may be broadcast or have another dtype, and may be None. */
#pragma once

#include "dispatch/operator.h"

typedef enum wk_need_kind {
  WK_NEED_GRADIENT,
  WK_NEED_RESULT,
  WK_NEED_ARGUMENT,
  WK_NEED_SIZES,
  WK_NEED_DTYPE,
} wk_need_kind;

typedef struct wk_need {
  wk_need_kind kind;
  int index; /* of the result or the argument */
} wk_need;

/* A counted object, which retains its function, its signature and the next rule. */
typedef struct wk_rule {
  wk_object object;
  wk_callable *function;
  const wk_schema *signature;
  wk_need needs[WK_MAX_PARAMETERS]; /* one for each of the function's parameters */
  int targets[WK_MAX_PARAMETERS];   /* the operator's parameters, in the order of the gradients */
  int target_count;
  struct wk_rule *next;
} wk_rule;

/* A rule for the parameters that are named, with spaces between, in front of the rules `next`. */
wk_rule *wk_rule_new(const wk_op *op, const char *parameters, wk_callable *function,
                     wk_schema *signature, wk_rule *next);
/* Whether one of the rules gives the gradient of that parameter. */
bool wk_rules_cover(const wk_rule *rules, int parameter);
/* Puts a user's rules, which may be NULL after a failure, in the place of any other derivative. */
wk_handle *wk_rule_register(const wk_op *op, wk_rule *rules);

typedef struct wk_derivative {
  wk_rule *rules; /* NULL if the operator has none */
} wk_derivative;

/* Compiled on first use, and kept for the life of the process. NULL on failure. */
const wk_derivative *wk_derivative_of(const wk_op *op);
