#include "plan/cache.h"

#include "base/object.h"

/* A scan, since a cache is small and is asked only when planning would cost far more. */
static wk_cache_entry *find(const wk_cache *cache, wk_hash key) {
  for (int i = 0; i < cache->entries.count; i++)
    if (wk_hash_equal(cache->entries.at[i].key, key)) return &cache->entries.at[i];
  return NULL;
}

static wk_cache_entry *stalest(const wk_cache *cache) {
  wk_cache_entry *found = cache->entries.at;
  for (int i = 1; i < cache->entries.count; i++)
    if (cache->entries.at[i].used_at < found->used_at) found = &cache->entries.at[i];
  return found;
}

void *wk_cache_get(wk_cache *cache, wk_hash key) {
  wk_cache_entry *entry = find(cache, key);
  if (!entry) return NULL;
  entry->used_at = ++cache->clock;
  return wk_scope_adopt(wk_retain(entry->object));
}

bool wk_cache_put(wk_cache *cache, wk_hash key, void *object) {
  wk_cache_entry *entry = find(cache, key);
  if (!entry && cache->entries.count < cache->limit) {
    if (!WK_PUSH(&cache->entries, (wk_cache_entry){0})) return false;
    entry = &cache->entries.at[cache->entries.count - 1];
  }
  if (!entry) entry = stalest(cache);
  void *old = entry->object;
  *entry = (wk_cache_entry){key, wk_retain(object), ++cache->clock};
  wk_release(old);
  return true;
}

void wk_cache_free(wk_cache *cache) {
  for (int i = 0; i < cache->entries.count; i++) wk_release(cache->entries.at[i].object);
  wk_free(cache->entries.at);
}
