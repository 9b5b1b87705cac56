/* Higher-order operators that take no subgraph. */
#include <stdlib.h>
#include <string.h>

#include "dispatch/dispatch.h"
#include "prims/builtins/builtins.h"
#include "prims/builtins/print.h"
#include "tensor/number.h"

/* It has an effect, as every higher-order operator does, so the call that made `result` stays. */
static wk_box keep_alive(const wk_args *args) {
  (void)args;
  return WK_NONE;
}

static wk_box unknown(const wk_args *args) {
  return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "Wick has no operator %s", args->at[0].string->text);
}

/* The operator runs in a dtype that holds both its operands and its result. */
static wk_box out_dtype(const wk_args *args) {
  wk_dtype wanted;
  wk_box operands = wk_box_list(args->at + 2, args->count - 2);
  if (!wk_box_ok(operands) || !wk_dtype_from_number(args->at[1].integer, &wanted))
    return WK_INVALID;
  wk_dtype working = wk_dtype_promote(wanted, wk_result_type(&operands, 1));
  wk_box widened = wk_box_list(NULL, 0);
  for (int i = 2; i < args->count; i++) {
    wk_tensor *tensor = wk_unbox_tensor(args->at[i]);
    wk_list_append(widened.list, tensor
                                     ? WK_CALL("aten::to.dtype", args->at[i], wk_box_int(working))
                                     : args->at[i]);
  }
  if (wk_failed()) return WK_INVALID;
  wk_box result = wk_callable_call(args->at[0].callable, widened.list->at, widened.list->count);
  if (result.kind != WK_BOX_TENSOR)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the operator must give a tensor");
  return WK_CALL("aten::to.dtype", result, wk_box_int(wanted));
}

/* The number of the value that a field of str.format asks for: `{}`, `{1}` or `{name}`. */
static int64_t find_value(const wk_list *keywords, const char *field, size_t length, int *next) {
  if (length == 0) return (*next)++;
  if (strspn(field, "0123456789") == length) return strtoll(field, NULL, 10);
  for (int i = 0; i < keywords->count; i++) {
    const wk_string *keyword = keywords->at[i].string;
    if (keyword->length == length && memcmp(keyword->text, field, length) == 0) return i;
  }
  return -1;
}

/* A format specification is passed over, so a number is always written in full. */
static wk_box print(const wk_args *args) {
  const char *format = args->at[1].string->text;
  wk_text line = {0};
  int next = 0;
  for (const char *at = format; *at && !wk_failed(); at++) {
    if (*at != '{' || at[1] == '{') {
      wk_text_append(&line, at, 1);
      at += (*at == '{' || *at == '}') && at[1] == *at;
      continue;
    }
    int64_t index = find_value(args->at[0].list, at + 1, strcspn(at + 1, "!:}"), &next);
    if (!(at = strchr(at, '}')) || index < 0 || index >= args->count - 2) {
      wk_fail(WK_ERR_ARGUMENT, "the format '%s' does not fit its %d values", format,
              args->count - 2);
      break;
    }
    wk_box value = args->at[2 + index];
    bool is_scalar = value.kind == WK_BOX_TENSOR && value.tensor->geo.rank == 0;
    wk_box_to_text(&line, is_scalar ? WK_CALL("aten::item", value) : value);
  }
  return WK_CALL("aten::_print", wk_box_from_text(&line));
}

const wk_primitive wk_wrapper_primitives[] = {
    {"higher_order::with_effects(Any result) -> ()", keep_alive},
    {"higher_order::unknown(str name, ...) -> ...", unknown},
    {"higher_order::out_dtype(Callable op, ScalarType dtype, ...) -> Tensor", out_dtype},
    {"higher_order::print(str[] keywords, str format, ...) -> ()", print},
    {0},
};
