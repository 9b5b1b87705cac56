/* A program's summary, for people. */
#include <inttypes.h>
#include <string.h>

#include "summary.h"

static const char *const role_titles[] = {"Inputs", "Outputs", "State"};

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
    wk_text_printf(out, "%s%s\n", port->written && role == WK_ROLE_INPUT ? ", written" : "",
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
      quantized += quantization_of(weight) != NULL;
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
  for (wk_role role = 0; role <= WK_ROLE_STATE; role++) append_ports(out, program, role);
  append_weights(out, program);
  tally operators = {0};
  count_operators(program, &operators);
  wk_text_printf(out, "\nOperators\n");
  for (int i = 0; i < operators.rows.count; i++) {
    wk_text_printf(out, "  %5" PRId64 "  ", operators.rows.at[i]->count);
    append_plain(out, operators.rows.at[i]->name);
    wk_text_printf(out, "\n");
  }
  tally_free(&operators);
  append_missing(out, program);
  return !wk_failed();
}
