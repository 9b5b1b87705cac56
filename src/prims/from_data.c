/* torch.tensor and torch.as_tensor: tensors from a number or from nested lists of numbers. */
#include <inttypes.h>

#include "base/error.h"
#include "base/limits.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "tensor/number.h"

typedef struct nest {
  int rank;
  int64_t sizes[WK_MAX_RANK];
  wk_promotion promotion;
} nest;

/* The sizes are those along the first item of each list. */
static bool measure(nest *n, wk_box data) {
  while (wk_box_is_sequence(data)) {
    if (n->rank == WK_MAX_RANK)
      return wk_fail(WK_ERR_ARGUMENT, "the lists nest more than %d deep", WK_MAX_RANK);
    n->sizes[n->rank++] = data.list->count;
    if (data.list->count == 0) break;
    data = data.list->at[0];
  }
  return true;
}

/* Lists can share their items, so a few short ones can stand for more than could ever be visited.
 */
static bool check_count(const nest *n) {
  int64_t count = 1;
  for (int d = 0; d < n->rank; d++)
    if ((count *= wk_max(n->sizes[d], 1)) > WK_MAX_EXPANDED_VALUES)
      return wk_fail(WK_ERR_UNSUPPORTED, "lists of sizes %s have more than %d items",
                     wk_ints_text(n->rank, n->sizes).text, WK_MAX_EXPANDED_VALUES);
  return true;
}

static bool check_items(nest *n, wk_box data, int dim) {
  if (dim == n->rank) {
    wk_promotion_add(&n->promotion, data);
    return wk_box_is_number(data) ||
           wk_fail(WK_ERR_ARGUMENT, "expected a number, not %s", wk_box_kind_name(data.kind));
  }
  if (!wk_box_is_sequence(data) || data.list->count != n->sizes[dim])
    return wk_fail(WK_ERR_ARGUMENT, "every list at depth %d must have %" PRId64 " items", dim,
                   n->sizes[dim]);
  for (int i = 0; i < data.list->count; i++)
    if (!check_items(n, data.list->at[i], dim + 1)) return false;
  return true;
}

static bool store_items(wk_box data, wk_dtype dtype, char **next) {
  if (wk_box_is_sequence(data)) {
    for (int i = 0; i < data.list->count; i++)
      if (!store_items(data.list->at[i], dtype, next)) return false;
    return true;
  }
  /* A float too large for its dtype becomes infinite here, though a Scalar argument is refused. */
  if (wk_dtype_is_exact(dtype) && !wk_number_check_fits(data, dtype)) return false;
  wk_element_store(dtype, *next, data);
  *next += wk_dtype_size(dtype);
  return true;
}

/* (data, dtype, device, ...) */
static wk_box from_data(const wk_args *args) {
  wk_box data = args->at[0];
  nest n = {0};
  if (!measure(&n, data) || !check_count(&n) || !check_items(&n, data, 0)) return WK_INVALID;
  wk_dtype dtype = wk_promotion_result(&n.promotion);
  if (!wk_unbox_dtype(args->at[1], &dtype)) return WK_INVALID;
  wk_tensor *host = wk_tensor_host(dtype, n.rank, n.sizes);
  char *next = host ? wk_tensor_address(host) : NULL;
  if (!host || !store_items(data, dtype, &next)) return WK_INVALID;
  host->storage->kind = WK_STORAGE_LITERAL;
  return wk_box_tensor(wk_tensor_clone(host));
}

static wk_box from_tensor(const wk_args *args) {
  wk_dtype dtype = args->at[0].tensor->geo.dtype;
  if (!wk_unbox_dtype(args->at[1], &dtype)) return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(args->at[0].tensor, dtype));
}

const wk_primitive wk_from_data_primitives[] = {
    {"aten::as_tensor", from_tensor},
    {"aten::as_tensor.bool", from_data},
    {"aten::as_tensor.complex", from_data},
    {"aten::as_tensor.float", from_data},
    {"aten::as_tensor.int", from_data},
    {"aten::as_tensor.list", from_data},
    {"aten::tensor", from_data},
    {"aten::tensor.bool", from_data},
    {"aten::tensor.complex", from_data},
    {"aten::tensor.float", from_data},
    {"aten::tensor.int", from_data},
    {0},
};
