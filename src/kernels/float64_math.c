/* exp and the gates made of it are inlined, and within two units in the last place or so. The rest
 * are SLEEF's, which are within one. */
#include "kernels/float64_math.h"

#include "kernels/simd/simd.h"

#if defined(WK_BUILD_AVX512) && !defined(WK_EMULATED_AVX512)
#define SLEEF(name) Sleef_##name##d8_u10avx512f
#elif defined(WK_BUILD_AVX2)
#define SLEEF(name) Sleef_##name##d4_u10avx2
#elif defined(WK_BUILD_NEON)
#define SLEEF(name) Sleef_##name##d2_u10advsimd
#endif

#ifdef SLEEF
#include <sleef.h>

typedef uint64_t vu64 __attribute__((vector_size(sizeof(wk_vf64))));

/* Adding this rounds a number to an integer n, and leaves n + 1023 in the lowest bits. */
static const double ROUNDER = 0x1.8p52 + 1023;

static WK_INLINE wk_vf64 power_of_two(wk_vf64 rounded) { return (wk_vf64)((vu64)rounded << 52); }

static WK_INLINE wk_vf64 multiply_add(wk_vf64 a, double b, wk_vf64 c) {
  return wk_vfma_f64(a, wk_vsplat_f64(b), c);
}

/* Beyond this size e^x is zero or infinite. A NaN stays. */
static WK_INLINE wk_vf64 within_range(wk_vf64 x) {
  const vu64 sign = (vu64)wk_vsplat_f64(-0.0), limit = (vu64)wk_vsplat_f64(750);
  vu64 size = (vu64)x & ~sign, beyond = (vu64)((wk_vf64)size > (wk_vf64)limit);
  return (wk_vf64)((vu64)x ^ (beyond & (size ^ limit)));
}

/* Each step of a polynomial waits for the one before, so several vectors advance together. */
enum { GROUP = 4, GROUP_LANES = GROUP * WK_LANES_F64 };
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare. */
#define EACH_VECTOR(v)                                                                             \
  WK_UNROLL                                                                                        \
  for (int v = 0; v < GROUP; v++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* e^(sign * x). For |r| <= ln 2 / 2, Taylor's series has converged by the 13th power. */
static WK_INLINE void exponentials(wk_vf64 y[GROUP], const double *x, double sign) {
  static const double terms[] = {1.0 / 6227020800,
                                 1.0 / 479001600,
                                 1.0 / 39916800,
                                 1.0 / 3628800,
                                 1.0 / 362880,
                                 1.0 / 40320,
                                 1.0 / 5040,
                                 1.0 / 720,
                                 1.0 / 120,
                                 1.0 / 24,
                                 1.0 / 6,
                                 1.0 / 2,
                                 1,
                                 1};
  wk_vf64 r[GROUP], n[GROUP];
  EACH_VECTOR (v) r[v] = within_range(wk_vload_f64(x + v * WK_LANES_F64) * sign);
  EACH_VECTOR (v) n[v] = multiply_add(r[v], 0x1.71547652b82fep0, wk_vsplat_f64(ROUNDER)) - ROUNDER;
  /* ln 2 in two parts. */
  EACH_VECTOR (v) r[v] = multiply_add(n[v], -0x1.62e42fefa39efp-1, r[v]);
  EACH_VECTOR (v) r[v] = multiply_add(n[v], -0x1.abc9e3b39803fp-56, r[v]);
  EACH_VECTOR (v) y[v] = wk_vsplat_f64(terms[0]);
  WK_UNROLL
  for (int i = 1; i < WK_COUNT(terms); i++)
    EACH_VECTOR (v) y[v] = wk_vfma_f64(y[v], r[v], wk_vsplat_f64(terms[i]));
  /* Scaling in two steps reaches the denormals and the largest numbers. */
  EACH_VECTOR (v) {
    wk_vf64 half = multiply_add(n[v], 0.5, wk_vsplat_f64(ROUNDER));
    y[v] = y[v] * power_of_two(half) * power_of_two(n[v] - half + ROUNDER + ROUNDER);
  }
}

/* Each of these maps GROUP_LANES elements, and `y` may be `x`. */
typedef void group_fn(double *y, const double *x);

static void exp_group(double *y, const double *x) {
  wk_vf64 e[GROUP];
  exponentials(e, x, 1);
  EACH_VECTOR (v) wk_vstore_f64(y + v * WK_LANES_F64, e[v]);
}

static void sigmoid_group(double *y, const double *x) {
  wk_vf64 e[GROUP];
  exponentials(e, x, -1);
  EACH_VECTOR (v) wk_vstore_f64(y + v * WK_LANES_F64, 1.0 / (1.0 + e[v]));
}

static void silu_group(double *y, const double *x) {
  wk_vf64 e[GROUP];
  exponentials(e, x, -1);
  EACH_VECTOR (v)
    wk_vstore_f64(y + v * WK_LANES_F64, wk_vload_f64(x + v * WK_LANES_F64) / (1.0 + e[v]));
}

#define SLEEF_GROUP(name)                                                                          \
  static void name##_group(double *y, const double *x) {                                           \
    for (int i = 0; i < GROUP_LANES; i += WK_LANES_F64)                                            \
      wk_vstore_f64(y + i, SLEEF(name)(wk_vload_f64(x + i)));                                      \
  }

SLEEF_GROUP(sin)
SLEEF_GROUP(cos)
SLEEF_GROUP(log)
SLEEF_GROUP(tanh)

static void map(group_fn *f, double *y, const double *x, int64_t n) {
  for (; n >= GROUP_LANES; n -= GROUP_LANES, x += GROUP_LANES, y += GROUP_LANES) f(y, x);
  if (n == 0) return;
  double rest[GROUP_LANES] = {0};
  f(rest, memcpy(rest, x, (size_t)n * sizeof *x));
  memcpy(y, rest, (size_t)n * sizeof *y);
}

#define ROW(name)                                                                                  \
  static void name##_f64(void *y, const void *const *x, int64_t n) {                               \
    map(name##_group, y, x[0], n);                                                                 \
  }

ROW(exp)
ROW(sigmoid)
ROW(silu)
ROW(sin)
ROW(cos)
ROW(log)
ROW(tanh)

const wk_float64_math_table WK_ISA(wk_float64_math) = {{
    [WK_OPCODE_EXP] = exp_f64,
    [WK_OPCODE_SIGMOID] = sigmoid_f64,
    [WK_OPCODE_SILU] = silu_f64,
    [WK_OPCODE_SIN] = sin_f64,
    [WK_OPCODE_COS] = cos_f64,
    [WK_OPCODE_LOG] = log_f64,
    [WK_OPCODE_TANH] = tanh_f64,
}};
#else
const wk_float64_math_table WK_ISA(wk_float64_math) = {0};
#endif
