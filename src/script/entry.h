/* What the parts of making an entry share. */
#pragma once

#include "script/classes.h"
#include "script/compiler.h"

/* An attribute that changes, in one object. */
typedef struct wk_entry_change {
  wk_entry_attribute attribute;
  const wk_list *object;
  int slot, index; /* in the object, and in the runner's list */
} wk_entry_change;

typedef struct wk_entry_builder {
  wk_package *package;
  wk_entry *entry;
  wk_arena arena;
  wk_block *block;
  wk_map made; /* what each object and weight became, by its address */
  WK_VECTOR(wk_global *)
  functions;  /* the hooks that come before, the method, and the other hooks */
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

/* Whether it can hold only a tensor, a number or None. */
static inline bool wk_entry_is_plain(const wk_type *type) {
  type = wk_without_none(type);
  return type->kind == WK_TYPE_TENSOR || wk_type_is_numeric(type);
}

/* entry_module.c */

/* Adds the inputs for all the weights, makes the module from them, and lists what changes in it. */
wk_value *wk_entry_module(wk_entry_builder *b, wk_script_class *owner, const wk_list *module);
/* Move each attribute that changes from the runner's list to its object, and back. */
void wk_entry_load_attributes(wk_entry_builder *b, wk_value *list);
void wk_entry_store_attributes(wk_entry_builder *b, wk_value *list);
/* A frozen module's weights are constants of its code. This makes them inputs, which can change. */
void wk_entry_bind_constants(const wk_entry_builder *b, const wk_block *block);

/* entry_arguments.c */

/* Adds the inputs for one parameter of the method, and makes the argument from them. */
wk_value *wk_entry_argument(wk_entry_builder *b, const wk_parameter *parameter);
