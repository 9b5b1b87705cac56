/* What an integer product (prims/integer_product.h) does before and after the tiles of integer.h,
 * and its depthwise form. All work on a *strip*: some rows of one panel's columns. */
#pragma once

#include "kernels/activation.h"
#include "kernels/integer.h"

enum {
  WK_STRIP_ROWS = 96,
  WK_DEPTHWISE_ROWS = 4,
  /* Up to here, float32 holds the sum of the products of two bytes exactly. */
  WK_MOST_DEPTHWISE_TAPS = 256,
};

/* level = clamp(round(value * inverse_scale) + zero_point, low, high), the last three integers. */
typedef struct wk_requantization {
  float inverse_scale, zero_point, low, high;
} wk_requantization;

/* Optional, and then 0. The stride is 1, or 0 for one value that serves all columns. */
typedef struct wk_per_column {
  const float *values;
  int64_t stride;
} wk_per_column;

/* The input's parameters. Zero points are counted as for uint8, and are `level` + `excess`. */
typedef struct wk_strip_row {
  float scale, excess;
  int32_t level;
  float total; /* of the row's levels, less the zero point; if the weights have zero points */
} wk_strip_row;

typedef struct wk_strip {
  int64_t rows, columns;
  const wk_strip_row *row;
  wk_per_column weight_scale, weight_zero, bias;
  float weight_shift; /* added to `weight_zero`, for the zero points of the codes as packed */
  bool has_weight_zeros, has_equal_rows;
  float (*values)[WK_INTEGER_COLUMNS]; /* scratch memory */
} wk_strip;

typedef struct wk_strip_target {
  void *output;
  const float *residual; /* optional */
  int64_t output_stride, residual_stride;
  const wk_activation *activation;
  const wk_requantization *requantization; /* NULL for float32 results, and otherwise bytes */
} wk_strip_target;

typedef struct wk_levels_table {
  /* Copies bytes, adding 128 to signed ones. */
  void (*to_unsigned)(void *target, const void *source, int64_t count, bool is_signed);
  /* Takes the zero points out of the tiles' sums, and stores them after the epilogue. */
  void (*finish)(const wk_strip *strip, const wk_strip_target *target, const int32_t *sums,
                 const int32_t *column_sums, int row_shift);
  /* The whole of a depthwise strip. Each of the tile's runs is one tap, of unsigned bytes; so is
   * its panel, [taps][16]. Its lists are filled up to a multiple of WK_DEPTHWISE_ROWS. `weights` is
   * scratch memory, for as many floats as the panel has bytes. */
  void (*depthwise)(const wk_strip *strip, const wk_strip_target *target,
                    const wk_integer_tile *tile, float *weights);
  /* Maps each byte through a table of 256. `output` may be `input`. */
  void (*look_up)(uint8_t *output, const uint8_t *input, int64_t count, const uint8_t *table);
} wk_levels_table;

WK_DECLARE_ISA_TABLE(wk_levels_table, wk_levels)
