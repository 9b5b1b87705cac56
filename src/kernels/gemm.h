/* The parts of a matrix product that depend on the instruction set and the dtype. prims/gemm.h
 * drives them.
 *
 * The right operand is read from panels: strips of `panel_width` columns, stored row after row, the
 * last padded with zeros. The left operand is read where it lies, a few rows at a time. A tile is
 * those rows times one panel, summed in registers. Strides count elements. */
#pragma once

#include "kernels/activation.h"
#include "kernels/isa.h"

enum { WK_GEMM_TILE_ROWS = 6 };

/* output = clamp(left * panel + column_bias + row_bias + addend) */
typedef struct wk_gemm_tile {
  int64_t rows, columns, depth; /* at most WK_GEMM_TILE_ROWS, at most the panel's width, any */
  const void *left, *panel;
  void *output;
  const void *column_bias, *row_bias, *addend; /* each optional; the addend may be the output */
  int64_t left_stride, output_stride, addend_stride; /* from row to row */
  const wk_activation *clamp;                        /* optional, for float32 */
  /* Any address. A tile of three rows or more asks the cache for `prefetch_step` bytes from here
   * per unit of depth. */
  uintptr_t prefetch;
  int64_t prefetch_step;
} wk_gemm_tile;

typedef void wk_gemm_tile_fn(const wk_gemm_tile *tile);

/* A float32 left operand that takes the place of a tile's own. Each of its rows is `runs` runs of
 * the tile's depth: run s of row r starts at rows[s * run_stride + r] + offset. */
typedef struct wk_gemm_gather {
  const float *const *rows;
  int64_t runs, run_stride, offset;
  int64_t panel_run_stride, panel_row_stride; /* where the panel has the rows for each run */
} wk_gemm_gather;

typedef void wk_gemm_gather_fn(const wk_gemm_tile *tile, const wk_gemm_gather *gather);

/* A matrix with any strides. */
typedef struct wk_matrix {
  const void *data;
  int64_t rows, columns, row_stride, column_stride;
} wk_matrix;

/* Copies `source` into consecutive panels of `width` columns. A single panel that is
 * wide enough is a row-major copy. */
typedef void wk_gemm_pack_fn(void *panels, int64_t width, const wk_matrix *source);

typedef struct wk_gemm_routines {
  int panel_width;
  int element_size, panel_element_size;
  /* By the tile's rows, less one; the second kind fills at most half of a panel's width. Tiles of
   * three rows or more all sum in the same order. */
  wk_gemm_tile_fn *tile[WK_GEMM_TILE_ROWS], *half_tile[WK_GEMM_TILE_ROWS];
  wk_gemm_pack_fn *pack_left, *pack_right;
} wk_gemm_routines;

typedef struct wk_gemm_table {
  /* For f16, bf16 and i8 only the right operand is narrow; all else is float32. */
  wk_gemm_routines f32, f16, bf16, i8, f64, i64, c128;
  /* As f32's tiles, but all heights sum in the same order. */
  wk_gemm_gather_fn *gather_tile[WK_GEMM_TILE_ROWS], *half_gather_tile[WK_GEMM_TILE_ROWS];
  void (*activate)(const wk_activation *activation, float *data, int64_t stride, int64_t rows,
                   int64_t columns);
} wk_gemm_table;

WK_DECLARE_ISA_TABLE(wk_gemm_table, wk_gemm)
