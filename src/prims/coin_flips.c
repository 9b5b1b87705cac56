/* wick::coin_flips: the masks of dropout. The generator gives only a key, so that threads can share
 * the work. PyTorch's masks depend on how it was built, so there is no stream to match. */
#include "kernels/coin_flips.h"

#include "base/error.h"
#include "dispatch/kernel.h"
#include "dispatch/operator.h"
#include "prims/generator.h"

enum { GRAIN = 1 << 15 };

typedef struct job {
  bool *coins;
  uint64_t key;
  uint32_t threshold;
} job;

static void flip_range(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const job *j = context;
  wk_coin_flips_kernels()->flip(j->coins + begin, j->key, (uint32_t)begin, end - begin,
                                j->threshold);
}

/* Fills a dense output in the order of its memory. A key has 2^32 coins. */
static bool run(const wk_call *call, const wk_frame *frame) {
  int64_t count = wk_geometry_numel(&call->geo[0]);
  for (int64_t start = 0; start < count; start += UINT32_MAX) {
    job j = {(bool *)frame->data[0] + start, wk_generator_next64(&frame->context->generator),
             *(const uint32_t *)call->params};
    wk_parallel_ranges(frame->context->pool, wk_min(count - start, UINT32_MAX), GRAIN, flip_range,
                       &j);
  }
  return true;
}

static const wk_kernel kernel = {"coin_flips", WK_KERNEL_ORDERED, .run = run};

static wk_box coin_flips(const wk_args *args) {
  double chance = args->at[1].real;
  if (!(chance >= 0 && chance <= 1))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a probability is from 0 to 1, not %g", chance);
  uint32_t threshold = (uint32_t)(chance * 0x1p31);
  wk_tensor *coins = wk_tensor_empty_like(args->at[0].tensor, WK_BOOL);
  return wk_launch(&kernel, &threshold, sizeof threshold, 1, WK_OPERANDS(coins))
             ? wk_box_tensor(coins)
             : WK_INVALID;
}

const wk_primitive wk_coin_flips_primitives[] = {
    {"wick::coin_flips(Tensor like, float chance) -> Tensor", coin_flips,
     .facts = WK_OP_NO_GRADIENT},
    {0},
};
