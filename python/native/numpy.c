/* NumPy's arrays, through the few parts of its C API that version 2 keeps fixed. They are declared
 * here so that building needs no NumPy. The buffer protocol costs more than a small operator. */
#include "binding.h"

typedef struct descriptor {
  PyObject ob_base;
  PyTypeObject *scalar_type;
  char kind, letter, byte_order, unused;
  int type_number;
} descriptor;

typedef struct ndarray {
  PyObject ob_base;
  char *data;
  int rank;
  int64_t *sizes, *strides; /* the strides count bytes */
  PyObject *base;
  descriptor *dtype;
  int flags;
} ndarray;

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "NumPy's sizes serve as Wick's");

enum { ABI_MAJOR = 2, WRITEABLE = 0x400, LONG = 7, LONG_LONG = 9 };
/* Places in NumPy's table of functions. */
enum { ABI_VERSION = 0, ARRAY_TYPE = 2, DESCR_FROM_TYPE = 45, NEW_FROM_DESCR = 94, SET_BASE = 282 };

typedef unsigned version_fn(void);
typedef PyObject *descr_from_type_fn(int type_number);
typedef PyObject *new_from_descr_fn(PyTypeObject *type, PyObject *dtype, int rank,
                                    const int64_t *sizes, const int64_t *strides, void *data,
                                    int flags, PyObject *prototype);
typedef int set_base_fn(PyObject *array, PyObject *base);

static const struct {
  int number;
  wk_dtype dtype;
} types[] = {{11, WK_FLOAT32}, {LONG, WK_INT64},   {12, WK_FLOAT64},    {0, WK_BOOL},
             {5, WK_INT32},    {2, WK_UINT8},      {23, WK_FLOAT16},    {1, WK_INT8},
             {3, WK_INT16},    {14, WK_COMPLEX64}, {15, WK_COMPLEX128}, {LONG_LONG, WK_INT64}};

static void **api;

/* On first use, so that the `wick` command does not wait for NumPy. */
static bool import_api(void) {
  PyObject *module = PyImport_ImportModule("numpy._core._multiarray_umath");
  PyObject *capsule = module ? PyObject_GetAttrString(module, "_ARRAY_API") : NULL;
  void **table = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
  Py_XDECREF(capsule);
  Py_XDECREF(module);
  if (table && ((version_fn *)table[ABI_VERSION])() >> 24 == ABI_MAJOR)
    api = table;
  else if (table)
    PyErr_Format(PyExc_ImportError, "this build of Wick needs NumPy %d", ABI_MAJOR);
  return api != NULL;
}

static bool find_dtype(const descriptor *dtype, wk_dtype *found) {
  if (dtype->byte_order == '>') return false;
  for (int i = 0; i < WK_COUNT(types); i++) {
    *found = types[i].dtype;
    if (types[i].number == dtype->type_number) return true;
  }
  return false;
}

/* The last view of an array may die on any thread, or after the interpreter. */
static void release_array(void *array) {
  if (!Py_IsInitialized()) return;
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF((PyObject *)array);
  PyGILState_Release(state);
}

bool py_numpy_look(PyObject *object, void **data, wk_geometry *geo) {
  const ndarray *array = (const ndarray *)object;
  if (!api || !PyObject_TypeCheck(object, (PyTypeObject *)api[ARRAY_TYPE]) ||
      array->rank > WK_MAX_RANK || !find_dtype(array->dtype, &geo->dtype))
    return false;
  unsigned size = (unsigned)wk_dtype_size(geo->dtype);
  uintptr_t places = (uintptr_t)array->data;
  for (int d = 0; d < array->rank; d++) {
    if (array->strides[d] < 0) return false;
    places |= (uintptr_t)array->strides[d];
    geo->sizes[d] = array->sizes[d];
    geo->strides[d] = array->strides[d] >> __builtin_ctz(size);
  }
  geo->rank = array->rank;
  geo->offset = 0;
  *data = array->data;
  return (places & (size - 1)) == 0;
}

wk_tensor *py_numpy_in(PyObject *object) {
  void *data;
  wk_geometry geo;
  if ((!api && !import_api()) || !py_numpy_look(object, &data, &geo)) return NULL;
  wk_array array = {data, geo.dtype, geo.rank, geo.sizes, geo.strides};
  wk_tensor *tensor = wk_tensor_wrap(&array, release_array, Py_NewRef(object));
  bool is_writable = ((const ndarray *)object)->flags & WRITEABLE;
  if (tensor && !is_writable) tensor->storage->kind = WK_STORAGE_WEIGHT;
  return tensor;
}

static const char storage_capsule[] = "wick.storage";

static void release_storage(PyObject *capsule) {
  wk_release(PyCapsule_GetPointer(capsule, storage_capsule));
}

static PyObject *new_array(wk_tensor *tensor) {
  static max_align_t no_elements;
  const wk_geometry *geo = &tensor->geo;
  int64_t strides[WK_MAX_RANK];
  for (int d = 0; d < geo->rank; d++)
    if (!wk_mul_fits(geo->strides[d], wk_dtype_size(geo->dtype), &strides[d])) strides[d] = 0;
  int row = 0;
  while (types[row].dtype != geo->dtype) row++;
  PyObject *dtype = ((descr_from_type_fn *)api[DESCR_FROM_TYPE])(types[row].number);
  void *data = wk_tensor_address(tensor);
  int flags = wk_storage_is_constant(tensor->storage) ? 0 : WRITEABLE;
  return ((new_from_descr_fn *)api[NEW_FROM_DESCR])(api[ARRAY_TYPE], dtype, geo->rank, geo->sizes,
                                                    strides, data ? data : &no_elements, flags,
                                                    NULL);
}

PyObject *py_numpy_out(wk_tensor *tensor) {
  if (tensor->geo.dtype == WK_BFLOAT16)
    return wk_fail_null(WK_ERR_ARGUMENT, "NumPy has no bfloat16; convert to float32 first");
  PyObject *array = api || import_api() ? new_array(tensor) : NULL;
  PyObject *base = array ? PyCapsule_New(tensor->storage, storage_capsule, release_storage) : NULL;
  if (base) wk_retain(tensor->storage);
  if (base && ((set_base_fn *)api[SET_BASE])(array, base) == 0) return array;
  Py_XDECREF(array);
  return NULL;
}
