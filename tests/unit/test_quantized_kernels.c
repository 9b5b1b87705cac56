/* Products and lookups on quantized weights, against plain loops over the dequantized values. */
#include <math.h>
#include <string.h>

#include "dispatch/context.h"
#include "kernels/weight_format.h"
#include "prims/copy.h"
#include "support.h"

typedef struct weight {
  wk_box packed, format, channels;
  wk_tensor *values; /* what the packed data stands for */
} weight;

static wk_tensor *matrix(int64_t rows, int64_t columns) {
  return wk_test_random(WK_FLOAT32, WK_SHAPE(rows, columns));
}

static float *floats(const wk_tensor *tensor) { return wk_tensor_address(tensor); }

static weight quantized(wk_tensor *source, int format) {
  weight w = {.format = wk_box_int(format), .channels = wk_box_int(source->geo.sizes[0])};
  w.packed = WK_CALL("wick::quantize_weight", wk_box_tensor(source), w.format);
  w.values = WK_CALL("wick::quantized_rows", w.packed, w.format, w.channels,
                     wk_box_int(source->geo.sizes[1]), WK_CALL("aten::arange", w.channels))
                 .tensor;
  assert_succeeded();
  return w;
}

static wk_tensor *linear(wk_tensor *input, const weight *w, wk_tensor *bias) {
  wk_box result = WK_CALL("wick::quantized_linear", wk_box_tensor(input), w->packed, w->format,
                          w->channels, bias ? wk_box_tensor(bias) : WK_NONE);
  assert_succeeded();
  return result.tensor;
}

/* Integers with an extreme in each group are quantized without error to eight bits, and nearly so
 * to sixteen. So a tight bound holds on every processor. */
static wk_tensor *exact_input(int64_t rows, int64_t depth) {
  wk_tensor *input = matrix(rows, depth);
  for (int64_t i = 0; i < rows * depth; i++) {
    int64_t code = i % depth % WK_GROUP == 0 ? 127 : wk_test_int(-127, 127);
    floats(input)[i] = (float)code / (i % depth / WK_GROUP % 2 ? 256 : 128);
  }
  return input;
}

static void check_product(wk_tensor *input, const weight *w, wk_tensor *bias, double tolerance) {
  const wk_tensor *got = linear(input, w, bias);
  int64_t depth = input->geo.sizes[1], channels = w->channels.integer;
  for (int64_t i = 0; i < wk_geometry_numel(&got->geo); i++) {
    const float *x = floats(input) + i / channels * depth,
                *y = floats(w->values) + i % channels * depth;
    double sum = bias ? floats(bias)[i % channels] : 0, size = 1;
    for (int64_t k = 0; k < depth; k++) {
      sum += (double)x[k] * y[k];
      size += fabs((double)y[k]);
    }
    if (!(fabs(floats(got)[i] - sum) <= tolerance * size))
      fail_msg("%s: %g instead of %g", wk_sizes_text(&got->geo).text, floats(got)[i], sum);
  }
}

static void check_every_edge(void) {
  static const int64_t rows[] = {1, 2, 3, 4, 5, 7, 8, 9, 17}, channels[] = {1, 15, 16, 17, 32, 83};
  static const int64_t depths[] = {1, 5, 31, 32, 33, 96};
  for (int i = 0; i < 2 * WK_COUNT(channels) * WK_COUNT(depths); i++) {
    wk_scope scope = wk_scope_begin();
    int64_t count = channels[i / 2 % WK_COUNT(channels)],
            depth = depths[i / 2 / WK_COUNT(channels)];
    weight w = quantized(matrix(count, depth), i % 2);
    for (int r = 0; r < WK_COUNT(rows); r++)
      check_product(exact_input(rows[r], depth), &w,
                    r % 2 ? NULL : wk_test_random(WK_FLOAT32, 1, &count), 2e-5);
    wk_scope_end(scope, NULL);
  }
}

static void products_are_right_at_every_edge_of_a_tile(void **state) {
  wk_test_each_integer_isa(check_every_edge);
}

static wk_box filled(wk_dtype dtype, double value, int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_tensor_fill(wk_tensor_empty(dtype, rank, sizes), wk_box_float(value)));
}

static void check_extremes(void) {
  enum { DEPTH = 4096 };
  wk_tensor *source = filled(WK_FLOAT32, 3, WK_SHAPE(32, DEPTH)).tensor;
  weight weights[] = {quantized(source, WK_WEIGHT_INT8), quantized(source, WK_WEIGHT_INT4)};
  const uint8_t *codes[] = {wk_tensor_address(weights[0].packed.tensor),
                            wk_tensor_address(weights[1].packed.tensor)};
  assert_true(codes[0][WK_PANEL_HEADER] == INT8_MAX && codes[1][WK_PANEL_HEADER] == 0xff);
  for (int i = 0; i < 12; i++)
    check_product(filled(WK_FLOAT32, i & 2 ? 1 : -1, WK_SHAPE(1 + i / 4 * 3, DEPTH)).tensor,
                  &weights[i % 2], NULL, 2e-4);
}

static void extreme_codes_neither_saturate_nor_overflow(void **state) {
  wk_test_each_integer_isa(check_extremes);
}

static void check_outliers(void) {
  for (int format = WK_WEIGHT_INT8; format <= WK_WEIGHT_INT4; format++) {
    wk_tensor *source = matrix(16, 256), *input = matrix(5, 256);
    for (int c = 0; c < 16; c++) memset(floats(source) + c * 256, 0, WK_GROUP * sizeof(float));
    for (int r = 0; r < 5; r++) floats(input)[r * 256 + r] = 100;
    weight w = quantized(source, format);
    check_product(input, &w, NULL, 1e-3);
  }
}

static void an_outlier_leaves_the_rest_of_its_row_sharp(void **state) {
  wk_test_each_integer_isa(check_outliers);
}

static void check_special_values(void) {
  for (int format = WK_WEIGHT_INT8; format <= WK_WEIGHT_INT4; format++) {
    wk_tensor *source = matrix(4, 40), *input = matrix(5, 40);
    floats(source)[3] = INFINITY;
    floats(source)[40 + 39] = NAN;
    memset(floats(source) + 80, 0, 40 * sizeof(float));
    floats(input)[39] = NAN;
    floats(input)[40] = -INFINITY;
    memset(floats(input) + 80, 0, 40 * sizeof(float));
    weight w = quantized(source, format);
    const float *got = floats(linear(input, &w, NULL));
    for (int i = 0; i < 20; i++) {
      assert_int_equal(isnan(got[i]) != 0, i / 4 < 2 || i % 4 < 2);
      if (!isnan(got[i])) assert_int_equal(got[i] == 0, i / 4 == 2 || i % 4 == 2);
    }
  }
}

static void nan_and_zero_stay_in_their_row_or_channel(void **state) {
  wk_test_each_integer_isa(check_special_values);
}

static double rms_error(wk_tensor *source, int format) {
  weight w = quantized(source, format);
  double sum = 0;
  for (int64_t i = 0; i < wk_tensor_numel(source); i++)
    sum += pow(floats(w.values)[i] - wk_test_at(source, i), 2);
  return sqrt(sum / (double)wk_tensor_numel(source));
}

static wk_tensor *normal_matrix(void) {
  wk_tensor *source = matrix(40, 512);
  for (int i = 0; i < 40 * 512; i++)
    floats(source)[i] =
        (float)(sqrt(-2 * log((1 - wk_test_real()) / 2)) * cos(M_PI * wk_test_real()));
  return source;
}

/* A grid from each group's least value to its greatest would give 0.079. */
static void the_search_beats_rounding_to_the_range(void **state) {
  assert_true(rms_error(normal_matrix(), WK_WEIGHT_INT4) < 0.074);
  assert_true(rms_error(normal_matrix(), WK_WEIGHT_INT8) < 0.008);
  assert_true(rms_error(WK_CALL("aten::t", wk_box_tensor(normal_matrix())).tensor, WK_WEIGHT_INT4) <
              0.074);
  assert_true(rms_error(filled(WK_FLOAT32, -3, WK_SHAPE(2, 64)).tensor, WK_WEIGHT_INT4) < 0.02);
}

static wk_tensor *common_source;
static wk_box common_packed[2];

static void check_codes(void) {
  for (int format = 0; format < 2; format++)
    assert_close(quantized(common_source, format).packed.tensor, common_packed[format].tensor, 0);
}

static void every_processor_chooses_the_same_codes(void **state) {
  common_source = normal_matrix();
  for (int format = 0; format < 2; format++)
    common_packed[format] = quantized(common_source, format).packed;
  wk_test_each_isa(check_codes);
}

static void results_do_not_depend_on_the_threads(void **state) {
  wk_context context = {.pool = wk_pool_start(3)};
  for (int i = 0; i < 6; i++) {
    weight w = quantized(matrix(i < 2 ? 600 : 40, 1024), i % 2);
    wk_tensor *input = matrix((int64_t[]){1, 20, 301}[i / 2], 1024),
              *alone = linear(input, &w, NULL);
    wk_context *before = wk_context_swap(&context);
    wk_tensor *together = linear(input, &w, NULL);
    wk_context_swap(before);
    assert_close(together, alone, 0);
  }
  wk_pool_stop(context.pool);
}

static void an_index_out_of_range_is_an_error(void **state) {
  weight w = quantized(matrix(3, 8), WK_WEIGHT_INT8);
  for (int index = -1; index <= 3; index += 4) {
    WK_CALL("wick::quantized_rows", w.packed, w.format, w.channels, wk_box_int(8),
            filled(WK_INT64, index, WK_SHAPE(2)));
    assert_failed_with("out of range for size 3");
  }
}

static void a_packed_weight_may_lie_at_any_address(void **state) {
  weight w = quantized(matrix(20, 40), WK_WEIGHT_INT4), shifted = w;
  wk_geometry geo = w.packed.tensor->geo;
  geo.offset = 1;
  wk_tensor *room = wk_tensor_empty(WK_UINT8, WK_SHAPE(wk_geometry_numel(&geo) + 1));
  shifted.packed = wk_box_tensor(wk_tensor_copy(wk_tensor_view(room, &geo), w.packed.tensor));
  wk_tensor *input = matrix(3, 40);
  assert_close(linear(input, &shifted, NULL), linear(input, &w, NULL), 0);
  wk_box rows = WK_CALL("wick::quantized_rows", shifted.packed, w.format, w.channels,
                        wk_box_int(40), WK_CALL("aten::arange", w.channels));
  assert_close(wk_unbox_tensor(rows), w.values, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(products_are_right_at_every_edge_of_a_tile),
      WK_TEST(extreme_codes_neither_saturate_nor_overflow),
      WK_TEST(an_outlier_leaves_the_rest_of_its_row_sharp),
      WK_TEST(nan_and_zero_stay_in_their_row_or_channel),
      WK_TEST(the_search_beats_rounding_to_the_range),
      WK_TEST(every_processor_chooses_the_same_codes),
      WK_TEST(results_do_not_depend_on_the_threads),
      WK_TEST(an_index_out_of_range_is_an_error),
      WK_TEST(a_packed_weight_may_lie_at_any_address),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
