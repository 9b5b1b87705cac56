#include "tensor/memo.h"

#include "base/memory.h"

/* Both are retained: the original, since the map's key lies in it. */
typedef struct wk_storage_pair {
  wk_storage *original, *made;
  struct wk_storage_pair *next;
} wk_storage_pair;

static wk_storage *look_up(void *context, wk_storage *original) {
  wk_storage_memo *memo = context;
  wk_storage_pair *pair = wk_map_get(&memo->by_id, &original->id, sizeof original->id);
  if (pair) return pair->made;
  if (!(pair = WK_NEW(wk_storage_pair))) return NULL;
  *pair = (wk_storage_pair){wk_retain(original), wk_retain(memo->make(original)), memo->pairs};
  memo->pairs = pair;
  return wk_map_put(&memo->by_id, &original->id, sizeof original->id, pair) ? pair->made : NULL;
}

wk_tensor *wk_storage_memo_map(wk_storage_memo *memo, wk_tensor *tensor) {
  return wk_tensor_map_storages(tensor, look_up, memo);
}

void wk_storage_memo_free(wk_storage_memo *memo) {
  for (wk_storage_pair *pair; (pair = memo->pairs); wk_free(pair)) {
    memo->pairs = pair->next;
    wk_release(pair->original);
    wk_release(pair->made);
  }
  wk_map_free(&memo->by_id);
}
