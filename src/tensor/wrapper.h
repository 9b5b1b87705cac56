/* The inside of wrapper tensors, which <wick/subclass.h> declares.
 *
 * A wrapper's storage has a size and an identity but no data. Wrappers that alias share it, so
 * autograd treats their views and writes as it does those of plain tensors. Inner tensors belong to
 * one wrapper alone, since a hook may reshape them in place, and never have a history. */
#pragma once

#include <wick/subclass.h>

#include "tensor/box.h"

enum { WK_MAX_WRAPPER_DEPTH = 32 };

typedef struct wk_wrapper {
  wk_object object;
  const wk_subclass *subclass;
  wk_list *names; /* strings */
  wk_box metadata, device;
  int64_t layout;
  int depth; /* 1 if all its inner tensors are plain */
  int count;
  const char **name_texts;
  wk_tensor *tensors[];
} wk_wrapper;

/* A wrapper on `storage`, with all of `like` but its inner tensors, whose depth is not checked. */
wk_tensor *wk_wrapper_over(wk_storage *storage, const wk_geometry *geo, const wk_wrapper *like,
                           wk_tensor *const *tensors);

/* Fails, naming the class, for a wrapper: for whatever is about to touch a tensor's data. */
bool wk_tensor_check_plain(const wk_tensor *tensor);

/* The same class and metadata, and so on inwards. Any two plain tensors are alike. */
bool wk_tensors_same_class(const wk_tensor *a, const wk_tensor *b);

/* Calls `visit` on a plain tensor, or on those inside a wrapper, depth first, until it says false.
 * Allocates nothing. */
typedef bool wk_plain_visitor(void *context, wk_tensor *plain);
bool wk_tensor_visit_plain(wk_tensor *tensor, wk_plain_visitor *visit, void *context);

/* A tensor with no history that is like this one, but on the storages that `map` gives for those of
 * its plain tensors, in that same order. NULL passes through, and stops it. */
typedef wk_storage *wk_storage_fn(void *context, wk_storage *storage);
wk_tensor *wk_tensor_map_storages(wk_tensor *tensor, wk_storage_fn *map, void *context);

/* The same elements with no history, where changes to the tensor's metadata do not reach. */
wk_tensor *wk_tensor_alias(wk_tensor *tensor);

/* Grows with each call that writes its elements. */
uint64_t wk_tensor_version(wk_tensor *tensor);
