#include "opinfo/samples.h"

#include <math.h>

#include "base/error.h"
#include "opinfo/values.h"
#include "tensor/number.h"

/* In [0, 1), by SplitMix64, which leaves the generator of the random operators alone. */
static double uniform(wk_samples *samples) {
  uint64_t z = samples->random_state += UINT64_C(0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
  return (double)((z ^ z >> 31) >> 11) * 0x1p-53;
}

static double draw(wk_samples *samples, wk_opinfo_range range) {
  return range.low + uniform(samples) * (range.high - range.low);
}

static wk_box random_number(wk_samples *samples, wk_dtype dtype, wk_opinfo_range range) {
  if (dtype == WK_BOOL) return wk_box_bool(range.low > 0 || uniform(samples) < 0.5);
  if (wk_dtype_is_exact(dtype)) {
    double low = ceil(dtype == WK_UINT8 ? fmax(range.low, 0) : range.low);
    return wk_box_float(floor(draw(samples, (wk_opinfo_range){low, fmax(ceil(range.high), low)})));
  }
  double real = draw(samples, range);
  return wk_dtype_is_complex(dtype) ? wk_box_complex(real, draw(samples, range))
                                    : wk_box_float(real);
}

wk_tensor *wk_samples_tensor(wk_samples *samples, wk_dtype dtype, wk_opinfo_range range, int rank,
                             const int64_t *sizes) {
  if (range.low == 0 && range.high == 0) range = samples->info->domain;
  wk_tensor *tensor = wk_tensor_empty(dtype, rank, sizes);
  for (int64_t i = 0, count = wk_tensor_numel(tensor); i < count; i++)
    wk_element_store(dtype, wk_element_at(tensor, i), random_number(samples, dtype, range));
  return tensor;
}

void wk_sample_call_push(wk_sample_call *call, const char *name, wk_box value) {
  if (call->count == WK_MAX_PARAMETERS) {
    wk_fail(WK_ERR_ARGUMENT, "a sample has more than %d arguments", WK_MAX_PARAMETERS);
    return;
  }
  call->names[call->count] = name;
  call->args[call->count++] = value;
}

void wk_samples_add(wk_samples *samples, const wk_sample_call *call) {
  const wk_schema *schema = samples->schema;
  const char *names[WK_MAX_PARAMETERS];
  /* As in a boxed call, even a keyword-only argument may be given by its position. */
  for (int i = 0; i < call->count; i++) {
    if (!wk_box_ok(call->args[i])) wk_fail(WK_ERR_ARGUMENT, "argument %d of a sample is NULL", i);
    bool by_position = !call->names[i] && i < schema->parameter_count;
    names[i] = by_position ? schema->parameters[i].name : call->names[i];
  }
  wk_box bound[WK_MAX_PARAMETERS];
  if (wk_failed() || !wk_schema_bind(schema, call->args, names, call->count, bound)) return;
  wk_sample sample = {wk_box_list(bound, schema->parameter_count), call->error, call->dtype_bound};
  if (wk_box_ok(sample.args)) (void)WK_PUSH(&samples->made, sample);
}

/* ---- The sampler that generators are given ---- */

static wk_tensor *sampler_random(wk_sampler *self, wk_dtype dtype, wk_opinfo_range range, int rank,
                                 const int64_t *sizes) {
  return wk_samples_tensor((wk_samples *)self, dtype, range, rank, sizes);
}

static void sampler_add_error(wk_sampler *self, const char *words, const wk_box *args, int count) {
  wk_sample_call call = {.error = words ? wk_unbox_string(wk_box_text(words), NULL) : NULL};
  for (int i = 0; i < count; i++) wk_sample_call_push(&call, NULL, args[i]);
  wk_samples_add((wk_samples *)self, &call);
}

static void sampler_add(wk_sampler *self, const wk_box *args, int count) {
  sampler_add_error(self, NULL, args, count);
}

static void add_calls(wk_samples *samples, const char *text, bool fail) {
  while (text && *text) {
    wk_sample_call call = {0};
    text = wk_sample_call_read(samples, text, &call);
    if (fail != (call.error != NULL))
      wk_fail(WK_ERR_ARGUMENT, "each call of `errors`, and no other, must end with `-> WORDS`");
    wk_samples_add(samples, &call);
  }
}

bool wk_samples_make(wk_samples *samples, const wk_opinfo_entry *entry, const wk_schema *schema,
                     wk_dtype dtype, uint64_t seed) {
  const wk_opinfo *info = &entry->info;
  *samples =
      (wk_samples){{dtype, sampler_random, sampler_add, sampler_add_error}, info, schema, seed};
  wk_samples_add_kind(samples, entry->sampled_as);
  add_calls(samples, info->calls, false);
  add_calls(samples, info->errors, true);
  if (info->generate && !wk_failed()) info->generate(&samples->sampler);
  if (samples->made.count == 0) wk_fail(WK_ERR_ARGUMENT, "it has no samples");
  return !wk_failed();
}
