#include "variants.h"

#include <math.h>

#include "dispatch/context.h"
#include "prims/copy.h"
#include "support.h"

wk_tensor *wk_test_laid_out(wk_tensor *tensor, const int *order, int64_t gap) {
  wk_geometry geo = tensor->geo;
  int innermost = order[geo.rank - 1];
  geo.sizes[innermost] += gap;
  wk_geometry_lay_out(&geo, order);
  wk_tensor *padded = wk_tensor_empty_strided(&geo);
  wk_tensor_fill(padded, wk_dtype_is_exact(geo.dtype) ? wk_box_int(1) : wk_box_float(NAN));
  geo.sizes[innermost] -= gap;
  return wk_tensor_copy(wk_tensor_view(padded, &geo), tensor);
}

wk_tensor *wk_test_call_on_pools(const char *name, const wk_box *args, int count) {
  wk_tensor *alone = wk_unbox_tensor(wk_call_by_name(name, args, count));
  wk_context context = {.pool = wk_pool_start(3)};
  wk_context *previous = wk_context_swap(&context);
  wk_tensor *shared = wk_unbox_tensor(wk_call_by_name(name, args, count));
  wk_context_swap(previous);
  wk_pool_stop(context.pool);
  assert_close(shared, alone, 0);
  return alone;
}
