/* Depthwise convolution as an algorithm: all the channels are one panel. */
#include "kernels/depthwise.h"

#include "prims/convolution/algorithms.h"

enum { PART_FLOATS = 1 << 15, FEWEST_PIXELS = 64 };

static wk_convolution_extent measure(const wk_convolution *conv) {
  int64_t rows = PART_FLOATS / conv->out.channels / conv->out.size[WK_WIDTH];
  int64_t limit = rows > 0 ? rows * conv->out.size[WK_WIDTH] : PART_FLOATS / conv->groups;
  return (wk_convolution_extent){wk_image_pixels(&conv->out), 1, wk_max(limit, FEWEST_PIXELS)};
}

static size_t scratch_size(const wk_convolution *conv, int64_t pixels) {
  (void)pixels;
  return wk_depthwise_kernels()->scratch_size(conv);
}

static void run(const wk_convolution *conv, const wk_convolution_data *data,
                const wk_convolution_part *part, void *scratch) {
  wk_depthwise_kernels()->convolve(conv, data, part->first_item, part->items, scratch);
}

const wk_convolution_algorithm wk_depthwise_algorithm = {
    .name = "depthwise", .measure = measure, .scratch_size = scratch_size, .run = run};
