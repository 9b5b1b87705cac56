/* A block of neighbouring output pixels sums one vector of channels in registers.
 *
 * The input is reached through *lines*: lists of pixel addresses. For the common widths and strides
 * a line holds a whole row of the window, and each pixel is loaded once for all the taps that use
 * it. Otherwise each tap has a line of its own, which is the same loop with a width and a stride of
 * 1. Either way the taps are summed in the same order.
 *
 * The commonest window, 3x3, fits the registers whole, and has a loop of its own. */
#include "kernels/depthwise.h"

#include "kernels/depthwise_3x3.h"
#include "kernels/gemm.h"
#include "kernels/simd/simd.h"

/* Eight sums keep two FMA units busy. Lines are listed for a strip of blocks at a time. */
enum { BLOCK = 8, STRIP = 8 * BLOCK, WIDEST = 7, PANEL_WIDTH = WK_PANEL_VECTORS * WK_LANES };

typedef struct line {
  const float **pixels;
  int64_t weight_offset; /* of its first tap, in a panel */
} line;

/* What is left of a strip: up to STRIP pixels of one output row. Lines that lie wholly in the
 * padding are left out. */
typedef struct pixel_strip {
  const wk_convolution *conv;
  wk_convolution_data data; /* the output and the residual at the first pixel */
  int64_t pixels, line_count, line_width, line_stride;
  line *lines;
} pixel_strip;

static WK_INLINE void finish_block(const pixel_strip *strip, wk_vf32 sums[BLOCK], int64_t channel,
                                   int64_t lanes) {
  const wk_convolution *conv = strip->conv;
  if (strip->data.residual) {
    const float *residual = strip->data.residual + channel;
    WK_UNROLL
    for (int p = 0; p < BLOCK; p++) {
      if (p < strip->pixels) sums[p] += wk_vload_upto(residual + p * conv->residual_stride, lanes);
    }
  }
  if (conv->activation.kind == WK_ACTIVATION_CLAMP) {
    wk_vf32 low = wk_vsplat(conv->activation.low), high = wk_vsplat(conv->activation.high);
    WK_UNROLL
    for (int p = 0; p < BLOCK; p++) sums[p] = wk_vclamp(sums[p], low, high);
  }
  float *output = strip->data.output + channel;
  WK_UNROLL
  for (int p = 0; p < BLOCK; p++) {
    if (p < strip->pixels) wk_vstore_upto(output + p * conv->out_stride, sums[p], lanes);
  }
}

static WK_INLINE void start_block(const pixel_strip *strip, wk_vf32 sums[BLOCK], int64_t channel,
                                  int64_t lanes) {
  const float *bias = strip->data.bias;
  wk_vf32 start = bias ? wk_vload_upto(bias + channel, lanes) : wk_vzero();
  WK_UNROLL
  for (int p = 0; p < BLOCK; p++) sums[p] = start;
}

static WK_INLINE const float *first_tap(const pixel_strip *strip, int64_t taps, size_t channel) {
  return strip->data.weight + channel / PANEL_WIDTH * PANEL_WIDTH * (size_t)taps +
         channel % PANEL_WIDTH;
}

static WK_INLINE void convolve_vector(int width, int stride, const pixel_strip *strip,
                                      int64_t channel, const float *weight) {
  wk_vf32 sums[BLOCK], taps[WIDEST];
  start_block(strip, sums, channel, WK_LANES);
  for (int64_t i = 0; i < strip->line_count; i++) {
    const float *const *pixels = strip->lines[i].pixels;
    const float *line_weight = weight + strip->lines[i].weight_offset;
    WK_UNROLL
    for (int t = 0; t < width; t++) taps[t] = wk_vload(line_weight + t * PANEL_WIDTH);
    WK_UNROLL
    for (int x = 0; x < (BLOCK - 1) * stride + width; x++) {
      wk_vf32 value = wk_vload(pixels[x] + channel);
      WK_UNROLL
      for (int t = 0; t < width; t++) {
        int p = (x - t) / stride;
        if (x >= t && (x - t) % stride == 0 && p < BLOCK)
          sums[p] = wk_vfma(value, taps[t], sums[p]);
      }
    }
  }
  finish_block(strip, sums, channel, WK_LANES);
}

/* The channels that do not fill a vector. */
static void convolve_ragged_vector(const pixel_strip *strip, int64_t channel, const float *weight) {
  int64_t lanes = strip->conv->in.channels - channel, stride = strip->line_stride;
  wk_vf32 sums[BLOCK];
  start_block(strip, sums, channel, lanes);
  for (int64_t i = 0; i < strip->line_count; i++)
    for (int64_t t = 0; t < strip->line_width; t++) {
      const float *const *pixels = strip->lines[i].pixels + t;
      wk_vf32 tap = wk_vload(weight + strip->lines[i].weight_offset + t * PANEL_WIDTH);
      WK_UNROLL
      for (int p = 0; p < BLOCK; p++) {
        sums[p] = wk_vfma(wk_vload_n(pixels[p * stride] + channel, lanes), tap, sums[p]);
      }
    }
  finish_block(strip, sums, channel, lanes);
}

/* All channels of the strip's first block. */
static WK_INLINE void convolve_block(int width, int stride, const pixel_strip *strip) {
  int64_t channels = strip->conv->in.channels, taps = wk_volume(strip->conv->window.size), c = 0;
  for (; c + WK_LANES <= channels; c += WK_LANES)
    convolve_vector(width, stride, strip, c, first_tap(strip, taps, (size_t)c));
  if (c < channels) convolve_ragged_vector(strip, c, first_tap(strip, taps, (size_t)c));
}

static void block_by_taps(const pixel_strip *strip) { convolve_block(1, 1, strip); }
static void block_3_by_1(const pixel_strip *strip) { convolve_block(3, 1, strip); }
static void block_3_by_2(const pixel_strip *strip) { convolve_block(3, 2, strip); }
static void block_5_by_1(const pixel_strip *strip) { convolve_block(5, 1, strip); }
static void block_5_by_2(const pixel_strip *strip) { convolve_block(5, 2, strip); }
static void block_7_by_1(const pixel_strip *strip) { convolve_block(7, 1, strip); }

typedef struct strip_variant {
  int width, stride;
  void (*convolve_block)(const pixel_strip *strip);
} strip_variant;

static const strip_variant *choose_variant(const wk_window *window) {
  static const strip_variant variants[] = {{1, 1, block_by_taps}, {3, 1, block_3_by_1},
                                           {3, 2, block_3_by_2},  {5, 1, block_5_by_1},
                                           {5, 2, block_5_by_2},  {7, 1, block_7_by_1}};
  for (int i = 0; i < WK_COUNT(variants) && window->dilation[WK_WIDTH] == 1; i++)
    if (window->size[WK_WIDTH] == variants[i].width &&
        window->stride[WK_WIDTH] == variants[i].stride)
      return &variants[i];
  return &variants[0];
}

static int64_t line_length(int64_t width, int64_t stride, int64_t pixels) {
  return (wk_round_up(pixels, BLOCK) - 1) * stride + width;
}

/* `addresses` has room for the pixels of every line. */
static void locate_lines(pixel_strip *strip, const wk_pixel *first, const float **addresses,
                         const float *zeros) {
  const wk_convolution *conv = strip->conv;
  const wk_window *window = &conv->window;
  int64_t length = line_length(strip->line_width, strip->line_stride, strip->pixels);
  int64_t step = window->stride[WK_WIDTH] / strip->line_stride, tap = 0;
  strip->line_count = 0;
  for (int64_t z = 0; z < window->size[WK_DEPTH]; z++)
    for (int64_t y = 0; y < window->size[WK_HEIGHT]; y++, tap += window->size[WK_WIDTH]) {
      const float *row = wk_convolution_row(conv, strip->data.input, first, z, y);
      for (int64_t x = 0; row && x < window->size[WK_WIDTH]; x += strip->line_width) {
        int64_t place = wk_window_place(window, WK_WIDTH, first->at[WK_WIDTH], x);
        wk_convolution_locate(addresses, length, &conv->in, row, place, step, zeros);
        strip->lines[strip->line_count++] = (line){addresses, (tap + x) * PANEL_WIDTH};
        addresses += length;
      }
    }
}

static void convolve_strip(pixel_strip strip, const strip_variant *variant) {
  const wk_convolution *conv = strip.conv;
  for (;; strip.pixels -= BLOCK) {
    variant->convolve_block(&strip);
    if (conv->activation.kind > WK_ACTIVATION_CLAMP)
      wk_gemm_kernels()->activate(&conv->activation, strip.data.output, conv->out_stride,
                                  wk_min(strip.pixels, BLOCK), conv->out.channels);
    if (strip.pixels <= BLOCK) return;
    for (int64_t i = 0; i < strip.line_count; i++) strip.lines[i].pixels += BLOCK * variant->stride;
    strip.data.output += BLOCK * conv->out_stride;
    if (strip.data.residual) strip.data.residual += BLOCK * conv->residual_stride;
  }
}

static size_t zeros_size(const wk_convolution *conv) {
  return wk_align((size_t)conv->in.channels * sizeof(float));
}

static size_t line_limit(const wk_convolution *conv) {
  return (size_t)(wk_volume(conv->window.size) / choose_variant(&conv->window)->width);
}

/* The zeros, the lines, and their addresses. */
static size_t scratch_size(const wk_convolution *conv) {
  const strip_variant *variant = choose_variant(&conv->window);
  size_t length = (size_t)line_length(variant->width, variant->stride, STRIP);
  return zeros_size(conv) + line_limit(conv) * (sizeof(line) + length * sizeof(float *));
}

static void convolve(const wk_convolution *conv, const wk_convolution_data *data,
                     int64_t first_pixel, int64_t pixels, void *scratch) {
  const float *zeros = memset(scratch, 0, zeros_size(conv));
  if (can_slide(conv, data)) {
    slide(conv, data, first_pixel, pixels, zeros);
    return;
  }
  const strip_variant *variant = choose_variant(&conv->window);
  pixel_strip strip = {.conv = conv,
                       .data = *data,
                       .line_width = variant->width,
                       .line_stride = variant->stride,
                       .lines = (line *)((char *)scratch + zeros_size(conv))};
  const float **addresses = (const float **)(strip.lines + line_limit(conv));
  for (int64_t at = first_pixel, end = at + pixels; at < end; at += strip.pixels) {
    wk_pixel first = wk_image_pixel(&conv->out, at);
    strip.pixels = wk_min(wk_min(STRIP, end - at), conv->out.size[WK_WIDTH] - first.at[WK_WIDTH]);
    strip.data.output = data->output + at * conv->out_stride;
    if (data->residual) strip.data.residual = data->residual + at * conv->residual_stride;
    locate_lines(&strip, &first, addresses, zeros);
    convolve_strip(strip, variant);
  }
}

const wk_depthwise_table WK_ISA(wk_depthwise) = {.scratch_size = scratch_size,
                                                 .convolve = convolve};
