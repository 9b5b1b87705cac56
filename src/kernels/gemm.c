/* Register tiles for each dtype and height. A full tile's sums take three quarters of the
 * registers: for float32 it is 6x16 with AVX2 or NEON, and 6x64 with AVX-512. */
#include "kernels/gemm.h"

#include <complex.h>

#include "kernels/gemm_pack.h"
#include "kernels/simd/activate.h"
#include "kernels/simd/dot.h"

enum { TILE_VECTORS = WK_PANEL_VECTORS, PLAIN_WIDTH = 4, ROUND_DEPTH = 4 };

/* Whether a panel holds the tile's own type, or a narrow one that is widened as it is loaded. */
typedef enum panel_kind { PANEL_PLAIN, PANEL_F16, PANEL_BF16, PANEL_I8 } panel_kind;

static WK_INLINE wk_vf32 load_panel_f32(panel_kind kind, const void *panel, int64_t index) {
  if (kind == PANEL_F16) return wk_vload_f16((const uint16_t *)panel + index);
  if (kind == PANEL_BF16) return wk_vload_bf16((const uint16_t *)panel + index);
  if (kind == PANEL_I8) return wk_vto_float(wk_vload_i8((const int8_t *)panel + index));
  return wk_vload((const float *)panel + index);
}

static WK_INLINE int panel_row_bytes(panel_kind kind) {
  return TILE_VECTORS * (int)sizeof(wk_vf32) / (kind == PANEL_PLAIN ? 1 : kind == PANEL_I8 ? 4 : 2);
}

static WK_INLINE void prefetch_lines(uintptr_t start, int from, int to) {
  WK_UNROLL
  for (int line = from; line < to; line += WK_CACHE_LINE)
    __builtin_prefetch((const void *)(start + (uintptr_t)line), 0, 2);
}

/* Asks for at least `bytes`, which is at most a round's worth. Where many tiles share the fetching
 * of a panel, it is one row or less. */
static WK_INLINE void prefetch_round(uintptr_t start, int64_t bytes, int row_bytes) {
  int few = row_bytes > WK_CACHE_LINE ? row_bytes : WK_CACHE_LINE;
  prefetch_lines(start, 0, few);
  if (bytes <= few) return;
  prefetch_lines(start, few, 2 * few);
  if (bytes > 2 * few) prefetch_lines(start, 2 * few, ROUND_DEPTH * row_bytes);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare. */
#define EACH_SUM(r, v)                                                                             \
  WK_UNROLL                                                                                        \
  for (int r = 0; r < rows; r++) WK_UNROLL                                                         \
  for (int v = 0; v < vectors; v++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define T float
#define V wk_vf32
#define NAME(name) name##_f32
#define OP(name) name
#define LOAD_PANEL load_panel_f32
#define CLAMP(x, clamp) wk_vclamp(x, wk_vsplat((clamp)->low), wk_vsplat((clamp)->high))
#include "kernels/gemm_tile.inc"

#define T double
#define V wk_vf64
#define NAME(name) name##_f64
#define OP(name) name##_f64
#define LOAD_PANEL(kind, panel, index)                                                             \
  ((void)(kind), wk_vload_f64((const double *)(panel) + (index)))
#define CLAMP(x, clamp) (x)
#include "kernels/gemm_tile.inc"

/* Unsigned, so that overflow wraps. */
#define T uint64_t
#define PLAIN_TILE gemm_i64
#define PRODUCT(a, b) ((a) * (b))
#include "kernels/gemm_plain.inc"

/* The textbook formula, as BLAS has it; C's operator calls a routine that rescues infinities. */
static WK_INLINE double complex complex_product(double complex a, double complex b) {
  union {
    double parts[2];
    double complex value;
  } product = {
      {creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b)}};
  return product.value;
}

#define T double complex
#define PLAIN_TILE gemm_c128
#define PRODUCT complex_product
#include "kernels/gemm_plain.inc"

static WK_INLINE void multiply_gathered(const wk_gemm_tile *tile, const wk_gemm_gather *gather,
                                        int rows, int vectors) {
  enum { WIDTH = TILE_VECTORS * WK_LANES, LINE_FLOATS = WK_CACHE_LINE / sizeof(float) };
  wk_vf32 sums[WK_GEMM_TILE_ROWS][TILE_VECTORS] = {0};
  const float *panel = tile->panel;
  const float *const *list = gather->rows, *const *end = list + gather->runs * gather->run_stride;
  uintptr_t prefetch = tile->prefetch;
  for (; list != end; list += gather->run_stride, panel += gather->panel_run_stride) {
    const float *left[WK_GEMM_TILE_ROWS];
    WK_UNROLL
    for (int r = 0; r < rows; r++) left[r] = list[r] + gather->offset;
    /* accumulate finds row k at k times the width. */
    const float *skewed = panel;
    _Pragma("GCC unroll 1") for (int64_t k = 0; k < tile->depth; k++) {
      WK_UNROLL
      for (int i = 0; i < WIDTH; i += LINE_FLOATS)
        __builtin_prefetch((const void *)(prefetch + i * sizeof(float)), 0, 2);
      prefetch += tile->prefetch_step;
      accumulate_f32(PANEL_PLAIN, rows, vectors, sums, left, skewed, k);
      skewed += gather->panel_row_stride - WIDTH;
    }
  }
  finish_f32(tile, rows, vectors, sums);
}

#define EACH_HEIGHT(X, ...)                                                                        \
  X(1, __VA_ARGS__)                                                                                \
  X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#define DEFINE_TILE(rows, name, multiply, kind, vectors)                                           \
  static void name##_##rows(const wk_gemm_tile *tile) { multiply(tile, kind, rows, vectors); }
#define DEFINE_GATHER_TILE(rows, name, vectors)                                                    \
  static void name##_##rows(const wk_gemm_tile *tile, const wk_gemm_gather *gather) {              \
    multiply_gathered(tile, gather, rows, vectors);                                                \
  }
#define LIST_TILE(rows, name) name##_##rows,
#define LIST_PLAIN_TILE(rows, name) name,
#define TILES(name)                                                                                \
  { EACH_HEIGHT(LIST_TILE, name) }
#define PLAIN_TILES(name)                                                                          \
  { EACH_HEIGHT(LIST_PLAIN_TILE, name) }

EACH_HEIGHT(DEFINE_TILE, gemm_f32, multiply_f32, PANEL_PLAIN, TILE_VECTORS)
EACH_HEIGHT(DEFINE_TILE, gemm_f32_half, multiply_f32, PANEL_PLAIN, TILE_VECTORS / 2)
EACH_HEIGHT(DEFINE_TILE, gemm_f16, multiply_f32, PANEL_F16, TILE_VECTORS)
EACH_HEIGHT(DEFINE_TILE, gemm_bf16, multiply_f32, PANEL_BF16, TILE_VECTORS)
EACH_HEIGHT(DEFINE_TILE, gemm_i8, multiply_f32, PANEL_I8, TILE_VECTORS)
EACH_HEIGHT(DEFINE_TILE, gemm_f64, multiply_f64, PANEL_PLAIN, TILE_VECTORS)
EACH_HEIGHT(DEFINE_GATHER_TILE, gather_f32, TILE_VECTORS)
EACH_HEIGHT(DEFINE_GATHER_TILE, gather_f32_half, TILE_VECTORS / 2)

enum { WIDTH_F32 = TILE_VECTORS * WK_LANES, WIDTH_F64 = TILE_VECTORS * WK_LANES_F64 };

const wk_gemm_table WK_ISA(wk_gemm) = {
    .f32 = {WIDTH_F32, 4, 4, TILES(gemm_f32), TILES(gemm_f32_half), pack_4, pack_4},
    .f16 = {WIDTH_F32, 4, 2, TILES(gemm_f16), TILES(gemm_f16), pack_4, pack_2},
    .bf16 = {WIDTH_F32, 4, 2, TILES(gemm_bf16), TILES(gemm_bf16), pack_4, pack_2},
    .i8 = {WIDTH_F32, 4, 1, TILES(gemm_i8), TILES(gemm_i8), pack_4, pack_1},
    .f64 = {WIDTH_F64, 8, 8, TILES(gemm_f64), TILES(gemm_f64), pack_8, pack_8},
    .i64 = {PLAIN_WIDTH, 8, 8, PLAIN_TILES(gemm_i64), PLAIN_TILES(gemm_i64), pack_8, pack_8},
    .c128 = {PLAIN_WIDTH, 16, 16, PLAIN_TILES(gemm_c128), PLAIN_TILES(gemm_c128), pack_16, pack_16},
    .gather_tile = TILES(gather_f32),
    .half_gather_tile = TILES(gather_f32_half),
    .activate = wk_activate_rows,
};
