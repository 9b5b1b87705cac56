/* The primitives of max and average pooling, over regular or adaptive windows. Each dtype is
 * widened to one that the kernels take. A row's tag is its wk_pooling_kind. */
#include "prims/pooling.h"

#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/operator.h"
#include "prims/copy.h"
#include "prims/image.h"

static wk_box launch_pool(const wk_pooling_params *params, wk_tensor *input,
                          const int64_t size[WK_SPATIAL]) {
  const wk_geometry *geo = &input->geo;
  wk_dtype_set dtypes = WK_SET_FLOATING;
  if (!params->adaptive)
    dtypes |= params->kind == WK_POOLING_AVERAGE ? WK_DTYPE_BIT(WK_INT64) : WK_SET_INTEGER;
  if (!wk_dtype_check(geo->dtype, dtypes)) return WK_INVALID;
  for (int d = params->adaptive ? 2 : 1; d < geo->rank; d++)
    if (geo->sizes[d] == 0)
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "dimension %d of the input %s must not be empty", d,
                         wk_sizes_text(geo).text);

  bool indices = params->kind == WK_POOLING_PLACE_OF_HIGHEST;
  wk_dtype wide = wk_dtype_is_exact(geo->dtype) ? WK_INT64 : wk_dtype_widened(geo->dtype);
  wk_tensor *source = wk_tensor_channels_last(wk_tensor_cast(input, wide));
  wk_tensor *result =
      wk_image_empty(indices ? WK_INT64 : wide, geo->sizes[0], geo->sizes[1], geo->rank - 2, size);
  if (!wk_launch(&wk_pooling_kernel, params, sizeof *params, 1, WK_OPERANDS(result, source)))
    return WK_INVALID;
  if (!indices) result = wk_tensor_cast(result, geo->dtype);
  return wk_box_tensor(wk_image_suggests_channels_last(geo) ? result
                                                            : wk_tensor_contiguous(result));
}

/* Reads the three arguments after the input: kernel_size, stride and padding. */
static bool read_window(const wk_args *args, wk_window *window) {
  const wk_geometry *geo = &args->at[0].tensor->geo;
  wk_box stride = args->at[2].list->count > 0 ? args->at[2] : args->at[1];
  return wk_image_check_rank(geo) &&
         wk_window_read(args->at[1], "kernel_size", geo->rank - 2, 1, window->size) &&
         wk_window_read(stride, "stride", geo->rank - 2, 1, window->stride) &&
         wk_window_read(args->at[3], "padding", geo->rank - 2, 0, window->padding);
}

static bool find_pooled_size(const wk_window *window, const wk_geometry *input, bool ceil_mode,
                             int64_t size[WK_SPATIAL]) {
  wk_image image = wk_image_of(input);
  int dims = input->rank - 2, skipped = WK_SPATIAL - dims;
  for (int d = 0; d < WK_SPATIAL; d++) {
    int64_t padding = window->padding[d], stride = window->stride[d], room;
    if (padding > window->size[d] / 2)
      return wk_fail(WK_ERR_ARGUMENT, "padding %s must be at most half of kernel_size %s",
                     wk_ints_text(dims, window->padding + skipped).text,
                     wk_ints_text(dims, window->size + skipped).text);
    int64_t slack = 2 * padding - wk_window_extent(window, d) + (ceil_mode ? stride - 1 : 0);
    if (!wk_add_fits(image.size[d], slack, &room) || room < 0)
      return wk_fail(WK_ERR_ARGUMENT, "kernel_size %s does not fit the input %s",
                     wk_ints_text(dims, window->size + skipped).text, wk_sizes_text(input).text);
    size[d] = room / stride + 1;
    /* Rounding up must not add a window that starts beyond the input. */
    if (ceil_mode && wk_window_place(window, d, size[d] - 1, 0) >= image.size[d]) size[d]--;
  }
  return true;
}

static wk_box pool_regularly(const wk_pooling_params *params, wk_tensor *input, bool ceil_mode) {
  int64_t size[WK_SPATIAL];
  if (!find_pooled_size(&params->window, &input->geo, ceil_mode, size)) return WK_INVALID;
  return launch_pool(params, input, size);
}

static bool read_dilated_window(const wk_args *args, wk_window *window) {
  return read_window(args, window) &&
         wk_window_read(args->at[4], "dilation", args->at[0].tensor->geo.rank - 2, 1,
                        window->dilation);
}

static wk_box max_pool(const wk_args *args) {
  wk_pooling_params params = {.window = wk_window_unit(), .kind = (wk_pooling_kind)args->tag};
  if (!read_dilated_window(args, &params.window)) return WK_INVALID;
  return pool_regularly(&params, args->at[0].tensor, args->at[5].boolean);
}

static bool is_pooled(const wk_geometry *geo, const wk_geometry *input,
                      const int64_t size[WK_SPATIAL]) {
  return geo->rank == input->rank && geo->sizes[0] == input->sizes[0] &&
         geo->sizes[1] == input->sizes[1] &&
         memcmp(wk_image_of(geo).size, size, WK_SPATIAL * sizeof *size) == 0;
}

/* All but the usual float32 case goes on to ops/backward.py. */
static wk_box max_pool_gradient(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor, *grad = args->at[6].tensor;
  const wk_geometry *geo = &input->geo;
  wk_pooling_params params = {.window = wk_window_unit(), .kind = WK_POOLING_HIGHEST};
  int64_t size[WK_SPATIAL];
  if (!read_dilated_window(args, &params.window) ||
      !find_pooled_size(&params.window, geo, args->at[5].boolean, size))
    return WK_INVALID;
  wk_image image = wk_image_of(geo);
  if (geo->dtype != WK_FLOAT32 || grad->geo.dtype != WK_FLOAT32 || wk_geometry_numel(geo) == 0 ||
      wk_volume(image.size) >> 24 || !is_pooled(&grad->geo, geo, size))
    return wk_op_decompose(args->op, args->at, args->count);
  wk_tensor *totals =
      wk_image_empty(WK_FLOAT32, image.batch, image.channels, geo->rank - 2, image.size);
  bool launched =
      wk_launch(&wk_pooling_gradient_kernel, &params, sizeof params, 1,
                WK_OPERANDS(totals, wk_tensor_channels_last(input), wk_tensor_channels_last(grad)));
  return launched ? wk_box_tensor(totals) : WK_INVALID;
}

static wk_box avg_pool(const wk_args *args) {
  wk_pooling_params params = {.window = wk_window_unit(),
                              .kind = WK_POOLING_AVERAGE,
                              .counts_padding = args->at[5].boolean};
  if (!read_window(args, &params.window)) return WK_INVALID;
  if (!wk_box_is_none(args->at[6])) {
    params.divisor = args->at[6].integer;
    if (params.divisor == 0) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the divisor must not be zero");
  }
  return pool_regularly(&params, args->at[0].tensor, args->at[4].boolean);
}

static wk_box adaptive_pool(const wk_args *args) {
  wk_tensor *input = args->at[0].tensor;
  wk_pooling_params params = {
      .window = wk_window_unit(), .kind = (wk_pooling_kind)args->tag, .adaptive = true};
  int64_t size[WK_SPATIAL] = {1, 1, 1};
  if (!wk_image_check_rank(&input->geo) ||
      !wk_window_read(args->at[1], "output_size", input->geo.rank - 2, 0, size))
    return WK_INVALID;
  return launch_pool(&params, input, size);
}

#define WINDOW "(Tensor self, int[] kernel_size, int[] stride, int[] padding, "
#define MAX_POOL WINDOW "int[] dilation, bool ceil_mode) -> Tensor"
#define ADAPTIVE "(Tensor self, int[] output_size) -> Tensor"

const wk_primitive wk_pooling_primitives[] = {
    {"wick::max_pool" MAX_POOL, max_pool, WK_POOLING_HIGHEST},
    {"wick::max_pool_indices" MAX_POOL, max_pool, WK_POOLING_PLACE_OF_HIGHEST},
    {"wick::max_pool_gradient" WINDOW "int[] dilation, bool ceil_mode, Tensor grad) -> Tensor",
     max_pool_gradient},
    {"wick::avg_pool" WINDOW "bool ceil_mode, bool count_include_pad, int? divisor) -> Tensor",
     avg_pool},
    {"wick::adaptive_max_pool" ADAPTIVE, adaptive_pool, WK_POOLING_HIGHEST},
    {"wick::adaptive_max_pool_indices" ADAPTIVE, adaptive_pool, WK_POOLING_PLACE_OF_HIGHEST},
    {"wick::adaptive_avg_pool" ADAPTIVE, adaptive_pool, WK_POOLING_AVERAGE},
    {0},
};
