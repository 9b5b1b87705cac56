/* Anything that can be called on boxes: a script function, a loaded graph, an operator. This is how
 * a layer runs code that a later layer made. */
#pragma once

#include "tensor/box.h"

typedef struct wk_callable wk_callable;

/* Several results come as one tuple, and none as None. */
typedef wk_box wk_callable_fn(wk_callable *self, const wk_box *args, int count);

/* The first member of a structure made by wk_object_new. */
struct wk_callable {
  wk_object object;
  wk_callable_fn *call;
};

static inline wk_box wk_callable_call(wk_callable *callable, const wk_box *args, int count) {
  return callable->call(callable, args, count);
}
