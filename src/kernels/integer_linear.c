/* A tile is a few rows times one panel. One row is bound by memory instead, so its tile takes
 * two panels that lie far apart: two streams arrive faster than one does. */
#include "kernels/integer_linear.h"

#include "kernels/integer_linear_rows.h"
#include "kernels/integer_tile.h"

enum {
  VECTORS = WK_INTEGER_VECTORS,
  /* These tiles keep more in registers than the exact ones, so with AVX2 they have fewer rows. */
  TILE_ROWS = WK_LANES == 8 ? 4 : WK_INTEGER_ROWS,
  STREAMS = 2,
  STREAM_PREFETCH_BYTES = 1 << 10,
};

typedef struct tile {
  const wk_linear_block *block;
  int64_t groups, row_bytes, panel_bytes;
  int64_t row, panel;
  int64_t spacing;    /* in panels, between the streams of one row */
  uintptr_t prefetch; /* any address; a taller tile asks for `prefetch_lines` from it per group */
  int64_t prefetch_lines;
} tile;

static WK_INLINE const char *row_of(const tile *t, int r) {
  return t->block->quantized + (t->row + r) * t->row_bytes;
}

static WK_INLINE const char *panel_of(const tile *t, int stream) {
  return t->block->panels + (t->panel + stream * t->spacing) * t->panel_bytes;
}

static WK_INLINE void prefetch_lines(uintptr_t start, int64_t count) {
  WK_NO_UNROLL
  for (int64_t line = 0; line < count; line++)
    __builtin_prefetch((const void *)(start + (uintptr_t)line * WK_CACHE_LINE), 0, 2);
}

static WK_INLINE void prefetch_stream(const char *at, int lines) {
  WK_EACH_BELOW (line, lines)
    __builtin_prefetch(
        (const void *)((uintptr_t)at + STREAM_PREFETCH_BYTES + line * WK_CACHE_LINE));
}

/* Scales the sums of `rows` rows with one panel by its channels' scales, and stores them. */
__attribute__((noinline)) static void finish(const tile *t, int stream, int rows,
                                             wk_vf32 sums[][VECTORS]) {
  const wk_linear_block *block = t->block;
  const char *scales = panel_of(t, stream);
  int64_t first = (t->panel + stream * t->spacing) * WK_INTEGER_COLUMNS;
  int64_t output_stride = block->output_stride, residual_stride = block->residual_stride;
  WK_EACH_VECTOR (v) {
    int64_t column = first + v * WK_LANES, left = block->columns - column;
    if (left <= 0) break;
    wk_vf32 scale = (wk_vf32)wk_vload_i32(scales + v * sizeof scale);
    wk_vf32 bias = block->bias ? wk_vload_upto(block->bias + column, left) : wk_vzero();
    float *output = block->output + t->row * output_stride + column;
    const float *residual = block->residual;
    if (residual) residual += t->row * residual_stride + column;
    for (int r = 0; r < rows; r++) {
      wk_vf32 value = wk_vfma(sums[r][v], scale, bias);
      if (residual) value += wk_vload_upto(residual + r * residual_stride, left);
      wk_vstore_upto(output + r * output_stride, value, left);
    }
  }
}

/* Adds the products of one group of the rows with one block of four-bit codes. */
static WK_INLINE void add_int4_block(int rows, wk_vf32 sums[][VECTORS], const char *const codes[],
                                     const group *const groups[], int64_t index,
                                     const char *block) {
  wk_vi32 dots[TILE_ROWS][VECTORS] = {0};
  WK_EACH_BELOW (quad, WK_GROUP_QUADS) {
    wk_vi32 weights[VECTORS];
    WK_EACH_VECTOR (v) {
      wk_vu32 both = (wk_vu32)wk_vload_i32(block + quad / 2 * WK_QUAD_BYTES + v * sizeof both);
      weights[v] = (wk_vi32)(quad % 2 ? both >> 4 : both) & 0x0f0f0f0f;
    }
    WK_EACH_BELOW (r, rows) {
      wk_vi32 values = wk_vbroadcast_i32(codes[r] + index * WK_GROUP + quad * WK_QUAD);
      WK_EACH_VECTOR (v) dots[r][v] = wk_vdot_nibbles(dots[r][v], weights[v], values);
    }
  }
  const char *steps = block + WK_NIBBLE_BYTES;
  WK_EACH_VECTOR (v) {
    wk_vf32 step = wk_vto_float(wk_vload_u8(steps + v * WK_LANES));
    wk_vf32 zero = wk_vto_float(wk_vload_u8(steps + WK_INTEGER_COLUMNS + v * WK_LANES));
    wk_vf32 offset = zero * step;
    WK_EACH_BELOW (r, rows) {
      wk_vf32 dot = wk_vto_float(wk_vnibble_total(dots[r][v])) * step;
      sums[r][v] = wk_vfma(offset, wk_vsplat(groups[r][index].per_zero), sums[r][v]);
      sums[r][v] = wk_vfma(dot, wk_vsplat(groups[r][index].scale), sums[r][v]);
    }
  }
}

#if WK_DOT_BYTES
static WK_INLINE void add_int8_block(int rows, wk_vf32 sums[][VECTORS], const char *const codes[],
                                     const group *const groups[], int64_t index,
                                     const char *block) {
  wk_vi32 dots[TILE_ROWS][VECTORS] = {0};
  WK_EACH_BELOW (r, WK_DOT_BIAS ? rows : 0)
    WK_EACH_VECTOR (v) dots[r][v] += (int32_t)groups[r][index].start;
  WK_EACH_BELOW (quad, WK_GROUP_QUADS) {
    wk_vi32 weights[VECTORS];
    WK_EACH_VECTOR (v)
      weights[v] = wk_vload_i32(block + quad * WK_QUAD_BYTES + v * sizeof *weights) ^
                   (int32_t)(WK_DOT_BIAS * 0x01010101u);
    WK_EACH_BELOW (r, rows) {
      wk_vi32 values = wk_vbroadcast_i32(codes[r] + index * WK_GROUP + quad * WK_QUAD);
      WK_EACH_VECTOR (v) dots[r][v] = wk_vdot_quads(dots[r][v], weights[v], values);
    }
  }
  WK_EACH_BELOW (r, rows)
    WK_EACH_VECTOR (v)
      sums[r][v] = wk_vfma(wk_vto_float(dots[r][v]), wk_vsplat(groups[r][index].scale), sums[r][v]);
}
#endif

/* One of `rows` and `streams` is 1. */
static WK_INLINE void multiply_groups(const tile *t, bool is_int8, int rows, int streams) {
  wk_weight_format format = is_int8 ? WK_WEIGHT_INT8 : WK_WEIGHT_INT4;
  wk_vf32 sums[TILE_ROWS][VECTORS];
  const char *codes[TILE_ROWS], *panels[STREAMS];
  const group *groups[TILE_ROWS];
  WK_EACH_BELOW (i, rows * streams)
    WK_EACH_VECTOR (v) sums[i][v] = wk_vzero();
  WK_EACH_BELOW (r, rows) {
    codes[r] = row_of(t, r);
    groups[r] = (const group *)(codes[r] + t->groups * WK_GROUP);
  }
  WK_EACH_BELOW (s, streams) panels[s] = panel_of(t, s) + WK_PANEL_HEADER;
  int64_t block_bytes = wk_block_bytes(format), lines = t->prefetch_lines;
  for (int64_t index = 0, count = t->groups; index < count; index++) {
    if (rows > 1) prefetch_lines(t->prefetch + (uintptr_t)(index * lines) * WK_CACHE_LINE, lines);
    WK_EACH_BELOW (s, streams) {
      const char *block = panels[s] + index * block_bytes;
      if (rows == 1) prefetch_stream(block, is_int8 ? 8 : 5);
#if WK_DOT_BYTES
      if (is_int8) add_int8_block(rows, sums + s, codes, groups, index, block);
#endif
      if (!is_int8) add_int4_block(rows, sums + s, codes, groups, index, block);
    }
  }
  for (int s = 0; s < streams; s++) finish(t, s, rows, sums + s);
}

typedef void tile_fn(const tile *t);

typedef struct tile_set {
  tile_fn *by_rows[TILE_ROWS]; /* less one */
  tile_fn *streaming;
} tile_set;

#if WK_LANES == 8
#define EACH_HEIGHT WK_FOUR_HEIGHTS
#else
#define EACH_HEIGHT WK_EACH_INTEGER_HEIGHT
#endif
#define DEFINE_TILE(rows, name, is_int8)                                                           \
  static void name##_##rows(const tile *t) { multiply_groups(t, is_int8, rows, 1); }

EACH_HEIGHT(DEFINE_TILE, gemm_int4, false)
static void gemv_int4(const tile *t) { multiply_groups(t, false, 1, STREAMS); }
static const tile_set int4_tiles = {{EACH_HEIGHT(WK_LIST_HEIGHT, gemm_int4)}, gemv_int4};

#if WK_DOT_BYTES

EACH_HEIGHT(DEFINE_TILE, gemm_int8, true)
static void gemv_int8(const tile *t) { multiply_groups(t, true, 1, STREAMS); }

#else

static WK_INLINE const group *whole_row(const tile *t, int r) {
  return (const group *)(row_of(t, r) + t->groups * 2 * WK_GROUP);
}

static WK_INLINE wk_vf32 scaled(const tile *t, int r, wk_vi32 dot) {
  return wk_vto_float(dot) * whole_row(t, r)->scale;
}

static void gemv_int8(const tile *t) {
  wk_vi32 dots[STREAMS][VECTORS] = {0};
  const char *row = row_of(t, 0), *panels[STREAMS];
  WK_EACH_BELOW (s, STREAMS) panels[s] = panel_of(t, s) + WK_PANEL_HEADER;
  for (int64_t quad = 0, count = t->groups * WK_GROUP_QUADS; quad < count; quad++)
    WK_EACH_BELOW (s, STREAMS) {
      prefetch_stream(panels[s] + quad * WK_QUAD_BYTES, 1);
      wk_accumulate_quad(1, dots + s, &row, quad * 2 * WK_QUAD, panels[s] + quad * WK_QUAD_BYTES,
                         false);
    }
  wk_vf32 sums[STREAMS][VECTORS];
  WK_EACH_BELOW (s, STREAMS)
    WK_EACH_VECTOR (v) sums[s][v] = scaled(t, 0, dots[s][v]);
  for (int s = 0; s < STREAMS; s++) finish(t, s, 1, sums + s);
}

static WK_INLINE void finish_whole_rows(const tile *t, int rows, wk_vi32 dots[][VECTORS]) {
  wk_vf32 sums[TILE_ROWS][VECTORS];
  WK_EACH_BELOW (r, rows)
    WK_EACH_VECTOR (v) sums[r][v] = scaled(t, r, dots[r][v]);
  finish(t, 0, rows, sums);
}

/* For a panel that only one tile reads. */
static WK_INLINE void multiply_whole_rows(const tile *t, int rows) {
  wk_vi32 dots[TILE_ROWS][VECTORS] = {0};
  const char *left[TILE_ROWS], *panel = panel_of(t, 0) + WK_PANEL_HEADER;
  WK_EACH_BELOW (r, rows) left[r] = row_of(t, r);
  WK_NO_UNROLL
  for (int64_t quad = 0, count = t->groups * WK_GROUP_QUADS; quad < count; quad++) {
    prefetch_lines(t->prefetch + (uintptr_t)quad * WK_QUAD_BYTES, 1);
    wk_accumulate_quad(rows, dots, left, quad * 2 * WK_QUAD, panel + quad * WK_QUAD_BYTES, false);
  }
  finish_whole_rows(t, rows, dots);
}

/* Taller products use Winograd's inner product, which is exact modulo 2^32:
 *
 *   a0 w0 + a1 w1 = (a0 + w1) (a1 + w0) - a0 a1 - w0 w1
 *
 * It has as many instructions but half the multiplications, which only some ports can do. The last
 * two terms are summed once for each row and each column. Those of the columns open the expanded
 * panel; then each quad has its even bytes and its odd ones, as int16. */
static void expand_panel(const tile *t) {
  wk_vi32(*expanded)[VECTORS] = t->block->scratch, crossed[VECTORS] = {0};
  const char *panel = panel_of(t, 0) + WK_PANEL_HEADER;
  for (int64_t quad = 0, count = t->groups * WK_GROUP_QUADS; quad < count; quad++)
    WK_EACH_VECTOR (v) {
      wk_vi32 codes = wk_vload_i32(panel + quad * WK_QUAD_BYTES + v * sizeof codes);
      wk_vi32 even = wk_veven_bytes(codes), odd = wk_vodd_bytes(codes);
      expanded[2 * quad + 1][v] = even;
      expanded[2 * quad + 2][v] = odd;
      crossed[v] = wk_vdot_pairs(crossed[v], even, odd);
    }
  WK_EACH_VECTOR (v) expanded[0][v] = crossed[v];
}

static WK_INLINE void accumulate_crossed(int rows, wk_vi32 dots[][VECTORS],
                                         const char *const left[], int64_t at,
                                         wk_vi32 quad[2][VECTORS]) {
  wk_vi32 even[VECTORS], odd[VECTORS];
  WK_EACH_VECTOR (v) {
    even[v] = quad[0][v];
    odd[v] = quad[1][v];
  }
  WK_EACH_BELOW (r, rows) {
    wk_vi32 first = wk_vbroadcast_i32(left[r] + at), second = wk_vbroadcast_i32(left[r] + at + 4);
    wk_vi32 factors[VECTORS][2];
    WK_EACH_VECTOR (v) {
      factors[v][0] = wk_vadd_pairs(first, odd[v]);
      factors[v][1] = wk_vadd_pairs(second, even[v]);
    }
    WK_EACH_VECTOR (v) dots[r][v] = wk_vdot_pairs(dots[r][v], factors[v][0], factors[v][1]);
  }
}

static WK_INLINE void multiply_expanded(const tile *t, int rows) {
  enum { ROW_STEP = 2 * WK_QUAD, ROUND = 2 };
  wk_vi32(*panel)[VECTORS] = t->block->scratch, dots[TILE_ROWS][VECTORS];
  const char *left[TILE_ROWS];
  WK_EACH_BELOW (r, rows) {
    left[r] = row_of(t, r);
    WK_EACH_VECTOR (v) dots[r][v] = (wk_vi32)(whole_row(t, r)->start - (wk_vu32)panel[0][v]);
  }
  panel++;
  uintptr_t prefetch = t->prefetch;
  uintptr_t step = (uintptr_t)t->prefetch_lines * WK_CACHE_LINE * ROUND / WK_GROUP_QUADS;
  WK_NO_UNROLL
  for (int64_t at = 0, end = t->groups * 2 * WK_GROUP; at != end; at += ROUND * ROW_STEP) {
    prefetch_lines(prefetch, 1);
    prefetch += step;
    WK_EACH_BELOW (i, ROUND) accumulate_crossed(rows, dots, left, at + i * ROW_STEP, panel + 2 * i);
    panel += 2 * ROUND;
  }
  finish_whole_rows(t, rows, dots);
}

#define DEFINE_WHOLE_TILE(rows, name, multiply)                                                    \
  static void name##_##rows(const tile *t) { multiply(t, rows); }

EACH_HEIGHT(DEFINE_WHOLE_TILE, gemm_int8, multiply_whole_rows)
EACH_HEIGHT(DEFINE_WHOLE_TILE, gemm_int16, multiply_expanded)
static const tile_set expanded_tiles = {{EACH_HEIGHT(WK_LIST_HEIGHT, gemm_int16)}};

#endif

static const tile_set int8_tiles = {{EACH_HEIGHT(WK_LIST_HEIGHT, gemm_int8)}, gemv_int8};

/* Room for one expanded panel, where there are any. */
static int64_t scratch_bytes(wk_weight_format format, int64_t depth) {
  return has_one_scale(format) ? code_bytes(format, depth) * WK_INTEGER_COLUMNS + WK_QUAD_BYTES : 0;
}

/* The tiles of a panel are nearly equal in height, and each fetches its share of the next panel. */
static void multiply_panel(tile *t, const tile_set *tiles) {
  const wk_linear_block *block = t->block;
#if !WK_DOT_BYTES
  if (block->format == WK_WEIGHT_INT8 && block->rows > TILE_ROWS) {
    expand_panel(t);
    tiles = &expanded_tiles;
  }
#endif
  int count = (int)wk_ceil_div(block->rows, TILE_ROWS), shorter = (int)block->rows / count;
  t->prefetch = (uintptr_t)panel_of(t, 0) + (uintptr_t)t->panel_bytes;
  t->prefetch_lines = wk_ceil_div(wk_block_bytes(block->format), count * WK_CACHE_LINE);
  t->row = 0;
  for (int i = 0, taller = (int)block->rows % count; i < count; i++) {
    int rows = shorter + (i < taller);
    tiles->by_rows[rows - 1](t);
    t->row += rows;
    t->prefetch += (uintptr_t)(t->prefetch_lines * t->groups) * WK_CACHE_LINE;
  }
}

static void multiply(const wk_linear_block *block) {
  const tile_set *tiles = block->format == WK_WEIGHT_INT8 ? &int8_tiles : &int4_tiles;
  int64_t panels = wk_ceil_div(block->columns, WK_INTEGER_COLUMNS);
  tile t = {.block = block,
            .groups = wk_ceil_div(block->depth, WK_GROUP),
            .row_bytes = row_bytes(block->format, block->depth),
            .panel_bytes = wk_panel_bytes(block->format, block->depth),
            .spacing = block->rows == 1 ? panels / STREAMS : 0};
  for (; t.panel < t.spacing; t.panel++) tiles->streaming(&t);
  for (t.panel *= STREAMS; t.panel < panels; t.panel++) multiply_panel(&t, tiles);
}

const wk_integer_linear_table WK_ISA(wk_integer_linear) = {row_bytes, scratch_bytes, quantize_row,
                                                           multiply};
