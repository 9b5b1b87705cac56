/* How a call uses a weight: as the matrix of a linear layer, or as the table of an embedding.
 *
 * Either way the weight has *channels*, which are a product's outputs or a table's entries, and
 * each channel has a row of some *depth*. */
#pragma once

#include "dispatch/operator.h"

typedef struct wk_weight_operand {
  wk_tensor *tensor;
  wk_geometry matrix; /* the tensor's elements as [channels, depth] */
  bool is_table;
} wk_weight_operand;

/* Whether the call is an embedding, or a wick::matrix_product with one matrix for all its batches.
 * Every linear layer comes down to the latter. The arguments are complete. */
bool wk_weight_operand_of(const wk_op *op, const wk_box *args, wk_weight_operand *operand);

/* A geometry of rank 2 as [channels, depth]. */
wk_geometry wk_weight_matrix(const wk_geometry *geo, int channel_dim);

/* Both are [channels, depth], on one storage. If `part` is a run of whole rows of `whole`, the
 * first of them; otherwise -1. */
int64_t wk_weight_first_channel(const wk_geometry *whole, const wk_geometry *part);
