#include "support.h"
#include "tensor/number.h"
#include "tensor/tree.h"
#include "tensor/walk.h"

static wk_box vector_of(wk_dtype dtype) {
  return wk_box_tensor(wk_tensor_empty(dtype, WK_SHAPE(2)));
}
static wk_box zero_dim(wk_dtype dtype) { return wk_box_tensor(wk_tensor_empty(dtype, 0, NULL)); }

static void promotion_is_pytorchs(void **state) {
  const struct {
    wk_box a, b;
    wk_dtype want;
  } cases[] = {
      {vector_of(WK_UINT8), vector_of(WK_INT8), WK_INT16},
      {vector_of(WK_FLOAT16), vector_of(WK_BFLOAT16), WK_FLOAT32},
      {vector_of(WK_INT64), vector_of(WK_FLOAT16), WK_FLOAT16},
      {vector_of(WK_FLOAT64), vector_of(WK_COMPLEX64), WK_COMPLEX128},
      {vector_of(WK_INT32), zero_dim(WK_INT64), WK_INT32},
      {vector_of(WK_INT32), zero_dim(WK_FLOAT64), WK_FLOAT64},
      {vector_of(WK_FLOAT32), zero_dim(WK_COMPLEX128), WK_COMPLEX64},
      {vector_of(WK_BOOL), wk_box_int(1), WK_INT64},
      {vector_of(WK_INT8), wk_box_float(1), WK_FLOAT32},
      {vector_of(WK_FLOAT16), wk_box_tensor(wk_number_wrap(wk_box_float(1))), WK_FLOAT16},
      {zero_dim(WK_INT16), wk_box_int(1), WK_INT16},
      {zero_dim(WK_FLOAT64), wk_box_complex(0, 1), WK_COMPLEX128},
  };
  for (int i = 0; i < WK_COUNT(cases); i++) {
    assert_int_equal(wk_result_type(WK_BOXES(cases[i].a, cases[i].b)), cases[i].want);
    assert_int_equal(wk_result_type(WK_BOXES(cases[i].b, cases[i].a)), cases[i].want);
  }
}

static void impossible_tensors_are_refused(void **state) {
  assert_null(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(2, -1)));
  assert_failed_with("negative in [2, -1]");
  assert_null(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(1LL << 40, 1LL << 40)));
  assert_failed_with("too large");
  wk_tensor *base = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(6));
  assert_null(wk_tensor_view(base, &(wk_geometry){WK_FLOAT32, 2, 1, {2, 3}, {3, 1}}));
  assert_failed_with("need 28 bytes, but the storage has 24");
  assert_null(wk_tensor_view(base, &(wk_geometry){WK_FLOAT32, 1, 0, {3}, {INT64_MAX}}));
  assert_failed_with("too large");
}

static void a_fake_tensor_has_64_bit_sizes_and_no_data(void **state) {
  wk_fake_mode_set(true);
  wk_tensor *fake = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(1LL << 33, 1 << 12));
  wk_fake_mode_set(false);
  assert_true(wk_tensor_is_fake(fake) && !fake->storage->data);
  assert_int_equal(wk_tensor_numel(fake), 1LL << 45);
}

/* Over storage that holds its own positions. */
static wk_tensor *random_view(void) {
  wk_geometry geo = {WK_FLOAT64, (int)wk_test_int(0, 4)};
  int order[WK_MAX_RANK] = {0};
  for (int d = 0; d < geo.rank; d++) {
    int64_t other = wk_test_int(0, 2) ? d : wk_test_int(0, d);
    order[d] = order[other];
    order[other] = d;
    geo.sizes[d] = wk_test_int(1, 4);
  }
  wk_geometry_lay_out(&geo, order);
  wk_tensor *base = wk_tensor_empty_strided(&geo);
  for (int64_t i = 0; i < wk_tensor_numel(base); i++)
    ((double *)base->storage->data)[i] = (double)i;
  int64_t cut = wk_test_int(0, 5);
  if (cut < geo.rank) geo.sizes[cut] = wk_test_int(1, geo.sizes[cut]);
  return wk_tensor_view(base, &geo);
}

static void a_reshape_keeps_the_order_of_elements(void **state) {
  int reshaped = 0;
  for (int trial = 0; trial < 2000; trial++) {
    wk_tensor *x = random_view();
    int64_t sizes[3] = {1, 1, wk_tensor_numel(x)};
    for (int d = 0; d < 2; d++) {
      int64_t factor = wk_test_int(1, 4);
      if (sizes[2] % factor == 0) sizes[2] /= sizes[d] = factor;
    }
    wk_geometry geo = x->geo;
    if (!wk_geometry_reshape(&geo, 3, sizes)) {
      assert_false(wk_geometry_is_contiguous(&x->geo));
      continue;
    }
    reshaped++;
    wk_tensor *y = wk_tensor_view(x, &geo);
    for (int64_t i = 0; i < wk_tensor_numel(x); i++)
      assert_true(wk_test_at(x, i) == wk_test_at(y, i));
  }
  assert_in_range(reshaped, 1000, 1999);
}

static void a_walk_meets_elements_in_order_from_any_start(void **state) {
  for (int trial = 0; trial < 500; trial++) {
    wk_tensor *x = random_view();
    wk_walk walk;
    wk_cursor cursor;
    wk_walk_init(&walk, &x->geo, 1, 0, WK_WALK_ROW_MAJOR);
    int64_t at = wk_test_int(0, walk.numel - 1), step;
    for (wk_cursor_seek(&cursor, &walk, at); at < walk.numel; at += step) {
      assert_true((double)cursor.offset[0] == sizeof(double) * wk_test_at(x, at));
      step = wk_test_int(1, wk_cursor_row_left(&cursor, &walk));
      wk_cursor_advance(&cursor, &walk, step);
    }
  }
}

static wk_box sample_tree(void) {
  wk_box dict = wk_box_dict();
  wk_dict_set(dict.dict, wk_box_string("b", 1), wk_box_tuple(WK_BOXES(wk_box_int(2))));
  wk_dict_set(dict.dict, wk_box_string("a", 1), WK_NONE);
  return wk_box_list(WK_BOXES(wk_box_int(1), dict, wk_box_list(NULL, 0)));
}

static wk_box negate(void *context, wk_box leaf) {
  return leaf.kind == WK_BOX_INT ? wk_box_int(-leaf.integer) : leaf;
}

static void assert_prints_as(wk_box value, const char *want) {
  wk_text text = {0};
  wk_box_print(&text, value);
  assert_string_equal(text.data, want);
  wk_text_free(&text);
}

static void trees_flatten_unflatten_and_map(void **state) {
  wk_box tree = sample_tree(), leaves = wk_tree_flatten(tree);
  assert_prints_as(leaves, "[1, 2, None]");
  assert_prints_as(wk_tree_map(tree, negate, NULL), "[-1, {'b': (-2,), 'a': None}, []]");
  assert_true(wk_box_same(wk_tree_unflatten(tree, leaves.list->at, 3), tree));
  assert_false(wk_box_ok(wk_tree_unflatten(tree, leaves.list->at, 2)));
  assert_failed_with("3 leaves was given 2");
}

static void map_a_tree(void *context) { wk_tree_flatten(wk_tree_map(sample_tree(), negate, NULL)); }

static void trees_survive_any_failed_allocation(void **state) {
  wk_test_each_allocation_failure(map_a_tree, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(promotion_is_pytorchs),
      WK_TEST(impossible_tensors_are_refused),
      WK_TEST(a_fake_tensor_has_64_bit_sizes_and_no_data),
      WK_TEST(a_reshape_keeps_the_order_of_elements),
      WK_TEST(a_walk_meets_elements_in_order_from_any_start),
      WK_TEST(trees_flatten_unflatten_and_map),
      WK_TEST(trees_survive_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
