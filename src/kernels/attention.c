/* Attention by blocks of keys, with an online softmax.
 *
 * A tile of queries lies across the lanes of a few vectors, so it holds its queries, scores and
 * outputs transposed. Both products then broadcast single elements of the keys and values, which
 * are read where they lie, and the softmax needs no operation across lanes. Too few queries to fill
 * a vector, as in decoding, are taken one at a time instead. */
#include "kernels/attention.h"

#include <math.h>

#include "kernels/simd/math.h"

enum {
  TILE_VECTORS = 3,
  KEY_BLOCK = 128,
  SURVEY_KEYS = 32,
  MAX_ROWS = 8, /* of a product's register tile */
  MAX_SINGLE_QUERIES = WK_LANES / 2,
};

/* Masks often hide a key with the lowest finite number. Such keys are skipped on the guess that the
 * query has a real score elsewhere, beside which they weigh exactly nothing. A query whose best
 * score proves the guess wrong is done again, skipping only what -infinity hides. */
#define HIDING_BIAS (-1e37f)
#define LOWEST_REAL_SCORE (-1e30f)

static bool guess_failed(const wk_attention_head *h, wk_vf32 peak) {
  return h->mask && !h->mask_is_bool && wk_vany(wk_vlt(peak, wk_vsplat(LOWEST_REAL_SCORE)));
}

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

/* Tiles of queries. A transposed matrix has `vectors` vectors in each row, and room for
 * whole vectors of rows. */

typedef struct tile {
  int64_t first_query, queries;
  int vectors;
  wk_vf32 *query;  /* [size], scaled */
  wk_vf32 *output; /* [value_size], not yet divided by the sum */
  softmax_state softmax[TILE_VECTORS];
} tile;

/* c[i] = sum over k of a[i * row_stride + k * depth_stride] * b[k], plus c[i] * *rescale if given.
 */
typedef struct product {
  wk_vf32 *c;
  const float *a;
  const wk_vf32 *b, *rescale;
  int64_t rows, depth, row_stride, depth_stride;
} product;

static WK_INLINE void multiply_rows(const product *p, int64_t first, int rows, int vectors) {
  wk_vf32 sums[MAX_ROWS][TILE_VECTORS], *c = p->c + first * vectors;
  WK_UNROLL
  for (int i = 0; i < rows; i++) {
    WK_UNROLL
    for (int v = 0; v < vectors; v++) sums[i][v] = wk_vzero();
  }
  const float *a = p->a + first * p->row_stride;
  const wk_vf32 *b = p->b, *end = b + p->depth * vectors;

#pragma GCC unroll 2
  for (int64_t at = 0; b != end; at += p->depth_stride, b += vectors) {
    WK_UNROLL
    for (int i = 0; i < rows; i++) {
      wk_vf32 element = wk_vsplat(a[at + i * p->row_stride]);
      WK_UNROLL
      for (int v = 0; v < vectors; v++) sums[i][v] = wk_vaccumulate(sums[i][v], element, b[v]);
    }
  }
  WK_UNROLL
  for (int i = 0; i < rows; i++) {
    WK_UNROLL
    for (int v = 0; v < vectors; v++) {
      wk_vf32 *target = &c[i * vectors + v];
      *target = p->rescale ? wk_vfma(*target, p->rescale[v], sums[i][v]) : sums[i][v];
    }
  }
}

/* Short rows that lie far apart defeat the hardware's prefetcher. */
static WK_INLINE void prefetch_rows(const product *p, int64_t first, int rows) {
  if (p->depth_stride != 1 || first + rows > p->rows) return;
  for (int64_t k = 0; k < p->depth; k += WK_CACHE_LINE / sizeof(float))
    for (int i = 0; i < rows; i++) __builtin_prefetch(p->a + (first + i) * p->row_stride + k);
}

static WK_INLINE void multiply(product p, int vectors) {
  int rows = MAX_ROWS * vectors + vectors + 1 <= WK_REGISTERS ? MAX_ROWS : MAX_ROWS / 2;
  int64_t i = 0;
  for (; i + rows <= p.rows; i += rows) {
    prefetch_rows(&p, i + rows, rows);
    multiply_rows(&p, i, rows, vectors);
  }
  for (; i < p.rows; i++) multiply_rows(&p, i, 1, vectors);
}

static void add_mask(const wk_attention_head *h, const tile *t, key_span span, wk_vf32 *scores) {
  float buffers[WK_LANES][KEY_BLOCK];
  for (int v = 0; v < t->vectors; v++) {
    const float *rows[WK_LANES];
    for (int lane = 0; lane < WK_LANES; lane++) {
      int64_t query = t->first_query + wk_min(v * WK_LANES + lane, t->queries - 1);
      rows[lane] = bias_row(h, query, span, buffers[lane]);
    }
    for (int64_t k = 0; k < span.count; k += WK_LANES) {
      wk_vf32 block[WK_LANES];
      WK_UNROLL
      for (int i = 0; i < WK_LANES; i++) block[i] = wk_vload_upto(rows[i] + k, span.count - k);
      wk_vtranspose(block);
      /* The scores have room for a whole number of vectors of keys. */
      WK_UNROLL
      for (int i = 0; i < WK_LANES; i++) scores[(k + i) * t->vectors + v] += block[i];
    }
  }
}

static void hide_future(const tile *t, key_span span, wk_vf32 *scores) {
  for (int v = 0; v < t->vectors; v++) {
    int64_t own_key = t->first_query + v * WK_LANES - span.first;
    for (int64_t k = wk_max(own_key + 1, 0); k < span.count; k++) {
      wk_vf32 *score = &scores[k * t->vectors + v];
      *score = wk_vselect(wk_vfirst(wk_min(k - own_key, WK_LANES)), wk_vsplat(-INFINITY), *score);
    }
  }
}

static WK_INLINE void weigh_scores(tile *t, wk_vf32 *scores, int64_t keys, wk_vf32 *rescale,
                                   int vectors) {
  wk_vf32 peaks[TILE_VECTORS];
  WK_UNROLL
  for (int v = 0; v < vectors; v++) peaks[v] = wk_vsplat(-INFINITY);
#pragma GCC unroll 2
  for (int64_t k = 0; k < keys; k++) {
    WK_UNROLL
    for (int v = 0; v < vectors; v++) peaks[v] = wk_vmax(scores[k * vectors + v], peaks[v]);
  }
  /* A vector at a time, which leaves registers for the constants of the exponential. */
  for (int v = 0; v < vectors; v++) {
    wk_vf32 shift = softmax_raise(&t->softmax[v], peaks[v], &rescale[v]), sum = wk_vzero();
#pragma GCC unroll 2
    for (int64_t k = 0; k < keys; k++) {
      wk_vf32 *score = &scores[k * vectors + v];
      sum += *score = weight_of(*score - shift);
    }
    t->softmax[v].sum += sum;
  }
}

static WK_INLINE void attend_span_as(const wk_attention_head *h, tile *t, key_span span,
                                     wk_vf32 *scores, int vectors) {
  span_rows keys = keys_of(h, span, scores);
  multiply((product){.c = scores,
                     .a = keys.data,
                     .b = t->query,
                     .rows = span.count,
                     .depth = h->size,
                     .row_stride = keys.stride,
                     .depth_stride = 1},
           vectors);
  if (span.biased) add_mask(h, t, span, scores);
  if (h->causal) hide_future(t, span, scores);
  wk_vf32 rescale[TILE_VECTORS];
  weigh_scores(t, scores, span.count, rescale, vectors);
  span_rows values = values_of(h, span, scores);
  multiply((product){.c = t->output,
                     .a = values.data,
                     .b = scores,
                     .rescale = rescale,
                     .rows = h->value_size,
                     .depth = span.count,
                     .row_stride = 1,
                     .depth_stride = values.stride},
           vectors);
}

static void attend_span(const wk_attention_head *h, tile *t, key_span span, wk_vf32 *scores) {
  if (t->vectors == 3)
    attend_span_as(h, t, span, scores, 3);
  else if (t->vectors == 2)
    attend_span_as(h, t, span, scores, 2);
  else
    attend_span_as(h, t, span, scores, 1);
}

/* Lanes beyond the last query repeat it. */
static void start_tile(const wk_attention_head *h, tile *t) {
  for (int v = 0; v < t->vectors; v++) {
    const float *query = h->query + (t->first_query + v * WK_LANES) * h->query_stride;
    int64_t last_lane = t->queries - v * WK_LANES - 1;
    for (int64_t c = 0; c < h->size; c += WK_LANES) {
      wk_vf32 block[WK_LANES];
      WK_UNROLL
      for (int i = 0; i < WK_LANES; i++)
        block[i] = wk_vload_upto(query + wk_min(i, last_lane) * h->query_stride + c, h->size - c);
      wk_vtranspose(block);
      WK_UNROLL
      for (int i = 0; i < WK_LANES; i++) t->query[(c + i) * t->vectors + v] = block[i] * h->scale;
    }
    t->softmax[v] = softmax_start();
  }
  memset(t->output, 0, (size_t)(padded(h->value_size) * t->vectors) * sizeof(wk_vf32));
}

static void finish_tile(const wk_attention_head *h, const tile *t) {
  for (int v = 0; v < t->vectors; v++) {
    float *output = h->output + (t->first_query + v * WK_LANES) * h->output_stride;
    int64_t lanes = t->queries - v * WK_LANES;
    wk_vf32 scale = softmax_finish(h, t->softmax[v].sum);
    for (int64_t c = 0; c < h->value_size; c += WK_LANES) {
      wk_vf32 block[WK_LANES];
      WK_UNROLL
      for (int i = 0; i < WK_LANES; i++) block[i] = t->output[(c + i) * t->vectors + v] * scale;
      wk_vtranspose(block);
      WK_UNROLL
      for (int i = 0; i < WK_LANES; i++) {
        if (i < lanes)
          wk_vstore_upto(output + i * h->output_stride + c, block[i], h->value_size - c);
      }
    }
  }
}

static void attend_tiles(const wk_attention_head *h, tile *tiles, int count, wk_vf32 *scores,
                         float hiding) {
  /* Blocks of one length, so that the last is not too short to pay for itself. */
  int64_t block = wk_round_up(wk_ceil_div(h->keys, wk_ceil_div(h->keys, KEY_BLOCK)), MAX_ROWS);
  for (int i = 0; i < count; i++) start_tile(h, &tiles[i]);
  for (int64_t key = 0; key < h->keys; key += block) {
    for (tile *t = tiles; t < tiles + count; t++) {
      key_span span = visible_keys(h, t->first_query, t->queries, key, block, hiding);
      if (span.count > 0) attend_span(h, t, span, scores);
    }
  }
}

/* Single queries, with the keys across the lanes. */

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

/* The table. */

static int64_t tile_count(int64_t queries) { return wk_ceil_div(queries, TILE_VECTORS * WK_LANES); }

static size_t scratch_size(const wk_attention_head *h, int tiles) {
  size_t rows = KEY_BLOCK + (size_t)tiles * (size_t)(padded(h->size) + padded(h->value_size));
  bool narrow = h->key_dtype != WK_FLOAT32 || h->value_dtype != WK_FLOAT32;
  size_t widened = narrow ? KEY_BLOCK * (size_t)padded(wk_max(h->size, h->value_size)) : 0;
  return rows * TILE_VECTORS * sizeof(wk_vf32) + widened * sizeof(float);
}

/* The vectors of queries are shared out evenly, since a tile of one vector runs slowly. */
static tile place_tile(const wk_attention_head *h, int64_t number, wk_vf32 *memory) {
  int64_t vectors = wk_ceil_div(h->queries, WK_LANES), tiles = tile_count(h->queries);
  int64_t each = vectors / tiles, longer = vectors % tiles;
  tile t = {.first_query = (number * each + wk_min(number, longer)) * WK_LANES,
            .vectors = (int)each + (number < longer),
            .query = memory,
            .output = memory + padded(h->size) * TILE_VECTORS};
  t.queries = wk_min(t.vectors * WK_LANES, h->queries - t.first_query);
  return t;
}

static void attend(const wk_attention_head *h, int64_t first_tile, int count, void *scratch) {
  if (h->queries <= MAX_SINGLE_QUERIES) {
    for (int64_t query = 0; query < h->queries; query++)
      if (guess_failed(h, attend_single(h, query, scratch, HIDING_BIAS)))
        attend_single(h, query, scratch, -INFINITY);
    return;
  }
  tile tiles[WK_ATTENTION_MAX_TILES];
  for (int i = 0; i < count; i++)
    tiles[i] = place_tile(h, first_tile + i, (void *)((char *)scratch + scratch_size(h, i)));
  attend_tiles(h, tiles, count, scratch, HIDING_BIAS);
  for (tile *t = tiles; t < tiles + count; t++) {
    bool again = false;
    for (int v = 0; v < t->vectors; v++) again |= guess_failed(h, t->softmax[v].peak);
    if (again) attend_tiles(h, t, 1, scratch, -INFINITY);
    finish_tile(h, t);
  }
}

const wk_attention_table WK_ISA(wk_attention) = {
    .tile_count = tile_count, .attend = attend, .scratch_size = scratch_size};
