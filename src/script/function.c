/* Compiles one function, and through its calls those that it needs.
 *
 * No lock is held meanwhile, since folding constants calls operators, which may compile their own
 * scripts. Two threads may thus compile the same function; the first to finish is kept. */
#include "passes/passes.h"
#include "script/compiler.h"

enum { CALL_DEPTH = 4 }; /* what a nested compilation counts for, in levels of syntax */

static void finalize_signature(void *self) {
  wk_schema *signature = self;
  for (int i = 0; i < signature->parameter_count; i++)
    wk_box_release(signature->parameters[i].default_value);
  wk_arena_free(&signature->arena);
}

static const char *keep_text(wk_schema *signature, const char *text) {
  return wk_arena_strndup(&signature->arena, text, strlen(text));
}

static bool start_graph(wk_compiler *c, wk_source source) {
  c->graph = wk_graph_new(c->function->name);
  if (!c->graph) return false;
  c->block = c->graph->body;
  c->graph->source = source;
  return wk_box_is_none(c->script->storage) || wk_graph_hold(c->graph, c->script->storage);
}

static wk_box evaluate_default(const wk_compiler *outer, const wk_syntax *node,
                               const wk_type *type) {
  wk_compiler c = *outer;
  c.path = (wk_path){.alive = true};
  if (!start_graph(&c, node->source)) return WK_INVALID;
  wk_value *value = wk_coerce(&c, wk_lower_expression(&c, node), type, "the default");
  if (!value || wk_made_by(value, WK_NODE_CONSTANT)) return wk_known_value(value);
  if (!wk_block_add_output(c.block, value) || !wk_graph_seal(c.graph)) return WK_INVALID;
  return wk_script_run_while_loading(c.function->script, "a default", c.graph, NULL, 0);
}

/* As in TorchScript, a parameter with no annotation is a tensor. */
static bool add_parameter(wk_compiler *c, wk_schema *signature, const wk_syntax *node,
                          bool keyword_only) {
  if (signature->parameter_count == WK_MAX_ARGUMENTS)
    return wk_script_fail(node->source, "there can be only %d parameters", WK_MAX_ARGUMENTS);
  if (wk_schema_find_parameter(signature, node->text) >= 0)
    return wk_script_fail(node->source, "there are two parameters called '%s'", node->text);
  wk_parameter parameter = {keep_text(signature, node->text), .keyword_only = keyword_only};
  parameter.type = node->annotation ? wk_annotation_type(c->script, node->annotation)
                                    : wk_type_simple(WK_TYPE_TENSOR);
  if (node->right) parameter.default_value = evaluate_default(c, node->right, parameter.type);
  if (wk_failed()) return false;
  wk_box_retain(parameter.default_value);
  signature->parameters[signature->parameter_count++] = parameter;
  wk_variable_set(c, node->text, wk_block_add_input(c->block, parameter.type, NULL));
  return !wk_failed();
}

static wk_schema *lower_parameters(wk_compiler *c, const wk_syntax *definition) {
  wk_schema *signature = wk_object_new(sizeof *signature, finalize_signature);
  if (!signature) return NULL;
  signature->name = signature->base_name = keep_text(signature, definition->text);
  signature->overload = "";
  signature->parameters = wk_arena_alloc(
      &signature->arena, (size_t)wk_syntax_count(definition->items), sizeof(wk_parameter));
  bool keyword_only = false;
  for (const wk_syntax *node = definition->items; node && !wk_failed(); node = node->next) {
    keyword_only |= *node->text == '*';
    if (*node->text != '*' && *node->text != '/') add_parameter(c, signature, node, keyword_only);
  }
  return wk_failed() ? NULL : signature;
}

static bool finish_signature(wk_schema *signature, const wk_type *result_type) {
  wk_parameter result = {"", result_type};
  signature->result_type = result_type;
  signature->result_count = 1;
  signature->results = wk_arena_copy(&signature->arena, &result, sizeof result);
  wk_text text = {0};
  wk_text_printf(&text, "%s(", signature->name);
  for (int i = 0; i < signature->parameter_count; i++)
    wk_text_printf(&text, "%s%s: %s", i ? ", " : "", signature->parameters[i].name,
                   signature->parameters[i].type->text);
  wk_text_printf(&text, ") -> %s", result_type->text);
  signature->text = keep_text(signature, wk_text_string(&text));
  wk_text_free(&text);
  return !wk_failed();
}

/* Those that only register or compile a function. Any other would change its meaning unseen. */
static bool leaves_meaning_alone(const char *decorator) {
  static const char *const modules[] = {"torch._dynamo.", "torch.compiler.", "torch.jit.",
                                        "torch.library."};
  for (int i = 0; i < WK_COUNT(modules); i++)
    if (wk_after_prefix(decorator, modules[i])) return true;
  return wk_words_contain("register_decomposition register_derivative torch.compile torch.fx.wrap",
                          decorator);
}

static bool read_decorators(const wk_script *script, const wk_syntax *definition, bool *no_grad) {
  for (const wk_syntax *node = definition->left; node; node = node->next) {
    wk_reference name;
    bool is_call = node->kind == WK_SYNTAX_CALL;
    if (!wk_script_resolve(script, is_call ? node->left : node, &name)) name.path[0] = '\0';
    if (wk_words_contain("torch.inference_mode torch.no_grad", name.path) &&
        !(is_call && node->items))
      *no_grad = true;
    else if (!leaves_meaning_alone(name.path))
      return wk_script_fail(node->source, "this decorator is not supported");
  }
  return true;
}

static bool finish_graph(wk_graph *graph) {
  return wk_graph_optimize(graph) && wk_graph_seal(graph);
}

/* Ends the compiler's graph with `result`, and replaces it with one that calls it with gradients
 * turned off. The operator that does so gives a tuple. */
static wk_value *turn_gradients_off(wk_compiler *c, const wk_schema *signature, wk_value *result) {
  wk_graph *body = c->graph;
  wk_value *results = wk_emit_tuple(c, &result, 1);
  int count = 2 + signature->parameter_count;
  wk_value **inputs = wk_arena_alloc(c->arena, (size_t)count, sizeof *inputs);
  if (!inputs || !wk_block_add_output(c->block, results) || !finish_graph(body) ||
      !start_graph(c, body->source))
    return NULL;
  inputs[0] = wk_emit_bool(c, false);
  inputs[1] = wk_emit_constant(c, wk_box_object(WK_BOX_CALLABLE, body));
  for (int i = 2; i < count; i++) {
    const wk_value *parameter = body->body->inputs.at[i - 2];
    inputs[i] = wk_block_add_input(c->block, parameter->type, parameter->name);
  }
  const wk_op *wrapper = wk_op_find("higher_order::wrap_with_set_grad_enabled");
  wk_value **items =
      wk_emit_unpack(c, wk_block_add_operator(c->block, wrapper, inputs, count, results->type), 1);
  return items ? items[0] : NULL;
}

static wk_schema *lower(wk_compiler *c, const wk_syntax *definition) {
  bool no_grad = false;
  if (!read_decorators(c->script, definition, &no_grad) || !start_graph(c, definition->source))
    return NULL;
  wk_schema *signature = lower_parameters(c, definition);
  if (definition->annotation)
    c->result_type = wk_annotation_type(c->script, definition->annotation);
  wk_lower_body(c, definition->body, definition);
  if (wk_failed()) return NULL;

  const wk_type *type = c->result_type ? c->result_type : wk_type_simple(WK_TYPE_NONE);
  wk_value *result = c->path.exit ? c->path.exit[WK_EXIT_RESULT] : wk_emit_undefined(c, type);
  if (no_grad && result) result = turn_gradients_off(c, signature, result);
  bool done = wk_block_add_output(c->block, result) &&
              finish_signature(signature, c->result_type ? type : result->type);
  return done ? signature : NULL;
}

static wk_compiler new_compiler(wk_global *function, const wk_compiler *caller, wk_arena *arena) {
  return (wk_compiler){.caller = caller,
                       .function = function,
                       .script = function->script,
                       .arena = arena,
                       .path = {.alive = true},
                       .exit_count = WK_EXIT_CARRIED,
                       .depth = caller ? caller->depth + CALL_DEPTH : 0};
}

wk_schema *wk_function_declare(wk_global *function) {
  const wk_syntax *definition = wk_function_definition(function);
  if (!definition || !wk_function_check_annotations(definition)) return NULL;
  wk_arena arena = {0};
  wk_compiler c = new_compiler(function, NULL, &arena);
  wk_schema *signature =
      start_graph(&c, definition->source) ? lower_parameters(&c, definition) : NULL;
  wk_arena_free(&arena);
  const wk_type *result = signature ? wk_annotation_type(c.script, definition->annotation) : NULL;
  return result && finish_signature(signature, result) ? signature : NULL;
}

wk_graph *wk_script_lower(wk_script *script, const char *name) {
  /* That says what is wrong, if anything is, and parses the function. */
  if (!wk_script_compile(script, name, NULL)) return NULL;
  wk_global *function = wk_script_find_function(script, name, strlen(name));
  wk_arena arena = {0};
  wk_compiler c = new_compiler(function, NULL, &arena);
  bool lowered = lower(&c, function->definition);
  wk_arena_free(&arena);
  return lowered ? c.graph : NULL;
}

/* Keeps a result unless there is one already. With NULL, it only asks. */
static bool publish(wk_global *function, wk_graph *graph, wk_schema *signature) {
  wk_lock(&function->script->lock);
  if (!function->graph && signature) {
    function->graph = wk_retain(graph);
    function->signature = wk_retain(signature);
  }
  bool compiled = function->graph != NULL;
  wk_unlock(&function->script->lock);
  return compiled;
}

bool wk_function_compile(wk_global *function, const wk_compiler *caller) {
  if (publish(function, NULL, NULL)) return true;
  for (const wk_compiler *active = caller; active; active = active->caller)
    if (active->function == function)
      return wk_script_fail(caller->graph->source,
                            "'%s' calls itself, and recursion is not supported", function->name);
  const wk_syntax *definition = wk_function_definition(function);
  if (!definition) return false;

  wk_scope scope = wk_scope_begin();
  wk_arena arena = {0};
  wk_compiler c = new_compiler(function, caller, &arena);
  wk_schema *signature = lower(&c, definition);
  bool compiled = signature && finish_graph(c.graph) && publish(function, c.graph, signature);
  wk_arena_free(&arena);
  wk_scope_end(scope, NULL);
  return compiled;
}
