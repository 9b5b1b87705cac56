/* Lowers attributes and methods of an archive's classes. */
#include "script/classes.h"
#include "script/compiler.h"

static wk_script_class *class_of(const wk_compiler *c, const wk_value *value) {
  return value ? wk_class_of_type(c->script->package, value->type) : NULL;
}

bool wk_value_is_object(const wk_compiler *c, const wk_value *value) { return class_of(c, value); }

void wk_value_escapes(wk_compiler *c, const wk_value *value) {
  wk_script_class *owner = class_of(c, value);
  if (!owner || owner->escapes || owner->kind == WK_CLASS_INTERFACE) return;
  owner->escapes = true;
  c->script->package->stale |= c->script->package->dispatched;
}

static wk_attribute *find_attribute(wk_compiler *c, const wk_value *object, const char *name) {
  if (wk_failed()) return NULL;
  const wk_script_class *owner = class_of(c, object);
  wk_attribute *attribute = owner ? wk_class_attribute(owner, name) : NULL;
  return attribute ? attribute : WK_REFUSE(c, "%s has no attribute '%s'", object->type->text, name);
}

/* The attributes of an enum have the types that they have in its first member. */
static const wk_type *enum_attribute_type(wk_package *package, wk_script_class *owner, int slot) {
  const char *first = owner->members.count > 0 ? owner->members.at[0]->name : "";
  wk_box member = wk_enum_member(package, owner, first, WK_NONE);
  if (!wk_box_ok(member)) return NULL;
  wk_box_kind kind = slot < member.list->count ? member.list->at[slot].kind : WK_BOX_STRING;
  return wk_type_simple(kind == WK_BOX_INT     ? WK_TYPE_INT
                        : kind == WK_BOX_FLOAT ? WK_TYPE_FLOAT
                                               : WK_TYPE_STRING);
}

wk_value *wk_emit_get_attribute(wk_compiler *c, wk_value *object, const char *name) {
  wk_attribute *attribute = find_attribute(c, object, name);
  if (!attribute) return NULL;
  wk_package *package = c->script->package;
  wk_script_class *owner = class_of(c, object);
  const wk_type *type = owner->kind == WK_CLASS_ENUM
                            ? enum_attribute_type(package, owner, attribute->slot)
                            : wk_attribute_type(package, attribute);
  if (!type) return NULL;
  if (!attribute->changes && wk_type_admits(type, attribute->shared)) {
    attribute->folded = true;
    return wk_block_add_constant(c->block, attribute->shared, type);
  }
  wk_node *node = wk_block_add_access(c->block, object->type, attribute->slot, object, NULL);
  wk_value *value = wk_node_add_output(node, type);
  /* The name also marks a list as one that others can reach. */
  if (value) value->name = wk_arena_strndup(&c->graph->arena, name, strlen(name));
  return value;
}

void wk_emit_set_attribute(wk_compiler *c, wk_value *object, const char *name, wk_value *value) {
  wk_attribute *attribute = find_attribute(c, object, name);
  if (!attribute) return;
  if (class_of(c, object)->kind == WK_CLASS_ENUM) {
    wk_script_fail(c->graph->source, "a member of an enum cannot be changed");
    return;
  }
  wk_package *package = c->script->package;
  attribute->changes = true;
  package->stale |= attribute->folded;
  value = wk_coerce(c, value, wk_attribute_type(package, attribute), name);
  if (value) wk_block_add_access(c->block, object->type, attribute->slot, object, value);
}

/* The path from the function's first parameter to a submodule; NULL if it has none. */
static const char *submodule_path(wk_compiler *c, const wk_value *module, int depth) {
  enum { MAX_DEPTH = 16 };
  const wk_node *read = wk_made_by(wk_value_root(module), WK_NODE_GET_ATTRIBUTE);
  if (!read || depth == MAX_DEPTH) return NULL;
  const char *outer = submodule_path(c, read->inputs.at[0], depth + 1);
  const char *name = read->outputs.at[0]->name;
  if (!outer || !name) return name;
  wk_text path = {0};
  wk_text_printf(&path, "%s.%s", outer, name);
  const char *kept = wk_arena_strndup(&c->graph->arena, wk_text_string(&path), path.length);
  wk_text_free(&path);
  return kept;
}

static wk_value *call_method(wk_compiler *c, wk_global *method, const wk_arguments *arguments) {
  wk_value *result = wk_emit_function_call(c, method, arguments);
  if (result) result->producer->source.module = submodule_path(c, arguments->values[0], 0);
  return result;
}

static bool implements(const wk_package *package, const wk_script_class *owner,
                       const wk_script_class *interface) {
  if (!owner->escapes || owner->kind > WK_CLASS_MODULE) return false;
  for (int i = 0; i < interface->methods.count; i++)
    if (!wk_class_method(package, owner, interface->methods.at[i])) return false;
  return true;
}

static const wk_type *declared_result(wk_compiler *c, wk_global *declaration) {
  const wk_syntax *definition = wk_function_definition(declaration);
  if (!definition) return NULL;
  return definition->annotation ? wk_annotation_type(c->script, definition->annotation)
                                : WK_REFUSE(c, "%s has no result type", declaration->name);
}

/* Tests the object for each class that may stand behind the interface, and calls that one's. */
static wk_value *dispatch(wk_compiler *c, const wk_script_class *interface, const char *name,
                          const wk_type *type, wk_arguments arguments) {
  wk_package *package = c->script->package;
  wk_value *object = arguments.values[0], *result = wk_emit_undefined(c, type);
  wk_value *found = wk_emit_bool(c, false);
  package->dispatched = true;
  for (int i = 0; i < package->classes.count && !wk_failed(); i++) {
    wk_script_class *owner = package->classes.at[i];
    if (!implements(package, owner, interface)) continue;
    wk_value *test = wk_emit_is_instance(c, object, wk_class_type(package, owner));
    wk_branch branch = wk_branch_begin(c, test);
    if (wk_branch_enter(c, &branch, true)) {
      wk_attempt attempt = wk_attempt_begin(c);
      arguments.values[0] = wk_emit_refine(c, object, owner->type);
      branch.result = wk_coerce(
          c, call_method(c, wk_class_method(package, owner, name), &arguments), type, "the result");
      wk_attempt_end(c, &attempt);
    }
    if (wk_branch_enter(c, &branch, false)) branch.result = result;
    result = wk_branch_end(c, &branch);
    found = wk_emit_binary(c, "|", found, test);
  }
  wk_emit_check(c, found, "TypeError: the object does not implement its interface");
  return wk_emit_refine(c, result, type);
}

wk_value *wk_emit_method_call(wk_compiler *c, const char *method, const wk_arguments *arguments) {
  if (wk_failed()) return NULL;
  const wk_value *object = arguments->values[0];
  const wk_script_class *owner = class_of(c, object);
  wk_global *function = owner ? wk_class_method(c->script->package, owner, method) : NULL;
  if (!function) return WK_REFUSE(c, "%s has no method '%s'", object->type->text, method);
  if (owner->kind != WK_CLASS_INTERFACE) return call_method(c, function, arguments);
  const wk_type *type = declared_result(c, function);
  return type ? dispatch(c, owner, method, type, *arguments) : NULL;
}

wk_value *wk_emit_submodule(wk_compiler *c, wk_value *container, wk_value *key) {
  const wk_script_class *owner = class_of(c, container);
  wk_value *names = wk_block_add_simple(c->block, WK_NODE_LIST, NULL, 0,
                                        wk_type_list(wk_type_simple(WK_TYPE_STRING)));
  wk_value *modules = wk_block_add_simple(c->block, WK_NODE_LIST, NULL, 0,
                                          wk_type_list(wk_type_simple(WK_TYPE_ANY)));
  for (int i = 0; i < owner->attributes.count && !wk_failed(); i++) {
    wk_attribute *attribute = owner->attributes.at[i];
    const wk_type *type = wk_attribute_type(c->script->package, attribute);
    if (!type || !wk_class_of_type(c->script->package, type)) continue;
    wk_value *module = wk_emit_get_attribute(c, container, attribute->name);
    wk_value_escapes(c, module);
    wk_node_add_input(modules->producer, module);
    wk_node_add_input(names->producer, wk_emit_string(c, attribute->name));
  }
  /* The two lists come after their items. */
  wk_value *end = wk_emit_constant(c, WK_NONE);
  if (wk_failed()) return NULL;
  wk_node_move_before(names->producer, end->producer);
  wk_node_move_before(modules->producer, end->producer);
  if (wk_value_is(key, WK_TYPE_STRING)) key = WK_EMIT(c, "aten::index.list_str", names, key);
  return WK_EMIT(c, "aten::__getitem__.t", modules, key);
}

/* Each item goes after those that are not above it. */
wk_value *wk_emit_sorted_objects(wk_compiler *c, wk_value *list) {
  wk_value *sorted = wk_block_add_simple(c->block, WK_NODE_LIST, NULL, 0, list->type);
  wk_fold items, earlier;
  if (!wk_fold_begin(c, &items, WK_EMIT(c, "aten::len.t", list), NULL)) return NULL;
  wk_value *item = WK_EMIT(c, "aten::__getitem__.t", list, items.index);
  if (!wk_fold_begin(c, &earlier, items.index, items.index)) return NULL;
  wk_value *other = WK_EMIT(c, "aten::__getitem__.t", sorted, earlier.index);
  wk_value *is_above = wk_emit_method_call(c, "__lt__", WK_POSITIONAL(item, other));
  wk_value *place = wk_fold_end(c, &earlier, wk_emit_binary(c, "-", earlier.accumulator, is_above));
  WK_EMIT(c, "aten::insert.t", sorted, place, item);
  wk_fold_end(c, &items, NULL);
  return wk_failed() ? NULL : sorted;
}
