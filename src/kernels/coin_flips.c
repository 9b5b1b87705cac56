#include "kernels/coin_flips.h"

/* A loop of this fixed length becomes whole vectors on every instruction set. */
enum { BATCH = 64 };

/* The finalizer of MurmurHash3: each bit of the result depends on all those of `x`. */
static WK_INLINE uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

/* With half of the key in each round, one key's coins are not another's shifted along. */
static WK_INLINE bool coin(uint64_t key, uint32_t number, uint32_t threshold) {
  return scramble(scramble(number + (uint32_t)key) ^ (uint32_t)(key >> 32)) >> 1 < threshold;
}

static void flip(bool *coins, uint64_t key, uint32_t first, int64_t count, uint32_t threshold) {
  for (; count >= BATCH; count -= BATCH, coins += BATCH, first += BATCH)
    for (uint32_t i = 0; i < BATCH; i++) coins[i] = coin(key, first + i, threshold);
  for (uint32_t i = 0; i < count; i++) coins[i] = coin(key, first + i, threshold);
}

const wk_coin_flips_table WK_ISA(wk_coin_flips) = {.flip = flip};
