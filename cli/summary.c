/* What a program takes, gives, holds and uses: as text and as JSON. */
#include <inttypes.h>
#include <string.h>

#include "cli.h"
#include "subclasses/quantized.h"
#include "tensor/wrapper.h"

static const char *const role_titles[] = {"Inputs", "Outputs", "State"};
static const char *const role_keys[] = {"inputs", "outputs", "state"};
static const char *const kind_names[] = {"tensor", "number", "string", "none"};
static const char *const weight_kinds[] = {"parameter", "buffer", "constant"};

static bool count_operator(void *totals, const wk_node *node) {
  return node->kind != WK_NODE_OPERATOR || tally_add(totals, node->op->schema->name, 1, 0);
}

static bool count_operators(const wk_program *program, tally *totals) {
  if (!wk_graph_visit(program->graph, count_operator, totals)) return false;
  tally_sort(totals);
  return true;
}

static int weight_count(const wk_program *program) {
  return program->archive ? program->archive->weight_count : 0;
}

static bool add_bytes(void *total, wk_tensor *plain) {
  *(int64_t *)total += (int64_t)plain->storage->bytes;
  return true;
}

/* NULL for a weight that is not quantized. */
static const char *quantization_of(wk_tensor *weight) {
  return wk_tensor_is_quantized(weight) ? wk_weight_format_name(wk_quantized_format(weight)) : NULL;
}

/* Tied weights and views count once. */
static int64_t weight_bytes(const wk_program *program) {
  int64_t bytes = 0;
  for (int i = 0; i < weight_count(program); i++) {
    wk_tensor *weight = wk_unbox_tensor(program->bound->at[i]);
    for (int j = 0; weight && j < i; j++) {
      const wk_tensor *earlier = wk_unbox_tensor(program->bound->at[j]);
      if (earlier && earlier->storage == weight->storage) weight = NULL;
    }
    if (weight) wk_tensor_visit_plain(weight, add_bytes, &bytes);
  }
  return bytes;
}

static int extent_count(const wk_port *port) {
  return !port->sizes ? 0 : port->kind == WK_KIND_NUMBER ? 1 : port->rank;
}

static void append_extent(wk_text *out, const wk_extent *extent) {
  if (!extent->symbol) {
    wk_text_printf(out, "%" PRId64, extent->min);
    return;
  }
  append_plain(out, extent->symbol);
  if (extent->min == INT64_MIN && extent->max == INT64_MAX) return;
  wk_text_printf(out, " in ");
  if (extent->min != INT64_MIN) wk_text_printf(out, "%" PRId64, extent->min);
  wk_text_printf(out, "..");
  if (extent->max != INT64_MAX) wk_text_printf(out, "%" PRId64, extent->max);
}

static void append_port_type(wk_text *out, const wk_port *port) {
  if (port->rank == WK_NO_RANK) {
    wk_text_printf(out, "%s", kind_names[port->kind]);
    return;
  }
  bool is_tensor = port->kind == WK_KIND_TENSOR;
  wk_text_printf(out, "%s%s", wk_dtype_name(port->dtype), is_tensor ? "[" : " number");
  for (int d = 0; d < extent_count(port); d++) {
    wk_text_printf(out, "%s", d || !is_tensor ? ", " : "");
    append_extent(out, &port->sizes[d]);
  }
  if (is_tensor) wk_text_printf(out, "]");
}

static void append_ports(wk_text *out, const wk_program *program, wk_role role) {
  int count = wk_program_count(program, role);
  if (count) wk_text_printf(out, "\n%s\n", role_titles[role]);
  for (int i = 0; i < count; i++) {
    const wk_port *port = wk_program_port(program, role, i);
    wk_text_printf(out, "  ");
    append_plain(out, port->name);
    wk_text_printf(out, ": ");
    append_port_type(out, port);
    if (port->path[strspn(port->path, "0123456789")] && strcmp(port->path, port->name) != 0) {
      wk_text_printf(out, ", at ");
      append_plain(out, port->path);
    }
    wk_text_printf(out, "%s%s\n", port->written && role == WK_INPUTS ? ", written" : "",
                   port->optional ? ", optional" : "");
  }
}

static void append_weights(wk_text *out, const wk_program *program) {
  if (weight_count(program) == 0) return;
  wk_text_printf(out, "\nWeights: ");
  append_bytes(out, (double)weight_bytes(program));
  wk_text_printf(out, "\n");
  for (wk_pt2_input_kind kind = 0; kind < WK_PT2_USER_INPUT; kind++) {
    int64_t tensors = 0, quantized = 0, elements = 0;
    for (int i = 0; i < weight_count(program); i++) {
      wk_tensor *weight = wk_unbox_tensor(program->bound->at[i]);
      if (program->archive->inputs[i].kind != kind) continue;
      tensors++;
      quantized += wk_tensor_is_quantized(weight);
      elements += weight ? wk_tensor_numel(weight) : 0;
    }
    if (tensors == 0) continue;
    wk_text_printf(out, "  %5" PRId64 "  %s%s, with %" PRId64 " elements", tensors,
                   weight_kinds[kind], tensors == 1 ? "" : "s", elements);
    if (quantized) wk_text_printf(out, "; %" PRId64 " quantized", quantized);
    wk_text_printf(out, "\n");
  }
}

static void append_names(wk_text *out, const char *title, const wk_list *names) {
  for (int i = 0; i < names->count; i++) {
    wk_text_printf(out, "%s", i ? ", " : title);
    append_plain(out, names->at[i].string->text);
  }
  if (names->count) wk_text_printf(out, "\n");
}

static void append_use(wk_text *out, const wk_pt2_missing *use) {
  const wk_source *source = &use->source;
  wk_text_printf(out, "      in ");
  append_plain(out, source->module && *source->module ? source->module : "the top module");
  if (source->file) {
    wk_text_printf(out, ", at ");
    append_plain(out, source->file);
    wk_text_printf(out, ":%d", source->line);
  }
  wk_text_printf(out, use->avoidable ? ", in a branch\n" : "\n");
}

static void append_missing(wk_text *out, const wk_program *program) {
  const wk_pt2_missing *missing = program->missing.at;
  int count = program->missing.count;
  wk_text_printf(out, count ? "\nMissing operators\n" : "\nWick has every operator.\n");
  for (int i = 0; i < count; i++) {
    int first = 0;
    while (strcmp(missing[first].name, missing[i].name) != 0) first++;
    if (first < i) continue;
    wk_text_printf(out, "  ");
    append_plain(out, missing[i].name);
    wk_text_printf(out, " (%s)\n", missing[i].known ? "not implemented yet" : "unknown to Wick");
    for (int use = i; use < count; use++)
      if (strcmp(missing[use].name, missing[i].name) == 0) append_use(out, &missing[use]);
  }
}

bool summarize_as_text(const wk_program *program, wk_text *out) {
  const wk_pt2 *archive = program->archive;
  append_plain(out, program->entry);
  const wk_entry *method = wk_program_method(program);
  wk_text_printf(out, method    ? ", a method of the TorchScript module "
                      : archive ? ", exported by PyTorch "
                                : ", a function of a script");
  append_plain(out, method                         ? method->class_name
                    : archive && archive->producer ? archive->producer
                                                   : "");
  wk_text_printf(out, "\n");
  if (archive && archive->program_names.list->count > !method)
    append_names(out,
                 method ? "Methods: " : "Programs in the archive: ", archive->program_names.list);
  if (archive) append_names(out, "Extra files: ", archive->extra_names.list);
  for (wk_role role = 0; role <= WK_STATE; role++) append_ports(out, program, role);
  append_weights(out, program);
  tally operators = {0};
  bool counted = count_operators(program, &operators);
  wk_text_printf(out, "\nOperators\n");
  for (int i = 0; i < operators.rows.count; i++) {
    wk_text_printf(out, "  %5" PRId64 "  ", operators.rows.at[i]->count);
    append_plain(out, operators.rows.at[i]->name);
    wk_text_printf(out, "\n");
  }
  tally_free(&operators);
  append_missing(out, program);
  return counted;
}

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
  for (wk_role role = 0; role <= WK_STATE; role++) {
    wk_text_printf(out, ",\n \"%s\": [", role_keys[role]);
    for (int i = 0; i < wk_program_count(program, role); i++) {
      wk_text_printf(out, i ? ",\n  " : "\n  ");
      json_port(out, wk_program_port(program, role, i));
    }
    wk_text_printf(out, "]");
  }
  json_weights(out, program);
  tally operators = {0};
  bool counted = count_operators(program, &operators);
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
  return counted;
}
