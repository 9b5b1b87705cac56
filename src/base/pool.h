/* The thread pool. Workers poll, then sleep. A NULL pool is the calling thread alone. */
#pragma once

#include "base/common.h"

/* `threads` counts the caller, who always takes part. */
wk_pool *wk_pool_start(int threads);
void wk_pool_stop(wk_pool *pool);
int wk_pool_threads(const wk_pool *pool);

/* Where the `index`th of `parts` nearly equal runs of `count` items begins. The longer runs are
 * spread out, so that any half of the runs has half of the items. */
static inline int64_t wk_run_start(int64_t count, int64_t parts, int64_t index) {
  return count / parts * index + count % parts * index / parts;
}

/* The longest of the fewest nearly equal runs of `count` > 0 items that have at most `limit`. */
static inline int64_t wk_run_length(int64_t count, int64_t limit) {
  return wk_ceil_div(count, wk_ceil_div(count, wk_max(limit, 1)));
}

/* `thread` is below wk_pool_threads() and picks the task's scratch memory; 0 is the caller.
 * Errors are per thread, so a task reports trouble through `job` and never calls wk_fail. */
typedef void wk_task_fn(void *job, int64_t task, int thread);

/* Runs tasks 0 to count - 1 and waits for them. Each thread starts on its own contiguous share, so
 * that successive jobs split alike find their data in its cache, and then helps the others.
 * Workers take on the caller's floating-point mode. One task, or a pool that is busy with another
 * caller's job, runs on the calling thread. Not to be called from a task. */
void wk_parallel(wk_pool *pool, int64_t count, wk_task_fn *run, void *job);

/* Splits [0, count) into ranges of at least `grain` items: the least that is worth a hand-off.
 * A thread's ranges start long and grow shorter, so all finish together even if one is slow. */
typedef void wk_range_fn(void *job, int64_t begin, int64_t end, int thread);
void wk_parallel_ranges(wk_pool *pool, int64_t count, int64_t grain, wk_range_fn *run, void *job);
