/* layer_norm, rms_norm and group_norm. Their scripts take float64 and complex tensors, and rely on
 * the checks that are made here. */
#include "prims/normalize.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "prims/rows.h"

/* An optional weight or bias. It may be float32 beside a narrower input. */
static bool check_parameter(const char *name, const wk_tensor *parameter, wk_dtype input, int rank,
                            const int64_t *sizes) {
  if (!parameter) return true;
  wk_dtype dtype = parameter->geo.dtype;
  if (dtype != input && dtype != wk_dtype_widened(input))
    return wk_fail(WK_ERR_ARGUMENT, "expected %s to have the input's dtype %s, but got %s", name,
                   wk_dtype_name(input), wk_dtype_name(dtype));
  if (wk_geometry_has_sizes(&parameter->geo, rank, sizes)) return true;
  return wk_fail(WK_ERR_ARGUMENT, "expected %s of shape %s, but got %s", name,
                 wk_ints_text(rank, sizes).text, wk_sizes_text(&parameter->geo).text);
}

static bool ends_with(const wk_geometry *geo, int count, const int64_t *sizes) {
  return count <= geo->rank &&
         memcmp(geo->sizes + geo->rank - count, sizes, (size_t)count * sizeof *sizes) == 0;
}

/* Returns how many dimensions `normalized_shape` has, or 0 on failure. */
static int read_normalized_shape(wk_box box, const wk_geometry *input, int64_t *shape) {
  int count = wk_unbox_ints(box, shape);
  if (count > 0 && ends_with(input, count, shape)) return count;
  if (count >= 0)
    wk_fail(WK_ERR_ARGUMENT, "normalized_shape %s must be the last one or more sizes of input %s",
            wk_ints_text(count, shape).text, wk_sizes_text(input).text);
  return 0;
}

/* The tensor in float32, with its last `count` dimensions merged into rows. Passes NULL through. */
static wk_tensor *merged_rows(wk_tensor *tensor, int count) {
  if (count == 1) return wk_tensor_rows(wk_tensor_cast(tensor, WK_FLOAT32));
  tensor = wk_tensor_contiguous(wk_tensor_cast(tensor, WK_FLOAT32));
  if (!tensor) return NULL;
  wk_geometry geo = tensor->geo;
  geo.rank -= count - 1;
  for (int d = geo.rank; d < tensor->geo.rank; d++) geo.sizes[geo.rank - 1] *= geo.sizes[d];
  geo.strides[geo.rank - 1] = 1;
  return wk_tensor_view(tensor, &geo);
}

static wk_box normalize_rows(wk_tensor *input, int count, wk_tensor *weight, wk_tensor *bias,
                             wk_row_norm_params params) {
  const wk_geometry *geo = &input->geo;
  if (wk_geometry_numel(geo) == 0) return wk_box_tensor(wk_tensor_clone(input));
  wk_tensor *result = wk_tensor_empty(WK_FLOAT32, geo->rank, geo->sizes);
  if (!wk_launch(&wk_row_norm_kernel, &params, sizeof params, 1,
                 WK_OPERANDS(merged_rows(result, count), merged_rows(input, count),
                             merged_rows(weight, count), merged_rows(bias, count))))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(result, geo->dtype));
}

/* (input, normalized_shape, weight, bias, eps, cudnn_enable) */
static wk_box layer_norm(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_tensor *weight = wk_unbox_tensor(args->at[2]), *bias = wk_unbox_tensor(args->at[3]);
  wk_dtype dtype = input->geo.dtype;
  int64_t shape[WK_MAX_RANK];
  int count = read_normalized_shape(args->at[1], &input->geo, shape);
  if (!count || !wk_dtype_check(dtype, WK_SET_FLOATING) ||
      !check_parameter("weight", weight, dtype, count, shape) ||
      !check_parameter("bias", bias, dtype, count, shape))
    return WK_INVALID;
  if (dtype == WK_FLOAT64) return wk_op_decompose(args->op, args->at, args->count);
  wk_row_norm_params params = {.epsilon = (float)args->at[4].real, .centered = true};
  return normalize_rows(input, count, weight, bias, params);
}

/* (input, normalized_shape, weight, eps). This weight may have any dtype. */
static wk_box rms_norm(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *weight = wk_unbox_tensor(args->at[2]);
  int64_t shape[WK_MAX_RANK];
  int count = read_normalized_shape(args->at[1], &input->geo, shape);
  if (!count || !wk_dtype_check(input->geo.dtype, WK_SET_FLOATING | WK_SET_COMPLEX) ||
      (weight && !check_parameter("weight", weight, weight->geo.dtype, count, shape)))
    return WK_INVALID;
  if (wk_dtype_widened(input->geo.dtype) != WK_FLOAT32)
    return wk_op_decompose(args->op, args->at, args->count);
  float epsilon = wk_box_is_none(args->at[3]) ? FLT_EPSILON : (float)args->at[3].real;
  return normalize_rows(input, count, weight, NULL, (wk_row_norm_params){.epsilon = epsilon});
}

/* (input, num_groups, weight, bias, eps, cudnn_enabled) */
static wk_box group_norm(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_tensor *weight = wk_unbox_tensor(args->at[2]), *bias = wk_unbox_tensor(args->at[3]);
  const wk_geometry *geo = &input->geo;
  wk_group_norm_params params = {.groups = args->at[1].integer, .epsilon = args->at[4].real};
  if (geo->rank < 2 || params.groups <= 0 || geo->sizes[1] % params.groups != 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT,
                       "expected the channels of input %s to be divisible into %" PRId64 " groups",
                       wk_sizes_text(geo).text, params.groups);
  for (int d = 1; d < geo->rank; d++)
    if (geo->sizes[d] == 0)
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "only the batch of input %s may be empty",
                         wk_sizes_text(geo).text);
  if (!wk_dtype_check(geo->dtype, WK_SET_FLOATING) ||
      !check_parameter("weight", weight, geo->dtype, 1, &geo->sizes[1]) ||
      !check_parameter("bias", bias, geo->dtype, 1, &geo->sizes[1]))
    return WK_INVALID;
  if (geo->dtype == WK_FLOAT64) return wk_op_decompose(args->op, args->at, args->count);

  bool channels_last = wk_geometry_is_channels_last(geo);
  wk_tensor *source = wk_tensor_cast(input, WK_FLOAT32);
  source = channels_last ? wk_tensor_channels_last(source) : wk_tensor_contiguous(source);
  wk_tensor *result = wk_tensor_empty_like(source, WK_FLOAT32);
  if (!wk_launch(&wk_group_norm_kernel, &params, sizeof params, 1,
                 WK_OPERANDS(result, source, merged_rows(weight, 1), merged_rows(bias, 1))))
    return WK_INVALID;
  result = wk_tensor_cast(result, geo->dtype);
  /* PyTorch has a channels-last format for images and volumes only. */
  return wk_box_tensor(geo->rank == 4 || geo->rank == 5 ? result : wk_tensor_contiguous(result));
}

const wk_primitive wk_normalize_primitives[] = {
    {"aten::layer_norm", layer_norm},
    {"aten::rms_norm", rms_norm},
    {"aten::group_norm", group_norm},
    {0},
};
