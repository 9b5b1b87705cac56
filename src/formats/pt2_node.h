/* A node of the JSON, and the ways in which one becomes a call. Each of those appends to the
 * builder's graph, binds the node's outputs, and returns the call's result, or NULL on failure. */
#pragma once

#include "formats/pt2_loader.h"

/* A node, less whatever a wrapper has taken off it. */
typedef struct wk_pt2_node {
  const char *target;
  const wk_json *inputs, *outputs;
  int first_input, first_output, output_end;
} wk_pt2_node;

typedef struct wk_pt2_name {
  char text[512];
} wk_pt2_name;

/* pt2_node.c */

/* The number of its inputs; and the keyword of one, its JSON and its value. */
int wk_pt2_node_count(const wk_pt2_node *n);
const char *wk_pt2_node_keyword(const wk_pt2_node *n, int index);
const wk_json *wk_pt2_node_json(const wk_pt2_node *n, int index);
wk_value *wk_pt2_node_input(wk_pt2_builder *b, const wk_pt2_node *n, int index);
/* An array of `before` free places, and then the inputs in order. */
wk_value **wk_pt2_node_inputs(wk_pt2_builder *b, const wk_pt2_node *n, int before);

/* NULL, with no error, if the target is unknown. */
const wk_op *wk_pt2_node_operator(const wk_pt2_node *n);
/* Makes the node a call of the operator that its next input names. */
void wk_pt2_node_unwrap(wk_pt2_node *n);

/* Bind its outputs: to one value, to the items of a sequence, or as the operator's schema says. */
bool wk_pt2_node_bind(wk_pt2_builder *b, const wk_pt2_node *n, wk_value *value);
bool wk_pt2_node_bind_items(wk_pt2_builder *b, const wk_pt2_node *n, wk_value *sequence);
bool wk_pt2_node_bind_results(wk_pt2_builder *b, const wk_pt2_node *n, const wk_op *op,
                              wk_value *result);

/* `args` has a place for each parameter, which is NULL for its default. It binds no outputs. */
wk_value *wk_pt2_add_with_defaults(wk_pt2_builder *b, const wk_op *op, wk_value **args);
wk_value *wk_pt2_add_plain_call(wk_pt2_builder *b, const wk_pt2_node *n);
/* Loading goes on past an unknown operator, so that all of them can be listed at once. */
wk_value *wk_pt2_add_unknown(wk_pt2_builder *b, const wk_pt2_node *n);

/* pt2_default_dtype.c */

/* Where the export's default dtype decided the result's, changes `args`, which are as for
 * wk_pt2_add_with_defaults, to say so. Returns the operator to call, or NULL on failure. */
const wk_op *wk_pt2_spell_out_dtype(wk_pt2_builder *b, const wk_pt2_node *n, const wk_op *op,
                                    wk_value **args);

/* pt2_arithmetic.c */

/* NULL, with no error, if the target is none of Python's operators. */
wk_value *wk_pt2_add_arithmetic(wk_pt2_builder *b, const wk_pt2_node *n);
/* torch.sym_ite(test, a, b). */
wk_value *wk_pt2_add_choice(wk_pt2_builder *b, wk_pt2_node *n);

/* pt2_copies.c: both versions of auto_functionalized. */
wk_value *wk_pt2_add_on_copies(wk_pt2_builder *b, wk_pt2_node *n);
