/* The two kernels behind every indexing operator.
 *
 * Both walk a tensor of *items* together with index tensors of the same sizes, and pair each item
 * with an element of a *table*. Each dimension of the table either follows a dimension of the items
 * or is selected by an index. A gather copies elements to items, and a scatter the other way.
 * Every index is checked. */
#pragma once

#include "tensor/tensor.h"
#include "tensor/walk.h"

enum { WK_MAX_INDICES = WK_WALK_MAX_OPERANDS - 2, WK_FOLLOWS_NONE = -1 };

/* What a scatter does with the element that it meets. */
typedef enum wk_combiner {
  WK_COMBINE_ASSIGN,
  WK_COMBINE_ADD,
  WK_COMBINE_MULTIPLY,
  WK_COMBINE_MIN,
  WK_COMBINE_MAX,
  WK_COMBINER_COUNT
} wk_combiner;

/* The kernels' parameters. Unused entries are zero. */
typedef struct wk_addressing {
  int followed[WK_MAX_RANK];    /* for each of the items' dimensions, the table's, or none */
  int selected[WK_MAX_INDICES]; /* for each index, the table's dimension */
  int count;                    /* of indices */
  int from_end;                 /* whether a negative index counts from the end */
  wk_combiner combiner;
} wk_addressing;

/* The indices are int32 or int64, and broadcast to the items' sizes. Each returns its first
 * argument, or NULL if it or an operand failed. */
wk_tensor *wk_gather(wk_tensor *items, wk_tensor *table, wk_tensor *const *indices,
                     const wk_addressing *addressing);
/* Items that meet the same element do so in row-major order, so the last one assigned stays. */
wk_tensor *wk_scatter(wk_tensor *table, wk_tensor *items, wk_tensor *const *indices,
                      const wk_addressing *addressing);
