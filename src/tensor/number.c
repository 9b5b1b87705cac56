#include "tensor/number.h"

#include <float.h>
#include <math.h>

#include "base/error.h"
#include "base/half.h"

void *wk_element_at(const wk_tensor *tensor, int64_t position) {
  const wk_geometry *geo = &tensor->geo;
  int64_t offset = geo->offset;
  for (int d = geo->rank - 1; d > 0; d--) {
    offset += position % geo->sizes[d] * geo->strides[d];
    position /= geo->sizes[d];
  }
  if (geo->rank > 0) offset += position * geo->strides[0];
  return (char *)tensor->storage->data + offset * wk_dtype_size(geo->dtype);
}

wk_box wk_element_load(wk_dtype dtype, const void *element) {
  const float *floats = element;
  const double *doubles = element;
  switch (dtype) {
    case WK_BOOL: return wk_box_bool(*(const uint8_t *)element != 0);
    case WK_UINT8: return wk_box_int(*(const uint8_t *)element);
    case WK_INT8: return wk_box_int(*(const int8_t *)element);
    case WK_INT16: return wk_box_int(*(const int16_t *)element);
    case WK_INT32: return wk_box_int(*(const int32_t *)element);
    case WK_INT64: return wk_box_int(*(const int64_t *)element);
    case WK_FLOAT16: return wk_box_float(wk_f16_to_float(*(const uint16_t *)element));
    case WK_BFLOAT16: return wk_box_float(wk_bf16_to_float(*(const uint16_t *)element));
    case WK_FLOAT32: return wk_box_float(floats[0]);
    case WK_FLOAT64: return wk_box_float(doubles[0]);
    case WK_COMPLEX64: return wk_box_complex(floats[0], floats[1]);
    case WK_COMPLEX128: return wk_box_complex(doubles[0], doubles[1]);
  }
  return WK_FAIL_BOX(WK_ERR_INTERNAL, "%d is not a dtype", (int)dtype);
}

static double imaginary_part(wk_box number) {
  return number.kind == WK_BOX_COMPLEX ? number.parts[1] : 0;
}

/* Out of range, and for NaN, this gives what x86 does; C leaves it undefined. */
static int64_t truncated(wk_box number) {
  if (number.kind == WK_BOX_INT) return number.integer;
  double real = wk_unbox_real(number);
  return real >= -0x1p63 && real < 0x1p63 ? (int64_t)real : INT64_MIN;
}

void wk_element_store(wk_dtype dtype, void *element, wk_box number) {
  double real = wk_unbox_real(number), *doubles = element;
  /* An int is rounded once, not by way of a double. */
  float single = number.kind == WK_BOX_INT ? (float)number.integer : (float)real, *floats = element;
  switch (dtype) {
    case WK_BOOL: *(uint8_t *)element = real != 0 || imaginary_part(number) != 0; break;
    case WK_UINT8:
    case WK_INT8: *(uint8_t *)element = (uint8_t)truncated(number); break;
    case WK_INT16: *(uint16_t *)element = (uint16_t)truncated(number); break;
    case WK_INT32: *(uint32_t *)element = (uint32_t)truncated(number); break;
    case WK_INT64: *(int64_t *)element = truncated(number); break;
    case WK_FLOAT16: *(uint16_t *)element = wk_f16_from_float(single); break;
    case WK_BFLOAT16: *(uint16_t *)element = wk_bf16_from_float(single); break;
    case WK_COMPLEX64: floats[1] = (float)imaginary_part(number); /* fall through */
    case WK_FLOAT32: floats[0] = single; break;
    case WK_COMPLEX128: doubles[1] = imaginary_part(number); /* fall through */
    case WK_FLOAT64: doubles[0] = real; break;
  }
}

static bool real_fits(double value, wk_dtype dtype) {
  static const double largest[WK_DTYPE_LIMIT] = {[WK_FLOAT16] = 65504,
                                                 [WK_BFLOAT16] = 0x1.fep127,
                                                 [WK_FLOAT32] = FLT_MAX,
                                                 [WK_FLOAT64] = DBL_MAX};
  return !isfinite(value) || fabs(value) <= largest[wk_dtypes[dtype].real];
}

static bool number_fits(wk_box number, wk_dtype dtype) {
  if (dtype == WK_BOOL || number.kind == WK_BOX_BOOL) return true;
  double real = wk_unbox_real(number), imaginary = imaginary_part(number);
  if (imaginary != 0 && !(wk_dtype_is_complex(dtype) && real_fits(imaginary, dtype))) return false;
  if (!wk_dtype_is_exact(dtype)) return real_fits(real, dtype);
  if (dtype == WK_INT64) return number.kind == WK_BOX_INT || (real >= -0x1p63 && real <= 0x1p63);
  /* PyTorch lets a negative int wrap into uint8. */
  if (dtype == WK_UINT8) return real <= 255 && real >= (number.kind == WK_BOX_INT ? -255 : 0);
  double limit = ldexp(1, 8 * wk_dtype_size(dtype) - 1);
  return real >= -limit && real <= limit - 1;
}

bool wk_number_check_fits(wk_box number, wk_dtype dtype) {
  return number_fits(number, dtype) ||
         wk_fail(WK_ERR_ARGUMENT, "the %s %g cannot be converted to %s without overflow",
                 wk_box_kind_name(number.kind), wk_unbox_real(number), wk_dtype_name(dtype));
}

wk_dtype wk_number_dtype(wk_box number) {
  switch (number.kind) {
    case WK_BOX_BOOL: return WK_BOOL;
    case WK_BOX_INT: return WK_INT64;
    case WK_BOX_COMPLEX: return WK_COMPLEX128;
    default: return WK_FLOAT64;
  }
}

wk_tensor *wk_number_wrap(wk_box number) {
  wk_tensor *tensor = wk_box_ok(number) ? wk_tensor_host(wk_number_dtype(number), 0, NULL) : NULL;
  if (!tensor) return NULL;
  wk_element_store(tensor->geo.dtype, tensor->storage->data, number);
  tensor->is_number = true;
  if (!number.varying) tensor->storage->kind = WK_STORAGE_LITERAL;
  return tensor;
}

/* The classes of operand, from the weakest. */
enum { PYTHON_SCALAR, ZERO_DIM, DIMENSIONED, OPERAND_CLASSES };

static void add_dtype(wk_promotion *promotion, int standing, wk_dtype dtype) {
  /* A Python float stands for the default dtype, whatever holds it. */
  if (standing == PYTHON_SCALAR && !wk_dtype_is_exact(dtype))
    dtype = wk_dtype_is_complex(dtype) ? WK_COMPLEX64 : WK_FLOAT32;
  promotion->dtype[standing] =
      promotion->seen[standing] ? wk_dtype_promote(promotion->dtype[standing], dtype) : dtype;
  promotion->seen[standing] = true;
}

void wk_promotion_add(wk_promotion *promotion, wk_box operand) {
  if (wk_box_is_number(operand)) {
    add_dtype(promotion, PYTHON_SCALAR, wk_number_dtype(operand));
  } else if (operand.kind == WK_BOX_TENSOR) {
    const wk_tensor *tensor = operand.tensor;
    int standing = tensor->is_number       ? PYTHON_SCALAR
                   : tensor->geo.rank == 0 ? ZERO_DIM
                                           : DIMENSIONED;
    add_dtype(promotion, standing, tensor->geo.dtype);
  } else if (wk_box_is_sequence(operand)) {
    for (int i = 0; i < operand.list->count; i++) wk_promotion_add(promotion, operand.list->at[i]);
  }
}

/* The weaker operand counts only if it is of a higher category. A complex one then takes on the
 * stronger float's precision. */
static wk_dtype combine(wk_dtype stronger, wk_dtype weaker) {
  if (wk_dtype_category(weaker) <= wk_dtype_category(stronger)) return stronger;
  return wk_dtype_is_floating(stronger) ? wk_dtype_promote(stronger, WK_COMPLEX64) : weaker;
}

wk_dtype wk_promotion_result(const wk_promotion *promotion) {
  wk_dtype result = WK_FLOAT32;
  bool any = false;
  for (int standing = 0; standing < OPERAND_CLASSES; standing++) {
    if (!promotion->seen[standing]) continue;
    result = any ? combine(promotion->dtype[standing], result) : promotion->dtype[standing];
    any = true;
  }
  return result;
}

wk_dtype wk_result_type(const wk_box *operands, int count) {
  wk_promotion promotion = {0};
  for (int i = 0; i < count; i++) wk_promotion_add(&promotion, operands[i]);
  return wk_promotion_result(&promotion);
}
