#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

/* Chunks double, so that the many tiny arenas stay tiny. */
enum { FIRST_CHUNK = 512, LARGEST_CHUNK = 64 << 10 };

typedef struct wk_arena_chunk {
  struct wk_arena_chunk *older;
  size_t capacity;
  alignas(max_align_t) char bytes[];
} chunk;

static bool add_chunk(wk_arena *arena, size_t needed) {
  size_t capacity = arena->chunks ? 2 * arena->chunks->capacity : FIRST_CHUNK;
  if (capacity > LARGEST_CHUNK) capacity = LARGEST_CHUNK;
  if (capacity < needed) capacity = needed;
  chunk *fresh = wk_alloc(1, sizeof *fresh + capacity);
  if (!fresh) return false;
  fresh->older = arena->chunks;
  fresh->capacity = capacity;
  *arena = (wk_arena){fresh, fresh->bytes, fresh->bytes + capacity};
  return true;
}

void *wk_arena_alloc(wk_arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
    return wk_fail_null(WK_ERR_MEMORY, "out of memory: %zu items of %zu bytes", count, size);
  bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
  bool fits = arena->chunks && bytes <= (size_t)(arena->end - arena->next);
  if (!fits && !add_chunk(arena, bytes)) return NULL;
  void *block = arena->next;
  arena->next += bytes;
  return block;
}

void *wk_arena_copy(wk_arena *arena, const void *source, size_t bytes) {
  void *copy = wk_arena_alloc(arena, bytes, 1);
  return copy && bytes ? memcpy(copy, source, bytes) : copy;
}

char *wk_arena_strndup(wk_arena *arena, const char *text, size_t length) {
  char *copy = wk_arena_alloc(arena, length + 1, 1);
  return copy && length ? memcpy(copy, text, length) : copy;
}

void wk_arena_free(wk_arena *arena) {
  for (chunk *at = arena->chunks, *older; at; at = older) {
    older = at->older;
    wk_free(at);
  }
  *arena = (wk_arena){0};
}
