/* Vectors for AVX2 with FMA and F16C. See simd.h. */
#pragma once

#include <immintrin.h>

#define WK_REGISTERS 16

typedef wk_vi32 wk_vmask;

static WK_INLINE wk_vf32 wk_vfma(wk_vf32 a, wk_vf32 b, wk_vf32 c) {
  return _mm256_fmadd_ps(a, b, c);
}
static WK_INLINE wk_vf32 wk_vfnma(wk_vf32 a, wk_vf32 b, wk_vf32 c) {
  return _mm256_fnmadd_ps(a, b, c);
}
static WK_INLINE wk_vf64 wk_vfma_f64(wk_vf64 a, wk_vf64 b, wk_vf64 c) {
  return _mm256_fmadd_pd(a, b, c);
}
static WK_INLINE wk_vf32 wk_vsqrt(wk_vf32 x) { return _mm256_sqrt_ps(x); }
static WK_INLINE wk_vf32 wk_vmin(wk_vf32 a, wk_vf32 b) { return _mm256_min_ps(a, b); }
static WK_INLINE wk_vf32 wk_vmax(wk_vf32 a, wk_vf32 b) { return _mm256_max_ps(a, b); }

static WK_INLINE wk_vmask wk_veq(wk_vf32 a, wk_vf32 b) { return a == b; }
static WK_INLINE wk_vmask wk_vne(wk_vf32 a, wk_vf32 b) { return a != b; }
static WK_INLINE wk_vmask wk_vlt(wk_vf32 a, wk_vf32 b) { return a < b; }
static WK_INLINE wk_vmask wk_vle(wk_vf32 a, wk_vf32 b) { return a <= b; }
static WK_INLINE wk_vmask wk_vfirst(int64_t n) {
  return (wk_vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n;
}
static WK_INLINE bool wk_vany(wk_vmask mask) { return _mm256_movemask_ps((__m256)mask) != 0; }
static WK_INLINE unsigned wk_vbits(wk_vmask mask) {
  return (unsigned)_mm256_movemask_ps((__m256)mask);
}
static WK_INLINE wk_vf32 wk_vselect(wk_vmask mask, wk_vf32 a, wk_vf32 b) {
  return _mm256_blendv_ps(b, a, (__m256)mask);
}

static WK_INLINE wk_vf32 wk_vload_n(const float *p, int64_t n) {
  return _mm256_maskload_ps(p, (__m256i)wk_vfirst(n));
}
/* In pieces, since the masked store is microcoded on AMD processors. */
static WK_INLINE void wk_vstore_n(float *p, wk_vf32 v, int64_t n) {
  if (n == WK_LANES) {
    _mm256_storeu_ps(p, v);
    return;
  }
  __m128 rest = _mm256_castps256_ps128(v);
  if (n & 4) {
    _mm_storeu_ps(p, rest);
    rest = _mm256_extractf128_ps(v, 1);
    p += 4;
  }
  if (n & 2) {
    memcpy(p, &rest, 2 * sizeof *p);
    rest = _mm_movehl_ps(rest, rest);
    p += 2;
  }
  if (n & 1) *p = rest[0];
}

static WK_INLINE wk_vf32 wk_vload_f16(const uint16_t *p) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const void *)p));
}
static WK_INLINE void wk_vstore_f16(uint16_t *p, wk_vf32 v) {
  _mm_storeu_si128((void *)p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
static WK_INLINE wk_vf32 wk_vload_bf16(const uint16_t *p) {
  return (wk_vf32)((wk_vu32)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)p)) << 16);
}

static WK_INLINE float wk_vsum(wk_vf32 v) {
  __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}
static WK_INLINE float wk_vhighest(wk_vf32 v) {
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(v), _mm256_extractf128_ps(v, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return _mm_max_ss(half, _mm_movehdup_ps(half))[0];
}

static WK_INLINE void wk_vtranspose(wk_vf32 rows[WK_LANES]) {
  /* Transposes the four 4x4 blocks, then exchanges the two that are off the diagonal. */
  wk_vf32 blocks[WK_LANES];
  WK_UNROLL
  for (int i = 0; i < WK_LANES; i += 4) {
    wk_vf32 low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    wk_vf32 high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    wk_vf32 low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
    wk_vf32 high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
    blocks[i] = _mm256_shuffle_ps(low01, low23, 0x44);
    blocks[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
    blocks[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
    blocks[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
  }
  WK_UNROLL
  for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_permute2f128_ps(blocks[i], blocks[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(blocks[i], blocks[i + 4], 0x31);
  }
}
