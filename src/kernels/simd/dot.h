/* Integer dot products, on top of simd.h. Each 32-bit lane sums the products of its own parts, and
 * wraps round on overflow; nothing saturates.
 *
 *   WK_DOT_BYTES             1 if bytes multiply faster than int16 do, and 0 otherwise
 *   wk_vdot_pairs(sum, a, b)  two int16 in each lane; only without WK_DOT_BYTES
 *   wk_vadd_pairs(a, b)       likewise
 *   wk_vdot_quads(sum, a, b)  four bytes in each lane; only with it. Those of `b` are signed. Those
 *                            of `a` are unsigned on x86 and signed on Arm: WK_DOT_BIAS more than
 *                            an int8.
 *   wk_vdot_nibbles(sum, a, b)  `a` has bytes below 16, and `b` signed ones above -128. The sum is
 *                            of a private form that has room for eight steps, and
 *                            wk_vnibble_total(sum) gives its value. */
#pragma once

#include "kernels/simd/simd.h"

typedef int16_t wk_vi16 __attribute__((vector_size(4 * WK_LANES)));
typedef uint16_t wk_vu16x2 __attribute__((vector_size(4 * WK_LANES)));

static WK_INLINE wk_vi32 wk_vload_i32(const void *p) {
  wk_vi32 v;
  memcpy(&v, p, sizeof v);
  return v;
}
static WK_INLINE void wk_vstore_i32(void *p, wk_vi32 v) { memcpy(p, &v, sizeof v); }

/* Four bytes, in every lane. */
static WK_INLINE wk_vi32 wk_vbroadcast_i32(const void *p) {
  int32_t word;
  memcpy(&word, p, sizeof word);
  return (wk_vi32){0} + word;
}

static WK_INLINE wk_vf32 wk_vto_float(wk_vi32 v) { return __builtin_convertvector(v, wk_vf32); }

/* Bytes 0 and 2 of each lane, and bytes 1 and 3, as int16. */
static WK_INLINE wk_vi32 wk_veven_bytes(wk_vi32 v) {
  return (wk_vi32)((wk_vi16)((wk_vu16x2)v << 8) >> 8);
}
static WK_INLINE wk_vi32 wk_vodd_bytes(wk_vi32 v) { return (wk_vi32)((wk_vi16)v >> 8); }

#if defined(WK_BUILD_NEON)

#define WK_DOT_BYTES 1
#define WK_DOT_BIAS 0
static WK_INLINE wk_vi32 wk_vdot_quads(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
  int8x16_t x = (int8x16_t)a, y = (int8x16_t)b;
#if defined(WK_BUILD_DOT)
  return vdotq_s32(sum, x, y);
#else
  int32x4_t low = vpaddlq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)));
  return vaddq_s32(sum, vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(x, y))));
#endif
}

#elif defined(WK_BUILD_DOT)

#define WK_DOT_BYTES 1
#define WK_DOT_BIAS 128
static WK_INLINE wk_vi32 wk_vdot_quads(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
#if defined(WK_BUILD_AVX512)
  return (wk_vi32)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#else
  return (wk_vi32)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
#endif
}

#elif defined(WK_BUILD_AVX2) || (defined(WK_BUILD_AVX512) && !defined(WK_EMULATED_AVX512))

#define WK_DOT_BYTES 0
/* Spelled out for the reason that wk_vaccumulate is. */
#define WK_MULTIPLY_ADD(multiply, add, sum, a, b)                                                  \
  wk_vi32 product;                                                                                 \
  __asm__ volatile(multiply " %3, %2, %1\n\t" add " %1, %0, %0"                                    \
                   : "+v"(sum), "=v"(product)                                                      \
                   : "v"(a), "v"(b))
static WK_INLINE wk_vi32 wk_vdot_pairs(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
  WK_MULTIPLY_ADD("vpmaddwd", "vpaddd", sum, a, b);
  return sum;
}
static WK_INLINE wk_vi32 wk_vadd_pairs(wk_vi32 a, wk_vi32 b) {
  wk_vi32 sum;
  __asm__ volatile("vpaddw %2, %1, %0" : "=v"(sum) : "v"(a), "v"(b));
  return sum;
}
/* The sum is two int16, and sixteen products of 15 and 127 fit in one. */
static WK_INLINE wk_vi32 wk_vdot_nibbles(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
  WK_MULTIPLY_ADD("vpmaddubsw", "vpaddw", sum, a, b);
  return sum;
}
static WK_INLINE wk_vi32 wk_vnibble_total(wk_vi32 sum) {
#if defined(WK_BUILD_AVX512)
  return (wk_vi32)_mm512_madd_epi16((__m512i)sum, _mm512_set1_epi16(1));
#else
  return (wk_vi32)_mm256_madd_epi16((__m256i)sum, _mm256_set1_epi16(1));
#endif
}

#else

#define WK_DOT_BYTES 0
static WK_INLINE wk_vi32 wk_vdot_pairs(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
  wk_vi32 low = ((wk_vi32)((wk_vu32)a << 16) >> 16) * ((wk_vi32)((wk_vu32)b << 16) >> 16);
  return (wk_vi32)((wk_vu32)sum + (wk_vu32)low + (wk_vu32)((a >> 16) * (b >> 16)));
}
static WK_INLINE wk_vi32 wk_vadd_pairs(wk_vi32 a, wk_vi32 b) {
  return (wk_vi32)((wk_vu16x2)a + (wk_vu16x2)b);
}
static WK_INLINE wk_vi32 wk_vdot_nibbles(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
  wk_vi16 even = (wk_vi16)wk_veven_bytes(a) * (wk_vi16)wk_veven_bytes(b);
  return (wk_vi32)((wk_vi16)sum + even + (wk_vi16)wk_vodd_bytes(a) * (wk_vi16)wk_vodd_bytes(b));
}
static WK_INLINE wk_vi32 wk_vnibble_total(wk_vi32 sum) {
  return ((wk_vi32)((wk_vu32)sum << 16) >> 16) + (sum >> 16);
}

#endif

#if WK_DOT_BYTES
static WK_INLINE wk_vi32 wk_vdot_nibbles(wk_vi32 sum, wk_vi32 a, wk_vi32 b) {
  return wk_vdot_quads(sum, a, b);
}
static WK_INLINE wk_vi32 wk_vnibble_total(wk_vi32 sum) { return sum; }
#endif

/* WK_LANES unsigned bytes. */
static WK_INLINE wk_vi32 wk_vload_u8(const void *p) {
#if defined(WK_BUILD_AVX512)
  return (wk_vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128(p));
#elif defined(WK_BUILD_AVX2)
  return (wk_vi32)_mm256_cvtepu8_epi32(_mm_loadl_epi64(p));
#else
  const uint8_t *bytes = p;
  return (wk_vi32){bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
}

/* And signed ones. */
static WK_INLINE wk_vi32 wk_vload_i8(const void *p) {
#if defined(WK_BUILD_AVX512)
  return (wk_vi32)_mm512_cvtepi8_epi32(_mm_loadu_si128(p));
#elif defined(WK_BUILD_AVX2)
  return (wk_vi32)_mm256_cvtepi8_epi32(_mm_loadl_epi64(p));
#else
  return (wk_vload_u8(p) ^ 128) - 128;
#endif
}

/* The low byte of each lane; and the low half of each, with every quad in the order 0, 2, 1, 3. */
#if defined(WK_BUILD_AVX512)
static WK_INLINE void wk_vstore_bytes(void *p, wk_vi32 v) {
  _mm_storeu_si128(p, _mm512_cvtepi32_epi8((__m512i)v));
}
static WK_INLINE void wk_vstore_pairs(void *p, wk_vi32 v) {
  _mm256_storeu_si256(p, _mm512_cvtepi32_epi16(_mm512_shuffle_epi32((__m512i)v, _MM_PERM_DBCA)));
}
#elif defined(WK_BUILD_AVX2)
static WK_INLINE void wk_vstore_bytes(void *p, wk_vi32 v) {
  __m256i bytes = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
  _mm_storel_epi64(
      p, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}
static WK_INLINE void wk_vstore_pairs(void *p, wk_vi32 v) {
  __m256i pairs = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi64x(0x0d0c050409080100));
  _mm_storeu_si128(p, _mm256_castsi256_si128(_mm256_permute4x64_epi64(pairs, 0x08)));
}
#else
static WK_INLINE void wk_vstore_bytes(void *p, wk_vi32 v) {
  uint8_t bytes[] = {(uint8_t)v[0], (uint8_t)v[1], (uint8_t)v[2], (uint8_t)v[3]};
  memcpy(p, bytes, sizeof bytes);
}
static WK_INLINE void wk_vstore_pairs(void *p, wk_vi32 v) {
  uint16_t pairs[] = {(uint16_t)v[0], (uint16_t)v[2], (uint16_t)v[1], (uint16_t)v[3]};
  memcpy(p, pairs, sizeof pairs);
}
#endif

/* Adding this to a float below 2^22 rounds it to an integer, which the low bits then hold. */
#define WK_ROUNDER 0x1.8p23f
