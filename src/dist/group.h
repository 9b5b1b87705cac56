/* A process group from the inside, and how its ranks agree.
 *
 * Every collective begins with a *meeting*: one small sum, which shows whether all ranks have come,
 * and for the same purpose. Nothing after it can fail on one rank alone. A rank that fails anywhere
 * else goes to the next meeting of each group of its family and says so, which is why none hangs.
 *
 * A group is a counted object. wk_group_free closes it, and whoever has retained it then gets
 * errors from its collectives. */
#pragma once

#include "base/error.h"
#include "base/object.h"
#include "dist/transport.h"

enum { WK_GROUP_NAME_CAPACITY = 128 };

struct wk_group {
  wk_object object;
  int rank, size;
  char name[32]; /* unique in the process for good: what the collective operators take */
  /* The rest is for the files of groups and collectives. */
  uint64_t id;                        /* what a plan knows it by */
  char alias[WK_GROUP_NAME_CAPACITY]; /* from wk_group_set_name */
  const wk_transport *transport;
  wk_link link;
  int64_t message_limit; /* in bytes; MPI counts in ints. Tests lower it. */
  wk_group *first;       /* of its family; NULL once it is closed */
  wk_group *next;        /* in its family */
  int64_t votes[2];
  wk_ticket ticket;
  /* For the whole family, in its first group. */
  uint64_t shared_error; /* the serial number of the last error that all ranks have */
  bool has_ended;        /* a rank has left, or the transport has failed */
};

/* An open group by its name or alias. Both fail if there is none; the second takes no lock. */
wk_group *wk_group_find(const char *name);
wk_group *wk_group_with_id(uint64_t id);
/* The error for a use of a closed one. Always false. */
bool wk_group_fail_freed(void);

/* Why the ranks meet. */
typedef struct wk_purpose {
  const char *call; /* such as "all_reduce" */
  const char *op;   /* optional, as is the dtype's name: they are for the message of a mismatch */
  const char *dtype;
  int64_t elements;
  uint64_t terms;   /* a hash of all else that must be equal on every rank */
  uint64_t balance; /* must add up to 0 over the ranks, modulo 2^64 */
  bool leaves;      /* this rank will not meet again */
} wk_purpose;

/* Collective. True on every rank, or else false on all, with an error that names the cause. With an
 * error pending, it makes sure that the whole family has that error. It does not allocate. */
bool wk_group_meet(wk_group *group, const wk_purpose *purpose);

/* Collective: the meeting that ends a piece of work which may have failed on some ranks. A public
 * function that is collective ends with it, unless its last act was another collective. */
static inline bool wk_group_conclude(wk_group *group) {
  return wk_group_meet(group, &(wk_purpose){"the end of a piece of work"});
}

/* Turns a code of the transport's into an error, which ends the family. */
bool wk_group_check(wk_group *group, int code);
