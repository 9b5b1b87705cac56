/* A convolution of one tap whose input is a plain matrix. Each part is a product for the GEMM
 * driver on one thread, so that the work is divided as that of the neighbouring layers is. */
#include "prims/convolution/algorithms.h"
#include "prims/gemm.h"

/* Of a dimension that has more than one pixel, if any has. */
static int64_t pixel_stride(const wk_image *image) {
  for (int d = WK_WIDTH; d >= 0; d--)
    if (image->size[d] > 1) return image->stride[d];
  return image->batch_stride;
}

bool wk_convolution_is_pointwise(const wk_convolution *conv) {
  const wk_window *window = &conv->window;
  int64_t stride = pixel_stride(&conv->in);
  for (int d = WK_WIDTH; d >= 0; stride *= conv->in.size[d--])
    if (window->size[d] != 1 || window->stride[d] != 1 || window->padding[d] != 0 ||
        conv->in.size[d] != conv->out.size[d] ||
        (conv->in.size[d] > 1 && conv->in.stride[d] != stride))
      return false;
  return conv->groups == 1 && (conv->in.batch == 1 || conv->in.batch_stride == stride);
}

static wk_gemm product_of(const wk_convolution *conv, int64_t pixels, int64_t channels) {
  wk_gemm gemm = {.routines = &wk_gemm_kernels()->f32,
                  .rows = pixels,
                  .columns = channels,
                  .depth = conv->in.channels,
                  .left_strides = {pixel_stride(&conv->in), 1},
                  .output_stride = conv->out_stride,
                  .addend_stride = conv->residual_stride,
                  .right_is_packed = true,
                  .activation = conv->activation};
  wk_gemm_prepare(&gemm, 1, 1);
  return gemm;
}

static size_t scratch_size(const wk_convolution *conv, int64_t pixels) {
  return product_of(conv, pixels, conv->out.channels).scratch;
}

static void run(const wk_convolution *conv, const wk_convolution_data *data,
                const wk_convolution_part *part, void *scratch) {
  int64_t pixel = part->first_item, channel = part->first_panel * conv->panel_width;
  wk_gemm gemm = product_of(conv, part->items,
                            wk_min(part->panels * conv->panel_width, conv->out.channels - channel));
  wk_gemm_data operands = {
      .output = data->output + pixel * conv->out_stride + channel,
      .left = data->input + pixel * gemm.left_strides[0],
      .right = data->weight + channel * gemm.depth,
      .bias = data->bias ? data->bias + channel : NULL,
      .addend = data->residual ? data->residual + pixel * conv->residual_stride + channel : NULL};
  wk_gemm_run_tasks(&gemm, &operands, 0, gemm.tasks, scratch);
}

const wk_convolution_algorithm wk_pointwise_algorithm = {
    .name = "gemm", .measure = wk_direct_measure, .scratch_size = scratch_size, .run = run};
