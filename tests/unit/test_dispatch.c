#include <string.h>

#include "support.h"

typedef struct answer {
  wk_callable callable;
  int64_t value;
} answer;

static wk_box give_answer(wk_callable *self, const wk_box *args, int count) {
  return wk_box_int(((answer *)self)->value + args[count - 1].integer);
}

/* Returns `value` plus its last argument. */
static wk_callable *answering(int64_t value) {
  answer *made = wk_object_new(sizeof *made, NULL);
  made->callable.call = give_answer;
  made->value = value;
  return &made->callable;
}

static wk_box pair(wk_dtype dtype, double first, double second) {
  return wk_box_tensor(wk_test_tensor(dtype, WK_SHAPE(2), WK_VALUES(first, second)));
}

static void unknown_and_unimplemented_operators_differ(void **state) {
  assert_null(wk_op_find("aten::sillu"));
  assert_failed_with("unknown operator aten::sillu");
  const wk_op *op = wk_op_find("aten::_cufft_clear_plan_cache");
  assert_false(wk_op_is_implemented(op));
  wk_op_call(op, WK_BOXES(wk_box_int(0)));
  assert_failed_with("not implemented yet");
}

static void handles_restore_what_was_there_in_any_order(void **state) {
  wk_handle *definition = wk_op_define("demo::f(int x, *, int y=100) -> int");
  const wk_op *op = wk_op_find("demo::f");
  wk_handle *first = wk_op_implement(op, answering(1)), *second = wk_op_implement(op, answering(2));
  wk_handle *third = wk_op_implement(op, answering(3));
  uint64_t generation = wk_dispatch_generation();
  wk_box zero = wk_box_int(0);
  wk_handle_release(second);
  assert_int_equal(wk_op_call(op, &zero, 1).integer, 103);
  wk_handle_release(third);
  assert_int_equal(
      wk_op_call_keywords(op, (wk_box[]){zero, zero}, (const char *[]){NULL, "y"}, 2).integer, 1);
  assert_true(wk_dispatch_generation() > generation);
  assert_null(wk_op_define("demo::f(int x) -> int"));
  assert_failed_with("already defined");
  wk_handle_release(first);
  assert_false(wk_op_is_implemented(op));
  wk_handle_release(definition);
  assert_null(wk_op_lookup("demo::f"));
}

static void a_registration_wins_over_a_primitive(void **state) {
  wk_handle *handle = wk_op_implement(wk_op_find("aten::mul.int"), answering(1000));
  assert_int_equal(WK_CALL("aten::mul.int", wk_box_int(2), wk_box_int(3)).integer, 1003);
  wk_handle_release(handle);
  assert_int_equal(WK_CALL("aten::mul.int", wk_box_int(2), wk_box_int(3)).integer, 6);
}

static void a_wrong_argument_names_operator_and_parameter(void **state) {
  WK_CALL("aten::add.Tensor", pair(WK_FLOAT32, 1, 2), wk_box_string("two", 3));
  assert_failed_with("aten::add.Tensor: argument 'other' must be Tensor, not the str 'two'");
}

static void in_place_out_and_copy_forms_are_derived(void **state) {
  wk_box x = pair(WK_FLOAT32, 1, 2);
  assert_ptr_equal(WK_CALL("aten::add_.Tensor", x, wk_box_int(1)).tensor, x.tensor);
  assert_close(x.tensor, pair(WK_FLOAT32, 2, 3).tensor, 0);

  wk_box out = wk_box_tensor(wk_tensor_empty(WK_FLOAT64, WK_SHAPE(0)));
  assert_ptr_equal(WK_CALL("aten::mul.out", x, x, out).tensor, out.tensor);
  assert_close(out.tensor, pair(WK_FLOAT64, 4, 9).tensor, 0);

  wk_box copy = WK_CALL("aten::alias_copy", x);
  assert_close(copy.tensor, x.tensor, 0);
  assert_ptr_not_equal(copy.tensor->storage, x.tensor->storage);

  WK_CALL("aten::add_.Tensor", pair(WK_INT64, 1, 2), x);
  assert_failed_with("float32 result cannot be written into a int64");
}

static void a_half_precision_decomposition_rounds_once(void **state) {
  wk_box x = pair(WK_FLOAT16, 20000, -20000);
  assert_close(WK_CALL("aten::hardswish", x).tensor, pair(WK_FLOAT16, 20000, 0).tensor, 0);
}

typedef struct counting_mode {
  wk_mode mode;
  int calls;
} counting_mode;

static wk_box count_call(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  ((counting_mode *)mode)->calls++;
  return wk_op_call(op, args, count);
}

static void each_mode_sees_a_call_once(void **state) {
  counting_mode outer = {{count_call}}, inner = {{count_call}};
  wk_box x = pair(WK_FLOAT32, 1, 2);
  wk_mode_push(&outer.mode);
  wk_mode_push(&inner.mode);
  WK_CALL("aten::hardswish", x);
  wk_mode_pop();
  WK_CALL("aten::neg", x);
  wk_mode_pop();
  assert_int_equal(inner.calls, 1);
  assert_int_equal(outer.calls, 2);
}

static void an_operator_on_fake_tensors_is_its_shape_rule(void **state) {
  wk_fake_mode_set(true);
  wk_box a = wk_box_tensor(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(1 << 20, 1 << 20)));
  wk_box sums = WK_CALL("aten::sum.dim_IntList", WK_CALL("aten::mm", a, a), wk_box_int(0));
  wk_fake_mode_set(false);
  assert_succeeded();
  assert_true(wk_tensor_is_fake(sums.tensor));
  assert_string_equal(wk_sizes_text(&sums.tensor->geo).text, "[1048576]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(unknown_and_unimplemented_operators_differ),
      WK_TEST(handles_restore_what_was_there_in_any_order),
      WK_TEST(a_registration_wins_over_a_primitive),
      WK_TEST(a_wrong_argument_names_operator_and_parameter),
      WK_TEST(in_place_out_and_copy_forms_are_derived),
      WK_TEST(a_half_precision_decomposition_rounds_once),
      WK_TEST(each_mode_sees_a_call_once),
      WK_TEST(an_operator_on_fake_tensors_is_its_shape_rule),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
