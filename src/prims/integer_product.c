/* The primitives under ops/quantized_products.py. */
#include "prims/integer_product.h"

#include "dispatch/dispatch.h"
#include "prims/image.h"

static bool is_byte_matrix(const wk_geometry *geo) {
  return geo->rank == 2 && wk_geometry_numel(geo) > 0 &&
         (geo->dtype == WK_INT8 || geo->dtype == WK_UINT8);
}

/* Its decomposition takes the empty products, and words the errors. */
static wk_box int_mm(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *right = args->at[1].tensor;
  if (!is_byte_matrix(&input->geo) || !is_byte_matrix(&right->geo) || right->geo.dtype != WK_INT8 ||
      input->geo.sizes[1] != right->geo.sizes[0])
    return wk_op_decompose(args->op, args->at, args->count);
  wk_tensor *weight = wk_unbox_tensor(WK_CALL("aten::t", args->at[1]));
  wk_tensor *output = wk_tensor_empty(WK_INT32, WK_SHAPE(input->geo.sizes[0], right->geo.sizes[1]));
  wk_integer_product_params params = {.convolution = {.groups = 1, .window = wk_window_unit()}};
  bool ok = wk_launch(&wk_integer_product_kernel, &params, sizeof params, 1,
                      WK_OPERANDS(output, input, weight));
  return ok ? wk_box_tensor(output) : WK_INVALID;
}

/* The rows in a block of the int4 weights that PyTorch packs on this processor, whichever
 * instruction set Wick is told to use; 0 where it has no vector code for them. */
static wk_box int4_block_width(const wk_args *args) {
  (void)args;
  return wk_box_int(wk_isa_available(WK_ISA_AVX512) ? 64 : wk_isa_available(WK_ISA_AVX2) ? 32 : 0);
}

const wk_primitive wk_integer_product_primitives[] = {
    {"aten::_int_mm", int_mm},
    {"wick::int4_block_width() -> int", int4_block_width},
    {0},
};
