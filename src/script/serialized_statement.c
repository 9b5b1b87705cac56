/* The statements that only an archive has, and its branches that do not compile. */
#include <stdio.h>

#include "script/classes.h"
#include "script/compiler.h"

/* A function that fails is compiled again at each call, so this bounds the time. */
enum { MAX_FAILED_ATTEMPTS = 256 };

static void lower_with(wk_compiler *c, const wk_syntax *node) {
  wk_value *manager = wk_lower_expression(c, node->right);
  if (!manager) return;
  /* There is no profiler to tell. */
  bool is_idle = strstr(manager->type->text, ".autograd.profiler.");
  wk_value *entered =
      is_idle ? manager : wk_emit_method_call(c, "__enter__", WK_POSITIONAL(manager));
  if (node->left) wk_lower_assignment(c, node->left, entered);
  wk_lower_statements(c, node->body);
  if (c->path.exit) wk_script_fail(node->source, "'with' cannot be left early");
  wk_value *none = wk_emit_constant(c, WK_NONE);
  if (!is_idle) wk_emit_method_call(c, "__exit__", WK_POSITIONAL(manager, none, none, none));
}

/* The `fork` comes next, so the function runs here, and its name stands for its result. */
static void lower_forked_function(wk_compiler *c, const wk_syntax *node) {
  wk_compiler inner = *c;
  inner.result_type = NULL;
  inner.loop = NULL;
  inner.exit_count = WK_EXIT_CARRIED;
  wk_lower_body(&inner, node->body, node);
  if (inner.path.exit)
    wk_variable_set(c, node->text, inner.path.exit[WK_EXIT_RESULT]);
  else
    c->path.alive = false;
}

bool wk_lower_serialized_statement(wk_compiler *c, const wk_syntax *node) {
  if (node->kind == WK_SYNTAX_WITH) lower_with(c, node);
  if (node->kind == WK_SYNTAX_FUNCTION) lower_forked_function(c, node);
  return node->kind == WK_SYNTAX_WITH || node->kind == WK_SYNTAX_FUNCTION;
}

wk_attempt wk_attempt_begin(const wk_compiler *c) { return (wk_attempt){*c, c->block->last}; }

void wk_attempt_end(wk_compiler *c, const wk_attempt *attempt) {
  wk_package *package = c->script->package;
  if (!package || wk_error_status() != WK_ERR_SCRIPT ||
      ++package->failed_attempts > MAX_FAILED_ATTEMPTS)
    return;
  const char *pending;
  char message[WK_ERROR_CAPACITY];
  wk_error_take(&pending);
  snprintf(message, sizeof message, "%s", pending);
  *c = attempt->before;
  while (c->block->last != attempt->last) wk_node_remove(c->block->last);
  WK_EMIT(c, "wick::unsupported", wk_emit_string(c, message));
  c->path.alive = false;
}
