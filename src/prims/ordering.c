/* Sorting, as one primitive: the positions that come first in a stable sort along a dimension.
 * The scripts gather the values, and build sort, topk, kthvalue and median from that.
 *
 * Elements become unsigned keys that order as they do, so one sort serves every dtype and both
 * directions. NaN is the greatest, and the two zeros are equal. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "tensor/number.h"
#include "tensor/walk.h"

enum { POSITIONS, INPUT };
enum { INSERTION_LIMIT = 16, RADIX_THRESHOLD = 256, DIGITS = 256, ELEMENTS_PER_TASK = 2048 };

typedef struct order_params {
  int dim, descending;
} order_params;

typedef struct entry {
  uint64_t key;
  int64_t position;
} entry;

/* One line of the input along the sorted dimension. */
typedef struct line {
  const char *data;
  int64_t stride, length;
  wk_dtype dtype;
  uint64_t inversion; /* all ones to descend */
} line;

#define SIGN_BIT (UINT64_C(1) << 63)

static inline uint64_t key_of_real(double value) {
  if (isnan(value)) return UINT64_MAX;
  uint64_t bits;
  value += 0.0; /* turns -0 into 0 */
  memcpy(&bits, &value, sizeof bits);
  /* Negating, unlike inverting, keeps a widened float's low bits zero, for the radix sort. */
  return bits & SIGN_BIT ? -bits : bits | SIGN_BIT;
}

static inline uint64_t key_of(wk_dtype dtype, const void *element) {
  if (dtype == WK_FLOAT32) return key_of_real(*(const float *)element);
  if (dtype == WK_INT64) return *(const uint64_t *)element ^ SIGN_BIT;
  wk_box number = wk_element_load(dtype, element);
  return key_of_real(wk_unbox_real(number));
}

static inline entry entry_at(const line *source, int64_t position) {
  const char *element = source->data + position * source->stride;
  return (entry){key_of(source->dtype, element) ^ source->inversion, position};
}

static void insertion_sort(entry *entries, int64_t count) {
  for (int64_t i = 1; i < count; i++) {
    entry moving = entries[i];
    int64_t place = i;
    for (; place > 0 && entries[place - 1].key > moving.key; place--)
      entries[place] = entries[place - 1];
    entries[place] = moving;
  }
}

static void merge_sort(entry *entries, entry *spare, int64_t count) {
  if (count <= INSERTION_LIMIT) {
    insertion_sort(entries, count);
    return;
  }
  int64_t half = count / 2;
  merge_sort(entries, spare, half);
  merge_sort(entries + half, spare, count - half);
  memcpy(spare, entries, (size_t)half * sizeof *spare);
  for (int64_t left = 0, right = half, to = 0; left < half; to++)
    entries[to] =
        right < count && entries[right].key < spare[left].key ? entries[right++] : spare[left++];
}

/* Least significant byte first, skipping bytes in which all keys agree. Returns whichever of the
 * two arrays holds the result. */
static entry *radix_sort(entry *entries, entry *spare, int64_t count) {
  uint64_t varying = 0;
  for (int64_t i = 1; i < count; i++) varying |= entries[i].key ^ entries[0].key;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift) % DIGITS == 0) continue;
    int64_t next[DIGITS + 1] = {0};
    for (int64_t i = 0; i < count; i++) next[(entries[i].key >> shift) % DIGITS + 1]++;
    for (int digit = 1; digit < DIGITS; digit++) next[digit] += next[digit - 1];
    for (int64_t i = 0; i < count; i++)
      spare[next[(entries[i].key >> shift) % DIGITS]++] = entries[i];
    entry *sorted = spare;
    spare = entries;
    entries = sorted;
  }
  return entries;
}

static void sort_entries(entry *entries, entry *spare, int64_t count) {
  if (count < RADIX_THRESHOLD)
    merge_sort(entries, spare, count);
  else if (radix_sort(entries, spare, count) == spare)
    memcpy(entries, spare, (size_t)count * sizeof *spare);
}

/* How many entries to hold while finding the first `wanted` of `length`. */
static int64_t capacity_for(int64_t wanted, int64_t length) {
  return wanted > length / 4 ? length : wk_min(2 * wanted + INSERTION_LIMIT, length);
}

/* Collects entries, and whenever they fill the capacity, sorts them and drops all but the wanted
 * ones. From then on one comparison with the last of those turns most of the line away. */
static void find_first(const line *source, int64_t wanted, entry *entries, int64_t capacity) {
  int64_t position = 0, count = 0;
  while (count < capacity) entries[count++] = entry_at(source, position++);
  sort_entries(entries, entries + capacity, count);
  while (position < source->length) {
    uint64_t limit = entries[wanted - 1].key;
    for (count = wanted; count < capacity && position < source->length; position++) {
      entry candidate = entry_at(source, position);
      if (candidate.key < limit) entries[count++] = candidate;
    }
    sort_entries(entries, entries + capacity, count);
  }
}

typedef struct order_job {
  const wk_call *call;
  const wk_frame *frame;
} order_job;

static void order_lines(void *context, int64_t begin, int64_t end, int thread) {
  const order_job *job = context;
  const order_params *params = job->call->params;
  const wk_walk *lines = job->call->state;
  const wk_geometry *output = &job->call->geo[POSITIONS], *input = &job->call->geo[INPUT];
  int dim = params->dim;
  line source = {.stride =
                     input->sizes[dim] > 1 ? input->strides[dim] * wk_dtype_size(input->dtype) : 0,
                 .length = input->sizes[dim],
                 .dtype = input->dtype,
                 .inversion = params->descending ? UINT64_MAX : 0};
  int64_t wanted = output->sizes[dim];
  entry *entries = wk_frame_scratch(job->frame, thread);
  wk_cursor cursor;
  wk_cursor_seek(&cursor, lines, begin);
  for (int64_t at = begin; at < end; at++, wk_cursor_advance(&cursor, lines, 1)) {
    source.data = (const char *)job->frame->data[INPUT] + cursor.offset[INPUT];
    find_first(&source, wanted, entries, capacity_for(wanted, source.length));
    int64_t *positions =
        (int64_t *)((char *)job->frame->data[POSITIONS] + cursor.offset[POSITIONS]);
    for (int64_t i = 0; i < wanted; i++) positions[i * output->strides[dim]] = entries[i].position;
  }
}

static void prepare_order(const wk_call *call, wk_scratch_needs *needs) {
  int dim = ((const order_params *)call->params)->dim;
  wk_walk_init(call->state, call->geo, call->count, 1u << dim, WK_WALK_MEMORY_ORDER);
  if (wk_geometry_numel(&call->geo[POSITIONS]) == 0) return;
  int64_t capacity = capacity_for(call->geo[POSITIONS].sizes[dim], call->geo[INPUT].sizes[dim]);
  needs->per_thread = 2 * (size_t)capacity * sizeof(entry);
}

static bool run_order(const wk_call *call, const wk_frame *frame) {
  const wk_walk *lines = call->state;
  int64_t length = call->geo[INPUT].sizes[((const order_params *)call->params)->dim];
  order_job job = {call, frame};
  wk_parallel_ranges(frame->context->pool, lines->numel, wk_ceil_div(ELEMENTS_PER_TASK, length),
                     order_lines, &job);
  return true;
}

static const wk_kernel order_kernel = {
    .name = "order",
    .flags = WK_KERNEL_ANY_STRIDES,
    .state_size = sizeof(wk_walk),
    .prepare = prepare_order,
    .run = run_order,
};

static wk_box order(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_geometry geo = input->geo;
  order_params params = {.descending = args->at[3].boolean};
  if (!wk_dtype_check(geo.dtype, WK_SET_REAL) ||
      !wk_wrap_dim(args->at[1].integer, geo.rank, &params.dim))
    return WK_INVALID;
  if (geo.rank == 0) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the tensor has no dimensions");
  int64_t count = args->at[2].integer, length = geo.sizes[params.dim];
  if (count < 0 || count > length)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot take %lld elements from a dimension of size %lld",
                       (long long)count, (long long)length);
  geo.sizes[params.dim] = count;
  wk_tensor *positions = wk_tensor_empty(WK_INT64, geo.rank, geo.sizes);
  return wk_launch(&order_kernel, &params, sizeof params, 1, WK_OPERANDS(positions, input))
             ? wk_box_tensor(positions)
             : WK_INVALID;
}

const wk_primitive wk_ordering_primitives[] = {
    {"wick::order(Tensor self, int dim, int count, bool descending) -> Tensor", order},
    {0},
};
