/* Applies a wk_activation to vectors in registers, or to rows in the cache. */
#pragma once

#include "kernels/activation.h"
#include "kernels/simd/math.h"

/* For a constant `kind` this is one formula; otherwise it is all of them, so use it sparingly. */
static WK_INLINE wk_vf32 wk_vactivate_as(wk_activation_kind kind, wk_vf32 x, wk_vf32 low,
                                         wk_vf32 high) {
  switch (kind) {
    case WK_ACTIVATION_NONE: break;
    case WK_ACTIVATION_CLAMP: return wk_vclamp(x, low, high);
    case WK_ACTIVATION_GELU: return wk_vgelu(x);
    case WK_ACTIVATION_GELU_TANH: return wk_vgelu_tanh(x);
    case WK_ACTIVATION_SILU: return wk_vsilu(x);
    case WK_ACTIVATION_SIGMOID: return wk_vsigmoid(x);
    case WK_ACTIVATION_TANH: return wk_vtanh(x);
    case WK_ACTIVATION_HARDSWISH: return x * wk_vclamp(x + 3, wk_vzero(), wk_vsplat(6)) / 6;
    case WK_ACTIVATION_LEAKY_RELU: return wk_vselect(wk_vgt(x, wk_vzero()), x, x * low);
  }
  return x;
}

static WK_INLINE void wk_activate_rows_as(wk_activation_kind kind, const wk_activation *activation,
                                          float *data, int64_t stride, int64_t rows,
                                          int64_t columns) {
  wk_vf32 low = wk_vsplat(activation->low), high = wk_vsplat(activation->high);
  int64_t whole = columns / WK_LANES * WK_LANES, rest = columns - whole;
  for (float *row = data; rows > 0; rows--, row += stride) {
    for (int64_t i = 0; i < whole; i += WK_LANES)
      wk_vstore(row + i, wk_vactivate_as(kind, wk_vload(row + i), low, high));
    if (rest)
      wk_vstore_n(row + whole, wk_vactivate_as(kind, wk_vload_n(row + whole, rest), low, high),
                  rest);
  }
}

/* In place. Not inlined: a tile clamps in registers, and calls this for the costly kinds. */
__attribute__((noinline, unused)) static void wk_activate_rows(const wk_activation *activation,
                                                               float *data, int64_t stride,
                                                               int64_t rows, int64_t columns) {
#define WK_ACTIVATE_CASE(kind)                                                                     \
  case kind: wk_activate_rows_as(kind, activation, data, stride, rows, columns); break
  switch (activation->kind) {
    case WK_ACTIVATION_NONE:
      break;
      WK_ACTIVATE_CASE(WK_ACTIVATION_CLAMP);
      WK_ACTIVATE_CASE(WK_ACTIVATION_GELU);
      WK_ACTIVATE_CASE(WK_ACTIVATION_GELU_TANH);
      WK_ACTIVATE_CASE(WK_ACTIVATION_SILU);
      WK_ACTIVATE_CASE(WK_ACTIVATION_SIGMOID);
      WK_ACTIVATE_CASE(WK_ACTIVATION_TANH);
      WK_ACTIVATE_CASE(WK_ACTIVATION_HARDSWISH);
      WK_ACTIVATE_CASE(WK_ACTIVATION_LEAKY_RELU);
  }
#undef WK_ACTIVATE_CASE
}
