/* Stopping a call midway: when another thread asks, when its time is up, or when its host says so.
 *
 * Work asks its watch between pieces: instructions, kernel calls, passes. So stopping is an error
 * like any other, and unwinds as one. A zeroed watch stops nothing, at the cost of a load. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

typedef struct wk_watch {
  atomic_uint alerts; /* not 0 when wk_watch_allows must look closer */
  int64_t timeout_ns; /* of each call; 0 for none */
  int64_t deadline_ns;
  /* Optional, and asked at each check: whether to cancel the call. */
  bool (*poll)(void *user);
  void *poll_user;
} wk_watch;

/* 0 and infinity mean no limit. Fails for a negative number or NaN. */
bool wk_watch_set_timeout(wk_watch *watch, double seconds);
/* Begins a call: its time starts, and an earlier cancellation is forgotten. */
void wk_watch_start(wk_watch *watch);
/* Safe on any thread, and in a signal handler. */
void wk_watch_cancel(wk_watch *watch);

bool wk_watch_look(wk_watch *watch);
/* False, with WK_ERR_CANCELLED or WK_ERR_TIMEOUT, from when the call must stop until the next
 * start. Only for the thread that makes the call. */
static inline bool wk_watch_allows(wk_watch *watch) {
  return !atomic_load_explicit(&watch->alerts, memory_order_relaxed) || wk_watch_look(watch);
}
