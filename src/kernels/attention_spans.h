/* What the two ways of attention.c share: finding the keys that a mask lets through, reading them
 * and their values, and the online softmax. */
#pragma once

#include <math.h>

#include "kernels/attention.h"
#include "kernels/simd/math.h"

enum {
  TILE_VECTORS = 3,
  KEY_BLOCK = 128,
  SURVEY_KEYS = 32,
  MAX_ROWS = 8, /* of a product's register tile */
  MAX_SINGLE_QUERIES = WK_LANES / 2,
};

/* Masks. */

/* The keys of a block that some query sees, and whether the mask changes any of their scores. */
typedef struct key_span {
  int64_t first, count;
  bool biased;
} key_span;

/* Marks the keys that some query sees, and those whose score the mask changes for some query. */
static WK_INLINE void survey_keys(const wk_attention_head *h, int64_t offset, int64_t queries,
                                  float hiding, uint8_t *seen, uint8_t *biased, int keys) {
  uint8_t any_seen[SURVEY_KEYS] = {0}, any_biased[SURVEY_KEYS] = {0};
  for (int64_t q = 0; q < queries; q++, offset += h->mask_stride) {
    if (h->mask_is_bool) {
      const uint8_t *mask = (const uint8_t *)h->mask + offset;
      WK_NO_UNROLL
      for (int k = 0; k < keys; k++) {
        any_seen[k] |= mask[k] != 0;
        any_biased[k] |= mask[k] == 0;
      }
    } else {
      const float *mask = (const float *)h->mask + offset;
      WK_NO_UNROLL
      for (int k = 0; k < keys; k++) {
        any_seen[k] |= !(mask[k] <= hiding);
        any_biased[k] |= mask[k] != 0;
      }
    }
  }
  memcpy(seen, any_seen, (size_t)keys);
  memcpy(biased, any_biased, (size_t)keys);
}

static void survey_mask(const wk_attention_head *h, int64_t offset, int64_t queries, int64_t keys,
                        float hiding, uint8_t *seen, uint8_t *biased) {
  if (keys < SURVEY_KEYS) {
    survey_keys(h, offset, queries, hiding, seen, biased, (int)keys);
    return;
  }
  /* The last stretch overlaps the one before, so that all have the one length. */
  for (int64_t next = 0; next < keys; next += SURVEY_KEYS) {
    int64_t k = wk_min(next, keys - SURVEY_KEYS);
    survey_keys(h, offset + k, queries, hiding, seen + k, biased + k, SURVEY_KEYS);
  }
}

/* For `queries` queries from `query` on, and at most `count` keys from `key` on. */
static key_span visible_keys(const wk_attention_head *h, int64_t query, int64_t queries,
                             int64_t key, int64_t count, float hiding) {
  count = wk_min(count, (h->causal ? wk_min(query + queries, h->keys) : h->keys) - key);
  if (count <= 0 || !h->mask) return (key_span){key, wk_max(count, 0), false};
  uint8_t seen[KEY_BLOCK], biased[KEY_BLOCK];
  survey_mask(h, query * h->mask_stride + key, h->mask_stride ? queries : 1, count, hiding, seen,
              biased);
  const uint8_t *first_seen = memchr(seen, true, (size_t)count);
  if (!first_seen) return (key_span){0};
  int64_t first = first_seen - seen;
  while (!seen[count - 1]) count--;
  count -= first;
  return (key_span){key + first, count, memchr(biased + first, true, (size_t)count) != NULL};
}

/* What the mask adds to one query's scores. A bool mask is spelled out in `buffer`. */
static const float *bias_row(const wk_attention_head *h, int64_t query, key_span span,
                             float *restrict buffer) {
  int64_t offset = query * h->mask_stride + span.first;
  if (!h->mask_is_bool) return (const float *)h->mask + offset;
  const uint8_t *mask = (const uint8_t *)h->mask + offset;
  for (int64_t k = 0; k < span.count; k++) buffer[k] = mask[k] ? 0 : -INFINITY;
  return buffer;
}

/* Keys and values. */

/* Those of a span, in float32. */
typedef struct span_rows {
  const float *data;
  int64_t stride;
} span_rows;

/* Rounded up to whole vectors. */
static int64_t padded(int64_t length) { return wk_round_up(length, WK_LANES); }

static WK_INLINE wk_vf32 load_halves(const uint16_t *halves, wk_dtype dtype) {
  return dtype == WK_FLOAT16 ? wk_vload_f16(halves) : wk_vload_bf16(halves);
}

/* Narrow rows are widened into `buffer`. */
static span_rows rows_of(const void *matrix, wk_dtype dtype, int64_t stride, int64_t width,
                         key_span span, float *buffer) {
  if (dtype == WK_FLOAT32) return (span_rows){(const float *)matrix + span.first * stride, stride};
  for (int64_t k = 0; k < span.count; k++) {
    const uint16_t *row = (const uint16_t *)matrix + (span.first + k) * stride;
    float *target = buffer + k * padded(width);
    int64_t c = 0;
    for (; c + WK_LANES <= width; c += WK_LANES) wk_vstore(target + c, load_halves(row + c, dtype));
    if (c == width) continue;
    uint16_t rest[WK_LANES] = {0};
    memcpy(rest, row + c, (size_t)(width - c) * sizeof *rest);
    wk_vstore(target + c, load_halves(rest, dtype));
  }
  return (span_rows){buffer, padded(width)};
}

/* The scratch memory begins with a block's scores, and room to widen its keys or values. */
static float *widening_buffer(wk_vf32 *scores) {
  return (float *)(scores + KEY_BLOCK * TILE_VECTORS);
}

static span_rows keys_of(const wk_attention_head *h, key_span span, wk_vf32 *scores) {
  return rows_of(h->key, h->key_dtype, h->key_stride, h->size, span, widening_buffer(scores));
}

static span_rows values_of(const wk_attention_head *h, key_span span, wk_vf32 *scores) {
  return rows_of(h->value, h->value_dtype, h->value_stride, h->value_size, span,
                 widening_buffer(scores));
}

/* The online softmax, for a query in each lane. */

typedef struct softmax_state {
  wk_vf32 peak; /* the highest score so far */
  wk_vf32 sum;  /* of exp(score - peak) */
} softmax_state;

static WK_INLINE softmax_state softmax_start(void) {
  return (softmax_state){wk_vsplat(-INFINITY), wk_vzero()};
}

/* For x <= 0. It is exactly zero for a hidden key, and keeps a NaN. */
static WK_INLINE wk_vf32 weight_of(wk_vf32 x) {
  wk_vf32 rounded, factor = wk_vexp_split(wk_vmax(wk_vsplat(-88.0f), x), &rounded);
  return factor * wk_vpower_of_two(rounded);
}

/* Takes in the peak of a new block. Returns what to subtract from its scores, and sets `rescale` to
 * what the outputs so far must be multiplied by. */
static WK_INLINE wk_vf32 softmax_raise(softmax_state *s, wk_vf32 block_peak, wk_vf32 *rescale) {
  wk_vf32 peak = wk_vmax(block_peak, s->peak);
  wk_vf32 shift = wk_vselect(wk_veq(peak, wk_vsplat(-INFINITY)), wk_vzero(), peak);
  *rescale = weight_of(s->peak - shift);
  *s = (softmax_state){peak, s->sum * *rescale};
  return shift;
}

/* What turns weighted sums of values into outputs. */
static WK_INLINE wk_vf32 softmax_finish(const wk_attention_head *h, wk_vf32 sum) {
  wk_vf32 when_hidden = wk_vsplat(h->nan_when_hidden ? NAN : 0);
  return wk_vselect(wk_veq(sum, wk_vzero()), when_hidden, 1.0f / sum);
}
