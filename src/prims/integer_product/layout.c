#include "prims/integer_product/layout.h"

#include <string.h>

#include "base/limits.h"
#include "prims/image.h"

enum {
  /* So many products of 255 and 128 fit in an int32. */
  MOST_DEPTH = 1 << 16,
  /* The staged input has at most so many pixels for each of the input and output, plus spares. */
  MOST_GROWTH = 4,
  SPARE_PIXELS = 1 << 16,
  BYTES_PER_TASK = 1 << 15,
};

static const wk_convolution_params *params_of(const wk_call *call) { return call->params; }

static int64_t staged_size(const wk_window *window, const wk_image *out, int d) {
  return (out->size[d] - 1) * window->stride[d] + wk_window_extent(window, d);
}

bool wk_integer_product_pads(const wk_call *call) {
  const wk_window *window = &params_of(call)->window;
  wk_image in = wk_image_of(&call->geo[WK_PRODUCT_INPUT]), out = wk_image_of(call->geo);
  for (int d = 0; d < WK_SPATIAL; d++)
    if (window->padding[d] > 0 || staged_size(window, &out, d) > in.size[d]) return true;
  return false;
}

bool wk_integer_layout_fits(const wk_call *call) {
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  wk_image in = wk_image_of(&call->geo[WK_PRODUCT_INPUT]), out = wk_image_of(call->geo);
  if (wk_geometry_numel(weight) == 0 || in.batch == 0) return false;
  double pixels = 1;
  for (int d = 0; d < WK_SPATIAL; d++)
    pixels *= (double)staged_size(&params_of(call)->window, &out, d);
  double room = MOST_GROWTH * ((double)wk_volume(in.size) + (double)wk_volume(out.size));
  double levels = pixels * (double)in.batch * (double)in.channels;
  return pixels <= room + SPARE_PIXELS && levels <= (double)WK_MAX_TENSOR_BYTES &&
         (call->geo[0].dtype == WK_INT32 || wk_geometry_numel(weight) / out.channels <= MOST_DEPTH);
}

static void lay_out_staged(wk_integer_layout *layout) {
  int64_t bytes =
      layout->padded_inputs * (layout->is_depthwise ? 1 : wk_integer_kernels()->element_size);
  layout->staged.batch = layout->in.batch;
  for (int d = WK_WIDTH; d >= 0; d--) {
    layout->staged.size[d] = staged_size(&layout->window, &layout->out, d);
    layout->staged.stride[d] = bytes;
    bytes *= layout->staged.size[d];
  }
  layout->staged.batch_stride = bytes;
  layout->group_bytes = bytes * layout->in.batch;
}

wk_integer_layout wk_integer_layout_of(const wk_call *call) {
  const wk_convolution_params *params = params_of(call);
  wk_integer_layout layout = {.in = wk_image_of(&call->geo[WK_PRODUCT_INPUT]),
                              .out = wk_image_of(&call->geo[WK_PRODUCT_OUTPUT]),
                              .window = params->window,
                              .taps = wk_volume(params->window.size)};
  layout.is_depthwise = params->groups > 1 && layout.in.channels == params->groups &&
                        layout.out.channels == params->groups &&
                        layout.taps <= WK_MOST_DEPTHWISE_TAPS;
  layout.groups = layout.is_depthwise ? 1 : params->groups;
  layout.inputs = layout.in.channels / layout.groups;
  layout.outputs = layout.out.channels / layout.groups;
  layout.padded_inputs =
      wk_round_up(layout.inputs, layout.is_depthwise ? WK_INTEGER_COLUMNS : WK_QUAD);
  layout.group_panels = wk_ceil_div(layout.outputs, WK_INTEGER_COLUMNS);
  layout.code_bytes =
      layout.taps * (layout.is_depthwise ? 1 : layout.padded_inputs) * WK_INTEGER_COLUMNS;
  layout.panel_bytes = layout.code_bytes + (int64_t)sizeof(int32_t[WK_INTEGER_COLUMNS]);
  lay_out_staged(&layout);
  return layout;
}

/* ---- The weight ---- */

size_t wk_integer_packed_size(const wk_call *call, int operand, uint64_t *format) {
  if (operand != WK_PRODUCT_WEIGHT) return 0;
  wk_integer_layout layout = wk_integer_layout_of(call);
  *format = (uint64_t)params_of(call)->groups;
  return (size_t)(layout.groups * layout.group_panels * layout.panel_bytes);
}

int wk_integer_code_shift(const wk_integer_layout *layout, wk_dtype dtype) {
  return (layout->is_depthwise ? 128 : 0) - (dtype == WK_UINT8 ? 128 : 0);
}

typedef struct pack_job {
  wk_integer_layout layout;
  const wk_geometry *weight;
  const uint8_t *source;
  int8_t *packed;
} pack_job;

/* Returns the sum of its codes. */
static int32_t pack_column(const pack_job *job, int64_t channel, int8_t *panel, int64_t column) {
  const wk_integer_layout *layout = &job->layout;
  const wk_image filters = wk_image_of(job->weight);
  const int64_t stride = job->weight->strides[1];
  const uint8_t flip = wk_integer_code_shift(layout, job->weight->dtype) ? 0x80 : 0;
  uint32_t sum = 0;
  wk_pixel place = {.image = channel};
  for (int64_t tap = 0; tap < layout->taps; tap++, wk_pixel_advance(&place, &filters)) {
    const uint8_t *levels = job->source + wk_pixel_offset(&place, &filters);
    int8_t *codes = panel + tap * layout->code_bytes / layout->taps;
    for (int64_t input = 0; input < filters.channels; input++) {
      int8_t code = (int8_t)(levels[input * stride] ^ flip);
      codes[layout->is_depthwise ? column : wk_panel_index(column, input)] = code;
      sum += (uint32_t)(int32_t)code;
    }
  }
  return (int32_t)sum;
}

static void pack_panel(void *context, int64_t index, int thread) {
  (void)thread;
  const pack_job *job = context;
  const wk_integer_layout *layout = &job->layout;
  int8_t *panel = memset(job->packed + index * layout->panel_bytes, 0, (size_t)layout->code_bytes);
  int64_t group = index / layout->group_panels;
  int64_t first = index % layout->group_panels * WK_INTEGER_COLUMNS;
  int32_t sums[WK_INTEGER_COLUMNS] = {0};
  for (int64_t c = 0; c < wk_min(WK_INTEGER_COLUMNS, layout->outputs - first); c++)
    sums[c] = pack_column(job, group * layout->outputs + first + c, panel, c);
  memcpy(panel + layout->code_bytes, sums, sizeof sums);
}

void wk_integer_pack(const wk_call *call, int operand, const void *source, void *packed,
                     wk_pool *pool) {
  pack_job job = {wk_integer_layout_of(call), &call->geo[operand], source, packed};
  wk_parallel(pool, job.layout.groups * job.layout.group_panels, pack_panel, &job);
}

void wk_integer_pack_ones(const wk_integer_layout *layout, int8_t *panel) {
  memset(panel, 0, (size_t)layout->code_bytes);
  for (int64_t tap = 0; tap < layout->taps; tap++)
    for (int64_t input = 0; input < layout->inputs; input++)
      panel[wk_panel_index(0, tap * layout->padded_inputs + input)] = 1;
}

/* ---- The input ---- */

static float image_value(const wk_call *call, const wk_frame *frame, int operand, int64_t image) {
  if (!wk_call_has(call, operand)) return 0;
  return ((const float *)frame->data[operand])[image * call->geo[operand].strides[0]];
}

wk_strip_row wk_integer_input_row(const wk_call *call, const wk_frame *frame, int64_t image) {
  float zero = image_value(call, frame, WK_INPUT_ZERO, image);
  if (call->geo[WK_PRODUCT_INPUT].dtype == WK_INT8) zero += 128;
  int32_t level = zero >= UINT8_MAX ? UINT8_MAX : zero > 0 ? (int32_t)zero : 0;
  return (wk_strip_row){image_value(call, frame, WK_INPUT_SCALE, image), zero - (float)level,
                        level};
}

typedef struct stage_job {
  const wk_call *call;
  const wk_frame *frame;
  const wk_integer_layout *layout;
} stage_job;

/* Copies the input's part of a staged line over its padding. `start` is that line's first pixel. */
static void gather_line(const stage_job *job, int64_t group, wk_pixel start, uint8_t *line) {
  const wk_integer_layout *layout = job->layout;
  for (int d = 0; d < WK_WIDTH; d++)
    if (!wk_image_holds(&layout->in, d, start.at[d] -= layout->window.padding[d])) return;
  const int64_t margin = layout->window.padding[WK_WIDTH], step = layout->in.stride[WK_WIDTH];
  const int64_t pixels = wk_min(layout->in.size[WK_WIDTH], layout->staged.size[WK_WIDTH] - margin);
  const int64_t stride = job->call->geo[WK_PRODUCT_INPUT].strides[1];
  const int64_t inputs = layout->inputs, pitch = layout->padded_inputs;
  if (pixels <= 0) return;
  const uint8_t *source = job->frame->data[WK_PRODUCT_INPUT];
  source += wk_pixel_offset(&start, &layout->in) + group * inputs * stride;
  line += margin * pitch;
  if (stride == 1 && step == inputs && pitch == inputs) {
    memcpy(line, source, (size_t)(pixels * inputs));
  } else if (stride == 1 && inputs >= WK_QUAD) {
    for (int64_t x = 0; x < pixels; x++)
      memcpy(line + x * pitch, source + x * step, (size_t)inputs);
  } else {
    for (int64_t c = 0; c < inputs; c++)
      for (int64_t x = 0; x < pixels; x++) line[x * pitch + c] = source[x * step + c * stride];
  }
}

static void stage_lines(void *context, int64_t begin, int64_t end, int thread) {
  const stage_job *job = context;
  const wk_integer_layout *layout = job->layout;
  const wk_image *staged = &layout->staged;
  bool is_signed = job->call->geo[WK_PRODUCT_INPUT].dtype == WK_INT8;
  void (*convert)(void *, const void *, int64_t, bool) =
      layout->is_depthwise ? wk_levels_kernels()->to_unsigned : wk_integer_kernels()->convert;
  uint8_t *line = wk_frame_scratch(job->frame, thread);
  int64_t length = staged->size[WK_WIDTH] * layout->padded_inputs;
  for (int64_t index = begin; index < end; index++) {
    wk_pixel start = wk_image_pixel(staged, index * staged->size[WK_WIDTH]);
    int64_t group = start.image / staged->batch;
    start.image %= staged->batch;
    int level = wk_integer_input_row(job->call, job->frame, start.image).level;
    memset(line, is_signed ? level - 128 : level, (size_t)length);
    gather_line(job, group, start, line);
    convert(job->frame->scratch + index * staged->stride[WK_HEIGHT], line, length, is_signed);
  }
}

void wk_integer_stage(const wk_call *call, const wk_frame *frame, const wk_integer_layout *layout) {
  int64_t line_bytes = layout->staged.stride[WK_HEIGHT];
  wk_parallel_ranges(frame->context->pool, layout->groups * layout->group_bytes / line_bytes,
                     wk_ceil_div(BYTES_PER_TASK, line_bytes), stage_lines,
                     &(stage_job){call, frame, layout});
}
