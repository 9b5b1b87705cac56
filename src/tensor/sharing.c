#include "tensor/sharing.h"

#include "base/hash.h"

enum { FREE = -1 };

bool wk_sharers_link(wk_sharers *sharers, const wk_box *values, int count) {
  /* After the rings comes a hash table, of the last position at which each storage was seen. */
  int64_t slots = 1;
  while (slots < 2 * (int64_t)count) slots *= 2;
  if (!WK_RESERVE(sharers, count + slots)) return false;
  sharers->count = count;
  int *next = sharers->at, *last = next + count;
  for (int64_t slot = 0; slot < slots; slot++) last[slot] = FREE;

  for (int i = 0; i < count; i++) {
    next[i] = i;
    if (values[i].kind != WK_BOX_TENSOR) continue;
    const wk_storage *storage = values[i].tensor->storage;
    uint64_t mask = (uint64_t)slots - 1,
             slot = wk_hash_fold(storage->id, 0x9e3779b97f4a7c15) & mask;
    while (last[slot] != FREE && values[last[slot]].tensor->storage != storage)
      slot = (slot + 1) & mask;
    if (last[slot] != FREE) {
      next[i] = next[last[slot]];
      next[last[slot]] = i;
    }
    last[slot] = i;
  }
  return true;
}

void wk_sharers_spread(const wk_sharers *sharers, bool *marks) {
  for (int i = 0; i < sharers->count; i++)
    for (int at = i; marks[i] && !marks[sharers->at[at]]; at = sharers->at[at])
      marks[sharers->at[at]] = true;
}
