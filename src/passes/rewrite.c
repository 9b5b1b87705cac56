/* The rewrite driver, and the analysis of which lists may change. */
#include "passes/rewrite.h"

#include <string.h>

#include "base/error.h"
#include "base/vector.h"

/* Rules shrink the graph or bound their own growth, so only a faulty one can use this up. */
enum { MAX_REWRITES = 1 << 24 };

struct wk_rewriter {
  wk_graph *graph;
  const wk_rewrite_rule *rules;
  int rule_count, rewrites;
  WK_VECTOR(wk_value *) replacements; /* by id */
  bool *escapes;                      /* by id, for the values that were there at the start */
  int analysed;
};

bool wk_node_is_operator(const wk_node *node, const char *name) {
  return node && node->kind == WK_NODE_OPERATOR && strcmp(node->op->schema->name, name) == 0;
}

static bool only_reads(const wk_node *node, int input) {
  if (node->kind == WK_NODE_UNPACK || node->kind == WK_NODE_IS_INSTANCE) return true;
  if (node->kind != WK_NODE_OPERATOR || input >= node->op->schema->parameter_count) return false;
  const wk_parameter *parameter = &node->op->schema->parameters[input];
  const wk_type *type = parameter->type;
  if (type->kind == WK_TYPE_OPTIONAL) type = type->items[0];
  /* A parameter of any other type takes the list as a whole, and may keep or return it. */
  return !parameter->written && type->kind == WK_TYPE_LIST;
}

static void find_escapes(const wk_block *block, bool *escapes) {
  for (const wk_node *node = block->first; node; node = node->next) {
    for (int i = 0; i < node->inputs.count; i++)
      if (!only_reads(node, i)) escapes[node->inputs.at[i]->id] = true;
    for (int i = 0; i < 2 && node->blocks[i]; i++) find_escapes(node->blocks[i], escapes);
  }
  for (int i = 0; i < block->outputs.count; i++) escapes[block->outputs.at[i]->id] = true;
}

bool wk_rewriter_is_frozen(const wk_rewriter *rewriter, const wk_value *list) {
  return list->id < rewriter->analysed && !rewriter->escapes[list->id];
}

bool wk_rewriter_replace(wk_rewriter *rewriter, wk_value *old, wk_value *replacement) {
  if (!replacement) return false;
  while (rewriter->replacements.count <= old->id)
    if (!WK_PUSH(&rewriter->replacements, NULL)) return false;
  rewriter->replacements.at[old->id] = replacement;
  return true;
}

bool wk_rewriter_replace_all(wk_rewriter *rewriter, wk_node *node, wk_value *const *replacements) {
  for (int i = 0; i < node->outputs.count; i++)
    if (!wk_rewriter_replace(rewriter, node->outputs.at[i], replacements[i])) return false;
  return true;
}

wk_value *wk_rewriter_place(wk_value *value, wk_node *node) {
  if (value) wk_node_move_before(value->producer, node);
  return value;
}

bool wk_rewriter_fold(wk_rewriter *rewriter, wk_node *node, wk_box constant) {
  wk_value *output = node->outputs.at[0];
  wk_value *folded = wk_block_add_constant(node->parent, constant, output->type);
  return wk_rewriter_replace(rewriter, output, wk_rewriter_place(folded, node));
}

static void resolve(const wk_rewriter *rewriter, wk_values *values) {
  for (int i = 0; i < values->count; i++) {
    wk_value **value = &values->at[i];
    while ((*value)->id < rewriter->replacements.count && rewriter->replacements.at[(*value)->id])
      *value = rewriter->replacements.at[(*value)->id];
  }
}

static bool apply_a_rule(wk_rewriter *rewriter, wk_node *node) {
  rewriter->graph->source = node->source;
  for (int i = 0; i < rewriter->rule_count; i++) {
    const wk_rewrite_rule *rule = &rewriter->rules[i];
    if (rule->kind != node->kind || (rule->op && !wk_node_is_operator(node, rule->op))) continue;
    if (rule->apply(rewriter, node)) return true;
  }
  return false;
}

static bool rewrite_block(wk_rewriter *rewriter, wk_block *block) {
  for (wk_node *node = block->first; node && !wk_failed();) {
    wk_node *previous = node->previous;
    resolve(rewriter, &node->inputs);
    if (apply_a_rule(rewriter, node)) {
      if (++rewriter->rewrites > MAX_REWRITES)
        return wk_fail(WK_ERR_INTERNAL, "the rewriting of %s does not end", rewriter->graph->name);
      wk_node_remove(node);
      node = previous ? previous->next : block->first;
      continue;
    }
    for (int i = 0; i < 2 && node->blocks[i]; i++) rewrite_block(rewriter, node->blocks[i]);
    node = node->next;
  }
  resolve(rewriter, &block->outputs);
  return !wk_failed();
}

bool wk_graph_rewrite(wk_graph *graph, const wk_rewrite_rule *rules, int count) {
  if (!graph || wk_failed()) return false;
  if (graph->code) return wk_fail(WK_ERR_INTERNAL, "the graph %s is sealed", graph->name);
  wk_rewriter rewriter = {.graph = graph, .rules = rules, .rule_count = count};
  rewriter.analysed = graph->value_count;
  rewriter.escapes = wk_alloc((size_t)graph->value_count + 1, sizeof(bool));
  if (!rewriter.escapes) return false;
  find_escapes(graph->body, rewriter.escapes);
  bool done = rewrite_block(&rewriter, graph->body);
  wk_free(rewriter.escapes);
  wk_free(rewriter.replacements.at);
  return done;
}
