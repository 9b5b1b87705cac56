/* Operators on numbers, lists, dicts and strings. Each expected text is what Python's repr() gives,
 * except where 64 bits overflow. */
#include <math.h>
#include <string.h>

#include "dispatch/kernel.h"
#include "support.h"

#define I wk_box_int
#define F wk_box_float
#define S(text) wk_box_string(text, sizeof(text) - 1)
#define INTS(...) wk_box_ints(WK_SHAPE(__VA_ARGS__))
#define GIVES(expected, name, ...) assert_repr(WK_CALL(name, __VA_ARGS__), expected, __LINE__)
#define RAISES(words, name, ...)                                                                   \
  do {                                                                                             \
    assert_false(wk_box_ok(WK_CALL(name, __VA_ARGS__)));                                           \
    assert_failed_with(words);                                                                     \
  } while (0)

static void assert_repr(wk_box value, const char *expected, int line) {
  assert_succeeded();
  wk_text text = {0};
  wk_box_print(&text, value);
  if (strcmp(text.data, expected) != 0) fail_msg("line %d: %s, not %s", line, text.data, expected);
  wk_text_free(&text);
}

static void division_rounds_down_and_remainders_follow_the_divisor(void **state) {
  GIVES("(-4, 1)", "aten::divmod.int", I(-7), I(2));
  GIVES("(-4, -1)", "aten::divmod.int", I(7), I(-2));
  GIVES("(3, -1)", "aten::divmod.int", I(-7), I(-2));
  GIVES("(9.0, 0.09999999999999995)", "aten::divmod.float", F(1), F(0.1));
  GIVES("(-0.0, -0.0)", "aten::divmod.float", F(0), F(-3));
  GIVES("(-1.0, inf)", "aten::divmod.float", F(-1), F(INFINITY));
  GIVES("0", "aten::remainder.int", I(INT64_MIN), I(-1));
  GIVES("-3", "aten::__round_to_zero_floordiv.int", I(-7), I(2));
  GIVES("3.5", "aten::div.int", I(7), I(2));
  RAISES("ZeroDivisionError", "aten::floordiv.int", I(1), I(0));
  RAISES("ZeroDivisionError", "aten::div.float", F(1), F(0));
  RAISES("ZeroDivisionError", "aten::pow.int", I(0), I(-1));
}

static void ints_never_wrap(void **state) {
  RAISES("OverflowError", "aten::add.int", I(INT64_MAX), I(1));
  RAISES("OverflowError", "aten::neg.int", I(INT64_MIN));
  RAISES("OverflowError", "prim::abs.int", I(INT64_MIN));
  RAISES("OverflowError", "aten::floordiv.int", I(INT64_MIN), I(-1));
  RAISES("OverflowError", "aten::pow.int_to_int", I(2), I(63));
  RAISES("OverflowError", "aten::__lshift__.int", I(1), I(63));
  RAISES("OverflowError", "aten::Int.float", F(0x1p63));
  RAISES("NaN", "aten::floor.float", F(NAN));
  GIVES("-9223372036854775808", "aten::pow.int_to_int", I(-2), I(63));
  GIVES("-1", "aten::__rshift__.int", I(-5), I(200));
  GIVES("2", "aten::__range_length", I(INT64_MAX), I(INT64_MIN), I(INT64_MIN));
  GIVES("0", "aten::__range_length", I(3), I(3), I(2));
}

static void a_result_has_the_kind_that_its_schema_promises(void **state) {
  GIVES("3", "aten::add", I(2), wk_box_bool(true));
  GIVES("2.5", "aten::add", I(2), F(0.5));
  GIVES("0.5", "aten::pow.int", I(2), I(-1));
  GIVES("3.0", "prim::max.int_float", I(3), F(0.5));
  GIVES("False", "aten::__xor__.bool", wk_box_bool(true), wk_box_bool(true));
  GIVES("-3", "aten::floor.float", F(-2.5));
  GIVES("2.0", "aten::round.float", F(2.5));
  GIVES("3.0", "aten::log.int_int", I(8), I(2));
  RAISES("math domain error", "aten::sqrt.int", I(-1));
  RAISES("math domain error", "aten::log.float", F(0));
  RAISES("math range error", "aten::exp.float", F(1000));
}

static void comparisons_are_exact(void **state) {
  GIVES("True", "aten::gt.int_float", I((1LL << 53) + 1), F(0x1p53));
  GIVES("True", "aten::ne.float", F(NAN), F(NAN));
  GIVES("False", "aten::le.float", F(NAN), F(1));
  GIVES("True", "aten::lt.str", S("ab"), S("abc"));
  GIVES("False", "aten::eq.int_list", INTS(1, 2), INTS(1, 2, 3));
}

static void slices_clamp_their_bounds(void **state) {
  wk_box list = INTS(0, 1, 2, 3, 4);
  GIVES("[3, 4]", "aten::slice.t", list, I(-2), I(INT64_MAX));
  GIVES("[4, 2, 0]", "aten::slice.t", list, WK_NONE, WK_NONE, I(-2));
  GIVES("[4]", "aten::slice.t", list, I(99), I(-99), I(INT64_MIN));
  GIVES("[]", "aten::slice.t", list, I(3), I(1));
  GIVES("'cb'", "aten::slice.str", S("abc"), WK_NONE, I(0), I(-1));
  RAISES("step cannot be zero", "aten::slice.t", list, WK_NONE, WK_NONE, I(0));
  RAISES("index out of range: -6", "aten::__getitem__.t", list, I(-6));
}

static void lists_change_in_place(void **state) {
  wk_box list = wk_box_list(WK_BOXES(S("b"), S("a")));
  WK_CALL("aten::extend.t", list, list);
  WK_CALL("aten::insert.t", list, I(-1), S("c"));
  WK_CALL("aten::remove.str", list, S("b"));
  WK_CALL("aten::_set_item.t", list, I(0), S("z"));
  GIVES("'b'", "aten::pop.t", list, I(1));
  GIVES("['a', 'c', 'z']", "aten::sorted.str", list);
  GIVES("['z', 'c', 'a', 'z', 'c', 'a']", "aten::mul_.t", list, I(2));
  GIVES("[]", "aten::mul.left_t", list, I(-1));
  RAISES("too many", "aten::mul.left_t", list, I(INT64_MAX));
  RAISES("not in the list", "aten::index.list_str", list, S("q"));
}

static void dicts_keep_their_order(void **state) {
  wk_box dict = wk_box_dict();
  WK_CALL("aten::_set_item.str", dict, S("b"), I(1));
  WK_CALL("aten::_set_item.str", dict, S("a"), I(2));
  GIVES("1", "aten::setdefault.str", dict, S("b"), I(3));
  GIVES("[('b', 1), ('a', 2)]", "aten::items.str", dict);
  GIVES("1", "aten::pop.Dict_str", dict, S("b"));
  GIVES("None", "aten::get.str", dict, S("b"));
  RAISES("KeyError: 'b'", "aten::__getitem__.Dict_str", dict, S("b"));
}

static void a_large_dict_is_searched_rightly_after_removals(void **state) {
  wk_box dict = wk_box_dict();
  for (int i = 0; i < 40; i++) WK_CALL("aten::_set_item.int", dict, I(i), I(-i));
  GIVES("(0, 0)", "aten::popitem.int", dict);
  GIVES("-5", "aten::get.int", dict, I(5));
  WK_CALL("aten::clear.int", dict);
  GIVES("None", "aten::get.int", dict, I(7));
}

static void strings_split_search_and_format(void **state) {
  GIVES("['ij', '', 'k']", "aten::split.str", S("ij,,k"), S(","));
  GIVES("['a', 'b c ']", "aten::split.str", S("  a b c "), WK_NONE, I(1));
  GIVES("('ij', '->', 'j')", "aten::partition", S("ij->j"), S("->"));
  GIVES("'-a-b-'", "aten::replace", S("ab"), S(""), S("-"));
  GIVES("'x.a'", "aten::replace", S("a.a"), S("a"), S("x"), I(1));
  GIVES("2", "aten::rfind", S("aaaa"), S("aa"));
  GIVES("2", "aten::count", S("aaaa"), S("aa"));
  GIVES("2", "aten::count", S("aaa"), S("a"), I(0), I(-2));
  GIVES("True", "aten::endswith", S("abc"), S("bc"));
  GIVES("'B1'", "aten::upper", WK_CALL("aten::strip", S(" b1\n")));
  GIVES("-12", "aten::Int.str", S(" -12 "));
  RAISES("cannot convert '1x'", "aten::Float.str", S("1x"));
  wk_box tensor = wk_box_tensor(wk_test_tensor(WK_FLOAT32, WK_SHAPE(2, 1), WK_VALUES(0.1, 2)));
  GIVES("'a {x} [1] tensor([[0.1], [2.0]])'", "aten::format", S("{} {x} {} {}"), S("a"), INTS(1),
        tensor);
}

static void collect_line(void *user, const char *text, size_t length) {
  wk_text_printf(user, "%.*s|", (int)length, text);
}

static bool skip_ordered_call(wk_recorder *self, const wk_call *call, wk_tensor *const *operands) {
  return call->kernel->flags & WK_KERNEL_ORDERED;
}

static void printing_is_a_kernel_that_a_trace_only_records(void **state) {
  wk_text lines = {0};
  wk_context context = {.print = collect_line, .print_user = &lines};
  wk_context *outer = wk_context_swap(&context);
  WK_CALL("prim::Print", S("step"), I(1), F(0.5));
  wk_recorder *before = wk_recorder_swap(&(wk_recorder){skip_ordered_call});
  bool recorded = wk_box_ok(WK_CALL("aten::_print", S("traced")));
  wk_recorder_swap(before);
  WK_CALL("aten::_print", S(""));
  wk_context_swap(outer);
  assert_true(recorded);
  assert_string_equal(wk_text_string(&lines), "step 1 0.5||");
  wk_text_free(&lines);
}

static void make_containers(void *context) {
  wk_box parts = WK_CALL("aten::split.str", S("a b c d e f g h i j"));
  wk_box dict = wk_call_by_name("aten::dict", NULL, 0);
  WK_CALL("aten::_set_item.str", dict, WK_CALL("aten::join", S(","), parts),
          WK_CALL("aten::add.t", parts, parts));
  WK_CALL("aten::str", WK_CALL("aten::pop.t", WK_CALL("aten::items.str", dict)));
}

static void builtins_survive_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(make_containers, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(division_rounds_down_and_remainders_follow_the_divisor),
      WK_TEST(ints_never_wrap),
      WK_TEST(a_result_has_the_kind_that_its_schema_promises),
      WK_TEST(comparisons_are_exact),
      WK_TEST(slices_clamp_their_bounds),
      WK_TEST(lists_change_in_place),
      WK_TEST(dicts_keep_their_order),
      WK_TEST(a_large_dict_is_searched_rightly_after_removals),
      WK_TEST(strings_split_search_and_format),
      WK_TEST(printing_is_a_kernel_that_a_trace_only_records),
      WK_TEST(builtins_survive_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
