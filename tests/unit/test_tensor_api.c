/* The public tensor API and the typed operators, through the public headers alone. The names of
 * <wick/ops.h> overlap the library's internal ones, so this file does without support.h. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <wick/ops.h>
#include <wick/wick.h>

#include <cmocka.h>

#include "tensor/dlpack.h"

/* All the tests run on this allocator. Its blocks start past malloc's, so that a mix-up crashes. */
static struct {
  _Atomic long live, made;
  long failing; /* the value of `made` at which an allocation fails */
} heap = {.failing = -1};

static void *allocate(void *user, size_t bytes, size_t alignment) {
  void *block;
  if (user != &heap || heap.made++ == heap.failing || posix_memalign(&block, 64, 64 + bytes))
    return NULL;
  heap.live++;
  *(size_t *)block = bytes;
  return (char *)block + 64;
}

static void deallocate(void *user, void *block) {
  heap.live--;
  free((char *)block - 64);
}

static void *reallocate(void *user, void *block, size_t bytes) {
  size_t old_bytes = *(size_t *)((char *)block - 64);
  void *moved = allocate(user, bytes, 16);
  if (!moved) return NULL;
  memcpy(moved, block, bytes < old_bytes ? bytes : old_bytes);
  deallocate(user, block);
  return moved;
}

static const wk_allocator allocator = {sizeof allocator, allocate, reallocate, deallocate, &heap};

static int use_allocator(void **state) { return (int)wk_allocator_set(&allocator); }

static wk_scope test_scope;

static int begin(void **state) {
  test_scope = wk_scope_begin();
  return 0;
}

static int end(void **state) {
  wk_scope_end(test_scope, NULL);
  return (int)wk_error_take(NULL);
}

static void assert_error(wk_status status, const char *words) {
  const char *message;
  assert_int_equal(wk_error_take(&message), status);
  if (!strstr(message, words)) fail_msg("'%s' lacks '%s'", message, words);
}

#define FLOATS(...) WK_VALUES_OF(float, __VA_ARGS__), WK_LENGTH_OF(float, __VA_ARGS__)

static wk_tensor *vector(const float *values, int64_t count) {
  return wk_tensor_from_array(&(wk_array){(void *)values, WK_FLOAT32, 1, &count, NULL});
}

static void assert_holds(wk_tensor *tensor, const float *values, int count) {
  wk_array array = wk_tensor_array(wk_contiguous(tensor));
  if (wk_error_status()) fail_msg("%s", wk_error_message());
  assert_int_equal(wk_tensor_numel(tensor), count);
  assert_memory_equal(array.data, values, (size_t)count * sizeof *values);
}

static void count_call(void *user) { ++*(int *)user; }

static void short_and_full_names_reach_defaults_and_parameters(void **state) {
  wk_tensor *a = vector(FLOATS(1, 2)), *b = vector(FLOATS(10, 20));
  assert_holds(wk_add(wk_mul(a, b), a), FLOATS(11, 42));
  assert_holds(wk_add_Tensor(a, b, wk_box_int(2)), FLOATS(21, 42));
  assert_holds(wk_div_Tensor_mode(b, vector(FLOATS(3)), wk_box_text("floor")), FLOATS(3, 6));
  assert_holds(wk_einsum("i->", wk_box_list(WK_BOXES(wk_box_tensor(b)))), FLOATS(30));
  assert_holds(wk_ones(WK_INTS(2)), FLOATS(1, 1));
  assert_int_equal(wk_tensor_dtype(wk_to(a, WK_INT8)), WK_INT8);
  assert_int_equal(wk_size_int(a, 0), 2);
  assert_true(wk_equal(a, a) && !wk_equal(a, b));
  assert_true(wk_item(wk_sum(b)).real == 30);
  wk_box largest = wk_max_dim(b, 0, false);
  assert_int_equal(wk_box_count(largest), 2);
  assert_holds(wk_unbox_tensor(wk_box_at(largest, 0)), FLOATS(20));
  assert_ptr_equal(wk_add_(a, b), a);
  assert_holds(a, FLOATS(11, 22));
}

static void a_call_by_name_takes_keywords(void **state) {
  wk_box a = wk_box_tensor(vector(FLOATS(1, 2)));
  const char *keywords[] = {NULL, "alpha", "other"};
  wk_box sum =
      wk_operator_call_keywords("aten::add.Tensor", WK_BOXES(a, wk_box_int(3), a), keywords);
  assert_holds(sum.tensor, FLOATS(4, 8));
  wk_box upper = wk_operator_call("aten::upper", WK_BOXES(wk_box_text("wick")));
  assert_string_equal(wk_unbox_string(upper, NULL), "WICK");
  keywords[1] = "beta";
  wk_operator_call_keywords("aten::add.Tensor", WK_BOXES(a, a, a), keywords);
  assert_error(WK_ERR_ARGUMENT, "no parameter is named 'beta'");
  assert_false(wk_box_ok(wk_operator_call("aten::ad", &a, 1)));
  assert_error(WK_ERR_UNSUPPORTED, "unknown operator aten::ad");
}

static void the_first_error_stays_and_a_failed_bias_is_not_none(void **state) {
  wk_tensor *x = vector(FLOATS(1, 2)), *weight = wk_reshape(x, WK_INTS(1, 2));
  assert_holds(wk_linear_default(x, weight, WK_NONE), FLOATS(5));
  assert_null(wk_linear_default(x, weight, wk_box_tensor(NULL)));
  assert_error(WK_ERR_ARGUMENT, "argument 2 is NULL");

  wk_tensor *bias = wk_add(x, vector(FLOATS(1, 2, 3)));
  assert_null(wk_linear_default(x, weight, wk_box_tensor(bias)));
  assert_null(wk_zero_(x));
  assert_int_equal(wk_tensor_array(bias).rank, WK_NO_RANK);
  assert_error(WK_ERR_ARGUMENT, "aten::add.Tensor");
  assert_holds(x, FLOATS(1, 2));
}

static void wrong_arguments_are_named(void **state) {
  wk_tensor *x = vector(FLOATS(1, 2));
  assert_null(wk_tensor_empty((wk_dtype)99, WK_SHAPE(1)));
  assert_error(WK_ERR_ARGUMENT, "99 is not a dtype");
  assert_null(wk_tensor_from_array(&(wk_array){NULL, WK_FLOAT32, WK_SHAPE(2), NULL}));
  assert_error(WK_ERR_ARGUMENT, "data is NULL");
  assert_int_equal(wk_tensor_size(x, -1), 2);
  assert_int_equal(wk_tensor_size(x, 1), 0);
  assert_error(WK_ERR_ARGUMENT, "no dimension 1");
  assert_false(wk_box_ok(wk_box_at(WK_INTS(1, 2), 2)));
  assert_error(WK_ERR_ARGUMENT, "no item 2");
  assert_null(wk_unbox_string(WK_NONE, NULL));
  assert_error(WK_ERR_ARGUMENT, "not None");
  wk_box of_nothing[] = {wk_box_string(NULL, 1), wk_box_list(NULL, 1), wk_box_ints(1, NULL)};
  assert_false(wk_box_ok(of_nothing[0]) || wk_box_ok(of_nothing[1]) || wk_box_ok(of_nothing[2]));
  assert_error(WK_ERR_ARGUMENT, "are NULL");
  assert_false(wk_box_ok(wk_operator_call(NULL, NULL, 0)));
  assert_error(WK_ERR_ARGUMENT, "'name' is NULL");
  assert_int_equal(wk_allocator_set(NULL), WK_ERR_ARGUMENT);
}

static void wrapped_memory_is_shared_and_released_with_its_last_view(void **state) {
  float columns[] = {1, 2, 3, 4, 5, 6};
  wk_array array = {columns, WK_FLOAT32, WK_SHAPE(2, 3), (int64_t[]){1, 2}};
  int releases = 0;
  wk_scope scope = wk_scope_begin();
  wk_tensor *row = wk_retain(wk_select(wk_tensor_wrap(&array, count_call, &releases), 0, 1));
  wk_neg_(row);
  wk_scope_end(scope, NULL);
  assert_holds(wk_tensor_from_array(&array), FLOATS(1, 3, 5, -2, -4, -6));
  assert_int_equal(releases, 0);
  wk_release(row);
  assert_int_equal(releases, 1);

  array.strides = (int64_t[]){-1, 2};
  assert_null(wk_tensor_wrap(&array, count_call, &releases));
  assert_error(WK_ERR_ARGUMENT, "negative");
  assert_int_equal(releases, 2);
}

static void dlpack_shares_memory_in_every_dtype(void **state) {
  static const struct {
    wk_dtype dtype;
    int code, bits;
  } rows[] = {{WK_BOOL, 6, 8},     {WK_UINT8, 1, 8},      {WK_INT8, 0, 8},
              {WK_INT16, 0, 16},   {WK_INT32, 0, 32},     {WK_INT64, 0, 64},
              {WK_FLOAT16, 2, 16}, {WK_BFLOAT16, 4, 16},  {WK_FLOAT32, 2, 32},
              {WK_FLOAT64, 2, 64}, {WK_COMPLEX64, 5, 64}, {WK_COMPLEX128, 5, 128}};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    wk_scope scope = wk_scope_begin();
    wk_tensor *made = wk_t(wk_narrow(wk_tensor_empty(rows[i].dtype, WK_SHAPE(3, 5)), 0, 1, 2));
    void *data = wk_tensor_array(made).data;
    wk_dlpack *managed = wk_tensor_to_dlpack(made);
    wk_scope_end(scope, NULL);
    assert_true(managed->tensor.code == rows[i].code && managed->tensor.bits == rows[i].bits);
    wk_array back = wk_tensor_array(wk_tensor_from_dlpack(managed));
    assert_true(back.data == data && back.dtype == rows[i].dtype && back.rank == 2);
    assert_true(back.sizes[0] == 5 && back.strides[0] == 1 && back.strides[1] == 5);
  }
}

static void count_deletion(wk_dlpack *managed) { count_call(managed->manager); }

static void dlpack_respects_offsets_flags_versions_and_devices(void **state) {
  float values[] = {1, 2, 3};
  int deletions = 0;
  wk_dlpack good = {1,
                    3,
                    &deletions,
                    count_deletion,
                    WK_DLPACK_READ_ONLY,
                    {values, 1, 0, 1, 2, 32, 1, (int64_t[]){2}, NULL, sizeof(float)}};
  wk_scope scope = wk_scope_begin();
  wk_tensor *tensor = wk_tensor_from_dlpack(&good);
  assert_null(wk_neg_(tensor));
  assert_int_not_equal(wk_error_take(NULL), WK_OK);
  assert_holds(tensor, FLOATS(2, 3));
  wk_dlpack *again = wk_tensor_to_dlpack(tensor);
  assert_int_equal(again->flags, WK_DLPACK_READ_ONLY);
  wk_scope_end(scope, NULL);
  assert_int_equal(deletions, 0);
  again->deleter(again);
  assert_int_equal(deletions, 1);

  wk_dlpack bad[] = {good, good, good};
  const char *words[] = {"DLPack 2", "device type 2", "4 lanes"};
  bad[0].major = 2, bad[1].tensor.device_type = 2, bad[2].tensor.lanes = 4;
  for (int i = 0; i < 3; i++) {
    assert_null(wk_tensor_from_dlpack(&bad[i]));
    assert_error(WK_ERR_UNSUPPORTED, words[i]);
    assert_int_equal(deletions, 2 + i);
  }
}

static void a_seed_repeats_and_a_pool_changes_no_result(void **state) {
  wk_thread_seed(7);
  wk_tensor *first = wk_randn(WK_INTS(300, 300)), *alone = wk_mm(first, first);
  wk_pool *pool;
  assert_int_equal(wk_pool_new(2, &pool), WK_OK);
  assert_null(wk_thread_set_pool(pool));
  wk_thread_seed(7);
  wk_tensor *second = wk_randn(WK_INTS(300, 300));
  assert_true(wk_equal(wk_mm(second, second), alone));
  assert_false(wk_equal(wk_randn(WK_INTS(300, 300)), first));
  assert_ptr_equal(wk_thread_set_pool(NULL), pool);
  wk_pool_free(pool);
}

static void any_failed_allocation_is_reported_and_releases_everything(void **state) {
  float values[] = {1, 2};
  for (long nth = -1, failed = true; failed || nth == 0; nth++) {
    long live = heap.live;
    int releases = 0;
    /* The first round fails nothing, and fills the tables that are kept for good. */
    heap.failing = nth < 0 ? -1 : heap.made + nth;
    wk_scope scope = wk_scope_begin();
    wk_array array = {values, WK_FLOAT32, WK_SHAPE(2), NULL};
    wk_tensor *x =
        wk_tensor_from_dlpack(wk_tensor_to_dlpack(wk_tensor_wrap(&array, count_call, &releases)));
    wk_tensor *y = wk_add(x, wk_tensor_from_array(&array));
    failed = nth >= 0 && heap.made > heap.failing;
    heap.failing = -1;
    assert_int_equal(wk_error_take(NULL), failed ? WK_ERR_MEMORY : WK_OK);
    assert_true(failed == !y && (failed || nth != 0));
    wk_scope_end(scope, NULL);
    assert_true(releases == 1 && (nth < 0 || heap.live == live));
  }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(short_and_full_names_reach_defaults_and_parameters),
      TEST(a_call_by_name_takes_keywords),
      TEST(the_first_error_stays_and_a_failed_bias_is_not_none),
      TEST(wrong_arguments_are_named),
      TEST(wrapped_memory_is_shared_and_released_with_its_last_view),
      TEST(dlpack_shares_memory_in_every_dtype),
      TEST(dlpack_respects_offsets_flags_versions_and_devices),
      TEST(a_seed_repeats_and_a_pool_changes_no_result),
      TEST(any_failed_allocation_is_reported_and_releases_everything),
  };
  return cmocka_run_group_tests(tests, use_allocator, NULL);
}
