/* A program's graph as a function of its runner's arguments: the inputs, then the state. */
#pragma once

#include "program/program.h"
#include "tensor/tree.h"

/* It does not point to the program, since the program's planner keeps it alive. */
typedef struct wk_closure {
  wk_callable callable;
  wk_pt2 *archive;
  wk_graph *graph;
  wk_list *bound;
  wk_leaf_fn *finish_output; /* optional; each output passes through it, gradients too */
  int count, input_count;
  int targets[];
} wk_closure;

/* Checks the arguments, and gives the graph's inputs as a new list. */
wk_list *wk_closure_inputs(const wk_closure *function, const wk_box *args, int count);

/* Fails if the graph has reshaped a piece of state or given it other memory, which no later run
 * would see. The graph was called on `used`, whose state are aliases of that in `given`. */
bool wk_closure_check_state(const wk_closure *function, const wk_list *given, const wk_list *used);

static inline wk_box wk_closure_finish(const wk_closure *function, wk_box outputs) {
  if (!function->finish_output || !wk_box_ok(outputs)) return outputs;
  return wk_tree_map(outputs, function->finish_output, NULL);
}
