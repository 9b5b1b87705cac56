/* Memory for many small structures that die together. A zeroed wk_arena is empty and ready. */
#pragma once

#include "base/common.h"

typedef struct wk_arena {
  struct wk_arena_chunk *chunks;
  char *next, *end;
} wk_arena;

/* Zeroed, and aligned for any type. Never NULL on success, even for no bytes. */
void *wk_arena_alloc(wk_arena *arena, size_t count, size_t size);
void *wk_arena_copy(wk_arena *arena, const void *source, size_t bytes);
char *wk_arena_strndup(wk_arena *arena, const char *text, size_t length);
void wk_arena_free(wk_arena *arena);

#define WK_ARENA_NEW(arena, type) ((type *)wk_arena_alloc(arena, 1, sizeof(type)))
