/* Convolution as a matrix product whose left operand is never built.
 *
 * The window of a pixel is a few *runs* of adjacent floats: one tap's channels, or a whole row of
 * taps where those are adjacent too. A part first lists the address of every run of its pixels, and
 * GEMM's gathering tiles then read through that list. Padding is a run of zeros. Only a row of taps
 * that straddles the image's edge is copied. */
#include <string.h>

#include "kernels/gemm.h"
#include "prims/convolution/algorithms.h"

enum {
  /* A part's input stays in L2 while the panels stream past it. */
  PART_INPUT_BYTES = 192 << 10,
  FEWEST_PIXELS = 64,
  MOST_PIXELS = 192,
  /* As much of a panel as is multiplied with all of a part's pixels before going deeper. */
  PANEL_BLOCK_BYTES = 48 << 10,
  /* Fewer channels are too short a run, and are worth the copies at the edges. */
  SHORT_RUN = 32,
};

typedef struct window_runs {
  int64_t taps;   /* in each */
  int64_t length; /* floats in each */
  int64_t count;
  bool may_straddle;
} window_runs;

static window_runs find_runs(const wk_convolution *conv) {
  const wk_window *window = &conv->window;
  int64_t inputs = conv->in.channels / conv->groups, width = window->size[WK_WIDTH];
  int64_t reach = wk_window_place(window, WK_WIDTH, conv->out.size[WK_WIDTH] - 1, width - 1);
  bool padded = window->padding[WK_WIDTH] > 0 || reach >= conv->in.size[WK_WIDTH];
  bool adjacent =
      conv->groups == 1 && window->dilation[WK_WIDTH] == 1 && conv->in.stride[WK_WIDTH] == inputs;
  int64_t taps = adjacent && (!padded || inputs < SHORT_RUN) ? width : 1;
  return (window_runs){taps, taps * inputs, wk_volume(window->size) / taps, padded && taps > 1};
}

static int64_t group_panels(const wk_convolution *conv) {
  return wk_ceil_div(conv->out.channels / conv->groups, conv->panel_width);
}

static wk_convolution_extent measure(const wk_convolution *conv) {
  int64_t pixel_floats = conv->in.channels / conv->groups;
  for (int d = 0; d < WK_SPATIAL; d++)
    pixel_floats *= wk_min(conv->window.size[d], conv->window.stride[d]);
  int64_t fit = PART_INPUT_BYTES / (int64_t)sizeof(float) / pixel_floats;
  return (wk_convolution_extent){.items = wk_image_pixels(&conv->out),
                                 .panels = conv->groups * group_panels(conv),
                                 .item_limit = wk_min(wk_max(fit, FEWEST_PIXELS), MOST_PIXELS)};
}

/* Long enough for any group's part of it to be a run. */
static size_t zeros_size(const wk_convolution *conv, const window_runs *runs) {
  return wk_align((size_t)(runs->length * conv->groups) * sizeof(float));
}

/* The zeros, the list, and the copies. */
static size_t scratch_size(const wk_convolution *conv, int64_t pixels) {
  window_runs runs = find_runs(conv);
  size_t copy = runs.may_straddle ? (size_t)runs.length * sizeof(float) : 0;
  return zeros_size(conv, &runs) + (size_t)(runs.count * pixels) * (sizeof(float *) + copy);
}

typedef struct direct_work {
  const wk_convolution *conv;
  const wk_convolution_data *data;
  const wk_convolution_part *part;
  window_runs runs;
  const float *zeros;
  const float **list; /* [runs, the part's pixels] */
  float *free_copy;
} direct_work;

static const float *copy_straddling_run(direct_work *work, const float *row, int64_t place) {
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
static void locate_run(direct_work *work, const float **list, int64_t count, const float *row,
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

static void locate_runs(direct_work *work) {
  const wk_convolution *conv = work->conv;
  const wk_window *window = &conv->window;
  int64_t pixels = work->part->items;
  for (int64_t done = 0, count; done < pixels; done += count) {
    wk_pixel first = wk_image_pixel(&conv->out, work->part->first_item + done);
    count = wk_min(pixels - done, conv->out.size[WK_WIDTH] - first.at[WK_WIDTH]);
    int64_t run = 0;
    for (int64_t z = 0; z < window->size[WK_DEPTH]; z++)
      for (int64_t y = 0; y < window->size[WK_HEIGHT]; y++) {
        const float *row = wk_convolution_row(conv, work->data->input, &first, z, y);
        for (int64_t x = 0; x < window->size[WK_WIDTH]; x += work->runs.taps, run++)
          locate_run(work, work->list + run * pixels + done, count, row,
                     wk_window_place(window, WK_WIDTH, first.at[WK_WIDTH], x));
      }
  }
}

/* Multiplies all the part's pixels by one block of one panel. `tile` is set for the first pixel. */
static void multiply_block(const direct_work *work, wk_gemm_tile tile, wk_gemm_gather gather,
                           bool is_last) {
  const wk_gemm_table *kernels = wk_gemm_kernels();
  const wk_activation *activation = &work->conv->activation;
  int64_t pixels = work->part->items, tiles = wk_ceil_div(pixels, WK_GEMM_TILE_ROWS);
  int64_t shortest = pixels / tiles, longer = pixels % tiles;
  int64_t depth = gather.runs * tile.depth;
  int64_t row_bytes = work->conv->panel_width * (int64_t)sizeof(float);
  wk_gemm_gather_fn *const *by_height =
      2 * tile.columns > work->conv->panel_width ? kernels->gather_tile : kernels->half_gather_tile;
  float *output = tile.output;
  const float *addend = tile.addend;
  if (is_last && activation->kind == WK_ACTIVATION_CLAMP) tile.clamp = activation;
  /* Blocks follow one another in memory, and each tile fetches its share of the next. */
  tile.prefetch = (uintptr_t)tile.panel + (uintptr_t)(depth * row_bytes);
  tile.prefetch_step = wk_ceil_div(row_bytes, tiles);
  for (int64_t i = 0, pixel = 0; i < tiles; i++, pixel += tile.rows) {
    tile.rows = shortest + (i < longer);
    tile.output = output + pixel * tile.output_stride;
    if (addend) tile.addend = addend + pixel * tile.addend_stride;
    by_height[tile.rows - 1](&tile, &gather);
    if (is_last && activation->kind > WK_ACTIVATION_CLAMP)
      kernels->activate(activation, tile.output, tile.output_stride, tile.rows, tile.columns);
    gather.rows += tile.rows;
    tile.prefetch += (uintptr_t)(tile.prefetch_step * depth);
  }
}

/* The longest of the fewest equal pieces of `total` that are each at most `limit`. */
static int64_t even_piece(int64_t total, int64_t limit) {
  return wk_ceil_div(total, wk_ceil_div(total, wk_max(limit, 1)));
}

/* A block is several whole runs, or a piece of one. */
static void multiply_panel(const direct_work *work, int64_t panel) {
  const wk_convolution *conv = work->conv;
  const wk_convolution_data *data = work->data;
  const window_runs *runs = &work->runs;
  int64_t width = conv->panel_width, group_outputs = conv->out.channels / conv->groups;
  int64_t group = panel / group_panels(conv), column = panel % group_panels(conv) * width;
  int64_t channel = group * group_outputs + column, pixel = work->part->first_item;
  wk_gemm_tile tile = {
      .columns = wk_min(width, group_outputs - column),
      .output = data->output + pixel * conv->out_stride + channel,
      .output_stride = conv->out_stride,
      .column_bias = data->bias ? data->bias + channel : NULL,
      .addend = data->residual ? data->residual + pixel * conv->residual_stride + channel : NULL,
      .addend_stride = conv->residual_stride};

  int64_t limit = PANEL_BLOCK_BYTES / (int64_t)sizeof(float) / width;
  int64_t block_runs = even_piece(runs->count, limit / runs->length);
  int64_t block_length = even_piece(runs->length, limit);
  for (int64_t run = 0; run < runs->count; run += block_runs)
    for (int64_t start = 0; start < runs->length; start += block_length) {
      wk_gemm_gather gather = {.rows = work->list + run * work->part->items,
                               .runs = wk_min(block_runs, runs->count - run),
                               .run_stride = work->part->items,
                               .offset = group * runs->length + start};
      tile.depth = wk_min(block_length, runs->length - start);
      tile.panel = data->weight + ((panel * runs->count + run) * runs->length + start) * width;
      multiply_block(work, tile, gather,
                     run + gather.runs == runs->count && start + tile.depth == runs->length);
      tile.column_bias = NULL;
      tile.addend = tile.output;
      tile.addend_stride = tile.output_stride;
    }
}

static void run_direct(const wk_convolution *conv, const wk_convolution_data *data,
                       const wk_convolution_part *part, void *scratch) {
  direct_work work = {.conv = conv, .data = data, .part = part, .runs = find_runs(conv)};
  work.zeros = memset(scratch, 0, zeros_size(conv, &work.runs));
  work.list = (const float **)((char *)scratch + zeros_size(conv, &work.runs));
  work.free_copy = (float *)(work.list + work.runs.count * part->items);
  locate_runs(&work);
  for (int64_t i = 0; i < part->panels; i++) multiply_panel(&work, part->first_panel + i);
}

const wk_convolution_algorithm wk_direct_algorithm = {.name = "direct",
                                                      .row_order = WK_INPUTS_INNERMOST,
                                                      .measure = measure,
                                                      .scratch_size = scratch_size,
                                                      .run = run_direct};
