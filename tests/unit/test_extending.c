/* What <wick/library.h> promises. */
#include <stdio.h>
#include <string.h>

#include <wick/library.h>
#include <wick/wick.h>

#include "autograd/autograd.h"
#include "plan/executor.h"
#include "script/extension.h"
#include "support.h"

#define COUNTER "__torch__.torch.classes.my.Counter"
#define assert_ok(status) assert_string_equal((status) == WK_OK ? "" : wk_error_message(), "")
#define assert_refused(status, words)                                                              \
  (assert_int_not_equal(status, WK_OK), assert_non_null(strstr(wk_error_message(), words)))

static wk_library *library;

static int open_library(void **state) { return wk_test_setup(state) || wk_library_new(&library); }

static int close_library(void **state) {
  wk_library_free(library);
  return wk_test_teardown(state);
}

#define LIBRARY_TEST(name) cmocka_unit_test_setup_teardown(name, open_library, close_library)

typedef struct scaler {
  double factor;
  int calls;
} scaler;

static wk_box scale(void *user, const wk_box *args, int count) {
  scaler *s = user;
  s->calls++;
  return WK_CALL("aten::mul.Scalar", args[0], wk_box_float(s->factor));
}

static wk_box first(void *user, const wk_box *args, int count) { return args[0]; }
static wk_box none(void *user, const wk_box *args, int count) { return WK_NONE; }

static wk_box ones(void) {
  return wk_box_tensor(wk_test_tensor(WK_FLOAT32, WK_SHAPE(2), WK_VALUES(1, 1)));
}

static double call_f(void) {
  wk_tensor *result = wk_unbox_tensor(WK_CALL("my::f", ones()));
  assert_succeeded();
  return wk_test_at(result, 0);
}

static wk_registration *define_f(scaler *s) {
  wk_registration *kernel;
  assert_ok(wk_library_define(library, "my::f(Tensor x) -> Tensor", NULL));
  assert_ok(wk_library_kernel(library, "my::f", scale, s, &kernel));
  return kernel;
}

static wk_script *parse(const char *text) { return wk_script_parse("test.py", text, strlen(text)); }

static wk_executor *plan(const char *text) {
  wk_graph *graph = wk_script_compile(parse(text), "main", NULL);
  assert_succeeded();
  return wk_executor_new(wk_planner_new(&graph->callable, 0));
}

static const wk_list *try_run(wk_executor *executor) {
  return wk_executor_run(executor, wk_context_current(), WK_BOXES(ones()));
}

static double run(wk_executor *executor) {
  const wk_list *results = try_run(executor);
  assert_succeeded();
  return wk_test_at(results->at[0].tensor, 0);
}

static wk_effect effect_of(const char *name) {
  wk_effect effect;
  assert_ok(wk_operator_effect(name, &effect));
  return effect;
}

static void malformed_names_are_refused(void **state) {
  const char *names[] = {"f",         "::f",     "my::",    "my:f", "my::f.",
                         "my::f.a.b", "a::b::c", "my :: f", "my::1"};
  for (int i = 0; i < WK_COUNT(names); i++) {
    char schema[64];
    snprintf(schema, sizeof schema, "%s(Tensor x) -> Tensor", names[i]);
    assert_refused(wk_library_define(library, schema, NULL), "namespace::name[.overload]");
    assert_refused(wk_library_effect(library, names[i], WK_EFFECT_NONE, NULL), names[i]);
  }
  assert_refused(wk_library_kernel(library, "my::absent", first, NULL, NULL), "not defined");
  assert_refused(wk_library_define(library, "aten::relu(Tensor x) -> Tensor", NULL), "already");
}

static void releasing_restores_in_any_order_and_closing_releases_all(void **state) {
  wk_registration *two = define_f(&(scaler){2}), *three, *four;
  assert_ok(wk_library_decomposition(library, "my::f", scale, &(scaler){3}, &three));
  assert_ok(wk_library_kernel(library, "my::f", scale, &(scaler){4}, &four));
  wk_registration_release(three);
  assert_true(call_f() == 4);
  wk_registration_release(four);
  assert_true(call_f() == 2);
  wk_registration_release(two);
  WK_CALL("my::f", ones());
  assert_failed_with("no kernel or decomposition");
  wk_library_free(library);
  library = NULL;
  assert_null(wk_op_lookup("my::f"));
}

static void a_plan_never_calls_a_stale_kernel(void **state) {
  scaler old = {2}, new = {3};
  wk_registration *handle = define_f(&old);
  assert_ok(wk_library_shape_rule(library, "my::f", first, NULL, NULL));
  wk_executor *executor =
      plan("def main(x): return torch.ops.my.f(x) + torch.ops.my.f(torch.ones([2])) * 10");
  assert_true(run(executor) == 22 && run(executor) == 22);
  assert_int_equal(old.calls, 3); /* the call on a constant was folded */
  wk_registration_release(handle);
  assert_null(try_run(executor));
  assert_failed_with("my::f");
  assert_ok(wk_library_kernel(library, "my::f", scale, &new, NULL));
  assert_true(run(executor) == 33);
  assert_int_equal(old.calls, 3);
}

static void an_effect_registered_after_loading_holds(void **state) {
  scaler s = {2};
  define_f(&s);
  assert_ok(wk_library_shape_rule(library, "my::f", first, NULL, NULL));
  wk_executor *executor = plan("def main(x):\n  torch.ops.my.f(torch.ones([2]))\n  return x");
  run(executor);
  assert_int_equal(s.calls, 0);
  assert_ok(wk_library_effect(library, "my::f", WK_EFFECT_ORDERED, NULL));
  for (int runs = 1; runs <= 4; runs++) {
    if (runs == 3) assert_ok(wk_library_decomposition(library, "my::f", scale, &s, NULL));
    assert_true(wk_executor_prepare(executor, wk_context_current(), WK_BOXES(ones())));
    assert_int_equal(s.calls, runs - 1);
    run(executor);
    assert_int_equal(s.calls, runs);
  }
}

static wk_box three_elements(void *user, const wk_box *args, int count) {
  return wk_box_tensor(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(3)));
}

static wk_box call_itself(void *user, const wk_box *args, int count) {
  return wk_operator_call("my::f", args, count);
}

static void faulty_functions_give_errors(void **state) {
  define_f(&(scaler){2});
  wk_executor *executor = plan("def main(x): return torch.ops.my.f(x)");
  assert_true(run(executor) == 2);
  assert_ok(wk_library_shape_rule(library, "my::f", three_elements, NULL, NULL));
  try_run(executor);
  assert_failed_with("kernel gave float32[2], where its shape rule gave float32[3]");
  assert_ok(wk_library_kernel(library, "my::f", none, NULL, NULL));
  WK_CALL("my::f", ones());
  assert_failed_with("must return Tensor");
  assert_ok(wk_library_decomposition(library, "my::f", call_itself, NULL, NULL));
  WK_CALL("my::f", ones());
  assert_failed_with("calls are nested too deeply");
}

static void default_effects_follow_from_the_arguments(void **state) {
  const struct {
    const char *name, *type;
    wk_effect effect;
  } rows[] = {
      {"my::a", "Tensor", WK_EFFECT_NONE},
      {"my::b", COUNTER, WK_EFFECT_ORDERED},
      {"my::c", COUNTER "?", WK_EFFECT_ORDERED},
      {"my::d", "__torch__.torch.classes.quantized.LinearPackedParamsBase", WK_EFFECT_NONE},
      {"my::e", "__torch__.torch.classes.xnnpack.TransposeConv2dOpContext", WK_EFFECT_NONE},
      {"higher_order::mine", COUNTER, WK_EFFECT_NONE},
  };
  for (int i = 0; i < WK_COUNT(rows); i++) {
    char schema[128];
    snprintf(schema, sizeof schema, "%s(int n, %s x) -> ()", rows[i].name, rows[i].type);
    assert_ok(wk_library_define(library, schema, NULL));
    assert_int_equal(effect_of(rows[i].name), rows[i].effect);
  }
  assert_int_equal(effect_of("aten::_print"), WK_EFFECT_ORDERED);
  wk_class packed = {sizeof packed, COUNTER, .packed_weights = true};
  assert_ok(wk_library_class(library, &packed, NULL));
  assert_int_equal(effect_of("my::b"), WK_EFFECT_NONE);
}

static void releasing_an_effect_brings_back_the_default(void **state) {
  const char *schema = "my::g(" COUNTER " c) -> int";
  wk_registration *definition, *older, *newer;
  assert_ok(wk_library_define(library, schema, &definition));
  assert_ok(wk_library_effect(library, "my::g", WK_EFFECT_NONE, &older));
  assert_ok(wk_library_effect(library, "my::g", WK_EFFECT_NONE, &newer));
  assert_int_equal(effect_of("my::g"), WK_EFFECT_NONE);
  wk_registration_release(newer);
  assert_int_equal(effect_of("my::g"), WK_EFFECT_ORDERED);
  assert_ok(wk_library_effect(library, "my::g", WK_EFFECT_NONE, &newer));
  wk_registration_release(definition);
  wk_registration_release(newer);
  assert_ok(wk_library_define(library, schema, NULL));
  assert_int_equal(effect_of("my::g"), WK_EFFECT_ORDERED);
}

static void count_finalized(void *object) { ++**(int **)object; }

static void objects_are_counted_and_checked(void **state) {
  wk_registration *handle;
  wk_class counter = {sizeof counter, COUNTER, sizeof(int *), count_finalized};
  assert_ok(wk_library_class(library, &counter, &handle));
  assert_refused(wk_library_class(library, &counter, NULL), "already");
  assert_refused(wk_library_class(library, &(wk_class){sizeof counter, "my.C"}, NULL), "form");
  assert_ok(wk_library_define(library, "my::h(__torch__.torch.classes.my.Other o) -> ()", NULL));

  int finalized = 0;
  wk_scope scope = wk_scope_begin();
  wk_box object = wk_box_retain(wk_box_opaque(COUNTER));
  *(int **)wk_unbox_opaque(object, COUNTER) = &finalized;
  WK_CALL("my::h", object);
  assert_failed_with("must be __torch__.torch.classes.my.Other");
  wk_scope_end(scope, NULL);
  wk_registration_release(handle);
  wk_box_opaque(COUNTER);
  assert_failed_with("no class");
  assert_int_equal(finalized, 0);
  wk_box_release(object);
  assert_int_equal(finalized, 1);
}

/* The gradient of name(ones); NULL on failure. */
static wk_tensor *gradient_of(const char *name) {
  wk_tensor *x = wk_autograd_leaf(ones().tensor), *gradient = NULL;
  wk_tensor *y = wk_unbox_tensor(WK_CALL("aten::clone", wk_box_tensor(x)));
  wk_box result = WK_CALL(name, wk_box_tensor(y));
  assert_succeeded();
  if (result.kind == WK_BOX_TENSOR) y = result.tensor;
  wk_autograd_grad(&(wk_backward_request){&y, &(wk_tensor *){NULL}, 1}, &x, 1, &gradient);
  return gradient;
}

static void a_kernel_has_a_gradient_only_by_a_rule(void **state) {
  define_f(&(scaler){2});
  gradient_of("my::f");
  assert_failed_with("the derivative of my::f: no rule");
  wk_registration *rule;
  assert_refused(wk_library_derivative(library, "my::f", "y", "grad", scale, NULL, NULL), "'y'");
  assert_ok(wk_library_derivative(library, "my::f", "x", "grad x", scale, &(scaler){5}, &rule));
  assert_true(wk_test_at(gradient_of("my::f"), 0) == 5);
  wk_registration_release(rule);
  assert_ok(wk_library_decomposition(library, "my::f", scale, &(scaler){3}, NULL));
  assert_true(wk_test_at(gradient_of("my::f"), 0) == 3);
  assert_ok(wk_library_decomposition(library, "aten::sin", scale, &(scaler){7}, NULL));
  assert_true(wk_test_at(gradient_of("aten::sin"), 0) == 7);
  assert_true(wk_test_at(gradient_of("aten::sin_"), 0) == 7);

  assert_ok(wk_library_define(library, "my::write(Tensor(a!) x) -> ()", NULL));
  assert_ok(wk_library_kernel(library, "my::write", none, NULL, NULL));
  gradient_of("my::write");
  assert_failed_with("the derivative of my::write: no rule");
}

static wk_box repeat_total(void *user, const wk_box *args, int count) {
  return WK_CALL("aten::expand", WK_CALL("aten::sum", args[0]), WK_INTS(2));
}

static void a_rule_holds_whatever_memory_the_result_shares(void **state) {
  assert_ok(wk_library_define(library, "my::f(Tensor x) -> Tensor", NULL));
  assert_ok(wk_library_derivative(library, "my::f", "x", "grad", scale, &(scaler){-3}, NULL));
  assert_ok(wk_library_decomposition(library, "my::f", first, NULL, NULL));
  assert_true(wk_test_at(gradient_of("my::f"), 0) == -3);
  assert_ok(wk_library_decomposition(library, "my::f", repeat_total, NULL, NULL));
  assert_true(wk_test_at(gradient_of("my::f"), 0) == -3);
  assert_refused(wk_library_derivative(library, "aten::t", "input", "grad", scale, NULL, NULL),
                 "returns a view");
}

static wk_box count_sines(void *user, const char *name, const wk_box *args, int count) {
  *(int *)user += strcmp(name, "aten::sin") == 0;
  return wk_operator_call(name, args, count);
}

static void modes_stack_and_see_planned_programs(void **state) {
  const char text[] = "def main(x): return x.sin().sin()";
  wk_program *program;
  wk_runner *runner;
  assert_ok(wk_program_load_memory(text, strlen(text), NULL, &program));
  assert_ok(wk_runner_new(program, NULL, &runner));
  wk_array input = wk_tensor_array(ones().tensor);
  int outer = 0, inner = 0;
  assert_ok(wk_runner_run(runner, &input, 1));
  assert_ok(wk_mode_enter(count_sines, &outer));
  assert_ok(wk_mode_enter(count_sines, &inner));
  assert_ok(wk_runner_run(runner, &input, 1));
  assert_ok(wk_mode_leave());
  assert_ok(wk_runner_run(runner, &input, 1));
  assert_ok(wk_mode_leave());
  assert_ok(wk_runner_run(runner, &input, 1));
  assert_true(inner == 2 && outer == 4);
  assert_refused(wk_mode_leave(), "no mode");
  wk_runner_free(runner);
  wk_program_free(program);
}

static const char custom_ops[] = "@torch.library.custom_op('my::all', mutates_args={'a', 'b'})\n"
                                 "def every(a: Tensor | None, b: list[Tensor], *, s: str = 'x', n: "
                                 "list[int] = [1]) -> tuple[Tensor, int]:\n"
                                 "  return later(b[0]), len(n)\n"
                                 "@torch.library.custom_op('my::later', mutates_args=())\n"
                                 "def later(x: Tensor) -> Tensor: return x + 1\n"
                                 "later.register_effect(EffectType.ORDERED)\n";

static void extend(void *text) { wk_script_extend(parse(text), NULL, NULL); }

static void a_custom_op_takes_its_schema_from_its_annotations(void **state) {
  extend((void *)custom_ops);
  assert_succeeded();
  assert_string_equal(
      wk_op_lookup("my::all")->schema->text,
      "my::all(Tensor(a!)? a, Tensor(b!)[] b, *, str s='x', int[] n=[1]) -> (Tensor, int)");
  assert_int_equal(effect_of("my::later"), WK_EFFECT_ORDERED);
}

static void a_faulty_script_registers_nothing(void **state) {
  static const char *const examples[][2] = {
      {"('my::b.c.d', mutates_args=())\ndef b(x: Tensor) -> None: pass", "namespace::name"},
      {"('my::b')\ndef b(x: Tensor) -> None: pass", "needs mutates_args"},
      {"('my::b', mutates_args=['n'])\ndef b(n: int) -> None: pass", "hold tensors"},
      {"('my::b', mutates_args=())\ndef b(x) -> None: pass", "needs a type"},
      {"('my::b', mutates_args=())\ndef b(x: dict[int, int]) -> None: pass", "cannot take"},
      {"('my::b', mutates_args=())\ndef b(x: Tensor) -> int: return y", "'y'"},
      {"('my::b', mutates_args=())\ndef b() -> None: pass\nb.register_effect(1)",
       "ORDERED or None"},
  };
  for (int i = 0; i < WK_COUNT(examples); i++) {
    char text[1024];
    snprintf(text, sizeof text, "%s@torch.library.custom_op%s", custom_ops, examples[i][0]);
    extend(text);
    assert_failed_with(examples[i][1]);
    assert_null(wk_op_lookup("my::later"));
  }
}

static void run_anew(void *graph) {
  wk_tensor *x = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(0));
  wk_executor *executor = wk_executor_new(wk_planner_new(graph, 0));
  if (!wk_failed()) wk_executor_run(executor, wk_context_current(), WK_BOXES(wk_box_tensor(x)));
}

static void any_allocation_may_fail(void **state) {
  wk_test_each_allocation_failure(extend, (void *)custom_ops);
  define_f(&(scaler){2});
  assert_ok(wk_library_shape_rule(library, "my::f", first, NULL, NULL));
  const char *text = "def main(x): return torch.ops.my.f(torch.ops.my.f(x).sum())";
  wk_test_each_allocation_failure(run_anew, wk_script_compile(parse(text), "main", NULL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(malformed_names_are_refused),
      LIBRARY_TEST(releasing_restores_in_any_order_and_closing_releases_all),
      LIBRARY_TEST(a_plan_never_calls_a_stale_kernel),
      LIBRARY_TEST(an_effect_registered_after_loading_holds),
      LIBRARY_TEST(faulty_functions_give_errors),
      LIBRARY_TEST(default_effects_follow_from_the_arguments),
      LIBRARY_TEST(releasing_an_effect_brings_back_the_default),
      LIBRARY_TEST(objects_are_counted_and_checked),
      LIBRARY_TEST(a_kernel_has_a_gradient_only_by_a_rule),
      LIBRARY_TEST(a_rule_holds_whatever_memory_the_result_shares),
      LIBRARY_TEST(modes_stack_and_see_planned_programs),
      LIBRARY_TEST(a_custom_op_takes_its_schema_from_its_annotations),
      LIBRARY_TEST(a_faulty_script_registers_nothing),
      LIBRARY_TEST(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
