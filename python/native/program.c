/* The type Program: a loaded archive or script, and what it says about itself. */
#include "program/program.h"

#include <wick/grad.h>

#include "binding.h"

static wk_program *program_of(PyObject *self) { return ((py_program *)self)->program; }

/* Takes over the program that a call with this status made. */
static PyObject *adopt(PyTypeObject *type, wk_status status, wk_program *program, PyObject *pool) {
  py_program *self = py_succeeded(status) ? PyObject_New(py_program, type) : NULL;
  if (self) {
    self->program = program;
    self->pool = Py_NewRef(pool);
  } else {
    wk_program_free(program);
  }
  return (PyObject *)self;
}

/* Program(path, data, pool, entry, weights, copy, quantize), where one of the first two is None. */
static PyObject *program_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  wk_load_options options = {.size = sizeof options};
  const char *path, *data;
  Py_ssize_t path_length, size, weights_length;
  PyObject *pool;
  int copy, quantize;
  if (!PyArg_ParseTuple(args, "z#z#O!zz#pi", &path, &path_length, &data, &size, &PyCapsule_Type,
                        &pool, &options.entry, &options.weights, &weights_length, &copy, &quantize))
    return NULL;
  options.copy = copy || data;
  options.quantize = (wk_quantization)quantize;
  wk_scope scope = wk_api_begin();
  wk_program *program;
  PyThreadState *thread = PyEval_SaveThread();
  wk_status status = data ? wk_program_load_memory(data, (size_t)size, &options, &program)
                          : wk_program_load(path, &options, &program);
  PyEval_RestoreThread(thread);
  return py_finish(scope, adopt(type, status, program, pool));
}

static void program_free(PyObject *self) {
  wk_program_free(program_of(self));
  Py_DECREF(((py_program *)self)->pool);
  py_free(self);
}

static wk_box describe_sizes(const wk_port *port) {
  if (port->rank == WK_NO_RANK) return WK_NONE;
  wk_box sizes[WK_MAX_RANK];
  for (int d = 0; d < port->rank; d++) {
    const wk_extent *size = &port->sizes[d];
    sizes[d] = size->symbol ? wk_box_text(size->symbol) : wk_box_int(size->min);
  }
  return wk_box_tuple(sizes, port->rank);
}

/* The fields of wick.Port. */
static wk_box describe_port(const wk_port *port) {
  static const char *const kinds[] = {[WK_KIND_TENSOR] = "tensor",
                                      [WK_KIND_NUMBER] = "number",
                                      [WK_KIND_STRING] = "string",
                                      [WK_KIND_NONE] = "none"};
  wk_box fields[] = {wk_box_text(port->name),
                     wk_box_text(port->path),
                     wk_box_text(kinds[port->kind]),
                     port->rank == WK_NO_RANK ? WK_NONE : wk_box_text(wk_dtype_name(port->dtype)),
                     describe_sizes(port),
                     wk_box_bool(port->written),
                     wk_box_bool(port->optional)};
  return wk_box_tuple(fields, WK_COUNT(fields));
}

static PyObject *ports(PyObject *self, PyObject *args) {
  int role;
  if (!PyArg_ParseTuple(args, "i", &role)) return NULL;
  wk_scope scope = wk_api_begin();
  wk_box list = wk_box_list(NULL, 0);
  for (int i = 0; i < wk_program_count(program_of(self), role) && !wk_failed(); i++)
    wk_list_append(list.list, describe_port(wk_program_port(program_of(self), role, i)));
  return py_finish(scope, wk_failed() ? NULL : py_box_out(list, (py_library){0}));
}

static PyObject *nesting(PyObject *self, PyObject *Py_UNUSED(none)) {
  const wk_pt2 *archive = program_of(self)->archive;
  if (!archive || archive->method) Py_RETURN_NONE;
  wk_box parts[] = {archive->input_tree, archive->argument_names, archive->frozen_inputs,
                    archive->output_tree, archive->output_spec};
  wk_scope scope = wk_api_begin();
  return py_finish(scope, py_tuple_out(parts, WK_COUNT(parts), (py_library){0}));
}

static bool add_extra_file(PyObject *files, wk_program *program, const char *name) {
  const void *data;
  size_t size;
  if (!py_succeeded(wk_program_extra_file(program, name, &data, &size))) return false;
  PyObject *bytes = PyBytes_FromStringAndSize(data, (Py_ssize_t)size);
  bool added = bytes && PyDict_SetItemString(files, name, bytes) == 0;
  Py_XDECREF(bytes);
  return added;
}

static PyObject *extra_files(PyObject *self, PyObject *Py_UNUSED(none)) {
  wk_program *program = program_of(self);
  wk_scope scope = wk_api_begin();
  PyObject *files = PyDict_New();
  for (int i = 0; files && wk_program_extra_name(program, i); i++)
    if (!add_extra_file(files, program, wk_program_extra_name(program, i))) Py_CLEAR(files);
  return py_finish(scope, files);
}

/* The strings of a list, which lasts as long as they are needed. The array is the scope's. */
static const char **read_names(PyObject *list, int *count) {
  *count = (int)PyList_Size(list);
  wk_storage *room = wk_storage_new((size_t)*count * sizeof(const char *));
  const char **names = room ? room->data : NULL;
  for (int i = 0; names && i < *count; i++)
    if (!(names[i] = PyUnicode_AsUTF8AndSize(PyList_GetItem(list, i), NULL))) return NULL;
  return names;
}

static PyObject *gradient(PyObject *self, PyObject *args) {
  PyObject *names;
  int parameters, cotangents;
  if (!PyArg_ParseTuple(args, "O!pp", &PyList_Type, &names, &parameters, &cotangents)) return NULL;
  wk_gradient_options options = {sizeof options, .parameters = parameters,
                                 .cotangents = cotangents};
  wk_scope scope = wk_api_begin();
  if (!(options.wrt = read_names(names, &options.wrt_count))) return py_finish(scope, NULL);
  wk_program *made;
  wk_status status = wk_program_gradient(program_of(self), &options, &made);
  return py_finish(scope, adopt(Py_TYPE(self), status, made, ((py_program *)self)->pool));
}

static PyObject *training(PyObject *self, PyObject *args) {
  wk_training_options options = {.size = sizeof options};
  PyObject *names;
  int optimizer, nesterov;
  if (!PyArg_ParseTuple(args, "iO!dddpddd", &optimizer, &PyList_Type, &names,
                        &options.learning_rate, &options.weight_decay, &options.momentum, &nesterov,
                        &options.beta1, &options.beta2, &options.epsilon))
    return NULL;
  options.optimizer = (wk_optimizer)optimizer;
  options.nesterov = nesterov;
  wk_scope scope = wk_api_begin();
  if (!(options.parameters = read_names(names, &options.parameter_count)))
    return py_finish(scope, NULL);
  wk_program *made;
  wk_status status = wk_program_training(program_of(self), &options, &made);
  return py_finish(scope, adopt(Py_TYPE(self), status, made, ((py_program *)self)->pool));
}

static PyMethodDef methods[] = {
    {"gradient", gradient, METH_VARARGS, NULL},
    {"training", training, METH_VARARGS, NULL},
    {"ports", ports, METH_VARARGS, NULL},
    {"nesting", nesting, METH_NOARGS, NULL},
    {"extra_files", extra_files, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, program_new},
    {Py_tp_dealloc, program_free},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec py_program_spec = {"wick._wick.Program", sizeof(py_program), 0, Py_TPFLAGS_DEFAULT,
                               slots};
