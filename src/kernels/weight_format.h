/* The packed forms of a quantized weight, which are the same on every processor.
 *
 * A panel holds 16 channels: a float32 scale for each, and then a block for each *group* of 32
 * steps of depth. Channels and depth are padded. A weight is its channel's
 * scale times what its block says:
 *
 *   INT8  8 quads of int8 codes, as in integer.h                           8 bits a weight
 *   INT4  the codes; 16 uint8 steps; 16 uint8 zeros: (code - zero / 16) * step    4.5 bits
 *
 * Four-bit codes lie as int8 ones do, with each odd quad in the high halves of the bytes of the
 * quad before it.
 *
 * Panels are kept in tensors of bytes, so they have no alignment, and nor have their scales. */
#pragma once

#include "kernels/integer.h"

typedef enum wk_weight_format {
  WK_WEIGHT_INT8,
  WK_WEIGHT_INT4,

  WK_WEIGHT_FORMATS
} wk_weight_format;

enum {
  WK_GROUP = 32,
  WK_GROUP_QUADS = WK_GROUP / WK_QUAD,
  WK_NIBBLE_BYTES = WK_GROUP * WK_INTEGER_COLUMNS / 2,
  WK_ZERO_STEPS = 16,
  WK_PANEL_HEADER = WK_INTEGER_COLUMNS * sizeof(float),
  WK_MOST_QUANTIZED_DEPTH = 1 << 20,
};

static inline int64_t wk_block_bytes(wk_weight_format format) {
  if (format == WK_WEIGHT_INT8) return WK_GROUP * WK_INTEGER_COLUMNS;
  return WK_NIBBLE_BYTES + 2 * WK_INTEGER_COLUMNS;
}

static inline int64_t wk_panel_bytes(wk_weight_format format, int64_t depth) {
  return WK_PANEL_HEADER + wk_ceil_div(depth, WK_GROUP) * wk_block_bytes(format);
}

/* Where a block keeps a four-bit code: in which byte, and how far up. */
static inline int64_t wk_nibble_index(int64_t column, int64_t depth) {
  return wk_panel_index(column, depth / (2 * WK_QUAD) * WK_QUAD + depth % WK_QUAD);
}
static inline int wk_nibble_shift(int64_t depth) { return (int)(depth / WK_QUAD % 2 * 4); }

static inline const char *wk_weight_format_name(wk_weight_format format) {
  return format == WK_WEIGHT_INT8 ? "int8" : "int4";
}
