/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

static uint64_t hash_of(const void *key, size_t length) {
  wk_hash hash = {0};
  wk_hash_bytes(&hash, key, length);
  return hash.low;
}

/* The slot that holds the key, or the free one where it belongs. */
static wk_map_entry *find_slot(const wk_map *map, const void *key, size_t length, uint64_t hash) {
  for (size_t i = hash;; i++) {
    wk_map_entry *slot = &map->slots[i & (map->capacity - 1)];
    if (!slot->key) return slot;
    if (slot->hash == hash && slot->length == length && !memcmp(slot->key, key, length))
      return slot;
  }
}

static bool grow(wk_map *map) {
  wk_map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
  if (!(grown.slots = wk_alloc(grown.capacity, sizeof *grown.slots))) return false;
  for (size_t i = 0; i < map->capacity; i++) {
    const wk_map_entry *entry = &map->slots[i];
    if (entry->key) *find_slot(&grown, entry->key, entry->length, entry->hash) = *entry;
  }
  wk_free(map->slots);
  *map = grown;
  return true;
}

void *wk_map_get(const wk_map *map, const void *key, size_t length) {
  return map->count ? find_slot(map, key, length, hash_of(key, length))->value : NULL;
}

bool wk_map_put(wk_map *map, const void *key, size_t length, void *value) {
  if (2 * (map->count + 1) > map->capacity && !grow(map)) return false;
  uint64_t hash = hash_of(key, length);
  wk_map_entry *slot = find_slot(map, key, length, hash);
  map->count += !slot->key;
  *slot = (wk_map_entry){key, length, hash, value};
  return true;
}

void wk_map_remove(wk_map *map, const void *key, size_t length) {
  if (map->count == 0) return;
  wk_map_entry *slot = find_slot(map, key, length, hash_of(key, length));
  if (!slot->key) return;
  *slot = (wk_map_entry){0};
  map->count--;

  /* Later entries of the same run may have probed past this slot, so each is placed again. */
  size_t mask = map->capacity - 1;
  for (size_t i = (size_t)(slot - map->slots + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
    wk_map_entry moved = map->slots[i];
    map->slots[i] = (wk_map_entry){0};
    *find_slot(map, moved.key, moved.length, moved.hash) = moved;
  }
}

void wk_map_free(wk_map *map) {
  wk_free(map->slots);
  *map = (wk_map){0};
}
