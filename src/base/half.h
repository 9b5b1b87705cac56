/* float16 and bfloat16 as bit patterns, converted with rounding to nearest even. */
#pragma once

#include <string.h>

#include "base/common.h"

static inline uint32_t wk_float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float wk_float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float wk_bf16_to_float(uint16_t half) {
  return wk_float_from_bits((uint32_t)half << 16);
}

static inline uint16_t wk_bf16_from_float(float value) {
  uint32_t bits = wk_float_bits(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return 0x7fc0;
  return (uint16_t)((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

static inline float wk_f16_to_float(uint16_t half) {
  uint32_t sign = (uint32_t)(half & 0x8000) << 16, magnitude = half & 0x7fff;
  if (magnitude >= 0x7c00) return wk_float_from_bits(sign | 0x7f800000 | (magnitude << 13));
  if (magnitude < 0x0400)
    return wk_float_from_bits(sign | wk_float_bits((float)magnitude * 0x1p-24f));
  return wk_float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

static inline uint16_t wk_f16_from_float(float value) {
  uint32_t bits = wk_float_bits(value), magnitude = bits & 0x7fffffff;
  uint32_t sign = (bits >> 16) & 0x8000;
  if (magnitude > 0x7f800000) return (uint16_t)(sign | 0x7e00);
  if (magnitude >= 0x477ff000) return (uint16_t)(sign | 0x7c00);
  /* Adding a half leaves a subnormal's ten bits at the bottom, rounded by the hardware. */
  if (magnitude < 0x38800000)
    return (uint16_t)(sign | (wk_float_bits(wk_float_from_bits(magnitude) + 0.5f) - 0x3f000000));
  magnitude += 0xfff + ((magnitude >> 13) & 1);
  return (uint16_t)(sign | ((magnitude - ((127 - 15) << 23)) >> 13));
}
