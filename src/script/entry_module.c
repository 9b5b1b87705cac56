/* A module's objects as nodes of its entry's graph. Each weight is an input, what never changes is
 * a constant, and what does comes from the runner's list of attributes and goes back there. */
#include "script/entry.h"

enum { MAX_VALUES = 1 << 20 };

static wk_value *recall(const wk_entry_builder *b, const void *object) {
  return wk_map_get(&b->made, &object, sizeof object);
}

static wk_value *remember(wk_entry_builder *b, const void *object, wk_value *value) {
  void *key = value ? wk_arena_copy(&b->arena, &object, sizeof object) : NULL;
  return key && wk_map_put(&b->made, key, sizeof object, value) ? value : NULL;
}

/* Tied parameters each have a name. Any other reference, such as an LSTM's list, has none. */
static wk_value *emit_weight(wk_entry_builder *b, wk_box value, wk_entry_weight weight) {
  wk_value *input = weight.role == WK_OTHER_WEIGHT ? recall(b, value.object) : NULL;
  if (input) return input;
  weight.value = value;
  if (!wk_list_append(b->entry->held, value) || !WK_PUSH(&b->entry->weights, weight)) return NULL;
  bool is_tensor = value.kind == WK_BOX_TENSOR;
  input = wk_block_add_input(b->block, wk_type_simple(is_tensor ? WK_TYPE_TENSOR : WK_TYPE_ANY),
                             weight.name);
  if (is_tensor && weight.role == WK_PARAMETER && b->differentiates)
    input = wk_entry_operator(b, "wick::parameter", &input, 1, NULL);
  return remember(b, value.object, input);
}

static bool is_weight(wk_box value) {
  return value.kind == WK_BOX_TENSOR || value.kind == WK_BOX_OPAQUE;
}

/* Whether it holds no weight and no object. */
static bool is_constant(const wk_entry_builder *b, wk_box value) {
  if (is_weight(value) || wk_class_of_object(b->package, value)) return false;
  const wk_list *items = wk_box_children(value);
  for (int i = 0; items && i < items->count; i++)
    if (!is_constant(b, items->at[i])) return false;
  return true;
}

static wk_value *emit_value(wk_entry_builder *b, wk_box value, const wk_type *type,
                            wk_entry_weight place);

static const wk_type *item_type(const wk_type *container, int index) {
  if (container->kind == WK_TYPE_LIST) index = 0;
  if (container->kind == WK_TYPE_DICT) index = 1;
  return index < container->count ? container->items[index] : wk_type_simple(WK_TYPE_ANY);
}

static wk_value *emit_container(wk_entry_builder *b, wk_box value, const wk_type *type,
                                const char *path) {
  bool is_dict = value.kind == WK_BOX_DICT;
  const wk_list *items = wk_box_children(value);
  wk_value **made = wk_arena_alloc(&b->arena, (size_t)items->count, sizeof *made);
  for (int i = 0; i < items->count && !wk_failed(); i++) {
    wk_box key = is_dict ? value.dict->keys->at[i] : WK_NONE;
    const char *name = key.kind == WK_BOX_STRING ? wk_entry_path(b, path, "%s", key.string->text)
                                                 : wk_entry_path(b, path, "%d", i);
    made[i] =
        emit_value(b, items->at[i], item_type(type, i), (wk_entry_weight){name, WK_OTHER_WEIGHT});
  }
  if (wk_failed()) return NULL;
  if (is_dict) return wk_entry_dict(b, value.dict->keys, made, type);
  return wk_block_add_simple(b->block, value.kind == WK_BOX_LIST ? WK_NODE_LIST : WK_NODE_TUPLE,
                             made, items->count, type);
}

/* A parameter or buffer that changes is still a weight, so that a state dict can replace it. */
static bool add_changing(wk_entry_builder *b, wk_entry_change change, wk_box value,
                         wk_entry_weight place) {
  change.attribute.initial = value;
  change.attribute.weight =
      place.role == WK_OTHER_WEIGHT || !is_weight(value) ? -1 : b->entry->weights.count;
  if (change.attribute.weight >= 0 && !emit_weight(b, value, place)) return false;
  if (wk_entry_is_plain(change.attribute.type) && wk_box_has_object(value) && !is_weight(value))
    return wk_fail(WK_ERR_FORMAT, "the attribute %s must be %s, not %s", place.name,
                   change.attribute.type->text, wk_box_kind_name(value.kind));
  return wk_list_append(b->entry->held, value) && WK_PUSH(&b->changes, change);
}

static wk_value *emit_object(wk_entry_builder *b, wk_script_class *owner, const wk_list *object,
                             const char *path) {
  wk_value **items = wk_arena_alloc(&b->arena, (size_t)object->count, sizeof *items);
  if (!items || !wk_class_assign_roles(b->package, owner)) return NULL;
  items[0] = wk_block_add_constant(b->block, owner->tag, NULL);
  for (int slot = 1; slot < object->count && !wk_failed(); slot++) {
    wk_attribute *attribute = owner->attributes.at[slot - 1];
    wk_box value = object->at[slot];
    if (value.kind <= WK_BOX_STRING && !attribute->changes) {
      items[slot] = wk_block_add_constant(b->block, value, NULL);
      continue;
    }
    const wk_type *type = wk_attribute_type(b->package, attribute);
    wk_entry_weight place = {wk_entry_path(b, path, "%s", attribute->name), attribute->role};
    if (!type) return NULL;
    if (!attribute->changes)
      items[slot] = emit_value(b, value, type, place);
    else if (add_changing(b, (wk_entry_change){{place.name, type}, object, slot}, value, place))
      items[slot] = wk_block_add_simple(b->block, WK_NODE_UNDEFINED, NULL, 0, type);
  }
  const wk_type *type = wk_failed() ? NULL : wk_class_type(b->package, owner);
  if (!type) return NULL;
  return remember(b, object,
                  wk_block_add_simple(b->block, WK_NODE_OBJECT, items, object->count, type));
}

static wk_value *emit_value(wk_entry_builder *b, wk_box value, const wk_type *type,
                            wk_entry_weight place) {
  if (!wk_check_stack("objects")) return NULL;
  if (b->block->graph->value_count > MAX_VALUES)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "the module is too large: the limit is %d values",
                        MAX_VALUES);
  if (is_weight(value)) return emit_weight(b, value, place);
  wk_script_class *owner = wk_class_of_object(b->package, value);
  if (owner) {
    wk_value *shared = recall(b, value.object);
    return shared ? shared : emit_object(b, owner, value.list, place.name);
  }
  if (value.kind <= WK_BOX_STRING) return wk_block_add_constant(b->block, value, NULL);
  type = wk_without_none(type);
  return is_constant(b, value) ? wk_block_add_constant(b->block, value, type)
                               : emit_container(b, value, type, place.name);
}

static bool emit_constant_weights(wk_entry_builder *b) {
  const wk_list *constants = b->package->constants;
  for (int i = 0; i < constants->count && !wk_failed(); i++)
    if (is_weight(constants->at[i]))
      emit_weight(b, constants->at[i],
                  (wk_entry_weight){wk_entry_path(b, "CONSTANTS", "c%d", i), WK_OTHER_WEIGHT});
  return !wk_failed();
}

void wk_entry_bind_constants(const wk_entry_builder *b, const wk_block *block) {
  for (wk_node *node = block->first; node; node = node->next) {
    bool is_bound = node->kind == WK_NODE_CONSTANT && is_weight(node->constant);
    wk_value *input = is_bound ? recall(b, node->constant.object) : NULL;
    if (input && wk_node_add_input(node, input)) {
      node->kind = WK_NODE_REFINE;
      node->constant = WK_INVALID;
    }
    for (int i = 0; i < 2 && node->blocks[i]; i++) wk_entry_bind_constants(b, node->blocks[i]);
  }
}

/* Puts the plain ones first. */
static bool list_attributes(wk_entry_builder *b) {
  wk_entry *entry = b->entry;
  for (int pass = 0; pass < 2; pass++) {
    entry->plain_count = entry->attributes.count;
    for (int i = 0; i < b->changes.count; i++) {
      wk_entry_change *change = &b->changes.at[i];
      if (wk_entry_is_plain(change->attribute.type) != (pass == 0)) continue;
      change->index = entry->attributes.count;
      if (!WK_PUSH(&entry->attributes, change->attribute)) return false;
    }
  }
  return true;
}

wk_value *wk_entry_module(wk_entry_builder *b, wk_script_class *owner, const wk_list *module) {
  wk_value *self = emit_object(b, owner, module, "");
  return self && emit_constant_weights(b) && list_attributes(b) ? self : NULL;
}

static wk_value *emit_index(wk_entry_builder *b, const wk_entry_change *change) {
  return wk_block_add_constant(b->block, wk_box_int(change->index), NULL);
}

void wk_entry_load_attributes(wk_entry_builder *b, wk_value *list) {
  for (int i = 0; i < b->changes.count && !wk_failed(); i++) {
    const wk_entry_change *change = &b->changes.at[i];
    wk_value *object = recall(b, change->object);
    wk_value *value = wk_entry_operator(
        b, "aten::__getitem__.t", WK_OPERANDS(list, emit_index(b, change)), change->attribute.type);
    if (value) wk_block_add_access(b->block, object->type, change->slot, object, value);
  }
}

void wk_entry_store_attributes(wk_entry_builder *b, wk_value *list) {
  for (int i = 0; i < b->changes.count && !wk_failed(); i++) {
    const wk_entry_change *change = &b->changes.at[i];
    wk_value *object = recall(b, change->object);
    wk_node *read = wk_block_add_access(b->block, object->type, change->slot, object, NULL);
    wk_value *value = wk_node_add_output(read, change->attribute.type);
    wk_entry_operator(b, "aten::_set_item.t", WK_OPERANDS(list, emit_index(b, change), value),
                      wk_type_simple(WK_TYPE_NONE));
  }
}
