/* A tile of any size in plain loops, for element types that have no vectors. The includer defines
 * T, the function's name PLAIN_TILE, and PRODUCT(a, b). */

static void PLAIN_TILE(const wk_gemm_tile *tile) {
  const T *left = tile->left, *panel = tile->panel, *addend = tile->addend;
  const T *column_bias = tile->column_bias, *row_bias = tile->row_bias;
  for (int64_t row = 0; row < tile->rows; row++) {
    T sums[PLAIN_WIDTH] = {0};
    for (int64_t k = 0; k < tile->depth; k++)
      for (int column = 0; column < PLAIN_WIDTH; column++)
        sums[column] += PRODUCT(left[row * tile->left_stride + k], panel[k * PLAIN_WIDTH + column]);
    for (int64_t column = 0; column < tile->columns; column++) {
      T sum = sums[column];
      if (column_bias) sum += column_bias[column];
      if (row_bias) sum += row_bias[row];
      if (addend) sum += addend[row * tile->addend_stride + column];
      ((T *)tile->output)[row * tile->output_stride + column] = sum;
    }
  }
}

#undef T
#undef PLAIN_TILE
#undef PRODUCT
