/* What an archive's classes declare: types, lists of names, and the members of enums. Each is
 * parsed when it is first needed. */
#include "script/classes.h"

#include "base/error.h"
#include "base/limits.h"

enum { MAX_NAME_PARTS = 64 };

wk_script_class *wk_package_class(const wk_package *package, const char *name) {
  return wk_map_get(&package->by_name, name, strlen(name));
}

wk_script_class *wk_class_of_type(const wk_package *package, const wk_type *type) {
  const char *name =
      type->kind == WK_TYPE_CLASS ? type->text : wk_after_prefix(type->text, WK_INTERFACE_PREFIX);
  return package && name ? wk_package_class(package, name) : NULL;
}

wk_script_class *wk_class_of_object(const wk_package *package, wk_box value) {
  if (value.kind != WK_BOX_LIST || value.list->count == 0) return NULL;
  wk_box tag = value.list->at[0];
  wk_script_class *owner =
      tag.kind == WK_BOX_STRING ? wk_package_class(package, tag.string->text) : NULL;
  return owner && owner->tag.string == tag.string &&
                 value.list->count == owner->attributes.count + 1
             ? owner
             : NULL;
}

wk_attribute *wk_class_attribute(const wk_script_class *owner, const char *name) {
  return wk_map_get(&owner->by_name, name, strlen(name));
}

wk_global *wk_class_method(const wk_package *package, const wk_script_class *owner,
                           const char *name) {
  wk_text qualified = {0};
  wk_text_printf(&qualified, "%s.%s", owner->name, name);
  wk_global *method =
      wk_script_find_function(package->script, wk_text_string(&qualified), qualified.length);
  wk_text_free(&qualified);
  return method;
}

static const wk_syntax *parse_expression(wk_package *package, wk_span text) {
  wk_syntax *statement;
  if (!wk_parse_serialized(text, &package->script->arena, &statement)) return NULL;
  if (statement && statement->kind == WK_SYNTAX_EXPRESSION) return statement->left;
  return wk_script_fail(wk_span_source(text), "expected an expression"), NULL;
}

const wk_type *wk_attribute_type(wk_package *package, wk_attribute *attribute) {
  if (attribute->type) return attribute->type;
  if (!attribute->text.start) return wk_type_simple(WK_TYPE_ANY);
  const wk_syntax *annotation = parse_expression(package, attribute->text);
  if (!annotation ||
      !wk_script_may_nest(annotation->source, package->type_depth, WK_MAX_TYPE_NESTING))
    return NULL;
  package->type_depth++;
  attribute->type = wk_annotation_type(package->script, annotation);
  package->type_depth--;
  return attribute->type;
}

static const wk_type *tuple_type(wk_package *package, const wk_script_class *owner) {
  int count = owner->attributes.count;
  const wk_type **members = wk_arena_alloc(&package->script->arena, (size_t)count, sizeof *members);
  for (int i = 0; i < count && !wk_failed(); i++)
    members[i] = wk_attribute_type(package, owner->attributes.at[i]);
  return wk_failed() ? NULL : wk_type_tuple(members, count);
}

const wk_type *wk_class_type(wk_package *package, wk_script_class *owner) {
  if (owner->type) return owner->type;
  if (owner->kind == WK_CLASS_NAMED_TUPLE) return owner->type = tuple_type(package, owner);
  /* Types are shared by their spelling, so a name must not pass for another type's. */
  if (!wk_after_prefix(owner->name, "__torch__.") || strpbrk(owner->name, "[], "))
    return wk_fail_null(WK_ERR_FORMAT, "'%s' is not the name of a class", owner->name);
  bool is_interface = owner->kind == WK_CLASS_INTERFACE;
  wk_text name = {0};
  wk_text_printf(&name, "%s%s", is_interface ? WK_INTERFACE_PREFIX : "", owner->name);
  if (!name.failed)
    owner->type = wk_type_named(is_interface ? WK_TYPE_ANY : WK_TYPE_CLASS, name.data, name.length);
  wk_text_free(&name);
  return owner->type;
}

const wk_syntax *wk_class_names(wk_package *package, const wk_script_class *owner, int list) {
  const wk_syntax *display =
      owner->lists[list].start ? parse_expression(package, owner->lists[list]) : NULL;
  for (const wk_syntax *item = display ? display->items : NULL; item; item = item->next)
    if (item->kind != WK_SYNTAX_STRING)
      return wk_script_fail(item->source, "expected a name"), NULL;
  return display ? display->items : NULL;
}

static void assign_role(wk_package *package, wk_script_class *owner, int list,
                        wk_weight_role role) {
  for (const wk_syntax *name = wk_class_names(package, owner, list); name; name = name->next) {
    wk_attribute *attribute = wk_class_attribute(owner, name->text);
    if (attribute) attribute->role = role;
  }
}

bool wk_class_assign_roles(wk_package *package, wk_script_class *owner) {
  if (owner->has_roles) return true;
  assign_role(package, owner, WK_BUFFERS, WK_BUFFER);
  assign_role(package, owner, WK_PARAMETERS, WK_PARAMETER);
  owner->has_roles = !wk_failed();
  return owner->has_roles;
}

const char *wk_dotted_name(wk_arena *arena, const wk_syntax *node) {
  const char *parts[MAX_NAME_PARTS];
  int count = 0;
  for (; node->kind == WK_SYNTAX_ATTRIBUTE && count < MAX_NAME_PARTS - 1; node = node->left)
    parts[count++] = node->text;
  if (node->kind != WK_SYNTAX_NAME) return NULL;
  parts[count++] = node->text;
  size_t size = 0;
  for (int i = 0; i < count; i++) size += strlen(parts[i]) + 1;
  char *name = wk_arena_alloc(arena, size, 1), *end = name;
  while (name && count-- > 0) {
    end = stpcpy(end, parts[count]);
    if (count > 0) *end++ = '.';
  }
  return name;
}

const wk_type *wk_package_named_type(wk_package *package, const wk_syntax *node) {
  const char *name =
      node->kind == WK_SYNTAX_ATTRIBUTE ? wk_dotted_name(&package->script->arena, node) : NULL;
  wk_script_class *owner = name ? wk_package_class(package, name) : NULL;
  return owner ? wk_class_type(package, owner) : NULL;
}

static wk_box member_value(wk_package *package, const wk_attribute *member) {
  const wk_syntax *node = parse_expression(package, member->text);
  if (!node) return WK_INVALID;
  if (node->kind == WK_SYNTAX_STRING) return wk_box_string(node->text, node->length);
  bool negative = node->kind == WK_SYNTAX_UNARY && wk_same_text(node->text, "-");
  wk_box value = negative ? node->left->constant : node->constant;
  if (value.kind == WK_BOX_FLOAT) return wk_box_float(negative ? -value.real : value.real);
  if (value.kind == WK_BOX_INT && value.integer >= 0)
    return wk_box_int(negative ? -value.integer : value.integer);
  return wk_script_fail(node->source, "expected a number or a string"), WK_INVALID;
}

static bool index_members(wk_package *package, wk_script_class *owner) {
  wk_dict *by_name = wk_box_dict().dict, *by_value = wk_box_dict().dict;
  /* Backwards, so that of two names for one value the first is found. */
  for (int i = owner->members.count - 1; i >= 0 && !wk_failed(); i--) {
    const wk_attribute *declared = owner->members.at[i];
    wk_box name = wk_box_text(declared->name), value = member_value(package, declared);
    wk_box member = wk_box_list(WK_BOXES(owner->tag, name, value));
    wk_dict_set(by_name, name, member);
    wk_dict_set(by_value, value, member);
  }
  if (wk_failed()) return false;
  owner->members_by_name = wk_retain(by_name);
  owner->members_by_value = wk_retain(by_value);
  return true;
}

wk_box wk_enum_member(wk_package *package, wk_script_class *owner, const char *name, wk_box value) {
  if (!owner->members_by_name && !index_members(package, owner)) return WK_INVALID;
  wk_box member = name ? wk_dict_get(owner->members_by_name, wk_box_text(name))
                       : wk_dict_get(owner->members_by_value, value);
  if (!wk_box_ok(member))
    return WK_FAIL_BOX(WK_ERR_FORMAT, "the enum %s has no such member", owner->name);
  return wk_box_list(member.list->at, member.list->count);
}
