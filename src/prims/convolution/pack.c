/* Packs a convolution's weight. GEMM's routine does the transposing; what is left here is that a
 * panel's rows run over [taps, inputs], while PyTorch's weights usually have [inputs, taps]. */
#include <string.h>

#include "kernels/gemm.h"
#include "prims/convolution/algorithms.h"
#include "prims/image.h"

enum { BAND_FLOATS = 4096, FLOATS_PER_TASK = 1 << 15 };

typedef struct pack_job {
  const wk_gemm_routines *routines;
  wk_image filters; /* the weight, with the outputs as its batch */
  int64_t input_stride, group_outputs, group_panels;
  bool is_row_major;
  const float *source;
  float *packed;
} pack_job;

/* Transposes a band of consecutive elements of each filter, then puts its rows in their places. */
static void pack_row_major(const pack_job *job, float *panel, wk_matrix band) {
  _Alignas(WK_CACHE_LINE) float rows[BAND_FLOATS];
  int64_t width = job->routines->panel_width, inputs = job->filters.channels;
  int64_t taps = wk_volume(job->filters.size), depth = inputs * taps, input = 0, tap = 0;
  const float *source = band.data;
  band.row_stride = 1;
  for (int64_t start = 0; start < depth; start += band.rows) {
    band.data = source + start;
    band.rows = wk_min(BAND_FLOATS / width, depth - start);
    job->routines->pack_right(rows, width, &band);
    for (int64_t row = 0; row < band.rows; row++) {
      memcpy(panel + (tap * inputs + input) * width, rows + row * width,
             (size_t)width * sizeof(float));
      if (++tap < taps) continue;
      tap = 0;
      input++;
    }
  }
}

static void pack_by_taps(const pack_job *job, float *panel, wk_matrix slice) {
  const float *source = slice.data;
  int64_t width = job->routines->panel_width;
  slice.rows = job->filters.channels;
  slice.row_stride = job->input_stride;
  for (wk_pixel tap = {0}; tap.image == 0; wk_pixel_advance(&tap, &job->filters)) {
    slice.data = source + wk_pixel_offset(&tap, &job->filters);
    job->routines->pack_right(panel, width, &slice);
    panel += slice.rows * width;
  }
}

static int64_t panel_floats(const pack_job *job) {
  return job->filters.channels * wk_volume(job->filters.size) * job->routines->panel_width;
}

static void pack_panels(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pack_job *job = context;
  int64_t width = job->routines->panel_width;
  for (int64_t panel = begin; panel < end; panel++) {
    int64_t column = panel % job->group_panels * width;
    int64_t output = panel / job->group_panels * job->group_outputs + column;
    wk_matrix filters = {.data = job->source + output * job->filters.batch_stride,
                         .columns = wk_min(width, job->group_outputs - column),
                         .column_stride = job->filters.batch_stride};
    if (job->is_row_major && wk_volume(job->filters.size) > 1)
      pack_row_major(job, job->packed + panel * panel_floats(job), filters);
    else
      pack_by_taps(job, job->packed + panel * panel_floats(job), filters);
  }
}

static pack_job make_job(const wk_geometry *weight, int64_t groups) {
  pack_job job = {.routines = &wk_gemm_kernels()->f32,
                  .filters = wk_image_of(weight),
                  .input_stride = weight->strides[1],
                  .group_outputs = weight->sizes[0] / groups,
                  .is_row_major = wk_geometry_is_contiguous(weight)};
  job.group_panels = wk_ceil_div(job.group_outputs, job.routines->panel_width);
  return job;
}

size_t wk_convolution_packed_size(const wk_geometry *weight, int64_t groups) {
  pack_job job = make_job(weight, groups);
  return (size_t)(groups * job.group_panels * panel_floats(&job)) * sizeof(float);
}

void wk_convolution_pack(const wk_geometry *weight, int64_t groups, const float *source,
                         float *packed, wk_pool *pool) {
  pack_job job = make_job(weight, groups);
  job.source = source;
  job.packed = packed;
  wk_parallel_ranges(pool, groups * job.group_panels,
                     wk_ceil_div(FLOATS_PER_TASK, panel_floats(&job)), pack_panels, &job);
}
