/* A .pt2 archive as a program. */
#include "program/program.h"

static wk_kind kind_of(wk_box_kind type) {
  if (type == WK_BOX_TENSOR) return WK_KIND_TENSOR;
  if (type == WK_BOX_STRING) return WK_KIND_STRING;
  return type == WK_BOX_NONE ? WK_KIND_NONE : WK_KIND_NUMBER;
}

static bool add_port(wk_program *program, wk_role role, const wk_pt2_value *value) {
  int count = !value->sizes ? 0 : value->type == WK_BOX_INT ? 1 : value->rank;
  wk_extent *extents = wk_arena_alloc(&program->arena, (size_t)count, sizeof *extents);
  if (!extents) return false;
  for (int d = 0; d < count; d++) {
    const wk_pt2_size *size = &value->sizes[d];
    extents[d] = size->text ? (wk_extent){size->min, size->max, size->text}
                            : (wk_extent){size->example, size->example};
  }
  wk_kind kind = kind_of(value->type);
  wk_port port = {.name = value->name,
                  .path = value->path,
                  .kind = kind,
                  .dtype = value->dtype,
                  .rank = kind <= WK_KIND_NUMBER ? value->rank : WK_NO_RANK,
                  .sizes = count ? extents : NULL,
                  .strides = value->strides};
  return WK_PUSH(&program->ports[role], port);
}

bool wk_program_open_archive(wk_program *program, wk_blob *blob, const char *entry) {
  const wk_pt2 *archive = program->archive = wk_retain(wk_pt2_load(blob, entry));
  if (!archive) return false;
  program->entry = archive->name;
  program->graph = wk_retain(archive->graph);
  for (int i = 0; i < archive->input_count; i++) {
    bool is_weight = i < archive->weight_count;
    if (!wk_list_append(program->bound, is_weight ? archive->inputs[i].value : WK_NONE))
      return false;
    if (!is_weight &&
        !(add_port(program, WK_ROLE_INPUT, &archive->inputs[i]) && WK_PUSH(&program->targets, i)))
      return false;
  }
  for (int i = 0; i < archive->output_count; i++)
    if (!add_port(program, WK_ROLE_OUTPUT, &archive->outputs[i])) return false;
  for (int i = 0; i < archive->missing_count; i++)
    if (!WK_PUSH(&program->missing, archive->missing[i])) return false;
  program->extra_files = wk_arena_alloc(&program->arena, (size_t)archive->extra_names.list->count,
                                        sizeof *program->extra_files);
  return program->extra_files != NULL;
}
