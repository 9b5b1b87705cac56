#include "prims/shortcut.h"

#include "kernels/rows.h"
#include "prims/elementwise.h"

/* Too few to be worth another thread. */
enum { MOST_ELEMENTS = 2048, MOST_OPERANDS = 3 };

static bool is_like(wk_box operand, const wk_geometry *first) {
  wk_tensor *tensor = wk_unbox_tensor(operand);
  return tensor && !tensor->is_number && tensor->geo.dtype == first->dtype &&
         wk_geometry_same_sizes(&tensor->geo, first) && wk_geometry_is_contiguous(&tensor->geo) &&
         wk_can_read_now(tensor);
}

static wk_row_fn *find_row(wk_opcode opcode, wk_dtype dtype) {
  if (dtype == WK_FLOAT32) return wk_rows_kernels()->f32[opcode];
  return dtype == WK_FLOAT64 ? wk_rows_kernels()->f64[opcode] : NULL;
}

wk_tensor *wk_shortcut(wk_opcode opcode, const wk_box *operands, int count) {
  if (operands[0].kind != WK_BOX_TENSOR) return NULL;
  const wk_geometry *geo = &operands[0].tensor->geo;
  int64_t elements = wk_geometry_numel(geo);
  wk_row_fn *row = find_row(opcode, geo->dtype);
  if (!row || elements == 0 || elements > MOST_ELEMENTS) return NULL;
  const void *inputs[MOST_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    if (!is_like(operands[i], geo)) return NULL;
    inputs[i] = wk_tensor_address(operands[i].tensor);
  }
  wk_tensor *result =
      wk_tensor_empty(wk_opcode_compares(opcode) ? WK_BOOL : geo->dtype, geo->rank, geo->sizes);
  if (!result || wk_tensor_is_fake(result)) return NULL;
  row(result->storage->data, inputs, elements);
  return result;
}
