/* Each output pixel reduces a box of input pixels, cut to the image. float32 goes through vector
 * loops; float64, int64 and the indices of maxima go an element at a time. */
#include <math.h>
#include <string.h>

#include "kernels/pooling.h"
#include "prims/image.h"
#include "prims/pooling.h"

enum { READS_PER_TASK = 1 << 15 };

typedef struct pool_job {
  const wk_pooling_params *params;
  const wk_pooling_table *loops;
  wk_dtype dtype;
  wk_image in, out;
  const void *input;
  void *output;
} pool_job;

/* What one output pixel reads. */
typedef struct input_patch {
  wk_pixel first;
  wk_pixel_box box;
  int64_t padded_count[WK_SPATIAL];
} input_patch;

static void place_patch(const pool_job *job, int d, int64_t position, input_patch *patch) {
  const wk_window *window = &job->params->window;
  int64_t size = job->in.size[d], dilation = window->dilation[d], begin, end;
  if (job->params->adaptive) {
    int64_t outputs = job->out.size[d], whole = size / outputs, rest = size % outputs;
    begin = position * whole + position * rest / outputs;
    end = (position + 1) * whole + wk_ceil_div((position + 1) * rest, outputs);
  } else {
    begin = wk_window_place(window, d, position, 0);
    end = begin + wk_window_extent(window, d);
  }
  patch->padded_count[d] = wk_min(end, size + window->padding[d]) - begin;
  if (begin < 0) begin += wk_round_up(-begin, dilation);
  int64_t span = wk_max(wk_min(end, size) - begin, 0);
  patch->first.at[d] = begin;
  patch->box.count[d] = dilation == 1 ? span : wk_ceil_div(span, dilation);
  patch->box.step[d] = span > dilation ? dilation * job->in.stride[d] : 0;
}

static double patch_divisor(const wk_pooling_params *params, const input_patch *patch) {
  if (params->divisor != 0) return (double)params->divisor;
  const int64_t *count = params->counts_padding ? patch->padded_count : patch->box.count;
  return (double)count[WK_DEPTH] * (double)count[WK_HEIGHT] * (double)count[WK_WIDTH];
}

/* One element, in the member that suits its dtype. */
typedef struct element {
  double real;
  int64_t integer;
} element;

static element load(const pool_job *job, int64_t offset) {
  if (job->dtype == WK_INT64) return (element){.integer = ((const int64_t *)job->input)[offset]};
  if (job->dtype == WK_FLOAT64) return (element){.real = ((const double *)job->input)[offset]};
  return (element){.real = ((const float *)job->input)[offset]};
}

static int64_t place_in_plane(const pool_job *job, const input_patch *patch, int64_t z, int64_t y,
                              int64_t x) {
  const int64_t *first = patch->first.at, *dilation = job->params->window.dilation;
  int64_t place = first[WK_DEPTH] + z * dilation[WK_DEPTH];
  place = place * job->in.size[WK_HEIGHT] + first[WK_HEIGHT] + y * dilation[WK_HEIGHT];
  return place * job->in.size[WK_WIDTH] + first[WK_WIDTH] + x * dilation[WK_WIDTH];
}

/* As in PyTorch, the first of equal maxima wins, but the last NaN. */
static void reduce_channel(const pool_job *job, const input_patch *patch, int64_t from,
                           int64_t to) {
  const int64_t *count = patch->box.count, *step = patch->box.step;
  element best = {.real = -INFINITY, .integer = INT64_MIN};
  int64_t best_place = place_in_plane(job, patch, 0, 0, 0);
  double real_sum = 0;
  uint64_t integer_sum = 0;
  bool exact = job->dtype == WK_INT64;
  for (int64_t z = 0; z < count[WK_DEPTH]; z++)
    for (int64_t y = 0; y < count[WK_HEIGHT]; y++)
      for (int64_t x = 0; x < count[WK_WIDTH]; x++) {
        element value =
            load(job, from + z * step[WK_DEPTH] + y * step[WK_HEIGHT] + x * step[WK_WIDTH]);
        real_sum += value.real;
        integer_sum += (uint64_t)value.integer;
        if (exact ? value.integer > best.integer : value.real > best.real || isnan(value.real)) {
          best = value;
          best_place = place_in_plane(job, patch, z, y, x);
        }
      }

  double divisor = patch_divisor(job->params, patch);
  if (job->params->kind == WK_POOLING_PLACE_OF_HIGHEST) {
    ((int64_t *)job->output)[to] = best_place;
  } else if (job->params->kind == WK_POOLING_AVERAGE && exact) {
    /* Dividing by -1 is the one quotient that can overflow. */
    int64_t whole = (int64_t)fmin(divisor, 0x1p62);
    ((int64_t *)job->output)[to] =
        whole == -1 ? (int64_t)-integer_sum : (int64_t)integer_sum / whole;
  } else if (exact) {
    ((int64_t *)job->output)[to] = best.integer;
  } else {
    ((double *)job->output)[to] =
        job->params->kind == WK_POOLING_AVERAGE ? real_sum / divisor : best.real;
  }
}

static void reduce_pixel(const pool_job *job, const input_patch *patch, int64_t to) {
  int64_t channels = job->in.channels;
  int64_t from = wk_volume(patch->box.count) ? wk_pixel_offset(&patch->first, &job->in) : 0;
  if (job->dtype != WK_FLOAT32 || job->params->kind == WK_POOLING_PLACE_OF_HIGHEST) {
    for (int64_t c = 0; c < channels; c++) reduce_channel(job, patch, from + c, to + c);
    return;
  }
  float *out = (float *)job->output + to;
  const float *first = (const float *)job->input + from;
  if (job->params->kind == WK_POOLING_HIGHEST)
    job->loops->highest(out, first, &patch->box, channels);
  else
    job->loops->average(out, first, &patch->box, channels,
                        (float)patch_divisor(job->params, patch));
}

static void pool_pixels(void *data, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pool_job *job = data;
  wk_pixel pixel = wk_image_pixel(&job->out, begin);
  input_patch patch;
  for (int64_t i = begin; i < end; i++, wk_pixel_advance(&pixel, &job->out)) {
    bool new_row = i == begin || pixel.at[WK_WIDTH] == 0;
    patch.first.image = pixel.image;
    for (int d = new_row ? 0 : WK_WIDTH; d < WK_SPATIAL; d++)
      place_patch(job, d, pixel.at[d], &patch);
    reduce_pixel(job, &patch, wk_pixel_offset(&pixel, &job->out));
  }
}

/* `pooled` is the operand that has a pixel for each window. */
static pool_job job_of(const wk_call *call, const wk_frame *frame, int pooled) {
  return (pool_job){.params = call->params,
                    .loops = wk_pooling_kernels(),
                    .dtype = call->geo[1].dtype,
                    .in = wk_image_of(&call->geo[1]),
                    .out = wk_image_of(&call->geo[pooled]),
                    .input = frame->data[1],
                    .output = frame->data[0]};
}

static bool run_pool(const wk_call *call, const wk_frame *frame) {
  pool_job job = job_of(call, frame, 0);
  int64_t pixels = wk_image_pixels(&job.out);
  int64_t reads = wk_max(wk_geometry_numel(&call->geo[1]) / pixels, job.in.channels);
  wk_parallel_ranges(frame->context->pool, pixels, wk_ceil_div(READS_PER_TASK, reads), pool_pixels,
                     &job);
  return true;
}

static bool accepts_pool(const wk_call *call) {
  return wk_image_has_adjacent_channels(&call->geo[0]) &&
         wk_image_has_adjacent_channels(&call->geo[1]);
}

static void describe_pool(const wk_call *call, wk_text *out) {
  static const char *const names[] = {"max", "indices of max", "average"};
  const wk_pooling_params *params = call->params;
  wk_text_printf(out, "%s, %s", names[params->kind], params->adaptive ? "adaptive" : "");
  if (!params->adaptive) wk_window_describe(&params->window, call->geo[0].rank - 2, out);
}

const wk_kernel wk_pooling_kernel = {
    .name = "pool", .run = run_pool, .accepts = accepts_pool, .describe = describe_pool};

/* Windows overlap, so a task of the gradient is a whole image. */
typedef struct gradient_job {
  pool_job pool;
  const float *grad;
} gradient_job;

static void spread_image(void *data, int64_t image, int thread) {
  (void)thread;
  const gradient_job *job = data;
  const pool_job *pool = &job->pool;
  float *totals = pool->output;
  memset(totals + image * pool->in.batch_stride, 0,
         (size_t)(wk_volume(pool->in.size) * pool->in.channels) * sizeof *totals);
  input_patch patch = {.first.image = image};
  for (wk_pixel pixel = {image}; pixel.image == image; wk_pixel_advance(&pixel, &pool->out)) {
    for (int d = pixel.at[WK_WIDTH] == 0 ? 0 : WK_WIDTH; d < WK_SPATIAL; d++)
      place_patch(pool, d, pixel.at[d], &patch);
    if (wk_volume(patch.box.count) == 0) continue;
    int64_t from = wk_pixel_offset(&patch.first, &pool->in);
    pool->loops->to_highest(totals + from, (const float *)pool->input + from, &patch.box,
                            job->grad + wk_pixel_offset(&pixel, &pool->out), pool->in.channels);
  }
}

static bool run_gradient(const wk_call *call, const wk_frame *frame) {
  gradient_job job = {job_of(call, frame, 2), frame->data[2]};
  wk_parallel(frame->context->pool, job.pool.in.batch, spread_image, &job);
  return true;
}

static bool accepts_gradient(const wk_call *call) {
  return wk_geometry_is_channels_last(&call->geo[0]) &&
         wk_geometry_is_channels_last(&call->geo[1]) &&
         wk_image_has_adjacent_channels(&call->geo[2]);
}

const wk_kernel wk_pooling_gradient_kernel = {.name = "pool_gradient",
                                              .run = run_gradient,
                                              .accepts = accepts_gradient,
                                              .describe = describe_pool};
