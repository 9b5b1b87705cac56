/* The integer product kernel, against plain loops over the real values. */
#include <math.h>

#include "prims/copy.h"
#include "prims/image.h"
#include "prims/integer_product.h"
#include "support.h"

/* `inputs` and `outputs` are those of one group. The last `dims` entries of each array count. */
typedef struct problem {
  int dims;
  int64_t batch, inputs, outputs, groups, size[WK_SPATIAL];
  wk_window window;
} problem;

static bool coin(void) { return wk_test_int(0, 1); }
static int64_t lowest_level(wk_dtype dtype) { return dtype == WK_INT8 ? INT8_MIN : 0; }

/* A third of them are the extremes, whose products would saturate 16 bits. */
static wk_tensor *random_levels(int dims, int64_t first, int64_t second, const int64_t *size) {
  wk_tensor *levels = wk_image_empty(coin() ? WK_INT8 : WK_UINT8, first, second, dims, size);
  uint8_t *data = wk_tensor_address(levels);
  for (int64_t i = 0; i < wk_tensor_numel(levels); i++)
    data[i] =
        (uint8_t)(lowest_level(levels->geo.dtype) + wk_min(wk_max(wk_test_int(-64, 319), 0), 255));
  return coin() ? levels : wk_tensor_contiguous(levels);
}

/* Whole numbers, times `unit`; sometimes one for all. */
static wk_tensor *random_vector(int64_t length, int64_t low, int64_t high, float unit) {
  wk_tensor *vector = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(length));
  for (int64_t i = 0; i < length; i++)
    ((float *)wk_tensor_address(vector))[i] = (float)wk_test_int(low, high) * unit;
  return coin() ? vector : wk_tensor_view(vector, &(wk_geometry){WK_FLOAT32, 1, 0, {length}});
}

static double value_at(const wk_tensor *tensor, int64_t position) {
  return tensor ? wk_test_at(tensor, position) : 0;
}

static double window_sum(const problem *p, wk_tensor *const *at, wk_pixel pixel, int64_t channel) {
  wk_image in = wk_image_of(&at[WK_PRODUCT_INPUT]->geo),
           taps = wk_image_of(&at[WK_PRODUCT_WEIGHT]->geo);
  double sum = 0;
  for (int64_t tap = 0; tap < wk_volume(taps.size); tap++) {
    int64_t place = 0;
    bool inside = true;
    for (int d = 0; d < WK_SPATIAL; d++) {
      int64_t along = wk_window_place(&p->window, d, pixel.at[d], wk_image_pixel(&taps, tap).at[d]);
      inside &= wk_image_holds(&in, d, along);
      place = place * in.size[d] + along;
    }
    for (int64_t i = 0; inside && i < p->inputs; i++) {
      int64_t plane = pixel.image * in.channels + channel / p->outputs * p->inputs + i;
      double x = wk_test_at(at[WK_PRODUCT_INPUT], plane * wk_volume(in.size) + place);
      double w =
          wk_test_at(at[WK_PRODUCT_WEIGHT], (channel * p->inputs + i) * wk_volume(taps.size) + tap);
      sum += (x - value_at(at[WK_INPUT_ZERO], pixel.image)) *
             (w - value_at(at[WK_WEIGHT_ZERO], channel));
    }
  }
  return sum;
}

static void compare(const problem *p, wk_tensor *const *at,
                    const wk_integer_product_params *params) {
  const wk_tensor *output = at[WK_PRODUCT_OUTPUT];
  const wk_requantization *to = &params->requantization;
  wk_image out = wk_image_of(&output->geo);
  int64_t pixels = wk_volume(out.size);
  for (int64_t i = 0; i < wk_geometry_numel(&output->geo); i++) {
    int64_t image = i / pixels / out.channels, channel = i / pixels % out.channels;
    double want = window_sum(p, at, wk_image_pixel(&out, image * pixels + i % pixels), channel);
    want *= value_at(at[WK_INPUT_SCALE], image) * value_at(at[WK_WEIGHT_SCALE], channel);
    want += value_at(at[WK_PRODUCT_BIAS], channel) + value_at(at[WK_PRODUCT_RESIDUAL], i);
    if (params->convolution.activation.kind == WK_ACTIVATION_CLAMP) want = fmax(want, 0);
    double slack = 1e-5 * (1 + fabs(want));
    if (output->geo.dtype != WK_FLOAT32) {
      want = fmin(fmax(want * to->inverse_scale + to->zero_point, to->low), to->high);
      slack = 0.5 + slack * to->inverse_scale;
    }
    if (!(fabs(wk_test_at(output, i) - want) <= slack))
      fail_msg("element %d of %s is %g, not %g", (int)i, wk_sizes_text(&output->geo).text,
               wk_test_at(output, i), want);
  }
}

static void add_parameters(wk_tensor **at, bool pads) {
  int64_t images = at[WK_PRODUCT_OUTPUT]->geo.sizes[0],
          channels = at[WK_PRODUCT_OUTPUT]->geo.sizes[1];
  int64_t low = lowest_level(at[WK_PRODUCT_INPUT]->geo.dtype);
  at[WK_INPUT_SCALE] = random_vector(images, 1, 9, 1e-3f);
  at[WK_WEIGHT_SCALE] = random_vector(channels, 1, 9, 1e-4f);
  at[WK_INPUT_ZERO] = pads || coin() ? random_vector(images, low, low + 255, 1)
                                     : random_vector(images, -600, 1200, 0.25f);
  if (coin()) at[WK_WEIGHT_ZERO] = random_vector(channels, 0, coin() ? 0 : 100, 1);
  if (coin()) at[WK_PRODUCT_BIAS] = wk_test_random(WK_FLOAT32, WK_SHAPE(channels));
  const wk_geometry *geo = &at[WK_PRODUCT_OUTPUT]->geo;
  if (coin())
    at[WK_PRODUCT_RESIDUAL] =
        wk_tensor_copy(wk_tensor_empty_like(at[WK_PRODUCT_OUTPUT], WK_FLOAT32),
                       wk_test_random(WK_FLOAT32, geo->rank, geo->sizes));
}

/* With dtypes, layouts and an epilogue that are drawn at random. */
static void check(problem p) {
  wk_scope scope = wk_scope_begin();
  int64_t out_size[WK_SPATIAL];
  for (int d = 0; d < WK_SPATIAL; d++)
    out_size[d] = (p.size[d] + 2 * p.window.padding[d] - wk_window_extent(&p.window, d)) /
                      p.window.stride[d] +
                  1;
  wk_dtype dtype = coin() ? WK_FLOAT32 : coin() ? WK_INT8 : WK_UINT8;
  float low = (float)lowest_level(dtype);
  wk_integer_product_params params = {
      {{coin() ? WK_ACTIVATION_CLAMP : WK_ACTIVATION_NONE, 0, INFINITY},
       (int32_t)p.groups,
       p.window},
      {50, low + 100, low + 1, low + 255}};
  wk_tensor *at[WK_INTEGER_PRODUCT_OPERANDS] = {0};
  at[WK_PRODUCT_OUTPUT] = wk_image_empty(dtype, p.batch, p.outputs * p.groups, p.dims, out_size);
  at[WK_PRODUCT_INPUT] = random_levels(p.dims, p.batch, p.inputs * p.groups, p.size);
  at[WK_PRODUCT_WEIGHT] = random_levels(p.dims, p.outputs * p.groups, p.inputs, p.window.size);
  add_parameters(at, p.window.padding[0] + p.window.padding[1] + p.window.padding[2] > 0);
  wk_launch(&wk_integer_product_kernel, &params, sizeof params, 1, at, WK_COUNT(at));
  assert_succeeded();
  compare(&p, at, &params);
  wk_scope_end(scope, NULL);
}

static void check_matrices(void) {
  static const int64_t rows[] = {1, 5, 6, 7, 13, 25, 96, 97}, columns[] = {1, 15, 16, 17, 33};
  for (int m = 0; m < WK_COUNT(rows); m++)
    for (int n = 0; n < WK_COUNT(columns); n++)
      check((problem){0, rows[m], wk_test_int(1, 37), columns[n], 1, {1, 1, 1}, wk_window_unit()});
}

static problem random_image_problem(int64_t inputs, int64_t outputs, int64_t groups) {
  problem p = {(int)wk_test_int(1, 3), wk_test_int(1, 2), inputs, outputs, groups, {1, 1, 1},
               wk_window_unit()};
  for (int d = WK_SPATIAL - p.dims; d < WK_SPATIAL; d++) {
    p.window.size[d] = wk_test_int(1, p.dims == 3 ? 2 : 3);
    p.window.stride[d] = wk_test_int(1, 2);
    p.window.dilation[d] = wk_test_int(1, 2);
    p.window.padding[d] = wk_test_int(0, p.dims == 3 ? 1 : 2);
    p.size[d] = wk_window_extent(&p.window, d) + wk_test_int(0, p.dims == 1 ? 60 : 8 / p.dims);
  }
  return p;
}

static void check_convolutions(void) {
  for (int i = 0; i < 24; i++)
    check(random_image_problem(wk_test_int(1, 6), wk_test_int(1, 18), i % 3 + 1));
}

static void check_depthwise(void) {
  for (int channels = 2; channels <= 34;
       channels += channels % 16 < 2 || channels % 16 > 13 ? 1 : 4)
    check(random_image_problem(1, 1, channels));
}

static void matrix_products_match_plain_loops(void **state) {
  wk_test_each_integer_isa(check_matrices);
}
static void grouped_convolutions_match_plain_loops(void **state) {
  wk_test_each_integer_isa(check_convolutions);
}
static void depthwise_convolutions_match_plain_loops(void **state) {
  wk_test_each_integer_isa(check_depthwise);
}

static void check_tables(void) {
  uint8_t table[256], input[300], output[300];
  for (int i = 0; i < WK_COUNT(table); i++) table[i] = (uint8_t)wk_test_int(0, 255);
  for (int i = 0; i < WK_COUNT(input); i++) input[i] = (uint8_t)(i * 7);
  wk_levels_kernels()->look_up(output, input, WK_COUNT(input), table);
  for (int i = 0; i < WK_COUNT(input); i++) assert_int_equal(output[i], table[input[i]]);
}

static void a_table_maps_every_byte(void **state) { wk_test_each_isa(check_tables); }

static void padding_refuses_a_zero_point_that_is_no_level(void **state) {
  wk_integer_product_params params = {{.groups = 1, .window = wk_window_unit()}};
  params.convolution.window.padding[WK_WIDTH] = 1;
  wk_tensor *level = wk_test_random(WK_INT8, WK_SHAPE(1, 1, 1));
  wk_tensor *number = wk_test_tensor(WK_FLOAT32, WK_SHAPE(1), WK_VALUES(128));
  wk_launch(&wk_integer_product_kernel, &params, sizeof params, 1,
            WK_OPERANDS(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(1, 1, 3)), level, level, NULL, NULL,
                        number, number, number));
  assert_failed_with("zero point, 128, is outside the range of int8");
}

static void use_a_packed_layer(void *input) {
  wk_box scale = wk_box_float(0.02), zero = wk_box_int(3), qint8 = wk_box_int(12);
  wk_box levels = WK_CALL("aten::quantize_per_tensor", wk_box_tensor(input), scale, zero, qint8);
  wk_box packed = WK_CALL("quantized::linear_prepack", levels);
  WK_CALL("aten::tanh_",
          WK_CALL("aten::t", WK_CALL("quantized::linear", levels, packed, scale, zero)));
}

static void quantized_tensors_survive_any_failed_allocation(void **state) {
  wk_tensor *input = wk_test_random(WK_FLOAT32, WK_SHAPE(3, 5));
  use_a_packed_layer(input);
  assert_succeeded();
  wk_test_each_allocation_failure(use_a_packed_layer, input);
}

/* Images of one repeated level, which their padding makes 256 pixels each way. */
static bool accepts_padded_pixels(int64_t batch) {
  wk_integer_product_params params = {
      {.groups = 1, .window = {{1, 2, 2}, {1, 2, 2}, {0, 128, 128}, {1, 255, 255}}}};
  wk_geometry geo[] = {{WK_FLOAT32, 4, 0, {batch, 1, 1, 1}, {1, 1, 1, 1}},
                       {WK_INT8, 4, 0, {batch, 8192, 1, 1}},
                       {WK_INT8, 4, 0, {1, 8192, 2, 2}}};
  return wk_integer_product_kernel.accepts(
      &(wk_call){.outputs = 1, .count = WK_COUNT(geo), .geo = geo, .params = &params});
}

static void a_staged_input_whose_size_would_overflow_is_declined(void **state) {
  assert_true(accepts_padded_pixels(2));
  assert_false(accepts_padded_pixels(INT64_C(1) << 34));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(matrix_products_match_plain_loops),
      WK_TEST(grouped_convolutions_match_plain_loops),
      WK_TEST(depthwise_convolutions_match_plain_loops),
      WK_TEST(a_table_maps_every_byte),
      WK_TEST(padding_refuses_a_zero_point_that_is_no_level),
      WK_TEST(quantized_tensors_survive_any_failed_allocation),
      WK_TEST(a_staged_input_whose_size_would_overflow_is_declined),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
