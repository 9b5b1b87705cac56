/* The type wick.Operator: one overload, called through the dispatcher. */
#include <string.h>

#include "binding.h"
#include "dispatch/dispatch.h"
#include "dispatch/effect.h"
#include "program/api.h"

/* Handing the GIL over and back costs more than a call on so few elements. */
enum { FEW_ELEMENTS = 4096, FEW_ARRAYS = 2 };

typedef struct py_operator {
  PyObject ob_base;
  const wk_op *op;
  bool writes;
  bool may_use_stand_ins;
} py_operator;

typedef struct call {
  const wk_schema *schema;
  int count;
  py_library library;
  PyObject *objects[WK_MAX_PARAMETERS];
  const char *keywords[WK_MAX_PARAMETERS];
  wk_box boxes[WK_MAX_PARAMETERS];
} call;

static const wk_op *op_of(PyObject *self) { return ((py_operator *)self)->op; }

/* NULL for an argument that the dispatcher will refuse, or take as one of `...`. */
static const wk_parameter *parameter_of(const call *c, int index) {
  const char *keyword = c->keywords[index];
  if (keyword) index = wk_schema_find_parameter(c->schema, keyword);
  if (index < 0 && strcmp(keyword, "input") == 0)
    index = wk_schema_find_parameter(c->schema, "self");
  return index >= 0 && index < c->schema->parameter_count ? &c->schema->parameters[index] : NULL;
}

/* Schemas take a dtype as an int, and Python gives its name. */
static wk_box read_dtype_name(const wk_parameter *parameter, wk_box text) {
  if (!parameter || wk_type_admits(parameter->type, text)) return text;
  wk_dtype dtype;
  return wk_dtype_from_name(text.string->text, &dtype) ? wk_box_int(dtype) : text;
}

static bool add_argument(call *c, PyObject *object, const char *keyword) {
  if (c->count == WK_MAX_PARAMETERS)
    return wk_fail(WK_ERR_ARGUMENT, "too many arguments for %s", c->schema->text);
  int at = c->count++;
  c->objects[at] = object;
  c->keywords[at] = keyword;
  wk_box box = py_box_in(object, &c->library);
  c->boxes[at] = box.kind == WK_BOX_STRING ? read_dtype_name(parameter_of(c, at), box) : box;
  return wk_box_ok(box);
}

static bool read_arguments(call *c, PyObject *args, PyObject *keywords) {
  for (Py_ssize_t i = 0, count = Py_SIZE(args); i < count; i++)
    if (!add_argument(c, PyTuple_GetItem(args, i), NULL)) return false;
  PyObject *key, *value;
  for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &value);) {
    const char *keyword = PyUnicode_AsUTF8AndSize(key, NULL);
    if (!keyword || !add_argument(c, value, keyword)) return false;
  }
  return true;
}

static bool is_brief(const wk_op *op, const call *c) {
  if (!(op->facts & WK_OP_POINTWISE)) return false;
  for (int i = 0; i < c->count; i++)
    if (c->boxes[i].kind == WK_BOX_TENSOR &&
        wk_geometry_numel(&c->boxes[i].tensor->geo) > FEW_ELEMENTS)
      return false;
  return true;
}

/* wk_op_call would take even a keyword-only argument by its position. */
static bool takes_by_position(const wk_schema *schema, int count) {
  return count > schema->parameter_count || !schema->parameters[count - 1].keyword_only;
}

static wk_box run(const wk_op *op, const call *c) {
  PyThreadState *thread = is_brief(op, c) ? NULL : PyEval_SaveThread();
  bool is_plain =
      c->count == 0 || (!c->keywords[c->count - 1] && takes_by_position(c->schema, c->count));
  wk_box result = is_plain ? wk_op_call(op, c->boxes, c->count)
                           : wk_op_call_keywords(op, c->boxes, c->keywords, c->count);
  if (thread) PyEval_RestoreThread(thread);
  return result;
}

/* Operators that write. */

static wk_tensor *written_tensor(const call *c, int index) {
  const wk_parameter *parameter = parameter_of(c, index);
  return parameter && parameter->written ? wk_unbox_tensor(c->boxes[index]) : NULL;
}

static bool overlap_unseen(const wk_storage *a, const wk_storage *b) {
  uintptr_t start_a = (uintptr_t)a->data, start_b = (uintptr_t)b->data;
  return a != b && start_a < start_b + b->bytes && start_b < start_a + a->bytes;
}

/* Each array gets a storage of its own, so operators cannot see that two overlap. As in NumPy, what
 * is read is then copied first. */
static void copy_overlapping_sources(call *c, const wk_tensor *target) {
  for (int i = 0; i < c->count; i++)
    if (c->boxes[i].kind == WK_BOX_TENSOR && !written_tensor(c, i) &&
        overlap_unseen(c->boxes[i].tensor->storage, target->storage))
      c->boxes[i] = WK_CALL("aten::clone", c->boxes[i]);
}

/* The caller's own object, for an argument that is returned. */
static PyObject *written_out(const call *c, wk_box result) {
  for (int i = 0; result.kind == WK_BOX_TENSOR && i < c->count; i++)
    if (wk_unbox_tensor(c->boxes[i]) == result.tensor) return Py_NewRef(c->objects[i]);
  if (result.kind != WK_BOX_TUPLE) return py_box_out(result, c->library);
  PyObject *tuple = PyTuple_New(result.list->count);
  for (int i = 0; tuple && i < result.list->count; i++) {
    PyObject *item = written_out(c, result.list->at[i]);
    if (!item || PyTuple_SetItem(tuple, i, item) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *run_writing(const wk_op *op, call *c) {
  const wk_tensor *before[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < c->count; i++) {
    wk_tensor *target = written_tensor(c, i);
    if (target) copy_overlapping_sources(c, target);
    if (target && Py_TYPE(c->objects[i]) != py_tensor_type)
      before[i] = wk_tensor_view(target, &target->geo);
  }
  wk_box result = run(op, c);
  for (int i = 0; wk_box_ok(result) && i < c->count; i++) {
    const wk_tensor *after = before[i] ? c->boxes[i].tensor : NULL;
    if (after &&
        (after->storage != before[i]->storage || !wk_geometry_equal(&after->geo, &before[i]->geo)))
      result = WK_FAIL_BOX(WK_ERR_ARGUMENT,
                           "%s changes the sizes, strides or memory of '%s', so that must be a "
                           "wick.Tensor",
                           c->schema->name, parameter_of(c, i)->name);
  }
  return written_out(c, result);
}

/* The short way, for a pointwise call on one or two small NumPy arrays. */

/* Stands for an array during one call, which spares the allocations of a counted tensor. These are
 * used under the GIL, by calls that run no Python, and their counts never fall to zero. */
static struct stand_in {
  wk_tensor tensor;
  wk_storage storage;
} stand_ins[FEW_ARRAYS];

static bool point_stand_in(struct stand_in *s, PyObject *array) {
  wk_geometry *geo = &s->tensor.geo;
  if (!py_numpy_look(array, &s->storage.data, geo) || wk_geometry_numel(geo) > FEW_ELEMENTS)
    return false;
  atomic_init(&s->tensor.object.references, 1);
  atomic_init(&s->storage.object.references, 1);
  s->storage.bytes = (size_t)(wk_geometry_span(geo) * wk_dtype_size(geo->dtype));
  s->tensor.storage = &s->storage;
  return true;
}

/* False if the call must go the long way, as it must if its result is a view of an argument. */
static bool call_on_stand_ins(const wk_op *op, PyObject *args, PyObject **result) {
  int count = (int)wk_min(Py_SIZE(args), FEW_ARRAYS + 1);
  if (count == 0 || count > FEW_ARRAYS || !takes_by_position(op->schema, count)) return false;
  wk_box boxes[FEW_ARRAYS];
  for (int i = 0; i < count; i++) {
    if (!point_stand_in(&stand_ins[i], PyTuple_GetItem(args, i))) return false;
    boxes[i] = wk_box_tensor(&stand_ins[i].tensor);
  }
  wk_scope scope = wk_scope_begin();
  wk_box made = wk_op_call(op, boxes, count);
  for (int i = 0; i < count; i++) {
    if (wk_references(&stand_ins[i].tensor) + wk_references(&stand_ins[i].storage) == 2) continue;
    wk_scope_end(scope, NULL);
    return false;
  }
  *result = py_finish(scope, py_box_out(made, (py_library){LIBRARY_NUMPY}));
  return true;
}

static PyObject *operator_call(PyObject *self, PyObject *args, PyObject *keywords) {
  const wk_op *op = op_of(self);
  PyObject *result;
  if (((py_operator *)self)->may_use_stand_ins && !wk_op_is_replaced(op) && !keywords &&
      call_on_stand_ins(op, args, &result))
    return result;
  call c; /* large, so only what is used gets initialised */
  c.schema = op->schema;
  c.count = 0;
  c.library = (py_library){0};
  wk_scope scope = wk_scope_begin();
  if (!read_arguments(&c, args, keywords)) {
    wk_error_prefix("%s", op->schema->name);
    return py_finish(scope, NULL);
  }
  bool writes = ((py_operator *)self)->writes;
  return py_finish(scope, writes ? run_writing(op, &c) : py_box_out(run(op, &c), c.library));
}

/* The type. */

static PyObject *operator_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  const char *name;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "s", (char *[]){"", NULL}, &name)) return NULL;
  wk_scope scope = wk_api_begin();
  const wk_op *op = wk_op_find(name);
  py_operator *self = op ? PyObject_New(py_operator, type) : NULL;
  if (self) {
    self->op = op;
    self->writes = wk_schema_writes(op->schema);
    self->may_use_stand_ins = (op->facts & WK_OP_POINTWISE) && !wk_op_has_effect(op);
  }
  return py_finish(scope, (PyObject *)self);
}

static PyObject *operator_repr(PyObject *self) {
  return PyUnicode_FromFormat("<wick.Operator %s>", op_of(self)->schema->text);
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
  return PyUnicode_FromString(op_of(self)->schema->name);
}

static PyObject *get_schema(PyObject *self, void *Py_UNUSED(closure)) {
  return PyUnicode_FromString(op_of(self)->schema->text);
}

static PyObject *get_is_implemented(PyObject *self, void *Py_UNUSED(closure)) {
  wk_scope scope = wk_api_begin();
  bool is_implemented = wk_op_is_implemented(op_of(self));
  return py_finish(scope, wk_failed() ? NULL : PyBool_FromLong(is_implemented));
}

static PyGetSetDef attributes[] = {
    {"name", get_name},
    {"schema", get_schema},
    {"is_implemented", get_is_implemented},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "Operator(name, /)\n--\n\nOne overload, such as 'aten::add.Tensor'."},
    {Py_tp_new, operator_new},
    {Py_tp_dealloc, py_free},
    {Py_tp_call, operator_call},
    {Py_tp_repr, operator_repr},
    {Py_tp_getset, attributes},
    {0},
};

PyType_Spec py_operator_spec = {"wick.Operator", sizeof(py_operator), 0, Py_TPFLAGS_DEFAULT, slots};
