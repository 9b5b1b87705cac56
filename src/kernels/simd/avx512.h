/* Vectors for AVX-512. See simd.h. */
#pragma once

#include <immintrin.h>

#define WK_REGISTERS 32

typedef __mmask16 wk_vmask;

static WK_INLINE wk_vf32 wk_vfma(wk_vf32 a, wk_vf32 b, wk_vf32 c) {
  return _mm512_fmadd_ps(a, b, c);
}
static WK_INLINE wk_vf32 wk_vfnma(wk_vf32 a, wk_vf32 b, wk_vf32 c) {
  return _mm512_fnmadd_ps(a, b, c);
}
static WK_INLINE wk_vf64 wk_vfma_f64(wk_vf64 a, wk_vf64 b, wk_vf64 c) {
  return _mm512_fmadd_pd(a, b, c);
}
static WK_INLINE wk_vf32 wk_vsqrt(wk_vf32 x) { return _mm512_sqrt_ps(x); }
static WK_INLINE wk_vf32 wk_vmin(wk_vf32 a, wk_vf32 b) { return _mm512_min_ps(a, b); }
static WK_INLINE wk_vf32 wk_vmax(wk_vf32 a, wk_vf32 b) { return _mm512_max_ps(a, b); }

static WK_INLINE wk_vmask wk_veq(wk_vf32 a, wk_vf32 b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}
static WK_INLINE wk_vmask wk_vne(wk_vf32 a, wk_vf32 b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ);
}
static WK_INLINE wk_vmask wk_vlt(wk_vf32 a, wk_vf32 b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}
static WK_INLINE wk_vmask wk_vle(wk_vf32 a, wk_vf32 b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}
static WK_INLINE wk_vmask wk_vfirst(int64_t n) { return (wk_vmask)((1u << n) - 1); }
static WK_INLINE bool wk_vany(wk_vmask mask) { return mask != 0; }
static WK_INLINE unsigned wk_vbits(wk_vmask mask) { return mask; }
static WK_INLINE wk_vf32 wk_vselect(wk_vmask mask, wk_vf32 a, wk_vf32 b) {
  return _mm512_mask_blend_ps(mask, b, a);
}

static WK_INLINE wk_vf32 wk_vload_n(const float *p, int64_t n) {
  return _mm512_maskz_loadu_ps(wk_vfirst(n), p);
}
static WK_INLINE void wk_vstore_n(float *p, wk_vf32 v, int64_t n) {
  _mm512_mask_storeu_ps(p, wk_vfirst(n), v);
}

static WK_INLINE wk_vf32 wk_vload_f16(const uint16_t *p) {
  return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)p));
}
static WK_INLINE void wk_vstore_f16(uint16_t *p, wk_vf32 v) {
  _mm256_storeu_si256((void *)p, _mm512_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
static WK_INLINE wk_vf32 wk_vload_bf16(const uint16_t *p) {
  return (wk_vf32)((wk_vu32)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)p)) << 16);
}

static WK_INLINE float wk_vsum(wk_vf32 v) { return _mm512_reduce_add_ps(v); }
static WK_INLINE float wk_vhighest(wk_vf32 v) { return _mm512_reduce_max_ps(v); }

static WK_INLINE void wk_vtranspose(wk_vf32 rows[WK_LANES]) {
  /* Interleaving row i with row i + 8, four times over, is a transposition. */
  const wk_vi32 low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
  WK_UNROLL
  for (int round = 0; round < 4; round++) {
    wk_vf32 mixed[WK_LANES];
    WK_UNROLL
    for (int i = 0; i < 8; i++) {
      mixed[2 * i] = _mm512_permutex2var_ps(rows[i], (__m512i)low, rows[i + 8]);
      mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], (__m512i)high, rows[i + 8]);
    }
    WK_UNROLL
    for (int i = 0; i < WK_LANES; i++) rows[i] = mixed[i];
  }
}
