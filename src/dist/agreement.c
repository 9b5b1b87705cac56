/* Meetings, and how a failure spreads from one.
 *
 * Each rank that knows of a failure votes for it once in every group of its family, and waits for
 * all those votes together. So a rank learns of it in whichever group it next meets, and does the
 * same. When all know, the family's first group settles whose cause is reported. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "dispatch/kernel.h"
#include "dist/group.h"

enum { BALANCE, FAILURES };

/* What a rank knows of a failure. The highest claim is heard, and of equals the lowest rank's. */
typedef enum claim { HEARSAY, MISMATCH, OWN_FAILURE } claim;

typedef struct testimony {
  wk_status status;
  char text[WK_ERROR_CAPACITY - 128]; /* leaves room for what is put before it */
} testimony;

bool wk_group_check(wk_group *group, int code) {
  if (code == 0) return true;
  char reason[512];
  group->transport->explain(code, reason, sizeof reason);
  if (group->first) group->first->has_ended = true;
  return wk_fail(WK_ERR_IO, "%s%s", code > 0 ? "MPI failed: " : "", reason);
}

static bool finish(wk_group *group, int code) {
  return wk_group_check(group, code ? code : group->transport->wait(&group->ticket));
}

static int cast_vote(wk_group *group, uint64_t balance, bool failed) {
  group->votes[BALANCE] = (int64_t)balance;
  group->votes[FAILURES] = failed;
  return group->transport->tally(&group->link, WK_TALLY_SUM, group->votes, WK_COUNT(group->votes),
                                 &group->ticket);
}

/* `informed` is the group whose meeting has shown the failure already, if there is one. */
static bool spread_failure(wk_group *first, const wk_group *informed) {
  for (wk_group *group = first; group; group = group->next)
    if (group != informed && !wk_group_check(group, cast_vote(group, 0, true))) return false;
  for (wk_group *group = first; group; group = group->next)
    if (group != informed && !finish(group, 0)) return false;
  return true;
}

/* Gives every rank the testimony of the one with the best claim, and returns that rank; -1 if the
 * transport fails. `*best` and `*leaves` go in as this rank's, and come back as the greatest. */
static int hear(wk_group *first, claim *best, bool *leaves, testimony *said) {
  const wk_transport *transport = first->transport;
  int64_t words[] = {(int64_t)*best * first->size + (first->size - 1 - first->rank), *leaves};
  if (!finish(first,
              transport->tally(&first->link, WK_TALLY_MAX, words, WK_COUNT(words), &first->ticket)))
    return -1;
  int witness = first->size - 1 - (int)(words[0] % first->size);
  *best = (claim)(words[0] / first->size);
  *leaves = words[1];
  return finish(first,
                transport->broadcast(&first->link, witness, said, sizeof *said, &first->ticket))
             ? witness
             : -1;
}

static testimony testify(const wk_purpose *purpose) {
  testimony own = {wk_error_status()};
  if (wk_failed())
    snprintf(own.text, sizeof own.text, "%s", wk_error_message());
  else if (purpose->dtype)
    snprintf(own.text, sizeof own.text, "%s%s%s of %" PRId64 " %s", purpose->call,
             purpose->op ? " " : "", purpose->op ? purpose->op : "", purpose->elements,
             purpose->dtype);
  else
    snprintf(own.text, sizeof own.text, "%s", purpose->call);
  return own;
}

/* Finds a second rank, whose call differs from that of `witness`. */
static void report_mismatch(wk_group *first, claim mine, const testimony *own, int witness,
                            const testimony *said) {
  claim best = mine == MISMATCH && strcmp(own->text, said->text) != 0 ? MISMATCH : HEARSAY;
  testimony other = *own;
  int dissenter = hear(first, &best, &(bool){false}, &other);
  if (best == MISMATCH)
    wk_fail(WK_ERR_ARGUMENT, "the ranks are out of step: rank %d is at %s, and rank %d at %s",
            witness, said->text, dissenter, other.text);
  else
    wk_fail(WK_ERR_ARGUMENT, "the ranks disagree about %s", said->text);
}

static bool fail_together(wk_group *first, const wk_group *informed, claim mine,
                          const wk_purpose *purpose) {
  testimony own = testify(purpose), said = own;
  claim best = mine;
  bool leaves = purpose->leaves;
  int witness = spread_failure(first, informed) ? hear(first, &best, &leaves, &said) : -1;
  if (witness < 0) return false;
  if (best == OWN_FAILURE)
    wk_fail(said.status, "rank %d failed: %s", witness, said.text);
  else
    report_mismatch(first, mine, &own, witness, &said);
  if (best == OWN_FAILURE && mine != OWN_FAILURE) wk_error_seal();
  first->has_ended |= leaves;
  first->shared_error = wk_error_serial();
  return false;
}

/* The ranks' shares add up to 0 if their purposes match, and otherwise all but never. */
static uint64_t share_of(const wk_group *group, const wk_purpose *purpose) {
  wk_hash hash = {0};
  wk_hash_bytes(&hash, purpose->call, strlen(purpose->call));
  wk_hash_word(&hash, purpose->terms);
  return purpose->balance + hash.low * (group->rank == 0 ? 1 - (uint64_t)group->size : 1);
}

bool wk_group_meet(wk_group *group, const wk_purpose *purpose) {
  wk_group *first = group->first;
  if (!first) return wk_group_fail_freed();
  if (first->has_ended)
    return wk_fail(WK_ERR_RUNTIME, "the group has ended: a rank has left it, or MPI has failed");
  /* A trace still runs the collectives that came before its error, so that is told later. */
  if (wk_failed())
    return first->shared_error != wk_error_serial() && !wk_recorder_is_on() &&
           fail_together(first, NULL, OWN_FAILURE, purpose);
  if (!finish(group, cast_vote(group, share_of(group, purpose), false))) return false;
  if (!group->votes[FAILURES] && !group->votes[BALANCE]) return true;
  return fail_together(first, group, group->votes[FAILURES] ? HEARSAY : MISMATCH, purpose);
}

wk_status wk_group_agree(wk_group *group, wk_status status) {
  wk_error_restore(status);
  if (!group) return wk_error_take(NULL);
  wk_group_conclude(group);
  /* The host has now been told, and whatever it reports next is news. */
  if (group->first) group->first->shared_error = 0;
  return wk_error_take(NULL);
}
