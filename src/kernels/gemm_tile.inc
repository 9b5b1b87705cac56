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
    EACH_SUM (r, v) spilled[r][v] = sums[r][v];
    NAME(finish_slowly)(tile, spilled);
    return;
  }
  const T *bias = tile->column_bias, *addend = tile->addend;
  if (bias)
    EACH_SUM (r, v) sums[r][v] += OP(wk_vload)(bias + v * LANES);
  if (addend)
    EACH_SUM (r, v) sums[r][v] += OP(wk_vload)(addend + r * tile->addend_stride + v * LANES);
  if (tile->clamp)
    EACH_SUM (r, v) sums[r][v] = CLAMP(sums[r][v], tile->clamp);
  EACH_SUM (r, v)
    OP(wk_vstore)((T *)tile->output + r * tile->output_stride + v * LANES, sums[r][v]);
}

/* Adds the products of column k of the left rows with one row of a panel. */
static WK_INLINE void NAME(accumulate_row)(panel_kind kind, int rows, int vectors,
                                           V sums[][TILE_VECTORS], const T *const left[], int64_t k,
                                           const void *panel_row) {
  V right[TILE_VECTORS];
  WK_UNROLL
  for (int v = 0; v < vectors; v++) right[v] = LOAD_PANEL(kind, panel_row, v * LANES);
  EACH_SUM (r, v) sums[r][v] = OP(wk_vaccumulate)(sums[r][v], OP(wk_vsplat)(left[r][k]), right[v]);
}

static WK_INLINE void NAME(accumulate)(panel_kind kind, int rows, int vectors,
                                       V sums[][TILE_VECTORS], const T *const left[],
                                       const void *panel, int64_t k) {
  NAME(accumulate_row)
  (kind, rows, vectors, sums, left, k, (const char *)panel + k * panel_row_bytes(kind));
}

/* One or two rows are bound by memory, and have too few sums to hide the latency of FMA. So the
 * depth is cut into parts that advance together: several streams come from memory faster than one
 * does, and faster without prefetch instructions. Returns how far it got. */
static WK_INLINE int64_t NAME(sum_in_parts)(const wk_gemm_tile *tile, panel_kind kind, int rows,
                                            int vectors, V sums[][TILE_VECTORS],
                                            const T *const left[]) {
  const int parts = 4 / rows;
  int64_t length = tile->depth / parts;
  for (int64_t k = 0; k < length; k++) {
    WK_UNROLL
    for (int part = 0; part < parts; part++) {
      int64_t index = part * length + k;
      NAME(accumulate)(kind, rows, vectors, sums + part * rows, left, tile->panel, index);
    }
  }
  WK_UNROLL
  for (int part = 1; part < parts; part++)
    EACH_SUM (r, v) sums[r][v] += sums[part * rows + r][v];
  return parts * length;
}

/* The main loop of taller tiles, which takes whole rounds of the depth. Returns how far it got. */
static WK_INLINE int64_t NAME(sum_in_rounds)(const wk_gemm_tile *tile, panel_kind kind, int rows,
                                             int vectors, V sums[][TILE_VECTORS],
                                             const T *const left[]) {
  const int row_bytes = panel_row_bytes(kind);
  WK_UNROLL
  for (int r = 0; r < rows; r++) {
    const T *output = (const T *)tile->output + r * tile->output_stride;
    __builtin_prefetch(output + tile->columns - 1, 1);
    if (tile->addend)
      __builtin_prefetch((const T *)tile->addend + r * tile->addend_stride + tile->columns - 1);
  }
  const char *panel = tile->panel;
  uintptr_t prefetch = tile->prefetch;
  int64_t end = tile->depth & -ROUND_DEPTH, share = ROUND_DEPTH * tile->prefetch_step;
  for (int64_t k = 0; k != end; k += ROUND_DEPTH, panel += ROUND_DEPTH * row_bytes) {
    prefetch_round(prefetch, share, row_bytes);
    prefetch += (uintptr_t)share;
    WK_UNROLL
    for (int i = 0; i < ROUND_DEPTH; i++)
      NAME(accumulate_row)(kind, rows, vectors, sums, left, k + i, panel + i * row_bytes);
  }
  return end;
}

static WK_INLINE void NAME(multiply)(const wk_gemm_tile *tile, panel_kind kind, int rows,
                                     int vectors) {
  const T *left[WK_GEMM_TILE_ROWS];
  V sums[WK_GEMM_TILE_ROWS][TILE_VECTORS];
  WK_UNROLL
  for (int r = 0; r < rows; r++) left[r] = (const T *)tile->left + r * tile->left_stride;
  WK_UNROLL
  for (int i = 0; i < WK_GEMM_TILE_ROWS * TILE_VECTORS; i++)
    sums[i / TILE_VECTORS][i % TILE_VECTORS] = (V){0};
  int64_t k = rows <= 2 ? NAME(sum_in_parts)(tile, kind, rows, vectors, sums, left)
                        : NAME(sum_in_rounds)(tile, kind, rows, vectors, sums, left);
  WK_NO_UNROLL
  for (; k < tile->depth; k++) NAME(accumulate)(kind, rows, vectors, sums, left, tile->panel, k);
  NAME(finish)(tile, rows, vectors, sums);
}

#undef LANES
#undef T
#undef V
#undef NAME
#undef OP
#undef LOAD_PANEL
#undef CLAMP
