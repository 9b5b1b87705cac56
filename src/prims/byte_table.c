#include "prims/byte_table.h"

#include "kernels/levels.h"

enum { OUTPUT, INPUT, TABLE, GRAIN = 1 << 16 };

static void map_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  void *const *data = context;
  wk_levels_kernels()->look_up((uint8_t *)data[OUTPUT] + begin, (uint8_t *)data[INPUT] + begin,
                               end - begin, data[TABLE]);
}

static bool run(const wk_call *call, const wk_frame *frame) {
  wk_parallel_ranges(frame->context->pool, wk_geometry_numel(call->geo), GRAIN, map_range,
                     (void *)frame->data);
  return true;
}

static bool accepts(const wk_call *call) {
  const wk_geometry *output = &call->geo[OUTPUT];
  for (int d = 0; d < output->rank; d++)
    if (output->sizes[d] > 1 && output->strides[d] != call->geo[INPUT].strides[d]) return false;
  return wk_geometry_is_dense(output);
}

const wk_kernel wk_byte_table_kernel = {
    .name = "byte_table",
    .flags = WK_KERNEL_IN_PLACE,
    .run = run,
    .accepts = accepts,
};
