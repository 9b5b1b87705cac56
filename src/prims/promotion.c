/* Questions about type promotion, whose answers are dtypes. */
#include <string.h>

#include "dispatch/operator.h"
#include "tensor/number.h"

static wk_box result_type(const wk_args *args) { return wk_box_int(wk_result_type(args->at, 2)); }

static bool read_dtypes(const wk_args *args, wk_dtype dtypes[2]) {
  return wk_dtype_from_number(args->at[0].integer, &dtypes[0]) &&
         wk_dtype_from_number(args->at[1].integer, &dtypes[1]);
}

static wk_box promote_types(const wk_args *args) {
  wk_dtype dtypes[2];
  return read_dtypes(args, dtypes) ? wk_box_int(wk_dtype_promote(dtypes[0], dtypes[1]))
                                   : WK_INVALID;
}

static wk_box can_cast(const wk_args *args) {
  wk_dtype dtypes[2];
  return read_dtypes(args, dtypes) ? wk_box_bool(wk_dtype_can_cast(dtypes[0], dtypes[1]))
                                   : WK_INVALID;
}

/* For the messages of scripts, to which a dtype is a number. */
static wk_box dtype_name(const wk_args *args) {
  wk_dtype dtype;
  if (!wk_dtype_from_number(args->at[0].integer, &dtype)) return WK_INVALID;
  return wk_box_string(wk_dtype_name(dtype), strlen(wk_dtype_name(dtype)));
}

const wk_primitive wk_promotion_primitives[] = {
    {"aten::can_cast", can_cast},
    {"aten::promote_types", promote_types},
    {"aten::result_type.Scalar", result_type, .facts = WK_OP_METADATA_ONLY},
    {"aten::result_type.Scalar_Scalar", result_type},
    {"aten::result_type.Scalar_Tensor", result_type, .facts = WK_OP_METADATA_ONLY},
    {"aten::result_type.Tensor", result_type, .facts = WK_OP_METADATA_ONLY},
    {"wick::dtype_name(int dtype) -> str", dtype_name},
    {0},
};
