/* A program's function, differentiated. */
#pragma once

#include "program/closure.h"

/* Takes the user's inputs, `cotangent_count` gradients of outputs, and the state. Gives the
 * gradients of the graph's inputs that `wrt` lists, and then the outputs. With no cotangents they
 * are ones. */
wk_callable *wk_closure_differentiate(wk_closure *forward, int input_count, int cotangent_count,
                                      const int *wrt, int wrt_count);
