/* Which tensors of a list share a storage, in linear time. */
#pragma once

#include "base/vector.h"
#include "tensor/box.h"

/* Those on one storage form a ring: `at[i]` is the position of the next after `i`, and is `i` for
 * a tensor that is alone and for any other value. Zeroed, it is empty; wk_free takes `at`. */
typedef WK_VECTOR(int) wk_sharers;

/* Allocates nothing if `sharers` has held as many before. */
bool wk_sharers_link(wk_sharers *sharers, const wk_box *values, int count);

/* For `for (int i = start; i >= 0; i = wk_sharers_after(sharers, i, start))`. */
static inline int wk_sharers_after(const wk_sharers *sharers, int position, int start) {
  return sharers->at[position] == start ? -1 : sharers->at[position];
}

/* Spreads each mark to all that share with it. */
void wk_sharers_spread(const wk_sharers *sharers, bool *marks);
