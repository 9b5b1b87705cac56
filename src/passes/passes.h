/* Passes over graphs that are not yet sealed, and the analysis of what a graph writes. */
#pragma once

#include "graph/graph.h"

/* Expands calls of functions that are graphs. Operator calls stay, so that they can be replaced. */
bool wk_pass_inline(wk_graph *graph);
bool wk_pass_peephole(wk_graph *graph);
/* Folds operators on constant scalars and branches on constant tests. It makes no tensor. */
bool wk_pass_propagate_constants(wk_graph *graph);
bool wk_pass_remove_dead_code(wk_graph *graph);

/* Inlines, goes twice through peephole and constant propagation, and removes dead code. */
bool wk_graph_optimize(wk_graph *graph);

/* Sets written[i] if a run may write into input i: directly, through a view, or in a subgraph. */
bool wk_graph_find_written_inputs(const wk_graph *graph, bool *written);
/* Shows `visit` each attribute that holds a list or dict whose items a run may change. */
typedef void wk_attribute_fn(void *context, const wk_type *class_type, int slot);
bool wk_graph_find_changed_attributes(const wk_graph *graph, wk_attribute_fn *visit, void *context);
