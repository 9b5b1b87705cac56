/* The calls of <wick/autograd.h>, for wick.autograd. Only a wick.Tensor can carry a history. */
#include <wick/autograd.h>

#include "binding.h"
#include "program/api.h"

static const py_library own = {LIBRARY_WICK};

static wk_box box_in(PyObject *object) {
  return wk_failed() || PyErr_Occurred() ? WK_INVALID : py_box_in(object, &(py_library){0});
}

static PyObject *leaf(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *tensor;
  if (!PyArg_ParseTuple(args, "O!", py_tensor_type, &tensor)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_tensor *made = wk_autograd_leaf(wk_unbox_tensor(box_in(tensor)));
  return py_finish(scope, py_box_out(wk_box_tensor(made), own));
}

static PyObject *set_grad_enabled(PyObject *Py_UNUSED(module), PyObject *args) {
  int enabled;
  if (!PyArg_ParseTuple(args, "p", &enabled)) return NULL;
  return PyBool_FromLong(wk_thread_set_grad_enabled(enabled));
}

static PyObject *differentiate(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *objects[3];
  int is_forward, retain, create;
  if (!PyArg_ParseTuple(args, "OOOppp", &objects[0], &objects[1], &objects[2], &is_forward, &retain,
                        &create))
    return NULL;
  unsigned flags =
      (retain ? WK_AUTOGRAD_RETAIN_GRAPH : 0U) | (create ? WK_AUTOGRAD_CREATE_GRAPH : 0U);
  wk_scope scope = wk_api_begin();
  wk_box outputs = box_in(objects[0]), inputs = box_in(objects[1]), seeds = box_in(objects[2]);
  if (!wk_box_ok(seeds)) return py_finish(scope, NULL);
  wk_box result = is_forward ? wk_autograd_tangents(outputs, inputs, seeds)
                             : wk_autograd_gradients(outputs, inputs, seeds, flags);
  return py_finish(scope, py_box_out(result, own));
}

PyMethodDef py_autograd_functions[] = {
    {"leaf", leaf, METH_VARARGS, NULL},
    {"set_grad_enabled", set_grad_enabled, METH_VARARGS, NULL},
    {"differentiate", differentiate, METH_VARARGS, NULL},
    {0},
};
