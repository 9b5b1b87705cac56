/* The module wick._wick: its types, its few functions, and the way from errors to exceptions. */
#include "binding.h"
#include "dispatch/operator.h"
#include "program/api.h"

PyTypeObject *py_tensor_type, *py_program_type;

PyObject *py_call_helper(const char *name, PyObject *argument) {
  PyObject *module = argument ? PyImport_ImportModule("wick._adapt") : NULL;
  PyObject *result = module ? PyObject_CallMethod(module, name, "(O)", argument) : NULL;
  Py_XDECREF(module);
  return result;
}

static void raise_pending_error(void) {
  const char *message;
  wk_status status = wk_error_take(&message);
  if (PyErr_Occurred()) return;
  PyObject *details = Py_BuildValue("(iy)", (int)status, message);
  PyObject *exception = py_call_helper("exception", details);
  if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
  Py_XDECREF(exception);
  Py_XDECREF(details);
}

PyObject *py_finish(wk_scope scope, PyObject *result) {
  if (!result) raise_pending_error();
  wk_scope_end(scope, NULL);
  return result;
}

void py_free(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static void stop_pool(PyObject *capsule) {
  wk_pool_free(PyCapsule_GetPointer(capsule, PY_POOL_CAPSULE));
}

static PyObject *start_pool(PyObject *Py_UNUSED(module), PyObject *args) {
  int threads;
  if (!PyArg_ParseTuple(args, "i", &threads)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_pool *pool;
  PyObject *capsule = NULL;
  if (py_succeeded(wk_pool_new(threads, &pool)))
    capsule = PyCapsule_New(pool, PY_POOL_CAPSULE, stop_pool);
  if (!capsule) wk_pool_free(pool);
  return py_finish(scope, capsule);
}

static PyObject *list_overloads(PyObject *Py_UNUSED(module), PyObject *args) {
  const char *name;
  if (!PyArg_ParseTuple(args, "s", &name)) return NULL;
  wk_scope scope = wk_api_begin();
  const wk_op *found[WK_MAX_OVERLOADS];
  wk_box names[WK_MAX_OVERLOADS];
  int count = wk_op_overloads(name, found);
  for (int i = 0; i < count; i++) names[i] = wk_box_text(found[i]->schema->overload);
  return py_finish(scope, wk_failed() ? NULL : py_tuple_out(names, count, (py_library){0}));
}

static PyObject *seed(PyObject *Py_UNUSED(module), PyObject *args) {
  unsigned long long value;
  if (!PyArg_ParseTuple(args, "K", &value)) return NULL;
  wk_thread_seed(value);
  Py_RETURN_NONE;
}

static PyObject *memory_used(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
  return PyLong_FromSize_t(wk_memory_used());
}

static PyObject *set_memory_limit(PyObject *Py_UNUSED(module), PyObject *argument) {
  size_t bytes = Py_IsNone(argument) ? 0 : PyLong_AsSize_t(argument);
  if (PyErr_Occurred()) return NULL;
  wk_memory_set_limit(bytes);
  Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"memory_used", memory_used, METH_NOARGS,
     "The bytes that Wick has allocated and not yet freed, in the whole process."},
    {"set_memory_limit", set_memory_limit, METH_O,
     "Has Wick raise MemoryError rather than use more bytes. None or 0 means no limit."},
    {"start_pool", start_pool, METH_VARARGS, NULL},
    {"overloads", list_overloads, METH_VARARGS, NULL},
    {"load_library", py_library_load, METH_VARARGS, NULL},
    {"close_library", py_library_close, METH_O, NULL},
    {"seed", seed, METH_VARARGS,
     "Restarts the generator of this thread's calls of wick.ops, as torch.manual_seed does."},
    {0},
};

/* The module keeps the type alive. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
  PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
  bool added = type && PyModule_AddType(module, type) == 0;
  Py_XDECREF((PyObject *)type);
  return added ? type : NULL;
}

static bool add_dtypes(PyObject *module) {
  wk_scope scope = wk_api_begin();
  wk_box numbers = wk_box_dict();
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT && !wk_failed(); dtype++)
    if (wk_dtype_is_valid(dtype))
      wk_dict_set(numbers.dict, wk_box_text(wk_dtype_name(dtype)), wk_box_int(dtype));
  PyObject *dict = wk_failed() ? PyErr_NoMemory() : py_box_out(numbers, (py_library){0});
  bool added = PyModule_AddObjectRef(module, "DTYPES", py_finish(scope, dict)) == 0;
  Py_XDECREF(dict);
  return added;
}

PyMODINIT_FUNC PyInit__wick(void);
PyMODINIT_FUNC PyInit__wick(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "wick._wick", NULL, -1, functions};
  PyObject *module = PyModule_Create(&definition);
  if (module && (py_tensor_type = add_type(module, &py_tensor_spec)) &&
      (py_program_type = add_type(module, &py_program_spec)) && add_type(module, &py_runner_spec) &&
      add_type(module, &py_operator_spec) && add_dtypes(module) &&
      PyModule_AddIntConstant(module, "MAX_RANK", WK_MAX_RANK) == 0 &&
      PyModule_AddFunctions(module, py_autograd_functions) == 0 &&
      PyModule_AddStringConstant(module, "VERSION", wk_version()) == 0)
    return module;
  Py_XDECREF(module);
  return NULL;
}
