/* Makes a graph for one method of a module. The graph builds the module from its inputs and calls
 * the method, so once that is inlined each weight goes to its operators, as in an export. */
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/limits.h"
#include "passes/passes.h"
#include "script/entry.h"

/* Each round finds all that the last one's code assigns, so real models need two or three. */
enum { MAX_ROUNDS = 32, MAX_PATH = 1024, MAX_VALUES = 1 << 20 };

const char *wk_entry_path(wk_entry_builder *b, const char *outer, const char *format, ...) {
  char path[MAX_PATH];
  int length = *outer ? snprintf(path, MAX_PATH / 2, "%s.", outer) : 0;
  length = (int)wk_min(length, MAX_PATH / 2 - 1);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(path + length, sizeof path - (size_t)length, format, arguments);
  va_end(arguments);
  const char *kept = wk_arena_strndup(&b->entry->arena, path, strlen(path));
  return kept ? kept : "";
}

/* What an object or a weight became, by its address. */
static wk_value *recall(const wk_entry_builder *b, const void *object) {
  return wk_map_get(&b->made, &object, sizeof object);
}

static wk_value *remember(wk_entry_builder *b, const void *object, wk_value *value) {
  void *key = value ? wk_arena_copy(&b->entry->arena, &object, sizeof object) : NULL;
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

wk_value *wk_entry_operator(wk_entry_builder *b, const char *name, wk_value *const *inputs,
                            int count, const wk_type *type) {
  return wk_failed() ? NULL
                     : wk_block_add_operator(b->block, wk_op_find(name), inputs, count, type);
}

static bool is_weight(wk_box value) {
  return value.kind == WK_BOX_TENSOR || value.kind == WK_BOX_OPAQUE;
}

/* Whether it holds no weight and no object. */
static bool is_plain(const wk_entry_builder *b, wk_box value) {
  if (is_weight(value) || wk_class_of_object(b->package, value)) return false;
  const wk_list *items = value.kind == WK_BOX_DICT   ? value.dict->values
                         : wk_box_is_sequence(value) ? value.list
                                                     : NULL;
  for (int i = 0; items && i < items->count; i++)
    if (!is_plain(b, items->at[i])) return false;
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
  const wk_list *items = is_dict ? value.dict->values : value.list;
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

wk_value *wk_entry_dict(wk_entry_builder *b, wk_list *keys, wk_value *const *values,
                        const wk_type *type) {
  const wk_type *list = wk_type_list(wk_type_simple(WK_TYPE_ANY));
  wk_value *parts[] = {wk_block_add_constant(b->block, wk_box_object(WK_BOX_LIST, keys), list),
                       wk_block_add_simple(b->block, WK_NODE_LIST, values, keys->count, list)};
  return wk_entry_operator(b, "wick::zip_dict", parts, 2, type);
}

static bool is_named(const wk_syntax *names, const char *name) {
  while (names && !wk_same_text(names->text, name)) names = names->next;
  return names;
}

static bool holds_only_leaves(const wk_type *type) {
  if (type->kind == WK_TYPE_OPTIONAL) type = type->items[0];
  return wk_entry_is_input(type);
}

/* `weight` is set if the value is a weight, so that a state dict can replace it. */
static bool add_changing(wk_entry_builder *b, wk_entry_change change, wk_box value,
                         wk_entry_weight place) {
  change.attribute.initial = value;
  change.attribute.weight =
      place.role == WK_OTHER_WEIGHT || !is_weight(value) ? -1 : b->entry->weights.count;
  if (change.attribute.weight >= 0 && !emit_weight(b, value, place)) return false;
  if (holds_only_leaves(change.attribute.type) && wk_box_has_object(value) && !is_weight(value))
    return wk_fail(WK_ERR_FORMAT, "the attribute %s must be %s, not %s", place.name,
                   change.attribute.type->text, wk_box_kind_name(value.kind));
  return wk_list_append(b->entry->held, value) && WK_PUSH(&b->changes, change);
}

static wk_value *emit_object(wk_entry_builder *b, wk_script_class *owner, const wk_list *object,
                             const char *path) {
  const wk_syntax *parameters = wk_class_names(b->package, owner, WK_PARAMETERS);
  const wk_syntax *buffers = wk_class_names(b->package, owner, WK_BUFFERS);
  wk_value **items = wk_arena_alloc(&b->arena, (size_t)object->count, sizeof *items);
  if (wk_failed()) return NULL;
  items[0] = wk_block_add_constant(b->block, owner->tag, NULL);
  for (int slot = 1; slot < object->count && !wk_failed(); slot++) {
    wk_attribute *attribute = owner->attributes.at[slot - 1];
    wk_box value = object->at[slot];
    if (value.kind <= WK_BOX_STRING && !attribute->changes) {
      items[slot] = wk_block_add_constant(b->block, value, NULL);
      continue;
    }
    const wk_type *type = wk_attribute_type(b->package, attribute);
    wk_entry_weight place = {wk_entry_path(b, path, "%s", attribute->name),
                             is_named(parameters, attribute->name) ? WK_PARAMETER
                             : is_named(buffers, attribute->name)  ? WK_BUFFER
                                                                   : WK_OTHER_WEIGHT};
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
  if (type->kind == WK_TYPE_OPTIONAL) type = type->items[0];
  return is_plain(b, value) ? wk_block_add_constant(b->block, value, type)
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

/* A frozen module's weights are constants of its code. As inputs they can change. */
static void bind_constants(const wk_entry_builder *b, const wk_block *block) {
  for (wk_node *node = block->first; node; node = node->next) {
    bool is_bound = node->kind == WK_NODE_CONSTANT && is_weight(node->constant);
    wk_value *input = is_bound ? recall(b, node->constant.object) : NULL;
    if (input && wk_node_add_input(node, input)) {
      node->kind = WK_NODE_REFINE;
      node->constant = WK_INVALID;
    }
    for (int i = 0; i < 2 && node->blocks[i]; i++) bind_constants(b, node->blocks[i]);
  }
}

/* Puts those that hold a single leaf first. */
static bool list_attributes(wk_entry_builder *b) {
  wk_entry *entry = b->entry;
  for (int pass = 0; pass < 2; pass++) {
    entry->plain_count = entry->attributes.count;
    for (int i = 0; i < b->changes.count; i++) {
      wk_entry_change *change = &b->changes.at[i];
      if (holds_only_leaves(change->attribute.type) != (pass == 0)) continue;
      change->index = entry->attributes.count;
      if (!WK_PUSH(&entry->attributes, change->attribute)) return false;
    }
  }
  return true;
}

/* Moves each attribute that changes from the runner's list to its object, or back. */
static void exchange_attributes(wk_entry_builder *b, wk_value *list, bool back) {
  for (int i = 0; i < b->changes.count && !wk_failed(); i++) {
    const wk_entry_change *change = &b->changes.at[i];
    const wk_type *type = change->attribute.type;
    wk_value *object = recall(b, change->object);
    wk_value *operands[] = {list, wk_block_add_constant(b->block, wk_box_int(change->index), NULL),
                            NULL};
    wk_value *value = back ? NULL : wk_entry_operator(b, "aten::__getitem__.t", operands, 2, type);
    if (wk_failed()) return;
    wk_node *access = wk_block_add_access(b->block, object->type, change->slot, object, value);
    if (!back) continue;
    operands[2] = wk_node_add_output(access, type);
    wk_entry_operator(b, "aten::_set_item.t", operands, 3, wk_type_simple(WK_TYPE_NONE));
  }
}

static wk_value *emit_call(wk_entry_builder *b, const wk_global *function, wk_value *const *inputs,
                           int count) {
  if (wk_failed()) return NULL;
  if (count != function->signature->parameter_count)
    return wk_fail_null(WK_ERR_FORMAT, "%s must take %d arguments", function->name, count);
  wk_box callee = wk_box_object(WK_BOX_CALLABLE, function->graph);
  wk_value *result =
      wk_block_add_simple(b->block, WK_NODE_CALL, inputs, count, function->signature->result_type);
  if (!result || !wk_graph_hold(b->block->graph, callee)) return NULL;
  result->producer->constant = callee;
  return result;
}

static wk_value *emit_tuple(wk_entry_builder *b, wk_value *const *items, int count) {
  const wk_type *types[WK_MAX_ARGUMENTS];
  if (wk_failed()) return NULL;
  for (int i = 0; i < count; i++) types[i] = items[i]->type;
  return wk_block_add_simple(b->block, WK_NODE_TUPLE, items, count, wk_type_tuple(types, count));
}

/* A hook that returns anything replaces the arguments. A lone one need not be in a tuple. */
static void run_pre_hook(wk_entry_builder *b, const wk_global *hook, wk_value **inputs, int count) {
  wk_value *given = emit_tuple(b, inputs + 1, count - 1);
  wk_value *result = emit_call(b, hook, (wk_value *[]){inputs[0], given}, 2);
  if (!result || result->type->kind == WK_TYPE_NONE) return;
  if (result->type->kind != WK_TYPE_TUPLE) result = emit_tuple(b, &result, 1);
  wk_node *unpack = wk_block_add_node(b->block, WK_NODE_UNPACK, &result, 1);
  for (int i = 1; i < count; i++) inputs[i] = wk_node_add_output(unpack, inputs[i]->type);
}

/* `functions` are the hooks that come before, the method, and the hooks that come after. */
static wk_value *emit_calls(wk_entry_builder *b, wk_value *module) {
  const wk_global *method = b->functions.at[b->method];
  const wk_schema *signature = method->signature;
  int count = signature->parameter_count;
  wk_value *inputs[WK_MAX_ARGUMENTS] = {module};
  if (count == 0) return wk_fail_null(WK_ERR_FORMAT, "%s has no `self`", method->name);
  for (int i = 1; i < count; i++) inputs[i] = wk_entry_argument(b, &signature->parameters[i]);
  for (int i = 0; i < b->method && !wk_failed(); i++)
    run_pre_hook(b, b->functions.at[i], inputs, count);
  wk_value *result = emit_call(b, method, inputs, count);
  for (int i = b->method + 1; result && i < b->functions.count; i++) {
    wk_value *given = emit_tuple(b, inputs + 1, count - 1);
    wk_value *changed = emit_call(b, b->functions.at[i], (wk_value *[]){module, given, result}, 3);
    if (!changed || changed->type->kind != WK_TYPE_NONE) result = changed;
  }
  return result;
}

static bool add_function(wk_entry_builder *b, const wk_script_class *owner, const char *name) {
  wk_global *function = wk_class_method(b->package, owner, name);
  if (function) return WK_PUSH(&b->functions, function);
  wk_fail(WK_ERR_ARGUMENT,
          "the module has no method '%s', so give one of these as the entry:", name);
  for (int i = 0; i < owner->methods.count; i++) wk_error_note("  %s", owner->methods.at[i]);
  return false;
}

static bool add_hooks(wk_entry_builder *b, const wk_script_class *owner, int list) {
  if (!wk_same_text(b->entry->method, "forward")) return true;
  for (const wk_syntax *name = wk_class_names(b->package, owner, list); name; name = name->next)
    if (!add_function(b, owner, name->text)) return false;
  return !wk_failed();
}

static bool choose_functions(wk_entry_builder *b, const wk_script_class *owner, const char *name) {
  wk_entry *entry = b->entry;
  if (!name) name = owner->methods.count == 1 ? owner->methods.at[0] : "forward";
  entry->method = wk_entry_path(b, "", "%s", name);
  entry->class_name = wk_entry_path(b, "", "%s", strrchr(owner->name, '.') + 1);
  entry->method_names = wk_box_list(NULL, 0);
  for (int i = 0; i < owner->methods.count; i++)
    wk_list_append(entry->method_names.list, wk_box_text(owner->methods.at[i]));
  if (!wk_list_append(entry->held, entry->method_names) || !add_hooks(b, owner, WK_PRE_HOOKS))
    return false;
  b->method = b->functions.count;
  return add_function(b, owner, name) && add_hooks(b, owner, WK_HOOKS);
}

static bool compile_functions(wk_entry_builder *b) {
  for (int round = 0; round < MAX_ROUNDS; round++) {
    for (int i = 0; i < b->functions.count && !wk_failed(); i++)
      wk_function_compile(b->functions.at[i], NULL);
    if (!b->package->stale) return !wk_failed();
    if (wk_error_status() == WK_ERR_SCRIPT) wk_error_take(NULL);
    wk_package_reset(b->package);
  }
  return wk_fail(WK_ERR_UNSUPPORTED, "its attributes decide too many assignments to others");
}

static void note_change(void *package, const wk_type *class_type, int slot) {
  wk_class_of_type(package, class_type)->attributes.at[slot - 1]->changes = true;
}

static bool note_differentiation(void *builder, const wk_node *node) {
  const char *name = node->kind == WK_NODE_OPERATOR ? node->op->schema->base_name : "";
  if (wk_words_contain("aten::grad aten::backward", name))
    ((wk_entry_builder *)builder)->differentiates = true;
  return true;
}

static bool build(wk_entry_builder *b, wk_script_class *owner, wk_box module) {
  for (int i = 0; i < b->functions.count; i++) {
    const wk_graph *graph = b->functions.at[i]->graph;
    if (!wk_graph_find_changed_attributes(graph, note_change, b->package) ||
        !wk_graph_visit(graph, note_differentiation, b))
      return false;
  }
  wk_graph *graph = b->entry->graph = wk_retain(wk_graph_new(b->entry->method));
  if (!graph) return false;
  b->block = graph->body;
  wk_value *self = emit_object(b, owner, module.list, "");
  if (!self || !emit_constant_weights(b) || !list_attributes(b)) return false;
  wk_value *attributes = wk_entry_operator(b, "wick::attributes", NULL, 0, NULL);
  exchange_attributes(b, attributes, false);
  wk_value *result = emit_calls(b, self);
  exchange_attributes(b, attributes, true);
  if (wk_failed() || !wk_block_add_output(b->block, result) || !wk_graph_optimize(graph))
    return false;
  b->entry->result_type = result->type;
  bind_constants(b, graph->body);
  return wk_graph_optimize(graph) && wk_graph_seal(graph);
}

static void finalize_entry(void *self) {
  wk_entry *entry = self;
  wk_release(entry->graph);
  wk_release(entry->held);
  wk_free(entry->weights.at);
  wk_free(entry->inputs.at);
  wk_free(entry->attributes.at);
  wk_arena_free(&entry->arena);
}

wk_entry *wk_package_enter(wk_package *package, wk_box module, const char *method) {
  if (wk_failed()) return NULL;
  wk_script_class *owner = wk_class_of_object(package, module);
  if (!owner || !package->constants) return wk_fail_null(WK_ERR_FORMAT, "it holds no module");
  wk_entry_builder b = {package, wk_object_new(sizeof(wk_entry), finalize_entry)};
  bool built = b.entry && (b.entry->held = wk_retain(wk_box_list(NULL, 0).list)) &&
               wk_package_survey(package, module) && choose_functions(&b, owner, method) &&
               compile_functions(&b) && build(&b, owner, module);
  wk_free(b.functions.at);
  wk_free(b.changes.at);
  wk_map_free(&b.made);
  wk_arena_free(&b.arena);
  return built ? b.entry : NULL;
}
