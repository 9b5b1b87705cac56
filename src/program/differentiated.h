/* A program's function, differentiated. */
#pragma once

#include "program/closure.h"

typedef struct wk_differentiation {
  int input_count, cotangent_count; /* with no cotangents, they are ones */
  const int *wrt;                   /* inputs of the graph */
  int wrt_count;
  /* Only the first output counts, and a gradient that it does not reach is None, not zeros. */
  bool of_loss;
} wk_differentiation;

/* Takes the user's inputs, the gradients of the outputs, and the state. Gives a list: each
 * gradient, and then a list of the outputs. */
wk_callable *wk_closure_differentiate(wk_closure *forward, const wk_differentiation *wanted);
