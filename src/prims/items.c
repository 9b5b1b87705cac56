/* A tensor's elements as Python numbers. Each operator observes the tensor, and marks its results
 * as varying. */
#include <math.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "tensor/number.h"

/* As Python's bool(), int(), float() or complex() would convert it. */
static wk_box convert_number(wk_box number, wk_box_kind kind) {
  double real = wk_unbox_real(number);
  double imaginary = number.kind == WK_BOX_COMPLEX ? number.parts[1] : 0;
  if (kind == number.kind) return number;
  if (kind == WK_BOX_BOOL) return wk_box_bool(real != 0 || imaginary != 0);
  if (kind == WK_BOX_COMPLEX) return wk_box_complex(real, imaginary);
  if (imaginary != 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot convert a complex number to %s",
                       wk_box_kind_name(kind));
  if (kind == WK_BOX_FLOAT) return wk_box_float(real);
  if (isnan(real) || real < -0x1p63 || real >= 0x1p63)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot convert %g to int", real);
  return wk_box_int((int64_t)real);
}

/* The tag is the kind of number to convert to, or 0 for the dtype's own. */
static wk_box item(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  if (wk_tensor_numel(self) != 1)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected one element, but the tensor has sizes %s",
                       wk_sizes_text(&self->geo).text);
  const void *element = wk_tensor_observe(self);
  if (!element) return WK_INVALID;
  wk_box number = wk_element_load(self->geo.dtype, element);
  if (args->tag) number = convert_number(number, (wk_box_kind)args->tag);
  /* A plan may build in what never changes, such as a quantized layer's scale. */
  number.varying = !wk_storage_is_constant(self->storage);
  return number;
}

/* The elements from `at` on that the dimensions from `dim` on reach, as nested lists. */
static wk_box nested_lists(const wk_geometry *geo, int dim, const char *at, wk_box_kind kind) {
  if (dim == geo->rank) {
    wk_box number = convert_number(wk_element_load(geo->dtype, at), kind);
    number.varying = true;
    return number;
  }
  int64_t step = wk_geometry_numel(geo) > 0 ? geo->strides[dim] * wk_dtype_size(geo->dtype) : 0;
  wk_box list = wk_box_list(NULL, 0);
  for (int64_t i = 0; i < geo->sizes[dim] && wk_box_ok(list); i++)
    if (!wk_list_append(list.list, nested_lists(geo, dim + 1, at + i * step, kind)))
      return WK_INVALID;
  return list;
}

static wk_box read_lists(wk_tensor *tensor, int64_t depth, wk_box_kind kind) {
  if (depth != tensor->geo.rank)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected %lld dimensions, but the tensor has sizes %s",
                       (long long)depth, wk_sizes_text(&tensor->geo).text);
  const char *first = wk_tensor_observe(tensor);
  return first ? nested_lists(&tensor->geo, 0, first, kind) : WK_INVALID;
}

static wk_box to_int_list(const wk_args *args) {
  return read_lists(args->at[0].tensor, 1, WK_BOX_INT);
}

/* TorchScript's (tensor, depth, kind), where the last two come from the result's annotation. */
static wk_box to_list(const wk_args *args) {
  static const wk_box_kind kinds[] = {WK_BOX_INT, WK_BOX_FLOAT, WK_BOX_BOOL, WK_BOX_COMPLEX};
  const wk_box *at = args->at;
  if (args->count != 3 || at[0].kind != WK_BOX_TENSOR || at[1].kind != WK_BOX_INT ||
      at[2].kind != WK_BOX_INT || at[2].integer < 0 || at[2].integer >= WK_COUNT(kinds))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected a tensor, a depth and a kind from 0 to 3");
  return read_lists(at[0].tensor, at[1].integer, kinds[at[2].integer]);
}

const wk_primitive wk_item_primitives[] = {
    {"aten::Bool.Tensor", item, WK_BOX_BOOL},
    {"aten::ComplexImplicit", item, WK_BOX_COMPLEX},
    {"aten::Float.Tensor", item, WK_BOX_FLOAT},
    {"aten::FloatImplicit", item, WK_BOX_FLOAT},
    {"aten::Int.Tensor", item, WK_BOX_INT},
    {"aten::IntImplicit", item, WK_BOX_INT},
    {"aten::ScalarImplicit", item},
    {"aten::_local_scalar_dense", item},
    {"aten::_tensor_to_list", to_int_list},
    {"aten::is_nonzero", item, WK_BOX_BOOL},
    {"aten::item", item},
    {"prim::tolist", to_list},
    {0},
};
