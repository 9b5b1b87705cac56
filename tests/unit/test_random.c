/* The generator's stream, and the ranges of the distributions drawn from it. */
#include <math.h>

#include "support.h"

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
      WK_TEST(the_generator_is_the_mersenne_twister), WK_TEST(a_seed_forgets_the_spare_normal),
      WK_TEST(normal_samples_have_their_moments),     WK_TEST(rounding_never_reaches_the_open_end),
      WK_TEST(a_permutation_has_each_index_once),     WK_TEST(impossible_ranges_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
