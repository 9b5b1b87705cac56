/* The kernels of the matrix product, plain and grouped.
 *
 * They compute in float32, float64, int64 or complex128; the weight of a float32 product may
 * be float16, bfloat16 or int8. A column-major output is computed as the transposed product, in
 * which the weight is the left operand and needs no packing. */
#include "prims/matmul.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "prims/gemm.h"
#include "tensor/walk.h"

/* NULL for a pair of dtypes that has none. */
static const wk_gemm_routines *find_routines(const wk_call *call) {
  const wk_gemm_table *table = wk_gemm_kernels();
  wk_dtype output = call->geo[WK_PRODUCT_OUTPUT].dtype, weight = call->geo[WK_PRODUCT_WEIGHT].dtype;
  if (weight == WK_INT8) return output == WK_FLOAT32 ? &table->i8 : NULL;
  if (wk_dtype_widened(weight) != output) return NULL;
  switch (weight) {
    case WK_FLOAT32: return &table->f32;
    case WK_FLOAT16: return &table->f16;
    case WK_BFLOAT16: return &table->bf16;
    case WK_FLOAT64: return &table->f64;
    case WK_INT64: return &table->i64;
    case WK_COMPLEX128: return &table->c128;
    default: return NULL;
  }
}

/* Whether the output and the residual are contiguous along the dimension `from_end`, 1 or 2. */
static bool results_run_along(const wk_call *call, int from_end) {
  const wk_geometry *output = &call->geo[WK_PRODUCT_OUTPUT];
  int d = output->rank - from_end;
  if (output->sizes[d] == 1) return true;
  if (wk_call_has(call, WK_PRODUCT_RESIDUAL) && call->geo[WK_PRODUCT_RESIDUAL].strides[d] != 1)
    return false;
  return output->strides[d] == 1;
}

/* A single column is also transposed, to a row that fills the vectors. */
static bool is_transposed(const wk_call *call) {
  const wk_geometry *output = &call->geo[WK_PRODUCT_OUTPUT];
  if (call->geo[WK_PRODUCT_WEIGHT].dtype != output->dtype || !results_run_along(call, 2))
    return false;
  return !results_run_along(call, 1) || (column_count(output) == 1 && row_count(output) > 1);
}

static bool matmul_accepts(const wk_call *call) {
  const wk_activation *activation = call->params;
  wk_dtype dtype = call->geo[WK_PRODUCT_OUTPUT].dtype;
  if (!find_routines(call) || (activation->kind != WK_ACTIVATION_NONE && dtype != WK_FLOAT32))
    return false;
  for (int i = WK_PRODUCT_INPUT; i < WK_PRODUCT_OPERANDS; i++)
    if (i != WK_PRODUCT_WEIGHT && wk_call_has(call, i) && call->geo[i].dtype != dtype) return false;
  if (wk_call_has(call, WK_PRODUCT_BIAS) && !wk_geometry_is_contiguous(&call->geo[WK_PRODUCT_BIAS]))
    return false;
  return results_run_along(call, 1) || is_transposed(call);
}

/* The operands that have batch dimensions, in the order of the walk over them. */
enum { BATCH_OUTPUT, BATCH_INPUT, BATCH_WEIGHT, BATCH_RESIDUAL, BATCH_OPERANDS };

typedef struct matmul_state {
  wk_gemm gemm;
  bool transposed, packs_first;
  size_t packed_bytes; /* of each matrix of a packed weight */
  int64_t batch;
  wk_walk batches;
} matmul_state;

static void read_strides(int64_t strides[2], const wk_geometry *geo, bool transposed) {
  strides[transposed] = row_stride(geo);
  strides[!transposed] = column_stride(geo);
}

static void prepare_products(const wk_call *call, wk_scratch_needs *needs) {
  const wk_geometry *output = &call->geo[WK_PRODUCT_OUTPUT], *input = &call->geo[WK_PRODUCT_INPUT];
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  const wk_geometry *residual =
      wk_call_has(call, WK_PRODUCT_RESIDUAL) ? &call->geo[WK_PRODUCT_RESIDUAL] : output;
  if (wk_geometry_numel(output) == 0) return;

  matmul_state *state = call->state;
  wk_gemm *gemm = &state->gemm;
  bool transposed = state->transposed = is_transposed(call);
  int outer = output->rank - (transposed ? 1 : 2), inner = output->rank - (transposed ? 2 : 1);
  *gemm = (wk_gemm){
      .routines = find_routines(call),
      .rows = output->sizes[outer],
      .columns = output->sizes[inner],
      .depth = column_count(input),
      .output_stride = output->strides[outer],
      .addend_stride = residual->strides[outer],
      .right_is_packed = call->packed >> WK_PRODUCT_WEIGHT & 1,
      .bias_is_per_row = transposed,
      .activation = *(const wk_activation *)call->params,
  };
  wk_geometry operands[BATCH_OPERANDS] = {*output, *input, *weight, *residual};
  if (gemm->depth == 0) {
    /* The factors are empty, and no address may be formed from their strides. */
    memset(operands[BATCH_INPUT].strides, 0, sizeof input->strides);
    memset(operands[BATCH_WEIGHT].strides, 0, sizeof weight->strides);
  }
  read_strides(gemm->left_strides, &operands[transposed ? BATCH_WEIGHT : BATCH_INPUT], transposed);
  read_strides(gemm->right_strides, &operands[transposed ? BATCH_INPUT : BATCH_WEIGHT], transposed);
  state->packed_bytes = wk_gemm_packed_size(gemm->routines, gemm->depth, gemm->columns);
  state->batch = batch_count(output);
  wk_walk_init(&state->batches, operands, BATCH_OPERANDS, 3u << (output->rank - 2),
               WK_WALK_ROW_MAJOR);
  wk_gemm_prepare(gemm, state->batch, call->threads);
  needs->per_thread = gemm->scratch;
}

/* A right operand that changes from run to run, as in training, is packed once for all threads if
 * it would otherwise be packed this often, and if the panels are few enough to stay in L3. */
enum { REPACKING_LIMIT = 4, MOST_SHARED_PANEL_BYTES = 16 << 20 };

static void matmul_prepare(const wk_call *call, wk_scratch_needs *needs) {
  prepare_products(call, needs);
  matmul_state *state = call->state;
  wk_gemm *gemm = &state->gemm;
  state->packs_first = !gemm->right_is_packed && state->batch == 1 && gemm->depth > 0 &&
                       gemm->row_blocks >= REPACKING_LIMIT &&
                       state->packed_bytes <= MOST_SHARED_PANEL_BYTES;
  if (!state->packs_first) return;
  gemm->right_is_packed = true;
  wk_gemm_prepare(gemm, 1, call->threads);
  *needs = (wk_scratch_needs){.shared = state->packed_bytes, .per_thread = gemm->scratch};
}

typedef struct matmul_job {
  const matmul_state *state;
  const wk_frame *frame;
  const void *bias, *residual;
} matmul_job;

static const void *advanced(const void *data, int64_t bytes) {
  return data ? (const char *)data + bytes : NULL;
}

static wk_gemm_data locate_product(const matmul_job *job, int64_t index) {
  const matmul_state *state = job->state;
  void *const *data = job->frame->data;
  const void *input = data[WK_PRODUCT_INPUT], *weight = data[WK_PRODUCT_WEIGHT];
  wk_gemm_data product = {
      .output = data[WK_PRODUCT_OUTPUT], .bias = job->bias, .addend = job->residual};
  if (index > 0) {
    wk_cursor cursor;
    wk_cursor_seek(&cursor, &state->batches, index);
    if (state->gemm.right_is_packed)
      cursor.offset[BATCH_WEIGHT] = index * (int64_t)state->packed_bytes;
    product.output = (char *)product.output + cursor.offset[BATCH_OUTPUT];
    product.addend = advanced(product.addend, cursor.offset[BATCH_RESIDUAL]);
    input = advanced(input, cursor.offset[BATCH_INPUT]);
    weight = advanced(weight, cursor.offset[BATCH_WEIGHT]);
  }
  product.left = state->transposed ? weight : input;
  product.right = state->transposed ? input : weight;
  if (state->packs_first) product.right = job->frame->scratch;
  return product;
}

static void run_tasks(void *context, int64_t begin, int64_t end, int thread) {
  const matmul_job *job = context;
  const wk_gemm *gemm = &job->state->gemm;
  void *scratch = gemm->scratch ? wk_frame_scratch(job->frame, thread) : NULL;
  for (int64_t count; begin < end; begin += count) {
    wk_gemm_data product = locate_product(job, begin / gemm->tasks);
    int64_t first = begin % gemm->tasks;
    count = wk_min(gemm->tasks - first, end - begin);
    wk_gemm_run_tasks(gemm, &product, first, first + count, scratch);
  }
}

static void run_job(matmul_job *job) {
  const matmul_state *state = job->state;
  int64_t tasks = state->batch * state->gemm.tasks;
  if (tasks == 1)
    run_tasks(job, 0, 1, 0);
  else
    wk_parallel_ranges(job->frame->context->pool, tasks, state->gemm.grain, run_tasks, job);
}

static void pack_right(const matmul_state *state, const wk_frame *frame) {
  const wk_gemm *gemm = &state->gemm;
  wk_matrix right = {frame->data[state->transposed ? WK_PRODUCT_INPUT : WK_PRODUCT_WEIGHT],
                     gemm->depth, gemm->columns, gemm->right_strides[0], gemm->right_strides[1]};
  wk_gemm_pack(gemm->routines, &right, frame->scratch, frame->context->pool);
}

static bool matmul_run(const wk_call *call, const wk_frame *frame) {
  matmul_job job = {
      .state = call->state,
      .frame = frame,
      .bias = wk_optional_data(call, frame, WK_PRODUCT_BIAS),
      .residual = wk_optional_data(call, frame, WK_PRODUCT_RESIDUAL),
  };
  if (job.state->packs_first) pack_right(job.state, frame);
  run_job(&job);
  return true;
}

static size_t matmul_packed_size(const wk_call *call, int operand, uint64_t *format) {
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  if (operand != WK_PRODUCT_WEIGHT || is_transposed(call)) return 0;
  /* Packing would store a broadcast weight many times over. */
  if (wk_geometry_numel(weight) == 0 || wk_geometry_is_broadcast(weight)) return 0;
  const wk_gemm_routines *routines = find_routines(call);
  *format = (uint64_t)routines->panel_width;
  return (size_t)batch_count(weight) *
         wk_gemm_packed_size(routines, row_count(weight), column_count(weight));
}

static void matmul_pack(const wk_call *call, int operand, const void *source, void *packed,
                        wk_pool *pool) {
  const wk_geometry *weight = &call->geo[operand];
  const wk_gemm_routines *routines = find_routines(call);
  wk_matrix matrix = {source, row_count(weight), column_count(weight), row_stride(weight),
                      column_stride(weight)};
  size_t bytes = wk_gemm_packed_size(routines, matrix.rows, matrix.columns);
  wk_walk batches;
  wk_walk_init(&batches, weight, 1, 3u << (weight->rank - 2), WK_WALK_ROW_MAJOR);
  for (int64_t index = 0; index < batch_count(weight); index++) {
    wk_cursor cursor;
    wk_cursor_seek(&cursor, &batches, index);
    matrix.data = advanced(source, cursor.offset[0]);
    wk_gemm_pack(routines, &matrix, (char *)packed + (size_t)index * bytes, pool);
  }
}

double wk_matmul_flops(const wk_call *call) {
  return 2.0 * (double)wk_geometry_numel(&call->geo[WK_PRODUCT_OUTPUT]) *
         (double)column_count(&call->geo[WK_PRODUCT_INPUT]);
}

void wk_epilogue_describe(const wk_call *call, wk_text *out) {
  const wk_activation *activation = call->params;
  if (wk_call_has(call, WK_PRODUCT_BIAS)) wk_text_printf(out, ", bias");
  if (wk_call_has(call, WK_PRODUCT_RESIDUAL)) wk_text_printf(out, ", residual");
  if (activation->kind != WK_ACTIVATION_NONE)
    wk_text_printf(out, ", %s", wk_activation_name(activation->kind));
}

static void matmul_describe(const wk_call *call, wk_text *out) {
  wk_text_printf(out, "%s", is_transposed(call) ? "column-major" : "row-major");
  wk_epilogue_describe(call, out);
}

const wk_kernel wk_matmul_kernel = {
    .name = "matmul",
    .flags = WK_KERNEL_FLUSHES_DENORMALS,
    .state_size = sizeof(matmul_state),
    .prepare = matmul_prepare,
    .run = matmul_run,
    .accepts = matmul_accepts,
    .packed_size = matmul_packed_size,
    .pack = matmul_pack,
    .flops = wk_matmul_flops,
    .describe = matmul_describe,
};

enum { GROUP_ENDS = WK_PRODUCT_BIAS };

/* Readies the product of all rows with one weight. Fewer rows need no more scratch memory. */
static void grouped_prepare(const wk_call *call, wk_scratch_needs *needs) {
  wk_geometry geo[] = {call->geo[WK_PRODUCT_OUTPUT], call->geo[WK_PRODUCT_INPUT],
                       matrix_geometry(&call->geo[WK_PRODUCT_WEIGHT])};
  wk_call plain = *call;
  plain.geo = geo;
  plain.count = WK_COUNT(geo);
  prepare_products(&plain, needs);
}

static bool grouped_run(const wk_call *call, const wk_frame *frame) {
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  const int64_t *ends = frame->data[GROUP_ENDS];
  matmul_state state = *(const matmul_state *)call->state;
  wk_gemm *gemm = &state.gemm;
  int64_t rows = gemm->rows, size = gemm->routines->element_size, done = 0;
  int64_t weight_step = gemm->right_is_packed ? (int64_t)state.packed_bytes
                                              : weight->strides[0] * wk_dtype_size(weight->dtype);
  char *output = frame->data[WK_PRODUCT_OUTPUT], *input = frame->data[WK_PRODUCT_INPUT];
  for (int64_t group = 0; group < weight->sizes[0]; group++) {
    int64_t end = wk_min(ends[group], rows);
    if (end < done)
      return wk_fail(WK_ERR_ARGUMENT,
                     "the offsets must rise from zero, but %" PRId64 " follows %" PRId64, end,
                     done);
    if (end == done) continue;
    void *data[] = {output + done * gemm->columns * size, input + done * gemm->depth * size,
                    (char *)frame->data[WK_PRODUCT_WEIGHT] + group * weight_step};
    wk_frame part = *frame;
    part.data = data;
    gemm->rows = end - done;
    wk_gemm_prepare(gemm, 1, call->threads);
    run_job(&(matmul_job){.state = &state, .frame = &part});
    done = end;
  }
  memset(output + done * gemm->columns * size, 0, (size_t)((rows - done) * gemm->columns * size));
  return true;
}

const wk_kernel wk_grouped_matmul_kernel = {
    .name = "grouped_matmul",
    .flags = WK_KERNEL_FLUSHES_DENORMALS,
    .state_size = sizeof(matmul_state),
    .prepare = grouped_prepare,
    .run = grouped_run,
    .packed_size = matmul_packed_size,
    .pack = matmul_pack,
    .flops = wk_matmul_flops,
};
