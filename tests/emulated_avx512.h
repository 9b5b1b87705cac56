/* The AVX-512 and VNNI intrinsics that the kernels use, a lane at a time, as Intel's manual defines
 * them. With WICK_EMULATE_AVX512 it is included before each such kernel, so that a processor with
 * only AVX2 can test their tiles, tails and packing. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define EMU_FUNCTION static __attribute__((noinline, unused))
#define EMU_VECTOR(type, lanes) type __attribute__((vector_size(sizeof(type) * (lanes))))
#define EMU_LANEWISE(type, lanes, value)                                                           \
  EMU_VECTOR(type, lanes) result;                                                                  \
  for (int i = 0; i < (lanes); i++) result[i] = (type)(value)
#define EMU_AS(type, lanes, vector) ((EMU_VECTOR(type, lanes))(vector))

EMU_FUNCTION __m512 emulated_fmadd_ps(__m512 a, __m512 b, __m512 c) {
  EMU_LANEWISE(float, 16, __builtin_fmaf(a[i], b[i], c[i]));
  return result;
}
EMU_FUNCTION __m512d emulated_fmadd_pd(__m512d a, __m512d b, __m512d c) {
  EMU_LANEWISE(double, 8, __builtin_fma(a[i], b[i], c[i]));
  return result;
}
EMU_FUNCTION __m512 emulated_sqrt(__m512 x) {
  EMU_LANEWISE(float, 16, __builtin_sqrtf(x[i]));
  return result;
}

/* The second operand wins unless the comparison holds, so also if either is NaN. */
EMU_FUNCTION __m512 emulated_min(__m512 a, __m512 b) {
  EMU_LANEWISE(float, 16, a[i] < b[i] ? a[i] : b[i]);
  return result;
}
EMU_FUNCTION __m512 emulated_max(__m512 a, __m512 b) {
  EMU_LANEWISE(float, 16, a[i] > b[i] ? a[i] : b[i]);
  return result;
}

EMU_FUNCTION __mmask16 emulated_compare(__m512 a, __m512 b, int how) {
  unsigned mask = 0;
  for (int i = 0; i < 16; i++)
    mask |= (unsigned)(how == _CMP_EQ_OQ    ? a[i] == b[i]
                       : how == _CMP_NEQ_UQ ? a[i] != b[i]
                       : how == _CMP_LT_OQ  ? a[i] < b[i]
                                            : a[i] <= b[i])
            << i;
  return (__mmask16)mask;
}
EMU_FUNCTION __m512 emulated_blend(__mmask16 mask, __m512 a, __m512 b) {
  EMU_LANEWISE(float, 16, mask >> i & 1 ? b[i] : a[i]);
  return result;
}
EMU_FUNCTION __m512 emulated_load(__mmask16 mask, const float *from) {
  EMU_LANEWISE(float, 16, mask >> i & 1 ? from[i] : 0);
  return result;
}
EMU_FUNCTION void emulated_store(float *to, __mmask16 mask, __m512 v) {
  for (int i = 0; i < 16; i++)
    if (mask >> i & 1) to[i] = v[i];
}

EMU_FUNCTION __m512 emulated_from_half(__m256i v) {
  EMU_LANEWISE(float, 16, _cvtsh_ss(EMU_AS(uint16_t, 16, v)[i]));
  return result;
}
EMU_FUNCTION __m256i emulated_to_half(__m512 v) {
  EMU_LANEWISE(uint16_t, 16, _cvtss_sh(v[i], _MM_FROUND_TO_NEAREST_INT));
  return (__m256i)result;
}

EMU_FUNCTION float emulated_reduce(__m512 v, int is_sum) {
  for (int half = 8; half > 0; half /= 2)
    for (int i = 0; i < half; i++)
      v[i] = is_sum ? v[i] + v[i + half] : v[i] > v[i + half] ? v[i] : v[i + half];
  return v[0];
}

EMU_FUNCTION __m512 emulated_permute(__m512 a, __m512i indices, __m512 b) {
  EMU_LANEWISE(
      float, 16,
      (EMU_AS(int32_t, 16, indices)[i] & 16 ? b : a)[EMU_AS(int32_t, 16, indices)[i] & 15]);
  return result;
}
EMU_FUNCTION __m512i emulated_shuffle(__m512i v, int order) {
  EMU_LANEWISE(int32_t, 16, EMU_AS(int32_t, 16, v)[(i & ~3) + (order >> 2 * (i & 3) & 3)]);
  return (__m512i)result;
}

/* Unsigned bytes times signed ones, four to a lane, with no saturation. */
static inline uint32_t emulated_quad(uint32_t sum, uint32_t a, uint32_t b) {
  for (int at = 0; at < 32; at += 8) sum += (uint32_t)((uint8_t)(a >> at) * (int8_t)(b >> at));
  return sum;
}
#define EMU_QUADS(lanes)                                                                           \
  EMU_LANEWISE(uint32_t, lanes,                                                                    \
               emulated_quad(EMU_AS(uint32_t, lanes, sum)[i], EMU_AS(uint32_t, lanes, a)[i],       \
                             EMU_AS(uint32_t, lanes, b)[i]))
EMU_FUNCTION __m512i emulated_dot_512(__m512i sum, __m512i a, __m512i b) {
  EMU_QUADS(16);
  return (__m512i)result;
}
EMU_FUNCTION __m256i emulated_dot_256(__m256i sum, __m256i a, __m256i b) {
  EMU_QUADS(8);
  return (__m256i)result;
}

#define EMU_CONVERTED(v, from, to) __builtin_convertvector(EMU_AS(from, 16, v), EMU_VECTOR(to, 16))

/* Without optimisation the compiler's header has some of these as macros. */
#undef _mm512_cmp_ps_mask
#undef _mm512_cvtps_ph
#undef _mm512_mask_blend_ps
#undef _mm512_shuffle_epi32

#define _mm256_dpbusd_avx_epi32 emulated_dot_256
#define _mm512_cmp_ps_mask emulated_compare
#define _mm512_cvtepi32_epi16(v) ((__m256i)EMU_CONVERTED(v, int32_t, int16_t))
#define _mm512_cvtepi32_epi8(v) ((__m128i)EMU_CONVERTED(v, int32_t, int8_t))
#define _mm512_cvtepi8_epi32(v) ((__m512i)EMU_CONVERTED(v, int8_t, int32_t))
#define _mm512_cvtepu16_epi32(v) ((__m512i)EMU_CONVERTED(v, uint16_t, int32_t))
#define _mm512_cvtepu8_epi32(v) ((__m512i)EMU_CONVERTED(v, uint8_t, int32_t))
#define _mm512_cvtph_ps emulated_from_half
#define _mm512_cvtps_ph(v, nearest) emulated_to_half(v)
#define _mm512_dpbusd_epi32 emulated_dot_512
#define _mm512_fmadd_pd emulated_fmadd_pd
#define _mm512_fmadd_ps emulated_fmadd_ps
#define _mm512_fnmadd_ps(a, b, c) emulated_fmadd_ps(-(a), b, c)
#define _mm512_mask_blend_ps emulated_blend
#define _mm512_mask_storeu_ps emulated_store
#define _mm512_maskz_loadu_ps emulated_load
#define _mm512_max_ps emulated_max
#define _mm512_min_ps emulated_min
#define _mm512_permutex2var_ps emulated_permute
#define _mm512_reduce_add_ps(v) emulated_reduce(v, 1)
#define _mm512_reduce_max_ps(v) emulated_reduce(v, 0)
#define _mm512_shuffle_epi32 emulated_shuffle
#define _mm512_sqrt_ps emulated_sqrt
