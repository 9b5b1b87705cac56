/* The part of depthwise.c for 3x3 windows. The nine taps of one vector of channels stay in
 * registers and slide along a row. Each column of the input is loaded once, and added to every sum
 * whose window it lies in. */
#pragma once

#include <math.h>

#include "kernels/convolution.h"
#include "kernels/gemm.h"
#include "kernels/simd/simd.h"

enum {
  TAPS = 3,
  /* A cache line of channels goes down this many rows, which then find their input in L1. */
  ROWS_AT_ONCE = 8,
  LINE_CHANNELS = WK_CACHE_LINE / sizeof(float),
};

/* Some pixels of one output row, at their first channel. */
typedef struct row_stretch {
  const float *input[TAPS]; /* the first pixel of each row under the window */
  int64_t step[TAPS];       /* from pixel to pixel; 0 for a row of padding */
  float *output;
  int64_t place, pixels; /* where the first window begins, and how many there are */
} row_stretch;

typedef struct slider {
  wk_vf32 taps[TAPS][TAPS]; /* by column, then row */
  wk_vf32 bias, sums[TAPS]; /* sums[t] is the window that meets the next column with its column t */
  const float *input[TAPS];
  int64_t step[TAPS], place, width;
} slider;

/* Adds the next column to each sum t that has a bit in `columns`. */
static WK_INLINE void take_column(slider *s, unsigned columns, bool may_be_padding) {
  bool is_padding = may_be_padding && (uint64_t)s->place >= (uint64_t)s->width;
  s->place++;
  if (columns & 1) s->sums[0] = s->bias;
  if (is_padding) return;
  WK_UNROLL
  for (int y = 0; y < TAPS; y++) {
    wk_vf32 value = wk_vin_register(wk_vload(s->input[y]));
    s->input[y] += s->step[y];
    WK_UNROLL
    for (int t = 0; t < TAPS; t++)
      if (columns >> t & 1) s->sums[t] = wk_vfma(value, s->taps[t][y], s->sums[t]);
  }
}

/* Takes the columns that complete the next window. */
static WK_INLINE wk_vf32 next_sum(slider *s, int stride, bool may_be_padding) {
  if (stride == 2) {
    s->sums[1] = s->sums[0];
    take_column(s, 0x2, may_be_padding);
    s->sums[2] = s->sums[1];
    take_column(s, 0x5, may_be_padding);
  } else {
    s->sums[2] = s->sums[1];
    s->sums[1] = s->sums[0];
    take_column(s, 0x7, may_be_padding);
  }
  return s->sums[2];
}

static WK_INLINE void slide_vector(int stride, const wk_convolution *conv, slider *s,
                                   const row_stretch *row, int64_t channel,
                                   const wk_vf32 bounds[2]) {
  s->place = row->place;
  WK_UNROLL
  for (int y = 0; y < TAPS; y++) {
    s->step[y] = row->step[y];
    s->input[y] = row->input[y] + wk_max(row->place, 0) * row->step[y] + channel;
  }
  take_column(s, 0x1, true);
  if (stride == 1) {
    s->sums[1] = s->sums[0];
    take_column(s, 0x3, true);
  }
  float *output = row->output + channel;
  int64_t inside = wk_min(row->pixels, (s->width - s->place) / stride), step = conv->out_stride,
          i = 0;
  for (; i < inside; i++, output += step)
    wk_vstore(output, wk_vclamp(next_sum(s, stride, false), bounds[0], bounds[1]));
  for (; i < row->pixels; i++, output += step)
    wk_vstore(output, wk_vclamp(next_sum(s, stride, true), bounds[0], bounds[1]));
}

static WK_INLINE void slide_rows(int stride, const wk_convolution *conv,
                                 const wk_convolution_data *data, const row_stretch *rows,
                                 int count) {
  const size_t width = WK_PANEL_VECTORS * WK_LANES;
  bool clamps = conv->activation.kind == WK_ACTIVATION_CLAMP;
  wk_vf32 bounds[] = {wk_vsplat(clamps ? conv->activation.low : -INFINITY),
                      wk_vsplat(clamps ? conv->activation.high : INFINITY)};
  slider s = {.width = conv->in.size[WK_WIDTH]};
  for (int64_t start = 0; start < conv->in.channels; start += LINE_CHANNELS)
    for (int row = 0; row < count; row++)
      for (int64_t c = start; c < wk_min(start + LINE_CHANNELS, conv->in.channels); c += WK_LANES) {
        const float *weight =
            data->weight + (size_t)c / width * width * TAPS * TAPS + (size_t)c % width;
        WK_UNROLL
        for (int t = 0; t < TAPS * TAPS; t++)
          s.taps[t % TAPS][t / TAPS] = wk_vload(weight + t * width);
        s.bias = data->bias ? wk_vload(data->bias + c) : wk_vzero();
        slide_vector(stride, conv, &s, &rows[row], c, bounds);
      }
}

static bool can_slide(const wk_convolution *conv, const wk_convolution_data *data) {
  const wk_window *window = &conv->window;
  return window->size[WK_DEPTH] == 1 && window->size[WK_HEIGHT] == TAPS &&
         window->size[WK_WIDTH] == TAPS && window->dilation[WK_WIDTH] == 1 &&
         window->stride[WK_WIDTH] <= 2 && window->padding[WK_WIDTH] <= 1 &&
         conv->in.channels % WK_LANES == 0 && !data->residual;
}

static row_stretch locate_stretch(const wk_convolution *conv, const wk_convolution_data *data,
                                  int64_t first_pixel, int64_t end_pixel, const float *zeros) {
  wk_pixel first = wk_image_pixel(&conv->out, first_pixel);
  row_stretch row = {
      .output = data->output + first_pixel * conv->out_stride,
      .place = wk_window_place(&conv->window, WK_WIDTH, first.at[WK_WIDTH], 0),
      .pixels = wk_min(end_pixel - first_pixel, conv->out.size[WK_WIDTH] - first.at[WK_WIDTH])};
  for (int y = 0; y < TAPS; y++) {
    const float *input = wk_convolution_row(conv, data->input, &first, 0, y);
    row.input[y] = input ? input : zeros;
    row.step[y] = input ? conv->in.stride[WK_WIDTH] : 0;
  }
  return row;
}

static void slide(const wk_convolution *conv, const wk_convolution_data *data, int64_t first_pixel,
                  int64_t pixels, const float *zeros) {
  for (int64_t at = first_pixel, end = at + pixels; at < end;) {
    row_stretch rows[ROWS_AT_ONCE];
    int count = 0;
    for (; count < ROWS_AT_ONCE && at < end; at += rows[count++].pixels)
      rows[count] = locate_stretch(conv, data, at, end, zeros);
    if (conv->window.stride[WK_WIDTH] == 1)
      slide_rows(1, conv, data, rows, count);
    else
      slide_rows(2, conv, data, rows, count);
    for (int i = 0; i < count && conv->activation.kind > WK_ACTIVATION_CLAMP; i++)
      wk_gemm_kernels()->activate(&conv->activation, rows[i].output, conv->out_stride,
                                  rows[i].pixels, conv->out.channels);
  }
}
