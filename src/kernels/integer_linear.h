/* Products of float32 rows with quantized weights. Each row is first quantized, into a form that
 * depends on the processor and the weight's format:
 *
 * - int16 with one scale, for int8 weights where that multiplies as fast as bytes do;
 * - otherwise int8 with a scale for each group, so that an outlier blurs only its neighbours.
 *
 * A row with a NaN or an infinity gives NaN in every column. Results do not depend on how rows and
 * columns are cut into blocks. Strides count elements. */
#pragma once

#include "kernels/weight_format.h"

/* output = rows * panels + bias + residual */
typedef struct wk_linear_block {
  wk_weight_format format;
  int64_t rows, columns, depth;
  const char *quantized, *panels; /* the rows and the panels, each one after another */
  float *output;
  const float *bias, *residual; /* optional */
  int64_t output_stride, residual_stride;
  void *scratch;
} wk_linear_block;

typedef struct wk_integer_linear_table {
  /* The size of a quantized row, and of a block's scratch memory. */
  int64_t (*row_bytes)(wk_weight_format format, int64_t depth);
  int64_t (*scratch_bytes)(wk_weight_format format, int64_t depth);
  /* Of the row times `scales`, which are optional. */
  void (*quantize_row)(wk_weight_format format, char *quantized, const float *row,
                       const float *scales, int64_t depth);
  void (*multiply)(const wk_linear_block *block);
} wk_integer_linear_table;

WK_DECLARE_DOT_TABLE(wk_integer_linear_table, wk_integer_linear)
