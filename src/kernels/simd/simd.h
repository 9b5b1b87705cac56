/* The vectors of the instruction set that this file is being compiled for.
 *
 * wk_vf32 has WK_LANES floats and wk_vi32 as many ints; wk_vf64 has half as many doubles. They are
 * the compiler's vector types, so operators and subscripts work on them. No load or store needs
 * alignment. This header has what can be said once, and that of each instruction set adds:
 *
 *   WK_REGISTERS              how many vector registers there are
 *   wk_vfma(a, b, c)          a * b + c, fused where the hardware can; wk_vfnma is c - a * b
 *   wk_vsqrt, wk_vfma_f64
 *   wk_vmin(a, b), wk_vmax    a < b ? a : b, and a > b ? a : b; so `b` if either is NaN
 *   wk_veq, wk_vne, wk_vlt, wk_vle    a wk_vmask; only wk_vne holds for NaN
 *   wk_vselect(mask, a, b)    `a` where the mask holds, else `b`
 *   wk_vany(mask), wk_vfirst(n)       whether any lane holds; the mask of the first n lanes
 *   wk_vbits(mask)            a bit for each lane that holds, the first lowest
 *   wk_vload_n(p, n), wk_vstore_n(p, v, n)    the first 0 <= n <= WK_LANES lanes, touching no
 *                             other memory; the lanes that are not loaded are zero
 *   wk_vload_f16, wk_vstore_f16, wk_vload_bf16    WK_LANES halves, as floats
 *   wk_vsum, wk_vhighest      over the lanes; the latter may miss a NaN
 *   wk_vtranspose(rows)       of WK_LANES vectors, in place */
#pragma once

#include <string.h>

#include "base/half.h"

#if defined(WK_BUILD_AVX512)
#define WK_LANES 16
#elif defined(WK_BUILD_AVX2)
#define WK_LANES 8
#else
#define WK_LANES 4
#endif
#define WK_LANES_F64 (WK_LANES / 2)

typedef float wk_vf32 __attribute__((vector_size(4 * WK_LANES)));
typedef double wk_vf64 __attribute__((vector_size(4 * WK_LANES)));
typedef int32_t wk_vi32 __attribute__((vector_size(4 * WK_LANES)));
typedef uint32_t wk_vu32 __attribute__((vector_size(4 * WK_LANES)));
typedef uint16_t wk_vu16 __attribute__((vector_size(2 * WK_LANES)));
/* Unlike memcpy, access through these tells the compiler that only floats, or doubles, change. */
typedef wk_vf32 wk_unaligned_vf32 __attribute__((aligned(4)));
typedef wk_vf64 wk_unaligned_vf64 __attribute__((aligned(8)));

/* Before a loop with a small constant count, so that the arrays that it indexes are registers. */
#define WK_UNROLL _Pragma("GCC unroll 32")
/* Before a short loop that the compiler would copy out, to no gain. */
#define WK_NO_UNROLL _Pragma("GCC unroll 1")

#if defined(WK_BUILD_AVX512)
#include "kernels/simd/avx512.h"
#elif defined(WK_BUILD_AVX2)
#include "kernels/simd/avx2.h"
#elif defined(WK_BUILD_NEON)
#include "kernels/simd/neon.h"
#else
#include "kernels/simd/scalar.h"
#endif

/* The vectors in a row of one of GEMM's panels. */
#define WK_PANEL_VECTORS (WK_REGISTERS / 8)

static WK_INLINE wk_vf32 wk_vzero(void) { return (wk_vf32){0}; }
/* Subtracting zero changes no number, not even -0, so only the broadcast remains. */
static WK_INLINE wk_vf32 wk_vsplat(float x) { return x - wk_vzero(); }
static WK_INLINE wk_vf32 wk_vload(const float *p) { return *(const wk_unaligned_vf32 *)p; }
static WK_INLINE void wk_vstore(float *p, wk_vf32 v) { *(wk_unaligned_vf32 *)p = v; }

/* Stops the compiler from loading a vector again for each use, as it likes to on x86. */
static WK_INLINE wk_vf32 wk_vin_register(wk_vf32 v) {
#if defined(__x86_64__) && !defined(WK_EMULATED_AVX512)
  __asm__("" : "+v"(v));
#endif
  return v;
}

/* sum + a * b, for a loop whose sums fill the registers. With only sixteen, GCC lets the sums
 * wander from one to another and spills them, so the instruction and its place are spelled out. */
static WK_INLINE wk_vf32 wk_vaccumulate(wk_vf32 sum, wk_vf32 a, wk_vf32 b) {
#if defined(WK_BUILD_AVX2)
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#else
  return wk_vfma(a, b, sum);
#endif
}
static WK_INLINE wk_vf64 wk_vaccumulate_f64(wk_vf64 sum, wk_vf64 a, wk_vf64 b) {
#if defined(WK_BUILD_AVX2)
  __asm__ volatile("vfmadd231pd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
#else
  return wk_vfma_f64(a, b, sum);
#endif
}

/* wk_vload_n with `rest` in the other lanes. */
static WK_INLINE wk_vf32 wk_vload_or(const float *p, int64_t n, wk_vf32 rest) {
  return wk_vselect(wk_vfirst(n), wk_vload_n(p, n), rest);
}

/* As many lanes as `n` allows, for any n: there may be more than WK_LANES, or none. */
static WK_INLINE wk_vf32 wk_vload_upto(const float *p, int64_t n) {
  return n >= WK_LANES ? wk_vload(p) : n > 0 ? wk_vload_n(p, n) : wk_vzero();
}
static WK_INLINE void wk_vstore_upto(float *p, wk_vf32 v, int64_t n) {
  if (n >= WK_LANES)
    wk_vstore(p, v);
  else if (n > 0)
    wk_vstore_n(p, v, n);
}

static WK_INLINE wk_vf32 wk_vadd(wk_vf32 a, wk_vf32 b) { return a + b; }
static WK_INLINE wk_vf32 wk_vsub(wk_vf32 a, wk_vf32 b) { return a - b; }
static WK_INLINE wk_vf32 wk_vmul(wk_vf32 a, wk_vf32 b) { return a * b; }
static WK_INLINE wk_vf32 wk_vdiv(wk_vf32 a, wk_vf32 b) { return a / b; }
static WK_INLINE wk_vf32 wk_vneg(wk_vf32 x) { return -x; }
static WK_INLINE wk_vf32 wk_vabs(wk_vf32 x) { return (wk_vf32)((wk_vu32)x & 0x7fffffffu); }
static WK_INLINE wk_vf32 wk_vcopysign(wk_vf32 magnitude, wk_vf32 sign) {
  return (wk_vf32)((wk_vu32)wk_vabs(magnitude) | ((wk_vu32)sign & 0x80000000u));
}

static WK_INLINE wk_vmask wk_vgt(wk_vf32 a, wk_vf32 b) { return wk_vlt(b, a); }
static WK_INLINE wk_vmask wk_vge(wk_vf32 a, wk_vf32 b) { return wk_vle(b, a); }
static WK_INLINE wk_vmask wk_visnan(wk_vf32 x) { return wk_vne(x, x); }
static WK_INLINE wk_vmask wk_veither(wk_vmask a, wk_vmask b) { return a | b; }

/* NaN if either is. */
static WK_INLINE wk_vf32 wk_vmaximum(wk_vf32 a, wk_vf32 b) {
  return wk_vselect(wk_visnan(a), a, wk_vmax(a, b));
}
static WK_INLINE wk_vf32 wk_vminimum(wk_vf32 a, wk_vf32 b) {
  return wk_vselect(wk_visnan(a), a, wk_vmin(a, b));
}
/* Keeps a NaN in `x`. */
static WK_INLINE wk_vf32 wk_vclamp(wk_vf32 x, wk_vf32 low, wk_vf32 high) {
  return wk_vmin(high, wk_vmax(low, x));
}

/* Rounds to nearest even. */
static WK_INLINE void wk_vstore_bf16(uint16_t *p, wk_vf32 v) {
  wk_vu32 bits = (wk_vu32)v, rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  wk_vf32 wide = wk_vselect(wk_visnan(v), (wk_vf32)((wk_vu32){0} + 0x7fc0), (wk_vf32)rounded);
  wk_vu16 halves = __builtin_convertvector((wk_vu32)wide, wk_vu16);
  memcpy(p, &halves, sizeof halves);
}

static WK_INLINE wk_vf64 wk_vzero_f64(void) { return (wk_vf64){0}; }
static WK_INLINE wk_vf64 wk_vsplat_f64(double x) { return x - wk_vzero_f64(); }
static WK_INLINE wk_vf64 wk_vload_f64(const double *p) { return *(const wk_unaligned_vf64 *)p; }
static WK_INLINE void wk_vstore_f64(double *p, wk_vf64 v) { *(wk_unaligned_vf64 *)p = v; }

static WK_INLINE wk_vf64 wk_vload_upto_f64(const double *p, int64_t n) {
  if (n >= WK_LANES_F64) return wk_vload_f64(p);
  wk_vf64 v = {0};
  for (int i = 0; i < n; i++) v[i] = p[i];
  return v;
}
static WK_INLINE void wk_vstore_upto_f64(double *p, wk_vf64 v, int64_t n) {
  if (n >= WK_LANES_F64)
    wk_vstore_f64(p, v);
  else
    for (int i = 0; i < n; i++) p[i] = v[i];
}
static WK_INLINE double wk_vsum_f64(wk_vf64 v) {
  double sum = v[0];
  WK_UNROLL
  for (int i = 1; i < WK_LANES_F64; i++) sum += v[i];
  return sum;
}
