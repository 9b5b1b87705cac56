/* Lowers statements. After one that may have exited, the rest go under a test that it did not. */
#include "script/compiler.h"

/* `a, *b, c = list`. */
static void assign_around_star(wk_compiler *c, const wk_syntax *targets, wk_value *sequence) {
  int count = wk_syntax_count(targets), position = 0;
  wk_value *length = WK_EMIT(c, "aten::len", sequence);
  wk_emit_check(c, wk_emit_binary(c, ">=", length, wk_emit_int(c, count - 1)),
                "not enough values to unpack");
  for (const wk_syntax *target = targets; target; target = target->next, position++) {
    wk_value *start = wk_emit_int(c, position);
    if (target->kind != WK_SYNTAX_STARRED || position < 0) {
      wk_lower_assignment(c, target, WK_EMIT(c, "aten::__getitem__", sequence, start));
      continue;
    }
    position -= count; /* the rest count from the end */
    wk_value *stop = wk_emit_binary(c, "+", length, wk_emit_int(c, position + 1));
    wk_lower_assignment(c, target->left, WK_EMIT(c, "aten::slice.t", sequence, start, stop));
  }
}

static void assign_each(wk_compiler *c, const wk_syntax *targets, wk_value *sequence) {
  if (wk_value_is(sequence, WK_TYPE_TENSOR)) sequence = WK_EMIT(c, "aten::unbind", sequence);
  for (const wk_syntax *target = targets; target; target = target->next) {
    if (target->kind != WK_SYNTAX_STARRED) continue;
    assign_around_star(c, targets, sequence);
    return;
  }
  wk_value **items = wk_emit_unpack(c, sequence, wk_syntax_count(targets));
  for (const wk_syntax *target = targets; target && items; target = target->next)
    wk_lower_assignment(c, target, *items++);
}

void wk_lower_assignment(wk_compiler *c, const wk_syntax *target, wk_value *value) {
  wk_source outer;
  wk_place place;
  if (!wk_compiler_enter(c, target, &outer)) return;
  if (target->kind == WK_SYNTAX_NAME)
    wk_variable_set(c, target->text, value);
  else if (target->kind == WK_SYNTAX_TUPLE || target->kind == WK_SYNTAX_LIST)
    assign_each(c, target->items, value);
  else if (target->kind == WK_SYNTAX_ATTRIBUTE && c->script->package)
    wk_emit_set_attribute(c, wk_lower_expression(c, target->left), target->text, value);
  else if (target->kind != WK_SYNTAX_SUBSCRIPT)
    wk_script_fail(target->source, "this cannot be assigned to");
  else if (wk_lower_place(c, target, &place))
    wk_place_store(c, &place, value);
  wk_compiler_leave(c, outer);
}

static void lower_assign(wk_compiler *c, const wk_syntax *node) {
  const wk_type *type = node->annotation ? wk_annotation_type(c->script, node->annotation) : NULL;
  if (!node->right) return;
  wk_value *value = wk_lower_expression(c, node->right);
  if (type) value = wk_coerce(c, value, type, "the value");
  /* An archive annotates a variable to give it a wider type. */
  if (type && value && c->script->package && value->type != type)
    value = wk_emit_refine(c, value, type);
  for (const wk_syntax *target = node->items; target; target = target->next)
    wk_lower_assignment(c, target, value);
}

static void lower_augmented(wk_compiler *c, const wk_syntax *node) {
  wk_place place;
  bool indexed = node->left->kind == WK_SYNTAX_SUBSCRIPT;
  if (indexed && !wk_lower_place(c, node->left, &place)) return;
  wk_value *old = indexed ? wk_place_load(c, &place) : wk_lower_expression(c, node->left);
  wk_value *value = wk_emit_augmented(c, node->text, old, wk_lower_expression(c, node->right));
  if (indexed)
    wk_place_store(c, &place, value);
  else
    wk_lower_assignment(c, node->left, value);
}

static void lower_delete(wk_compiler *c, const wk_syntax *target) {
  wk_place place;
  if (target->kind == WK_SYNTAX_NAME && wk_lower_expression(c, target))
    wk_variable_spoil(c, target->text, "was deleted");
  else if (target->kind == WK_SYNTAX_SUBSCRIPT && wk_lower_place(c, target, &place) && place.key)
    WK_EMIT(c, "aten::Delete", place.container, place.key);
  else
    wk_script_fail(target->source, "only a variable or an item can be deleted");
}

static void lower_return(wk_compiler *c, const wk_syntax *value) {
  wk_value *result = value ? wk_lower_expression(c, value) : wk_emit_constant(c, WK_NONE);
  if (c->result_type) result = wk_coerce(c, result, c->result_type, "the value to return");
  wk_exit_function(c, result);
}

/* Ends the path with an error that says `message`, or `fallback` if that is NULL. */
static void lower_failure(wk_compiler *c, const wk_syntax *message, const char *fallback) {
  wk_value *text = message ? wk_lower_expression(c, message) : wk_emit_string(c, fallback);
  wk_emit_raise(c, wk_value_is(text, WK_TYPE_STRING) ? text : WK_EMIT(c, "aten::str", text));
  c->path.alive = false;
}

/* Nothing catches an exception, so only its message matters. */
static void lower_raise(wk_compiler *c, const wk_syntax *exception) {
  bool called = exception->kind == WK_SYNTAX_CALL;
  const wk_syntax *name = called ? exception->left : exception;
  const wk_syntax *message = called ? exception->items : NULL;
  if ((name->kind != WK_SYNTAX_NAME && name->kind != WK_SYNTAX_ATTRIBUTE) ||
      wk_variable_find(c->path.variables, name->text) || wk_syntax_count(message) > 1)
    wk_script_fail(exception->source, "raise an exception with one message: RuntimeError(\"...\")");
  else
    lower_failure(c, message, name->text);
}

static void lower_assert(wk_compiler *c, const wk_syntax *node) {
  wk_branch branch = wk_branch_begin(c, wk_lower_condition(c, node->test));
  wk_branch_enter(c, &branch, true);
  if (wk_branch_enter(c, &branch, false)) lower_failure(c, node->left, "assertion failed");
  wk_branch_end(c, &branch);
}

static void lower_arm(wk_compiler *c, const wk_syntax *first) {
  wk_attempt attempt = wk_attempt_begin(c);
  wk_lower_statements(c, first);
  wk_attempt_end(c, &attempt);
}

/* Returns the statement that comes next. If the true arm always exits, those that follow go
 * straight into the false arm, which saves testing for the exit. */
static const wk_syntax *lower_if(wk_compiler *c, const wk_syntax *node) {
  const wk_syntax *next = node->next;
  wk_branch branch = wk_branch_begin(c, wk_lower_condition(c, node->test));
  if (wk_branch_enter(c, &branch, true)) lower_arm(c, node->body);
  bool exits = !c->path.alive && c->path.exit;
  if (wk_branch_enter(c, &branch, false)) {
    lower_arm(c, node->otherwise);
    if (exits) {
      wk_lower_statements(c, next);
      next = NULL;
    }
  }
  wk_branch_end(c, &branch);
  return next;
}

/* Returns the statement that comes next. */
static const wk_syntax *lower_statement(wk_compiler *c, const wk_syntax *node) {
  switch (node->kind) {
    case WK_SYNTAX_IF: return lower_if(c, node);
    case WK_SYNTAX_FOR:
    case WK_SYNTAX_WHILE: wk_lower_loop(c, node); break;
    case WK_SYNTAX_EXPRESSION:
      if (node->left->kind != WK_SYNTAX_STRING && node->left->kind != WK_SYNTAX_ELLIPSIS)
        wk_lower_expression(c, node->left);
      break;
    case WK_SYNTAX_ASSIGN: lower_assign(c, node); break;
    case WK_SYNTAX_AUGMENTED: lower_augmented(c, node); break;
    case WK_SYNTAX_DELETE: lower_delete(c, node->left); break;
    case WK_SYNTAX_BREAK: wk_exit_loop(c, false); break;
    case WK_SYNTAX_CONTINUE: wk_exit_loop(c, true); break;
    case WK_SYNTAX_RETURN: lower_return(c, node->left); break;
    case WK_SYNTAX_RAISE: lower_raise(c, node->left); break;
    case WK_SYNTAX_ASSERT: lower_assert(c, node); break;
    case WK_SYNTAX_PASS: break;
    case WK_SYNTAX_FOREIGN:
      wk_script_fail(node->source, "'%s' is not supported", node->text);
      break;
    default:
      if (!c->script->package || !wk_lower_serialized_statement(c, node))
        wk_script_fail(node->source, "this must be outside any function");
  }
  return node->next;
}

static void lower_unless_exited(wk_compiler *c, const wk_syntax *first) {
  wk_branch branch = wk_branch_begin(c, c->path.exited);
  if (wk_branch_enter(c, &branch, true)) c->path.alive = false;
  if (wk_branch_enter(c, &branch, false)) {
    c->path.exit = NULL;
    wk_lower_statements(c, first);
  }
  wk_branch_end(c, &branch);
}

void wk_lower_statements(wk_compiler *c, const wk_syntax *first) {
  wk_source outer;
  for (const wk_syntax *node = first;
       node && c->path.alive && wk_compiler_enter(c, node, &outer);) {
    if (c->path.exit) {
      lower_unless_exited(c, node);
      node = NULL;
    } else {
      node = lower_statement(c, node);
    }
    wk_compiler_leave(c, outer);
  }
}

void wk_lower_body(wk_compiler *c, const wk_syntax *first, const wk_syntax *owner) {
  wk_lower_statements(c, first);
  bool function = owner->kind == WK_SYNTAX_FUNCTION;
  if (function && c->path.alive && c->result_type &&
      !wk_type_is_subtype(wk_type_simple(WK_TYPE_NONE), c->result_type))
    wk_script_fail(owner->source, "'%s' must return %s, but may reach its end with no 'return'",
                   owner->text, c->result_type->text);
  wk_syntax last = {function ? WK_SYNTAX_RETURN : WK_SYNTAX_CONTINUE, owner->source};
  wk_lower_statements(c, &last);
}
