/* The types of an archive's classes, and the objects that its pickles hold. */
#include "script/classes.h"

#include "base/error.h"
#include "base/limits.h"

enum { MAX_NAME_PARTS = 64 };

/* An interface is Any under another name, since any object may implement it. */
static const char interface_prefix[] = "Interface:";

wk_script_class *wk_package_class(const wk_package *package, const char *name) {
  return wk_map_get(&package->by_name, name, strlen(name));
}

wk_script_class *wk_class_of_type(const wk_package *package, const wk_type *type) {
  const char *name =
      type->kind == WK_TYPE_CLASS ? type->text : wk_after_prefix(type->text, interface_prefix);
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
  wk_text_printf(&name, "%s%s", is_interface ? interface_prefix : "", owner->name);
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

wk_box wk_enum_member(wk_package *package, wk_script_class *owner, const char *name, wk_box value) {
  for (int i = 0; i < owner->members.count && !wk_failed(); i++) {
    const wk_attribute *member = owner->members.at[i];
    if (name && !wk_same_text(name, member->name)) continue;
    wk_box own = member_value(package, member);
    if (!wk_box_ok(own) || (!name && !wk_box_same(own, value))) continue;
    return wk_box_list(WK_BOXES(owner->tag, wk_box_text(member->name), own));
  }
  return WK_FAIL_BOX(WK_ERR_FORMAT, "the enum %s has no such member", owner->name);
}

bool wk_package_set_constants(wk_package *package, wk_box constants) {
  if (constants.kind != WK_BOX_TUPLE) return wk_fail(WK_ERR_FORMAT, "the constants are no tuple");
  wk_release(package->constants);
  package->constants = wk_retain(constants.list);
  return true;
}

static bool set_attributes(const wk_script_class *owner, wk_list *object, wk_box state) {
  if (state.kind != WK_BOX_DICT || state.dict->keys->count != owner->attributes.count)
    return wk_fail(WK_ERR_FORMAT, "its state must be a dict of %d attributes",
                   owner->attributes.count);
  for (int i = 0; i < state.dict->keys->count; i++) {
    const char *name = wk_unbox_string(state.dict->keys->at[i], NULL);
    const wk_attribute *attribute = name ? wk_class_attribute(owner, name) : NULL;
    if (!attribute) return name && wk_fail(WK_ERR_FORMAT, "it declares no attribute '%s'", name);
    wk_list_set(object, attribute->slot, state.dict->values->at[i]);
  }
  return true;
}

wk_box wk_package_restore(wk_package *package, const char *class_name, wk_box state) {
  wk_script_class *owner = wk_package_class(package, class_name);
  if (owner && owner->kind == WK_CLASS_ENUM) return wk_enum_member(package, owner, NULL, state);
  if (!owner || owner->kind > WK_CLASS_MODULE)
    return WK_FAIL_BOX(WK_ERR_FORMAT, "it holds an object of %s, which its code does not define",
                       class_name);
  wk_box object = wk_box_list(&owner->tag, 1);
  for (int i = 0; i < owner->attributes.count; i++) wk_list_append(object.list, WK_NONE);
  wk_global *restore = wk_class_method(package, owner, "__setstate__");
  bool restored =
      !wk_failed() &&
      (restore ? wk_function_compile(restore, NULL) &&
                     wk_box_ok(wk_callable_call(&restore->graph->callable, WK_BOXES(object, state)))
               : set_attributes(owner, object.list, state));
  return restored ? object : (wk_error_prefix("an object of %s", class_name), WK_INVALID);
}

void wk_package_reset(wk_package *package) {
  for (int i = 0; i < package->script->functions.count; i++) {
    wk_global *function = package->script->functions.at[i];
    wk_release(function->graph);
    wk_release(function->signature);
    function->graph = NULL;
    function->signature = NULL;
  }
  for (int i = 0; i < package->classes.count; i++)
    for (int k = 0; k < package->classes.at[i]->attributes.count; k++)
      package->classes.at[i]->attributes.at[k]->folded = false;
  package->dispatched = package->stale = false;
  package->failed_attempts = 0;
}

typedef struct surveyor {
  wk_package *package;
  int depth;
  int64_t values; /* a __setstate__ can make cycles, and trees that share all their branches */
} surveyor;

static bool survey(surveyor *s, wk_box value, bool escaping);

static bool survey_object(surveyor *s, wk_script_class *owner, const wk_list *object) {
  bool is_first = !owner->surveyed && owner->kind == WK_CLASS_MODULE;
  owner->surveyed = true;
  for (int i = 0; i < owner->attributes.count; i++) {
    wk_attribute *attribute = owner->attributes.at[i];
    wk_box value = object->at[attribute->slot];
    if (is_first && value.kind <= WK_BOX_STRING) attribute->shared = value;
    if (!wk_box_same(attribute->shared, value)) attribute->shared = WK_INVALID;
  }
  for (int i = 0; i < owner->attributes.count; i++) {
    wk_attribute *attribute = owner->attributes.at[i];
    wk_box value = object->at[attribute->slot];
    if (value.kind <= WK_BOX_STRING) continue;
    const wk_type *type = wk_attribute_type(s->package, attribute);
    if (!type || !survey(s, value, strstr(type->text, interface_prefix))) return false;
  }
  return true;
}

static bool survey(surveyor *s, wk_box value, bool escaping) {
  if (!wk_may_nest(s->depth, WK_MAX_NESTING, "objects")) return false;
  if (++s->values > WK_MAX_EXPANDED_VALUES)
    return wk_fail(WK_ERR_UNSUPPORTED, "its objects are too large: the limit is %d values",
                   WK_MAX_EXPANDED_VALUES);
  if (value.kind == WK_BOX_TENSOR && value.tensor->storage->kind == WK_STORAGE_VARIABLE)
    value.tensor->storage->kind = WK_STORAGE_WEIGHT;
  if (value.kind == WK_BOX_DICT) value = wk_box_object(WK_BOX_TUPLE, value.dict->values);
  if (!wk_box_is_sequence(value)) return true;
  wk_script_class *owner = wk_class_of_object(s->package, value);
  if (owner) owner->escapes |= escaping;
  s->depth++;
  bool done = !owner || survey_object(s, owner, value.list);
  for (int i = 0; done && !owner && i < value.list->count; i++)
    done = survey(s, value.list->at[i], escaping);
  s->depth--;
  return done;
}

bool wk_package_survey(wk_package *package, wk_box root) {
  /* What __setstate__ assigned is settled by now. */
  wk_package_reset(package);
  for (int i = 0; i < package->classes.count; i++)
    for (int k = 0; k < package->classes.at[i]->attributes.count; k++)
      package->classes.at[i]->attributes.at[k]->changes = false;
  surveyor s = {package};
  return survey(&s, wk_box_object(WK_BOX_TUPLE, package->constants), false) &&
         survey(&s, root, false);
}
