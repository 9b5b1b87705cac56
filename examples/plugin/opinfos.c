/* Descriptions of the plug-in's operators, from which `wick opcheck --library` makes its checks. */
#include <wick/opinfo.h>

#include "plugin.h"

static wk_box random_tensor(wk_sampler *s, double low, double high, int rank,
                            const int64_t *sizes) {
  return wk_box_tensor(s->random(s, s->dtype, (wk_opinfo_range){low, high}, rank, sizes));
}

static void nms_samples(wk_sampler *s) {
  for (int64_t count = 0; count <= 40; count += 20) {
    wk_box corners = wk_box_list(WK_BOXES(random_tensor(s, 0, 4, WK_SHAPE(count, 2)),
                                          random_tensor(s, 5, 9, WK_SHAPE(count, 2))));
    wk_box boxes = wk_operator_call("aten::cat", WK_BOXES(corners, wk_box_int(1)));
    s->add(s, WK_BOXES(boxes, random_tensor(s, 0, 1, WK_SHAPE(count)), wk_box_float(0.5)));
  }
}

/* The checks call an operator many times on one object, so it holds many equal tensors. */
static wk_box full_queue(wk_sampler *s) {
  wk_box queue = wk_operator_call("example::Queue", NULL, 0);
  wk_box item = random_tensor(s, -1, 1, WK_SHAPE(2, 3));
  for (int i = 0; i < 100; i++) wk_operator_call("example::Queue.push", WK_BOXES(queue, item));
  return queue;
}

static void push_samples(wk_sampler *s) {
  s->add(s, WK_BOXES(full_queue(s), random_tensor(s, -1, 1, WK_SHAPE(4))));
}

static void size_samples(wk_sampler *s) { s->add(s, WK_BOXES(full_queue(s))); }

static void pop_samples(wk_sampler *s) {
  s->add(s, WK_BOXES(full_queue(s)));
  s->add_error(s, "empty", WK_BOXES(wk_operator_call("example::Queue", NULL, 0)));
}

static const wk_opinfo opinfos[] = {
    {"torchvision::nms", "plug-in", .dtypes = "float32|float64", .generate = nms_samples,
     .errors = "T(3, 5), T(3), 0.5 -> must be [N, 4]", .reverse = WK_OPINFO_NO,
     .skips = {{"fake", "its size depends on the data"}}},
    {"example::Queue.push", .generate = push_samples, .reverse = WK_OPINFO_NO,
     .skips = {{"fake", "a queue holds data"}}},
    {"example::Queue.pop", .generate = pop_samples, .reverse = WK_OPINFO_NO},
    {"example::Queue.size", .generate = size_samples, .reverse = WK_OPINFO_NO},
};
WK_OPINFO_EXPORT(opinfos);
