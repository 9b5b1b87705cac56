/* The one GEMM driver: blocking, packing and the division of work, round the tiles of
 * kernels/gemm.h.
 *
 *   output = activation(left * right + bias + addend)
 *
 * Each sum is made by one thread, in an order that the sizes fix, so results do not depend on the
 * number of threads. Strides count elements. */
#pragma once

#include "base/pool.h"
#include "kernels/gemm.h"

typedef struct wk_gemm {
  /* The problem, which the caller fills in. Only `depth` may be zero. */
  const wk_gemm_routines *routines;
  int64_t rows, columns, depth;
  int64_t left_strides[2], right_strides[2];
  int64_t output_stride, addend_stride; /* these two have contiguous rows */
  bool right_is_packed, bias_is_per_row;
  wk_activation activation; /* for float32 */

  /* What wk_gemm_prepare decides. */
  int64_t tiles, panels;           /* down the rows, and across the columns */
  int64_t tile_rows, taller_tiles; /* the first `taller_tiles` have one row more */
  int64_t row_blocks, column_blocks, column_blocks_at_once;
  int64_t block_depth;
  int64_t panels_at_once; /* how many are packed into scratch memory together */
  bool packs_left;
  size_t right_scratch, scratch; /* bytes for each thread: the first part, and all */
  int64_t tasks;                 /* for each product of the batch */
  int64_t grain;                 /* the fewest tasks that are worth a hand-off */
} wk_gemm;

typedef struct wk_gemm_data {
  void *output;
  const void *left, *right;
  const void *bias, *addend; /* optional */
} wk_gemm_data;

/* For `batch` such products, to be shared among `threads`. */
void wk_gemm_prepare(wk_gemm *gemm, int64_t batch, int threads);
/* Computes the blocks of the output numbered from `begin` up to `end`, faster than one by one.
 * Tasks may run at once, each thread with its own scratch memory. */
void wk_gemm_run_tasks(const wk_gemm *gemm, const wk_gemm_data *data, int64_t begin, int64_t end,
                       void *scratch);

/* The packed form of a right operand depends on nothing but the operand and the routines. */
size_t wk_gemm_packed_size(const wk_gemm_routines *routines, int64_t depth, int64_t columns);
void wk_gemm_pack(const wk_gemm_routines *routines, const wk_matrix *right, void *packed,
                  wk_pool *pool);
