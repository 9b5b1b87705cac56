/* libwick_dist: the transport over MPI.
 *
 * A duplicate keeps the error handler of its communicator. So whether a failure of MPI itself ends
 * the job, as it does by default, or comes back as a status is the host's choice. */
#include "dist/transport.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(MPI_Comm) <= sizeof(wk_ticket) && sizeof(MPI_Request) <= sizeof(wk_ticket),
               "MPI's handles must fit in a ticket");

/* MPI's own codes are positive. */
enum { NOT_INITIALISED = -1, FINALISED = -2, NO_COMMUNICATOR = -3, INTERCOMMUNICATOR = -4 };
enum { TAG = 0 };

static atomic_int open_links;
static atomic_bool has_failed;

static void explain(int code, char *text, size_t capacity) {
  static const char *const reasons[] = {
      [-NOT_INITIALISED] = "MPI has not been initialised",
      [-FINALISED] = "MPI has been finalised",
      [-NO_COMMUNICATOR] = "the communicator is null",
      [-INTERCOMMUNICATOR] = "an intercommunicator cannot be a group",
  };
  char reason[MPI_MAX_ERROR_STRING] = "";
  int length;
  if (code > 0) MPI_Error_string(code, reason, &length);
  snprintf(text, capacity, "%s", code > 0 ? reason : reasons[-code]);
}

static int noted(int code) {
  if (code != MPI_SUCCESS) has_failed = true;
  return code;
}

static bool is_finalised(void) {
  int finalised;
  return MPI_Finalized(&finalised) != MPI_SUCCESS || finalised;
}

/* Finalising waits for the other ranks, which may be waiting for this one in a group that it has
 * not freed. Exiting without it makes the launcher end the job. */
static void finalise_at_exit(void) {
  if (open_links == 0 && !has_failed && !is_finalised()) MPI_Finalize();
}

static int initialise(bool may_start) {
  int initialised, provided;
  if (is_finalised()) return FINALISED;
  int code = MPI_Initialized(&initialised);
  if (code != MPI_SUCCESS || initialised) return code;
  if (!may_start) return NOT_INITIALISED;
  code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  if (code == MPI_SUCCESS) atexit(finalise_at_exit);
  return code;
}

static MPI_Comm communicator_of(const wk_link *link) {
  MPI_Comm communicator;
  memcpy(&communicator, &link->handle, sizeof(MPI_Comm));
  return communicator;
}

static int adopt(MPI_Comm communicator, wk_link *link) {
  *link = (wk_link){0};
  if (communicator == MPI_COMM_NULL) return MPI_SUCCESS;
  open_links++;
  memcpy(&link->handle, &communicator, sizeof(MPI_Comm));
  int code = MPI_Comm_rank(communicator, &link->rank);
  return code ? code : MPI_Comm_size(communicator, &link->size);
}

static int open_link(const int *number, wk_link *link) {
  int code = initialise(!number), is_inter = 0;
  if (code) return code;
  MPI_Comm given = number ? MPI_Comm_f2c(*number) : MPI_COMM_WORLD, own;
  if (!given || given == MPI_COMM_NULL) return NO_COMMUNICATOR;
  if (MPI_Comm_test_inter(given, &is_inter) == MPI_SUCCESS && is_inter) return INTERCOMMUNICATOR;
  code = MPI_Comm_dup(given, &own);
  return noted(code ? code : adopt(own, link));
}

static int split_link(const wk_link *link, int color, int key, wk_link *part) {
  MPI_Comm made;
  int code = MPI_Comm_split(communicator_of(link), color < 0 ? MPI_UNDEFINED : color, key, &made);
  return noted(code ? code : adopt(made, part));
}

static int close_link(wk_link *link) {
  MPI_Comm communicator = communicator_of(link);
  open_links--;
  return is_finalised() ? FINALISED : noted(MPI_Comm_free(&communicator));
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): each request is waited for by its ticket. */

static int issue(int code, const MPI_Request *request, wk_ticket *ticket) {
  memcpy(ticket, request, sizeof(MPI_Request));
  return noted(code);
}

static int tally(const wk_link *link, wk_tally how, int64_t *words, int count, wk_ticket *ticket) {
  /* A tally comes before all other work, so this is where a group that outlived MPI is caught. */
  if (is_finalised()) return FINALISED;
  MPI_Request request = MPI_REQUEST_NULL;
  bool sums = how == WK_TALLY_SUM; /* unsigned, so that it wraps round */
  return issue(MPI_Iallreduce(MPI_IN_PLACE, words, count, sums ? MPI_UINT64_T : MPI_INT64_T,
                              sums ? MPI_SUM : MPI_MAX, communicator_of(link), &request),
               &request, ticket);
}

static int broadcast(const wk_link *link, int source, void *data, int bytes, wk_ticket *ticket) {
  MPI_Request request = MPI_REQUEST_NULL;
  return issue(MPI_Ibcast(data, bytes, MPI_BYTE, source, communicator_of(link), &request), &request,
               ticket);
}

static int send_to(const wk_link *link, int peer, const void *data, int bytes, wk_ticket *ticket) {
  MPI_Request request = MPI_REQUEST_NULL;
  return issue(MPI_Isend(data, bytes, MPI_BYTE, peer, TAG, communicator_of(link), &request),
               &request, ticket);
}

static int receive_from(const wk_link *link, int peer, void *data, int bytes, wk_ticket *ticket) {
  MPI_Request request = MPI_REQUEST_NULL;
  return issue(MPI_Irecv(data, bytes, MPI_BYTE, peer, TAG, communicator_of(link), &request),
               &request, ticket);
}

static int wait_for(wk_ticket *ticket) {
  MPI_Request request;
  memcpy(&request, ticket, sizeof(MPI_Request));
  return noted(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

const wk_transport *wk_transport_mpi(void) {
  static const wk_transport transport = {WK_VERSION, explain,   open_link, split_link,   close_link,
                                         tally,      broadcast, send_to,   receive_from, wait_for};
  return &transport;
}
