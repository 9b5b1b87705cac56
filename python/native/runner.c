/* The type Runner, from which wick.Model derives. A call with flat arguments and one result runs no
 * Python; any other asks the subclass's `_flatten` or `_nest`.
 *
 * Threads take turns on a program with state. On one without, a thread that finds the runner busy
 * uses a spare. A mutex is never waited for with the GIL held. */
#include "program/runner.h"

#include "base/system.h"
#include <wick/grad.h>

#include "binding.h"
#include "program/array.h"
#include "program/attributes.h"
#include "tensor/number.h"

typedef struct py_runner {
  PyObject ob_base;
  py_program *program;
  wk_runner_options options;
  bool flat_inputs, lone_output;
  wk_mutex mutex; /* for `first` */
  wk_runner *first;
  unsigned forks_seen;
  bool is_torn; /* this is the child of a fork that came in the middle of a call on `first` */
  wk_mutex spares_mutex;
  WK_VECTOR(wk_runner *) spares;
  atomic_uint cancels;
  _Atomic double timeout;
} py_runner;

enum { PRINT_AS_STR = 1 }; /* Py_PRINT_RAW, which the limited API lacks */

static void print_line(void *Py_UNUSED(user), const char *text, size_t length) {
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *words = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
  PyObject *line = words ? PyUnicode_FromFormat("%U\n", words) : NULL;
  if (line) PyFile_WriteObject(line, PySys_GetObject("stdout"), PRINT_AS_STR);
  /* Writing may have run the handler of a Ctrl-C that is meant for the call. */
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  Py_XDECREF(line);
  Py_XDECREF(words);
  PyErr_Clear();
  PyGILState_Release(state);
}

/* Only a run can tell how the result of a TorchScript method with no output ports nests. */
static bool nests_itself(const wk_program *program) {
  return wk_program_method(program) && wk_program_count(program, WK_ROLE_OUTPUT) == 0;
}

/* Runner(program, eager, flat_inputs, lone_output) */
static PyObject *runner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  py_program *program;
  int eager, flat_inputs, lone_output;
  if (!PyArg_ParseTuple(args, "O!ppp", py_program_type, &program, &eager, &flat_inputs,
                        &lone_output))
    return NULL;
  wk_pool *pool = PyCapsule_GetPointer(program->pool, PY_POOL_CAPSULE);
  py_runner *self = pool ? (py_runner *)PyType_GenericAlloc(type, 0) : NULL;
  if (!self) return NULL;
  self->program = (py_program *)Py_NewRef((PyObject *)program);
  self->options = (wk_runner_options){sizeof self->options, pool, print_line, .eager = eager};
  self->flat_inputs = flat_inputs;
  self->lone_output = lone_output || nests_itself(program->program);
  self->forks_seen = wk_fork_count();
  wk_mutex_init(&self->mutex);
  wk_mutex_init(&self->spares_mutex);
  wk_scope scope = wk_api_begin();
  if (!py_succeeded(wk_runner_new(program->program, &self->options, &self->first))) Py_CLEAR(self);
  return py_finish(scope, (PyObject *)self);
}

/* Every use of `first` asks this before, with the GIL. So at the first use after a fork, the mutex
 * can be held only by a thread that is gone. */
static bool is_torn(py_runner *self) {
  if (self->forks_seen == wk_fork_count()) return self->is_torn;
  self->forks_seen = wk_fork_count();
  self->is_torn = !wk_try_lock_long(&self->mutex);
  if (!self->is_torn) wk_unlock_long(&self->mutex);
  return self->is_torn;
}

static bool refuse_torn(void) {
  return wk_fail(WK_ERR_RUNTIME, "another thread was calling this model when the process forked, "
                                 "so its state is lost; use its clone()");
}

static void runner_free(PyObject *object) {
  py_runner *self = (py_runner *)object;
  if (!is_torn(self)) wk_runner_free(self->first);
  for (int i = 0; i < self->spares.count; i++) wk_runner_free(self->spares.at[i]);
  wk_free(self->spares.at);
  wk_mutex_destroy(&self->mutex);
  wk_mutex_destroy(&self->spares_mutex);
  Py_DECREF((PyObject *)self->program);
  py_free(object);
}

/* Running. From here to `run`, the GIL is not held. */

static wk_runner *take_runner(py_runner *self) {
  if (wk_program_has_state(self->first->program)) {
    wk_lock_long(&self->mutex);
    return self->first;
  }
  if (wk_try_lock_long(&self->mutex)) return self->first;
  wk_lock(&self->spares_mutex);
  wk_runner *spare = self->spares.count > 0 ? self->spares.at[--self->spares.count] : NULL;
  wk_unlock(&self->spares_mutex);
  if (!spare) py_succeeded(wk_runner_new(self->program->program, &self->options, &spare));
  return spare;
}

static void give_back(py_runner *self, wk_runner *runner) {
  if (runner == self->first) {
    wk_unlock_long(&self->mutex);
    return;
  }
  wk_lock(&self->spares_mutex);
  if (!WK_PUSH(&self->spares, runner)) wk_runner_free(runner);
  wk_unlock(&self->spares_mutex);
}

/* The output as a view of the input that it lies in; NULL, with no error, if there is none. */
static wk_tensor *view_of_input(const wk_tensor *output, const wk_list *inputs) {
  if (wk_geometry_numel(&output->geo) == 0) return NULL;
  size_t size = (size_t)wk_dtype_size(output->geo.dtype);
  for (const wk_box *input = inputs->at; input < inputs->at + inputs->count; input++) {
    if (input->kind != WK_BOX_TENSOR) continue;
    wk_storage *storage = input->tensor->storage;
    size_t start = (uintptr_t)wk_tensor_address(output) - (uintptr_t)storage->data;
    if (start >= storage->bytes || start % size ||
        (size_t)wk_geometry_span(&output->geo) * size > storage->bytes - start)
      continue;
    wk_geometry geo = output->geo;
    geo.offset = (int64_t)(start / size);
    return wk_tensor_over(storage, &geo);
  }
  return NULL;
}

static wk_box keep_outputs(const wk_runner *runner, const wk_list *inputs) {
  wk_box kept = wk_box_tuple(runner->outputs->at, runner->outputs->count);
  for (int i = 0; i < runner->outputs->count && !wk_failed(); i++) {
    wk_box *output = &kept.list->at[i];
    if (output->kind != WK_BOX_TENSOR) continue;
    wk_tensor *tensor = view_of_input(output->tensor, inputs);
    if (!tensor) tensor = wk_runner_keep_output(runner, i);
    wk_box_release(*output);
    *output = wk_box_retain(wk_box_tensor(tensor));
  }
  if (wk_failed()) return WK_INVALID;
  if (!nests_itself(runner->program)) return kept;
  return wk_box_tuple(WK_BOXES(wk_runner_nest(runner, kept.list->at, kept.list->count)));
}

static wk_box run(py_runner *self, const wk_list *inputs) {
  py_call call = {&self->cancels, self->cancels};
  wk_array *arrays = wk_alloc((size_t)inputs->count, sizeof *arrays);
  wk_runner *runner = arrays ? take_runner(self) : NULL;
  wk_box outputs = WK_INVALID;
  if (runner) {
    for (int i = 0; i < inputs->count; i++) arrays[i] = wk_array_of_box(&inputs->at[i]);
    runner->context.watch.poll = py_call_must_stop;
    runner->context.watch.poll_user = &call;
    if (wk_watch_set_timeout(&runner->context.watch, self->timeout) &&
        py_succeeded(wk_runner_run(runner, arrays, inputs->count)))
      outputs = keep_outputs(runner, inputs);
    give_back(self, runner);
  }
  wk_free(arrays);
  return wk_failed() ? WK_INVALID : outputs;
}

/* A number takes the dtype that its port has, as an int does where a float is wanted. */
static wk_box fit_number(const wk_port *port, wk_box number) {
  if (port->rank == WK_NO_RANK || !wk_dtype_can_cast(wk_number_dtype(number), port->dtype))
    return number;
  wk_tensor *tensor =
      wk_number_check_fits(number, port->dtype) ? wk_tensor_host(port->dtype, 0, NULL) : NULL;
  if (tensor) wk_element_store(port->dtype, tensor->storage->data, number);
  return wk_box_tensor(tensor);
}

static wk_box read_input(const wk_program *program, const wk_port *port, PyObject *object,
                         py_library *library) {
  wk_box box = py_box_in(object, library);
  /* It would become a tensor, and a method that takes a union would mistake it for one. */
  if (wk_box_is_number(box) && port->kind == WK_KIND_TENSOR && wk_program_method(program))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "it must be a tensor, not a number");
  if (wk_box_is_number(box)) return fit_number(port, box);
  if (box.kind == WK_BOX_TENSOR && port->written && wk_storage_is_constant(box.tensor->storage))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the program writes it, but it is read-only or a copy");
  if (box.kind == WK_BOX_TENSOR || !wk_box_has_object(box)) return box;
  PyErr_Format(PyExc_TypeError, "input '%s' cannot be a %s", port->name,
               wk_box_kind_name(box.kind));
  return WK_INVALID;
}

/* `leaves` is a tuple. */
static wk_list *read_inputs(const wk_program *program, PyObject *leaves, py_library *library) {
  int count = program->ports[WK_ROLE_INPUT].count;
  wk_list *inputs = wk_box_list(NULL, 0).list;
  for (int i = 0; inputs && i < count; i++) {
    const wk_port *port = &program->ports[WK_ROLE_INPUT].at[i];
    PyObject *leaf = PyTuple_GetItem(leaves, i);
    wk_box input = leaf ? read_input(program, port, leaf, library) : WK_INVALID;
    if (wk_box_ok(input) && wk_list_append(inputs, input)) continue;
    wk_error_prefix("input '%s'", port->name);
    return NULL;
  }
  return inputs;
}

static PyObject *nest(py_runner *self, wk_box outputs, py_library library) {
  if (self->lone_output && wk_box_ok(outputs) && outputs.list->count == 1)
    return py_box_out(outputs.list->at[0], library);
  PyObject *leaves = py_box_out(outputs, library);
  PyObject *result = leaves ? PyObject_CallMethod((PyObject *)self, "_nest", "(O)", leaves) : NULL;
  Py_XDECREF(leaves);
  return result;
}

static PyObject *runner_call(PyObject *object, PyObject *args, PyObject *keywords) {
  py_runner *self = (py_runner *)object;
  bool is_flat = self->flat_inputs && Py_SIZE(args) == self->first->input_count &&
                 (!keywords || PyDict_Size(keywords) == 0);
  PyObject *leaves =
      is_flat ? Py_NewRef(args)
              : PyObject_CallMethod(object, "_flatten", "OO", args, keywords ? keywords : Py_None);
  if (!leaves) return NULL;
  wk_scope scope = wk_scope_begin();
  py_library library = {0};
  const wk_list *inputs = read_inputs(self->program->program, leaves, &library);
  PyObject *result = NULL;
  if (inputs && (!is_torn(self) || !wk_program_has_state(self->first->program) || refuse_torn())) {
    PyThreadState *thread = PyEval_SaveThread();
    wk_box outputs = run(self, inputs);
    PyEval_RestoreThread(thread);
    if (wk_error_status() != WK_ERR_CANCELLED || PyErr_CheckSignals() == 0)
      result = nest(self, outputs, library);
  }
  result = py_finish(scope, result);
  Py_DECREF(leaves);
  return result;
}

static PyObject *cancel(PyObject *self, PyObject *Py_UNUSED(none)) {
  ((py_runner *)self)->cancels++;
  Py_RETURN_NONE;
}

static PyObject *set_timeout(PyObject *self, PyObject *argument) {
  double seconds = Py_IsNone(argument) ? 0 : PyFloat_AsDouble(argument);
  if (PyErr_Occurred()) return NULL;
  wk_scope scope = wk_api_begin();
  if (!wk_watch_set_timeout(&(wk_watch){0}, seconds)) return py_finish(scope, NULL);
  ((py_runner *)self)->timeout = seconds;
  return py_finish(scope, Py_NewRef(Py_None));
}

/* State. */

/* NULL on failure. */
static wk_runner *lock_first(PyObject *object) {
  py_runner *self = (py_runner *)object;
  if (is_torn(self) && !refuse_torn()) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  wk_lock_long(&self->mutex);
  PyEval_RestoreThread(thread);
  return self->first;
}

/* Ends an entry point that called lock_first, and whose work on the runner gave this status. */
static PyObject *unlock_first(PyObject *self, wk_scope scope, wk_status status) {
  wk_unlock_long(&((py_runner *)self)->mutex);
  return py_finish(scope, py_succeeded(status) ? Py_NewRef(Py_None) : NULL);
}

static PyObject *state_views(PyObject *self, PyObject *Py_UNUSED(none)) {
  wk_scope scope = wk_api_begin();
  const wk_runner *runner = lock_first(self);
  if (!runner) return py_finish(scope, NULL);
  wk_box views = wk_box_tuple(NULL, 0);
  for (int i = 0; i < runner->state_count && !wk_failed(); i++) {
    wk_tensor *state = wk_runner_state_tensor(runner, i);
    wk_list_append(views.list, wk_box_tensor(wk_tensor_view(state, &state->geo)));
  }
  for (int i = 0; i < runner->program->attribute_ports.count && !wk_failed(); i++)
    wk_list_append(views.list, *wk_attribute_value(runner, i));
  wk_unlock_long(&((py_runner *)self)->mutex);
  return py_finish(scope, wk_failed() ? NULL : py_box_out(views, (py_library){0}));
}

static PyObject *write_state(PyObject *self, PyObject *args) {
  int index;
  PyObject *value;
  if (!PyArg_ParseTuple(args, "iO", &index, &value)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_box box = py_box_in(value, &(py_library){0});
  wk_runner *runner = wk_box_ok(box) ? lock_first(self) : NULL;
  if (!runner) return py_finish(scope, NULL);
  wk_array array = wk_array_of_box(&box);
  return unlock_first(self, scope, wk_runner_set_state(runner, index, &array));
}

static PyObject *reset(PyObject *self, PyObject *Py_UNUSED(none)) {
  wk_scope scope = wk_api_begin();
  wk_runner *runner = lock_first(self);
  if (!runner) return py_finish(scope, NULL);
  wk_runner_reset(runner);
  return unlock_first(self, scope, WK_OK);
}

static PyObject *seed(PyObject *self, PyObject *args) {
  unsigned long long value;
  if (!PyArg_ParseTuple(args, "K", &value)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_runner *runner = lock_first(self);
  if (!runner) return py_finish(scope, NULL);
  wk_runner_seed(runner, value);
  return unlock_first(self, scope, WK_OK);
}

static PyObject *save_weights(PyObject *self, PyObject *args) {
  const char *path;
  if (!PyArg_ParseTuple(args, "y", &path)) return NULL;
  wk_scope scope = wk_api_begin();
  const wk_runner *runner = lock_first(self);
  if (!runner) return py_finish(scope, NULL);
  return unlock_first(self, scope, wk_runner_save_weights(runner, path));
}

static PyMethodDef methods[] = {
    {"_save_weights", save_weights, METH_VARARGS, NULL},
    {"_state_views", state_views, METH_NOARGS, NULL},
    {"_write_state", write_state, METH_VARARGS, NULL},
    {"cancel", cancel, METH_NOARGS,
     "Has the calls that other threads are making raise wick.CancelledError."},
    {"set_timeout", set_timeout, METH_O,
     "Has each later call raise TimeoutError after so many seconds. None or 0 means never."},
    {"reset", reset, METH_NOARGS, "Gives all state the values that it was loaded with."},
    {"seed", seed, METH_VARARGS, "Restarts the model's generator, as torch.manual_seed does."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, runner_new},
    {Py_tp_dealloc, runner_free},
    {Py_tp_call, runner_call},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec py_runner_spec = {"wick._wick.Runner", sizeof(py_runner), 0,
                              Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
