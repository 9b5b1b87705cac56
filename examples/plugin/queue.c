/* A first-in, first-out queue of tensors. Its methods take the object, so they are ordered. */
#include <stdlib.h>

#include "plugin.h"

typedef struct item {
  wk_tensor *tensor; /* retained */
  struct item *next;
} item;

typedef struct queue {
  item *first, *last;
  int64_t size;
} queue;

static void drop_first(queue *q) {
  item *first = q->first;
  q->first = first->next;
  q->size--;
  wk_release(first->tensor);
  free(first);
}

static void finalize(void *object) {
  for (queue *q = object; q->first;) drop_first(q);
}

static wk_box create(void *user, const wk_box *args, int count) {
  (void)user, (void)args, (void)count;
  return wk_box_opaque(QUEUE_CLASS);
}

static wk_box push(void *user, const wk_box *args, int count) {
  (void)user, (void)count;
  queue *q = wk_unbox_opaque(args[0], QUEUE_CLASS);
  /* An argument lasts for the call alone. */
  wk_tensor *copy = wk_unbox_tensor(wk_operator_call("aten::clone", &args[1], 1));
  item *added = copy ? malloc(sizeof *added) : NULL;
  if (!added) return wk_error_raise(WK_ERR_MEMORY, "out of memory");
  *added = (item){wk_retain(copy), NULL};
  *(q->first ? &q->last->next : &q->first) = added;
  q->last = added;
  q->size++;
  return WK_NONE;
}

static wk_box pop(void *user, const wk_box *args, int count) {
  (void)user, (void)count;
  queue *q = wk_unbox_opaque(args[0], QUEUE_CLASS);
  if (!q->first) return wk_error_raise(WK_ERR_RUNTIME, "the queue is empty");
  /* Ending a scope with a result hands a reference to the caller's scope. */
  wk_tensor *tensor = wk_scope_end(wk_scope_begin(), q->first->tensor);
  if (tensor) drop_first(q);
  return wk_box_tensor(tensor);
}

static wk_box size(void *user, const wk_box *args, int count) {
  (void)user, (void)count;
  const queue *q = wk_unbox_opaque(args[0], QUEUE_CLASS);
  return wk_box_int(q->size);
}

wk_status register_queue(wk_library *library) {
  /* Scripts call the constructor as torch.classes.example.Queue(), and its overloads as methods. */
  static const struct {
    const char *name, *schema;
    wk_function *kernel;
  } operators[] = {
      {"example::Queue", "example::Queue() -> " QUEUE_CLASS, create},
      {"example::Queue.push", "example::Queue.push(" QUEUE_CLASS " self, Tensor x) -> ()", push},
      {"example::Queue.pop", "example::Queue.pop(" QUEUE_CLASS " self) -> Tensor", pop},
      {"example::Queue.size", "example::Queue.size(" QUEUE_CLASS " self) -> int", size},
  };
  wk_class description = {sizeof description, QUEUE_CLASS, sizeof(queue), finalize, false};
  wk_status status = wk_library_class(library, &description, NULL);
  for (size_t i = 0; !status && i < sizeof operators / sizeof *operators; i++) {
    status = wk_library_define(library, operators[i].schema, NULL);
    if (!status)
      status = wk_library_kernel(library, operators[i].name, operators[i].kernel, NULL, NULL);
  }
  return status;
}
