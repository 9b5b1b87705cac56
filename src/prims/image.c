#include "prims/image.h"

#include <inttypes.h>

#include "base/error.h"

bool wk_image_check_rank(const wk_geometry *geo) {
  if (geo->rank >= 3 && geo->rank <= 2 + WK_SPATIAL) return true;
  return wk_fail(WK_ERR_ARGUMENT,
                 "expected a batch, channels and 1 to 3 spatial dimensions, but the sizes are %s",
                 wk_sizes_text(geo).text);
}

wk_image wk_image_of(const wk_geometry *geo) {
  wk_image image = {.batch = geo->sizes[0],
                    .channels = geo->sizes[1],
                    .size = {1, 1, 1},
                    .batch_stride = geo->strides[0]};
  for (int d = WK_WIDTH, dim = geo->rank - 1; dim >= 2; d--, dim--) {
    image.size[d] = geo->sizes[dim];
    image.stride[d] = geo->strides[dim];
  }
  return image;
}

int64_t wk_image_pixel_stride(const wk_geometry *geo) {
  wk_geometry rows = *geo;
  rows.sizes[1] = 1;
  int64_t pixels = wk_geometry_numel(&rows);
  if (pixels <= 1) return geo->sizes[1];
  return wk_geometry_reshape(&rows, 1, &pixels) ? rows.strides[0] : -1;
}

/* The strides ascend from the channels through the positions to the batch, gaps allowed. */
bool wk_image_suggests_channels_last(const wk_geometry *geo) {
  if (geo->rank < 4 || geo->rank > 5 || wk_geometry_numel(geo) == 0) return false;

  if (geo->strides[1] == 0) return false;
  int64_t inner = geo->strides[1] * geo->sizes[1];
  for (int d = geo->rank - 1; d >= 2; d--) {
    if (geo->strides[d] < inner || !wk_mul_fits(geo->strides[d], geo->sizes[d], &inner))
      return false;
  }
  /* With one channel and one pixel both formats fit, and row-major is the default. */
  return geo->strides[0] >= inner && inner != geo->strides[1];
}

wk_tensor *wk_image_empty(wk_dtype dtype, int64_t batch, int64_t channels, int dims,
                          const int64_t size[WK_SPATIAL]) {
  int64_t sizes[2 + WK_SPATIAL] = {batch, channels};
  for (int d = 0; d < dims; d++) sizes[2 + d] = size[WK_SPATIAL - dims + d];
  wk_geometry geo;
  if (!wk_geometry_init(&geo, dtype, 2 + dims, sizes)) return NULL;
  wk_geometry_lay_out_channels_last(&geo);
  return wk_tensor_empty_strided(&geo);
}

wk_window wk_window_unit(void) {
  return (wk_window){.size = {1, 1, 1}, .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
}

bool wk_window_read(wk_box list, const char *name, int dims, int64_t least,
                    int64_t values[WK_SPATIAL]) {
  int64_t given[WK_MAX_RANK];
  int count = wk_unbox_ints(list, given);
  if (count < 0) return false;
  if (count != 1 && count != dims)
    return wk_fail(WK_ERR_ARGUMENT, "%s must have 1 or %d values, not %s", name, dims,
                   wk_ints_text(count, given).text);
  for (int d = 0; d < dims; d++) {
    int64_t value = given[count == 1 ? 0 : d];
    if (value < least || value > WK_WINDOW_LIMIT)
      return wk_fail(WK_ERR_ARGUMENT, "%s must be from %" PRId64 " to %d, not %s", name, least,
                     WK_WINDOW_LIMIT, wk_ints_text(count, given).text);
    values[WK_SPATIAL - dims + d] = value;
  }
  return true;
}

/* Prints nothing if every value is `usual`. */
static void describe_values(const char *name, const int64_t values[WK_SPATIAL], int dims,
                            int64_t usual, wk_text *out) {
  if (values[WK_DEPTH] == usual && values[WK_HEIGHT] == usual && values[WK_WIDTH] == usual) return;
  for (int d = WK_SPATIAL - dims; d < WK_SPATIAL; d++, name = "x")
    wk_text_printf(out, "%s%" PRId64, name, values[d]);
}

void wk_window_describe(const wk_window *window, int dims, wk_text *out) {
  describe_values("", window->size, dims, 0, out);
  describe_values(", stride ", window->stride, dims, 1, out);
  describe_values(", padding ", window->padding, dims, 0, out);
  describe_values(", dilation ", window->dilation, dims, 1, out);
}
