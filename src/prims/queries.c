/* Operators that answer a question about a tensor's metadata with a Python value. */
#include <string.h>

#include "base/error.h"
#include "dispatch/operator.h"
#include "prims/image.h"
#include "tensor/wrapper.h"

static const wk_geometry *geometry_of(const wk_args *args) { return &args->at[0].tensor->geo; }

enum { SIZES, STRIDES };

/* All the sizes or strides, or the one of the given dimension. */
static wk_box per_dimension(const wk_args *args) {
  const wk_geometry *geo = geometry_of(args);
  const int64_t *values = args->tag == SIZES ? geo->sizes : geo->strides;
  if (args->count == 1) return wk_box_ints(geo->rank, values);
  if (geo->rank == 0) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the tensor has no dimensions");
  int dim;
  return wk_wrap_dim(args->at[1].integer, geo->rank, &dim) ? wk_box_int(values[dim]) : WK_INVALID;
}

static wk_box length(const wk_args *args) {
  const wk_geometry *geo = geometry_of(args);
  if (geo->rank == 0) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a 0-d tensor has no length");
  return wk_box_int(geo->sizes[0]);
}

static wk_box rank(const wk_args *args) { return wk_box_int(geometry_of(args)->rank); }

static wk_box numel(const wk_args *args) {
  return wk_box_int(wk_geometry_numel(geometry_of(args)));
}

static wk_box storage_offset(const wk_args *args) { return wk_box_int(geometry_of(args)->offset); }

static wk_box dtype(const wk_args *args) { return wk_box_int(geometry_of(args)->dtype); }

static wk_box element_size(const wk_args *args) {
  return wk_box_int(wk_dtype_size(geometry_of(args)->dtype));
}

/* The tag is a set of dtypes. */
static wk_box has_dtype_in(const wk_args *args) {
  return wk_box_bool(WK_DTYPE_BIT(geometry_of(args)->dtype) & (wk_dtype_set)args->tag);
}

/* No tensor has a pending sign, or is of another backend. The tag is the answer. */
static wk_box fixed_bool(const wk_args *args) { return wk_box_bool(args->tag); }

/* Only a wrapper can claim not to be strided and on the CPU. */
static wk_box layout(const wk_args *args) {
  const wk_wrapper *wrapper = args->at[0].tensor->wrapper;
  return wk_box_int(wrapper ? wrapper->layout : 0);
}

static const char *device_of(const wk_args *args) {
  const wk_wrapper *wrapper = args->at[0].tensor->wrapper;
  return wrapper && wrapper->device.kind == WK_BOX_STRING ? wrapper->device.string->text : "cpu";
}

static wk_box device(const wk_args *args) { return wk_box_text(device_of(args)); }

enum { CPU, CUDA };

static wk_box is_on(const wk_args *args) {
  const char *type = args->tag == CUDA ? "cuda" : "cpu";
  return wk_box_bool(strncmp(device_of(args), type, strlen(type)) == 0);
}

static wk_box requires_grad(const wk_args *args) {
  return wk_box_bool(wk_tensor_is_tracked(args->at[0].tensor));
}

static wk_box is_contiguous(const wk_args *args) {
  const wk_geometry *geo = geometry_of(args);
  int64_t format = args->count > 1 ? args->at[1].integer : WK_CONTIGUOUS_FORMAT;
  if (format == WK_CONTIGUOUS_FORMAT || format == WK_PRESERVE_FORMAT)
    return wk_box_bool(wk_geometry_is_contiguous(geo));
  return wk_box_bool(wk_format_is_channels_last(format, geo->rank) &&
                     wk_geometry_is_channels_last(geo));
}

static wk_box is_strides_like_format(const wk_args *args) {
  const wk_geometry *geo = geometry_of(args);
  return wk_box_bool(wk_format_is_channels_last(args->at[1].integer, geo->rank) &&
                     wk_image_suggests_channels_last(geo));
}

static wk_box is_dense(const wk_args *args) {
  return wk_box_bool(wk_geometry_is_dense(geometry_of(args)));
}

static wk_box is_same_size(const wk_args *args) {
  return wk_box_bool(wk_geometry_same_sizes(geometry_of(args), &args->at[1].tensor->geo));
}

static wk_box is_set_to(const wk_args *args) {
  const wk_tensor *self = args->at[0].tensor, *other = args->at[1].tensor;
  return wk_box_bool(self->storage == other->storage && wk_geometry_equal(&self->geo, &other->geo));
}

enum { METADATA = WK_OP_METADATA_ONLY };

const wk_primitive wk_queries_primitives[] = {
    {"aten::dim", rank, .facts = METADATA},
    {"aten::element_size", element_size, .facts = METADATA},
    {"aten::is_complex", has_dtype_in, WK_SET_COMPLEX, .facts = METADATA},
    {"aten::is_conj", fixed_bool, false, .facts = METADATA},
    {"aten::is_contiguous", is_contiguous, .facts = METADATA},
    {"aten::is_contiguous.memory_format", is_contiguous, .facts = METADATA},
    {"aten::is_floating_point", has_dtype_in, WK_SET_FLOATING, .facts = METADATA},
    {"aten::is_neg", fixed_bool, false, .facts = METADATA},
    {"aten::is_non_overlapping_and_dense", is_dense, .facts = METADATA},
    {"aten::is_same_size", is_same_size, .facts = METADATA},
    {"aten::is_set_to", is_set_to, .facts = METADATA},
    {"aten::is_signed", has_dtype_in, WK_SET_ALL & ~(WK_SET_BOOL | WK_DTYPE_BIT(WK_UINT8)),
     .facts = METADATA},
    {"aten::is_strides_like_format", is_strides_like_format, .facts = METADATA},
    {"aten::len.Tensor", length, .facts = METADATA},
    {"aten::numel", numel, .facts = METADATA},
    {"aten::size", per_dimension, SIZES, .facts = METADATA},
    {"aten::size.int", per_dimension, SIZES, .facts = METADATA},
    {"aten::storage_offset", storage_offset, .facts = METADATA},
    {"aten::stride", per_dimension, STRIDES, .facts = METADATA},
    {"aten::stride.int", per_dimension, STRIDES, .facts = METADATA},
    {"aten::sym_is_contiguous", is_contiguous, .facts = METADATA},
    {"aten::sym_numel", numel, .facts = METADATA},
    {"aten::sym_size", per_dimension, SIZES, .facts = METADATA},
    {"aten::sym_size.int", per_dimension, SIZES, .facts = METADATA},
    {"aten::sym_storage_offset", storage_offset, .facts = METADATA},
    {"aten::sym_stride", per_dimension, STRIDES, .facts = METADATA},
    {"aten::sym_stride.int", per_dimension, STRIDES, .facts = METADATA},
    {"prim::device", device, .facts = METADATA},
    {"prim::dtype", dtype, .facts = METADATA},
    {"prim::is_cpu", is_on, CPU, .facts = METADATA},
    {"prim::is_cuda", is_on, CUDA, .facts = METADATA},
    {"prim::is_meta", fixed_bool, false, .facts = METADATA},
    {"prim::is_mkldnn", fixed_bool, false, .facts = METADATA},
    {"prim::is_mps", fixed_bool, false, .facts = METADATA},
    {"prim::is_nested", fixed_bool, false, .facts = METADATA},
    {"prim::is_sparse", fixed_bool, false, .facts = METADATA},
    {"prim::is_sparse_csr", fixed_bool, false, .facts = METADATA},
    {"prim::is_xla", fixed_bool, false, .facts = METADATA},
    {"prim::is_xpu", fixed_bool, false, .facts = METADATA},
    {"aten::is_inference", fixed_bool, false, .facts = METADATA},
    {"aten::is_pinned", fixed_bool, false, .facts = METADATA},
    {"prim::itemsize", element_size, .facts = METADATA},
    {"prim::layout", layout, .facts = METADATA},
    {"prim::requires_grad", requires_grad, .facts = METADATA},
    {0},
};
