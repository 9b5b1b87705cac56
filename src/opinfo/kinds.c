/* The samples that unary, binary and reduction entries bring along. */
#include <math.h>

#include "base/error.h"
#include "opinfo/samples.h"
#include "opinfo/values.h"
#include "tensor/number.h"

/* Two vectors of the widest instruction set, and a tail. */
enum { LONG_ROW = 37 };

typedef struct maker {
  wk_samples *samples;
  const wk_opinfo *info;
  wk_dtype dtype;
  const char *extra; /* the alternatives whose turn is next */
} maker;

static void finish(maker *m, wk_sample_call *call) {
  if (m->info->extra) {
    if (!*m->extra) m->extra = m->info->extra;
    m->extra = wk_sample_call_read(m->samples, m->extra, call);
  }
  wk_samples_add(m->samples, call);
}

/* ---- Operands ---- */

static wk_box first_of(maker *m, wk_dtype dtype, int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_samples_tensor(m->samples, dtype, m->info->domain, rank, sizes));
}

static wk_box first(maker *m, int rank, const int64_t *sizes) {
  return first_of(m, m->dtype, rank, sizes);
}

static wk_box without_zeros(const maker *m, wk_box operand) {
  const wk_tensor *tensor = wk_unbox_tensor(operand);
  if (m->info->other_is_zero == WK_OPINFO_YES || !wk_dtype_is_exact(wk_tensor_dtype(tensor)))
    return operand;
  for (int64_t i = 0; i < wk_tensor_numel(tensor); i++) {
    void *element = wk_element_at(tensor, i);
    if (wk_unbox_real(wk_element_load(tensor->geo.dtype, element)) == 0)
      wk_element_store(tensor->geo.dtype, element, wk_box_int(1));
  }
  return operand;
}

static wk_box other_of(maker *m, wk_dtype dtype, int rank, const int64_t *sizes) {
  return without_zeros(
      m, wk_box_tensor(wk_samples_tensor(m->samples, dtype, m->info->other_domain, rank, sizes)));
}

static wk_box other(maker *m, int rank, const int64_t *sizes) {
  return other_of(m, m->dtype, rank, sizes);
}

static wk_box scattered(wk_box operand) {
  const wk_tensor *tensor = wk_unbox_tensor(operand);
  return wk_box_tensor(wk_laid_out(tensor, wk_tensor_dtype(tensor), WK_LAYOUT_SCATTERED));
}

static wk_box expanded(wk_box operand, int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_tensor_expand(wk_unbox_tensor(operand), rank, sizes));
}

/* A 0-d tensor's element, which its dtype thus holds exactly. */
static wk_box as_number(wk_box scalar) {
  if (!wk_box_ok(scalar)) return scalar;
  return wk_element_load(scalar.tensor->geo.dtype, wk_tensor_address(scalar.tensor));
}

enum { EXTREME_COUNT = 8 };

static wk_box extreme_value(wk_dtype dtype, int index) {
  if (wk_dtype_is_exact(dtype)) {
    int64_t highest = INT64_MAX >> (64 - 8 * wk_dtype_size(dtype));
    const int64_t values[EXTREME_COUNT] = {0, 1, -1, 2, 63, highest - 1, highest, -highest - 1};
    return wk_box_int(values[index]);
  }
  double huge = dtype == WK_FLOAT16 ? 6e4 : 1e30;
  const double values[EXTREME_COUNT] = {0, -0.0, 1, huge, -huge, INFINITY, -INFINITY, NAN};
  return wk_box_float(values[index]);
}

/* The extreme values, along the last dimension or else the one before it. */
static wk_box extremes(const maker *m, bool as_column) {
  wk_tensor *tensor = as_column ? wk_tensor_empty(m->dtype, WK_SHAPE(EXTREME_COUNT, 1))
                                : wk_tensor_empty(m->dtype, WK_SHAPE(EXTREME_COUNT));
  for (int i = 0; tensor && i < EXTREME_COUNT; i++)
    wk_element_store(m->dtype, wk_element_at(tensor, i), extreme_value(m->dtype, i));
  return wk_box_tensor(tensor);
}

static bool has_extremes(const maker *m) { return m->info->extreme_values == WK_OPINFO_YES; }

/* ---- Unary ---- */

static void add_one(maker *m, wk_box x, bool dtype_bound) {
  finish(m, &(wk_sample_call){1, {x}, .dtype_bound = dtype_bound});
}

static void add_unary(maker *m) {
  add_one(m, first(m, WK_SHAPE(LONG_ROW)), false);
  add_one(m, first(m, 0, NULL), false);
  add_one(m, first(m, WK_SHAPE(2, 0, 3)), false);
  add_one(m, scattered(first(m, WK_SHAPE(2, 3, 4))), false);
  add_one(m, expanded(first(m, WK_SHAPE(3, 1)), WK_SHAPE(3, 5)), false);
  if (has_extremes(m)) add_one(m, extremes(m, false), true);
}

/* ---- Binary ---- */

/* Each caller makes `x` in a statement of its own, so that the order of draws is fixed. */
static void add_two(maker *m, wk_box x, wk_box y, bool dtype_bound) {
  finish(m, &(wk_sample_call){2, {x, y}, .dtype_bound = dtype_bound});
}

/* The next dtype that the entry lists, going round. PyTorch's rules for bool are each operator's
 * own, so it is mixed with nothing. */
static wk_dtype partner_dtype(const maker *m) {
  wk_dtype_set listed = wk_opinfo_dtypes(m->info->dtypes) & ~(wk_dtype_set)WK_SET_BOOL;
  for (int step = 1; m->dtype != WK_BOOL && step < WK_DTYPE_LIMIT; step++) {
    wk_dtype dtype = (wk_dtype)((m->dtype + step) % WK_DTYPE_LIMIT);
    if (listed & WK_DTYPE_BIT(dtype)) return dtype;
  }
  return m->dtype;
}

static void add_binary(maker *m) {
  wk_box row = first(m, WK_SHAPE(LONG_ROW));
  add_two(m, row, other(m, WK_SHAPE(LONG_ROW)), false);
  add_two(m, row, other(m, 0, NULL), false);
  add_two(m, row, as_number(other(m, 0, NULL)), false);
  wk_box column = first(m, WK_SHAPE(2, 3, 1));
  add_two(m, column, other(m, WK_SHAPE(1, 4)), false);
  wk_box strided = scattered(first(m, WK_SHAPE(3, 4)));
  add_two(m, strided, expanded(other(m, WK_SHAPE(4)), WK_SHAPE(3, 4)), false);
  wk_box empty = first(m, WK_SHAPE(0, 3));
  add_two(m, empty, other(m, WK_SHAPE(3)), false);
  wk_box scalar = first(m, 0, NULL);
  add_two(m, scalar, other(m, 0, NULL), false);
  add_two(m, as_number(scalar), other(m, WK_SHAPE(5)), false);

  wk_dtype partner = partner_dtype(m);
  if (partner != m->dtype) {
    add_two(m, strided, other_of(m, partner, WK_SHAPE(4)), true);
    add_two(m, strided, other_of(m, partner, 0, NULL), true);
  }
  if (has_extremes(m)) add_two(m, extremes(m, true), without_zeros(m, extremes(m, false)), true);
  finish(m, &(wk_sample_call){2, {row, other(m, WK_SHAPE(3))}, .error = "broadcast"});
}

/* ---- Reductions ---- */

typedef struct dim_parameter {
  bool exists, is_optional, is_list, has_keepdim;
} dim_parameter;

static dim_parameter find_dim(const wk_schema *schema) {
  int at = wk_schema_find_parameter(schema, "dim");
  if (at < 0) return (dim_parameter){0};
  const wk_type *type = schema->parameters[at].type;
  bool is_optional = type->kind == WK_TYPE_OPTIONAL;
  return (dim_parameter){true, is_optional,
                         (is_optional ? type->items[0] : type)->kind == WK_TYPE_LIST,
                         wk_schema_find_parameter(schema, "keepdim") >= 0};
}

/* `call` has the tensor. `dims` is None, or an int or a list for what the schema takes. */
static void add_along(maker *m, wk_sample_call call, wk_box dims, bool keepdim) {
  dim_parameter dim = find_dim(m->samples->schema);
  if (dim.is_list && dims.kind == WK_BOX_INT) dims = wk_box_list(&dims, 1);
  if (dim.exists) wk_sample_call_push(&call, "dim", dims);
  if (dim.has_keepdim) wk_sample_call_push(&call, "keepdim", wk_box_bool(keepdim));
  finish(m, &call);
}

static wk_sample_call on(wk_box x) { return (wk_sample_call){1, {x}}; }

static wk_sample_call failing_on(wk_box x) { return (wk_sample_call){1, {x}, .error = ""}; }

static void add_reduction(maker *m) {
  dim_parameter dim = find_dim(m->samples->schema);
  wk_box cube = first(m, WK_SHAPE(3, 4, 5)), empty = first(m, WK_SHAPE(0, 3));
  add_along(m, on(first(m, WK_SHAPE(2, LONG_ROW))), wk_box_int(-1), false);
  add_along(m, on(first(m, WK_SHAPE(3, LONG_ROW))), wk_box_int(0), true);
  add_along(m, on(scattered(cube)), wk_box_int(1), false);
  add_along(m, on(expanded(first(m, WK_SHAPE(3, 1)), WK_SHAPE(3, 5))), wk_box_int(1), true);
  add_along(m, on(first(m, 0, NULL)), wk_box_int(0), true);
  add_along(m, m->info->reduces_empty == WK_OPINFO_YES ? on(empty) : failing_on(empty),
            wk_box_int(0), false);
  if (has_extremes(m)) {
    wk_box square = expanded(extremes(m, false), WK_SHAPE(2, EXTREME_COUNT));
    for (int d = 0; d < 2; d++)
      add_along(m, (wk_sample_call){1, {square}, .dtype_bound = true}, wk_box_int(d), false);
  }
  if (!dim.exists) return;
  add_along(m, on(empty), wk_box_int(1), true);
  add_along(m, failing_on(cube), wk_box_int(3), false);
  if (dim.is_optional) add_along(m, on(cube), WK_NONE, true);
  if (!dim.is_list) return;
  add_along(m, on(cube), WK_INTS(0, -1), false);
  add_along(m, failing_on(cube), WK_INTS(1, -2), false);
}

void wk_samples_add_kind(wk_samples *samples, wk_opinfo_kind kind) {
  maker m = {samples, samples->info, samples->sampler.dtype, ""};
  if (kind == WK_OPINFO_UNARY) add_unary(&m);
  if (kind == WK_OPINFO_BINARY) add_binary(&m);
  if (kind == WK_OPINFO_REDUCTION) add_reduction(&m);
}
