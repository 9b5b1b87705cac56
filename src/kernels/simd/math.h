/* The hottest transcendental functions, inlined. tools/fit_polynomials.py makes the coefficients.
 *
 * exp, sigmoid, tanh and erf are within a few units in the last place. The two GELUs are as close
 * relative to their argument, as PyTorch's are. All treat NaN and infinities as PyTorch does. */
#pragma once

#include "kernels/simd/simd.h"

/* Coefficients come highest degree first. */
static WK_INLINE wk_vf32 wk_vpolynomial(wk_vf32 x, const float *coefficients, int count) {
  wk_vf32 sum = wk_vsplat(coefficients[0]);
  WK_UNROLL
  for (int i = 1; i < count; i++) sum = wk_vfma(sum, x, wk_vsplat(coefficients[i]));
  return sum;
}
#define WK_VPOLYNOMIAL(x, ...)                                                                     \
  wk_vpolynomial(x, (const float[]){__VA_ARGS__}, WK_COUNT(((float[]){__VA_ARGS__})))

/* Adding this rounds a number to an integer n, and leaves n + 127 in the lowest bits. */
#define WK_EXP_ROUNDER (0x1.8p23f + 127)

/* 2^n from n + WK_EXP_ROUNDER, for -127 <= n <= 128. The two ends give zero and infinity. */
static WK_INLINE wk_vf32 wk_vpower_of_two(wk_vf32 rounded) {
  return (wk_vf32)((wk_vu32)rounded << 23);
}

/* Splits e^x into 2^n and the factor that it returns, which is near 1. */
static WK_INLINE wk_vf32 wk_vexp_split(wk_vf32 x, wk_vf32 *rounded) {
  *rounded = wk_vfma(x, wk_vsplat(1.44269504f), wk_vsplat(WK_EXP_ROUNDER));
  wk_vf32 n = *rounded - WK_EXP_ROUNDER;
  /* ln 2 in two parts, the first so short that its product with n is exact. */
  wk_vf32 r = wk_vfnma(n, wk_vsplat(1.42860682e-6f), wk_vfnma(n, wk_vsplat(0x1.62e4p-1f), x));
  return WK_VPOLYNOMIAL(r, 8.29031453e-3f, 4.18979294e-2f, 1.66676362e-1f, 4.99991495e-1f,
                        9.99999707e-1f, 1.0f);
}

static WK_INLINE wk_vf32 wk_vexp(wk_vf32 x) {
  wk_vf32 rounded,
      factor = wk_vexp_split(wk_vclamp(x, wk_vsplat(-105.0f), wk_vsplat(89.0f)), &rounded);
  /* Scaling in two steps reaches the denormals and the largest floats. */
  wk_vf32 half = wk_vfma(rounded - WK_EXP_ROUNDER, wk_vsplat(0.5f), wk_vsplat(WK_EXP_ROUNDER));
  return factor * wk_vpower_of_two(half) * wk_vpower_of_two(rounded - half + WK_EXP_ROUNDER);
}

/* A cheaper wk_vexp for softmax and the like: zero below -87.6, and infinite above 88.3. */
static WK_INLINE wk_vf32 wk_vexp_quick(wk_vf32 x) {
  wk_vf32 rounded,
      factor = wk_vexp_split(wk_vclamp(x, wk_vsplat(-88.0f), wk_vsplat(89.0f)), &rounded);
  return factor * wk_vpower_of_two(rounded);
}

/* 2^x: zero below -126.5, and infinite above 127.5. */
static WK_INLINE wk_vf32 wk_vexp2_quick(wk_vf32 x) {
  x = wk_vclamp(x, wk_vsplat(-127.0f), wk_vsplat(128.0f));
  wk_vf32 rounded = x + WK_EXP_ROUNDER, fraction = x - (rounded - WK_EXP_ROUNDER);
  return wk_vpower_of_two(rounded) * WK_VPOLYNOMIAL(fraction, 1.32647269e-3f, 9.67151266e-3f,
                                                    5.55073374e-2f, 2.40222421e-1f, 6.93146978e-1f,
                                                    1.0f);
}

static WK_INLINE wk_vf32 wk_vsigmoid(wk_vf32 x) { return 1.0f / (1.0f + wk_vexp_quick(-x)); }
static WK_INLINE wk_vf32 wk_vsilu(wk_vf32 x) { return x / (1.0f + wk_vexp_quick(-x)); }

static WK_INLINE wk_vf32 wk_vtanh(wk_vf32 x) {
  /* The quotient passes 1 before 10, so the second clamp makes the limits exact. */
  x = wk_vclamp(x, wk_vsplat(-10.0f), wk_vsplat(10.0f));
  wk_vf32 square = x * x;
  wk_vf32 p =
      WK_VPOLYNOMIAL(square, 1.32429116e-8f, 2.05341261e-5f, 3.49129232e-3f, 1.33775013e-1f, 1.0f);
  wk_vf32 q =
      WK_VPOLYNOMIAL(square, 7.73248414e-7f, 3.27842419e-4f, 2.58609213e-2f, 4.67108216e-1f, 1.0f);
  return wk_vclamp(x * p / q, wk_vsplat(-1.0f), wk_vsplat(1.0f));
}

static WK_INLINE wk_vf32 wk_verf(wk_vf32 x) {
  /* As for tanh, the quotient passes 1 before the clamp. */
  x = wk_vclamp(x, wk_vsplat(-4.5f), wk_vsplat(4.5f));
  wk_vf32 square = x * x;
  wk_vf32 p = WK_VPOLYNOMIAL(square, 2.02946890e-6f, 2.84072584e-4f, 3.78384309e-3f, 5.28012458e-2f,
                             1.90992329e-1f, 1.12837917f);
  wk_vf32 q = WK_VPOLYNOMIAL(square, 3.78361597e-5f, 1.16467760e-3f, 1.50068596e-2f, 1.14328425e-1f,
                             5.02595444e-1f, 1.0f);
  return wk_vclamp(x * p / q, wk_vsplat(-1.0f), wk_vsplat(1.0f));
}

static WK_INLINE wk_vf32 wk_vgelu(wk_vf32 x) {
  wk_vf32 half = x * 0.5f;
  return wk_vfma(half, wk_verf(x * 0.707106781f), half);
}

/* (1 + tanh u) / 2 is the sigmoid of 2u; the coefficients give -2u / ln 2. */
static WK_INLINE wk_vf32 wk_vgelu_tanh(wk_vf32 x) {
  wk_vf32 exponent = x * WK_VPOLYNOMIAL(x * x, -1.02943240e-1f, -2.30220820f);
  return x / (1.0f + wk_vexp2_quick(exponent));
}
