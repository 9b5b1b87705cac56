/* The packing routines of gemm.c. They only move bits, so there is one for each element size. */
#pragma once

#include "kernels/gemm.h"
#include "kernels/simd/simd.h"

/* Rows that are copied to one panel before going on to the next, so that both sides stream. */
enum { PACK_BAND = 16 };

static WK_INLINE wk_vf32 load_lanes(const char *source, int size) {
  return size == 4 ? wk_vload((const void *)source) : wk_vload_bf16((const void *)source);
}

static WK_INLINE void store_lanes(char *target, wk_vf32 lanes, int size) {
  if (size == 4) {
    wk_vstore((void *)target, lanes);
    return;
  }
  wk_vu16 halves = __builtin_convertvector((wk_vu32)lanes >> 16, wk_vu16);
  memcpy(target, &halves, sizeof halves);
}

/* One square of WK_LANES elements each way. These strides count bytes. */
static WK_INLINE void transpose_square(char *target, int64_t target_stride, const char *source,
                                       int64_t source_stride, int size) {
  wk_vf32 lines[WK_LANES];
  WK_UNROLL
  for (int i = 0; i < WK_LANES; i++) lines[i] = load_lanes(source + i * source_stride, size);
  wk_vtranspose(lines);
  WK_UNROLL
  for (int i = 0; i < WK_LANES; i++) store_lanes(target + i * target_stride, lines[i], size);
}

static WK_INLINE void copy_row(char *target, const char *source, int64_t bytes) {
  int64_t i = 0;
  for (; i + (int64_t)sizeof(wk_vf32) <= bytes; i += sizeof(wk_vf32))
    memcpy(target + i, source + i, sizeof(wk_vf32));
  if (i < bytes) memcpy(target + i, source + i, (size_t)(bytes - i));
}

/* Copies `block` to rows of `width` elements, and pads them with zeros. */
static WK_INLINE void pack_block(char *target, int64_t width, wk_matrix block, int size) {
  const char *source = block.data;
  int64_t down = block.row_stride * size, across = block.column_stride * size, pitch = width * size;
  if (block.columns < width) memset(target, 0, (size_t)(block.rows * pitch));
  if (block.column_stride == 1) {
    for (int64_t row = 0; row < block.rows; row++)
      copy_row(target + row * pitch, source + row * down, block.columns * size);
    return;
  }
  bool by_squares = block.row_stride == 1 && (size == 2 || size == 4);
  int64_t square_rows = by_squares ? block.rows / WK_LANES * WK_LANES : 0;
  int64_t square_columns = block.columns / WK_LANES * WK_LANES;
  for (int64_t column = 0; column < square_columns; column += WK_LANES)
    for (int64_t row = 0; row < square_rows; row += WK_LANES)
      transpose_square(target + row * pitch + column * size, pitch,
                       source + row * size + column * across, across, size);
  for (int64_t row = square_columns == block.columns ? square_rows : 0; row < block.rows; row++)
    for (int64_t column = row < square_rows ? square_columns : 0; column < block.columns; column++)
      memcpy(target + row * pitch + column * size, source + row * down + column * across,
             (size_t)size);
}

static WK_INLINE void pack_panels(char *panels, int64_t width, const wk_matrix *source, int size) {
  /* Along the source's rows if they are contiguous; otherwise down one panel after another. */
  int64_t sweep = source->column_stride == 1 ? source->columns : width;
  wk_matrix block = *source;
  for (int64_t start = 0; start < source->columns; start += sweep)
    for (int64_t row = 0; row < source->rows; row += PACK_BAND)
      for (int64_t column = start; column < start + sweep; column += width) {
        block.data = (const char *)source->data +
                     (row * source->row_stride + column * source->column_stride) * size;
        block.rows = wk_min(PACK_BAND, source->rows - row);
        block.columns = wk_min(width, source->columns - column);
        pack_block(panels + (column * source->rows + row * width) * size, width, block, size);
      }
}

static void pack_1(void *panels, int64_t width, const wk_matrix *source) {
  pack_panels(panels, width, source, 1);
}
static void pack_2(void *panels, int64_t width, const wk_matrix *source) {
  pack_panels(panels, width, source, 2);
}
static void pack_4(void *panels, int64_t width, const wk_matrix *source) {
  pack_panels(panels, width, source, 4);
}
static void pack_8(void *panels, int64_t width, const wk_matrix *source) {
  pack_panels(panels, width, source, 8);
}
static void pack_16(void *panels, int64_t width, const wk_matrix *source) {
  pack_panels(panels, width, source, 16);
}
