/* Winograd's F(4x4, 3x3): 36 multiplications for a square of the output, in place of 144.
 *
 * A part transforms the patches of its squares, and then, a panel at a time, makes the 36 matrix
 * products and transforms their sums to the output.
 *
 * Filters are transformed on every run, a few rows at a time and straight into L1. Stored, they
 * would be four times as large, and on a small map reading them would take longer than the
 * multiplications that they save. This way even four squares gain, and memory does not grow. */
#include <math.h>
#include <string.h>

#include "kernels/gemm.h"
#include "kernels/winograd.h"
#include "prims/convolution/algorithms.h"

enum {
  SQUARE = WK_WINOGRAD_SQUARE,
  PATCH = WK_WINOGRAD_PATCH,
  POINTS = WK_WINOGRAD_POINTS,
  TAPS = 9,
  DEPTH = 64, /* input channels in a block */
  LINE_FLOATS = WK_CACHE_LINE / sizeof(float),
  /* A part's transformed patches are read once for each panel, in order, so L3 can supply them. */
  PART_PATCH_BYTES = 1 << 20,
  PART_SUM_BYTES = 450 << 10, /* only AVX-512's wide panels come near it */
  FEWEST_SQUARES = 32,
  MOST_SQUARES = 100,
  /* Transforming a filter costs as much as multiplying it with this many squares, and transforming
   * a square as much as multiplying it with this many channels. Both are measured with AVX2. */
  FILTER_COST = 5,
  SQUARE_COST = 16,
};

/* The output, with squares for pixels. */
static wk_image square_grid(const wk_convolution *conv) {
  wk_image grid = conv->out;
  grid.size[WK_HEIGHT] = wk_ceil_div(grid.size[WK_HEIGHT], SQUARE);
  grid.size[WK_WIDTH] = wk_ceil_div(grid.size[WK_WIDTH], SQUARE);
  return grid;
}

static wk_convolution_extent measure(const wk_convolution *conv) {
  wk_image grid = square_grid(conv);
  int64_t fit = wk_min(PART_PATCH_BYTES / conv->in.channels, PART_SUM_BYTES / conv->panel_width) /
                (POINTS * (int64_t)sizeof(float));
  return (wk_convolution_extent){.items = wk_image_pixels(&grid),
                                 .panels = wk_ceil_div(conv->out.channels, conv->panel_width),
                                 .item_limit = wk_min(wk_max(fit, FEWEST_SQUARES), MOST_SQUARES)};
}

/* The cost of a square, where its multiplications alone cost 1. */
static double square_cost(int64_t inputs, int64_t outputs) {
  return 1 + SQUARE_COST / (double)inputs + SQUARE_COST / (double)outputs;
}

bool wk_winograd_may_suit(const wk_geometry *weight, const wk_convolution_params *params) {
  const wk_window *window = &params->window;
  if (params->groups != 1 || window->size[WK_DEPTH] != 1) return false;
  for (int d = WK_HEIGHT; d < WK_SPATIAL; d++)
    if (window->size[d] != 3 || window->stride[d] != 1 || window->dilation[d] != 1) return false;
  return square_cost(weight->sizes[1], weight->sizes[0]) * POINTS < TAPS * SQUARE * SQUARE;
}

double wk_winograd_relative_cost(const wk_convolution *conv) {
  if (conv->rows_per_input == 1 || conv->out.batch == 0) return INFINITY;
  wk_convolution_extent extent = measure(conv);
  double squares = (double)extent.items * square_cost(conv->in.channels, conv->out.channels) +
                   FILTER_COST * (double)wk_ceil_div(extent.items, extent.item_limit);
  return squares * POINTS / (TAPS * (double)wk_image_pixels(&conv->out));
}

/* The arrays in scratch memory, in floats. Each stride, from one point to the next, has a spare
 * cache line, so that the points do not compete for the same sets. */
typedef struct layout {
  int64_t filter_stride, sum_stride, patch_stride, patch_width;
  int64_t sums; /* [POINTS, squares, panel_width], after the filters' [PATCH, DEPTH, panel_width] */
  int64_t patches; /* [blocks, POINTS, squares, patch_width] */
  int64_t zeros, end;
} layout;

static layout lay_out(const wk_convolution *conv, int64_t squares) {
  int64_t channels = conv->in.channels;
  layout at = {.filter_stride = DEPTH * conv->panel_width + LINE_FLOATS,
               .sum_stride =
                   wk_round_up(squares * conv->panel_width, 2 * LINE_FLOATS) + LINE_FLOATS,
               .patch_width = wk_min(DEPTH, wk_round_up(channels, LINE_FLOATS))};
  at.patch_stride = wk_round_up(squares * at.patch_width, 2 * LINE_FLOATS) + LINE_FLOATS;
  at.sums = PATCH * at.filter_stride;
  at.patches = at.sums + POINTS * at.sum_stride;
  at.zeros = at.patches + wk_ceil_div(channels, DEPTH) * POINTS * at.patch_stride;
  at.end = at.zeros + channels;
  return at;
}

static size_t scratch_size(const wk_convolution *conv, int64_t squares) {
  return (size_t)lay_out(conv, squares).end * sizeof(float);
}

typedef struct winograd_work {
  const wk_convolution *conv;
  const wk_convolution_data *data;
  const wk_winograd_table *transforms;
  wk_image grid;
  wk_pixel first; /* in the grid */
  int64_t squares;
  layout at;
  float *filters, *sums, *patches;
} winograd_work;

static wk_pixel corner_of(wk_pixel square) {
  square.at[WK_HEIGHT] *= SQUARE;
  square.at[WK_WIDTH] *= SQUARE;
  return square;
}

static void transform_patches(const winograd_work *work, const float *zeros) {
  const wk_convolution *conv = work->conv;
  wk_pixel square = work->first;
  for (int64_t i = 0; i < work->squares; i++, wk_pixel_advance(&square, &work->grid)) {
    wk_pixel corner = corner_of(square);
    int64_t place = wk_window_place(&conv->window, WK_WIDTH, corner.at[WK_WIDTH], 0);
    const float *pixels[POINTS];
    for (int y = 0; y < PATCH; y++) {
      const float *row = wk_convolution_row(conv, work->data->input, &corner, 0, y);
      wk_convolution_locate(pixels + y * PATCH, PATCH, &conv->in, row, place, 1, zeros);
    }
    for (int64_t start = 0; start < conv->in.channels; start += DEPTH) {
      float *block = work->patches + start / DEPTH * POINTS * work->at.patch_stride;
      work->transforms->transform_patch(block + i * work->at.patch_width, work->at.patch_stride,
                                        pixels, start, wk_min(DEPTH, conv->in.channels - start));
    }
  }
}

/* Adds one block of input channels, from `start`, to the sums of a panel. */
static void multiply_block(const winograd_work *work, int64_t panel, int64_t start) {
  const wk_gemm_routines *routines = &wk_gemm_kernels()->f32;
  const layout *at = &work->at;
  int64_t width = routines->panel_width, inputs = work->conv->in.channels;
  int64_t tiles = wk_ceil_div(work->squares, WK_GEMM_TILE_ROWS);
  int64_t shortest = work->squares / tiles, longer = work->squares % tiles;
  bool is_half = 2 * (work->conv->out.channels - panel * width) <= width;
  wk_gemm_tile_fn *const *by_height = is_half ? routines->half_tile : routines->tile;
  const float *taps = work->data->weight + (panel * inputs + start) * TAPS * width;
  const float *patches = work->patches + start / DEPTH * POINTS * at->patch_stride;

  int64_t depth = wk_min(DEPTH, inputs - start), row_bytes = width * (int64_t)sizeof(float);
  /* Blocks follow one another in memory, and each tile fetches its share of the next. */
  wk_gemm_tile tile = {.columns = is_half ? width / 2 : width,
                       .depth = depth,
                       .prefetch = (uintptr_t)(taps + depth * TAPS * width),
                       .left_stride = at->patch_width,
                       .output_stride = width,
                       .addend_stride = width,
                       .prefetch_step = wk_ceil_div(TAPS * row_bytes, POINTS * tiles)};
  for (int point = 0; point < POINTS; point++) {
    if (point % PATCH == 0)
      work->transforms->transform_filters(work->filters, at->filter_stride, point / PATCH, taps,
                                          depth);
    tile.panel = work->filters + point % PATCH * at->filter_stride;
    for (int64_t i = 0, square = 0; i < tiles; i++, square += tile.rows) {
      tile.rows = shortest + (i < longer);
      tile.left = patches + point * at->patch_stride + square * at->patch_width;
      tile.output = work->sums + point * at->sum_stride + square * width;
      tile.addend = start > 0 ? tile.output : NULL;
      by_height[tile.rows - 1](&tile);
      tile.prefetch += (uintptr_t)(tile.prefetch_step * tile.depth);
    }
  }
}

static int64_t pixel_number(const wk_pixel *pixel, const wk_image *image) {
  int64_t number = pixel->image;
  for (int d = 0; d < WK_SPATIAL; d++) number = number * image->size[d] + pixel->at[d];
  return number;
}

static void store_panel(const winograd_work *work, int64_t panel) {
  const wk_convolution *conv = work->conv;
  const wk_convolution_data *data = work->data;
  int64_t channel = panel * conv->panel_width;
  wk_winograd_square out = {
      .channels = wk_min(conv->panel_width, conv->out.channels - channel),
      .row_pixels = conv->out.size[WK_WIDTH],
      .bias = data->bias ? data->bias + channel : NULL,
      .output_stride = conv->out_stride,
      .residual_stride = conv->residual_stride,
      .clamp = conv->activation.kind == WK_ACTIVATION_CLAMP ? &conv->activation : NULL};
  wk_pixel square = work->first;
  for (int64_t i = 0; i < work->squares; i++, wk_pixel_advance(&square, &work->grid)) {
    wk_pixel corner = corner_of(square);
    int64_t pixel = pixel_number(&corner, &conv->out);
    out.rows = wk_min(SQUARE, conv->out.size[WK_HEIGHT] - corner.at[WK_HEIGHT]);
    out.columns = wk_min(SQUARE, conv->out.size[WK_WIDTH] - corner.at[WK_WIDTH]);
    out.output = data->output + pixel * conv->out_stride + channel;
    if (data->residual) out.residual = data->residual + pixel * conv->residual_stride + channel;
    work->transforms->transform_sums(&out, work->sums + i * conv->panel_width, work->at.sum_stride);
    for (int64_t y = 0; y < out.rows && conv->activation.kind > WK_ACTIVATION_CLAMP; y++)
      wk_gemm_kernels()->activate(&conv->activation,
                                  out.output + y * out.row_pixels * conv->out_stride,
                                  conv->out_stride, out.columns, out.channels);
  }
}

static void run(const wk_convolution *conv, const wk_convolution_data *data,
                const wk_convolution_part *part, void *scratch) {
  winograd_work work = {.conv = conv,
                        .data = data,
                        .transforms = wk_winograd_kernels(),
                        .grid = square_grid(conv),
                        .squares = part->items,
                        .at = lay_out(conv, part->items),
                        .filters = scratch};
  work.first = wk_image_pixel(&work.grid, part->first_item);
  work.sums = work.filters + work.at.sums;
  work.patches = work.filters + work.at.patches;
  size_t zero_bytes = (size_t)conv->in.channels * sizeof(float);
  transform_patches(&work, memset(work.filters + work.at.zeros, 0, zero_bytes));
  for (int64_t panel = part->first_panel; panel < part->first_panel + part->panels; panel++) {
    for (int64_t start = 0; start < conv->in.channels; start += DEPTH)
      multiply_block(&work, panel, start);
    store_panel(&work, panel);
  }
}

const wk_convolution_algorithm wk_winograd_algorithm = {
    .name = "winograd", .measure = measure, .scratch_size = scratch_size, .run = run};
