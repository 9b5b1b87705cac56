/* Packs a convolution's weight. GEMM's routine does the transposing, in the order in which the
 * weight lies; what is left here is to put the rows in the order that the algorithm reads. */
#include <string.h>

#include "kernels/gemm.h"
#include "prims/convolution/algorithms.h"
#include "prims/image.h"

enum { BAND_FLOATS = 4096, FLOATS_PER_TASK = 1 << 15 };

typedef struct pack_job {
  const wk_gemm_routines *routines;
  wk_image filters; /* the weight, with the outputs as its batch */
  int64_t input_stride, group_outputs, group_panels;
  int64_t rows_per_input, rows_per_tap; /* in a panel */
  bool is_row_major;
  const float *source;
  float *packed;
} pack_job;

/* The rows of `source` run over all inputs, and within each over `taps` taps. */
static void pack_rows(const pack_job *job, float *panel, wk_matrix source, int64_t taps) {
  int64_t width = job->routines->panel_width;
  if (job->rows_per_input == taps && (taps == 1 || job->rows_per_tap == 1)) {
    job->routines->pack_right(panel, width, &source);
    return;
  }
  _Alignas(WK_CACHE_LINE) float rows[BAND_FLOATS];
  wk_matrix band = source;
  for (int64_t start = 0, input = 0, tap = 0; start < source.rows; start += band.rows) {
    band.data = (const float *)source.data + start * source.row_stride;
    band.rows = wk_min(BAND_FLOATS / width, source.rows - start);
    job->routines->pack_right(rows, width, &band);
    for (int64_t row = 0; row < band.rows; row++) {
      memcpy(panel + (input * job->rows_per_input + tap * job->rows_per_tap) * width,
             rows + row * width, (size_t)width * sizeof(float));
      if (++tap < taps) continue;
      tap = 0;
      input++;
    }
  }
}

/* `source` has the panel's first filter and its columns. */
static void pack_panel(const pack_job *job, float *panel, wk_matrix source) {
  int64_t taps = job->is_row_major ? wk_volume(job->filters.size) : 1;
  const float *filter = source.data;
  source.rows = job->filters.channels * taps;
  source.row_stride = job->is_row_major ? 1 : job->input_stride;
  for (wk_pixel tap = {0}; tap.image == 0; wk_pixel_advance(&tap, &job->filters)) {
    source.data = filter + wk_pixel_offset(&tap, &job->filters);
    pack_rows(job, panel, source, taps);
    if (job->is_row_major) return;
    panel += job->rows_per_tap * job->routines->panel_width;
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
    pack_panel(job, job->packed + panel * panel_floats(job), filters);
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

void wk_convolution_pack(const wk_geometry *weight, int64_t groups, wk_row_order order,
                         const float *source, float *packed, wk_pool *pool) {
  pack_job job = make_job(weight, groups);
  job.rows_per_input = order == WK_TAPS_INNERMOST ? wk_volume(job.filters.size) : 1;
  job.rows_per_tap = order == WK_TAPS_INNERMOST ? 1 : job.filters.channels;
  job.source = source;
  job.packed = packed;
  wk_parallel_ranges(pool, groups * job.group_panels,
                     wk_ceil_div(FLOATS_PER_TASK, panel_floats(&job)), pack_panels, &job);
}
