/* Inlining: a call of a graph becomes a copy of its body. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"
#include "passes/passes.h"
#include "passes/rewrite.h"

/* Calls can double a graph at each level. Past this limit they stay calls, which run as well. */
enum { MAX_VALUES = 1 << 18 };

/* `copies` maps the ids of the callee's values to the caller's. */
static bool copy_nodes(wk_value **copies, const wk_block *from, wk_block *to, wk_node *position);

static bool copy_block(wk_value **copies, const wk_block *from, wk_block *to) {
  for (int i = 0; i < from->inputs.count; i++) {
    const wk_value *input = from->inputs.at[i];
    copies[input->id] = wk_block_add_input(to, input->type, input->name);
  }
  if (!copy_nodes(copies, from, to, NULL)) return false;
  for (int i = 0; i < from->outputs.count; i++)
    if (!wk_block_add_output(to, copies[from->outputs.at[i]->id])) return false;
  return true;
}

static wk_node *copy_node(wk_value **copies, const wk_node *node, wk_block *to) {
  wk_node *copy = wk_block_add_node(to, node->kind, NULL, 0);
  if (!copy) return NULL;
  copy->op = node->op;
  copy->constant = node->constant;
  copy->tested_type = node->tested_type;
  copy->source = node->source;
  for (int i = 0; i < node->inputs.count; i++)
    if (!wk_node_add_input(copy, copies[node->inputs.at[i]->id])) return NULL;
  for (int i = 0; i < 2 && node->blocks[i]; i++)
    if (!copy_block(copies, node->blocks[i], copy->blocks[i])) return NULL;
  for (int i = 0; i < node->outputs.count; i++) {
    const wk_value *output = node->outputs.at[i];
    copies[output->id] = wk_node_add_output(copy, output->type);
    if (!copies[output->id]) return NULL;
    copies[output->id]->name = output->name;
  }
  return copy;
}

static bool copy_nodes(wk_value **copies, const wk_block *from, wk_block *to, wk_node *position) {
  for (const wk_node *node = from->first; node; node = node->next) {
    wk_node *copy = copy_node(copies, node, to);
    if (!copy) return false;
    if (position) wk_node_move_before(copy, position);
  }
  return true;
}

/* The last path that was joined, since the nodes of one module come together. */
typedef struct module_path {
  const char *outer, *inner, *joined;
} module_path;

/* What a submodule's method runs lies in that submodule, from `first` up to `end`. */
static void nest_modules(wk_node *first, const wk_node *end, module_path *path) {
  for (wk_node *node = first; node != end; node = node->next) {
    const char *inner = node->source.module;
    if (inner && inner != path->inner) {
      size_t size = strlen(path->outer) + strlen(inner) + sizeof ".";
      char *joined = wk_arena_alloc(&node->parent->graph->arena, size, 1);
      if (joined) snprintf(joined, size, "%s.%s", path->outer, inner);
      *path = (module_path){path->outer, inner, joined};
    }
    node->source.module = inner ? path->joined : path->outer;
    for (int i = 0; i < 2 && node->blocks[i]; i++) nest_modules(node->blocks[i]->first, NULL, path);
  }
}

static bool inline_call(wk_rewriter *rewriter, wk_node *call) {
  wk_graph *graph = call->parent->graph;
  const wk_graph *callee = wk_callable_graph(call->constant.callable);
  if (!callee || callee == graph || callee->body->outputs.count != 1 ||
      callee->body->inputs.count != call->inputs.count ||
      graph->value_count + callee->value_count > MAX_VALUES ||
      call->parent->depth + callee->depth >= WK_MAX_BLOCK_NESTING)
    return false;
  /* The copies borrow the callee's constants and strings. */
  if (!wk_graph_hold(graph, call->constant)) return false;
  wk_value **copies = wk_alloc((size_t)callee->value_count, sizeof *copies);
  if (!copies) return false;
  const wk_block *body = callee->body;
  for (int i = 0; i < body->inputs.count; i++) copies[body->inputs.at[i]->id] = call->inputs.at[i];
  const wk_node *before = call->previous;
  bool done = copy_nodes(copies, body, call->parent, call) &&
              wk_rewriter_replace(rewriter, call->outputs.at[0], copies[body->outputs.at[0]->id]);
  wk_free(copies);
  if (done && call->source.module)
    nest_modules(before ? before->next : call->parent->first, call,
                 &(module_path){call->source.module});
  return done;
}

bool wk_pass_inline(wk_graph *graph) {
  static const wk_rewrite_rule rules[] = {{WK_NODE_CALL, NULL, inline_call}};
  return wk_graph_rewrite(graph, rules, WK_COUNT(rules));
}

bool wk_graph_optimize(wk_graph *graph) {
  bool done = wk_pass_inline(graph);
  for (int round = 0; done && round < 2; round++)
    done = wk_pass_peephole(graph) && wk_pass_propagate_constants(graph);
  return done && wk_pass_remove_dead_code(graph);
}
