#include "base/memory.h"

#include <limits.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/system.h"
#include "base/vector.h"

/* From this size on, blocks bypass malloc, which would keep them resident after they are freed.
 * Under AddressSanitizer none does, so that it sees every overrun. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
static const size_t page_threshold = SIZE_MAX;
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
static const size_t page_threshold = 256 << 10;
#endif

enum { BLOCK_ALIGNMENT = 16 };

/* Comes before each block of wk_realloc, since freeing one must know what it cost. */
typedef struct header {
  alignas(BLOCK_ALIGNMENT) size_t bytes; /* itself included */
} header;

static wk_allocator custom; /* zeroed for the system's */
static _Atomic int64_t live_blocks, allocations;
static _Atomic int64_t failing_allocation = -1;
static atomic_size_t used_bytes, limit_bytes;

size_t wk_memory_used(void) { return atomic_load_explicit(&used_bytes, memory_order_relaxed); }
size_t wk_memory_limit(void) { return atomic_load_explicit(&limit_bytes, memory_order_relaxed); }
void wk_memory_set_limit(size_t bytes) { limit_bytes = bytes; }

static void *out_of_memory(size_t count, size_t size) {
  return wk_fail_null(WK_ERR_MEMORY, "out of memory: %.0f bytes were needed",
                      (double)count * (double)size);
}

/* Counts the bytes as used before they are allocated, so that threads cannot pass the limit
 * together. */
static bool charge(size_t bytes) {
  if (atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed) ==
      atomic_load_explicit(&failing_allocation, memory_order_relaxed))
    return out_of_memory(bytes, 1) != NULL;
  size_t limit = wk_memory_limit(), used = wk_memory_used();
  do {
    if (limit && (used > limit || bytes > limit - used))
      return wk_fail(WK_ERR_MEMORY,
                     "out of memory: %zu bytes were needed, with %zu in use and a limit of %zu",
                     bytes, used, limit);
  } while (!atomic_compare_exchange_weak_explicit(&used_bytes, &used, used + bytes,
                                                  memory_order_relaxed, memory_order_relaxed));
  return true;
}

static void refund(size_t bytes) {
  atomic_fetch_sub_explicit(&used_bytes, bytes, memory_order_relaxed);
}

static void count_blocks(int change) {
  atomic_fetch_add_explicit(&live_blocks, change, memory_order_relaxed);
}

bool wk_memory_use(const wk_allocator *allocator) {
  if (live_blocks != 0)
    return wk_fail(WK_ERR_ARGUMENT, "the allocator cannot change once Wick holds memory");
  custom = *allocator;
  return true;
}

/* AddressSanitizer is to catch whoever else touches a header. */
static header *open_header(void *block) {
  header *start = (header *)block - 1;
  ASAN_UNPOISON_MEMORY_REGION(start, sizeof *start);
  return start;
}

static void *close_header(header *start) {
  ASAN_POISON_MEMORY_REGION(start, sizeof *start);
  return start + 1;
}

static header *resize(header *old, size_t bytes) {
  if (!charge(bytes)) return NULL;
  header *moved;
  if (!custom.allocate)
    moved = old ? realloc(old, bytes) : malloc(bytes);
  else
    moved = old ? custom.reallocate(custom.user, old, bytes)
                : custom.allocate(custom.user, bytes, BLOCK_ALIGNMENT);
  if (moved) return moved;
  refund(bytes);
  return out_of_memory(bytes, 1);
}

void *wk_realloc(void *block, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX - sizeof(header))
    return out_of_memory(count, size);
  header *old = block ? open_header(block) : NULL;
  size_t old_bytes = old ? old->bytes : 0;
  header *moved = resize(old, sizeof(header) + bytes);
  if (!moved) {
    if (old) close_header(old);
    return NULL;
  }
  if (old_bytes)
    refund(old_bytes);
  else
    count_blocks(1);
  moved->bytes = sizeof(header) + bytes;
  return close_header(moved);
}

void *wk_alloc(size_t count, size_t size) {
  /* Not calloc, which misses glibc's per-thread cache. */
  void *block = wk_realloc(NULL, count, size);
  return block ? memset(block, 0, count * size) : NULL;
}

void wk_free(void *block) {
  if (!block) return;
  header *start = open_header(block);
  refund(start->bytes);
  count_blocks(-1);
  if (custom.deallocate)
    custom.deallocate(custom.user, start);
  else
    free(start);
}

char *wk_strndup(const char *text, size_t length) {
  char *copy = wk_alloc(length + 1, 1);
  return copy && length ? memcpy(copy, text, length) : copy;
}

#ifdef __SANITIZE_ADDRESS__
static void *aligned_malloc(size_t bytes) {
  void *data;
  return posix_memalign(&data, WK_CACHE_LINE, bytes ? bytes : 1) == 0 ? data : NULL;
}

static void aligned_free(void *data) { free(data); }
#else
/* posix_memalign misses glibc's per-thread cache. The byte before the data says how far it is from
 * the block's start. */
static void *aligned_malloc(size_t bytes) {
  uint8_t *block = malloc(bytes + WK_CACHE_LINE);
  if (!block) return NULL;
  size_t padding = WK_CACHE_LINE - (uintptr_t)block % WK_CACHE_LINE;
  block[padding - 1] = (uint8_t)padding;
  return block + padding;
}

static void aligned_free(void *data) { free((uint8_t *)data - ((uint8_t *)data)[-1]); }
#endif

void *wk_data_alloc(size_t bytes) {
  if (bytes > PTRDIFF_MAX) return out_of_memory(bytes, 1);
  if (!charge(bytes)) return NULL;
  void *data = NULL;
  if (custom.allocate)
    data = custom.allocate(custom.user, bytes ? bytes : 1, WK_CACHE_LINE);
  else if (bytes >= page_threshold)
    data = wk_pages_alloc(bytes);
  else
    data = aligned_malloc(bytes);
  if (!data) {
    refund(bytes);
    return out_of_memory(bytes, 1);
  }
  count_blocks(1);
  return data;
}

void wk_data_free(void *data, size_t bytes) {
  if (!data) return;
  refund(bytes);
  count_blocks(-1);
  if (custom.deallocate)
    custom.deallocate(custom.user, data);
  else if (bytes >= page_threshold)
    wk_pages_free(data, bytes);
  else
    aligned_free(data);
}

static bool system_can_supply(size_t bytes) {
  /* Smaller blocks would go back to a cache that serves only their own size. */
  enum { SMALLEST_PROBE = 2048 };
  bool is_large = bytes >= page_threshold;
  void *volatile probe = is_large ? wk_pages_alloc(bytes) : malloc(bytes + SMALLEST_PROBE);
  if (!probe) return false;
  if (is_large)
    wk_pages_free(probe, bytes);
  else
    free(probe);
  return true;
}

bool wk_memory_reserve(size_t bytes) {
  if (!charge(bytes)) return false;
  if (system_can_supply(bytes)) return true;
  refund(bytes);
  return out_of_memory(bytes, 1) != NULL;
}

void wk_memory_unreserve(size_t bytes) { refund(bytes); }

bool wk_vector_grow(void *items, int *capacity, int64_t needed, size_t item_size) {
  if (needed > INT_MAX) return out_of_memory((size_t)needed, item_size) != NULL;
  int64_t grown = wk_min(INT_MAX, wk_max(needed, wk_max(8, 2 * (int64_t)*capacity)));
  void *block;
  memcpy(&block, items, sizeof block);
  if (!(block = wk_realloc(block, (size_t)grown, item_size))) return false;
  memcpy(items, &block, sizeof block);
  *capacity = (int)grown;
  return true;
}

int64_t wk_memory_live_blocks(void) { return live_blocks; }
int64_t wk_memory_allocations(void) { return allocations; }
void wk_memory_fault_arm(int64_t nth) { failing_allocation = allocations + nth; }

bool wk_memory_fault_disarm(void) {
  int64_t armed = atomic_exchange(&failing_allocation, -1);
  return armed >= 0 && allocations > armed;
}
