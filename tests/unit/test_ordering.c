/* The ordering kernel against qsort, at lengths that reach each of its algorithms. */
#include <math.h>
#include <stdlib.h>

#include "dispatch/context.h"
#include "support.h"

enum { LINES = 3, LONGEST = 3000 };

typedef struct element {
  double value;
  int64_t position;
  bool descending;
} element;

static int compare(const void *first, const void *second) {
  const element *a = first, *b = second;
  int order = isnan(a->value) || isnan(b->value) ? !!isnan(a->value) - !!isnan(b->value)
                                                 : (a->value > b->value) - (a->value < b->value);
  if (order == 0) return a->position < b->position ? -1 : 1;
  return a->descending ? -order : order;
}

/* [length, LINES], with ties; and NaN, infinities and both zeros if the dtype has them. */
static wk_tensor *awkward_values(wk_dtype dtype, int64_t length) {
  static const double special[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 0.5};
  static double values[LINES * LONGEST];
  if (!wk_dtype_is_floating(dtype)) return wk_test_random(dtype, WK_SHAPE(length, LINES));
  for (int64_t i = 0; i < LINES * length; i++)
    values[i] = wk_test_int(0, 4) ? wk_test_real() : special[wk_test_int(0, WK_COUNT(special) - 1)];
  return wk_test_tensor(dtype, WK_SHAPE(length, LINES), values);
}

static void check_order(wk_tensor *input, int64_t count, bool descending) {
  static element line[LONGEST];
  int64_t length = input->geo.sizes[0];
  wk_box got = WK_CALL("wick::order", wk_box_tensor(input), wk_box_int(0), wk_box_int(count),
                       wk_box_bool(descending));
  assert_succeeded();
  assert_int_equal(wk_tensor_numel(got.tensor), count * LINES);
  for (int column = 0; column < LINES; column++) {
    for (int64_t i = 0; i < length; i++)
      line[i] = (element){wk_test_at(input, i * LINES + column), i, descending};
    qsort(line, (size_t)length, sizeof *line, compare);
    for (int64_t i = 0; i < count; i++)
      assert_int_equal((int64_t)wk_test_at(got.tensor, i * LINES + column), line[i].position);
  }
}

static void the_first_positions_are_those_of_a_stable_sort(void **state) {
  (void)state;
  static const wk_dtype dtypes[] = {WK_FLOAT32, WK_FLOAT64, WK_BFLOAT16,
                                    WK_INT64,   WK_INT8,    WK_BOOL};
  static const int64_t lengths[] = {1, 15, 16, 17, 255, 256, 257, LONGEST};
  wk_context context = {.pool = wk_pool_start(2)}, *outer = wk_context_swap(&context);
  for (int t = 0; t < WK_COUNT(dtypes); t++) {
    for (int n = 0; n < WK_COUNT(lengths); n++) {
      wk_tensor *input = awkward_values(dtypes[t], lengths[n]);
      int64_t counts[] = {0, 1, lengths[n] / 4, lengths[n] / 4 + 1, lengths[n]};
      for (int c = 0; c < 2 * WK_COUNT(counts); c++) check_order(input, counts[c / 2], c % 2);
    }
  }
  wk_context_swap(outer);
  wk_pool_stop(context.pool);
}

static void integers_beyond_a_double_keep_their_order(void **state) {
  (void)state;
  const int64_t values[] = {INT64_MAX, INT64_MAX - 1, INT64_MIN + 1, INT64_MIN};
  wk_box input = wk_box_tensor(wk_tensor_literal(WK_INT64, WK_SHAPE(4), values));
  wk_box got = WK_CALL("wick::order", input, wk_box_int(0), wk_box_int(4), wk_box_bool(false));
  assert_close(got.tensor, wk_test_tensor(WK_INT64, WK_SHAPE(4), WK_VALUES(3, 2, 1, 0)), 0);
}

static void nonzero_lists_coordinates_and_its_static_form_pads_them(void **state) {
  (void)state;
  wk_box x = wk_box_tensor(
      wk_test_tensor(WK_FLOAT32, WK_SHAPE(2, 1, 3), WK_VALUES(0, NAN, -0.0, 2, 0, 0)));
  assert_close(WK_CALL("aten::nonzero", x).tensor,
               wk_test_tensor(WK_INT64, WK_SHAPE(2, 3), WK_VALUES(0, 0, 1, 1, 0, 0)), 0);
  assert_close(WK_CALL("aten::nonzero_static", x, wk_box_int(3)).tensor,
               wk_test_tensor(WK_INT64, WK_SHAPE(3, 3), WK_VALUES(0, 0, 1, 1, 0, 0, -1, -1, -1)),
               0);
  assert_close(WK_CALL("aten::nonzero_static", x, wk_box_int(1)).tensor,
               wk_test_tensor(WK_INT64, WK_SHAPE(1, 3), WK_VALUES(0, 0, 1)), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(the_first_positions_are_those_of_a_stable_sort),
      WK_TEST(integers_beyond_a_double_keep_their_order),
      WK_TEST(nonzero_lists_coordinates_and_its_static_form_pads_them),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
