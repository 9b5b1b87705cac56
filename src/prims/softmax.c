/* softmax, log_softmax and _safe_softmax. A row's tag is its wk_softmax_kind. */
#include "prims/softmax.h"

#include "dispatch/dispatch.h"
#include "prims/rows.h"

enum { BLOCK_WIDTH = 64 };

typedef struct layout {
  wk_walk others; /* every dimension but `dim` */
  bool has_rows;
  int64_t width;
} layout;

typedef struct job {
  const wk_call *call;
  const wk_frame *frame;
} job;

static void lay_out(const wk_call *call, layout *l) {
  int dim = ((const wk_softmax_params *)call->params)->dim;
  wk_walk_init(&l->others, call->geo, 2, 1u << dim, WK_WALK_MEMORY_ORDER);
  l->has_rows = wk_geometry_has_rows(&call->geo[WK_SOFTMAX_OUTPUT], dim) &&
                wk_geometry_has_rows(&call->geo[WK_SOFTMAX_INPUT], dim);
  int64_t rows = WK_ROW_GRAIN / 2 / wk_max(call->geo[0].sizes[dim], 1);
  l->width = l->has_rows ? wk_max(rows, 1) : BLOCK_WIDTH;
}

static bool accepts(const wk_call *call) {
  layout l;
  lay_out(call, &l);
  const int64_t *gaps = l.others.strides[0];
  return l.has_rows ||
         (gaps[WK_SOFTMAX_OUTPUT] == sizeof(float) && gaps[WK_SOFTMAX_INPUT] == sizeof(float));
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  (void)needs;
  lay_out(call, call->state);
}

static void run_blocks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->call->state;
  const wk_softmax_params *params = j->call->params;
  const wk_geometry *out = &j->call->geo[WK_SOFTMAX_OUTPUT], *in = &j->call->geo[WK_SOFTMAX_INPUT];
  const wk_softmax_table *kernels = wk_softmax_kernels();
  int64_t length = in->sizes[params->dim];
  for (int64_t block = begin; block < end; block++) {
    wk_cursor at;
    int64_t width = wk_cursor_seek_block(&at, &l->others, l->width, block);
    for (int64_t i = 0; i < (l->has_rows ? width : 1); i++) {
      float *y = wk_cursor_address(&at, j->frame, WK_SOFTMAX_OUTPUT);
      const float *x = wk_cursor_address(&at, j->frame, WK_SOFTMAX_INPUT);
      if (l->has_rows)
        kernels->row(params->kind, y, x, length);
      else
        kernels->columns(params->kind, y, out->strides[params->dim], x, in->strides[params->dim],
                         length, width);
      wk_cursor_advance(&at, &l->others, 1);
    }
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const layout *l = call->state;
  int64_t blocks = wk_walk_block_count(&l->others, l->width);
  int64_t grain = wk_ceil_div(WK_ROW_GRAIN / 2, wk_geometry_numel(&call->geo[0]) / blocks);
  wk_parallel_ranges(frame->context->pool, blocks, grain, run_blocks, &(job){call, frame});
  return true;
}

static double flops(const wk_call *call) { return 5.0 * (double)wk_geometry_numel(&call->geo[0]); }

static void describe(const wk_call *call, wk_text *out) {
  static const char *const prefixes[] = {"", "safe, ", "log, "};
  const wk_softmax_params *params = call->params;
  wk_text_printf(out, "%sdim %d", prefixes[params->kind], params->dim);
}

const wk_kernel wk_softmax_kernel = {.name = "softmax",
                                     .flags = WK_KERNEL_IN_PLACE | WK_KERNEL_FLUSHES_DENORMALS,
                                     .state_size = sizeof(layout),
                                     .prepare = prepare,
                                     .run = run,
                                     .accepts = accepts,
                                     .flops = flops,
                                     .describe = describe};

/* Row-major, except that `dim` is innermost. */
static wk_tensor *empty_with_rows(const wk_geometry *like, int dim) {
  wk_geometry geo = *like;
  int order[WK_MAX_RANK];
  for (int i = 0; i < geo.rank; i++) order[i] = i == geo.rank - 1 ? dim : i + (i >= dim);
  wk_geometry_lay_out(&geo, order);
  return wk_tensor_empty_strided(&geo);
}

/* (self, dim, dtype) */
static wk_box softmax(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_dtype dtype = input->geo.dtype;
  if (!wk_unbox_dtype(args->at[2], &dtype)) return WK_INVALID;
  int dim;
  if (!wk_dtype_check(dtype, WK_SET_FLOATING) ||
      !wk_wrap_dim(args->at[1].integer, input->geo.rank, &dim))
    return WK_INVALID;
  if (dtype == WK_FLOAT64 || input->geo.rank == 0)
    return wk_op_decompose(args->op, args->at, args->count);

  input = wk_tensor_cast(wk_tensor_cast(input, dtype), WK_FLOAT32);
  if (!input) return WK_INVALID;
  bool has_rows = wk_geometry_has_rows(&input->geo, dim);
  wk_tensor *output = empty_with_rows(&input->geo, has_rows ? dim : input->geo.rank - 1);
  if (!has_rows) input = wk_tensor_contiguous(input);
  wk_softmax_params params = {.kind = args->tag, .dim = dim};
  if (!wk_launch(&wk_softmax_kernel, &params, sizeof params, 1, WK_OPERANDS(output, input)))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_contiguous(wk_tensor_cast(output, dtype)));
}

const wk_primitive wk_softmax_primitives[] = {
    {"aten::softmax.int", softmax, WK_SOFTMAX_PLAIN},
    {"aten::log_softmax.int", softmax, WK_SOFTMAX_LOG},
    {"aten::_safe_softmax", softmax, WK_SOFTMAX_SAFE},
    {0},
};
