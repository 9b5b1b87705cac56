/* What the files of the extension module wick._wick share.
 *
 * Each entry point opens a scope and leaves through py_finish. In between, a function that fails
 * leaves either a Python exception or an error of Wick's pending. All need the GIL. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/error.h"
#include "tensor/box.h"

/* module.c */

/* Ends the scope and returns `result`. If that is NULL, Wick's error becomes the exception. */
PyObject *py_finish(wk_scope scope, PyObject *result);
/* Makes the failure of one of the public calls pending again. */
static inline bool py_succeeded(wk_status status) {
  return status == WK_OK || wk_fail(status, "%s", wk_error_message());
}
/* Calls a function of wick._adapt, which has the slow paths. */
PyObject *py_call_helper(const char *name, PyObject *argument);
/* The last step of every deallocation. */
void py_free(PyObject *self);

/* tensor.c */

/* Whose arrays a call's results become: those of its first tensor. */
typedef struct py_library {
  enum { LIBRARY_UNKNOWN, LIBRARY_NUMPY, LIBRARY_WICK, LIBRARY_DLPACK } kind;
  const struct py_exchange_api *api; /* of LIBRARY_DLPACK */
} py_library;

extern PyType_Spec py_tensor_spec;
extern PyTypeObject *py_tensor_type;

/* A tensor over the object's memory, which sets `library` if that is unknown. NULL, with no error,
 * when the object must be adapted first. */
wk_tensor *py_tensor_in(PyObject *object, py_library *library);
PyObject *py_tensor_out(wk_tensor *tensor, py_library library);

/* numpy.c */

/* The data and geometry of a NumPy array that Wick can use where it lies. False, with no error, for
 * any other object. */
bool py_numpy_look(PyObject *object, void **data, wk_geometry *geo);
/* As py_tensor_in. */
wk_tensor *py_numpy_in(PyObject *object);
/* NumPy has no bfloat16. */
PyObject *py_numpy_out(wk_tensor *tensor);

/* values.c */

wk_box py_box_in(PyObject *object, py_library *library);
PyObject *py_box_out(wk_box box, py_library library);
PyObject *py_tuple_out(const wk_box *items, int count, py_library library);

/* interrupt.c */

/* One call of a model. It is cancelled once the model's count of cancellations has changed. */
typedef struct py_call {
  const atomic_uint *cancels;
  unsigned cancels_at_start;
  int64_t last_look_ns;
} py_call;

/* The `poll` of a watch, for a py_call. The GIL is not held. */
bool py_call_must_stop(void *user);

/* library.c */

PyObject *py_library_load(PyObject *module, PyObject *args);
PyObject *py_library_close(PyObject *module, PyObject *capsule);

/* autograd.c */

extern PyMethodDef py_autograd_functions[];

/* operator.c, program.c and runner.c */

extern PyType_Spec py_operator_spec, py_program_spec, py_runner_spec;
extern PyTypeObject *py_program_type;

/* A program object's program, and the pool of its runners. */
typedef struct py_program {
  PyObject ob_base;
  struct wk_program *program;
  PyObject *pool; /* a capsule */
} py_program;

#define PY_POOL_CAPSULE "wick.pool"
