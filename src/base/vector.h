/* Growable arrays: `WK_VECTOR(int) v = {0}; WK_PUSH(&v, 3); wk_free(v.at);` */
#pragma once

#include "base/memory.h"

#define WK_VECTOR(type)                                                                            \
  struct {                                                                                         \
    type *at;                                                                                      \
    int count, capacity;                                                                           \
  }

/* Both say whether they succeeded, and evaluate `vector` more than once. */
#define WK_RESERVE(vector, needed)                                                                 \
  ((needed) <= (vector)->capacity ||                                                               \
   wk_vector_grow(&(vector)->at, &(vector)->capacity, needed, sizeof(__typeof__(*(vector)->at))))
#define WK_PUSH(vector, ...)                                                                       \
  (WK_RESERVE(vector, (int64_t)(vector)->count + 1) &&                                             \
   ((vector)->at[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* `items` is the address of the array's pointer. */
bool wk_vector_grow(void *items, int *capacity, int64_t needed, size_t item_size);
