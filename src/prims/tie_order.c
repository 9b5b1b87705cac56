/* The order in which an unstable sort leaves equal elements. `mode` reports the last of them, and
 * PyTorch's Linux builds sort with GCC's std::sort: a quicksort on the median of three, down to
 * short ranges, which a stable sort then finishes. So the quicksort alone decides among ties. */
#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"

enum { SHORT_RANGE = 16 };

static void swap(int64_t *a, int64_t *b) {
  int64_t held = *a;
  *a = *b;
  *b = held;
}

static int64_t *median_of_three(const int64_t *keys, int64_t *a, int64_t *b, int64_t *c) {
  if (keys[*a] < keys[*b]) return keys[*b] < keys[*c] ? b : keys[*a] < keys[*c] ? c : a;
  return keys[*a] < keys[*c] ? a : keys[*b] < keys[*c] ? c : b;
}

/* The two candidates that are not the median stop the scans at either end. */
static int64_t *partition(const int64_t *keys, int64_t *begin, int64_t *end) {
  swap(begin, median_of_three(keys, begin + 1, begin + (end - begin) / 2, end - 1));
  int64_t pivot = keys[*begin];
  for (;;) {
    do begin++;
    while (keys[*begin] < pivot);
    do end--;
    while (pivot < keys[*end]);
    if (begin >= end) return begin;
    swap(begin, end);
  }
}

/* The depth bounds the time on a hostile line, whose ties then keep whatever order they have. */
static void quicksort(const int64_t *keys, int64_t *begin, int64_t *end, int depth) {
  if (end - begin <= SHORT_RANGE || depth == 0) return;
  int64_t *middle = partition(keys, begin, end);
  quicksort(keys, begin, middle, depth - 1);
  quicksort(keys, middle, end, depth - 1);
}

static bool run_tie_order(const wk_call *call, const wk_frame *frame) {
  int64_t length = call->geo[0].sizes[call->geo[0].rank - 1];
  int depth = 2 * (63 - __builtin_clzll((uint64_t)length));
  for (int64_t at = 0, count = wk_geometry_numel(&call->geo[0]); at < count; at += length) {
    int64_t *positions = (int64_t *)frame->data[0] + at;
    for (int64_t i = 0; i < length; i++) positions[i] = i;
    quicksort((const int64_t *)frame->data[1] + at, positions, positions + length, depth);
  }
  return true;
}

static const wk_kernel tie_order_kernel = {"tie_order", .run = run_tie_order};

/* Each row's positions, with those of equal keys in the order in which the sort leaves them. */
static wk_box tie_order(const wk_args *args) {
  const wk_geometry *geo = &args->at[0].tensor->geo;
  if (!wk_dtype_check(geo->dtype, WK_DTYPE_BIT(WK_INT64))) return WK_INVALID;
  if (geo->rank == 0) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the tensor has no dimensions");
  wk_tensor *keys = wk_tensor_contiguous(args->at[0].tensor);
  wk_tensor *positions = wk_tensor_empty(WK_INT64, geo->rank, geo->sizes);
  return wk_launch(&tie_order_kernel, NULL, 0, 1, WK_OPERANDS(positions, keys))
             ? wk_box_tensor(positions)
             : WK_INVALID;
}

const wk_primitive wk_tie_order_primitives[] = {
    {"wick::tie_order(Tensor keys) -> Tensor", tie_order},
    {0},
};
