/* Biased coins, each a function of a key and of its own number, so that any number of threads and
 * every instruction set flip the same ones. */
#pragma once

#include "kernels/isa.h"

typedef struct wk_coin_flips_table {
  /* Flips coins `first` to `first + count`, each true with a chance of threshold / 2^31. */
  void (*flip)(bool *coins, uint64_t key, uint32_t first, int64_t count, uint32_t threshold);
} wk_coin_flips_table;

WK_DECLARE_ISA_TABLE(wk_coin_flips_table, wk_coin_flips)
