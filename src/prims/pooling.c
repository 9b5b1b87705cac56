/* Max and average pooling, over regular or adaptive windows.
 *
 * Each output pixel reduces a box of input pixels, cut to the image. float32 goes through vector
 * loops; float64, int64 and the indices of maxima go an element at a time; and the other dtypes
 * are widened to one of these. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "kernels/pooling.h"
#include "prims/copy.h"
#include "prims/image.h"

typedef enum reduction { HIGHEST, PLACE_OF_HIGHEST, AVERAGE } reduction;

/* Operands: the output and the input, each with adjacent channels. */
typedef struct pool_params {
  wk_window window; /* unless adaptive */
  int64_t divisor;  /* 0 to count the window */
  reduction reduction;
  uint16_t adaptive, counts_padding;
} pool_params;

enum { READS_PER_TASK = 1 << 15 };

typedef struct pool_job {
  const pool_params *params;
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

static double patch_divisor(const pool_params *params, const input_patch *patch) {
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
  if (job->params->reduction == PLACE_OF_HIGHEST) {
    ((int64_t *)job->output)[to] = best_place;
  } else if (job->params->reduction == AVERAGE && exact) {
    /* Dividing by -1 is the one quotient that can overflow. */
    int64_t whole = (int64_t)fmin(divisor, 0x1p62);
    ((int64_t *)job->output)[to] =
        whole == -1 ? (int64_t)-integer_sum : (int64_t)integer_sum / whole;
  } else if (exact) {
    ((int64_t *)job->output)[to] = best.integer;
  } else {
    ((double *)job->output)[to] =
        job->params->reduction == AVERAGE ? real_sum / divisor : best.real;
  }
}

static void reduce_pixel(const pool_job *job, const input_patch *patch, int64_t to) {
  int64_t channels = job->in.channels;
  int64_t from = wk_volume(patch->box.count) ? wk_pixel_offset(&patch->first, &job->in) : 0;
  if (job->dtype != WK_FLOAT32 || job->params->reduction == PLACE_OF_HIGHEST) {
    for (int64_t c = 0; c < channels; c++) reduce_channel(job, patch, from + c, to + c);
    return;
  }
  float *out = (float *)job->output + to;
  const float *first = (const float *)job->input + from;
  if (job->params->reduction == HIGHEST)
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
  const pool_params *params = call->params;
  wk_text_printf(out, "%s, %s", names[params->reduction], params->adaptive ? "adaptive" : "");
  if (!params->adaptive) wk_window_describe(&params->window, call->geo[0].rank - 2, out);
}

static const wk_kernel pool_kernel = {
    .name = "pool", .run = run_pool, .accepts = accepts_pool, .describe = describe_pool};

/* The gradient of max pooling. Its operands are the result and the input, both dense and
 * channels-last, and then the gradient of the maxima. Windows overlap, so a task is an image. */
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

static const wk_kernel gradient_kernel = {.name = "pool_gradient",
                                          .run = run_gradient,
                                          .accepts = accepts_gradient,
                                          .describe = describe_pool};

static wk_box launch_pool(const pool_params *params, wk_tensor *input,
                          const int64_t size[WK_SPATIAL]) {
  const wk_geometry *geo = &input->geo;
  wk_dtype_set dtypes = WK_SET_FLOATING;
  if (!params->adaptive)
    dtypes |= params->reduction == AVERAGE ? WK_DTYPE_BIT(WK_INT64) : WK_SET_INTEGER;
  if (!wk_dtype_check(geo->dtype, dtypes)) return WK_INVALID;
  for (int d = params->adaptive ? 2 : 1; d < geo->rank; d++)
    if (geo->sizes[d] == 0)
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "dimension %d of the input %s must not be empty", d,
                         wk_sizes_text(geo).text);

  bool indices = params->reduction == PLACE_OF_HIGHEST;
  wk_dtype wide = wk_dtype_is_exact(geo->dtype) ? WK_INT64 : wk_dtype_widened(geo->dtype);
  wk_tensor *source = wk_tensor_channels_last(wk_tensor_cast(input, wide));
  wk_tensor *result =
      wk_image_empty(indices ? WK_INT64 : wide, geo->sizes[0], geo->sizes[1], geo->rank - 2, size);
  if (!wk_launch(&pool_kernel, params, sizeof *params, 1, WK_OPERANDS(result, source)))
    return WK_INVALID;
  if (!indices) result = wk_tensor_cast(result, geo->dtype);
  return wk_box_tensor(wk_image_suggests_channels_last(geo) ? result
                                                            : wk_tensor_contiguous(result));
}

/* Reads the three arguments after the input: kernel_size, stride and padding. */
static bool read_window(const wk_args *args, wk_window *window) {
  const wk_geometry *geo = &args->at[0].tensor->geo;
  wk_box stride = args->at[2].list->count > 0 ? args->at[2] : args->at[1];
  return wk_image_check_rank(geo) &&
         wk_window_read(args->at[1], "kernel_size", geo->rank - 2, 1, window->size) &&
         wk_window_read(stride, "stride", geo->rank - 2, 1, window->stride) &&
         wk_window_read(args->at[3], "padding", geo->rank - 2, 0, window->padding);
}

static bool find_pooled_size(const wk_window *window, const wk_geometry *input, bool ceil_mode,
                             int64_t size[WK_SPATIAL]) {
  wk_image image = wk_image_of(input);
  int dims = input->rank - 2, skipped = WK_SPATIAL - dims;
  for (int d = 0; d < WK_SPATIAL; d++) {
    int64_t padding = window->padding[d], stride = window->stride[d], room;
    if (padding > window->size[d] / 2)
      return wk_fail(WK_ERR_ARGUMENT, "padding %s must be at most half of kernel_size %s",
                     wk_ints_text(dims, window->padding + skipped).text,
                     wk_ints_text(dims, window->size + skipped).text);
    int64_t slack = 2 * padding - wk_window_extent(window, d) + (ceil_mode ? stride - 1 : 0);
    if (!wk_add_fits(image.size[d], slack, &room) || room < 0)
      return wk_fail(WK_ERR_ARGUMENT, "kernel_size %s does not fit the input %s",
                     wk_ints_text(dims, window->size + skipped).text, wk_sizes_text(input).text);
    size[d] = room / stride + 1;
    /* Rounding up must not add a window that starts beyond the input. */
    if (ceil_mode && wk_window_place(window, d, size[d] - 1, 0) >= image.size[d]) size[d]--;
  }
  return true;
}

static wk_box pool_regularly(const pool_params *params, wk_tensor *input, bool ceil_mode) {
  int64_t size[WK_SPATIAL];
  if (!find_pooled_size(&params->window, &input->geo, ceil_mode, size)) return WK_INVALID;
  return launch_pool(params, input, size);
}

static bool read_dilated_window(const wk_args *args, wk_window *window) {
  return read_window(args, window) &&
         wk_window_read(args->at[4], "dilation", args->at[0].tensor->geo.rank - 2, 1,
                        window->dilation);
}

static wk_box max_pool(const wk_args *args) {
  pool_params params = {.window = wk_window_unit(), .reduction = (reduction)args->tag};
  if (!read_dilated_window(args, &params.window)) return WK_INVALID;
  return pool_regularly(&params, args->at[0].tensor, args->at[5].boolean);
}

static bool is_pooled(const wk_geometry *geo, const wk_geometry *input,
                      const int64_t size[WK_SPATIAL]) {
  return geo->rank == input->rank && geo->sizes[0] == input->sizes[0] &&
         geo->sizes[1] == input->sizes[1] &&
         memcmp(wk_image_of(geo).size, size, WK_SPATIAL * sizeof *size) == 0;
}

/* All but the usual float32 case goes on to ops/backward.py. */
static wk_box max_pool_gradient(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *grad = args->at[6].tensor;
  const wk_geometry *geo = &input->geo;
  pool_params params = {.window = wk_window_unit(), .reduction = HIGHEST};
  int64_t size[WK_SPATIAL];
  if (!read_dilated_window(args, &params.window) ||
      !find_pooled_size(&params.window, geo, args->at[5].boolean, size))
    return WK_INVALID;
  wk_image image = wk_image_of(geo);
  if (geo->dtype != WK_FLOAT32 || grad->geo.dtype != WK_FLOAT32 || wk_geometry_numel(geo) == 0 ||
      wk_volume(image.size) >> 24 || !is_pooled(&grad->geo, geo, size))
    return wk_op_decompose(args->op, args->at, args->count);
  wk_tensor *totals =
      wk_image_empty(WK_FLOAT32, image.batch, image.channels, geo->rank - 2, image.size);
  bool launched =
      wk_launch(&gradient_kernel, &params, sizeof params, 1,
                WK_OPERANDS(totals, wk_tensor_channels_last(input), wk_tensor_channels_last(grad)));
  return launched ? wk_box_tensor(totals) : WK_INVALID;
}

static wk_box avg_pool(const wk_args *args) {
  pool_params params = {
      .window = wk_window_unit(), .reduction = AVERAGE, .counts_padding = args->at[5].boolean};
  if (!read_window(args, &params.window)) return WK_INVALID;
  if (!wk_box_is_none(args->at[6])) {
    params.divisor = args->at[6].integer;
    if (params.divisor == 0) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the divisor must not be zero");
  }
  return pool_regularly(&params, args->at[0].tensor, args->at[4].boolean);
}

static wk_box adaptive_pool(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  pool_params params = {
      .window = wk_window_unit(), .reduction = (reduction)args->tag, .adaptive = true};
  int64_t size[WK_SPATIAL] = {1, 1, 1};
  if (!wk_image_check_rank(&input->geo) ||
      !wk_window_read(args->at[1], "output_size", input->geo.rank - 2, 0, size))
    return WK_INVALID;
  return launch_pool(&params, input, size);
}

#define WINDOW "(Tensor self, int[] kernel_size, int[] stride, int[] padding, "
#define MAX_POOL WINDOW "int[] dilation, bool ceil_mode) -> Tensor"
#define ADAPTIVE "(Tensor self, int[] output_size) -> Tensor"

const wk_primitive wk_pooling_primitives[] = {
    {"wick::max_pool" MAX_POOL, max_pool, HIGHEST},
    {"wick::max_pool_indices" MAX_POOL, max_pool, PLACE_OF_HIGHEST},
    {"wick::max_pool_gradient" WINDOW "int[] dilation, bool ceil_mode, Tensor grad) -> Tensor",
     max_pool_gradient},
    {"wick::avg_pool" WINDOW "bool ceil_mode, bool count_include_pad, int? divisor) -> Tensor",
     avg_pool},
    {"wick::adaptive_max_pool" ADAPTIVE, adaptive_pool, HIGHEST},
    {"wick::adaptive_max_pool_indices" ADAPTIVE, adaptive_pool, PLACE_OF_HIGHEST},
    {"wick::adaptive_avg_pool" ADAPTIVE, adaptive_pool, AVERAGE},
    {0},
};
