/* wk_convolution_kernel: the choice of an algorithm, and the division of its work among threads.
 * The choice depends on the geometry alone, so results do not depend on the number of threads. */
#include <inttypes.h>
#include <math.h>

#include "kernels/depthwise.h"
#include "prims/convolution.h"
#include "prims/convolution/algorithms.h"
#include "prims/gemm.h"
#include "prims/image.h"

enum {
  /* Operations that outweigh a hand-off to another thread. */
  GRAIN_FLOPS = 200000,
  /* Each part fetches its panels anew, which costs as much as multiplying them with this many
   * items, and likewise fetches its items, at the cost of a fraction of a panel. */
  PANEL_FETCH_ITEMS = 4,
  ITEM_FETCHES_PER_PANEL = 2,
  DEPTHWISE_PART_FLOATS = 1 << 15,
};
/* Winograd rounds a little worse, so it has to win clearly. */
static const double WINOGRAD_MARGIN = 0.8;

/* The distance between consecutive pixels, or -1 if they are not evenly spaced. */
static int64_t pixel_stride(const wk_geometry *geo) {
  wk_geometry rows = *geo;
  rows.sizes[1] = 1;
  int64_t pixels = wk_geometry_numel(&rows);
  if (pixels <= 1) return geo->sizes[1];
  return wk_geometry_reshape(&rows, 1, &pixels) ? rows.strides[0] : -1;
}

wk_convolution wk_convolution_of(const wk_call *call) {
  const wk_convolution_params *params = call->params;
  bool has_residual = wk_call_has(call, WK_PRODUCT_RESIDUAL);
  return (wk_convolution){.in = wk_image_of(&call->geo[WK_PRODUCT_INPUT]),
                          .out = wk_image_of(&call->geo[WK_PRODUCT_OUTPUT]),
                          .out_stride = pixel_stride(&call->geo[WK_PRODUCT_OUTPUT]),
                          .residual_stride =
                              has_residual ? pixel_stride(&call->geo[WK_PRODUCT_RESIDUAL]) : 0,
                          .window = params->window,
                          .groups = params->groups,
                          .panel_width = wk_gemm_kernels()->f32.panel_width,
                          .activation = params->activation};
}

static wk_convolution_extent measure_depthwise(const wk_convolution *conv) {
  int64_t rows = DEPTHWISE_PART_FLOATS / conv->out.channels / conv->out.size[WK_WIDTH];
  int64_t limit = rows > 0 ? rows * conv->out.size[WK_WIDTH] : DEPTHWISE_PART_FLOATS / conv->groups;
  return (wk_convolution_extent){wk_image_pixels(&conv->out), 1, wk_max(limit, 64)};
}

static size_t depthwise_scratch_size(const wk_convolution *conv, int64_t pixels) {
  (void)pixels;
  return wk_depthwise_kernels()->scratch_size(conv);
}

static void run_depthwise(const wk_convolution *conv, const wk_convolution_data *data,
                          const wk_convolution_part *part, void *scratch) {
  wk_depthwise_kernels()->convolve(conv, data, part->first_item, part->items, scratch);
}

static const wk_convolution_algorithm depthwise_algorithm = {.name = "depthwise",
                                                             .row_order = WK_INPUTS_INNERMOST,
                                                             .measure = measure_depthwise,
                                                             .scratch_size = depthwise_scratch_size,
                                                             .run = run_depthwise};

static bool is_depthwise(const wk_call *call) {
  int64_t groups = ((const wk_convolution_params *)call->params)->groups;
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  return weight->sizes[0] == groups && weight->sizes[1] == 1;
}

static bool is_matrix_product(const wk_call *call, const wk_convolution *conv) {
  for (int d = 0; d < WK_SPATIAL; d++)
    if (conv->window.size[d] != 1 || conv->window.stride[d] != 1 || conv->window.padding[d] != 0 ||
        conv->in.size[d] != conv->out.size[d])
      return false;
  return conv->groups == 1 && pixel_stride(&call->geo[WK_PRODUCT_INPUT]) >= 0;
}

/* NULL stands for the GEMM driver. */
static const wk_convolution_algorithm *choose_algorithm(const wk_call *call,
                                                        const wk_convolution *conv) {
  if (is_depthwise(call)) return &depthwise_algorithm;
  if (is_matrix_product(call, conv)) return NULL;
  return wk_winograd_relative_cost(conv) < WINOGRAD_MARGIN ? &wk_winograd_algorithm
                                                           : &wk_direct_algorithm;
}

static double count_flops(const wk_call *call) {
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  int64_t filter_size = wk_geometry_numel(weight) / weight->sizes[0];
  return 2 * (double)wk_geometry_numel(&call->geo[WK_PRODUCT_OUTPUT]) * (double)filter_size;
}

typedef struct convolution_state {
  wk_convolution conv;
  const wk_convolution_algorithm *algorithm;
  wk_gemm gemm; /* if there is no algorithm; otherwise the rest */
  wk_convolution_extent extent;
  int64_t item_cuts, panel_cuts;
} convolution_state;

/* Of the cuts that suit the cache, finds those with which the busiest thread finishes soonest. */
static void divide_work(convolution_state *state, int64_t threads) {
  const wk_convolution_extent *extent = &state->extent;
  int64_t fewest = wk_ceil_div(extent->items, extent->item_limit);
  int64_t most = wk_min(fewest + threads - 1, wk_max(extent->items / WK_LEAST_PART_ITEMS, fewest));
  double best = INFINITY;
  for (int64_t item_cuts = fewest; item_cuts <= most; item_cuts++)
    for (int64_t panel_cuts = 1; panel_cuts <= wk_min(extent->panels, threads); panel_cuts++) {
      double items = (double)extent->items / (double)item_cuts + PANEL_FETCH_ITEMS;
      double panels =
          (double)wk_ceil_div(extent->panels, panel_cuts) + 1.0 / ITEM_FETCHES_PER_PANEL;
      double time = (double)wk_ceil_div(item_cuts * panel_cuts, threads) * items * panels;
      if (time >= best) continue;
      best = time;
      state->item_cuts = item_cuts;
      state->panel_cuts = panel_cuts;
    }
}

static wk_gemm as_matrix_product(const wk_call *call, const wk_convolution *conv) {
  return (wk_gemm){.routines = &wk_gemm_kernels()->f32,
                   .rows = wk_image_pixels(&conv->out),
                   .columns = conv->out.channels,
                   .depth = conv->in.channels,
                   .left_strides = {pixel_stride(&call->geo[WK_PRODUCT_INPUT]), 1},
                   .output_stride = conv->out_stride,
                   .addend_stride = conv->residual_stride,
                   .right_is_packed = true,
                   .activation = conv->activation};
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  if (wk_geometry_numel(&call->geo[WK_PRODUCT_OUTPUT]) == 0) return;
  convolution_state *state = call->state;
  state->conv = wk_convolution_of(call);
  state->algorithm = choose_algorithm(call, &state->conv);
  if (!state->algorithm) {
    state->gemm = as_matrix_product(call, &state->conv);
    wk_gemm_prepare(&state->gemm, 1, call->threads);
    needs->per_thread = state->gemm.scratch;
    return;
  }
  state->extent = state->algorithm->measure(&state->conv);
  divide_work(state, (int64_t)fmin(call->threads, 1 + count_flops(call) / GRAIN_FLOPS));
  int64_t items = wk_ceil_div(state->extent.items, state->item_cuts);
  needs->per_thread = state->algorithm->scratch_size(&state->conv, items);
}

typedef struct convolution_job {
  const convolution_state *state;
  const wk_frame *frame;
  wk_convolution_data data;
} convolution_job;

static void run_part(void *context, int64_t task, int thread) {
  const convolution_job *job = context;
  const convolution_state *state = job->state;
  int64_t down = task / state->panel_cuts, across = task % state->panel_cuts;
  wk_convolution_part part = {
      .first_item = wk_even_cut(state->extent.items, state->item_cuts, down),
      .first_panel = wk_even_cut(state->extent.panels, state->panel_cuts, across)};
  part.items = wk_even_cut(state->extent.items, state->item_cuts, down + 1) - part.first_item;
  part.panels = wk_even_cut(state->extent.panels, state->panel_cuts, across + 1) - part.first_panel;
  state->algorithm->run(&state->conv, &job->data, &part, wk_frame_scratch(job->frame, thread));
}

static void run_gemm_task(void *context, int64_t task, int thread) {
  const convolution_job *job = context;
  wk_gemm_data data = {.output = job->data.output,
                       .left = job->data.input,
                       .right = job->data.weight,
                       .bias = job->data.bias,
                       .addend = job->data.residual};
  wk_gemm_run_task(&job->state->gemm, &data, task, wk_frame_scratch(job->frame, thread));
}

static const float *optional_operand(const wk_call *call, const wk_frame *frame, int operand) {
  return wk_call_has(call, operand) ? frame->data[operand] : NULL;
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const convolution_state *state = call->state;
  convolution_job job = {.state = state,
                         .frame = frame,
                         .data = {.output = frame->data[WK_PRODUCT_OUTPUT],
                                  .input = frame->data[WK_PRODUCT_INPUT],
                                  .weight = frame->data[WK_PRODUCT_WEIGHT],
                                  .bias = optional_operand(call, frame, WK_PRODUCT_BIAS),
                                  .residual = optional_operand(call, frame, WK_PRODUCT_RESIDUAL)}};
  if (state->algorithm)
    wk_parallel(frame->context->pool, state->item_cuts * state->panel_cuts, run_part, &job);
  else
    wk_parallel(frame->context->pool, state->gemm.tasks, run_gemm_task, &job);
  return true;
}

static bool accepts(const wk_call *call) {
  for (int i = 0; i < WK_PRODUCT_OPERANDS; i++) {
    if (!wk_call_has(call, i)) continue;
    const wk_geometry *geo = &call->geo[i];
    if (geo->dtype != WK_FLOAT32) return false;
    if (i == WK_PRODUCT_WEIGHT) continue;
    if (i == WK_PRODUCT_BIAS ? !wk_geometry_is_contiguous(geo)
                             : !wk_image_has_adjacent_channels(geo))
      return false;
    if ((i == WK_PRODUCT_OUTPUT || i == WK_PRODUCT_RESIDUAL) && pixel_stride(geo) < 0) return false;
  }
  return true;
}

static int64_t packed_groups(const wk_call *call) {
  return is_depthwise(call) ? 1 : ((const wk_convolution_params *)call->params)->groups;
}

static wk_row_order packed_order(const wk_call *call) {
  wk_convolution conv = wk_convolution_of(call);
  const wk_convolution_algorithm *algorithm = choose_algorithm(call, &conv);
  return algorithm ? algorithm->row_order : WK_INPUTS_INNERMOST;
}

static size_t packed_size(const wk_call *call, int operand, uint64_t *format) {
  if (operand != WK_PRODUCT_WEIGHT) return 0;
  *format = (uint64_t)packed_groups(call) << 32 | (uint64_t)packed_order(call) << 16 |
            (uint64_t)wk_gemm_kernels()->f32.panel_width;
  return wk_convolution_packed_size(&call->geo[operand], packed_groups(call));
}

static void pack(const wk_call *call, int operand, const void *source, void *packed,
                 wk_pool *pool) {
  wk_convolution_pack(&call->geo[operand], packed_groups(call), packed_order(call), source, packed,
                      pool);
}

static void describe(const wk_call *call, wk_text *out) {
  wk_convolution conv = wk_convolution_of(call);
  wk_window_describe(&conv.window, call->geo[WK_PRODUCT_OUTPUT].rank - 2, out);
  if (conv.groups > 1) wk_text_printf(out, ", %" PRId64 " groups", conv.groups);
  const wk_convolution_algorithm *algorithm = choose_algorithm(call, &conv);
  wk_text_printf(out, ", %s", algorithm ? algorithm->name : "gemm");
  if (conv.activation.kind != WK_ACTIVATION_NONE)
    wk_text_printf(out, ", %s", wk_activation_name(conv.activation.kind));
}

const wk_kernel wk_convolution_kernel = {
    .name = "convolution",
    .flags = WK_KERNEL_NEEDS_PACKING | WK_KERNEL_FLUSHES_DENORMALS,
    .state_size = sizeof(convolution_state),
    .prepare = prepare,
    .run = run,
    .accepts = accepts,
    .packed_size = packed_size,
    .pack = pack,
    .flops = count_flops,
    .describe = describe,
};
