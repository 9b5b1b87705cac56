/* Making and editing graphs. Everything lies in the graph's arena, so nothing is freed singly. */
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "graph/code.h"

static void finalize_graph(void *self) {
  wk_graph *graph = self;
  wk_release(graph->held);
  wk_arena_free(&graph->arena);
}

static wk_block *new_block(wk_graph *graph, wk_node *owner) {
  int depth = owner ? owner->parent->depth + 1 : 0;
  if (!wk_may_nest(depth, WK_MAX_BLOCK_NESTING, "blocks")) return NULL;
  wk_block *block = WK_ARENA_NEW(&graph->arena, wk_block);
  if (block) *block = (wk_block){.graph = graph, .owner = owner, .depth = depth};
  graph->depth = (int)wk_max(graph->depth, depth);
  return block;
}

wk_graph *wk_graph_new(const char *name) {
  wk_graph *graph = wk_object_new(sizeof *graph, finalize_graph);
  if (!graph) return NULL;
  graph->callable.call = wk_graph_interpret;
  graph->name = wk_arena_strndup(&graph->arena, name, strlen(name));
  graph->body = new_block(graph, NULL);
  graph->held = wk_box_retain(wk_box_list(NULL, 0)).list;
  return graph->name && graph->body && graph->held ? graph : NULL;
}

wk_graph *wk_callable_graph(wk_callable *callable) {
  return callable && callable->call == wk_graph_interpret ? (wk_graph *)callable : NULL;
}

bool wk_graph_hold(wk_graph *graph, wk_box value) {
  if (!graph || !wk_box_ok(value)) return false;
  return !wk_box_has_object(value) || wk_list_append(graph->held, value);
}

static bool reserve(wk_graph *graph, wk_values *values, int needed) {
  if (needed <= values->capacity) return true;
  int capacity = (int)wk_min(wk_max(needed, 2 * (int64_t)values->capacity), INT32_MAX);
  wk_value **grown = wk_arena_alloc(&graph->arena, (size_t)capacity, sizeof *grown);
  if (!grown) return false;
  if (values->count) memcpy(grown, values->at, (size_t)values->count * sizeof *grown);
  values->at = grown;
  values->capacity = capacity;
  return true;
}

static bool push(wk_graph *graph, wk_values *values, wk_value *value) {
  if (!value || !reserve(graph, values, values->count + 1)) return false;
  values->at[values->count++] = value;
  return true;
}

static wk_value *define(wk_graph *graph, wk_values *values, const wk_type *type, wk_node *node) {
  wk_value *value = type ? WK_ARENA_NEW(&graph->arena, wk_value) : NULL;
  if (!push(graph, values, value)) return NULL;
  *value = (wk_value){.id = graph->value_count++, .type = type, .producer = node};
  return value;
}

wk_value *wk_block_add_input(wk_block *block, const wk_type *type, const char *name) {
  wk_value *value = block ? define(block->graph, &block->inputs, type, NULL) : NULL;
  if (!value || !name) return value;
  value->name = wk_arena_strndup(&block->graph->arena, name, strlen(name));
  return value->name ? value : NULL;
}

bool wk_block_add_output(wk_block *block, wk_value *value) {
  return block && push(block->graph, &block->outputs, value);
}

/* Puts `node` before `position`, or last if that is NULL. */
static void link_node(wk_block *block, wk_node *node, wk_node *position) {
  node->parent = block;
  node->next = position;
  node->previous = position ? position->previous : block->last;
  *(node->previous ? &node->previous->next : &block->first) = node;
  *(position ? &position->previous : &block->last) = node;
}

/* A removed node keeps `parent`, through which its graph is found, but no neighbours. */
void wk_node_remove(wk_node *node) {
  wk_block *block = node->parent;
  if (!node->previous && block->first != node) return;
  *(node->previous ? &node->previous->next : &block->first) = node->next;
  *(node->next ? &node->next->previous : &block->last) = node->previous;
  node->previous = node->next = NULL;
}

void wk_node_move_before(wk_node *node, wk_node *position) {
  wk_node_remove(node);
  link_node(position->parent, node, position);
}

wk_node *wk_block_add_node(wk_block *block, wk_node_kind kind, wk_value *const *inputs, int count) {
  if (!block) return NULL;
  wk_graph *graph = block->graph;
  wk_node *node = WK_ARENA_NEW(&graph->arena, wk_node);
  if (!node || !reserve(graph, &node->inputs, count)) return NULL;
  node->kind = kind;
  node->parent = block;
  node->source = graph->source;
  for (int i = 0; i < count; i++)
    if (!push(graph, &node->inputs, inputs[i])) return NULL;
  int blocks = kind == WK_NODE_IF ? 2 : kind == WK_NODE_LOOP;
  for (int i = 0; i < blocks; i++) {
    node->blocks[i] = new_block(graph, node);
    if (!node->blocks[i]) return NULL;
  }
  link_node(block, node, NULL);
  return node;
}

bool wk_node_add_input(wk_node *node, wk_value *value) {
  return node && push(node->parent->graph, &node->inputs, value);
}

wk_value *wk_node_add_output(wk_node *node, const wk_type *type) {
  return node ? define(node->parent->graph, &node->outputs, type, node) : NULL;
}

static const wk_type *type_of(wk_arena *arena, wk_box value);

/* The type that all the items have, or else Any. */
static const wk_type *common_type(wk_arena *arena, const wk_list *items) {
  const wk_type *any = wk_type_simple(WK_TYPE_ANY);
  const wk_type *common = items->count ? type_of(arena, items->at[0]) : any;
  for (int i = 1; i < items->count; i++)
    if (type_of(arena, items->at[i]) != common) return any;
  return common;
}

static const wk_type *tuple_type(wk_arena *arena, const wk_list *items) {
  const wk_type **members = wk_arena_alloc(arena, (size_t)items->count, sizeof *members);
  if (!members) return NULL;
  for (int i = 0; i < items->count; i++) members[i] = type_of(arena, items->at[i]);
  return wk_type_tuple(members, items->count);
}

static const wk_type *type_of(wk_arena *arena, wk_box value) {
  static const wk_type_kind simple[] = {
      [WK_BOX_NONE] = WK_TYPE_NONE,       [WK_BOX_BOOL] = WK_TYPE_BOOL,
      [WK_BOX_INT] = WK_TYPE_INT,         [WK_BOX_FLOAT] = WK_TYPE_FLOAT,
      [WK_BOX_COMPLEX] = WK_TYPE_COMPLEX, [WK_BOX_STRING] = WK_TYPE_STRING,
      [WK_BOX_TENSOR] = WK_TYPE_TENSOR,   [WK_BOX_CALLABLE] = WK_TYPE_CALLABLE,
  };
  switch (value.kind) {
    case WK_BOX_LIST: return wk_type_list(common_type(arena, value.list));
    case WK_BOX_TUPLE: return tuple_type(arena, value.list);
    case WK_BOX_DICT:
      return wk_type_dict(common_type(arena, value.dict->keys),
                          common_type(arena, value.dict->values));
    case WK_BOX_OPAQUE: {
      const char *name = ((const wk_opaque *)value.object)->class_name;
      return wk_type_named(WK_TYPE_CLASS, name, strlen(name));
    }
    default: return wk_type_simple(simple[value.kind]);
  }
}

wk_value *wk_block_add_constant(wk_block *block, wk_box constant, const wk_type *type) {
  if (!block || !wk_graph_hold(block->graph, constant)) return NULL;
  wk_node *node = wk_block_add_node(block, WK_NODE_CONSTANT, NULL, 0);
  if (!node) return NULL;
  node->constant = constant;
  return wk_node_add_output(node, type ? type : type_of(&block->graph->arena, constant));
}

static bool add_default(wk_node *node, const wk_parameter *parameter) {
  wk_box constant = parameter->default_value;
  if (!wk_box_ok(constant))
    return wk_fail(WK_ERR_ARGUMENT, "%s: the argument '%s' is missing", node->op->schema->name,
                   parameter->name);
  /* An empty list does not show its type. */
  const wk_type *type = constant.kind == WK_BOX_LIST ? parameter->type : NULL;
  wk_value *value = wk_block_add_constant(node->parent, constant, type);
  if (value) wk_node_move_before(value->producer, node);
  return wk_node_add_input(node, value);
}

wk_value *wk_block_add_operator(wk_block *block, const wk_op *op, wk_value *const *inputs,
                                int count, const wk_type *type) {
  wk_node *node = op ? wk_block_add_node(block, WK_NODE_OPERATOR, inputs, count) : NULL;
  if (!node) return NULL;
  node->op = op;
  for (int i = count; i < op->schema->parameter_count; i++)
    if (!add_default(node, &op->schema->parameters[i])) return NULL;
  return wk_node_add_output(node, type ? type : op->schema->result_type);
}

wk_node *wk_block_add_access(wk_block *block, const wk_type *class_type, int slot, wk_value *object,
                             wk_value *assigned) {
  wk_node_kind kind = assigned ? WK_NODE_SET_ATTRIBUTE : WK_NODE_GET_ATTRIBUTE;
  wk_node *node =
      wk_block_add_node(block, kind, (wk_value *[]){object, assigned}, assigned ? 2 : 1);
  if (!node) return NULL;
  node->tested_type = class_type;
  node->constant = wk_box_int(slot);
  return node;
}

wk_value *wk_block_add_simple(wk_block *block, wk_node_kind kind, wk_value *const *inputs,
                              int count, const wk_type *type) {
  wk_node *node = wk_block_add_node(block, kind, inputs, count);
  if (node && kind == WK_NODE_OBJECT) node->tested_type = type;
  return wk_node_add_output(node, type);
}
