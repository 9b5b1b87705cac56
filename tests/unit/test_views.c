/* Views share storage, have PyTorch's geometry, and refuse arguments that would leave it. */
#include "support.h"

#define INT(value) wk_box_int(value)
#define INTS(...) wk_box_ints(WK_SHAPE(__VA_ARGS__))

static wk_box random_box(wk_dtype dtype, int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_test_random(dtype, rank, sizes));
}

static void assert_view(wk_box view, wk_box base, const char *sizes, const char *strides,
                        int64_t offset) {
  assert_succeeded();
  const wk_geometry *geo = &view.tensor->geo;
  assert_ptr_equal(view.tensor->storage, base.tensor->storage);
  assert_string_equal(wk_sizes_text(geo).text, sizes);
  assert_string_equal(wk_ints_text(geo->rank, geo->strides).text, strides);
  assert_int_equal(geo->offset, offset);
}

static void views_have_the_geometry_that_pytorch_gives(void **state) {
  (void)state;
  wk_box x = random_box(WK_FLOAT32, WK_SHAPE(2, 3, 4));
  assert_view(WK_CALL("aten::view", x, INTS(-1, 4)), x, "[6, 4]", "[4, 1]", 0);
  assert_view(WK_CALL("aten::permute", x, INTS(2, 0, -2)), x, "[4, 2, 3]", "[1, 12, 4]", 0);
  assert_view(WK_CALL("aten::select.int", x, INT(1), INT(-1)), x, "[2, 4]", "[12, 1]", 8);
  assert_view(WK_CALL("aten::slice.Tensor", x, INT(2), INT(-3), INT(INT64_MAX), INT(2)), x,
              "[2, 3, 2]", "[12, 4, 2]", 1);
  assert_view(WK_CALL("aten::unsqueeze", x, INT(1)), x, "[2, 1, 3, 4]", "[12, 12, 4, 1]", 0);
  assert_view(WK_CALL("aten::expand", x, INTS(5, -1, 3, 4)), x, "[5, 2, 3, 4]", "[0, 12, 4, 1]", 0);
  assert_view(WK_CALL("aten::unfold", x, INT(2), INT(2), INT(2)), x, "[2, 3, 2, 2]",
              "[12, 4, 2, 1]", 0);
  assert_view(WK_CALL("aten::diagonal", x, INT(-1), INT(1), INT(2)), x, "[2, 2]", "[12, 5]", 4);
  assert_view(WK_CALL("aten::view.dtype", x, INT(WK_INT64)), x, "[2, 3, 2]", "[6, 2, 1]", 0);
}

static void a_view_that_strides_cannot_express_is_a_copy(void **state) {
  (void)state;
  wk_box x = wk_box_tensor(wk_test_tensor(WK_INT32, WK_SHAPE(2, 2), WK_VALUES(1, 2, 3, 4)));
  wk_box flat = WK_CALL("aten::view", WK_CALL("aten::t", x), INTS(4));
  assert_close(flat.tensor, wk_test_tensor(WK_INT32, WK_SHAPE(4), WK_VALUES(1, 3, 2, 4)), 0);
}

static void in_place_views_change_their_argument(void **state) {
  (void)state;
  wk_box x = random_box(WK_FLOAT32, WK_SHAPE(2, 1, 4)), before = WK_CALL("aten::alias", x);
  assert_ptr_equal(WK_CALL("aten::t_", WK_CALL("aten::squeeze_", x)).tensor, x.tensor);
  assert_view(x, before, "[4, 2]", "[1, 4]", 0);
  assert_int_equal(before.tensor->geo.rank, 3);
}

static void resizing_keeps_what_the_storage_held(void **state) {
  (void)state;
  wk_box x = wk_box_tensor(wk_test_tensor(WK_INT64, WK_SHAPE(3), WK_VALUES(7, 8, 9)));
  WK_CALL("aten::resize_", x, INTS(1));
  WK_CALL("aten::resize_", x, INTS(2, 2));
  assert_close(x.tensor, wk_test_tensor(WK_INT64, WK_SHAPE(2, 2), WK_VALUES(7, 8, 9, 0)), 0);
}

static void extreme_arguments_give_small_views_or_errors(void **state) {
  (void)state;
  wk_box x = random_box(WK_FLOAT32, WK_SHAPE(3, 4));
  wk_box row = WK_CALL("aten::slice.Tensor", x, INT(0), INT(INT64_MIN), WK_NONE, INT(INT64_MAX));
  assert_close(row.tensor, WK_CALL("aten::slice.Tensor", x, INT(0), INT(0), INT(1)).tensor, 0);
  assert_int_equal(wk_tensor_numel(WK_CALL("aten::diagonal", x, INT(INT64_MIN)).tensor), 0);
  WK_CALL("aten::view", x, INTS(INT64_MAX, 2, -1));
  assert_failed_with("[3, 4]");
  WK_CALL("aten::select.int", x, INT(0), INT(3));
  assert_failed_with("index 3 is out of range for size 3");
  WK_CALL("aten::permute", x, INTS(0, 0));
  assert_failed_with("not a permutation");
  WK_CALL("aten::as_strided", x, INTS(2, 2), INTS(12, 1));
  assert_failed_with("as_strided");
  WK_CALL("aten::expand", x, INTS(INT64_MAX, 3, 4));
  assert_failed_with("expand");
}

static void an_element_that_is_read_is_marked_varying(void **state) {
  (void)state;
  wk_box x = wk_box_tensor(wk_test_tensor(WK_FLOAT64, WK_SHAPE(1), WK_VALUES(-2.5)));
  wk_box truncated = WK_CALL("aten::Int.Tensor", x);
  assert_true(truncated.kind == WK_BOX_INT && truncated.integer == -2 && truncated.varying);
  assert_false(WK_CALL("aten::numel", x).varying);
  WK_CALL("aten::item", random_box(WK_FLOAT32, WK_SHAPE(2)));
  assert_failed_with("expected one element");
}

static void lists_that_share_their_items_cannot_make_a_huge_tensor(void **state) {
  wk_box data = wk_box_int(1);
  for (int depth = 0; depth < WK_MAX_RANK; depth++)
    data = wk_box_list(WK_BOXES(data, data, data, data, data, data, data));
  WK_CALL("aten::tensor", data);
  assert_failed_with("have more than 16777216 items");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(views_have_the_geometry_that_pytorch_gives),
      WK_TEST(a_view_that_strides_cannot_express_is_a_copy),
      WK_TEST(in_place_views_change_their_argument),
      WK_TEST(resizing_keeps_what_the_storage_held),
      WK_TEST(extreme_arguments_give_small_views_or_errors),
      WK_TEST(an_element_that_is_read_is_marked_varying),
      WK_TEST(lists_that_share_their_items_cannot_make_a_huge_tensor),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
