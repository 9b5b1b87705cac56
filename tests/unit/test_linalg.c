/* The LAPACK primitives' guards. tests/parity/test_linalg.py compares their results. */
#include "support.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <wick/types.h>

static wk_box matrix(const double *values) {
  return wk_box_tensor(wk_test_tensor(WK_FLOAT64, WK_SHAPE(2, 2), values));
}

static wk_box pivots(double first, double second) {
  return wk_box_tensor(wk_test_tensor(WK_INT32, WK_SHAPE(2), WK_VALUES(first, second)));
}

static wk_box random_box(int rank, const int64_t *sizes) {
  return wk_box_tensor(wk_test_random(WK_FLOAT64, rank, sizes));
}

/* This runs first, since a LAPACK that has been opened stays open. */
static void a_missing_lapack_is_an_error_until_one_is_found(void **state) {
  wk_box a = matrix(WK_VALUES(2, 0, 0, 4));
  setenv("WICK_LAPACK", "/nowhere/liblapack.so", 1);
  WK_CALL("aten::linalg_inv", a);
  assert_failed_with("cannot open the LAPACK that WICK_LAPACK names: /nowhere/liblapack.so");
  setenv("WICK_LAPACK", "libm.so.6", 1);
  WK_CALL("aten::linalg_inv", a);
  assert_failed_with("libm.so.6 is not a whole LAPACK: it lacks sgetrf_");
  unsetenv("WICK_LAPACK");
  wk_box inverse = WK_CALL("aten::linalg_inv", a);
  assert_succeeded();
  assert_close(inverse.tensor, matrix(WK_VALUES(0.5, 0, 0, 0.25)).tensor, 0);
}

static void pivots_that_lead_outside_the_matrix_are_refused(void **state) {
  wk_box a = matrix(WK_VALUES(2, 1, 1, 4));
  WK_CALL("wick::getrs", a, a, pivots(1, 3), wk_box_bool(false));
  assert_failed_with("the pivot 3 is not a row from 1 to 2");
  WK_CALL("wick::laswp", a, pivots(-1, 2));
  assert_failed_with("the pivot -1 is not a row");
  WK_CALL("wick::sytrs", a, a, pivots(1, -2));
  assert_failed_with("not one of a pair");
  WK_CALL("wick::sytrs", a, a, pivots(-3, -3));
  assert_failed_with("the pivot -3 is not a row");
}

static void sizes_that_lapack_would_complain_of_are_refused(void **state) {
  wk_box wide = random_box(WK_SHAPE(2, 3)), tau = random_box(WK_SHAPE(2));
  WK_CALL("wick::potrf", wide, wk_box_bool(false));
  assert_failed_with("dimension -1 of sizes [2, 3] must be 2");
  WK_CALL("wick::orgqr", wide, tau);
  assert_failed_with("the size n, 3, must not exceed m, 2");
  WK_CALL("wick::getrf", tau);
  assert_failed_with("at least 2 dimensions");
  WK_CALL("wick::getrs", wide, matrix(WK_VALUES(1, 0, 0, 1)), tau, wk_box_bool(false));
  assert_failed_with("expected int32, not float64");

  wk_fake_mode_set(true);
  WK_CALL("wick::gesdd_full", wk_box_tensor(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(30000, 30000))));
  wk_fake_mode_set(false);
  assert_failed_with("too large for LAPACK's 32-bit integers");
}

static void non_finite_values_reach_no_iteration(void **state) {
  const char *const routines[] = {"wick::gesdd_values", "wick::gesdd_full", "wick::geev_vectors"};
  for (int i = 0; i < WK_COUNT(routines); i++) {
    const wk_op *op = wk_op_find(routines[i]);
    wk_op_call(op, WK_BOXES(matrix(WK_VALUES(INFINITY, 1, NAN, 1))));
    assert_failed_with("non-finite");
    wk_box results = wk_op_call(op, WK_BOXES(matrix(WK_VALUES(1, 1, -INFINITY, 1))));
    assert_succeeded();
    assert_true(isnan(wk_test_at(results.list->at[1].tensor, 1)));
  }
}

static void solve(void *system) {
  const wk_box *boxes = system;
  WK_CALL("wick::trsm", boxes[0], boxes[1], wk_box_bool(true), wk_box_bool(false));
  WK_CALL("wick::gesdd_reduced", boxes[0]);
}

static void any_allocation_may_fail(void **state) {
  wk_box system[] = {random_box(WK_SHAPE(2, 40, 30)), random_box(WK_SHAPE(40, 40))};
  solve(system);
  wk_test_each_allocation_failure(solve, system);
}

/* An allocator under which each tensor and each scratch area ends at a page that cannot be read. */
static struct fenced_block {
  char *data, *start;
  size_t length;
} fenced[256];

static void *allocate_fenced(void *unused, size_t bytes, size_t alignment) {
  struct fenced_block *block = fenced;
  while (block < fenced + WK_COUNT(fenced) && block->data) block++;
  if (alignment < WK_CACHE_LINE) return malloc(bytes);
  if (block == fenced + WK_COUNT(fenced)) return aligned_alloc(alignment, wk_align(bytes));
  size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
  block->length = usable + page;
  block->start = mmap(NULL, block->length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block->start == MAP_FAILED || mprotect(block->start, usable, PROT_READ | PROT_WRITE))
    return NULL;
  return block->data = block->start + usable - wk_align(bytes);
}

static void *reallocate_plain(void *unused, void *block, size_t bytes) {
  return realloc(block, bytes);
}

static void deallocate_fenced(void *unused, void *data) {
  for (int i = 0; i < WK_COUNT(fenced); i++) {
    if (fenced[i].data != data) continue;
    munmap(fenced[i].start, fenced[i].length);
    fenced[i].data = NULL;
    return;
  }
  free(data);
}

static void a_blas_that_reads_too_far_stays_in_our_memory(void **state) {
  const wk_dtype dtypes[] = {WK_COMPLEX64, WK_COMPLEX128};
  for (int i = 0; i < 24; i++) {
    wk_scope scope = wk_scope_begin();
    int64_t rows = wk_test_int(2, 70), columns = wk_test_int(2, 70);
    wk_box a = wk_box_tensor(wk_test_random(dtypes[i % 2], WK_SHAPE(rows, columns)));
    wk_box factors = WK_CALL("wick::gesdd_reduced", a);
    wk_box scaled = WK_CALL("aten::mul.Tensor", wk_box_at(factors, 2), wk_box_at(factors, 1));
    wk_box error = WK_CALL("aten::dist", WK_CALL("aten::mm", scaled, wk_box_at(factors, 3)), a);
    assert_succeeded();
    assert_true(wk_test_at(error.tensor, 0) < 1e-3);
    wk_scope_end(scope, NULL);
  }
}

int main(void) {
  wk_allocator allocator = {sizeof allocator, allocate_fenced, reallocate_plain, deallocate_fenced};
  if (wk_allocator_set(&allocator)) return 1;
  const struct CMUnitTest tests[] = {
      WK_TEST(a_missing_lapack_is_an_error_until_one_is_found),
      WK_TEST(pivots_that_lead_outside_the_matrix_are_refused),
      WK_TEST(sizes_that_lapack_would_complain_of_are_refused),
      WK_TEST(non_finite_values_reach_no_iteration),
      WK_TEST(any_allocation_may_fail),
      WK_TEST(a_blas_that_reads_too_far_stays_in_our_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
