/* Libraries of operators, as capsules. One that is collected keeps its registrations. */
#include <wick/library.h>

#include "binding.h"
#include "program/api.h"

static const char open_name[] = "wick.library", closed_name[] = "wick.closed_library";

PyObject *py_library_load(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *path, *capsule = NULL;
  if (!PyArg_ParseTuple(args, "O&", PyUnicode_FSConverter, &path)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_library *library = NULL;
  if (py_succeeded(wk_library_new(&library)) &&
      py_succeeded(wk_library_load(library, PyBytes_AsString(path))))
    capsule = PyCapsule_New(library, open_name, NULL);
  if (!capsule) wk_library_free(library);
  Py_DECREF(path);
  return py_finish(scope, capsule);
}

PyObject *py_library_close(PyObject *Py_UNUSED(module), PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, open_name)) {
    wk_library_free(PyCapsule_GetPointer(capsule, open_name));
    PyCapsule_SetName(capsule, closed_name);
  }
  Py_RETURN_NONE;
}
