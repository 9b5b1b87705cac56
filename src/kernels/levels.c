#include "kernels/levels.h"

#include "kernels/integer_tile.h"
#include "kernels/simd/activate.h"

static void to_unsigned(void *target, const void *source, int64_t count, bool is_signed) {
  uint8_t *restrict to = target, flip = is_signed ? 0x80 : 0;
  const uint8_t *restrict from = source;
  for (int64_t i = 0; i < count; i++) to[i] = from[i] ^ flip;
}

static WK_INLINE wk_vf32 load_columns(const wk_strip *strip, wk_per_column from, int v) {
  if (!from.values) return wk_vzero();
  if (from.stride == 0) return wk_vsplat(*from.values);
  int64_t left = strip->columns - v * WK_LANES;
  return left > 0 ? wk_vload_upto(from.values + v * WK_LANES, left) : wk_vzero();
}

static WK_INLINE wk_vf32 weight_zeros(const wk_strip *strip, int v) {
  return load_columns(strip, strip->weight_zero, v) + strip->weight_shift;
}

static WK_INLINE wk_vf32 shifted(const int32_t *sums, wk_vu32 shift) {
  return wk_vto_float((wk_vi32)((wk_vu32)wk_vload_i32(sums) + shift));
}

/* ---- The epilogue ---- */

typedef struct quantizer {
  wk_vf32 inverse_scale, zero_point, low, high; /* the bounds come before the zero point */
  char *output;
  int64_t stride, columns;
} quantizer;

/* `clamp` is optional. It narrows the bounds, for a positive scale. */
static WK_INLINE quantizer quantizer_for(const wk_strip *strip, const wk_strip_target *target,
                                         const wk_activation *clamp) {
  const wk_requantization *to = target->requantization;
  wk_vf32 inverse = wk_vsplat(to->inverse_scale), zero = wk_vsplat(to->zero_point);
  wk_vf32 low = to->low - zero, high = to->high - zero;
  return (quantizer){inverse,
                     zero,
                     clamp ? wk_vclamp(clamp->low * inverse, low, high) : low,
                     clamp ? wk_vclamp(clamp->high * inverse, low, high) : high,
                     target->output,
                     target->output_stride,
                     strip->columns};
}

static WK_INLINE void store_levels(const quantizer *q, int64_t row, const wk_vf32 *reals) {
  char *output = q->output + row * q->stride, partial[WK_INTEGER_COLUMNS];
  bool is_whole = q->columns == WK_INTEGER_COLUMNS;
  WK_EACH_VECTOR (v) {
    wk_vf32 steps = wk_vclamp(reals[v] * q->inverse_scale, q->low, q->high);
    wk_vstore_bytes((is_whole ? output : partial) + v * WK_LANES,
                    (wk_vi32)(steps + WK_ROUNDER + q->zero_point));
  }
  if (is_whole) return;
  /* In pieces of fixed sizes, since a call would spill the caller's vectors. */
  const char *rest = partial;
  WK_UNROLL
  for (int size = WK_INTEGER_COLUMNS / 2; size > 0; size /= 2) {
    if (!(q->columns & size)) continue;
    memcpy(output, rest, (size_t)size);
    output += size;
    rest += size;
  }
}

/* Whether it is the epilogue of a statically quantized layer, which takes one pass. */
static bool is_static(const wk_strip *strip, const wk_strip_target *target) {
  return strip->has_equal_rows && target->requantization && !target->residual &&
         target->requantization->inverse_scale > 0 &&
         target->activation->kind <= WK_ACTIVATION_CLAMP;
}

/* From the strip's values, or else from `sums` plus `shifts`. */
static WK_INLINE void finish_static(const wk_strip *strip, const wk_strip_target *target,
                                    const int32_t *sums, const wk_vu32 *shifts) {
  const bool clamps = target->activation->kind == WK_ACTIVATION_CLAMP;
  const quantizer q = quantizer_for(strip, target, clamps ? target->activation : NULL);
  const float *values = *strip->values;
  wk_vf32 scales[WK_INTEGER_VECTORS], bias[WK_INTEGER_VECTORS], reals[WK_INTEGER_VECTORS];
  WK_EACH_VECTOR (v) {
    scales[v] = strip->row->scale * load_columns(strip, strip->weight_scale, v);
    bias[v] = load_columns(strip, strip->bias, v);
  }
  for (int64_t r = 0, rows = strip->rows; r < rows; r++) {
    WK_EACH_VECTOR (v) {
      int64_t at = r * WK_INTEGER_COLUMNS + v * WK_LANES;
      wk_vf32 value = shifts ? shifted(sums + at, shifts[v]) : wk_vload(values + at);
      reals[v] = wk_vfma(value, scales[v], bias[v]);
    }
    store_levels(&q, r, reals);
  }
}

static void scale_values(const wk_strip *given, const wk_strip_target *target) {
  const wk_strip strip = *given;
  wk_vf32 scales[WK_INTEGER_VECTORS], bias[WK_INTEGER_VECTORS];
  WK_EACH_VECTOR (v) {
    scales[v] = load_columns(&strip, strip.weight_scale, v);
    bias[v] = load_columns(&strip, strip.bias, v);
  }
  for (int64_t r = 0; r < strip.rows; r++) {
    float scale = strip.row[r].scale;
    WK_EACH_VECTOR (v) {
      float *values = &strip.values[r][v * WK_LANES];
      wk_vstore(values, wk_vfma(wk_vload(values), scale * scales[v], bias[v]));
    }
  }
  for (int64_t r = 0; target->residual && r < strip.rows; r++) {
    wk_per_column residual = {target->residual + r * target->residual_stride, 1};
    WK_EACH_VECTOR (v) {
      float *values = &strip.values[r][v * WK_LANES];
      wk_vstore(values, wk_vload(values) + load_columns(&strip, residual, v));
    }
  }
}

static void finish_values(const wk_strip *strip, const wk_strip_target *target) {
  if (is_static(strip, target)) {
    finish_static(strip, target, NULL, NULL);
    return;
  }
  scale_values(strip, target);
  wk_activate_rows(target->activation, *strip->values, 0, 1, strip->rows * WK_INTEGER_COLUMNS);
  if (target->requantization) {
    const quantizer q = quantizer_for(strip, target, NULL);
    for (int64_t r = 0; r < strip->rows; r++) {
      wk_vf32 reals[WK_INTEGER_VECTORS];
      WK_EACH_VECTOR (v) reals[v] = wk_vload(&strip->values[r][v * WK_LANES]);
      store_levels(&q, r, reals);
    }
    return;
  }
  for (int64_t r = 0; r < strip->rows; r++)
    for (int64_t c = 0; c < strip->columns; c += WK_LANES)
      wk_vstore_upto((float *)target->output + r * target->output_stride + c,
                     wk_vload(&strip->values[r][c]), strip->columns - c);
}

/* ---- The sums ---- */

/* The input's zero point goes while the sums are integers, so nothing is lost to cancellation. */
static void finish_sums(const wk_strip *given, const wk_strip_target *target, const int32_t *sums,
                        const int32_t *column_sums, int row_shift) {
  const wk_strip strip = *given;
  wk_vu32 codes[WK_INTEGER_VECTORS], shifts[WK_INTEGER_VECTORS];
  wk_vf32 zeros[WK_INTEGER_VECTORS];
  WK_EACH_VECTOR (v) {
    codes[v] = (wk_vu32)wk_vload_i32(column_sums + v * WK_LANES);
    shifts[v] = codes[v] * (uint32_t)(row_shift - strip.row->level);
    zeros[v] = weight_zeros(&strip, v);
  }
  if (is_static(given, target) && strip.row->excess == 0 && !strip.has_weight_zeros) {
    finish_static(given, target, sums, shifts);
    return;
  }
  for (int64_t r = 0; r < strip.rows; r++, sums += WK_INTEGER_COLUMNS) {
    wk_strip_row row = strip.row[r];
    bool is_plain = row.excess == 0 && !strip.has_weight_zeros;
    WK_EACH_VECTOR (v) {
      wk_vf32 value = shifted(sums + v * WK_LANES, codes[v] * (uint32_t)(row_shift - row.level));
      if (!is_plain) value -= row.excess * wk_vto_float((wk_vi32)codes[v]) + row.total * zeros[v];
      wk_vstore(&strip.values[r][v * WK_LANES], value);
    }
  }
  finish_values(given, target);
}

static WK_INLINE wk_vf32 load_levels(const void *bytes, int64_t at) {
  return wk_vto_float(wk_vload_u8((const char *)bytes + at));
}

static void depthwise(const wk_strip *strip, const wk_strip_target *target,
                      const wk_integer_tile *given, float *weights) {
  const wk_integer_tile tile = *given;
  wk_vf32 totals[WK_INTEGER_VECTORS] = {0};
  WK_EACH_VECTOR (v) {
    wk_vf32 zeros = weight_zeros(strip, v);
    for (int64_t at = v * WK_LANES; at < tile.runs * WK_INTEGER_COLUMNS; at += WK_INTEGER_COLUMNS) {
      wk_vstore(weights + at, load_levels(tile.panel, at) - zeros);
      totals[v] += wk_vload(weights + at);
    }
  }
  for (int64_t first = 0; first < strip->rows; first += WK_DEPTHWISE_ROWS) {
    wk_vf32 sums[WK_DEPTHWISE_ROWS][WK_INTEGER_VECTORS];
    WK_EACH_BELOW (r, WK_DEPTHWISE_ROWS) {
      const wk_strip_row *row = &strip->row[first + r];
      WK_EACH_VECTOR (v) sums[r][v] = -((float)row->level + row->excess) * totals[v];
    }
    const void *const *list = tile.rows + first;
    WK_NO_UNROLL
    for (int64_t tap = 0; tap < tile.runs; tap++, list += tile.run_stride)
      WK_EACH_VECTOR (v) {
        wk_vf32 weight = wk_vload(weights + tap * WK_INTEGER_COLUMNS + v * WK_LANES);
        WK_EACH_BELOW (r, WK_DEPTHWISE_ROWS)
          sums[r][v] =
              wk_vfma(load_levels(list[r], tile.offset + v * WK_LANES), weight, sums[r][v]);
      }
    WK_EACH_BELOW (r, WK_DEPTHWISE_ROWS)
      WK_EACH_VECTOR (v) wk_vstore(&strip->values[first + r][v * WK_LANES], sums[r][v]);
  }
  finish_values(strip, target);
}

static void look_up(uint8_t *output, const uint8_t *input, int64_t count, const uint8_t *table) {
  int64_t i = 0;
#if defined(WK_BUILD_AVX2) || defined(WK_BUILD_AVX512)
  /* A shuffle looks among 16 entries, and gives 0 where an index has its top bit. A saturating
   * addition sets that bit in all but the indices below 16. */
  for (; i + 32 <= count; i += 32) {
    __m256i rest = _mm256_loadu_si256((const void *)(input + i)), found = _mm256_setzero_si256();
    WK_EACH_BELOW (part, 16) {
      __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + part));
      found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70)));
      rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256((void *)(output + i), found);
  }
#endif
  for (; i < count; i++) output[i] = table[input[i]];
}

const wk_levels_table WK_ISA(wk_levels) = {to_unsigned, finish_sums, depthwise, look_up};
