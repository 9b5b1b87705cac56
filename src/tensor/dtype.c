#include "tensor/dtype.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

const wk_dtype_traits wk_dtypes[WK_DTYPE_LIMIT] = {
    [WK_BOOL] = {"bool", 1, WK_CATEGORY_BOOL, WK_BOOL, WK_BOOL},
    [WK_UINT8] = {"uint8", 1, WK_CATEGORY_INTEGER, WK_UINT8, WK_UINT8},
    [WK_INT8] = {"int8", 1, WK_CATEGORY_INTEGER, WK_INT8, WK_INT8},
    [WK_INT16] = {"int16", 2, WK_CATEGORY_INTEGER, WK_INT16, WK_INT16},
    [WK_INT32] = {"int32", 4, WK_CATEGORY_INTEGER, WK_INT32, WK_INT32},
    [WK_INT64] = {"int64", 8, WK_CATEGORY_INTEGER, WK_INT64, WK_INT64},
    [WK_FLOAT16] = {"float16", 2, WK_CATEGORY_FLOATING, WK_FLOAT32, WK_FLOAT16},
    [WK_BFLOAT16] = {"bfloat16", 2, WK_CATEGORY_FLOATING, WK_FLOAT32, WK_BFLOAT16},
    [WK_FLOAT32] = {"float32", 4, WK_CATEGORY_FLOATING, WK_FLOAT32, WK_FLOAT32},
    [WK_FLOAT64] = {"float64", 8, WK_CATEGORY_FLOATING, WK_FLOAT64, WK_FLOAT64},
    [WK_COMPLEX64] = {"complex64", 8, WK_CATEGORY_COMPLEX, WK_COMPLEX64, WK_FLOAT32},
    [WK_COMPLEX128] = {"complex128", 16, WK_CATEGORY_COMPLEX, WK_COMPLEX128, WK_FLOAT64},
};

const char *wk_dtype_name(wk_dtype dtype) {
  return wk_dtype_is_valid(dtype) ? wk_dtypes[dtype].name : "invalid";
}

wk_dtype wk_dtype_promote(wk_dtype a, wk_dtype b) {
  if (a == b) return a;
  if (wk_dtype_category(a) != wk_dtype_category(b)) {
    wk_dtype higher = wk_dtype_category(a) > wk_dtype_category(b) ? a : b;
    bool needs_double = a == WK_FLOAT64 || b == WK_FLOAT64;
    return higher == WK_COMPLEX64 && needs_double ? WK_COMPLEX128 : higher;
  }
  /* Neither of uint8 and int8 holds the other, nor of float16 and bfloat16. */
  if (wk_dtype_size(a) == wk_dtype_size(b)) return wk_dtype_is_floating(a) ? WK_FLOAT32 : WK_INT16;
  return wk_dtype_size(a) > wk_dtype_size(b) ? a : b;
}

bool wk_dtype_check(wk_dtype dtype, wk_dtype_set accepted) {
  return (accepted & WK_DTYPE_BIT(dtype)) ||
         wk_fail(WK_ERR_ARGUMENT, "not defined for %s tensors", wk_dtype_name(dtype));
}

bool wk_dtype_from_name(const char *name, wk_dtype *dtype) {
  for (int number = 0; number < WK_DTYPE_LIMIT; number++) {
    if (!wk_dtype_is_valid(number) || strcmp(name, wk_dtypes[number].name) != 0) continue;
    *dtype = (wk_dtype)number;
    return true;
  }
  return false;
}

bool wk_dtype_from_number(int64_t number, wk_dtype *dtype) {
  static const char *const lacking[] = {
      [8] = "complex32",        [12] = "qint8",          [13] = "quint8",
      [14] = "qint32",          [16] = "quint4x2",       [17] = "quint2x4",
      [23] = "float8_e5m2",     [24] = "float8_e4m3fn",  [25] = "float8_e5m2fnuz",
      [26] = "float8_e4m3fnuz", [27] = "uint16",         [28] = "uint32",
      [29] = "uint64",          [44] = "float8_e8m0fnu", [45] = "float4_e2m1fn_x2"};
  if (number >= 0 && number < WK_COUNT(lacking) && lacking[number])
    return wk_fail(WK_ERR_UNSUPPORTED, "Wick lacks the dtype %s", lacking[number]);
  if (!wk_dtype_is_valid(number))
    return wk_fail(WK_ERR_UNSUPPORTED, "Wick has no dtype with PyTorch's number %" PRId64, number);
  *dtype = (wk_dtype)number;
  return true;
}
