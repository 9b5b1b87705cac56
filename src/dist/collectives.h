/* The collective operators. <wick/dist.h> has a function for each, which is what C code calls:
 *
 *   wick::all_reduce(Tensor self, str op, str group) -> Tensor
 *   wick::all_gather(Tensor self, int dim, int[] sizes, str group) -> Tensor
 *   wick::reduce_scatter(Tensor self, str op, int dim, int[] sizes, str group) -> Tensor
 *   wick::all_to_all(Tensor self, int[] send_sizes, int[] receive_sizes, str group) -> Tensor
 *   wick::broadcast(Tensor self, int source, str group) -> Tensor
 *   wick::barrier(str group) -> ()
 *
 * Each launches one ordered kernel of its own name, even for a rank that has no elements, and so is
 * traced and planned like any other. Results are row-major. ops/collectives.py has the derivatives,
 * and the operators of PyTorch's that map onto these. */
#pragma once

#include "dispatch/kernel.h"
#include "dist/group.h"

/* The parameters of the kernels. The operands are the result and the argument, both row-major, and
 * are cut into a part for each rank. */
typedef struct wk_collective {
  uint64_t group;          /* its id */
  uint64_t terms, balance; /* see wk_purpose */
  int64_t ranks;
  int64_t op, source;
  /* Where each part begins, in elements, and where the last ends: `ranks` + 1 numbers. An
   * all-to-all has those of the argument and then those of the result. */
  int64_t bounds[];
} wk_collective;

extern const wk_kernel wk_all_reduce_kernel, wk_all_gather_kernel, wk_reduce_scatter_kernel,
    wk_all_to_all_kernel, wk_broadcast_kernel, wk_barrier_kernel;

/* "sum", "avg" and so on, as PyTorch's functional collectives spell them; NULL for no operation. */
const char *wk_group_op_name(wk_group_op op);
/* Fails for an unknown name, or a dtype that the operation does not take. */
bool wk_group_op_parse(const char *name, wk_dtype dtype, wk_group_op *op);

/* Combines `count` elements of each of the terms, in their order. */
void wk_group_op_apply(wk_group_op op, wk_dtype dtype, void *result, const char *const *terms,
                       int term_count, int64_t count);
