/* The assertions that export leaves in a graph. One on data is an ordered kernel, so it is part of
 * the plan and ends no region. Those on sizes and dtypes are settled as the plan is traced. */
#include <string.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "tensor/number.h"

/* The functional form of an assertion takes a token last, and returns it. */
enum { FUNCTIONAL = 1, FOR_SIZE = 2 };

static wk_box finish(const wk_args *args, bool passed) {
  if (!passed) return WK_INVALID;
  return args->tag & FUNCTIONAL ? args->at[args->count - 1] : WK_NONE;
}

static bool is_true(wk_box number) {
  return wk_unbox_real(number) != 0 || (number.kind == WK_BOX_COMPLEX && number.parts[1] != 0);
}

static bool fail_assertion(const char *message) {
  return wk_fail(WK_ERR_RUNTIME, "assertion failed: %s", message);
}

/* The parameters are the message. */
static bool run_assert(const wk_call *call, const wk_frame *frame) {
  return is_true(wk_element_load(call->geo[0].dtype, frame->data[0])) ||
         fail_assertion(call->params);
}

static const wk_kernel assert_kernel = {
    .name = "assert", .flags = WK_KERNEL_ORDERED | WK_KERNEL_ANY_STRIDES, .run = run_assert};

static wk_box assert_tensor(const wk_args *args) {
  wk_tensor *condition = args->at[0].tensor;
  const char *message = args->count > 1 ? args->at[1].string->text : "a tensor is zero";
  if (wk_tensor_numel(condition) != 1)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the condition must have one element, but has the sizes %s",
                       wk_sizes_text(&condition->geo).text);
  return finish(args,
                wk_launch(&assert_kernel, message, strlen(message) + 1, 0, WK_OPERANDS(condition)));
}

static wk_box assert_scalar(const wk_args *args) {
  return finish(args, is_true(args->at[0]) || fail_assertion(args->at[1].string->text));
}

static bool has_sizes(const wk_geometry *geo, wk_box list) {
  int64_t sizes[WK_MAX_RANK];
  int rank = wk_unbox_ints(list, sizes);
  if (wk_geometry_has_sizes(geo, rank, sizes)) return true;
  return rank >= 0 && wk_fail(WK_ERR_RUNTIME, "assertion failed: the sizes are %s, not %s",
                              wk_sizes_text(geo).text, wk_ints_text(rank, sizes).text);
}

static bool has_dtype(const wk_geometry *geo, int64_t number) {
  wk_dtype dtype;
  return wk_dtype_from_number(number, &dtype) &&
         (dtype == geo->dtype ||
          wk_fail(WK_ERR_RUNTIME, "assertion failed: the dtype is %s, not %s",
                  wk_dtype_name(geo->dtype), wk_dtype_name(dtype)));
}

/* Strides and the device are not checked: Wick chooses the first, and has one device. */
static wk_box assert_metadata(const wk_args *args) {
  const wk_geometry *geo = &args->at[0].tensor->geo;
  wk_box sizes = args->at[1], dtype = args->at[3];
  return finish(args, (wk_box_is_none(sizes) || has_sizes(geo, sizes)) &&
                          (wk_box_is_none(dtype) || has_dtype(geo, dtype.integer)));
}

static wk_box constrain_range(const wk_args *args) {
  wk_box value = args->at[0], min = args->at[1], max = args->at[2];
  if (value.kind != WK_BOX_INT)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the value must be an int, not %s",
                       wk_box_kind_name(value.kind));
  int64_t low = !wk_box_is_none(min) ? min.integer : args->tag & FOR_SIZE ? 0 : INT64_MIN;
  int64_t high = wk_box_is_none(max) ? INT64_MAX : max.integer;
  bool too_small = value.integer < low;
  return finish(args, (!too_small && value.integer <= high) ||
                          wk_fail(WK_ERR_RUNTIME, "assertion failed: %lld must be at %s %lld",
                                  (long long)value.integer, too_small ? "least" : "most",
                                  (long long)(too_small ? low : high)));
}

static wk_box make_token(const wk_args *args) {
  (void)args;
  return wk_box_tensor(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(0)));
}

const wk_primitive wk_assertion_primitives[] = {
    {"aten::_assert_async", assert_tensor},
    {"aten::_assert_async.msg", assert_tensor},
    {"aten::_assert_scalar", assert_scalar},
    {"aten::_assert_tensor_metadata", assert_metadata, .facts = WK_OP_METADATA_ONLY},
    {"aten::sym_constrain_range", constrain_range},
    {"aten::sym_constrain_range_for_size", constrain_range, FOR_SIZE},
    {"aten::_functional_assert_async.msg", assert_tensor, FUNCTIONAL},
    {"aten::_functional_assert_scalar", assert_scalar, FUNCTIONAL},
    {"aten::_functional_sym_constrain_range", constrain_range, FUNCTIONAL},
    {"aten::_functional_sym_constrain_range_for_size", constrain_range, FUNCTIONAL | FOR_SIZE},
    {"aten::_make_dep_token", make_token},
    {0},
};
