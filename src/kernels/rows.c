/* The arithmetic of vector programs, a row at a time. */
#include "kernels/rows.h"

#include <math.h>

#include "kernels/simd/math.h"

/* `f` is a constant wherever these are inlined, so it costs no call. */
static WK_INLINE void map_unary(wk_vf32 (*f)(wk_vf32), float *y, const float *a, int64_t n) {
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + WK_LANES <= n; i += WK_LANES) wk_vstore(y + i, f(wk_vload(a + i)));
  if (i < n) wk_vstore_n(y + i, f(wk_vload_n(a + i, n - i)), n - i);
}

static WK_INLINE void map_binary(wk_vf32 (*f)(wk_vf32, wk_vf32), float *y, const float *a,
                                 const float *b, int64_t n) {
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + WK_LANES <= n; i += WK_LANES) wk_vstore(y + i, f(wk_vload(a + i), wk_vload(b + i)));
  if (i < n) wk_vstore_n(y + i, f(wk_vload_n(a + i, n - i), wk_vload_n(b + i, n - i)), n - i);
}

#define VECTOR_UNARY(name, f)                                                                      \
  static void name(void *y, const void *const *x, int64_t n) { map_unary(f, y, x[0], n); }
#define VECTOR_BINARY(name, f)                                                                     \
  static void name(void *y, const void *const *x, int64_t n) { map_binary(f, y, x[0], x[1], n); }

static WK_INLINE wk_vf32 reciprocal_root(wk_vf32 x) { return 1.0f / wk_vsqrt(x); }

static WK_INLINE wk_vf32 round_to_even(wk_vf32 x) {
  /* From here up every float is an integer, so the sum has no bits left for a fraction. */
  wk_vf32 integral = wk_vsplat(0x1p23f), size = wk_vabs(x);
  return wk_vselect(wk_vlt(size, integral), wk_vcopysign(size + integral - integral, x), x);
}

static WK_INLINE wk_vf32 round_down(wk_vf32 x) {
  wk_vf32 nearest = round_to_even(x);
  return wk_vselect(wk_vgt(nearest, x), nearest - 1.0f, nearest);
}

static WK_INLINE wk_vf32 round_up(wk_vf32 x) { return -round_down(-x); }
static WK_INLINE wk_vf32 round_to_zero(wk_vf32 x) {
  return wk_vcopysign(round_down(wk_vabs(x)), x);
}

VECTOR_BINARY(add_f32, wk_vadd)
VECTOR_BINARY(sub_f32, wk_vsub)
VECTOR_BINARY(mul_f32, wk_vmul)
VECTOR_BINARY(div_f32, wk_vdiv)
VECTOR_BINARY(maximum_f32, wk_vmaximum)
VECTOR_BINARY(minimum_f32, wk_vminimum)
VECTOR_BINARY(copysign_f32, wk_vcopysign)
VECTOR_UNARY(neg_f32, wk_vneg)
VECTOR_UNARY(abs_f32, wk_vabs)
VECTOR_UNARY(sqrt_f32, wk_vsqrt)
VECTOR_UNARY(rsqrt_f32, reciprocal_root)
VECTOR_UNARY(floor_f32, round_down)
VECTOR_UNARY(ceil_f32, round_up)
VECTOR_UNARY(trunc_f32, round_to_zero)
VECTOR_UNARY(round_f32, round_to_even)
VECTOR_UNARY(exp_f32, wk_vexp)
VECTOR_UNARY(erf_f32, wk_verf)
VECTOR_UNARY(tanh_f32, wk_vtanh)
VECTOR_UNARY(sigmoid_f32, wk_vsigmoid)
VECTOR_UNARY(silu_f32, wk_vsilu)
VECTOR_UNARY(gelu_f32, wk_vgelu)
VECTOR_UNARY(gelu_tanh_f32, wk_vgelu_tanh)
WK_UNARY_ROW(sign_f32, float, float, (a > 0) - (a < 0))
WK_BINARY_ROW(eq_f32, uint8_t, float, a == b)
WK_BINARY_ROW(ne_f32, uint8_t, float, a != b)
WK_BINARY_ROW(lt_f32, uint8_t, float, a < b)
WK_BINARY_ROW(le_f32, uint8_t, float, a <= b)
WK_WHERE_ROW(where_f32, float)

/* SLEEF's functions that are good to 1 ulp. Without them, these opcodes are computed in float64. */
#if defined(WK_BUILD_AVX512) && !defined(WK_EMULATED_AVX512)
#define SLEEF(name) Sleef_##name##f16_u10avx512f
#elif defined(WK_BUILD_AVX2)
#define SLEEF(name) Sleef_##name##f8_u10avx2
#elif defined(WK_BUILD_NEON)
#define SLEEF(name) Sleef_##name##f4_u10advsimd
#endif

#ifdef SLEEF
#include <sleef.h>

static WK_INLINE wk_vf32 power(wk_vf32 x, wk_vf32 y) { return SLEEF(pow)(x, y); }
static WK_INLINE wk_vf32 arc_tangent(wk_vf32 y, wk_vf32 x) { return SLEEF(atan2)(y, x); }
static WK_INLINE wk_vf32 sine(wk_vf32 x) { return SLEEF(sin)(x); }
static WK_INLINE wk_vf32 cosine(wk_vf32 x) { return SLEEF(cos)(x); }
static WK_INLINE wk_vf32 exp_minus_one(wk_vf32 x) { return SLEEF(expm1)(x); }
static WK_INLINE wk_vf32 logarithm(wk_vf32 x) { return SLEEF(log)(x); }
static WK_INLINE wk_vf32 decimal_logarithm(wk_vf32 x) { return SLEEF(log10)(x); }

/* SLEEF's overflows above 1e38, where adding one changes nothing. */
static WK_INLINE wk_vf32 log_one_plus(wk_vf32 x) {
  wk_vmask huge = wk_vgt(x, wk_vsplat(1e37f));
  wk_vf32 y = SLEEF(log1p)(x);
  return wk_vany(huge) ? wk_vselect(huge, logarithm(x), y) : y;
}

VECTOR_BINARY(pow_f32, power)
VECTOR_BINARY(atan2_f32, arc_tangent)
VECTOR_UNARY(sin_f32, sine)
VECTOR_UNARY(cos_f32, cosine)
VECTOR_UNARY(expm1_f32, exp_minus_one)
VECTOR_UNARY(log_f32, logarithm)
VECTOR_UNARY(log10_f32, decimal_logarithm)
VECTOR_UNARY(log1p_f32, log_one_plus)
#endif

WK_BINARY_ROW(add_f64, double, double, a + b)
WK_BINARY_ROW(sub_f64, double, double, a - b)
WK_BINARY_ROW(mul_f64, double, double, (a * b))
WK_BINARY_ROW(div_f64, double, double, a / b)
WK_BINARY_ROW(maximum_f64, double, double, ((a > b) | (a != a)) ? a : b)
WK_BINARY_ROW(minimum_f64, double, double, ((a < b) | (a != a)) ? a : b)
WK_BINARY_ROW(copysign_f64, double, double, copysign(a, b))
WK_UNARY_ROW(neg_f64, double, double, -a)
WK_UNARY_ROW(abs_f64, double, double, fabs(a))
WK_UNARY_ROW(sign_f64, double, double, (a > 0) - (a < 0))
WK_UNARY_ROW(sqrt_f64, double, double, sqrt(a))
WK_UNARY_ROW(rsqrt_f64, double, double, 1 / sqrt(a))
WK_BINARY_ROW(eq_f64, uint8_t, double, a == b)
WK_BINARY_ROW(ne_f64, uint8_t, double, a != b)
WK_BINARY_ROW(lt_f64, uint8_t, double, a < b)
WK_BINARY_ROW(le_f64, uint8_t, double, a <= b)
WK_WHERE_ROW(where_f64, double)

/* Integer arithmetic wraps, so whatever can overflow is done unsigned. */
static uint64_t magnitude(int64_t a) { return a < 0 ? -(uint64_t)a : (uint64_t)a; }

/* The processor traps on a zero divisor, and on INT64_MIN / -1. */
static int64_t quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}
static int64_t rest(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }
static bool truncation_rounds_up(int64_t a, int64_t b) {
  return rest(a, b) != 0 && (a < 0) != (b < 0);
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && magnitude(base) != 1) return 0;
  uint64_t result = 1, square = (uint64_t)base;
  for (uint64_t bits = magnitude(exponent); bits != 0; bits >>= 1, square *= square)
    if (bits & 1) result *= square;
  return result;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
  while (b != 0) {
    uint64_t next = a % b;
    a = b;
    b = next;
  }
  return a;
}

WK_BINARY_ROW(add_i64, uint64_t, uint64_t, a + b)
WK_BINARY_ROW(sub_i64, uint64_t, uint64_t, a - b)
WK_BINARY_ROW(mul_i64, uint64_t, uint64_t, (a * b))
WK_BINARY_ROW(div_i64, int64_t, int64_t, quotient(a, b))
WK_BINARY_ROW(div_floor_i64, int64_t, int64_t, quotient(a, b) - truncation_rounds_up(a, b))
WK_BINARY_ROW(fmod_i64, int64_t, int64_t, rest(a, b))
WK_BINARY_ROW(remainder_i64, int64_t, int64_t, rest(a, b) + (truncation_rounds_up(a, b) ? b : 0))
WK_BINARY_ROW(pow_i64, int64_t, int64_t, integer_power(a, b))
WK_BINARY_ROW(gcd_i64, int64_t, int64_t, greatest_common_divisor(magnitude(a), magnitude(b)))
WK_BINARY_ROW(maximum_i64, int64_t, int64_t, wk_max(a, b))
WK_BINARY_ROW(minimum_i64, int64_t, int64_t, wk_min(a, b))
WK_BINARY_ROW(and_i64, uint64_t, uint64_t, (a & b))
WK_BINARY_ROW(or_i64, uint64_t, uint64_t, a | b)
WK_BINARY_ROW(xor_i64, uint64_t, uint64_t, a ^ b)
WK_BINARY_ROW(shift_left_i64, uint64_t, uint64_t, b < 64 ? a << b : 0)
WK_BINARY_ROW(shift_right_i64, int64_t, int64_t, a >> ((uint64_t)b < 64 ? b : 63))
WK_UNARY_ROW(not_i64, uint64_t, uint64_t, ~a)
WK_UNARY_ROW(neg_i64, uint64_t, uint64_t, -a)
WK_UNARY_ROW(abs_i64, int64_t, int64_t, magnitude(a))
WK_UNARY_ROW(sign_i64, int64_t, int64_t, (a > 0) - (a < 0))
WK_BINARY_ROW(eq_i64, uint8_t, int64_t, a == b)
WK_BINARY_ROW(ne_i64, uint8_t, int64_t, a != b)
WK_BINARY_ROW(lt_i64, uint8_t, int64_t, a < b)
WK_BINARY_ROW(le_i64, uint8_t, int64_t, a <= b)
WK_WHERE_ROW(where_i64, int64_t)

/* A file may hold any byte where a bool belongs. All but zero are true. */
WK_BINARY_ROW(and_bool, uint8_t, uint8_t, (a != 0) & (b != 0))
WK_BINARY_ROW(or_bool, uint8_t, uint8_t, (a | b) != 0)
WK_BINARY_ROW(xor_bool, uint8_t, uint8_t, (a != 0) != (b != 0))
WK_UNARY_ROW(not_bool, uint8_t, uint8_t, a == 0)
WK_WHERE_ROW(where_bool, uint8_t)

const wk_row_table WK_ISA(wk_rows) = {
    .f32 =
        {
            [WK_OPCODE_ADD] = add_f32,
            [WK_OPCODE_SUB] = sub_f32,
            [WK_OPCODE_MUL] = mul_f32,
            [WK_OPCODE_DIV] = div_f32,
            [WK_OPCODE_MAXIMUM] = maximum_f32,
            [WK_OPCODE_MINIMUM] = minimum_f32,
            [WK_OPCODE_COPYSIGN] = copysign_f32,
            [WK_OPCODE_NEG] = neg_f32,
            [WK_OPCODE_ABS] = abs_f32,
            [WK_OPCODE_SQRT] = sqrt_f32,
            [WK_OPCODE_RSQRT] = rsqrt_f32,
            [WK_OPCODE_FLOOR] = floor_f32,
            [WK_OPCODE_CEIL] = ceil_f32,
            [WK_OPCODE_TRUNC] = trunc_f32,
            [WK_OPCODE_ROUND] = round_f32,
            [WK_OPCODE_EXP] = exp_f32,
            [WK_OPCODE_ERF] = erf_f32,
            [WK_OPCODE_TANH] = tanh_f32,
            [WK_OPCODE_SIGMOID] = sigmoid_f32,
            [WK_OPCODE_SILU] = silu_f32,
            [WK_OPCODE_GELU] = gelu_f32,
            [WK_OPCODE_GELU_TANH] = gelu_tanh_f32,
            [WK_OPCODE_SIGN] = sign_f32,
            [WK_OPCODE_EQ] = eq_f32,
            [WK_OPCODE_NE] = ne_f32,
            [WK_OPCODE_LT] = lt_f32,
            [WK_OPCODE_LE] = le_f32,
            [WK_OPCODE_WHERE] = where_f32,
#ifdef SLEEF
            [WK_OPCODE_POW] = pow_f32,
            [WK_OPCODE_ATAN2] = atan2_f32,
            [WK_OPCODE_SIN] = sin_f32,
            [WK_OPCODE_COS] = cos_f32,
            [WK_OPCODE_EXPM1] = expm1_f32,
            [WK_OPCODE_LOG] = log_f32,
            [WK_OPCODE_LOG10] = log10_f32,
            [WK_OPCODE_LOG1P] = log1p_f32,
#endif
        },
    .f64 =
        {
            [WK_OPCODE_ADD] = add_f64,
            [WK_OPCODE_SUB] = sub_f64,
            [WK_OPCODE_MUL] = mul_f64,
            [WK_OPCODE_DIV] = div_f64,
            [WK_OPCODE_MAXIMUM] = maximum_f64,
            [WK_OPCODE_MINIMUM] = minimum_f64,
            [WK_OPCODE_COPYSIGN] = copysign_f64,
            [WK_OPCODE_NEG] = neg_f64,
            [WK_OPCODE_ABS] = abs_f64,
            [WK_OPCODE_SIGN] = sign_f64,
            [WK_OPCODE_SQRT] = sqrt_f64,
            [WK_OPCODE_RSQRT] = rsqrt_f64,
            [WK_OPCODE_EQ] = eq_f64,
            [WK_OPCODE_NE] = ne_f64,
            [WK_OPCODE_LT] = lt_f64,
            [WK_OPCODE_LE] = le_f64,
            [WK_OPCODE_WHERE] = where_f64,
        },
    .i64 =
        {
            [WK_OPCODE_ADD] = add_i64,
            [WK_OPCODE_SUB] = sub_i64,
            [WK_OPCODE_MUL] = mul_i64,
            [WK_OPCODE_DIV] = div_i64,
            [WK_OPCODE_DIV_FLOOR] = div_floor_i64,
            [WK_OPCODE_FMOD] = fmod_i64,
            [WK_OPCODE_REMAINDER] = remainder_i64,
            [WK_OPCODE_POW] = pow_i64,
            [WK_OPCODE_GCD] = gcd_i64,
            [WK_OPCODE_MAXIMUM] = maximum_i64,
            [WK_OPCODE_MINIMUM] = minimum_i64,
            [WK_OPCODE_AND] = and_i64,
            [WK_OPCODE_OR] = or_i64,
            [WK_OPCODE_XOR] = xor_i64,
            [WK_OPCODE_SHIFT_LEFT] = shift_left_i64,
            [WK_OPCODE_SHIFT_RIGHT] = shift_right_i64,
            [WK_OPCODE_NOT] = not_i64,
            [WK_OPCODE_NEG] = neg_i64,
            [WK_OPCODE_ABS] = abs_i64,
            [WK_OPCODE_SIGN] = sign_i64,
            [WK_OPCODE_EQ] = eq_i64,
            [WK_OPCODE_NE] = ne_i64,
            [WK_OPCODE_LT] = lt_i64,
            [WK_OPCODE_LE] = le_i64,
            [WK_OPCODE_WHERE] = where_i64,
        },
    .boolean =
        {
            [WK_OPCODE_AND] = and_bool,
            [WK_OPCODE_OR] = or_bool,
            [WK_OPCODE_XOR] = xor_bool,
            [WK_OPCODE_NOT] = not_bool,
            [WK_OPCODE_WHERE] = where_bool,
        },
};
