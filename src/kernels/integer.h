/* Exact sums of products of 8-bit integers, for matrix products and convolutions.
 *
 * Weights lie in *panels* of 16 columns (output channels), the same on every processor: int8 codes
 * in the order [depth / 4][16][4], padded with zeros. Four steps of depth are a *quad*.
 *
 * Rows of activations are first converted to the form that the processor multiplies best. With
 * dot-product instructions (VNNI, NEON's dotprod) that is bytes. Without them it is int16, since
 * x86's multiplication of bytes saturates. The order within a quad is private, so rows are cut and
 * joined only between quads. */
#pragma once

#include "kernels/isa.h"

enum {
  WK_QUAD = 4,
  WK_INTEGER_COLUMNS = 16,
  WK_QUAD_BYTES = WK_QUAD * WK_INTEGER_COLUMNS,
  WK_INTEGER_MOST_ROWS = 8,
};

/* sums[r][c] = the sum over the depth of (row r) * (column c), modulo 2^32. A row is `runs` runs of
 * `quads` quads: run s of row r starts `offset` bytes after rows[s * run_stride + r]. The panel has
 * the quads of all runs, one after another. */
typedef struct wk_integer_tile {
  const void *const *rows;
  int64_t runs, run_stride, offset, quads;
  const void *panel;
  int32_t (*sums)[WK_INTEGER_COLUMNS];
} wk_integer_tile;

typedef void wk_integer_tile_fn(const wk_integer_tile *tile);

typedef struct wk_integer_table {
  int tile_rows;    /* the tallest tile, at most WK_INTEGER_MOST_ROWS */
  int element_size; /* of converted rows and expanded panels: 1 or 2 */
  /* A converted element stands for its uint8 source less this, or for its int8 source plus 128 less
   * this. So with a zero point z, counted as for uint8, the true sum is
   * sums[r][c] + (row_shift - z) * (the sum of column c's codes). */
  int row_shift;
  /* Converts `count` bytes, and fills up the last quad with values of no meaning. */
  void (*convert)(void *row, const void *source, int64_t count, bool is_signed);
  /* By the tile's rows, less one. */
  wk_integer_tile_fn *tile[WK_INTEGER_MOST_ROWS];
  /* A panel that several tiles will read is worth expanding first, into
   * quads * WK_QUAD_BYTES * element_size bytes. Where that size is 1 it is a mere copy. */
  void (*expand)(void *expanded, const void *panel, int64_t quads);
  wk_integer_tile_fn *expanded_tile[WK_INTEGER_MOST_ROWS];
} wk_integer_table;

WK_DECLARE_DOT_TABLE(wk_integer_table, wk_integer)

/* Where a panel keeps the code of one column at one depth. */
static inline int64_t wk_panel_index(int64_t column, int64_t depth) {
  return depth / WK_QUAD * WK_QUAD_BYTES + column * WK_QUAD + depth % WK_QUAD;
}
