/* Random scripts of pure, mutating and ordered operators give the same results, and have the same
 * effects in the same order, with each pass and without it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wick/library.h>

#include "passes/passes.h"
#include "plan/executor.h"
#include "plan/rewrites.h"
#include "prims/copy.h"
#include "prims/generator.h"
#include "script/script.h"
#include "support.h"

enum { PROGRAMS = 150, INPUTS = 2, STEPS = 14, SIDE = 4, MAX_EVENTS = 4 * STEPS };

typedef struct outcome {
  int count;
  int64_t labels[MAX_EVENTS];
  double seen[MAX_EVENTS]; /* a sum of what the operator was given */
  wk_box inputs[INPUTS], results[2];
} outcome;

static outcome *current;

static void note(int64_t label, double seen) {
  assert_in_range(current->count, 0, MAX_EVENTS - 1);
  current->labels[current->count] = label;
  current->seen[current->count++] = seen;
}

static void note_print(void *user, const char *text, size_t length) { note((int64_t)length, 0); }

/* Its result depends on how many effects came before it. */
static wk_box observe(void *user, const wk_box *args, int count) {
  double sum = 0;
  for (int i = 0; i < SIDE * SIDE; i++) sum += (i + 1) * wk_test_at(args[0].tensor, i);
  note(args[1].integer, sum);
  return WK_CALL("aten::add.Scalar", args[0], wk_box_float(current->count / 16.0));
}

static wk_box mix(void *user, const wk_box *args, int count) {
  return WK_CALL("aten::sub.Tensor", args[0], WK_CALL("aten::sin", args[1]));
}

static wk_box halve(void *user, const wk_box *args, int count) {
  WK_CALL("aten::mul_.Scalar", args[0], wk_box_float(0.5));
  return WK_NONE;
}

static wk_box like_first(void *user, const wk_box *args, int count) { return args[0]; }
static wk_box nothing(void *user, const wk_box *args, int count) { return WK_NONE; }

static wk_library *register_operators(void) {
  static const struct {
    const char *name, *signature;
    wk_function *kernel, *shape_rule;
    wk_effect effect;
  } rows[] = {
      {"random::observe", "(Tensor x, int label) -> Tensor", observe, like_first,
       WK_EFFECT_ORDERED},
      {"random::unshaped", "(Tensor x, int label) -> Tensor", observe, NULL, WK_EFFECT_ORDERED},
      {"random::mix", "(Tensor x, Tensor y) -> Tensor", mix, like_first},
      {"random::halve", "(Tensor(a!) x) -> ()", halve, nothing},
  };
  wk_library *library;
  assert_int_equal(wk_library_new(&library), WK_OK);
  for (int i = 0; i < WK_COUNT(rows); i++) {
    char schema[128];
    snprintf(schema, sizeof schema, "%s%s", rows[i].name, rows[i].signature);
    assert_false(wk_library_define(library, schema, NULL) ||
                 wk_library_kernel(library, rows[i].name, rows[i].kernel, NULL, NULL) ||
                 wk_library_effect(library, rows[i].name, rows[i].effect, NULL));
    if (rows[i].shape_rule)
      assert_false(wk_library_shape_rule(library, rows[i].name, rows[i].shape_rule, NULL, NULL));
  }
  return library;
}

/* In a step, $ is the new value, X and Y are earlier ones, and L is a label. There are few labels,
 * so that equal ordered calls are common. */
static const char *const steps[] = {
    "$ = X + Y",
    "$ = X * torch.tanh(Y)",
    "$ = torch.relu(X.tanh() @ Y)",
    "$ = X.t()",
    "$ = X.clone()",
    "$ = torch.full([4, 4], 0.25)",
    "$ = torch.cat([X[:2], Y[2:]])",
    "$ = ops.mix(X, Y)",
    "$ = X + torch.rand([4, 4]) - torch.rand([4, 4])",
    "$ = X.add_(Y.sin())",
    "$ = X.copy_(Y.cos())",
    "$ = Y; ops.halve(X)",
    "$ = X; ops.halve(X[1:3])",
    "$ = ops.observe(X, L)",
    "$ = ops.observe(X, L) - ops.observe(X, L)",
    "$ = Y; ops.observe(X, L)",
    "$ = ops.observe(torch.ones([4, 4]), L)",
    "$ = helper(X, Y)",
    "$ = X; print([0] * L)",
    "$ = X\n    if not not len(Y.shape) > L:\n        ops.observe(Y, 7)",
    "$ = X\n    if L < 2:\n        ops.observe(Y, 8)",
    "$ = X\n    for i in range(L):\n        ops.observe(Y, i)",
    "$ = ops.unshaped(X, L)",
};

static void write_step(wk_text *source, int index) {
  int64_t x = wk_test_int(0, 1) ? index - 1 : wk_test_int(0, index - 1);
  int64_t y = wk_test_int(0, index - 1), label = wk_test_int(0, 2);
  wk_text_printf(source, "    ");
  for (const char *at = steps[wk_test_int(0, WK_COUNT(steps) - 1)]; *at; at++) {
    if (strchr("$XY", *at))
      wk_text_printf(source, "v%d", (int)(*at == '$' ? index : *at == 'X' ? x : y));
    else
      wk_text_printf(source, "%c", *at == 'L' ? (char)('0' + label) : *at);
  }
  wk_text_printf(source, "\n");
}

static wk_box random_source(void) {
  wk_text source = {0};
  wk_text_printf(&source, "ops = torch.ops.random\n"
                          "def helper(x, y):\n    ops.observe(y, 9)\n    return x - y\n"
                          "def main(v0, v1):\n");
  for (int index = INPUTS; index < INPUTS + STEPS; index++) write_step(&source, index);
  wk_text_printf(&source, "    return v%d, v%d\n", INPUTS + STEPS - 1, (int)wk_test_int(0, STEPS));
  wk_box text = wk_box_text(wk_text_string(&source));
  wk_text_free(&source);
  return text;
}

static bool (*const graph_passes[])(wk_graph *) = {
    wk_pass_inline, wk_pass_peephole, wk_pass_propagate_constants, wk_pass_remove_dead_code};
enum { ALL_PASSES = (1 << WK_COUNT(graph_passes)) - 1 };

/* `passes` has a bit for each graph pass to run. */
static wk_callable *compile(wk_script *script, unsigned passes) {
  wk_graph *graph = wk_script_lower(script, "main");
  assert_succeeded();
  for (int i = 0; i < WK_COUNT(graph_passes); i++)
    if (passes >> i & 1) assert_true(graph_passes[i](graph));
  assert_true(wk_graph_seal(graph));
  return &graph->callable;
}

/* With no executor, the function runs operator by operator. */
static outcome run(wk_callable *function, wk_executor *executor, const wk_box *inputs) {
  outcome got = {0};
  wk_context context = {.print = note_print};
  wk_generator_seed(&context.generator, 1);
  for (int i = 0; i < INPUTS; i++) got.inputs[i] = wk_box_tensor(wk_tensor_clone(inputs[i].tensor));
  current = &got;
  if (executor) assert_true(wk_executor_prepare(executor, &context, got.inputs, INPUTS));
  assert_int_equal(got.count, 0);

  wk_context *outer = wk_context_swap(&context);
  const wk_list *results = executor ? wk_executor_run(executor, &context, got.inputs, INPUTS)
                                    : wk_callable_call(function, got.inputs, INPUTS).list;
  wk_context_swap(outer);
  current = NULL;
  assert_succeeded();
  for (int i = 0; i < WK_COUNT(got.results); i++) got.results[i] = results->at[i];
  return got;
}

static bool agree(outcome got, const outcome *want) {
  bool same = got.count == want->count;
  for (int i = 0; same && i < want->count; i++)
    same = got.labels[i] == want->labels[i] &&
           fabs(got.seen[i] - want->seen[i]) <= 1e-3 * (1 + fabs(want->seen[i]));
  for (int i = 0; same && i < INPUTS; i++)
    same = wk_test_close(got.inputs[i].tensor, want->inputs[i].tensor, 1e-5);
  for (int i = 0; same && i < WK_COUNT(got.results); i++)
    same = wk_test_close(got.results[i].tensor, want->results[i].tensor, 1e-5);
  return same;
}

/* Returns how many effects the program has. */
static int check_program(const char *source) {
  wk_script *script = wk_script_parse("random.py", source, strlen(source));
  wk_box inputs[INPUTS];
  for (int i = 0; i < INPUTS; i++)
    inputs[i] = wk_box_tensor(wk_test_random(WK_FLOAT32, WK_SHAPE(SIDE, SIDE)));
  outcome want = run(compile(script, 0), NULL, inputs);

  for (int i = 0; i < WK_COUNT(graph_passes); i++) {
    if (!agree(run(compile(script, 1U << i), NULL, inputs), &want))
      fail_msg("graph pass %d alone changes\n%s", i, source);
    if (!agree(run(compile(script, ALL_PASSES & ~(1U << i)), NULL, inputs), &want))
      fail_msg("the graph passes without %d change\n%s", i, source);
  }
  wk_callable *function = compile(script, ALL_PASSES);
  for (int omitted = WK_NO_PASS; wk_trace_omit_pass(omitted); omitted++) {
    wk_executor *executor = wk_executor_new(wk_planner_new(function, 0));
    for (int repeat = 0; repeat < 2; repeat++)
      if (!agree(run(function, executor, inputs), &want))
        fail_msg("run %d, planned without pass %d, changes\n%s", repeat, omitted, source);
  }
  return want.count;
}

static void passes_keep_results_and_the_order_of_effects(void **state) {
  const char *wanted = getenv("WICK_RANDOM_PROGRAMS");
  long programs = wanted ? strtol(wanted, NULL, 10) : PROGRAMS, effects = 0;
  wk_library *library = register_operators();
  for (long i = 0; i < programs; i++) {
    wk_scope scope = wk_scope_begin();
    effects += check_program(random_source().string->text);
    wk_scope_end(scope, NULL);
  }
  wk_library_free(library);
  assert_true(effects > programs);
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(passes_keep_results_and_the_order_of_effects)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
