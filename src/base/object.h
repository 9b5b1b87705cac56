/* Reference-counted objects, and the scopes that own new ones.
 *
 * One rule holds everywhere: arguments are borrowed, and an object that a function returns belongs
 * to this thread's innermost scope. Whoever keeps it longer retains it. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

/* The first member of every counted structure. */
typedef struct wk_object {
  atomic_int references;
  void (*finalize)(void *self); /* optional; releases what the object holds, not the object */
} wk_object;

/* A zeroed object of `size` bytes in the innermost scope. Fails if there is no scope. */
void *wk_object_new(size_t size, void (*finalize)(void *self));

/* Both accept NULL. */
void *wk_retain(void *object);
void wk_release(void *object);

static inline int wk_references(const void *object) {
  return atomic_load_explicit(&((const wk_object *)object)->references, memory_order_acquire);
}

typedef struct wk_scope {
  int mark;
} wk_scope;

wk_scope wk_scope_begin(void);
/* Releases all that `scope` owns except `result` (may be NULL), which moves to the outer scope.
 * Returns `result`, or NULL if it could not be moved. */
void *wk_scope_end(wk_scope scope, void *result);
/* Hands one of the caller's references to the innermost scope. On failure it is released. */
void *wk_scope_adopt(void *object);
