/* A job is open while `epoch` is odd. A worker announces itself in `helping` before it looks at the
 * job, and the caller closes the job and then waits for `helping` to drain. So the caller never
 * waits for a worker that is asleep or descheduled, only for one that is at work. */
#include "base/pool.h"

#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

#include "base/cpu.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/system.h"

enum {
  MAX_THREADS = 1024,
  /* Long enough to bridge the serial steps of a run, as a wake-up costs tens of microseconds. */
  POLL_NS = 1000 * 1000,
  POLLS_PER_CLOCK_CHECK = 256,
  POLLS_BEFORE_YIELD = 4096,
  /* Small parts let the others make up for a slow thread, and cost little, since a thread claims
   * this fraction of its remaining share at once. */
  PARTS_PER_THREAD = 64,
  CLAIM_DIVISOR = 3,
};

/* Items, cut into nearly equal parts. */
typedef struct job_cut {
  wk_range_fn *run;
  void *job;
  int64_t count, parts;
} job_cut;

/* Parts that nobody has begun, in one word. */
typedef struct share {
  alignas(uint64_t) uint32_t next;
  uint32_t end;
} share;

typedef struct member {
  alignas(WK_CACHE_LINE) _Atomic share unclaimed;
  wk_pool *pool;
  pthread_t thread;
} member;

struct wk_pool {
  alignas(WK_CACHE_LINE) _Atomic uint64_t epoch;
  job_cut cut;
  wk_float_mode float_mode;
  int threads;
  unsigned forks_at_start;
  atomic_bool stopping;

  alignas(WK_CACHE_LINE) atomic_int helping;

  alignas(WK_CACHE_LINE) atomic_bool busy;
  atomic_int sleepers;
  wk_mutex mutex;
  pthread_cond_t wake;
  int started; /* members that exist, the caller among them */

  member members[];
};

static size_t pool_bytes(int threads) { return sizeof(wk_pool) + (size_t)threads * sizeof(member); }

static void run_share(wk_pool *pool, int self) {
  const job_cut *cut = &pool->cut;
  _Atomic share *own = &pool->members[self].unclaimed;
  for (share left = *own; left.next < left.end;) {
    uint32_t end = left.next + (uint32_t)wk_max((left.end - left.next) / CLAIM_DIVISOR, 1);
    if (!atomic_compare_exchange_weak(own, &left, ((share){end, left.end}))) continue;
    cut->run(cut->job, wk_run_start(cut->count, cut->parts, left.next),
             wk_run_start(cut->count, cut->parts, end), self);
    left = *own;
  }
}

/* Takes the far half of another's share, so that both go on through consecutive items. */
static bool steal_share(wk_pool *pool, int self) {
  for (int i = 1; i < pool->threads; i++) {
    _Atomic share *other = &pool->members[(self + i) % pool->threads].unclaimed;
    for (share left = *other; left.next < left.end;) {
      uint32_t middle = left.next + (left.end - left.next) / 2;
      if (!atomic_compare_exchange_weak(other, &left, ((share){left.next, middle}))) continue;
      pool->members[self].unclaimed = (share){middle, left.end};
      return true;
    }
  }
  return false;
}

static void run_parts(wk_pool *pool, int self) {
  do run_share(pool, self);
  while (steal_share(pool, self));
}

static uint64_t await_change(wk_pool *pool, uint64_t seen) {
  uint64_t epoch;
  for (int64_t deadline = wk_clock_ns() + POLL_NS; wk_clock_ns() < deadline;) {
    for (int i = 0; i < POLLS_PER_CLOCK_CHECK; i++, wk_cpu_relax())
      if ((epoch = pool->epoch) != seen) return epoch;
  }
  wk_lock_long(&pool->mutex);
  pool->sleepers++;
  while ((epoch = pool->epoch) == seen) pthread_cond_wait(&pool->wake, &pool->mutex);
  pool->sleepers--;
  wk_unlock_long(&pool->mutex);
  return epoch;
}

static void *work(void *argument) {
  member *self = argument;
  wk_pool *pool = self->pool;
  for (uint64_t epoch = 0; !pool->stopping;) {
    epoch = await_change(pool, epoch);
    if (epoch % 2 == 0) continue;
    pool->helping++;
    if (pool->epoch == epoch) {
      if (wk_float_mode_get() != pool->float_mode) wk_float_mode_set(pool->float_mode);
      run_parts(pool, (int)(self - pool->members));
    }
    pool->helping--;
  }
  return NULL;
}

static void wake_sleepers(wk_pool *pool) {
  wk_lock_long(&pool->mutex);
  pthread_cond_broadcast(&pool->wake);
  wk_unlock_long(&pool->mutex);
}

/* Workers block every signal, so that the host's handlers run on the host's threads. */
static int start_workers(wk_pool *pool) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int fault = 0;
  while (pool->started < pool->threads && !fault) {
    member *worker = &pool->members[pool->started];
    worker->pool = pool;
    fault = pthread_create(&worker->thread, NULL, work, worker);
    pool->started += !fault;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return fault;
}

wk_pool *wk_pool_start(int threads) {
  if (threads < 1 || threads > MAX_THREADS)
    return wk_fail_null(WK_ERR_ARGUMENT, "a pool has 1 to %d threads, not %d", MAX_THREADS,
                        threads);
  wk_pool *pool = wk_data_alloc(pool_bytes(threads));
  if (!pool) return NULL;
  memset(pool, 0, pool_bytes(threads));
  pool->threads = threads;
  pool->started = 1;
  pool->forks_at_start = wk_fork_count();
  wk_mutex_init(&pool->mutex);
  pthread_cond_init(&pool->wake, NULL);
  int fault = start_workers(pool);
  if (!fault) return pool;
  wk_pool_stop(pool);
  return wk_fail_null(WK_ERR_MEMORY, "cannot start %d threads: %s", threads, strerror(fault));
}

/* The child of a fork has the pool's memory, as it was in the middle of any job, but no workers. */
static bool has_workers(const wk_pool *pool) { return pool->forks_at_start == wk_fork_count(); }

void wk_pool_stop(wk_pool *pool) {
  if (!pool) return;
  if (has_workers(pool)) {
    pool->stopping = true;
    pool->epoch += 2;
    wake_sleepers(pool);
    for (int i = 1; i < pool->started; i++) pthread_join(pool->members[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    wk_mutex_destroy(&pool->mutex);
  }
  wk_data_free(pool, pool_bytes(pool->threads));
}

int wk_pool_threads(const wk_pool *pool) { return pool ? pool->threads : 1; }

static void run_cut(wk_pool *pool, job_cut cut) {
  if (cut.parts <= 1 || !has_workers(pool) || atomic_exchange(&pool->busy, true)) {
    cut.run(cut.job, 0, cut.count, 0);
    return;
  }
  for (int i = 0; i < pool->threads; i++) {
    /* Rounding up leaves the caller, who starts first, the larger share. */
    share parts = {(uint32_t)wk_ceil_div(cut.parts * i, pool->threads),
                   (uint32_t)wk_ceil_div(cut.parts * (i + 1), pool->threads)};
    atomic_store_explicit(&pool->members[i].unclaimed, parts, memory_order_relaxed);
  }
  pool->cut = cut;
  pool->float_mode = wk_float_mode_get();
  pool->epoch++;
  if (pool->sleepers > 0) wake_sleepers(pool);

  run_parts(pool, 0);

  pool->epoch++;
  for (int polls = 0; pool->helping > 0; wk_cpu_relax()) {
    if (polls < POLLS_BEFORE_YIELD)
      polls++;
    else
      sched_yield();
  }
  atomic_store_explicit(&pool->busy, false, memory_order_release);
}

static int64_t most_parts(const wk_pool *pool) {
  return wk_pool_threads(pool) == 1 ? 1 : (int64_t)pool->threads * PARTS_PER_THREAD;
}

void wk_parallel_ranges(wk_pool *pool, int64_t count, int64_t grain, wk_range_fn *run, void *job) {
  if (count <= 0) return;
  int64_t threads = wk_pool_threads(pool);
  int64_t parts = wk_min(count / wk_max(grain, 1), most_parts(pool));
  if (parts > threads) parts -= parts % threads;
  run_cut(pool, (job_cut){run, job, count, parts});
}

typedef struct tasks {
  wk_task_fn *run;
  void *job;
} tasks;

static void run_tasks(void *job, int64_t begin, int64_t end, int thread) {
  const tasks *each = job;
  for (int64_t task = begin; task < end; task++) each->run(each->job, task, thread);
}

void wk_parallel(wk_pool *pool, int64_t count, wk_task_fn *run, void *job) {
  run_cut(pool, (job_cut){run_tasks, &(tasks){run, job}, count, wk_min(count, most_parts(pool))});
}
