/* What a quantized tensor answers from its packed data, and how plans treat that. */
#include "plan/executor.h"
#include "program/quantize.h"
#include "programs.h"
#include "script/script.h"
#include "subclasses/quantized.h"
#include "tensor/wrapper.h"

static wk_box input(int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_test_random(WK_FLOAT32, rank, sizes));
}

static wk_storage *as_weight(void *unused, wk_storage *storage) {
  storage->kind = WK_STORAGE_WEIGHT;
  return storage;
}

static wk_box constant(wk_tensor *tensor) {
  return wk_box_tensor(wk_tensor_map_storages(tensor, as_weight, NULL));
}

static wk_box quantized(wk_box source, int channel_dim, wk_weight_format format) {
  wk_slab slab = {0};
  wk_box made = constant(wk_quantized_new(source.tensor, channel_dim, format, &slab));
  wk_slab_free(&slab);
  return made;
}

static void add_kernel_name(void *text, const wk_step_report *step) {
  wk_text_printf(text, "%s%s", ((wk_text *)text)->length ? " " : "", step->kernel);
}

/* `body` has x of [3, 64], a bias b of [48], and w of [48, 64] and v of [64, 48], which both have
 * 48 channels. Quantizing those two leaves just these kernels in the plan, and about the same
 * result. */
static void assert_plan_as(wk_weight_format format, const char *body, const char *kernels) {
  wk_text source = {0}, names = {0};
  wk_text_printf(&source,
                 "import torch\nfrom torch import Tensor\naten = torch.ops.aten\n"
                 "def f(x: Tensor, b: Tensor, w: Tensor, v: Tensor):\n    return %s\n",
                 body);
  wk_graph *graph =
      wk_script_compile(wk_script_parse("test.py", source.data, source.length), "f", NULL);
  assert_succeeded();
  wk_box args[] = {input(WK_SHAPE(3, 64)), constant(input(WK_SHAPE(48)).tensor),
                   input(WK_SHAPE(48, 64)), input(WK_SHAPE(64, 48))};
  wk_box want = wk_callable_call(&graph->callable, args, WK_COUNT(args));
  args[2] = quantized(args[2], 0, format);
  args[3] = quantized(args[3], 1, format);
  wk_box eager = wk_callable_call(&graph->callable, args, WK_COUNT(args));
  wk_executor *executor = wk_executor_new(wk_planner_new(&graph->callable, 0));
  const wk_list *got = wk_executor_run(executor, wk_context_current(), args, WK_COUNT(args));
  assert_succeeded();
  assert_close(eager.tensor, want.tensor, format == WK_WEIGHT_INT8 ? 0.1 : 0.8);
  assert_close(got->at[0].tensor, eager.tensor, 1e-5);
  wk_executor_describe(executor, add_kernel_name, &names, NULL);
  assert_string_equal(wk_text_string(&names), kernels);
  wk_text_free(&names);
  wk_text_free(&source);
}

static void assert_plan(const char *body, const char *kernels) {
  assert_plan_as(WK_WEIGHT_INT8, body, kernels);
  assert_plan_as(WK_WEIGHT_INT4, body, kernels);
}

static void every_spelling_of_a_linear_layer_runs_on_integers(void **state) {
  assert_plan("aten.linear(x, w, b)", "quantized_linear");
  assert_plan("aten.linear(x[0], w.detach().to(torch.float32))", "quantized_linear");
  assert_plan("torch.addmm(b, x, v)", "quantized_linear");
  assert_plan("torch.mm(x, w.permute([1, 0]))", "quantized_linear");
  assert_plan("torch.bmm(x.unsqueeze(1), v.expand([3, 64, 48]))", "quantized_linear");
  assert_plan("aten.linear(x, w.chunk(3)[1])", "quantized_linear");
  assert_plan("x @ v[:, 32:41]", "quantized_linear");
}

static void an_embedding_reads_the_same_packed_data(void **state) {
  const char *body = "aten.linear(aten.embedding(w, x.argmax(1) // 2), w)";
  assert_plan_as(WK_WEIGHT_INT8, body, "reduce elementwise quantized_rows quantized_linear");
  assert_plan_as(WK_WEIGHT_INT4, body,
                 "reduce elementwise quantized_rows elementwise quantized_linear");
}

static void epilogues_are_fused(void **state) {
  assert_plan("aten.gelu(x @ v + b + x[:, :48])", "quantized_linear");
  assert_plan("torch.relu(aten.linear(x, w, b) + b)", "quantized_linear");
  assert_plan("aten.linear(x, w) * b", "quantized_linear elementwise");
}

static void layers_on_one_input_are_one_product(void **state) {
  assert_plan("torch.maximum(aten.linear(x, w, b), x @ v)", "quantized_linear elementwise");
  assert_plan("torch.maximum(x @ v[:, :9], aten.linear(x, w[:9]))",
              "quantized_linear quantized_linear elementwise");
}

static void other_operators_get_values_that_are_dequantized_once(void **state) {
  assert_plan("x[:, :48] @ w", "matmul");
  assert_plan("aten.linear(x, w[3:20])", "matmul");
  assert_plan("x[0] * w + v.t()", "elementwise");
  assert_plan("x[0, 0] + v.t().reshape([-1])", "elementwise");
  assert_plan("x[0] + w.double()[5]", "elementwise");
}

/* With one step for a whole group, the small weights would all round to zero. */
static void small_weights_on_large_inputs_keep_their_precision(void **state) {
  wk_box sizes = input(WK_SHAPE(64));
  for (int k = 0; k < 64; k++) ((float *)wk_tensor_address(sizes.tensor))[k] = k % 8 ? 1 : 30;
  wk_box x = WK_CALL("aten::mul.Tensor", input(WK_SHAPE(3, 64)), sizes);
  wk_box w = WK_CALL("aten::div.Tensor", input(WK_SHAPE(48, 64)), sizes);
  assert_close(WK_CALL("aten::linear", x, quantized(w, 0, WK_WEIGHT_INT4)).tensor,
               WK_CALL("aten::linear", x, w).tensor, 0.5);
}

static void it_cannot_be_written(void **state) {
  WK_CALL("aten::zero_", WK_CALL("aten::t", quantized(input(WK_SHAPE(16, 32)), 0, WK_WEIGHT_INT8)));
  assert_failed_with("a quantized weight cannot be changed");
}

static void quantize_again(void *loaded) {
  wk_program *program = loaded;
  wk_list *weights = wk_box_list(program->bound->at, program->bound->count).list;
  if (!weights) return;
  wk_program_quantize(program, WK_QUANTIZE_INT4);
  int replaced = 0;
  for (int i = 0; i < weights->count; i++) {
    replaced += wk_tensor_is_quantized(wk_unbox_tensor(program->bound->at[i]));
    wk_list_set(program->bound, i, weights->at[i]);
  }
  assert_true(wk_failed() || replaced > 0);
}

static void an_unknown_quantization_is_refused(void **state) {
  wk_program *program;
  wk_load_options options = {sizeof options, .quantize = (wk_quantization)3};
  assert_refused(wk_program_load(LISTENER, &options, &program), WK_ERR_ARGUMENT,
                 "3 is not a wk_quantization");
}

static void quantizing_survives_any_failed_allocation(void **state) {
  wk_program *program = wk_test_load_file(LISTENER, NULL);
  wk_test_each_allocation_failure(quantize_again, program);
  wk_program_free(program);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(every_spelling_of_a_linear_layer_runs_on_integers),
      WK_TEST(an_embedding_reads_the_same_packed_data),
      WK_TEST(epilogues_are_fused),
      WK_TEST(layers_on_one_input_are_one_product),
      WK_TEST(other_operators_get_values_that_are_dequantized_once),
      WK_TEST(small_weights_on_large_inputs_keep_their_precision),
      WK_TEST(it_cannot_be_written),
      WK_TEST(an_unknown_quantization_is_refused),
      WK_TEST(quantizing_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
