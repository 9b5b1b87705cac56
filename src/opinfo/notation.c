/* The notation in which an OpInfo lists calls. docs/opinfo.md describes it.
 *
 *   calls    = call {";" call}
 *   call     = [argument {"," argument}] ["->" words]
 *   argument = [name "="] value
 *   value    = number | "'" text "'" | "[" values "]" | maker "(" values ")" | constant */
#include <complex.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "opinfo/samples.h"
#include "opinfo/values.h"
#include "tensor/number.h"
#include "tensor/tree.h"

typedef struct reader {
  wk_samples *samples;
  const char *at;
  int depth;
} reader;

static wk_box refuse(const reader *r, const char *expected) {
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected %s in a sample, at \"%.24s\"", expected, r->at);
}

static bool take(reader *r, const char *token) {
  r->at += strspn(r->at, " \n");
  if (strncmp(r->at, token, strlen(token)) != 0) return false;
  r->at += strlen(token);
  return true;
}

static size_t name_length(const char *text) {
  size_t length = 0;
  while (isalnum((unsigned char)text[length]) || text[length] == '_') length++;
  return isdigit((unsigned char)*text) ? 0 : length;
}

/* Takes `length` characters, as a string that lasts as long as the samples. */
static const char *take_text(reader *r, size_t length) {
  wk_box text = wk_box_string(r->at, length);
  r->at += length;
  return wk_box_ok(text) ? text.string->text : "";
}

/* ---- Tensors ---- */

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Ascending in row-major order, and so along every dimension. */
static wk_tensor *sorted_tensor(wk_samples *samples, int rank, const int64_t *sizes) {
  wk_opinfo_range range = samples->info->domain;
  if (samples->sampler.dtype == WK_UINT8 || samples->sampler.dtype == WK_BOOL) range.low = 0;
  wk_tensor *values = wk_samples_tensor(samples, WK_FLOAT64, range, rank, sizes);
  size_t count = (size_t)wk_tensor_numel(values);
  if (count > 0) qsort(wk_tensor_address(values), count, sizeof(double), compare_doubles);
  return wk_laid_out(values, samples->sampler.dtype, WK_LAYOUT_ROW_MAJOR);
}

/* Hermitian matrices whose diagonals dominate, which are thus positive definite. */
static wk_tensor *definite_matrices(wk_samples *samples, int rank, const int64_t *sizes) {
  if (rank < 2 || sizes[rank - 1] != sizes[rank - 2])
    return wk_fail_null(WK_ERR_ARGUMENT, "H makes square matrices, not %s",
                        wk_ints_text(rank, sizes).text);
  wk_tensor *matrices =
      wk_samples_tensor(samples, WK_COMPLEX128, (wk_opinfo_range){-0.5, 0.5}, rank, sizes);
  double complex *at = matrices ? wk_tensor_address(matrices) : NULL;
  for (int64_t i = 0, side = sizes[rank - 1]; i < wk_tensor_numel(matrices); i++) {
    int64_t row = i / side % side, column = i % side;
    if (row == column) at[i] = creal(at[i]) + (double)(side + row);
    if (row > column) at[i] = conj(at[i - (row - column) * (side - 1)]);
  }
  return wk_laid_out(matrices, samples->sampler.dtype, WK_LAYOUT_ROW_MAJOR);
}

/* Each row along the last dimension counts on from a random start, modulo `bound`. */
static wk_tensor *distinct_indices(wk_samples *samples, int64_t bound, int rank,
                                   const int64_t *sizes) {
  wk_tensor *indices =
      wk_samples_tensor(samples, WK_INT64, (wk_opinfo_range){0, (double)bound}, rank, sizes);
  int64_t *at = indices ? wk_tensor_address(indices) : NULL;
  for (int64_t i = 1; i < wk_tensor_numel(indices); i++)
    if (i % sizes[rank - 1] != 0) at[i] = (at[i - 1] + 1) % bound;
  return indices;
}

static wk_tensor *given_indices(wk_box values) {
  int64_t items[WK_MAX_RANK];
  int count = wk_unbox_ints(values, items);
  return count < 0 ? NULL
                   : wk_tensor_from_array(&(wk_array){items, WK_INT64, 1, &(int64_t){count}});
}

static wk_box make_tensor(const reader *r, const char *maker, wk_box values) {
  wk_samples *samples = r->samples;
  if (wk_failed()) return WK_INVALID;
  for (int i = 0; i < values.list->count; i++)
    if (values.list->at[i].kind != WK_BOX_INT) return refuse(r, "only integers for a tensor");
  if (strcmp(maker, "long") == 0) return wk_box_tensor(given_indices(values));

  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(values, sizes);
  if (rank < 0) return WK_INVALID;
  char *end;
  int64_t bound = *maker ? strtoll(maker + 1, &end, 10) : 0;
  bool indexes = bound > 0 && !*end;
  wk_dtype dtype = samples->sampler.dtype;
  wk_opinfo_range range = {0};
  if (indexes && *maker == 'D') return wk_box_tensor(distinct_indices(samples, bound, rank, sizes));
  if (strcmp(maker, "S") == 0) return wk_box_tensor(sorted_tensor(samples, rank, sizes));
  if (strcmp(maker, "H") == 0) return wk_box_tensor(definite_matrices(samples, rank, sizes));
  if (indexes && *maker == 'I') {
    dtype = WK_INT64;
    range.high = (double)bound;
  } else if (strcmp(maker, "B") == 0) {
    dtype = WK_BOOL;
    range.high = 1;
  } else if (strcmp(maker, "P") == 0) {
    range = (wk_opinfo_range){0.5, 3};
  } else if (strcmp(maker, "T") != 0) {
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "'%s' makes no tensor in a sample", maker);
  }
  return wk_box_tensor(wk_samples_tensor(samples, dtype, range, rank, sizes));
}

/* ---- Values ---- */

static wk_box read_value(reader *r);

static wk_box read_values(reader *r, const char *closer) {
  wk_box list = wk_box_list(NULL, 0);
  if (++r->depth > WK_MAX_NESTING) return refuse(r, "less nesting");
  for (bool first = true; !wk_failed() && !take(r, closer); first = false) {
    if (!first && !take(r, ",")) return refuse(r, "a comma");
    wk_list_append(list.list, read_value(r));
  }
  r->depth--;
  return wk_failed() ? WK_INVALID : list;
}

static wk_box read_number(reader *r) {
  const char *start = r->at;
  double real = wk_parse_double(start, &r->at);
  if (r->at == start) return refuse(r, "a value");
  bool is_integer = strspn(start, "-0123456789") >= (size_t)(r->at - start);
  return is_integer ? wk_box_int(strtoll(start, NULL, 10)) : wk_box_float(real);
}

static wk_box read_constant(const reader *r, const char *name) {
  if (strcmp(name, "None") == 0) return WK_NONE;
  if (strcmp(name, "True") == 0 || strcmp(name, "False") == 0) return wk_box_bool(*name == 'T');
  if (strcmp(name, "dtype") == 0) return wk_box_int(r->samples->sampler.dtype);
  wk_dtype dtype;
  if (wk_dtype_from_name(name, &dtype)) return wk_box_int(dtype);
  return WK_FAIL_BOX(WK_ERR_ARGUMENT, "'%s' means nothing in a sample", name);
}

static wk_box read_value(reader *r) {
  if (take(r, "[")) return read_values(r, "]");
  if (take(r, "'")) {
    const char *text = take_text(r, strcspn(r->at, "'"));
    return take(r, "'") ? wk_box_text(text) : refuse(r, "a closing quote");
  }
  size_t length = name_length(r->at);
  if (length == 0 || (length == strlen("inf") && strncmp(r->at, "inf", length) == 0))
    return read_number(r);
  const char *name = take_text(r, length);
  return take(r, "(") ? make_tensor(r, name, read_values(r, ")")) : read_constant(r, name);
}

static void read_argument(reader *r, wk_sample_call *call) {
  take(r, "");
  size_t length = name_length(r->at);
  const char *name = length > 0 && r->at[length] == '=' ? take_text(r, length) : NULL;
  if (name) take(r, "=");
  wk_sample_call_push(call, name, read_value(r));
}

const char *wk_sample_call_read(wk_samples *samples, const char *text, wk_sample_call *call) {
  reader r = {samples, text};
  take(&r, "");
  if (*r.at && *r.at != ';') {
    do read_argument(&r, call);
    while (!wk_failed() && take(&r, ","));
  }
  if (take(&r, "->") && take(&r, "")) call->error = take_text(&r, strcspn(r.at, ";"));
  if (!take(&r, ";") && *r.at) refuse(&r, "a comma or a semicolon");
  return wk_failed() ? "" : r.at;
}
