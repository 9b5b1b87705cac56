/* Linear algebra: one primitive serves every routine of lapack.h. The arguments' batch dimensions
 * broadcast, and results are column-major, as PyTorch's are. */
#include <string.h>

#include "base/error.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "prims/lapack_kernel.h"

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

/* The arguments are the tensors that the routine reads, in its order, and then flags. */
static wk_box call_lapack(const wk_args *args) {
  const wk_lapack_routine *routine = &wk_lapack_routines[args->tag];
  binding b;
  if (!bind_arguments(&b, routine, args->at)) return WK_INVALID;
  wk_lapack_params params = {.id = args->tag, .batch_rank = b.batch.rank};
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
      !(wk_lapack_open() && wk_lapack_size_workspace(&params, operands, count) &&
        wk_launch(&wk_lapack_kernel, &params, sizeof params, outputs, operands, count)))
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
