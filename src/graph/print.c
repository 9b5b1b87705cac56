/* Graphs as text, for people. Constants are written where they are used, and a graph that is a
 * constant is written out under the node that takes it. */
#include "graph/graph.h"

enum { MAX_INDENT = 64 }; /* also ends the printing of graphs that hold each other */

static void print_graph(const wk_graph *graph, int indent, wk_text *out);

static void print_constant(wk_box constant, wk_text *out) {
  wk_callable *callable = constant.kind == WK_BOX_CALLABLE ? constant.callable : NULL;
  const wk_graph *graph = wk_callable_graph(callable);
  const wk_op *op = callable ? wk_callable_op(callable) : NULL;
  if (graph || op)
    wk_text_printf(out, "@%s", graph ? graph->name : op->schema->name);
  else
    wk_box_print(out, constant);
}

static void print_values(const wk_values *values, bool typed, wk_text *out) {
  for (int i = 0; i < values->count; i++) {
    const wk_value *value = values->at[i];
    if (i) wk_text_printf(out, ", ");
    if (wk_box_ok(wk_value_constant(value)))
      print_constant(wk_value_constant(value), out);
    else if (value->name)
      wk_text_printf(out, "%%%s.%d", value->name, value->id);
    else
      wk_text_printf(out, "%%%d", value->id);
    if (typed) wk_text_printf(out, ": %s", value->type->text);
  }
}

const char *wk_node_name(const wk_node *node) {
  static const char *const names[] = {
      [WK_NODE_CONSTANT] = "constant",
      [WK_NODE_CALL] = "call",
      [WK_NODE_LIST] = "list",
      [WK_NODE_TUPLE] = "tuple",
      [WK_NODE_UNPACK] = "unpack",
      [WK_NODE_IS_INSTANCE] = "isinstance",
      [WK_NODE_REFINE] = "refine",
      [WK_NODE_UNDEFINED] = "undefined",
      [WK_NODE_RAISE] = "raise",
      [WK_NODE_IF] = "if",
      [WK_NODE_LOOP] = "loop",
      [WK_NODE_OBJECT] = "object",
      [WK_NODE_GET_ATTRIBUTE] = "getattr",
      [WK_NODE_SET_ATTRIBUTE] = "setattr",
  };
  return node->kind == WK_NODE_OPERATOR ? node->op->schema->name : names[node->kind];
}

static void print_action(const wk_node *node, wk_text *out) {
  if (node->kind == WK_NODE_CALL)
    print_constant(node->constant, out);
  else
    wk_text_printf(out, "%s", wk_node_name(node));
  if (node->kind == WK_NODE_IS_INSTANCE) wk_text_printf(out, "[%s]", node->tested_type->text);
  if (node->constant.kind == WK_BOX_INT) wk_text_printf(out, "[%d]", (int)node->constant.integer);
}

static void print_block(const wk_block *block, const char *label, int indent, wk_text *out);

static void print_node(const wk_node *node, int indent, wk_text *out) {
  wk_text_printf(out, "%*s", indent, "");
  print_values(&node->outputs, true, out);
  if (node->outputs.count) wk_text_printf(out, " = ");
  print_action(node, out);
  wk_text_printf(out, "(");
  print_values(&node->inputs, false, out);
  wk_text_printf(out, ")");
  if (node->source.module && *node->source.module)
    wk_text_printf(out, "  # %s", node->source.module);
  wk_text_printf(out, "\n");
  if (node->kind == WK_NODE_LOOP) print_block(node->blocks[0], "body", indent + 2, out);
  if (node->kind == WK_NODE_IF) {
    print_block(node->blocks[0], "then", indent + 2, out);
    print_block(node->blocks[1], "else", indent + 2, out);
  }
  for (int i = 0; i < node->inputs.count && indent < MAX_INDENT; i++) {
    wk_box constant = wk_value_constant(node->inputs.at[i]);
    if (constant.kind == WK_BOX_CALLABLE)
      print_graph(wk_callable_graph(constant.callable), indent + 2, out);
  }
}

static void print_block(const wk_block *block, const char *label, int indent, wk_text *out) {
  wk_text_printf(out, "%*s%s%s(", indent, "", block->owner ? "" : "graph ", label);
  print_values(&block->inputs, true, out);
  wk_text_printf(out, "):\n");
  for (const wk_node *node = block->first; node; node = node->next)
    if (node->kind != WK_NODE_CONSTANT) print_node(node, indent + 2, out);
  wk_text_printf(out, "%*s%s%s", indent + 2, "", block->owner ? "yield" : "return",
                 block->outputs.count ? " " : "");
  print_values(&block->outputs, false, out);
  wk_text_printf(out, "\n");
}

static void print_graph(const wk_graph *graph, int indent, wk_text *out) {
  if (graph) print_block(graph->body, graph->name, indent, out);
}

void wk_graph_print(const wk_graph *graph, wk_text *out) { print_graph(graph, 0, out); }
