/* Registering decompositions: the checks, the dtype rule, and where they are stored. */
#include "support.h"

#include <string.h>

#include "script/registry.h"

#define SILU "@register_decomposition(aten.silu.default)\n"
#define DOUBLING SILU "def twice(input: Tensor) -> Tensor:\n  return input + input\n"

static wk_script *parse(const char *text) { return wk_script_parse("test.py", text, strlen(text)); }

static wk_box scalar(wk_dtype dtype, double value) {
  return wk_box_tensor(wk_test_tensor(dtype, 0, NULL, &value));
}

static double silu_of(double value) {
  wk_box result = WK_CALL("aten::silu", scalar(WK_FLOAT32, value));
  assert_succeeded();
  return wk_test_at(result.tensor, 0);
}

static void a_function_that_does_not_match_is_refused(void **state) {
  static const struct {
    const char *text, *words;
  } examples[] = {
      {SILU "def f(input) -> Tensor:\n  return input\n", "'input' of 'f'"},
      {SILU "def f(input: Tensor):\n  return input\n", "'f' needs a return type"},
      {SILU "def f(input: Tensor, k: int) -> Tensor:\n  return input\n",
       "'f' does not match aten::silu"},
      {SILU "def f(x: Tensor) -> Tensor:\n  return x\n", "must be called 'input'"},
      {SILU "def f(input: int) -> Tensor:\n  return torch.ones(input)\n",
       "must be Tensor, not int"},
      {SILU "def f(input: Tensor) -> int:\n  return 1\n", "must return Tensor, not int"},
      {"@register_decomposition(aten.tril.default)\n"
       "def f(input: Tensor, diagonal: int = 1) -> Tensor:\n  return input\n",
       "'diagonal' has another default"},
      {DOUBLING DOUBLING, "'twice' is defined twice"},
      {SILU DOUBLING, "aten::silu already has a decomposition"},
      {"@register_decomposition(aten.sillu.default)\ndef f():\n  pass\n",
       "no operator aten::sillu"},
      {"@register_decomposition(aten.silu)\ndef f():\n  pass\n", "name one overload"},
      {"@register_decomposition(aten.silu.default, dtypes='floats')\ndef f() -> None:\n  pass\n",
       "'floats'"},
      {"@register_decomposition(aten.silu.default, widen=True)\ndef f() -> None:\n  pass\n",
       "the options are"},
  };
  for (int i = 0; i < WK_COUNT(examples); i++) {
    assert_null(wk_script_register(parse(examples[i].text)));
    assert_failed_with(examples[i].words);
  }
}

static void a_registration_lasts_as_long_as_its_table(void **state) {
  double built_in = silu_of(3);
  wk_scope scope = wk_scope_begin();
  assert_non_null(wk_script_register(parse(DOUBLING)));
  assert_true(silu_of(3) == 6);
  wk_scope_end(scope, NULL);
  assert_true(silu_of(3) == built_in);
}

static void a_script_with_one_bad_function_registers_none(void **state) {
  assert_null(wk_script_register(
      parse(DOUBLING "@register_decomposition(aten.mish.default)\ndef f(input):\n  pass\n")));
  assert_failed_with("needs a type");
  assert_true(silu_of(3) < 3);
}

static void a_callers_table_leaves_the_dispatcher_alone(void **state) {
  wk_decomposition_table *table = wk_decomposition_table_new();
  assert_true(wk_decomposition_table_add(table, parse(DOUBLING)));
  assert_null(wk_decomposition_table_find(table, wk_op_find("aten::mish")));
  wk_callable *twice = wk_decomposition_table_find(table, wk_op_find("aten::silu"));
  assert_true(wk_test_at(wk_callable_call(twice, WK_BOXES(scalar(WK_FLOAT32, 3))).tensor, 0) == 6);
  assert_true(silu_of(3) < 3);
}

static void a_dtype_rule_checks_widens_and_rounds_once(void **state) {
  assert_non_null(wk_script_register(
      parse("@register_decomposition(aten.silu.default, dtypes='floating', promotion='widen')\n"
            "def f(input: Tensor) -> Tensor:\n  return input * 6 / 6\n")));
  wk_box large = scalar(WK_FLOAT16, 20000);
  assert_close(wk_unbox_tensor(WK_CALL("aten::silu", large)), large.tensor, 0);
  WK_CALL("aten::silu", scalar(WK_INT32, 1));
  assert_failed_with("int32");
}

static void register_doubling(void *context) { wk_script_register(parse(DOUBLING)); }

static void registering_survives_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(register_doubling, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_function_that_does_not_match_is_refused),
      WK_TEST(a_registration_lasts_as_long_as_its_table),
      WK_TEST(a_script_with_one_bad_function_registers_none),
      WK_TEST(a_callers_table_leaves_the_dispatcher_alone),
      WK_TEST(a_dtype_rule_checks_widens_and_rounds_once),
      WK_TEST(registering_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
