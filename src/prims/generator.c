/* MT19937, as Matsumoto and Nishimura defined it. */
#include "prims/generator.h"

#include <math.h>

#include "base/system.h"

enum { WORDS = 624, MIDDLE = 397 };

void wk_generator_seed(wk_generator *generator, uint64_t seed) {
  *generator = (wk_generator){.seeded = true, .next = WORDS, .words = {(uint32_t)seed}};
  for (uint32_t i = 1; i < WORDS; i++) {
    uint32_t previous = generator->words[i - 1];
    generator->words[i] = 1812433253u * (previous ^ previous >> 30) + i;
  }
}

static void twist(uint32_t *words) {
  for (int i = 0; i < WORDS; i++) {
    uint32_t joined = (words[i] & 0x80000000u) | (words[(i + 1) % WORDS] & 0x7fffffffu);
    words[i] = words[(i + MIDDLE) % WORDS] ^ joined >> 1 ^ (joined & 1 ? 0x9908b0dfu : 0);
  }
}

uint32_t wk_generator_next32(wk_generator *generator) {
  /* Like PyTorch's, an unseeded stream differs from process to process. */
  if (!generator->seeded)
    wk_generator_seed(generator, (uint64_t)wk_clock_ns() ^ (uintptr_t)generator);
  if (generator->next == WORDS) {
    twist(generator->words);
    generator->next = 0;
  }
  uint32_t bits = generator->words[generator->next++];
  bits ^= bits >> 11;
  bits ^= bits << 7 & 0x9d2c5680u;
  bits ^= bits << 15 & 0xefc60000u;
  return bits ^ bits >> 18;
}

uint64_t wk_generator_next64(wk_generator *generator) {
  uint64_t high = wk_generator_next32(generator);
  return high << 32 | wk_generator_next32(generator);
}

double wk_generator_unit(wk_generator *generator) {
  return (double)(wk_generator_next64(generator) & ((UINT64_C(1) << 53) - 1)) * 0x1p-53;
}

double wk_generator_normal(wk_generator *generator) {
  if (generator->has_spare_double) {
    generator->has_spare_double = false;
    return generator->spare_double;
  }
  double angle = 2 * M_PI * wk_generator_unit(generator);
  double radius = sqrt(-2 * log1p(-wk_generator_unit(generator)));
  generator->has_spare_double = true;
  generator->spare_double = radius * sin(angle);
  return radius * cos(angle);
}
