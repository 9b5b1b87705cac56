/* The shared step round a decomposition: it checks dtypes, converts the tensor arguments, and
 * rounds the results once. Without it a float16 formula would round, and overflow, at every
 * operator. */
#pragma once

#include "dispatch/callable.h"

typedef enum wk_promotion_rule {
  WK_PROMOTE_NONE,   /* "none": the arguments pass unchanged */
  WK_PROMOTE_WIDEN,  /* "widen": float16 and bfloat16 tensors become float32; others stay */
  WK_PROMOTE_COMMON, /* "common": all tensors take their common dtype, widened */
  WK_PROMOTE_FLOAT,  /* "float": the same, but integers and bool give float32 */
} wk_promotion_rule;

typedef struct wk_dtype_rule {
  wk_dtype_set accepted; /* applies to the common dtype of the tensor arguments */
  wk_promotion_rule promotion;
} wk_dtype_rule;

/* From a decorator's words; either may be NULL. `dtypes` joins with `|` any of bool, integer,
 * floating, complex, real, all and a dtype's name. */
bool wk_dtype_rule_parse(wk_dtype_rule *rule, const char *dtypes, const char *promotion);

/* `body` under the rule. Where arguments were widened, float32 results are rounded back, unless the
 * operator was given a `dtype`: `dtype_parameter` is that parameter's index, or -1. */
wk_callable *wk_dtype_rule_wrap(wk_dtype_rule rule, int dtype_parameter, wk_callable *body);
