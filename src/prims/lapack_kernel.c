/* Runs a routine of lapack.h over a batch of matrices, and keeps from it what it cannot take. */
#include "prims/lapack_kernel.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "tensor/walk.h"

typedef struct lapack_state {
  wk_walk batch;
  size_t reals_at, ints_at; /* in scratch */
  size_t staged_at[WK_LAPACK_MAX_OPERANDS], staged_bytes[WK_LAPACK_MAX_OPERANDS];
} lapack_state;

static const char *routine_name(const wk_call *call) {
  const wk_lapack_routine *routine =
      &wk_lapack_routines[((const wk_lapack_params *)call->params)->id];
  return wk_dtype_is_complex(call->geo[0].dtype) ? routine->complex_name : routine->real_name;
}

/* All but the addresses. */
static wk_lapack_problem describe_problem(const wk_lapack_params *params, const wk_geometry *geo,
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

/* The complex gemv of OpenBLAS 0.3.21, Debian 12's, reads one stride past a vector, which for a
 * matrix's row is up to a column past the matrix. So complex operands are staged in scratch memory,
 * which ends with a spare column. */
static void make_room_to_stage(const wk_call *call, lapack_state *state, wk_scratch_needs *needs) {
  wk_lapack_problem problem = describe_problem(call->params, call->geo, call->count);
  size_t spare = 0;
  for (int i = 0; i < call->count; i++) {
    const wk_lapack_matrix *operand = &problem.at[i];
    size_t size = (size_t)wk_dtype_size(call->geo[i].dtype);
    state->staged_at[i] = wk_align(needs->shared);
    state->staged_bytes[i] = (size_t)operand->rows * (size_t)operand->columns * size;
    needs->shared = state->staged_at[i] + state->staged_bytes[i];
    size_t longest = (size_t)wk_max(operand->rows, operand->columns) * size;
    if (longest > spare) spare = longest;
  }
  needs->shared += spare + WK_CACHE_LINE;
}

static void prepare_lapack(const wk_call *call, wk_scratch_needs *needs) {
  const wk_lapack_params *params = call->params;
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
  if (wk_dtype_is_complex(dtype)) make_room_to_stage(call, state, needs);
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
  const wk_lapack_routine *routine =
      &wk_lapack_routines[((const wk_lapack_params *)call->params)->id];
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
    char *homes[WK_LAPACK_MAX_OPERANDS] = {0};
    for (int i = 0; i < call->count; i++) {
      if (wk_geometry_numel(&call->geo[i]) == 0) continue;
      problem.at[i].data = homes[i] = (char *)frame->data[i] + cursor.offset[i];
      if (state->staged_bytes[i])
        problem.at[i].data =
            memcpy(frame->scratch + state->staged_at[i], homes[i], state->staged_bytes[i]);
    }
    if (!solve_one(call, &problem))
      return wk_error_prefix("%s, matrix %lld", routine_name(call), (long long)at);
    for (int i = 0; i < call->outputs; i++)
      if (homes[i] && state->staged_bytes[i])
        memcpy(homes[i], problem.at[i].data, state->staged_bytes[i]);
    wk_cursor_advance(&cursor, &state->batch, 1);
  }
  return true;
}

static void describe_lapack(const wk_call *call, wk_text *out) {
  wk_text_printf(out, "%s", routine_name(call));
}

const wk_kernel wk_lapack_kernel = {
    .name = "lapack",
    .flags = WK_KERNEL_UPDATES,
    .state_size = sizeof(lapack_state),
    .prepare = prepare_lapack,
    .run = run_lapack,
    .describe = describe_lapack,
};

/* LAPACK multiplies a side by a block size, in 32 bits. */
enum { MAX_SIDE = 1 << 24 };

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

bool wk_lapack_size_workspace(wk_lapack_params *params, wk_tensor *const *operands, int count) {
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
