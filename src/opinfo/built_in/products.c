/* Matrix products and Fourier transforms. */
#include "opinfo/built_in/families.h"

#define PRODUCT(...) PLAIN(__VA_ARGS__, LONG_SUMS, .domain = {-1.5, 1.5})
#define COMMON .dtypes = "int64|bfloat16|float32|float64|complex64"

static void grouped_products(wk_sampler *s) {
  int32_t ends[] = {2, 2, 9};
  wk_tensor *offsets = wk_tensor_from_array(&(wk_array){ends, WK_INT32, WK_SHAPE(3)});
  wk_tensor *rows = s->random(s, s->dtype, (wk_opinfo_range){0}, WK_SHAPE(9, 8));
  wk_tensor *weights = s->random(s, s->dtype, (wk_opinfo_range){0}, WK_SHAPE(3, 8, 24));
  s->add(s, WK_BOXES(wk_box_tensor(rows), wk_box_tensor(weights), wk_box_tensor(offsets)));
}

static void add_matrix_products(wk_opinfo_db *db) {
  /* One row, a few rows, and whole tiles with edges in both directions. */
  PRODUCT("wick::matrix_product", .dtypes = "int32|floating|complex64",
          .calls = "T(1, 19), T(19, 70); T(3, 9), T(9, 17), T(17); T(15, 7), T(7, 35), T(35);"
                   "T(9, 21), T(21, 1); T(2, 1, 4, 5), T(3, 5, 6); T(2, 3, 5), T(5, 4);"
                   "T(3, 0), T(0, 4), T(4); T(0, 3), T(3, 2)",
          .errors = "T(2, 3), T(4, 2) ->");
  PLAIN(REFERENCE("wick::matrix_product"), SCRIPT(linear));
  PRODUCT("_grouped_mm", .dtypes = "bfloat16|float32|float64", .generate = grouped_products);
  PLAIN(REFERENCE("_grouped_mm"), READS_DATA);
  PLAIN("_int_mm", .dtypes = "int8",
        .calls = "T(1, 19), T(19, 33); T(15, 6), T(6, 16); T(3, 0), T(0, 4)",
        .errors = "T(2, 3), T(4, 2) ->");
  PLAIN(REFERENCE("_int_mm"));
  PRODUCT("mm", COMMON, .calls = "T(7, 5), T(5, 17)", .errors = "T(2, 3), T(4, 2) ->");
  PRODUCT("bmm", COMMON, .calls = "T(2, 3, 5), T(2, 5, 4)");
  PRODUCT("mv", COMMON, .calls = "T(7, 5), T(5)");
  PRODUCT("dot", COMMON, .calls = "T(37), T(37)");
  PRODUCT("matmul", COMMON, .aliases = "linalg_matmul",
          .calls = "T(5), T(5); T(5), T(2, 5, 3); T(2, 3, 5), T(5); T(2, 1, 3, 5), T(2, 5, 4)");
  PRODUCT("linear", COMMON, .calls = "T(2, 3, 5), T(17, 5), T(17); T(5), T(3, 5)");
  PRODUCT("addmm", COMMON, .calls = "T(4), T(3, 5), T(5, 4); T(3, 4), T(3, 5), T(5, 4), 2, 3");
  PRODUCT("baddbmm", COMMON, .calls = "T(2, 3, 4), T(2, 3, 5), T(2, 5, 4), 2, 3");
  PRODUCT("outer", COMMON, .calls = "T(3), T(7)", .aliases = "ger");
  PRODUCT("einsum", COMMON, .calls = "'bij,bkj->bik', [T(2, 3, 5), T(2, 4, 5)]; 'ii', [T(3, 3)]");
  PRODUCT("tensordot", COMMON, .calls = "T(2, 3, 4), T(4, 3, 5), [1, 2], [1, 0]");
  PRODUCT("linalg_cross", COMMON, .calls = "T(4, 3), T(4, 3)");
}

static void add_transforms(wk_opinfo_db *db) {
  /* Powers of two, each small radix, and a prime that no radix serves. */
  PRODUCT("fft_fft", .dtypes = "float32|float64|complex",
          .calls = "T(32); T(3, 30); T(14, 9), None, 0; T(2, 37); T(1)");
  PRODUCT("fft_rfft", FULL_WIDTH, .calls = "T(32); T(3, 30); T(15, 2), None, 0");
  PLAIN(REFERENCE("fft_fft"), SCRIPT(linear));
  PLAIN(REFERENCE("fft_rfft"), SCRIPT(linear));
  PRODUCT("fft_ifft", .dtypes = "complex", .calls = "T(3, 12); T(5), 8, 0, 'ortho'");
  PRODUCT("fft_irfft", .dtypes = "complex", .calls = "T(3, 9); T(5), 9");
  PRODUCT("fft_fft2", .dtypes = "float32|complex128", .calls = "T(2, 4, 6)");
  PRODUCT("stft.center", FULL_WIDTH, .calls = "T(2, 24), 8, 4, window=T(8), return_complex=True");
}

void wk_opinfo_add_products(wk_opinfo_db *db) {
  add_matrix_products(db);
  add_transforms(db);
}
