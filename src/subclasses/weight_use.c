#include "subclasses/weight_use.h"

#include <string.h>

/* Of the last two dimensions. */
static wk_geometry matrix_along(const wk_geometry *geo, bool channels_are_last) {
  int channel = geo->rank - (channels_are_last ? 1 : 2),
      depth = geo->rank - (channels_are_last ? 2 : 1);
  return (wk_geometry){geo->dtype,
                       2,
                       geo->offset,
                       {geo->sizes[channel], geo->sizes[depth]},
                       {geo->strides[channel], geo->strides[depth]}};
}

wk_geometry wk_weight_matrix(const wk_geometry *geo, int channel_dim) {
  return matrix_along(geo, channel_dim == 1);
}

/* Whether the weight's batches are all one matrix, and add nothing to the input's. */
static bool is_shared_by_batches(const wk_geometry *input, const wk_geometry *weight) {
  if (weight->rank < 2 || input->rank < weight->rank) return false;
  for (int d = 0; d < weight->rank - 2; d++)
    if (weight->sizes[d] != 1 && (weight->strides[d] != 0 ||
                                  weight->sizes[d] != input->sizes[d + input->rank - weight->rank]))
      return false;
  return true;
}

bool wk_weight_operand_of(const wk_op *op, const wk_box *args, wk_weight_operand *operand) {
  bool is_table = strcmp(op->schema->name, "aten::embedding") == 0;
  if (!is_table && strcmp(op->schema->name, "wick::matrix_product") != 0) return false;
  wk_tensor *weight = args[is_table ? 0 : 1].tensor;
  if (is_table ? weight->geo.rank != 2 : !is_shared_by_batches(&args[0].tensor->geo, &weight->geo))
    return false;
  *operand = (wk_weight_operand){weight, matrix_along(&weight->geo, !is_table), is_table};
  return true;
}

int64_t wk_weight_first_channel(const wk_geometry *whole, const wk_geometry *part) {
  int64_t distance = part->offset - whole->offset, step = whole->strides[0];
  if (wk_geometry_numel(part) == 0 || distance < 0 || (distance > 0 && step == 0)) return -1;
  int64_t first = distance > 0 ? distance / step : 0;
  if (first > whole->sizes[0] - part->sizes[0]) return -1;
  wk_geometry rows = *whole;
  rows.offset += first * step;
  rows.sizes[0] = part->sizes[0];
  return wk_geometry_equal(&rows, part) ? first : -1;
}
