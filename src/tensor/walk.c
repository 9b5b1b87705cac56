#include "tensor/walk.h"

static int64_t byte_stride(const wk_geometry *geo, int dim) {
  return geo->rank < 0 ? 0 : geo->strides[dim] * wk_dtype_size(geo->dtype);
}

/* Whether `dim` carries on, in every operand, where the walk's outermost dimension ends. */
static bool continues(const wk_walk *walk, const wk_geometry *operands, int dim) {
  int last = walk->rank - 1;
  if (last < 0) return false;
  for (int i = 0; i < walk->operands; i++)
    if (byte_stride(&operands[i], dim) != walk->strides[last][i] * walk->sizes[last]) return false;
  return true;
}

void wk_walk_init(wk_walk *walk, const wk_geometry *operands, int count, uint32_t skipped,
                  wk_walk_order order) {
  int dims[WK_MAX_RANK];
  for (int d = 0; d < operands->rank; d++) dims[d] = d;
  if (order == WK_WALK_MEMORY_ORDER) wk_geometry_order(operands, dims);

  walk->rank = 0;
  walk->operands = count;
  walk->numel = 1;
  for (int at = operands->rank - 1; at >= 0; at--) {
    int dim = dims[at];
    int64_t size = operands->sizes[dim];
    if (size == 1 || (skipped >> dim & 1)) continue;
    walk->numel *= size;
    if (continues(walk, operands, dim)) {
      walk->sizes[walk->rank - 1] *= size;
      continue;
    }
    for (int i = 0; i < count; i++) walk->strides[walk->rank][i] = byte_stride(&operands[i], dim);
    walk->sizes[walk->rank++] = size;
  }
  if (walk->rank > 0) return;
  /* A single element is a row, and a contiguous one. */
  for (int i = 0; i < count; i++) walk->strides[0][i] = wk_dtype_size(operands[i].dtype);
  walk->sizes[walk->rank++] = 1;
}

void wk_cursor_seek(wk_cursor *cursor, const wk_walk *walk, int64_t position) {
  for (int i = 0; i < walk->operands; i++) cursor->offset[i] = 0;
  for (int d = 0; d < walk->rank; d++) {
    cursor->index[d] = 0;
    if (position == 0) continue;
    cursor->index[d] = position % walk->sizes[d];
    position /= walk->sizes[d];
    for (int i = 0; i < walk->operands; i++)
      cursor->offset[i] += cursor->index[d] * walk->strides[d][i];
  }
}
