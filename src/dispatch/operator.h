/* The operator table: one record for each overload, made when it is first asked for and kept for
 * the life of the process. A name in ops/schemas.txt is *known* even if nothing implements it. */
#pragma once

#include "dispatch/callable.h"
#include "dispatch/schema.h"

typedef struct wk_op wk_op;

/* A primitive's arguments: one per parameter, of the schema's type, with defaults filled in. */
typedef struct wk_args {
  const wk_box *at;
  int count;
  const wk_op *op;
  int tag; /* from the primitive's row, so that one function can serve a family */
} wk_args;

/* An operator written in C. It checks its arguments, makes its results and launches kernels to fill
 * them (dispatch/kernel.h), so on fake tensors the same function is its shape rule. It runs in a
 * scope of its own, and the dispatcher puts the operator's name before its errors. A tuned operator
 * leaves rare cases to its script by returning wk_op_decompose(args->op, args->at, args->count). */
typedef wk_box wk_primitive_fn(const wk_args *args);

/* A table ends with a zeroed row. */
typedef struct wk_primitive {
  const char *name; /* of a known overload; or a whole schema, to define one that ATen lacks */
  wk_primitive_fn *run;
  int tag;
  unsigned facts;
} wk_primitive;

/* Facts that a schema does not state. They are the words after it in ops/schemas.txt. */
enum {
  WK_OP_CORE = 1 << 0,              /* Core ATen */
  WK_OP_RANDOM = 1 << 1,            /* draws from the generator */
  WK_OP_CHANGES_METADATA = 1 << 2,  /* in place on sizes and strides, like t_ */
  WK_OP_MAY_RETURN_INPUT = 1 << 3,  /* like dropout, though no annotation says so */
  WK_OP_WRITES_STATISTICS = 1 << 4, /* running_mean and running_var, when training */
  WK_OP_POINTWISE = 1 << 5, /* each element of its result comes from the same one of each operand */
  WK_OP_EXACT_OUT = 1 << 6, /* `out` must have the result's own dtype */
  WK_OP_SEPARATE_OUT = 1 << 7, /* `out` may overlap no input */
  WK_OP_USER_DEFINED = 1 << 8, /* by wk_op_define */
  WK_OP_ORDERED = 1 << 9,      /* its effect is ordered, as a collective's is */
  /* These come from a primitive's row. */
  WK_OP_METADATA_ONLY = 1 << 10, /* touches no data and makes no tensor */
  WK_OP_NO_GRADIENT = 1 << 11,   /* its result does not depend on its arguments' elements */
};

/* What can be registered for an operator. */
typedef enum wk_op_slot {
  WK_SLOT_IMPLEMENTATION, /* a wk_callable */
  WK_SLOT_SHAPE_RULE,     /* a wk_callable, for the kernels of dispatch/foreign.h */
  WK_SLOT_DERIVATIVE,     /* autograd's */
  WK_SLOT_SHARDED,        /* a wk_callable, for calls on sharded tensors */
  WK_SLOT_COUNT
} wk_op_slot;

struct wk_op {
  const wk_schema *schema;
  unsigned facts;
  const wk_primitive *primitive;
  /* The rest is the dispatcher's. */
  _Atomic(wk_callable *) built_in; /* the library's decomposition, once compiled */
  _Atomic(struct wk_handle *) registered[WK_SLOT_COUNT]; /* newest first */
  _Atomic int effect;                                    /* see dispatch/effect.c */
  _Atomic(const wk_op *) derived_from;
  _Atomic(const struct wk_derivative *) derivative; /* autograd's, once looked up */
};

/* Fails unless the name has the form `namespace::name` or `namespace::name.overload`. */
bool wk_op_check_name(const char *name);
/* By "aten::add.Tensor" or "aten::relu". NULL, with no error, when the name is unknown. */
const wk_op *wk_op_lookup(const char *name);
/* The same, but an unknown name is an error. */
const wk_op *wk_op_find(const char *name);
/* Every overload of "aten::add", in the order of their names. Returns how many, or -1. */
enum { WK_MAX_OVERLOADS = 64 };
int wk_op_overloads(const char *base_name, const wk_op *found[WK_MAX_OVERLOADS]);

/* Whether a call would find a primitive, a decomposition or an overload to derive from. */
bool wk_op_is_implemented(const wk_op *op);
/* The operator as a value, for higher-order operators; and back, NULL for another callable. */
wk_callable *wk_op_callable(const wk_op *op);
const wk_op *wk_callable_op(const wk_callable *callable);

/* The library's own implementations. Start-up installs them before any lookup. */
typedef struct wk_built_ins {
  const wk_primitive *const *primitives; /* tables, ended by NULL */
  bool (*has_decomposition)(const wk_op *op);
  wk_callable *(*compile_decomposition)(const wk_op *op); /* called with no lock held */
} wk_built_ins;
void wk_dispatch_install(const wk_built_ins *built_ins);

/* Run-time registration. The newest implementation of an operator wins, over built-in ones too, and
 * releasing a handle, in any order, restores what would be there without it. */
typedef struct wk_handle wk_handle;
wk_handle *wk_op_define(const char *schema);
/* Retains `object`. NULL, with no new error, if that or `op` is NULL. */
wk_handle *wk_op_attach(const wk_op *op, wk_op_slot slot, void *object);
static inline wk_handle *wk_op_implement(const wk_op *op, wk_callable *implementation) {
  return wk_op_attach(op, WK_SLOT_IMPLEMENTATION, implementation);
}
void wk_handle_release(wk_handle *handle);
/* The newest object in a slot, in the current scope; NULL if there is none. */
void *wk_op_attached(const wk_op *op, wk_op_slot slot);
static inline bool wk_op_is_replaced(const wk_op *op) {
  return op->registered[WK_SLOT_IMPLEMENTATION];
}

/* Changes with every registration and release, so that a plan can tell when it is stale. */
uint64_t wk_dispatch_generation(void);
void wk_dispatch_invalidate(void);
