/* Boxed values: what operators take and return. A box is passed by value and borrows the object in
 * it; containers hold their own references. A zeroed box is invalid, which means failure. */
#pragma once

#include "base/text.h"
#include "tensor/tensor.h"

typedef enum wk_box_kind {
  WK_BOX_INVALID,
  WK_BOX_NONE,
  WK_BOX_BOOL,
  WK_BOX_INT, /* also a ScalarType, Layout or MemoryFormat, by PyTorch's number */
  WK_BOX_FLOAT,
  WK_BOX_COMPLEX,
  /* The kinds from here on hold an object. */
  WK_BOX_STRING, /* also a Device */
  WK_BOX_TENSOR,
  WK_BOX_LIST,
  WK_BOX_TUPLE,
  WK_BOX_DICT,
  WK_BOX_CALLABLE,
} wk_box_kind;

typedef struct wk_box {
  wk_box_kind kind;
  /* A number that came from an input or from data. Plans take it as a run-time operand where they
   * would otherwise build it in. The dispatcher passes the mark on through arithmetic. */
  bool varying;
  union {
    bool boolean;
    int64_t integer;
    double real;
    double parts[2];
    void *object;
    struct wk_string *string;
    wk_tensor *tensor;
    struct wk_list *list; /* lists and tuples */
    struct wk_dict *dict;
    struct wk_callable *callable;
  };
} wk_box;

typedef struct wk_string {
  wk_object object;
  size_t length;
  char text[]; /* terminated by NUL */
} wk_string;

typedef struct wk_list {
  wk_object object;
  int count, capacity;
  wk_box *at;
} wk_list;

/* Keys and values in insertion order. */
typedef struct wk_dict {
  wk_object object;
  wk_list *keys, *values;
} wk_dict;

#define WK_INVALID ((wk_box){.kind = WK_BOX_INVALID})
#define WK_NONE ((wk_box){.kind = WK_BOX_NONE})
/* An array and its length as two arguments: wk_box_tuple(WK_BOXES(a, b)). */
#define WK_BOXES(...) ((const wk_box[]){__VA_ARGS__}), WK_COUNT(((wk_box[]){__VA_ARGS__}))

static inline bool wk_box_ok(wk_box box) { return box.kind != WK_BOX_INVALID; }
static inline bool wk_box_is_none(wk_box box) { return box.kind == WK_BOX_NONE; }
static inline bool wk_box_is_number(wk_box box) {
  return box.kind >= WK_BOX_BOOL && box.kind <= WK_BOX_COMPLEX;
}
static inline bool wk_box_is_sequence(wk_box box) {
  return box.kind == WK_BOX_LIST || box.kind == WK_BOX_TUPLE;
}
static inline bool wk_box_has_object(wk_box box) { return box.kind >= WK_BOX_STRING; }

static inline wk_box wk_box_bool(bool value) {
  return (wk_box){.kind = WK_BOX_BOOL, .boolean = value};
}
static inline wk_box wk_box_int(int64_t value) {
  return (wk_box){.kind = WK_BOX_INT, .integer = value};
}
static inline wk_box wk_box_float(double value) {
  return (wk_box){.kind = WK_BOX_FLOAT, .real = value};
}
static inline wk_box wk_box_complex(double real, double imaginary) {
  return (wk_box){.kind = WK_BOX_COMPLEX, .parts = {real, imaginary}};
}
/* Invalid for NULL, so that a failure passes through. */
static inline wk_box wk_box_object(wk_box_kind kind, void *object) {
  return (wk_box){.kind = object ? kind : WK_BOX_INVALID, .object = object};
}
static inline wk_box wk_box_tensor(wk_tensor *tensor) {
  return wk_box_object(WK_BOX_TENSOR, tensor);
}
/* The tensor in a box; NULL for None or a failure. */
static inline wk_tensor *wk_unbox_tensor(wk_box box) {
  return box.kind == WK_BOX_TENSOR ? box.tensor : NULL;
}
/* A bool, int or float as a double; the real part of a complex number. */
static inline double wk_unbox_real(wk_box box) {
  if (box.kind == WK_BOX_BOOL) return box.boolean;
  return box.kind == WK_BOX_INT ? (double)box.integer : box.real;
}

static inline wk_box wk_box_retain(wk_box box) {
  if (wk_box_has_object(box)) wk_retain(box.object);
  return box;
}
static inline void wk_box_release(wk_box box) {
  if (wk_box_has_object(box)) wk_release(box.object);
}
/* wk_scope_end for a boxed result. */
wk_box wk_scope_end_box(wk_scope scope, wk_box result);
/* wk_fail for functions that return a box. */
#define WK_FAIL_BOX(...) (wk_fail(__VA_ARGS__), WK_INVALID)

wk_box wk_box_string(const char *text, size_t length);
/* These copy the items, and are invalid if any item is. */
wk_box wk_box_list(const wk_box *items, int count);
wk_box wk_box_tuple(const wk_box *items, int count);
wk_box wk_box_ints(int count, const int64_t *values);
wk_box wk_box_dict(void);

bool wk_list_append(wk_list *list, wk_box item);
/* Reads a list of at most WK_MAX_RANK ints. Returns their number, or -1 on failure. */
int wk_unbox_ints(wk_box list, int64_t values[WK_MAX_RANK]);

bool wk_dict_set(wk_dict *dict, wk_box key, wk_box value);
/* Invalid, with no error, when the key is absent. */
wk_box wk_dict_get(const wk_dict *dict, wk_box key);

/* Same kind and contents; tensors and callables by identity; NaN equals NaN, 0.0 is not -0.0. */
bool wk_box_same(wk_box a, wk_box b);
/* Python's name for the kind. */
const char *wk_box_kind_name(wk_box_kind kind);
/* As Python's repr(), except that a tensor shows its dtype and sizes only. */
void wk_box_print(wk_text *out, wk_box box);
