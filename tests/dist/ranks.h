/* What the tests of several ranks share. CTest runs each under mpirun, on 1, 2, 3 and 4 ranks:
 *
 *   tools/local_mpi.sh mpirun -n 3 build/tests/test_collectives
 *
 * Random data is the same on every rank. An assertion that fails on one ends the job. */
#pragma once

#include "../unit/support.h"
#include "dist/group.h"

/* The group of all ranks, with this one's rank and their number. */
extern wk_group *world;
extern int world_rank, world_size;

/* For main(): `return WK_RUN_ON_RANKS(tests);`. Only rank 0 reports its progress. */
#define WK_RUN_ON_RANKS(tests)                                                                     \
  (wk_test_join_world(), wk_test_leave_world(cmocka_run_group_tests(tests, NULL, NULL)))
void wk_test_join_world(void);
int wk_test_leave_world(int failures);

#define T wk_box_tensor
#define OP(...) wk_unbox_tensor(WK_CALL(__VA_ARGS__))
/* A call that returns a status must succeed; or must fail, with these words in its message. */
#define assert_ok(call) assert_true((wk_error_restore(call), wk_test_succeeded()))
#define assert_refused(call, words)                                                                \
  assert_true((wk_error_restore(call), wk_test_failed_with(words)))

/* Such a test works in a folder that all ranks share, which is then removed. */
#define WK_TEST_IN_FOLDER(name)                                                                    \
  cmocka_unit_test_setup_teardown(name, wk_test_enter_shared_folder, wk_test_leave_shared_folder)
int wk_test_enter_shared_folder(void **state);
int wk_test_leave_shared_folder(void **state);

/* Collective: fails each allocation of `work` in turn, on the last rank alone. Each time every rank
 * must report WK_ERR_MEMORY, and leak nothing. */
void wk_test_each_allocation_failure_on_one_rank(wk_status (*work)(void));
