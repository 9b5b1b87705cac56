/* The register tile for one element type. The includer defines T and its vector V; NAME(name),
 * which adds the type's suffix to a name; OP(name), which does so for a function of simd.h;
 * LOAD_PANEL(kind, panel, index); and CLAMP(vector, activation). */

#define LANES ((int)(sizeof(V) / sizeof(T)))

/* The whole epilogue, for the tiles that have a ragged edge or a bias for each row. */
__attribute__((noinline)) static void NAME(finish_slowly)(const wk_gemm_tile *tile,
                                                          V sums[][TILE_VECTORS]) {
  const T *column_bias = tile->column_bias, *row_bias = tile->row_bias, *addend = tile->addend;
  for (int64_t row = 0; row < tile->rows; row++)
    for (int64_t column = 0; column < tile->columns; column += LANES) {
      int64_t left = tile->columns - column;
      V sum = sums[row][column / LANES];
      if (column_bias) sum += OP(wk_vload_upto)(column_bias + column, left);
      if (row_bias) sum += row_bias[row];
      if (addend) sum += OP(wk_vload_upto)(addend + row * tile->addend_stride + column, left);
      if (tile->clamp) sum = CLAMP(sum, tile->clamp);
      OP(wk_vstore_upto)((T *)tile->output + row * tile->output_stride + column, sum, left);
    }
}

static WK_INLINE void NAME(finish)(const wk_gemm_tile *tile, int rows, int vectors,
                                   V sums[][TILE_VECTORS]) {
  if (tile->columns != vectors * LANES || tile->row_bias) {
    /* A copy, since sums whose address escaped would not stay in registers. */
    V spilled[WK_GEMM_TILE_ROWS][TILE_VECTORS];
    EACH_SUM spilled[r][v] = sums[r][v];
    NAME(finish_slowly)(tile, spilled);
    return;
  }
  const T *bias = tile->column_bias, *addend = tile->addend;
  if (bias) {
    EACH_SUM sums[r][v] += OP(wk_vload)(bias + v * LANES);
  }
  if (addend) {
    EACH_SUM sums[r][v] += OP(wk_vload)(addend + r * tile->addend_stride + v * LANES);
  }
  if (tile->clamp) {
    EACH_SUM sums[r][v] = CLAMP(sums[r][v], tile->clamp);
  }
  EACH_SUM OP(wk_vstore)((T *)tile->output + r * tile->output_stride + v * LANES, sums[r][v]);
}

/* Adds the products of column k of the left rows with row k of the panel. */
static WK_INLINE void NAME(accumulate)(panel_kind kind, int rows, int vectors,
                                       V sums[][TILE_VECTORS], const T *const left[],
                                       const void *panel, int64_t k) {
  V right[TILE_VECTORS];
  WK_UNROLL for (int v = 0; v < vectors; v++) right[v] =
      LOAD_PANEL(kind, panel, (k * TILE_VECTORS + v) * LANES);
  EACH_SUM sums[r][v] = OP(wk_vfma)(OP(wk_vsplat)(left[r][k]), right[v], sums[r][v]);
}

static WK_INLINE void NAME(multiply)(const wk_gemm_tile *tile, panel_kind kind, int rows,
                                     int vectors) {
  /* One or two rows have too few sums to hide the latency of FMA, so successive k take turns among
   * several sets of them. Such a tile is alone on its panel, and so it prefetches at full rate. */
  const int sets = rows == 1 ? 4 : rows == 2 ? 2 : 1, unroll = rows == 1 ? 4 : 2;
  const int lines =
      (int)wk_ceil_div(TILE_VECTORS * sizeof(V) / (kind == PANEL_PLAIN ? 1 : 2), WK_CACHE_LINE);
  const T *left[WK_GEMM_TILE_ROWS];
  V sums[WK_GEMM_TILE_ROWS][TILE_VECTORS];
  WK_UNROLL for (int r = 0; r < rows; r++) left[r] = (const T *)tile->left + r * tile->left_stride;
  WK_UNROLL for (int set = 0; set < sets; set++) EACH_SUM sums[set * rows + r][v] = (V){0};

  uintptr_t prefetch = tile->prefetch;
  int64_t k = 0;
  for (; k + unroll <= tile->depth; k += unroll) {
    WK_UNROLL for (int i = 0; i < unroll; i++) {
      WK_UNROLL for (int line = 0; line < lines; line++)
          __builtin_prefetch((const void *)(prefetch + line * WK_CACHE_LINE), 0, 2);
      prefetch += tile->prefetch_step;
      NAME(accumulate)(kind, rows, vectors, sums + i % sets * rows, left, tile->panel, k + i);
    }
  }
  _Pragma("GCC unroll 1") for (; k < tile->depth; k++)
      NAME(accumulate)(kind, rows, vectors, sums, left, tile->panel, k);

  WK_UNROLL for (int set = 1; set < sets; set++) EACH_SUM sums[r][v] += sums[set * rows + r][v];
  NAME(finish)(tile, rows, vectors, sums);
}

#undef LANES
#undef T
#undef V
#undef NAME
#undef OP
#undef LOAD_PANEL
#undef CLAMP
