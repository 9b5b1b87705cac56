/* Showing results, and comparing them with expected ones. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"
#include "prims/builtins/builtins.h"
#include "prims/builtins/print.h"
#include "tensor/number.h"

enum { SHOWN_ELEMENTS = 10 };

bool emit(wk_text *text) {
  bool whole = !text->failed;
  progress_hide();
  if (whole) fwrite(wk_text_string(text), 1, text->length, stdout);
  wk_text_free(text);
  return whole;
}

static void append_tensor(wk_text *out, const wk_tensor *tensor) {
  int64_t count = wk_tensor_numel(tensor);
  wk_text_printf(out, "%s%s = [", wk_dtype_name(tensor->geo.dtype),
                 wk_sizes_text(&tensor->geo).text);
  for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
    if (i) wk_text_printf(out, ", ");
    wk_element_to_text(out, tensor->geo.dtype, wk_element_at(tensor, i));
  }
  wk_text_printf(out, count > SHOWN_ELEMENTS ? ", ...]" : "]");
}

/* A script that returns a list has no ports for its outputs. */
static wk_box output_name(const wk_program *program, int index) {
  const wk_port *port = wk_program_port(program, WK_ROLE_OUTPUT, index);
  char numbered[32];
  snprintf(numbered, sizeof numbered, "output_%d", index);
  return wk_box_text(port ? port->name : numbered);
}

bool print_results(const wk_program *program, const wk_list *outputs) {
  wk_text out = {0};
  for (int i = 0; i < outputs->count; i++) {
    const wk_port *port = wk_program_port(program, WK_ROLE_OUTPUT, i);
    wk_box name = output_name(program, i);
    out.failed |= !wk_box_ok(name);
    if (wk_box_ok(name)) append_plain(&out, name.string->text);
    /* A path that is only a position says no more than the name. */
    if (port && port->path[strspn(port->path, "0123456789")]) {
      wk_text_printf(&out, " (");
      append_plain(&out, port->path);
      wk_text_printf(&out, ")");
    }
    wk_text_printf(&out, ": ");
    if (outputs->at[i].kind == WK_BOX_TENSOR)
      append_tensor(&out, outputs->at[i].tensor);
    else
      wk_box_print(&out, outputs->at[i]);
    wk_text_printf(&out, "\n");
  }
  return emit(&out);
}

wk_box results_by_name(const wk_program *program, const wk_list *outputs) {
  wk_box results = wk_box_dict();
  for (int i = 0; i < outputs->count && wk_box_ok(results); i++) {
    wk_box value = outputs->at[i];
    if (wk_box_is_number(value))
      value = wk_box_tensor(number_as_tensor(value));
    else if (value.kind != WK_BOX_TENSOR)
      continue;
    wk_box key = output_name(program, i);
    if (wk_failed() || !wk_dict_set(results.dict, key, value)) return WK_INVALID;
  }
  return results;
}

/* How many times over the tolerance two parts differ. NaN and infinities must match. */
static double excess(double got, double want, const options *chosen) {
  if (got == want || (isnan(got) && isnan(want))) return 0;
  if (!isfinite(got) || !isfinite(want)) return INFINITY;
  return fabs(got - want) / (chosen->atol + chosen->rtol * fabs(want));
}

static double element_excess(wk_box got, wk_box want, const options *chosen) {
  if (want.kind <= WK_BOX_INT) return wk_box_compare(got, want) == WK_EQUAL ? 0 : INFINITY;
  double real = excess(got.real, want.real, chosen);
  return want.kind == WK_BOX_FLOAT ? real : fmax(real, excess(got.parts[1], want.parts[1], chosen));
}

static bool check_tensor(const wk_tensor *got, const wk_tensor *want, const options *chosen) {
  wk_dtype dtype = got->geo.dtype, wanted = want->geo.dtype;
  /* NumPy has no bfloat16, so the width may differ. */
  if (wk_dtype_category(dtype) != wk_dtype_category(wanted) ||
      !wk_geometry_same_sizes(&got->geo, &want->geo))
    return wk_fail(WK_ERR_RUNTIME, "it is %s%s, but %s%s is expected", wk_dtype_name(dtype),
                   wk_sizes_text(&got->geo).text, wk_dtype_name(wanted),
                   wk_sizes_text(&want->geo).text);
  int64_t count = wk_tensor_numel(got), differing = 0, worst = 0;
  double most = 0;
  for (int64_t i = 0; i < count; i++) {
    double times = element_excess(wk_element_load(dtype, wk_element_at(got, i)),
                                  wk_element_load(wanted, wk_element_at(want, i)), chosen);
    differing += times > 1;
    if (times > most) worst = i, most = times;
  }
  if (differing == 0) return true;
  wk_text values = {0};
  wk_box_print(&values, wk_element_load(dtype, wk_element_at(got, worst)));
  wk_text_printf(&values, " instead of ");
  wk_box_print(&values, wk_element_load(wanted, wk_element_at(want, worst)));
  wk_fail(WK_ERR_RUNTIME, "%" PRId64 " of %" PRId64 " elements differ; element %" PRId64 " is %s",
          differing, count, worst, wk_text_string(&values));
  wk_text_free(&values);
  return false;
}

static bool check_named(const wk_dict *results, const wk_dict *expected, const options *chosen) {
  for (int i = 0; i < expected->keys->count; i++) {
    wk_box name = expected->keys->at[i], got = wk_dict_get(results, name);
    if (!wk_box_ok(got)) wk_fail(WK_ERR_RUNTIME, "the program gave no such result");
    if (!wk_box_ok(got) || !check_tensor(got.tensor, expected->values->at[i].tensor, chosen))
      return wk_error_prefix("%s", name.string->text);
  }
  for (int i = 0; i < results->keys->count; i++)
    if (!wk_box_ok(wk_dict_get(expected, results->keys->at[i])))
      return wk_fail(WK_ERR_RUNTIME, "it lacks %s", results->keys->at[i].string->text);
  return true;
}

bool check_results(const wk_dict *results, const options *chosen) {
  wk_box expected = read_tensor_file(chosen->expect);
  if (!wk_box_ok(expected)) return false;
  if (expected.kind == WK_BOX_DICT)
    check_named(results, expected.dict, chosen);
  else if (results->values->count == 1)
    check_tensor(results->values->at[0].tensor, expected.tensor, chosen);
  else
    wk_fail(WK_ERR_RUNTIME, "it holds one tensor, but there are %d results", results->keys->count);
  return !wk_failed() || wk_error_prefix("compared with %s", chosen->expect);
}
