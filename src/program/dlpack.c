/* Tensors to and from DLPack, with no copy. */
#include "tensor/dlpack.h"

#include "base/memory.h"
#include "program/array.h"

static int code_of(wk_dtype dtype) {
  switch (wk_dtype_category(dtype)) {
    case WK_CATEGORY_BOOL: return WK_DLPACK_BOOL;
    case WK_CATEGORY_INTEGER: return dtype == WK_UINT8 ? WK_DLPACK_UINT : WK_DLPACK_INT;
    case WK_CATEGORY_FLOATING: return dtype == WK_BFLOAT16 ? WK_DLPACK_BFLOAT : WK_DLPACK_FLOAT;
    default: return WK_DLPACK_COMPLEX;
  }
}

static bool find_dtype(const wk_dlpack_tensor *tensor, wk_dtype *dtype) {
  for (*dtype = 0; (int)*dtype < WK_DTYPE_LIMIT; ++*dtype)
    if (wk_dtype_is_valid(*dtype) && code_of(*dtype) == tensor->code &&
        8 * wk_dtype_size(*dtype) == tensor->bits && tensor->lanes == 1)
      return true;
  return wk_fail(WK_ERR_UNSUPPORTED, "no dtype has the DLPack code %d, %d bits and %d lanes",
                 tensor->code, tensor->bits, tensor->lanes);
}

static bool describe(const wk_dlpack *managed, wk_array *array) {
  if (managed->major != WK_DLPACK_MAJOR)
    return wk_fail(WK_ERR_UNSUPPORTED, "the tensor is of DLPack %u, not %d", managed->major,
                   WK_DLPACK_MAJOR);
  const wk_dlpack_tensor *tensor = &managed->tensor;
  if (tensor->device_type != WK_DLPACK_CPU)
    return wk_fail(WK_ERR_UNSUPPORTED, "the tensor is on DLPack's device type %d, not the CPU",
                   tensor->device_type);
  *array = (wk_array){.data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL,
                      .rank = tensor->rank,
                      .sizes = tensor->sizes,
                      .strides = tensor->strides};
  return find_dtype(tensor, &array->dtype);
}

static void delete_imported(void *user) {
  wk_dlpack *managed = user;
  if (managed->deleter) managed->deleter(managed);
}

wk_tensor *wk_tensor_from_dlpack(wk_dlpack *managed) {
  if (!wk_api_require(managed, "managed")) return NULL;
  wk_array array;
  wk_tensor *tensor =
      wk_tensor_wrap(describe(managed, &array) ? &array : NULL, delete_imported, managed);
  if (tensor && (managed->flags & WK_DLPACK_READ_ONLY)) tensor->storage->kind = WK_STORAGE_WEIGHT;
  return tensor;
}

/* It has sizes of its own, since an operator may reshape the tensor in place. */
typedef struct exported {
  wk_dlpack managed;
  wk_geometry geo;
} exported;

static void delete_exported(wk_dlpack *managed) {
  wk_release(managed->manager);
  wk_free(managed);
}

wk_dlpack *wk_tensor_to_dlpack(wk_tensor *tensor) {
  wk_array array = wk_tensor_array(tensor);
  exported *made = array.rank == WK_NO_RANK ? NULL : WK_NEW(exported);
  if (!made) return NULL;
  made->geo = tensor->geo;
  made->managed = (wk_dlpack){
      .major = WK_DLPACK_MAJOR,
      .manager = wk_retain(tensor->storage),
      .deleter = delete_exported,
      .flags = wk_storage_is_constant(tensor->storage) ? WK_DLPACK_READ_ONLY : 0,
      .tensor = {.data = array.data,
                 .device_type = WK_DLPACK_CPU,
                 .rank = array.rank,
                 .code = (uint8_t)code_of(array.dtype),
                 .bits = (uint8_t)(8 * wk_dtype_size(array.dtype)),
                 .lanes = 1,
                 .sizes = made->geo.sizes,
                 .strides = made->geo.strides},
  };
  return &made->managed;
}
