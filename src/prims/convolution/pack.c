/* Packs a convolution's weight. GEMM's routine does the transposing, in the order in which the
 * weight lies; what is left here is to put the rows in the order that the algorithms read. A
 * flag follows the panels: whether all their values are finite. */
#include <stdatomic.h>
#include <string.h>

#include "kernels/gemm.h"
#include "kernels/sparse.h"
#include "prims/convolution/algorithms.h"
#include "prims/image.h"

enum { BAND_FLOATS = 4096, FLOATS_PER_TASK = 1 << 15 };

typedef struct pack_job {
  const wk_gemm_routines *routines;
  wk_image filters; /* the weight, with the outputs as its batch */
  int64_t input_stride, groups, group_outputs, group_panels;
  int64_t rows_per_input, rows_per_tap; /* in a panel */
  bool is_row_major;
  const float *source;
  float *packed;
  atomic_bool is_finite;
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
  pack_job *job = context;
  int64_t width = job->routines->panel_width;
  for (int64_t panel = begin; panel < end; panel++) {
    int64_t column = panel % job->group_panels * width;
    int64_t output = panel / job->group_panels * job->group_outputs + column;
    wk_matrix filters = {.data = job->source + output * job->filters.batch_stride,
                         .columns = wk_min(width, job->group_outputs - column),
                         .column_stride = job->filters.batch_stride};
    float *target = job->packed + panel * panel_floats(job);
    pack_panel(job, target, filters);
    if (!wk_sparse_kernels()->are_finite(target, panel_floats(job))) job->is_finite = false;
  }
}

static void begin_job(pack_job *job, const wk_call *call, int operand) {
  const wk_geometry *weight = &call->geo[operand];
  const wk_convolution_params *params = call->params;
  params += (operand - WK_PRODUCT_WEIGHT) / WK_STAGE_OPERANDS;
  job->routines = &wk_gemm_kernels()->f32;
  job->filters = wk_image_of(weight);
  job->input_stride = weight->strides[1];
  bool is_depthwise = weight->sizes[0] == params->groups && weight->sizes[1] == 1;
  job->groups = is_depthwise ? 1 : params->groups;
  job->group_outputs = weight->sizes[0] / job->groups;
  job->group_panels = wk_ceil_div(job->group_outputs, job->routines->panel_width);
  bool taps_innermost = wk_winograd_may_suit(weight, params);
  job->rows_per_input = taps_innermost ? wk_volume(job->filters.size) : 1;
  job->rows_per_tap = taps_innermost ? 1 : job->filters.channels;
  job->is_row_major = wk_geometry_is_contiguous(weight);
}

static size_t panel_bytes(const pack_job *job) {
  return (size_t)(job->groups * job->group_panels * panel_floats(job)) * sizeof(float);
}

size_t wk_convolution_packed_size(const wk_call *call, int operand, uint64_t *format) {
  if (operand % WK_STAGE_OPERANDS != WK_PRODUCT_WEIGHT) return 0;
  pack_job job = {0};
  begin_job(&job, call, operand);
  *format = (uint64_t)job.groups << 32 | (uint64_t)job.rows_per_input << 16 |
            (uint64_t)job.routines->panel_width;
  return panel_bytes(&job) + sizeof(bool);
}

void wk_convolution_pack(const wk_call *call, int operand, const void *source, void *packed,
                         wk_pool *pool) {
  pack_job job = {.source = source, .packed = packed, .is_finite = true};
  begin_job(&job, call, operand);
  wk_parallel_ranges(pool, job.groups * job.group_panels,
                     wk_ceil_div(FLOATS_PER_TASK, panel_floats(&job)), pack_panels, &job);
  ((bool *)packed)[panel_bytes(&job)] = job.is_finite;
}

bool wk_convolution_weight_is_finite(const float *packed, size_t packed_size) {
  return ((const bool *)packed)[packed_size - 1];
}
