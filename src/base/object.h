/* Reference-counted objects, and the scopes that own new ones.
 *
 * One rule holds everywhere: arguments are borrowed, and an object that a function returns belongs
 * to this thread's innermost scope. Whoever keeps it longer retains it. */
#pragma once

#include <stdatomic.h>

#include <wick/tensor.h>

#include "base/common.h"

/* The first member of every counted structure. */
typedef struct wk_object {
  atomic_int references;
  void (*finalize)(void *self); /* optional; releases what the object holds, not the object */
} wk_object;

/* A zeroed object of `size` bytes in the innermost scope. Fails if there is no scope. */
void *wk_object_new(size_t size, void (*finalize)(void *self));

/* Zeroed memory that belongs to the scope. */
void *wk_scope_array(int64_t count, size_t size);

static inline int wk_references(const void *object) {
  return atomic_load_explicit(&((const wk_object *)object)->references, memory_order_acquire);
}

/* Hands one of the caller's references to the innermost scope. On failure it is released. */
void *wk_scope_adopt(void *object);
