/* What happens to variables where a path forks and meets again: a test narrows their
 * types in each arm, and those that differ at the end become outputs of the `if`. */
#include <stdio.h>

#include "script/compiler.h"

/* How many `and`, `or` and `not` are followed in search of what a test says about a type. */
enum { MAX_NARROWING_STEPS = 256 };

const char *wk_describe_clash(wk_compiler *c, const wk_type *a, const wk_type *b) {
  char text[256];
  snprintf(text, sizeof text, "is %s on one path and %s on another", a->text, b->text);
  const char *copy = wk_arena_strndup(c->arena, text, strlen(text));
  return copy ? copy : "";
}

const wk_value *wk_value_root(const wk_value *value) {
  while (wk_made_by(value, WK_NODE_REFINE)) value = value->producer->inputs.at[0];
  return value;
}

typedef struct narrowing {
  const wk_value *root;
  int steps;
  bool tests_a_type; /* of any value */
} narrowing;

static const wk_type *narrow_by_instance(const wk_type *type, const wk_type *tested, bool truth) {
  if (wk_type_is_subtype(type, tested)) return truth ? type : NULL;
  if (truth) return wk_type_is_subtype(tested, type) ? tested : type;
  if (type->kind != WK_TYPE_OPTIONAL) return type;
  if (tested->kind == WK_TYPE_NONE) return type->items[0];
  return wk_type_is_subtype(type->items[0], tested) ? wk_type_simple(WK_TYPE_NONE) : type;
}

/* What is left of `type` if `test` is `truth`; NULL if that cannot happen. */
static const wk_type *narrow(narrowing *n, const wk_type *type, const wk_value *test, bool truth) {
  const wk_node *node = test->producer;
  if (!type || !node || ++n->steps > MAX_NARROWING_STEPS) return type;
  if (node->kind == WK_NODE_CONSTANT) return node->constant.boolean == truth ? type : NULL;
  n->tests_a_type |= node->kind == WK_NODE_IS_INSTANCE;
  if (node->kind == WK_NODE_IS_INSTANCE && wk_value_root(node->inputs.at[0]) == n->root)
    return narrow_by_instance(type, node->tested_type, truth);
  if (node->kind == WK_NODE_OPERATOR && wk_same_text(node->op->schema->name, "aten::__not__"))
    return narrow(n, type, node->inputs.at[0], !truth);
  if (node->kind != WK_NODE_IF) return type;

  int output = 0;
  while (node->outputs.at[output] != test) output++;
  const wk_type *arms[2];
  for (int i = 0; i < 2; i++) {
    arms[i] = narrow(n, type, node->blocks[i]->outputs.at[output], truth);
    arms[i] = narrow(n, arms[i], node->inputs.at[0], i == 0);
  }
  if (!arms[0] || !arms[1]) return arms[0] ? arms[0] : arms[1];
  const wk_type *joined = wk_type_join(arms[0], arms[1]);
  return joined && wk_type_is_subtype(joined, type) ? joined : type;
}

static void narrow_variables(wk_compiler *c, const wk_value *test, bool truth) {
  const wk_variable *all = c->path.variables;
  for (const wk_variable *v = wk_variable_narrowable(all); v;
       v = wk_variable_narrowable(v->older)) {
    if (wk_variable_find(all, v->name) != v) continue;
    narrowing n = {wk_value_root(v->value)};
    const wk_type *type = narrow(&n, v->value->type, test, truth);
    if (!n.tests_a_type) return;
    if (type && type != v->value->type)
      wk_variable_set(c, v->name, wk_emit_refine(c, v->value, type));
  }
}

wk_branch wk_branch_begin(wk_compiler *c, wk_value *test) {
  wk_branch branch = {.test = test, .before = c->path};
  if (!wk_failed() && !wk_box_ok(wk_known_value(test)))
    branch.node = wk_block_add_node(c->block, WK_NODE_IF, &test, 1);
  return branch;
}

static void close_arm(wk_compiler *c, wk_branch *branch, int arm) {
  branch->paths[arm] = c->path;
  branch->results[arm] = branch->result;
  c->path = branch->before;
}

bool wk_branch_enter(wk_compiler *c, wk_branch *branch, bool truth) {
  if (wk_failed()) return false;
  if (!branch->node) return wk_known_value(branch->test).boolean == truth;
  if (!truth) close_arm(c, branch, 0);
  c->block = branch->node->blocks[!truth];
  /* An archive's code spells out each narrowing. */
  if (!c->script->package) narrow_variables(c, branch->test, truth);
  return !wk_failed();
}

/* An output of the `if`. An arm whose value is NULL is one after which nothing reads it. */
static wk_value *merge_as(wk_compiler *c, wk_node *node, wk_value *const values[2],
                          const wk_type *type) {
  for (int i = 0; i < 2; i++) {
    c->block = node->blocks[i];
    wk_block_add_output(c->block, values[i] ? wk_convert(c, values[i], type, (wk_leeway){0})
                                            : wk_emit_undefined(c, type));
  }
  c->block = node->parent;
  return wk_failed() ? NULL : wk_node_add_output(node, type);
}

static const wk_type *merged_type(wk_value *const values[2]) {
  if (values[0] && values[1]) return wk_common_type(values[0], values[1]);
  return values[0] ? values[0]->type : values[1]->type;
}

static wk_value *merge(wk_compiler *c, wk_node *node, wk_value *a, wk_value *b) {
  if (a == b) return a;
  wk_value *values[] = {a, b};
  const wk_type *type = merged_type(values);
  if (type) return merge_as(c, node, values, type);
  return WK_REFUSE(c, "the result %s", wk_describe_clash(c, a->type, b->type));
}

static void merge_variable(wk_compiler *c, const wk_branch *branch, const char *name) {
  wk_value *values[2] = {0};
  for (int i = 0; i < 2; i++) {
    if (!branch->paths[i].alive) continue;
    const wk_variable *v = wk_variable_find(branch->paths[i].variables, name);
    if (!v || !v->value) {
      wk_variable_spoil(c, name, v ? v->problem : "is not set on every path that leads here");
      return;
    }
    values[i] = v->value;
  }
  const wk_type *type = merged_type(values);
  if (!type) {
    wk_variable_spoil(c, name, wk_describe_clash(c, values[0]->type, values[1]->type));
    return;
  }
  const wk_variable *old = wk_variable_find(branch->before.variables, name);
  const wk_value *root =
      old && old->value && old->value->type == type ? wk_value_root(old->value) : NULL;
  bool was_only_narrowed =
      root && wk_value_root(values[0]) == root && wk_value_root(values[1]) == root;
  if (was_only_narrowed) return;
  wk_variable_set(c, name,
                  values[0] == values[1] ? values[0] : merge_as(c, branch->node, values, type));
}

static void merge_variables(wk_compiler *c, const wk_branch *branch) {
  const wk_variable *before = branch->before.variables;
  for (int i = 0; i < 2; i++) {
    if (!branch->paths[i].alive) continue;
    for (const wk_variable *v = branch->paths[i].variables; v != before; v = v->older)
      if (!wk_failed() &&
          wk_variable_find(c->path.variables, v->name) == wk_variable_find(before, v->name))
        merge_variable(c, branch, v->name);
  }
}

static void merge_exits(wk_compiler *c, const wk_branch *branch) {
  const wk_path *paths = branch->paths;
  c->path.exit = NULL;
  if (!paths[0].exit && !paths[1].exit) return;
  c->path.exit = wk_arena_alloc(c->arena, (size_t)c->exit_count, sizeof(wk_value *));
  for (int i = 0; i < c->exit_count && !wk_failed(); i++)
    c->path.exit[i] = merge(c, branch->node, paths[0].exit ? paths[0].exit[i] : NULL,
                            paths[1].exit ? paths[1].exit[i] : NULL);
  if (!c->path.alive) return;

  wk_value *exited[2];
  for (int i = 0; i < 2; i++) {
    c->block = branch->node->blocks[i];
    exited[i] =
        paths[i].alive && paths[i].exit ? paths[i].exited : wk_emit_bool(c, !paths[i].alive);
  }
  c->path.exited = merge_as(c, branch->node, exited, wk_type_simple(WK_TYPE_BOOL));
}

wk_value *wk_branch_end(wk_compiler *c, wk_branch *branch) {
  if (wk_failed()) return NULL;
  if (!branch->node) return branch->result;
  close_arm(c, branch, 1);
  c->block = branch->node->parent;
  c->path.alive = branch->paths[0].alive || branch->paths[1].alive;
  merge_variables(c, branch);
  if (branch->paths[0].exit != branch->before.exit || branch->paths[1].exit != branch->before.exit)
    merge_exits(c, branch);
  return wk_failed() ? NULL : merge(c, branch->node, branch->results[0], branch->results[1]);
}
