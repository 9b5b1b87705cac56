/* The discrete Fourier transform along one dimension, for lengths whose prime factors are small.
 * ops/fourier.py reduces other lengths to these, and makes the table of roots, which plans fold.
 *
 * It is Stockham's mixed-radix algorithm, which needs no reordering pass. Each lane of a vector
 * holds another line, so every radix is vectorised alike. A real line of even length is transformed
 * as a complex one of half the length. */
#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "tensor/walk.h"

enum { OUTPUT, INPUT, ROOTS };
enum { MAX_RADIX = 61, VECTOR_BYTES = 16, POINTS_PER_TASK = 4096 };

#define UNROLL _Pragma("GCC unroll 5")

typedef struct fourier_params {
  double scale;
  int dim, inverse;
} fourier_params;

/* Steps count real numbers, so a complex element is 2. */
typedef struct fourier_state {
  wk_walk lines;
  int64_t points, bins; /* the length of the complex transform, and of the output */
  int64_t input_step, output_step, root_step;
  int64_t input_part; /* from a point's real part to its imaginary part */
  int lanes;
  bool real, doubles;
} fourier_state;

typedef struct fourier_job {
  const fourier_state *state;
  const fourier_params *params;
  const wk_frame *frame;
  const void *roots;
} fourier_job;

/* Lines that are transformed together. */
typedef struct bundle {
  int count;
  const void *inputs[VECTOR_BYTES / sizeof(float)];
  void *outputs[VECTOR_BYTES / sizeof(float)];
} bundle;

/* A factor of `length` that has a butterfly, or 0. */
static int next_radix(int64_t length) {
  if (length % 2 == 0) return length % 4 == 0 ? 4 : 2;
  for (int radix = 3; radix <= MAX_RADIX; radix += 2)
    if (length % radix == 0) return radix;
  return 0;
}

static bool is_smooth(int64_t length) {
  while (length > 1 && next_radix(length)) length /= next_radix(length);
  return length == 1;
}

#define T float
#define NAME(stem) stem##_f32
#include "prims/fourier_passes.inc"

#define T double
#define NAME(stem) stem##_f64
#include "prims/fourier_passes.inc"

static void transform_bundles(void *context, int64_t begin, int64_t end, int thread) {
  const fourier_job *job = context;
  const fourier_state *state = job->state;
  wk_cursor cursor;
  wk_cursor_seek(&cursor, &state->lines, begin * state->lanes);
  for (int64_t at = begin; at < end; at++) {
    bundle lines = {.count = (int)wk_min(state->lanes, state->lines.numel - at * state->lanes)};
    for (int i = 0; i < lines.count; i++, wk_cursor_advance(&cursor, &state->lines, 1)) {
      lines.inputs[i] = (const char *)job->frame->data[INPUT] + cursor.offset[INPUT];
      lines.outputs[i] = (char *)job->frame->data[OUTPUT] + cursor.offset[OUTPUT];
    }
    (state->doubles ? transform_f64 : transform_f32)(job, &lines,
                                                     wk_frame_scratch(job->frame, thread));
  }
}

static void prepare_fourier(const wk_call *call, wk_scratch_needs *needs) {
  fourier_state *state = call->state;
  const wk_geometry *output = &call->geo[OUTPUT], *input = &call->geo[INPUT];
  int dim = ((const fourier_params *)call->params)->dim;
  wk_walk_init(&state->lines, call->geo, 2, 1u << dim, WK_WALK_MEMORY_ORDER);
  state->real = !wk_dtype_is_complex(input->dtype);
  state->doubles = output->dtype == WK_COMPLEX128;
  state->lanes = VECTOR_BYTES / wk_dtype_size(wk_dtypes[output->dtype].real);
  state->points = state->real ? input->sizes[dim] / 2 : input->sizes[dim];
  state->bins = output->sizes[dim];
  state->input_step = state->points > 1 ? 2 * input->strides[dim] : 0;
  state->input_part = state->real ? input->strides[dim] : 1;
  state->output_step = 2 * output->strides[dim];
  state->root_step = state->real ? 4 : 2;
  needs->per_thread = 2 * (size_t)state->bins * sizeof(point_f32);
}

static bool run_fourier(const wk_call *call, const wk_frame *frame) {
  const fourier_state *state = call->state;
  fourier_job job = {state, call->params, frame, frame->data[ROOTS]};
  wk_parallel_ranges(frame->context->pool, wk_ceil_div(state->lines.numel, state->lanes),
                     wk_ceil_div(POINTS_PER_TASK, state->points * state->lanes), transform_bundles,
                     &job);
  return true;
}

static bool accepts_fourier(const wk_call *call) {
  return wk_geometry_is_contiguous(&call->geo[ROOTS]);
}

static const wk_kernel fourier_kernel = {
    .name = "fft",
    .state_size = sizeof(fourier_state),
    .prepare = prepare_fourier,
    .run = run_fourier,
    .accepts = accepts_fourier,
};

static wk_box fft_takes_length(const wk_args *args) {
  return wk_box_bool(is_smooth(args->at[0].integer));
}

/* `roots` holds exp(-2 pi i k / n) for k < n. A real input gives the first n / 2 + 1 bins. */
static wk_box fft(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *roots = args->at[1].tensor;
  wk_geometry geo = input->geo;
  fourier_params params = {.inverse = args->at[3].boolean, .scale = args->at[4].real};
  if (!wk_dtype_check(roots->geo.dtype, WK_SET_COMPLEX) ||
      !wk_wrap_dim(args->at[2].integer, geo.rank, &params.dim))
    return WK_INVALID;
  int64_t length = geo.rank > 0 ? geo.sizes[params.dim] : 0;
  bool real = geo.dtype == wk_dtypes[roots->geo.dtype].real;
  if (!is_smooth(length) || wk_tensor_numel(roots) != length ||
      (real ? length % 2 != 0 || params.inverse : geo.dtype != roots->geo.dtype))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot transform %s of length %lld with %s roots %s",
                       wk_dtype_name(geo.dtype), (long long)length, wk_dtype_name(roots->geo.dtype),
                       wk_sizes_text(&roots->geo).text);
  if (real) geo.sizes[params.dim] = length / 2 + 1;
  wk_tensor *output = wk_tensor_empty(roots->geo.dtype, geo.rank, geo.sizes);
  roots = wk_tensor_contiguous(roots);
  return wk_launch(&fourier_kernel, &params, sizeof params, 1, WK_OPERANDS(output, input, roots))
             ? wk_box_tensor(output)
             : WK_INVALID;
}

const wk_primitive wk_fourier_primitives[] = {
    {"wick::fft(Tensor self, Tensor roots, int dim, bool inverse, float scale) -> Tensor", fft},
    {"wick::fft_takes_length(int length) -> bool", fft_takes_length},
    {0},
};
