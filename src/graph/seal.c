/* Turns a verified graph into the interpreter's code, in one walk and in linear time. */
#include "base/error.h"
#include "base/limits.h"
#include "base/vector.h"
#include "graph/code.h"

typedef struct lifetime {
  int loop_depth; /* of its definition */
  int last_use;   /* an instruction */
  /* A loop reads an outer value on every trip, so a use there lasts as long as the loop. This is
   * the head of the last loop that did so, or -1. */
  int loop;
  bool holds_object;
} lifetime;

typedef struct compiler {
  int *slot_of; /* by the id of a value */
  WK_VECTOR(wk_instruction) instructions;
  WK_VECTOR(int) slots;
  WK_VECTOR(wk_box) constants;
  WK_VECTOR(lifetime) registers;
  WK_VECTOR(int) open_loops; /* their heads, outermost first */
  int64_t called_values;
} compiler;

static bool compile_block(compiler *c, const wk_block *block);

static bool new_register(compiler *c, const wk_type *type, int *slot) {
  *slot = c->registers.count;
  lifetime life = {
      .loop_depth = c->open_loops.count, .loop = -1, .holds_object = type->kind > WK_TYPE_NUMBER};
  return WK_PUSH(&c->registers, life);
}

static bool new_constant(compiler *c, wk_box constant, int *slot) {
  *slot = ~c->constants.count;
  return WK_PUSH(&c->constants, constant);
}

static bool define_values(compiler *c, const wk_values *values) {
  for (int i = 0; i < values->count; i++)
    if (!new_register(c, values->at[i]->type, &c->slot_of[values->at[i]->id])) return false;
  return true;
}

/* Starts an instruction. Its operands are added next, and then its results. */
static bool begin(compiler *c, wk_action action, const wk_node *node) {
  wk_instruction instruction = {.action = action, .first_slot = c->slots.count, .node = node};
  return WK_PUSH(&c->instructions, instruction);
}

static bool add_slot(compiler *c, int slot) {
  if (slot >= 0) {
    lifetime *life = &c->registers.at[slot];
    life->last_use = c->instructions.count - 1;
    if (c->open_loops.count > life->loop_depth) life->loop = c->open_loops.at[life->loop_depth];
  }
  return WK_PUSH(&c->slots, slot);
}

static bool add_operand(compiler *c, int slot) {
  c->instructions.at[c->instructions.count - 1].operand_count++;
  return add_slot(c, slot);
}

static bool add_result(compiler *c, int slot) {
  c->instructions.at[c->instructions.count - 1].result_count++;
  return add_slot(c, slot);
}

static bool add_operands(compiler *c, const wk_values *values, int first) {
  for (int i = first; i < values->count; i++)
    if (!add_operand(c, c->slot_of[values->at[i]->id])) return false;
  return true;
}

static bool add_results(compiler *c, const wk_values *values) {
  for (int i = 0; i < values->count; i++)
    if (!add_result(c, c->slot_of[values->at[i]->id])) return false;
  return true;
}

static bool compile_plain(compiler *c, wk_action action, const wk_node *node) {
  return define_values(c, &node->outputs) && begin(c, action, node) &&
         add_operands(c, &node->inputs, 0) && add_results(c, &node->outputs);
}

static bool compile_branch(compiler *c, const wk_node *node, const wk_block *branch) {
  if (!compile_block(c, branch)) return false;
  return node->outputs.count == 0 ||
         (begin(c, WK_ACTION_MOVE, node) && add_operands(c, &branch->outputs, 0) &&
          add_results(c, &node->outputs));
}

static bool compile_if(compiler *c, const wk_node *node) {
  int test = c->instructions.count;
  if (!define_values(c, &node->outputs) || !begin(c, WK_ACTION_JUMP_UNLESS, node) ||
      !add_operands(c, &node->inputs, 0) || !compile_branch(c, node, node->blocks[0]))
    return false;
  int leave = c->instructions.count;
  if (!begin(c, WK_ACTION_JUMP, node) || !compile_branch(c, node, node->blocks[1])) return false;
  c->instructions.at[test].target = leave + 1;
  c->instructions.at[leave].target = c->instructions.count;
  return true;
}

/* Between trips the carried values lie in the registers of the node's outputs. */
static bool compile_loop(compiler *c, const wk_node *node) {
  const wk_block *body = node->blocks[0];
  int go_on, trips, zero;
  if (!define_values(c, &node->outputs) || !new_register(c, wk_type_simple(WK_TYPE_BOOL), &go_on) ||
      !new_register(c, wk_type_simple(WK_TYPE_INT), &trips) ||
      !new_constant(c, wk_box_int(0), &zero))
    return false;
  if (!begin(c, WK_ACTION_MOVE, node) || !add_operand(c, zero) ||
      !add_operands(c, &node->inputs, 1) || !add_result(c, trips) || !add_result(c, go_on) ||
      !add_results(c, &node->outputs))
    return false;

  int head = c->instructions.count;
  if (!WK_PUSH(&c->open_loops, head) || !define_values(c, &body->inputs)) return false;
  if (!begin(c, WK_ACTION_ITERATE, node) || !add_operand(c, c->slot_of[node->inputs.at[0]->id]) ||
      !add_operand(c, go_on) || !add_operand(c, trips) || !add_operands(c, &node->outputs, 0) ||
      !add_results(c, &body->inputs) || !compile_block(c, body))
    return false;
  if (!begin(c, WK_ACTION_MOVE, node) || !add_operands(c, &body->outputs, 0) ||
      !add_result(c, go_on) || !add_results(c, &node->outputs) || !begin(c, WK_ACTION_JUMP, node))
    return false;
  c->open_loops.count--;
  c->instructions.at[c->instructions.count - 1].target = head;
  c->instructions.at[head].target = c->instructions.count;
  return true;
}

static bool compile_node(compiler *c, const wk_node *node) {
  int *slot = node->outputs.count ? &c->slot_of[node->outputs.at[0]->id] : NULL;
  switch (node->kind) {
    case WK_NODE_CONSTANT: return new_constant(c, node->constant, slot);
    case WK_NODE_UNDEFINED: return new_constant(c, WK_NONE, slot);
    case WK_NODE_REFINE: return compile_plain(c, WK_ACTION_MOVE, node);
    case WK_NODE_UNPACK: return compile_plain(c, WK_ACTION_UNPACK, node);
    case WK_NODE_IF: return compile_if(c, node);
    case WK_NODE_LOOP: return compile_loop(c, node);
    default: return compile_plain(c, WK_ACTION_EVALUATE, node);
  }
}

static bool compile_block(compiler *c, const wk_block *block) {
  if (!wk_check_stack("blocks")) return false;
  for (const wk_node *node = block->first; node; node = node->next) {
    const wk_graph *callee = wk_node_graph(node);
    if (callee) c->called_values += callee->expanded_values;
    if (!compile_node(c, node)) return false;
  }
  return true;
}

/* What a loop keeps alive dies with its backward jump, which is passed only on the way out. */
static int death(const compiler *c, const lifetime *life) {
  if (life->loop < 0) return life->last_use;
  return (int)wk_max(life->last_use, c->instructions.at[life->loop].target - 1);
}

/* A counting sort of the registers by their deaths. */
static int *sort_drops(compiler *c, wk_arena *arena) {
  wk_instruction *instructions = c->instructions.at;
  for (int r = 0; r < c->registers.count; r++)
    instructions[death(c, &c->registers.at[r])].first_drop += c->registers.at[r].holds_object;
  int total = 0;
  for (int i = 0; i < c->instructions.count; i++) {
    total += instructions[i].first_drop;
    instructions[i].first_drop = total;
  }
  int *drops = wk_arena_alloc(arena, (size_t)total, sizeof *drops);
  for (int r = 0; drops && r < c->registers.count; r++)
    if (c->registers.at[r].holds_object)
      drops[--instructions[death(c, &c->registers.at[r])].first_drop] = r;
  return drops;
}

#define KEEP(arena, vector)                                                                        \
  wk_arena_copy(arena, (vector).at, (size_t)(vector).count * sizeof *(vector).at)

static wk_code *finish(compiler *c, wk_arena *arena) {
  wk_code *code = WK_ARENA_NEW(arena, wk_code);
  if (!code) return NULL;
  code->drops = sort_drops(c, arena);
  code->instructions = KEEP(arena, c->instructions);
  code->slots = KEEP(arena, c->slots);
  code->constants = KEEP(arena, c->constants);
  code->register_count = c->registers.count;
  for (int i = 0; i < c->instructions.count; i++)
    code->most_operands = (int)wk_max(code->most_operands, c->instructions.at[i].operand_count);
  return wk_failed() ? NULL : code;
}

/* Whatever walks a graph meets a callee at each use. */
static bool check_size(wk_graph *graph, const compiler *c) {
  graph->expanded_values = graph->value_count + c->called_values;
  return graph->expanded_values <= WK_MAX_EXPANDED_VALUES ||
         wk_fail(WK_ERR_UNSUPPORTED,
                 "%s is too large with all that it calls: the limit is %d values", graph->name,
                 WK_MAX_EXPANDED_VALUES);
}

bool wk_graph_seal(wk_graph *graph) {
  if (!wk_graph_verify(graph)) return false;
  if (graph->code) return true;
  const wk_block *body = graph->body;
  compiler c = {.slot_of = wk_alloc((size_t)graph->value_count, sizeof(int))};
  if (c.slot_of && WK_RESERVE(&c.constants, 1) && define_values(&c, &body->inputs) &&
      compile_block(&c, body) && begin(&c, WK_ACTION_RETURN, NULL) &&
      add_operands(&c, &body->outputs, 0) && check_size(graph, &c))
    graph->code = finish(&c, &graph->arena);
  wk_free(c.slot_of);
  wk_free(c.instructions.at);
  wk_free(c.slots.at);
  wk_free(c.constants.at);
  wk_free(c.registers.at);
  wk_free(c.open_loops.at);
  return graph->code != NULL;
}
