/* A bounded cache of objects by hash, which forgets the one used longest ago. Its user holds a
 * lock. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"

typedef struct wk_cache_entry {
  wk_hash key;
  void *object; /* retained */
  uint64_t used_at;
} wk_cache_entry;

typedef struct wk_cache {
  WK_VECTOR(wk_cache_entry) entries;
  int limit;
  uint64_t clock;
} wk_cache;

/* In the current scope; NULL when absent. */
void *wk_cache_get(wk_cache *cache, wk_hash key);
bool wk_cache_put(wk_cache *cache, wk_hash key, void *object);
void wk_cache_free(wk_cache *cache);
