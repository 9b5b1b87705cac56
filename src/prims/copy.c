/* Copies, casts and fills, and the operators that allocate. */
#include "prims/copy.h"

#include "base/error.h"
#include "dispatch/operator.h"
#include "prims/formula.h"
#include "tensor/number.h"

static wk_tensor *store(wk_tensor *target, wk_box source) {
  if (!target || !wk_box_ok(source)) return NULL;
  wk_formula f = {0};
  wk_formula_operand(&f, source, target->geo.dtype);
  return wk_formula_store(&f, target);
}

wk_tensor *wk_tensor_copy(wk_tensor *target, wk_tensor *source) {
  if (!target || !source) return NULL;
  if (target->storage == source->storage && wk_geometry_equal(&target->geo, &source->geo))
    return target;
  if (wk_tensor_numel(target) > 0 && wk_geometry_is_broadcast(&target->geo))
    return wk_fail_null(WK_ERR_ARGUMENT,
                        "cannot write to a tensor of sizes %s and strides %s, since several of its "
                        "elements share one place in memory",
                        wk_sizes_text(&target->geo).text,
                        wk_ints_text(target->geo.rank, target->geo.strides).text);
  if (wk_tensors_may_overlap(target, source)) source = wk_tensor_clone(source);
  return store(target, wk_box_tensor(source));
}

/* A fill may have a broadcast target, in which each element is written once. */
wk_tensor *wk_tensor_fill(wk_tensor *target, wk_box value) {
  if (!target || !wk_geometry_is_broadcast(&target->geo)) return store(target, value);
  wk_geometry distinct = target->geo;
  for (int d = 0; d < distinct.rank; d++)
    if (distinct.strides[d] == 0) distinct.sizes[d] = wk_min(distinct.sizes[d], 1);
  return store(wk_tensor_view(target, &distinct), value) ? target : NULL;
}

wk_tensor *wk_tensor_clone(wk_tensor *tensor) {
  if (!tensor) return NULL;
  const wk_geometry *geo = &tensor->geo;
  return store(wk_tensor_empty(geo->dtype, geo->rank, geo->sizes), wk_box_tensor(tensor));
}

wk_tensor *wk_tensor_cast(wk_tensor *tensor, wk_dtype dtype) {
  if (!tensor || tensor->geo.dtype == dtype) return tensor;
  return store(wk_tensor_empty_like(tensor, dtype), wk_box_tensor(tensor));
}

wk_tensor *wk_tensor_contiguous(wk_tensor *tensor) {
  return !tensor || wk_geometry_is_contiguous(&tensor->geo) ? tensor : wk_tensor_clone(tensor);
}

wk_tensor *wk_tensor_channels_last(wk_tensor *tensor) {
  if (!tensor || wk_geometry_is_channels_last(&tensor->geo)) return tensor;
  wk_geometry geo = tensor->geo;
  wk_geometry_lay_out_channels_last(&geo);
  return store(wk_tensor_empty_strided(&geo), wk_box_tensor(tensor));
}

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
  return wk_box_tensor(store(empty_like_arguments(args), args->at[0]));
}

static wk_box clone_tensor(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  return wk_box_tensor(
      store(empty_like_in_format(self, self->geo.dtype, args->at[1]), args->at[0]));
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
  return wk_box_tensor(
      store(empty_in_format(geo->dtype, geo->rank, geo->sizes, format), args->at[0]));
}

const wk_primitive wk_copy_primitives[] = {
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
