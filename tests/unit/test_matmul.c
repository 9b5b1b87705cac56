/* wk_matmul_kernel, driven as a plan drives it, against plain loops; and the primitive above it. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "kernels/gemm.h"
#include "prims/epilogue.h"
#include "tensor/number.h"

enum {
  PACKED = 1 << 0,
  BIAS = 1 << 1,
  RESIDUAL = 1 << 2,
  COLUMN_MAJOR_INPUT = 1 << 3,
  COLUMN_MAJOR_WEIGHT = 1 << 4,
  COLUMN_MAJOR_OUTPUT = 1 << 5,
  PADDED = 1 << 6, /* gaps between the lines of every matrix */
  EVERY_OPTION = (1 << 7) - 1
};

typedef struct problem {
  wk_dtype weight_dtype;
  int64_t batch, rows, depth, columns;
  unsigned options;
  wk_activation activation;
} problem;

static wk_tensor *random_matrices(const problem *p, wk_dtype dtype, int64_t rows, int64_t columns,
                                  unsigned column_major) {
  bool by_column = p->options & column_major;
  int64_t lines = by_column ? columns : rows,
          pitch = (by_column ? rows : columns) + (p->options & PADDED ? 3 : 0);
  wk_geometry geo = {dtype,
                     3,
                     0,
                     {p->batch, rows, columns},
                     {lines * pitch, by_column ? 1 : pitch, by_column ? pitch : 1}};
  return wk_tensor_view(wk_test_random(dtype, WK_SHAPE(p->batch, lines, pitch)), &geo);
}

static void make_operands(const problem *p, wk_tensor *operands[WK_PRODUCT_OPERANDS]) {
  wk_dtype dtype = wk_dtype_widened(p->weight_dtype);
  operands[WK_PRODUCT_OUTPUT] = random_matrices(p, dtype, p->rows, p->columns, COLUMN_MAJOR_OUTPUT);
  operands[WK_PRODUCT_INPUT] = random_matrices(p, dtype, p->rows, p->depth, COLUMN_MAJOR_INPUT);
  operands[WK_PRODUCT_WEIGHT] =
      random_matrices(p, p->weight_dtype, p->depth, p->columns, COLUMN_MAJOR_WEIGHT);
  operands[WK_PRODUCT_BIAS] =
      p->options & BIAS ? wk_test_random(dtype, WK_SHAPE(p->columns)) : NULL;
  operands[WK_PRODUCT_RESIDUAL] =
      p->options & RESIDUAL ? random_matrices(p, dtype, p->rows, p->columns, COLUMN_MAJOR_OUTPUT)
                            : NULL;
  assert_succeeded();
}

static void *scratch_memory(size_t bytes) {
  return wk_tensor_address(wk_test_random(WK_UINT8, WK_SHAPE((int64_t)bytes)));
}

/* False if the kernel does not accept the operands. */
static bool run_kernel(const problem *p, wk_tensor *const operands[], wk_pool *pool) {
  const wk_kernel *kernel = &wk_matmul_kernel;
  wk_geometry geo[WK_PRODUCT_OPERANDS];
  void *data[WK_PRODUCT_OPERANDS];
  for (int i = 0; i < WK_PRODUCT_OPERANDS; i++) {
    geo[i] = operands[i] ? operands[i]->geo : (wk_geometry){.rank = WK_ABSENT};
    data[i] = operands[i] ? wk_tensor_address(operands[i]) : NULL;
  }
  wk_call call = {kernel,
                  1,
                  WK_PRODUCT_OPERANDS,
                  geo,
                  &p->activation,
                  sizeof p->activation,
                  .threads = wk_pool_threads(pool)};
  if (!kernel->accepts(&call)) return false;

  uint64_t format;
  size_t packed_bytes =
      p->options & PACKED ? kernel->packed_size(&call, WK_PRODUCT_WEIGHT, &format) : 0;
  if (packed_bytes > 0) {
    void *packed = scratch_memory(packed_bytes);
    kernel->pack(&call, WK_PRODUCT_WEIGHT, data[WK_PRODUCT_WEIGHT], packed, pool);
    data[WK_PRODUCT_WEIGHT] = packed;
    call.packed = 1 << WK_PRODUCT_WEIGHT;
  }
  wk_scratch_needs needs = {0};
  call.state = wk_alloc(1, kernel->state_size);
  kernel->prepare(&call, &needs);
  wk_context context = {.pool = pool};
  size_t stride = wk_align(needs.per_thread);
  wk_frame frame = {data, &context, scratch_memory(needs.shared),
                    scratch_memory(stride * (size_t)call.threads), stride};
  assert_true(kernel->run(&call, &frame));
  wk_free(call.state);
  return true;
}

static const double *values_of(wk_tensor *tensor) {
  int64_t count = wk_tensor_numel(tensor);
  double *values = wk_tensor_address(wk_tensor_host(WK_FLOAT64, WK_SHAPE(count)));
  for (int64_t i = 0; i < count; i++) values[i] = wk_test_at(tensor, i);
  return values;
}

static double activated(const wk_activation *activation, double x) {
  if (activation->kind == WK_ACTIVATION_CLAMP)
    return fmin(fmax(x, activation->low), activation->high);
  return activation->kind == WK_ACTIVATION_TANH ? tanh(x) : x;
}

static void check_output(const problem *p, wk_tensor *const operands[]) {
  const double *input = values_of(operands[WK_PRODUCT_INPUT]),
               *weight = values_of(operands[WK_PRODUCT_WEIGHT]);
  wk_tensor *output = operands[WK_PRODUCT_OUTPUT];
  double epsilon = output->geo.dtype == WK_FLOAT32 ? 0x1p-23 : 0x1p-52;
  for (int64_t i = 0; i < wk_tensor_numel(output); i++) {
    int64_t column = i % p->columns, row = i / p->columns, matrix = row / p->rows;
    double sum = 0;
    for (int64_t k = 0; k < p->depth; k++)
      sum += input[row * p->depth + k] * weight[(matrix * p->depth + k) * p->columns + column];
    if (p->options & BIAS) sum += wk_test_at(operands[WK_PRODUCT_BIAS], column);
    if (p->options & RESIDUAL) sum += wk_test_at(operands[WK_PRODUCT_RESIDUAL], i);
    double got = wk_test_at(output, i), want = activated(&p->activation, sum);
    if (!(fabs(got - want) <= epsilon * (double)(p->depth + 4)))
      fail_msg("%s %dx%dx%d with options %#x: element %d is %g, not %g",
               wk_dtype_name(p->weight_dtype), (int)p->rows, (int)p->depth, (int)p->columns,
               p->options, (int)i, got, want);
  }
}

static void check_problem(problem p) {
  wk_scope scope = wk_scope_begin();
  wk_tensor *operands[WK_PRODUCT_OPERANDS];
  make_operands(&p, operands);
  assert_true(run_kernel(&p, operands, NULL));
  check_output(&p, operands);
  wk_scope_end(scope, NULL);
}

static unsigned random_options(wk_dtype dtype) {
  unsigned options = (unsigned)wk_test_int(0, EVERY_OPTION);
  return wk_dtype_widened(dtype) == dtype ? options : options & ~(unsigned)COLUMN_MAJOR_OUTPUT;
}

static void check_tile_edges(void) {
  static const wk_dtype dtypes[] = {WK_FLOAT32, WK_FLOAT16, WK_BFLOAT16, WK_FLOAT64, WK_INT64};
  int64_t width = wk_gemm_kernels()->f32.panel_width;
  const int64_t columns[] = {1,         3,     width / 2, width / 2 + 1,
                             width - 1, width, width + 1, 2 * width + 3};
  for (int d = 0; d < WK_COUNT(dtypes); d++)
    for (int64_t rows = 1; rows <= 2 * WK_GEMM_TILE_ROWS + 1; rows++)
      for (int c = 0; c < WK_COUNT(columns); c++) {
        int64_t depth = wk_test_int(0, 35);
        check_problem((problem){dtypes[d], 1, rows, depth, columns[c], random_options(dtypes[d])});
      }
}

static void products_are_right_round_every_tile_edge(void **state) {
  wk_test_each_isa(check_tile_edges);
}

static void check_options(void) {
  static const wk_activation activations[] = {
      {WK_ACTIVATION_NONE}, {WK_ACTIVATION_CLAMP, -0.5f, 1}, {WK_ACTIVATION_TANH}};
  for (unsigned options = 0; options <= EVERY_OPTION; options++)
    check_problem((problem){WK_FLOAT32, 2, 19, 17, 21, options, activations[options % 3]});
}

static void every_layout_takes_every_epilogue(void **state) { wk_test_each_isa(check_options); }

static void check_blocks(void) {
  wk_activation clamp = {WK_ACTIVATION_CLAMP, -3, 5}, squash = {WK_ACTIVATION_TANH};
  unsigned epilogue = BIAS | RESIDUAL;
  check_problem((problem){WK_FLOAT32, 1, 7, 2100, 70, PACKED | epilogue, clamp});
  check_problem((problem){WK_FLOAT32, 1, 7, 1025, 130, epilogue, squash});
  check_problem((problem){WK_FLOAT32, 1, 1, 8300, 17, PACKED | epilogue, clamp});
  check_problem((problem){WK_FLOAT32, 1, 263, 1024, 9, COLUMN_MAJOR_INPUT | epilogue, clamp});
  check_problem((problem){WK_FLOAT32, 1, 20, 1100, 9, COLUMN_MAJOR_OUTPUT | epilogue, clamp});
  check_problem((problem){WK_BFLOAT16, 1, 8, 1100, 33, PACKED | COLUMN_MAJOR_WEIGHT});
}

static void the_epilogue_applies_once_across_cache_blocks(void **state) {
  wk_test_each_isa(check_blocks);
}

static void an_empty_sum_leaves_the_epilogue(void **state) {
  for (unsigned options = 0; options <= EVERY_OPTION; options++)
    check_problem((problem){WK_FLOAT32, 2, 7, 0, 18, options});
}

static void gaps_between_output_rows_are_not_written(void **state) {
  problem p = {WK_FLOAT32, 1, 7, 5, 21, PADDED};
  wk_tensor *operands[WK_PRODUCT_OPERANDS];
  make_operands(&p, operands);
  float *output = wk_tensor_address(operands[WK_PRODUCT_OUTPUT]);
  int64_t pitch = operands[WK_PRODUCT_OUTPUT]->geo.strides[1];
  for (int64_t i = 0; i < p.rows * pitch; i++) output[i] = NAN;
  assert_true(run_kernel(&p, operands, NULL));
  for (int64_t i = 0; i < p.rows * pitch; i++)
    assert_int_equal(isnan(output[i]) != 0, i % pitch >= p.columns);
}

static void results_do_not_depend_on_the_threads(void **state) {
  static const problem problems[] = {
      {WK_FLOAT32, 1, 1, 700, 500, PACKED | BIAS},
      {WK_FLOAT32, 1, 16, 1100, 100, PACKED | RESIDUAL},
      {WK_FLOAT32, 1, 150, 1100, 70, PACKED | BIAS},
      {WK_FLOAT32, 1, 397, 90, 40, COLUMN_MAJOR_INPUT},
      {WK_FLOAT64, 5, 37, 50, 61, COLUMN_MAJOR_WEIGHT},
  };
  wk_pool *pool = wk_pool_start(3);
  for (int i = 0; i < WK_COUNT(problems); i++) {
    wk_tensor *operands[WK_PRODUCT_OPERANDS];
    make_operands(&problems[i], operands);
    assert_true(run_kernel(&problems[i], operands, pool));
    check_output(&problems[i], operands);
    wk_tensor *shared = operands[WK_PRODUCT_OUTPUT];
    operands[WK_PRODUCT_OUTPUT] = wk_tensor_empty_like(shared, shared->geo.dtype);
    assert_true(run_kernel(&problems[i], operands, NULL));
    assert_close(operands[WK_PRODUCT_OUTPUT], shared, 0);
  }
  wk_pool_stop(pool);
}

static void the_kernel_declines_what_it_cannot_fuse(void **state) {
  static const problem problems[] = {
      {WK_FLOAT64, 1, 4, 4, 4, 0, {WK_ACTIVATION_TANH}},
      {WK_FLOAT16, 1, 4, 4, 4, COLUMN_MAJOR_OUTPUT},
      {WK_INT32, 1, 4, 4, 4},
  };
  wk_tensor *operands[WK_PRODUCT_OPERANDS];
  for (int i = 0; i < WK_COUNT(problems); i++) {
    make_operands(&problems[i], operands);
    assert_false(run_kernel(&problems[i], operands, NULL));
  }
  problem crossed = {WK_FLOAT32, 1, 4, 4, 4, COLUMN_MAJOR_OUTPUT};
  make_operands(&crossed, operands);
  operands[WK_PRODUCT_RESIDUAL] = wk_test_random(WK_FLOAT32, WK_SHAPE(1, 4, 4));
  assert_false(run_kernel(&crossed, operands, NULL));
}

static wk_tensor *product(wk_tensor *input, wk_tensor *weight) {
  return wk_unbox_tensor(
      WK_CALL("wick::matrix_product", wk_box_tensor(input), wk_box_tensor(weight)));
}

static void batch_dimensions_broadcast(void **state) {
  wk_tensor *input = wk_test_tensor(WK_INT8, WK_SHAPE(2, 1, 1, 2), WK_VALUES(1, 2, 100, 100));
  wk_tensor *weight = wk_test_tensor(WK_INT8, WK_SHAPE(3, 2, 1), WK_VALUES(1, 0, 0, 1, 1, 1));
  assert_close(product(input, weight),
               wk_test_tensor(WK_INT8, WK_SHAPE(2, 3, 1, 1), WK_VALUES(1, 2, 3, 100, 100, -56)), 0);
}

static void halves_are_summed_wide_and_rounded_once(void **state) {
  wk_tensor *input = wk_test_tensor(WK_FLOAT16, WK_SHAPE(1, 3), WK_VALUES(60000, 1, -60000));
  wk_tensor *weight = wk_test_tensor(WK_FLOAT16, WK_SHAPE(3, 1), WK_VALUES(2, 1, 2));
  assert_close(product(input, weight), wk_test_tensor(WK_FLOAT16, WK_SHAPE(1, 1), WK_VALUES(1)), 0);
}

static void complex_factors_multiply(void **state) {
  wk_tensor *input = wk_tensor_literal(WK_COMPLEX64, WK_SHAPE(1, 2), (float[]){1, 2, 0, 1});
  wk_tensor *weight = wk_tensor_literal(WK_COMPLEX64, WK_SHAPE(2, 1), (float[]){3, 4, 0, 1});
  wk_box element = wk_element_load(WK_COMPLEX64, wk_tensor_address(product(input, weight)));
  assert_true(element.parts[0] == -6 && element.parts[1] == 10);
}

static void clashing_operands_are_named(void **state) {
  wk_tensor *input = wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3));
  assert_null(product(input, input));
  assert_failed_with("[2, 3] and [2, 3]");
  assert_null(product(input, wk_test_random(WK_FLOAT64, WK_SHAPE(3, 2))));
  assert_failed_with("float32 and float64");
  assert_null(product(wk_test_random(WK_FLOAT32, WK_SHAPE(3)), input));
  assert_failed_with("cannot be multiplied");
}

static void multiply_pair(void *context) {
  wk_tensor **pair = context;
  product(pair[0], pair[1]);
}

static void the_product_survives_any_failed_allocation(void **state) {
  wk_tensor *input = wk_test_random(WK_FLOAT16, WK_SHAPE(2, 1, 7, 17));
  wk_test_each_allocation_failure(
      multiply_pair, (wk_tensor *[]){input, wk_test_random(WK_FLOAT16, WK_SHAPE(1, 17, 5))});
  wk_test_each_allocation_failure(
      multiply_pair, (wk_tensor *[]){input, wk_test_random(WK_FLOAT16, WK_SHAPE(3, 17, 5))});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(products_are_right_round_every_tile_edge),
      WK_TEST(every_layout_takes_every_epilogue),
      WK_TEST(the_epilogue_applies_once_across_cache_blocks),
      WK_TEST(an_empty_sum_leaves_the_epilogue),
      WK_TEST(gaps_between_output_rows_are_not_written),
      WK_TEST(results_do_not_depend_on_the_threads),
      WK_TEST(the_kernel_declines_what_it_cannot_fuse),
      WK_TEST(batch_dimensions_broadcast),
      WK_TEST(halves_are_summed_wide_and_rounded_once),
      WK_TEST(complex_factors_multiply),
      WK_TEST(clashing_operands_are_named),
      WK_TEST(the_product_survives_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
