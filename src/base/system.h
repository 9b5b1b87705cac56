/* Locks, the clock, pages and shared libraries: with file.h, cpu.h and float_mode.h, all that a
 * port to another system must replace. */
#pragma once

#include <pthread.h>

#include "base/common.h"

typedef pthread_mutex_t wk_mutex;
#define WK_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
static inline void wk_mutex_init(wk_mutex *mutex) { pthread_mutex_init(mutex, NULL); }
static inline void wk_mutex_destroy(wk_mutex *mutex) { pthread_mutex_destroy(mutex); }
/* A fork waits for these, so that its child finds none held. Their holders must not wait long. */
void wk_lock(wk_mutex *mutex);
void wk_unlock(wk_mutex *mutex);
bool wk_holds_lock(void);

/* For a mutex whose holder may wait for anything. In a fork's child it may be held for ever. */
static inline void wk_lock_long(wk_mutex *mutex) { pthread_mutex_lock(mutex); }
static inline bool wk_try_lock_long(wk_mutex *mutex) { return pthread_mutex_trylock(mutex) == 0; }
static inline void wk_unlock_long(wk_mutex *mutex) { pthread_mutex_unlock(mutex); }
/* One more in the child of a fork than in its parent. It makes no system call. */
unsigned wk_fork_count(void);

typedef pthread_once_t wk_once;
#define WK_ONCE_INIT PTHREAD_ONCE_INIT
static inline void wk_call_once(wk_once *once, void (*run)(void)) { pthread_once(once, run); }

/* Monotonic. */
int64_t wk_clock_ns(void);
/* Several times cheaper, and up to a few milliseconds behind. */
int64_t wk_coarse_clock_ns(void);
int64_t wk_peak_resident_bytes(void);
int64_t wk_resident_bytes(void);

/* Whether a recursion may go on, and still leave enough of this thread's stack for all the work
 * that does not ask. True on a stack that the system does not know, such as a coroutine's. */
bool wk_stack_has_room(void);

/* Fresh zero pages, or NULL. */
void *wk_pages_alloc(size_t bytes);
void wk_pages_free(void *pages, size_t bytes);
/* Gives back the whole pages inside a range of a read-only file mapping. A later read finds the
 * same bytes again. */
void wk_pages_evict(const void *start, size_t bytes);

/* A shared library, which stays loaded. NULL, with the loader's reason and no error, on failure. */
void *wk_shared_library_open(const char *name, const char **reason);
typedef void wk_any_fn(void);
/* From the library or one that it needs. NULL, with no error, if there is none. */
wk_any_fn *wk_shared_library_function(void *library, const char *name);
/* The same for an object. */
const void *wk_shared_library_data(void *library, const char *name);
/* Offers the exports of the file that holds `function` to the libraries that are opened later.
 * Returns whether they will then find that function under `name`. */
bool wk_shared_library_offer(const char *name, wk_any_fn *function);
