/* Runs sealed graphs. Types are only promises here: each value is checked before use. */
#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"
#include "dispatch/context.h"
#include "dispatch/dispatch.h"
#include "graph/code.h"

enum {
  STACK_BOXES = 40, /* a frame with more lies on the heap */
  FAILED = -1,      /* in place of the next instruction */
};

static _Thread_local int call_depth;
static _Thread_local const wk_node *current_node;

typedef struct frame {
  const wk_code *code;
  wk_box *registers;
  wk_box *arguments; /* borrowed, for the instruction that is running */
} frame;

const wk_node *wk_interpreter_current_node(void) { return current_node; }

static inline wk_box load(const frame *f, int slot) {
  return slot >= 0 ? f->registers[slot] : f->code->constants[~slot];
}

/* Takes over the caller's reference. */
static inline void store(frame *f, int slot, wk_box value) {
  wk_box_release(f->registers[slot]);
  f->registers[slot] = value;
}

static bool expect(wk_box value, wk_box_kind kind, const char *role) {
  return value.kind == kind || wk_fail(WK_ERR_ARGUMENT, "%s must be %s, not %s", role,
                                       wk_box_kind_name(kind), wk_box_kind_name(value.kind));
}

static wk_box access_attribute(const wk_node *node, const wk_box *args) {
  int slot = (int)node->constant.integer;
  if (args[0].kind != WK_BOX_LIST || slot >= args[0].list->count)
    return WK_FAIL_BOX(WK_ERR_RUNTIME, "AttributeError: expected an object of %s, not %s",
                       node->tested_type->text, wk_box_kind_name(args[0].kind));
  if (node->kind == WK_NODE_GET_ATTRIBUTE) return args[0].list->at[slot];
  return wk_list_set(args[0].list, slot, args[1]) ? WK_NONE : WK_INVALID;
}

static wk_box apply(const wk_node *node, const wk_box *args, int count) {
  switch (node->kind) {
    case WK_NODE_OPERATOR: return wk_op_call(node->op, args, count);
    case WK_NODE_CALL: return wk_callable_call(node->constant.callable, args, count);
    case WK_NODE_OBJECT:
    case WK_NODE_LIST: return wk_box_list(args, count);
    case WK_NODE_GET_ATTRIBUTE:
    case WK_NODE_SET_ATTRIBUTE: return access_attribute(node, args);
    case WK_NODE_TUPLE: return wk_box_tuple(args, count);
    case WK_NODE_IS_INSTANCE: return wk_box_bool(wk_type_admits(node->tested_type, args[0]));
    default:
      if (!expect(args[0], WK_BOX_STRING, "an exception's message")) return WK_INVALID;
      return WK_FAIL_BOX(WK_ERR_RUNTIME, "%s", args[0].string->text);
  }
}

static bool evaluate(frame *f, const wk_instruction *instruction, const int *slots) {
  const wk_node *node = instruction->node, *outer = current_node;
  int count = instruction->operand_count;
  for (int i = 0; i < count; i++) f->arguments[i] = load(f, slots[i]);
  if (!outer || node->source.module) current_node = node;
  wk_scope scope = wk_scope_begin();
  wk_box result = wk_box_retain(apply(node, f->arguments, count));
  wk_scope_end(scope, NULL);
  current_node = outer;
  if (!wk_box_ok(result)) return false;
  if (instruction->result_count) store(f, slots[count], result);
  return true;
}

static bool unpack(frame *f, const int *slots, int count) {
  wk_box sequence = load(f, slots[0]);
  if (!wk_box_is_sequence(sequence))
    return wk_fail(WK_ERR_ARGUMENT, "cannot unpack %s", wk_box_kind_name(sequence.kind));
  if (sequence.list->count != count)
    return wk_fail(WK_ERR_RUNTIME, "ValueError: %s values to unpack (expected %d, got %d)",
                   sequence.list->count > count ? "too many" : "not enough", count,
                   sequence.list->count);
  for (int i = 0; i < count; i++) store(f, slots[1 + i], wk_box_retain(sequence.list->at[i]));
  return true;
}

static int iterate(frame *f, const wk_instruction *instruction, const int *slots, int next) {
  wk_box limit = load(f, slots[0]), go_on = load(f, slots[1]);
  if (!expect(limit, WK_BOX_INT, "a trip count") || !expect(go_on, WK_BOX_BOOL, "a condition"))
    return FAILED;
  int64_t *trips = &f->registers[slots[2]].integer;
  if (!go_on.boolean || *trips >= limit.integer) return instruction->target;
  const int *body_inputs = slots + instruction->operand_count;
  store(f, body_inputs[0], wk_box_int((*trips)++));
  for (int i = 1; i < instruction->result_count; i++) {
    store(f, body_inputs[i], f->registers[slots[2 + i]]);
    f->registers[slots[2 + i]] = WK_INVALID;
  }
  return next;
}

/* Returns the instruction to run next. */
static inline int step(frame *f, const wk_instruction *instruction, int next) {
  const int *slots = f->code->slots + instruction->first_slot;
  int count = instruction->result_count;
  switch (instruction->action) {
    case WK_ACTION_EVALUATE: return evaluate(f, instruction, slots) ? next : FAILED;
    case WK_ACTION_UNPACK: return unpack(f, slots, count) ? next : FAILED;
    case WK_ACTION_MOVE:
      for (int i = 0; i < count; i++) store(f, slots[count + i], wk_box_retain(load(f, slots[i])));
      return next;
    case WK_ACTION_JUMP_UNLESS: {
      wk_box test = load(f, slots[0]);
      if (!expect(test, WK_BOX_BOOL, "a condition")) return FAILED;
      return test.boolean ? next : instruction->target;
    }
    case WK_ACTION_ITERATE: return iterate(f, instruction, slots, next);
    default: return instruction->target;
  }
}

/* The result is borrowed from the frame. */
static wk_box run(frame *f) {
  const wk_code *code = f->code;
  wk_watch *watch = &wk_context_current()->watch;
  /* A loop's body may have no instruction but its return. */
  if (!wk_watch_allows(watch)) return WK_INVALID;
  int at = 0;
  while (code->instructions[at].action != WK_ACTION_RETURN) {
    const wk_instruction *instruction = &code->instructions[at];
    at = wk_watch_allows(watch) ? step(f, instruction, at + 1) : FAILED;
    if (at == FAILED) {
      wk_error_locate(&instruction->node->source);
      return WK_INVALID;
    }
    for (int i = instruction->first_drop; i < code->instructions[at].first_drop; i++)
      store(f, code->drops[i], WK_INVALID);
  }
  return load(f, code->slots[code->instructions[at].first_slot]);
}

static bool check_call(const wk_graph *graph, const wk_box *args, int count) {
  if (wk_failed()) return false;
  if (!graph->code) return wk_fail(WK_ERR_INTERNAL, "the graph %s is not sealed", graph->name);
  if (count != graph->body->inputs.count)
    return wk_fail(WK_ERR_ARGUMENT, "%s takes %d arguments, but was given %d", graph->name,
                   graph->body->inputs.count, count);
  for (int i = 0; i < count; i++)
    if (!wk_box_ok(args[i]))
      return wk_fail(WK_ERR_ARGUMENT, "argument %d of %s is invalid", i, graph->name);
  return wk_may_nest(call_depth, WK_MAX_CALL_DEPTH, "calls");
}

wk_box wk_graph_interpret(wk_callable *self, const wk_box *args, int count) {
  const wk_graph *graph = (const wk_graph *)self;
  if (!check_call(graph, args, count)) return WK_INVALID;
  const wk_code *code = graph->code;
  wk_box on_stack[STACK_BOXES];
  size_t size = (size_t)code->register_count + (size_t)code->most_operands;
  wk_box *registers = size <= STACK_BOXES ? on_stack : wk_alloc(size, sizeof(wk_box));
  if (!registers) return WK_INVALID;
  for (int r = 0; r < code->register_count; r++)
    registers[r] = r < count ? wk_box_retain(args[r]) : WK_INVALID;

  frame f = {code, registers, registers + code->register_count};
  call_depth++;
  wk_box result = wk_box_retain(run(&f));
  call_depth--;

  for (int r = 0; r < code->register_count; r++) wk_box_release(registers[r]);
  if (registers != on_stack) wk_free(registers);
  return !wk_box_has_object(result) || wk_scope_adopt(result.object) ? result : WK_INVALID;
}
