/* Layer and RMS normalization, a row at a time. */
#include <math.h>

#include "kernels/normalize.h"
#include "prims/normalize.h"
#include "prims/rows.h"

/* Each row's moments end in a chain of sums, a root and a division. Taking those of several rows
 * before any is written lets the chains overlap. */
enum { ROWS_AT_ONCE = 4 };

typedef struct job {
  const wk_call *call;
  const wk_frame *frame;
} job;

static int last_dim(const wk_call *call) { return call->geo[WK_NORM_INPUT].rank - 1; }
static int64_t row_length(const wk_call *call) {
  return call->geo[WK_NORM_INPUT].sizes[last_dim(call)];
}

static bool accepts(const wk_call *call) {
  for (int i = 0; i < call->count; i++)
    if (wk_call_has(call, i) && !wk_geometry_has_rows(&call->geo[i], call->geo[i].rank - 1))
      return false;
  return true;
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  (void)needs;
  wk_walk_init(call->state, call->geo, 2, 1u << last_dim(call), WK_WALK_MEMORY_ORDER);
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const wk_walk *rows = j->call->state;
  const wk_row_norm_params *params = j->call->params;
  const wk_normalize_table *kernels = wk_normalize_kernels();
  const float *weight = j->frame->data[WK_NORM_WEIGHT], *bias = j->frame->data[WK_NORM_BIAS];
  int64_t length = row_length(j->call);
  wk_cursor at;
  wk_cursor_seek(&at, rows, begin);
  for (; begin < end; begin += ROWS_AT_ONCE) {
    struct {
      float *y, *x, mean, scale;
    } batch[ROWS_AT_ONCE];
    int64_t count = wk_min(ROWS_AT_ONCE, end - begin);
    for (int64_t i = 0; i < count; i++, wk_cursor_advance(&at, rows, 1)) {
      batch[i].y = wk_cursor_address(&at, j->frame, WK_NORM_OUTPUT);
      batch[i].x = wk_cursor_address(&at, j->frame, WK_NORM_INPUT);
      wk_moments moments = kernels->moments(batch[i].x, length, params->centered);
      batch[i].mean = moments.mean;
      batch[i].scale = 1.0f / sqrtf(moments.variance + params->epsilon);
    }
    for (int64_t i = 0; i < count; i++)
      kernels->row(batch[i].y, batch[i].x, length, batch[i].mean, batch[i].scale, weight, bias);
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const wk_walk *rows = call->state;
  wk_parallel_ranges(frame->context->pool, rows->numel, wk_ceil_div(WK_ROW_GRAIN, row_length(call)),
                     run_rows, &(job){call, frame});
  return true;
}

static double flops(const wk_call *call) { return 8.0 * (double)wk_geometry_numel(&call->geo[0]); }

static void describe(const wk_call *call, wk_text *out) {
  const wk_row_norm_params *params = call->params;
  wk_text_printf(out, "%s, epsilon %g", params->centered ? "layer" : "rms", params->epsilon);
}

const wk_kernel wk_row_norm_kernel = {.name = "row_norm",
                                      .flags = WK_KERNEL_IN_PLACE,
                                      .state_size = sizeof(wk_walk),
                                      .prepare = prepare,
                                      .run = run,
                                      .accepts = accepts,
                                      .flops = flops,
                                      .describe = describe};
