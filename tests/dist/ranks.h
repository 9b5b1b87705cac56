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
