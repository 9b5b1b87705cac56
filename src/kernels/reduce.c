/* Scalar reductions and scans for each compute dtype, vector reductions for float32, and vector
 * sums for float64.
 *
 * A float32 sum adds at most SUM_DEPTH terms in a lane before it passes the total to a double, so
 * its error does not grow with its length. */
#include "kernels/reduce.h"

#include <complex.h>
#include <math.h>

#include "kernels/simd/simd.h"

enum { SUM_DEPTH = 16, CHAINS = 4 };

static WK_INLINE bool is_sum(wk_reduction op) {
  return op == WK_REDUCE_SUM || op == WK_REDUCE_MEAN;
}
static WK_INLINE bool seeks_highest(wk_reduction op) {
  return op == WK_REDUCE_MAX || op == WK_REDUCE_ARGMAX;
}
static WK_INLINE bool seeks_extreme(wk_reduction op) {
  return seeks_highest(op) || op == WK_REDUCE_MIN || op == WK_REDUCE_ARGMIN;
}

/* How far to follow one line before the next. Interleaved lines share cache lines, so they must
 * come back to them soon. */
static int64_t block_length(const wk_lines *lines) {
  return lines->count > 1 && lines->gap < lines->stride ? 16 : 256;
}

static double log_add(double a, double b) {
  if (a == b && isinf(a)) return a;
  return a > b ? a + log1p(exp(b - a)) : b + log1p(exp(a - b));
}

static double complex log_add_complex(double complex a, double complex b) {
  double complex high = creal(a) > creal(b) ? a : b, low = creal(a) > creal(b) ? b : a;
  return creal(low) == -INFINITY ? high : high + clog(1 + cexp(low - high));
}

/* Integer sums and products are unsigned, so that they wrap. */
#define NAME(name) name##_uint8
#define T uint8_t
#define WIDE uint64_t
#define FIELD integer
#define LOWEST 0
#define HIGHEST UINT8_MAX
#include "kernels/reduce_loops.inc"

#define NAME(name) name##_int64
#define T int64_t
#define WIDE uint64_t
#define FIELD integer
#define LOWEST INT64_MIN
#define HIGHEST INT64_MAX
#include "kernels/reduce_loops.inc"

#define NAME(name) name##_float32
#define T float
#define WIDE double
#define FIELD real
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#define LOG_ADD log_add
#include "kernels/reduce_loops.inc"

#define NAME(name) name##_float64
#define T double
#define WIDE double
#define FIELD real
#define LOWEST (-INFINITY)
#define HIGHEST INFINITY
#define LOG_ADD log_add
#include "kernels/reduce_loops.inc"

#define NAME(name) name##_complex128
#define T double complex
#define WIDE double complex
#define FIELD complex_value
#define LOG_ADD log_add_complex
#include "kernels/reduce_loops.inc"

/* any() and all(), in a loop that the compiler vectorises. */
static void fold_bytes(wk_reduction op, wk_partial *partials, const wk_lines *lines) {
  if (lines->stride != 1 || (op != WK_REDUCE_MAX && op != WK_REDUCE_MIN)) {
    fold_uint8(op, partials, lines);
    return;
  }
  for (int64_t line = 0; line < lines->count; line++) {
    const uint8_t *x = (const uint8_t *)lines->data + line * lines->gap;
    uint8_t lowest = UINT8_MAX, highest = 0;
    for (int64_t i = 0; i < lines->length; i++) {
      lowest = x[i] < lowest ? x[i] : lowest;
      highest = x[i] > highest ? x[i] : highest;
    }
    merge_uint8(op, &partials[line],
                &(wk_partial){.integer = seeks_highest(op) ? highest : lowest});
  }
}

/* From here on, an inlined function's `op` is a constant: a sum, a maximum or a minimum. */
static WK_INLINE wk_vf32 combine(wk_reduction op, wk_vf32 a, wk_vf32 b) {
  return is_sum(op) ? a + b : seeks_highest(op) ? wk_vmaximum(a, b) : wk_vminimum(a, b);
}

static WK_INLINE wk_vf32 neutral(wk_reduction op) {
  return wk_vsplat((float)identity_float32(op).real);
}

static WK_INLINE float reduce_block(wk_reduction op, const float *x, int64_t n) {
  wk_vf32 chains[CHAINS] = {neutral(op), neutral(op), neutral(op), neutral(op)};
  int64_t i = 0;
  for (; i + CHAINS * WK_LANES <= n; i += CHAINS * WK_LANES) {
    WK_UNROLL
    for (int c = 0; c < CHAINS; c++)
      chains[c] = combine(op, chains[c], wk_vload(x + i + c * WK_LANES));
  }
  wk_vf32 all = combine(op, combine(op, chains[0], chains[1]), combine(op, chains[2], chains[3]));
  for (; i + WK_LANES <= n; i += WK_LANES) all = combine(op, all, wk_vload(x + i));
  if (i < n) all = combine(op, all, wk_vload_or(x + i, n - i, neutral(op)));
  if (is_sum(op)) return wk_vsum(all);
  if (wk_vany(wk_visnan(all))) return NAN;
  return seeks_highest(op) ? wk_vhighest(all) : -wk_vhighest(-all);
}

/* Lines of adjacent elements. An index is found by looking again at the one block that won. */
static WK_INLINE void fold_along(wk_reduction op, bool wants_index, wk_partial *partials,
                                 const wk_lines *lines) {
  enum { BLOCK = SUM_DEPTH * CHAINS * WK_LANES };
  for (int64_t line = 0; line < lines->count; line++) {
    const float *x = (const float *)lines->data + line * lines->gap;
    wk_partial whole = identity_float32(op);
    for (int64_t at = 0; at < lines->length; at += BLOCK) {
      float block = reduce_block(op, x + at, wk_min(BLOCK, lines->length - at));
      merge_float32(op, &whole, &(wk_partial){.real = block, .index = at});
    }
    while (wants_index && x[whole.index] != whole.real && !isnan(x[whole.index])) whole.index++;
    whole.index += lines->first_index;
    merge_float32(op, &partials[line], &whole);
  }
}

/* Adjacent lines, a lane for each. */
static WK_INLINE void fold_across(wk_reduction op, wk_partial *partials, const wk_lines *lines) {
  enum { BLOCK = SUM_DEPTH * CHAINS };
  int64_t count = lines->count, stride = lines->stride;
  for (int64_t at = 0; at < lines->length; at += BLOCK) {
    float block[WK_MAX_LINES];
    for (int64_t i = 0; i < count; i += WK_LANES) wk_vstore(block + i, neutral(op));
    for (int64_t row = at, end = wk_min(at + BLOCK, lines->length); row < end; row += CHAINS) {
      const float *x = (const float *)lines->data + row * stride;
      for (int64_t i = 0; i < count; i += WK_LANES) {
        wk_vf32 rows = wk_vload_upto(x + i, count - i);
        WK_UNROLL
        for (int c = 1; c < CHAINS; c++) {
          if (row + c < end) rows = combine(op, rows, wk_vload_upto(x + c * stride + i, count - i));
        }
        wk_vstore(block + i, combine(op, wk_vload(block + i), rows));
      }
    }
    for (int64_t i = 0; i < count; i++)
      merge_float32(op, &partials[i], &(wk_partial){.real = block[i]});
  }
}

/* fold_across for an extreme and its index. A block's row numbers are exact as floats. */
static WK_INLINE void search_across(wk_reduction op, wk_partial *partials, const wk_lines *lines) {
  enum { BLOCK = 64 };
  for (int64_t at = 0; at < lines->length; at += BLOCK) {
    for (int64_t i = 0; i < lines->count; i += WK_LANES) {
      const float *x = (const float *)lines->data + at * lines->stride + i;
      int64_t lanes = wk_min(lines->count - i, WK_LANES);
      wk_vf32 best = neutral(op), best_row = wk_vzero();
      /* Going backwards, the last to win is the first of its equals. */
      for (int64_t row = wk_min(BLOCK, lines->length - at) - 1; row >= 0; row--) {
        wk_vf32 v = wk_vload_upto(x + row * lines->stride, lanes);
        wk_vmask wins =
            wk_veither(seeks_highest(op) ? wk_vge(v, best) : wk_vle(v, best), wk_visnan(v));
        best = wk_vselect(wins, v, best);
        best_row = wk_vselect(wins, wk_vsplat((float)row), best_row);
      }
      for (int lane = 0; lane < lanes; lane++) {
        int64_t index = lines->first_index + at + (int64_t)best_row[lane];
        merge_float32(op, &partials[i + lane], &(wk_partial){.real = best[lane], .index = index});
      }
    }
  }
}

static WK_INLINE void fold_vectors_as(wk_reduction op, bool wants_index, wk_partial *partials,
                                      const wk_lines *lines) {
  bool across = lines->gap == 1 && lines->count > 1;
  if (lines->stride == 1 && lines->length >= WK_LANES)
    fold_along(op, wants_index, partials, lines);
  else if (across && wants_index)
    search_across(op, partials, lines);
  else if (across)
    fold_across(op, partials, lines);
  else
    fold_float32(op, partials, lines);
}

static void fold_vectors(wk_reduction op, wk_partial *partials, const wk_lines *lines) {
  if (is_sum(op))
    fold_vectors_as(WK_REDUCE_SUM, false, partials, lines);
  else if (seeks_highest(op))
    fold_vectors_as(WK_REDUCE_MAX, op == WK_REDUCE_ARGMAX, partials, lines);
  else if (seeks_extreme(op))
    fold_vectors_as(WK_REDUCE_MIN, op == WK_REDUCE_ARGMIN, partials, lines);
  else
    fold_float32(op, partials, lines);
}

/* As in the scalar loops, a float64 sum starts afresh in each block. */
enum { FLOAT64_BLOCK = 64 };

static void sum_along_float64(wk_partial *partials, const wk_lines *lines) {
  enum { BLOCK = FLOAT64_BLOCK * WK_LANES_F64 };
  for (int64_t line = 0; line < lines->count; line++) {
    const double *x = (const double *)lines->data + line * lines->gap;
    for (int64_t at = 0; at < lines->length; at += BLOCK) {
      wk_vf64 sum = wk_vzero_f64();
      for (int64_t i = at; i < wk_min(at + BLOCK, lines->length); i += WK_LANES_F64)
        sum += wk_vload_upto_f64(x + i, lines->length - i);
      partials[line].real += wk_vsum_f64(sum);
    }
  }
}

static void sum_across_float64(wk_partial *partials, const wk_lines *lines) {
  for (int64_t at = 0; at < lines->length; at += FLOAT64_BLOCK)
    for (int64_t i = 0; i < lines->count; i += WK_LANES_F64) {
      int64_t lanes = wk_min(lines->count - i, WK_LANES_F64);
      wk_vf64 sum = wk_vzero_f64();
      for (int64_t row = at; row < wk_min(at + FLOAT64_BLOCK, lines->length); row++)
        sum += wk_vload_upto_f64((const double *)lines->data + row * lines->stride + i, lanes);
      for (int lane = 0; lane < lanes; lane++) partials[i + lane].real += sum[lane];
    }
}

static void fold_vectors_float64(wk_reduction op, wk_partial *partials, const wk_lines *lines) {
  if (is_sum(op) && lines->stride == 1 && lines->length >= WK_LANES_F64)
    sum_along_float64(partials, lines);
  else if (is_sum(op) && lines->gap == 1 && lines->count >= WK_LANES_F64)
    sum_across_float64(partials, lines);
  else
    fold_float64(op, partials, lines);
}

const wk_reduce_table WK_ISA(wk_reduce) = {
    .uint8 = {identity_uint8, fold_bytes, merge_uint8, scan_uint8},
    .int64 = {identity_int64, fold_int64, merge_int64, scan_int64},
    .float32 = {identity_float32, fold_vectors, merge_float32, scan_float32},
    .float64 = {identity_float64, fold_vectors_float64, merge_float64, scan_float64},
    .complex128 = {identity_complex128, fold_complex128, merge_complex128, scan_complex128},
};
