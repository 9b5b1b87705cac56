/* Tensors: strided views over shared storage.
 *
 * Functions that take a tensor accept NULL and then return NULL, so calls nest and the first error
 * is the one reported. Elements are read and written by kernels (dispatch/kernel.h), since a
 * tensor may be fake: sizes, strides and a dtype with no data. */
#pragma once

#include "base/object.h"
#include "tensor/geometry.h"

typedef enum wk_storage_kind {
  WK_STORAGE_VARIABLE, /* may differ from run to run, and may be written */
  WK_STORAGE_WEIGHT,   /* never changes; plans know it by its `id` and fold it */
  WK_STORAGE_LITERAL,  /* never changes; plans know it by its bytes and fold it */
  WK_STORAGE_FAKE,     /* has no data, or none until a trace has run */
  WK_STORAGE_WRAPPER,  /* never has data: see tensor/wrapper.h */
} wk_storage_kind;

typedef struct wk_storage {
  wk_object object;
  void *data; /* aligned to the element size at least */
  size_t bytes;
  wk_storage_kind kind;
  bool owns_data;
  bool file_backed; /* lies in a read-only file mapping, whose pages may be given back */
  void *owner;      /* optional object that keeps borrowed data alive */
  uint64_t id;      /* unique in the process */
  uint64_t version; /* counts the calls that have written it */
} wk_storage;

struct wk_tensor {
  wk_object object;
  wk_storage *storage;
  struct wk_wrapper *wrapper; /* retained; NULL for a plain tensor */
  bool is_number;             /* a wrapped Python scalar, which promotes as one */
  /* For autograd. A view has no history of its own: it sees part of its base's latest. */
  struct wk_tensor *base;     /* retained; never itself a view */
  struct wk_history *history; /* retained; what made it, as its result number `output` */
  int output;
  wk_geometry geo;
};

/* Variable storage with uninitialised data, even in fake mode. */
wk_storage *wk_storage_new(size_t bytes);
/* Variable storage with a copy of the data. */
wk_storage *wk_storage_clone(const wk_storage *storage);
/* Storage over memory that someone else frees. It retains `owner`, which may be NULL. */
wk_storage *wk_storage_borrow(void *data, size_t bytes, wk_storage_kind kind, void *owner);
/* Turns fake storage into variable storage with uninitialised data. */
bool wk_storage_materialize(wk_storage *storage);

static inline bool wk_storage_is_constant(const wk_storage *storage) {
  return storage->kind == WK_STORAGE_WEIGHT || storage->kind == WK_STORAGE_LITERAL;
}

/* While this is on, the thread's wk_tensor_empty* make fake tensors. Returns the old setting. */
bool wk_fake_mode_set(bool on);

/* Checks a geometry that may have come from anywhere, and finds the storage that it needs. */
bool wk_geometry_measure(const wk_geometry *geo, size_t *bytes);
/* A tensor over `storage`. Fails unless `geo` is valid and lies inside it. */
wk_tensor *wk_tensor_over(wk_storage *storage, const wk_geometry *geo);
/* Another view of the same storage, checked likewise. */
wk_tensor *wk_tensor_view(wk_tensor *base, const wk_geometry *geo);
/* A view that is stretched to these sizes, or the tensor itself if it has them. */
wk_tensor *wk_tensor_expand(wk_tensor *tensor, int rank, const int64_t *sizes);

/* As wk_tensor_empty, but with the strides of `geo`; dense in the order of `like`. */
wk_tensor *wk_tensor_empty_strided(const wk_geometry *geo);
wk_tensor *wk_tensor_empty_like(wk_tensor *like, wk_dtype dtype);

/* A row-major tensor that has data even in fake mode, for the caller to fill at once. */
wk_tensor *wk_tensor_host(wk_dtype dtype, int rank, const int64_t *sizes);
/* A read-only copy of `data`. Results are writable, so an operator returns a clone of it. */
wk_tensor *wk_tensor_literal(wk_dtype dtype, int rank, const int64_t *sizes, const void *data);

/* The tensor that holds this one's history: its base, or itself. */
static inline wk_tensor *wk_tensor_root(wk_tensor *tensor) {
  return tensor->base && tensor->base->storage == tensor->storage ? tensor->base : tensor;
}
/* Whether gradients flow through it. */
static inline bool wk_tensor_is_tracked(wk_tensor *tensor) {
  return wk_tensor_root(tensor)->history;
}
/* Replaces its history, with none for NULL, and parts it from its base. */
void wk_tensor_set_history(wk_tensor *tensor, struct wk_history *history, int output);

static inline bool wk_tensor_is_fake(const wk_tensor *tensor) {
  return tensor->storage->kind == WK_STORAGE_FAKE;
}

/* Whether the stretches of storage that they span meet. */
bool wk_tensors_may_overlap(const wk_tensor *a, const wk_tensor *b);

/* The first element of a tensor that has data. An operator must call wk_tensor_observe first. */
static inline void *wk_tensor_address(const wk_tensor *tensor) {
  char *data = tensor->storage->data;
  if (!data || wk_geometry_numel(&tensor->geo) == 0) return data;
  return data + tensor->geo.offset * wk_dtype_size(tensor->geo.dtype);
}
