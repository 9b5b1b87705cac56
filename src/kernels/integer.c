/* The exact integer tiles: 6x16 with AVX2, 8x16 with AVX-512 and 4x16 with NEON. */
#include "kernels/integer_tile.h"

#if WK_DOT_BYTES
enum { ROW_SHIFT = 128 - WK_DOT_BIAS };
#else
enum { ROW_SHIFT = 0 };
#endif

/* One vector of unsigned bytes. */
static WK_INLINE void convert_vector(char *row, wk_vi32 bytes) {
#if WK_DOT_BYTES
  wk_vstore_i32(row, (wk_vi32)((wk_vu32)bytes ^ ROW_SHIFT * 0x01010101u));
#else
  WK_EACH_BELOW (part, 4)
    wk_vstore_pairs(row + part * 2 * WK_LANES, wk_vload_u8((char *)&bytes + part * WK_LANES));
#endif
}

static void convert(void *row, const void *source, int64_t count, bool is_signed) {
  enum { STEP = sizeof(wk_vi32) };
  const char *from = source;
  char *to = row;
  int32_t flip = is_signed ? (int32_t)0x80808080u : 0;
  for (; count >= STEP; count -= STEP, from += STEP, to += STEP * WK_ELEMENT_SIZE)
    convert_vector(to, wk_vload_i32(from) ^ flip);
  if (count == 0) return;
  char rest[STEP] = {0}, converted[STEP * WK_ELEMENT_SIZE];
  memcpy(rest, from, (size_t)count);
  convert_vector(converted, wk_vload_i32(rest) ^ flip);
  memcpy(to, converted, (size_t)wk_round_up(count, WK_QUAD) * WK_ELEMENT_SIZE);
}

static void expand(void *expanded, const void *panel, int64_t quads) {
#if WK_DOT_BYTES
  memcpy(expanded, panel, (size_t)quads * WK_QUAD_BYTES);
#else
  const char *from = panel;
  for (char *to = expanded; quads > 0; quads--, from += WK_QUAD_BYTES, to += 2 * WK_QUAD_BYTES)
    WK_EACH_VECTOR (v) {
      wk_vi32 codes = wk_vload_i32(from + v * sizeof codes);
      wk_vstore_i32(to + v * sizeof codes, wk_veven_bytes(codes));
      wk_vstore_i32(to + WK_QUAD_BYTES + v * sizeof codes, wk_vodd_bytes(codes));
    }
#endif
}

static WK_INLINE void multiply(const wk_integer_tile *tile, int rows, bool expanded) {
  enum { ROW_STEP = WK_QUAD * WK_ELEMENT_SIZE };
  wk_vi32 sums[WK_INTEGER_ROWS][WK_INTEGER_VECTORS] = {0};
  const char *panel = tile->panel;
  int64_t end = tile->offset + tile->quads * ROW_STEP;
  for (int64_t run = 0; run < tile->runs; run++) {
    const char *left[WK_INTEGER_ROWS];
    WK_EACH_BELOW (r, rows) left[r] = tile->rows[run * tile->run_stride + r];
    WK_NO_UNROLL
    for (int64_t at = tile->offset; at != end; at += ROW_STEP) {
      wk_accumulate_quad(rows, sums, left, at, panel, expanded);
      panel += expanded ? WK_QUAD_BYTES * WK_ELEMENT_SIZE : WK_QUAD_BYTES;
    }
  }
  int32_t(*result)[WK_INTEGER_COLUMNS] = tile->sums;
  WK_EACH_BELOW (r, rows)
    WK_EACH_VECTOR (v) wk_vstore_i32(&result[r][v * WK_LANES], sums[r][v]);
}

#define DEFINE_TILE(rows, name, expanded)                                                          \
  static void name##_##rows(const wk_integer_tile *tile) { multiply(tile, rows, expanded); }

WK_EACH_INTEGER_HEIGHT(DEFINE_TILE, gemm_i8, false)
#if !WK_DOT_BYTES
WK_EACH_INTEGER_HEIGHT(DEFINE_TILE, gemm_i16, true)
#endif

const wk_integer_table WK_ISA(wk_integer) = {
    .tile_rows = WK_INTEGER_ROWS,
    .element_size = WK_ELEMENT_SIZE,
    .row_shift = ROW_SHIFT,
    .convert = convert,
    .tile = {WK_EACH_INTEGER_HEIGHT(WK_LIST_HEIGHT, gemm_i8)},
    .expand = expand,
#if WK_DOT_BYTES
    .expanded_tile = {WK_EACH_INTEGER_HEIGHT(WK_LIST_HEIGHT, gemm_i8)},
#else
    .expanded_tile = {WK_EACH_INTEGER_HEIGHT(WK_LIST_HEIGHT, gemm_i16)},
#endif
};
