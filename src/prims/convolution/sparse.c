/* The direct algorithm for inputs that are largely zero, as they are after a ReLU, with the kernels
 * of kernels/sparse.h. Padding is skipped like any other zero. */
#include "kernels/sparse.h"

#include "kernels/gemm.h"
#include "prims/convolution/runs.h"

enum {
  /* Starting and ending a row of a block costs as much as this many elements. */
  ROW_COST = 6,
  SAMPLES = 32,
  /* Each block of the weight is brought into L1 once for a part. */
  MOST_PIXELS = 200,
};

static wk_convolution_extent measure(const wk_convolution *conv) {
  return (wk_convolution_extent){.items = wk_image_pixels(&conv->out),
                                 .panels = conv->out.channels / conv->panel_width,
                                 .item_limit = MOST_PIXELS};
}

/* The share of the window's taps that are not padding. */
static double share_inside(const wk_convolution *conv) {
  double share = 1;
  for (int d = 0; d < WK_SPATIAL; d++) {
    /* Each place of padding is met by one position fewer than the place within it. */
    double padding = (double)conv->window.padding[d] / (double)conv->window.stride[d];
    double taps = (double)conv->window.size[d] * (double)conv->out.size[d];
    if (conv->window.dilation[d] == 1 && conv->window.padding[d] < conv->window.size[d])
      share *= 1 - padding * (padding + 1) / (taps + padding * padding);
  }
  return share;
}

double wk_sparse_break_even(const wk_convolution *conv, double rival) {
  const wk_sparse_table *kernels = wk_sparse_kernels();
  int64_t length = wk_runs_of(conv).length;
  if (conv->groups != 1 || conv->out.channels < kernels->fewest_panels * conv->panel_width ||
      conv->out.channels % conv->panel_width != 0)
    return 0;
  double overhead = ROW_COST * (double)wk_ceil_div(length, kernels->depth) / (double)length;
  return (rival - overhead) / (kernels->element_cost * share_inside(conv));
}

double wk_sparse_density(const wk_convolution *conv, const float *input) {
  const wk_sparse_table *kernels = wk_sparse_kernels();
  int64_t pixels = wk_image_pixels(&conv->in), nonzeros = 0;
  int64_t length = wk_min(conv->in.channels, kernels->depth), blocks = conv->in.channels / length;
  for (int64_t i = 0; i < SAMPLES; i++) {
    /* Steps of the golden ratio fall in with no row length. */
    double place = 0.5 + 0.6180339887 * (double)i;
    wk_pixel pixel = wk_image_pixel(&conv->in, (int64_t)(place * (double)pixels) % pixels);
    uint64_t mask;
    kernels->find_nonzeros(
        &mask, 0, input + wk_pixel_offset(&pixel, &conv->in) + i % blocks * length, length);
    nonzeros += __builtin_popcountll(mask);
  }
  return (double)nonzeros / (double)(SAMPLES * length);
}

static int64_t sum_stride(const wk_convolution *conv) {
  return wk_sparse_kernels()->most_panels * conv->panel_width;
}

/* The runs, the sums and the masks. */
static size_t scratch_size(const wk_convolution *conv, int64_t pixels) {
  wk_window_runs runs = wk_runs_of(conv);
  size_t blocks = (size_t)(runs.count * wk_ceil_div(runs.length, wk_sparse_kernels()->depth));
  return wk_runs_scratch_size(conv, pixels) +
         (size_t)pixels * ((size_t)sum_stride(conv) * sizeof(float) + blocks * sizeof(uint64_t));
}

typedef struct sparse_work {
  const wk_convolution *conv;
  const wk_convolution_data *data;
  const wk_convolution_part *part;
  const wk_sparse_table *kernels;
  wk_window_runs runs;
  const float *const *list;
  float *sums;     /* [pixels, sum_stride] */
  uint64_t *masks; /* [runs, blocks, pixels] */
} sparse_work;

static void find_nonzeros(const sparse_work *work) {
  int64_t pixels = work->part->items, length = work->runs.length;
  int64_t blocks = wk_ceil_div(length, work->kernels->depth);
  for (int64_t run = 0; run < work->runs.count; run++)
    for (int64_t pixel = 0; pixel < pixels; pixel++)
      work->kernels->find_nonzeros(work->masks + run * blocks * pixels + pixel, pixels,
                                   work->list[run * pixels + pixel], length);
}

/* Has the last block add the residual and write the output. */
static void aim_at_output(const sparse_work *work, wk_sparse_block *block, int64_t channel) {
  const wk_convolution *conv = work->conv;
  int64_t pixel = work->part->first_item;
  block->output = work->data->output + pixel * conv->out_stride + channel;
  block->output_stride = conv->out_stride;
  if (work->data->residual)
    block->addend = work->data->residual + pixel * conv->residual_stride + channel;
  block->addend_stride = conv->residual_stride;
  if (conv->activation.kind == WK_ACTIVATION_CLAMP) block->clamp = &conv->activation;
}

/* Goes through the weight as it lies, so what to fetch is always a fixed way ahead. */
static void multiply_panels(const sparse_work *work, int64_t first, int64_t count) {
  const wk_convolution *conv = work->conv;
  const wk_window_runs *runs = &work->runs;
  int64_t width = conv->panel_width, pixels = work->part->items, channel = first * width;
  int64_t depth = work->kernels->depth, pieces = wk_ceil_div(runs->length, depth);
  int64_t blocks = runs->count * pieces, ahead = conv->rows_per_input;
  wk_sparse_block block = {.rows = pixels,
                           .panel_stride = runs->count * runs->length * width,
                           .panel_row_stride = conv->rows_per_input * width,
                           .start = work->data->bias ? work->data->bias + channel : NULL,
                           .output = work->sums,
                           .output_stride = count * width};
  const float *weight = work->data->weight + first * block.panel_stride;
  for (int64_t i = 0; i < blocks; i++) {
    int64_t run = conv->rows_per_input > 1 ? i % runs->count : i / pieces;
    int64_t piece = conv->rows_per_input > 1 ? i / runs->count : i % pieces;
    block.left = work->list + run * pixels;
    block.offset = piece * depth;
    block.masks = work->masks + (run * pieces + piece) * pixels;
    block.panels = weight + run * runs->panel_rows * width + block.offset * block.panel_row_stride;
    /* Past the last block come the first ones of the next panels. */
    int64_t next = (i + ahead) / blocks * count * block.panel_stride +
                   (i + ahead) % blocks * block.panel_stride / blocks;
    block.next_panels = (uintptr_t)weight + (size_t)next * sizeof(float);
    if (i + 1 == blocks) aim_at_output(work, &block, channel);
    work->kernels->multiply[count - 1](&block);
    block.start = work->sums;
    block.start_stride = count * width;
  }
  if (conv->activation.kind > WK_ACTIVATION_CLAMP)
    wk_gemm_kernels()->activate(&conv->activation, block.output, conv->out_stride, pixels,
                                count * width);
}

static void run(const wk_convolution *conv, const wk_convolution_data *data,
                const wk_convolution_part *part, void *scratch) {
  sparse_work work = {.conv = conv,
                      .data = data,
                      .part = part,
                      .kernels = wk_sparse_kernels(),
                      .runs = wk_runs_of(conv),
                      .list = wk_runs_locate(conv, data->input, part, scratch),
                      .sums = (float *)((char *)scratch + wk_runs_scratch_size(conv, part->items))};
  work.masks = (uint64_t *)(work.sums + part->items * sum_stride(conv));
  find_nonzeros(&work);
  /* The narrowest groups that keep the FMA units busy leave the most room in L1. */
  int64_t groups = wk_max(wk_ceil_div(part->panels, work.kernels->most_panels),
                          part->panels / work.kernels->fewest_panels);
  for (int64_t i = 0; i < groups; i++) {
    int64_t first = wk_run_start(part->panels, groups, i);
    multiply_panels(&work, part->first_panel + first,
                    wk_run_start(part->panels, groups, i + 1) - first);
  }
}

const wk_convolution_algorithm wk_sparse_algorithm = {
    .name = "sparse", .measure = measure, .scratch_size = scratch_size, .run = run};
