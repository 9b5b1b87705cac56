/* The convolution kernel and primitive, against plain loops. */
#include <math.h>
#include <string.h>
#include <time.h>

#include "prims/convolution.h"
#include "prims/copy.h"
#include "prims/image.h"
#include "programs.h"

/* The last `dims` entries of each array count. */
typedef struct problem {
  int dims;
  int64_t batch, inputs, outputs, groups; /* inputs and outputs are those of one group */
  int64_t size[WK_SPATIAL];
  wk_window window;
  wk_activation activation;
  bool bias, residual, channels_last_weight;
  double zero_share;      /* of the input */
  int64_t spare_channels; /* that lie between one pixel and the next */
} problem;

typedef struct operands {
  wk_convolution_params params;
  wk_tensor *at[WK_PRODUCT_OPERANDS];
} operands;

static const float UNTOUCHED = 777;

static problem square_problem(int64_t inputs, int64_t outputs, int64_t size, int64_t window,
                              int64_t stride) {
  return (problem){.dims = 2,
                   .batch = 1,
                   .inputs = inputs,
                   .outputs = outputs,
                   .groups = 1,
                   .size = {1, size, size},
                   .window = {.size = {1, window, window},
                              .stride = {1, stride, stride},
                              .padding = {0, window / 2, window / 2},
                              .dilation = {1, 1, 1}},
                   .bias = true};
}

static wk_tensor *random_image(const problem *p, int64_t channels, const int64_t *size) {
  wk_tensor *wide =
      wk_image_empty(WK_FLOAT32, p->batch, channels + p->spare_channels, p->dims, size);
  float *data = wk_tensor_address(wide);
  for (int64_t i = 0; i < wk_tensor_numel(wide); i++)
    data[i] = i % wide->geo.sizes[1] < channels ? (float)wk_test_real() : UNTOUCHED;
  wk_geometry geo = wide->geo;
  geo.sizes[1] = channels;
  return wk_tensor_view(wide, &geo);
}

static operands make_operands(const problem *p) {
  operands ops = {.params = {p->activation, (int32_t)p->groups, p->window}};
  int64_t out_size[WK_SPATIAL], outputs = p->outputs * p->groups;
  int64_t weight_sizes[2 + WK_SPATIAL] = {outputs, p->inputs};
  for (int d = 0; d < WK_SPATIAL; d++) {
    int64_t room = p->size[d] + 2 * p->window.padding[d] - wk_window_extent(&p->window, d);
    out_size[d] = room / p->window.stride[d] + 1;
  }
  for (int d = 0; d < p->dims; d++) weight_sizes[2 + d] = p->window.size[WK_SPATIAL - p->dims + d];
  wk_tensor *weight = wk_test_random(WK_FLOAT32, 2 + p->dims, weight_sizes);
  ops.at[WK_PRODUCT_OUTPUT] = random_image(p, outputs, out_size);
  ops.at[WK_PRODUCT_INPUT] = random_image(p, p->inputs * p->groups, p->size);
  float *input = wk_tensor_address(ops.at[WK_PRODUCT_INPUT]);
  for (int64_t i = 0; i < wk_geometry_span(&ops.at[WK_PRODUCT_INPUT]->geo); i++)
    if (p->zero_share > 0 && (double)wk_test_int(0, 99) < 100 * p->zero_share) input[i] = 0;
  ops.at[WK_PRODUCT_WEIGHT] = p->channels_last_weight ? wk_tensor_channels_last(weight) : weight;
  if (p->bias) ops.at[WK_PRODUCT_BIAS] = wk_test_random(WK_FLOAT32, WK_SHAPE(outputs));
  if (p->residual) ops.at[WK_PRODUCT_RESIDUAL] = random_image(p, outputs, out_size);
  return ops;
}

static void launch(const operands *ops) {
  wk_launch(&wk_convolution_kernel, &ops->params, sizeof ops->params, 1, ops->at,
            WK_PRODUCT_OPERANDS);
  assert_succeeded();
}

static double window_sum(const operands *ops, const wk_pixel *pixel, int64_t channel) {
  const wk_tensor *input = ops->at[WK_PRODUCT_INPUT], *weight = ops->at[WK_PRODUCT_WEIGHT];
  wk_image in = wk_image_of(&input->geo), filters = wk_image_of(&weight->geo);
  int64_t group = channel / (filters.batch / ops->params.groups);
  double sum = 0;
  for (wk_pixel tap = {.image = channel}; tap.image == channel; wk_pixel_advance(&tap, &filters)) {
    wk_pixel source = {.image = pixel->image};
    bool inside = true;
    for (int d = 0; d < WK_SPATIAL; d++) {
      source.at[d] = wk_window_place(&ops->params.window, d, pixel->at[d], tap.at[d]);
      inside &= wk_image_holds(&in, d, source.at[d]);
    }
    if (!inside) continue;
    const float *x = (float *)wk_tensor_address(input) + wk_pixel_offset(&source, &in);
    const float *w = (float *)wk_tensor_address(weight) + wk_pixel_offset(&tap, &filters);
    for (int64_t c = 0; c < filters.channels; c++)
      sum += (double)x[group * filters.channels + c] * w[c * weight->geo.strides[1]];
  }
  return sum;
}

static double activated(double x, const wk_activation *activation) {
  if (activation->kind == WK_ACTIVATION_SILU) return x / (1 + exp(-x));
  if (activation->kind == WK_ACTIVATION_NONE) return x;
  return fmin(fmax(x, activation->low), activation->high);
}

static void check(const problem *p) {
  wk_scope scope = wk_scope_begin();
  operands ops = make_operands(p);
  launch(&ops);
  const wk_tensor *bias = ops.at[WK_PRODUCT_BIAS], *residual = ops.at[WK_PRODUCT_RESIDUAL];
  const float *got = wk_tensor_address(ops.at[WK_PRODUCT_OUTPUT]);
  wk_image out = wk_image_of(&ops.at[WK_PRODUCT_OUTPUT]->geo);
  double tolerance = 5e-6 * sqrt((double)(p->inputs * wk_volume(p->window.size)));
  for (wk_pixel pixel = {0}; pixel.image < p->batch; wk_pixel_advance(&pixel, &out)) {
    int64_t at = wk_pixel_offset(&pixel, &out);
    for (int64_t c = 0; c < out.channels; c++) {
      double want = window_sum(&ops, &pixel, c);
      if (bias) want += ((float *)wk_tensor_address(bias))[c];
      if (residual) want += ((float *)wk_tensor_address(residual))[at + c];
      want = activated(want, &p->activation);
      if (!(fabs(got[at + c] - want) <= tolerance))
        fail_msg("element %ld of %s is %g, not %g", (long)(at + c),
                 wk_sizes_text(&ops.at[WK_PRODUCT_OUTPUT]->geo).text, got[at + c], want);
    }
    for (int64_t c = 0; c < p->spare_channels; c++)
      assert_true(got[at + out.channels + c] == UNTOUCHED);
  }
  wk_scope_end(scope, NULL);
}

static void check_with_random_epilogue(problem p) {
  static const wk_activation activations[] = {
      {WK_ACTIVATION_NONE}, {WK_ACTIVATION_CLAMP, -0.5f, 2}, {WK_ACTIVATION_SILU}};
  p.activation = activations[wk_test_int(0, 2)];
  p.bias = wk_test_int(0, 1);
  p.residual = wk_test_int(0, 1);
  p.channels_last_weight = wk_test_int(0, 1);
  p.spare_channels = wk_test_int(0, 1) * 3;
  check(&p);
}

static problem random_window(int64_t widest_window, int64_t widest_image) {
  problem p = {.dims = (int)wk_test_int(1, 3), .batch = wk_test_int(1, 2), .size = {1, 1, 1}};
  p.window = wk_window_unit();
  for (int d = WK_SPATIAL - p.dims; d < WK_SPATIAL; d++) {
    p.window.size[d] = wk_test_int(1, d == WK_WIDTH ? widest_window : 3);
    p.window.stride[d] = wk_test_int(1, 3);
    p.window.padding[d] = wk_test_int(0, d == WK_WIDTH ? 4 : 1);
    p.window.dilation[d] = wk_test_int(0, 3) ? 1 : 2;
    int64_t least = wk_max(wk_window_extent(&p.window, d) - 2 * p.window.padding[d], 1);
    p.size[d] = least + wk_test_int(0, d == WK_WIDTH ? widest_image : 2);
  }
  return p;
}

/* Asserts which algorithm runs, so that a test goes on covering the one that it is named for. */
static void assert_algorithm(const problem *p, const char *name) {
  operands ops = make_operands(p);
  wk_geometry geo[] = {ops.at[0]->geo, ops.at[1]->geo, ops.at[2]->geo};
  wk_call call = {.outputs = 1, .count = WK_COUNT(geo), .geo = geo, .params = &ops.params};
  wk_text text = {0};
  wk_convolution_kernel.describe(&call, &text);
  assert_non_null(strstr(wk_text_string(&text), name));
  wk_text_free(&text);
}

static void check_direct(void) {
  for (int i = 0; i < 250; i++) {
    problem p = random_window(5, 14);
    p.groups = wk_test_int(0, 1) ? 1 : wk_test_int(2, 3);
    p.inputs = wk_test_int(0, 4) ? wk_test_int(1, 5) : wk_test_int(31, 33);
    p.outputs = wk_test_int(0, 4) ? wk_test_int(2, 18) : wk_test_int(31, 66);
    check_with_random_epilogue(p);
  }
  /* A stem, patches, several blocks of runs, runs that are longer than a block, and an image too
   * small for Winograd, with the weight in Winograd's order. */
  problem large[] = {square_problem(3, 16, 40, 7, 2), square_problem(3, 8, 32, 16, 16),
                     square_problem(400, 9, 5, 3, 2), square_problem(1601, 17, 4, 1, 2),
                     square_problem(200, 40, 2, 3, 1)};
  large[1].window.padding[WK_HEIGHT] = large[1].window.padding[WK_WIDTH] = 0;
  for (int i = 0; i < WK_COUNT(large); i++) {
    assert_algorithm(&large[i], "direct");
    check(&large[i]);
    check_with_random_epilogue(large[i]);
  }
}

static void direct_convolution_matches_plain_loops(void **state) {
  (void)state;
  wk_test_each_isa(check_direct);
}

static void check_pointwise(void) {
  for (int i = 0; i < 20; i++) {
    problem p = square_problem(wk_test_int(2, 40), wk_test_int(1, 70), wk_test_int(1, 6), 1, 1);
    p.batch = wk_test_int(1, 2);
    assert_algorithm(&p, "gemm");
    check_with_random_epilogue(p);
  }
}

static void pointwise_convolution_matches_plain_loops(void **state) {
  (void)state;
  wk_test_each_isa(check_pointwise);
}

static void check_depthwise(void) {
  for (int i = 0; i < 400; i++) {
    problem p = random_window(7, i % 8 ? 18 : 140);
    p.inputs = p.outputs = 1;
    p.groups = i % 10 ? wk_test_int(1, 35) : wk_test_int(63, 81);
    assert_algorithm(&p, "depthwise");
    check_with_random_epilogue(p);
  }
  /* The loop for 3x3 windows, down to images that are narrower than one. */
  for (int i = 0; i < 120; i++) {
    problem p = square_problem(1, 1, 0, 3, wk_test_int(1, 2));
    p.groups = 16 * wk_test_int(1, 5);
    p.batch = wk_test_int(1, 2);
    for (int d = WK_HEIGHT; d < WK_SPATIAL; d++) {
      p.window.padding[d] = wk_test_int(0, 1);
      p.size[d] = 3 - 2 * p.window.padding[d] + wk_test_int(0, i % 2 ? 2 : 12);
    }
    check_with_random_epilogue(p);
  }
}

static void depthwise_convolution_matches_plain_loops(void **state) {
  (void)state;
  wk_test_each_isa(check_depthwise);
}

static void check_winograd(void) {
  static const int64_t cases[][4] = {/* inputs, outputs, height, width */
                                     {24, 24, 8, 8},   {25, 23, 11, 15}, {31, 33, 7, 12},
                                     {64, 65, 7, 7},   {65, 24, 12, 4},  {130, 40, 4, 7},
                                     {24, 24, 28, 31}, {40, 72, 13, 10}};
  for (int i = 0; i < 3 * WK_COUNT(cases); i++) {
    const int64_t *sizes = cases[i / 3];
    int64_t padding = i % 3;
    problem p = square_problem(sizes[0], sizes[1], 0, 3, 1);
    p.batch = 2;
    for (int d = WK_HEIGHT; d < WK_SPATIAL; d++) {
      p.window.padding[d] = padding;
      p.size[d] = sizes[1 + d] + 2 - 2 * padding;
    }
    assert_algorithm(&p, "winograd");
    check_with_random_epilogue(p);
  }
}

static void winograd_convolution_matches_plain_loops(void **state) {
  (void)state;
  wk_test_each_isa(check_winograd);
}

static void check_sparse(void) {
  for (int i = 0; i < 40; i++) {
    problem p = i % 4 ? random_window(3, 3) : square_problem(0, 0, wk_test_int(1, 3), 3, 1);
    p.groups = 1;
    p.inputs = i % 2 ? wk_test_int(47, 70) : wk_test_int(127, 130);
    p.outputs = i % 3 ? 64 * (i % 3) : 16 * wk_test_int(5, 12);
    p.zero_share = i % 5 ? 0.8 : 1;
    check_with_random_epilogue(p);
  }
  problem several_parts = square_problem(64, 64, 21, 1, 1);
  several_parts.zero_share = 0.8;
  check_with_random_epilogue(several_parts);
}

static void convolution_of_sparse_inputs_matches_plain_loops(void **state) {
  (void)state;
  wk_test_each_isa(check_sparse);
}

static void check_skipped_zeros(void) {
  problem p = square_problem(64, 64, 3, 1, 1);
  p.zero_share = 1;
  operands ops = make_operands(&p);
  const float *output = wk_tensor_address(ops.at[WK_PRODUCT_OUTPUT]);
  ((float *)wk_tensor_address(ops.at[WK_PRODUCT_INPUT]))[64 + 5] = NAN;
  launch(&ops);
  for (int i = 0; i < 9 * 64; i++) assert_int_equal(isnan(output[i]) != 0, i / 64 == 1);
  ((float *)wk_tensor_address(ops.at[WK_PRODUCT_WEIGHT]))[63 * 64 + 9] = INFINITY;
  launch(&ops);
  for (int i = 0; i < 9 * 64; i++)
    assert_int_equal(isnan(output[i]) != 0, i / 64 == 1 || i % 64 == 63);
}

static void skipping_zeros_loses_no_nan(void **state) {
  (void)state;
  wk_test_each_isa(check_skipped_zeros);
}

static void results_do_not_depend_on_the_thread_count(void **state) {
  (void)state;
  problem problems[] = {square_problem(32, 48, 21, 3, 1), square_problem(64, 80, 7, 3, 1),
                        square_problem(24, 40, 25, 3, 2), square_problem(48, 56, 19, 1, 1),
                        square_problem(1, 1, 45, 3, 1),   square_problem(96, 320, 9, 3, 2),
                        square_problem(1100, 24, 5, 1, 1)};
  problems[5].zero_share = 0.8;
  problems[4].groups = 40;
  wk_context *context = wk_context_current();
  for (int i = 0; i < WK_COUNT(problems); i++) {
    operands ops = make_operands(&problems[i]);
    launch(&ops);
    wk_tensor *alone = wk_tensor_clone(ops.at[WK_PRODUCT_OUTPUT]);
    for (int threads = 2; threads <= 7; threads += threads - 1) {
      wk_tensor_fill(ops.at[WK_PRODUCT_OUTPUT], wk_box_int(0));
      context->pool = wk_pool_start(threads);
      launch(&ops);
      wk_pool_stop(context->pool);
      context->pool = NULL;
      assert_close(ops.at[WK_PRODUCT_OUTPUT], alone, 0);
    }
  }
}

static wk_tensor *convolve(wk_tensor *input, wk_tensor *weight, wk_tensor *bias, int64_t stride,
                           int64_t groups) {
  wk_box zero = wk_box_ints(WK_SHAPE(0)), one = wk_box_ints(WK_SHAPE(1));
  return wk_unbox_tensor(WK_CALL("aten::convolution", wk_box_tensor(input), wk_box_tensor(weight),
                                 bias ? wk_box_tensor(bias) : WK_NONE, wk_box_ints(1, &stride),
                                 zero, one, wk_box_bool(false), zero, wk_box_int(groups)));
}

static void the_result_has_the_memory_format_of_its_arguments(void **state) {
  (void)state;
  wk_tensor *input = wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3, 6, 5));
  wk_tensor *weight = wk_test_random(WK_FLOAT32, WK_SHAPE(4, 3, 2, 2));
  wk_tensor *plain = convolve(input, weight, NULL, 1, 1);
  wk_tensor *by_input = convolve(wk_tensor_channels_last(input), weight, NULL, 1, 1);
  wk_tensor *by_weight = convolve(input, wk_tensor_channels_last(weight), NULL, 1, 1);
  assert_true(wk_geometry_is_contiguous(&plain->geo));
  assert_true(wk_geometry_is_channels_last(&by_input->geo));
  assert_true(wk_geometry_is_channels_last(&by_weight->geo));
  assert_close(by_input, plain, 0);
  assert_close(by_weight, plain, 0);
}

static void halves_are_rounded_once(void **state) {
  (void)state;
  /* In float16, 2048 + 1 is 2048. */
  wk_tensor *input = wk_test_tensor(WK_FLOAT16, WK_SHAPE(1, 1, 3), WK_VALUES(2048, 1, 1));
  wk_tensor *weight = wk_test_tensor(WK_FLOAT16, WK_SHAPE(1, 1, 3), WK_VALUES(1, 1, 1));
  assert_close(convolve(input, weight, NULL, 1, 1),
               wk_test_tensor(WK_FLOAT16, WK_SHAPE(1, 1, 1), WK_VALUES(2050)), 0);
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  wk_tensor *input = wk_test_random(WK_FLOAT32, WK_SHAPE(1, 4, 5));
  wk_tensor *weight = wk_test_random(WK_FLOAT32, WK_SHAPE(6, 4, 3));
  assert_null(convolve(input, weight, NULL, 0, 1));
  assert_failed_with("stride must be from 1");
  assert_null(convolve(input, weight, NULL, 1, 4));
  assert_failed_with("cannot be divided into 4 groups");
  assert_null(convolve(input, weight, NULL, 1, 2));
  assert_failed_with("needs 8 input channels");
  assert_null(convolve(input, weight, wk_test_random(WK_FLOAT32, WK_SHAPE(5)), 1, 1));
  assert_failed_with("the bias must be [6], not [5]");
  assert_null(convolve(input, wk_test_random(WK_FLOAT32, WK_SHAPE(6, 4, 6)), NULL, 1, 1));
  assert_failed_with("does not fit the input [1, 4, 5]");
  assert_null(convolve(input, wk_tensor_cast(weight, WK_FLOAT64), NULL, 1, 1));
  assert_failed_with("the weight is float64");
}

static void convolve_both(void *tensors) {
  convolve(((wk_tensor **)tensors)[0], ((wk_tensor **)tensors)[1], NULL, 1, 1);
}

static void convolution_survives_any_failed_allocation(void **state) {
  (void)state;
  wk_tensor *tensors[] = {wk_test_random(WK_BFLOAT16, WK_SHAPE(1, 3, 6, 5)),
                          wk_test_random(WK_BFLOAT16, WK_SHAPE(4, 3, 2, 2))};
  convolve_both(tensors);
  wk_test_each_allocation_failure(convolve_both, tensors);
}

/* The result would take 4 TiB, so only the planning can succeed. */
static void planning_a_chain_does_not_count_rows_of_padding(void **state) {
  static const char source[] = "def f(x):\n"
                               "  w = torch.ones([1, 1, 1, 1])\n"
                               "  y = torch.conv2d(x.expand([1, 1, 128, 256]), w)\n"
                               "  return torch.conv2d(y, w, None, [1, 1], [2147483647, 0])\n";
  wk_runner *runner = wk_test_runner_of(wk_test_load_script(source), NULL);
  wk_memory_set_limit(1 << 30);
  clock_t start = clock();
  wk_status status = wk_runner_run(runner, INPUTS(ARRAY(FLOATS(1), WK_FLOAT32, 1)));
  double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
  wk_memory_set_limit(0);
  wk_runner_free(runner);
  assert_int_equal(status, WK_ERR_MEMORY);
  assert_true(seconds < 5);
}

static void a_filter_gradient_needs_a_window_for_each_response(void **state) {
  wk_box one = wk_box_ints(WK_SHAPE(1)), two = wk_box_ints(WK_SHAPE(2));
  wk_box image = wk_box_tensor(wk_test_random(WK_FLOAT32, WK_SHAPE(1, 1, 5)));
  wk_box three = wk_box_tensor(wk_test_random(WK_FLOAT32, WK_SHAPE(1, 1, 3)));
  wk_box four = wk_box_tensor(wk_test_random(WK_FLOAT32, WK_SHAPE(1, 1, 4)));
  WK_CALL("wick::filter_gradient", image, three, two, two, one, one, wk_box_int(1));
  assert_succeeded();
  WK_CALL("wick::filter_gradient", image, four, two, two, one, one, wk_box_int(1));
  assert_failed_with("[1, 1, 4] do not fit the windows of the image [1, 1, 5]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(direct_convolution_matches_plain_loops),
      WK_TEST(pointwise_convolution_matches_plain_loops),
      WK_TEST(depthwise_convolution_matches_plain_loops),
      WK_TEST(winograd_convolution_matches_plain_loops),
      WK_TEST(convolution_of_sparse_inputs_matches_plain_loops),
      WK_TEST(skipping_zeros_loses_no_nan),
      WK_TEST(results_do_not_depend_on_the_thread_count),
      WK_TEST(the_result_has_the_memory_format_of_its_arguments),
      WK_TEST(halves_are_rounded_once),
      WK_TEST(bad_arguments_are_named),
      WK_TEST(convolution_survives_any_failed_allocation),
      WK_TEST(planning_a_chain_does_not_count_rows_of_padding),
      WK_TEST(a_filter_gradient_needs_a_window_for_each_response),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
