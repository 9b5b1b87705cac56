/* Removes nodes whose results nobody uses, in one backward walk. A call that could only fail on bad
 * arguments goes too; whatever writes, prints, asserts or raises on purpose stays. */
#include "base/error.h"
#include "base/memory.h"
#include "dispatch/effect.h"
#include "passes/passes.h"

static bool has_effect(const wk_node *node) {
  if (node->kind == WK_NODE_OPERATOR) return wk_op_has_effect(node->op);
  for (int i = 0; i < 2 && node->blocks[i]; i++)
    for (const wk_node *inner = node->blocks[i]->first; inner; inner = inner->next)
      if (has_effect(inner)) return true;
  return node->kind == WK_NODE_CALL || node->kind == WK_NODE_RAISE ||
         node->kind == WK_NODE_SET_ATTRIBUTE;
}

static bool any_used(const wk_values *values, const bool *used) {
  for (int i = 0; i < values->count; i++)
    if (used[values->at[i]->id]) return true;
  return false;
}

static void use(const wk_values *values, bool *used) {
  for (int i = 0; i < values->count; i++) used[values->at[i]->id] = true;
}

static void drop_unused_outputs(wk_node *node, const bool *used) {
  wk_values *parallel[] = {&node->blocks[0]->outputs, &node->blocks[1]->outputs, &node->outputs};
  for (int list = 0; list < WK_COUNT(parallel); list++) {
    wk_values *values = parallel[list];
    int kept = 0;
    for (int i = 0; i < values->count; i++)
      if (used[node->outputs.at[i]->id]) values->at[kept++] = values->at[i];
    values->count = kept;
  }
}

static void sweep(wk_block *block, bool *used) {
  use(&block->outputs, used);
  for (wk_node *node = block->last, *previous; node; node = previous) {
    previous = node->previous;
    if (!any_used(&node->outputs, used) && !has_effect(node)) {
      wk_node_remove(node);
      continue;
    }
    if (node->kind == WK_NODE_IF) drop_unused_outputs(node, used);
    for (int i = 0; i < 2 && node->blocks[i]; i++) sweep(node->blocks[i], used);
    use(&node->inputs, used);
  }
}

bool wk_pass_remove_dead_code(wk_graph *graph) {
  if (!graph || wk_failed()) return false;
  if (graph->code) return wk_fail(WK_ERR_INTERNAL, "the graph %s is sealed", graph->name);
  bool *used = wk_alloc((size_t)graph->value_count + 1, sizeof *used);
  if (!used) return false;
  sweep(graph->body, used);
  wk_free(used);
  return true;
}
