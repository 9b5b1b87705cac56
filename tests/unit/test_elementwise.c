/* The vector-program kernel: blocks, layouts, registers, conversions and copies. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "support.h"

#include "kernels/float64_math.h"
#include "prims/copy.h"
#include "prims/formula.h"
#include "prims/math_rows.h"
#include "tensor/number.h"

#define T wk_box_tensor

static const wk_dtype real_dtypes[] = {WK_BOOL,  WK_UINT8,   WK_INT8,     WK_INT16,   WK_INT32,
                                       WK_INT64, WK_FLOAT16, WK_BFLOAT16, WK_FLOAT32, WK_FLOAT64};

/* Around a vector, a transposed tile, a long row and a block. */
static const int64_t edges[] = {1,  2,  3,   7,   8,   9,   15,  16,   17,  33,
                                64, 65, 127, 128, 511, 512, 513, 1100, 2100};

static void pick_sizes(int64_t sizes[3]) {
  do {
    for (int d = 0; d < 3; d++) sizes[d] = edges[wk_test_int(0, WK_COUNT(edges) - 1)];
  } while (sizes[0] * sizes[1] * sizes[2] > 6000);
}

/* Random values with the dimensions in any order, perhaps with gaps, and perhaps broadcast. */
static wk_tensor *oddly_laid_out(wk_dtype dtype, const int64_t sizes[3], bool may_broadcast) {
  wk_geometry geo = {.dtype = dtype, .rank = 3, .offset = wk_test_int(0, 2)};
  int order[3] = {2, 1, 0};
  if (wk_test_int(0, 1)) {
    order[0] = (int)wk_test_int(0, 2);
    order[1] = (order[0] + (int)wk_test_int(1, 2)) % 3;
    order[2] = 3 - order[0] - order[1];
  }
  int64_t stride = wk_test_int(0, 4) == 0 ? 2 : 1;
  for (int i = 0; i < 3; i++) {
    int d = order[i];
    geo.sizes[d] = sizes[d];
    if (may_broadcast && wk_test_int(0, 2) == 0) continue;
    geo.strides[d] = stride;
    stride = stride * sizes[d] + (wk_test_int(0, 4) == 0);
  }
  return wk_tensor_view(wk_test_random(dtype, WK_SHAPE(geo.offset + stride)), &geo);
}

static void check_random_layouts(void) {
  for (int trial = 0; trial < 150; trial++) {
    wk_scope scope = wk_scope_begin();
    int64_t sizes[3];
    pick_sizes(sizes);
    wk_tensor *a = oddly_laid_out(WK_FLOAT32, sizes, true),
              *b = oddly_laid_out(WK_INT16, sizes, true);
    wk_tensor *y = oddly_laid_out(WK_FLOAT32, sizes, false);
    wk_formula f = {0};
    wk_term x = wk_formula_operand(&f, T(a), WK_FLOAT32);
    wk_term shifted =
        wk_formula_binary(&f, WK_OPCODE_ADD, wk_formula_operand(&f, T(b), WK_FLOAT32), x);
    wk_term three = wk_formula_operand(&f, wk_box_int(3), WK_FLOAT32);
    wk_term tripled = wk_formula_binary(&f, WK_OPCODE_MUL, x, three);
    wk_formula_binary(&f, WK_OPCODE_SUB, tripled, shifted);
    assert_non_null(wk_formula_store(&f, y));
    for (int64_t i = 0; i < wk_tensor_numel(y); i++) {
      float at_a = (float)wk_test_at(a, i), at_b = (float)wk_test_at(b, i);
      assert_true(wk_test_at(y, i) == at_a * 3 - (at_b + at_a));
    }
    wk_scope_end(scope, NULL);
  }
}

static void programs_read_and_write_any_layout(void **state) {
  (void)state;
  wk_test_each_isa(check_random_layouts);
}

static void check_random_copies(void) {
  const wk_dtype one_of_each_size[] = {WK_INT8, WK_FLOAT16, WK_FLOAT32, WK_FLOAT32, WK_INT64};
  for (int trial = 0; trial < 200; trial++) {
    wk_scope scope = wk_scope_begin();
    wk_dtype dtype = one_of_each_size[trial % WK_COUNT(one_of_each_size)];
    int64_t sizes[3];
    pick_sizes(sizes);
    wk_tensor *source = oddly_laid_out(dtype, sizes, true);
    assert_close(wk_tensor_copy(oddly_laid_out(dtype, sizes, false), source), source, 0);
    wk_scope_end(scope, NULL);
  }
}

static void copies_move_between_any_layouts(void **state) {
  (void)state;
  wk_test_each_isa(check_random_copies);
}

static void threads_share_the_blocks(void **state) {
  (void)state;
  wk_context context = {.pool = wk_pool_start(3)};
  wk_context *previous = wk_context_swap(&context);
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(3001, 48));
  wk_tensor *bias = wk_test_random(WK_FLOAT32, WK_SHAPE(48));
  wk_tensor *y = wk_unbox_tensor(WK_CALL("aten::add.Tensor", T(x), T(bias)));
  wk_tensor *copy = wk_tensor_clone(x);
  wk_context_swap(previous);
  wk_pool_stop(context.pool);
  assert_close(copy, x, 0);
  for (int64_t i = 0; i < wk_tensor_numel(x); i++)
    assert_true(wk_test_at(y, i) == (float)wk_test_at(x, i) + (float)wk_test_at(bias, i % 48));
}

static void the_output_may_be_an_input(void **state) {
  (void)state;
  wk_tensor *x = wk_test_random(WK_FLOAT32, WK_SHAPE(1300)), *before = wk_tensor_clone(x);
  wk_formula f = {0};
  wk_term load = wk_formula_operand(&f, T(x), WK_FLOAT32);
  wk_formula_binary(&f, WK_OPCODE_SUB, wk_formula_binary(&f, WK_OPCODE_MUL, load, load), load);
  assert_non_null(wk_formula_store(&f, x));
  for (int64_t i = 0; i < 1300; i++) {
    float old = (float)wk_test_at(before, i);
    assert_true(wk_test_at(x, i) == old * old - old);
  }
}

static void overlapping_copies_read_before_they_write(void **state) {
  (void)state;
  wk_tensor *x = wk_test_tensor(WK_INT32, WK_SHAPE(2, 2), WK_VALUES(1, 2, 3, 4));
  wk_geometry transposed = {WK_INT32, 2, 0, {2, 2}, {1, 2}};
  wk_tensor_copy(x, wk_tensor_view(x, &transposed));
  assert_close(x, wk_test_tensor(WK_INT32, WK_SHAPE(2, 2), WK_VALUES(1, 3, 2, 4)), 0);

  wk_geometry broadcast = {WK_INT32, 2, 0, {2, 2}, {0, 1}};
  assert_null(wk_tensor_copy(wk_tensor_view(x, &broadcast), wk_tensor_clone(x)));
  assert_failed_with("share one place");
}

/* Every value is live until the end, and each instruction needs conversions on both sides. */
static void the_longest_program_keeps_its_values_apart(void **state) {
  (void)state;
  enum { POWERS = WK_MAX_INSTRUCTIONS / 2 };
  wk_tensor *x = wk_test_random(WK_INT8, WK_SHAPE(700));
  wk_formula f = {0};
  wk_term term = wk_formula_operand(&f, T(x), WK_INT8);
  for (int i = 1; i < POWERS; i++) term = wk_formula_binary(&f, WK_OPCODE_MUL, term, 0);
  for (int i = 0; i < POWERS; i++) term = wk_formula_binary(&f, WK_OPCODE_ADD, term, i);
  assert_int_equal(f.length, WK_MAX_INSTRUCTIONS);
  wk_tensor *y = wk_formula_evaluate(&f, WK_INT8);
  for (int64_t i = 0; i < 700; i++) {
    uint8_t base = (uint8_t)(int)wk_test_at(x, i), power = 1, sum = 0;
    for (int k = 0; k < POWERS; k++) sum += power *= base;
    assert_true(wk_test_at(y, i) == (int8_t)(sum + power));
  }
}

static void each_instruction_rounds_to_its_dtype(void **state) {
  (void)state;
  wk_formula f = {0};
  wk_term x = wk_formula_operand(&f, T(wk_test_tensor(WK_FLOAT16, WK_SHAPE(2), WK_VALUES(2048, 8))),
                                 WK_FLOAT16);
  wk_term one = wk_formula_operand(&f, wk_box_int(1), WK_FLOAT16);
  wk_formula_binary(&f, WK_OPCODE_SUB, wk_formula_binary(&f, WK_OPCODE_ADD, x, one), x);
  assert_close(wk_formula_evaluate(&f, WK_FLOAT16),
               wk_test_tensor(WK_FLOAT16, WK_SHAPE(2), WK_VALUES(0, 1)), 0);
}

static void check_conversions(void) {
  const double values[] = {0, 1,  2.75, 0.25, 100, 127, 3,  0, 77.5, 9,
                           1, 64, 5,    0.5,  12,  6,   31, 2, 8};
  for (int from = 0; from < WK_DTYPE_LIMIT; from++) {
    for (int to = 0; to < WK_DTYPE_LIMIT; to++) {
      if (!wk_dtype_is_valid(from) || !wk_dtype_is_valid(to)) continue;
      wk_tensor *x = wk_test_tensor(from, WK_SHAPE(WK_COUNT(values)), values);
      const char *source = wk_tensor_address(x), *got = wk_tensor_address(wk_tensor_cast(x, to));
      for (int i = 0; i < WK_COUNT(values); i++) {
        double want[2];
        wk_element_store(to, want, wk_element_load(from, source + i * wk_dtype_size(from)));
        assert_memory_equal(got + i * wk_dtype_size(to), want, (size_t)wk_dtype_size(to));
      }
    }
  }
}

static void every_dtype_converts_to_every_other(void **state) {
  (void)state;
  wk_test_each_isa(check_conversions);
}

static void floats_out_of_range_become_the_lowest_integer(void **state) {
  (void)state;
  wk_tensor *x = wk_test_tensor(WK_FLOAT32, WK_SHAPE(4), WK_VALUES(NAN, INFINITY, -1e30, -2.9));
  const double low = INT32_MIN, lowest = (double)INT64_MIN;
  assert_close(wk_tensor_cast(x, WK_INT32),
               wk_test_tensor(WK_INT32, WK_SHAPE(4), WK_VALUES(low, low, low, -2)), 0);
  assert_close(wk_tensor_cast(x, WK_INT64),
               wk_test_tensor(WK_INT64, WK_SHAPE(4), WK_VALUES(lowest, lowest, lowest, -2)), 0);
}

static void fills_reach_every_element(void **state) {
  (void)state;
  for (int i = 0; i < WK_COUNT(real_dtypes); i++) {
    wk_tensor *x =
        wk_tensor_fill(oddly_laid_out(real_dtypes[i], (int64_t[]){3, 5, 130}, true), wk_box_int(1));
    for (int64_t at = 0; at < wk_tensor_numel(x); at++) assert_true(wk_test_at(x, at) == 1);
  }
}

static wk_tensor *apply(wk_opcode opcode, wk_tensor *a, wk_tensor *b, wk_dtype dtype) {
  wk_formula f = {0};
  wk_term first = wk_formula_operand(&f, T(a), dtype);
  if (wk_opcode_arity(opcode) == 1)
    wk_formula_unary(&f, opcode, first);
  else
    wk_formula_binary(&f, opcode, first, wk_formula_operand(&f, T(b), dtype));
  return wk_formula_evaluate(&f, WK_FLOAT32);
}

static void check_float32_rows(void) {
  const double values[] = {0,    -0.0, 0.5,   -0.5, 1.5,    2.5,       -2.5,  1e-3, -1e-6, 7.25,
                           -9.0, 40,   1e-30, 3e38, 0x1p23, 8388607.5, -0.99, NAN,  0.3};
  wk_tensor *a = wk_test_tensor(WK_FLOAT32, WK_SHAPE(WK_COUNT(values)), values);
  wk_tensor *b = wk_test_tensor(WK_FLOAT32, WK_SHAPE(WK_COUNT(values), 1), values);
  for (wk_opcode opcode = WK_OPCODE_ADD; opcode <= WK_OPCODE_LGAMMA; opcode++) {
    if (opcode == WK_OPCODE_WHERE || (opcode >= WK_OPCODE_AND && opcode <= WK_OPCODE_GCD)) continue;
    wk_tensor *got = apply(opcode, a, b, WK_FLOAT32), *want = apply(opcode, a, b, WK_FLOAT64);
    if (!wk_test_close(got, want, 1e-6)) fail_msg("in %s", wk_opcode_name(opcode));
  }
}

static void float32_rows_agree_with_float64(void **state) {
  (void)state;
  wk_test_each_isa(check_float32_rows);
}

static void check_float64_rows(void) {
  enum { COUNT = 2003 };
  static const double edges_of_exp[] = {0,   -0.0,  1e-300, 709.7,    709.8,     -708.5, -745,
                                        746, -1e10, 1e300,  INFINITY, -INFINITY, NAN};
  double x[COUNT], got[COUNT], want[COUNT];
  for (int i = 0; i < COUNT; i++)
    x[i] = i < WK_COUNT(edges_of_exp) ? edges_of_exp[i] : wk_test_real() * (i % 2 ? 700 : 4);
  for (wk_opcode opcode = 0; opcode < WK_OPCODE_COUNT; opcode++) {
    wk_row_fn *row = wk_float64_math_kernels()->rows[opcode];
    if (!row) continue;
    row(got, (const void *[]){x}, COUNT);
    wk_float64_math_rows[opcode](want, (const void *[]){x}, COUNT);
    for (int i = 0; i < COUNT; i++)
      if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])) &&
          !(fabs(got[i] - want[i]) <= 3 * DBL_EPSILON * fabs(want[i]) + DBL_TRUE_MIN &&
            isfinite(want[i])))
        fail_msg("%s(%g) is %.17g, not %.17g", wk_opcode_name(opcode), x[i], got[i], want[i]);
  }
}

static void float64_vectors_agree_with_the_c_library(void **state) {
  (void)state;
  wk_test_each_isa(check_float64_rows);
}

static wk_tensor *integers(int64_t a, int64_t b, int64_t c) {
  return wk_tensor_literal(WK_INT64, WK_SHAPE(3), (int64_t[]){a, b, c});
}

static void assert_integers(const char *name, wk_tensor *a, wk_tensor *b, wk_tensor *want) {
  wk_tensor *got = wk_unbox_tensor(WK_CALL(name, T(a), T(b)));
  assert_succeeded();
  assert_memory_equal(wk_tensor_address(got), wk_tensor_address(want), 3 * sizeof(int64_t));
}

static void integer_edge_cases_do_not_trap(void **state) {
  (void)state;
  assert_integers("aten::remainder.Tensor", integers(INT64_MIN, -7, 7), integers(-1, 3, -3),
                  integers(0, 2, -2));
  assert_integers("aten::mul.Tensor", integers(INT64_MIN, INT64_MAX, 3), integers(-1, 2, 4),
                  integers(INT64_MIN, -2, 12));
  assert_integers("aten::bitwise_left_shift.Tensor", integers(1, 1, -1), integers(64, -1, 63),
                  integers(0, 0, INT64_MIN));
  assert_integers("aten::bitwise_right_shift.Tensor", integers(-8, 8, -8), integers(64, -1, 2),
                  integers(-1, 0, -2));
  assert_integers("aten::pow.Tensor_Tensor", integers(-1, 2, 3), integers(INT64_MIN, -1, 4),
                  integers(1, 0, 81));
  assert_integers("aten::gcd", integers(INT64_MIN, 0, -12), integers(6, 0, 18), integers(2, 0, 6));
  assert_false(wk_box_ok(WK_CALL("aten::fmod.Tensor", T(integers(1, 2, 3)), T(integers(1, 0, 1)))));
  assert_failed_with("division by zero");
}

static void denormals_survive(void **state) {
  (void)state;
  wk_tensor *x = wk_test_tensor(WK_FLOAT32, WK_SHAPE(1), WK_VALUES(0x1p-140));
  wk_box y = WK_CALL("aten::mul.Scalar", T(x), wk_box_int(2));
  assert_true(wk_test_at(y.tensor, 0) == 0x1p-139);
}

static void results_follow_the_layout_of_their_inputs(void **state) {
  (void)state;
  wk_tensor *image = wk_tensor_channels_last(wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3, 4, 5)));
  wk_tensor *bias = wk_test_random(WK_FLOAT32, WK_SHAPE(3, 1, 1));
  wk_tensor *plain = wk_test_random(WK_FLOAT32, WK_SHAPE(2, 3, 4, 5));
  assert_true(
      wk_geometry_is_channels_last(&WK_CALL("aten::add.Tensor", T(bias), T(image)).tensor->geo));
  assert_true(
      wk_geometry_is_channels_last(&WK_CALL("aten::add.Tensor", T(image), T(plain)).tensor->geo));
  assert_true(
      wk_geometry_is_contiguous(&WK_CALL("aten::add.Tensor", T(plain), T(image)).tensor->geo));
}

typedef struct printing_recorder {
  wk_recorder recorder;
  wk_text text;
} printing_recorder;

static bool print_call(wk_recorder *self, const wk_call *call, wk_tensor *const *operands) {
  (void)operands;
  call->kernel->describe(call, &((printing_recorder *)self)->text);
  return true;
}

static void assert_program(const char *want, const char *name, const wk_box *args, int count) {
  printing_recorder printer = {.recorder.record = print_call};
  wk_recorder *previous = wk_recorder_swap(&printer.recorder);
  wk_call_by_name(name, args, count);
  wk_recorder_swap(previous);
  assert_string_equal(wk_text_string(&printer.text), want);
  wk_text_free(&printer.text);
}

static void operators_emit_the_forms_that_the_planner_matches(void **state) {
  (void)state;
  wk_box x = T(wk_test_random(WK_FLOAT32, WK_SHAPE(4))),
         y = T(wk_test_random(WK_FLOAT32, WK_SHAPE(4)));
  wk_box half = T(wk_test_random(WK_FLOAT16, WK_SHAPE(4)));
  wk_box varying = {.kind = WK_BOX_FLOAT, .varying = true, .real = 2};
  assert_program("add(x1, x2)", "aten::add.Tensor", WK_BOXES(x, y));
  assert_program("mul(x1, 2.0)", "aten::mul.Tensor", WK_BOXES(x, wk_box_int(2)));
  assert_program("mul(x1, float32(x2))", "aten::mul.Tensor", WK_BOXES(x, varying));
  assert_program("maximum(x1, 0.0)", "aten::relu", WK_BOXES(x));
  assert_program("minimum(maximum(x1, 0.0), 6.0)", "aten::clamp",
                 WK_BOXES(x, wk_box_int(0), wk_box_int(6)));
  assert_program("mul(mul(x1, x1), x1)", "aten::pow.Tensor_Scalar", WK_BOXES(x, wk_box_float(3)));
  assert_program("gelu(x1)", "aten::gelu", WK_BOXES(x));
  assert_program("x1", "aten::clone", WK_BOXES(x));
  assert_program("t1 = float32(x1); float16(mul(t1, t1))", "aten::pow.Tensor_Scalar",
                 WK_BOXES(half, wk_box_int(2)));
}

static void add_with_broadcast(void *context) {
  wk_tensor **operands = context;
  wk_box varying = {.kind = WK_BOX_INT, .varying = true, .integer = 2};
  WK_CALL("aten::add.Tensor", T(operands[0]), T(operands[1]), varying);
}

static void operators_survive_any_failed_allocation(void **state) {
  (void)state;
  wk_tensor *operands[] = {wk_test_random(WK_FLOAT32, WK_SHAPE(5, 700)),
                           wk_test_random(WK_INT32, WK_SHAPE(700))};
  add_with_broadcast(operands);
  wk_test_each_allocation_failure(add_with_broadcast, operands);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(programs_read_and_write_any_layout),
      WK_TEST(copies_move_between_any_layouts),
      WK_TEST(threads_share_the_blocks),
      WK_TEST(the_output_may_be_an_input),
      WK_TEST(overlapping_copies_read_before_they_write),
      WK_TEST(the_longest_program_keeps_its_values_apart),
      WK_TEST(each_instruction_rounds_to_its_dtype),
      WK_TEST(every_dtype_converts_to_every_other),
      WK_TEST(floats_out_of_range_become_the_lowest_integer),
      WK_TEST(fills_reach_every_element),
      WK_TEST(float32_rows_agree_with_float64),
      WK_TEST(float64_vectors_agree_with_the_c_library),
      WK_TEST(integer_edge_cases_do_not_trap),
      WK_TEST(denormals_survive),
      WK_TEST(results_follow_the_layout_of_their_inputs),
      WK_TEST(operators_emit_the_forms_that_the_planner_matches),
      WK_TEST(operators_survive_any_failed_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
