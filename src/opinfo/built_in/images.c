/* Convolution, pooling, resampling and detection. */
#include "opinfo/built_in/families.h"

#define CONVOLUTION(...) PLAIN(__VA_ARGS__, LONG_SUMS, .domain = {-1, 1})

static void add_convolutions(wk_opinfo_db *db) {
  /* Direct in one to three dimensions, pointwise, grouped, depthwise and transposed. */
  CONVOLUTION("convolution", .dtypes = "bfloat16|float32|float64",
              .calls = "T(2, 3, 11), T(5, 3, 3), T(5), [2], [1], [2], False, [0], 1;"
                       "T(1, 3, 7, 6), T(17, 3, 3, 2), T(17), [1, 2], [1, 0], [1], False, [0], 1;"
                       "T(1, 2, 3, 4, 5), T(3, 2, 2, 2, 3), None, [1], [1], [1], False, [0], 1;"
                       "T(2, 9, 3, 3), T(19, 9, 1, 1), T(19), [1], [0], [1], False, [0], 1;"
                       "T(1, 6, 5, 5), T(4, 3, 3, 3), None, [1], [0], [1], False, [0], 2;"
                       "T(1, 19, 5, 6), T(19, 1, 3, 3), T(19), [1], [1], [1], False, [0], 19;"
                       "T(1, 9, 7, 7), T(9, 1, 5, 5), None, [2], [2], [1], False, [0], 9;"
                       "T(1, 4, 3, 3), T(4, 3, 3, 3), T(6), [2], [1], [1], True, [1], 2",
              .errors = "T(1, 3, 5), T(2, 4, 3), None, [1], [0], [1], False, [0], 1 -> channels");
  CONVOLUTION("convolution", .variant = "winograd", .dtypes = "float32",
              .calls = "T(1, 64, 16, 15), T(64, 64, 3, 3), T(64), [1], [1], [1], False, [0], 1");
  PLAIN(REFERENCE("convolution"));
  PLAIN(REFERENCE("convolution"), .mirrors_variant = "winograd");
  CONVOLUTION("wick::filter_gradient", FULL_WIDTH,
              .calls = "T(2, 3, 11), T(2, 5, 5), [3], [2], [1], [2], 1;"
                       "T(1, 3, 7, 6), T(1, 17, 7, 3), [3, 2], [1, 2], [1, 0], [1], 1;"
                       "T(1, 2, 3, 4, 5), T(1, 3, 4, 5, 5), [2, 2, 3], [1], [1], [1], 1;"
                       "T(1, 6, 5, 5), T(1, 4, 3, 3), [3, 3], [1], [0], [1], 2",
              .errors = "T(2, 3, 5), T(1, 4, 3), [3], [1], [0], [1], 1 -> do not fit");
  PLAIN(REFERENCE("wick::filter_gradient"));
  CONVOLUTION("conv1d", FULL_WIDTH, .calls = "T(3, 9), T(4, 3, 2)");
  CONVOLUTION("conv2d", FULL_WIDTH, .calls = "T(1, 3, 5, 5), T(4, 3, 3, 3), T(4), 2, 1");
  CONVOLUTION("conv2d.padding", FULL_WIDTH,
              .calls = "T(1, 3, 5, 5), T(4, 3, 2, 3), padding='same'");
  CONVOLUTION("conv_transpose2d.input", FULL_WIDTH, .calls = "T(1, 3, 4, 4), T(3, 2, 3, 3)");
  PLAIN("im2col", FULL_WIDTH, .calls = "T(1, 2, 5, 5), [2, 3], [1, 1], [1, 0], [2, 1]");
  PLAIN("col2im", FULL_WIDTH, .calls = "T(1, 8, 9), [4, 4], [2, 2], [1, 1], [0, 0], [1, 1]");
}

#define MAX_WINDOWS                                                                                \
  .calls = "T(1, 19, 5, 6), [3, 3], [2, 2], [1, 1], [1, 1], False;"                                \
           "T(2, 3, 10), [3], [2], [1], [2], True;"                                                \
           "T(1, 2, 3, 4, 4), [2, 2, 3], [1, 2, 1], [0, 1, 0], [1, 1, 1], False",                  \
  .errors = "T(1, 1, 5), [2], [1], [2], [1], False -> padding"
#define ADAPTIVE_WINDOWS .calls = "T(1, 19, 5, 7), [3, 2]; T(2, 3, 4, 4), [1, 1]; T(1, 2, 3), [5]"
#define BY_SLICES .dtypes = "float32", SCRIPT(pooling)

static void add_pooling(wk_opinfo_db *db) {
  PLAIN("wick::max_pool", .dtypes = "int32|floating", MAX_WINDOWS);
  PLAIN("wick::max_pool_indices", .dtypes = "int32|floating", NO_GRADIENT, MAX_WINDOWS);
  PLAIN("wick::max_pool_gradient", FULL_WIDTH,
        .calls = "T(2, 19, 5, 6), [3, 3], [2, 2], [1, 1], [1, 1], False, T(2, 19, 3, 3);"
                 "T(2, 3, 10), [3], [2], [1], [2], True, T(2, 3, 5)",
        .errors = "T(1, 1, 4), [2], [2], [0], [1], False, T(1, 1, 3) -> gradient of sizes");
  PLAIN(REFERENCE("wick::max_pool_gradient"));
  PLAIN("wick::avg_pool", FLOATS,
        .calls = "T(1, 19, 5, 6), [3, 3], [2, 2], [1, 1], False, True, None;"
                 "T(2, 3, 10), [3], [2], [1], True, False, None;"
                 "T(2, 3, 10), [3], [2], [1], True, True, None;"
                 "T(1, 2, 3, 4, 4), [2, 2, 3], [1, 2, 1], [0, 1, 0], False, True, 5");
  PLAIN("wick::adaptive_max_pool", FLOATS, ADAPTIVE_WINDOWS);
  PLAIN("wick::adaptive_max_pool_indices", FLOATS, NO_GRADIENT, ADAPTIVE_WINDOWS);
  PLAIN("wick::adaptive_avg_pool", FLOATS, ADAPTIVE_WINDOWS);
  PLAIN(REFERENCE("wick::max_pool"), BY_SLICES);
  PLAIN(REFERENCE("wick::max_pool_indices"), BY_SLICES);
  PLAIN(REFERENCE("wick::avg_pool"), BY_SLICES);
  PLAIN(REFERENCE("wick::adaptive_max_pool"), BY_SLICES);
  PLAIN(REFERENCE("wick::adaptive_max_pool_indices"), BY_SLICES);
  PLAIN(REFERENCE("wick::adaptive_avg_pool"), BY_SLICES);
  PLAIN("max_pool1d", FULL_WIDTH, .calls = "T(3, 9), [2]");
  PLAIN("max_pool2d_with_indices", FULL_WIDTH, .calls = "T(1, 3, 5, 5), 3, 2, 1");
  PLAIN("avg_pool2d", FULL_WIDTH, .calls = "T(3, 5, 5), 2");
  PLAIN("adaptive_avg_pool2d", FULL_WIDTH, .calls = "T(1, 3, 5, 5), [2, 3]; T(3, 4, 4), [1, 1]");
}

static void add_resampling(wk_opinfo_db *db) {
  PLAIN("wick::resample", .dtypes = "int64|float32|float64",
        .calls = "T(2, 5, 37), 1, I5(7, 2), T(7, 2); T(3, 5), 1, I5(19, 4), T(19, 4);"
                 "T(5, 9), 0, I5(4, 1), None",
        .errors = "T(2, 3), 0, I9(9, 9), None -> out of range");
  PLAIN(REFERENCE("wick::resample"), SCRIPT(linear));
  PLAIN("upsample_nearest2d", FLOATS, .calls = "T(1, 3, 3, 4), [6, 8]; T(1, 2, 5, 5), [3, 7]");
  PLAIN("upsample_linear1d", FLOATS, .calls = "T(2, 3, 5), [9], True");
  PLAIN("upsample_bilinear2d", FLOATS, .calls = "T(1, 3, 3, 4), [6, 7], False");
  PLAIN("upsample_bicubic2d", FLOATS, .calls = "T(1, 2, 4, 4), [6, 7], False");
  PLAIN("_upsample_bilinear2d_aa", FULL_WIDTH, .calls = "T(1, 2, 9, 8), [4, 3], False");
  PLAIN("grid_sampler_2d", FULL_WIDTH, .domain = {-1.25, 1.25},
        .calls =
            "T(1, 2, 4, 5), T(1, 3, 3, 2), 0, 0, False; T(1, 2, 4, 5), T(1, 3, 3, 2), 2, 2, True");
  PLAIN("affine_grid_generator", FULL_WIDTH, .calls = "T(2, 2, 3), [2, 1, 3, 4], False");
}

static void add_detection(wk_opinfo_db *db) {
  PLAIN("torchvision::nms", FULL_WIDTH, NO_GRADIENT, READS_DATA, .calls = "P(19, 4), T(19), 0.25");
  PLAIN("torchvision::roi_align", FULL_WIDTH, .domain = {0, 1},
        .skips = {{DERIVATIVES, "as in torchvision, the regions get no gradient"}},
        .calls = "T(1, 3, 6, 7), S(2, 5), 6.0, 2, 3, 2, True; T(1, 2, 5, 5), S(1, 5), 4.0, 2, 2, "
                 "0, False");
}

void wk_opinfo_add_images(wk_opinfo_db *db) {
  add_convolutions(db);
  add_pooling(db);
  add_resampling(db);
  add_detection(db);
}
