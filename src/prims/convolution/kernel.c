/* wk_convolution_kernel: the choice of an algorithm, and the division of its work among threads.
 * The choice depends on the geometry alone, so results do not depend on the number of threads. */
#include <inttypes.h>
#include <math.h>

#include "kernels/gemm.h"
#include "prims/convolution.h"
#include "prims/convolution/algorithms.h"
#include "prims/image.h"

enum {
  /* Operations that outweigh a hand-off to another thread. */
  GRAIN_FLOPS = 200000,
  /* Each part fetches its panels anew, which costs as much as multiplying them with this many
   * items. It fetches its items too, and those from another core if the panels are shared out,
   * which costs as much as multiplying them with this many channels. */
  PANEL_FETCH_ITEMS = 12,
  ITEM_FETCH_CHANNELS = 64,
};
/* Winograd rounds a little worse, so it has to win clearly. */
static const double WINOGRAD_MARGIN = 0.8;

wk_convolution wk_convolution_of(const wk_call *call) {
  const wk_convolution_params *params = call->params;
  bool has_residual = wk_call_has(call, WK_PRODUCT_RESIDUAL);
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  bool taps_innermost = wk_winograd_may_suit(weight, params);
  return (wk_convolution){
      .in = wk_image_of(&call->geo[WK_PRODUCT_INPUT]),
      .out = wk_image_of(&call->geo[WK_PRODUCT_OUTPUT]),
      .out_stride = wk_image_pixel_stride(&call->geo[WK_PRODUCT_OUTPUT]),
      .residual_stride = has_residual ? wk_image_pixel_stride(&call->geo[WK_PRODUCT_RESIDUAL]) : 0,
      .window = params->window,
      .groups = params->groups,
      .panel_width = wk_gemm_kernels()->f32.panel_width,
      .rows_per_input = taps_innermost ? wk_volume(params->window.size) : 1,
      .rows_per_tap = taps_innermost ? 1 : weight->sizes[1],
      .activation = params->activation};
}

const wk_convolution_algorithm *wk_convolution_choose(const wk_convolution *conv) {
  if (conv->in.channels == conv->groups && conv->out.channels == conv->groups)
    return &wk_depthwise_algorithm;
  if (wk_convolution_is_pointwise(conv)) return &wk_pointwise_algorithm;
  return wk_winograd_relative_cost(conv) < WINOGRAD_MARGIN ? &wk_winograd_algorithm
                                                           : &wk_direct_algorithm;
}

double wk_convolution_flops(const wk_call *call) {
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  int64_t filter_size = wk_geometry_numel(weight) / weight->sizes[0];
  return 2 * (double)wk_geometry_numel(&call->geo[WK_PRODUCT_OUTPUT]) * (double)filter_size;
}

/* An algorithm, and the parts into which its work is cut. */
typedef struct method {
  const wk_convolution_algorithm *algorithm;
  wk_convolution_extent extent;
  int64_t item_cuts, panel_cuts;
} method;

typedef struct convolution_state {
  wk_convolution conv;
  method dense, sparse;
  double break_even; /* the density below which the sparse method runs */
  size_t weight_bytes;
} convolution_state;

/* Of the cuts that suit the cache, finds those with which the busiest thread finishes soonest. */
static void divide_work(method *how, int64_t panel_width, int64_t threads) {
  const wk_convolution_extent *extent = &how->extent;
  int64_t fewest = wk_ceil_div(extent->items, extent->item_limit);
  int64_t most = wk_min(fewest + threads - 1, wk_max(extent->items / WK_LEAST_PART_ITEMS, fewest));
  double best = INFINITY;
  for (int64_t item_cuts = fewest; item_cuts <= most; item_cuts++)
    for (int64_t panel_cuts = 1; panel_cuts <= wk_min(extent->panels, threads); panel_cuts++) {
      double items = (double)extent->items / (double)item_cuts + PANEL_FETCH_ITEMS;
      int64_t channels = wk_ceil_div(extent->panels, panel_cuts) * panel_width;
      double time = (double)wk_ceil_div(item_cuts * panel_cuts, threads) * items *
                    (double)(channels + ITEM_FETCH_CHANNELS);
      if (time >= best) continue;
      best = time;
      how->item_cuts = item_cuts;
      how->panel_cuts = panel_cuts;
    }
}

static size_t prepare_method(method *how, const wk_call *call, const wk_convolution *conv) {
  how->extent = how->algorithm->measure(conv);
  int64_t threads = (int64_t)fmin(call->threads, 1 + wk_convolution_flops(call) / GRAIN_FLOPS);
  divide_work(how, conv->panel_width, threads);
  return how->algorithm->scratch_size(conv, wk_ceil_div(how->extent.items, how->item_cuts));
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  if (wk_geometry_numel(&call->geo[WK_PRODUCT_OUTPUT]) == 0) return;
  convolution_state *state = call->state;
  const wk_convolution *conv = &state->conv;
  state->conv = wk_convolution_of(call);
  state->dense.algorithm = wk_convolution_choose(conv);
  needs->per_thread = prepare_method(&state->dense, call, conv);
  bool is_winograd = state->dense.algorithm == &wk_winograd_algorithm;
  state->break_even = wk_sparse_break_even(conv, is_winograd ? wk_winograd_relative_cost(conv) : 1);
  if (state->break_even <= 0) return;
  state->sparse.algorithm = &wk_sparse_algorithm;
  uint64_t format;
  state->weight_bytes = wk_convolution_packed_size(call, WK_PRODUCT_WEIGHT, &format);
  size_t scratch = prepare_method(&state->sparse, call, conv);
  if (scratch > needs->per_thread) needs->per_thread = scratch;
}

typedef struct convolution_job {
  const convolution_state *state;
  const wk_frame *frame;
  wk_convolution_data data;
  const method *how;
} convolution_job;

static void run_part(void *context, int64_t task, int thread) {
  const convolution_job *job = context;
  const method *how = job->how;
  int64_t down = task / how->panel_cuts, across = task % how->panel_cuts;
  wk_convolution_part part = {.first_item = wk_run_start(how->extent.items, how->item_cuts, down),
                              .first_panel =
                                  wk_run_start(how->extent.panels, how->panel_cuts, across)};
  part.items = wk_run_start(how->extent.items, how->item_cuts, down + 1) - part.first_item;
  part.panels = wk_run_start(how->extent.panels, how->panel_cuts, across + 1) - part.first_panel;
  how->algorithm->run(&job->state->conv, &job->data, &part, wk_frame_scratch(job->frame, thread));
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const convolution_state *state = call->state;
  convolution_job job = {.state = state,
                         .frame = frame,
                         .data = {.output = frame->data[WK_PRODUCT_OUTPUT],
                                  .input = frame->data[WK_PRODUCT_INPUT],
                                  .weight = frame->data[WK_PRODUCT_WEIGHT],
                                  .bias = wk_optional_data(call, frame, WK_PRODUCT_BIAS),
                                  .residual = wk_optional_data(call, frame, WK_PRODUCT_RESIDUAL)}};
  bool skips_zeros = state->sparse.algorithm &&
                     wk_convolution_weight_is_finite(job.data.weight, state->weight_bytes) &&
                     wk_sparse_density(&state->conv, job.data.input) < state->break_even;
  job.how = skips_zeros ? &state->sparse : &state->dense;
  wk_parallel(frame->context->pool, job.how->item_cuts * job.how->panel_cuts, run_part, &job);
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
    if ((i == WK_PRODUCT_OUTPUT || i == WK_PRODUCT_RESIDUAL) && wk_image_pixel_stride(geo) < 0)
      return false;
  }
  return true;
}

void wk_convolution_describe(const wk_convolution *conv, int dims,
                             const wk_convolution_algorithm *algorithm, wk_text *out) {
  wk_window_describe(&conv->window, dims, out);
  if (conv->groups > 1) wk_text_printf(out, ", %" PRId64 " groups", conv->groups);
  wk_text_printf(out, ", %s", algorithm->name);
  if (conv->activation.kind != WK_ACTIVATION_NONE)
    wk_text_printf(out, ", %s", wk_activation_name(conv->activation.kind));
}

static void describe(const wk_call *call, wk_text *out) {
  wk_convolution conv = wk_convolution_of(call);
  wk_convolution_describe(&conv, call->geo[WK_PRODUCT_OUTPUT].rank - 2,
                          wk_convolution_choose(&conv), out);
}

const wk_kernel wk_convolution_kernel = {
    .name = "convolution",
    .flags = WK_KERNEL_NEEDS_PACKING | WK_KERNEL_FLUSHES_DENORMALS,
    .state_size = sizeof(convolution_state),
    .prepare = prepare,
    .run = run,
    .accepts = accepts,
    .packed_size = wk_convolution_packed_size,
    .pack = wk_convolution_pack,
    .flops = wk_convolution_flops,
    .describe = describe,
};
