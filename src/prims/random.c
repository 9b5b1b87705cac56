/* The distributions from which most other random operators are made. Each spends the generator's
 * bits as PyTorch does on a CPU, so equal seeds give equal numbers. Their kernels fill a dense
 * output in the order of its memory, on one thread. */
#include <math.h>

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "prims/generator.h"
#include "tensor/number.h"

/* The output as real numbers, of which a complex element holds two. */
typedef struct samples {
  wk_generator *generator;
  wk_dtype dtype;
  int64_t count;
  char *data;
} samples;

static samples samples_of(const wk_call *call, const wk_frame *frame) {
  wk_dtype dtype = call->geo[0].dtype;
  int64_t count = wk_geometry_numel(&call->geo[0]) * (wk_dtype_is_complex(dtype) ? 2 : 1);
  return (samples){&frame->context->generator, wk_dtypes[dtype].real, count, frame->data[0]};
}

static void put(const samples *s, int64_t at, wk_box number) {
  wk_element_store(s->dtype, s->data + at * wk_dtype_size(s->dtype), number);
}

/* In [0, 1), with the precision of float64 or else of float32. */
static double draw_unit(wk_generator *generator, wk_dtype dtype) {
  if (dtype == WK_FLOAT64) return wk_generator_unit(generator);
  return (double)(wk_generator_next32(generator) & ((1u << 24) - 1)) * 0x1p-24;
}

static double rounded(double value, wk_dtype dtype) {
  double element;
  wk_element_store(dtype, &element, wk_box_float(value));
  return wk_element_load(dtype, &element).real;
}

typedef struct spread {
  double base, scale;
} spread;

static bool run_uniform(const wk_call *call, const wk_frame *frame) {
  const spread *range = call->params;
  samples s = samples_of(call, frame);
  double excluded = rounded(range->base + range->scale, s.dtype);
  for (int64_t i = 0; i < s.count; i++) {
    double value = range->base + range->scale * draw_unit(s.generator, s.dtype);
    put(&s, i, wk_box_float(rounded(value, s.dtype) == excluded ? range->base : value));
  }
  return true;
}

enum { NORMAL_BATCH = 16 };

/* The Box-Muller transform, on two halves of a batch of uniform numbers. */
static void draw_normal_batch(const samples *s, int64_t first, spread shape) {
  enum { HALF = NORMAL_BATCH / 2 };
  double units[NORMAL_BATCH];
  for (int i = 0; i < NORMAL_BATCH; i++) units[i] = draw_unit(s->generator, s->dtype);
  for (int i = 0; i < HALF; i++) {
    double radius = shape.scale * sqrt(-2 * log(1 - units[i])), angle = 2 * M_PI * units[HALF + i];
    put(s, first + i, wk_box_float(shape.base + radius * cos(angle)));
    put(s, first + HALF + i, wk_box_float(shape.base + radius * sin(angle)));
  }
}

static bool run_normal(const wk_call *call, const wk_frame *frame) {
  spread shape = *(const spread *)call->params;
  samples s = samples_of(call, frame);
  if (s.count < NORMAL_BATCH) {
    for (int64_t i = 0; i < s.count; i++)
      put(&s, i, wk_box_float(shape.base + shape.scale * wk_generator_normal(s.generator)));
    return true;
  }
  int64_t rest = s.count % NORMAL_BATCH;
  for (int64_t i = 0; i < s.count - rest; i += NORMAL_BATCH) draw_normal_batch(&s, i, shape);
  /* PyTorch draws for the rest, discards that, and draws a whole last batch again. */
  for (int64_t i = 0; i < rest; i++) draw_unit(s.generator, s.dtype);
  if (rest > 0) draw_normal_batch(&s, s.count - NORMAL_BATCH, shape);
  return true;
}

/* Below `count`, where 0 stands for 2^64. Only large ranges are worth 64 bits. */
static uint64_t draw_below(wk_generator *generator, uint64_t count) {
  if (count == 0) return wk_generator_next64(generator);
  return (count >> 28 ? wk_generator_next64(generator) : wk_generator_next32(generator)) % count;
}

typedef struct integer_range {
  uint64_t lowest, count;
} integer_range;

static bool run_integers(const wk_call *call, const wk_frame *frame) {
  const integer_range *range = call->params;
  samples s = samples_of(call, frame);
  for (int64_t i = 0; i < s.count; i++)
    put(&s, i, wk_box_int((int64_t)(range->lowest + draw_below(s.generator, range->count))));
  return true;
}

static bool run_permutation(const wk_call *call, const wk_frame *frame) {
  int64_t *values = frame->data[0], count = call->geo[0].sizes[0];
  for (int64_t i = 0; i < count; i++) values[i] = i;
  for (int64_t i = 0; i < count - 1; i++) {
    int64_t other = i + (int64_t)draw_below(&frame->context->generator, (uint64_t)(count - i));
    int64_t moved = values[i];
    values[i] = values[other];
    values[other] = moved;
  }
  return true;
}

static bool run_seed(const wk_call *call, const wk_frame *frame) {
  wk_generator_seed(&frame->context->generator, *(const uint64_t *)call->params);
  return true;
}

static const wk_kernel uniform_kernel = {"uniform", WK_KERNEL_ORDERED, .run = run_uniform};
static const wk_kernel normal_kernel = {"normal", WK_KERNEL_ORDERED, .run = run_normal};
static const wk_kernel integers_kernel = {"random_integers", WK_KERNEL_ORDERED,
                                          .run = run_integers};
static const wk_kernel permutation_kernel = {"randperm", WK_KERNEL_ORDERED, .run = run_permutation};
static const wk_kernel seed_kernel = {"manual_seed", WK_KERNEL_ORDERED, .run = run_seed};

static wk_box draw_into(wk_tensor *self, const wk_kernel *kernel, const void *params,
                        size_t bytes) {
  if (!self) return WK_INVALID;
  wk_tensor *dense =
      wk_geometry_is_dense(&self->geo) ? self : wk_tensor_empty_like(self, self->geo.dtype);
  if (!wk_launch(kernel, params, bytes, 1, WK_OPERANDS(dense))) return WK_INVALID;
  return wk_box_tensor(wk_tensor_copy(self, dense));
}

/* The tag of an operator that leaves its first argument alone. */
enum { FUNCTIONAL = 1 };

static wk_tensor *target_of(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  return args->tag == FUNCTIONAL ? wk_tensor_empty_like(self, self->geo.dtype) : self;
}

/* (self, from, to, generator) */
static wk_box uniform(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  spread range = {args->at[1].real, args->at[2].real - args->at[1].real};
  if (!wk_dtype_check(self->geo.dtype, WK_SET_FLOATING | WK_SET_COMPLEX)) return WK_INVALID;
  if (!(range.scale >= 0) || isinf(rounded(range.scale, wk_dtypes[self->geo.dtype].real)))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "[%g, %g) is not a range that %s can span", range.base,
                       args->at[2].real, wk_dtype_name(self->geo.dtype));
  return draw_into(target_of(args), &uniform_kernel, &range, sizeof range);
}

/* (self, mean, std, generator) */
static wk_box normal(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  spread shape = {args->at[1].real, args->at[2].real};
  if (!wk_dtype_check(self->geo.dtype, WK_SET_FLOATING | WK_SET_COMPLEX)) return WK_INVALID;
  if (!(shape.scale >= 0))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "std must be at least 0, not %g", shape.scale);
  if (wk_dtype_is_complex(self->geo.dtype)) shape.scale *= M_SQRT1_2;
  return draw_into(target_of(args), &normal_kernel, &shape, sizeof shape);
}

/* Every integer from 0 to this is a value of the dtype. */
static int64_t last_consecutive_integer(wk_dtype dtype) {
  switch (dtype) {
    case WK_BOOL: return 1;
    case WK_UINT8: return UINT8_MAX;
    case WK_BFLOAT16: return 1 << 8;
    case WK_FLOAT16: return 1 << 11;
    case WK_FLOAT32: return 1 << 24;
    case WK_FLOAT64: return INT64_C(1) << 53;
    default: return INT64_MAX >> (64 - 8 * wk_dtype_size(dtype));
  }
}

static bool holds(wk_dtype dtype, int64_t value) {
  if (wk_dtype_is_floating(dtype)) return isfinite(rounded((double)value, dtype));
  int64_t highest = last_consecutive_integer(dtype);
  return value <= highest && value >= (dtype == WK_BOOL || dtype == WK_UINT8 ? 0 : -highest - 1);
}

/* (self, from, to, generator), where `to` may be None */
static wk_box integers(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  wk_dtype dtype = self->geo.dtype;
  if (!wk_dtype_check(dtype, WK_SET_REAL)) return WK_INVALID;
  int64_t lowest = args->at[1].integer, highest = last_consecutive_integer(dtype);
  if (!wk_box_is_none(args->at[2])) {
    if (args->at[2].integer <= lowest)
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the range [%lld, %lld) is empty", (long long)lowest,
                         (long long)args->at[2].integer);
    highest = args->at[2].integer - 1;
  }
  if (lowest > highest || !holds(dtype, lowest) || !holds(dtype, highest))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "%s cannot hold the integers from %lld to %lld",
                       wk_dtype_name(dtype), (long long)lowest, (long long)highest);
  integer_range range = {(uint64_t)lowest, (uint64_t)highest - (uint64_t)lowest + 1};
  return draw_into(target_of(args), &integers_kernel, &range, sizeof range);
}

/* (n, dtype, ...) */
static wk_box permutation(const wk_args *args) {
  int64_t count = args->at[0].integer;
  wk_dtype dtype = WK_INT64;
  if (!wk_unbox_dtype(args->at[1], &dtype)) return WK_INVALID;
  if (!wk_dtype_check(dtype, WK_SET_INTEGER | WK_SET_FLOATING)) return WK_INVALID;
  if (count > 0 && count - 1 > last_consecutive_integer(dtype))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "%s cannot hold every integer below %lld",
                       wk_dtype_name(dtype), (long long)count);
  wk_tensor *order = wk_tensor_empty(WK_INT64, WK_SHAPE(count));
  if (!wk_launch(&permutation_kernel, NULL, 0, 1, WK_OPERANDS(order))) return WK_INVALID;
  return wk_box_tensor(wk_tensor_cast(order, dtype));
}

static wk_box manual_seed(const wk_args *args) {
  uint64_t seed = (uint64_t)args->at[0].integer;
  return wk_launch(&seed_kernel, &seed, sizeof seed, 0, NULL, 0) ? WK_NONE : WK_INVALID;
}

const wk_primitive wk_random_primitives[] = {
    {"aten::manual_seed", manual_seed},
    {"aten::normal_functional", normal, FUNCTIONAL},
    {"aten::random.from", integers, FUNCTIONAL},
    {"aten::uniform", uniform, FUNCTIONAL},
    {"aten::normal_", normal},
    {"aten::random_.from", integers},
    {"aten::randperm", permutation},
    {"aten::uniform_", uniform},
    {0},
};
