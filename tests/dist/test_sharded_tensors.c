/* ShardedTensor: its shardings, its makers, the validation, and users' implementations. */
#include <wick/autograd.h>
#include <wick/subclass.h>

#include "sharded_support.h"

static wk_tensor *matrix(void) { return wk_test_random(WK_FLOAT32, WK_SHAPE(5, 7)); }

static wk_sharding describe(wk_tensor *tensor) {
  wk_sharding sharding = {sizeof sharding};
  assert_true(wk_sharded_describe(tensor, &sharding));
  return sharding;
}

static wk_tensor *cut_out(wk_tensor *full, const wk_shard *shard) {
  for (int d = 0; d < wk_tensor_rank(full); d++)
    full = wk_unbox_tensor(WK_CALL("aten::narrow", box(full), wk_box_int(d),
                                   wk_box_int(shard->offsets[d]), wk_box_int(shard->sizes[d])));
  return full;
}

static void every_sharding_becomes_every_other(void **state) {
  (void)state;
  wk_tensor *full = matrix();
  for (wk_test_placing from = 0; from < WK_TEST_PLACINGS; from++)
    for (wk_test_placing to = 0; to < WK_TEST_PLACINGS; to++) {
      wk_tensor *placed = wk_test_place(full, from);
      wk_sharding wanted = wk_test_sharding(full, to);
      wk_tensor *moved = wk_sharded_reshard(placed, &wanted), *gathered = wk_sharded_gather(moved);
      assert_ptr_equal(wk_sharded_group(moved), world);
      assert_null(wk_tensor_subclass(gathered));
      assert_close(gathered, full, 1e-6);
      wk_sharding found = describe(moved);
      for (int i = 0; to != WK_TEST_PARTIAL && i < found.shard_count; i++)
        if (found.shards[i].rank == world_rank)
          assert_close(wk_sharded_local(moved, i), cut_out(full, &found.shards[i]), 1e-6);
    }
}

static void chunks_are_those_of_torch_chunk(void **state) {
  (void)state;
  static const int64_t sizes[][4] = {{5}, {3, 2}, {2, 2, 1}, {2, 2, 1, 0}};
  wk_tensor *full = wk_test_random(WK_INT16, WK_SHAPE(2, 5, 3));
  wk_tensor *chunked = wk_test_chunk(full, -2);
  wk_sharding found = describe(chunked);
  assert_int_equal(found.kind, WK_SHARDING_CHUNKS);
  assert_int_equal(found.dim, 1);
  assert_memory_equal(found.sizes, sizes[world_size - 1], (size_t)world_size * sizeof(int64_t));
  assert_int_equal(found.shard_count, wk_min(world_size, 3));
  assert_close(wk_sharded_gather(chunked), full, 0);
}

static void empty_tensors_and_scalars_can_be_sharded(void **state) {
  (void)state;
  wk_tensor *empty = wk_test_random(WK_FLOAT32, WK_SHAPE(0, 4));
  for (wk_test_placing placing = 0; placing < WK_TEST_PLACINGS; placing++)
    assert_close(wk_sharded_gather(unary("aten::relu", wk_test_place(empty, placing))), empty, 0);
  wk_tensor *scalar = wk_test_random(WK_FLOAT64, 0, NULL);
  wk_sharding last = {sizeof last, WK_SHARDING_ENUMERATED, .shards = &(wk_shard){world_size - 1},
                      .shard_count = 1};
  assert_close(wk_sharded_gather(unary("aten::neg", wk_sharded_from_full(world, &last, scalar))),
               unary("aten::neg", scalar), 0);
}

static void refuse(wk_sharding sharding, const char *words) {
  sharding.size = sizeof sharding;
  assert_null(wk_sharded_from_full(world, &sharding, matrix()));
  assert_failed_with(words);
}

static wk_sharding two_shards(const wk_shard *shards) {
  return (wk_sharding){0, WK_SHARDING_ENUMERATED, .shards = shards, .shard_count = 2};
}

static void overlaps_and_gaps_are_refused(void **state) {
  (void)state;
  wk_shard top = {0, {0, 0}, {3, 7}};
  refuse(two_shards((wk_shard[]){top, {0, {2, 1}, {3, 6}}}), "shards 0 and 1 overlap at [2, 1]");
  refuse(two_shards((wk_shard[]){top, {0, {3, 0}, {2, 6}}}), "leave a gap: they hold 33 of the 35");
  refuse(two_shards((wk_shard[]){top, {0, {3, 0}, {3, 7}}}), "lies outside the sizes [5, 7]");
  refuse(two_shards((wk_shard[]){top, {0, {INT64_MAX, 0}, {2, 7}}}), "lies outside");
  refuse(two_shards((wk_shard[]){top, {world_size, {3, 0}, {2, 7}}}), "shard 1 is for rank");
  refuse(two_shards(NULL), "needs its shards");
  refuse((wk_sharding){.sizes = (int64_t[4]){4}},
         "they add up to 4, but dimension 0 has the size 5");
  refuse((wk_sharding){.sizes = (int64_t[4]){6}}, "rank 0's chunk of 6 does not fit");
  refuse((wk_sharding){.sizes = (int64_t[4]){-1, 6}}, "rank 0's chunk of -1");
  refuse((wk_sharding){.dim = 2}, "out of range");
  refuse((wk_sharding){.kind = (wk_sharding_kind)9}, "9 is no kind of sharding");
}

static void copy_own_part(void *full, const wk_shard *shard, wk_tensor *local) {
  assert_int_equal(shard->rank, world_rank);
  WK_CALL("aten::copy_", box(local), box(cut_out(full, shard)));
}

static void making_one_does_not_communicate(void **state) {
  (void)state;
  wk_tensor *full = matrix();
  for (wk_test_placing placing = 0; placing <= WK_TEST_GRID; placing++) {
    wk_sharding sharding = wk_test_sharding(full, placing);
    wk_test_traffic_begin();
    wk_tensor *filled = wk_sharded_from_initializer(world, &sharding, WK_FLOAT32, WK_SHAPE(5, 7),
                                                    copy_own_part, full);
    wk_tensor *zeros =
        wk_sharded_from_initializer(world, &sharding, WK_FLOAT32, WK_SHAPE(5, 7), NULL, NULL);
    wk_sharding listed = sharding.shard_count ? sharding : describe(filled);
    wk_tensor *own[8];
    int count = 0;
    for (int i = 0; i < listed.shard_count; i++)
      if (listed.shards[i].rank == world_rank) own[count++] = cut_out(full, &listed.shards[i]);
    wk_tensor *joined =
        wk_sharded_from_local(world, &sharding, WK_FLOAT32, WK_SHAPE(5, 7), own, count);
    wk_test_traffic traffic = wk_test_traffic_end();
    assert_int_equal(traffic.moves + traffic.reductions, 0);
    assert_close(wk_sharded_gather(filled), full, 0);
    assert_close(wk_sharded_gather(joined), full, 0);
    assert_close(wk_sharded_gather(zeros), binary("aten::sub.Tensor", full, full), 0);
  }
}

static void wrong_local_shards_are_refused(void **state) {
  (void)state;
  wk_sharding copies = {sizeof copies, WK_SHARDING_REPLICATED};
  wk_tensor *given[] = {matrix(), matrix()};
  assert_null(wk_sharded_from_local(world, &copies, WK_FLOAT32, WK_SHAPE(5, 6), given, 1));
  assert_failed_with("shard 0 must be float32[5, 6], but is float32[5, 7]");
  assert_null(wk_sharded_from_local(world, &copies, WK_FLOAT32, WK_SHAPE(5, 7), given, 2));
  assert_failed_with("holds 1 shards, but was given 2");
  assert_null(wk_sharded_from_local(world, &copies, WK_FLOAT32, WK_SHAPE(5, 7), NULL, 0));
  assert_failed_with("holds 1 shards, but was given 0");
}

static void a_local_shard_is_written_where_it_lies(void **state) {
  (void)state;
  wk_tensor *full = wk_test_random(WK_FLOAT32, WK_SHAPE(12, 2)), *rows = wk_test_chunk(full, 0);
  assert_non_null(wk_sharded_gather(rows));
  WK_CALL("aten::neg_", box(wk_sharded_local(rows, world_rank)));
  assert_close(wk_sharded_gather(rows), unary("aten::neg", full), 0);
  assert_null(wk_sharded_local(rows, world_size));
  assert_failed_with("there is no shard");
  if (world_size == 1) return;
  assert_null(wk_sharded_local(rows, (world_rank + 1) % world_size));
  assert_failed_with("and this is rank");
  wk_tensor *across = wk_unbox_tensor(WK_CALL("aten::view", box(rows), WK_INTS(1, 24)));
  across = wk_unbox_tensor(
      WK_CALL("aten::unfold", box(across), wk_box_int(1), wk_box_int(9), wk_box_int(5)));
  assert_false(wk_sharded_describe(across, &(wk_sharding){sizeof(wk_sharding)}));
  assert_failed_with("cuts across its shards");
}

static void a_term_may_be_written_after_its_sum_was_read(void **state) {
  (void)state;
  wk_tensor *full = matrix(), *sum = wk_test_place(full, WK_TEST_PARTIAL);
  wk_tensor *term = wk_sharded_local(sum, world_rank);
  assert_close(wk_sharded_gather(sum), full, 1e-6);
  unary("aten::neg_", term);
  assert_close(wk_sharded_gather(sum), unary("aten::neg", full), 1e-6);
}

static void a_grid_takes_a_memory_format(void **state) {
  (void)state;
  wk_tensor *full = wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3, 2, 4));
  wk_tensor *moved =
      OP("aten::contiguous", box(wk_test_place(full, WK_TEST_GRID)), wk_box_int(WK_CHANNELS_LAST));
  assert_succeeded();
  assert_true(wk_geometry_is_channels_last(&moved->geo));
  assert_close(wk_sharded_gather(moved), full, 0);
}

static void resharding_sends_only_what_must_move(void **state) {
  (void)state;
  wk_tensor *full = wk_test_random(WK_FLOAT32, WK_SHAPE(12, 12)), *rows = wk_test_chunk(full, 0);
  wk_test_traffic_begin();
  wk_sharded_reshard(rows, &(wk_sharding){sizeof(wk_sharding), WK_SHARDING_CHUNKS, 1});
  wk_test_traffic traffic = wk_test_traffic_end();
  int64_t side = 12 / world_size;
  assert_int_equal(traffic.moves, world_size > 1);
  assert_int_equal(traffic.most, side * (12 - side));
}

static void gradients_pass_through_cutting_and_gathering(void **state) {
  (void)state;
  wk_tensor *leaf = wk_autograd_leaf(matrix()), *cotangent = matrix();
  wk_tensor *rows = wk_test_chunk(leaf, 0);
  wk_sharding grid = wk_test_sharding(leaf, WK_TEST_GRID);
  wk_tensor *outputs[] = {wk_sharded_gather(wk_sharded_reshard(rows, &grid)),
                          unary("aten::clone", rows)};
  wk_tensor *cotangents[] = {wk_test_chunk(cotangent, 1), cotangent};
  for (int i = 0; i < WK_COUNT(outputs); i++) {
    wk_box gradient = wk_autograd_gradients(box(outputs[i]), box(leaf), box(cotangents[i]),
                                            WK_AUTOGRAD_RETAIN_GRAPH);
    assert_close(wk_sharded_gather(wk_unbox_tensor(gradient)), cotangent, 0);
  }
}

/* Placed as such a view is, the gradient would keep one value for each element of the base. */
static void a_gradient_is_not_squeezed_into_a_view_that_repeats_elements(void **state) {
  (void)state;
  wk_tensor *leaf = wk_autograd_leaf(matrix());
  wk_tensor *windows =
      OP("aten::unfold", box(wk_test_chunk(leaf, 0)), wk_box_int(1), wk_box_int(3), wk_box_int(1));
  wk_box cotangent = box(wk_test_random(WK_FLOAT32, WK_SHAPE(5, 5, 3)));
  wk_autograd_gradients(box(windows), box(leaf), cotangent, WK_AUTOGRAD_RETAIN_GRAPH);
  assert_failed_with("may share memory");
  wk_box got = wk_autograd_gradients(box(unary("aten::clone", windows)), box(leaf), cotangent, 0);
  wk_box plain = WK_CALL("aten::unfold", box(leaf), wk_box_int(1), wk_box_int(3), wk_box_int(1));
  wk_box want = wk_autograd_gradients(plain, box(leaf), cotangent, 0);
  assert_close(wk_sharded_gather(wk_unbox_tensor(got)), wk_unbox_tensor(want), 1e-6);
}

static void the_validation_has_three_errors(void **state) {
  (void)state;
  wk_tensor *plain = matrix(), *ours = wk_test_chunk(plain, 0);
  assert_false(wk_box_ok(wk_sharded_call("aten::cat", NULL, 0, NULL)));
  assert_failed_with("aten::cat: the sharded operator has no input");
  wk_box plains = wk_box_list(WK_BOXES(box(plain), box(plain)));
  assert_false(wk_box_ok(wk_sharded_call("aten::cat", WK_BOXES(plains, wk_box_int(0)), NULL)));
  assert_failed_with("aten::cat: none of its inputs is sharded");

  const char *const keywords[] = {"dim", "tensors"};
  wk_box mixed = wk_box_list(WK_BOXES(box(plain), box(ours)));
  wk_box joined = wk_sharded_call("aten::cat", WK_BOXES(wk_box_int(1), mixed), keywords);
  assert_close(wk_sharded_gather(wk_unbox_tensor(joined)),
               wk_unbox_tensor(WK_CALL("aten::cat", plains, wk_box_int(1))), 0);

  wk_group *other = NULL;
  assert_int_equal(wk_group_split(world, 0, 0, &other), WK_OK);
  wk_tensor *theirs = wk_sharded_from_full(other, &(wk_sharding){sizeof(wk_sharding)}, plain);
  wk_box nested = wk_box_dict();
  wk_dict_set(nested.dict, wk_box_text("key"), wk_box_tuple(WK_BOXES(box(theirs))));
  assert_false(wk_box_ok(wk_sharded_call("aten::cat", WK_BOXES(nested, mixed), keywords)));
  assert_failed_with("aten::cat: its sharded inputs belong to different process groups");
  assert_null(binary("aten::add.Tensor", ours, theirs));
  assert_failed_with("aten::add.Tensor: its sharded inputs belong to different process groups");
  assert_int_equal(wk_group_free(other), WK_OK);
  assert_null(unary("aten::neg", theirs));
  assert_failed_with("the group has been freed");
}

static void default_operators_answer_for_the_whole(void **state) {
  (void)state;
  wk_tensor *rows = wk_test_chunk(matrix(), 0);
  wk_box turned = WK_CALL("aten::t", box(wk_autograd_leaf(rows)));
  wk_test_traffic_begin();
  assert_true(wk_box_same(WK_CALL("aten::size", turned), WK_INTS(7, 5)));
  assert_int_equal(WK_CALL("aten::dim", turned).integer, 2);
  assert_int_equal(WK_CALL("aten::numel", turned).integer, 35);
  assert_int_equal(WK_CALL("prim::dtype", turned).integer, WK_FLOAT32);
  assert_false(WK_CALL("aten::is_contiguous", turned).boolean);
  assert_true(WK_CALL("aten::is_contiguous", box(rows)).boolean);
  assert_true(WK_CALL("prim::requires_grad", turned).boolean);
  assert_false(WK_CALL("prim::requires_grad", box(rows)).boolean);
  wk_test_traffic traffic = wk_test_traffic_end();
  assert_int_equal(traffic.moves + traffic.reductions, 0);
}

static wk_box count_rows(void *unused, const wk_box *args, int count) {
  (void)unused, (void)count;
  return wk_box_int(wk_tensor_size(args[0].tensor, 0));
}

static wk_box count_shards(void *unused, const wk_box *args, int count) {
  (void)unused, (void)count;
  return wk_box_int(describe(args[0].tensor).shard_count);
}

static void users_register_implementations_and_defaults(void **state) {
  (void)state;
  wk_box rows = box(wk_test_chunk(wk_test_random(WK_FLOAT32, WK_SHAPE(12, 2)), 0));
  wk_library *library = NULL;
  wk_registration *handle = NULL;
  assert_int_equal(wk_library_new(&library), WK_OK);
  assert_int_equal(wk_library_sharded(library, "aten::numel", count_shards, NULL, &handle), WK_OK);
  assert_int_equal(WK_CALL("aten::numel", rows).integer, world_size);
  assert_int_equal(WK_CALL("aten::numel", box(matrix())).integer, 35);
  wk_registration_release(handle);
  assert_int_equal(WK_CALL("aten::numel", rows).integer, 24);

  assert_int_equal(wk_library_define(library, "test::rows(Tensor x) -> int", NULL), WK_OK);
  assert_int_equal(wk_library_kernel(library, "test::rows", count_rows, NULL, NULL), WK_OK);
  for (int is_default = 0; is_default < 2; is_default++) {
    if (is_default)
      assert_int_equal(wk_library_sharded_default(library, "test::rows", NULL), WK_OK);
    wk_test_traffic_begin();
    wk_box counted = WK_CALL("test::rows", rows);
    assert_int_equal(wk_test_traffic_end().moves, !is_default && world_size > 1);
    assert_int_equal(counted.integer, 12);
  }

  assert_int_equal(wk_library_sharded_default(library, "aten::neg", NULL), WK_OK);
  assert_null(unary("aten::neg", rows.tensor));
  assert_failed_with("has no data of its own");
  assert_int_equal(wk_library_sharded_default(library, "test::absent", NULL), WK_ERR_ARGUMENT);
  wk_library_free(library);
}

static void use_rules(void *full) {
  wk_tensor *grid = wk_test_place(full, WK_TEST_GRID), *rows = wk_test_chunk(full, 0);
  wk_tensor *turned = wk_unbox_tensor(WK_CALL("aten::t", box(rows)));
  wk_sharded_gather(binary("aten::mm", turned, unary("aten::relu", grid)));
}

/* With company, the others would have to fail at the same allocation. */
static void any_allocation_may_fail(void **state) {
  (void)state;
  if (world_size == 1) wk_test_each_allocation_failure(use_rules, matrix());
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(every_sharding_becomes_every_other),
      WK_TEST(chunks_are_those_of_torch_chunk),
      WK_TEST(empty_tensors_and_scalars_can_be_sharded),
      WK_TEST(overlaps_and_gaps_are_refused),
      WK_TEST(making_one_does_not_communicate),
      WK_TEST(wrong_local_shards_are_refused),
      WK_TEST(a_local_shard_is_written_where_it_lies),
      WK_TEST(a_term_may_be_written_after_its_sum_was_read),
      WK_TEST(a_grid_takes_a_memory_format),
      WK_TEST(resharding_sends_only_what_must_move),
      WK_TEST(gradients_pass_through_cutting_and_gathering),
      WK_TEST(a_gradient_is_not_squeezed_into_a_view_that_repeats_elements),
      WK_TEST(the_validation_has_three_errors),
      WK_TEST(default_operators_answer_for_the_whole),
      WK_TEST(users_register_implementations_and_defaults),
      WK_TEST(any_allocation_may_fail),
  };
  return WK_RUN_ON_RANKS(tests);
}
