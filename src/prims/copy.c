/* Each is a vector program of one load or one constant. */
#include "prims/copy.h"

#include "base/error.h"
#include "prims/formula.h"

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
