/* Convolution as a matrix product, whose gathering tiles read the runs of runs.h. */
#include "kernels/gemm.h"
#include "prims/convolution/runs.h"

enum {
  /* A part's input stays in L2 while the panels stream past it. */
  PART_INPUT_BYTES = 192 << 10,
  FEWEST_PIXELS = 64,
  MOST_PIXELS = 384,
  /* As much of a panel as is multiplied with all of a part's pixels before going deeper. */
  PANEL_BLOCK_BYTES = 48 << 10,
};

static int64_t group_panels(const wk_convolution *conv) {
  return wk_ceil_div(conv->out.channels / conv->groups, conv->panel_width);
}

wk_convolution_extent wk_direct_measure(const wk_convolution *conv) {
  int64_t pixel_floats = conv->in.channels / conv->groups;
  for (int d = 0; d < WK_SPATIAL; d++)
    pixel_floats *= wk_min(conv->window.size[d], conv->window.stride[d]);
  int64_t fit = PART_INPUT_BYTES / (int64_t)sizeof(float) / pixel_floats;
  return (wk_convolution_extent){.items = wk_image_pixels(&conv->out),
                                 .panels = conv->groups * group_panels(conv),
                                 .item_limit = wk_min(wk_max(fit, FEWEST_PIXELS), MOST_PIXELS)};
}

typedef struct direct_work {
  const wk_convolution *conv;
  const wk_convolution_data *data;
  const wk_convolution_part *part;
  wk_window_runs runs;
  const float *const *list;
} direct_work;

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

/* A block is a stretch of the panel: whole runs, a piece of one, or the same piece of all. */
static void multiply_panel(const direct_work *work, int64_t panel) {
  const wk_convolution *conv = work->conv;
  const wk_convolution_data *data = work->data;
  const wk_window_runs *runs = &work->runs;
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
  int64_t block_runs =
      conv->rows_per_input > 1 ? runs->count : wk_run_length(runs->count, limit / runs->length);
  int64_t block_length = wk_run_length(runs->length, limit / conv->rows_per_input);
  const float *weight = data->weight + panel * runs->count * runs->length * width;
  for (int64_t run = 0; run < runs->count; run += block_runs)
    for (int64_t start = 0; start < runs->length; start += block_length) {
      wk_gemm_gather gather = {.rows = work->list + run * work->part->items,
                               .runs = wk_min(block_runs, runs->count - run),
                               .run_stride = work->part->items,
                               .offset = group * runs->length + start,
                               .panel_run_stride = runs->panel_rows * width,
                               .panel_row_stride = conv->rows_per_input * width};
      tile.depth = wk_min(block_length, runs->length - start);
      tile.panel = weight + run * gather.panel_run_stride + start * gather.panel_row_stride;
      multiply_block(work, tile, gather,
                     run + gather.runs == runs->count && start + tile.depth == runs->length);
      tile.column_bias = NULL;
      tile.addend = tile.output;
      tile.addend_stride = tile.output_stride;
    }
}

static void run_direct(const wk_convolution *conv, const wk_convolution_data *data,
                       const wk_convolution_part *part, void *scratch) {
  direct_work work = {conv, data, part, wk_runs_of(conv),
                      wk_runs_locate(conv, data->input, part, scratch)};
  for (int64_t i = 0; i < part->panels; i++) multiply_panel(&work, part->first_panel + i);
}

const wk_convolution_algorithm wk_direct_algorithm = {.name = "direct",
                                                      .measure = wk_direct_measure,
                                                      .scratch_size = wk_runs_scratch_size,
                                                      .run = run_direct};
