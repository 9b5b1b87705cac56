/* wk_convolution_chain_kernel. A task makes a range of the output's rows, a band at a time. Each
 * stage but the last keeps a few rows of its result in scratch memory: those that the next stage
 * needs for the present band. Rows that two bands share are kept, so only those at the ends of a
 * task are computed twice. */
#include <string.h>

#include "prims/convolution/algorithms.h"
#include "prims/image.h"

enum {
  /* With this many multiplications for each element that is read or written, memory keeps up. */
  COMPUTE_BOUND = 64,
  /* A smaller image stays in L2 without help. */
  LARGE_IMAGE_BYTES = 128 << 10,
  /* For the rows that are kept: what suits the smallest L2, and the most that is borne. */
  BAND_BYTES = 256 << 10,
  WIDEST_BAND_BYTES = 400 << 10,
  /* Each band reads the weights anew, so there must be few, or else many pixels in a band. */
  FEW_WEIGHTS = 32 << 10,
  MANY_PIXELS = 28,
};
/* The rows between two stages cannot be sampled before the work is divided. After a ReLU they are
 * taken to have this share of nonzero elements. */
static const double RELU_DENSITY = 0.5;

static bool can_be_stage(const wk_call *call) {
  const wk_geometry *output = &call->geo[WK_PRODUCT_OUTPUT];
  if (output->rank != 4 || output->sizes[3] < WK_LEAST_PART_ITEMS) return false;
  wk_convolution conv = wk_convolution_of(call);
  return wk_convolution_choose(&conv) != &wk_winograd_algorithm;
}

static bool is_bound_by_memory(const wk_call *call) {
  const wk_geometry *weight = &call->geo[WK_PRODUCT_WEIGHT];
  int64_t outputs = weight->sizes[0],
          groups = ((const wk_convolution_params *)call->params)->groups;
  return wk_min(wk_geometry_numel(weight) / outputs, outputs / groups) < COMPUTE_BOUND;
}

bool wk_convolutions_suit_chain(const wk_call *first, const wk_call *second) {
  return wk_geometry_numel(&first->geo[WK_PRODUCT_OUTPUT]) >=
             LARGE_IMAGE_BYTES / (int64_t)sizeof(float) &&
         can_be_stage(first) && can_be_stage(second) &&
         (is_bound_by_memory(first) || is_bound_by_memory(second));
}

static int stage_count(const wk_call *call) {
  return (call->count - WK_PRODUCT_WEIGHT) / WK_STAGE_OPERANDS;
}

/* One stage, as the call of wk_convolution_kernel that it stands for. */
typedef struct stage_call {
  wk_call call;
  wk_geometry geo[WK_PRODUCT_OPERANDS];
} stage_call;

static wk_geometry output_of(const wk_call *call, int stage) {
  const wk_chain_params *params = call->params;
  if (stage < 0) return call->geo[WK_PRODUCT_INPUT];
  wk_geometry geo = call->geo[WK_PRODUCT_OUTPUT];
  if (stage + 1 == stage_count(call)) return geo;
  geo.sizes[1] = call->geo[WK_PRODUCT_WEIGHT + stage * WK_STAGE_OPERANDS].sizes[0];
  geo.sizes[2] = params->heights[stage];
  geo.sizes[3] = params->widths[stage];
  wk_geometry_lay_out_channels_last(&geo);
  return geo;
}

static const wk_call *call_of(stage_call *own, const wk_call *call, int stage) {
  own->geo[WK_PRODUCT_OUTPUT] = output_of(call, stage);
  own->geo[WK_PRODUCT_INPUT] = output_of(call, stage - 1);
  for (int i = WK_PRODUCT_WEIGHT; i < WK_PRODUCT_OPERANDS; i++)
    own->geo[i] = call->geo[i + stage * WK_STAGE_OPERANDS];
  own->call = (wk_call){.outputs = 1,
                        .count = WK_PRODUCT_OPERANDS,
                        .geo = own->geo,
                        .params = &((const wk_chain_params *)call->params)->stages[stage]};
  return &own->call;
}

typedef struct stage {
  wk_convolution conv;
  const wk_convolution_algorithm *algorithm;
  const wk_convolution_algorithm *dense; /* takes its place if the weight is not finite */
  size_t weight_bytes;
  int64_t row_floats; /* of its output */
  size_t rows_offset; /* in scratch memory */
} stage;

typedef struct chain_state {
  stage stages[WK_MOST_STAGES];
  int count;
  int64_t band_rows, tasks;
  size_t scratch_offset; /* the algorithms' own, after the rows */
} chain_state;

/* Places the rows that are kept for bands of this many rows of the output. Returns their bytes. */
static size_t lay_out_rows(chain_state *state, int64_t rows) {
  size_t bytes = 0;
  for (int i = state->count - 2; i >= 0; i--) {
    stage *maker = &state->stages[i];
    const wk_window *window = &state->stages[i + 1].conv.window;
    rows = wk_min((rows - 1) * window->stride[WK_HEIGHT] + wk_window_extent(window, WK_HEIGHT),
                  maker->conv.out.size[WK_HEIGHT]);
    maker->rows_offset = bytes;
    bytes += wk_align((size_t)(rows * maker->row_floats) * sizeof(float));
  }
  return bytes;
}

/* The most rows of the output for which the kept rows suit the cache; at least one. */
static int64_t choose_band_rows(chain_state *state) {
  int64_t height = state->stages[state->count - 1].conv.out.size[WK_HEIGHT], rows = 1;
  /* Padding can make billions of rows from a few. Otherwise each adds bytes, so counting ends. */
  if (lay_out_rows(state, height) <= BAND_BYTES) return height;
  while (lay_out_rows(state, rows + 1) <= BAND_BYTES) rows++;
  return rows;
}

static bool expects_zeros(const wk_convolution *before, const wk_convolution *conv) {
  return before->activation.kind == WK_ACTIVATION_CLAMP && before->activation.low == 0 &&
         wk_sparse_break_even(conv, 1) > RELU_DENSITY;
}

static void read_stages(chain_state *state, const wk_call *call) {
  state->count = stage_count(call);
  for (int i = 0; i < state->count; i++) {
    stage_call own;
    stage *s = &state->stages[i];
    s->conv = wk_convolution_of(call_of(&own, call, i));
    s->dense = wk_convolution_choose(&s->conv);
    s->algorithm = i > 0 && expects_zeros(&s[-1].conv, &s->conv) ? &wk_sparse_algorithm : s->dense;
    uint64_t format;
    s->weight_bytes = wk_convolution_packed_size(&own.call, WK_PRODUCT_WEIGHT, &format);
    s->row_floats = s->conv.out.size[WK_WIDTH] * s->conv.out_stride;
  }
  state->band_rows = choose_band_rows(state);
  state->scratch_offset = lay_out_rows(state, state->band_rows);
}

static int64_t stage_scratch_size(const wk_convolution_algorithm *algorithm,
                                  const wk_convolution *conv) {
  return (int64_t)algorithm->scratch_size(conv, algorithm->measure(conv).item_limit);
}

static int64_t output_rows(const chain_state *state) {
  const wk_image *out = &state->stages[state->count - 1].conv.out;
  return out->batch * out->size[WK_HEIGHT];
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  chain_state *state = call->state;
  read_stages(state, call);
  state->tasks = wk_min(call->threads, output_rows(state));
  int64_t most = 0;
  for (const stage *s = state->stages; s < state->stages + state->count; s++)
    most = wk_max(most, wk_max(stage_scratch_size(s->algorithm, &s->conv),
                               stage_scratch_size(s->dense, &s->conv)));
  needs->per_thread = state->scratch_offset + (size_t)most;
}

typedef struct row_range {
  int64_t begin, end;
} row_range;

/* A task, within one image. */
typedef struct chain_work {
  const chain_state *state;
  void *const *data;
  char *scratch;
  int64_t image;
  row_range kept[WK_MOST_STAGES];
} chain_work;

static float *kept_rows(const chain_work *work, int index) {
  return (float *)(work->scratch + work->state->stages[index].rows_offset);
}

/* The rows of the input under these rows of the output. */
static row_range rows_read(const wk_convolution *conv, row_range rows) {
  int64_t height = conv->in.size[WK_HEIGHT], last_tap = conv->window.size[WK_HEIGHT] - 1;
  int64_t begin = wk_window_place(&conv->window, WK_HEIGHT, rows.begin, 0);
  int64_t end = wk_window_place(&conv->window, WK_HEIGHT, rows.end - 1, last_tap) + 1;
  return (row_range){wk_min(wk_max(begin, 0), height), wk_min(wk_max(end, 0), height)};
}

/* Runs a stage as a convolution whose output is just `rows`, and whose input is just `read`. */
static void convolve_rows(const chain_work *work, int index, row_range rows, row_range read,
                          wk_convolution_data data) {
  const stage *s = &work->state->stages[index];
  wk_convolution conv = s->conv;
  int64_t width = conv.out.size[WK_WIDTH], pixels = (rows.end - rows.begin) * width;
  void *const *own = work->data + index * WK_STAGE_OPERANDS;
  data.weight = own[WK_PRODUCT_WEIGHT];
  data.bias = own[WK_PRODUCT_BIAS];
  data.residual = own[WK_PRODUCT_RESIDUAL];
  if (data.residual)
    data.residual +=
        (work->image * conv.out.size[WK_HEIGHT] + rows.begin) * width * conv.residual_stride;
  conv.window.padding[WK_HEIGHT] =
      read.begin - wk_window_place(&conv.window, WK_HEIGHT, rows.begin, 0);
  conv.in.batch = conv.out.batch = 1;
  conv.in.size[WK_HEIGHT] = read.end - read.begin;
  conv.out.size[WK_HEIGHT] = rows.end - rows.begin;

  const wk_convolution_algorithm *algorithm =
      wk_convolution_weight_is_finite(data.weight, s->weight_bytes) ? s->algorithm : s->dense;
  wk_convolution_extent extent = algorithm->measure(&s->conv);
  int64_t cuts = wk_ceil_div(pixels, extent.item_limit);
  wk_convolution_part part = {.panels = extent.panels};
  for (int64_t i = 1; i <= cuts; i++, part.first_item += part.items) {
    part.items = wk_run_start(pixels, cuts, i) - part.first_item;
    algorithm->run(&conv, &data, &part, work->scratch + work->state->scratch_offset);
  }
}

static void keep_rows(chain_work *work, int index, row_range rows);

/* NOLINTNEXTLINE(misc-no-recursion): once for each stage. */
static void make_rows(chain_work *work, int index, row_range rows, float *output) {
  const wk_convolution *conv = &work->state->stages[index].conv;
  row_range read = rows_read(conv, rows);
  wk_convolution_data data = {0};
  data.output = output;
  if (index > 0) {
    keep_rows(work, index - 1, read);
    data.input = kept_rows(work, index - 1);
  } else {
    data.input = (const float *)work->data[WK_PRODUCT_INPUT] + work->image * conv->in.batch_stride +
                 read.begin * conv->in.stride[WK_HEIGHT];
  }
  convolve_rows(work, index, rows, read, data);
}

/* Neither end of `rows` is before that of the rows that the stage has now. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void keep_rows(chain_work *work, int index, row_range rows) {
  int64_t row_floats = work->state->stages[index].row_floats;
  row_range old = work->kept[index];
  int64_t shared = wk_max(old.end - rows.begin, 0);
  float *first = kept_rows(work, index);
  if (shared > 0)
    memmove(first, first + (rows.begin - old.begin) * row_floats,
            (size_t)(shared * row_floats) * sizeof(float));
  work->kept[index] = rows;
  rows.begin += shared;
  if (rows.begin < rows.end) make_rows(work, index, rows, first + shared * row_floats);
}

typedef struct chain_job {
  const chain_state *state;
  const wk_frame *frame;
} chain_job;

static void run_task(void *context, int64_t task, int thread) {
  const chain_job *job = context;
  const chain_state *state = job->state;
  const stage *last = &state->stages[state->count - 1];
  float *output = job->frame->data[WK_PRODUCT_OUTPUT];
  int64_t height = last->conv.out.size[WK_HEIGHT];
  int64_t end = wk_run_start(output_rows(state), state->tasks, task + 1);
  chain_work work = {state, job->frame->data, wk_frame_scratch(job->frame, thread)};
  for (int64_t row = wk_run_start(output_rows(state), state->tasks, task), count; row < end;
       row += count) {
    int64_t begin = row % height;
    if (begin == 0) memset(work.kept, 0, sizeof work.kept);
    work.image = row / height;
    int64_t left = wk_min(end - row, height - begin);
    count = wk_run_length(left, state->band_rows);
    make_rows(&work, state->count - 1, (row_range){begin, begin + count},
              output + row * last->row_floats);
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  chain_job job = {call->state, frame};
  wk_parallel(frame->context->pool, job.state->tasks, run_task, &job);
  return true;
}

static bool accepts(const wk_call *call) {
  int64_t weights = 0;
  for (int i = 0; i < stage_count(call); i++) {
    stage_call own;
    if (!wk_convolution_kernel.accepts(call_of(&own, call, i))) return false;
    weights += wk_geometry_numel(&own.geo[WK_PRODUCT_WEIGHT]);
  }
  chain_state state;
  read_stages(&state, call);
  int64_t band_pixels = state.band_rows * call->geo[WK_PRODUCT_OUTPUT].sizes[3];
  return state.scratch_offset <= WIDEST_BAND_BYTES &&
         (weights <= FEW_WEIGHTS || band_pixels >= MANY_PIXELS);
}

static double count_flops(const wk_call *call) {
  stage_call own;
  double flops = 0;
  for (int i = 0; i < stage_count(call); i++)
    flops += wk_convolution_kernel.flops(call_of(&own, call, i));
  return flops;
}

static void describe(const wk_call *call, wk_text *out) {
  chain_state state;
  read_stages(&state, call);
  for (int i = 0; i < state.count; i++) {
    if (i > 0) wk_text_printf(out, "; ");
    wk_convolution_describe(&state.stages[i].conv, 2, state.stages[i].algorithm, out);
  }
}

const wk_kernel wk_convolution_chain_kernel = {
    .name = "convolution_chain",
    .flags = WK_KERNEL_NEEDS_PACKING | WK_KERNEL_FLUSHES_DENORMALS,
    .state_size = sizeof(chain_state),
    .prepare = prepare,
    .run = run,
    .accepts = accepts,
    .packed_size = wk_convolution_packed_size,
    .pack = wk_convolution_pack,
    .flops = count_flops,
    .describe = describe,
};
