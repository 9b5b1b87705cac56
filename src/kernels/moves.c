/* Moving elements: copies between layouts, which need only their size, and conversions. */
#include <complex.h>
#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd/simd.h"

/* `size` is a constant wherever these are inlined, so each memcpy is one move. Loops work from a
 * copy of the tile, which the compiler would otherwise read again after every store. */
static WK_INLINE void repeat_along_rows(size_t size, const wk_tile *tile, char *target,
                                        const char *source) {
  const wk_tile t = *tile;
  for (int64_t row = 0; row < t.rows; row++, target += t.to[1], source += t.from[1]) {
    char element[16];
    memcpy(element, source, size);
#pragma GCC unroll 4
    for (int64_t i = 0; i < t.width; i++) memcpy(target + (size_t)i * size, element, size);
  }
}

static WK_INLINE void copy_one_by_one(size_t size, const wk_tile *tile, char *target,
                                      const char *source) {
  const wk_tile t = *tile;
  for (int64_t row = 0; row < t.rows; row++, target += t.to[1], source += t.from[1]) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < t.width; i++)
      memcpy(target + i * t.to[0], source + i * t.from[0], size);
  }
}

static WK_INLINE void copy_elements_of(size_t size, const wk_tile *t, char *target,
                                       const char *source) {
  if (t->from[0] == 0 && t->to[0] == (int64_t)size)
    repeat_along_rows(size, t, target, source);
  else
    copy_one_by_one(size, t, target, source);
}

static void copy_row_by_row(const wk_tile *t, char *target, const char *source) {
  switch (t->size) {
    case 1: copy_elements_of(1, t, target, source); break;
    case 2: copy_elements_of(2, t, target, source); break;
    case 4: copy_elements_of(4, t, target, source); break;
    case 8: copy_elements_of(8, t, target, source); break;
    default: copy_elements_of(16, t, target, source); break;
  }
}

static void copy_elements(const wk_tile *t, char *target, const char *source) {
  const int64_t short_row = 8;
  if (t->width >= short_row || t->rows <= t->width) {
    copy_row_by_row(t, target, source);
    return;
  }
  wk_tile turned = {t->size, t->rows, t->width, {t->to[1], t->to[0]}, {t->from[1], t->from[0]}};
  copy_row_by_row(&turned, target, source);
}

/* Four-byte elements that are adjacent along rows in the target, and across rows in the source. */
static void copy_transposed(const wk_tile *tile, char *target, const char *source) {
  const wk_tile t = *tile;
  int64_t width = t.width - t.width % WK_LANES, rows = t.rows - t.rows % WK_LANES;
  for (int64_t i = 0; i < width; i += WK_LANES) {
    for (int64_t row = 0; row < rows; row += WK_LANES) {
      wk_vf32 square[WK_LANES];
      WK_UNROLL
      for (int k = 0; k < WK_LANES; k++) {
        memcpy(&square[k], source + (i + k) * t.from[0] + row * t.size, sizeof *square);
      }
      wk_vtranspose(square);
      WK_UNROLL
      for (int k = 0; k < WK_LANES; k++) {
        memcpy(target + (row + k) * t.to[1] + i * t.size, &square[k], sizeof *square);
      }
    }
  }
  wk_tile right = t, bottom = t;
  right.width -= width;
  bottom.width = width;
  bottom.rows -= rows;
  copy_elements(&right, target + width * t.size, source + width * t.from[0]);
  copy_elements(&bottom, target + rows * t.to[1], source + rows * t.size);
}

/* For rows of at least one vector. The last vector may overlap the one before it. */
static void copy_short_rows(const wk_tile *tile, char *target, const char *source) {
  const wk_tile t = *tile;
  const int64_t step = sizeof(wk_vf32), last = t.width * t.size - step;
  for (int64_t row = 0; row < t.rows; row++, target += t.to[1], source += t.from[1]) {
    for (int64_t at = 0; at < last; at += step) {
      wk_vf32 bytes;
      memcpy(&bytes, source + at, sizeof bytes);
      memcpy(target + at, &bytes, sizeof bytes);
    }
    memcpy(target + last, source + last, sizeof(wk_vf32));
  }
}

static void copy_tile(const wk_tile *t, void *target, const void *source) {
  const int64_t worth_a_call = 512;
  int64_t row_bytes = t->width * t->size;
  bool contiguous = t->to[0] == t->size && t->from[0] == t->size;
  if (contiguous && row_bytes >= worth_a_call) {
    for (int64_t row = 0; row < t->rows; row++)
      memcpy((char *)target + row * t->to[1], (const char *)source + row * t->from[1],
             (size_t)row_bytes);
  } else if (contiguous && row_bytes >= (int64_t)sizeof(wk_vf32)) {
    copy_short_rows(t, target, source);
  } else if (t->size == sizeof(float) && t->to[0] == t->size && t->from[1] == t->size &&
             t->from[0] != 0) {
    copy_transposed(t, target, source);
  } else {
    copy_elements(t, target, source);
  }
}

static WK_INLINE void widen(wk_vf32 (*vector)(const uint16_t *), float (*one)(uint16_t), float *y,
                            const uint16_t *x, int64_t n) {
  int64_t i = 0;
  for (; i + WK_LANES <= n; i += WK_LANES) wk_vstore(y + i, vector(x + i));
  for (; i < n; i++) y[i] = one(x[i]);
}

static WK_INLINE void narrow(void (*vector)(uint16_t *, wk_vf32), uint16_t (*one)(float),
                             uint16_t *y, const float *x, int64_t n) {
  int64_t i = 0;
  for (; i + WK_LANES <= n; i += WK_LANES) vector(y + i, wk_vload(x + i));
  for (; i < n; i++) y[i] = one(x[i]);
}

static void f16_to_f32(void *y, const void *const *x, int64_t n) {
  widen(wk_vload_f16, wk_f16_to_float, y, x[0], n);
}
static void bf16_to_f32(void *y, const void *const *x, int64_t n) {
  widen(wk_vload_bf16, wk_bf16_to_float, y, x[0], n);
}
static void f32_to_f16(void *y, const void *const *x, int64_t n) {
  narrow(wk_vstore_f16, wk_f16_from_float, y, x[0], n);
}
static void f32_to_bf16(void *y, const void *const *x, int64_t n) {
  narrow(wk_vstore_bf16, wk_bf16_from_float, y, x[0], n);
}

/* C leaves NaN and values out of range undefined. These give the lowest integer, as x86 does. */
static int64_t truncate_to_64(double a) {
  return a >= -0x1p63 && a < 0x1p63 ? (int64_t)a : INT64_MIN;
}
static int32_t truncate_to_32(double a) {
  return a > -0x1p31 && a < 0x1p31 ? (int32_t)a : INT32_MIN;
}

WK_UNARY_ROW(u8_to_i64, int64_t, uint8_t, a)
WK_UNARY_ROW(i8_to_i64, int64_t, int8_t, a)
WK_UNARY_ROW(i16_to_i64, int64_t, int16_t, a)
WK_UNARY_ROW(i32_to_i64, int64_t, int32_t, a)
WK_UNARY_ROW(u8_to_f32, float, uint8_t, a)
WK_UNARY_ROW(i8_to_f32, float, int8_t, a)
WK_UNARY_ROW(i16_to_f32, float, int16_t, a)
WK_UNARY_ROW(i32_to_f32, float, int32_t, a)

WK_UNARY_ROW(bool_to_i64, int64_t, uint8_t, a != 0)
WK_UNARY_ROW(bool_to_f32, float, uint8_t, a != 0)
WK_UNARY_ROW(bool_to_f64, double, uint8_t, a != 0)
WK_UNARY_ROW(bool_to_c128, double complex, uint8_t, a != 0)

WK_UNARY_ROW(i64_to_bool, uint8_t, int64_t, a != 0)
WK_UNARY_ROW(i64_to_8_bits, uint8_t, int64_t, a)
WK_UNARY_ROW(i64_to_i16, uint16_t, int64_t, a)
WK_UNARY_ROW(i64_to_i32, uint32_t, int64_t, a)
WK_UNARY_ROW(i64_to_f32, float, int64_t, a)
WK_UNARY_ROW(i64_to_f64, double, int64_t, a)
WK_UNARY_ROW(i64_to_c128, double complex, int64_t, a)

WK_UNARY_ROW(f32_to_bool, uint8_t, float, a != 0)
/* Beyond int32 a float is a multiple of 256, so this is the low byte of its int64 too. */
WK_UNARY_ROW(f32_to_8_bits, uint8_t, float, (int32_t)(fabsf(a) < 0x1p31f ? a : 0))
WK_UNARY_ROW(f32_to_i32, int32_t, float, truncate_to_32(a))
WK_UNARY_ROW(f32_to_i64, int64_t, float, truncate_to_64(a))
WK_UNARY_ROW(f32_to_f64, double, float, a)
WK_UNARY_ROW(f32_to_c128, double complex, float, a)

WK_UNARY_ROW(f64_to_bool, uint8_t, double, a != 0)
WK_UNARY_ROW(f64_to_i32, int32_t, double, truncate_to_32(a))
WK_UNARY_ROW(f64_to_i64, int64_t, double, truncate_to_64(a))
WK_UNARY_ROW(f64_to_f32, float, double, a)
WK_UNARY_ROW(f64_to_c128, double complex, double, a)

WK_UNARY_ROW(c64_to_c128, double complex, float complex, a)
WK_UNARY_ROW(c128_to_bool, uint8_t, double complex, a != 0)
WK_UNARY_ROW(c128_to_i64, int64_t, double complex, truncate_to_64(creal(a)))
WK_UNARY_ROW(c128_to_f32, float, double complex, creal(a))
WK_UNARY_ROW(c128_to_f64, double, double complex, creal(a))
WK_UNARY_ROW(c128_to_c64, float complex, double complex, a)

const wk_move_table WK_ISA(wk_moves) = {
    .copy_tile = copy_tile,
    .convert =
        {
            [WK_UINT8] = {[WK_INT64] = u8_to_i64, [WK_FLOAT32] = u8_to_f32},
            [WK_INT8] = {[WK_INT64] = i8_to_i64, [WK_FLOAT32] = i8_to_f32},
            [WK_INT16] = {[WK_INT64] = i16_to_i64, [WK_FLOAT32] = i16_to_f32},
            [WK_INT32] = {[WK_INT64] = i32_to_i64, [WK_FLOAT32] = i32_to_f32},
            [WK_INT64] = {[WK_BOOL] = i64_to_bool,
                          [WK_UINT8] = i64_to_8_bits,
                          [WK_INT8] = i64_to_8_bits,
                          [WK_INT16] = i64_to_i16,
                          [WK_INT32] = i64_to_i32,
                          [WK_FLOAT32] = i64_to_f32,
                          [WK_FLOAT64] = i64_to_f64,
                          [WK_COMPLEX128] = i64_to_c128},
            [WK_FLOAT16] = {[WK_FLOAT32] = f16_to_f32},
            [WK_BFLOAT16] = {[WK_FLOAT32] = bf16_to_f32},
            [WK_FLOAT32] = {[WK_FLOAT16] = f32_to_f16,
                            [WK_BFLOAT16] = f32_to_bf16,
                            [WK_BOOL] = f32_to_bool,
                            [WK_UINT8] = f32_to_8_bits,
                            [WK_INT8] = f32_to_8_bits,
                            [WK_INT32] = f32_to_i32,
                            [WK_INT64] = f32_to_i64,
                            [WK_FLOAT64] = f32_to_f64,
                            [WK_COMPLEX128] = f32_to_c128},
            [WK_FLOAT64] = {[WK_BOOL] = f64_to_bool,
                            [WK_INT32] = f64_to_i32,
                            [WK_INT64] = f64_to_i64,
                            [WK_FLOAT32] = f64_to_f32,
                            [WK_COMPLEX128] = f64_to_c128},
            [WK_BOOL] = {[WK_INT64] = bool_to_i64,
                         [WK_FLOAT32] = bool_to_f32,
                         [WK_FLOAT64] = bool_to_f64,
                         [WK_COMPLEX128] = bool_to_c128},
            [WK_COMPLEX64] = {[WK_COMPLEX128] = c64_to_c128},
            [WK_COMPLEX128] = {[WK_BOOL] = c128_to_bool,
                               [WK_INT64] = c128_to_i64,
                               [WK_FLOAT32] = c128_to_f32,
                               [WK_FLOAT64] = c128_to_f64,
                               [WK_COMPLEX64] = c128_to_c64},
        },
};
