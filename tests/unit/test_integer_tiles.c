/* The exact integer tiles, against plain loops. */
#include <string.h>

#include "kernels/integer.h"
#include "support.h"

enum { RUNS = 2, MOST_DEPTH = 132, ROWS = WK_INTEGER_MOST_ROWS, COLUMNS = WK_INTEGER_COLUMNS };

typedef struct problem {
  uint8_t bytes[RUNS][ROWS][MOST_DEPTH];
  int8_t panel[RUNS * MOST_DEPTH * COLUMNS];
  int depth, padded; /* of a run */
  bool is_signed;
} problem;

/* Extreme values would saturate a multiplication of bytes. */
static void fill(problem *p, bool extreme) {
  memset(p->panel, 0, sizeof p->panel);
  for (int run = 0; run < RUNS; run++)
    for (int k = 0; k < p->depth; k++) {
      for (int r = 0; r < ROWS; r++)
        p->bytes[run][r][k] = (uint8_t)(extreme ? (r % 2 ? 255 : 128) : wk_test_int(0, 255));
      for (int c = 0; c < COLUMNS; c++)
        p->panel[wk_panel_index(c, run * p->padded + k)] =
            (int8_t)(extreme ? (c % 2 ? 127 : -128) : wk_test_int(-128, 127));
    }
}

static int32_t plain_sum(const problem *p, int row, int column, int shift) {
  int32_t sum = 0;
  for (int run = 0; run < RUNS; run++)
    for (int k = 0; k < p->depth; k++) {
      uint8_t byte = p->bytes[run][row][k];
      int value = (p->is_signed ? (int8_t)byte + 128 : byte) - shift;
      sum += value * p->panel[wk_panel_index(column, run * p->padded + k)];
    }
  return sum;
}

static void check_problem(const problem *p) {
  const wk_integer_table *table = wk_integer_kernels();
  int16_t converted[RUNS][ROWS][1 + MOST_DEPTH], expanded[RUNS * MOST_DEPTH * COLUMNS];
  const void *rows[RUNS * ROWS];
  for (int i = 0; i < RUNS * ROWS; i++) {
    rows[i] = converted[i / ROWS][i % ROWS];
    table->convert(converted[i / ROWS][i % ROWS] + 1, p->bytes[i / ROWS][i % ROWS], p->depth,
                   p->is_signed);
  }
  int32_t sums[2][ROWS][COLUMNS];
  wk_integer_tile tile = {rows,     RUNS,   ROWS, sizeof(int16_t), p->padded / WK_QUAD,
                          p->panel, sums[0]};
  wk_integer_tile on_expanded = tile;
  on_expanded.panel = expanded;
  on_expanded.sums = sums[1];
  table->expand(expanded, p->panel, RUNS * tile.quads);
  for (int height = 1; height <= table->tile_rows; height++) {
    memset(sums, 0, sizeof sums);
    table->tile[height - 1](&tile);
    table->expanded_tile[height - 1](&on_expanded);
    assert_memory_equal(sums[0], sums[1], sizeof sums[0]);
    for (int r = 0; r < ROWS; r++)
      for (int c = 0; c < COLUMNS; c++)
        assert_int_equal(sums[0][r][c], r < height ? plain_sum(p, r, c, table->row_shift) : 0);
  }
}

static void check_sums(void) {
  static const int depths[] = {1, 3, 4, 5, 16, 31, 32, 33, 64, 67, MOST_DEPTH};
  for (int i = 0; i < 4 * WK_COUNT(depths); i++) {
    problem p = {.depth = depths[i / 4], .is_signed = i & 1};
    p.padded = (int)wk_round_up(p.depth, WK_QUAD);
    fill(&p, i & 2);
    check_problem(&p);
  }
}

static void sums_are_exact_and_never_saturate(void **state) {
  (void)state;
  wk_test_each_integer_isa(check_sums);
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(sums_are_exact_and_never_saturate)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
