/* What vector programs are made of: functions of contiguous rows, and copies of strided tiles. */
#pragma once

#include "kernels/isa.h"
#include "kernels/opcodes.h"

/* y[i] = f(x[0][i], ...) for i < n. `y` may be any of `x` whose elements have its size. */
typedef void wk_row_fn(void *y, const void *const *x, int64_t n);

enum { WK_ROW_DTYPES = WK_BFLOAT16 + 1 };

/* By opcode, and NULL where there is none. Integer rows give 0 for a zero divisor. */
typedef struct wk_row_table {
  wk_row_fn *f32[WK_OPCODE_COUNT];
  wk_row_fn *f64[WK_OPCODE_COUNT];
  wk_row_fn *i64[WK_OPCODE_COUNT];
  wk_row_fn *boolean[WK_OPCODE_COUNT];
} wk_row_table;
WK_DECLARE_ISA_TABLE(wk_row_table, wk_rows)

/* `rows` rows of `width` elements of `size` bytes. Strides count bytes: along a row, then from one
 * row to the next. */
typedef struct wk_tile {
  int64_t size, width, rows;
  int64_t to[2], from[2];
} wk_tile;

typedef struct wk_move_table {
  /* The two must not overlap. */
  void (*copy_tile)(const wk_tile *tile, void *target, const void *source);
  /* [from][to]. Each dtype converts to and from the widest of its kind (float32 for the 16-bit
   * floats), and those to one another. Other pairs are NULL unless they are common. */
  wk_row_fn *convert[WK_ROW_DTYPES][WK_ROW_DTYPES];
} wk_move_table;
WK_DECLARE_ISA_TABLE(wk_move_table, wk_moves)

/* Row functions from a formula in `a` and `b`. A row is never shifted against an argument, so the
 * compiler may vectorise without testing for overlap. */
#if defined(__clang__)
#define WK_INDEPENDENT_ITERATIONS
#else
#define WK_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

#define WK_UNARY_ROW(name, Out, In, formula)                                                       \
  static void name(void *y, const void *const *x, int64_t n) {                                     \
    const In *first = x[0];                                                                        \
    WK_INDEPENDENT_ITERATIONS                                                                      \
    for (int64_t i = 0; i < n; i++) {                                                              \
      In a = first[i];                                                                             \
      ((Out *)y)[i] = (Out)(formula);                                                              \
    }                                                                                              \
  }

#define WK_BINARY_ROW(name, Out, In, formula)                                                      \
  static void name(void *y, const void *const *x, int64_t n) {                                     \
    const In *first = x[0], *second = x[1];                                                        \
    WK_INDEPENDENT_ITERATIONS                                                                      \
    for (int64_t i = 0; i < n; i++) {                                                              \
      In a = first[i], b = second[i];                                                              \
      ((Out *)y)[i] = (Out)(formula);                                                              \
    }                                                                                              \
  }

#define WK_WHERE_ROW(name, T)                                                                      \
  static void name(void *y, const void *const *x, int64_t n) {                                     \
    const uint8_t *condition = x[0];                                                               \
    const T *first = x[1], *second = x[2];                                                         \
    WK_INDEPENDENT_ITERATIONS                                                                      \
    for (int64_t i = 0; i < n; i++) {                                                              \
      T a = first[i], b = second[i];                                                               \
      ((T *)y)[i] = condition[i] ? a : b;                                                          \
    }                                                                                              \
  }
