#include "ranks.h"

#include <stdio.h>
#include <stdlib.h>

wk_group *world;
int world_rank, world_size;

static void require(bool done) {
  if (done) return;
  fprintf(stderr, "rank %d: %s\n", world_rank, wk_error_message());
  exit(EXIT_FAILURE);
}

void wk_test_join_world(void) {
  /* Or the rank would go on to its next test, while the others wait in this one. */
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  require(wk_group_world(wk_transport_mpi(), &world) == WK_OK);
  world_rank = wk_group_rank(world);
  world_size = wk_group_size(world);
  require(world_rank == 0 || freopen("/dev/null", "w", stdout));
}

int wk_test_leave_world(int failures) {
  require(wk_group_free(world) == WK_OK);
  return failures;
}
