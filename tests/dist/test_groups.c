/* Making groups, and what becomes of a failure on one rank. Where one is lost, these tests hang. */
#include <mpi.h>
#include <stdio.h>

#include "ranks.h"

static wk_tensor *number(double value) { return wk_test_tensor(WK_FLOAT32, WK_SHAPE(1), &value); }

static bool is_last(void) { return world_rank == world_size - 1; }

static void assert_usable(wk_group *group) {
  assert_close(wk_group_all_reduce(group, number(1), WK_GROUP_SUM), number(wk_group_size(group)),
               0);
}

/* The last rank has the cause itself, and the others learn whose it is. */
static void assert_blames_the_last(wk_status status, const char *cause) {
  char message[256];
  snprintf(message, sizeof message, "rank %d failed: %s", world_size - 1, cause);
  assert_int_equal(wk_error_status(), status);
  assert_string_equal(wk_error_message(), is_last() ? cause : message);
  wk_error_take(NULL);
}

static void a_subgroup_has_the_ranks_of_one_color_in_the_order_of_their_keys(void **state) {
  wk_group *half, *none;
  assert_ok(wk_group_split(world, world_rank % 2, -world_rank, &half));
  wk_tensor *members = wk_group_all_gather(half, number(world_rank), 0, NULL);
  int count = 0;
  for (int r = world_size - 1; r >= 0; r--) {
    if (r == world_rank) assert_int_equal(wk_group_rank(half), count);
    if (r % 2 == world_rank % 2) assert_true(wk_test_at(members, count++) == r);
  }
  assert_int_equal(wk_group_size(half), count);

  assert_ok(wk_group_split(half, wk_group_rank(half) == 0 ? -1 : 0, 0, &none));
  assert_true((none == NULL) == (wk_group_rank(half) == 0));
  assert_ok(wk_group_free(half));
  if (none) assert_usable(none);
  assert_ok(wk_group_free(none));
}

static void a_group_leaves_the_messages_of_the_hosts_communicator_alone(void **state) {
  MPI_Comm pair;
  MPI_Request request;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank / 2, 0, &pair);
  wk_group *group;
  assert_ok(wk_group_from_communicator(wk_transport_mpi(), MPI_Comm_c2f(pair), &group));
  assert_int_equal(wk_group_rank(group), world_rank % 2);

  int received = -1, other = (world_rank + 1) % 2 % wk_group_size(group);
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, pair, &request);
  assert_usable(group);
  MPI_Send(&(int){42}, 1, MPI_INT, other, 0, pair);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  assert_int_equal(received, 42);
  MPI_Comm_free(&pair);
  assert_usable(group);
  assert_ok(wk_group_free(group));

  assert_refused(
      wk_group_from_communicator(wk_transport_mpi(), MPI_Comm_c2f(MPI_COMM_NULL), &group),
      "the communicator is null");
  assert_null(group);
  assert_refused(wk_group_world(NULL, &group), "'transport' is NULL");
  assert_refused(wk_group_world(&(wk_transport){"0.0.0"}, &group), "version 0.0.0");
}

static void operators_find_a_group_by_its_name_until_it_is_freed(void **state) {
  wk_group *group, *part;
  assert_ok(wk_group_world(wk_transport_mpi(), &group));
  assert_ok(wk_group_split(group, 0, 0, &part));
  assert_ok(wk_group_set_name(group, "tp"));
  assert_refused(wk_group_set_name(part, "tp"), "another group is named 'tp'");
  assert_refused(wk_group_set_name(part, ""), "not 0");
  assert_refused(wk_group_set_name(part, "wick.1000"), "are Wick's own");
  assert_int_equal(WK_CALL("wick::group_size", wk_box_text("tp")).integer, world_size);
  assert_ok(wk_group_free(group));
  WK_CALL("wick::barrier", wk_box_text("tp"));
  assert_failed_with("no process group is named 'tp'");
  assert_refused(wk_group_agree(part, WK_OK), "the group has been freed");
  assert_refused(wk_group_set_name(part, "tp"), "the group has been freed");
  assert_false(wk_group_barrier(part));
  assert_failed_with("the group has been freed");
  assert_ok(wk_group_free(part));
}

static void a_rank_with_nowhere_to_put_the_group_fails_all(void **state) {
  wk_group *group = NULL;
  assert_refused(wk_group_world(wk_transport_mpi(), is_last() ? NULL : &group), "'group' is NULL");
  assert_null(group);
}

static void a_pending_error_fails_every_rank_once(void **state) {
  wk_tensor *x = number(1);
  if (is_last()) wk_fail(WK_ERR_IO, "the disk is gone");
  assert_null(wk_group_all_reduce(world, x, WK_GROUP_SUM));
  assert_false(wk_group_barrier(world));
  wk_error_restore(wk_group_agree(world, WK_OK));
  assert_blames_the_last(WK_ERR_IO, "the disk is gone");
  assert_usable(world);
}

static void a_rank_that_skips_the_work_tells_those_who_wait_in_it(void **state) {
  wk_status status = WK_OK;
  if (is_last()) {
    wk_fail(WK_ERR_FORMAT, "a bad file");
    status = wk_error_take(NULL);
  } else {
    assert_null(wk_group_broadcast(world, number(1), 0));
  }
  wk_error_restore(wk_group_agree(world, status));
  assert_blames_the_last(WK_ERR_FORMAT, "a bad file");
  assert_ok(wk_group_agree(world, WK_OK));
}

static void a_failure_reaches_the_ranks_that_wait_in_other_groups(void **state) {
  wk_group *rows, *columns;
  assert_ok(wk_group_split(world, world_rank / 2, 0, &rows));
  assert_ok(wk_group_split(world, world_rank % 2, 0, &columns));
  for (int step = 0; step < 10 && !wk_failed(); step++) {
    if (step == 3 && is_last()) wk_fail(WK_ERR_RUNTIME, "step 3");
    if (!wk_failed()) wk_group_barrier(step % 2 ? rows : columns);
  }
  wk_error_restore(wk_group_agree(world, WK_OK));
  assert_blames_the_last(WK_ERR_RUNTIME, "step 3");
  assert_usable(rows);
  assert_usable(columns);
  assert_ok(wk_group_free(rows));
  assert_ok(wk_group_free(columns));
}

static void calls_that_do_not_match_are_refused_on_every_rank(void **state) {
  if (world_size == 1) return;
  wk_group_all_reduce(world, wk_test_random(WK_FLOAT32, WK_SHAPE(is_last() ? 5 : 4)), WK_GROUP_SUM);
  assert_non_null(strstr(wk_error_message(), "at all_reduce sum of 5 float32"));
  assert_failed_with("out of step: rank 0 is at all_reduce sum of 4 float32, and rank");
  wk_group_all_reduce(world, number(1), is_last() ? WK_GROUP_MAX : WK_GROUP_SUM);
  assert_failed_with("at all_reduce max of 1 float32");
  if (is_last())
    wk_group_barrier(world);
  else
    wk_group_all_gather(world, number(1), 0, NULL);
  assert_failed_with("at barrier");
  wk_group_broadcast(world, number(1), world_rank);
  assert_failed_with("disagree about broadcast of 1 float32");

  const int64_t sent[] = {1, 1, 1, 1}, received[] = {is_last() ? 2 : 1, 1, 1, 1};
  wk_group_all_to_all(world, wk_test_random(WK_INT8, WK_SHAPE(world_size)), sent, received);
  assert_failed_with("disagree about all_to_all");
  assert_usable(world);
}

static void bad_arguments_are_refused(void **state) {
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(13, 2));
  wk_group_broadcast(world, x, is_last() ? world_size : 0);
  assert_failed_with("has no rank");
  wk_group_all_gather(world, wk_test_random(WK_FLOAT32, 0, NULL), 0, NULL);
  assert_failed_with("no dimensions");
  wk_group_all_gather(world, x, 0, (int64_t[]){1, 1, 1, 1});
  assert_failed_with("has the size 13, not 1");
  wk_group_all_gather(world, x, 0, (int64_t[]){INT64_MAX, 1, 1, 1});
  assert_failed_with("too large");
  wk_group_reduce_scatter(world, x, WK_GROUP_SUM, 0, (int64_t[]){1, 1, 1, 1});
  assert_failed_with("but the size is 13");
  wk_group_all_to_all(world, x, (int64_t[]){-1, 1, 1, 1}, NULL);
  assert_failed_with("the size -1");
  wk_group_all_reduce(world, x, (wk_group_op)99);
  assert_failed_with("99 is no reduction");
  wk_group_all_reduce(NULL, x, WK_GROUP_SUM);
  assert_failed_with("'group' is NULL");
  if (world_size > 1) {
    wk_group_reduce_scatter(world, x, WK_GROUP_SUM, 0, NULL);
    assert_failed_with("does not divide evenly");
  }
  assert_usable(world);
}

static void a_rank_that_leaves_ends_the_group(void **state) {
  if (world_size == 1) return;
  wk_group *group;
  assert_ok(wk_group_world(wk_transport_mpi(), &group));
  if (is_last()) {
    assert_refused(wk_group_free(group), "at wk_group_free");
    return;
  }
  wk_group_barrier(group);
  assert_failed_with("at wk_group_free");
  wk_group_barrier(group);
  assert_failed_with("a rank has left");
  assert_ok(wk_group_free(group));
}

static wk_status make_and_use_groups(void) {
  wk_group *group = NULL, *part = NULL;
  wk_status status = wk_group_world(wk_transport_mpi(), &group);
  if (!status) status = wk_group_split(group, world_rank % 2, 0, &part);
  if (!status) {
    wk_group_all_gather(part, wk_tensor_empty(WK_FLOAT32, WK_SHAPE(3, 2000)), 1, NULL);
    wk_group_all_reduce(group, wk_tensor_empty(WK_UINT8, WK_SHAPE(50000)), WK_GROUP_SUM);
    status = wk_group_agree(group, WK_OK);
  }
  assert_ok(wk_group_free(group));
  assert_ok(wk_group_free(part));
  return status;
}

static void any_allocation_may_fail_on_one_rank(void **state) {
  wk_test_each_allocation_failure_on_one_rank(make_and_use_groups);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_subgroup_has_the_ranks_of_one_color_in_the_order_of_their_keys),
      WK_TEST(a_group_leaves_the_messages_of_the_hosts_communicator_alone),
      WK_TEST(operators_find_a_group_by_its_name_until_it_is_freed),
      WK_TEST(a_rank_with_nowhere_to_put_the_group_fails_all),
      WK_TEST(a_pending_error_fails_every_rank_once),
      WK_TEST(a_rank_that_skips_the_work_tells_those_who_wait_in_it),
      WK_TEST(a_failure_reaches_the_ranks_that_wait_in_other_groups),
      WK_TEST(calls_that_do_not_match_are_refused_on_every_rank),
      WK_TEST(bad_arguments_are_refused),
      WK_TEST(a_rank_that_leaves_ends_the_group),
      WK_TEST(any_allocation_may_fail_on_one_rank),
  };
  return WK_RUN_ON_RANKS(tests);
}
