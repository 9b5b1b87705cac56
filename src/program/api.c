/* The edges of public calls, and the calls that belong to neither programs nor runners. */
#include "program/api.h"

#include <string.h>

#include "base/cpu.h"
#include "base/memory.h"
#include "base/pool.h"
#include "program/startup.h"

wk_scope wk_api_begin(void) {
  wk_error_take(NULL);
  wk_startup();
  return wk_scope_begin();
}

wk_status wk_api_end(wk_scope scope) {
  wk_scope_end(scope, NULL);
  return wk_error_take(NULL);
}

bool wk_api_require(const void *pointer, const char *name) {
  return pointer || wk_fail(WK_ERR_ARGUMENT, "the argument '%s' is NULL", name);
}

bool wk_api_read_options(void *options, size_t size, const void *given) {
  enum { MAX_OPTIONS_SIZE = 4096 };
  memset(options, 0, size);
  if (!given) return true;
  size_t given_size = *(const size_t *)given;
  if (given_size < sizeof given_size || given_size > MAX_OPTIONS_SIZE)
    return wk_fail(WK_ERR_ARGUMENT, "the options' size is %zu; set it to their sizeof", given_size);
  for (size_t i = size; i < given_size; i++)
    if (((const char *)given)[i])
      return wk_fail(WK_ERR_UNSUPPORTED, "an option is set that Wick %s lacks", WK_VERSION);
  memcpy(options, given, given_size < size ? given_size : size);
  return true;
}

const char *wk_version(void) { return WK_VERSION; }

wk_status wk_allocator_set(const wk_allocator *allocator) {
  wk_error_take(NULL);
  wk_allocator chosen;
  if (!wk_api_read_options(&chosen, sizeof chosen, allocator)) return wk_error_take(NULL);
  if (allocator && !(chosen.allocate && chosen.reallocate && chosen.deallocate))
    wk_fail(WK_ERR_ARGUMENT, "an allocator needs allocate, reallocate and deallocate");
  else
    wk_memory_use(&chosen);
  return wk_error_take(NULL);
}

wk_status wk_pool_new(int threads, wk_pool **pool) {
  wk_scope scope = wk_api_begin();
  if (!wk_api_require(pool, "pool")) return wk_api_end(scope);
  *pool = threads < 0 ? wk_fail_null(WK_ERR_ARGUMENT, "a pool cannot have %d threads", threads)
                      : wk_pool_start(threads ? threads : wk_cpu_count());
  return wk_api_end(scope);
}

void wk_pool_free(wk_pool *pool) {
  if (pool) wk_pool_stop(pool);
}
