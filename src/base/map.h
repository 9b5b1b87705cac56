/* A hash table from byte strings to pointers. A zeroed wk_map is empty. Keys are borrowed. */
#pragma once

#include "base/common.h"

typedef struct wk_map_entry {
  const void *key; /* NULL in a free slot */
  size_t length;
  uint64_t hash;
  void *value;
} wk_map_entry;

typedef struct wk_map {
  wk_map_entry *slots;
  size_t count, capacity;
} wk_map;

/* NULL when absent. */
void *wk_map_get(const wk_map *map, const void *key, size_t length);
/* Adds or replaces. */
bool wk_map_put(wk_map *map, const void *key, size_t length, void *value);
void wk_map_remove(wk_map *map, const void *key, size_t length);
void wk_map_free(wk_map *map);
