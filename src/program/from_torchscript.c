/* A method of a TorchScript archive as a program. Its weights are listed as an export's are, and
 * its inputs and outputs are described by their types, as a script's are. */
#include <string.h>

#include "program/program.h"

/* "hidden.0" is called hidden_0, as in an export. */
static const char *name_from_path(wk_program *program, const char *path) {
  char *name = wk_arena_strndup(&program->arena, path, strlen(path));
  for (char *dot = name; dot && (dot = strchr(dot, '.'));) *dot = '_';
  return name;
}

static bool add_input(wk_program *program, const wk_entry_input *input) {
  wk_port port;
  wk_port_of_type(input->type, &port);
  port.name = name_from_path(program, input->path);
  port.path = input->path;
  port.optional = input->optional;
  return port.name && WK_PUSH(&program->ports[WK_ROLE_INPUT], port) &&
         WK_PUSH(&program->targets, program->bound->count) &&
         wk_list_append(program->bound, input->default_value);
}

static bool add_attribute(wk_program *program, const wk_entry_attribute *attribute) {
  wk_port port;
  wk_port_of_type(attribute->type, &port);
  port.name = port.path = attribute->name;
  port.written = true;
  return WK_PUSH(&program->attribute_ports, port);
}

bool wk_program_open_torchscript(wk_program *program, wk_blob *blob, const char *method) {
  const wk_pt2 *archive = program->archive = wk_retain(wk_pt2_load_torchscript(blob, method));
  if (!archive) return false;
  const wk_entry *entry = archive->method;
  program->entry = entry->method;
  program->graph = wk_retain(entry->graph);
  for (int i = 0; i < archive->weight_count; i++)
    if (!wk_list_append(program->bound, archive->inputs[i].value)) return false;
  for (int i = 0; i < entry->inputs.count; i++)
    if (!add_input(program, &entry->inputs.at[i])) return false;
  for (int i = 0; i < entry->plain_count; i++)
    if (!add_attribute(program, &entry->attributes.at[i])) return false;
  program->extra_files = wk_arena_alloc(&program->arena, (size_t)archive->extra_names.list->count,
                                        sizeof *program->extra_files);
  return program->extra_files && wk_program_describe_graph(program, entry->result_type);
}
