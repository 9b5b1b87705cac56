/* Reading inputs from the command line, and converting them to what the program takes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli.h"
#include "formats/tensor_file.h"
#include "prims/builtins/builtins.h"
#include "prims/copy.h"
#include "tensor/number.h"

wk_box read_tensor_file(const char *path) {
  wk_blob *blob = wk_blob_open(path, WK_FILE_MAP);
  if (!blob) return WK_INVALID;
  wk_box content = wk_tensor_file_read(blob, WK_STORAGE_VARIABLE);
  if (!wk_box_ok(content)) wk_error_prefix("%s", path);
  return content;
}

static bool note_inputs(const wk_program *program) {
  wk_text names = {0};
  for (int i = 0; i < wk_program_count(program, WK_ROLE_INPUT); i++)
    wk_text_printf(&names, "%s%s", i ? ", " : "", wk_program_port(program, WK_ROLE_INPUT, i)->name);
  wk_error_note("The program takes: %s", names.length ? names.data : "no input");
  wk_text_free(&names);
  return false;
}

static bool give(const wk_program *program, const char *name, wk_box value, wk_box *values) {
  int index = wk_program_find(program, WK_ROLE_INPUT, name);
  if (index < 0) {
    suggestion nearest = {name};
    for (int i = 0; i < wk_program_count(program, WK_ROLE_INPUT); i++)
      suggestion_offer(&nearest, wk_program_port(program, WK_ROLE_INPUT, i)->name);
    wk_fail(WK_ERR_ARGUMENT, "the program has no input named '%s'", name);
    note_inputs(program);
    return suggestion_note(&nearest);
  }
  if (wk_box_ok(values[index])) return wk_fail(WK_ERR_ARGUMENT, "input '%s' is given twice", name);
  values[index] = value;
  return true;
}

/* Invalid, with no error, if the text is no number. */
static wk_box parse_number(const char *text) {
  if (!strcasecmp(text, "true") || !strcasecmp(text, "false"))
    return wk_box_bool(!strcasecmp(text, "true"));
  const char *end;
  errno = 0;
  int64_t integer = strtoll(text, (char **)&end, 10);
  if (end != text && !*end && !errno) return wk_box_int(integer);
  double real = wk_parse_double(text, &end);
  return end != text && !*end ? wk_box_float(real) : WK_INVALID;
}

static wk_box read_value(const char *name, const char *text) {
  wk_box value = parse_number(text);
  if (!wk_box_ok(value)) value = read_tensor_file(text);
  if (value.kind != WK_BOX_DICT) return value;
  const wk_list *tensors = value.dict->values;
  wk_box named = wk_dict_get(value.dict, wk_box_string(name, strlen(name)));
  if (wk_box_ok(named) || tensors->count == 1) return wk_box_ok(named) ? named : tensors->at[0];
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "%s holds %d tensors, and none is named '%s'", text,
                     tensors->count, name);
}

/* Lone tensors go to `unnamed`, and later to the inputs that no name has claimed. */
static bool read_argument(const wk_program *program, char *argument, wk_list *unnamed,
                          wk_box *values) {
  char *equals = strchr(argument, '=');
  if (equals && access(argument, F_OK) != 0) {
    *equals = '\0';
    wk_box value = read_value(argument, equals + 1);
    return wk_box_ok(value) && give(program, argument, value, values);
  }
  wk_box content = read_tensor_file(argument);
  if (content.kind != WK_BOX_DICT) return wk_box_ok(content) && wk_list_append(unnamed, content);
  const wk_dict *tensors = content.dict;
  for (int i = 0; i < tensors->keys->count; i++)
    if (!give(program, tensors->keys->at[i].string->text, tensors->values->at[i], values))
      return wk_error_prefix("%s", argument);
  return true;
}

static bool check_exactly_held(wk_tensor *tensor, wk_dtype dtype) {
  wk_tensor *dense = wk_tensor_contiguous(tensor);
  if (!dense) return false;
  const char *element = wk_tensor_address(dense);
  for (int64_t i = 0; i < wk_tensor_numel(dense); i++, element += wk_dtype_size(dense->geo.dtype)) {
    double converted[2];
    wk_box number = wk_element_load(dense->geo.dtype, element);
    wk_element_store(dtype, converted, number);
    if (wk_box_compare(number, wk_element_load(dtype, converted)) != WK_EQUAL)
      return wk_fail(WK_ERR_ARGUMENT, "the value %lld does not fit in %s",
                     (long long)number.integer, wk_dtype_name(dtype));
  }
  return true;
}

static bool check_conversion(wk_tensor *tensor, wk_dtype dtype) {
  wk_dtype given = tensor->geo.dtype;
  if (given == dtype) return true;
  if (wk_dtype_is_exact(given)) return check_exactly_held(tensor, dtype);
  return wk_dtype_can_cast(given, dtype) ||
         wk_fail(WK_ERR_ARGUMENT, "it must be %s, and %s does not convert to that",
                 wk_dtype_name(dtype), wk_dtype_name(given));
}

/* A file's layout is an accident, and a graph's `view`s may rely on the exported one. */
static wk_tensor *as_exported(const wk_port *port, wk_tensor *tensor, wk_dtype dtype) {
  wk_geometry geo;
  if (!wk_geometry_init(&geo, dtype, tensor->geo.rank, tensor->geo.sizes)) return NULL;
  if (port->strides && port->rank == geo.rank) {
    int order[WK_MAX_RANK];
    memcpy(geo.strides, port->strides, (size_t)geo.rank * sizeof(int64_t));
    wk_geometry_order(&geo, order);
    wk_geometry_lay_out(&geo, order);
  }
  if (wk_geometry_equal(&geo, &tensor->geo)) return tensor;
  return wk_tensor_copy(wk_tensor_empty_strided(&geo), tensor);
}

wk_tensor *number_as_tensor(wk_box number) {
  wk_tensor *tensor = wk_tensor_host(wk_number_dtype(number), 0, NULL);
  if (tensor) wk_element_store(tensor->geo.dtype, wk_tensor_address(tensor), number);
  return tensor;
}

static wk_box convert(const wk_port *port, wk_box value) {
  wk_tensor *tensor = value.kind == WK_BOX_TENSOR ? value.tensor : number_as_tensor(value);
  if (!tensor) return WK_INVALID;
  wk_dtype dtype = port->rank == WK_NO_RANK ? tensor->geo.dtype : port->dtype;
  return wk_box_tensor(check_conversion(tensor, dtype) ? as_exported(port, tensor, dtype) : NULL);
}

static bool use_samples(const wk_program *program, wk_box *values) {
  wk_box samples = wk_pt2_sample_inputs(program->archive);
  if (!wk_box_ok(samples)) return note_inputs(program);
  for (int i = 0; i < samples.list->count; i++) values[i] = samples.list->at[i];
  return true;
}

bool read_inputs(const wk_program *program, char *const *arguments, int count, wk_box *values) {
  int wanted = wk_program_count(program, WK_ROLE_INPUT), used = 0;
  if (count == 0 && wanted > 0 && program->archive && !wk_program_method(program))
    return use_samples(program, values);
  wk_list *unnamed = wk_box_list(NULL, 0).list;
  if (!unnamed) return false;
  for (int i = 0; i < count; i++)
    if (!read_argument(program, arguments[i], unnamed, values)) return false;
  for (int i = 0; i < wanted; i++) {
    const wk_port *port = wk_program_port(program, WK_ROLE_INPUT, i);
    if (!wk_box_ok(values[i]) && used < unnamed->count) values[i] = unnamed->at[used++];
    if (!wk_box_ok(values[i]) && !port->optional) {
      wk_fail(WK_ERR_ARGUMENT, "input '%s' is missing", port->name);
      return note_inputs(program);
    }
    values[i] = wk_box_ok(values[i]) ? convert(port, values[i]) : WK_NONE;
    if (!wk_box_ok(values[i])) return wk_error_prefix("input '%s'", port->name);
  }
  if (used == unnamed->count) return true;
  wk_fail(WK_ERR_ARGUMENT, "too many inputs: %d more than the program takes",
          unnamed->count - used);
  return note_inputs(program);
}
