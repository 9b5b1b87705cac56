#include "autograd/sum.h"

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "tensor/wrapper.h"

static wk_box box(wk_tensor *tensor) { return wk_box_tensor(tensor); }
static wk_box sizes_of(const wk_geometry *geo) { return wk_box_ints(geo->rank, geo->sizes); }

void wk_sum_free(wk_sum *sum) {
  wk_release(sum->tensor);
  *sum = (wk_sum){0};
}

static bool replace(wk_sum *sum, wk_box tensor, bool owned) {
  if (!wk_box_ok(tensor)) return false;
  wk_retain(tensor.tensor);
  wk_sum_free(sum);
  *sum = (wk_sum){tensor.tensor, owned};
  return true;
}

/* Another window on a tensor's storage. A wrapper's class must make it. */
static wk_box restride(wk_tensor *tensor, const wk_geometry *geo) {
  if (!tensor || !tensor->wrapper) return box(wk_tensor_view(tensor, geo));
  wk_box same_dtype = box(tensor);
  if (tensor->geo.dtype != geo->dtype) {
    wk_geometry flat = {tensor->geo.dtype, 1, 0, {wk_geometry_span(&tensor->geo)}, {1}};
    same_dtype = WK_CALL("aten::view.dtype", restride(tensor, &flat), wk_box_int(geo->dtype));
  }
  return WK_CALL("aten::as_strided", same_dtype, sizes_of(geo),
                 wk_box_ints(geo->rank, geo->strides), wk_box_int(geo->offset));
}

/* In the class of `like`, and uninitialised unless `zeroed`. The gaps of a strided result are part
 * of the buffer. */
static wk_box buffer_for(const wk_geometry *whole, wk_tensor *like, bool zeroed) {
  wk_geometry geo = *whole;
  geo.offset = 0;
  int64_t length = wk_geometry_span(whole);
  wk_box flat = like->wrapper
                    ? WK_CALL("aten::new_empty", box(like), WK_INTS(length), wk_box_int(geo.dtype))
                    : box(wk_tensor_empty(geo.dtype, WK_SHAPE(length)));
  if (zeroed) flat = WK_CALL("aten::fill_.Scalar", flat, wk_box_int(0));
  return restride(wk_unbox_tensor(flat), &geo);
}

/* `like` gives the class of a sum that is still empty. */
static bool own(wk_sum *sum, const wk_geometry *whole, wk_tensor *like) {
  if (sum->owned) return true;
  if (!sum->tensor) return replace(sum, buffer_for(whole, like, true), true);
  wk_box buffer = buffer_for(whole, sum->tensor, !wk_geometry_is_dense(whole));
  return replace(sum, WK_CALL("aten::copy_", buffer, box(sum->tensor)), true);
}

/* The window, on the buffer of an owned sum. It may have another dtype, as view_as_real gives. */
static wk_geometry on_buffer(const wk_geometry *whole, const wk_geometry *window) {
  wk_geometry moved = *window;
  moved.offset -= whole->offset * wk_dtype_size(whole->dtype) / wk_dtype_size(window->dtype);
  return moved;
}

static wk_box part(const wk_sum *sum, const wk_geometry *whole, const wk_geometry *window) {
  wk_geometry moved = on_buffer(whole, window);
  return restride(sum->tensor, &moved);
}

static bool add_whole(wk_sum *sum, wk_box gradient) {
  return replace(
      sum, sum->tensor ? WK_CALL("aten::add.Tensor", box(sum->tensor), gradient) : gradient, false);
}

/* Windows such as those of `unfold` repeat elements, so they are added by position. */
static bool add_overlapping(const wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                            wk_box gradient) {
  wk_geometry moved = on_buffer(whole, window);
  int64_t length = moved.offset + wk_geometry_span(&moved);
  wk_box flat = restride(sum->tensor, &(wk_geometry){moved.dtype, 1, 0, {length}, {1}});
  moved.dtype = WK_INT64;
  wk_box positions =
      box(wk_tensor_view(wk_unbox_tensor(WK_CALL("aten::arange", wk_box_int(length))), &moved));
  return wk_box_ok(
      WK_CALL("aten::index_put_", flat, wk_box_list(&positions, 1), gradient, wk_box_bool(true)));
}

/* Gives a gradient the dtype and sizes of the window, less the dimensions that it repeats. */
static wk_box fit(wk_tensor *gradient, wk_geometry *window) {
  wk_box fitted = box(gradient);
  wk_geometry full = gradient->geo;
  if (!wk_geometry_same_sizes(&full, window)) {
    if (!wk_geometry_broadcast(&full, window)) return WK_INVALID;
    fitted = WK_CALL("aten::expand", fitted, sizes_of(&full));
  }
  for (int d = 0; d < window->rank; d++)
    if (window->strides[d] == 0) window->sizes[d] = 1;
  if (!wk_geometry_same_sizes(&full, window))
    fitted = WK_CALL("aten::sum_to_size", fitted, sizes_of(window));
  if (wk_dtype_is_complex(full.dtype) && !wk_dtype_is_complex(window->dtype))
    fitted = WK_CALL("aten::real", fitted);
  if (!wk_box_ok(fitted) || fitted.tensor->geo.dtype == window->dtype) return fitted;
  return WK_CALL("aten::_to_copy", fitted, wk_box_int(window->dtype));
}

/* Between two dense windows on the same elements: into the order of memory, and out of it. */
static wk_box rearrange(wk_box gradient, const wk_geometry *from, const wk_geometry *to) {
  int order[WK_MAX_RANK];
  int64_t dims[WK_MAX_RANK], sizes[WK_MAX_RANK];
  if (!wk_geometry_is_contiguous(from)) {
    wk_geometry_order(from, order);
    for (int d = 0; d < from->rank; d++) dims[d] = order[d];
    gradient = WK_CALL("aten::permute", gradient, wk_box_ints(from->rank, dims));
  }
  if (wk_geometry_is_contiguous(to)) return WK_CALL("aten::reshape", gradient, sizes_of(to));
  wk_geometry_order(to, order);
  for (int d = 0; d < to->rank; d++) {
    sizes[d] = to->sizes[order[d]];
    dims[order[d]] = d;
  }
  gradient = WK_CALL("aten::reshape", gradient, wk_box_ints(to->rank, sizes));
  return WK_CALL("aten::permute", gradient, wk_box_ints(to->rank, dims));
}

static bool add_part(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                     wk_box gradient) {
  if (!own(sum, whole, gradient.tensor)) return false;
  if (wk_geometry_may_overlap_itself(window)) return add_overlapping(sum, whole, window, gradient);
  return wk_box_ok(WK_CALL("aten::add_.Tensor", part(sum, whole, window), gradient));
}

bool wk_sum_add(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                wk_tensor *gradient) {
  if (wk_geometry_numel(window) == 0) return true;
  wk_geometry distinct = *window;
  wk_box fitted = fit(gradient, &distinct);
  if (!wk_box_ok(fitted)) return false;
  if (wk_geometry_equal(whole, &distinct)) return add_whole(sum, fitted);

  if (wk_geometry_same_elements(whole, &distinct))
    return add_whole(sum, rearrange(fitted, &distinct, whole));
  if (!sum->tensor || wk_tensors_same_class(sum->tensor, fitted.tensor))
    return add_part(sum, whole, &distinct, fitted);

  /* A buffer cannot change its class, but a new sum can have another. */
  wk_sum apart = {0};
  bool ok = add_part(&apart, whole, &distinct, fitted) && add_whole(sum, box(apart.tensor));
  wk_sum_free(&apart);
  return ok;
}

wk_tensor *wk_sum_take(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                       bool clear) {
  wk_box place = own(sum, whole, NULL) ? part(sum, whole, window) : WK_INVALID;
  wk_box taken = WK_CALL("aten::clone", place);
  if (clear) WK_CALL("aten::fill_.Scalar", place, wk_box_int(0));
  return wk_failed() ? NULL : taken.tensor;
}

bool wk_sum_move(wk_sum *sum, const wk_geometry *whole, wk_sum *from) {
  bool ok = sum->tensor ? wk_sum_add(sum, whole, whole, from->tensor)
                        : replace(sum, box(from->tensor), from->owned);
  wk_sum_free(from);
  return ok;
}
