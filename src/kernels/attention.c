/* Attention by blocks of keys, with an online softmax.
 *
 * A tile of queries lies across the lanes of a few vectors, so it holds its queries, scores and
 * outputs transposed. Both products then broadcast single elements of the keys and values, which
 * are read where they lie, and the softmax needs no operation across lanes. Too few queries to fill
 * a vector, as in decoding, are taken one at a time instead. */
#include "kernels/attention.h"

#include <math.h>

#include "kernels/attention_single.h"
#include "kernels/attention_spans.h"

/* Masks often hide a key with the lowest finite number. Such keys are skipped on the guess that the
 * query has a real score elsewhere, beside which they weigh exactly nothing. A query whose best
 * score proves the guess wrong is done again, skipping only what -infinity hides. */
#define HIDING_BIAS (-1e37f)
#define LOWEST_REAL_SCORE (-1e30f)

static bool guess_failed(const wk_attention_head *h, wk_vf32 peak) {
  return h->mask && !h->mask_is_bool && wk_vany(wk_vlt(peak, wk_vsplat(LOWEST_REAL_SCORE)));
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

/* c[i] = sum over k of a[i * row_stride + k * depth_stride] * b[k], plus any c[i] * *rescale. */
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
