/* The one driver of rewrite rules. It visits nodes in running order, and passes replacements on to
 * later uses as it reaches them, so a pass takes linear time and values need no lists of uses. */
#pragma once

#include "graph/graph.h"

typedef struct wk_rewriter wk_rewriter;

/* A rule declines by returning false. Otherwise it has replaced all of the node's outputs, and the
 * driver removes the node and goes on with whatever the rule put before it. */
typedef struct wk_rewrite_rule {
  wk_node_kind kind;
  const char *op; /* for an operator, its full name; NULL matches any */
  bool (*apply)(wk_rewriter *rewriter, wk_node *node);
} wk_rewrite_rule;

bool wk_graph_rewrite(wk_graph *graph, const wk_rewrite_rule *rules, int count);

/* Makes later uses of `old` use `replacement`. False if that is NULL. */
bool wk_rewriter_replace(wk_rewriter *rewriter, wk_value *old, wk_value *replacement);
/* Replaces each output of a node. */
bool wk_rewriter_replace_all(wk_rewriter *rewriter, wk_node *node, wk_value *const *replacements);
/* Moves the node that was just appended to make `value` before `node`. Passes NULL through. */
wk_value *wk_rewriter_place(wk_value *value, wk_node *node);
/* Replaces a node's one output with a constant. */
bool wk_rewriter_fold(wk_rewriter *rewriter, wk_node *node, wk_box constant);

/* Whether a list is only ever read, and only through this value. Only then may a rule rely on the
 * items that it was made with, or share it between runs. */
bool wk_rewriter_is_frozen(const wk_rewriter *rewriter, const wk_value *list);

bool wk_node_is_operator(const wk_node *node, const char *name);
