/* Lowers `for` and `while`, and the exits from a loop or a function.
 *
 * Which variables a loop carries, and in what types, shows only at the end of its body: `best =
 * None` may come round as a Tensor. So the body is lowered on trial, and again with what that
 * taught, until nothing changes. Types only widen, so this ends. */
#include "script/compiler.h"

typedef struct carried {
  const char *name;
  const wk_type *type;
  const char *problem; /* set if no one type will do; then the variable is spoiled, not carried */
} carried;

typedef struct wk_loop {
  const wk_variable *before; /* the variables outside */
  const wk_variable *after;  /* those at some exit, to find the ones that are set only inside */
  WK_VECTOR(carried *) carried;
  wk_map by_name; /* of those */
  bool changed, breaks;
} wk_loop;

static carried *start_carrying(wk_compiler *c, wk_loop *loop, const wk_variable *variable) {
  carried *slot =
      wk_arena_copy(c->arena, &(carried){variable->name, variable->value->type}, sizeof *slot);
  loop->changed = true;
  bool added = slot && WK_PUSH(&loop->carried, slot) &&
               wk_map_put(&loop->by_name, slot->name, strlen(slot->name), slot);
  return added ? slot : NULL;
}

/* Makes sure that the loop can carry the variable's present value. */
static void learn(wk_compiler *c, wk_loop *loop, const wk_variable *now) {
  const wk_variable *old = wk_variable_find(loop->before, now->name);
  if (!old || !old->value) return;
  carried *slot = wk_map_get(&loop->by_name, now->name, strlen(now->name));
  if (!slot && wk_value_root(now->value) != wk_value_root(old->value))
    slot = start_carrying(c, loop, old);
  if (!slot) return;
  if (slot->problem || (now->value && wk_type_is_subtype(now->value->type, slot->type))) return;
  const wk_type *type = now->value ? wk_type_join(slot->type, now->value->type) : NULL;
  if (!type || wk_value_fit(old->value, type, (wk_leeway){0}) == WK_FIT_NONE ||
      wk_value_fit(now->value, type, (wk_leeway){0}) == WK_FIT_NONE)
    slot->problem = now->value ? wk_describe_clash(c, slot->type, now->value->type) : now->problem;
  else if (type == slot->type)
    return;
  else
    slot->type = type;
  loop->changed = true;
}

static wk_value **begin_exit(wk_compiler *c, bool go_on, bool returned) {
  wk_value **exit = c->path.exit = wk_arena_alloc(c->arena, (size_t)c->exit_count, sizeof(void *));
  c->path.alive = false;
  if (exit && c->loop) {
    exit[WK_EXIT_GO_ON] = wk_emit_bool(c, go_on);
    exit[WK_EXIT_RETURNED] = wk_emit_bool(c, returned);
  }
  return exit;
}

void wk_exit_function(wk_compiler *c, wk_value *result) {
  wk_value **exit = begin_exit(c, false, true);
  if (exit) exit[WK_EXIT_RESULT] = result;
}

void wk_exit_loop(wk_compiler *c, bool go_on) {
  wk_loop *loop = c->loop;
  if (!loop) {
    wk_script_fail(c->graph->source, "'%s' is outside any loop", go_on ? "continue" : "break");
    return;
  }
  const wk_variable *variables = loop->after = c->path.variables;
  loop->breaks |= !go_on;
  for (const wk_variable *v = variables; v != loop->before; v = v->older)
    if (wk_variable_find(variables, v->name) == v) learn(c, loop, v);

  wk_value **exit = begin_exit(c, go_on, false);
  for (int i = 0; exit && !loop->changed && i < loop->carried.count; i++) {
    const carried *slot = loop->carried.at[i];
    if (slot->problem) continue;
    wk_value *value = wk_variable_find(variables, slot->name)->value;
    exit[WK_EXIT_CARRIED + i] = wk_convert(c, value, slot->type, (wk_leeway){0});
  }
}

static bool is_endless(const wk_syntax *node) {
  return node->kind == WK_SYNTAX_WHILE && node->test->kind == WK_SYNTAX_CONSTANT &&
         wk_box_same(node->test->constant, wk_box_bool(true));
}

/* `while test: body` is `while True:` round `if test: body else: break`. */
static void lower_while_body(wk_compiler *c, const wk_syntax *node) {
  wk_branch branch = wk_branch_begin(c, wk_lower_condition(c, node->test));
  if (wk_branch_enter(c, &branch, true)) wk_lower_body(c, node->body, node);
  if (wk_branch_enter(c, &branch, false)) wk_exit_loop(c, false);
  wk_branch_end(c, &branch);
}

/* Makes the loop's node, with the carried variables as inputs, and lowers its body. */
static wk_node *try_loop(wk_compiler *c, const wk_syntax *syntax, const wk_iterable *iterable) {
  wk_loop *loop = c->loop;
  wk_value *limit = iterable ? iterable->length : wk_emit_int(c, INT64_MAX);
  wk_value **inputs = wk_arena_alloc(c->arena, 2 + (size_t)loop->carried.count, sizeof(void *));
  if (!inputs) return NULL;
  int count = 0;
  inputs[count++] = limit;
  inputs[count++] = wk_emit_bool(c, true);
  for (int i = 0; i < loop->carried.count; i++) {
    const carried *slot = loop->carried.at[i];
    wk_value *initial = wk_variable_find(loop->before, slot->name)->value;
    if (!slot->problem) inputs[count++] = wk_convert(c, initial, slot->type, (wk_leeway){0});
  }
  wk_node *node = wk_failed() ? NULL : wk_block_add_node(c->block, WK_NODE_LOOP, inputs, count);
  if (!node) return NULL;

  c->block = node->blocks[0];
  c->exit_count = WK_EXIT_CARRIED + loop->carried.count;
  wk_value *index = wk_block_add_input(c->block, wk_type_simple(WK_TYPE_INT), NULL);
  for (int i = 0; i < loop->carried.count; i++) {
    const carried *slot = loop->carried.at[i];
    if (slot->problem)
      wk_variable_spoil(c, slot->name, slot->problem);
    else
      wk_variable_set(c, slot->name, wk_block_add_input(c->block, slot->type, NULL));
  }
  if (iterable) {
    wk_lower_assignment(c, syntax->left, iterable->item(c, iterable, index));
    wk_lower_body(c, syntax->body, syntax);
  } else {
    lower_while_body(c, syntax);
  }
  return wk_failed() ? NULL : node;
}

/* Adds an entry of the body's exit record to its outputs. */
static void add_output(wk_compiler *c, wk_node *node, wk_value *value, const wk_type *type) {
  c->block = node->blocks[0];
  wk_block_add_output(c->block, value ? value : wk_emit_undefined(c, type));
  c->block = node->parent;
}

/* Carries one more value, which the body sets but never reads. */
static wk_value *carry_out(wk_compiler *c, wk_node *node, wk_value *initial, wk_value *value) {
  if (!initial) return NULL;
  wk_node_move_before(initial->producer, node);
  wk_node_add_input(node, initial);
  wk_block_add_input(node->blocks[0], initial->type, NULL);
  add_output(c, node, value, initial->type);
  return wk_node_add_output(node, initial->type);
}

static void bind_outputs(wk_compiler *c, const wk_loop *loop, wk_node *node, wk_value **exit) {
  add_output(c, node, exit ? exit[WK_EXIT_GO_ON] : NULL, wk_type_simple(WK_TYPE_BOOL));
  for (const wk_variable *v = loop->after; v != loop->before; v = v->older)
    if (!wk_variable_find(c->path.variables, v->name))
      wk_variable_spoil(c, v->name, "is set only inside a loop, which may not run");
  for (int i = 0; i < loop->carried.count; i++) {
    const carried *slot = loop->carried.at[i];
    if (slot->problem) {
      wk_variable_spoil(c, slot->name, slot->problem);
    } else {
      add_output(c, node, exit ? exit[WK_EXIT_CARRIED + i] : NULL, slot->type);
      wk_variable_set(c, slot->name, wk_node_add_output(node, slot->type));
    }
  }
}

/* A `return` inside the loop is, from outside, an exit that may have been taken. */
static void pass_on_return(wk_compiler *c, wk_node *node, wk_value **exit) {
  wk_value *result = exit[WK_EXIT_RESULT];
  wk_value *returned = carry_out(c, node, wk_emit_bool(c, false), exit[WK_EXIT_RETURNED]);
  wk_exit_function(c, carry_out(c, node, wk_emit_undefined(c, result->type), result));
  c->path.alive = true;
  c->path.exited = returned;
}

void wk_lower_loop(wk_compiler *c, const wk_syntax *syntax) {
  wk_iterable *iterable =
      syntax->kind == WK_SYNTAX_FOR ? wk_lower_iterable(c, syntax->right) : NULL;
  wk_loop loop = {.before = c->path.variables};
  wk_node *node = NULL;
  wk_compiler body;
  do {
    if (node) wk_node_remove(node);
    loop.changed = loop.breaks = false;
    loop.after = loop.before;
    body = *c;
    body.loop = &loop;
    node = wk_failed() ? NULL : try_loop(&body, syntax, iterable);
  } while (node && loop.changed);

  if (node) {
    wk_value **exit = body.path.exit;
    bind_outputs(c, &loop, node, exit);
    if (exit && exit[WK_EXIT_RESULT]) pass_on_return(c, node, exit);
    if (is_endless(syntax) && !loop.breaks) c->path.alive = false;
  }
  wk_free(loop.carried.at);
  wk_map_free(&loop.by_name);
}
