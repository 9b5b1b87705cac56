/* A sparse linear map along one dimension, given as tables of [outputs, taps]:
 *
 *   result[..., i, ...] = sum over t of weights[i, t] * self[..., sources[i, t], ...]
 *
 * A source of -1 is left out, and absent weights are ones. Every resizing filter is this, and so is
 * the overlap-add that ends a transposed convolution. */
#include <inttypes.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "kernels/pooling.h"
#include "prims/copy.h"
#include "tensor/walk.h"

/* The operands; the tables are row-major. The parameter is the dimension, an int. */
enum { OUTPUT, INPUT, SOURCES, WEIGHTS };
enum { READS_PER_TASK = 1 << 15, SHORTEST_VECTOR_ROW = 3 };

typedef struct resample_job {
  /* Over the output; the input, not moving along the dimension; and the rows of the sources. */
  const wk_walk *walk;
  const wk_pooling_table *loops;
  void *const *data;
  wk_dtype dtype;
  int64_t taps, source_stride;
} resample_job;

static void prepare_resample(const wk_call *call, wk_scratch_needs *needs) {
  (void)needs;
  int dim = *(const int *)call->params;
  wk_geometry walked[] = {call->geo[OUTPUT], call->geo[INPUT], call->geo[OUTPUT]};
  walked[INPUT].sizes[dim] = walked[OUTPUT].sizes[dim];
  walked[INPUT].strides[dim] = 0;
  walked[SOURCES].dtype = WK_INT64;
  for (int d = 0; d < walked[SOURCES].rank; d++)
    walked[SOURCES].strides[d] = d == dim ? call->geo[SOURCES].sizes[1] : 0;
  wk_walk_init(call->state, walked, WK_COUNT(walked), 0, WK_WALK_MEMORY_ORDER);
}

/* One element. `entry` is where its row of the tables starts. */
static WK_INLINE void mix_element(wk_dtype dtype, const resample_job *job, void *out,
                                  const void *in, int64_t entry) {
  const int64_t *sources = job->data[SOURCES];
  const void *weights = job->data[WEIGHTS];
  float single = -0.0f; /* unlike 0, adding it changes no number */
  double real = -0.0;
  uint64_t integer = 0;
  bool any = false;
  for (int64_t t = entry; t < entry + job->taps; t++) {
    if (sources[t] < 0) continue;
    int64_t at = sources[t] * job->source_stride;
    if (dtype == WK_FLOAT32)
      single += ((const float *)in)[at] * (weights ? ((const float *)weights)[t] : 1);
    else if (dtype == WK_FLOAT64)
      real += ((const double *)in)[at] * (weights ? ((const double *)weights)[t] : 1);
    else
      integer += ((const uint64_t *)in)[at] * (weights ? ((const uint64_t *)weights)[t] : 1);
    any = true;
  }
  if (dtype == WK_FLOAT32)
    *(float *)out = any ? single : 0;
  else if (dtype == WK_FLOAT64)
    *(double *)out = any ? real : 0;
  else
    *(uint64_t *)out = integer;
}

static WK_INLINE void mix_elements(wk_dtype dtype, const resample_job *job, char *out,
                                   const char *in, int64_t entry, int64_t count) {
  const int64_t *step = job->walk->strides[0];
  int64_t entry_step = step[SOURCES] / (int64_t)sizeof(int64_t);
  for (int64_t i = 0; i < count; i++)
    mix_element(dtype, job, out + i * step[OUTPUT], in + i * step[INPUT], entry + i * entry_step);
}

static void mix_row(const resample_job *job, const wk_cursor *cursor, int64_t count) {
  const int64_t *step = job->walk->strides[0];
  char *out = (char *)job->data[OUTPUT] + cursor->offset[OUTPUT];
  const char *in = (const char *)job->data[INPUT] + cursor->offset[INPUT];
  int64_t entry = cursor->offset[SOURCES] / (int64_t)sizeof(int64_t);
  if (job->dtype == WK_FLOAT64) {
    mix_elements(WK_FLOAT64, job, out, in, entry, count);
  } else if (job->dtype == WK_INT64) {
    mix_elements(WK_INT64, job, out, in, entry, count);
  } else if (step[OUTPUT] != sizeof(float) || step[INPUT] != sizeof(float) || step[SOURCES] != 0 ||
             count < SHORTEST_VECTOR_ROW) {
    mix_elements(WK_FLOAT32, job, out, in, entry, count);
  } else {
    const float *weights = job->data[WEIGHTS];
    job->loops->mix((float *)out, (const float *)in, count, job->source_stride,
                    (const int64_t *)job->data[SOURCES] + entry, weights ? weights + entry : NULL,
                    job->taps);
  }
}

static void resample_range(void *data, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const resample_job *job = data;
  wk_cursor cursor;
  wk_cursor_seek(&cursor, job->walk, begin);
  while (begin < end) {
    int64_t count = wk_min(wk_cursor_row_left(&cursor, job->walk), end - begin);
    mix_row(job, &cursor, count);
    wk_cursor_advance(&cursor, job->walk, count);
    begin += count;
  }
}

static bool run_resample(const wk_call *call, const wk_frame *frame) {
  int dim = *(const int *)call->params;
  const int64_t *sources = frame->data[SOURCES];
  int64_t size = call->geo[INPUT].sizes[dim], entries = wk_geometry_numel(&call->geo[SOURCES]);
  for (int64_t i = 0; i < entries; i++)
    if (sources[i] < -1 || sources[i] >= size)
      return wk_fail(WK_ERR_ARGUMENT, "source %" PRId64 " is out of range for a size of %" PRId64,
                     sources[i], size);

  resample_job job = {.walk = call->state,
                      .loops = wk_pooling_kernels(),
                      .data = frame->data,
                      .dtype = call->geo[OUTPUT].dtype,
                      .taps = call->geo[SOURCES].sizes[1],
                      .source_stride = call->geo[INPUT].strides[dim]};
  wk_parallel_ranges(frame->context->pool, job.walk->numel,
                     wk_ceil_div(READS_PER_TASK, job.taps + 1), resample_range, &job);
  return true;
}

/* Any strides are right, but unless both run along one dimension the kernel also transposes. */
static bool run_alike(const wk_geometry *output, const wk_geometry *input) {
  for (int d = 0; d < output->rank; d++)
    if (output->strides[d] == 1 && output->sizes[d] > 1)
      return input->strides[d] == 1 || input->sizes[d] == 1;
  return false;
}

static bool accepts_resample(const wk_call *call) {
  return run_alike(&call->geo[OUTPUT], &call->geo[INPUT]) &&
         wk_geometry_is_contiguous(&call->geo[SOURCES]) &&
         (!wk_call_has(call, WEIGHTS) || wk_geometry_is_contiguous(&call->geo[WEIGHTS]));
}

static const wk_kernel resample_kernel = {.name = "resample",
                                          .state_size = sizeof(wk_walk),
                                          .prepare = prepare_resample,
                                          .run = run_resample,
                                          .accepts = accepts_resample};

static wk_box resample(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *sources = args->at[2].tensor;
  wk_tensor *weights = wk_unbox_tensor(args->at[3]);
  wk_geometry geo = input->geo;
  wk_dtype_set dtypes =
      WK_DTYPE_BIT(WK_FLOAT32) | WK_DTYPE_BIT(WK_FLOAT64) | WK_DTYPE_BIT(WK_INT64);
  int dim;
  if (!wk_dtype_check(geo.dtype, dtypes) || !wk_wrap_dim(args->at[1].integer, geo.rank, &dim) ||
      !wk_dtype_check(sources->geo.dtype, WK_DTYPE_BIT(WK_INT64)))
    return WK_INVALID;
  if (geo.rank == 0 || sources->geo.rank != 2 ||
      (weights && !wk_geometry_same_sizes(&weights->geo, &sources->geo)))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT,
                       "expected an input with dimensions, and sources and weights that are "
                       "matrices of one size, but the input is %s and the sources are %s",
                       wk_sizes_text(&geo).text, wk_sizes_text(&sources->geo).text);

  geo.sizes[dim] = sources->geo.sizes[0];
  wk_tensor *result = wk_tensor_empty(geo.dtype, geo.rank, geo.sizes);
  sources = wk_tensor_contiguous(sources);
  weights = wk_tensor_contiguous(wk_tensor_cast(weights, geo.dtype));
  if (!wk_launch(&resample_kernel, &dim, sizeof dim, 1,
                 WK_OPERANDS(result, input, sources, weights)))
    return WK_INVALID;
  return wk_box_tensor(result);
}

const wk_primitive wk_resample_primitives[] = {
    {"wick::resample(Tensor self, int dim, Tensor sources, Tensor? weights) -> Tensor", resample},
    {0},
};
