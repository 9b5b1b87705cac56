/* All that Wick asks of MPI. libwick_dist is one table of these functions, and calls nothing of
 * Wick's: so it serves whichever copy of the library a process has, and holds none of its state.
 *
 * This is no public API. A table is used only by the version of Wick that it was built with. */
#pragma once

#include <wick/dist.h>

/* Room for one of MPI's handles. */
typedef union wk_ticket {
  void *pointer;
  int64_t integer;
} wk_ticket;

/* A communicator. */
typedef struct wk_link {
  wk_ticket handle;
  int rank, size;
} wk_link;

typedef enum wk_tally { WK_TALLY_SUM, WK_TALLY_MAX } wk_tally;

/* Each function returns 0, or a code for `explain`. */
struct wk_transport {
  const char *version; /* first, in every version */
  void (*explain)(int code, char *text, size_t capacity);

  /* A NULL communicator is the world. */
  int (*open)(const int *communicator, wk_link *link);
  /* The size is 0 for a negative color. */
  int (*split)(const wk_link *link, int color, int key, wk_link *part);
  int (*close)(wk_link *link);

  /* Each of these begins work, which has ended when `wait` returns. */
  int (*tally)(const wk_link *link, wk_tally how, int64_t *words, int count, wk_ticket *ticket);
  int (*broadcast)(const wk_link *link, int source, void *data, int bytes, wk_ticket *ticket);
  int (*send)(const wk_link *link, int peer, const void *data, int bytes, wk_ticket *ticket);
  int (*receive)(const wk_link *link, int peer, void *data, int bytes, wk_ticket *ticket);
  int (*wait)(wk_ticket *ticket);
};
