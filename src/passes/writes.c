/* Which inputs a graph may write.
 *
 * Each value is a vertex, with an edge to every value whose storage it may share or hold. Writes
 * are then followed along the edges. Edges have a direction, so that a weight does not become state
 * merely by standing in a list beside something that is written. A subgraph gets fresh vertices at
 * each use. An attribute is one vertex for all the objects of its class. */
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/map.h"
#include "base/vector.h"
#include "passes/passes.h"

enum { NOWHERE = -1 };

/* A change to a list is no change to the tensors in it. */
enum { WRITES_ITEMS = 1, WRITES_DATA = 2, ANY_WRITES = 3 };

typedef struct vertex {
  int first_edge;
  unsigned char writes;
  bool holds_container; /* a list or a dict, which can change */
} vertex;

typedef struct edge {
  int source, next;
  unsigned writes; /* those that pass along it */
} edge;

typedef struct attribute {
  const wk_type *class_type;
  int64_t slot;
  int vertex; /* what comes before this is its key */
} attribute;

typedef struct analysis {
  wk_arena arena;
  wk_map attributes;
  WK_VECTOR(vertex) vertices;
  WK_VECTOR(edge) edges;
  WK_VECTOR(int) pending; /* vertices whose writes have yet to be followed */
  int depth;
} analysis;

/* A value, and the vertex of the value numbered 0 in its graph. */
typedef struct place {
  const wk_value *value;
  int base;
} place;

typedef WK_VECTOR(const wk_value *) operand_list;

static bool visit_block(analysis *a, const wk_block *block, int base);

static bool mentions(const wk_type *type, wk_type_kind kind, wk_type_kind other) {
  for (int i = 0; i < type->count; i++)
    if (mentions(type->items[i], kind, other)) return true;
  return type->kind == kind || type->kind == other;
}

static bool is_generic(const wk_type *type) {
  return mentions(type, WK_TYPE_VARIABLE, WK_TYPE_ANY);
}

static bool is_flat_list(const wk_type *type) {
  if (type->kind == WK_TYPE_OPTIONAL) type = type->items[0];
  return type->kind == WK_TYPE_LIST && type->items[0]->kind <= WK_TYPE_TENSOR;
}

static int vertex_of(analysis *a, place at) {
  int index = at.base + at.value->id;
  a->vertices.at[index].holds_container |= mentions(at.value->type, WK_TYPE_LIST, WK_TYPE_DICT);
  return index;
}

static bool add_edge(analysis *a, int from, int to, unsigned writes) {
  if (!WK_PUSH(&a->edges, (edge){to, a->vertices.at[from].first_edge, writes})) return false;
  a->vertices.at[from].first_edge = a->edges.count - 1;
  return true;
}

/* What is put in a list through one name can be taken out through another, so such edges go both
 * ways. */
static bool share(analysis *a, place value, place source) {
  int from = vertex_of(a, value), to = vertex_of(a, source);
  bool same_container = a->vertices.at[from].holds_container && a->vertices.at[to].holds_container;
  unsigned back = is_flat_list(source.value->type) ? WRITES_DATA : ANY_WRITES;
  return add_edge(a, from, to, ANY_WRITES) && (!same_container || add_edge(a, to, from, back));
}

static bool share_local(analysis *a, const wk_value *value, const wk_value *source, int base) {
  return share(a, (place){value, base}, (place){source, base});
}

static bool share_each(analysis *a, wk_value *const *values, wk_value *const *sources, int count,
                       int base) {
  for (int i = 0; i < count; i++)
    if (!share_local(a, values[i], sources[i], base)) return false;
  return true;
}

static bool mark(analysis *a, int index, unsigned writes) {
  vertex *v = &a->vertices.at[index];
  if (!v->holds_container) writes &= WRITES_DATA;
  if ((v->writes | writes) == v->writes) return true;
  v->writes |= writes;
  return WK_PUSH(&a->pending, index);
}

/* Returns the base of the graph's vertices, or NOWHERE on failure. */
static int visit_graph(analysis *a, const wk_graph *graph) {
  if (!wk_may_nest(a->depth, WK_MAX_CALL_DEPTH, "calls")) return NOWHERE;
  int base = a->vertices.count;
  for (int i = 0; i < graph->value_count; i++)
    if (!WK_PUSH(&a->vertices, (vertex){.first_edge = NOWHERE})) return NOWHERE;
  a->depth++;
  bool done = visit_block(a, graph->body, base);
  a->depth--;
  return done ? base : NOWHERE;
}

/* The callee's last inputs are the last operands. An operand is NULL if it is a constant. */
static bool visit_callee(analysis *a, const wk_node *node, const wk_graph *callee,
                         const wk_value *const *operands, int count, int base) {
  int inner = visit_graph(a, callee);
  if (inner == NOWHERE) return false;
  const wk_values *inputs = &callee->body->inputs;
  for (int i = 1; i <= count && i <= inputs->count; i++) {
    place operand = {operands[count - i], base};
    if (operand.value && !share(a, (place){inputs->at[inputs->count - i], inner}, operand))
      return false;
  }
  return share(a, (place){node->outputs.at[0], base}, (place){callee->body->outputs.at[0], inner});
}

static bool flatten(operand_list *operands, const wk_value *value) {
  const wk_node *maker = value->producer;
  wk_box constant = wk_value_constant(value);
  if (wk_box_is_sequence(constant)) {
    for (int i = 0; i < constant.list->count; i++)
      if (!WK_PUSH(operands, NULL)) return false;
    return true;
  }
  if (!maker || (maker->kind != WK_NODE_LIST && maker->kind != WK_NODE_TUPLE))
    return WK_PUSH(operands, value);
  for (int i = 0; i < maker->inputs.count; i++)
    if (!flatten(operands, maker->inputs.at[i])) return false;
  return true;
}

static const wk_graph *constant_graph(const wk_value *value) {
  wk_box constant = wk_value_constant(value);
  return constant.kind == WK_BOX_CALLABLE ? wk_callable_graph(constant.callable) : NULL;
}

static bool visit_subgraphs(analysis *a, const wk_node *node, int base) {
  int after = node->inputs.count;
  while (after > 0 && !constant_graph(node->inputs.at[after - 1])) after--;
  if (after == 0) return true;
  operand_list operands = {0};
  bool done = true;
  for (int i = after; done && i < node->inputs.count; i++)
    done = flatten(&operands, node->inputs.at[i]);
  for (int i = 0; done && i < after; i++) {
    const wk_graph *callee = constant_graph(node->inputs.at[i]);
    done = !callee || visit_callee(a, node, callee, operands.at, operands.count, base);
  }
  wk_free(operands.at);
  return done;
}

static bool writes_statistics(const wk_node *node, const wk_parameter *parameter) {
  if (!(node->op->facts & WK_OP_WRITES_STATISTICS) || strncmp(parameter->name, "running_", 8) != 0)
    return false;
  int flag = wk_schema_find_parameter(node->op->schema, "training");
  if (flag < 0) flag = wk_schema_find_parameter(node->op->schema, "use_input_stats");
  return flag < 0 || !wk_box_same(wk_value_constant(node->inputs.at[flag]), wk_box_bool(false));
}

/* Only the first tensors can come back, and one result made from several tensors is new. */
static bool may_return_unannotated(const wk_node *node, int input) {
  if (!(node->op->facts & WK_OP_MAY_RETURN_INPUT)) return false;
  const wk_schema *schema = node->op->schema;
  for (int i = 0; i < input; i++)
    if (mentions(schema->parameters[i].type, WK_TYPE_TENSOR, WK_TYPE_TENSOR)) return false;
  const wk_node *list = node->inputs.at[input]->producer;
  return schema->result_type->kind != WK_TYPE_TENSOR || !list || list->kind != WK_NODE_LIST ||
         list->inputs.count == 1;
}

/* For a generic argument that flows into `value`. Of a flat list, as in `a + b` or `a.extend(b)`,
 * only the items do, and the two lists stay apart. */
static bool share_generic(analysis *a, const wk_value *value, const wk_node *node, int input,
                          int base) {
  const wk_value *source = node->inputs.at[input];
  bool items_only =
      node->op->schema->parameters[input].type->kind == WK_TYPE_LIST && is_flat_list(source->type);
  if (!items_only) return share_local(a, value, source, base);
  return add_edge(a, vertex_of(a, (place){value, base}), vertex_of(a, (place){source, base}),
                  WRITES_DATA);
}

static bool visit_result(analysis *a, const wk_node *node, int input, int base) {
  const wk_schema *schema = node->op->schema;
  const wk_parameter *parameter = &schema->parameters[input];
  const wk_value *result = node->outputs.at[0];
  bool aliased = may_return_unannotated(node, input);
  for (int i = 0; i < schema->result_count; i++)
    aliased |= (schema->results[i].alias_sets & parameter->alias_sets) != 0;
  if (aliased) return share_local(a, result, node->inputs.at[input], base);
  return !is_generic(parameter->type) || !is_generic(schema->result_type) ||
         share_generic(a, result, node, input, base);
}

/* A container takes in the other arguments, and `set_` gives a tensor the storage of one. */
static bool visit_write(analysis *a, const wk_node *node, int input, int base) {
  const wk_type *type = node->op->schema->parameters[input].type;
  const wk_value *target = node->inputs.at[input];
  bool of_data = mentions(type, WK_TYPE_TENSOR, WK_TYPE_TENSOR);
  bool takes_storage = strncmp(node->op->schema->name, "aten::set_.", 11) == 0;
  if (takes_storage && !share_local(a, target, node->inputs.at[1], base)) return false;
  for (int i = input + 1; !of_data && i < node->op->schema->parameter_count; i++)
    if (!share_generic(a, target, node, i, base)) return false;
  return mark(a, vertex_of(a, (place){target, base}), of_data ? WRITES_DATA : WRITES_ITEMS);
}

static bool visit_operator(analysis *a, const wk_node *node, int base) {
  const wk_schema *schema = node->op->schema;
  if (strncmp(schema->name, "higher_order::", 14) == 0) return visit_subgraphs(a, node, base);
  for (int i = 0; i < schema->parameter_count; i++) {
    const wk_parameter *parameter = &schema->parameters[i];
    if ((parameter->written || writes_statistics(node, parameter)) &&
        !visit_write(a, node, i, base))
      return false;
    if (!visit_result(a, node, i, base)) return false;
  }
  return true;
}

/* Of a function that is no graph nothing is known, so it may write everything. */
static bool visit_call(analysis *a, const wk_node *node, int base) {
  const wk_graph *callee = wk_callable_graph(node->constant.callable);
  const wk_value *const *inputs = (const wk_value *const *)node->inputs.at;
  if (callee) return visit_callee(a, node, callee, inputs, node->inputs.count, base);
  for (int i = 0; i < node->inputs.count; i++)
    if (!mark(a, vertex_of(a, (place){inputs[i], base}), ANY_WRITES)) return false;
  return true;
}

static bool visit_loop(analysis *a, const wk_node *node, int base) {
  const wk_block *body = node->blocks[0];
  int count = node->outputs.count;
  return share_each(a, body->inputs.at + 1, node->inputs.at + 2, count, base) &&
         share_each(a, body->inputs.at + 1, body->outputs.at + 1, count, base) &&
         share_each(a, node->outputs.at, body->inputs.at + 1, count, base) &&
         visit_block(a, body, base);
}

/* `value` is read from an attribute of the node's class, or else stored in it. */
static bool share_attribute(analysis *a, const wk_node *node, int64_t slot, place value) {
  attribute wanted = {node->tested_type, slot, a->vertices.count};
  attribute *found = wk_map_get(&a->attributes, &wanted, offsetof(attribute, vertex));
  if (!found && !((found = wk_arena_copy(&a->arena, &wanted, sizeof wanted)) &&
                  WK_PUSH(&a->vertices, (vertex){.first_edge = NOWHERE}) &&
                  wk_map_put(&a->attributes, found, offsetof(attribute, vertex), found)))
    return false;
  place stored = {value.value, found->vertex - value.value->id};
  return node->kind == WK_NODE_GET_ATTRIBUTE ? share(a, value, stored) : share(a, stored, value);
}

static bool visit_node(analysis *a, const wk_node *node, int base) {
  switch (node->kind) {
    case WK_NODE_OPERATOR: return visit_operator(a, node, base);
    case WK_NODE_CALL: return visit_call(a, node, base);
    case WK_NODE_LOOP: return visit_loop(a, node, base);
    case WK_NODE_GET_ATTRIBUTE:
      return share_attribute(a, node, node->constant.integer, (place){node->outputs.at[0], base});
    case WK_NODE_SET_ATTRIBUTE:
      return share_attribute(a, node, node->constant.integer, (place){node->inputs.at[1], base});
    case WK_NODE_OBJECT:
      for (int i = 1; i < node->inputs.count; i++)
        if (!share_attribute(a, node, i, (place){node->inputs.at[i], base})) return false;
      return true;
    case WK_NODE_IF:
      for (int i = 0; i < 2; i++)
        if (!visit_block(a, node->blocks[i], base) ||
            !share_each(a, node->outputs.at, node->blocks[i]->outputs.at, node->outputs.count,
                        base))
          return false;
      return true;
    default: /* lists, tuples and their unpacking: each output may be, or hold, each input */
      for (int i = 0; i < node->outputs.count; i++)
        for (int j = 0; j < node->inputs.count; j++)
          if (!share_local(a, node->outputs.at[i], node->inputs.at[j], base)) return false;
      return true;
  }
}

static bool visit_block(analysis *a, const wk_block *block, int base) {
  if (!wk_check_stack("blocks")) return false;
  for (const wk_node *node = block->first; node; node = node->next)
    if (!visit_node(a, node, base)) return false;
  return true;
}

static bool follow_writes(analysis *a) {
  while (a->pending.count > 0) {
    vertex written = a->vertices.at[a->pending.at[--a->pending.count]];
    for (int e = written.first_edge; e != NOWHERE; e = a->edges.at[e].next)
      if (!mark(a, a->edges.at[e].source, written.writes & a->edges.at[e].writes)) return false;
  }
  return true;
}

static bool analyse(analysis *a, const wk_graph *graph) {
  return graph && !wk_failed() && visit_graph(a, graph) != NOWHERE && follow_writes(a);
}

static void free_analysis(analysis *a) {
  wk_free(a->vertices.at);
  wk_free(a->edges.at);
  wk_free(a->pending.at);
  wk_map_free(&a->attributes);
  wk_arena_free(&a->arena);
}

bool wk_graph_find_changed_attributes(const wk_graph *graph, wk_attribute_fn *visit,
                                      void *context) {
  analysis a = {0};
  bool done = analyse(&a, graph);
  for (size_t i = 0; done && i < a.attributes.capacity; i++) {
    const attribute *found = a.attributes.slots[i].key;
    if (found && a.vertices.at[found->vertex].writes & WRITES_ITEMS)
      visit(context, found->class_type, (int)found->slot);
  }
  free_analysis(&a);
  return done;
}

bool wk_graph_find_written_inputs(const wk_graph *graph, bool *written) {
  analysis a = {0};
  bool done = analyse(&a, graph);
  for (int i = 0; done && i < graph->body->inputs.count; i++)
    written[i] = a.vertices.at[graph->body->inputs.at[i]->id].writes != 0;
  free_analysis(&a);
  return done;
}
