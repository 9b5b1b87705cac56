/* The part of attention.c for single queries, with the keys across the lanes. */
#pragma once

#include "kernels/attention_spans.h"

static WK_INLINE void add_dot_terms(wk_vf32 *sums, const float *query, const float *const *keys,
                                    int64_t at, int64_t count) {
  wk_vf32 part = wk_vload_upto(query + at, count);
  WK_UNROLL
  for (int i = 0; i < WK_LANES; i++)
    sums[i] = wk_vfma(part, wk_vload_upto(keys[i] + at, count), sums[i]);
}

/* The scores of as many of `count` keys as fit a vector. Further lanes repeat the last. */
static WK_INLINE wk_vf32 dot_keys(const wk_attention_head *h, const float *query, span_rows rows,
                                  int64_t first, int64_t count) {
  const float *keys[WK_LANES];
  wk_vf32 sums[WK_LANES];
  WK_UNROLL
  for (int i = 0; i < WK_LANES; i++) {
    keys[i] = rows.data + (first + wk_min(i, count - 1)) * rows.stride;
    sums[i] = wk_vzero();
  }
  int64_t c = 0;
  for (; c + WK_LANES <= h->size; c += WK_LANES) add_dot_terms(sums, query, keys, c, WK_LANES);
  if (c < h->size) add_dot_terms(sums, query, keys, c, h->size - c);
  wk_vtranspose(sums);
  WK_UNROLL
  for (int half = WK_LANES / 2; half > 0; half /= 2) {
    WK_UNROLL
    for (int i = 0; i < half; i++) sums[i] += sums[i + half];
  }
  return sums[0] * h->scale;
}

/* output = output * rescale + weights * values, for `vectors` vectors of `lanes` columns each. */
static WK_INLINE void mix_columns(float *output, const float *weights, const float *values,
                                  int64_t stride, int64_t keys, wk_vf32 rescale, int vectors,
                                  int64_t lanes) {
  wk_vf32 sums[MAX_ROWS];
  WK_UNROLL
  for (int v = 0; v < vectors; v++) sums[v] = wk_vzero();
  for (int64_t k = 0; k < keys; k++) {
    WK_UNROLL
    for (int v = 0; v < vectors; v++)
      sums[v] = wk_vfma(wk_vsplat(weights[k]),
                        wk_vload_upto(values + k * stride + v * WK_LANES, lanes), sums[v]);
  }
  WK_UNROLL
  for (int v = 0; v < vectors; v++) {
    float *target = output + v * WK_LANES;
    wk_vstore_upto(target, wk_vfma(wk_vload_upto(target, lanes), rescale, sums[v]), lanes);
  }
}

static void mix_values(const wk_attention_head *h, float *output, wk_vf32 *scores, key_span span,
                       wk_vf32 rescale) {
  span_rows rows = values_of(h, span, scores);
  const float *weights = (const float *)scores, *values = rows.data;
  int64_t stride = rows.stride, width = h->value_size, c = 0;
  for (; c + 8 * WK_LANES <= width; c += 8 * WK_LANES)
    mix_columns(output + c, weights, values + c, stride, span.count, rescale, 8, WK_LANES);
  for (; c + 4 * WK_LANES <= width; c += 4 * WK_LANES)
    mix_columns(output + c, weights, values + c, stride, span.count, rescale, 4, WK_LANES);
  for (; c < width; c += WK_LANES)
    mix_columns(output + c, weights, values + c, stride, span.count, rescale, 1, width - c);
}

static void attend_single_span(const wk_attention_head *h, int64_t query, key_span span,
                               softmax_state *softmax, wk_vf32 *scores) {
  float buffer[KEY_BLOCK];
  span_rows keys = keys_of(h, span, scores);
  const float *bias = span.biased ? bias_row(h, query, span, buffer) : NULL;
  wk_vf32 lowest = wk_vsplat(-INFINITY), peak = lowest, rescale;
  for (int64_t k = 0; k < span.count; k += WK_LANES) {
    int64_t lanes = wk_min(span.count - k, WK_LANES);
    wk_vf32 dots = dot_keys(h, h->query + query * h->query_stride, keys, k, lanes);
    if (bias) dots += wk_vload_upto(bias + k, lanes);
    scores[k / WK_LANES] = wk_vselect(wk_vfirst(lanes), dots, lowest);
    peak = wk_vmax(scores[k / WK_LANES], peak);
  }
  wk_vf32 shift = softmax_raise(softmax, wk_vsplat(wk_vhighest(peak)), &rescale);
  for (int64_t v = 0; v * WK_LANES < span.count; v++) {
    scores[v] = weight_of(scores[v] - shift);
    softmax->sum += scores[v];
  }
  mix_values(h, h->output + query * h->output_stride, scores, span, rescale);
}

/* Returns the query's highest score, in every lane. */
static wk_vf32 attend_single(const wk_attention_head *h, int64_t query, wk_vf32 *scores,
                             float hiding) {
  float *output = h->output + query * h->output_stride;
  memset(output, 0, (size_t)h->value_size * sizeof *output);
  softmax_state softmax = softmax_start();
  for (int64_t key = 0; key < h->keys; key += KEY_BLOCK) {
    key_span span = visible_keys(h, query, 1, key, KEY_BLOCK, hiding);
    if (span.count > 0) attend_single_span(h, query, span, &softmax, scores);
  }
  float scale = softmax_finish(h, wk_vsplat(wk_vsum(softmax.sum)))[0];
  for (int64_t c = 0; c < h->value_size; c++) output[c] *= scale;
  return softmax.peak;
}
