/* What --shard adds to a session: the job's ranks, of which the first prints and writes. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cpu.h"
#include "base/system.h"
#include "cli.h"

/* In a build folder it lies beside this program, and once installed in the libraries' folder. */
static void *open_library(const char **reason) {
  static const char *const folders[] = {".", WK_LIBRARIES_FROM_PROGRAM};
  char program[PATH_MAX] = "", path[2 * PATH_MAX];
  const char *slash =
      readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
  for (int i = 0; slash && i < WK_COUNT(folders); i++) {
    snprintf(path, sizeof path, "%.*s/%s/%s", (int)(slash - program), program, folders[i],
             WK_DIST_LIBRARY);
    if (access(path, F_OK) == 0) return wk_shared_library_open(path, reason);
  }
  return wk_shared_library_open(WK_DIST_LIBRARY, reason);
}

static const wk_transport *open_transport(void) {
  const char *reason = NULL;
  void *library = open_library(&reason);
  wk_any_fn *entry = library ? wk_shared_library_function(library, "wk_transport_mpi") : NULL;
  if (entry) return ((const wk_transport *(*)(void))entry)();
  wk_fail(WK_ERR_UNSUPPORTED, "--shard needs libwick_dist and MPI: %s",
          reason ? reason : "the library lacks wk_transport_mpi");
  wk_error_note("Install the package wick-dist, or build it with `make dist`.");
  return NULL;
}

static wk_tensor *one_number(int64_t value) {
  return wk_tensor_literal(WK_INT64, WK_SHAPE(1), &value);
}

/* A launcher may give each rank cores of its own, or leave several the same ones. */
static bool share_cores(session *s) {
  int64_t own = (int64_t)wk_cpu_place(), sharers = 0;
  const int64_t *all =
      wk_tensor_array(wk_group_all_gather(s->group, one_number(own), 0, NULL)).data;
  for (int rank = 0; all && rank < wk_group_size(s->group); rank++) sharers += all[rank] == own;
  if (s->options->threads == NOT_GIVEN)
    s->threads = (int)wk_max(1, s->threads / wk_max(1, sharers));
  return all;
}

bool ranks_join(session *s) {
  const wk_transport *transport = open_transport();
  if (!transport || wk_group_world(transport, &s->group) != WK_OK) return false;
  s->is_follower = wk_group_rank(s->group) > 0;
  if (s->is_follower && !freopen("/dev/null", "w", stdout))
    return wk_fail(WK_ERR_IO, "cannot open /dev/null");
  return wk_group_set_name(s->group, "0") == WK_OK && share_cores(s);
}

bool ranks_maximum(const session *s, int64_t *value) {
  if (!s->group) return true;
  wk_scope scope = wk_scope_begin();
  wk_tensor *most = wk_group_all_reduce(s->group, one_number(*value), WK_GROUP_MAX);
  if (most) *value = *(const int64_t *)wk_tensor_address(most);
  wk_scope_end(scope, NULL);
  return !wk_failed();
}
