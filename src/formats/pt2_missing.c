/* The operators that a program needs and Wick lacks. Dead code is gone by the time they are sought,
 * so one that nothing needs is not missed. */
#include "formats/pt2_loader.h"

enum { MOST_LISTED = 64 }; /* more than a message has room for */

typedef WK_VECTOR(wk_pt2_missing) missing_calls;

static bool find_missing(missing_calls *found, const wk_graph *graph) {
  const wk_op *unknown = wk_op_lookup(WK_PT2_UNKNOWN);
  for (const wk_node *node = graph->body->first; node; node = node->next) {
    const wk_op *op = node->op;
    if (node->constant.kind == WK_BOX_CALLABLE) {
      const wk_graph *subgraph = wk_callable_graph(node->constant.callable);
      if (subgraph && !find_missing(found, subgraph)) return false;
      op = wk_callable_op(node->constant.callable);
    }
    if (!op || (op != unknown && wk_op_is_implemented(op))) continue;
    wk_box name = op == unknown && node->op ? wk_value_constant(node->inputs.at[0]) : WK_INVALID;
    wk_pt2_missing missing = {name.kind == WK_BOX_STRING ? name.string->text : op->schema->name,
                              op != unknown, node->source};
    if (!WK_PUSH(found, missing)) return false;
  }
  return true;
}

bool wk_pt2_find_missing(wk_pt2 *program) {
  missing_calls found = {0};
  if (find_missing(&found, program->graph)) program->missing = WK_PT2_KEEP(program, found);
  program->missing_count = program->missing ? found.count : 0;
  wk_free(found.at);
  return !wk_failed();
}

bool wk_pt2_check_operators(const wk_pt2 *program) {
  bool can_run = true;
  for (int i = 0; i < program->missing_count; i++) can_run &= program->missing[i].avoidable;
  if (can_run) return true;
  wk_fail(WK_ERR_UNSUPPORTED, "the program uses operators that Wick cannot run:");
  const char *listed[MOST_LISTED];
  for (int i = 0, count = 0; i < program->missing_count && count < MOST_LISTED; i++) {
    const wk_pt2_missing *missing = &program->missing[i];
    int earlier = 0;
    while (earlier < count && strcmp(listed[earlier], missing->name) != 0) earlier++;
    if (earlier < count) continue;
    listed[count++] = missing->name;
    wk_error_note("%s (%s)", missing->name,
                  missing->known ? "not implemented yet"
                                 : "unknown: a custom operator, or one from a newer PyTorch");
    wk_error_locate(&missing->source);
  }
  return false;
}
