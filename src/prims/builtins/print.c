/* str(), format(), print() and raise. */
#include "prims/builtins/print.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "dispatch/kernel.h"
#include "prims/builtins/builtins.h"
#include "tensor/number.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

/* Of a tensor with more elements, each dimension shows only its edges. */
enum { MAX_SHOWN = 1000, EDGE_ITEMS = 3, FLOAT_DIGITS = 6 };

static double round_to_digits(double value) {
  if (value == 0 || !isfinite(value)) return value;
  int exponent = (int)floor(log10(fabs(value))) - (FLOAT_DIGITS - 1);
  char decimal[32];
  const char *end;
  snprintf(decimal, sizeof decimal, "%.0fe%d", value / pow(10, exponent), exponent);
  return wk_parse_double(decimal, &end);
}

void wk_element_to_text(wk_text *out, wk_dtype dtype, const void *element) {
  wk_box number = wk_element_load(dtype, element);
  if (number.kind >= WK_BOX_FLOAT && wk_dtypes[dtype].real != WK_FLOAT64)
    for (int i = 0; i <= (number.kind == WK_BOX_COMPLEX); i++)
      number.parts[i] = round_to_digits(number.parts[i]);
  wk_box_print(out, number);
}

static void write_elements(wk_text *out, const wk_geometry *geo, int dim, const char *data) {
  if (dim == geo->rank) {
    wk_element_to_text(out, geo->dtype, data);
    return;
  }
  int64_t size = geo->sizes[dim], stride = geo->strides[dim] * wk_dtype_size(geo->dtype);
  bool abridged = size > 2 * EDGE_ITEMS && wk_geometry_numel(geo) > MAX_SHOWN;
  wk_text_printf(out, "[");
  for (int64_t i = 0; i < size; i++) {
    if (i) wk_text_printf(out, ", ");
    if (abridged && i == EDGE_ITEMS) {
      wk_text_printf(out, "..., ");
      i = size - EDGE_ITEMS;
    }
    write_elements(out, geo, dim + 1, data + i * stride);
  }
  wk_text_printf(out, "]");
}

static bool write_tensor(wk_text *out, wk_tensor *tensor) {
  if (tensor->wrapper) {
    wk_text_printf(out, "%s(", tensor->wrapper->subclass->name);
    for (int i = 0; i < tensor->wrapper->count; i++) {
      if (i) wk_text_printf(out, ", ");
      if (!write_tensor(out, tensor->wrapper->tensors[i])) return false;
    }
    wk_text_printf(out, ")");
    return true;
  }
  if (wk_tensor_numel(tensor) == 0) {
    wk_text_printf(out, "tensor([], size=%s)", wk_sizes_text(&tensor->geo).text);
    return true;
  }
  const char *data = wk_tensor_observe(tensor);
  if (!data) return false;
  wk_text_printf(out, "tensor(");
  write_elements(out, &tensor->geo, 0, data);
  wk_text_printf(out, ")");
  return true;
}

static bool write_value(wk_text *out, wk_box value, int depth) {
  if (value.kind == WK_BOX_TENSOR) return write_tensor(out, value.tensor);
  if (!wk_box_is_sequence(value)) {
    wk_box_print(out, value);
    return !out->failed;
  }
  if (!wk_may_nest(depth, WK_MAX_NESTING, "values")) return false;
  bool is_list = value.kind == WK_BOX_LIST;
  wk_text_printf(out, is_list ? "[" : "(");
  for (int i = 0; i < value.list->count; i++) {
    if (i) wk_text_printf(out, ", ");
    if (!write_value(out, value.list->at[i], depth + 1)) return false;
  }
  wk_text_printf(out, is_list ? "]" : value.list->count == 1 ? ",)" : ")");
  return true;
}

bool wk_box_to_text(wk_text *out, wk_box value) {
  if (value.kind == WK_BOX_STRING)
    wk_text_append(out, value.string->text, value.string->length);
  else if (!write_value(out, value, 0))
    out->failed = true;
  return !out->failed;
}

static bool run_print(const wk_call *call, const wk_frame *frame) {
  wk_context_print(frame->context, call->params_size ? call->params : "", call->params_size);
  return true;
}

/* An ordered kernel, so under a plan it happens at each run, and not while planning. */
static bool launch_print(const char *text, size_t length) {
  static const wk_kernel kernel = {.name = "print", .flags = WK_KERNEL_ORDERED, .run = run_print};
  return wk_launch(&kernel, text, length, 0, NULL, 0);
}

static wk_box to_string(const wk_args *args) {
  wk_text text = {0};
  for (int i = 0; i < args->count; i++) {
    if (i) wk_text_printf(&text, " ");
    wk_box_to_text(&text, args->at[i]);
  }
  return wk_box_from_text(&text);
}

static wk_box print(const wk_args *args) {
  wk_box line = to_string(args);
  bool printed = wk_box_ok(line) && launch_print(line.string->text, line.string->length);
  return printed ? WK_NONE : WK_INVALID;
}

/* As in TorchScript, `{}` takes the next argument, and any other brace is itself. */
static wk_box format(const wk_args *args) {
  const wk_string *pattern = args->at[0].string;
  wk_text text = {0};
  int next = 1;
  for (size_t i = 0; i < pattern->length; i++) {
    if (pattern->text[i] != '{' || pattern->text[i + 1] != '}') {
      wk_text_append(&text, pattern->text + i, 1);
    } else if (next < args->count) {
      wk_box_to_text(&text, args->at[next++]);
      i++;
    } else {
      wk_text_free(&text);
      return WK_RAISE("IndexError: too few arguments for the format '%s'", pattern->text);
    }
  }
  return wk_box_from_text(&text);
}

/* `%d`, `%f`, `%e`, `%c` or `%s`. TorchScript has no widths and no precisions. */
static bool append_converted(wk_text *text, char letter, wk_box value) {
  bool is_real = wk_box_is_number(value) && value.kind != WK_BOX_COMPLEX;
  if (letter == 's' || (letter == 'c' && value.kind == WK_BOX_STRING))
    return wk_box_to_text(text, value);
  if (!is_real || !letter || !strchr("dicfFeE", letter))
    return wk_fail(WK_ERR_RUNTIME, "TypeError: %%%c cannot format %s", letter,
                   wk_box_kind_name(value.kind));
  if (strchr("fFeE", letter)) {
    char digits[400];
    snprintf(digits, sizeof digits,
             (letter | 0x20) == 'f' ? "%f"
             : letter == 'e'        ? "%e"
                                    : "%E",
             wk_unbox_real(value));
    char *comma = strchr(digits, ','); /* from the host's locale */
    if (comma) *comma = '.';
    wk_text_printf(text, "%s", digits);
    return true;
  }
  value = wk_number_truncate(value);
  if (letter != 'c') return wk_box_ok(value) && wk_box_to_text(text, value);
  wk_text_append(text, &(char){(char)value.integer}, 1);
  return wk_box_ok(value);
}

static wk_box percent_format(const wk_args *args) {
  const wk_string *pattern = args->at[0].string;
  bool is_tuple = args->count == 2 && args->at[1].kind == WK_BOX_TUPLE;
  const wk_box *values = is_tuple ? args->at[1].list->at : args->at + 1;
  int count = is_tuple ? args->at[1].list->count : args->count - 1, next = 0;
  wk_text text = {0};
  for (size_t i = 0; i < pattern->length && !wk_failed(); i++) {
    if (pattern->text[i] != '%' || pattern->text[++i] == '%')
      wk_text_append(&text, pattern->text + i, 1);
    else if (next < count)
      append_converted(&text, pattern->text[i], values[next++]);
    else
      wk_fail(WK_ERR_RUNTIME, "TypeError: too few arguments for the format '%s'", pattern->text);
  }
  return wk_box_from_text(&text);
}

/* An int is its own hash. That of anything else is arbitrary, and differs from PyTorch's. */
static wk_box hash(const wk_args *args) {
  if (args->at[0].kind == WK_BOX_INT || args->at[0].kind == WK_BOX_BOOL)
    return wk_number_truncate(args->at[0]);
  wk_box text = to_string(args);
  wk_hash found = {0};
  if (wk_box_ok(text)) wk_hash_bytes(&found, text.string->text, text.string->length);
  return wk_box_int((int64_t)found.low);
}

static wk_box raise_exception(const wk_args *args) {
  const char *kind = wk_box_is_none(args->at[1]) ? "Exception" : args->at[1].string->text;
  return WK_RAISE("%s: %s", kind, args->at[0].string->text);
}

const wk_primitive wk_builtin_print_primitives[] = {
    {"aten::str", to_string},
    {"aten::format", format},
    {"aten::percentFormat", percent_format},
    {"aten::hash.generic", hash},
    {"aten::_print", print},
    {"prim::Print", print},
    {"prim::RaiseException", raise_exception},
    {0},
};
