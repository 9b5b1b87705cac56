/* scaled_dot_product_attention. A task is one tile of one head's queries. */
#include "prims/attention.h"

#include <math.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "kernels/attention.h"
#include "prims/rows.h"

enum { BATCH, HEADS, ROWS, COLUMNS, RANK };
enum { FEW_QUERIES = 24 };

/* Multiplications that are worth a hand-off. Reading the keys costs as much as several queries. */
enum { TASK_WORK = 65536, MIN_QUERIES_OF_WORK = 8 };

typedef struct layout {
  const wk_attention_table *kernels;
  wk_attention_head head; /* without its addresses */
  int64_t tiles, grain;
} layout;

typedef struct job {
  const wk_call *call;
  const wk_frame *frame;
} job;

static bool accepts(const wk_call *call) {
  for (int i = 0; i < WK_ATTENTION_OPERANDS; i++)
    if (wk_call_has(call, i) && !wk_geometry_has_rows(&call->geo[i], COLUMNS)) return false;
  return true;
}

static wk_attention_head describe_head(const wk_call *call) {
  const wk_attention_params *params = call->params;
  const wk_geometry *geo = call->geo;
  bool masked = wk_call_has(call, WK_ATTENTION_MASK);
  return (wk_attention_head){.output_stride = geo[WK_ATTENTION_OUTPUT].strides[ROWS],
                             .query_stride = geo[WK_ATTENTION_QUERY].strides[ROWS],
                             .key_stride = geo[WK_ATTENTION_KEY].strides[ROWS],
                             .value_stride = geo[WK_ATTENTION_VALUE].strides[ROWS],
                             .mask_stride = masked ? geo[WK_ATTENTION_MASK].strides[ROWS] : 0,
                             .queries = geo[WK_ATTENTION_QUERY].sizes[ROWS],
                             .keys = geo[WK_ATTENTION_KEY].sizes[ROWS],
                             .size = geo[WK_ATTENTION_QUERY].sizes[COLUMNS],
                             .value_size = geo[WK_ATTENTION_VALUE].sizes[COLUMNS],
                             .key_dtype = geo[WK_ATTENTION_KEY].dtype,
                             .value_dtype = geo[WK_ATTENTION_VALUE].dtype,
                             .scale = params->scale,
                             .mask_is_bool = masked && geo[WK_ATTENTION_MASK].dtype == WK_BOOL,
                             .causal = params->causal,
                             .nan_when_hidden = params->nan_when_hidden};
}

static int64_t head_count(const wk_call *call) {
  return call->geo[WK_ATTENTION_OUTPUT].sizes[BATCH] * call->geo[WK_ATTENTION_OUTPUT].sizes[HEADS];
}

static double work_per_query(const wk_attention_head *head) {
  return (double)head->keys * ((double)head->size + (double)head->value_size);
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  layout *l = call->state;
  l->kernels = wk_attention_kernels();
  l->head = describe_head(call);
  l->tiles = l->kernels->tile_count(l->head.queries);
  int64_t queries = wk_max(l->head.queries / l->tiles, MIN_QUERIES_OF_WORK);
  l->grain = (int64_t)ceil(TASK_WORK / ((double)queries * work_per_query(&l->head)));
  needs->per_thread =
      l->kernels->scratch_size(&l->head, (int)wk_min(l->tiles, WK_ATTENTION_MAX_TILES));
}

/* The matrix that a head of the queries uses. */
static void *matrix_of(const job *j, int operand, int64_t number) {
  if (!wk_call_has(j->call, operand)) return NULL;
  const wk_geometry *geo = &j->call->geo[operand];
  int64_t heads = j->call->geo[WK_ATTENTION_QUERY].sizes[HEADS];
  int64_t head = number % heads / (heads / geo->sizes[HEADS]);
  int64_t offset = number / heads * geo->strides[BATCH] + head * geo->strides[HEADS];
  return (char *)j->frame->data[operand] + offset * wk_dtype_size(geo->dtype);
}

static void run_tasks(void *context, int64_t begin, int64_t end, int thread) {
  const job *j = context;
  const layout *l = j->call->state;
  wk_attention_head head = l->head;
  for (int64_t count; begin < end; begin += count) {
    int64_t number = begin / l->tiles, first = begin % l->tiles;
    int64_t of_head = wk_min(l->tiles - first, end - begin);
    count = wk_run_length(of_head, WK_ATTENTION_MAX_TILES);
    head.output = matrix_of(j, WK_ATTENTION_OUTPUT, number);
    head.query = matrix_of(j, WK_ATTENTION_QUERY, number);
    head.key = matrix_of(j, WK_ATTENTION_KEY, number);
    head.value = matrix_of(j, WK_ATTENTION_VALUE, number);
    head.mask = matrix_of(j, WK_ATTENTION_MASK, number);
    l->kernels->attend(&head, first, (int)count, wk_frame_scratch(j->frame, thread));
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const layout *l = call->state;
  wk_parallel_ranges(frame->context->pool, head_count(call) * l->tiles, l->grain, run_tasks,
                     &(job){call, frame});
  return true;
}

static double flops(const wk_call *call) {
  wk_attention_head head = describe_head(call);
  return 2 * (double)head_count(call) * (double)head.queries * work_per_query(&head);
}

static void describe(const wk_call *call, wk_text *out) {
  const wk_attention_params *params = call->params;
  wk_text_printf(out, "scale %g%s", params->scale, params->causal ? ", causal" : "");
}

const wk_kernel wk_attention_kernel = {.name = "attention",
                                       .flags = WK_KERNEL_FLUSHES_DENORMALS,
                                       .state_size = sizeof(layout),
                                       .prepare = prepare,
                                       .run = run,
                                       .accepts = accepts,
                                       .flops = flops,
                                       .describe = describe};

/* The size along one of the kernel's dimensions, of a tensor that may lack the leading ones. */
static int64_t size_at(const wk_tensor *tensor, int dim) {
  int own = dim - RANK + tensor->geo.rank;
  return own < 0 ? 1 : tensor->geo.sizes[own];
}

static bool check(const wk_tensor *query, const wk_tensor *key, const wk_tensor *value,
                  const wk_tensor *mask) {
  wk_dtype dtype = query->geo.dtype;
  if (key->geo.dtype != dtype || value->geo.dtype != dtype)
    return wk_fail(
        WK_ERR_ARGUMENT, "expected query, key and value of one dtype, but got %s, %s and %s",
        wk_dtype_name(dtype), wk_dtype_name(key->geo.dtype), wk_dtype_name(value->geo.dtype));
  if (query->geo.rank < 2 || key->geo.rank < 2 || value->geo.rank < 2 ||
      size_at(query, COLUMNS) != size_at(key, COLUMNS) ||
      size_at(key, ROWS) != size_at(value, ROWS))
    return wk_fail(
        WK_ERR_ARGUMENT,
        "expected query [..., L, E], key [..., S, E] and value [..., S, V], but got %s, %s and %s",
        wk_sizes_text(&query->geo).text, wk_sizes_text(&key->geo).text,
        wk_sizes_text(&value->geo).text);
  wk_dtype_set mask_dtypes = WK_SET_BOOL | WK_DTYPE_BIT(WK_FLOAT32) | WK_DTYPE_BIT(dtype);
  if (mask && !(mask_dtypes & WK_DTYPE_BIT(mask->geo.dtype)))
    return wk_fail(WK_ERR_ARGUMENT, "expected attn_mask to be bool, float32 or %s, but got %s",
                   wk_dtype_name(dtype), wk_dtype_name(mask->geo.dtype));
  return wk_dtype_check(dtype, WK_SET_FLOATING);
}

/* Whether the kernel can pair a key or value with each of the query's heads. */
static bool serves(const wk_tensor *shared, const wk_tensor *query, bool grouped) {
  if (shared->geo.rank > query->geo.rank || wk_tensor_numel(shared) == 0) return false;
  int64_t batch = size_at(shared, BATCH), heads = size_at(shared, HEADS);
  return (batch == 1 || batch == size_at(query, BATCH)) &&
         (heads == 1 || heads == size_at(query, HEADS) ||
          (grouped && size_at(query, HEADS) % heads == 0));
}

static wk_tensor *as_operand(wk_tensor *tensor, int64_t batch) {
  if (!tensor) return NULL;
  return wk_tensor_expand(
      wk_tensor_rows(tensor),
      WK_SHAPE(batch, size_at(tensor, HEADS), size_at(tensor, ROWS), size_at(tensor, COLUMNS)));
}

static wk_tensor *as_mask(wk_tensor *mask, const wk_tensor *query, int64_t keys) {
  if (mask && mask->geo.dtype != WK_BOOL) mask = wk_tensor_cast(mask, WK_FLOAT32);
  if (!mask) return NULL;
  /* Only the keys are spelled out before a copy; the rest stays broadcast. */
  mask = wk_tensor_expand(
      mask, WK_SHAPE(size_at(mask, BATCH), size_at(mask, HEADS), size_at(mask, ROWS), keys));
  return wk_tensor_expand(
      wk_tensor_rows(mask),
      WK_SHAPE(size_at(query, BATCH), size_at(query, HEADS), size_at(query, ROWS), keys));
}

/* Where PyTorch would fuse, its result has the query's layout, on which later views rely. */
static wk_tensor *empty_result(const wk_tensor *query, int64_t value_size) {
  wk_geometry geo = query->geo;
  geo.dtype = WK_FLOAT32;
  geo.sizes[geo.rank - 1] = value_size;
  if (geo.rank != RANK || value_size != size_at(query, COLUMNS) || geo.strides[COLUMNS] != 1)
    return wk_tensor_empty(geo.dtype, geo.rank, geo.sizes);
  wk_geometry outer = geo;
  outer.rank = COLUMNS;
  int order[WK_MAX_RANK];
  wk_geometry_order(&outer, order);
  order[COLUMNS] = COLUMNS;
  wk_geometry_lay_out(&geo, order);
  return wk_tensor_empty_strided(&geo);
}

/* (query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa) */
static wk_box scaled_dot_product_attention(const wk_args *args) {
  wk_tensor *query = args->at[0].tensor, *key = args->at[1].tensor, *value = args->at[2].tensor;
  wk_tensor *mask = wk_unbox_tensor(args->at[3]);
  if (!check(query, key, value, mask)) return WK_INVALID;
  bool grouped = args->at[7].boolean;
  if (query->geo.dtype == WK_FLOAT64 || args->at[4].real != 0 || query->geo.rank > RANK ||
      wk_tensor_numel(query) == 0 || !serves(key, query, grouped) ||
      !serves(value, query, grouped) || (mask && mask->geo.rank > query->geo.rank))
    return wk_op_decompose(args->op, args->at, args->count);

  double scale =
      wk_box_is_none(args->at[6]) ? 1 / sqrt((double)size_at(query, COLUMNS)) : args->at[6].real;
  wk_attention_params params = {.scale = (float)scale, .causal = args->at[5].boolean};
  int64_t batch = size_at(query, BATCH);
  /* In decoding, widening the whole cache would cost more than attending to its filled part. */
  wk_dtype shared_dtype = size_at(query, ROWS) <= FEW_QUERIES ? key->geo.dtype : WK_FLOAT32;
  wk_tensor *result = empty_result(query, size_at(value, COLUMNS));
  wk_tensor *operands[WK_ATTENTION_OPERANDS] = {as_operand(result, batch)};
  operands[WK_ATTENTION_QUERY] = as_operand(wk_tensor_cast(query, WK_FLOAT32), batch);
  operands[WK_ATTENTION_KEY] = as_operand(wk_tensor_cast(key, shared_dtype), batch);
  operands[WK_ATTENTION_VALUE] = as_operand(wk_tensor_cast(value, shared_dtype), batch);
  operands[WK_ATTENTION_MASK] = as_mask(mask, query, size_at(key, ROWS));
  if (!wk_launch(&wk_attention_kernel, &params, sizeof params, 1, operands, WK_ATTENTION_OPERANDS))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(result, query->geo.dtype));
}

const wk_primitive wk_attention_primitives[] = {
    {"aten::scaled_dot_product_attention", scaled_dot_product_attention},
    {0},
};
