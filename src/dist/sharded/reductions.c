/* Reductions along a split dimension. Each rank reduces what it holds, and only that is sent. */
#include "dispatch/dispatch.h"
#include "dist/sharded/rules.h"

enum { SELF, DIMS, KEEPDIM };

typedef struct reduction {
  const wk_sharded_args *args;
  const wk_operand_axes *self;
  const wk_placement *split;
  wk_box local;
} reduction;

static wk_box converted(wk_box tensor, wk_dtype dtype) {
  return WK_CALL("aten::to.dtype", tensor, wk_box_int(dtype));
}

static wk_box sum(const reduction *r, const wk_geometry *result, bool is_mean) {
  wk_group *group = r->args->group;
  wk_dtype wide = wk_dtype_widened(result->dtype);
  wk_box term = WK_CALL("aten::sum.dim_IntList", converted(r->local, result->dtype),
                        r->args->at[DIMS], r->args->at[KEEPDIM], wk_box_int(wide));
  int64_t count = wk_tensor_numel(r->self->tensor) / wk_geometry_numel(result);
  if (is_mean) term = WK_CALL("aten::div.Scalar", term, wk_box_int(count));
  if (wide == result->dtype)
    return wk_sharded_result(group, result, (wk_placement){WK_PLACED_PARTIAL, group->size}, term);
  /* A 16-bit sum is rounded once, so it cannot wait. */
  wk_tensor *total = wk_group_all_reduce(group, wk_unbox_tensor(term), WK_GROUP_SUM);
  return converted(wk_box_tensor(total), result->dtype);
}

/* The results of `op` on each rank that holds anything, joined along the split dimension. */
static wk_box each_ranks(const reduction *r, const wk_op *op, wk_dtype dtype, int64_t addend) {
  wk_group *group = r->args->group;
  int64_t *counts = wk_scope_array(group->size, sizeof *counts);
  if (!counts || !op) return WK_INVALID;
  for (int i = 0; i < r->split->count; i++) counts[r->split->runs[i].holders.first] = 1;

  wk_box own, args[WK_MAX_PARAMETERS];
  memcpy(args, r->args->at, (size_t)r->args->count * sizeof *args);
  args[SELF] = r->local;
  args[KEEPDIM] = wk_box_bool(true);
  if (counts[group->rank]) {
    own = wk_op_call(op, args, r->args->count);
    if (addend) own = WK_CALL("aten::add.Scalar", own, wk_box_int(addend));
  } else {
    wk_geometry geo = r->self->tensor->geo;
    for (int d = 0; d < geo.rank; d++)
      if (r->self->axes[d] == WK_AXIS_REDUCED) geo.sizes[d] = d != r->split->dim;
    own = wk_box_tensor(wk_tensor_empty(dtype, geo.rank, geo.sizes));
  }
  return wk_box_tensor(wk_group_all_gather(group, wk_unbox_tensor(own), r->split->dim, counts));
}

static wk_box reduce_twice(const reduction *r, const wk_geometry *result) {
  wk_box args[WK_MAX_PARAMETERS];
  memcpy(args, r->args->at, (size_t)r->args->count * sizeof *args);
  args[SELF] = each_ranks(r, r->args->op, result->dtype, 0);
  return wk_op_call(r->args->op, args, r->args->count);
}

/* The first of equal values wins, so the ranks must hold their elements in order. */
static wk_box index_of_extreme(const reduction *r, const char *extreme) {
  const wk_sharded_args *args = r->args;
  const int64_t *chunks = wk_split_chunks(r->split);
  if (!chunks || wk_box_is_none(args->at[DIMS])) return WK_INVALID;
  int64_t start = 0;
  for (int rank = 0; rank < args->group->rank; rank++) start += chunks[rank];
  wk_box dim = wk_box_int(r->split->dim);
  wk_box values = each_ranks(r, wk_op_find(extreme), r->self->tensor->geo.dtype, 0);
  wk_box places = each_ranks(r, args->op, WK_INT64, start);
  wk_box winners = wk_op_call(args->op, WK_BOXES(values, dim, wk_box_bool(true)));
  wk_box place = WK_CALL("aten::gather", places, dim, winners);
  return args->at[KEEPDIM].boolean ? place : WK_CALL("aten::squeeze.dim", place, dim);
}

wk_box wk_sharded_reduce_across(const wk_sharded_args *args, const wk_operand_axes *self,
                                const wk_placement *split, const wk_geometry *result) {
  if (wk_tensor_numel(self->tensor) == 0) return WK_INVALID;
  reduction r = {args, self, split,
                 wk_box_tensor(wk_sharded_localize(args->group, self->tensor, split))};
  bool is_mean = wk_sharded_is_op(args, "aten::mean.dim");
  if (is_mean || wk_sharded_is_op(args, "aten::sum.dim_IntList")) return sum(&r, result, is_mean);
  if (wk_sharded_is_op(args, "aten::argmax")) return index_of_extreme(&r, "aten::amax");
  if (wk_sharded_is_op(args, "aten::argmin")) return index_of_extreme(&r, "aten::amin");
  return reduce_twice(&r, result);
}
