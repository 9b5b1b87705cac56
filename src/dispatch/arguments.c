/* Matching a call's arguments to a schema's parameters. */
#include <string.h>

#include "base/error.h"
#include "dispatch/schema.h"
#include "tensor/number.h"

int wk_schema_find_parameter(const wk_schema *schema, const char *name) {
  for (int i = 0; i < schema->parameter_count; i++)
    if (strcmp(schema->parameters[i].name, name) == 0) return i;
  return -1;
}

bool wk_schema_returns_alias(const wk_schema *schema) {
  for (int i = 0; i < schema->result_count; i++)
    if (schema->results[i].alias_sets) return true;
  return false;
}

bool wk_schema_writes(const wk_schema *schema) {
  for (int i = 0; i < schema->parameter_count; i++)
    if (schema->parameters[i].written) return true;
  return false;
}

bool wk_schema_takes_function(const wk_schema *schema) {
  for (int i = 0; i < schema->parameter_count; i++)
    if (schema->parameters[i].type->kind == WK_TYPE_CALLABLE) return true;
  return false;
}

/* The parameter that an argument is for, or -1. */
static int place(const wk_schema *schema, int position, const char *keyword) {
  if (!keyword) {
    if (position < schema->parameter_count && !schema->parameters[position].keyword_only)
      return position;
    wk_fail(WK_ERR_ARGUMENT, "too many positional arguments for %s", schema->text);
    return -1;
  }
  int at = wk_schema_find_parameter(schema, keyword);
  if (at < 0 && strcmp(keyword, "input") == 0) at = wk_schema_find_parameter(schema, "self");
  if (at < 0) wk_fail(WK_ERR_ARGUMENT, "no parameter is named '%s' in %s", keyword, schema->text);
  return at;
}

bool wk_schema_bind(const wk_schema *schema, const wk_box *args, const char *const *names,
                    int count, wk_box bound[WK_MAX_PARAMETERS]) {
  for (int i = 0; i < schema->parameter_count; i++) bound[i] = WK_INVALID;
  for (int i = 0; i < count; i++) {
    int at = place(schema, i, names ? names[i] : NULL);
    if (at < 0 || !wk_box_ok(args[i])) return false;
    if (wk_box_ok(bound[at]))
      return wk_fail(WK_ERR_ARGUMENT, "argument '%s' of %s is given twice",
                     schema->parameters[at].name, schema->name);
    bound[at] = args[i];
  }
  for (int i = 0; i < schema->parameter_count; i++) {
    if (!wk_box_ok(bound[i])) bound[i] = schema->parameters[i].default_value;
    if (!wk_box_ok(bound[i]))
      return wk_fail(WK_ERR_ARGUMENT, "argument '%s' of %s is missing", schema->parameters[i].name,
                     schema->name);
  }
  return true;
}

static wk_box convert(const wk_type *type, int fixed_length, wk_box value);

static wk_box convert_to_list(const wk_type *element, int fixed_length, wk_box value) {
  bool repeats = fixed_length > 0 && wk_box_is_number(value);
  if (!repeats && !wk_box_is_sequence(value)) return WK_INVALID;
  wk_box list = wk_box_list(NULL, 0);
  int count = repeats ? fixed_length : value.list->count;
  for (int i = 0; i < count; i++)
    if (!wk_list_append(list.list, convert(element, 0, repeats ? value : value.list->at[i])))
      return WK_INVALID;
  return list;
}

static wk_box varying_like(wk_box made, wk_box source) {
  made.varying = source.varying;
  return made;
}

/* Invalid, with no error, when the value does not convert. */
static wk_box convert(const wk_type *type, int fixed_length, wk_box value) {
  if (wk_type_admits(type, value)) return value;
  bool is_real = wk_box_is_number(value) && value.kind != WK_BOX_COMPLEX;
  switch (type->kind) {
    case WK_TYPE_OPTIONAL: return convert(type->items[0], fixed_length, value);
    case WK_TYPE_LIST: return convert_to_list(type->items[0], fixed_length, value);
    case WK_TYPE_TENSOR:
      return wk_box_tensor(wk_box_is_number(value) ? wk_number_wrap(value) : NULL);
    case WK_TYPE_BOOL:
      return value.kind == WK_BOX_INT ? wk_box_bool(value.integer != 0) : WK_INVALID;
    case WK_TYPE_INT:
      return value.kind == WK_BOX_BOOL ? varying_like(wk_box_int(value.boolean), value)
                                       : WK_INVALID;
    case WK_TYPE_FLOAT:
      return is_real ? varying_like(wk_box_float(wk_unbox_real(value)), value) : WK_INVALID;
    case WK_TYPE_COMPLEX:
      return is_real ? varying_like(wk_box_complex(wk_unbox_real(value), 0), value) : WK_INVALID;
    default: return WK_INVALID;
  }
}

wk_box wk_parameter_convert(const wk_parameter *parameter, wk_box value) {
  if (!wk_box_ok(value)) return value;
  wk_box converted = convert(parameter->type, parameter->fixed_length, value);
  if (wk_box_ok(converted) || wk_failed()) return converted;
  wk_text given = {0};
  wk_box_print(&given, value);
  wk_fail(WK_ERR_ARGUMENT, "argument '%s' must be %s, not the %s %.80s", parameter->name,
          parameter->type->text, wk_box_kind_name(value.kind), wk_text_string(&given));
  wk_text_free(&given);
  return WK_INVALID;
}
