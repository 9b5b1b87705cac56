/* The left operand of a convolution's matrix product, which is never built.
 *
 * The window of a pixel is a few *runs* of adjacent floats: one tap's channels, or a whole row of
 * taps where those are adjacent too. A part lists the address of every run of its pixels, and then
 * reads through that list. Padding is a run of zeros. Only a row of taps that straddles the image's
 * edge is copied. */
#pragma once

#include "prims/convolution/algorithms.h"

typedef struct wk_window_runs {
  int64_t taps;   /* in each */
  int64_t length; /* floats in each */
  int64_t count;
  int64_t panel_rows; /* from the weights of one to those of the next */
  bool may_straddle;
} wk_window_runs;

wk_window_runs wk_runs_of(const wk_convolution *conv);

/* A multiple of the cache line. */
size_t wk_runs_scratch_size(const wk_convolution *conv, int64_t pixels);
/* Returns the list, which is [runs, the part's pixels] and lies in `scratch`. */
const float *const *wk_runs_locate(const wk_convolution *conv, const float *input,
                                   const wk_convolution_part *part, void *scratch);
