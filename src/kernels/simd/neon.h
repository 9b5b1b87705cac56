/* Vectors for AArch64's Advanced SIMD. See simd.h. */
#pragma once

#include <arm_neon.h>

#include "kernels/simd/four_lanes.h"

#define WK_REGISTERS 32

static WK_INLINE wk_vf32 wk_vfma(wk_vf32 a, wk_vf32 b, wk_vf32 c) { return vfmaq_f32(c, a, b); }
static WK_INLINE wk_vf32 wk_vfnma(wk_vf32 a, wk_vf32 b, wk_vf32 c) { return vfmsq_f32(c, a, b); }
static WK_INLINE wk_vf64 wk_vfma_f64(wk_vf64 a, wk_vf64 b, wk_vf64 c) { return vfmaq_f64(c, a, b); }
static WK_INLINE wk_vf32 wk_vsqrt(wk_vf32 x) { return vsqrtq_f32(x); }

static WK_INLINE wk_vf32 wk_vload_f16(const uint16_t *p) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p)));
}
static WK_INLINE void wk_vstore_f16(uint16_t *p, wk_vf32 v) {
  vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}
