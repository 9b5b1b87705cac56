/* Portable vectors, which the compiler maps to whatever the baseline processor has. See simd.h. */
#pragma once

#include <math.h>

#include "kernels/simd/four_lanes.h"

#define WK_REGISTERS 16

static WK_INLINE wk_vf32 wk_vfma(wk_vf32 a, wk_vf32 b, wk_vf32 c) { return a * b + c; }
static WK_INLINE wk_vf32 wk_vfnma(wk_vf32 a, wk_vf32 b, wk_vf32 c) { return c - a * b; }
static WK_INLINE wk_vf64 wk_vfma_f64(wk_vf64 a, wk_vf64 b, wk_vf64 c) { return a * b + c; }
static WK_INLINE wk_vf32 wk_vsqrt(wk_vf32 x) {
  return (wk_vf32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
}

/* wk_f16_to_float without branches. It makes no denormal, so flushing them does not affect it. */
static WK_INLINE wk_vf32 wk_vload_f16(const uint16_t *p) {
  wk_vu32 bits = (wk_vu32)wk_vload_bf16(p);
  wk_vi32 magnitude = (wk_vi32)((bits & 0x7fffffffu) >> 16), rebias = (wk_vi32){0} + (112 << 23);
  wk_vi32 normal = (magnitude << 13) + rebias + (rebias & (magnitude >= 0x7c00));
  wk_vf32 subnormal = __builtin_convertvector(magnitude, wk_vf32) * 0x1p-24f;
  wk_vf32 value = wk_vselect(magnitude < 0x0400, subnormal, (wk_vf32)normal);
  return (wk_vf32)((wk_vu32)value | (bits & 0x80000000u));
}
static WK_INLINE void wk_vstore_f16(uint16_t *p, wk_vf32 v) {
  for (int i = 0; i < WK_LANES; i++) p[i] = wk_f16_from_float(v[i]);
}
