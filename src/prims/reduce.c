/* The primitive reductions and scans. A row's tag is its wk_reduction. */
#include "prims/reduce.h"

#include "base/error.h"
#include "dispatch/operator.h"
#include "prims/copy.h"

/* The nearest dtype that the kernels read, which holds every value of `dtype`. */
static wk_dtype compute_dtype(wk_dtype dtype) {
  if (wk_dtype_is_complex(dtype)) return WK_COMPLEX128;
  if (wk_dtype_is_floating(dtype)) return wk_dtype_widened(dtype);
  return dtype == WK_BOOL || dtype == WK_UINT8 ? dtype : WK_INT64;
}

/* The dtype of a sum or a product: the one asked for, or else int64 for integers and bools. */
static bool accumulated_dtype(wk_box asked, wk_dtype input, wk_dtype *dtype) {
  *dtype = wk_dtype_is_exact(input) ? WK_INT64 : input;
  return wk_unbox_dtype(asked, dtype);
}

/* Reads one dimension or a list of them. None and an empty list mean all. */
static bool read_dims(wk_box box, int rank, uint32_t *dims) {
  uint32_t every = (1u << rank) - 1, named = 0;
  if (!wk_box_is_none(box) && !wk_unbox_dims(box, rank, &named)) return false;
  *dims = named ? named & every : every;
  return true;
}

static wk_tensor *without_dims(wk_tensor *tensor, uint32_t dims) {
  wk_geometry geo = tensor->geo;
  geo.rank = 0;
  for (int d = 0; d < tensor->geo.rank; d++) {
    if (dims >> d & 1) continue;
    geo.sizes[geo.rank] = tensor->geo.sizes[d];
    geo.strides[geo.rank++] = tensor->geo.strides[d];
  }
  return wk_tensor_view(tensor, &geo);
}

/* For operators whose parameters begin (self, dim, keepdim). */
static wk_box reduce(const wk_args *args, wk_tensor *input, wk_dtype result_dtype) {
  if (!input) return WK_INVALID;
  wk_reduce_params params = {.op = args->tag};
  if (!read_dims(args->at[1], input->geo.rank, &params.dims)) return WK_INVALID;
  bool has_identity = params.op <= WK_REDUCE_PRODUCT;
  int64_t sizes[WK_MAX_RANK];
  for (int d = 0; d < input->geo.rank; d++) {
    bool reduced = params.dims >> d & 1;
    if (reduced && !has_identity && input->geo.sizes[d] == 0)
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected reduction dim %d of %s to have non-zero size",
                         d, wk_sizes_text(&input->geo).text);
    sizes[d] = reduced ? 1 : input->geo.sizes[d];
  }
  wk_tensor *output = wk_tensor_empty(result_dtype, input->geo.rank, sizes);
  input = wk_tensor_cast(input, compute_dtype(input->geo.dtype));
  if (!wk_launch(&wk_reduce_kernel, &params, sizeof params, 1, WK_OPERANDS(output, input)))
    return WK_INVALID;
  return wk_box_tensor(args->at[2].boolean ? output : without_dims(output, params.dims));
}

/* (self, dim, keepdim, dtype) */
static wk_box accumulate(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_dtype dtype;
  if (!accumulated_dtype(args->at[3], input->geo.dtype, &dtype)) return WK_INVALID;
  if (args->tag == WK_REDUCE_MEAN && wk_dtype_is_exact(dtype))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected a floating point or complex dtype, but got %s",
                       wk_dtype_name(wk_box_is_none(args->at[3]) ? input->geo.dtype : dtype));
  /* The kernel widens as it reads, so only a conversion that changes values needs a copy. */
  bool widens = wk_dtype_category(dtype) == wk_dtype_category(input->geo.dtype) ||
                input->geo.dtype == WK_BOOL;
  bool as_read = widens && (dtype == WK_INT64 || dtype == compute_dtype(input->geo.dtype));
  return reduce(args, as_read ? input : wk_tensor_cast(input, dtype), dtype);
}

static wk_box extreme(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  if (!wk_dtype_check(input->geo.dtype, WK_SET_REAL)) return WK_INVALID;
  return reduce(args, input, input->geo.dtype);
}

static wk_box index_of_extreme(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  if (!wk_dtype_check(input->geo.dtype, WK_SET_INTEGER | WK_SET_FLOATING)) return WK_INVALID;
  return reduce(args, input, WK_INT64);
}

/* For operators whose parameters begin (self, dim). `indices` is optional. */
static wk_tensor *scan(const wk_args *args, wk_dtype dtype, wk_tensor *indices) {
  wk_tensor *input = args->at[0].tensor;
  wk_reduce_params params = {.op = args->tag};
  if (!read_dims(args->at[1], input->geo.rank, &params.dims)) return NULL;
  wk_dtype wide = wk_dtype_is_exact(dtype) ? WK_INT64 : compute_dtype(dtype);
  wk_tensor *values = wk_tensor_empty(wide, input->geo.rank, input->geo.sizes);
  input = wk_tensor_cast(wk_tensor_cast(input, dtype), wide);
  bool launched =
      indices ? wk_launch(&wk_scan_kernel, &params, sizeof params, 2,
                          WK_OPERANDS(values, indices, input))
              : wk_launch(&wk_scan_kernel, &params, sizeof params, 1, WK_OPERANDS(values, input));
  return launched ? wk_tensor_cast(values, dtype) : NULL;
}

/* (self, dim, dtype) */
static wk_box running_total(const wk_args *args) {
  wk_dtype dtype;
  if (!accumulated_dtype(args->at[2], args->at[0].tensor->geo.dtype, &dtype)) return WK_INVALID;
  return wk_box_tensor(scan(args, dtype, NULL));
}

static wk_box running_extreme(const wk_args *args) {
  const wk_geometry *geo = &args->at[0].tensor->geo;
  if (!wk_dtype_check(geo->dtype, WK_SET_REAL)) return WK_INVALID;
  wk_tensor *indices = wk_tensor_empty(WK_INT64, geo->rank, geo->sizes);
  if (!indices) return WK_INVALID;
  wk_tensor *values = scan(args, geo->dtype, indices);
  return wk_box_tuple(WK_BOXES(wk_box_tensor(values), wk_box_tensor(indices)));
}

static wk_box running_log_sum_exp(const wk_args *args) {
  wk_dtype dtype = args->at[0].tensor->geo.dtype;
  if (!wk_dtype_check(dtype, WK_SET_FLOATING | WK_SET_COMPLEX)) return WK_INVALID;
  return wk_box_tensor(scan(args, dtype, NULL));
}

const wk_primitive wk_reduce_primitives[] = {
    {"aten::sum.dim_IntList", accumulate, WK_REDUCE_SUM},
    {"aten::mean.dim", accumulate, WK_REDUCE_MEAN},
    {"aten::prod.dim_int", accumulate, WK_REDUCE_PRODUCT},
    {"aten::amax", extreme, WK_REDUCE_MAX},
    {"aten::amin", extreme, WK_REDUCE_MIN},
    {"aten::argmax", index_of_extreme, WK_REDUCE_ARGMAX},
    {"aten::argmin", index_of_extreme, WK_REDUCE_ARGMIN},
    {"aten::cumsum", running_total, WK_REDUCE_SUM},
    {"aten::cumprod", running_total, WK_REDUCE_PRODUCT},
    {"aten::cummax", running_extreme, WK_REDUCE_MAX},
    {"aten::cummin", running_extreme, WK_REDUCE_MIN},
    {"aten::logcumsumexp", running_log_sum_exp, WK_REDUCE_LOG_SUM_EXP},
    {0},
};
