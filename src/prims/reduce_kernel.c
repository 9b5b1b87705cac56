/* Splits reductions and scans into tasks.
 *
 * A task takes a block of neighbouring results. Where there are too few blocks to share out, a
 * reduction is also cut into chunks, whose partial results are merged in order. The cuts depend on
 * the geometry alone, so any number of threads rounds alike. */
#include <complex.h>

#include "prims/reduce.h"
#include "prims/rows.h"
#include "tensor/number.h"

enum { TASK_ELEMENTS = 32768, ENOUGH_BLOCKS = 8, MAX_CHUNKS = 16 };
enum { WALK_INPUT, WALK_OUTPUT };

typedef struct layout {
  wk_walk kept, reduced;
  int64_t width, blocks; /* results in a block, and blocks in all */
  int64_t chunks, chunk_length;
  int64_t grain; /* tasks that are worth a hand-off */
} layout;

typedef struct job {
  const wk_call *call;
  const wk_frame *frame;
  const layout *layout;
  const wk_reduce_loops *loops;
  wk_reduction op;
} job;

static const wk_geometry *input_of(const wk_call *call) { return &call->geo[call->outputs]; }

static job job_of(const wk_call *call, const wk_frame *frame) {
  const wk_reduce_table *table = wk_reduce_kernels();
  wk_dtype dtype = input_of(call)->dtype;
  const wk_reduce_loops *loops = dtype == WK_FLOAT32      ? &table->float32
                                 : dtype == WK_FLOAT64    ? &table->float64
                                 : dtype == WK_INT64      ? &table->int64
                                 : dtype == WK_COMPLEX128 ? &table->complex128
                                                          : &table->uint8;
  return (job){call, frame, call->state, loops, ((const wk_reduce_params *)call->params)->op};
}

static bool wants_index(wk_reduction op) {
  return op == WK_REDUCE_ARGMAX || op == WK_REDUCE_ARGMIN;
}

/* Only a scan's output moves along the reduced dimensions. */
static void lay_out_blocks(const wk_call *call, bool is_scan) {
  const wk_reduce_params *params = call->params;
  layout *l = call->state;
  const wk_geometry operands[] = {*input_of(call), call->geo[0]};
  wk_walk_init(&l->kept, operands, 2, params->dims, WK_WALK_MEMORY_ORDER);
  wk_walk_init(&l->reduced, operands, is_scan ? 2 : 1, ~params->dims,
               wants_index(params->op) ? WK_WALK_ROW_MAJOR : WK_WALK_MEMORY_ORDER);
  if (l->kept.numel == 0) return;

  int64_t length = wk_max(l->reduced.numel, 1);
  bool interleaved = l->kept.strides[0][WALK_INPUT] < l->reduced.strides[0][WALK_INPUT];
  int64_t wanted = interleaved ? WK_MAX_LINES : wk_ceil_div(TASK_ELEMENTS, length);
  l->width = wk_min(wk_min(wanted, WK_MAX_LINES), l->kept.sizes[0]);
  l->blocks = wk_walk_block_count(&l->kept, l->width);
  l->chunks = 1;
  l->chunk_length = length;
  l->grain = wk_ceil_div(TASK_ELEMENTS / l->width, length);
}

static void prepare_reduction(const wk_call *call, wk_scratch_needs *needs) {
  layout *l = call->state;
  lay_out_blocks(call, false);
  if (l->blocks == 0 || l->blocks >= ENOUGH_BLOCKS) return;
  int64_t chunks = wk_min(l->reduced.numel / (TASK_ELEMENTS / l->width), MAX_CHUNKS);
  if (chunks <= 1) return;
  l->chunks = chunks;
  l->chunk_length = wk_ceil_div(l->reduced.numel, chunks);
  needs->shared = (size_t)(l->blocks * chunks * l->width) * sizeof(wk_partial);
}

/* The lines of a block from their first elements on, and a fresh partial result for each. */
static wk_lines start_block(const job *j, const wk_cursor *block, int64_t count,
                            wk_partial *partials) {
  const layout *l = j->layout;
  int size = wk_dtype_size(input_of(j->call)->dtype);
  wk_partial identity = j->loops->identity(j->op);
  for (int64_t i = 0; i < count; i++) partials[i] = identity;
  if (l->reduced.numel == 0) return (wk_lines){0};
  return (wk_lines){.data = (char *)j->frame->data[j->call->outputs] + block->offset[WALK_INPUT],
                    .count = count,
                    .gap = l->kept.strides[0][WALK_INPUT] / size,
                    .length = l->reduced.sizes[0],
                    .stride = l->reduced.strides[0][WALK_INPUT] / size};
}

static void fold_chunk(const job *j, wk_lines lines, int64_t chunk, wk_partial *partials) {
  const layout *l = j->layout;
  const char *start = lines.data;
  lines.first_index = chunk * l->chunk_length;
  int64_t left = wk_min(l->chunk_length, l->reduced.numel - lines.first_index);
  if (left <= 0) return;
  wk_cursor at;
  wk_cursor_seek(&at, &l->reduced, lines.first_index);
  for (; left > 0; left -= lines.length, lines.first_index += lines.length) {
    lines.data = start + at.offset[WALK_INPUT];
    lines.length = wk_min(wk_cursor_row_left(&at, &l->reduced), left);
    j->loops->fold(j->op, partials, &lines);
    wk_cursor_advance(&at, &l->reduced, lines.length);
  }
}

static void store_block(const job *j, const wk_cursor *block, int64_t count,
                        const wk_partial *partials) {
  const layout *l = j->layout;
  wk_dtype from = input_of(j->call)->dtype, to = j->call->geo[WK_REDUCE_OUTPUT].dtype;
  double divisor = j->op == WK_REDUCE_MEAN ? (double)l->reduced.numel : 1;
  char *first = (char *)j->frame->data[WK_REDUCE_OUTPUT] + block->offset[WALK_OUTPUT];
  for (int64_t i = 0; i < count; i++) {
    void *element = first + i * l->kept.strides[0][WALK_OUTPUT];
    const wk_partial *p = &partials[i];
    if (wants_index(j->op))
      *(int64_t *)element = p->index;
    else if (wk_dtype_is_exact(from))
      wk_element_store(to, element, wk_box_int(p->integer));
    else if (wk_dtype_is_complex(from))
      wk_element_store(
          to, element,
          wk_box_complex(creal(p->complex_value) / divisor, cimag(p->complex_value) / divisor));
    else if (to == WK_FLOAT32)
      *(float *)element = (float)(p->real / divisor);
    else if (to == WK_FLOAT64)
      *(double *)element = p->real / divisor;
    else
      wk_element_store(to, element, wk_box_float(p->real / divisor));
  }
}

static wk_partial *chunk_partials(const job *j, int64_t task) {
  return (wk_partial *)(void *)j->frame->scratch + task * j->layout->width;
}

static void reduce_tasks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->layout;
  for (int64_t task = begin; task < end; task++) {
    wk_partial own[WK_MAX_LINES], *partials = l->chunks > 1 ? chunk_partials(j, task) : own;
    wk_cursor block;
    int64_t count = wk_cursor_seek_block(&block, &l->kept, l->width, task / l->chunks);
    fold_chunk(j, start_block(j, &block, count, partials), task % l->chunks, partials);
    if (l->chunks == 1) store_block(j, &block, count, partials);
  }
}

static void merge_chunks(const job *j, int64_t block_number) {
  const layout *l = j->layout;
  wk_cursor block;
  int64_t count = wk_cursor_seek_block(&block, &l->kept, l->width, block_number);
  wk_partial *partials = chunk_partials(j, block_number * l->chunks);
  for (int64_t chunk = 1; chunk < l->chunks; chunk++)
    for (int64_t i = 0; i < count; i++)
      j->loops->merge(j->op, &partials[i], &partials[chunk * l->width + i]);
  store_block(j, &block, count, partials);
}

static bool run_reduction(const wk_call *call, const wk_frame *frame) {
  job j = job_of(call, frame);
  const layout *l = j.layout;
  wk_parallel_ranges(frame->context->pool, l->blocks * l->chunks, l->grain, reduce_tasks, &j);
  for (int64_t block = 0; l->chunks > 1 && block < l->blocks; block++) merge_chunks(&j, block);
  return true;
}

static void prepare_scan(const wk_call *call, wk_scratch_needs *needs) {
  (void)needs;
  lay_out_blocks(call, true);
}

static void scan_tasks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->layout;
  int size = wk_dtype_size(j->call->geo[0].dtype);
  for (int64_t task = begin; task < end; task++) {
    wk_partial partials[WK_MAX_LINES];
    wk_cursor block;
    int64_t count = wk_cursor_seek_block(&block, &l->kept, l->width, task);
    wk_lines lines = start_block(j, &block, count, partials);
    wk_scan_output output = {.values = (char *)j->frame->data[0] + block.offset[WALK_OUTPUT],
                             .gap = l->kept.strides[0][WALK_OUTPUT] / size,
                             .stride = l->reduced.strides[0][WALK_OUTPUT] / size};
    if (j->call->outputs == 2)
      output.indices = (int64_t *)j->frame->data[1] + block.offset[WALK_OUTPUT] / size;
    j->loops->scan(j->op, partials, &lines, &output);
  }
}

static bool run_scan(const wk_call *call, const wk_frame *frame) {
  job j = job_of(call, frame);
  wk_parallel_ranges(frame->context->pool, j.layout->blocks, j.layout->grain, scan_tasks, &j);
  return true;
}

static bool scan_accepts(const wk_call *call) {
  const wk_geometry *values = &call->geo[0], *indices = &call->geo[call->outputs - 1];
  for (int d = 0; d < values->rank; d++)
    if (values->sizes[d] > 1 && values->strides[d] != indices->strides[d]) return false;
  return true;
}

static double flops(const wk_call *call) { return (double)wk_geometry_numel(input_of(call)); }

static void describe(const wk_call *call, wk_text *out) {
  static const char *const names[] = {"sum", "mean",   "product", "max",
                                      "min", "argmax", "argmin",  "logsumexp"};
  const wk_reduce_params *params = call->params;
  int64_t dims[WK_MAX_RANK];
  int count = 0;
  for (int d = 0; d < WK_MAX_RANK; d++)
    if (params->dims >> d & 1) dims[count++] = d;
  wk_text_printf(out, "%s over %s", names[params->op], wk_ints_text(count, dims).text);
}

const wk_kernel wk_reduce_kernel = {.name = "reduce",
                                    .flags = WK_KERNEL_ANY_STRIDES,
                                    .state_size = sizeof(layout),
                                    .prepare = prepare_reduction,
                                    .run = run_reduction,
                                    .flops = flops,
                                    .describe = describe};

const wk_kernel wk_scan_kernel = {.name = "scan",
                                  .state_size = sizeof(layout),
                                  .prepare = prepare_scan,
                                  .run = run_scan,
                                  .accepts = scan_accepts,
                                  .flops = flops,
                                  .describe = describe};
