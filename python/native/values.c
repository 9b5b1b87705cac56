/* Python's values as boxes, and back. */
#include "binding.h"
#include "tensor/tree.h"

static wk_box convert(PyObject *object, py_library *library, int depth, bool adapted);

static wk_box int_in(PyObject *object) {
  int overflow;
  long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow ? WK_FAIL_BOX(WK_ERR_ARGUMENT, "an int does not fit in 64 bits")
                  : wk_box_int(value);
}

static wk_box string_in(PyObject *object) {
  Py_ssize_t length;
  const char *text = PyUnicode_AsUTF8AndSize(object, &length);
  return text ? wk_box_string(text, (size_t)length) : WK_INVALID;
}

static wk_box sequence_in(PyObject *object, py_library *library, int depth) {
  if (depth > WK_MAX_NESTING) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a list is nested too deeply");
  /* Adapting an item runs Python, which could change a list. */
  PyObject *items = PySequence_Tuple(object);
  if (!items) return WK_INVALID;
  wk_box list = PyList_Check(object) ? wk_box_list(NULL, 0) : wk_box_tuple(NULL, 0);
  for (Py_ssize_t i = 0; i < PyTuple_Size(items) && wk_box_ok(list); i++) {
    wk_box item = convert(PyTuple_GetItem(items, i), library, depth + 1, false);
    if (!wk_box_ok(item) || !wk_list_append(list.list, item)) list = WK_INVALID;
  }
  Py_DECREF(items);
  return list;
}

/* What is adapted is a copy, which must not be written in the original's place, or else a capsule
 * over the original. */
static wk_box adapt(PyObject *object, py_library *library, int depth) {
  PyObject *adapted = py_call_helper("adapt", object);
  if (!adapted) return WK_INVALID;
  wk_box box = convert(adapted, library, depth, true);
  if (box.kind == WK_BOX_TENSOR && !PyCapsule_CheckExact(adapted))
    box.tensor->storage->kind = WK_STORAGE_WEIGHT;
  Py_DECREF(adapted);
  return box;
}

static wk_box convert(PyObject *object, py_library *library, int depth, bool adapted) {
  if (object == Py_None) return WK_NONE;
  if (PyBool_Check(object)) return wk_box_bool(object == Py_True);
  if (PyFloat_CheckExact(object)) return wk_box_float(PyFloat_AsDouble(object));
  if (PyComplex_CheckExact(object))
    return wk_box_complex(PyComplex_RealAsDouble(object), PyComplex_ImagAsDouble(object));
  unsigned long flags = PyType_GetFlags(Py_TYPE(object));
  if (flags & Py_TPFLAGS_LONG_SUBCLASS) return int_in(object);
  if (flags & Py_TPFLAGS_UNICODE_SUBCLASS) return string_in(object);
  if (flags & (Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS))
    return sequence_in(object, library, depth);
  wk_tensor *tensor = py_tensor_in(object, library);
  if (tensor || wk_failed() || PyErr_Occurred()) return wk_box_tensor(tensor);
  if (!adapted) return adapt(object, library, depth);
  PyErr_Format(PyExc_TypeError, "Wick cannot use a %R", Py_TYPE(object));
  return WK_INVALID;
}

wk_box py_box_in(PyObject *object, py_library *library) {
  return convert(object, library, 0, false);
}

PyObject *py_tuple_out(const wk_box *items, int count, py_library library) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *item = py_box_out(items[i], library);
    if (!item || PyTuple_SetItem(tuple, i, item) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *list_out(const wk_list *list, py_library library) {
  PyObject *tuple = py_tuple_out(list->at, list->count, library);
  PyObject *result = tuple ? PySequence_List(tuple) : NULL;
  Py_XDECREF(tuple);
  return result;
}

static PyObject *dict_out(const wk_dict *dict, py_library library) {
  PyObject *result = PyDict_New();
  for (int i = 0; result && i < dict->keys->count; i++) {
    PyObject *key = py_box_out(dict->keys->at[i], library);
    PyObject *value = key ? py_box_out(dict->values->at[i], library) : NULL;
    if (!value || PyDict_SetItem(result, key, value) != 0) Py_CLEAR(result);
    Py_XDECREF(key);
    Py_XDECREF(value);
  }
  return result;
}

PyObject *py_box_out(wk_box box, py_library library) {
  switch (box.kind) {
    case WK_BOX_INVALID: return NULL;
    case WK_BOX_NONE: Py_RETURN_NONE;
    case WK_BOX_BOOL: return PyBool_FromLong(box.boolean);
    case WK_BOX_INT: return PyLong_FromLongLong(box.integer);
    case WK_BOX_FLOAT: return PyFloat_FromDouble(box.real);
    case WK_BOX_COMPLEX: return PyComplex_FromDoubles(box.parts[0], box.parts[1]);
    case WK_BOX_STRING:
      return PyUnicode_DecodeUTF8(box.string->text, (Py_ssize_t)box.string->length, "replace");
    case WK_BOX_TENSOR: return py_tensor_out(box.tensor, library);
    case WK_BOX_LIST: return list_out(box.list, library);
    case WK_BOX_TUPLE: return py_tuple_out(box.list->at, box.list->count, library);
    case WK_BOX_DICT: return dict_out(box.dict, library);
    default:
      return wk_fail_null(WK_ERR_UNSUPPORTED, "a %s has no form in Python",
                          wk_box_kind_name(box.kind));
  }
}
