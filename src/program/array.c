#include "program/array.h"

#include <string.h>

#include "base/limits.h"
#include "tensor/number.h"
#include "tensor/walk.h"

static bool take_strides(const int64_t *strides, wk_geometry *geo) {
  int64_t span = 0, reach, max_span = WK_MAX_TENSOR_BYTES / wk_dtype_size(geo->dtype);
  for (int d = 0; d < geo->rank; d++) {
    geo->strides[d] = strides[d];
    if (strides[d] < 0 || strides[d] > max_span ||
        !wk_mul_fits(strides[d], wk_max(geo->sizes[d] - 1, 0), &reach) ||
        !wk_add_fits(span, reach, &span) || span > max_span)
      return wk_fail(WK_ERR_ARGUMENT, "its strides %s are negative or too large",
                     wk_ints_text(geo->rank, strides).text);
  }
  return true;
}

bool wk_array_geometry(const wk_array *array, wk_geometry *geo) {
  if (!wk_dtype_is_valid(array->dtype))
    return wk_fail(WK_ERR_ARGUMENT, "%d is no dtype", (int)array->dtype);
  if (array->rank < 0 || (array->rank > 0 && !array->sizes))
    return wk_fail(WK_ERR_ARGUMENT, "it has the rank %d and no sizes", array->rank);
  return wk_geometry_init(geo, array->dtype, array->rank, array->sizes) &&
         (!array->strides || take_strides(array->strides, geo));
}

bool wk_array_check_data(const wk_array *array, const wk_geometry *geo) {
  int size = wk_dtype_size(geo->dtype);
  if ((uintptr_t)array->data & (uintptr_t)(size - 1))
    return wk_fail(WK_ERR_ARGUMENT, "its data is not aligned to %d bytes", size);
  return array->data || wk_geometry_numel(geo) == 0 || wk_fail(WK_ERR_ARGUMENT, "its data is NULL");
}

_Static_assert(sizeof(size_t) == sizeof(int64_t), "a string's length serves as its size");

wk_array wk_array_of_box(const wk_box *box) {
  static const int64_t unit_stride = 1;
  if (box->kind == WK_BOX_TENSOR) {
    const wk_geometry *geo = &box->tensor->geo;
    return (wk_array){wk_tensor_address(box->tensor), geo->dtype, geo->rank, geo->sizes,
                      geo->strides};
  }
  if (box->kind == WK_BOX_STRING)
    return (wk_array){box->string->text, WK_UINT8, 1, (const int64_t *)&box->string->length,
                      &unit_stride};
  if (wk_box_is_number(*box)) return (wk_array){(void *)box->parts, wk_number_dtype(*box)};
  return (wk_array){.rank = WK_NO_RANK};
}

static void copy_elements(char *target, const char *source, const wk_geometry geo[2]) {
  size_t size = (size_t)wk_dtype_size(geo->dtype);
  wk_walk walk;
  wk_cursor at;
  wk_walk_init(&walk, geo, 2, 0, WK_WALK_MEMORY_ORDER);
  wk_cursor_seek(&at, &walk, 0);
  bool whole_rows = walk.strides[0][0] == (int64_t)size && walk.strides[0][1] == (int64_t)size;
  int64_t run = whole_rows ? walk.sizes[0] : 1;
  for (int64_t done = 0; done < walk.numel; done += run) {
    memmove(target + at.offset[0], source + at.offset[1], (size_t)run * size);
    wk_cursor_advance(&at, &walk, run);
  }
}

bool wk_array_copy(const wk_array *target, const wk_array *source) {
  wk_geometry geo[2];
  if (!wk_array_geometry(target, &geo[0]) || !wk_array_check_data(target, &geo[0]) ||
      !wk_array_geometry(source, &geo[1]) || !wk_array_check_data(source, &geo[1]))
    return false;
  if (target->dtype != source->dtype || !wk_geometry_same_sizes(&geo[0], &geo[1]))
    return wk_fail(WK_ERR_ARGUMENT, "cannot copy %s%s into %s%s", wk_dtype_name(source->dtype),
                   wk_sizes_text(&geo[1]).text, wk_dtype_name(target->dtype),
                   wk_sizes_text(&geo[0]).text);
  if (wk_geometry_numel(geo) > 0) copy_elements(target->data, source->data, geo);
  return true;
}
