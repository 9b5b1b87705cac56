/* The passes over a closed trace. Each leaves every result, write and effect as it was, within
 * rounding. A pass fails only for want of memory. */
#pragma once

#include "plan/trace.h"

/* Runs them all, in the order that lets each find the most. */
bool wk_trace_optimize(wk_trace *trace);
/* For tests: this thread's plans go without the pass at that place in the order, wherever it
 * recurs. Past the last place, it omits none and returns false. */
enum { WK_NO_PASS = -1 };
bool wk_trace_omit_pass(int place);

bool wk_trace_remove_dead(wk_trace *trace);
bool wk_trace_merge_repeats(wk_trace *trace);
/* Marks the calls that depend on constants alone. Their values are computed later, on demand. */
bool wk_trace_fold_constants(wk_trace *trace);

/* Has a copy's producer write to its target, or its readers read its source. This is what makes
 * convolutions stay channels-last, absorbs transposes and concatenations, and updates state where
 * it lies. */
bool wk_trace_remove_copies(wk_trace *trace);
/* Lays each elementwise result out as its input is, so that no call transposes without need. */
bool wk_trace_align_layouts(wk_trace *trace);

/* Turns tensors that hold one number into constants of the programs that read them. */
bool wk_trace_inline_fills(wk_trace *trace);
bool wk_trace_fuse_elementwise(wk_trace *trace);
/* Takes scales, biases, residuals and activations into matmul and convolution. */
bool wk_trace_fuse_epilogues(wk_trace *trace);
/* Runs the products of dequantized tensors on their levels, and quantizes their results there. */
bool wk_trace_use_integer_products(wk_trace *trace);
bool wk_trace_fuse_requantization(wk_trace *trace);
/* Turns elementwise calls from bytes to bytes into look-ups. */
bool wk_trace_tabulate_byte_functions(wk_trace *trace);
/* Puts the tuned kernels in the place of attention and RMS norm that are spelled out. */
bool wk_trace_fuse_attention(wk_trace *trace);
bool wk_trace_fuse_norms(wk_trace *trace);
bool wk_trace_absorb_padding(wk_trace *trace);
bool wk_trace_merge_products(wk_trace *trace);
bool wk_trace_chain_convolutions(wk_trace *trace);
