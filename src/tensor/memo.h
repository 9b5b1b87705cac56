/* Moving tensors to other storages, so that those which shared one still do. */
#pragma once

#include "base/map.h"
#include "tensor/wrapper.h"

typedef struct wk_storage_memo {
  wk_storage *(*make)(wk_storage *original); /* called once for each; NULL is a failure */
  wk_map by_id;
  struct wk_storage_pair *pairs;
} wk_storage_memo;

/* As wk_tensor_map_storages. */
wk_tensor *wk_storage_memo_map(wk_storage_memo *memo, wk_tensor *tensor);
void wk_storage_memo_free(wk_storage_memo *memo);
