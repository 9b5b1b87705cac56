/* Lowers expressions: names, displays and f-strings here, the rest by the file for their kind. */
#include "base/limits.h"
#include "script/compiler.h"

bool wk_compiler_resolve(const wk_compiler *c, const wk_syntax *name, wk_reference *reference) {
  const wk_syntax *root = name;
  while (root->kind == WK_SYNTAX_ATTRIBUTE) root = root->left;
  return root->kind == WK_SYNTAX_NAME && !wk_variable_find(c->path.variables, root->text) &&
         wk_script_resolve(c->script, name, reference);
}

/* A constant of a file is lowered afresh at each use, so a list is never shared. */
static wk_value *lower_global(wk_compiler *c, const wk_global *global) {
  const wk_syntax *assignment = global->assignment;
  if (!assignment) return WK_REFUSE(c, "the function '%s' can only be called", global->name);
  wk_compiler outside = *c;
  outside.script = global->script;
  outside.path = (wk_path){.alive = true};
  wk_value *value = wk_lower_expression(&outside, assignment->right);
  if (!assignment->annotation) return value;
  return wk_coerce(c, value, wk_annotation_type(global->script, assignment->annotation),
                   global->name);
}

static wk_value *lower_name(wk_compiler *c, const wk_syntax *node) {
  wk_value *serialized = c->script->package ? wk_lower_serialized_name(c, node) : NULL;
  if (serialized || wk_failed()) return serialized;
  wk_reference reference;
  if (wk_compiler_resolve(c, node, &reference)) {
    if (reference.global) return lower_global(c, reference.global);
    wk_value *constant = wk_emit_named_constant(c, reference.path);
    if (constant) return constant;
    /* What is left may be an attribute of a constant, as torch.int8.itemsize is. */
    if (node->kind == WK_SYNTAX_NAME || node->left->kind == WK_SYNTAX_NAME)
      return WK_REFUSE(c, "'%s' is not defined", reference.path);
  }
  if (node->kind == WK_SYNTAX_ATTRIBUTE) return wk_lower_attribute(c, node);
  const wk_variable *variable = wk_variable_find(c->path.variables, node->text);
  if (variable && variable->value) return variable->value;
  return WK_REFUSE(c, "'%s' %s", node->text, variable ? variable->problem : "is not defined");
}

/* [a, *b, c] is [a] + list(b) + [c], and so is a tuple whose length is not known until it runs. */
static wk_value *lower_display(wk_compiler *c, const wk_syntax *node) {
  wk_value **items = wk_arena_alloc(c->arena, (size_t)wk_syntax_count(node->items), sizeof(void *));
  wk_value *head = NULL;
  int count = 0;
  for (const wk_syntax *item = node->items; item && !wk_failed(); item = item->next) {
    if (item->kind != WK_SYNTAX_STARRED) {
      items[count++] = wk_lower_expression(c, item);
      continue;
    }
    wk_value *before = wk_emit_list(c, items, count);
    if (head) before = wk_emit_binary(c, "+", head, before);
    head = wk_lower_collection(c, item->left);
    if (item != node->items) head = wk_emit_binary(c, "+", before, head);
    count = 0;
  }
  if (head) return count > 0 ? wk_emit_binary(c, "+", head, wk_emit_list(c, items, count)) : head;
  return (node->kind == WK_SYNTAX_TUPLE ? wk_emit_tuple : wk_emit_list)(c, items, count);
}

static wk_value *lower_dict(wk_compiler *c, const wk_syntax *node) {
  const wk_type *any = wk_type_simple(WK_TYPE_ANY);
  if (node->items) return WK_EMIT(c, "aten::dict", lower_display(c, node));
  return wk_block_add_operator(c->block, wk_op_find("aten::dict"), NULL, 0, wk_type_dict(any, any));
}

static wk_value *lower_pair(wk_compiler *c, const wk_syntax *node) {
  wk_value *key = wk_lower_expression(c, node->left);
  return wk_emit_tuple(c, WK_OPERANDS(key, wk_lower_expression(c, node->right)));
}

/* Plain text goes into the template, unless it has braces of its own. */
static wk_value *lower_format(wk_compiler *c, const wk_syntax *node) {
  wk_arguments arguments = *WK_POSITIONAL(NULL);
  wk_text template = {0};
  for (const wk_syntax *piece = node->items; piece && !wk_failed(); piece = piece->next) {
    if (piece->kind == WK_SYNTAX_STRING && strcspn(piece->text, "{}") == piece->length) {
      wk_text_append(&template, piece->text, piece->length);
    } else if (arguments.count == WK_MAX_ARGUMENTS) {
      wk_script_fail(piece->source, "this f-string has too many fields");
    } else {
      wk_text_append(&template, "{}", 2);
      wk_arguments_add(c, &arguments, NULL, wk_lower_expression(c, piece));
    }
  }
  arguments.values[0] = wk_emit_string(c, wk_text_string(&template));
  wk_text_free(&template);
  return wk_emit_call(c, "aten::format", &arguments);
}

static wk_value *lower_conditional(wk_compiler *c, const wk_syntax *node) {
  wk_branch branch = wk_branch_begin(c, wk_lower_condition(c, node->test));
  if (wk_branch_enter(c, &branch, true)) branch.result = wk_lower_expression(c, node->left);
  if (wk_branch_enter(c, &branch, false)) branch.result = wk_lower_expression(c, node->right);
  return wk_branch_end(c, &branch);
}

static wk_value *lower_subscript(wk_compiler *c, const wk_syntax *node) {
  wk_place place;
  return wk_lower_place(c, node, &place) ? wk_place_load(c, &place) : NULL;
}

static wk_value *lower_by_kind(wk_compiler *c, const wk_syntax *node) {
  switch (node->kind) {
    case WK_SYNTAX_NAME:
    case WK_SYNTAX_ATTRIBUTE: return lower_name(c, node);
    case WK_SYNTAX_CONSTANT: return wk_emit_constant(c, node->constant);
    case WK_SYNTAX_STRING: return wk_emit_constant(c, wk_box_string(node->text, node->length));
    case WK_SYNTAX_FORMAT: return lower_format(c, node);
    case WK_SYNTAX_LIST:
    case WK_SYNTAX_TUPLE: return lower_display(c, node);
    case WK_SYNTAX_DICT: return lower_dict(c, node);
    case WK_SYNTAX_NAME_SET: return WK_REFUSE(c, "sets are not supported");
    case WK_SYNTAX_PAIR: return lower_pair(c, node);
    case WK_SYNTAX_COMPREHENSION: return wk_lower_comprehension(c, node);
    case WK_SYNTAX_SUBSCRIPT: return lower_subscript(c, node);
    case WK_SYNTAX_CALL: return wk_lower_call(c, node);
    case WK_SYNTAX_UNARY:
    case WK_SYNTAX_BINARY:
    case WK_SYNTAX_COMPARISON:
    case WK_SYNTAX_AND:
    case WK_SYNTAX_OR: return wk_lower_operator(c, node);
    case WK_SYNTAX_CONDITIONAL: return lower_conditional(c, node);
    default: return WK_REFUSE(c, "this cannot be used as a value");
  }
}

wk_value *wk_lower_expression(wk_compiler *c, const wk_syntax *node) {
  wk_source outer;
  if (!wk_compiler_enter(c, node, &outer)) return NULL;
  wk_value *value = lower_by_kind(c, node);
  if (value && strlen(value->type->text) > WK_MAX_VALUE_TYPE_LENGTH)
    wk_script_fail(node->source, "the type of this value is too large: the limit is %d characters",
                   WK_MAX_VALUE_TYPE_LENGTH);
  wk_compiler_leave(c, outer);
  return wk_failed() ? NULL : value;
}
