/* A matrix product that skips the zeros of its left operand, such as a ReLU leaves.
 *
 * Each row has its zeros in other places, so rows share no loads, as those of a GEMM tile do. One
 * row is multiplied with several of GEMM's panels at once, and only with a block of them that is
 * shallow enough to stay in L1 for all the rows. */
#pragma once

#include "kernels/activation.h"
#include "kernels/isa.h"

enum { WK_SPARSE_MOST_PANELS = 6 };

/* output = clamp(start + left * panels + addend), for `rows` rows. Strides count floats. */
typedef struct wk_sparse_block {
  int64_t rows;
  const float *const *left; /* row r starts at left[r] + offset */
  int64_t offset;
  const uint64_t *masks; /* for each row, a bit for each nonzero element */
  const float *panels;
  int64_t panel_stride, panel_row_stride;
  const float *start, *addend; /* optional */
  float *output;
  int64_t start_stride, addend_stride, output_stride;
  const wk_activation *clamp; /* optional */
  uintptr_t next_panels;      /* any address: as much as a block is fetched from here on */
} wk_sparse_block;

typedef struct wk_sparse_table {
  int depth; /* of a block */
  /* With fewer, the FMA units would wait for one another. */
  int fewest_panels, most_panels;
  /* The time for an element that is not skipped, where a GEMM tile takes 1. */
  float element_cost;
  /* Sets masks[i * stride] for the ith block of a row. */
  void (*find_nonzeros)(uint64_t *masks, int64_t stride, const float *row, int64_t length);
  /* By the number of panels, less one. */
  void (*multiply[WK_SPARSE_MOST_PANELS])(const wk_sparse_block *block);
  bool (*are_finite)(const float *values, int64_t count); /* whole vectors */
} wk_sparse_table;

WK_DECLARE_ISA_TABLE(wk_sparse_table, wk_sparse)
