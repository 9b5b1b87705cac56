/* Distributions whose parameters differ from element to element, and which spend a varying number
 * of draws on each. All arithmetic is in float64. */
#include <math.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "prims/generator.h"
#include "prims/special.h"

typedef enum distribution { POISSON, BINOMIAL, GAMMA } distribution;

/* Below this mean, counting events one by one is quicker than rejection. */
#define SMALL_MEAN 10.0
/* Above this, float64 cannot count. */
#define MAX_MEAN 0x1p63

static double log_factorial(double k) { return wk_log_gamma(k + 1); }

/* Hormann's transformed rejection with a squeeze, PTRS (1993). */
static double large_poisson(wk_generator *generator, double rate) {
  double b = 0.931 + 2.53 * sqrt(rate), a = 0.02483 * b - 0.059;
  double hat_area = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
  for (;;) {
    double u = wk_generator_unit(generator) - 0.5, v = wk_generator_unit(generator);
    double edge = 0.5 - fabs(u), k = floor((2 * a / edge + b) * u + rate + 0.43);
    if (edge >= 0.07 && v <= squeeze) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    if (log(v * hat_area / (a / (edge * edge) + b)) <= k * log(rate) - rate - log_factorial(k))
      return k;
  }
}

static double draw_poisson(wk_generator *generator, double rate) {
  if (rate >= SMALL_MEAN) return large_poisson(generator, rate);
  if (rate == 0) return 0;
  double events = 0, limit = exp(-rate);
  for (double product = 1; (product *= wk_generator_unit(generator)) > limit;) events++;
  return events;
}

/* The same author's BTRS, for a probability of at most a half. */
static double large_binomial(wk_generator *generator, double trials, double p) {
  double deviation = sqrt(trials * p * (1 - p)), mode = floor((trials + 1) * p);
  double b = 1.15 + 2.53 * deviation, a = 0.0248 * b + 0.01 * p - 0.0873;
  double hat_area = (2.83 + 5.1 / b) * deviation, squeeze = 0.92 - 4.2 / b;
  for (;;) {
    double u = wk_generator_unit(generator) - 0.5, v = wk_generator_unit(generator);
    double edge = 0.5 - fabs(u), k = floor((2 * a / edge + b) * u + trials * p + 0.5);
    if (k < 0 || k > trials) continue;
    if (edge >= 0.07 && v <= squeeze) return k;
    double log_ratio = log_factorial(mode) - log_factorial(k) + log_factorial(trials - mode) -
                       log_factorial(trials - k) + (k - mode) * log(p / (1 - p));
    if (log(v * hat_area / (a / (edge * edge) + b)) <= log_ratio) return k;
  }
}

static double draw_binomial(wk_generator *generator, double trials, double p) {
  if (trials <= 0 || p <= 0) return 0;
  if (!isfinite(trials) || isnan(p)) return NAN;
  if (p > 0.5) return trials - draw_binomial(generator, trials, 1 - p);
  if (trials * p >= SMALL_MEAN) return large_binomial(generator, trials, p);
  /* The waits between successes are geometric. */
  double successes = 0;
  for (double spent = 0; (spent += ceil(log(wk_generator_unit(generator)) / log1p(-p))) <= trials;)
    successes++;
  return successes;
}

/* Marsaglia and Tsang (2000). */
static double draw_gamma(wk_generator *generator, double shape) {
  if (shape == 0 || shape == INFINITY) return shape;
  if (!(shape > 0)) return NAN;
  double scale = 1;
  if (shape < 1) {
    scale = pow(1 - wk_generator_unit(generator), 1 / shape);
    shape++;
  }
  for (double d = shape - 1.0 / 3;;) {
    double x = wk_generator_normal(generator), root = 1 + x / sqrt(9 * d);
    if (root <= 0) continue;
    double v = root * root * root, u = 1 - wk_generator_unit(generator);
    if (u < 1 - 0.0331 * x * x * x * x || log(u) < x * x / 2 + d * (1 - v + log(v)))
      return scale * d * v;
  }
}

static bool run_sample(const wk_call *call, const wk_frame *frame) {
  distribution kind = *(const distribution *)call->params;
  wk_generator *generator = &frame->context->generator;
  double *samples = frame->data[0];
  const double *first = frame->data[1], *second = frame->data[2];
  for (int64_t i = 0, count = wk_geometry_numel(&call->geo[0]); i < count; i++) {
    if (kind == POISSON && !(first[i] >= 0 && first[i] <= MAX_MEAN))
      return wk_fail(WK_ERR_RUNTIME, "a Poisson rate must be from 0 to 2^63, not %g", first[i]);
    samples[i] = kind == POISSON    ? draw_poisson(generator, first[i])
                 : kind == BINOMIAL ? draw_binomial(generator, first[i], second[i])
                                    : draw_gamma(generator, first[i]);
  }
  return true;
}

static const wk_kernel sample_kernel = {"sample", WK_KERNEL_ORDERED, .run = run_sample};

static wk_tensor *as_doubles(wk_tensor *parameter, const wk_geometry *like) {
  if (!wk_dtype_check(parameter->geo.dtype, WK_SET_FLOATING)) return NULL;
  return wk_tensor_copy(wk_tensor_empty(WK_FLOAT64, like->rank, like->sizes), parameter);
}

static wk_box sample(const wk_args *args) {
  distribution kind = (distribution)args->tag;
  wk_geometry geo = args->at[0].tensor->geo;
  wk_tensor *first = as_doubles(args->at[0].tensor, &geo);
  wk_tensor *second = kind == BINOMIAL ? as_doubles(args->at[1].tensor, &geo) : NULL;
  wk_tensor *samples = wk_tensor_empty(WK_FLOAT64, geo.rank, geo.sizes);
  return wk_launch(&sample_kernel, &kind, sizeof kind, 1, WK_OPERANDS(samples, first, second))
             ? wk_box_tensor(wk_tensor_cast(samples, geo.dtype))
             : WK_INVALID;
}

const wk_primitive wk_sampling_primitives[] = {
    {"aten::binomial", sample, BINOMIAL},
    {"aten::poisson", sample, POISSON},
    {"wick::gamma(Tensor shape) -> Tensor", sample, GAMMA},
    {0},
};
