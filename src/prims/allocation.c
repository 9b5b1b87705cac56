/* The operators that allocate a tensor in a given dtype and memory format, and that fill one. */
#include "base/error.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "tensor/number.h"

static bool check_strided(wk_box layout) {
  return wk_box_is_none(layout) || layout.integer == 0 ||
         wk_fail(WK_ERR_UNSUPPORTED, "only strided tensors are supported, not layout %lld",
                 (long long)layout.integer);
}

static wk_tensor *empty_in_format(wk_dtype dtype, int rank, const int64_t *sizes, int64_t format) {
  if (format == WK_CONTIGUOUS_FORMAT) return wk_tensor_empty(dtype, rank, sizes);
  if (format != WK_CHANNELS_LAST && format != WK_CHANNELS_LAST_3D)
    return wk_fail_null(WK_ERR_ARGUMENT, "memory format %lld does not name a layout",
                        (long long)format);
  int needed = format == WK_CHANNELS_LAST ? 4 : 5;
  if (rank != needed)
    return wk_fail_null(WK_ERR_ARGUMENT, "this channels-last format needs %d dimensions, not %d",
                        needed, rank);
  wk_geometry geo;
  if (!wk_geometry_init(&geo, dtype, rank, sizes)) return NULL;
  wk_geometry_lay_out_channels_last(&geo);
  return wk_tensor_empty_strided(&geo);
}

static wk_tensor *empty_like_in_format(wk_tensor *like, wk_dtype dtype, wk_box format) {
  if (wk_box_is_none(format) || format.integer == WK_PRESERVE_FORMAT)
    return wk_tensor_empty_like(like, dtype);
  return empty_in_format(dtype, like->geo.rank, like->geo.sizes, format.integer);
}

/* (size, dtype, layout, device, pin_memory, memory_format). Every device is the CPU. */
static wk_box empty(const wk_args *args) {
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(args->at[0], sizes);
  wk_dtype dtype = WK_FLOAT32;
  if (rank < 0 || !wk_unbox_dtype(args->at[1], &dtype) || !check_strided(args->at[2]))
    return WK_INVALID;
  int64_t format = wk_box_is_none(args->at[5]) ? WK_CONTIGUOUS_FORMAT : args->at[5].integer;
  return wk_box_tensor(empty_in_format(dtype, rank, sizes, format));
}

/* (tensors, size, dtype, memory_format): room for a result that is made of those tensors. They
 * are there for their subclasses, whose hooks can then give it their class. */
static wk_box empty_among(const wk_args *args) {
  const wk_box *at = args->at;
  return empty(&(wk_args){WK_BOXES(at[1], at[2], WK_NONE, WK_NONE, WK_NONE, at[3])});
}

/* (size, stride, dtype, layout, device, pin_memory) */
static wk_box empty_strided(const wk_args *args) {
  wk_geometry geo = {WK_FLOAT32};
  geo.rank = wk_unbox_ints(args->at[0], geo.sizes);
  int strides = wk_unbox_ints(args->at[1], geo.strides);
  if (geo.rank < 0 || strides < 0 || !wk_unbox_dtype(args->at[2], &geo.dtype) ||
      !check_strided(args->at[3]))
    return WK_INVALID;
  if (strides != geo.rank)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "got %d sizes but %d strides", geo.rank, strides);
  return wk_box_tensor(wk_tensor_empty_strided(&geo));
}

/* (self, dtype, layout, device, ..., memory_format) */
static wk_tensor *empty_like_arguments(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  wk_dtype dtype = self->geo.dtype;
  if (!wk_unbox_dtype(args->at[1], &dtype) || !check_strided(args->at[2])) return NULL;
  return empty_like_in_format(self, dtype, args->at[args->count - 1]);
}

static wk_box empty_like(const wk_args *args) { return wk_box_tensor(empty_like_arguments(args)); }

static wk_box to_copy(const wk_args *args) {
  return wk_box_tensor(wk_tensor_copy(empty_like_arguments(args), args->at[0].tensor));
}

static wk_box clone_tensor(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  return wk_box_tensor(
      wk_tensor_copy(empty_like_in_format(self, self->geo.dtype, args->at[1]), self));
}

static wk_box copy_in_place(const wk_args *args) {
  return wk_box_tensor(wk_tensor_copy(args->at[0].tensor, args->at[1].tensor));
}

static wk_box fill_with_number(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  /* PyTorch lets a lone float16 overflow to infinity, and the masks of half models rely on it. */
  wk_dtype range = wk_tensor_numel(self) == 1 ? wk_dtype_widened(self->geo.dtype) : self->geo.dtype;
  if (!wk_number_check_fits(args->at[1], range)) return WK_INVALID;
  return wk_box_tensor(wk_tensor_fill(self, args->at[1]));
}

static wk_box fill_with_tensor(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor, *value = args->at[1].tensor;
  if (value->geo.rank != 0)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the value must have no dimensions, but has sizes %s",
                       wk_sizes_text(&value->geo).text);
  if (wk_tensors_may_overlap(self, value)) value = wk_tensor_clone(value);
  return wk_box_tensor(wk_tensor_fill(self, wk_box_tensor(value)));
}

static wk_box contiguous(const wk_args *args) {
  const wk_geometry *geo = &args->at[0].tensor->geo;
  int64_t format = args->at[1].integer;
  if (wk_format_is_channels_last(format, geo->rank)
          ? wk_geometry_is_channels_last(geo)
          : (format == WK_CONTIGUOUS_FORMAT || format == WK_PRESERVE_FORMAT) &&
                wk_geometry_is_contiguous(geo))
    return args->at[0];
  return wk_box_tensor(wk_tensor_copy(empty_in_format(geo->dtype, geo->rank, geo->sizes, format),
                                      args->at[0].tensor));
}

const wk_primitive wk_allocation_primitives[] = {
    {"aten::_to_copy", to_copy},
    {"aten::clone", clone_tensor},
    {"aten::contiguous", contiguous},
    {"aten::copy_", copy_in_place},
    {"aten::empty.memory_format", empty},
    {"aten::empty_like", empty_like, .facts = WK_OP_NO_GRADIENT},
    {"aten::empty_strided", empty_strided},
    {"aten::fill_.Scalar", fill_with_number},
    {"aten::fill_.Tensor", fill_with_tensor},
    {"wick::empty_among(Tensor[] tensors, int[] size, ScalarType dtype, "
     "MemoryFormat? memory_format=None) -> Tensor",
     empty_among, .facts = WK_OP_NO_GRADIENT},
    {0},
};
