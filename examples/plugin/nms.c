/* Non-maximum suppression. How many boxes it keeps depends on the data, so it has no shape rule. */
#include "plugin.h"

typedef struct box {
  double left, top, right, bottom;
} box;

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }
static double area(box b) { return (b.right - b.left) * (b.bottom - b.top); }

static double intersection_over_union(box a, box b) {
  double width = most(0, least(a.right, b.right) - most(a.left, b.left));
  double height = most(0, least(a.bottom, b.bottom) - most(a.top, b.top));
  return width * height / (area(a) + area(b) - width * height);
}

/* `order` has the boxes from best to worst. Moves those to keep to its front, and counts them. */
static int64_t suppress(const box *boxes, int64_t *order, int64_t count, double threshold) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; i++) {
    bool suppressed = false;
    for (int64_t k = 0; k < kept && !suppressed; k++)
      suppressed = intersection_over_union(boxes[order[k]], boxes[order[i]]) > threshold;
    if (!suppressed) order[kept++] = order[i];
  }
  return kept;
}

static wk_box nms(void *user, const wk_box *args, int count) {
  (void)user, (void)count;
  wk_tensor *boxes = args[0].tensor, *scores = args[1].tensor;
  if (wk_tensor_rank(boxes) != 2 || wk_tensor_size(boxes, 1) != 4 || wk_tensor_rank(scores) != 1 ||
      wk_tensor_size(scores, 0) != wk_tensor_size(boxes, 0))
    return wk_error_raise(WK_ERR_ARGUMENT, "boxes must be [N, 4] and scores [N]");

  /* Wick's own operators bring any dtype and strides to one form, and sort. */
  wk_box wide = wk_operator_call("aten::to.dtype", WK_BOXES(args[0], wk_box_int(WK_FLOAT64)));
  wk_box rows = wk_operator_call("aten::contiguous", WK_BOXES(wide));
  const char *const keywords[] = {NULL, "stable", "descending"};
  wk_box order = wk_operator_call_keywords(
      "aten::argsort.stable", WK_BOXES(args[1], wk_box_bool(true), wk_box_bool(true)), keywords);
  wk_array corners = wk_tensor_array(wk_unbox_tensor(rows));
  wk_array indices = wk_tensor_array(wk_unbox_tensor(order));
  if (wk_error_status() != WK_OK) return WK_INVALID;

  int64_t kept = suppress(corners.data, indices.data, indices.sizes[0], args[2].real);
  return wk_box_tensor(wk_tensor_from_array(&(wk_array){indices.data, WK_INT64, 1, &kept, NULL}));
}

/* Wick has this operator, so it needs no definition, and the kernel takes the place of Wick's. */
wk_status register_nms(wk_library *library) {
  return wk_library_kernel(library, "torchvision::nms", nms, NULL, NULL);
}
