#include "plan/rewrites.h"

static bool (*const pipeline[])(wk_trace *trace) = {
    wk_trace_merge_repeats,
    wk_trace_remove_dead,
    wk_trace_inline_fills,
    /* These look for operators as they were launched, so they come before any layout changes. */
    wk_trace_fuse_attention,
    wk_trace_fuse_norms,
    wk_trace_absorb_padding,
    wk_trace_remove_dead,
    wk_trace_fold_constants,
    wk_trace_remove_copies,
    wk_trace_align_layouts,
    /* Levels now lie as their producers like them, and no scale has gone into a weight yet. */
    wk_trace_use_integer_products,
    wk_trace_remove_dead,
    /* While each elementwise call is still one operator, an epilogue can take its pick. */
    wk_trace_fuse_epilogues,
    wk_trace_fuse_requantization,
    wk_trace_remove_dead,
    wk_trace_fuse_elementwise,
    /* Activations that were spelled out in several operators are now whole. */
    wk_trace_fuse_epilogues,
    wk_trace_align_layouts,
    wk_trace_remove_copies,
    wk_trace_remove_dead,
    wk_trace_tabulate_byte_functions,
    wk_trace_merge_products,
    wk_trace_chain_convolutions,
};

static _Thread_local bool (*omitted)(wk_trace *trace);

bool wk_trace_omit_pass(int place) {
  omitted = place >= 0 && place < WK_COUNT(pipeline) ? pipeline[place] : NULL;
  return place < WK_COUNT(pipeline);
}

bool wk_trace_optimize(wk_trace *trace) {
  for (int i = 0; i < WK_COUNT(pipeline); i++)
    if (!wk_may_continue() || (pipeline[i] != omitted && !pipeline[i](trace))) return false;
  return true;
}
