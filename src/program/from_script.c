/* A function of a script file as a program. Its tensors and numbers are the inputs; a parameter of
 * any other type must have a default, and keeps it. */
#include <stdio.h>
#include <string.h>

#include "program/program.h"

static const char *default_entry(const wk_script *script, const char *file) {
  int count = wk_script_function_count(script);
  if (count == 1) return wk_script_function_name(script, 0);
  for (int i = 0; i < count; i++)
    if (strcmp(wk_script_function_name(script, i), "main") == 0) return "main";
  if (count == 0) return wk_fail_null(WK_ERR_SCRIPT, "%s: the script defines no function", file);
  wk_fail(WK_ERR_ARGUMENT, "%s: no function is named main, so give one as the entry:", file);
  for (int i = 0; i < count; i++) wk_error_note("  %s", wk_script_function_name(script, i));
  return NULL;
}

bool wk_port_of_type(const wk_type *type, wk_port *port) {
  static const wk_port ports[] = {
      [WK_TYPE_NONE] = {.kind = WK_KIND_NONE, .rank = WK_NO_RANK},
      [WK_TYPE_BOOL] = {.kind = WK_KIND_NUMBER, .dtype = WK_BOOL},
      [WK_TYPE_INT] = {.kind = WK_KIND_NUMBER, .dtype = WK_INT64},
      [WK_TYPE_FLOAT] = {.kind = WK_KIND_NUMBER, .dtype = WK_FLOAT64},
      [WK_TYPE_COMPLEX] = {.kind = WK_KIND_NUMBER, .dtype = WK_COMPLEX128},
      [WK_TYPE_NUMBER] = {.kind = WK_KIND_NUMBER, .rank = WK_NO_RANK},
      [WK_TYPE_STRING] = {.kind = WK_KIND_STRING, .rank = WK_NO_RANK},
      [WK_TYPE_TENSOR] = {.kind = WK_KIND_TENSOR, .rank = WK_NO_RANK},
  };
  bool optional = type->kind == WK_TYPE_OPTIONAL;
  if (optional) type = type->items[0];
  if (type->kind > WK_TYPE_TENSOR) return false;
  *port = ports[type->kind];
  port->optional = optional;
  return true;
}

static bool add_parameter(wk_program *program, const wk_parameter *parameter) {
  bool has_default = wk_box_ok(parameter->default_value);
  int position = program->bound->count;
  if (!wk_list_append(program->bound, has_default ? parameter->default_value : WK_NONE))
    return false;
  wk_port port;
  if (!wk_port_of_type(parameter->type, &port) || port.kind > WK_KIND_NUMBER)
    return has_default ||
           wk_fail(WK_ERR_UNSUPPORTED,
                   "the parameter '%s' of %s is a %s, but only tensors and numbers can be inputs",
                   parameter->name, program->entry, parameter->type->text);
  port.name = port.path =
      wk_arena_strndup(&program->arena, parameter->name, strlen(parameter->name));
  port.optional |= has_default;
  return port.name && WK_PUSH(&program->ports[WK_ROLE_INPUT], port) &&
         WK_PUSH(&program->targets, position);
}

static bool has_fixed_leaves(const wk_type *type) {
  wk_port unused;
  for (int i = 0; type->kind == WK_TYPE_TUPLE && i < type->count; i++)
    if (!has_fixed_leaves(type->items[i])) return false;
  return type->kind == WK_TYPE_TUPLE || wk_port_of_type(type, &unused);
}

static const char *numbered(wk_arena *arena, const char *prefix, const char *separator,
                            int number) {
  size_t size = strlen(prefix) + sizeof "_2147483647";
  char *text = wk_arena_alloc(arena, size, 1);
  if (text) snprintf(text, size, "%s%s%d", prefix, *prefix ? separator : "", number);
  return text;
}

static bool add_outputs(wk_program *program, const wk_type *type, const char *path) {
  wk_port port;
  if (!path) return false;
  if (wk_port_of_type(type, &port)) {
    port.name = numbered(&program->arena, "output", "_", program->ports[WK_ROLE_OUTPUT].count);
    port.path = path;
    return port.name && WK_PUSH(&program->ports[WK_ROLE_OUTPUT], port);
  }
  for (int i = 0; i < type->count; i++)
    if (!add_outputs(program, type->items[i], numbered(&program->arena, path, ".", i)))
      return false;
  return true;
}

/* The first line of the text that a stand-in takes: an operator's name, or a compiler's error. */
static const char *name_of_stand_in(wk_program *program, const wk_node *node) {
  const char *name = node->op->schema->name;
  if (!wk_words_contain("higher_order::unknown wick::unsupported", name)) return NULL;
  wk_box text = wk_value_constant(node->inputs.at[0]);
  if (text.kind == WK_BOX_STRING) name = text.string->text;
  return wk_arena_strndup(&program->arena, name, strcspn(name, "\n"));
}

static bool note_if_missing(void *context, const wk_node *node) {
  wk_program *program = context;
  if (node->kind != WK_NODE_OPERATOR) return true;
  const char *unknown = name_of_stand_in(program, node);
  if (!unknown && wk_op_is_implemented(node->op)) return !wk_failed();
  wk_pt2_missing missing = {unknown ? unknown : node->op->schema->name, !unknown, node->source,
                            wk_program_method(program) && node->parent != program->graph->body};
  return WK_PUSH(&program->missing, missing);
}

bool wk_program_describe_graph(wk_program *program, const wk_type *result_type) {
  return (!has_fixed_leaves(result_type) || add_outputs(program, result_type, "")) &&
         wk_graph_visit(program->graph, note_if_missing, program);
}

bool wk_program_open_script(wk_program *program, wk_blob *blob, const char *file,
                            const char *entry) {
  program->script = wk_retain(wk_script_parse(file, (const char *)blob->data, blob->size));
  if (!program->script) return false;
  if (!entry) entry = default_entry(program->script, file);
  if (!entry) return false;
  wk_schema *signature;
  program->entry = wk_arena_strndup(&program->arena, entry, strlen(entry));
  if (program->entry)
    program->graph = wk_retain(wk_script_compile(program->script, entry, &signature));
  if (!program->graph) return false;
  for (int i = 0; i < signature->parameter_count; i++)
    if (!add_parameter(program, &signature->parameters[i])) return wk_error_prefix("%s", file);
  return wk_program_describe_graph(program, signature->result_type);
}
