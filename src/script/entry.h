/* What the two halves of making an entry share: the module's, and the arguments'. */
#pragma once

#include "script/classes.h"

/* An attribute that changes, in one object. */
typedef struct wk_entry_change {
  wk_entry_attribute attribute;
  const wk_list *object;
  int slot, index;
} wk_entry_change;

typedef struct wk_entry_builder {
  wk_package *package;
  wk_entry *entry;
  wk_arena arena;
  wk_block *block;
  wk_map made;
  WK_VECTOR(wk_global *) functions;
  int method; /* its place among those */
  WK_VECTOR(wk_entry_change) changes;
  bool differentiates; /* the code calls torch.autograd.grad or backward */
} wk_entry_builder;

/* "OUTER.TEXT", in the entry's arena. It is "" after a failure. */
const char *wk_entry_path(wk_entry_builder *b, const char *outer, const char *format, ...)
    WK_PRINTF(3, 4);
wk_value *wk_entry_operator(wk_entry_builder *b, const char *name, wk_value *const *inputs,
                            int count, const wk_type *type);
wk_value *wk_entry_dict(wk_entry_builder *b, wk_list *keys, wk_value *const *values,
                        const wk_type *type);

/* Whether a caller can give a value of this type: a tensor or a number. */
static inline bool wk_entry_is_input(const wk_type *type) {
  return type->kind == WK_TYPE_TENSOR ||
         (type->kind >= WK_TYPE_BOOL && type->kind <= WK_TYPE_NUMBER);
}

/* Adds the inputs for one parameter of the method, and makes the argument from them. */
wk_value *wk_entry_argument(wk_entry_builder *b, const wk_parameter *parameter);
