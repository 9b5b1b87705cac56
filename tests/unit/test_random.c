/* The generator's stream, and the ranges of the distributions drawn from it. */
#include <math.h>

#include "support.h"

#include "dispatch/context.h"
#include "prims/generator.h"

#define T wk_box_tensor

/* The C++ standard requires this value of its mt19937. */
static void the_generator_is_the_mersenne_twister(void **state) {
  (void)state;
  wk_generator generator;
  wk_generator_seed(&generator, 5489);
  for (int i = 1; i < 10000; i++) wk_generator_next32(&generator);
  assert_int_equal(wk_generator_next32(&generator), 4123659995u);
}

static wk_tensor *seeded_normal(int64_t seed, int64_t count) {
  WK_CALL("aten::manual_seed", wk_box_int(seed));
  return wk_unbox_tensor(WK_CALL("aten::normal_", T(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(count))),
                                 wk_box_float(3), wk_box_float(2)));
}

static void a_seed_forgets_the_spare_normal(void **state) {
  (void)state;
  wk_tensor *first = seeded_normal(7, 3);
  assert_close(seeded_normal(7, 3), first, 0);
  assert_true(wk_test_at(seeded_normal(8, 3), 0) != wk_test_at(first, 0));
}

static void normal_samples_have_their_moments(void **state) {
  (void)state;
  enum { COUNT = 20005 };
  wk_tensor *x = seeded_normal(1, COUNT);
  double sum = 0, squares = 0;
  for (int i = 0; i < COUNT; i++) {
    sum += wk_test_at(x, i);
    squares += pow(wk_test_at(x, i) - 3, 2);
  }
  assert_true(fabs(sum / COUNT - 3) < 0.05 && fabs(squares / COUNT - 4) < 0.15);
}

static void rounding_never_reaches_the_open_end(void **state) {
  (void)state;
  WK_CALL("aten::manual_seed", wk_box_int(1));
  wk_tensor *x =
      wk_unbox_tensor(WK_CALL("aten::uniform_", T(wk_tensor_empty(WK_BFLOAT16, WK_SHAPE(5000)))));
  for (int i = 0; i < 5000; i++) assert_true(wk_test_at(x, i) >= 0 && wk_test_at(x, i) < 1);
}

static void a_permutation_has_each_index_once(void **state) {
  (void)state;
  wk_tensor *order = wk_unbox_tensor(WK_CALL("aten::randperm", wk_box_int(100)));
  int seen[100] = {0};
  for (int i = 0; i < 100; i++) assert_int_equal(seen[(int)wk_test_at(order, i)]++, 0);
}

enum { COINS = 100003 };

static wk_tensor *flip_coins(void) {
  wk_box like = T(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(COINS)));
  return wk_unbox_tensor(WK_CALL("wick::coin_flips", like, wk_box_float(0.25)));
}

/* Within five standard deviations. */
static bool is_as_likely_as(int count, double chance) {
  return fabs(count - chance * COINS) < 5 * sqrt(COINS * chance * (1 - chance));
}

static void coins_are_biased_as_asked_and_independent(void **state) {
  (void)state;
  WK_CALL("aten::manual_seed", wk_box_int(1));
  const bool *first = wk_tensor_address(flip_coins());
  const bool *second = wk_tensor_address(flip_coins());
  int heads = 0, with_next_flip = 0;
  for (int i = 0; i < COINS; i++) {
    heads += first[i];
    with_next_flip += first[i] && second[i];
  }
  assert_true(is_as_likely_as(heads, 0.25) && is_as_likely_as(with_next_flip, 0.0625));
  for (int lag = 1; lag < COINS / 2; lag *= 2) {
    int both = 0;
    for (int i = 0; i < COINS; i++) both += first[i] && first[(i + lag) % COINS];
    assert_true(is_as_likely_as(both, 0.0625));
  }
}

static void coins_do_not_depend_on_the_threads(void **state) {
  (void)state;
  WK_CALL("aten::manual_seed", wk_box_int(1));
  wk_tensor *alone = flip_coins();
  wk_context context = {.pool = wk_pool_start(3)}, *outer = wk_context_swap(&context);
  WK_CALL("aten::manual_seed", wk_box_int(1));
  wk_tensor *shared = flip_coins();
  wk_context_swap(outer);
  wk_pool_stop(context.pool);
  assert_close(shared, alone, 0);
}

static void impossible_ranges_are_refused(void **state) {
  (void)state;
  wk_box bytes = T(wk_tensor_empty(WK_UINT8, WK_SHAPE(2))),
         floats = T(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(2)));
  WK_CALL("aten::random_.from", bytes, wk_box_int(0), wk_box_int(257));
  assert_failed_with("uint8 cannot hold");
  WK_CALL("aten::random_.from", bytes, wk_box_int(3), wk_box_int(3));
  assert_failed_with("is empty");
  WK_CALL("aten::uniform_", floats, wk_box_float(1), wk_box_float(0));
  assert_failed_with("not a range");
  WK_CALL("aten::normal_", floats, wk_box_float(0), wk_box_float(NAN));
  assert_failed_with("std must be");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(the_generator_is_the_mersenne_twister),
      WK_TEST(a_seed_forgets_the_spare_normal),
      WK_TEST(normal_samples_have_their_moments),
      WK_TEST(rounding_never_reaches_the_open_end),
      WK_TEST(a_permutation_has_each_index_once),
      WK_TEST(impossible_ranges_are_refused),
      WK_TEST(coins_are_biased_as_asked_and_independent),
      WK_TEST(coins_do_not_depend_on_the_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
