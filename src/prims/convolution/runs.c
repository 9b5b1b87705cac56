#include "prims/convolution/runs.h"

#include <string.h>

/* Fewer channels are too short a run, and are worth the copies at the edges. */
enum { SHORT_RUN = 32 };

wk_window_runs wk_runs_of(const wk_convolution *conv) {
  const wk_window *window = &conv->window;
  int64_t inputs = conv->in.channels / conv->groups, width = window->size[WK_WIDTH];
  int64_t reach = wk_window_place(window, WK_WIDTH, conv->out.size[WK_WIDTH] - 1, width - 1);
  bool padded = window->padding[WK_WIDTH] > 0 || reach >= conv->in.size[WK_WIDTH];
  bool adjacent = conv->groups == 1 && conv->rows_per_input == 1 &&
                  window->dilation[WK_WIDTH] == 1 && conv->in.stride[WK_WIDTH] == inputs;
  int64_t taps = adjacent && (!padded || inputs < SHORT_RUN) ? width : 1;
  return (wk_window_runs){taps, taps * inputs, wk_volume(window->size) / taps,
                          taps * conv->rows_per_tap, padded && taps > 1};
}

/* Long enough for any group's part of it to be a run. */
static size_t zeros_size(const wk_convolution *conv, const wk_window_runs *runs) {
  return wk_align((size_t)(runs->length * conv->groups) * sizeof(float));
}

/* The zeros, the list, and the copies. */
size_t wk_runs_scratch_size(const wk_convolution *conv, int64_t pixels) {
  wk_window_runs runs = wk_runs_of(conv);
  size_t copy = runs.may_straddle ? (size_t)runs.length * sizeof(float) : 0;
  return zeros_size(conv, &runs) +
         wk_align((size_t)(runs.count * pixels) * (sizeof(float *) + copy));
}

typedef struct locator {
  const wk_convolution *conv;
  wk_window_runs runs;
  const float *zeros;
  float *free_copy;
} locator;

static const float *copy_straddling_run(locator *work, const float *row, int64_t place) {
  int64_t channels = work->conv->in.channels, begin = wk_max(place, 0);
  int64_t end = wk_min(place + work->runs.taps, work->conv->in.size[WK_WIDTH]);
  if (begin >= end) return work->zeros;
  float *copy = memset(work->free_copy, 0, (size_t)work->runs.length * sizeof(float));
  memcpy(copy + (begin - place) * channels, row + begin * channels,
         (size_t)((end - begin) * channels) * sizeof(float));
  work->free_copy += work->runs.length;
  return copy;
}

/* One run of `count` neighbouring pixels. */
static void locate_run(locator *work, const float **list, int64_t count, const float *row,
                       int64_t place) {
  const wk_image *in = &work->conv->in;
  int64_t step = work->conv->window.stride[WK_WIDTH];
  wk_convolution_locate(list, count, in, row, place, step, work->zeros);
  if (!row || !work->runs.may_straddle) return;
  int64_t begin = 0, last_place = in->size[WK_WIDTH] - work->runs.taps;
  for (; begin < count && place + begin * step < 0; begin++)
    list[begin] = copy_straddling_run(work, row, place + begin * step);
  for (int64_t i = count - 1; i >= begin && place + i * step > last_place; i--)
    list[i] = copy_straddling_run(work, row, place + i * step);
}

const float *const *wk_runs_locate(const wk_convolution *conv, const float *input,
                                   const wk_convolution_part *part, void *scratch) {
  const wk_window *window = &conv->window;
  int64_t pixels = part->items;
  locator work = {.conv = conv, .runs = wk_runs_of(conv)};
  const float **list = (const float **)((char *)scratch + zeros_size(conv, &work.runs));
  work.zeros = memset(scratch, 0, zeros_size(conv, &work.runs));
  work.free_copy = (float *)(list + work.runs.count * pixels);
  for (int64_t done = 0, count; done < pixels; done += count) {
    wk_pixel first = wk_image_pixel(&conv->out, part->first_item + done);
    count = wk_min(pixels - done, conv->out.size[WK_WIDTH] - first.at[WK_WIDTH]);
    int64_t run = 0;
    for (int64_t z = 0; z < window->size[WK_DEPTH]; z++)
      for (int64_t y = 0; y < window->size[WK_HEIGHT]; y++) {
        const float *row = wk_convolution_row(conv, input, &first, z, y);
        for (int64_t x = 0; x < window->size[WK_WIDTH]; x += work.runs.taps, run++)
          locate_run(&work, list + run * pixels + done, count, row,
                     wk_window_place(window, WK_WIDTH, first.at[WK_WIDTH], x));
      }
  }
  return list;
}
