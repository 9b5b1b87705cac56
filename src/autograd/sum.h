/* The gradient of one result, as it is added up from its uses. */
#pragma once

#include "tensor/tensor.h"

/* Zeroed, it is empty. */
typedef struct wk_sum {
  wk_tensor *tensor; /* retained; has the result's sizes */
  bool owned; /* nothing else sees it, and it has the result's strides, so it can be written */
} wk_sum;

/* Adds the gradient of `window`, which is on the same storage as the result, `whole`. Broadcasting
 * and type promotion are undone here, for every operator. */
bool wk_sum_add(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                wk_tensor *gradient);

/* A copy of the part under `window`, which is then zero in the sum if `clear` is set. */
wk_tensor *wk_sum_take(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                       bool clear);

/* Empties `from` into `sum`, both being of the same result. */
bool wk_sum_move(wk_sum *sum, const wk_geometry *whole, wk_sum *from);

void wk_sum_free(wk_sum *sum);
