/* Each rank makes every rank's data, so it can compute alone what a collective must give. */
#include <wick/autograd.h>

#include "dist/collectives.h"
#include "prims/copy.h"
#include "ranks.h"

enum { MAX_RANKS = 4 };

static const wk_dtype dtypes[] = {WK_BOOL,    WK_UINT8,   WK_INT8,      WK_INT16,
                                  WK_INT32,   WK_INT64,   WK_FLOAT16,   WK_BFLOAT16,
                                  WK_FLOAT32, WK_FLOAT64, WK_COMPLEX64, WK_COMPLEX128};
/* Uneven, and one rank has nothing. */
static const int64_t uneven[MAX_RANKS] = {3, 0, 5, 1};

static void assert_same_bits(wk_tensor *got, wk_tensor *want) {
  want = wk_tensor_contiguous(want);
  assert_succeeded();
  assert_int_equal(got->geo.dtype, want->geo.dtype);
  assert_true(wk_geometry_same_sizes(&got->geo, &want->geo));
  assert_true(wk_geometry_is_contiguous(&got->geo));
  size_t bytes = (size_t)(wk_tensor_numel(got) * wk_dtype_size(got->geo.dtype));
  assert_true(bytes == 0 || !memcmp(wk_tensor_address(got), wk_tensor_address(want), bytes));
}

static wk_tensor *narrow(wk_tensor *tensor, int dim, const int64_t *sizes, int rank) {
  int64_t start = 0;
  for (int r = 0; r < rank; r++) start += sizes[r];
  return OP("aten::narrow", T(tensor), wk_box_int(dim), wk_box_int(start), wk_box_int(sizes[rank]));
}

static int64_t total(const int64_t *sizes) {
  int64_t sum = 0;
  for (int r = 0; r < world_size; r++) sum += sizes[r];
  return sum;
}

/* Returns the reduction, and gives this rank's term. */
static wk_tensor *reduce_alone(wk_group_op op, wk_dtype dtype, int rank, const int64_t *sizes,
                               wk_tensor **mine) {
  static const char *const names[] = {"aten::add.Tensor",        "aten::add.Tensor",
                                      "aten::mul.Tensor",        "aten::minimum",
                                      "aten::maximum",           "aten::bitwise_and.Tensor",
                                      "aten::bitwise_or.Tensor", "aten::bitwise_xor.Tensor"};
  wk_tensor *all = NULL;
  for (int r = 0; r < world_size; r++) {
    wk_tensor *term = wk_test_random(dtype, rank, sizes);
    if (r == world_rank) *mine = term;
    term = wk_tensor_cast(term, wk_dtype_widened(dtype));
    all = all ? OP(names[op], T(all), T(term)) : term;
  }
  if (op != WK_GROUP_AVG) return wk_tensor_cast(all, dtype);
  bool is_complex = wk_dtype_is_complex(dtype);
  wk_tensor *parts = is_complex ? OP("aten::view_as_real", T(all)) : all;
  parts = OP("aten::div.Tensor", T(parts), wk_box_int(world_size));
  return is_complex ? OP("aten::view_as_complex", T(parts)) : wk_tensor_cast(parts, dtype);
}

static bool takes(wk_group_op op, wk_dtype dtype) {
  if (op >= WK_GROUP_BAND) return wk_dtype_is_exact(dtype);
  if (op == WK_GROUP_AVG) return !wk_dtype_is_exact(dtype);
  return op == WK_GROUP_SUM || !wk_dtype_is_complex(dtype);
}

static void check_all_reduce(wk_group_op op, wk_dtype dtype, int rank, const int64_t *sizes) {
  wk_tensor *mine = NULL, *want = reduce_alone(op, dtype, rank, sizes, &mine);
  assert_same_bits(wk_group_all_reduce(world, mine, op), want);
}

static void all_reduce_gives_the_bits_of_a_sum_in_rank_order(void **state) {
  for (wk_group_op op = WK_GROUP_SUM; op <= WK_GROUP_BXOR; op++)
    for (int i = 0; i < WK_COUNT(dtypes); i++) {
      if (takes(op, dtypes[i])) {
        check_all_reduce(op, dtypes[i], WK_SHAPE(3, 173));
        continue;
      }
      assert_null(wk_group_all_reduce(world, wk_test_random(dtypes[i], WK_SHAPE(2)), op));
      assert_failed_with(wk_dtype_name(dtypes[i]));
    }
  check_all_reduce(WK_GROUP_SUM, WK_FLOAT32, 0, NULL);
  check_all_reduce(WK_GROUP_SUM, WK_FLOAT32, WK_SHAPE(0, 3));
  /* Long enough to be scattered, and then to take several pieces. */
  check_all_reduce(WK_GROUP_AVG, WK_BFLOAT16, WK_SHAPE(20011));
  check_all_reduce(WK_GROUP_SUM, WK_COMPLEX128, WK_SHAPE(70001));
}

static void check_the_other_collectives(wk_dtype dtype) {
  static const int64_t even[MAX_RANKS] = {2, 2, 2, 2};
  for (int dim = 0; dim < 3; dim++)
    for (int is_even = 0; is_even < 2; is_even++) {
      const int64_t *parts = is_even ? even : uneven, *given = is_even ? NULL : uneven;
      int64_t sizes[] = {4, 3, 7};
      sizes[dim] = total(parts);
      wk_tensor *mine = NULL, *whole = reduce_alone(WK_GROUP_SUM, dtype, 3, sizes, &mine);
      wk_tensor *own = narrow(whole, dim, parts, world_rank);
      assert_same_bits(wk_group_reduce_scatter(world, mine, WK_GROUP_SUM, dim, given), own);
      assert_same_bits(wk_group_all_gather(world, own, dim - 3, given), whole);
    }

  /* Rank r sends uneven[(r + 2 s) % 4] rows to rank s. */
  int64_t sent[MAX_RANKS][MAX_RANKS], received[MAX_RANKS];
  wk_box parts[MAX_RANKS];
  wk_tensor *all[MAX_RANKS];
  for (int r = 0; r < world_size; r++) {
    for (int s = 0; s < world_size; s++) sent[r][s] = uneven[(r + 2 * s) % MAX_RANKS];
    all[r] = wk_test_random(dtype, WK_SHAPE(total(sent[r]), 9));
    received[r] = sent[r][world_rank];
    parts[r] = T(narrow(all[r], 0, sent[r], world_rank));
  }
  assert_same_bits(wk_group_all_to_all(world, all[world_rank], sent[world_rank], received),
                   OP("aten::cat", wk_box_list(parts, world_size)));

  for (int r = 0; r < world_size; r++) {
    all[r] = wk_test_random(dtype, WK_SHAPE(2 * (int64_t)world_size, 11));
    parts[r] = T(narrow(all[r], 0, even, world_rank));
  }
  assert_same_bits(wk_group_all_to_all(world, all[world_rank], NULL, NULL),
                   OP("aten::cat", wk_box_list(parts, world_size)));
  assert_same_bits(wk_group_broadcast(world, all[world_rank], world_size - 1), all[world_size - 1]);
  assert_true(wk_group_barrier(world));
}

static void every_collective_takes_every_dtype_and_uneven_parts(void **state) {
  for (int i = 0; i < WK_COUNT(dtypes); i++) check_the_other_collectives(dtypes[i]);
}

static void transfers_longer_than_a_message_are_cut(void **state) {
  int64_t limit = world->message_limit;
  world->message_limit = 37; /* within elements, too */
  check_the_other_collectives(WK_FLOAT64);
  check_all_reduce(WK_GROUP_MAX, WK_FLOAT32, WK_SHAPE(100));
  world->message_limit = 10007;
  check_all_reduce(WK_GROUP_SUM, WK_FLOAT32, WK_SHAPE(30000));
  world->message_limit = limit;
}

static wk_tensor *linear_collective(int which, wk_tensor *x) {
  int64_t same[MAX_RANKS], own = uneven[world_rank];
  for (int r = 0; r < world_size; r++) same[r] = own;
  wk_tensor *rows = narrow(x, 0, &(int64_t){total(uneven)}, 0);
  switch (which) {
    case 0: return wk_group_all_reduce(world, x, WK_GROUP_SUM);
    case 1: return wk_group_all_reduce(world, x, WK_GROUP_AVG);
    case 2: return wk_group_all_gather(world, x, 1, NULL);
    case 3: return wk_group_all_gather(world, narrow(x, 1, &own, 0), 1, uneven);
    case 4: return wk_group_reduce_scatter(world, x, WK_GROUP_SUM, 1, NULL);
    case 5: return wk_group_reduce_scatter(world, rows, WK_GROUP_AVG, 0, uneven);
    case 6: return wk_group_all_to_all(world, x, NULL, NULL);
    case 7: return wk_group_all_to_all(world, rows, uneven, same);
    case 8: return wk_group_all_to_all(world, rows, uneven, NULL);
    case 9: return wk_group_broadcast(world, x, world_size - 1);
    default: return NULL;
  }
}

static wk_tensor *dot_over_ranks(wk_tensor *a, wk_tensor *b) {
  return wk_group_all_reduce(world, OP("aten::sum", WK_CALL("aten::mul.Tensor", T(a), T(b))),
                             WK_GROUP_SUM);
}

static wk_tensor *random_on_this_rank(const wk_geometry *geo) {
  wk_thread_seed((uint64_t)(world_rank + MAX_RANKS * wk_test_int(0, 1000)));
  return OP("aten::normal_", T(wk_tensor_empty(WK_FLOAT64, geo->rank, geo->sizes)));
}

/* For a linear f, the gradient g that a cotangent c gives has g . v = c . f(v) for any v. */
static void gradients_are_those_of_the_sum_of_the_ranks_losses(void **state) {
  const wk_geometry geo = {.rank = 2, .sizes = {12, 12}};
  wk_tensor *x = wk_autograd_leaf(random_on_this_rank(&geo)), *y;
  for (int which = 0; (y = linear_collective(which, x)); which++) {
    wk_tensor *c = random_on_this_rank(&y->geo), *v = random_on_this_rank(&geo);
    wk_tensor *g = wk_unbox_tensor(wk_autograd_gradients(T(y), T(x), T(c), 0));
    if (!g) g = OP("aten::zeros_like", T(v)); /* this rank gave no element */
    wk_tensor *want = dot_over_ranks(c, linear_collective(which, v));
    assert_close(dot_over_ranks(g, v), want, 1e-12);
  }
  assert_succeeded();
  wk_autograd_gradients(T(wk_group_all_reduce(world, x, WK_GROUP_MAX)), T(x), WK_NONE, 0);
  assert_failed_with("only sum and avg have a derivative");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(all_reduce_gives_the_bits_of_a_sum_in_rank_order),
      WK_TEST(every_collective_takes_every_dtype_and_uneven_parts),
      WK_TEST(transfers_longer_than_a_message_are_cut),
      WK_TEST(gradients_are_those_of_the_sum_of_the_ranks_losses),
  };
  return WK_RUN_ON_RANKS(tests);
}
