/* The code of a TorchScript archive: classes and functions in the form that PyTorch prints.
 *
 * All of it is untrusted. A package is for one thread, and is needed until an entry is made. */
#pragma once

#include "base/vector.h"
#include "graph/graph.h"

typedef struct wk_package wk_package;

/* `version` is the archive's, on which the meaning of a few operators depends. */
wk_package *wk_package_new(int64_t version);
/* `file` is the member's name, such as "code/__torch__/torch/nn.py". Only its outline is read. */
bool wk_package_add_file(wk_package *package, const char *file, const char *text, size_t length);
/* The tuple whose items the code calls CONSTANTS.c0 and so on. */
bool wk_package_set_constants(wk_package *package, wk_box constants);
/* A pickled object, or the member of an enum. It runs the class's __setstate__, if it has one. */
wk_box wk_package_restore(wk_package *package, const char *class_name, wk_box state);

typedef enum wk_weight_role { WK_OTHER_WEIGHT, WK_PARAMETER, WK_BUFFER } wk_weight_role;

/* A tensor, or an object of a C++ class. */
typedef struct wk_entry_weight {
  const char *name; /* "encoder.0.bias" */
  wk_weight_role role;
  wk_box value;
} wk_entry_weight;

/* A tensor or number among the method's arguments. */
typedef struct wk_entry_input {
  const char *path; /* "hidden.0" */
  const wk_type *type;
  wk_box default_value; /* None if it has none */
  bool optional;
} wk_entry_input;

/* An attribute that a run may assign, or whose list or dict it may change. */
typedef struct wk_entry_attribute {
  const char *name;
  const wk_type *type;
  wk_box initial;
  int weight; /* the one that is its initial value, or -1 */
} wk_entry_attribute;

/* One method of a module, as a function of tensors and numbers. */
typedef struct wk_entry {
  wk_object object;
  wk_arena arena;
  wk_list *held;
  const char *class_name, *method;
  wk_box method_names; /* a list: all that the module has */
  /* Sealed. It takes the weights and then the inputs, and finds the attributes that change, in
   * their order, in the list that wick::attributes gives. */
  wk_graph *graph;
  const wk_type *result_type;
  WK_VECTOR(wk_entry_weight) weights;
  WK_VECTOR(wk_entry_input) inputs;
  /* The first `plain_count` can hold only a tensor, a number or None. */
  WK_VECTOR(wk_entry_attribute) attributes;
  int plain_count;
} wk_entry;

/* Compiles a method and all that it calls. NULL means forward, or else the only one. */
wk_entry *wk_package_enter(wk_package *package, wk_box module, const char *method);
