#include "autograd/sum.h"

#include "base/error.h"
#include "dispatch/dispatch.h"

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

/* Uninitialised unless `zeroed`. The gaps of a strided result are part of the buffer. */
static wk_box buffer_for(const wk_geometry *whole, bool zeroed) {
  wk_geometry geo = *whole;
  geo.offset = 0;
  wk_box flat = box(wk_tensor_empty(whole->dtype, WK_SHAPE(wk_geometry_span(whole))));
  if (zeroed) flat = WK_CALL("aten::fill_.Scalar", flat, wk_box_int(0));
  return box(wk_tensor_view(wk_unbox_tensor(flat), &geo));
}

static bool own(wk_sum *sum, const wk_geometry *whole) {
  if (sum->owned) return true;
  wk_box buffer = buffer_for(whole, !sum->tensor || !wk_geometry_is_dense(whole));
  return replace(sum, sum->tensor ? WK_CALL("aten::copy_", buffer, box(sum->tensor)) : buffer,
                 true);
}

/* The window, on the buffer of an owned sum. It may have another dtype, as view_as_real gives. */
static wk_geometry on_buffer(const wk_geometry *whole, const wk_geometry *window) {
  wk_geometry moved = *window;
  moved.offset -= whole->offset * wk_dtype_size(whole->dtype) / wk_dtype_size(window->dtype);
  return moved;
}

static wk_box part(const wk_sum *sum, const wk_geometry *whole, const wk_geometry *window) {
  wk_geometry moved = on_buffer(whole, window);
  return box(wk_tensor_view(sum->tensor, &moved));
}

static bool add_whole(wk_sum *sum, wk_box gradient) {
  return replace(
      sum, sum->tensor ? WK_CALL("aten::add.Tensor", box(sum->tensor), gradient) : gradient, false);
}

/* Windows such as those of `unfold` show an element several times, so they are added by position.
 */
static bool add_overlapping(const wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                            wk_box gradient) {
  wk_geometry moved = on_buffer(whole, window);
  int64_t length = moved.offset + wk_geometry_span(&moved);
  wk_box flat = box(wk_tensor_view(sum->tensor, &(wk_geometry){moved.dtype, 1, 0, {length}, {1}}));
  moved.dtype = WK_INT64;
  wk_box positions =
      box(wk_tensor_view(wk_unbox_tensor(WK_CALL("aten::arange", wk_box_int(length))), &moved));
  return wk_box_ok(
      WK_CALL("aten::index_put_", flat, wk_box_list(&positions, 1), gradient, wk_box_bool(true)));
}

/* Gives a gradient the dtype and sizes of the window, less the dimensions that the window repeats.
 */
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

bool wk_sum_add(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                wk_tensor *gradient) {
  if (wk_geometry_numel(window) == 0) return true;
  wk_geometry distinct = *window;
  wk_box fitted = fit(gradient, &distinct);
  if (!wk_box_ok(fitted)) return false;
  if (wk_geometry_equal(whole, &distinct)) return add_whole(sum, fitted);

  bool is_rearranged = whole->dtype == distinct.dtype && whole->offset == distinct.offset &&
                       wk_geometry_numel(whole) == wk_geometry_numel(&distinct) &&
                       wk_geometry_is_dense(whole) && wk_geometry_is_dense(&distinct);
  if (is_rearranged && wk_geometry_is_contiguous(whole) && wk_geometry_is_contiguous(&distinct))
    return add_whole(sum, WK_CALL("aten::reshape", fitted, sizes_of(whole)));
  if (is_rearranged) {
    wk_sum fresh = {wk_unbox_tensor(buffer_for(whole, false))};
    WK_CALL("aten::copy_", part(&fresh, whole, &distinct), fitted);
    return !wk_failed() && add_whole(sum, box(fresh.tensor));
  }

  if (!own(sum, whole)) return false;
  if (wk_geometry_may_overlap_itself(&distinct))
    return add_overlapping(sum, whole, &distinct, fitted);
  return wk_box_ok(WK_CALL("aten::add_.Tensor", part(sum, whole, &distinct), fitted));
}

wk_tensor *wk_sum_take(wk_sum *sum, const wk_geometry *whole, const wk_geometry *window,
                       bool clear) {
  wk_box place = own(sum, whole) ? part(sum, whole, window) : WK_INVALID;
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
