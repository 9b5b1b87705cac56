/* What every file of the library uses: basic types, attributes and integer helpers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <wick/types.h>

#define WK_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define WK_INLINE inline __attribute__((always_inline))
#define WK_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

enum { WK_CACHE_LINE = 64 };

static inline int64_t wk_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t wk_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* For a >= 0 and b > 0. */
static inline int64_t wk_ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t wk_round_up(int64_t a, int64_t b) { return wk_ceil_div(a, b) * b; }

static inline size_t wk_align(size_t bytes) {
  return (bytes + WK_CACHE_LINE - 1) & ~(size_t)(WK_CACHE_LINE - 1);
}

/* Each stores the result and says whether it fitted. */
static inline bool wk_add_fits(int64_t a, int64_t b, int64_t *sum) {
  return !__builtin_add_overflow(a, b, sum);
}
static inline bool wk_mul_fits(int64_t a, int64_t b, int64_t *product) {
  return !__builtin_mul_overflow(a, b, product);
}
