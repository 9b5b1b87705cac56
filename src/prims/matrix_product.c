/* The primitive under every operator of ops/matmul.py, and the grouped product. */
#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/operator.h"
#include "prims/matmul.h"
#include "prims/rows.h"

static bool check_operands(const wk_geometry *input, const wk_geometry *weight,
                           const wk_tensor *bias) {
  if (input->rank < 2 || weight->rank < 2 || column_count(input) != row_count(weight))
    return wk_fail(WK_ERR_ARGUMENT, "matrices of sizes %s and %s cannot be multiplied",
                   wk_sizes_text(input).text, wk_sizes_text(weight).text);
  wk_dtype other = bias && weight->dtype == input->dtype ? bias->geo.dtype : weight->dtype;
  if (other != input->dtype)
    return wk_fail(WK_ERR_ARGUMENT, "the operands must have one dtype, not %s and %s",
                   wk_dtype_name(input->dtype), wk_dtype_name(other));
  if (bias && (bias->geo.rank != 1 || bias->geo.sizes[0] != column_count(weight)))
    return wk_fail(WK_ERR_ARGUMENT, "a bias of sizes %s does not fit a weight of sizes %s",
                   wk_sizes_text(&bias->geo).text, wk_sizes_text(weight).text);
  return wk_dtype_check(input->dtype, WK_SET_ALL & ~WK_SET_BOOL);
}

static wk_dtype compute_dtype(wk_dtype dtype) {
  if (wk_dtype_is_exact(dtype)) return WK_INT64;
  return wk_dtype_is_complex(dtype) ? WK_COMPLEX128 : wk_dtype_widened(dtype);
}

static wk_tensor *empty_result(const wk_geometry *input, const wk_geometry *weight) {
  wk_geometry result = *input, other = *weight;
  result.rank -= 2;
  other.rank -= 2;
  if (!wk_geometry_broadcast(&result, &other)) return NULL;
  result.sizes[result.rank] = row_count(input);
  result.sizes[result.rank + 1] = column_count(weight);
  return wk_tensor_empty(compute_dtype(input->dtype), result.rank + 2, result.sizes);
}

static bool is_one_matrix(const wk_geometry *geo) {
  for (int d = 0; d < geo->rank - 2; d++)
    if (geo->sizes[d] != 1 && geo->strides[d] != 0) return false;
  return true;
}

static wk_tensor *first_matrix(wk_tensor *tensor) {
  if (tensor->geo.rank == 2) return tensor;
  wk_geometry first = matrix_geometry(&tensor->geo);
  return wk_tensor_view(tensor, &first);
}

static wk_tensor *with_batches_of(wk_tensor *tensor, const wk_geometry *result) {
  if (!tensor) return NULL;
  wk_geometry wanted = *result;
  wanted.sizes[wanted.rank - 2] = row_count(&tensor->geo);
  wanted.sizes[wanted.rank - 1] = column_count(&tensor->geo);
  return wk_tensor_expand(tensor, wanted.rank, wanted.sizes);
}

/* input * weight + bias, for operands of rank 2 or more whose batch dimensions broadcast. */
static wk_box matrix_product(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *weight = args->at[1].tensor,
            *bias = wk_unbox_tensor(args->at[2]);
  if (!check_operands(&input->geo, &weight->geo, bias)) return WK_INVALID;
  wk_dtype dtype = input->geo.dtype, computed = compute_dtype(dtype);
  wk_tensor *result = empty_result(&input->geo, &weight->geo), *output = result;
  if (!result || wk_tensor_numel(result) == 0) return wk_box_tensor(wk_tensor_cast(result, dtype));

  /* One weight for all batches makes one tall product, whose packing serves every batch size. */
  bool shares_weight = is_one_matrix(&weight->geo);
  if (shares_weight) weight = first_matrix(weight);
  if (!wk_dtype_is_floating(dtype)) weight = wk_tensor_cast(weight, computed);
  if (bias) bias = wk_tensor_contiguous(wk_tensor_cast(bias, computed));
  input = with_batches_of(wk_tensor_cast(input, computed), &result->geo);
  if (shares_weight) {
    input = wk_tensor_stack_rows(input);
    output = wk_tensor_stack_rows(output);
  } else {
    weight = with_batches_of(weight, &result->geo);
  }
  wk_activation none = {WK_ACTIVATION_NONE};
  if (!wk_launch(&wk_matmul_kernel, &none, sizeof none, 1,
                 WK_OPERANDS(output, input, weight, bias, NULL)))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(result, dtype));
}

static bool groups_rows(const wk_geometry *input, const wk_geometry *weight,
                        const wk_geometry *ends) {
  return input->rank == 2 && weight->rank == 3 && ends->rank == 1 &&
         ends->sizes[0] == weight->sizes[0] && wk_dtype_is_exact(ends->dtype) &&
         wk_dtype_is_floating(input->dtype) && wk_geometry_numel(weight) > 0 &&
         column_count(weight) > 1;
}

/* (input, mat2, offs, bias, out_dtype) */
static wk_box grouped_mm(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *weight = args->at[1].tensor,
            *ends = wk_unbox_tensor(args->at[2]);
  wk_dtype dtype = input->geo.dtype, computed = compute_dtype(dtype);
  if (!ends || !groups_rows(&input->geo, &weight->geo, &ends->geo) ||
      !wk_box_is_none(args->at[3]) || !wk_box_is_none(args->at[4]))
    return wk_op_decompose(args->op, args->at, args->count);
  if (!check_operands(&input->geo, &weight->geo, NULL)) return WK_INVALID;

  int64_t sizes[] = {row_count(&input->geo), column_count(&weight->geo)};
  wk_tensor *result = wk_tensor_empty(computed, WK_COUNT(sizes), sizes);
  input = wk_tensor_contiguous(wk_tensor_cast(input, computed));
  ends = wk_tensor_contiguous(wk_tensor_cast(ends, WK_INT64));
  wk_activation none = {WK_ACTIVATION_NONE};
  if (!wk_launch(&wk_grouped_matmul_kernel, &none, sizeof none, 1,
                 WK_OPERANDS(result, input, weight, ends)))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(result, dtype));
}

const wk_primitive wk_matrix_product_primitives[] = {
    {"aten::_grouped_mm", grouped_mm},
    {"wick::matrix_product(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor",
     matrix_product},
    {0},
};
