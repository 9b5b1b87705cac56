/* Loading and describing programs. */
#include "program/program.h"

#include <stdio.h>
#include <string.h>

#include "base/float_mode.h"
#include "formats/sniff.h"
#include "formats/tensor_file.h"
#include "program/quantize.h"

static int extra_count(const wk_program *program) {
  return program && program->extra_files ? program->archive->extra_names.list->count : 0;
}

static void finalize_program(void *self) {
  wk_program *program = self;
  for (int i = 0; i < extra_count(program); i++) wk_release(program->extra_files[i]);
  wk_release(program->planner);
  wk_release(program->peers);
  wk_release(program->runnable);
  wk_release(program->function);
  wk_release(program->bound);
  wk_release(program->graph);
  wk_release(program->script);
  wk_release(program->archive);
  for (int role = 0; role < WK_ROLE_COUNT; role++) wk_free(program->ports[role].at);
  wk_free(program->attribute_ports.at);
  wk_free(program->targets.at);
  wk_free(program->missing.at);
  wk_arena_free(&program->arena);
  wk_release(program->origin);
}

wk_program *wk_program_new(void) { return wk_object_new(sizeof(wk_program), finalize_program); }

wk_program *wk_program_derive(wk_program *origin) {
  if (origin->origin)
    return wk_fail_null(WK_ERR_UNSUPPORTED,
                        "only a program as it was loaded can be differentiated");
  wk_program *program = wk_program_check_operators(origin) ? wk_program_new() : NULL;
  if (!program) return NULL;
  program->origin = wk_retain(origin);
  program->entry = origin->entry;
  program->peers = wk_retain(origin->peers);
  program->archive = wk_retain(origin->archive);
  program->script = wk_retain(origin->script);
  program->graph = wk_retain(origin->graph);
  program->bound = wk_retain(origin->bound);
  program->writes_inputs = origin->writes_inputs;
  bool ok = (program->extra_files = wk_arena_alloc(&program->arena, (size_t)extra_count(origin),
                                                   sizeof *program->extra_files)) != NULL;
  if (!origin->extra_files) program->extra_files = NULL;
  for (int i = 0; ok && i < origin->missing.count; i++)
    ok = WK_PUSH(&program->missing, origin->missing.at[i]);
  for (int i = 0; ok && i < origin->ports[WK_ROLE_INPUT].count; i++)
    ok = WK_PUSH(&program->ports[WK_ROLE_INPUT], origin->ports[WK_ROLE_INPUT].at[i]);
  for (int i = 0; ok && i < origin->ports[WK_ROLE_STATE].count; i++)
    ok = WK_PUSH(&program->ports[WK_ROLE_STATE], origin->ports[WK_ROLE_STATE].at[i]);
  for (int i = 0; ok && i < origin->attribute_ports.count; i++)
    ok = WK_PUSH(&program->attribute_ports, origin->attribute_ports.at[i]);
  for (int i = 0; ok && i < origin->targets.count; i++)
    ok = WK_PUSH(&program->targets, origin->targets.at[i]);
  return ok ? program : NULL;
}

/* A script's missing operators are reported in the same words as an archive's. */
bool wk_program_check_operators(const wk_program *program) {
  wk_pt2 listed = {.missing = program->missing.at, .missing_count = program->missing.count};
  return wk_pt2_check_operators(&listed);
}

const char *wk_program_join_names(wk_program *program, const char *prefix, const char *name) {
  size_t size = strlen(prefix) + strlen(name) + 1;
  char *joined = wk_arena_alloc(&program->arena, size, 1);
  if (joined) snprintf(joined, size, "%s%s", prefix, name);
  return joined;
}

wk_blob *wk_program_open_file(const char *path, const wk_load_options *options) {
  return wk_blob_open(path, options->copy ? WK_FILE_COPY : WK_FILE_MAP);
}

static bool load_weights(wk_program *program, const wk_load_options *options) {
  wk_blob *blob = wk_program_open_file(options->weights, options);
  if (!blob) return false;
  wk_box weights = wk_tensor_file_read(blob, WK_STORAGE_WEIGHT);
  if (weights.kind != WK_BOX_DICT)
    wk_fail(WK_ERR_FORMAT, "weights must have names, and this is a lone tensor");
  return (!wk_failed() && wk_program_replace_weights(program, weights.dict)) ||
         wk_error_prefix("%s", options->weights);
}

static wk_program *read_program(wk_blob *blob, const char *file, const wk_load_options *options) {
  wk_program *program = blob ? wk_program_new() : NULL;
  if (!program) return NULL;
  program->bound = wk_box_retain(wk_box_list(NULL, 0)).list;
  wk_format format = wk_format_sniff(blob);
  if (wk_failed()) return NULL;
  /* A script's errors name the file themselves. */
  bool opened = format == WK_FORMAT_TEXT
                    ? wk_program_open_script(program, blob, file, options->entry)
                    : (format == WK_FORMAT_TORCHSCRIPT
                           ? wk_program_open_torchscript
                           : wk_program_open_archive)(program, blob, options->entry) ||
                          wk_error_prefix("%s", file);
  if (!opened || (options->weights && !load_weights(program, options)) ||
      !wk_program_close_over_weights(program) ||
      (options->map_weight &&
       !wk_program_map_weights(program, options->map_weight, options->map_weight_user)) ||
      !wk_program_quantize(program, options->quantize))
    return NULL;
  return wk_program_make_planner(program, options->plan_capacity) ? program : NULL;
}

wk_program *wk_program_read(wk_blob *blob, const char *file, const wk_load_options *options) {
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  wk_program *program = read_program(blob, file, options);
  wk_float_guard_leave(&guard);
  return program;
}

bool wk_program_begin_load(wk_load_options *options, const wk_load_options *given,
                           wk_program **out) {
  if (!wk_api_require(out, "program")) return false;
  *out = NULL;
  return wk_api_read_options(options, sizeof *options, given) &&
         ((unsigned)options->quantize <= WK_QUANTIZE_INT4 ||
          wk_fail(WK_ERR_ARGUMENT, "%d is not a wk_quantization", (int)options->quantize)) &&
         (options->plan_capacity >= 0 ||
          wk_fail(WK_ERR_ARGUMENT, "plan_capacity is negative: %d", options->plan_capacity));
}

wk_status wk_program_load(const char *path, const wk_load_options *options, wk_program **program) {
  wk_scope scope = wk_api_begin();
  wk_load_options chosen;
  if (wk_program_begin_load(&chosen, options, program) && wk_api_require(path, "path"))
    *program = wk_retain(wk_program_read(wk_program_open_file(path, &chosen), path, &chosen));
  return wk_api_end(scope);
}

wk_status wk_program_load_memory(const void *data, size_t size, const wk_load_options *options,
                                 wk_program **program) {
  wk_scope scope = wk_api_begin();
  wk_load_options chosen;
  if (wk_program_begin_load(&chosen, options, program) && wk_api_require(data, "data")) {
    wk_blob *blob = chosen.copy ? wk_blob_copy(data, size) : wk_blob_borrow(data, size);
    *program = wk_retain(wk_program_read(blob, "<memory>", &chosen));
  }
  return wk_api_end(scope);
}

void wk_program_free(wk_program *program) { wk_release(program); }

const char *wk_program_extra_name(const wk_program *program, int index) {
  if (index < 0 || index >= extra_count(program)) return NULL;
  return program->archive->extra_names.list->at[index].string->text;
}

static const wk_blob *extra_file(wk_program *program, const char *name) {
  for (int i = 0; i < extra_count(program); i++) {
    if (strcmp(wk_program_extra_name(program, i), name) != 0) continue;
    if (!atomic_load(&program->extra_files[i])) {
      wk_blob *absent = NULL, *blob = wk_pt2_extra_file(program->archive, name);
      if (atomic_compare_exchange_strong(&program->extra_files[i], &absent, blob)) wk_retain(blob);
    }
    return atomic_load(&program->extra_files[i]);
  }
  return wk_fail_null(WK_ERR_ARGUMENT, "the program has no extra file named '%s'", name);
}

wk_status wk_program_extra_file(wk_program *program, const char *name, const void **data,
                                size_t *size) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(name, "name") && wk_api_require(data, "data") &&
      wk_api_require(size, "size")) {
    const wk_blob *blob = extra_file(program, name);
    *data = blob ? blob->data : NULL;
    *size = blob ? blob->size : 0;
  }
  return wk_api_end(scope);
}

int wk_program_count(const wk_program *program, wk_role role) {
  if (!program || (unsigned)role >= WK_ROLE_COUNT) return 0;
  return program->ports[role].count + (role == WK_ROLE_STATE ? program->attribute_ports.count : 0);
}

const wk_port *wk_program_port(const wk_program *program, wk_role role, int index) {
  if (index < 0 || index >= wk_program_count(program, role)) return NULL;
  int fixed = program->ports[role].count;
  return index < fixed ? &program->ports[role].at[index]
                       : &program->attribute_ports.at[index - fixed];
}

int wk_program_find(const wk_program *program, wk_role role, const char *name) {
  int by_path = -1;
  for (int i = 0; name && i < wk_program_count(program, role); i++) {
    const wk_port *port = wk_program_port(program, role, i);
    if (strcmp(port->name, name) == 0) return i;
    if (by_path < 0 && strcmp(port->path, name) == 0) by_path = i;
  }
  return by_path;
}
