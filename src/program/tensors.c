/* The public calls that take tensors from the caller's arrays, and show them as arrays. */
#include "dispatch/kernel.h"
#include "program/array.h"

/* Keeps the caller's memory for a storage. */
typedef struct loan {
  wk_object object;
  wk_release_fn *release;
  void *user;
} loan;

static void finalize_loan(void *self) {
  const loan *ended = self;
  if (ended->release) ended->release(ended->user);
}

static bool check_array(const wk_array *array, wk_geometry *geo) {
  if (wk_failed() || !wk_api_require(array, "array")) return false;
  return (wk_array_geometry(array, geo) && wk_array_check_data(array, geo)) ||
         wk_error_prefix("the array");
}

wk_tensor *wk_tensor_wrap(const wk_array *array, wk_release_fn *release, void *user) {
  wk_geometry geo;
  loan *owner = check_array(array, &geo) ? wk_object_new(sizeof *owner, finalize_loan) : NULL;
  wk_tensor *tensor = NULL;
  if (owner) {
    size_t bytes = (size_t)(wk_geometry_span(&geo) * wk_dtype_size(geo.dtype));
    tensor =
        wk_tensor_over(wk_storage_borrow(array->data, bytes, WK_STORAGE_VARIABLE, owner), &geo);
  }
  if (!tensor) {
    if (release) release(user);
    return NULL;
  }
  owner->release = release;
  owner->user = user;
  return tensor;
}

wk_tensor *wk_tensor_from_array(const wk_array *array) {
  wk_geometry geo;
  wk_tensor *tensor =
      check_array(array, &geo) ? wk_tensor_host(geo.dtype, geo.rank, geo.sizes) : NULL;
  wk_box box = wk_box_tensor(tensor);
  wk_array target = wk_array_of_box(&box);
  return tensor && wk_array_copy(&target, array) ? tensor : NULL;
}

wk_array wk_tensor_array(wk_tensor *tensor) {
  const void *data = wk_api_require(tensor, "tensor") ? wk_tensor_observe(tensor) : NULL;
  if (!data) return (wk_array){.rank = WK_NO_RANK};
  const wk_geometry *geo = &tensor->geo;
  return (wk_array){(void *)data, geo->dtype, geo->rank, geo->sizes, geo->strides};
}
