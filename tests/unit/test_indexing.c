/* Gather and scatter against plain loops, across the block size and on several threads. */
#include <math.h>
#include <string.h>

#include "dispatch/context.h"
#include "prims/copy.h"
#include "support.h"
#include "tensor/number.h"

#define BOX(tensor) wk_box_tensor(tensor)

static const wk_dtype dtypes[] = {WK_UINT8, WK_FLOAT16, WK_INT32, WK_FLOAT32, WK_FLOAT64, WK_INT64};
static const int64_t lengths[] = {1, 7, 255, 256, 257, 9000};

static wk_tensor *random_indices(int64_t low, int64_t high, int rank, const int64_t *sizes) {
  wk_tensor *indices = wk_tensor_host(WK_INT64, rank, sizes);
  int64_t *data = wk_tensor_address(indices);
  for (int64_t i = 0; i < wk_tensor_numel(indices); i++) data[i] = wk_test_int(low, high);
  return indices;
}

static void set(wk_tensor *tensor, int64_t position, double value) {
  char *element = (char *)wk_tensor_address(tensor) + position * wk_dtype_size(tensor->geo.dtype);
  bool exact = wk_dtype_is_exact(tensor->geo.dtype);
  wk_element_store(tensor->geo.dtype, element,
                   exact ? wk_box_int((int64_t)value) : wk_box_float(value));
}

static void on_three_threads(void (*check)(wk_dtype dtype, int64_t length)) {
  wk_context context = {.pool = wk_pool_start(3)}, *outer = wk_context_swap(&context);
  for (int t = 0; t < WK_COUNT(dtypes); t++)
    for (int n = 0; n < WK_COUNT(lengths); n++) check(dtypes[t], lengths[n]);
  wk_context_swap(outer);
  wk_pool_stop(context.pool);
}

static void check_gather(wk_dtype dtype, int64_t length) {
  wk_tensor *table = WK_CALL("aten::t", BOX(wk_test_random(dtype, WK_SHAPE(11, 5)))).tensor;
  wk_tensor *index = random_indices(0, 10, WK_SHAPE(4, length));
  wk_tensor *want = wk_tensor_host(dtype, WK_SHAPE(4, length));
  for (int64_t i = 0; i < 4 * length; i++)
    set(want, i, wk_test_at(table, i / length * 11 + (int64_t)wk_test_at(index, i)));
  assert_close(WK_CALL("aten::gather", BOX(table), wk_box_int(1), BOX(index)).tensor, want, 0);
}

static void gather_reads_each_element_by_its_index(void **state) {
  (void)state;
  on_three_threads(check_gather);
}

static void check_rows(wk_dtype dtype, int64_t length) {
  wk_tensor *table = wk_test_random(dtype, WK_SHAPE(6, length));
  wk_tensor *index = random_indices(-6, 5, WK_SHAPE(2, 3));
  wk_tensor *want = wk_tensor_host(dtype, WK_SHAPE(2, 3, length));
  for (int64_t i = 0; i < 6 * length; i++) {
    int64_t row = ((int64_t)wk_test_at(index, i / length) + 6) % 6;
    set(want, i, wk_test_at(table, row * length + i % length));
  }
  wk_box got = WK_CALL("aten::index.Tensor", BOX(table), wk_box_list(WK_BOXES(BOX(index))));
  assert_close(got.tensor, want, 0);
}

static void whole_rows_are_read_by_indices_that_may_be_negative(void **state) {
  (void)state;
  on_three_threads(check_rows);
}

static double replace(double element, double item) {
  (void)element;
  return item;
}

static double add(double element, double item) { return element + item; }

static void check_scatter(wk_dtype dtype, int64_t length) {
  static const struct {
    const char *name;
    double (*combine)(double element, double item);
  } combiners[] = {{"assign", replace}, {"sum", add}, {"amin", fmin}, {"amax", fmax}};
  for (int c = 0; c < WK_COUNT(combiners); c++) {
    wk_tensor *table = wk_test_random(dtype, WK_SHAPE(5, 11));
    wk_tensor *want = wk_tensor_clone(table), *items = wk_test_random(dtype, WK_SHAPE(4, length));
    wk_tensor *index = random_indices(0, 10, WK_SHAPE(4, length));
    for (int64_t i = 0; i < 4 * length; i++) {
      int64_t at = i / length * 11 + (int64_t)wk_test_at(index, i);
      set(want, at, combiners[c].combine(wk_test_at(want, at), wk_test_at(items, i)));
    }
    WK_CALL("wick::scatter_", BOX(table), wk_box_int(1), BOX(index), BOX(items),
            wk_box_string(combiners[c].name, strlen(combiners[c].name)));
    assert_close(table, want, 0);
  }
}

static void repeated_indices_meet_in_row_major_order(void **state) {
  (void)state;
  on_three_threads(check_scatter);
}

static void check_accumulated_rows(wk_dtype dtype, int64_t length) {
  wk_tensor *table = wk_test_random(dtype, WK_SHAPE(3, length)), *want = wk_tensor_clone(table);
  wk_tensor *index = random_indices(0, 2, WK_SHAPE(5));
  wk_tensor *values = wk_test_random(dtype, WK_SHAPE(5, length));
  for (int64_t i = 0; i < 5 * length; i++) {
    int64_t at = (int64_t)wk_test_at(index, i / length) * length + i % length;
    set(want, at, wk_test_at(want, at) + wk_test_at(values, i));
  }
  WK_CALL("aten::index_put_", BOX(table), wk_box_list(WK_BOXES(BOX(index))), BOX(values),
          wk_box_bool(true));
  assert_close(table, want, 0);
}

static void whole_rows_accumulate(void **state) {
  (void)state;
  on_three_threads(check_accumulated_rows);
}

static void a_tensor_may_be_scattered_into_itself(void **state) {
  (void)state;
  wk_box x = BOX(wk_test_tensor(WK_INT64, WK_SHAPE(3), WK_VALUES(1, 2, 0)));
  WK_CALL("aten::index_put_", x, wk_box_list(WK_BOXES(x)), x);
  assert_close(x.tensor, wk_test_tensor(WK_INT64, WK_SHAPE(3), WK_VALUES(0, 1, 2)), 0);
}

static void a_bad_index_is_named(void **state) {
  (void)state;
  wk_box table = BOX(wk_test_random(WK_FLOAT32, WK_SHAPE(100, 2)));
  WK_CALL("aten::embedding", table, BOX(wk_test_tensor(WK_INT32, WK_SHAPE(2), WK_VALUES(3, 4217))));
  assert_failed_with("index 4217 is out of range for size 100");
  wk_box negative = BOX(wk_test_tensor(WK_INT64, WK_SHAPE(1), WK_VALUES(-101)));
  WK_CALL("aten::index_put_", table, wk_box_list(WK_BOXES(negative)),
          BOX(wk_test_random(WK_FLOAT32, WK_SHAPE(2))));
  assert_failed_with("index -101 is out of range for size 100");
  WK_CALL("aten::embedding", table, BOX(wk_test_tensor(WK_INT64, WK_SHAPE(1), WK_VALUES(-1))));
  assert_failed_with("index -1 is out of range");
  WK_CALL("aten::embedding", table, BOX(wk_test_tensor(WK_FLOAT32, WK_SHAPE(1), WK_VALUES(1))));
  assert_failed_with("float32");
}

static void put_and_read_back(void *operands) {
  const wk_box *box = operands;
  wk_box indices = wk_box_list(WK_BOXES(WK_NONE, box[1]));
  WK_CALL("aten::index_put_", box[0], indices, WK_CALL("aten::index.Tensor", box[0], indices));
}

static void indexing_survives_any_failed_allocation(void **state) {
  (void)state;
  wk_box operands[] = {BOX(wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3, 4))),
                       BOX(wk_test_tensor(WK_INT32, WK_SHAPE(2), WK_VALUES(2, 0)))};
  put_and_read_back(operands);
  wk_test_each_allocation_failure(put_and_read_back, operands);
}

/* Writes `items` into windows one element apart, as unfold makes them, and returns their base. */
static wk_tensor *written_to_windows(wk_tensor *items, wk_tensor *index, int threads) {
  int64_t rows = items->geo.sizes[0], columns = items->geo.sizes[1];
  wk_tensor *base =
      wk_tensor_fill(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(rows + columns - 1)), wk_box_int(0));
  wk_tensor *windows =
      wk_tensor_view(base, &(wk_geometry){WK_FLOAT32, 2, 0, {rows, columns}, {1, 1}});
  wk_context context = {.pool = wk_pool_start(threads)}, *outer = wk_context_swap(&context);
  if (index)
    WK_CALL("wick::scatter_", BOX(windows), wk_box_int(1), BOX(index), BOX(items),
            wk_box_text("sum"));
  else
    wk_tensor_copy(windows, items);
  wk_context_swap(outer);
  wk_pool_stop(context.pool);
  return base;
}

static void threads_do_not_race_for_a_place_that_elements_share(void **state) {
  wk_tensor *items = wk_test_random(WK_FLOAT32, WK_SHAPE(1024, 1024));
  wk_tensor *index = random_indices(0, 1023, WK_SHAPE(1024, 1024));
  for (int round = 0; round < 4; round++) {
    assert_close(written_to_windows(items, NULL, 3), written_to_windows(items, NULL, 1), 0);
    assert_close(written_to_windows(items, index, 3), written_to_windows(items, index, 1), 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(gather_reads_each_element_by_its_index),
      WK_TEST(whole_rows_are_read_by_indices_that_may_be_negative),
      WK_TEST(repeated_indices_meet_in_row_major_order),
      WK_TEST(whole_rows_accumulate),
      WK_TEST(a_tensor_may_be_scattered_into_itself),
      WK_TEST(a_bad_index_is_named),
      WK_TEST(indexing_survives_any_failed_allocation),
      WK_TEST(threads_do_not_race_for_a_place_that_elements_share),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
