#include "base/object.h"

#include "base/error.h"
#include "base/vector.h"

/* The references of all the thread's open scopes, oldest first. The list is freed with the
 * outermost scope, so a thread that ends leaves nothing behind. */
static _Thread_local struct {
  WK_VECTOR(void *) owned;
  int depth;
} scopes;

void *wk_object_new(size_t size, void (*finalize)(void *self)) {
  wk_object *object = wk_alloc(1, size);
  if (!object) return NULL;
  atomic_init(&object->references, 1);
  if (!wk_scope_adopt(object)) return NULL;
  object->finalize = finalize;
  return object;
}

void *wk_retain(void *object) {
  if (object)
    atomic_fetch_add_explicit(&((wk_object *)object)->references, 1, memory_order_relaxed);
  return object;
}

void wk_release(void *object) {
  wk_object *header = object;
  if (!header || atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) != 1)
    return;
  if (header->finalize) header->finalize(object);
  wk_free(object);
}

wk_scope wk_scope_begin(void) {
  scopes.depth++;
  return (wk_scope){scopes.owned.count};
}

void *wk_scope_end(wk_scope scope, void *result) {
  wk_retain(result);
  while (scopes.owned.count > scope.mark) wk_release(scopes.owned.at[--scopes.owned.count]);
  if (--scopes.depth == 0) {
    wk_free(scopes.owned.at);
    scopes.owned.at = NULL;
    scopes.owned.capacity = 0;
  }
  return wk_scope_adopt(result);
}

void *wk_scope_adopt(void *object) {
  if (!object) return NULL;
  if (scopes.depth == 0)
    wk_fail(WK_ERR_ARGUMENT, "no scope is open to own a new object");
  else if (WK_PUSH(&scopes.owned, object))
    return object;
  wk_release(object);
  return NULL;
}
