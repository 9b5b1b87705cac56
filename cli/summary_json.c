/* A program's summary, as one JSON object. */
#include <inttypes.h>

#include "summary.h"

static const char *const role_keys[] = {"inputs", "outputs", "state"};

static void json_member(wk_text *out, const char *before, const char *key, const char *text) {
  wk_text_printf(out, "%s\"%s\": ", before, key);
  append_json(out, text);
}

static void json_bound(wk_text *out, const char *key, int64_t bound) {
  if (bound == INT64_MIN || bound == INT64_MAX)
    json_member(out, ", ", key, NULL);
  else
    wk_text_printf(out, ", \"%s\": %" PRId64, key, bound);
}

static void json_extent(wk_text *out, const wk_extent *extent) {
  if (!extent->symbol) {
    wk_text_printf(out, "%" PRId64, extent->min);
    return;
  }
  json_member(out, "{", "symbol", extent->symbol);
  json_bound(out, "min", extent->min);
  json_bound(out, "max", extent->max);
  wk_text_printf(out, "}");
}

static void json_port(wk_text *out, const wk_port *port) {
  json_member(out, "{", "name", port->name);
  json_member(out, ", ", "path", port->path);
  json_member(out, ", ", "kind", kind_names[port->kind]);
  if (port->rank != WK_NO_RANK) json_member(out, ", ", "dtype", wk_dtype_name(port->dtype));
  if (port->kind == WK_KIND_NUMBER && port->sizes) {
    wk_text_printf(out, ", \"value\": ");
    json_extent(out, port->sizes);
  } else if (port->kind == WK_KIND_TENSOR && port->rank != WK_NO_RANK) {
    wk_text_printf(out, ", \"sizes\": [");
    for (int d = 0; d < extent_count(port); d++) {
      if (d) wk_text_printf(out, ", ");
      json_extent(out, &port->sizes[d]);
    }
    wk_text_printf(out, "]");
  }
  wk_text_printf(out, ", \"written\": %s, \"optional\": %s}", port->written ? "true" : "false",
                 port->optional ? "true" : "false");
}

static void json_weights(wk_text *out, const wk_program *program) {
  wk_text_printf(out, ",\n \"weight_bytes\": %" PRId64 ",\n \"weights\": [", weight_bytes(program));
  for (int i = 0; i < weight_count(program); i++) {
    wk_tensor *weight = wk_unbox_tensor(program->bound->at[i]);
    json_member(out, i ? ",\n  {" : "\n  {", "name", program->archive->inputs[i].name);
    json_member(out, ", ", "kind", weight_kinds[program->archive->inputs[i].kind]);
    if (weight)
      wk_text_printf(out, ", \"dtype\": \"%s\", \"sizes\": %s", wk_dtype_name(weight->geo.dtype),
                     wk_sizes_text(&weight->geo).text);
    if (quantization_of(weight)) json_member(out, ", ", "quantized", quantization_of(weight));
    wk_text_printf(out, "}");
  }
  wk_text_printf(out, "]");
}

static void json_missing(wk_text *out, const wk_program *program) {
  wk_text_printf(out, ",\n \"missing\": [");
  for (int i = 0; i < program->missing.count; i++) {
    const wk_pt2_missing *use = &program->missing.at[i];
    json_member(out, i ? ",\n  {" : "\n  {", "operator", use->name);
    json_member(out, ", ", "module", use->source.module);
    json_member(out, ", ", "file", use->source.file);
    wk_text_printf(out, ", \"line\": %d, \"known\": %s, \"in_branch\": %s}", use->source.line,
                   use->known ? "true" : "false", use->avoidable ? "true" : "false");
  }
  wk_text_printf(out, "]");
}

static void json_names(wk_text *out, const char *key, const wk_list *names) {
  wk_text_printf(out, ",\n \"%s\": [", key);
  for (int i = 0; names && i < names->count; i++) {
    if (i) wk_text_printf(out, ", ");
    append_json(out, names->at[i].string->text);
  }
  wk_text_printf(out, "]");
}

bool summarize_as_json(const wk_program *program, wk_text *out) {
  const wk_pt2 *archive = program->archive;
  json_member(out, "{", "entry", program->entry);
  json_member(out, ",\n ", "torch_version", archive ? archive->producer : NULL);
  json_names(out, "programs", archive ? archive->program_names.list : NULL);
  json_names(out, "extra_files", archive ? archive->extra_names.list : NULL);
  for (wk_role role = 0; role <= WK_ROLE_STATE; role++) {
    wk_text_printf(out, ",\n \"%s\": [", role_keys[role]);
    for (int i = 0; i < wk_program_count(program, role); i++) {
      wk_text_printf(out, i ? ",\n  " : "\n  ");
      json_port(out, wk_program_port(program, role, i));
    }
    wk_text_printf(out, "]");
  }
  json_weights(out, program);
  tally operators = {0};
  count_operators(program, &operators);
  wk_text_printf(out, ",\n \"operators\": {");
  for (int i = 0; i < operators.rows.count; i++) {
    wk_text_printf(out, i ? ",\n  " : "\n  ");
    append_json(out, operators.rows.at[i]->name);
    wk_text_printf(out, ": %" PRId64, operators.rows.at[i]->count);
  }
  tally_free(&operators);
  wk_text_printf(out, "}");
  json_missing(out, program);
  wk_text_printf(out, "}\n");
  return !wk_failed();
}
