/* The kernels under torchvision's detection operators, for which no composition of others is
 * tolerable: suppression is sequential, and a box's size decides how often it is sampled. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "prims/image.h"

/* The axes are in the order of a box's coordinates. */
enum { X, Y, AXES };

typedef struct box {
  double low[AXES], high[AXES];
} box;

/* A row of torchvision's `rois`. */
typedef struct region {
  double image;
  box box;
} region;

static bool check_rows(const wk_tensor *rows, const char *name, int64_t length) {
  if (rows->geo.rank != 2 || rows->geo.sizes[1] != length)
    return wk_fail(WK_ERR_ARGUMENT, "the %s must have sizes [count, %" PRId64 "], not %s", name,
                   length, wk_sizes_text(&rows->geo).text);
  return wk_dtype_check(rows->geo.dtype, WK_SET_FLOATING);
}

static wk_tensor *as_doubles(wk_tensor *rows) {
  return wk_tensor_contiguous(wk_tensor_cast(rows, WK_FLOAT64));
}

/* A value that decides something is rounded as torchvision's would be. */
static double rounded(double value, bool is_double) { return is_double ? value : (float)value; }

typedef struct suppress_params {
  double threshold;
  int64_t is_double;
} suppress_params;

static double area(const box *b) { return (b->high[X] - b->low[X]) * (b->high[Y] - b->low[Y]); }

static double intersection_over_union(const box *a, const box *b) {
  double shared = 1;
  for (int axis = X; axis < AXES; axis++) {
    double low = a->low[axis] < b->low[axis] ? b->low[axis] : a->low[axis];
    double high = b->high[axis] < a->high[axis] ? b->high[axis] : a->high[axis];
    shared *= high > low ? high - low : 0;
  }
  return shared / (area(a) + area(b) - shared);
}

/* Operands: whether each box is kept; and the boxes, best first. */
static bool run_suppress(const wk_call *call, const wk_frame *frame) {
  const suppress_params *params = call->params;
  const box *boxes = frame->data[1];
  uint8_t *kept = frame->data[0];
  int64_t count = call->geo[0].sizes[0];
  memset(kept, 1, (size_t)count);
  for (int64_t best = 0; best < count; best++) {
    if (!kept[best]) continue;
    for (int64_t other = best + 1; other < count; other++) {
      if (!kept[other]) continue;
      double overlap = intersection_over_union(&boxes[best], &boxes[other]);
      kept[other] = !(rounded(overlap, params->is_double) > params->threshold);
    }
  }
  return true;
}

static const wk_kernel suppress_kernel = {.name = "suppress", .run = run_suppress};

static wk_box suppress(const wk_args *args) {
  wk_tensor *boxes = args->at[0].tensor;
  if (!check_rows(boxes, "boxes", sizeof(box) / sizeof(double))) return WK_INVALID;
  suppress_params params = {args->at[1].real, boxes->geo.dtype == WK_FLOAT64};
  wk_tensor *kept = wk_tensor_empty(WK_BOOL, 1, boxes->geo.sizes);
  boxes = as_doubles(boxes);
  return wk_launch(&suppress_kernel, &params, sizeof params, 1, WK_OPERANDS(kept, boxes))
             ? wk_box_tensor(kept)
             : WK_INVALID;
}

/* The first two are channels-last, and both float32 or both float64. */
enum { POOLED, IMAGE, REGIONS };
/* Keeps the work for one bin bounded, whatever an archive asks for. */
enum { MAX_SAMPLING_RATIO = 1 << 16 };

typedef struct align_params {
  double scale;
  int64_t sampling_ratio, aligned;
} align_params;

static int64_t size_along(const wk_geometry *image, int axis) { return image->sizes[3 - axis]; }
static int64_t stride_along(const wk_geometry *image, int axis) { return image->strides[3 - axis]; }

/* A bin is the mean of a grid of bilinear samples, so a pixel's weight in it is a product of two:
 * one for each axis. Only those from `first` up to `end` are set. */
typedef struct axis_weights {
  double *of;
  int64_t first, end;
} axis_weights;

static void add_sample(axis_weights *weights, double place, int64_t size, double share) {
  place = fmin(fmax(place, 0), (double)(size - 1));
  int64_t below = (int64_t)place, above = wk_min(below + 1, size - 1);
  if (weights->first == weights->end) weights->first = weights->end = below;
  while (weights->first > below) weights->of[--weights->first] = 0;
  while (weights->end <= above) weights->of[weights->end++] = 0;
  weights->of[below] += share * (1 - (place - (double)below));
  weights->of[above] += share * (place - (double)below);
}

static void weigh_bin(axis_weights *weights, const wk_call *call, const box *b, int axis,
                      int64_t bin) {
  const align_params *params = call->params;
  bool is_double = call->geo[IMAGE].dtype == WK_FLOAT64;
  int64_t size = size_along(&call->geo[IMAGE], axis);
  double shift = params->aligned ? 0.5 : 0;
  double low = rounded(b->low[axis] * params->scale - shift, is_double);
  double length =
      rounded(rounded(b->high[axis] * params->scale - shift, is_double) - low, is_double);
  if (!params->aligned && length < 1) length = 1;
  double width = rounded(length / (double)size_along(&call->geo[POOLED], axis), is_double);
  double samples = params->sampling_ratio > 0 ? (double)params->sampling_ratio : ceil(width);
  double step = width / samples, start = low + (double)bin * width + step / 2;

  /* Samples more than a pixel outside count as zero. Where the bin's width sets their number, they
   * are over half a pixel apart, which bounds how many lie inside. */
  double skipped = 0, count = samples;
  if (params->sampling_ratio <= 0) {
    skipped = fmax(floor((-1 - start) / step), 0);
    count = fmin(samples - skipped, 2 * ((double)size + 3));
  }
  weights->first = weights->end = 0;
  for (int64_t i = 0; (double)i < count; i++) {
    double place = start + (skipped + (double)i) * step;
    if (place >= -1 && place <= (double)size) add_sample(weights, place, size, 1 / samples);
  }
}

static void add_pixel(void *sums, const void *pixel, double weight, const wk_geometry *image) {
  int64_t channels = image->sizes[1];
  if (image->dtype == WK_FLOAT64)
    for (int64_t c = 0; c < channels; c++)
      ((double *)sums)[c] += weight * ((const double *)pixel)[c];
  else
    for (int64_t c = 0; c < channels; c++)
      ((float *)sums)[c] += (float)weight * ((const float *)pixel)[c];
}

static void sum_bin(void *sums, const char *pixels, const wk_geometry *image,
                    const axis_weights weights[AXES]) {
  int64_t element_size = wk_dtype_size(image->dtype);
  memset(sums, 0, (size_t)(image->sizes[1] * element_size));
  for (int64_t y = weights[Y].first; y < weights[Y].end; y++) {
    if (weights[Y].of[y] == 0) continue;
    for (int64_t x = weights[X].first; x < weights[X].end; x++) {
      if (weights[X].of[x] == 0) continue;
      int64_t offset = y * stride_along(image, Y) + x * stride_along(image, X);
      add_pixel(sums, pixels + offset * element_size, weights[Y].of[y] * weights[X].of[x], image);
    }
  }
}

typedef struct align_job {
  const wk_call *call;
  const wk_frame *frame;
} align_job;

static void align_region(void *context, int64_t index, int thread) {
  const align_job *job = context;
  const wk_geometry *pooled = &job->call->geo[POOLED], *image = &job->call->geo[IMAGE];
  const region *r = (const region *)job->frame->data[REGIONS] + index;
  int64_t element_size = wk_dtype_size(image->dtype);
  const char *pixels =
      (const char *)job->frame->data[IMAGE] + (int64_t)r->image * image->strides[0] * element_size;
  char *bins = (char *)job->frame->data[POOLED] + index * pooled->strides[0] * element_size;
  double *scratch = wk_frame_scratch(job->frame, thread);
  axis_weights weights[AXES] = {{scratch}, {scratch + size_along(image, X)}};
  for (int64_t y = 0; y < size_along(pooled, Y); y++) {
    weigh_bin(&weights[Y], job->call, &r->box, Y, y);
    for (int64_t x = 0; x < size_along(pooled, X); x++) {
      weigh_bin(&weights[X], job->call, &r->box, X, x);
      int64_t offset = y * stride_along(pooled, Y) + x * stride_along(pooled, X);
      sum_bin(bins + offset * element_size, pixels, image, weights);
    }
  }
}

static void prepare_align(const wk_call *call, wk_scratch_needs *needs) {
  const wk_geometry *image = &call->geo[IMAGE];
  needs->per_thread = (size_t)(size_along(image, X) + size_along(image, Y)) * sizeof(double);
}

static bool run_align(const wk_call *call, const wk_frame *frame) {
  const region *regions = frame->data[REGIONS];
  int64_t count = call->geo[REGIONS].sizes[0], images = call->geo[IMAGE].sizes[0];
  for (int64_t i = 0; i < count; i++)
    if (!(regions[i].image >= 0 && regions[i].image < (double)images))
      return wk_fail(WK_ERR_ARGUMENT, "a region is in image %g of a batch of %" PRId64,
                     regions[i].image, images);
  wk_parallel(frame->context->pool, count, align_region, &(align_job){call, frame});
  return true;
}

static const wk_kernel align_kernel = {
    .name = "roi_align", .prepare = prepare_align, .run = run_align};

/* (input, rois, spatial_scale, pooled_height, pooled_width, sampling_ratio, aligned) */
static wk_box roi_align(const wk_args *args) {
  wk_tensor *image = args->at[0].tensor, *regions = args->at[1].tensor;
  wk_dtype dtype = image->geo.dtype;
  align_params params = {args->at[2].real, args->at[5].integer, args->at[6].boolean};
  if (!check_rows(regions, "regions", sizeof(region) / sizeof(double))) return WK_INVALID;
  if (image->geo.rank != 4 || wk_tensor_numel(image) == 0 || dtype != regions->geo.dtype)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected a batch of %s images, not %s of sizes %s",
                       wk_dtype_name(regions->geo.dtype), wk_dtype_name(dtype),
                       wk_sizes_text(&image->geo).text);
  if (params.sampling_ratio > MAX_SAMPLING_RATIO)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a sampling ratio of %" PRId64 " is over the limit of %d",
                       params.sampling_ratio, MAX_SAMPLING_RATIO);

  int64_t bins[WK_SPATIAL] = {1, args->at[3].integer, args->at[4].integer};
  wk_dtype computed = wk_dtype_widened(dtype);
  wk_tensor *pooled = wk_image_empty(computed, regions->geo.sizes[0], image->geo.sizes[1], 2, bins);
  image = wk_tensor_channels_last(wk_tensor_cast(image, computed));
  regions = as_doubles(regions);
  if (!wk_launch(&align_kernel, &params, sizeof params, 1, WK_OPERANDS(pooled, image, regions)))
    return WK_INVALID;
  return wk_box_tensor(wk_tensor_contiguous(wk_tensor_cast(pooled, dtype)));
}

const wk_primitive wk_detection_primitives[] = {
    {"torchvision::roi_align", roi_align},
    {"wick::suppress(Tensor boxes, float threshold) -> Tensor", suppress},
    {0},
};
