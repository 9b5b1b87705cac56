/* wk_integer_product_kernel. A task is one strip: a block of output pixels times one panel. */
#include <inttypes.h>
#include <stdalign.h>

#include "base/error.h"
#include "prims/image.h"
#include "prims/integer_product/layout.h"

enum {
  /* A block's rows are read once for each panel, so they are to stay in L2. */
  BLOCK_BYTES = 256 << 10,
  LEAST_BLOCK_ROWS = 24, /* a multiple of every tile's height */
  GRAIN_PRODUCTS = 200000,
  EPILOGUE_PRODUCTS = 32, /* what finishing one value costs */
};

typedef struct product_state {
  wk_integer_layout layout;
  const wk_integer_table *tiles;
  const wk_levels_table *levels;
  int64_t runs, run_quads; /* of a window */
  int64_t pixels, block_rows, panels, grain;
  int64_t output_stride, residual_stride;
  size_t ones_at, expanded_at; /* in the shared scratch memory, and in a thread's */
  bool pads, has_equal_rows;
} product_state;

/* A thread's scratch memory. An expanded panel follows it. */
typedef struct workspace {
  alignas(WK_CACHE_LINE) int32_t sums[WK_STRIP_ROWS][WK_INTEGER_COLUMNS];
  float values[WK_STRIP_ROWS][WK_INTEGER_COLUMNS];
  wk_strip_row row[WK_STRIP_ROWS];
  const void *lists[]; /* [runs][WK_STRIP_ROWS] */
} workspace;

static bool is_uniform(const wk_call *call, int operand) {
  const wk_geometry *geo = &call->geo[operand];
  return !wk_call_has(call, operand) || geo->sizes[0] == 1 || geo->strides[0] == 0;
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  product_state *s = call->state;
  const wk_integer_layout *layout = &s->layout;
  *s = (product_state){wk_integer_layout_of(call), wk_integer_kernels(), wk_levels_kernels(),
                       .output_stride = wk_image_pixel_stride(&call->geo[WK_PRODUCT_OUTPUT]),
                       .pads = wk_integer_product_pads(call)};
  if (wk_call_has(call, WK_PRODUCT_RESIDUAL))
    s->residual_stride = wk_image_pixel_stride(&call->geo[WK_PRODUCT_RESIDUAL]);
  s->has_equal_rows = is_uniform(call, WK_INPUT_SCALE) && is_uniform(call, WK_INPUT_ZERO);
  bool joins_taps = !layout->is_depthwise && layout->window.dilation[WK_WIDTH] == 1;
  s->runs = layout->taps / (joins_taps ? layout->window.size[WK_WIDTH] : 1);
  s->run_quads = layout->code_bytes / WK_QUAD_BYTES / s->runs;
  s->pixels = wk_image_pixels(&layout->out);
  s->panels = layout->groups * layout->group_panels;

  int64_t most = wk_max(BLOCK_BYTES / layout->staged.stride[WK_WIDTH], LEAST_BLOCK_ROWS);
  int64_t blocks = wk_ceil_div(s->pixels, wk_min(most, WK_STRIP_ROWS));
  s->block_rows = wk_round_up(wk_ceil_div(s->pixels, blocks), LEAST_BLOCK_ROWS);
  int64_t row_cost = layout->code_bytes + (int64_t)EPILOGUE_PRODUCTS * WK_INTEGER_COLUMNS;
  s->grain = wk_ceil_div(GRAIN_PRODUCTS, wk_min(s->block_rows, s->pixels) * row_cost);

  s->ones_at = wk_align((size_t)(layout->groups * layout->group_bytes));
  s->expanded_at = wk_align(sizeof(workspace) + (size_t)s->runs * sizeof(void *[WK_STRIP_ROWS]));
  int64_t widening = layout->is_depthwise ? (int64_t)sizeof(float) : s->tiles->element_size;
  needs->shared = s->ones_at + (size_t)layout->code_bytes;
  needs->per_thread = (size_t)wk_max((int64_t)s->expanded_at + layout->code_bytes * widening,
                                     layout->staged.stride[WK_HEIGHT]);
}

typedef struct product_job {
  const wk_call *call;
  const wk_frame *frame;
  const product_state *state;
  bool has_weight_zeros;
} product_job;

/* Lists where each run of each pixel's window begins. Spare rows repeat the last. */
static void locate_windows(const product_job *job, workspace *work, int64_t first, int64_t rows) {
  const product_state *s = job->state;
  const wk_integer_layout *layout = &s->layout;
  const wk_window *window = &layout->window;
  const int64_t listed = wk_round_up(rows, WK_DEPTHWISE_ROWS);
  const int64_t step = window->stride[WK_WIDTH] * layout->staged.stride[WK_WIDTH];
  wk_pixel pixel = wk_image_pixel(&layout->out, first);
  for (int64_t r = 0; r < rows; wk_pixel_advance(&pixel, &layout->out)) {
    wk_pixel corner = pixel;
    for (int d = 0; d < WK_SPATIAL; d++) corner.at[d] *= window->stride[d];
    const char *line = job->frame->scratch + wk_pixel_offset(&corner, &layout->staged);
    const wk_strip_row row = wk_integer_input_row(job->call, job->frame, pixel.image);
    int64_t count = wk_min(rows - r, layout->out.size[WK_WIDTH] - pixel.at[WK_WIDTH]);
    for (int64_t x = 0; x < count; x++, r++) {
      work->lists[r] = line + x * step;
      work->row[r] = row;
    }
    pixel.at[WK_WIDTH] += count - 1;
  }
  for (int64_t r = rows; r < listed; r++) {
    work->lists[r] = work->lists[r - 1];
    work->row[r] = work->row[r - 1];
  }
  wk_image taps = {
      .size = {window->size[WK_DEPTH], window->size[WK_HEIGHT], window->size[WK_WIDTH]}};
  for (int64_t run = 1; run < s->runs; run++) {
    wk_pixel tap = wk_image_pixel(&taps, run * (layout->taps / s->runs));
    for (int d = 0; d < WK_SPATIAL; d++) tap.at[d] *= window->dilation[d];
    int64_t offset = wk_pixel_offset(&tap, &layout->staged);
    for (int64_t r = 0; r < listed; r++)
      work->lists[run * WK_STRIP_ROWS + r] = (const char *)work->lists[r] + offset;
  }
}

static void multiply(const product_state *s, workspace *work, wk_integer_tile tile, int64_t rows) {
  const wk_integer_table *tiles = s->tiles;
  bool expands = tiles->element_size > 1 && rows > 2 * (int64_t)tiles->tile_rows;
  if (expands) {
    char *expanded = (char *)work + s->expanded_at;
    tiles->expand(expanded, tile.panel, tile.runs * tile.quads);
    tile.panel = expanded;
  }
  for (int64_t r = 0; r < rows; r += tiles->tile_rows) {
    tile.rows = work->lists + r;
    tile.sums = work->sums + r;
    (expands ? tiles->expanded_tile : tiles->tile)[wk_min(tiles->tile_rows, rows - r) - 1](&tile);
  }
}

static void total_rows(const product_job *job, workspace *work, wk_integer_tile tile,
                       int64_t rows) {
  const product_state *s = job->state;
  int64_t depth = s->layout.taps * s->layout.inputs;
  tile.panel = job->frame->scratch + s->ones_at;
  multiply(s, work, tile, rows);
  for (int64_t r = 0; r < rows; r++) {
    wk_strip_row *row = &work->row[r];
    int64_t whole = work->sums[r][0] + (s->tiles->row_shift - row->level) * depth;
    row->total = (float)whole - row->excess * (float)depth;
  }
}

static wk_per_column columns_from(const product_job *job, int operand, int64_t channel) {
  if (!wk_call_has(job->call, operand)) return (wk_per_column){0};
  int64_t stride = is_uniform(job->call, operand) ? 0 : 1;
  return (wk_per_column){(const float *)job->frame->data[operand] + channel * stride, stride};
}

static void store_sums(const product_state *s, const workspace *work, const wk_strip *strip,
                       const int32_t *column_sums, uint32_t *output) {
  for (int64_t r = 0; r < strip->rows; r++) {
    uint32_t shift = (uint32_t)(s->tiles->row_shift - work->row[r].level);
    for (int64_t c = 0; c < strip->columns; c++)
      output[r * s->output_stride + c] =
          (uint32_t)work->sums[r][c] + shift * (uint32_t)column_sums[c];
  }
}

static wk_strip_target target_at(const product_job *job, int64_t pixel, int64_t channel) {
  const product_state *s = job->state;
  const wk_integer_product_params *params = job->call->params;
  void *const *data = job->frame->data;
  int size = wk_dtype_size(job->call->geo[WK_PRODUCT_OUTPUT].dtype);
  wk_strip_target target = {.output = (char *)data[WK_PRODUCT_OUTPUT] +
                                      (pixel * s->output_stride + channel) * size,
                            .output_stride = s->output_stride,
                            .residual_stride = s->residual_stride,
                            .activation = &params->convolution.activation,
                            .requantization = size == 1 ? &params->requantization : NULL};
  if (wk_call_has(job->call, WK_PRODUCT_RESIDUAL))
    target.residual =
        (const float *)data[WK_PRODUCT_RESIDUAL] + pixel * s->residual_stride + channel;
  return target;
}

static float weight_shift(const product_job *job) {
  return (float)wk_integer_code_shift(&job->state->layout, job->call->geo[WK_PRODUCT_WEIGHT].dtype);
}

/* `is_first` if this thread's last strip was of another block. */
static void run_strip(const product_job *job, workspace *work, int64_t task, bool is_first) {
  const product_state *s = job->state;
  const wk_integer_layout *layout = &s->layout;
  int64_t pixel = task / s->panels * s->block_rows, panel = task % s->panels;
  int64_t group = panel / layout->group_panels;
  int64_t column = panel % layout->group_panels * WK_INTEGER_COLUMNS;
  int64_t channel = group * layout->outputs + column;
  wk_strip strip = {.rows = wk_min(s->block_rows, s->pixels - pixel),
                    .columns = wk_min(WK_INTEGER_COLUMNS, layout->outputs - column),
                    .row = work->row,
                    .weight_scale = columns_from(job, WK_WEIGHT_SCALE, channel),
                    .weight_zero = columns_from(job, WK_WEIGHT_ZERO, channel),
                    .bias = columns_from(job, WK_PRODUCT_BIAS, channel),
                    .weight_shift = weight_shift(job),
                    .has_weight_zeros = job->has_weight_zeros,
                    .has_equal_rows = s->has_equal_rows,
                    .values = work->values};
  const char *codes = (char *)job->frame->data[WK_PRODUCT_WEIGHT] + panel * layout->panel_bytes;
  const int32_t *column_sums = (const void *)(codes + layout->code_bytes);
  int64_t offset = layout->is_depthwise ? column : group * layout->group_bytes;
  wk_integer_tile tile = {work->lists, s->runs, WK_STRIP_ROWS, offset, s->run_quads, codes};
  wk_strip_target target = target_at(job, pixel, channel);
  if (is_first) locate_windows(job, work, pixel, strip.rows);

  if (layout->is_depthwise) {
    s->levels->depthwise(&strip, &target, &tile, (void *)((char *)work + s->expanded_at));
    return;
  }
  if (job->has_weight_zeros && (is_first || column == 0)) total_rows(job, work, tile, strip.rows);
  multiply(s, work, tile, strip.rows);
  if (job->call->geo[WK_PRODUCT_OUTPUT].dtype == WK_INT32)
    store_sums(s, work, &strip, column_sums, target.output);
  else
    s->levels->finish(&strip, &target, *work->sums, column_sums, s->tiles->row_shift);
}

static void run_strips(void *context, int64_t begin, int64_t end, int thread) {
  const product_job *job = context;
  for (int64_t task = begin; task < end; task++)
    run_strip(job, wk_frame_scratch(job->frame, thread), task,
              task == begin || task % job->state->panels == 0);
}

/* Symmetric weights mostly come with zero points all the same. */
static bool has_weight_zeros(const product_job *job) {
  wk_per_column zeros = columns_from(job, WK_WEIGHT_ZERO, 0);
  float neutral = -weight_shift(job);
  if (!zeros.values) return neutral != 0;
  for (int64_t c = 0; c < (zeros.stride ? job->state->layout.out.channels : 1); c++)
    if (zeros.values[c] != neutral) return true;
  return false;
}

/* Padding is staged as the zero point, which must therefore be a level. */
static bool check_zero_points(const wk_call *call, const wk_frame *frame) {
  const wk_geometry *input = &call->geo[WK_PRODUCT_INPUT];
  for (int64_t image = 0; image < input->sizes[0]; image++) {
    wk_strip_row row = wk_integer_input_row(call, frame, image);
    if (row.excess != 0)
      return wk_fail(WK_ERR_ARGUMENT, "the input's zero point, %g, is outside the range of %s",
                     (double)row.excess + row.level - (input->dtype == WK_INT8 ? 128 : 0),
                     wk_dtype_name(input->dtype));
  }
  return true;
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const product_state *s = call->state;
  if (s->pads && !check_zero_points(call, frame)) return false;
  product_job job = {call, frame, s};
  job.has_weight_zeros = !s->layout.is_depthwise && has_weight_zeros(&job);
  if (job.has_weight_zeros) wk_integer_pack_ones(&s->layout, (int8_t *)frame->scratch + s->ones_at);
  wk_integer_stage(call, frame, &s->layout);
  wk_parallel_ranges(frame->context->pool, wk_ceil_div(s->pixels, s->block_rows) * s->panels,
                     s->grain, run_strips, &job);
  return true;
}

static bool accepts_operand(const wk_call *call, int operand) {
  const wk_geometry *geo = &call->geo[operand];
  if (operand == WK_PRODUCT_INPUT || operand == WK_PRODUCT_WEIGHT) return true;
  if (operand != WK_PRODUCT_OUTPUT && (geo->dtype != WK_FLOAT32 || call->geo[0].dtype == WK_INT32))
    return false;
  if (operand == WK_PRODUCT_OUTPUT || operand == WK_PRODUCT_RESIDUAL)
    return wk_image_has_adjacent_channels(geo) && wk_image_pixel_stride(geo) >= 0;
  return operand == WK_INPUT_SCALE || operand == WK_INPUT_ZERO || geo->sizes[0] == 1 ||
         geo->strides[0] <= 1;
}

static bool accepts(const wk_call *call) {
  for (int i = 0; i < call->count; i++)
    if (wk_call_has(call, i) && !accepts_operand(call, i)) return false;
  return wk_integer_layout_fits(call);
}

static void describe(const wk_call *call, wk_text *out) {
  const wk_convolution_params *params = call->params;
  int dims = call->geo[WK_PRODUCT_OUTPUT].rank - 2;
  if (dims == 0) wk_text_printf(out, "matrices");
  if (dims > 0) wk_window_describe(&params->window, dims, out);
  if (params->groups > 1) wk_text_printf(out, ", %" PRId32 " groups", params->groups);
  if (wk_call_has(call, WK_PRODUCT_RESIDUAL)) wk_text_printf(out, ", residual");
  if (params->activation.kind != WK_ACTIVATION_NONE)
    wk_text_printf(out, ", %s", wk_activation_name(params->activation.kind));
  if (wk_dtype_size(call->geo[WK_PRODUCT_OUTPUT].dtype) == 1) wk_text_printf(out, ", requantized");
}

const wk_kernel wk_integer_product_kernel = {
    .name = "integer_product",
    .flags = WK_KERNEL_NEEDS_PACKING,
    .state_size = sizeof(product_state),
    .prepare = prepare,
    .run = run,
    .accepts = accepts,
    .packed_size = wk_integer_packed_size,
    .pack = wk_integer_pack,
    .flops = wk_convolution_flops,
    .describe = describe,
};
