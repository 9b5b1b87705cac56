/* The inside of boxed values, which <wick/tensor.h> declares. A box borrows the object in it;
 * containers hold their own references. A zeroed box is invalid, which means failure. */
#pragma once

#include "base/text.h"
#include "tensor/tensor.h"

typedef struct wk_string {
  wk_object object;
  size_t length;
  char text[]; /* terminated by NUL */
} wk_string;

typedef struct wk_list {
  wk_object object;
  int count, capacity;
  wk_box *at;
  struct wk_list *next_to_free; /* box.c's */
} wk_list;

/* Keys and values in insertion order. */
typedef struct wk_dict {
  wk_object object;
  wk_list *keys, *values;
  int *slots; /* dict.c's hash table, of positions; -1 is an empty slot */
  size_t slot_count;
} wk_dict;

/* An object of a user's class. */
typedef struct wk_opaque {
  wk_object object;
  const char *class_name; /* lasts for the life of the process */
  wk_release_fn *finalize;
  max_align_t data[];
} wk_opaque;

static inline bool wk_box_is_none(wk_box box) { return box.kind == WK_BOX_NONE; }
static inline bool wk_box_is_number(wk_box box) {
  return box.kind >= WK_BOX_BOOL && box.kind <= WK_BOX_COMPLEX;
}
static inline bool wk_box_is_sequence(wk_box box) {
  return box.kind == WK_BOX_LIST || box.kind == WK_BOX_TUPLE;
}
static inline bool wk_box_has_object(wk_box box) { return box.kind >= WK_BOX_STRING; }
/* The items of a list or tuple, or the values of a dict; NULL for anything else. */
static inline wk_list *wk_box_children(wk_box box) {
  if (box.kind == WK_BOX_DICT) return box.dict->values;
  return wk_box_is_sequence(box) ? box.list : NULL;
}

/* Invalid for NULL, so that a failure passes through. */
static inline wk_box wk_box_object(wk_box_kind kind, void *object) {
  return (wk_box){.kind = object ? kind : WK_BOX_INVALID, .object = object};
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
/* wk_fail for functions that return a box. */
#define WK_FAIL_BOX(...) (wk_fail(__VA_ARGS__), WK_INVALID)

wk_box wk_box_dict(void);

bool wk_list_append(wk_list *list, wk_box item);
/* Replaces an item. False, with no change, if the new one is invalid. */
bool wk_list_set(wk_list *list, int index, wk_box item);
/* Reads a list of at most WK_MAX_RANK ints. Returns their number, or -1 on failure. */
int wk_unbox_ints(wk_box list, int64_t values[WK_MAX_RANK]);
/* Reads a dimension or a list of them, as a bit for each. Fails if one is named twice. */
bool wk_unbox_dims(wk_box dims, int rank, uint32_t *named);
/* Reads a ScalarType argument. For None it leaves `*dtype` as it is. */
static inline bool wk_unbox_dtype(wk_box argument, wk_dtype *dtype) {
  return wk_box_is_none(argument) || wk_dtype_from_number(argument.integer, dtype);
}

bool wk_dict_set(wk_dict *dict, wk_box key, wk_box value);
/* Invalid, with no error, when the key is absent. */
wk_box wk_dict_get(const wk_dict *dict, wk_box key);
/* The key's position, or -1. */
int wk_dict_find(const wk_dict *dict, wk_box key);
/* Must follow the removal of any key. */
void wk_dict_reindex(wk_dict *dict);

/* Same kind and contents; tensors and callables by identity; NaN equals NaN, 0.0 is not -0.0. */
bool wk_box_same(wk_box a, wk_box b);
/* Python's name for the kind. */
const char *wk_box_kind_name(wk_box_kind kind);
/* As Python's repr(), except that a tensor shows its dtype and sizes only. */
void wk_box_print(wk_text *out, wk_box box);
