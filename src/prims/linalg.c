/* Linear algebra: one primitive and one kernel run any routine of lapack.h over a batch of
 * matrices. The arguments' batch dimensions broadcast, and results are column-major, as PyTorch's
 * are. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "prims/lapack.h"
#include "tensor/walk.h"

/* LAPACK multiplies a side by a block size, in 32 bits. */
enum { MAX_SIDE = 1 << 24 };

typedef struct lapack_params {
  int id, batch_rank;
  int work_count, real_count, int_count;
  bool flags[4];
} lapack_params;

typedef struct lapack_state {
  wk_walk batch;
  size_t reals_at, ints_at; /* in scratch */
} lapack_state;

static const char *routine_name(const wk_call *call) {
  const wk_lapack_routine *routine = &wk_lapack_routines[((const lapack_params *)call->params)->id];
  return wk_dtype_is_complex(call->geo[0].dtype) ? routine->complex_name : routine->real_name;
}

/* All but the addresses. */
static wk_lapack_problem describe_problem(const lapack_params *params, const wk_geometry *geo,
                                          int count) {
  wk_lapack_problem problem = {.function = wk_lapack_function(params->id, geo[0].dtype),
                               .dtype = geo[0].dtype,
                               .flags = params->flags,
                               .work_count = params->work_count,
                               .real_count = params->real_count,
                               .int_count = params->int_count};
  for (int i = 0; i < WK_LAPACK_MAX_OPERANDS; i++) {
    int own = i < count ? geo[i].rank - params->batch_rank : 0;
    int rows = own > 0 ? (int)geo[i].sizes[params->batch_rank] : 1;
    int columns = own > 1 ? (int)geo[i].sizes[params->batch_rank + 1] : 1;
    problem.at[i] = (wk_lapack_matrix){NULL, rows, columns, rows > 0 ? rows : 1};
  }
  return problem;
}

static void prepare_lapack(const wk_call *call, wk_scratch_needs *needs) {
  const lapack_params *params = call->params;
  lapack_state *state = call->state;
  wk_geometry batches[WK_LAPACK_MAX_OPERANDS];
  for (int i = 0; i < call->count; i++) {
    batches[i] = call->geo[i];
    batches[i].rank = params->batch_rank;
  }
  wk_walk_init(&state->batch, batches, call->count, 0, WK_WALK_ROW_MAJOR);
  wk_dtype dtype = call->geo[0].dtype;
  size_t real_size = (size_t)wk_dtype_size(wk_dtypes[dtype].real);
  state->reals_at = wk_align((size_t)params->work_count * (size_t)wk_dtype_size(dtype));
  state->ints_at = state->reals_at + wk_align((size_t)params->real_count * real_size);
  needs->shared = state->ints_at + (size_t)params->int_count * sizeof(int);
}

static double real_at(const void *data, wk_dtype dtype, int64_t i) {
  return wk_dtypes[dtype].real == WK_FLOAT32 ? ((const float *)data)[i] : ((const double *)data)[i];
}

/* NaN if there is one, and otherwise infinity if there is one. */
static double largest_magnitude(const wk_lapack_matrix *a, wk_dtype dtype) {
  int64_t count = (int64_t)a->rows * a->columns * (wk_dtype_is_complex(dtype) ? 2 : 1);
  double largest = 0;
  for (int64_t i = 0; i < count && !isnan(largest); i++) {
    double magnitude = fabs(real_at(a->data, dtype, i));
    if (!(magnitude <= largest)) largest = magnitude;
  }
  return largest;
}

/* As in PyTorch, a NaN is an error, and an infinity makes every result NaN. */
static bool answer_non_finite(const wk_call *call, const wk_lapack_problem *problem, double value) {
  if (isnan(value))
    return wk_fail(WK_ERR_RUNTIME, "the algorithm cannot converge on non-finite values");
  for (int i = 0; i < call->outputs; i++) {
    const wk_lapack_matrix *result = &problem->at[i];
    size_t count = (size_t)result->rows * (size_t)result->columns;
    memset(result->data, 0xff, count * (size_t)wk_dtype_size(call->geo[i].dtype));
  }
  return true;
}

static bool check_pivots(const wk_lapack_matrix *vector, int rows, bool has_blocks) {
  const int *pivots = vector->data;
  for (int i = 0; i < vector->rows; i++) {
    int pivot = pivots[i];
    bool is_block = has_blocks && pivot < 0;
    if (is_block ? pivot < -rows : pivot < 1 || pivot > rows)
      return wk_fail(WK_ERR_RUNTIME, "the pivot %d is not a row from 1 to %d", pivot, rows);
    if (is_block && (++i == vector->rows || pivots[i] != pivot))
      return wk_fail(WK_ERR_RUNTIME, "the negative pivot %d is not one of a pair", pivot);
  }
  return true;
}

static bool solve_one(const wk_call *call, wk_lapack_problem *problem) {
  const wk_lapack_routine *routine = &wk_lapack_routines[((const lapack_params *)call->params)->id];
  double largest = routine->iterates ? largest_magnitude(&problem->at[0], problem->dtype) : 0;
  if (!isfinite(largest)) return answer_non_finite(call, problem, largest);
  for (int i = call->outputs; i < call->count; i++) {
    wk_lapack_element element = routine->operands[i].element;
    if (element >= WK_LAPACK_PIVOT &&
        !check_pivots(&problem->at[i], problem->at[0].rows, element == WK_LAPACK_BLOCK_PIVOT))
      return false;
  }
  routine->solve(problem);
  return problem->info == 0 ||
         wk_fail(WK_ERR_RUNTIME, "the algorithm failed to converge (info %d)", problem->info);
}

/* One matrix at a time, since a tuned LAPACK has threads of its own. */
static bool run_lapack(const wk_call *call, const wk_frame *frame) {
  const lapack_state *state = call->state;
  wk_lapack_problem problem = describe_problem(call->params, call->geo, call->count);
  problem.work = frame->scratch;
  problem.reals = frame->scratch + state->reals_at;
  problem.ints = frame->scratch + state->ints_at;
  wk_cursor cursor = {0};
  for (int64_t at = 0; at < state->batch.numel; at++) {
    for (int i = 0; i < call->count; i++)
      if (wk_geometry_numel(&call->geo[i]) > 0)
        problem.at[i].data = (char *)frame->data[i] + cursor.offset[i];
    if (!solve_one(call, &problem))
      return wk_error_prefix("%s, matrix %lld", routine_name(call), (long long)at);
    wk_cursor_advance(&cursor, &state->batch, 1);
  }
  return true;
}

static void describe_lapack(const wk_call *call, wk_text *out) {
  wk_text_printf(out, "%s", routine_name(call));
}

static const wk_kernel lapack_kernel = {
    .name = "lapack",
    .flags = WK_KERNEL_UPDATES,
    .state_size = sizeof(lapack_state),
    .prepare = prepare_lapack,
    .run = run_lapack,
    .describe = describe_lapack,
};

/* What the arguments of a call say about its sizes. */
typedef struct binding {
  wk_dtype dtype;
  wk_geometry batch;
  int64_t sides[3]; /* by letter; -1 until it is known */
} binding;

static int64_t *side(binding *b, char letter) {
  return &b->sides[letter == 'k' ? 0 : letter - 'l'];
}

static wk_dtype element_dtype(const binding *b, wk_lapack_element element) {
  if (element == WK_LAPACK_NUMBER) return b->dtype;
  return element == WK_LAPACK_REAL ? wk_dtypes[b->dtype].real : WK_INT32;
}

static bool bind_argument(binding *b, const wk_lapack_operand *operand, const wk_geometry *geo) {
  wk_dtype dtype = element_dtype(b, operand->element);
  if (geo->dtype != dtype)
    return wk_fail(WK_ERR_ARGUMENT, "expected %s, not %s", wk_dtype_name(dtype),
                   wk_dtype_name(geo->dtype));
  int own = (int)strlen(operand->sizes);
  wk_geometry batch = *geo;
  batch.rank -= own;
  if (batch.rank < 0)
    return wk_fail(WK_ERR_ARGUMENT, "expected at least %d dimensions, but got sizes %s", own,
                   wk_sizes_text(geo).text);
  for (int d = 0; d < own; d++) {
    int64_t *known = side(b, operand->sizes[d]), size = geo->sizes[batch.rank + d];
    if (*known >= 0 && *known != size)
      return wk_fail(WK_ERR_ARGUMENT, "dimension %d of sizes %s must be %lld", d - own,
                     wk_sizes_text(geo).text, (long long)*known);
    *known = size;
  }
  return wk_geometry_broadcast(&b->batch, &batch);
}

static bool bind_arguments(binding *b, const wk_lapack_routine *routine, const wk_box *args) {
  *b = (binding){.dtype = args[0].tensor->geo.dtype, .sides = {-1, -1, -1}};
  if (!wk_dtype_check(b->dtype,
                      WK_DTYPE_BIT(WK_FLOAT32) | WK_DTYPE_BIT(WK_FLOAT64) | WK_SET_COMPLEX))
    return false;
  for (const wk_lapack_operand *operand = routine->operands; operand->sizes; operand++)
    if (operand->role != WK_LAPACK_MADE && !bind_argument(b, operand, &args++->tensor->geo))
      return false;
  if (*side(b, 'k') < 0) *side(b, 'k') = wk_min(*side(b, 'm'), *side(b, 'n'));
  for (const char *letter = routine->ascending; letter && letter[1]; letter++)
    if (*side(b, letter[0]) > *side(b, letter[1]))
      return wk_fail(WK_ERR_ARGUMENT, "the size %c, %lld, must not exceed %c, %lld", letter[0],
                     (long long)*side(b, letter[0]), letter[1], (long long)*side(b, letter[1]));
  return b->batch.rank <= WK_MAX_RANK - 2 ||
         wk_fail(WK_ERR_UNSUPPORTED, "a batch may have at most %d dimensions", WK_MAX_RANK - 2);
}

/* Dense, with each matrix column-major. */
static wk_tensor *empty_columns(const wk_geometry *like, bool is_matrix) {
  wk_geometry geo;
  if (!wk_geometry_init(&geo, like->dtype, like->rank, like->sizes)) return NULL;
  if (is_matrix) {
    geo.strides[geo.rank - 2] = 1;
    geo.strides[geo.rank - 1] = wk_max(geo.sizes[geo.rank - 2], 1);
  }
  return wk_tensor_empty_strided(&geo);
}

static bool has_dense_columns(const wk_geometry *geo, int own) {
  const int64_t *sizes = geo->sizes + geo->rank - own, *strides = geo->strides + geo->rank - own;
  return (sizes[0] == 1 || strides[0] == 1) &&
         (own == 1 || sizes[1] == 1 || strides[1] == sizes[0]);
}

static wk_tensor *make_operand(binding *b, const wk_lapack_operand *operand, wk_tensor *argument) {
  int own = (int)strlen(operand->sizes);
  wk_geometry whole = b->batch;
  whole.dtype = element_dtype(b, operand->element);
  for (int d = 0; d < own; d++) whole.sizes[whole.rank++] = *side(b, operand->sizes[d]);
  if (operand->role == WK_LAPACK_MADE) return empty_columns(&whole, own == 2);
  if (operand->role == WK_LAPACK_OVERWRITTEN)
    return wk_tensor_copy(empty_columns(&whole, own == 2), argument);

  if (!has_dense_columns(&argument->geo, own))
    argument = wk_tensor_copy(empty_columns(&argument->geo, own == 2), argument);
  return wk_tensor_expand(argument, whole.rank, whole.sizes);
}

static bool fail_too_large(const wk_geometry *geo) {
  return wk_fail(WK_ERR_UNSUPPORTED, "sizes %s are too large for LAPACK's 32-bit integers",
                 wk_sizes_text(geo).text);
}

static bool fits_lapack(const wk_geometry *geo, int batch_rank) {
  int64_t elements = 1;
  for (int d = batch_rank; d < geo->rank; d++)
    if (geo->sizes[d] > MAX_SIDE || (elements *= geo->sizes[d]) > INT_MAX) return false;
  return true;
}

static bool size_workspace(lapack_params *params, wk_tensor *const *operands, int count) {
  const wk_lapack_routine *routine = &wk_lapack_routines[params->id];
  wk_geometry geo[WK_LAPACK_MAX_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    geo[i] = operands[i]->geo;
    if (!fits_lapack(&geo[i], params->batch_rank)) return fail_too_large(&geo[i]);
  }
  if (!routine->has_workspace) return true;

  wk_lapack_problem query = describe_problem(params, geo, count);
  if (routine->iterates) {
    /* No query reports these for gesdd. Its documented bounds cover syevd and geev too, and the
     * sums that all three make of their own needs. */
    int64_t least = wk_min(query.at[0].rows, query.at[0].columns);
    int64_t reals = 2 * (int64_t)query.at[0].rows * query.at[0].columns + least * (5 * least + 7);
    if (reals > INT_MAX) return fail_too_large(&geo[0]);
    query.real_count = params->real_count = wk_dtype_is_complex(query.dtype) ? (int)reals : 0;
    query.int_count = params->int_count = 8 * (int)least;
  }
  /* A query reads no matrix, but writes to `work`, `reals`, `ints` and `info`. */
  double answer[2] = {0}, ignored[2];
  for (int i = 0; i < WK_LAPACK_MAX_OPERANDS; i++) query.at[i].data = ignored;
  query.reals = query.ints = ignored;
  query.work = answer;
  query.work_count = -1;
  routine->solve(&query);
  /* A float32 answer may have been rounded down. */
  double wanted = real_at(answer, query.dtype, 0) * (1 + 0x1p-22) + 1;
  if (!(wanted >= 1 && wanted <= INT_MAX)) return fail_too_large(&geo[0]);
  params->work_count = (int)wanted;
  return true;
}

/* The arguments are the tensors that the routine reads, in the order of its operands, then flags.
 */
static wk_box call_lapack(const wk_args *args) {
  const wk_lapack_routine *routine = &wk_lapack_routines[args->tag];
  binding b;
  if (!bind_arguments(&b, routine, args->at)) return WK_INVALID;
  lapack_params params = {.id = args->tag, .batch_rank = b.batch.rank};
  wk_tensor *operands[WK_LAPACK_MAX_OPERANDS] = {0};
  wk_box results[WK_LAPACK_MAX_OPERANDS] = {0};
  int count = 0, outputs = 0, taken = 0;
  for (const wk_lapack_operand *operand = routine->operands; operand->sizes; operand++, count++) {
    bool is_made = operand->role == WK_LAPACK_MADE;
    operands[count] = make_operand(&b, operand, is_made ? NULL : args->at[taken++].tensor);
    /* Empty matrices never reach LAPACK, and some routines leave a result alone. */
    if (is_made) wk_tensor_fill(operands[count], wk_box_int(0));
    if (wk_failed()) return WK_INVALID;
    if (operand->role != WK_LAPACK_READ) results[outputs++] = wk_box_tensor(operands[count]);
  }
  for (int i = taken; i < args->count; i++) params.flags[i - taken] = args->at[i].boolean;

  if (wk_tensor_numel(operands[0]) > 0 &&
      !(wk_lapack_open() && size_workspace(&params, operands, count) &&
        wk_launch(&lapack_kernel, &params, sizeof params, outputs, operands, count)))
    return WK_INVALID;
  return outputs == 1 ? results[0] : wk_box_tuple(results, outputs);
}

/* The parameters are the name of the operator that gave `info`. */
static bool run_check_info(const wk_call *call, const wk_frame *frame) {
  const char *name = call->params;
  const int *info = frame->data[0];
  for (int64_t i = 0, count = wk_geometry_numel(&call->geo[0]); i < count; i++) {
    if (info[i] == 0) continue;
    if (strstr(name, "cholesky") && !strstr(name, "inverse"))
      wk_fail(WK_ERR_RUNTIME,
              "the matrix is not positive-definite: its leading minor of order %d is not", info[i]);
    else
      wk_fail(WK_ERR_RUNTIME, "the matrix is singular: diagonal element %d of its factor is zero",
              info[i]);
    if (call->geo[0].rank > 0) wk_error_prefix("batch element %lld", (long long)i);
    return wk_error_prefix("%s", name);
  }
  return true;
}

static const wk_kernel check_info_kernel = {
    .name = "check_info", .flags = WK_KERNEL_ORDERED, .run = run_check_info};

static wk_box check_errors(const wk_args *args) {
  const wk_string *name = args->at[1].string;
  if (!wk_dtype_check(args->at[0].tensor->geo.dtype, WK_DTYPE_BIT(WK_INT32))) return WK_INVALID;
  wk_tensor *info = wk_tensor_contiguous(args->at[0].tensor);
  return wk_launch(&check_info_kernel, name->text, name->length + 1, 0, WK_OPERANDS(info))
             ? WK_NONE
             : WK_INVALID;
}

#define TWO "(Tensor, Tensor)"
#define THREE "(Tensor, Tensor, Tensor)"
#define FOUR "(Tensor, Tensor, Tensor, Tensor)"

const wk_primitive wk_linalg_primitives[] = {
    {"aten::_linalg_check_errors", check_errors},
    {"wick::getrf(Tensor A) -> " THREE, call_lapack, WK_GETRF},
    {"wick::getrs(Tensor B, Tensor LU, Tensor pivots, bool adjoint) -> Tensor", call_lapack,
     WK_GETRS},
    {"wick::laswp(Tensor A, Tensor pivots) -> Tensor", call_lapack, WK_LASWP},
    {"wick::potrf(Tensor A, bool upper) -> " TWO, call_lapack, WK_POTRF},
    {"wick::trsm(Tensor B, Tensor A, bool upper, bool unit) -> Tensor", call_lapack, WK_TRSM},
    {"wick::sytrf(Tensor A) -> " THREE, call_lapack, WK_SYTRF},
    {"wick::hetrf(Tensor A) -> " THREE, call_lapack, WK_HETRF},
    {"wick::sytrs(Tensor B, Tensor LD, Tensor pivots) -> Tensor", call_lapack, WK_SYTRS},
    {"wick::hetrs(Tensor B, Tensor LD, Tensor pivots) -> Tensor", call_lapack, WK_HETRS},
    {"wick::geqrf(Tensor A) -> " TWO, call_lapack, WK_GEQRF},
    {"wick::orgqr(Tensor A, Tensor tau) -> Tensor", call_lapack, WK_ORGQR},
    {"wick::ormqr(Tensor C, Tensor A, Tensor tau, bool adjoint) -> " TWO, call_lapack, WK_ORMQR},
    {"wick::gesdd_values(Tensor A) -> " TWO, call_lapack, WK_GESDD_VALUES},
    {"wick::gesdd_reduced(Tensor A) -> " FOUR, call_lapack, WK_GESDD_REDUCED},
    {"wick::gesdd_full(Tensor A) -> " FOUR, call_lapack, WK_GESDD_FULL},
    {"wick::syevd(Tensor A, bool upper, bool vectors) -> " TWO, call_lapack, WK_SYEVD},
    {"wick::geev_values(Tensor A) -> " THREE, call_lapack, WK_GEEV_VALUES},
    {"wick::geev_vectors(Tensor A) -> " FOUR, call_lapack, WK_GEEV_VECTORS},
    {0},
};
