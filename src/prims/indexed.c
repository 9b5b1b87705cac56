/* The gather and scatter kernels. They go a row of items at a time. Where no index changes along
 * the row, it is checked once and the row moves whole; otherwise a block of indices is checked and
 * turned into offsets first, so that the loops over elements know nothing of indices. */
#include "prims/indexed.h"

#include <math.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "prims/copy.h"
#include "tensor/number.h"

/* Operands of the walk. A scatter's call has the first two the other way round. */
enum { ITEMS, TABLE, FIRST_INDEX };
enum { BLOCK = 256, BYTES_PER_TASK = 64 * 1024, NO_DIMENSION = -1 };

typedef struct indexed_state {
  wk_walk walk;
  int64_t sizes[WK_MAX_INDICES], strides[WK_MAX_INDICES]; /* of the selected dimensions; bytes */
  wk_dtype dtype;
  bool scatters, whole_rows;
  int split; /* the dimension of the walk that threads divide, in a scatter */
} indexed_state;

typedef struct indexed_job {
  const indexed_state *state;
  const wk_addressing *addressing;
  char *data[WK_WALK_MAX_OPERANDS];
  atomic_bool failed;
  int64_t bad_index, bad_size; /* set by the thread that first fails */
} indexed_job;

/* Items and the elements that they pair with, which lie at `offsets` or else a stride apart. */
typedef struct pairing {
  char *items, *table;
  int64_t count, item_stride, table_stride;
  const int64_t *offsets;
} pairing;

static inline void *item_at(const pairing *run, int64_t i) {
  return run->items + i * run->item_stride;
}

static inline void *element_at(const pairing *run, int64_t i) {
  return run->table + (run->offsets ? run->offsets[i] : i * run->table_stride);
}

static inline bool is_packed(const pairing *run, int64_t size) {
  return !run->offsets && run->item_stride == size && run->table_stride == size;
}

/* `run` is passed by value, so that the stores cannot be thought to change it. */
static WK_INLINE void move_sized(pairing run, bool scatters, size_t size) {
  if (scatters)
    for (int64_t i = 0; i < run.count; i++) memcpy(element_at(&run, i), item_at(&run, i), size);
  else
    for (int64_t i = 0; i < run.count; i++) memcpy(item_at(&run, i), element_at(&run, i), size);
}

static WK_INLINE void move(const pairing *run, bool scatters, int size) {
  if (is_packed(run, size)) {
    memcpy(scatters ? run->table : run->items, scatters ? run->items : run->table,
           (size_t)(run->count * size));
    return;
  }
  switch (size) {
    case 1: move_sized(*run, scatters, 1); break;
    case 2: move_sized(*run, scatters, 2); break;
    case 4: move_sized(*run, scatters, 4); break;
    case 8: move_sized(*run, scatters, 8); break;
    default: move_sized(*run, scatters, 16); break;
  }
}

#define T float
#define WRAPPING float
#define NAME(stem) stem##_f32
#include "prims/indexed_combine.inc"

#define T double
#define WRAPPING double
#define NAME(stem) stem##_f64
#include "prims/indexed_combine.inc"

#define T int64_t
#define WRAPPING uint64_t
#define NAME(stem) stem##_i64
#include "prims/indexed_combine.inc"

/* A double holds every value of the rarer dtypes; only a product of int32s needs more. */
static wk_box combine_numbers(wk_box a, wk_box b, wk_combiner combiner) {
  double x = wk_unbox_real(a), y = wk_unbox_real(b);
  if (a.kind == WK_BOX_COMPLEX) {
    double xi = a.parts[1], yi = b.parts[1];
    return combiner == WK_COMBINE_ADD ? wk_box_complex(x + y, xi + yi)
                                      : wk_box_complex(x * y - xi * yi, x * yi + xi * y);
  }
  if (combiner == WK_COMBINE_ADD)
    return a.kind == WK_BOX_INT ? wk_box_int(a.integer + b.integer) : wk_box_float(x + y);
  if (combiner == WK_COMBINE_MULTIPLY)
    return a.kind == WK_BOX_INT ? wk_box_int(a.integer * b.integer) : wk_box_float(x * y);
  return isnan(y) || (combiner == WK_COMBINE_MIN ? y < x : y > x) ? b : a;
}

static void combine_boxed(const pairing *run, wk_combiner combiner, wk_dtype dtype) {
  for (int64_t i = 0; i < run->count; i++) {
    void *element = element_at(run, i);
    wk_box item = wk_element_load(dtype, item_at(run, i));
    wk_element_store(dtype, element,
                     combine_numbers(wk_element_load(dtype, element), item, combiner));
  }
}

static WK_INLINE void transfer(const indexed_job *job, const pairing *run) {
  wk_combiner combiner = job->addressing->combiner;
  wk_dtype dtype = job->state->dtype;
  if (combiner == WK_COMBINE_ASSIGN) {
    move(run, job->state->scatters, wk_dtype_size(dtype));
    return;
  }
  switch (dtype) {
    case WK_FLOAT32: combine_f32(run, combiner); break;
    case WK_FLOAT64: combine_f64(run, combiner); break;
    case WK_INT64: combine_i64(run, combiner); break;
    default: combine_boxed(run, combiner, dtype); break;
  }
}

/* The offsets in the table of the next `count` items along `dim`. False at a bad index. */
static bool resolve(indexed_job *job, const wk_walk *walk, const wk_cursor *cursor, int dim,
                    int64_t count, int64_t *restrict offsets) {
  for (int64_t i = 0; i < count; i++) offsets[i] = i * walk->strides[dim][TABLE];
  for (int k = 0; k < job->addressing->count; k++) {
    const char *row = job->data[FIRST_INDEX + k] + cursor->offset[FIRST_INDEX + k];
    int64_t step = walk->strides[dim][FIRST_INDEX + k];
    int64_t size = job->state->sizes[k], stride = job->state->strides[k];
    int64_t wrap = job->addressing->from_end ? size : 0;
    for (int64_t i = 0; i < count; i++) {
      int64_t index = *(const int64_t *)(row + i * step);
      int64_t position = index < 0 ? index + wrap : index;
      if ((uint64_t)position >= (uint64_t)size) {
        if (atomic_exchange(&job->failed, true)) return false;
        job->bad_index = index;
        job->bad_size = size;
        return false;
      }
      offsets[i] += position * stride;
    }
  }
  return true;
}

/* Handles `rows` whole rows that follow one another in the walk's second dimension. */
static bool visit_rows(indexed_job *job, const wk_walk *walk, wk_cursor *cursor, int64_t rows) {
  int64_t offsets[BLOCK];
  if (!resolve(job, walk, cursor, 1, rows, offsets)) return false;
  char *table = job->data[TABLE] + cursor->offset[TABLE];
  pairing run = {.items = job->data[ITEMS] + cursor->offset[ITEMS],
                 .count = walk->sizes[0],
                 .item_stride = walk->strides[0][ITEMS],
                 .table_stride = walk->strides[0][TABLE]};
  for (int64_t row = 0; row < rows; row++, run.items += walk->strides[1][ITEMS]) {
    run.table = table + offsets[row];
    transfer(job, &run);
  }
  cursor->index[1] += rows - 1;
  for (int i = 0; i < walk->operands; i++) cursor->offset[i] += (rows - 1) * walk->strides[1][i];
  wk_cursor_advance(cursor, walk, run.count);
  return true;
}

/* Handles `count` items, from the cursor on. */
static void visit(indexed_job *job, const wk_walk *walk, wk_cursor *cursor, int64_t count) {
  bool whole_rows = job->state->whole_rows;
  int64_t offsets[BLOCK];
  pairing run = {.item_stride = walk->strides[0][ITEMS],
                 .table_stride = walk->strides[0][TABLE],
                 .offsets = whole_rows ? NULL : offsets};
  for (; count > 0; count -= run.count) {
    if (whole_rows && walk->rank > 1 && cursor->index[0] == 0 && count >= walk->sizes[0]) {
      int64_t rows =
          wk_min(count / walk->sizes[0], wk_min(walk->sizes[1] - cursor->index[1], BLOCK));
      if (!visit_rows(job, walk, cursor, rows)) return;
      run.count = rows * walk->sizes[0];
      continue;
    }
    run.count = wk_min(wk_cursor_row_left(cursor, walk), whole_rows ? count : wk_min(count, BLOCK));
    if (!resolve(job, walk, cursor, 0, whole_rows ? 1 : run.count, offsets)) return;
    run.items = job->data[ITEMS] + cursor->offset[ITEMS];
    run.table = job->data[TABLE] + cursor->offset[TABLE] + (whole_rows ? offsets[0] : 0);
    transfer(job, &run);
    wk_cursor_advance(cursor, walk, run.count);
  }
}

static void visit_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  indexed_job *job = context;
  wk_cursor cursor;
  wk_cursor_seek(&cursor, &job->state->walk, begin);
  visit(job, &job->state->walk, &cursor, end - begin);
}

/* Handles the items whose position in the split dimension is in the range. */
static void visit_slab(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  indexed_job *job = context;
  int split = job->state->split;
  wk_walk slab = job->state->walk;
  slab.numel = slab.numel / slab.sizes[split] * (end - begin);
  slab.sizes[split] = end - begin;
  wk_cursor cursor = {0};
  for (int i = 0; i < slab.operands; i++) cursor.offset[i] = begin * slab.strides[split][i];
  visit(job, &slab, &cursor, slab.numel);
}

/* Items that differ in a dimension which the table follows never meet the same element, so threads
 * may divide it, unless the table's elements share places. Rows stay whole, or neighbouring threads
 * would share cache lines. */
static int dimension_to_split(const wk_walk *walk) {
  for (int d = walk->rank - 1; d > 0; d--)
    if (walk->strides[d][TABLE] != 0) return d;
  return NO_DIMENSION;
}

static void prepare(const wk_call *call, bool scatters) {
  const wk_addressing *addressing = call->params;
  const wk_geometry *items = &call->geo[scatters], *table = &call->geo[!scatters];
  indexed_state *state = call->state;
  wk_geometry walked[WK_WALK_MAX_OPERANDS];
  walked[ITEMS] = walked[TABLE] = *items;
  for (int d = 0; d < items->rank; d++) {
    int followed = addressing->followed[d];
    walked[TABLE].strides[d] = followed == WK_FOLLOWS_NONE ? 0 : table->strides[followed];
  }
  for (int k = 0; k < addressing->count; k++) {
    int selected = addressing->selected[k];
    walked[FIRST_INDEX + k] = call->geo[FIRST_INDEX + k];
    state->sizes[k] = table->sizes[selected];
    if (state->sizes[k] > 1)
      state->strides[k] = table->strides[selected] * wk_dtype_size(table->dtype);
  }
  wk_walk_init(&state->walk, walked, call->count, 0,
               scatters ? WK_WALK_ROW_MAJOR : WK_WALK_MEMORY_ORDER);
  state->dtype = table->dtype;
  state->scatters = scatters;
  bool splits = scatters && !wk_geometry_may_overlap_itself(table);
  state->split = splits ? dimension_to_split(&state->walk) : NO_DIMENSION;
  state->whole_rows = true;
  for (int i = FIRST_INDEX; i < call->count; i++)
    if (state->walk.strides[0][i] != 0) state->whole_rows = false;
}

static void prepare_gather(const wk_call *call, wk_scratch_needs *needs) {
  (void)needs;
  prepare(call, false);
}

static void prepare_scatter(const wk_call *call, wk_scratch_needs *needs) {
  (void)needs;
  prepare(call, true);
}

static bool run_indexed(const wk_call *call, const wk_frame *frame) {
  const indexed_state *state = call->state;
  const wk_walk *walk = &state->walk;
  if (walk->numel == 0) return true;
  indexed_job job = {.state = state, .addressing = call->params};
  for (int i = FIRST_INDEX; i < call->count; i++) job.data[i] = frame->data[i];
  job.data[ITEMS] = frame->data[state->scatters];
  job.data[TABLE] = frame->data[!state->scatters];
  /* An item with an index of its own takes about as long as copying eight bytes does. */
  int64_t grain = BYTES_PER_TASK / (state->whole_rows ? wk_dtype_size(state->dtype) : 8);
  if (!state->scatters) {
    wk_parallel_ranges(frame->context->pool, walk->numel, grain, visit_range, &job);
  } else if (state->split == NO_DIMENSION) {
    visit_range(&job, 0, walk->numel, 0);
  } else {
    int64_t slabs = walk->sizes[state->split];
    wk_parallel_ranges(frame->context->pool, slabs, wk_ceil_div(grain, walk->numel / slabs),
                       visit_slab, &job);
  }
  return !atomic_load(&job.failed) ||
         wk_fail(WK_ERR_ARGUMENT, "index %lld is out of range for size %lld",
                 (long long)job.bad_index, (long long)job.bad_size);
}

static const wk_kernel gather_kernel = {
    .name = "gather",
    .flags = WK_KERNEL_ANY_STRIDES,
    .state_size = sizeof(indexed_state),
    .prepare = prepare_gather,
    .run = run_indexed,
};

static const wk_kernel scatter_kernel = {
    .name = "scatter",
    .flags = WK_KERNEL_ANY_STRIDES | WK_KERNEL_UPDATES,
    .state_size = sizeof(indexed_state),
    .prepare = prepare_scatter,
    .run = run_indexed,
};

/* An input that `output` can be written without changing. */
static wk_tensor *apart_from(wk_tensor *input, const wk_tensor *output) {
  return input && input->storage == output->storage ? wk_tensor_clone(input) : input;
}

static wk_tensor *launch(const wk_kernel *kernel, wk_tensor *output, wk_tensor *input,
                         wk_tensor *const *indices, const wk_addressing *addressing) {
  const wk_geometry *items = kernel == &gather_kernel ? &output->geo : &input->geo;
  wk_tensor *operands[WK_WALK_MAX_OPERANDS] = {output, apart_from(input, output)};
  for (int k = 0; k < addressing->count; k++) {
    if (!indices[k]) return NULL;
    wk_dtype dtype = indices[k]->geo.dtype;
    if (dtype != WK_INT64 && dtype != WK_INT32)
      return wk_fail_null(WK_ERR_ARGUMENT, "indices must be int64 or int32, but are %s",
                          wk_dtype_name(dtype));
    wk_tensor *index = apart_from(wk_tensor_cast(indices[k], WK_INT64), output);
    operands[FIRST_INDEX + k] = wk_tensor_expand(index, items->rank, items->sizes);
  }
  int count = FIRST_INDEX + addressing->count;
  return wk_launch(kernel, addressing, sizeof *addressing, 1, operands, count) ? output : NULL;
}

wk_tensor *wk_gather(wk_tensor *items, wk_tensor *table, wk_tensor *const *indices,
                     const wk_addressing *addressing) {
  return items && table ? launch(&gather_kernel, items, table, indices, addressing) : NULL;
}

wk_tensor *wk_scatter(wk_tensor *table, wk_tensor *items, wk_tensor *const *indices,
                      const wk_addressing *addressing) {
  if (!table || !items) return NULL;
  wk_dtype dtype = table->geo.dtype;
  if (items->geo.dtype != dtype)
    return wk_fail_null(WK_ERR_ARGUMENT, "cannot put values of %s into a tensor of %s",
                        wk_dtype_name(items->geo.dtype), wk_dtype_name(dtype));
  if (addressing->combiner >= WK_COMBINE_MIN && !wk_dtype_check(dtype, WK_SET_REAL)) return NULL;
  /* The kernel is not run on an empty table, so it cannot be the one to refuse. */
  if (wk_tensor_numel(table) == 0 && wk_tensor_numel(items) > 0)
    return wk_fail_null(WK_ERR_ARGUMENT, "every index is out of range for the sizes %s",
                        wk_sizes_text(&table->geo).text);
  return launch(&scatter_kernel, table, items, indices, addressing);
}
