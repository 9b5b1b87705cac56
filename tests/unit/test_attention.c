/* The attention kernel against its formula. */
#include "prims/attention.h"

#include <float.h>
#include <math.h>

#include "prims/copy.h"
#include "support.h"
#include "variants.h"

enum { MAX_KEYS = 300 };
#define SCALE 0.75

typedef struct shape {
  int64_t batch, heads, shared_heads, queries, keys, size, value_size;
} shape;

typedef struct problem {
  shape n;
  wk_tensor *query, *key, *value, *mask;
  bool causal;
} problem;

static problem random_problem(shape n) {
  return (problem){
      n, wk_test_random(WK_FLOAT32, WK_SHAPE(n.batch, n.heads, n.queries, n.size)),
      wk_test_random(WK_FLOAT32, WK_SHAPE(n.batch, n.shared_heads, n.keys, n.size)),
      wk_test_random(WK_FLOAT32, WK_SHAPE(n.batch, n.shared_heads, n.keys, n.value_size))};
}

static float *floats(wk_tensor *tensor) { return wk_tensor_address(tensor); }

/* Masks here broadcast only over leading dimensions. */
static double bias_at(const problem *p, int64_t row, int64_t key) {
  if (p->causal && key > row % p->n.queries) return -INFINITY;
  if (!p->mask) return 0;
  double value = wk_test_at(p->mask, (row * p->n.keys + key) % wk_tensor_numel(p->mask));
  return p->mask->geo.dtype == WK_BOOL ? log(value) : value;
}

static wk_tensor *reference(const problem *p) {
  shape n = p->n;
  wk_tensor *result =
      wk_tensor_empty(WK_FLOAT32, WK_SHAPE(n.batch, n.heads, n.queries, n.value_size));
  const float *query = floats(p->query), *key = floats(p->key), *value = floats(p->value);
  for (int64_t row = 0; row < n.batch * n.heads * n.queries; row++) {
    int64_t first = row / n.queries / (n.heads / n.shared_heads) * n.keys;
    double weights[MAX_KEYS], peak = -DBL_MAX, sum = 0;
    for (int64_t k = 0; k < n.keys; k++) {
      double dot = 0;
      for (int64_t c = 0; c < n.size; c++)
        dot += query[row * n.size + c] * key[(first + k) * n.size + c];
      peak = fmax(peak, weights[k] = dot * SCALE + bias_at(p, row, k));
    }
    for (int64_t k = 0; k < n.keys; k++) sum += weights[k] = exp(weights[k] - peak);
    for (int64_t c = 0; c < n.value_size; c++) {
      double total = 0;
      for (int64_t k = 0; k < n.keys; k++)
        total += weights[k] * value[(first + k) * n.value_size + c];
      floats(result)[row * n.value_size + c] = sum == 0 ? 0 : (float)(total / sum);
    }
  }
  return result;
}

/* With the heads side by side in each position, as a projection leaves them. */
static wk_box projected(wk_tensor *tensor) {
  return wk_box_tensor(wk_test_laid_out(tensor, WK_ORDER(0, 2, 1, 3), 1));
}

static wk_tensor *attend(const problem *p) {
  return WK_CALL_ON_POOLS("aten::scaled_dot_product_attention", projected(p->query),
                          projected(p->key), projected(p->value),
                          p->mask ? wk_box_tensor(p->mask) : WK_NONE, wk_box_float(0),
                          wk_box_bool(p->causal), wk_box_float(SCALE), wk_box_bool(true));
}

static void check(const problem *p) { assert_close(attend(p), reference(p), 3e-6); }

static const shape shapes[] = {
    {1, 1, 1, 1, 1, 1, 1},     {2, 6, 2, 1, 150, 64, 64}, {1, 2, 2, 3, 9, 19, 167},
    {1, 2, 1, 5, 128, 8, 7},   {2, 2, 2, 16, 16, 32, 32}, {1, 1, 1, 24, 129, 17, 9},
    {1, 3, 3, 49, 31, 16, 20}, {1, 1, 1, 401, 290, 4, 5},
};

static void check_shapes(void) {
  for (int s = 0; s < WK_COUNT(shapes); s++) {
    problem p = random_problem(shapes[s]);
    check(&p);
    p.causal = true;
    check(&p);
  }
}

static void plain_and_causal_attention_match_at_each_tile_edge(void **state) {
  wk_test_each_isa(check_shapes);
}

/* Each query sees a window of keys with a few holes, but every seventh sees none. */
static wk_tensor *window_mask(shape n, int64_t rows, wk_dtype dtype, double hidden) {
  wk_tensor *mask = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(rows, n.keys));
  for (int64_t q = 0; q < rows; q++) {
    for (int64_t k = 0; k < n.keys; k++) {
      int64_t distance = k - q / 2 - n.keys / 3;
      bool seen = q % 7 != 2 && distance >= 0 && distance <= n.keys / 2 && (q + k) % 53 != 52;
      floats(mask)[q * n.keys + k] = (float)(!seen ? hidden : dtype == WK_BOOL ? 1 : k % 40 == 39);
    }
  }
  return wk_tensor_cast(mask, dtype);
}

static void check_masks(wk_dtype dtype, double hidden) {
  for (int s = 0; s < WK_COUNT(shapes); s++) {
    problem p = random_problem(shapes[s]);
    p.mask = window_mask(p.n, p.n.queries, dtype, hidden);
    check(&p);
    p.mask = window_mask(p.n, 1, dtype, hidden);
    p.causal = s % 2 == 0;
    check(&p);
  }
}

static void check_bool_masks(void) { check_masks(WK_BOOL, 0); }
static void check_infinite_masks(void) { check_masks(WK_FLOAT32, -INFINITY); }
static void check_finite_masks(void) { check_masks(WK_FLOAT32, -FLT_MAX); }

static void a_query_that_sees_no_key_gets_zeros(void **state) {
  wk_test_each_isa(check_bool_masks);
  wk_test_each_isa(check_infinite_masks);
}

static void a_query_with_only_finitely_hidden_keys_averages_them(void **state) {
  wk_test_each_isa(check_finite_masks);
}

static void check_unread_cache(void) {
  enum { FILLED = 131, SIZE = 16 };
  for (int64_t queries = 1; queries <= 21; queries += 20) {
    problem p = random_problem((shape){1, 2, 1, queries, MAX_KEYS, SIZE, SIZE});
    p.mask = wk_tensor_empty(WK_FLOAT32, WK_SHAPE(MAX_KEYS));
    for (int k = 0; k < MAX_KEYS; k++) floats(p.mask)[k] = k < FILLED ? 0 : -FLT_MAX;
    wk_tensor *want = reference(&p);
    for (int i = FILLED * SIZE; i < MAX_KEYS * SIZE; i++)
      floats(p.key)[i] = floats(p.value)[i] = NAN;
    assert_close(attend(&p), want, 3e-6);
  }
}

static void the_unfilled_part_of_a_cache_is_never_read(void **state) {
  wk_test_each_isa(check_unread_cache);
}

static void check_narrow_dtypes(void) {
  for (int s = 0; s < WK_COUNT(shapes); s++) {
    wk_dtype dtype = s % 2 ? WK_BFLOAT16 : WK_FLOAT16;
    problem wide = random_problem(shapes[s]), narrow = wide;
    wk_tensor_copy(wide.query, narrow.query = wk_tensor_cast(wide.query, dtype));
    wk_tensor_copy(wide.key, narrow.key = wk_tensor_cast(wide.key, dtype));
    wk_tensor_copy(wide.value, narrow.value = wk_tensor_cast(wide.value, dtype));
    wide.mask = narrow.mask = window_mask(wide.n, 1, WK_BOOL, 0);
    assert_close(attend(&narrow), wk_tensor_cast(attend(&wide), dtype), 0);
  }
}

static void half_precision_is_float32_rounded_once(void **state) {
  wk_test_each_isa(check_narrow_dtypes);
}

static void check_nan(void) {
  for (int s = 1; s < 6; s++) {
    problem p = random_problem(shapes[s]);
    floats(p.query)[wk_tensor_numel(p.query) - 1] = NAN;
    check(&p);
    floats(p.key)[0] = NAN;
    check(&p);
  }
}

static void a_nan_reaches_the_queries_that_see_it(void **state) { wk_test_each_isa(check_nan); }

static void the_kernel_can_give_nan_as_a_plain_softmax_does(void **state) {
  for (int64_t queries = 1; queries <= 21; queries += 20) {
    problem p = random_problem((shape){1, 1, 1, queries, 5, 4, 4});
    wk_tensor *mask =
        wk_tensor_fill(wk_tensor_empty(WK_BOOL, WK_SHAPE(1, 1, queries, 5)), wk_box_bool(false));
    wk_tensor *output = wk_tensor_empty_like(p.query, WK_FLOAT32);
    wk_attention_params params = {.scale = 1, .nan_when_hidden = true};
    wk_launch(&wk_attention_kernel, &params, sizeof params, 1,
              WK_OPERANDS(output, p.query, p.key, p.value, mask));
    assert_close(output, wk_tensor_fill(p.query, wk_box_float(NAN)), 0);
  }
}

static void clashing_sizes_are_named(void **state) {
  problem p = random_problem((shape){1, 2, 2, 3, 5, 4, 6});
  wk_box query = wk_box_tensor(p.query), key = wk_box_tensor(p.key), value = wk_box_tensor(p.value);
  WK_CALL("aten::scaled_dot_product_attention", query, value, key);
  assert_failed_with("[1, 2, 3, 4], [1, 2, 5, 6] and [1, 2, 5, 4]");
  WK_CALL("aten::scaled_dot_product_attention", query, key, value, query);
  assert_failed_with("[1, 2, 3, 5]");
}

static void attend_to_itself(void *x) {
  wk_box box = wk_box_tensor(x);
  WK_CALL("aten::scaled_dot_product_attention", box, box, box, box);
}

static void a_failed_allocation_leaks_nothing(void **state) {
  wk_test_each_allocation_failure(attend_to_itself, wk_test_random(WK_FLOAT16, WK_SHAPE(2, 5, 5)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(plain_and_causal_attention_match_at_each_tile_edge),
      WK_TEST(a_query_that_sees_no_key_gets_zeros),
      WK_TEST(a_query_with_only_finitely_hidden_keys_averages_them),
      WK_TEST(the_unfilled_part_of_a_cache_is_never_read),
      WK_TEST(half_precision_is_float32_rounded_once),
      WK_TEST(a_nan_reaches_the_queries_that_see_it),
      WK_TEST(the_kernel_can_give_nan_as_a_plain_softmax_does),
      WK_TEST(clashing_sizes_are_named),
      WK_TEST(a_failed_allocation_leaks_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
