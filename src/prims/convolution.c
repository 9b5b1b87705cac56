/* aten::convolution. It checks every call, and launches the kernel for float32 and the dtypes that
 * widen to it. Transposed convolutions and other dtypes go on to ops/convolution.py. */
#include "prims/convolution.h"

#include <inttypes.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "prims/copy.h"
#include "prims/image.h"

enum { INPUT, WEIGHT, BIAS, STRIDE, PADDING, DILATION, TRANSPOSED, OUTPUT_PADDING, GROUPS };

/* Beyond any real weight, and small enough that no packed or scratch size overflows. */
#define WEIGHT_LIMIT (INT64_C(1) << 40)

typedef struct convolution_request {
  wk_tensor *input, *weight, *bias;
  bool transposed;
  int dims;
  wk_convolution_params params;
  int64_t output_padding[WK_SPATIAL];
  int64_t out_channels, out_size[WK_SPATIAL];
} convolution_request;

static bool check_dtypes(const convolution_request *request) {
  wk_dtype dtype = request->input->geo.dtype;
  if (!wk_dtype_check(dtype, WK_SET_ALL & ~WK_SET_BOOL)) return false;
  const wk_tensor *other = request->weight;
  if (other->geo.dtype == dtype && request->bias) other = request->bias;
  if (other->geo.dtype == dtype) return true;
  return wk_fail(WK_ERR_ARGUMENT, "the input is %s, but the %s is %s", wk_dtype_name(dtype),
                 other == request->weight ? "weight" : "bias", wk_dtype_name(other->geo.dtype));
}

static bool read_window(convolution_request *request, const wk_args *args) {
  const wk_geometry *input = &request->input->geo, *weight = &request->weight->geo;
  if (!wk_image_check_rank(input)) return false;
  if (weight->rank != input->rank)
    return wk_fail(WK_ERR_ARGUMENT, "the input %s and the weight %s differ in rank",
                   wk_sizes_text(input).text, wk_sizes_text(weight).text);
  wk_window *window = &request->params.window;
  wk_image filters = wk_image_of(weight);
  for (int d = 0; d < WK_SPATIAL; d++) {
    window->size[d] = filters.size[d];
    if (window->size[d] < 1 || window->size[d] > WK_WINDOW_LIMIT)
      return wk_fail(WK_ERR_ARGUMENT, "the window of the weight %s must have sizes from 1 to %d",
                     wk_sizes_text(weight).text, WK_WINDOW_LIMIT);
  }
  if (wk_geometry_numel(weight) > WEIGHT_LIMIT)
    return wk_fail(WK_ERR_ARGUMENT, "the weight %s has more than %" PRId64 " elements",
                   wk_sizes_text(weight).text, WEIGHT_LIMIT);
  int dims = request->dims = input->rank - 2;
  return wk_window_read(args->at[STRIDE], "stride", dims, 1, window->stride) &&
         wk_window_read(args->at[PADDING], "padding", dims, 0, window->padding) &&
         wk_window_read(args->at[DILATION], "dilation", dims, 1, window->dilation) &&
         (!request->transposed || wk_window_read(args->at[OUTPUT_PADDING], "output_padding", dims,
                                                 0, request->output_padding));
}

static bool read_channels(convolution_request *request, int64_t groups) {
  const wk_geometry *input = &request->input->geo, *weight = &request->weight->geo;
  if (groups < 1 || groups > INT32_MAX || weight->sizes[0] < groups || weight->sizes[0] % groups)
    return wk_fail(WK_ERR_ARGUMENT, "the weight %s cannot be divided into %" PRId64 " groups",
                   wk_sizes_text(weight).text, groups);
  request->params.groups = (int32_t)groups;
  int64_t all_groups = weight->sizes[1] * groups;
  int64_t in_channels = request->transposed ? weight->sizes[0] : all_groups;
  request->out_channels = request->transposed ? all_groups : weight->sizes[0];
  if (input->sizes[1] != in_channels)
    return wk_fail(WK_ERR_ARGUMENT,
                   "with groups=%" PRId64 " the weight %s needs %" PRId64
                   " input channels, but the input is %s",
                   groups, wk_sizes_text(weight).text, in_channels, wk_sizes_text(input).text);
  const wk_tensor *bias = request->bias;
  if (bias && (bias->geo.rank != 1 || bias->geo.sizes[0] != request->out_channels))
    return wk_fail(WK_ERR_ARGUMENT, "the bias must be [%" PRId64 "], not %s", request->out_channels,
                   wk_sizes_text(&bias->geo).text);
  /* As in PyTorch, no channels in gives none out. */
  if (in_channels == 0) request->out_channels = 0;
  return true;
}

/* Below 1 when the window does not fit. */
static int64_t output_size(const convolution_request *request, int d, int64_t size) {
  const wk_window *window = &request->params.window;
  int64_t overhang = wk_window_extent(window, d) - 2 * window->padding[d], result;
  if (!request->transposed)
    return wk_add_fits(size, -overhang, &result) && result >= 0 ? result / window->stride[d] + 1
                                                                : 0;
  bool fits = wk_mul_fits(size - 1, window->stride[d], &result) &&
              wk_add_fits(result, overhang + request->output_padding[d], &result);
  return fits ? result : 0;
}

static bool find_output_size(convolution_request *request) {
  const wk_geometry *input = &request->input->geo;
  const wk_window *window = &request->params.window;
  wk_image image = wk_image_of(input);
  int dims = request->dims, skipped = WK_SPATIAL - dims;
  for (int d = 0; d < WK_SPATIAL; d++) {
    if (image.size[d] == 0 && image.batch > 0 && image.channels > 0)
      return wk_fail(WK_ERR_ARGUMENT, "only the batch or the channels may be empty, not as in %s",
                     wk_sizes_text(input).text);
    if (request->output_padding[d] >= wk_max(window->stride[d], window->dilation[d]))
      return wk_fail(WK_ERR_ARGUMENT, "output_padding %s must be below the stride or the dilation",
                     wk_ints_text(dims, request->output_padding + skipped).text);
    request->out_size[d] = output_size(request, d, image.size[d]);
    if (request->out_size[d] < 1)
      return wk_fail(WK_ERR_ARGUMENT,
                     "the window %s with dilation %s and padding %s does not fit the input %s",
                     wk_ints_text(dims, window->size + skipped).text,
                     wk_ints_text(dims, window->dilation + skipped).text,
                     wk_ints_text(dims, window->padding + skipped).text, wk_sizes_text(input).text);
  }
  return true;
}

static wk_tensor *empty_output(const convolution_request *request, wk_dtype dtype) {
  return wk_image_empty(dtype, request->input->geo.sizes[0], request->out_channels, request->dims,
                        request->out_size);
}

static wk_tensor *launch(const convolution_request *request) {
  wk_tensor *input = wk_tensor_channels_last(wk_tensor_cast(request->input, WK_FLOAT32));
  wk_tensor *weight = wk_tensor_cast(request->weight, WK_FLOAT32);
  wk_tensor *bias = wk_tensor_contiguous(wk_tensor_cast(request->bias, WK_FLOAT32));
  wk_tensor *output = empty_output(request, WK_FLOAT32);
  bool launched = wk_launch(&wk_convolution_kernel, &request->params, sizeof request->params, 1,
                            WK_OPERANDS(output, input, weight, bias, NULL));
  return launched ? wk_tensor_cast(output, request->input->geo.dtype) : NULL;
}

static wk_box convolution(const wk_args *args) {
  convolution_request request = {.input = args->at[INPUT].tensor,
                                 .weight = args->at[WEIGHT].tensor,
                                 .bias = wk_unbox_tensor(args->at[BIAS]),
                                 .transposed = args->at[TRANSPOSED].boolean,
                                 .params.window = wk_window_unit()};
  if (!read_window(&request, args) || !read_channels(&request, args->at[GROUPS].integer) ||
      !check_dtypes(&request) || !find_output_size(&request))
    return WK_INVALID;

  const wk_geometry *input = &request.input->geo;
  bool is_empty = input->sizes[0] == 0 || request.out_channels == 0;
  if (!is_empty && (request.transposed || wk_dtype_widened(input->dtype) != WK_FLOAT32))
    return wk_op_decompose(args->op, args->at, args->count);
  wk_tensor *output = is_empty ? empty_output(&request, input->dtype) : launch(&request);
  bool stays = wk_image_suggests_channels_last(input) ||
               wk_image_suggests_channels_last(&request.weight->geo);
  return wk_box_tensor(stays ? output : wk_tensor_contiguous(output));
}

const wk_primitive wk_convolution_primitives[] = {
    {"aten::convolution", convolution},
    {0},
};
