/* What plans promise: which work is fused or left out, what is cached, and where results lie. */
#include <string.h>

#include "base/memory.h"
#include "plan/executor.h"
#include "plan/placement.h"
#include "prims/copy.h"
#include "script/script.h"
#include "support.h"

#define PRELUDE "import torch\nfrom torch import Tensor\naten = torch.ops.aten\n"

static wk_callable *compile(const char *source) {
  wk_graph *graph =
      wk_script_compile(wk_script_parse("test.py", source, strlen(source)), "f", NULL);
  assert_succeeded();
  return &graph->callable;
}

static wk_executor *executor_of(wk_callable *function) {
  return wk_executor_new(wk_planner_new(function, 0));
}

static wk_box input(int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_test_random(WK_FLOAT32, rank, sizes));
}

static wk_box weight(int rank, const int64_t *sizes) {
  wk_box made = input(rank, sizes);
  made.tensor->storage->kind = WK_STORAGE_WEIGHT;
  return made;
}

static const wk_list *run(wk_executor *executor, const wk_box *args, int count) {
  return wk_executor_run(executor, wk_context_current(), args, count);
}

static void add_kernel_name(void *text, const wk_step_report *step) {
  wk_text_printf(text, "%s%s", ((wk_text *)text)->length ? " " : "", step->kernel);
}

static void add_description(void *text, const wk_step_report *step) {
  wk_text_printf(text, "%s\n", step->description);
}

/* The plan calls just these kernels, and its result is the eager one. */
static void assert_plan(const char *source, const char *kernels, const wk_box *args, int count) {
  wk_callable *function = compile(source);
  wk_executor *executor = executor_of(function);
  wk_box copies[8];
  for (int i = 0; i < count; i++) {
    bool is_weight = wk_storage_is_constant(args[i].tensor->storage);
    copies[i] = is_weight ? args[i] : wk_box_tensor(wk_tensor_clone(args[i].tensor));
  }
  wk_box want = wk_callable_call(function, copies, count);
  const wk_list *got = run(executor, args, count);
  assert_succeeded();
  assert_close(got->at[0].tensor, want.tensor, 1e-5);
  for (int i = 0; i < count; i++) assert_close(args[i].tensor, copies[i].tensor, 1e-5);
  wk_text names = {0};
  wk_executor_describe(executor, add_kernel_name, &names, NULL);
  assert_string_equal(wk_text_string(&names), kernels);
  wk_text_free(&names);
}

static void a_chain_is_one_call_and_dead_or_repeated_work_is_none(void **state) {
  assert_plan(PRELUDE "def f(x: Tensor) -> Tensor:\n"
                      "  y = x.cumsum(0).exp()\n"
                      "  y.sum().neg_()\n"
                      "  z = (x.cumsum(0) + torch.arange(5).cos()).relu_()\n"
                      "  return z * z.sin() + y\n",
              "scan elementwise", WK_BOXES(input(WK_SHAPE(3, 5))));
}

static void a_residual_block_stays_channels_last_and_fused(void **state) {
  assert_plan(
      PRELUDE "def f(x: Tensor, w: Tensor, s: Tensor) -> Tensor:\n"
              "  a = torch.conv2d(x, w, None, 1, 1).relu_()\n"
              "  b = torch.conv2d(a, w, s, 1, 1)\n"
              "  b = torch.batch_norm(b, s, s, s, s * s + 1, False, 0.1, 1e-5, False)\n"
              "  b += a\n"
              "  both = torch.cat([aten.relu6(b), torch.conv2d(a, w, -s, 1, 1)], 1)\n"
              "  return torch.conv2d(both, torch.cat([w, w], 1)).mean([2, 3])\n",
      "elementwise convolution convolution convolution convolution reduce",
      WK_BOXES(input(WK_SHAPE(2, 4, 6, 7)), weight(WK_SHAPE(4, 4, 3, 3)), weight(WK_SHAPE(4))));
}

static void assert_layer(const char *body, const char *kernels) {
  wk_text source = {0};
  wk_text_printf(&source,
                 PRELUDE "def f(x: Tensor, w: Tensor) -> Tensor:\n  x = torch.conv2d(x, w)\n%s\n"
                         "  return y.mean([2, 3])\n",
                 body);
  assert_plan(wk_text_string(&source), kernels,
              WK_BOXES(input(WK_SHAPE(2, 16, 8, 9)), weight(WK_SHAPE(16, 16, 3, 3))));
  wk_text_free(&source);
}

static void a_convolution_takes_over_zero_padding_and_no_other(void **state) {
  const char *absorbed = "elementwise convolution convolution reduce";
  assert_layer("  y = torch.conv2d(aten.pad(x, [0, 1, 0, 1]), w / 9, None, 2)", absorbed);
  assert_layer("  y = torch.conv2d(aten.pad(x, [2, 5, 1, -1]), w / 9, None, 1, 1)", absorbed);
  assert_layer("  y = torch.conv2d(aten.pad(x, [1, 6, 0, 4]), w[:, :1], None, 2, 0, 1, 16)",
               absorbed);
  const char *kept = "elementwise convolution elementwise convolution reduce";
  assert_layer("  y = torch.conv2d(aten.pad(x, [0, 0, 0, 1], 'constant', 1.0), w / 9)",
               "elementwise convolution elementwise elementwise convolution reduce");
  assert_layer(
      "  y = torch.conv2d(aten.pad(x, [0, 0, 0, 0, 2, 0]), torch.cat([w, w[:, :2]], 1) / 9)", kept);
}

static void hardswish_and_leaky_relu_are_epilogues(void **state) {
  assert_layer("  y = aten.hardswish(x)", "elementwise convolution reduce");
  assert_layer("  y = x * aten.hardsigmoid(x)", "elementwise convolution reduce");
  assert_layer("  y = aten.leaky_relu(x, 0.1)", "elementwise convolution reduce");
}

static void only_a_moderate_scale_goes_into_the_weights(void **state) {
#define SCALED(scale)                                                                              \
  PRELUDE "def f(x: Tensor, w: Tensor) -> Tensor:\n  return (x @ w) * (" scale ")\n"
  wk_box args[] = {input(WK_SHAPE(5, 16)), weight(WK_SHAPE(16, 8))};
  assert_plan(SCALED("w[0]"), "matmul", args, WK_COUNT(args));
  assert_plan(SCALED("w[0] / 0"), "matmul elementwise", args, WK_COUNT(args));
  assert_plan(SCALED("1e30"), "matmul elementwise", args, WK_COUNT(args));
}

#define INVERTED_RESIDUAL                                                                          \
  PRELUDE "def block(x: Tensor, e: Tensor, d: Tensor, p: Tensor, s: int, pad: int) -> Tensor:\n"   \
          "  y = aten.relu6(torch.conv2d(x, e / 4, d[:, 0, 0, 0]))\n"                              \
          "  y = torch.conv2d(y, d / 4, None, s, pad, 1, d.size(0)).relu()\n"                      \
          "  return torch.conv2d(y, p / 8)\n"                                                      \
          "def f(x: Tensor, e: Tensor, d: Tensor, p: Tensor) -> Tensor:\n"                         \
          "  x = x.permute(0, 3, 1, 2)\n"

static void assert_blocks(const char *source, const char *kernels, int64_t channels,
                          int64_t window) {
  assert_plan(source, kernels,
              WK_BOXES(input(WK_SHAPE(2, 23, 30, channels)), weight(WK_SHAPE(128, channels, 1, 1)),
                       weight(WK_SHAPE(128, 1, window, window)),
                       weight(WK_SHAPE(channels, 128, 1, 1))));
}

static void convolutions_that_memory_bounds_run_as_a_chain(void **state) {
  wk_context *context = wk_context_current();
  for (int threads = 1; threads <= 3; threads += 2) {
    context->pool = wk_pool_start(threads);
    assert_blocks(INVERTED_RESIDUAL "  return block(x, e, d, p, 1, 1) + x\n", "convolution_chain",
                  64, 3);
    assert_blocks(INVERTED_RESIDUAL "  return block(x, e, d, p, 2, 2)\n", "convolution_chain", 5,
                  5);
    /* Rows that are all padding, and rows that the stride passes over. */
    assert_blocks(INVERTED_RESIDUAL "  return block(x, e, d, p, 3, 13)\n", "convolution_chain", 8,
                  2);
    assert_blocks(INVERTED_RESIDUAL
                  "  for i in range(3):\n    x = block(x, e, d, p, 1, 1)\n  return x\n",
                  "convolution_chain convolution_chain", 24, 3);
    wk_pool_stop(context->pool);
    context->pool = NULL;
  }
}

static void a_chain_does_not_wait_past_a_write_to_its_input(void **state) {
  assert_blocks(INVERTED_RESIDUAL
                "  y = torch.conv2d(x, e)\n  x.zero_()\n  return torch.conv2d(y, p / 8)\n",
                "convolution elementwise convolution", 8, 3);
}

static void a_transformer_block_that_is_spelled_out_finds_its_kernels(void **state) {
  assert_plan(
      PRELUDE
      "def heads(x: Tensor, n: int) -> Tensor:\n"
      "  y = x.view(2, 5, n, 1, 4).permute(0, 2, 3, 1, 4)\n"
      "  return y.expand(2, n, 4 // n, 5, 4).reshape(2, 4, 5, 4)\n"
      "def f(x: Tensor, m: Tensor, g: Tensor, q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> "
      "Tensor:\n"
      "  h = g * (x * torch.rsqrt(x.pow(2).mean(-1, True) + 1e-6))\n"
      "  s = heads(aten.linear(h, q, g), 4) @ heads(aten.linear(h, k), 2).transpose(2, 3) / 2.0\n"
      "  a = (s + m).softmax(-1) @ heads(aten.linear(h, v), 2)\n"
      "  y = aten.linear(a.transpose(1, 2).reshape(2, 5, 16), o) + x\n"
      "  return 0.5 * y * (1.0 + torch.tanh(0.7978845608 * (y + 0.044715 * y.pow(3.0))))\n",
      "row_norm matmul attention matmul",
      WK_BOXES(input(WK_SHAPE(2, 5, 16)), input(WK_SHAPE(2, 1, 5, 5)), weight(WK_SHAPE(16)),
               weight(WK_SHAPE(16, 16)), weight(WK_SHAPE(8, 16)), weight(WK_SHAPE(8, 16)),
               weight(WK_SHAPE(16, 16))));
}

static void core_atens_guarded_softmax_is_attention_too(void **state) {
  assert_plan(PRELUDE "def f(q: Tensor, k: Tensor) -> Tensor:\n"
                      "  s = torch.bmm(q * 0.5, (k * 0.5).transpose(1, 2))\n"
                      "  s = s + torch.full([4, 4], -float('inf')).triu()\n"
                      "  p = s.softmax(-1)\n"
                      "  hidden = (s == -float('inf')).logical_not().any(-1, True).logical_not()\n"
                      "  return torch.bmm(torch.where(hidden, torch.full_like(p, 0), p), k)\n",
              "attention", WK_BOXES(input(WK_SHAPE(3, 4, 8)), input(WK_SHAPE(3, 4, 8))));
}

static void a_functional_update_that_is_copied_back_happens_in_place(void **state) {
  assert_plan(PRELUDE "def f(cache: Tensor, row: Tensor) -> Tensor:\n"
                      "  updated = cache.index_copy(0, torch.tensor([2]), row)\n"
                      "  total = updated.sum(0)\n"
                      "  cache.copy_(updated)\n"
                      "  return total\n",
              "scatter reduce", WK_BOXES(input(WK_SHAPE(9, 4)), input(WK_SHAPE(1, 4))));
}

static const char linear_source[] = PRELUDE "def f(x: Tensor, w: Tensor) -> Tensor:\n"
                                            "  return aten.linear(x, w).tanh()\n";

static void a_prepared_run_allocates_nothing_even_on_its_own_result(void **state) {
  wk_callable *function = compile(linear_source);
  wk_executor *executor = executor_of(function);
  wk_box args[] = {input(WK_SHAPE(8, 64)), weight(WK_SHAPE(64, 64))}, want = args[0];
  for (int i = 0; i < 4; i++) want = wk_callable_call(function, WK_BOXES(want, args[1]));
  assert_true(wk_executor_prepare(executor, wk_context_current(), args, 2));
  int64_t allocations = wk_memory_allocations();
  for (int i = 0; i < 4; i++) args[0] = run(executor, args, 2)->at[0];
  assert_int_equal(wk_memory_allocations(), allocations);
  assert_close(args[0].tensor, want.tensor, 1e-4);
}

static void many_sizes_leave_memory_flat_and_share_one_packed_weight(void **state) {
  wk_executor *executor = wk_executor_new(wk_planner_new(compile(linear_source), 4));
  wk_box w = weight(WK_SHAPE(8, 8)), row = input(WK_SHAPE(1, 8));
  wk_tensor *first = wk_tensor_clone(run(executor, WK_BOXES(row, w))->at[0].tensor);
  /* Were the weight packed again, the last result would show it. */
  memset(w.tensor->storage->data, 0, w.tensor->storage->bytes);
  int64_t live = 0;
  for (int64_t rows = 2; rows < 60; rows++) {
    wk_scope scope = wk_scope_begin();
    assert_non_null(run(executor, WK_BOXES(input(WK_SHAPE(rows, 8)), w)));
    wk_scope_end(scope, NULL);
    if (rows == 10) live = wk_memory_live_blocks();
  }
  assert_int_equal(wk_memory_live_blocks(), live);
  assert_close(run(executor, WK_BOXES(row, w))->at[0].tensor, first, 0);
}

static bool runs_without_tracing(wk_executor *executor, wk_box x) {
  int64_t allocations = wk_memory_allocations();
  return run(executor, &x, 1) && wk_memory_allocations() == allocations;
}

static void only_a_value_that_depends_on_data_ends_a_region(void **state) {
  wk_box x = input(WK_SHAPE(3));
  wk_executor *constant = executor_of(compile(PRELUDE "def f(x: Tensor) -> Tensor:\n"
                                                      "  return x * int(torch.arange(4).sum())\n"));
  assert_non_null(run(constant, &x, 1));
  assert_true(runs_without_tracing(constant, x));

  wk_callable *loop = compile(PRELUDE "def f(x: Tensor) -> Tensor:\n"
                                      "  while bool(x.abs().max() < 50):\n"
                                      "    x = x * float(x.abs().sum() + 2)\n"
                                      "  return x\n");
  wk_executor *looping = executor_of(loop);
  for (int trial = 0; trial < 5; trial++, x = input(WK_SHAPE(3)))
    assert_close(run(looping, &x, 1)->at[0].tensor, wk_callable_call(loop, &x, 1).tensor, 1e-5);
  assert_false(runs_without_tracing(looping, x));
}

static void values_of_a_varying_number_share_one_plan(void **state) {
  wk_callable *function = compile(PRELUDE "def f(x: Tensor, n: int) -> Tensor:\n"
                                          "  return x * (n + 1)\n");
  wk_executor *executor = executor_of(function);
  wk_box args[] = {input(WK_SHAPE(3)), {WK_BOX_INT, .varying = true}};
  for (int trial = 0; trial < 6; trial++) {
    args[1].integer = trial % 3;
    assert_close(run(executor, args, 2)->at[0].tensor, wk_callable_call(function, args, 2).tensor,
                 0);
  }
  wk_text formula = {0};
  wk_executor_describe(executor, add_description, &formula, NULL);
  assert_non_null(strstr(formula.data, "x2"));
  wk_text_free(&formula);
}

static void keep_line(void *text, const char *line, size_t length) {
  wk_text_append(text, line, length);
}

static void effects_happen_at_each_run_and_before_a_later_error(void **state) {
  wk_executor *executor = executor_of(compile(PRELUDE "def f(x: Tensor) -> Tensor:\n"
                                                      "  print('a')\n"
                                                      "  print('a')\n"
                                                      "  assert x.dim() == 1, 'not a vector'\n"
                                                      "  print('b')\n"
                                                      "  return x\n"));
  wk_text printed = {0};
  wk_context context = {.print = keep_line, .print_user = &printed};
  wk_box vector = input(WK_SHAPE(2)), matrix = input(WK_SHAPE(2, 2));
  assert_true(wk_executor_prepare(executor, &context, &vector, 1));
  for (int i = 0; i < 2; i++) assert_non_null(wk_executor_run(executor, &context, &vector, 1));
  assert_null(wk_executor_run(executor, &context, &matrix, 1));
  assert_failed_with("not a vector");
  assert_string_equal(printed.data, "aabaabaa");
  wk_text_free(&printed);
}

static void a_registration_makes_earlier_plans_stale(void **state) {
  wk_executor *executor = executor_of(compile(PRELUDE "def f(x: Tensor) -> Tensor:\n"
                                                      "  return x.sin()\n"));
  wk_box x = input(WK_SHAPE(4));
  assert_non_null(run(executor, &x, 1));
  wk_handle *handle =
      wk_op_implement(wk_op_find("aten::sin"), wk_op_callable(wk_op_find("aten::cos")));
  assert_close(run(executor, &x, 1)->at[0].tensor, WK_CALL("aten::cos", x).tensor, 0);
  wk_handle_release(handle);
  assert_close(run(executor, &x, 1)->at[0].tensor, WK_CALL("aten::sin", x).tensor, 0);
}

static void plan_and_run(void *call) {
  const wk_box *args = call;
  wk_executor *executor = executor_of(args[0].callable);
  if (executor && wk_executor_prepare(executor, wk_context_current(), args + 1, 3))
    run(executor, args + 1, 3);
}

static void planning_survives_any_failed_allocation(void **state) {
  wk_callable *function =
      compile(PRELUDE "def f(x: Tensor, a: Tensor, b: Tensor) -> Tensor:\n"
                      "  y = (x @ a * 2.0 + 1.0).relu() * (x @ b).exp().relu()\n"
                      "  return y if bool(y.sum() > 0) else -y\n");
  wk_box call[] = {wk_box_object(WK_BOX_CALLABLE, function), input(WK_SHAPE(2, 3)),
                   weight(WK_SHAPE(3, 3)), weight(WK_SHAPE(3, 3))};
  wk_test_each_allocation_failure(plan_and_run, call);
}

static void check_placement(int count, int steps, int longest_life) {
  wk_lease *leases = wk_storage_new((size_t)count * sizeof *leases)->data;
  for (int i = 0; i < count; i++) {
    int first = (int)wk_test_int(0, steps - 1);
    leases[i] = (wk_lease){(size_t)wk_test_int(1, 2000), first,
                           (int)wk_min(steps - 1, first + wk_test_int(0, longest_life))};
  }
  wk_placement placement;
  assert_true(wk_place(leases, count, steps, &placement));
  assert_in_range(placement.arena_bytes, placement.live_bytes, placement.live_bytes * 3 / 2);
  for (const wk_lease *a = leases; a < leases + count; a++) {
    bool apart = a->offset + a->bytes <= placement.arena_bytes && a->offset % WK_CACHE_LINE == 0;
    for (const wk_lease *b = leases; b < a; b++)
      apart &= a->last < b->first || b->last < a->first || a->offset + a->bytes <= b->offset ||
               b->offset + b->bytes <= a->offset;
    assert_true(apart);
  }
}

static void blocks_that_are_live_together_never_share_bytes(void **state) {
  for (int trial = 0; trial < 200; trial++) check_placement(60, 40, 9);
  /* So many at once that they are placed in order. */
  check_placement(5000, 3000, 600);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_chain_is_one_call_and_dead_or_repeated_work_is_none),
      WK_TEST(a_residual_block_stays_channels_last_and_fused),
      WK_TEST(a_convolution_takes_over_zero_padding_and_no_other),
      WK_TEST(hardswish_and_leaky_relu_are_epilogues),
      WK_TEST(only_a_moderate_scale_goes_into_the_weights),
      WK_TEST(convolutions_that_memory_bounds_run_as_a_chain),
      WK_TEST(a_chain_does_not_wait_past_a_write_to_its_input),
      WK_TEST(a_transformer_block_that_is_spelled_out_finds_its_kernels),
      WK_TEST(core_atens_guarded_softmax_is_attention_too),
      WK_TEST(a_functional_update_that_is_copied_back_happens_in_place),
      WK_TEST(a_prepared_run_allocates_nothing_even_on_its_own_result),
      WK_TEST(many_sizes_leave_memory_flat_and_share_one_packed_weight),
      WK_TEST(only_a_value_that_depends_on_data_ends_a_region),
      WK_TEST(values_of_a_varying_number_share_one_plan),
      WK_TEST(effects_happen_at_each_run_and_before_a_later_error),
      WK_TEST(a_registration_makes_earlier_plans_stale),
      WK_TEST(planning_survives_any_failed_allocation),
      WK_TEST(blocks_that_are_live_together_never_share_bytes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
