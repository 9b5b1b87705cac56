/* The loops of layer, RMS and group normalization, in float32. An output may be its input. */
#pragma once

#include "kernels/isa.h"

typedef struct wk_moments {
  float mean, variance;
} wk_moments;

typedef struct wk_normalize_table {
  /* Of `length` adjacent elements, at least one. Unless `centered`, the mean is taken as zero. */
  wk_moments (*moments)(const float *x, int64_t length, bool centered);
  /* Of each column of a dense matrix with at least one row. */
  void (*column_moments)(float *means, float *variances, const float *x, int64_t rows,
                         int64_t columns);
  /* y = (x - mean) * scale * weight + bias, where the two arrays are optional. */
  void (*row)(float *y, const float *x, int64_t length, float mean, float scale,
              const float *weight, const float *bias);
  /* y = x * scale + shift. */
  void (*affine)(float *y, const float *x, int64_t length, float scale, float shift);
} wk_normalize_table;

WK_DECLARE_ISA_TABLE(wk_normalize_table, wk_normalize)
