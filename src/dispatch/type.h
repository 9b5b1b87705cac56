/* The static types of schemas, scripts and graphs. Types are interned for the life of the process,
 * so equal types are the same pointer. Constructors pass NULL through. */
#pragma once

#include "tensor/box.h"

typedef enum wk_type_kind {
  WK_TYPE_NONE,
  WK_TYPE_BOOL,
  WK_TYPE_INT, /* also SymInt, ScalarType, Layout and MemoryFormat */
  WK_TYPE_FLOAT,
  WK_TYPE_COMPLEX,
  WK_TYPE_NUMBER, /* Scalar: any of the four above */
  WK_TYPE_STRING, /* also Device */
  WK_TYPE_TENSOR,
  WK_TYPE_CALLABLE,
  WK_TYPE_ANY,
  WK_TYPE_OPTIONAL, /* items: the element */
  WK_TYPE_LIST,     /* items: the element */
  WK_TYPE_TUPLE,    /* items: each member */
  WK_TYPE_DICT,     /* items: key, value */
  WK_TYPE_VARIABLE, /* the `t` of `t[]`; has a name */
  WK_TYPE_CLASS,    /* Generator, Storage, a custom class; has a name */
} wk_type_kind;

typedef struct wk_type {
  wk_type_kind kind;
  const char *text; /* as a script spells it, such as "Optional[List[int]]" */
  int count;
  const struct wk_type *const *items;
} wk_type;

/* For the kinds up to WK_TYPE_ANY. Never fails. */
const wk_type *wk_type_simple(wk_type_kind kind);
/* An Optional of None, of Any or of an Optional is that type itself. */
const wk_type *wk_type_optional(const wk_type *element);
const wk_type *wk_type_list(const wk_type *element);
const wk_type *wk_type_tuple(const wk_type *const *members, int count);
const wk_type *wk_type_dict(const wk_type *key, const wk_type *value);
const wk_type *wk_type_named(wk_type_kind kind, const char *name, size_t length);

/* Whether every value of `type` is one of `other`, with no conversion. Lists are invariant. */
bool wk_type_is_subtype(const wk_type *type, const wk_type *other);
/* Whether this value is of the type, looking at every element of a container. */
bool wk_type_admits(const wk_type *type, wk_box value);
