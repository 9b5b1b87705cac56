/* The three layouts of an archive:
 *   2.6, 2.7   serialized_exported_program.json, and serialized_*.pt beside it
 *   2.8        models/NAME.json, and data/{weights,constants,sample_inputs}/NAME.pt
 *   from 2.9   the same, but each weight is a member, described in NAME_weights_config.json
 * A .pt member is an archive of torch.save's. */
#include "formats/pt2_loader.h"
#include "formats/sniff.h"
#include "formats/torch_save.h"
#include "formats/torchscript.h"

#define FLAT_PROGRAM "serialized_exported_program.json"
#define DEFAULT_PROGRAM "model"

typedef enum part { WEIGHTS, CONSTANTS, SAMPLE_INPUTS } part;

static const struct {
  const char *folder, *flat_member;
} parts[] = {
    [WEIGHTS] = {"weights", "serialized_state_dict.pt"},
    [CONSTANTS] = {"constants", "serialized_constants.pt"},
    [SAMPLE_INPUTS] = {"sample_inputs", "serialized_example_inputs.pt"},
};

static bool is_flat(const wk_pt2 *program) { return wk_zip_find(program->archive, FLAT_PROGRAM); }

static const char *extra_folder(const wk_pt2 *program) {
  return is_flat(program) ? "extra_files/" : "extra/";
}

/* The names of a folder's members that have the ending, without either. */
static wk_box list_folder(const wk_zip *zip, const char *folder, const char *ending) {
  wk_box names = wk_box_list(NULL, 0);
  for (int i = 0; i < zip->count && !wk_failed(); i++) {
    const char *name = wk_after_prefix(zip->members[i].name, folder);
    if (name && wk_ends_with(name, ending))
      wk_list_append(names.list, wk_box_string(name, strlen(name) - strlen(ending)));
  }
  return wk_failed() ? WK_INVALID : names;
}

static const char *choose_program(wk_box names, const char *wanted) {
  if (!wanted && names.list->count == 1) return names.list->at[0].string->text;
  if (!wanted) wanted = DEFAULT_PROGRAM;
  for (int i = 0; i < names.list->count; i++)
    if (strcmp(names.list->at[i].string->text, wanted) == 0) return names.list->at[i].string->text;
  wk_text list = {0};
  wk_box_print(&list, names);
  wk_fail(WK_ERR_ARGUMENT, "the archive has no program named '%s'; it has %s", wanted,
          wk_text_string(&list));
  wk_text_free(&list);
  return NULL;
}

bool wk_pt2_open_archive(wk_pt2 *program, wk_blob *blob, const char *name) {
  wk_format format = wk_format_sniff(blob);
  if (format != WK_FORMAT_PT2) return wk_format_refuse(format, "a program from torch.export.save");
  const wk_zip *zip = program->archive = wk_retain(wk_zip_open(blob));
  if (!zip || !wk_torch_check_byte_order(zip)) return false;
  program->program_names =
      wk_box_retain(is_flat(program) ? wk_box_list(WK_BOXES(wk_box_text(DEFAULT_PROGRAM)))
                                     : list_folder(zip, "models/", ".json"));
  program->extra_names = wk_box_retain(list_folder(zip, extra_folder(program), ""));
  return !wk_failed() && (program->name = choose_program(program->program_names, name));
}

bool wk_pt2_open_torchscript(wk_pt2 *program, wk_blob *blob, const char *method) {
  static const wk_pt2_input_kind kinds[] = {[WK_PARAMETER] = WK_PT2_PARAMETER,
                                            [WK_BUFFER] = WK_PT2_BUFFER,
                                            [WK_OTHER_WEIGHT] = WK_PT2_CONSTANT};
  const wk_zip *zip = program->archive = wk_retain(wk_zip_open(blob));
  const wk_entry *entry = program->method = wk_retain(wk_torchscript_read(zip, method));
  if (!entry) return false;
  program->name = entry->method;
  program->graph = wk_retain(entry->graph);
  program->program_names = wk_box_retain(entry->method_names);
  program->extra_names = wk_box_retain(list_folder(zip, extra_folder(program), ""));
  int count = program->input_count = program->weight_count = entry->weights.count;
  wk_pt2_value *weights = wk_arena_alloc(&program->arena, (size_t)count, sizeof *weights);
  for (int i = 0; weights && i < count; i++) {
    const wk_entry_weight *weight = &entry->weights.at[i];
    weights[i] =
        (wk_pt2_value){weight->name,           weight->name,
                       kinds[weight->role],    weight->value.kind,
                       .value = weight->value, .in_state_dict = weight->role != WK_OTHER_WEIGHT};
  }
  program->inputs = weights;
  return !wk_failed();
}

wk_json *wk_pt2_read_json(const wk_pt2 *program) {
  wk_blob *text = is_flat(program)
                      ? wk_zip_read_named(program->archive, FLAT_PROGRAM)
                      : wk_zip_read_named(program->archive, "models/%s.json", program->name);
  if (!text) return NULL;
  return wk_json_parse_lazily(
      text->data, text->size, "graph_module graph signature",
      "nodes tensor_values sym_int_values inputs input_specs module_call_graph");
}

/* None for a member with no bytes. */
static wk_box unpickle(wk_blob *member, wk_storage_kind kind) {
  if (member && member->size == 0) return WK_NONE;
  wk_zip *zip = wk_zip_open(member);
  if (zip) zip->is_inner = true;
  return wk_torch_save_read(zip, kind);
}

static wk_box read_part(const wk_pt2 *program, part which, wk_storage_kind kind) {
  const wk_zip *zip = program->archive;
  return unpickle(is_flat(program)
                      ? wk_zip_read_named(zip, "%s", parts[which].flat_member)
                      : wk_zip_read_named(zip, "data/%s/%s.pt", parts[which].folder, program->name),
                  kind);
}

static const wk_zip_member *find_description(const wk_pt2 *program, part which) {
  wk_text name = {0};
  const char *folder = parts[which].folder;
  wk_text_printf(&name, "data/%s/%s_%s_config.json", folder, program->name, folder);
  const wk_zip_member *member = wk_zip_find(program->archive, wk_text_string(&name));
  wk_text_free(&name);
  return member;
}

bool wk_pt2_open_weights(wk_pt2_weights *weights) {
  const wk_pt2 *program = weights->program;
  for (part which = WEIGHTS; which <= CONSTANTS; which++) {
    weights->members[which] = wk_box_dict().dict;
    const wk_zip_member *member = find_description(program, which);
    wk_blob *text = member ? wk_zip_read(program->archive, member) : NULL;
    if (text)
      weights->described[which] =
          wk_json_get(wk_json_parse_lazily(text->data, text->size, "", "config"), "config");
    else
      weights->pickled[which] = read_part(program, which, WK_STORAGE_WEIGHT);
    if (wk_failed()) return wk_error_prefix("its %s", parts[which].folder);
  }
  return true;
}

bool wk_pt2_read_dtype(const wk_json *number, wk_dtype *dtype) {
  /* The archive counts from 1, and has its own numbers from bfloat16 on. */
  enum { BFLOAT16 = 13, FIRST_RARE = 28 };
  static const int rare[] = {27, 24, 23, 26, 25, 44, 28, 29}; /* uint16, float8s, uint32, uint64 */
  int64_t code = wk_json_int(number);
  if (code == BFLOAT16) return *dtype = WK_BFLOAT16, true;
  if (code > 0 && code < BFLOAT16) return wk_dtype_from_number(code - 1, dtype);
  if (code >= FIRST_RARE && code < FIRST_RARE + WK_COUNT(rare))
    return wk_dtype_from_number(rare[code - FIRST_RARE], dtype);
  return wk_fail(WK_ERR_UNSUPPORTED, "the dtype numbered %lld is unknown", (long long)code);
}

static bool read_geometry(const wk_json *meta, wk_geometry *geo) {
  const wk_json *sizes = wk_json_get(meta, "sizes"), *strides = wk_json_get(meta, "strides");
  *geo = (wk_geometry){.rank = wk_json_count(sizes),
                       .offset = wk_json_get_int(wk_json_get(meta, "storage_offset"), "as_int")};
  if (geo->rank > WK_MAX_RANK)
    return wk_fail(WK_ERR_UNSUPPORTED, "it has more than %d dimensions", WK_MAX_RANK);
  for (int d = 0; d < geo->rank; d++) {
    geo->sizes[d] = wk_json_get_int(wk_json_at(sizes, d), "as_int");
    geo->strides[d] = wk_json_get_int(wk_json_at(strides, d), "as_int");
  }
  return wk_pt2_read_dtype(wk_json_get(meta, "dtype"), &geo->dtype) && !wk_failed();
}

/* All of a member's bytes, as a tensor. */
static wk_box read_raw(wk_blob *member) {
  wk_storage *storage = wk_storage_from_blob(member, WK_STORAGE_WEIGHT, WK_LARGEST_ELEMENT);
  return wk_box_tensor(wk_tensor_over_all(storage, WK_UINT8));
}

/* Each is read once, so that tied weights share it and many names cannot multiply its size. */
static wk_box read_member(wk_pt2_weights *weights, part which, const char *name, bool is_pickled) {
  wk_box key = wk_box_tuple(WK_BOXES(wk_box_text(name), wk_box_bool(is_pickled)));
  if (wk_failed()) return WK_INVALID;
  wk_box value = wk_dict_get(weights->members[which], key);
  if (wk_box_ok(value)) return value;
  wk_blob *bytes =
      wk_zip_read_named(weights->program->archive, "data/%s/%s", parts[which].folder, name);
  value = is_pickled ? unpickle(bytes, WK_STORAGE_WEIGHT) : read_raw(bytes);
  return wk_dict_set(weights->members[which], key, value) ? value : WK_INVALID;
}

static wk_box read_described(wk_pt2_weights *weights, part which, const wk_json *entry) {
  bool is_pickled = wk_json_bool(wk_json_get(entry, "use_pickle"));
  wk_box member = read_member(weights, which, wk_json_get_string(entry, "path_name"), is_pickled);
  if (is_pickled || !wk_box_ok(member)) return member;

  wk_geometry geo;
  if (!read_geometry(wk_json_get(entry, "tensor_meta"), &geo)) return WK_INVALID;
  wk_storage *storage = member.tensor->storage;
  if (storage->bytes == 0 && wk_geometry_numel(&geo) != 0)
    return WK_FAIL_BOX(WK_ERR_FORMAT, "it was saved with no data, as a fake or meta tensor is");
  if (storage->bytes == 0) geo.offset = 0;
  return wk_box_tensor(wk_tensor_over(storage, &geo));
}

wk_box wk_pt2_read_weight(wk_pt2_weights *weights, const char *name) {
  for (part which = WEIGHTS; which <= CONSTANTS; which++) {
    const wk_json *entry = wk_json_find(weights->described[which], name);
    if (entry) return read_described(weights, which, wk_json_open(entry));
    if (weights->pickled[which].kind != WK_BOX_DICT) continue;
    wk_box value = wk_dict_get(weights->pickled[which].dict, wk_box_text(name));
    if (wk_box_ok(value)) return value;
  }
  return WK_FAIL_BOX(WK_ERR_FORMAT, "the archive has no value for it");
}

static wk_box read_sample_inputs(const wk_pt2 *program) {
  wk_box arguments = read_part(program, SAMPLE_INPUTS, WK_STORAGE_VARIABLE);
  if (wk_box_is_none(arguments)) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the archive has none");
  return wk_box_ok(arguments) ? wk_pt2_flatten_inputs(program, arguments) : WK_INVALID;
}

wk_box wk_pt2_sample_inputs(const wk_pt2 *program) {
  if (!program || wk_failed()) return WK_INVALID;
  if (program->input_count == program->weight_count) return wk_box_list(NULL, 0);
  wk_scope scope = wk_scope_begin();
  wk_box inputs = wk_scope_end_box(scope, read_sample_inputs(program));
  if (!wk_box_ok(inputs)) wk_error_prefix("sample inputs");
  return inputs;
}

wk_blob *wk_pt2_extra_file(const wk_pt2 *program, const char *name) {
  return program ? wk_zip_read_named(program->archive, "%s%s", extra_folder(program), name) : NULL;
}
