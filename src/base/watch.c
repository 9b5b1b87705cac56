#include "base/watch.h"

#include "base/error.h"
#include "base/system.h"

enum { CANCELLED = 1 << 0, TIMED = 1 << 1, POLLED = 1 << 2 };

_Static_assert(ATOMIC_INT_LOCK_FREE == 2, "a signal handler must be able to cancel");

bool wk_watch_set_timeout(wk_watch *watch, double seconds) {
  /* Longer than any process lives, and far from overflowing the clock. */
  static const double forever = 1e9;
  if (!(seconds >= 0))
    return wk_fail(WK_ERR_ARGUMENT, "a timeout is a number of seconds from 0 up, not %g", seconds);
  watch->timeout_ns = seconds == 0 || seconds > forever ? 0 : wk_max(1, (int64_t)(seconds * 1e9));
  return true;
}

void wk_watch_start(wk_watch *watch) {
  if (watch->timeout_ns) watch->deadline_ns = wk_clock_ns() + watch->timeout_ns;
  unsigned alerts = (watch->timeout_ns ? TIMED : 0) | (watch->poll ? POLLED : 0);
  atomic_store_explicit(&watch->alerts, alerts, memory_order_relaxed);
}

void wk_watch_cancel(wk_watch *watch) {
  atomic_fetch_or_explicit(&watch->alerts, CANCELLED, memory_order_relaxed);
}

bool wk_watch_look(wk_watch *watch) {
  unsigned alerts = atomic_load_explicit(&watch->alerts, memory_order_relaxed);
  if ((alerts & CANCELLED) || ((alerts & POLLED) && watch->poll(watch->poll_user))) {
    wk_watch_cancel(watch);
    return wk_fail(WK_ERR_CANCELLED, "the run was cancelled");
  }
  return !(alerts & TIMED) || wk_clock_ns() < watch->deadline_ns ||
         wk_fail(WK_ERR_TIMEOUT, "the run timed out");
}
