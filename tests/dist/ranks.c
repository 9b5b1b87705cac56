#include "ranks.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../unit/files.h"
#include "base/memory.h"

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

int wk_test_enter_shared_folder(void **state) {
  wk_test_setup(state);
  char path[PATH_MAX] = "";
  require(world_rank > 0 || (wk_test_enter_scratch(state) == 0 && getcwd(path, sizeof path)));
  wk_tensor *own = wk_tensor_literal(WK_UINT8, WK_SHAPE(sizeof path), path);
  const char *first = wk_tensor_array(wk_group_broadcast(world, own, 0)).data;
  require(first && chdir(first) == 0);
  return 0;
}

int wk_test_leave_shared_folder(void **state) {
  require(wk_group_barrier(world) && (world_rank > 0 || wk_test_leave_scratch(state) == 0));
  return wk_test_teardown(state);
}

static bool on_any_rank(bool here) {
  wk_scope scope = wk_scope_begin();
  wk_tensor *any =
      wk_group_all_reduce(world, wk_tensor_literal(WK_BOOL, 0, NULL, &here), WK_GROUP_BOR);
  assert_succeeded();
  here = *(const bool *)wk_tensor_address(any);
  wk_scope_end(scope, NULL);
  return here;
}

void wk_test_each_allocation_failure_on_one_rank(wk_status (*work)(void)) {
  /* So that all which is made on first use has been. */
  assert_ok(work());
  on_any_rank(false);
  int64_t live = wk_memory_live_blocks();
  for (int64_t nth = 0, injected = 1; injected; nth++) {
    wk_scope scope = wk_scope_begin();
    if (world_rank == world_size - 1) wk_memory_fault_arm(nth);
    wk_status status = work();
    injected = wk_memory_fault_disarm();
    wk_scope_end(scope, NULL);
    injected = on_any_rank(injected);
    assert_int_equal(status, injected ? WK_ERR_MEMORY : WK_OK);
    assert_int_equal(wk_memory_live_blocks(), live);
  }
}
