/* A row's sums stay in registers while its mask is walked, and every FMA loads its weights. The
 * walk runs well ahead of the FMAs, which hides the mispredicted branch that ends it. */
#include "kernels/sparse.h"

#include "kernels/simd/simd.h"

enum {
  WIDTH = WK_PANEL_VECTORS * WK_LANES,
  LINE_FLOATS = WK_CACHE_LINE / sizeof(float),
  /* A block takes at most 24 KB, which leaves a quarter of L1 for the rows to stream through. */
  PANELS = WIDTH > 16 ? 2 : WK_SPARSE_MOST_PANELS,
  DEPTH = WIDTH > 16 ? 48 : 64,
  ROWS_AHEAD = 2,
};

static void find_nonzeros(uint64_t *masks, int64_t stride, const float *row, int64_t length) {
  for (; length >= DEPTH; length -= DEPTH, row += DEPTH, masks += stride) {
    uint64_t mask = 0;
    WK_UNROLL
    for (int k = 0; k < DEPTH; k += WK_LANES)
      mask |= (uint64_t)wk_vbits(wk_vne(wk_vload(row + k), wk_vzero())) << k;
    *masks = mask;
  }
  if (length == 0) return;
  *masks = 0;
  for (int k = 0; k < length; k += WK_LANES)
    *masks |= (uint64_t)wk_vbits(wk_vne(wk_vload_upto(row + k, length - k), wk_vzero())) << k;
}

static WK_INLINE void fetch(uintptr_t address, int floats) {
  WK_UNROLL
  for (int i = 0; i < floats; i += LINE_FLOATS)
    __builtin_prefetch((const void *)(address + i * sizeof(float)));
}

/* The sums of a part are near at hand, but the rows of the output and the residual are not. */
static WK_INLINE void fetch_row(const wk_sparse_block *block, int64_t row, int columns) {
  if (block->output != block->start)
    fetch((uintptr_t)(block->output + row * block->output_stride), columns);
  if (block->addend) fetch((uintptr_t)(block->addend + row * block->addend_stride), columns);
}

/* Keeps an address in a register, where the compiler would work it out anew from another. */
static WK_INLINE const float *opaque(const float *address) {
  __asm__("" : "+r"(address));
  return address;
}

#define EACH_SUM(v)                                                                                \
  WK_UNROLL                                                                                        \
  for (int v = 0; (v) < panels * WK_PANEL_VECTORS; (v)++) /* NOLINT(bugprone-macro-parentheses) */

static WK_INLINE void multiply_row(const wk_sparse_block *block, int64_t row, int panels,
                                   const float *const weights[]) {
  wk_vf32 sums[PANELS * WK_PANEL_VECTORS];
  if (block->start)
    EACH_SUM (v) sums[v] = wk_vload(block->start + row * block->start_stride + v * WK_LANES);
  else
    EACH_SUM (v) sums[v] = wk_vzero();

  const float *left = opaque(block->left[row] + block->offset);
  for (uint64_t mask = block->masks[row]; mask; mask &= mask - 1) {
    int64_t k = __builtin_ctzll(mask);
    wk_vf32 value = wk_vsplat(left[k]);
    EACH_SUM (v) {
      const float *panel = weights[v / WK_PANEL_VECTORS] + k * block->panel_row_stride;
      sums[v] = wk_vfma(value, wk_vload(panel + v % WK_PANEL_VECTORS * WK_LANES), sums[v]);
    }
  }

  if (block->addend)
    EACH_SUM (v) sums[v] += wk_vload(block->addend + row * block->addend_stride + v * WK_LANES);
  if (block->clamp) {
    wk_vf32 low = wk_vsplat(block->clamp->low), high = wk_vsplat(block->clamp->high);
    EACH_SUM (v) sums[v] = wk_vclamp(sums[v], low, high);
  }
  EACH_SUM (v) wk_vstore(block->output + row * block->output_stride + v * WK_LANES, sums[v]);
}

static WK_INLINE void multiply(const wk_sparse_block *block, int panels) {
  if (panels > PANELS) return;
  const float *weights[PANELS];
  WK_UNROLL
  for (int p = 0; p < panels; p++) weights[p] = opaque(block->panels + p * block->panel_stride);
  /* Each row fetches its share of the next block into L2. */
  int64_t lines = DEPTH * WIDTH / LINE_FLOATS, line = 0, owed = 0;
  for (int64_t row = 0; row < block->rows; row++) {
    for (owed += lines; owed > 0; owed -= block->rows, line++) {
      WK_UNROLL
      for (int p = 0; p < panels; p++) {
        int64_t ahead = p * block->panel_stride + line * LINE_FLOATS;
        __builtin_prefetch((const void *)(block->next_panels + (size_t)ahead * sizeof(float)), 0,
                           2);
      }
    }
    if (row + ROWS_AHEAD < block->rows) fetch_row(block, row + ROWS_AHEAD, panels * WIDTH);
    multiply_row(block, row, panels, weights);
  }
}

static void multiply_1(const wk_sparse_block *block) { multiply(block, 1); }
static void multiply_2(const wk_sparse_block *block) { multiply(block, 2); }
static void multiply_3(const wk_sparse_block *block) { multiply(block, 3); }
static void multiply_4(const wk_sparse_block *block) { multiply(block, 4); }
static void multiply_5(const wk_sparse_block *block) { multiply(block, 5); }
static void multiply_6(const wk_sparse_block *block) { multiply(block, 6); }

static bool are_finite(const float *values, int64_t count) {
  wk_vu32 poison = {0};
  for (int64_t i = 0; i < count; i += WK_LANES) {
    wk_vf32 value = wk_vload(values + i);
    /* NOLINTNEXTLINE(misc-redundant-expression): it is NaN unless the value is finite */
    poison |= (wk_vu32)(value - value);
  }
  return !wk_vany(wk_visnan((wk_vf32)poison));
}

const wk_sparse_table WK_ISA(wk_sparse) = {
    .depth = DEPTH,
    .fewest_panels = PANELS < 4 ? PANELS : 4,
    .most_panels = PANELS,
    /* Measured on x86-64. Other processors may have fewer loads for each FMA. */
    .element_cost = WK_LANES >= 8 ? 1.35f : 2,
    .find_nonzeros = find_nonzeros,
    .multiply = {multiply_1, multiply_2, multiply_3, multiply_4, multiply_5, multiply_6},
    .are_finite = are_finite};
