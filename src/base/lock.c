/* Locks that survive a fork. The child has only the thread that forked, so a lock that another held
 * would stay held for ever, over data that is half changed. A fork therefore waits until no other
 * thread holds one, and keeps new ones from being taken. */
#include <stdatomic.h>
#include <time.h>

#include "base/system.h"

enum { RECHECK_NS = 100 * 1000 };

static pthread_mutex_t held_while_forking = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_forking;
static atomic_int threads_with_locks;
static atomic_uint forks;
static _Thread_local int locks_held;

static void before_fork(void) {
  pthread_mutex_lock(&held_while_forking);
  is_forking = true;
  /* One that forks under a lock, from a callback, might wait for a thread that waits for it. */
  while (locks_held == 0 && threads_with_locks > 0)
    nanosleep(&(struct timespec){.tv_nsec = RECHECK_NS}, NULL);
}

static void after_fork(void) {
  is_forking = false;
  pthread_mutex_unlock(&held_while_forking);
}

static void after_fork_in_child(void) {
  threads_with_locks = locks_held > 0;
  forks++;
  after_fork();
}

__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

unsigned wk_fork_count(void) { return atomic_load_explicit(&forks, memory_order_relaxed); }

bool wk_holds_lock(void) { return locks_held > 0; }

static void join_threads_with_locks(void) {
  for (threads_with_locks++; is_forking; threads_with_locks++) {
    threads_with_locks--;
    pthread_mutex_lock(&held_while_forking);
    pthread_mutex_unlock(&held_while_forking);
  }
}

void wk_lock(wk_mutex *mutex) {
  if (locks_held++ == 0) join_threads_with_locks();
  pthread_mutex_lock(mutex);
}

void wk_unlock(wk_mutex *mutex) {
  pthread_mutex_unlock(mutex);
  if (--locks_held == 0) threads_with_locks--;
}
