/* The names and calls that PyTorch prints into an archive, and that no other script
 * has. There every operator is spelled as a call, `torch.NAME` or `ops.NAMESPACE.NAME`. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "script/classes.h"
#include "script/compiler.h"

static wk_value *lower_constant(wk_compiler *c, const char *number) {
  wk_package *package = c->script->package;
  char *end;
  long long index = strtoll(number, &end, 10);
  if (end == number || *end || !package->constants || index >= package->constants->count)
    return WK_REFUSE(c, "the archive has no constant c%s", number);
  wk_box constant = package->constants->at[index];
  wk_script_class *owner = wk_class_of_object(package, constant);
  return wk_block_add_unshared(c->block, constant, owner ? wk_class_type(package, owner) : NULL);
}

/* The class that all but the last part of a dotted name spell. */
static wk_script_class *class_before(wk_compiler *c, const wk_syntax *node) {
  const char *name =
      node->kind == WK_SYNTAX_ATTRIBUTE ? wk_dotted_name(c->arena, node->left) : NULL;
  return name ? wk_package_class(c->script->package, name) : NULL;
}

static wk_global *find_function(const wk_compiler *c, const char *name) {
  wk_global *function = wk_script_find_function(c->script, name, strlen(name));
  return function ? function : WK_REFUSE(c, "'%s' is not defined in the archive", name);
}

/* A function as a value is its name, which only a call can use. */
static wk_value *lower_qualified(wk_compiler *c, const wk_syntax *node, const char *name) {
  wk_package *package = c->script->package;
  wk_script_class *owner = class_before(c, node);
  if (!owner || owner->kind != WK_CLASS_ENUM)
    return wk_block_add_constant(c->block, wk_box_text(name), wk_type_simple(WK_TYPE_CALLABLE));
  wk_box member = wk_enum_member(package, owner, node->text, WK_NONE);
  return wk_block_add_constant(c->block, member, wk_class_type(package, owner));
}

wk_value *wk_lower_serialized_name(wk_compiler *c, const wk_syntax *node) {
  const char *name = wk_dotted_name(c->arena, node);
  if (!name) return NULL;
  if (wk_after_prefix(name, "__torch__.")) return lower_qualified(c, node, name);
  if (wk_after_prefix(name, "CONSTANTS.c") && node->left->kind == WK_SYNTAX_NAME)
    return lower_constant(c, node->text + 1);
  if (!wk_words_contain("inf nan infj nanj", name)) return NULL;
  double value = *name == 'i' ? INFINITY : NAN;
  return wk_emit_constant(c, name[3] ? wk_box_complex(0, value) : wk_box_float(value));
}

/* The items of a display each take the type that the annotation gives them. */
static wk_value *lower_display_as(wk_compiler *c, const wk_syntax *display, const wk_type *type) {
  int count = 0;
  wk_value **items =
      wk_arena_alloc(c->arena, (size_t)wk_syntax_count(display->items), sizeof(wk_value *));
  bool is_dict = type->kind == WK_TYPE_DICT;
  const wk_type *element = is_dict ? wk_type_tuple(type->items, 2) : type->items[0];
  for (const wk_syntax *item = display->items; item && !wk_failed(); item = item->next)
    items[count++] = wk_coerce(c, wk_lower_expression(c, item), element, "each item");
  if (wk_failed()) return NULL;
  wk_value *list = wk_block_add_simple(c->block, WK_NODE_LIST, items, count, wk_type_list(element));
  if (!is_dict) return list;
  return count > 0 ? WK_EMIT(c, "aten::dict", list)
                   : wk_block_add_operator(c->block, wk_op_find("aten::dict"), NULL, 0, type);
}

static wk_value *lower_tolist(wk_compiler *c, const wk_syntax *tensor, const wk_type *type) {
  static const int kinds[] = {
      [WK_TYPE_INT] = 0, [WK_TYPE_FLOAT] = 1, [WK_TYPE_BOOL] = 2, [WK_TYPE_COMPLEX] = 3};
  int depth = 0;
  const wk_type *element = type;
  for (; element->kind == WK_TYPE_LIST; element = element->items[0]) depth++;
  if (element->kind < WK_TYPE_BOOL || element->kind > WK_TYPE_COMPLEX)
    return WK_REFUSE(c, "tolist() cannot give %s", type->text);
  wk_value *inputs[] = {wk_lower_expression(c, tensor), wk_emit_int(c, depth),
                        wk_emit_int(c, kinds[element->kind])};
  if (wk_failed()) return NULL;
  return wk_block_add_operator(c->block, wk_op_find("prim::tolist"), inputs, 3, type);
}

/* It types displays and tolist(), and spells the implicit conversion of a tensor to a number. */
static wk_value *lower_annotate(wk_compiler *c, const wk_syntax *arguments) {
  static const char *const implicit[] = {[WK_TYPE_BOOL] = "aten::Bool",
                                         [WK_TYPE_INT] = "aten::IntImplicit",
                                         [WK_TYPE_FLOAT] = "aten::FloatImplicit",
                                         [WK_TYPE_COMPLEX] = "aten::ComplexImplicit",
                                         [WK_TYPE_NUMBER] = "aten::ScalarImplicit"};
  const wk_type *type = wk_annotation_type(c->script, arguments);
  const wk_syntax *node = arguments->next, *callee = node->left;
  if (!type) return NULL;
  if (node->kind == WK_SYNTAX_CALL && callee->kind == WK_SYNTAX_ATTRIBUTE && !node->items &&
      wk_same_text(callee->text, "tolist"))
    return lower_tolist(c, callee->left, type);
  bool is_display = (node->kind == WK_SYNTAX_LIST && type->kind == WK_TYPE_LIST) ||
                    (node->kind == WK_SYNTAX_DICT && type->kind == WK_TYPE_DICT);
  if (is_display) return wk_emit_refine(c, lower_display_as(c, node, type), type);
  wk_value *value = wk_lower_expression(c, node);
  if (wk_value_is(value, WK_TYPE_TENSOR) && wk_type_is_numeric(type))
    return WK_EMIT(c, implicit[type->kind], value);
  return wk_emit_refine(c, wk_coerce(c, value, type, "the value"), type);
}

/* `list` and `tuple` stand for any. Only len() can be applied to a value of such a type. */
static const wk_type *tested_type(wk_compiler *c, const wk_syntax *node) {
  bool is_bare = node->kind == WK_SYNTAX_NAME && wk_words_contain("list tuple", node->text);
  return is_bare ? wk_type_list(wk_type_simple(WK_TYPE_ANY)) : wk_annotation_type(c->script, node);
}

static wk_value *lower_unchecked_cast(wk_compiler *c, const wk_syntax *arguments) {
  const wk_type *type = tested_type(c, arguments);
  wk_value *value = wk_lower_expression(c, arguments->next);
  if (wk_failed()) return NULL;
  wk_value_escapes(c, type->kind == WK_TYPE_ANY ? value : NULL);
  return wk_emit_refine(c, value, type);
}

static wk_value *lower_isinstance(wk_compiler *c, const wk_syntax *arguments) {
  wk_value *value = wk_lower_expression(c, arguments), *found = wk_emit_bool(c, false);
  /* So that the test is made on the value, whatever the types say. */
  value = wk_emit_refine(c, value, wk_type_simple(WK_TYPE_ANY));
  const wk_syntax *type = arguments->next;
  for (type = type->kind == WK_SYNTAX_TUPLE ? type->items : type; type; type = type->next) {
    bool is_tuple = type->kind == WK_SYNTAX_NAME && wk_same_text(type->text, "tuple");
    found = wk_emit_binary(c, "|", found,
                           is_tuple ? WK_EMIT(c, "wick::is_tuple", value)
                                    : wk_emit_is_instance(c, value, tested_type(c, type)));
  }
  return found;
}

static wk_value *lower_uninitialized(wk_compiler *c, const wk_syntax *arguments) {
  return wk_emit_undefined(c, tested_type(c, arguments));
}

static wk_value *lower_getattr(wk_compiler *c, const wk_syntax *arguments) {
  if (arguments->next->kind != WK_SYNTAX_STRING) return WK_REFUSE(c, "the name must be a literal");
  return wk_emit_get_attribute(c, wk_lower_expression(c, arguments), arguments->next->text);
}

static wk_value *lower_is(wk_compiler *c, const wk_syntax *arguments) {
  wk_syntax link = {WK_SYNTAX_UNARY, arguments->source, "is", .left = arguments->next};
  wk_syntax test = {WK_SYNTAX_COMPARISON, arguments->source, .items = &link};
  test.left = (wk_syntax *)arguments;
  return wk_lower_operator(c, &test);
}

static wk_value *lower_is_not(wk_compiler *c, const wk_syntax *arguments) {
  return wk_emit_not(c, lower_is(c, arguments));
}

static wk_value *lower_not(wk_compiler *c, const wk_syntax *arguments) {
  return wk_emit_not(c, wk_lower_condition(c, arguments));
}

/* What `fork` starts has run by then, so a future is its value. */
static wk_value *lower_same(wk_compiler *c, const wk_syntax *arguments) {
  return wk_lower_expression(c, arguments);
}

static const struct {
  const char *name;
  int count; /* of its arguments */
  wk_value *(*lower)(wk_compiler *c, const wk_syntax *arguments);
} forms[] = {
    {"annotate", 2, lower_annotate},
    {"awaitable", 1, lower_same},
    {"fork", 1, lower_same},
    {"getattr", 2, lower_getattr},
    {"isinstance", 2, lower_isinstance},
    {"ops.prim.awaitable_nowait", 1, lower_same},
    {"ops.prim.awaitable_wait", 1, lower_same},
    {"torch.__is__", 2, lower_is},
    {"torch.__isnot__", 2, lower_is_not},
    {"torch.__not__", 1, lower_not},
    {"torch.wait", 1, lower_same},
    {"unchecked_cast", 2, lower_unchecked_cast},
    {"uninitialized", 1, lower_uninitialized},
};

static wk_value *emit_new(wk_compiler *c, wk_script_class *owner) {
  if (owner->kind != WK_CLASS_PLAIN) return WK_REFUSE(c, "code cannot make a %s", owner->name);
  int count = owner->attributes.count + 1;
  wk_value **items = wk_arena_alloc(c->arena, (size_t)count, sizeof(wk_value *));
  if (!items) return NULL;
  items[0] = wk_emit_constant(c, owner->tag);
  for (int i = 1; i < count; i++) items[i] = wk_emit_undefined(c, wk_type_simple(WK_TYPE_ANY));
  return wk_block_add_simple(c->block, WK_NODE_OBJECT, items, count,
                             wk_class_type(c->script->package, owner));
}

static wk_value *lower_qualified_call(wk_compiler *c, const wk_syntax *call, const char *name) {
  wk_script_class *owner = class_before(c, call->left);
  if (owner && wk_same_text(call->left->text, "__new__")) return emit_new(c, owner);
  wk_arguments arguments = {0};
  if (!wk_lower_arguments(c, call->items, &arguments)) return NULL;
  owner = wk_package_class(c->script->package, name);
  if (!owner || owner->kind != WK_CLASS_NAMED_TUPLE) {
    wk_global *function = find_function(c, name);
    return function ? wk_emit_function_call(c, function, &arguments) : NULL;
  }
  const wk_type *type = wk_class_type(c->script->package, owner);
  wk_value *tuple = wk_emit_tuple(c, arguments.values, arguments.count);
  return wk_emit_refine(c, wk_coerce(c, tuple, type, "the fields"), type);
}

/* wk_path_operator, and the few operators that an archive spells in another way. */
static bool name_operator(const char *path, wk_operator_name op) {
  const char *base = wk_same_text(path, "sorted") ? path : wk_after_prefix(path, "torch.autograd.");
  if (!base) return wk_path_operator(path, op);
  snprintf(op, sizeof(wk_operator_name), "aten::%s", base);
  return true;
}

wk_value *wk_lower_serialized_call(wk_compiler *c, const wk_syntax *node) {
  const char *name = wk_dotted_name(c->arena, node->left);
  if (!name) return NULL;
  const wk_variable *variable =
      node->left->kind == WK_SYNTAX_NAME ? wk_variable_find(c->path.variables, name) : NULL;
  if (variable && wk_value_is(variable->value, WK_TYPE_CALLABLE)) {
    wk_box function = wk_known_value(variable->value);
    if (function.kind == WK_BOX_STRING) return lower_qualified_call(c, node, function.string->text);
  }
  if (wk_after_prefix(name, "__torch__.")) return lower_qualified_call(c, node, name);
  for (int i = 0; i < WK_COUNT(forms); i++)
    if (wk_same_text(name, forms[i].name) && wk_syntax_count(node->items) == forms[i].count)
      return forms[i].lower(c, node->items);

  wk_operator_name op;
  wk_arguments arguments = {0};
  if (!name_operator(name, op) || !wk_lower_arguments(c, node->items, &arguments)) return NULL;
  return wk_emit_serialized_operator(c, op, &arguments);
}
