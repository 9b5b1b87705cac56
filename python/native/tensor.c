/* Tensors between Python and Wick, with no copy, and the type wick.Tensor.
 *
 * PyTorch is reached through DLPack's C exchange API: a table of functions on its tensor class. So
 * nothing here links to it, and any library with such a table gets its own tensors back. */
#include "binding.h"
#include "program/api.h"
#include "tensor/dlpack.h"

/* The functions return 0, or set a Python exception. Later members are left out. */
typedef struct py_exchange_api {
  uint32_t major, minor;
  const struct py_exchange_api *older;
  void *allocate;
  int (*from_object)(void *object, wk_dlpack **managed);
  int (*to_object)(wk_dlpack *managed, void **object);
} py_exchange_api;

typedef struct py_tensor {
  PyObject ob_base;
  wk_tensor *tensor;
} py_tensor;

static const char dlpack_capsule[] = "dltensor_versioned";

static wk_tensor *tensor_of(PyObject *self) { return ((py_tensor *)self)->tensor; }

/* The last class that had an exchange table. */
static struct {
  PyObject *type;
  const py_exchange_api *api;
  PyObject *is_neg, *is_conj; /* PyTorch's methods; NULL in another library */
} foreign;

static PyObject *optional_attribute(PyObject *object, const char *name) {
  PyObject *attribute = PyObject_GetAttrString(object, name);
  if (!attribute) PyErr_Clear();
  return attribute;
}

static void replace(PyObject **slot, PyObject *value) {
  PyObject *old = *slot;
  *slot = value;
  Py_XDECREF(old);
}

static bool find_exchange_api(PyObject *type) {
  PyObject *capsule = optional_attribute(type, "__dlpack_c_exchange_api__");
  const py_exchange_api *api = PyCapsule_IsValid(capsule, "dlpack_exchange_api")
                                   ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
                                   : NULL;
  Py_XDECREF(capsule);
  while (api && api->major != WK_DLPACK_MAJOR) api = api->older;
  if (!api) return false;
  foreign.api = api;
  replace(&foreign.is_neg, optional_attribute(type, "is_neg"));
  replace(&foreign.is_conj, optional_attribute(type, "is_conj"));
  replace(&foreign.type, Py_NewRef(type));
  return true;
}

/* True for a failure too. */
static bool holds(PyObject *method, PyObject *object) {
  PyObject *answer = method ? PyObject_CallFunctionObjArgs(method, object, NULL) : NULL;
  Py_XDECREF(answer);
  return method && answer != Py_False;
}

/* PyTorch may put off a negation or a conjugation, which DLPack cannot express. */
static wk_tensor *foreign_in(PyObject *object, const py_exchange_api *api) {
  wk_dlpack *managed;
  if (holds(foreign.is_neg, object) || api->from_object(object, &managed) != 0) return NULL;
  wk_tensor *tensor = wk_tensor_from_dlpack(managed);
  bool is_complex = tensor && wk_dtype_is_complex(tensor->geo.dtype);
  return is_complex && holds(foreign.is_conj, object) ? NULL : tensor;
}

static wk_tensor *capsule_in(PyObject *capsule) {
  wk_dlpack *managed = PyCapsule_GetPointer(capsule, dlpack_capsule);
  return PyCapsule_SetName(capsule, "used_dltensor_versioned") ? NULL
                                                               : wk_tensor_from_dlpack(managed);
}

static void choose(py_library *library, py_library chosen) {
  if (library->kind == LIBRARY_UNKNOWN) *library = chosen;
}

wk_tensor *py_tensor_in(PyObject *object, py_library *library) {
  PyTypeObject *type = Py_TYPE(object);
  if (type == py_tensor_type) {
    choose(library, (py_library){LIBRARY_WICK});
    return tensor_of(object);
  }
  if ((PyObject *)type != foreign.type) {
    wk_tensor *tensor = py_numpy_in(object);
    if (tensor) choose(library, (py_library){LIBRARY_NUMPY});
    if (tensor || wk_failed() || PyErr_Occurred()) return tensor;
    if (PyCapsule_IsValid(object, dlpack_capsule)) return capsule_in(object);
    if (!find_exchange_api((PyObject *)type)) return NULL;
  }
  choose(library, (py_library){LIBRARY_DLPACK, foreign.api});
  return foreign_in(object, foreign.api);
}

static PyObject *wrap(wk_tensor *tensor) {
  py_tensor *self = PyObject_New(py_tensor, py_tensor_type);
  if (self) self->tensor = wk_retain(tensor);
  return (PyObject *)self;
}

PyObject *py_tensor_out(wk_tensor *tensor, py_library library) {
  if (library.kind == LIBRARY_DLPACK) {
    wk_dlpack *managed = wk_tensor_to_dlpack(tensor);
    void *object;
    return managed && library.api->to_object(managed, &object) == 0 ? object : NULL;
  }
  bool is_own = library.kind == LIBRARY_WICK || tensor->geo.dtype == WK_BFLOAT16;
  return is_own ? wrap(tensor) : py_numpy_out(tensor);
}

/* The type. */

static PyObject *tensor_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
  PyObject *source;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "O", (char *[]){"", NULL}, &source)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_box box = py_box_in(source, &(py_library){0});
  if (wk_box_ok(box) && box.kind != WK_BOX_TENSOR)
    PyErr_Format(PyExc_TypeError, "expected an array or a tensor, not %R", Py_TYPE(source));
  wk_tensor *view = box.kind == WK_BOX_TENSOR ? wk_tensor_view(box.tensor, &box.tensor->geo) : NULL;
  return py_finish(scope, view ? wrap(view) : NULL);
}

static void tensor_free(PyObject *self) {
  wk_release(tensor_of(self));
  py_free(self);
}

static PyObject *ints_out(int count, const int64_t *values) {
  wk_box boxes[WK_MAX_RANK];
  for (int d = 0; d < count; d++) boxes[d] = wk_box_int(values[d]);
  return py_tuple_out(boxes, count, (py_library){0});
}

static PyObject *get_shape(PyObject *self, void *Py_UNUSED(closure)) {
  return ints_out(tensor_of(self)->geo.rank, tensor_of(self)->geo.sizes);
}

static PyObject *get_strides(PyObject *self, void *Py_UNUSED(closure)) {
  return ints_out(tensor_of(self)->geo.rank, tensor_of(self)->geo.strides);
}

static PyObject *get_dtype(PyObject *self, void *Py_UNUSED(closure)) {
  return PyUnicode_FromString(wk_dtype_name(tensor_of(self)->geo.dtype));
}

static PyObject *tensor_repr(PyObject *self) {
  const wk_geometry *geo = &tensor_of(self)->geo;
  return PyUnicode_FromFormat("<wick.Tensor %s%s>", wk_dtype_name(geo->dtype),
                              wk_sizes_text(geo).text);
}

static PyObject *to_numpy(PyObject *self, PyObject *Py_UNUSED(none)) {
  wk_scope scope = wk_api_begin();
  return py_finish(scope, py_numpy_out(tensor_of(self)));
}

static PyObject *to_array(PyObject *self, PyObject *args, PyObject *keywords) {
  PyObject *view = to_numpy(self, NULL);
  PyObject *method = view ? PyObject_GetAttrString(view, "__array__") : NULL;
  PyObject *array = method ? PyObject_Call(method, args, keywords) : NULL;
  Py_XDECREF(method);
  Py_XDECREF(view);
  return array;
}

static void delete_unused_capsule(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, dlpack_capsule)) return;
  wk_dlpack *managed = PyCapsule_GetPointer(capsule, dlpack_capsule);
  managed->deleter(managed);
}

static PyObject *to_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
  static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
  PyObject *stream, *version = Py_None, *device;
  int copy = 0;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOp", names, &stream, &version, &device,
                                   &copy))
    return NULL;
  if (version == Py_None) return PyErr_Format(PyExc_BufferError, "the consumer must know DLPack 1");
  wk_scope scope = wk_api_begin();
  wk_array array = wk_tensor_array(tensor_of(self));
  wk_dlpack *managed = wk_tensor_to_dlpack(copy ? wk_tensor_from_array(&array) : tensor_of(self));
  PyObject *capsule =
      managed ? PyCapsule_New(managed, dlpack_capsule, delete_unused_capsule) : NULL;
  if (managed && !capsule) managed->deleter(managed);
  return py_finish(scope, capsule);
}

static PyObject *dlpack_device(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
  return Py_BuildValue("(ii)", WK_DLPACK_CPU, 0);
}

#define WITH_KEYWORDS(function)                                                                    \
  (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"numpy", to_numpy, METH_NOARGS, "An array over the same memory."},
    {"__array__", WITH_KEYWORDS(to_array), NULL},
    {"__dlpack__", WITH_KEYWORDS(to_dlpack), NULL},
    {"__dlpack_device__", dlpack_device, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef attributes[] = {
    {"shape", get_shape},
    {"strides", get_strides, NULL, "In elements."},
    {"dtype", get_dtype, NULL, "Its name in PyTorch, such as 'bfloat16'."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Tensor(array, /)\n--\n\nWick's own tensor, over the memory of an array."},
    {Py_tp_new, tensor_new},
    {Py_tp_dealloc, tensor_free},
    {Py_tp_repr, tensor_repr},
    {Py_tp_methods, methods},
    {Py_tp_getset, attributes},
    {0},
};

PyType_Spec py_tensor_spec = {"wick.Tensor", sizeof(py_tensor), 0, Py_TPFLAGS_DEFAULT, slots};
