/* Loads a program: its signature, and the graph between the inputs and the outputs. The JSON lives
 * in the scope of the load, and all that outlasts it is copied. */
#include <stdio.h>

#include "formats/pickle.h"
#include "formats/pt2_loader.h"

/* The schema that this reader was written against: that of PyTorch 2.14 and 2.15. */
enum { SCHEMA_MAJOR = 8, SCHEMA_MINOR = 20 };

/* A functionalised mutation: `target` takes `value` when the graph ends. */
typedef struct update {
  wk_value *target, *value;
} update;

typedef struct loader {
  wk_pt2 *program;
  const wk_json *graph;
  wk_pt2_builder builder;
  wk_pt2_weights weights;
  wk_box leaves; /* of the input tree */
  WK_VECTOR(wk_pt2_value) inputs, outputs;
  WK_VECTOR(wk_value *) results;
  WK_VECTOR(update) updates;
  wk_map weights_by_name, user_inputs_by_name; /* their values; filled for the first update */
} loader;

static void finalize_program(void *self) {
  wk_pt2 *program = self;
  wk_release(program->graph);
  wk_release(program->archive);
  wk_release(program->guards);
  wk_release(program->method);
  wk_box_release(program->input_tree);
  wk_box_release(program->output_tree);
  wk_box_release(program->argument_names);
  wk_box_release(program->frozen_inputs);
  wk_box_release(program->output_spec);
  wk_box_release(program->program_names);
  wk_box_release(program->extra_names);
  wk_arena_free(&program->arena);
}

/* NAME, or NAME.ATTRIBUTE. It is "" after a failure. */
static const char *keep(wk_pt2 *program, const char *name, const char *attribute) {
  size_t size = strlen(name) + (attribute ? strlen(attribute) + 1 : 0) + 1;
  char *kept = wk_arena_alloc(&program->arena, size, 1);
  if (kept) snprintf(kept, size, "%s.%s", name, attribute ? attribute : "");
  return kept ? kept : "";
}

/* Inputs. */

static bool add_tensor_weight(loader *l, wk_pt2_input_kind kind, const char *name,
                              const char *value_name, wk_box weight) {
  const wk_geometry *geo = &weight.tensor->geo;
  wk_pt2_size *sizes = wk_arena_alloc(&l->program->arena, (size_t)geo->rank, sizeof *sizes);
  for (int d = 0; sizes && d < geo->rank; d++)
    sizes[d] = (wk_pt2_size){NULL, geo->sizes[d], geo->sizes[d], geo->sizes[d]};
  wk_pt2_value input = {name,       name,      kind,  WK_BOX_TENSOR,
                        geo->dtype, geo->rank, sizes, .value = weight};
  if (l->program->weight_count++ != l->inputs.count)
    return wk_fail(WK_ERR_UNSUPPORTED, "it comes after a user's input, which is not understood");
  return wk_pt2_add_input(&l->builder, value_name, wk_type_simple(WK_TYPE_TENSOR)) &&
         wk_graph_hold(l->builder.graph, weight) && WK_PUSH(&l->inputs, input);
}

/* The inner tensors of a subclass become weights of their own, named after their attributes. */
static bool add_weight(loader *l, wk_pt2_input_kind kind, const char *name, const char *value_name,
                       wk_box weight) {
  if (weight.kind == WK_BOX_TENSOR) return add_tensor_weight(l, kind, name, value_name, weight);
  const char *subclass = wk_pickle_class(weight);
  if (!subclass) return wk_fail(WK_ERR_FORMAT, "it is not a tensor");
  wk_pt2_binding binding = {.prefix = name, .subclass = keep(l->program, subclass, NULL)};
  if (!wk_pt2_bind(&l->builder, value_name, binding)) return false;
  for (int i = 0; i < weight.dict->keys->count && !wk_failed(); i++) {
    wk_box key = weight.dict->keys->at[i], inner = weight.dict->values->at[i];
    if (key.kind != WK_BOX_STRING || (inner.kind != WK_BOX_TENSOR && !wk_pickle_class(inner)))
      continue;
    const char *inner_name = keep(l->program, name, key.string->text);
    add_weight(l, kind, inner_name, inner_name, inner);
  }
  return !wk_failed();
}

static bool add_frozen_input(loader *l, const wk_json *argument) {
  const wk_value *value = wk_pt2_argument(&l->builder, argument);
  if (!value) return false;
  if (!wk_box_ok(wk_value_constant(value)))
    return wk_fail(WK_ERR_FORMAT, "an input that is frozen has no value");
  return wk_list_append(l->program->frozen_inputs.list, wk_value_constant(value)) &&
         wk_list_append(l->leaves.list, WK_NONE);
}

static bool add_user_input(loader *l, const wk_json *argument) {
  const wk_type *type = NULL;
  const char *name = wk_pt2_argument_name(argument, &type);
  if (!name) return add_frozen_input(l, argument);
  int number = l->inputs.count - l->program->weight_count;
  wk_pt2_value input = {keep(l->program, name, NULL), .kind = WK_PT2_USER_INPUT};
  if (!wk_pt2_describe(l->program, l->graph, argument, number, &input))
    return wk_error_prefix("input %s", name);
  return wk_pt2_add_input(&l->builder, name, type) && WK_PUSH(&l->inputs, input) &&
         wk_list_append(l->leaves.list, wk_box_int(number));
}

static bool is_recorded_as_frozen(const loader *l, const char *value_name) {
  const wk_json *record = wk_pt2_find_record(l->graph, value_name);
  const wk_json *requires_grad = wk_json_find(record, "requires_grad");
  return requires_grad && !wk_json_bool(requires_grad);
}

static bool add_input(loader *l, wk_json_member spec, const wk_json *argument) {
  static const struct {
    const char *key, *name_key;
  } weights[] = {[WK_PT2_PARAMETER] = {"parameter", "parameter_name"},
                 [WK_PT2_BUFFER] = {"buffer", "buffer_name"},
                 [WK_PT2_CONSTANT] = {"tensor_constant", "tensor_constant_name"}};
  if (strcmp(spec.key, "user_input") == 0) return add_user_input(l, wk_json_open(argument));
  if (strcmp(spec.key, "constant_input") == 0) return add_frozen_input(l, wk_json_open(argument));
  if (strcmp(spec.key, "custom_obj") == 0)
    return wk_fail(WK_ERR_UNSUPPORTED,
                   "it needs an object of the custom class %s, whose code is not "
                   "in the archive",
                   wk_json_get_string(wk_json_get(spec.value, "arg"), "class_fqn"));

  const char *value_name = wk_json_get_string(wk_json_get(spec.value, "arg"), "name");
  if (strcmp(spec.key, "token") == 0) {
    wk_value *nothing =
        wk_block_add_constant(l->builder.block, WK_NONE, wk_type_simple(WK_TYPE_ANY));
    return wk_pt2_bind(&l->builder, value_name, (wk_pt2_binding){nothing});
  }
  for (int kind = 0; kind < WK_COUNT(weights); kind++) {
    if (strcmp(spec.key, weights[kind].key) != 0) continue;
    const char *name =
        keep(l->program, wk_json_get_string(spec.value, weights[kind].name_key), NULL);
    wk_box weight = wk_failed() ? WK_INVALID : wk_pt2_read_weight(&l->weights, name);
    int first = l->inputs.count;
    if (!add_weight(l, (wk_pt2_input_kind)kind, name, value_name, weight))
      return wk_error_prefix("%s %s", spec.key, name);
    const wk_json *persistent = wk_json_find(spec.value, "persistent");
    bool is_frozen = kind == WK_PT2_PARAMETER && is_recorded_as_frozen(l, value_name);
    for (int i = first; i < l->inputs.count; i++) {
      wk_pt2_value *added = &l->inputs.at[i];
      added->in_state_dict = persistent ? wk_json_bool(persistent) : kind == WK_PT2_PARAMETER;
      added->is_frozen = is_frozen;
    }
    return true;
  }
  return wk_fail(WK_ERR_UNSUPPORTED, "an input of the kind %s is not understood", spec.key);
}

static bool add_inputs(loader *l, const wk_json *specs) {
  const wk_json *arguments = wk_json_get(l->graph, "inputs");
  for (int i = 0; i < wk_json_count(specs) && !wk_failed(); i++) {
    wk_scope scope = wk_scope_begin();
    add_input(l, wk_json_variant(wk_json_open(wk_json_at(specs, i))), wk_json_at(arguments, i));
    wk_scope_end(scope, NULL);
  }
  return !wk_failed();
}

/* Outputs. */

static bool add_result(loader *l, const wk_json *argument) {
  char name[32];
  snprintf(name, sizeof name, "output_%d", l->outputs.count);
  wk_pt2_value output = {keep(l->program, name, NULL)};
  if (!wk_pt2_describe(l->program, l->graph, argument, -1, &output))
    return wk_error_prefix("%s", name);
  wk_value *result = wk_pt2_argument(&l->builder, argument);
  return result && WK_PUSH(&l->outputs, output) && WK_PUSH(&l->results, result);
}

static bool index_inputs(loader *l) {
  for (int i = l->inputs.count - 1; i >= 0; i--) {
    wk_map *index = i < l->program->weight_count ? &l->weights_by_name : &l->user_inputs_by_name;
    const char *name = l->inputs.at[i].name;
    if (!wk_map_put(index, name, strlen(name), l->builder.block->inputs.at[i])) return false;
  }
  return true;
}

static bool add_update(loader *l, const char *target, bool of_weight, const wk_json *argument) {
  wk_value *value = wk_pt2_argument(&l->builder, argument);
  if (!value || (l->updates.count == 0 && !index_inputs(l))) return false;
  wk_value *input =
      wk_map_get(of_weight ? &l->weights_by_name : &l->user_inputs_by_name, target, strlen(target));
  if (input) return WK_PUSH(&l->updates, (update){input, value});
  return wk_fail(WK_ERR_FORMAT, "it mutates %s, which is not one of its inputs", target);
}

static bool add_output(loader *l, wk_json_member spec, const wk_json *argument) {
  if (wk_words_contain("user_output loss_output gradient_to_parameter gradient_to_user_input",
                       spec.key))
    return add_result(l, argument);
  if (strcmp(spec.key, "buffer_mutation") == 0)
    return add_update(l, wk_json_get_string(spec.value, "buffer_name"), true, argument);
  if (strcmp(spec.key, "parameter_mutation") == 0)
    return add_update(l, wk_json_get_string(spec.value, "parameter_name"), true, argument);
  if (strcmp(spec.key, "user_input_mutation") == 0)
    return add_update(l, wk_json_get_string(spec.value, "user_input_name"), false, argument);
  return strcmp(spec.key, "token") == 0 ||
         wk_fail(WK_ERR_UNSUPPORTED, "an output of the kind %s is not understood", spec.key);
}

static bool may_return_its_input(const wk_node *node) {
  if (node->kind != WK_NODE_OPERATOR) return true;
  const wk_schema *schema = node->op->schema;
  return wk_schema_returns_alias(schema) || node->op->facts & WK_OP_MAY_RETURN_INPUT ||
         schema->result_type->kind == WK_TYPE_ANY;
}

/* Marks, by id, each value that may share storage with the target of an update. */
static bool *find_endangered(loader *l) {
  wk_pt2_builder *b = &l->builder;
  bool *endangered = wk_arena_alloc(&b->scratch, (size_t)b->graph->value_count, sizeof(bool));
  if (!endangered) return NULL;
  for (int i = 0; i < l->updates.count; i++) endangered[l->updates.at[i].target->id] = true;
  for (const wk_node *node = b->block->first; node; node = node->next) {
    bool shares = false;
    for (int i = 0; i < node->inputs.count; i++) shares |= endangered[node->inputs.at[i]->id];
    for (int i = 0; shares && i < node->outputs.count; i++)
      endangered[node->outputs.at[i]->id] = may_return_its_input(node);
  }
  return endangered;
}

static wk_value *protect(loader *l, const bool *endangered, wk_value *value) {
  bool needs_copy = endangered[value->id] && value->type->kind == WK_TYPE_TENSOR;
  return needs_copy ? WK_PT2_EMIT(&l->builder, "aten::clone", value) : value;
}

/* Outputs and new values were all computed from the old values, so any that is still a view of one
 * is copied before the first write. */
static bool apply_updates(loader *l) {
  const bool *endangered = l->updates.count ? find_endangered(l) : NULL;
  if (!endangered) return !wk_failed();
  l->builder.graph->source = (wk_source){0};
  for (int i = 0; i < l->results.count; i++)
    l->results.at[i] = protect(l, endangered, l->results.at[i]);
  for (update *u = l->updates.at; u < l->updates.at + l->updates.count; u++)
    if (u->value != u->target) u->value = protect(l, endangered, u->value);
  for (update *u = l->updates.at; u < l->updates.at + l->updates.count; u++)
    if (u->value != u->target) WK_PT2_EMIT(&l->builder, "aten::copy_", u->target, u->value);
  return !wk_failed();
}

static bool add_outputs(loader *l, const wk_json *specs) {
  const wk_json *arguments = wk_json_get(l->graph, "outputs");
  for (int i = 0; i < wk_json_count(specs) && !wk_failed(); i++)
    add_output(l, wk_json_variant(wk_json_at(specs, i)), wk_json_at(arguments, i));
  return !wk_failed() && apply_updates(l);
}

/* The whole. */

static bool read_program(loader *l, const wk_json *document) {
  wk_pt2 *program = l->program;
  const wk_json *module = wk_json_get(document, "graph_module");
  const wk_json *signature = wk_json_get(module, "signature");
  l->graph = wk_json_get(module, "graph");
  l->leaves = wk_box_list(NULL, 0);
  program->frozen_inputs = wk_box_retain(wk_box_list(NULL, 0));
  l->builder = wk_pt2_builder_start(program->name);
  if (!wk_failed() && wk_pt2_open_weights(&l->weights) &&
      add_inputs(l, wk_json_get(signature, "input_specs")) &&
      wk_pt2_add_nodes(&l->builder, l->graph))
    add_outputs(l, wk_json_get(signature, "output_specs"));
  program->graph = wk_retain(wk_pt2_builder_finish(&l->builder, l->results.at, l->results.count));
  if (!program->graph || !wk_pt2_find_missing(program)) return false;

  wk_pt2_value *inputs = WK_PT2_KEEP(program, l->inputs),
               *outputs = WK_PT2_KEEP(program, l->outputs);
  program->inputs = inputs;
  program->input_count = l->inputs.count;
  program->outputs = outputs;
  program->output_count = l->outputs.count;
  return !wk_failed() &&
         wk_pt2_read_trees(program, module, l->leaves.list, inputs + program->weight_count,
                           outputs) &&
         wk_pt2_read_guards(program, document);
}

static bool load(wk_pt2 *program, wk_blob *blob, const char *name) {
  if (!wk_pt2_open_archive(program, blob, name)) return false;
  const wk_json *document = wk_pt2_read_json(program);
  const wk_json *version = wk_json_get(document, "schema_version");
  const wk_json *producer = wk_json_find(document, "torch_version");
  int64_t major = wk_json_get_int(version, "major"), minor = wk_json_get_int(version, "minor");
  program->producer = keep(program, producer ? wk_json_string(producer) : "unknown", NULL);
  if (wk_failed()) return false;
  if (major != SCHEMA_MAJOR)
    return wk_fail(WK_ERR_UNSUPPORTED,
                   "it has version %lld of the format (PyTorch %s), and Wick reads version %d "
                   "(PyTorch 2.6 and later)",
                   (long long)major, program->producer, SCHEMA_MAJOR);

  loader l = {.program = program, .weights = {program}};
  bool loaded = read_program(&l, document);
  wk_free(l.inputs.at);
  wk_free(l.outputs.at);
  wk_free(l.results.at);
  wk_free(l.updates.at);
  wk_map_free(&l.weights_by_name);
  wk_map_free(&l.user_inputs_by_name);
  if (!loaded && minor > SCHEMA_MINOR && wk_error_status() == WK_ERR_UNSUPPORTED)
    wk_error_note("It was saved by PyTorch %s, which is newer than this Wick.", program->producer);
  return loaded;
}

wk_pt2 *wk_pt2_load(wk_blob *blob, const char *name) {
  if (!blob || wk_failed()) return NULL;
  wk_scope scope = wk_scope_begin();
  wk_pt2 *program = wk_object_new(sizeof *program, finalize_program);
  return wk_scope_end(scope, program && load(program, blob, name) ? program : NULL);
}

wk_pt2 *wk_pt2_load_torchscript(wk_blob *blob, const char *method) {
  wk_pt2 *program = wk_object_new(sizeof *program, finalize_program);
  return program && wk_pt2_open_torchscript(program, blob, method) ? program : NULL;
}
