/* The one allocator. A failed allocation records WK_ERR_MEMORY and returns NULL. */
#pragma once

#include "base/common.h"

/* Zeroed memory for structures. The product is checked for overflow. */
void *wk_alloc(size_t count, size_t size);
/* On failure the old block stays valid. New bytes are not zeroed. */
void *wk_realloc(void *block, size_t count, size_t size);
void wk_free(void *block);
char *wk_strndup(const char *text, size_t length);

#define WK_NEW(type) ((type *)wk_alloc(1, sizeof(type)))

/* Uninitialised, cache-line-aligned memory for tensor data. Large blocks come straight from the
 * system, on huge pages where it has them, and go straight back. */
void *wk_data_alloc(size_t bytes);
void wk_data_free(void *data, size_t bytes);

/* Takes all memory from `allocator`, or if that is zeroed from the system. Fails if any is live. */
bool wk_memory_use(const wk_allocator *allocator);

/* For memory that another library is about to take from malloc: counts it as used, and fails unless
 * the system can supply that much now. */
bool wk_memory_reserve(size_t bytes);
void wk_memory_unreserve(size_t bytes);

/* What wk_memory_set_limit was last given. */
size_t wk_memory_limit(void);

/* For tests: blocks now live, allocations made so far, and failure of the nth allocation from now
 * (counting from 0). Disarming says whether that failure happened. */
int64_t wk_memory_live_blocks(void);
int64_t wk_memory_allocations(void);
void wk_memory_fault_arm(int64_t nth);
bool wk_memory_fault_disarm(void);
