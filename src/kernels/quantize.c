/* Each lane is a channel, so nothing here reduces across lanes, and a lane's four bytes of a quad
 * are put together by shifts. No rounding is fused away, so all processors choose the same codes.
 */
#include "kernels/quantize.h"

#include <float.h>

#include "kernels/integer_tile.h"

enum { TOP_CODE = 15, GROUP_VALUES = WK_GROUP * WK_INTEGER_COLUMNS };

static WK_INLINE wk_vf32 value_at(const float *values, int64_t depth) {
  return wk_vload(values + depth * WK_INTEGER_COLUMNS);
}

/* The nearest integer from 0 to `top`, plus WK_ROUNDER. A NaN gives 0. */
static WK_INLINE wk_vf32 nearest(wk_vf32 x, float top) {
  return wk_vmin(wk_vmax(x, wk_vzero()), wk_vsplat(top)) + WK_ROUNDER;
}

typedef struct range {
  wk_vf32 low, high; /* with zero between them */
  wk_vf32 poison;    /* zero, or NaN if a value is not finite */
} range;

static WK_INLINE range range_of(const float *values) {
  range r = {0};
  for (int k = 0; k < WK_GROUP; k++) {
    wk_vf32 x = value_at(values, k);
    r = (range){wk_vmin(x, r.low), wk_vmax(x, r.high), r.poison + x * 0};
  }
  return r;
}

/* Stores the channels' scales, and returns their inverses. The widest group of int4 gets a step
 * that is near the most that a byte can say, with room for the search to lengthen it. */
static WK_INLINE wk_vf32 choose_scale(char *scales, const float *values, int64_t groups,
                                      bool is_int8) {
  const float per_span = 1.0f / (TOP_CODE * 240);
  wk_vf32 scale = wk_vsplat(FLT_MIN), poison = wk_vzero();
  for (int64_t g = 0; g < groups; g++) {
    range r = range_of(values + g * GROUP_VALUES);
    wk_vf32 needed =
        is_int8 ? wk_vmax(r.high, -r.low) / INT8_MAX : r.high * per_span - r.low * per_span;
    scale = wk_vmax(needed, scale);
    poison += r.poison;
  }
  wk_vstore_i32(scales, (wk_vi32)(scale + poison));
  return 1 / scale;
}

static void quantize_int8(char *panel, const float *values, int64_t groups) {
  for (int column = 0; column < WK_INTEGER_COLUMNS; column += WK_LANES) {
    wk_vf32 inverse = choose_scale(panel + column * sizeof(float), values + column, groups, true);
    for (int64_t k = 0; k < groups * WK_GROUP; k += WK_QUAD) {
      wk_vu32 quad = {0};
      WK_EACH_BELOW (i, WK_QUAD)
        quad |= ((wk_vu32)(value_at(values + column, k + i) * inverse + WK_ROUNDER) & 0xff)
                << 8 * i;
      wk_vstore_i32(panel + WK_PANEL_HEADER + wk_panel_index(column, k), (wk_vi32)quad);
    }
  }
}

/* A line through a group's values as a function of their codes. It passes through the means. */
typedef struct line {
  wk_vf32 step, mean_code;
  wk_vf32 explained; /* of the values' variance: the more, the smaller the squared error */
} line;

/* Gives the codes x * inverse + start to values whose mean is zero, and fits a line to them. */
static WK_INLINE line fit_line(const wk_vf32 x[WK_GROUP], wk_vf32 inverse, wk_vf32 start) {
  wk_vf32 sum = wk_vzero(), squares = wk_vzero(), products = wk_vzero();
  _Pragma("GCC unroll 4") for (int k = 0; k < WK_GROUP; k++) {
    wk_vf32 code = nearest(x[k] * inverse + start, TOP_CODE) - WK_ROUNDER;
    sum += code;
    squares = wk_vfma(code, code, squares); /* exact */
    products += code * x[k];
  }
  wk_vf32 mean = sum / WK_GROUP, step = products / (squares - sum * mean);
  return (line){step, mean, step * products};
}

/* Tries grids that end a little short of the extreme values, or beyond them, and then the best
 * line's own grid. Equal codes fit no line, and the NaN that they give is never the best. */
static WK_INLINE line search(const wk_vf32 x[WK_GROUP], wk_vf32 low, wk_vf32 high) {
  static const float overhangs[] = {-0.1f, 0.2f, 0.5f};
  wk_vf32 per_span = 1 / (high - low);
  line best = {(high - low) / TOP_CODE, -low * per_span * TOP_CODE};
  for (int i = 0, count = WK_COUNT(overhangs); i <= count * count; i++) {
    wk_vf32 inverse = 1 / best.step, start = best.mean_code;
    if (i < count * count) {
      inverse = (TOP_CODE + overhangs[i / count] + overhangs[i % count]) * per_span;
      start = -low * inverse - overhangs[i / count];
    }
    line next = fit_line(x, inverse, start);
    wk_vmask better = wk_vgt(next.explained, best.explained);
    best = (line){wk_vselect(better, next.step, best.step),
                  wk_vselect(better, next.mean_code, best.mean_code),
                  wk_vselect(better, next.explained, best.explained)};
  }
  return best;
}

/* Works in units of the channels' scales. */
static WK_INLINE void quantize_group(char *block, int column, const float *values,
                                     wk_vf32 inverse) {
  wk_vf32 x[WK_GROUP], mean = wk_vzero();
  for (int k = 0; k < WK_GROUP; k++) mean += x[k] = value_at(values, k) * inverse;
  mean /= WK_GROUP;
  for (int k = 0; k < WK_GROUP; k++) x[k] -= mean;
  range r = range_of(values);
  line best = search(x, r.low * inverse - mean, r.high * inverse - mean);

  wk_vf32 step = nearest(wk_vmax(best.step, wk_vsplat(1)), UINT8_MAX);
  wk_vf32 per_step = 1 / (step - WK_ROUNDER);
  wk_vf32 zero = nearest((best.mean_code - mean * per_step) * WK_ZERO_STEPS, UINT8_MAX);
  wk_vstore_bytes(block + WK_NIBBLE_BYTES + column, (wk_vi32)step);
  wk_vstore_bytes(block + WK_NIBBLE_BYTES + WK_INTEGER_COLUMNS + column, (wk_vi32)zero);

  wk_vf32 start = mean * per_step + (zero - WK_ROUNDER) / WK_ZERO_STEPS;
  for (int k = 0; k < WK_GROUP; k += 2 * WK_QUAD) {
    wk_vu32 quads = {0};
    WK_EACH_BELOW (i, 2 * WK_QUAD) {
      wk_vu32 code = (wk_vu32)nearest(x[k + i] * per_step + start, TOP_CODE) & TOP_CODE;
      quads |= code << (i % WK_QUAD * 8 + wk_nibble_shift(i));
    }
    wk_vstore_i32(block + wk_nibble_index(column, k), (wk_vi32)quads);
  }
}

static void quantize_int4(char *panel, const float *values, int64_t groups) {
  for (int column = 0; column < WK_INTEGER_COLUMNS; column += WK_LANES) {
    wk_vf32 inverse = choose_scale(panel + column * sizeof(float), values + column, groups, false);
    for (int64_t g = 0; g < groups; g++)
      quantize_group(panel + WK_PANEL_HEADER + g * wk_block_bytes(WK_WEIGHT_INT4), column,
                     values + g * GROUP_VALUES + column, inverse);
  }
}

const wk_quantize_table WK_ISA(wk_quantize) = {quantize_int8, quantize_int4};
