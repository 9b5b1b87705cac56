/* wick::filter_gradient: the gradient of a convolution's weight.
 *
 * It is the product of the responses, transposed, with the windows of the image. A task has a block
 * of the outputs and a block of the inputs with all their taps, and gathers the windows of a few
 * pixels at a time, so they never leave the cache. Where blocks are few the pixels are cut into
 * chunks too. The cuts depend on the geometry alone, so any number of threads rounds alike.
 *
 * Groups and dtypes other than float32 go on to ops/backward.py. */
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "kernels/convolution.h"
#include "prims/copy.h"
#include "prims/gemm.h"
#include "prims/image.h"

/* A row-major weight; the image, with adjacent channels; and dense channels-last responses. The
 * parameters are the wk_window. */
enum { GRADIENT, IMAGE, RESPONSES };

enum {
  /* With these, a task's windows, responses and sums fit L2 together. */
  BLOCK_OUTPUTS = 128,
  BLOCK_COLUMNS = 256,
  BAND_PIXELS = 192,
  LINE_FLOATS = WK_CACHE_LINE / sizeof(float),
  ENOUGH_TASKS = 8,
  MOST_TAPS = 1024, /* beyond which a band of windows would take more than a few megabytes */
};

typedef struct layout {
  wk_window window;
  wk_image image, responses;
  int64_t taps, pixels;
  int64_t outputs, inputs; /* of a whole block */
  int64_t input_blocks, blocks, chunks;
  size_t band_bytes;
} layout;

typedef struct block {
  int64_t first_output, outputs, first_input, inputs;
} block;

static block block_at(const layout *l, int64_t number) {
  int64_t output = number / l->input_blocks * l->outputs;
  int64_t input = number % l->input_blocks * l->inputs;
  return (block){output, wk_min(l->outputs, l->responses.channels - output), input,
                 wk_min(l->inputs, l->image.channels - input)};
}

static int64_t block_floats(const layout *l) { return l->outputs * l->taps * l->inputs; }

/* Its result is [outputs, taps, inputs]. */
static wk_gemm band_product(const layout *l, const block *b, int64_t pixels) {
  int64_t columns = l->taps * b->inputs;
  wk_gemm gemm = {.routines = &wk_gemm_kernels()->f32,
                  .rows = b->outputs,
                  .columns = columns,
                  .depth = pixels,
                  .left_strides = {1, l->responses.channels},
                  .right_strides = {columns, 1},
                  .output_stride = columns,
                  .addend_stride = columns};
  wk_gemm_prepare(&gemm, 1, 1);
  return gemm;
}

/* The first and the last of each kind of cut have between them all the sizes that there are. */
static size_t most_product_scratch(const layout *l) {
  const int64_t corners[] = {0, l->input_blocks - 1, l->blocks - l->input_blocks, l->blocks - 1};
  const int64_t bands[] = {wk_min(BAND_PIXELS, l->pixels), (l->pixels - 1) % BAND_PIXELS + 1};
  int64_t most = 0;
  for (int i = 0; i < WK_COUNT(corners); i++)
    for (int k = 0; k < WK_COUNT(bands); k++) {
      block b = block_at(l, corners[i]);
      most = wk_max(most, (int64_t)band_product(l, &b, bands[k]).scratch);
    }
  return (size_t)most;
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  layout *l = call->state;
  l->window = *(const wk_window *)call->params;
  l->image = wk_image_of(&call->geo[IMAGE]);
  l->responses = wk_image_of(&call->geo[RESPONSES]);
  l->taps = wk_volume(l->window.size);
  l->pixels = wk_image_pixels(&l->responses);
  l->outputs = wk_min(l->responses.channels, BLOCK_OUTPUTS);
  l->inputs =
      wk_min(l->image.channels, wk_round_up(wk_ceil_div(BLOCK_COLUMNS, l->taps), LINE_FLOATS));
  l->input_blocks = wk_ceil_div(l->image.channels, l->inputs);
  l->blocks = wk_ceil_div(l->responses.channels, l->outputs) * l->input_blocks;
  l->chunks = wk_min(wk_ceil_div(ENOUGH_TASKS, l->blocks), wk_ceil_div(l->pixels, BAND_PIXELS));
  l->band_bytes = wk_align((size_t)(BAND_PIXELS * l->taps * l->inputs) * sizeof(float));
  needs->shared = (size_t)(l->blocks * l->chunks * block_floats(l)) * sizeof(float);
  needs->per_thread = l->band_bytes + most_product_scratch(l);
}

/* Copies one row of a window's taps. `row` is NULL where that lies in the padding. */
static void gather_taps(const layout *l, float *target, const float *row, int64_t position,
                        int64_t inputs) {
  const wk_window *window = &l->window;
  int64_t count = window->size[WK_WIDTH], step = l->image.stride[WK_WIDTH];
  int64_t place = wk_window_place(window, WK_WIDTH, position, 0);
  size_t bytes = (size_t)inputs * sizeof(float);
  if (row && step == inputs && window->dilation[WK_WIDTH] == 1 && place >= 0 &&
      place + count <= l->image.size[WK_WIDTH]) {
    memcpy(target, row + place * step, (size_t)count * bytes);
    return;
  }
  for (int64_t x = 0; x < count; x++, place += window->dilation[WK_WIDTH], target += inputs)
    if (row && wk_image_holds(&l->image, WK_WIDTH, place))
      memcpy(target, row + place * step, bytes);
    else
      memset(target, 0, bytes);
}

static void gather_window(const layout *l, float *target, const float *image, const wk_pixel *pixel,
                          int64_t inputs) {
  const wk_window *window = &l->window;
  for (int64_t z = 0; z < window->size[WK_DEPTH]; z++)
    for (int64_t y = 0; y < window->size[WK_HEIGHT]; y++) {
      const float *row = wk_window_row(window, &l->image, image, pixel, z, y);
      gather_taps(l, target, row, pixel->at[WK_WIDTH], inputs);
      target += window->size[WK_WIDTH] * inputs;
    }
}

typedef struct job {
  const layout *layout;
  const wk_frame *frame;
} job;

static float *sums_of(const job *j, int64_t chunk, int64_t number) {
  return (float *)(void *)j->frame->scratch +
         (chunk * j->layout->blocks + number) * block_floats(j->layout);
}

static void sum_chunk(void *context, int64_t task, int thread) {
  const job *j = context;
  const layout *l = j->layout;
  int64_t chunk = task / l->blocks, bands = wk_ceil_div(l->pixels, BAND_PIXELS);
  int64_t begin = wk_run_start(bands, l->chunks, chunk) * BAND_PIXELS;
  int64_t end = wk_min(wk_run_start(bands, l->chunks, chunk + 1) * BAND_PIXELS, l->pixels);
  block b = block_at(l, task % l->blocks);
  const float *image = (const float *)j->frame->data[IMAGE] + b.first_input;
  const float *responses = (const float *)j->frame->data[RESPONSES] + b.first_output;
  float *windows = wk_frame_scratch(j->frame, thread);

  wk_gemm_data data = {.output = sums_of(j, chunk, task % l->blocks), .right = windows};
  wk_pixel pixel = wk_image_pixel(&l->responses, begin);
  for (int64_t start = begin; start < end; start += BAND_PIXELS, data.addend = data.output) {
    wk_gemm gemm = band_product(l, &b, wk_min(BAND_PIXELS, end - start));
    for (int64_t i = 0; i < gemm.depth; i++, wk_pixel_advance(&pixel, &l->responses))
      gather_window(l, windows + i * gemm.columns, image, &pixel, b.inputs);
    data.left = responses + start * l->responses.channels;
    wk_gemm_run_tasks(&gemm, &data, 0, gemm.tasks, (char *)windows + l->band_bytes);
  }
}

/* Adds up a block's chunks, and puts its taps innermost. */
static void store_block(void *context, int64_t number, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->layout;
  block b = block_at(l, number);
  int64_t taps = l->taps, columns = taps * b.inputs;
  float *sums = sums_of(j, 0, number);
  for (int64_t chunk = 1; chunk < l->chunks; chunk++) {
    const float *more = sums_of(j, chunk, number);
    for (int64_t i = 0; i < b.outputs * columns; i++) sums[i] += more[i];
  }
  for (int64_t output = 0; output < b.outputs; output++, sums += columns) {
    float *filter = (float *)j->frame->data[GRADIENT] +
                    ((b.first_output + output) * l->image.channels + b.first_input) * taps;
    for (int64_t tap = 0; tap < taps; tap++)
      for (int64_t input = 0; input < b.inputs; input++)
        filter[input * taps + tap] = sums[tap * b.inputs + input];
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  job j = {call->state, frame};
  wk_parallel(frame->context->pool, j.layout->blocks * j.layout->chunks, sum_chunk, &j);
  wk_parallel(frame->context->pool, j.layout->blocks, store_block, &j);
  return true;
}

static bool accepts(const wk_call *call) {
  return wk_geometry_is_contiguous(&call->geo[GRADIENT]) &&
         wk_image_has_adjacent_channels(&call->geo[IMAGE]) &&
         wk_geometry_is_channels_last(&call->geo[RESPONSES]);
}

static double flops(const wk_call *call) {
  wk_image responses = wk_image_of(&call->geo[RESPONSES]);
  return 2 * (double)wk_geometry_numel(&call->geo[GRADIENT]) * (double)wk_image_pixels(&responses);
}

static void describe(const wk_call *call, wk_text *out) {
  wk_window_describe(call->params, call->geo[IMAGE].rank - 2, out);
}

static const wk_kernel kernel = {.name = "filter_gradient",
                                 .flags = WK_KERNEL_FLUSHES_DENORMALS,
                                 .state_size = sizeof(layout),
                                 .prepare = prepare,
                                 .run = run,
                                 .accepts = accepts,
                                 .flops = flops,
                                 .describe = describe};

static bool suits_kernel(const wk_geometry *geo) {
  return geo->dtype == WK_FLOAT32 && wk_geometry_numel(geo) > 0;
}

/* Each response needs a window within the padded image, which also bounds every place. */
static bool responses_fit(const wk_geometry *responses, const wk_geometry *image,
                          const wk_window *window) {
  if (responses->rank != image->rank || responses->sizes[0] != image->sizes[0]) return false;
  wk_image in = wk_image_of(image), out = wk_image_of(responses);
  for (int d = 0; d < WK_SPATIAL; d++) {
    int64_t room = in.size[d] + 2 * window->padding[d] - wk_window_extent(window, d);
    if (room < 0 || out.size[d] > room / window->stride[d] + 1) return false;
  }
  return true;
}

static wk_box filter_gradient(const wk_args *args) {
  wk_tensor *image = args->at[0].tensor, *responses = args->at[1].tensor;
  const wk_geometry *geo = &image->geo;
  wk_window window = wk_window_unit();
  int dims = geo->rank - 2;
  if (!wk_image_check_rank(geo) ||
      !wk_window_read(args->at[2], "kernel_size", dims, 1, window.size) ||
      !wk_window_read(args->at[3], "stride", dims, 1, window.stride) ||
      !wk_window_read(args->at[4], "padding", dims, 0, window.padding) ||
      !wk_window_read(args->at[5], "dilation", dims, 1, window.dilation))
    return WK_INVALID;
  if (!responses_fit(&responses->geo, geo, &window))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT,
                       "responses of sizes %s do not fit the windows of the image %s",
                       wk_sizes_text(&responses->geo).text, wk_sizes_text(geo).text);

  int64_t sizes[2 + WK_SPATIAL] = {responses->geo.sizes[1], geo->sizes[1]}, taps = 1;
  for (int d = 0; d < dims; d++) {
    sizes[2 + d] = window.size[WK_SPATIAL - dims + d];
    taps = wk_min(taps * sizes[2 + d], MOST_TAPS + 1);
  }
  if (args->at[6].integer != 1 || taps > MOST_TAPS || !suits_kernel(geo) ||
      !suits_kernel(&responses->geo))
    return wk_op_decompose(args->op, args->at, args->count);
  wk_tensor *gradient = wk_tensor_empty(WK_FLOAT32, geo->rank, sizes);
  bool launched = wk_launch(
      &kernel, &window, sizeof window, 1,
      WK_OPERANDS(gradient, wk_tensor_channels_last(image), wk_tensor_channels_last(responses)));
  return launched ? wk_box_tensor(gradient) : WK_INVALID;
}

const wk_primitive wk_filter_gradient_primitives[] = {
    {"wick::filter_gradient(Tensor image, Tensor responses, int[] kernel_size, int[] stride, "
     "int[] padding, int[] dilation, int groups) -> Tensor",
     filter_gradient},
    {0},
};
