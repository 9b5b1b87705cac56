#include "base/memory.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/system.h"
#include "base/vector.h"

/* From this size on, blocks bypass malloc, which would keep them resident after they are freed.
 * Under AddressSanitizer none does, so that it sees every overrun. */
#ifdef __SANITIZE_ADDRESS__
static const size_t page_threshold = SIZE_MAX;
#else
static const size_t page_threshold = 256 << 10;
#endif

enum { BLOCK_ALIGNMENT = 16 };

static wk_allocator custom; /* zeroed for the system's */
static _Atomic int64_t live_blocks, allocations;
static _Atomic int64_t failing_allocation = -1;

static bool may_allocate(void) {
  return atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed) !=
         atomic_load_explicit(&failing_allocation, memory_order_relaxed);
}

static void count_blocks(int change) {
  atomic_fetch_add_explicit(&live_blocks, change, memory_order_relaxed);
}

static void *out_of_memory(size_t count, size_t size) {
  return wk_fail_null(WK_ERR_MEMORY, "out of memory: %.0f bytes were needed",
                      (double)count * (double)size);
}

bool wk_memory_use(const wk_allocator *allocator) {
  if (live_blocks != 0)
    return wk_fail(WK_ERR_ARGUMENT, "the allocator cannot change once Wick holds memory");
  custom = *allocator;
  return true;
}

static void *resize(void *block, size_t bytes) {
  if (!custom.allocate) return block ? realloc(block, bytes) : malloc(bytes);
  return block ? custom.reallocate(custom.user, block, bytes)
               : custom.allocate(custom.user, bytes, BLOCK_ALIGNMENT);
}

void *wk_realloc(void *block, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX || !may_allocate())
    return out_of_memory(count, size);
  bool is_new = !block;
  void *moved = resize(block, bytes ? bytes : 1);
  if (!moved) return out_of_memory(count, size);
  if (is_new) count_blocks(1);
  return moved;
}

void *wk_alloc(size_t count, size_t size) {
  /* Not calloc, which misses glibc's per-thread cache. */
  void *block = wk_realloc(NULL, count, size);
  return block ? memset(block, 0, count * size) : NULL;
}

void wk_free(void *block) {
  if (!block) return;
  count_blocks(-1);
  if (custom.deallocate)
    custom.deallocate(custom.user, block);
  else
    free(block);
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
  if (bytes > PTRDIFF_MAX || !may_allocate()) return out_of_memory(bytes, 1);
  void *data = NULL;
  if (custom.allocate)
    data = custom.allocate(custom.user, bytes ? bytes : 1, WK_CACHE_LINE);
  else if (bytes >= page_threshold)
    data = wk_pages_alloc(bytes);
  else
    data = aligned_malloc(bytes);
  if (!data) return out_of_memory(bytes, 1);
  count_blocks(1);
  return data;
}

void wk_data_free(void *data, size_t bytes) {
  if (!data) return;
  count_blocks(-1);
  if (custom.deallocate)
    custom.deallocate(custom.user, data);
  else if (bytes >= page_threshold)
    wk_pages_free(data, bytes);
  else
    aligned_free(data);
}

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
