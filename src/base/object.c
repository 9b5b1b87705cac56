#include "base/object.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/vector.h"

enum { FEW = 32 };

/* The references of all the thread's open scopes, oldest first: a few in place, and then a list.
 * That is freed with the outermost scope, so a thread that ends leaves nothing behind. */
typedef struct scope_stack {
  int depth, count;
  void *few[FEW];
  WK_VECTOR(void *) more;
} scope_stack;

static scope_stack *this_threads_stack(void) {
  static _Thread_local scope_stack stack;
  scope_stack *address = &stack;
  /* In a shared library each use would otherwise ask the dynamic linker for it again. */
  __asm__("" : "+r"(address));
  return address;
}

void *wk_object_new(size_t size, void (*finalize)(void *self)) {
  wk_object *object = wk_alloc(1, size);
  if (!object) return NULL;
  atomic_init(&object->references, 1);
  if (!wk_scope_adopt(object)) return NULL;
  object->finalize = finalize;
  return object;
}

void *wk_scope_array(int64_t count, size_t size) {
  struct array {
    wk_object object;
    max_align_t items[];
  } * made;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
    return wk_fail_null(WK_ERR_MEMORY, "an array of %" PRId64 " items is too large", count);
  made = wk_object_new(sizeof *made + bytes, NULL);
  return made ? made->items : NULL;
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
  scope_stack *stack = this_threads_stack();
  stack->depth++;
  return (wk_scope){stack->count};
}

void *wk_scope_end(wk_scope scope, void *result) {
  scope_stack *stack = this_threads_stack();
  wk_retain(result);
  while (stack->count > scope.mark) {
    int last = --stack->count;
    wk_release(last < FEW ? stack->few[last] : stack->more.at[--stack->more.count]);
  }
  if (--stack->depth == 0 && stack->more.at) {
    wk_free(stack->more.at);
    stack->more.at = NULL;
    stack->more.capacity = 0;
  }
  return wk_scope_adopt(result);
}

static bool push(scope_stack *stack, void *object) {
  if (stack->depth == 0) return wk_fail(WK_ERR_ARGUMENT, "no scope is open to own a new object");
  if (stack->count < FEW)
    stack->few[stack->count] = object;
  else if (!WK_PUSH(&stack->more, object))
    return false;
  stack->count++;
  return true;
}

void *wk_scope_adopt(void *object) {
  if (!object || push(this_threads_stack(), object)) return object;
  wk_release(object);
  return NULL;
}
