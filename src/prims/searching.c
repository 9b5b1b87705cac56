/* Finding elements: the places of those that are not zero, and binary search in sorted rows. */
#include <string.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "tensor/number.h"

/* Operands: the coordinates, [count, rank]; and the mask. Both are row-major. */
static bool run_nonzero(const wk_call *call, const wk_frame *frame) {
  const wk_geometry *geo = &call->geo[1];
  const uint8_t *mask = frame->data[1];
  int64_t *next = frame->data[0], *end = next + wk_geometry_numel(&call->geo[0]);
  int last = geo->rank - 1;
  int64_t at[WK_MAX_RANK] = {0}, numel = wk_geometry_numel(geo), length = geo->sizes[last];
  for (int64_t row = 0; row < numel && next < end; row += length) {
    for (int64_t i = 0; i < length && next < end; i++) {
      if (!mask[row + i]) continue;
      for (int d = 0; d < last; d++) *next++ = at[d];
      *next++ = i;
    }
    for (int d = last - 1; d >= 0 && ++at[d] == geo->sizes[d]; d--) at[d] = 0;
  }
  while (next < end) *next++ = *(const int64_t *)call->params;
  return true;
}

static const wk_kernel nonzero_kernel = {.name = "nonzero", .run = run_nonzero};

static wk_tensor *mask_of(wk_tensor *tensor) {
  return wk_tensor_contiguous(wk_tensor_cast(tensor, WK_BOOL));
}

static wk_box coordinates(wk_tensor *mask, int64_t count, int64_t fill) {
  if (!mask) return WK_INVALID;
  wk_tensor *found = wk_tensor_empty(WK_INT64, WK_SHAPE(count, mask->geo.rank));
  return wk_launch(&nonzero_kernel, &fill, sizeof fill, 1, WK_OPERANDS(found, mask))
             ? wk_box_tensor(found)
             : WK_INVALID;
}

static wk_box nonzero_static(const wk_args *args) {
  return coordinates(mask_of(args->at[0].tensor), args->at[1].integer, args->at[2].integer);
}

static wk_box nonzero(const wk_args *args) {
  wk_tensor *mask = mask_of(args->at[0].tensor);
  if (!mask) return WK_INVALID;
  int64_t numel = wk_tensor_numel(mask), count = 0;
  const uint8_t *data = numel > 0 ? wk_tensor_observe(mask) : NULL;
  if (numel > 0 && !data) return WK_INVALID;
  for (int64_t i = 0; i < numel; i++) count += data[i] != 0;
  return coordinates(mask, count, 0);
}

enum { PLACES, SORTED, VALUES };
enum { SEARCHES_PER_TASK = 1024 };

typedef union wide {
  int64_t integer;
  double real;
} wide;

typedef struct search_job {
  int64_t *places;
  const wide *sorted, *values;
  int64_t length, values_per_row;
  bool exact, right;
} search_job;

/* Negated comparisons, so that NaN on either side sends the search to the right. */
static inline bool goes_after(const search_job *job, wide value, wide other) {
  if (job->exact)
    return job->right ? other.integer <= value.integer : other.integer < value.integer;
  return job->right ? !(other.real > value.real) : !(other.real >= value.real);
}

static void search_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const search_job job = *(const search_job *)context;
  for (int64_t i = begin; i < end; i++) {
    int64_t row = i / job.values_per_row * job.length, low = 0, high = job.length;
    while (low < high) {
      int64_t middle = low + (high - low) / 2;
      bool after = goes_after(&job, job.values[i], job.sorted[row + middle]);
      low = after ? middle + 1 : low;
      high = after ? high : middle;
    }
    job.places[i] = low;
  }
}

static bool run_search(const wk_call *call, const wk_frame *frame) {
  const wk_geometry *sorted = &call->geo[SORTED], *values = &call->geo[VALUES];
  int64_t count = wk_geometry_numel(values);
  search_job job = {.places = frame->data[PLACES],
                    .sorted = frame->data[SORTED],
                    .values = frame->data[VALUES],
                    .length = sorted->sizes[sorted->rank - 1],
                    .values_per_row = sorted->rank == 1 ? count : values->sizes[values->rank - 1],
                    .exact = sorted->dtype == WK_INT64,
                    .right = *(const bool *)call->params};
  wk_parallel_ranges(frame->context->pool, count, SEARCHES_PER_TASK, search_range, &job);
  return true;
}

static const wk_kernel search_kernel = {.name = "search_sorted", .run = run_search};

/* One row serves all values; otherwise each row of values has its own. */
static bool rows_match(const wk_geometry *sorted, const wk_geometry *values) {
  if (sorted->rank == 1) return true;
  return sorted->rank > 0 && sorted->rank == values->rank &&
         memcmp(sorted->sizes, values->sizes, (size_t)(sorted->rank - 1) * sizeof(int64_t)) == 0;
}

/* Rounds to the dtype in which PyTorch compares, then widens to the kernel's. */
static wk_tensor *comparable(wk_tensor *tensor, wk_dtype common) {
  wk_dtype widest = wk_dtype_is_exact(common) ? WK_INT64 : WK_FLOAT64;
  return wk_tensor_contiguous(wk_tensor_cast(wk_tensor_cast(tensor, common), widest));
}

static wk_box search_sorted(const wk_args *args) {
  wk_tensor *sorted = args->at[0].tensor, *values = args->at[1].tensor;
  bool right = args->at[2].boolean;
  wk_dtype common = wk_result_type(args->at, 2);
  if (!wk_dtype_check(common, WK_SET_REAL)) return WK_INVALID;
  if (!rows_match(&sorted->geo, &values->geo))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot search rows of sizes %s for values of sizes %s",
                       wk_sizes_text(&sorted->geo).text, wk_sizes_text(&values->geo).text);
  sorted = comparable(sorted, common);
  wk_tensor *sought = comparable(values, common);
  wk_tensor *places = wk_tensor_empty(WK_INT64, values->geo.rank, values->geo.sizes);
  return wk_launch(&search_kernel, &right, sizeof right, 1, WK_OPERANDS(places, sorted, sought))
             ? wk_box_tensor(places)
             : WK_INVALID;
}

const wk_primitive wk_searching_primitives[] = {
    {"aten::nonzero", nonzero},
    {"aten::nonzero_static", nonzero_static},
    {"wick::search_sorted(Tensor sorted, Tensor values, bool right) -> Tensor", search_sorted},
    {0},
};
