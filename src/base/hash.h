/* A 128-bit running hash: wide enough to stand for what it was fed, but not cryptographic. */
#pragma once

#include "base/common.h"

typedef struct wk_hash {
  uint64_t low, high;
} wk_hash;

static inline uint64_t wk_hash_fold(uint64_t a, uint64_t odd) {
  __uint128_t product = (__uint128_t)a * odd;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline void wk_hash_word(wk_hash *hash, uint64_t word) {
  uint64_t low = hash->low;
  hash->low = wk_hash_fold(low ^ word ^ 0x243f6a8885a308d3, 0x9e3779b97f4a7c15) + hash->high;
  hash->high = wk_hash_fold(hash->high + word + 0x13198a2e03707344, 0xd1b54a32d192ed03) ^ low;
}

static inline void wk_hash_mix(wk_hash *hash, wk_hash other) {
  wk_hash_word(hash, other.low);
  wk_hash_word(hash, other.high);
}

static inline bool wk_hash_equal(wk_hash a, wk_hash b) {
  return a.low == b.low && a.high == b.high;
}

void wk_hash_bytes(wk_hash *hash, const void *bytes, size_t length);
