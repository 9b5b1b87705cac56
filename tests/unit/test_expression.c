/* Size expressions and guards mean what they mean in Python. */
#include <string.h>

#include "formats/expression.h"
#include "support.h"

/* Every symbol is 7, and size d of any input is 10 + d. */
static wk_box look_up(const void *context, const wk_expression *leaf) {
  return wk_box_int(leaf->kind == WK_EXPR_SYMBOL ? 7 : 10 + leaf->dim);
}

static wk_box evaluate(const char *text) {
  wk_arena arena = {0};
  wk_box value = wk_expression_evaluate(wk_expression_parse(&arena, text), look_up, NULL);
  wk_arena_free(&arena);
  return value;
}

static void values_are_pythons(void **state) {
  const struct {
    const char *text;
    wk_box value;
  } cases[] = {
      {"1 + 2*3 - 4 - 5", wk_box_int(-2)},
      {"-7 // 2", wk_box_int(-4)},
      {"-7 % 3", wk_box_int(2)},
      {"7 % -3", wk_box_int(-2)},
      {"-7.5 % 2", wk_box_float(0.5)},
      {"-2**2", wk_box_int(-4)},
      {"2**3**2", wk_box_int(512)},
      {"2**-1", wk_box_float(0.5)},
      {"2**64", wk_box_float(0x1p64)},
      {"7 / 2", wk_box_float(3.5)},
      {"1 | 6 & 3 << 1", wk_box_int(7)},
      {"3 > 2 > 1", wk_box_int(1)},
      {"9007199254740993 > 9007199254740992", wk_box_int(1)},
      {"not 1 == 2 and 0 or 5", wk_box_int(5)},
      {"0 and 1 // 0", wk_box_int(0)},
      {"1 if s0 < 3 else 2 if True else 3", wk_box_int(2)},
      {"round(2.5) + round(3.5)", wk_box_int(6)},
      {"max(1, L['x'].size()[2], 3) + min(4, L['y']['k'].a.shape[0])", wk_box_int(16)},
      {"math.trunc(torch.sym_float(L['x'].size()[1]) ** 0.5)", wk_box_int(3)},
      {"Add(Mul(Integer(-2), Symbol('s1', positive=True)), Integer(1), Integer(3))",
       wk_box_int(-10)},
      {"CeilDiv(Symbol('s1'), Integer(2))", wk_box_int(4)},
      {"Mul(Float('0.5', precision=53), OpaqueUnaryFn_sqrt(Integer(9)))", wk_box_float(1.5)},
      {"Piecewise(ExprCondPair(Integer(1), LessThan(s0, 6)), ExprCondPair(Integer(2), true))",
       wk_box_int(2)},
      {"1 % (s0 // 8)", WK_INVALID},
      {"math.sqrt(-1)", WK_INVALID},
      {"1 << -1", WK_INVALID},
  };
  for (int i = 0; i < WK_COUNT(cases); i++) {
    wk_box value = evaluate(cases[i].text);
    assert_succeeded();
    if (wk_box_ok(cases[i].value) ? !wk_box_same(value, cases[i].value) : wk_box_ok(value))
      fail_msg("%s is wrong", cases[i].text);
  }
}

static void what_is_not_understood_is_named(void **state) {
  static const char *const cases[][2] = {
      {"hasattr(L['x'], 'y')", "hasattr"}, {"s0 is None", "is None"},
      {"L['x'].is_sparse()", "()"},        {"(1 + ", "ends too soon"},
      {"L['x'].size()[99]", "understood"}, {"Symbol('s0", "understood"},
  };
  for (int i = 0; i < WK_COUNT(cases); i++) {
    evaluate(cases[i][0]);
    assert_failed_with(cases[i][1]);
  }
}

static void size_is_bounded(void **state) {
  static char text[40000];
  memset(text, '(', sizeof text - 1);
  evaluate(text);
  assert_failed_with("too deeply");
  for (size_t i = 0; i < sizeof text - 1; i++) text[i] = i % 2 ? '+' : '1';
  evaluate(text);
  assert_failed_with("too deeply");
}

static void sympy_prints_as_python(void **state) {
  wk_arena arena = {0};
  wk_text text = {0};
  wk_expression_print(
      &text, wk_expression_parse(&arena, "Mul(Integer(2), Add(Max(Symbol('s0'), "
                                         "Integer(1)), FloorDiv(Symbol('s1'), Integer(4))))"));
  assert_string_equal(text.data, "2*(Max(s0, 1) + s1//4)");
  wk_text_free(&text);
  wk_arena_free(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(values_are_pythons),
      WK_TEST(what_is_not_understood_is_named),
      WK_TEST(size_is_bounded),
      WK_TEST(sympy_prints_as_python),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
