/* Attention for one head, in float32: softmax(scale * query * key' + mask) * value.
 *
 * Keys that the mask hides from all of a tile's queries are never read, so a NaN among them does
 * not spread as it would in the formula. */
#pragma once

#include "kernels/isa.h"

/* Each operand is a matrix with contiguous rows. Strides count elements, between rows. */
typedef struct wk_attention_head {
  float *output;           /* [queries, value_size] */
  const float *query;      /* [queries, size] */
  const void *key, *value; /* [keys, size] and [keys, value_size] */
  const void *mask;        /* optional [queries, keys], of bools or floats */
  int64_t output_stride, query_stride, key_stride, value_stride, mask_stride;
  int64_t queries, keys, size, value_size; /* none is zero */
  wk_dtype key_dtype, value_dtype;         /* float32, float16 or bfloat16 */
  float scale;
  bool mask_is_bool;
  bool causal;          /* query i sees keys 0 to i only */
  bool nan_when_hidden; /* for a query that sees no key; otherwise it gets zeros */
} wk_attention_head;

/* The most tiles that one call takes. They share each block of keys while it is in the cache. */
enum { WK_ATTENTION_MAX_TILES = 8 };

typedef struct wk_attention_table {
  /* How many tiles these queries are cut into. No result depends on which tiles share a call. */
  int64_t (*tile_count)(int64_t queries);
  /* `scratch` has `scratch_size` bytes, and is aligned to a cache line. */
  void (*attend)(const wk_attention_head *head, int64_t first_tile, int tiles, void *scratch);
  size_t (*scratch_size)(const wk_attention_head *head, int tiles);
} wk_attention_table;

WK_DECLARE_ISA_TABLE(wk_attention_table, wk_attention)
