/* What the exact tiles and those of quantized weights share: the shape of a tile, and one quad's
 * step of it. */
#pragma once

#include "kernels/integer.h"
#include "kernels/simd/dot.h"

/* The sums take three quarters of sixteen registers, or half of thirty-two. */
#define WK_INTEGER_VECTORS (WK_INTEGER_COLUMNS / WK_LANES)
#if WK_LANES == 16
#define WK_INTEGER_ROWS 8
#define WK_EACH_INTEGER_HEIGHT(X, ...)                                                             \
  WK_FOUR_HEIGHTS(X, __VA_ARGS__)                                                                  \
  X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__) X(8, __VA_ARGS__)
#elif WK_LANES == 8
#define WK_INTEGER_ROWS 6
#define WK_EACH_INTEGER_HEIGHT(X, ...)                                                             \
  WK_FOUR_HEIGHTS(X, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#elif WK_REGISTERS == 32
#define WK_INTEGER_ROWS 4
#define WK_EACH_INTEGER_HEIGHT WK_FOUR_HEIGHTS
#else
#define WK_INTEGER_ROWS 2
#define WK_EACH_INTEGER_HEIGHT(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__)
#endif
#define WK_FOUR_HEIGHTS(X, ...)                                                                    \
  X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__)
#define WK_LIST_HEIGHT(rows, name) name##_##rows,

enum { WK_ELEMENT_SIZE = WK_DOT_BYTES ? 1 : 2 };

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare. */
#define WK_EACH_VECTOR(v)                                                                          \
  WK_UNROLL                                                                                        \
  for (int v = 0; v < WK_INTEGER_VECTORS; v++)
#define WK_EACH_BELOW(i, count)                                                                    \
  WK_UNROLL                                                                                        \
  for (int i = 0; i < (count); i++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds the products of one quad, which is `at` bytes into each row. A quad of int16 has the order
 * 0, 2, 1, 3, since shifts part a panel's bytes into the even and the odd. */
static WK_INLINE void wk_accumulate_quad(int rows, wk_vi32 sums[][WK_INTEGER_VECTORS],
                                         const char *const left[], int64_t at, const char *quad,
                                         bool expanded) {
  WK_EACH_BELOW (half, WK_ELEMENT_SIZE) {
    wk_vi32 right[WK_INTEGER_VECTORS];
    WK_EACH_VECTOR (v) {
      right[v] = wk_vload_i32(quad + (expanded ? half * WK_QUAD_BYTES : 0) + v * sizeof *right);
      if (!WK_DOT_BYTES && !expanded)
        right[v] = half ? wk_vodd_bytes(right[v]) : wk_veven_bytes(right[v]);
    }
    WK_EACH_BELOW (r, rows) {
      wk_vi32 value = wk_vbroadcast_i32(left[r] + at + half * sizeof(int32_t));
#if WK_DOT_BYTES
      WK_EACH_VECTOR (v) sums[r][v] = wk_vdot_quads(sums[r][v], value, right[v]);
#else
      WK_EACH_VECTOR (v) sums[r][v] = wk_vdot_pairs(sums[r][v], value, right[v]);
#endif
    }
#if WK_REGISTERS == 16
    /* The odd half loads the panel again: no register is free to keep it in. */
    if (rows > 4) __asm__("" : "+r"(quad));
#endif
  }
}
