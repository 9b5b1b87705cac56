/* Makes a graph for one method of a module. The graph builds the module from its inputs and calls
 * the method, so once that is inlined each weight goes to its operators, as in an export. */
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/limits.h"
#include "passes/passes.h"
#include "script/entry.h"

/* Each round finds all that the last one's code assigns, so real models need two or three. */
enum { MAX_ROUNDS = 32, MAX_PATH = 1024 };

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

wk_value *wk_entry_operator(wk_entry_builder *b, const char *name, wk_value *const *inputs,
                            int count, const wk_type *type) {
  return wk_failed() ? NULL
                     : wk_block_add_operator(b->block, wk_op_find(name), inputs, count, type);
}

wk_value *wk_entry_dict(wk_entry_builder *b, wk_list *keys, wk_value *const *values,
                        const wk_type *type) {
  const wk_type *list = wk_type_list(wk_type_simple(WK_TYPE_ANY));
  wk_value *parts[] = {wk_block_add_constant(b->block, wk_box_object(WK_BOX_LIST, keys), list),
                       wk_block_add_simple(b->block, WK_NODE_LIST, values, keys->count, list)};
  return wk_entry_operator(b, "wick::zip_dict", parts, 2, type);
}

static wk_value *emit_call(wk_entry_builder *b, const wk_global *function, wk_value *const *inputs,
                           int count) {
  if (wk_failed()) return NULL;
  if (count != function->signature->parameter_count)
    return wk_fail_null(WK_ERR_FORMAT, "%s must take %d arguments", function->name, count);
  return wk_block_add_function_call(b->block, function, inputs);
}

static wk_value *emit_tuple(wk_entry_builder *b, wk_value *const *items, int count) {
  return wk_block_add_tuple(b->block, &b->arena, items, count);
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
  wk_value *self = wk_entry_module(b, owner, module.list);
  if (!self) return false;
  wk_value *attributes = wk_entry_operator(b, "wick::attributes", NULL, 0, NULL);
  wk_entry_load_attributes(b, attributes);
  wk_value *result = emit_calls(b, self);
  wk_entry_store_attributes(b, attributes);
  if (wk_failed() || !wk_block_add_output(b->block, result) || !wk_graph_optimize(graph))
    return false;
  b->entry->result_type = result->type;
  wk_entry_bind_constants(b, graph->body);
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
