/* A walk over all the nodes that a graph may run. */
#include "base/limits.h"
#include "graph/graph.h"

static bool visit_block(const wk_block *block, wk_node_fn *visit, void *context, int depth) {
  if (!wk_may_nest(depth, WK_MAX_CALL_DEPTH, "calls")) return false;
  for (const wk_node *node = block->first; node; node = node->next) {
    if (!visit(context, node)) return false;
    for (int i = 0; i < 2 && node->blocks[i]; i++)
      if (!visit_block(node->blocks[i], visit, context, depth)) return false;
    const wk_graph *inner = wk_node_graph(node);
    if (inner && !visit_block(inner->body, visit, context, depth + 1)) return false;
  }
  return true;
}

bool wk_graph_visit(const wk_graph *graph, wk_node_fn *visit, void *context) {
  return visit_block(graph->body, visit, context, 0);
}
