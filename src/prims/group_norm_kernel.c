/* Group normalization.
 *
 * A contiguous group is one stretch of memory, and one task. In channels-last data the groups are
 * interleaved, so each sample is cut into chunks of positions: tasks take the moments of each
 * chunk's channels, those are joined into a scale and a shift for each channel, and tasks apply
 * them. The cuts depend on the sizes alone, so any number of threads rounds alike. */
#include <inttypes.h>
#include <math.h>

#include "kernels/normalize.h"
#include "prims/normalize.h"
#include "prims/rows.h"

enum { MAX_CHUNKS = 16, MIN_CHUNK_POSITIONS = 64 };

typedef struct layout {
  int64_t batch, channels, positions, group_size;
  bool contiguous;
  int64_t chunks, chunk_positions;
} layout;

typedef struct job {
  const layout *layout;
  const wk_group_norm_params *params;
  const wk_normalize_table *kernels;
  float *output;
  const float *input, *weight, *bias;
  float *scratch;
} job;

static bool both_contiguous(const wk_call *call) {
  return wk_geometry_is_contiguous(&call->geo[WK_NORM_OUTPUT]) &&
         wk_geometry_is_contiguous(&call->geo[WK_NORM_INPUT]);
}

static bool accepts(const wk_call *call) {
  for (int i = WK_NORM_WEIGHT; i <= WK_NORM_BIAS; i++)
    if (wk_call_has(call, i) && !wk_geometry_has_rows(&call->geo[i], 0)) return false;
  return both_contiguous(call) || (wk_geometry_is_channels_last(&call->geo[WK_NORM_OUTPUT]) &&
                                   wk_geometry_is_channels_last(&call->geo[WK_NORM_INPUT]));
}

static void prepare(const wk_call *call, wk_scratch_needs *needs) {
  const wk_geometry *geo = &call->geo[WK_NORM_INPUT];
  layout *l = call->state;
  if (wk_geometry_numel(geo) == 0) return;
  l->batch = geo->sizes[0];
  l->channels = geo->sizes[1];
  l->positions = wk_geometry_numel(geo) / l->batch / l->channels;
  l->group_size = l->channels / ((const wk_group_norm_params *)call->params)->groups;
  l->contiguous = both_contiguous(call);
  if (l->contiguous) return;
  l->chunk_positions = wk_max(wk_ceil_div(l->positions, MAX_CHUNKS), MIN_CHUNK_POSITIONS);
  l->chunks = wk_ceil_div(l->positions, l->chunk_positions);
  needs->shared = (size_t)(l->batch * l->chunks * 2 * l->channels) * sizeof(float);
}

typedef struct affine {
  float scale, shift;
} affine;

static float reciprocal_deviation(const job *j, wk_moments moments) {
  return (float)(1 / sqrt(moments.variance + j->params->epsilon));
}

static affine channel_affine(const job *j, int64_t channel, float mean, float rstd) {
  float scale = j->weight ? rstd * j->weight[channel] : rstd;
  return (affine){scale, (j->bias ? j->bias[channel] : 0) - mean * scale};
}

static void normalize_groups(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->layout;
  int64_t length = l->group_size * l->positions;
  for (int64_t group = begin; group < end; group++) {
    wk_moments moments = j->kernels->moments(j->input + group * length, length, true);
    float rstd = reciprocal_deviation(j, moments);
    int64_t first_channel = group % j->params->groups * l->group_size;
    for (int64_t c = 0; c < l->group_size; c++) {
      affine a = channel_affine(j, first_channel + c, moments.mean, rstd);
      int64_t at = group * length + c * l->positions;
      j->kernels->affine(j->output + at, j->input + at, l->positions, a.scale, a.shift);
    }
  }
}

/* A chunk's means, followed by its variances. Those of a sample's first chunk are later replaced
 * by the sample's scales and shifts. */
static float *chunk_values(const job *j, int64_t chunk) {
  return j->scratch + chunk * 2 * j->layout->channels;
}

static int64_t chunk_rows(const layout *l, int64_t chunk) {
  return wk_min(l->chunk_positions, l->positions - chunk % l->chunks * l->chunk_positions);
}

static int64_t chunk_offset(const layout *l, int64_t chunk) {
  return (chunk / l->chunks * l->positions + chunk % l->chunks * l->chunk_positions) * l->channels;
}

static void measure_chunks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->layout;
  for (int64_t chunk = begin; chunk < end; chunk++) {
    float *means = chunk_values(j, chunk);
    j->kernels->column_moments(means, means + l->channels, j->input + chunk_offset(l, chunk),
                               chunk_rows(l, chunk), l->channels);
  }
}

static wk_moments join_group(const job *j, int64_t sample, int64_t first_channel) {
  const layout *l = j->layout;
  /* Distances from one of the means are small, so subtracting their squares loses little. */
  double origin = chunk_values(j, sample * l->chunks)[first_channel], sum = 0, squares = 0;
  for (int64_t chunk = 0; chunk < l->chunks; chunk++) {
    const float *means = chunk_values(j, sample * l->chunks + chunk) + first_channel;
    double rows = (double)chunk_rows(l, chunk);
    for (int64_t c = 0; c < l->group_size; c++) {
      double distance = means[c] - origin;
      sum += rows * distance;
      squares += rows * (means[l->channels + c] + distance * distance);
    }
  }
  double count = (double)(l->positions * l->group_size), mean = sum / count;
  return (wk_moments){(float)(origin + mean), (float)(squares / count - mean * mean)};
}

static void join_sample(const job *j, int64_t sample) {
  const layout *l = j->layout;
  float *scales = chunk_values(j, sample * l->chunks), *shifts = scales + l->channels;
  for (int64_t first = 0; first < l->channels; first += l->group_size) {
    wk_moments moments = join_group(j, sample, first);
    float rstd = reciprocal_deviation(j, moments);
    for (int64_t c = first; c < first + l->group_size; c++) {
      affine a = channel_affine(j, c, moments.mean, rstd);
      scales[c] = a.scale;
      shifts[c] = a.shift;
    }
  }
}

static void apply_chunks(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  const layout *l = j->layout;
  for (int64_t chunk = begin; chunk < end; chunk++) {
    const float *scales = chunk_values(j, chunk - chunk % l->chunks),
                *shifts = scales + l->channels;
    int64_t at = chunk_offset(l, chunk);
    for (int64_t rows = chunk_rows(l, chunk); rows > 0; rows--, at += l->channels)
      j->kernels->row(j->output + at, j->input + at, l->channels, 0, 1, scales, shifts);
  }
}

static bool run(const wk_call *call, const wk_frame *frame) {
  const layout *l = call->state;
  job j = {.layout = l,
           .params = call->params,
           .kernels = wk_normalize_kernels(),
           .output = frame->data[WK_NORM_OUTPUT],
           .input = frame->data[WK_NORM_INPUT],
           .weight = frame->data[WK_NORM_WEIGHT],
           .bias = frame->data[WK_NORM_BIAS],
           .scratch = (void *)frame->scratch};
  wk_pool *pool = frame->context->pool;
  if (l->contiguous) {
    int64_t grain = wk_ceil_div(WK_ROW_GRAIN, l->group_size * l->positions);
    wk_parallel_ranges(pool, l->batch * j.params->groups, grain, normalize_groups, &j);
    return true;
  }
  int64_t grain = wk_ceil_div(WK_ROW_GRAIN, chunk_rows(l, 0) * l->channels);
  wk_parallel_ranges(pool, l->batch * l->chunks, grain, measure_chunks, &j);
  for (int64_t sample = 0; sample < l->batch; sample++) join_sample(&j, sample);
  wk_parallel_ranges(pool, l->batch * l->chunks, grain, apply_chunks, &j);
  return true;
}

static double flops(const wk_call *call) { return 6.0 * (double)wk_geometry_numel(&call->geo[0]); }

static void describe(const wk_call *call, wk_text *out) {
  const wk_group_norm_params *params = call->params;
  wk_text_printf(out, "%" PRId64 " groups, epsilon %g", params->groups, params->epsilon);
}

const wk_kernel wk_group_norm_kernel = {.name = "group_norm",
                                        .flags = WK_KERNEL_IN_PLACE,
                                        .state_size = sizeof(layout),
                                        .prepare = prepare,
                                        .run = run,
                                        .accepts = accepts,
                                        .flops = flops,
                                        .describe = describe};
