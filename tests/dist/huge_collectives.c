/* Collectives on more than 2^31 elements, which need 10 GB on 2 ranks: `make test-huge`. */
#include "ranks.h"

static const int64_t huge = (INT64_C(1) << 31) + 1001;

/* The period divides no message or piece, so bytes that arrive in the wrong place show. */
static uint8_t pattern(int64_t position, int rank) { return (uint8_t)(position % 251 + rank); }

static wk_tensor *patterned(int64_t count) {
  wk_tensor *tensor = wk_tensor_empty(WK_UINT8, WK_SHAPE(count));
  assert_succeeded();
  uint8_t *data = wk_tensor_address(tensor);
  for (int64_t i = 0; i < count; i++) data[i] = i < 251 ? pattern(i, world_rank) : data[i - 251];
  return tensor;
}

/* From `first` on, the tensor has the start of that rank's pattern. */
static void assert_pattern(wk_tensor *tensor, int64_t first, int64_t count, int rank) {
  assert_succeeded();
  const uint8_t *data = (const uint8_t *)wk_tensor_address(tensor) + first;
  for (int64_t i = 0; i < wk_min(count, 251); i++) assert_int_equal(data[i], pattern(i, rank));
  assert_true(count <= 251 || memcmp(data, data + 251, (size_t)(count - 251)) == 0);
}

static void all_reduce(void **state) {
  assert_pattern(wk_group_all_reduce(world, patterned(huge), WK_GROUP_MAX), 0, huge, 1);
}

static void reduce_scatter(void **state) {
  const int64_t sizes[] = {huge - huge % 251, huge % 251};
  wk_tensor *part = wk_group_reduce_scatter(world, patterned(huge), WK_GROUP_MAX, 0, sizes);
  assert_pattern(part, 0, sizes[world_rank], 1);
}

static void all_gather(void **state) {
  const int64_t sizes[] = {huge, 500};
  wk_tensor *all = wk_group_all_gather(world, patterned(sizes[world_rank]), 0, sizes);
  assert_pattern(all, 0, huge, 0);
  assert_pattern(all, huge, 500, 1);
}

static void all_to_all(void **state) {
  const int64_t sizes[][2] = {{0, huge}, {huge, 0}};
  wk_tensor *swapped =
      wk_group_all_to_all(world, patterned(huge), sizes[world_rank], sizes[world_rank]);
  assert_pattern(swapped, 0, huge, 1 - world_rank);
}

static void broadcast(void **state) {
  assert_pattern(wk_group_broadcast(world, patterned(huge), 1), 0, huge, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(all_reduce), WK_TEST(reduce_scatter),
                                     WK_TEST(all_gather), WK_TEST(all_to_all), WK_TEST(broadcast)};
  return WK_RUN_ON_RANKS(tests);
}
