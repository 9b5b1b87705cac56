/* Each check catches a fault that is planted in an operator, and the other checks do not. */
#include <string.h>

#include "base/cpu.h"
#include "dispatch/kernel.h"
#include "opinfo/checks.h"
#include "prims/copy.h"
#include "support.h"

/* test::twice doubles its argument, in each of its spellings, unless `planted` says otherwise. */
typedef enum fault {
  NO_FAULT,
  REFUSES_EMPTY,
  ACCEPTS_RANK_4,
  WRITES_ARGUMENT,
  RETURNS_ARGUMENT,
  WRONG_SCALE,
  OVERFLOWS_FLOAT16,
  DEPENDS_ON_ISA,
  WRONG_FAKE_STRIDES,
  KERNEL_HIDES_A_READ,
  IGNORES_STRIDES,
  IN_PLACE_IS_WRONG,
  OUT_KEEPS_ITS_SIZE,
  ALIAS_IS_WRONG,
  WRONG_SLOPE,
  SLOPE_IS_NAN,
  WRONG_CURVATURE,
  IN_PLACE_LOSES_HISTORY,
} fault;

static fault planted;

static wk_box times(wk_box x, double factor) {
  return WK_CALL("aten::mul.Scalar", x, wk_box_float(factor));
}

static bool run_accumulate(const wk_call *call, const wk_frame *frame) {
  float *total = frame->data[0];
  const float *term = frame->data[1];
  for (int64_t i = 0; i < wk_geometry_numel(&call->geo[0]); i++) total[i] += term[i];
  return true;
}

/* The kernel reads its output without saying so, and a plan drops the copy that filled it. */
static wk_box accumulate(wk_tensor *x) {
  static const wk_kernel honest = {"accumulate", WK_KERNEL_UPDATES, .run = run_accumulate};
  static const wk_kernel secretive = {"accumulate", .run = run_accumulate};
  wk_tensor *total = wk_tensor_clone(x), *term = wk_tensor_contiguous(x);
  wk_launch(planted == KERNEL_HIDES_A_READ ? &secretive : &honest, NULL, 0, 1,
            WK_OPERANDS(total, term));
  return wk_box_tensor(total);
}

/* A term that is zero, though some derivative of it is not. */
static wk_box hidden_term(wk_box x) {
  wk_box zero = WK_CALL("aten::sub.Tensor", x, WK_CALL("aten::detach", x));
  if (planted == WRONG_SLOPE) return times(zero, 1e-3);
  wk_box square = WK_CALL("aten::mul.Tensor", zero, zero);
  return planted == SLOPE_IS_NAN ? WK_CALL("aten::sqrt", square) : square;
}

static wk_box twice(const wk_box *args) {
  wk_box x = args[0];
  wk_geometry geo = x.tensor->geo;
  bool is_empty = wk_tensor_numel(x.tensor) == 0;
  if ((geo.rank == 4 && planted != ACCEPTS_RANK_4) || (is_empty && planted == REFUSES_EMPTY))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "bad sizes");
  if (planted == RETURNS_ARGUMENT && is_empty) return x;
  if (planted == WRONG_SCALE) return times(x, 2.1);
  if (planted == WRONG_SLOPE || planted == SLOPE_IS_NAN || planted == WRONG_CURVATURE)
    return WK_CALL("aten::add.Tensor", times(x, 2), hidden_term(x));
  if (planted == OVERFLOWS_FLOAT16) return times(times(x, 65536), 0x1p-15);
  if (planted == DEPENDS_ON_ISA && wk_isa_current() == WK_ISA_SCALAR) return times(x, 3);
  if (planted == WRONG_FAKE_STRIDES && wk_tensor_is_fake(x.tensor))
    return times(wk_box_tensor(wk_tensor_channels_last(x.tensor)), 2);
  if (planted == IGNORES_STRIDES && wk_geometry_init(&geo, geo.dtype, geo.rank, geo.sizes))
    x = wk_box_tensor(wk_tensor_view(x.tensor, &geo));
  wk_box result = geo.dtype == WK_FLOAT32 ? accumulate(x.tensor) : times(x, 2);
  if (planted == WRITES_ARGUMENT) WK_CALL("aten::zero_", x);
  return result;
}

static wk_box twice_in_place(const wk_box *args) {
  if (planted == IN_PLACE_LOSES_HISTORY)
    return WK_CALL("aten::copy_", args[0], WK_CALL("aten::detach", twice(args)));
  return WK_CALL("aten::copy_", args[0], planted == IN_PLACE_IS_WRONG ? args[0] : twice(args));
}

static wk_box twice_out(const wk_box *args) {
  wk_box result = twice(args);
  const wk_geometry *geo = &args[0].tensor->geo;
  if (!wk_geometry_same_sizes(&args[1].tensor->geo, geo)) {
    if (planted == OUT_KEEPS_ITS_SIZE) return args[1];
    WK_CALL("aten::resize_", args[1], wk_box_ints(geo->rank, geo->sizes));
  }
  return WK_CALL("aten::copy_", args[1], result);
}

static wk_box doubled(const wk_box *args) {
  return planted == ALIAS_IS_WRONG ? times(args[0], 3) : twice(args);
}

static const struct {
  const char *name, *schema;
  wk_box (*run)(const wk_box *args);
} spellings[] = {
    {"test::twice", "test::twice(Tensor self) -> Tensor", twice},
    {"test::twice_", "test::twice_(Tensor(a!) self) -> Tensor(a!)", twice_in_place},
    {"test::twice.out", "test::twice.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)", twice_out},
    {"test::doubled", "test::doubled(Tensor self) -> Tensor", doubled},
};
static wk_handle *handles[WK_COUNT(spellings)][2];

typedef struct implementation {
  wk_callable callable;
  wk_box (*run)(const wk_box *args);
} implementation;

static wk_box call_implementation(wk_callable *self, const wk_box *args, int count) {
  return ((implementation *)self)->run(args);
}

static int define_operators(void **state) {
  int failed = wk_test_setup(state);
  for (int i = 0; i < WK_COUNT(spellings); i++) {
    implementation *made = wk_object_new(sizeof *made, NULL);
    made->callable.call = call_implementation;
    made->run = spellings[i].run;
    handles[i][0] = wk_op_define(spellings[i].schema);
    handles[i][1] = wk_op_implement(wk_op_find(spellings[i].name), &made->callable);
  }
  return failed;
}

static int release_operators(void **state) {
  for (int i = 0; i < WK_COUNT(spellings); i++) {
    wk_handle_release(handles[i][1]);
    wk_handle_release(handles[i][0]);
  }
  return wk_test_teardown(state);
}

/* ---- Running the checks ---- */

static void note_failure(void *user, const wk_opinfo_outcome *outcome) {
  wk_text *failed = user;
  if (outcome->verdict == WK_OPINFO_FAILED &&
      !wk_words_contain(wk_text_string(failed), outcome->check))
    wk_text_printf(failed, "%s%s", failed->length ? " " : "", outcome->check);
}

/* Checks the last of some entries, and asserts that exactly the named checks fail. */
static void assert_failing(wk_opinfo *entries, int count, const char *expected) {
  wk_opinfo_db *db;
  assert_int_equal(wk_opinfo_db_new(&db), WK_OK);
  entries[count - 1].mirrors_in = db;
  assert_int_equal(wk_opinfo_db_add_table(db, &(wk_opinfo_table){sizeof *entries, count, entries}),
                   WK_OK);
  wk_text failed = {0};
  wk_opinfo_options options = {sizeof options, .report = note_failure, .report_user = &failed};
  wk_status status = wk_opinfo_check(wk_opinfo_db_at(db, count - 1), &options);
  if (strcmp(wk_text_string(&failed), expected) != 0 || (status == WK_OK) != !*expected)
    fail_msg("\"%s\" failed instead of \"%s\": %s", wk_text_string(&failed), expected,
             wk_error_message());
  wk_text_free(&failed);
  wk_opinfo_db_free(db);
}

static const wk_opinfo described = {"test::twice",
                                    .dtypes = "float16|float32|float64",
                                    .calls = "T(2, 3, 5); T(2, 0, 3)",
                                    .errors = "T(1, 1, 1, 1) -> bad sizes",
                                    .aliases = "test::doubled",
                                    .reverse = WK_OPINFO_NO};

static void assert_caught(fault which, const char *expected) {
  planted = which;
  assert_failing((wk_opinfo[]){described}, 1, expected);
}

static void a_sound_operator_passes(void **state) { assert_caught(NO_FAULT, ""); }

static void a_sample_that_fails_is_caught(void **state) { assert_caught(REFUSES_EMPTY, "samples"); }

static void a_missing_error_is_caught(void **state) { assert_caught(ACCEPTS_RANK_4, "errors"); }

static void an_error_with_other_words_is_caught(void **state) {
  planted = NO_FAULT;
  wk_opinfo info = described;
  info.errors = "T(1, 1, 1, 1) -> bad rank";
  assert_failing(&info, 1, "errors");
}

static void an_undeclared_write_is_caught(void **state) {
  assert_caught(WRITES_ARGUMENT, "schema");
}

static void an_undeclared_alias_is_caught(void **state) {
  assert_caught(RETURNS_ARGUMENT, "schema");
}

static void an_overflow_in_float16_is_caught(void **state) {
  assert_caught(OVERFLOWS_FLOAT16, "float64");
}

static void a_difference_between_instruction_sets_is_caught(void **state) {
  wk_isa usual = wk_isa_current();
  if (usual == WK_ISA_SCALAR) skip();
  assert_caught(DEPENDS_ON_ISA, "isa");
  assert_int_equal(wk_isa_current(), usual);
}

static void wrong_fake_strides_are_caught(void **state) {
  assert_caught(WRONG_FAKE_STRIDES, "fake");
}

static void a_kernel_that_misleads_the_planner_is_caught(void **state) {
  assert_caught(KERNEL_HIDES_A_READ, "planned");
}

static void ignored_strides_are_caught(void **state) { assert_caught(IGNORES_STRIDES, "strided"); }

static void a_wrong_in_place_overload_is_caught(void **state) {
  assert_caught(IN_PLACE_IS_WRONG, "in_place");
}

static void an_out_overload_that_does_not_resize_is_caught(void **state) {
  assert_caught(OUT_KEEPS_ITS_SIZE, "out");
}

static void a_wrong_alias_is_caught(void **state) { assert_caught(ALIAS_IS_WRONG, "aliases"); }

static void a_wrong_method_is_caught(void **state) {
  planted = NO_FAULT;
  wk_opinfo info = described;
  info.method = "neg";
  assert_failing(&info, 1, "script");
}

static const wk_opinfo differentiable = {"test::twice", .dtypes = "float64|complex128",
                                         .calls = "T(2, 3); T(); T(0)"};

static void assert_derivative_caught(fault which, wk_opinfo info, const char *expected) {
  planted = which;
  assert_failing(&info, 1, expected);
}

static void wrong_derivatives_are_caught(void **state) {
  assert_derivative_caught(NO_FAULT, differentiable, "");
  assert_derivative_caught(WRONG_SLOPE, differentiable, "reverse forward in_place_autograd");
  assert_derivative_caught(SLOPE_IS_NAN, differentiable, "reverse forward in_place_autograd");
  assert_derivative_caught(WRONG_CURVATURE, differentiable, "second_order forward_over_reverse");
  assert_derivative_caught(IN_PLACE_LOSES_HISTORY, differentiable, "in_place_autograd");
}

static void the_flags_choose_the_derivatives_to_check(void **state) {
  wk_opinfo info = differentiable;
  info.second_order = WK_OPINFO_NO;
  assert_derivative_caught(WRONG_CURVATURE, info, "forward_over_reverse");
  info.forward = info.in_place_autograd = WK_OPINFO_NO;
  assert_derivative_caught(WRONG_CURVATURE, info, "");
  assert_derivative_caught(WRONG_SLOPE, info, "reverse");
  info.reverse = WK_OPINFO_NO;
  info.forward = WK_OPINFO_YES;
  assert_derivative_caught(WRONG_SLOPE, info, "forward");
}

#define DECOMPOSITION(op, result)                                                                  \
  "@register_decomposition(torch.ops." op ".default)\n"                                            \
  "def reference(input: Tensor) -> Tensor:\n"                                                      \
  "    return " result "\n"

static void a_kernel_that_differs_from_its_reference_is_caught(void **state) {
  wk_opinfo entries[] = {described,
                         {"ref", .out = "", .mirrors = "test::twice",
                          .script = DECOMPOSITION("test.twice", "input + input")}};
  planted = NO_FAULT;
  assert_failing(entries, 2, "");
  planted = WRONG_SCALE;
  assert_failing(entries, 2, "reference");
}

static void a_reference_that_copies_a_view_is_caught(void **state) {
  wk_opinfo entries[] = {
      {"t", .calls = "T(2, 3)"},
      {"ref", .mirrors = "t", .script = DECOMPOSITION("aten.t", "input.transpose(0, 1).clone()")}};
  assert_failing(entries, 2, "reference");
  entries[1].view_consistency = WK_OPINFO_NO;
  assert_failing(entries, 2, "");
}

#define FAULT_TEST(name) cmocka_unit_test_setup_teardown(name, define_operators, release_operators)

int main(void) {
  const struct CMUnitTest tests[] = {
      FAULT_TEST(a_sound_operator_passes),
      FAULT_TEST(a_sample_that_fails_is_caught),
      FAULT_TEST(a_missing_error_is_caught),
      FAULT_TEST(an_error_with_other_words_is_caught),
      FAULT_TEST(an_undeclared_write_is_caught),
      FAULT_TEST(an_undeclared_alias_is_caught),
      FAULT_TEST(an_overflow_in_float16_is_caught),
      FAULT_TEST(a_difference_between_instruction_sets_is_caught),
      FAULT_TEST(wrong_fake_strides_are_caught),
      FAULT_TEST(a_kernel_that_misleads_the_planner_is_caught),
      FAULT_TEST(ignored_strides_are_caught),
      FAULT_TEST(a_wrong_in_place_overload_is_caught),
      FAULT_TEST(an_out_overload_that_does_not_resize_is_caught),
      FAULT_TEST(a_wrong_alias_is_caught),
      FAULT_TEST(a_wrong_method_is_caught),
      FAULT_TEST(wrong_derivatives_are_caught),
      FAULT_TEST(the_flags_choose_the_derivatives_to_check),
      FAULT_TEST(a_kernel_that_differs_from_its_reference_is_caught),
      FAULT_TEST(a_reference_that_copies_a_view_is_caught),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
