/* RMS norm, which most models spell out: x * rsqrt(mean(x * x, -1) + epsilon) * weight. */
#include "base/error.h"
#include "plan/expression.h"
#include "plan/rewrites.h"
#include "prims/normalize.h"
#include "prims/reduce.h"

/* Whether each element of `factor` is rsqrt(epsilon + the mean square of that row of `data`). */
static bool is_inverse_rms(wk_view factor, wk_view data, double *epsilon) {
  if (!wk_view_is(&factor, "rsqrt(x)", &factor, NULL) ||
      !wk_view_is(&factor, "add(x, a)", &factor, epsilon))
    return false;
  const wk_record *mean = wk_view_maker(&factor, &wk_reduce_kernel);
  if (!mean) return false;
  const wk_reduce_params *params = mean->call.params;
  wk_view squared = wk_record_view(mean, WK_REDUCE_INPUT, factor.time);
  wk_geometry by_row = mean->geo[WK_REDUCE_OUTPUT];
  int last = by_row.rank - 1;
  if (last < 0 || params->op != WK_REDUCE_MEAN || params->dims != 1u << last) return false;
  by_row.sizes[last] = squared.window.sizes[last];
  by_row.strides[last] = 0;

  wk_view_skip_copies(&data);
  return wk_geometry_equal(&by_row, &factor.window) &&
         wk_view_is(&squared, "mul(x, x)", &squared, NULL) && squared.buffer == data.buffer &&
         wk_geometry_equal(&squared.window, &data.window);
}

/* `product` is a multiplication, and `data` the operand that is taken to be normalized. */
static bool draft_norm(wk_draft *draft, wk_row_norm_params *params, const wk_trace *trace,
                       const wk_record *product, int data) {
  double epsilon = 0;
  wk_view input = wk_record_view(product, data, product->time);
  if (input.window.dtype != WK_FLOAT32 || input.buffer == wk_record_buffer(product, 0) ||
      !is_inverse_rms(wk_record_view(product, 3 - data, product->time), input, &epsilon))
    return false;
  *params = (wk_row_norm_params){.epsilon = (float)epsilon};
  wk_draft_begin(draft, trace, &wk_row_norm_kernel, 1, params, sizeof *params);
  wk_draft_set(draft, WK_NORM_OUTPUT, wk_record_buffer(product, 0), &product->geo[0]);
  wk_draft_set(draft, WK_NORM_INPUT, input.buffer, &input.window);
  wk_draft_set(draft, WK_NORM_BIAS, NULL, NULL);
  return true;
}

/* The same, where `data` is the result of a norm with no weight and the other operand is one. */
static bool draft_weighted(wk_draft *draft, const wk_record *product, int data) {
  wk_view normed = wk_record_view(product, data, product->time);
  const wk_record *norm = wk_view_maker(&normed, &wk_row_norm_kernel);
  const wk_geometry *factor = &product->geo[3 - data];
  if (!norm || !wk_buffer_sole_read(normed.buffer) || wk_record_buffer(norm, WK_NORM_WEIGHT) ||
      wk_record_buffer(norm, WK_NORM_BIAS) || !wk_geometry_equal(&norm->geo[0], &normed.window))
    return false;
  int last = factor->rank - 1;
  for (int d = 0; d <= last; d++)
    if (factor->sizes[d] > 1 && factor->strides[d] != (d == last)) return false;
  wk_buffer *weight = wk_record_buffer(product, 3 - data);
  wk_draft_copy(draft, norm);
  wk_draft_set(draft, WK_NORM_OUTPUT, wk_record_buffer(product, 0), &product->geo[0]);
  wk_draft_set(draft, WK_NORM_WEIGHT, weight,
               &(wk_geometry){factor->dtype, 1, factor->offset, {factor->sizes[last]}, {1}});
  return weight != wk_record_buffer(product, 0);
}

bool wk_trace_fuse_norms(wk_trace *trace) {
  wk_draft draft;
  wk_row_norm_params params;
  wk_match match;
  for (int time = 0; time < trace->records.count && !wk_failed(); time++) {
    wk_record *record = trace->records.at[time];
    if (!wk_record_runs(record) || record->call.count != 3 ||
        !wk_record_matches(record, "mul(x, y)", &match))
      continue;
    for (int data = 1; data <= 2; data++) {
      bool found =
          draft_norm(&draft, &params, trace, record, data) || draft_weighted(&draft, record, data);
      if (!found || !wk_draft_is_accepted(&draft)) continue;
      wk_record_rewrite(trace, record, &draft);
      break;
    }
  }
  return !wk_failed();
}
