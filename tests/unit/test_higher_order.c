/* What the parity tests cannot see of loops and assertions: memory, and how a call fails. */
#include "base/memory.h"
#include "formats/bytes.h"
#include "support.h"

static int64_t most_live_blocks;

static wk_box function(wk_callable_fn *call) {
  wk_callable *made = wk_object_new(sizeof *made, NULL);
  made->call = call;
  return wk_box_object(WK_BOX_CALLABLE, made);
}

/* Of (count, limit). */
static wk_box below_limit(wk_callable *self, const wk_box *args, int count) {
  most_live_blocks = wk_max(most_live_blocks, wk_memory_live_blocks());
  return wk_box_tuple(WK_BOXES(WK_CALL("aten::lt.Tensor", args[0], args[1])));
}

static wk_box increment(wk_callable *self, const wk_box *args, int count) {
  return wk_box_tuple(WK_BOXES(WK_CALL("aten::add.Tensor", args[0], wk_box_int(1))));
}

static wk_box scalar(double value) {
  return wk_box_tensor(wk_test_tensor(WK_INT64, 0, NULL, &value));
}

static int64_t blocks_to_count_to(int limit) {
  wk_scope scope = wk_scope_begin();
  most_live_blocks = 0;
  wk_box results = WK_CALL("higher_order::while_loop", function(below_limit), function(increment),
                           wk_box_list(WK_BOXES(scalar(0))), wk_box_list(WK_BOXES(scalar(limit))));
  assert_succeeded();
  assert_close(results.list->at[0].tensor, scalar(limit).tensor, 0);
  wk_scope_end(scope, NULL);
  return most_live_blocks;
}

static void a_loop_keeps_nothing_of_earlier_steps(void **state) {
  blocks_to_count_to(1);
  assert_int_equal(blocks_to_count_to(3), blocks_to_count_to(3000));
}

static void operands_that_do_not_fit_are_refused(void **state) {
  wk_box body = function(increment), none = wk_box_list(NULL, 0);
  wk_box two = wk_box_tensor(wk_test_random(WK_INT64, WK_SHAPE(2)));
  wk_box three = wk_box_tensor(wk_test_random(WK_INT64, WK_SHAPE(3)));
  WK_CALL("higher_order::cond", two, body, body, wk_box_list(&two, 1));
  assert_failed_with("one element");
  WK_CALL("higher_order::map_impl", body, wk_box_list(WK_BOXES(two, three)), none);
  assert_failed_with("the lengths 2 and 3");
  WK_CALL("higher_order::scan", body, wk_box_list(WK_BOXES(two, two)), wk_box_list(&three, 1),
          none);
  assert_failed_with("1 results, not 2");
}

static void a_failed_region_takes_its_mode_away(void **state) {
  WK_CALL("higher_order::wrap_with_autocast", wk_box_text("cpu"), WK_NONE, wk_box_bool(true),
          WK_NONE, function(increment), wk_box_text("no tensor"));
  assert_failed_with("must be Tensor");
  assert_null(wk_mode_top());
}

static void assertions_fire(void **state) {
  wk_box token = WK_CALL("aten::_make_dep_token", WK_NONE), message = wk_box_text("too cold");
  assert_true(
      wk_box_same(WK_CALL("aten::_functional_assert_async.msg", scalar(2), message, token), token));
  WK_CALL("aten::_functional_assert_async.msg", scalar(0), message, token);
  assert_failed_with("assertion failed: too cold");
  WK_CALL("aten::_assert_scalar", wk_box_bool(false), message);
  assert_failed_with("too cold");
  WK_CALL("aten::sym_constrain_range", wk_box_int(-1));
  assert_succeeded();
  WK_CALL("aten::sym_constrain_range_for_size", wk_box_int(-1));
  assert_failed_with("-1 must be at least 0");
  WK_CALL("aten::sym_constrain_range", wk_box_int(5), WK_NONE, wk_box_int(4));
  assert_failed_with("5 must be at most 4");
  WK_CALL("aten::_assert_tensor_metadata", scalar(1), WK_NONE, WK_NONE, wk_box_int(WK_FLOAT32));
  assert_failed_with("int64, not float32");
  WK_CALL("aten::_assert_tensor_metadata", scalar(1), wk_box_ints(WK_SHAPE(1)));
  assert_failed_with("[], not [1]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_loop_keeps_nothing_of_earlier_steps),
      WK_TEST(operands_that_do_not_fit_are_refused),
      WK_TEST(a_failed_region_takes_its_mode_away),
      WK_TEST(assertions_fire),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
