/* What the operators of one thread run in: a pool, a watch, a generator and a place to print. */
#pragma once

#include "base/pool.h"
#include "base/watch.h"

/* A Mersenne twister, as PyTorch's CPU generator is. Zeroed, it seeds itself on first use. */
typedef struct wk_generator {
  bool seeded;
  int next;
  uint32_t words[624];
  bool has_spare_float, has_spare_double; /* normal samples come in pairs */
  float spare_float;
  double spare_double;
} wk_generator;

typedef struct wk_context {
  wk_pool *pool;
  wk_watch watch;
  wk_generator generator;
  /* Receives each line that the program prints, without its newline. NULL means standard output. */
  void (*print)(void *user, const char *text, size_t length);
  void *print_user;
} wk_context;

/* Never NULL: a thread that has set none has one of its own, with no pool. */
wk_context *wk_context_current(void);
/* Returns the previous one, to be restored. */
wk_context *wk_context_swap(wk_context *context);

/* False, with an error, once the current context's call must stop. */
static inline bool wk_may_continue(void) { return wk_watch_allows(&wk_context_current()->watch); }

void wk_context_print(wk_context *context, const char *text, size_t length);
