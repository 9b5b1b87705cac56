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

/* The input's zero point goes while the sums are integers, so nothing is lost to cancellation. */
static void center(const wk_strip *given, const int32_t *sums, const int32_t *column_sums,
                   int row_shift) {
  const wk_strip strip = *given;
  wk_vi32 codes[WK_INTEGER_VECTORS];
  wk_vf32 zeros[WK_INTEGER_VECTORS];
  WK_EACH_VECTOR (v) {
    codes[v] = wk_vload_i32(column_sums + v * WK_LANES);
    zeros[v] = weight_zeros(&strip, v);
  }
  for (int64_t r = 0; r < strip.rows; r++, sums += WK_INTEGER_COLUMNS) {
    wk_strip_row row = strip.row[r];
    bool is_plain = row.excess == 0 && !strip.has_weight_zeros;
    WK_EACH_VECTOR (v) {
      wk_vu32 shift = (wk_vu32)codes[v] * (uint32_t)(row_shift - row.level);
      wk_vf32 value = wk_vto_float((wk_vi32)((wk_vu32)wk_vload_i32(sums + v * WK_LANES) + shift));
      if (!is_plain) value -= row.excess * wk_vto_float(codes[v]) + row.total * zeros[v];
      wk_vstore(&strip.values[r][v * WK_LANES], value);
    }
  }
}

static WK_INLINE wk_vf32 load_levels(const void *bytes, int64_t at) {
  return wk_vto_float(wk_vload_u8((const char *)bytes + at));
}

static void depthwise(const wk_strip *strip, const wk_integer_tile *given, float *weights) {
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

static void store_levels(const wk_strip *given, const wk_strip_target *target) {
  const wk_strip strip = *given;
  const wk_requantization to = *target->requantization;
  const int64_t stride = target->output_stride;
  wk_vf32 low = wk_vsplat(to.low - to.zero_point), high = wk_vsplat(to.high - to.zero_point);
  char *output = target->output, partial[WK_INTEGER_COLUMNS];
  bool is_whole = strip.columns == WK_INTEGER_COLUMNS;
  for (int64_t r = 0; r < strip.rows; r++) {
    WK_EACH_VECTOR (v) {
      wk_vf32 steps = wk_vload(&strip.values[r][v * WK_LANES]) * to.inverse_scale;
      wk_vf32 levels = wk_vclamp(steps, low, high) + WK_ROUNDER + to.zero_point;
      wk_vstore_bytes((is_whole ? output + r * stride : partial) + v * WK_LANES, (wk_vi32)levels);
    }
    if (!is_whole) memcpy(output + r * stride, partial, (size_t)strip.columns);
  }
}

static void finish(const wk_strip *strip, const wk_strip_target *target) {
  scale_values(strip, target);
  wk_activate_rows(target->activation, *strip->values, 0, 1, strip->rows * WK_INTEGER_COLUMNS);
  if (target->requantization) {
    store_levels(strip, target);
    return;
  }
  for (int64_t r = 0; r < strip->rows; r++)
    for (int64_t c = 0; c < strip->columns; c += WK_LANES)
      wk_vstore_upto((float *)target->output + r * target->output_stride + c,
                     wk_vload(&strip->values[r][c]), strip->columns - c);
}

const wk_levels_table WK_ISA(wk_levels) = {to_unsigned, center, depthwise, finish};
