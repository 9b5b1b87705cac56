/* Wick's sharded rules. Most are one: choose an axis of the call (axes.h) along which an operand is
 * split already, give every operand that split, and run the operator on the local tensors. */
#include "dist/sharded/rules.h"

#include <math.h>

#include "dispatch/dispatch.h"
#include "dispatch/subclass.h"
#include "tensor/number.h"

typedef struct call {
  const wk_sharded_args *args;
  wk_group *group;
  wk_call_axes axes;
  wk_geometry result;
} call;

/* ---- Views ---- */

static wk_box view(const wk_sharded_args *args) {
  const wk_op *op = args->op;
  if (!wk_is_sharded(args->at[0].tensor) || strcmp(op->schema->base_name, "aten::set_") == 0)
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "a ShardedTensor cannot change or lend its storage");
  wk_dry_run run = wk_op_dry_run(op, args->at, args->count);
  if (!run.result) return WK_INVALID;
  if (run.viewed == 0) return wk_aliasing_correct(op, args->at, args->count, args->at[0]);
  if (op->facts & WK_OP_CHANGES_METADATA)
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "a ShardedTensor cannot outgrow its storage");

  /* It copies: for the sake of these strides, unless they are row-major already. */
  if (wk_sharded_is_op(args, "aten::contiguous"))
    return WK_CALL("aten::clone", args->at[0], args->at[1]);
  const wk_geometry *geo = &args->at[0].tensor->geo;
  if (geo->offset == 0 && wk_geometry_is_contiguous(geo)) return wk_sharded_fall_back(args, false);
  wk_box copied[WK_MAX_PARAMETERS];
  memcpy(copied, args->at, (size_t)args->count * sizeof *copied);
  copied[0] = WK_CALL("aten::clone", args->at[0], wk_box_int(WK_CONTIGUOUS_FORMAT));
  return wk_op_call(op, copied, args->count);
}

/* ---- Running on local tensors ---- */

static bool has_kind(const call *c, wk_tensor *tensor, wk_placement_kind kind, wk_placement *p) {
  return wk_sharded_placement(c->group, tensor, p) && p->kind == kind;
}

/* How the ranks divide the work: a split along an axis; or a placement of every operand that has
 * dimensions, or every sharded one. */
typedef struct division {
  wk_placement placement;
  int axis;
} division;

static wk_placement placement_for(const division *by, const wk_operand_axes *operand) {
  wk_placement placement = by->placement, whole = wk_placement_whole(placement.ranks);
  if (placement.kind == WK_PLACED_GRID) return operand->tensor->geo.rank > 0 ? placement : whole;
  if (placement.kind == WK_PLACED_PARTIAL)
    return wk_is_sharded(operand->tensor) ? placement : whole;
  placement.dim = wk_operand_dim(operand, by->axis);
  return placement.dim < 0 ? whole : placement;
}

static bool localize_arguments(const call *c, const division *by, wk_box *local) {
  for (int i = 0; i < c->args->count; i++) {
    wk_box given = c->args->at[i];
    local[i] = given.kind == WK_BOX_LIST ? wk_box_list(given.list->at, given.list->count) : given;
    /* A grid's local tensor is a vector, whatever the layout of the whole. */
    if (by->placement.kind == WK_PLACED_GRID &&
        strcmp(c->args->op->schema->parameters[i].name, "memory_format") == 0)
      local[i] = WK_NONE;
  }
  /* What is written comes last, since reading another view of it may remember its root. */
  for (int i = c->axes.count - 1; i >= 0 && !wk_failed(); i--) {
    const wk_operand_axes *operand = &c->axes.operands[i];
    wk_part part = {placement_for(by, operand)};
    if (i == 0 && c->axes.writes_self)
      wk_sharded_open(c->group, operand->tensor, &part);
    else
      part.local = wk_sharded_localize(c->group, operand->tensor, &part.placement);
    if (operand->item < 0)
      local[operand->argument] = wk_box_tensor(part.local);
    else
      wk_list_set(local[operand->argument].list, operand->item, wk_box_tensor(part.local));
  }
  return !wk_failed();
}

static wk_box run_divided(const call *c, const division *by) {
  const wk_sharded_args *args = c->args;
  wk_placement placed = by->placement;
  if (placed.kind == WK_PLACED_SPLIT) placed.dim = by->axis;
  if (by->axis == WK_AXIS_SUMMED) placed = (wk_placement){WK_PLACED_PARTIAL, placed.ranks};

  wk_box local[WK_MAX_PARAMETERS];
  if (!localize_arguments(c, by, local)) return WK_INVALID;
  enum { BIAS = 2 };
  if (by->axis == WK_AXIS_SUMMED && c->group->rank > 0 &&
      wk_sharded_is_op(args, "wick::matrix_product"))
    local[BIAS] = WK_NONE;
  /* Not every operator takes empty tensors. */
  wk_geometry geo = wk_placement_local(&placed, &c->result, c->group->rank);
  wk_box result = wk_geometry_numel(&geo) > 0 ? wk_op_call(args->op, local, args->count)
                                              : wk_box_tensor(wk_tensor_empty_strided(&geo));
  if (c->axes.writes_self) return wk_box_ok(result) ? args->at[0] : result;
  return wk_sharded_result(c->group, &c->result, placed, result);
}

/* ---- Partial sums ---- */

static bool is_finite_factor(wk_box factor) {
  if (factor.kind == WK_BOX_TENSOR) {
    const wk_tensor *tensor = factor.tensor;
    if (!tensor->is_number || !tensor->storage->data) return false;
    factor = wk_element_load(tensor->geo.dtype, wk_tensor_address(tensor));
  }
  return factor.kind != WK_BOX_COMPLEX && isnormal((float)wk_unbox_real(factor));
}

/* Whether running it on each rank's terms gives terms of its result. */
static bool is_linear(const call *c) {
  const wk_box *at = c->args->at;
  const char *name = c->args->op->schema->name;
  wk_placement placement;
  if (at[0].kind != WK_BOX_TENSOR || !has_kind(c, at[0].tensor, WK_PLACED_PARTIAL, &placement) ||
      at[0].tensor->geo.dtype != c->result.dtype || wk_dtype_is_exact(c->result.dtype))
    return false;
  if (wk_words_contain("aten::add.Tensor aten::sub.Tensor", name))
    return has_kind(c, at[1].tensor, WK_PLACED_PARTIAL, &placement) &&
           at[1].tensor->geo.dtype == c->result.dtype;
  if (wk_words_contain("aten::mul.Tensor aten::mul.Scalar aten::div.Tensor aten::div.Scalar", name))
    return is_finite_factor(at[1]);
  return wk_words_contain("aten::neg aten::clone aten::sum.dim_IntList aten::mean.dim", name);
}

/* ---- Choosing the division ---- */

/* The division that leaves this operand where it is. */
static bool division_of(const call *c, const wk_operand_axes *operand, division *by) {
  if (!wk_sharded_placement(c->group, operand->tensor, &by->placement)) return false;
  by->axis = WK_AXIS_NONE;
  if (by->placement.kind == WK_PLACED_GRID) {
    wk_operator_family family = c->axes.family;
    bool fits = family == WK_FAMILY_ELEMENTWISE || family == WK_FAMILY_OVERWRITE;
    for (int i = 0; i < c->axes.count; i++) {
      const wk_geometry *geo = &c->axes.operands[i].tensor->geo;
      fits &= geo->rank == 0 || wk_geometry_same_sizes(geo, &operand->tensor->geo);
    }
    /* A tensor with no dimensions would promote otherwise as a vector. */
    return fits && operand->tensor->geo.rank > 0;
  }
  if (by->placement.kind != WK_PLACED_SPLIT) return false;
  by->axis = operand->axes[by->placement.dim];
  if (by->axis < WK_AXIS_SUMMED) return by->axis != WK_AXIS_NONE;
  return wk_split_exclusive(&by->placement, &by->placement);
}

/* An activation is cheaper to move than any weight, which would move again at every run. */
static double cost_of(const call *c, const division *by) {
  enum { WEIGHT_FACTOR = 1 << 20 };
  double cost = 0;
  for (const wk_operand_axes *x = c->axes.operands; x < c->axes.operands + c->axes.count; x++) {
    wk_placement wanted = placement_for(by, x);
    if (!wk_sharded_must_move(c->group, x->tensor, &wanted)) continue;
    const wk_tensor *inner = x->tensor;
    while (inner->wrapper) inner = inner->wrapper->tensors[0];
    bool is_weight = inner->storage->kind == WK_STORAGE_WEIGHT;
    cost += (double)wk_tensor_numel(x->tensor) * (is_weight ? WEIGHT_FACTOR : 1);
  }
  return cost;
}

static bool choose_division(const call *c, division *best) {
  const wk_tensor *self = c->axes.operands->tensor;
  if (c->axes.writes_self)
    return wk_is_sharded(self) && !wk_sharded_is_uncut(self) &&
           division_of(c, c->axes.operands, best);
  double least = INFINITY;
  for (int i = 0; i < c->axes.count && least > 0; i++) {
    division by;
    if (!division_of(c, &c->axes.operands[i], &by)) continue;
    double cost = cost_of(c, &by);
    if (cost < least) *best = by;
    least = fmin(cost, least);
  }
  return least < INFINITY;
}

/* ---- The rules ---- */

/* For an operator that looks at nothing but its arguments' geometry. */
static wk_box blank(void *unused, wk_box leaf) {
  (void)unused;
  wk_tensor *tensor = wk_unbox_tensor(leaf);
  return wk_is_sharded(tensor) ? wk_box_tensor(wk_tensor_empty_like(tensor, tensor->geo.dtype))
                               : leaf;
}

/* Room for tensors to be joined or padded in, as autograd has `cat` do. It is split as one of them
 * is, if it is as long in that dimension. */
static wk_box empty_among(const wk_sharded_args *args) {
  const wk_tensor *room = wk_op_dry_run(args->op, args->at, args->count).result;
  const wk_list *tensors = args->at[0].list;
  for (int i = 0; room && i < tensors->count; i++) {
    const wk_geometry *geo = &tensors->at[i].tensor->geo;
    wk_placement p;
    if (!wk_sharded_placement(args->group, tensors->at[i].tensor, &p) ||
        p.kind != WK_PLACED_SPLIT || geo->rank != room->geo.rank ||
        geo->sizes[p.dim] != room->geo.sizes[p.dim])
      continue;
    wk_geometry local = wk_placement_local(&p, &room->geo, args->group->rank);
    return wk_sharded_result(args->group, &room->geo, p,
                             wk_box_tensor(wk_tensor_empty_strided(&local)));
  }
  return WK_INVALID;
}

static wk_box look_up_rows(const call *c, const division *by) {
  wk_placement whole = wk_placement_whole(c->group->size);
  wk_tensor *indices = wk_sharded_localize(c->group, c->args->at[1].tensor, &whole);
  wk_tensor *term = wk_sharded_look_up(c->group, c->args->at[0].tensor, &by->placement, indices);
  return wk_sharded_result(c->group, &c->result, (wk_placement){WK_PLACED_PARTIAL, whole.ranks},
                           wk_box_tensor(term));
}

static wk_box apply_by_axes(call *c) {
  const wk_sharded_args *args = c->args;
  wk_operator_family family = c->axes.family;
  /* The operator's checks see the whole tensors, and so fail on all ranks or on none. */
  const wk_tensor *result = wk_op_dry_run(args->op, args->at, args->count).result;
  if (!result) return WK_INVALID;
  c->result = result->geo;
  if (family == WK_FAMILY_ATTENTION) {
    wk_box attended = wk_attend_with_repeated_heads(args->op, args->at, args->count);
    if (wk_box_ok(attended) || wk_failed()) return attended;
  }
  division by = {{WK_PLACED_PARTIAL, c->group->size}, WK_AXIS_NONE};
  if (is_linear(c)) return run_divided(c, &by);
  if (!choose_division(c, &by)) return WK_INVALID;
  if (by.axis == WK_AXIS_SUMMED && family == WK_FAMILY_EMBEDDING) return look_up_rows(c, &by);
  if (by.axis != WK_AXIS_REDUCED) return run_divided(c, &by);
  if (family == WK_FAMILY_REDUCTION)
    return wk_sharded_reduce_across(args, c->axes.operands, &by.placement, &c->result);
  /* Its parts are reductions, which move a few numbers for each row, and elementwise operators. */
  return wk_op_decompose(args->op, args->at, args->count);
}

wk_box wk_sharded_apply_rule(const wk_sharded_args *args) {
  if (wk_op_is_view_primitive(args->op)) return view(args);
  call c = {args, args->group};
  wk_box result = WK_INVALID;
  if (wk_call_axes_find(args->op, args->at, &c.axes))
    result = apply_by_axes(&c);
  else if (wk_sharded_is_op(args, "aten::_embedding_bag") && !wk_op_is_replaced(args->op))
    result = wk_sharded_embedding_bag(args);
  else if (wk_sharded_is_op(args, "wick::empty_among"))
    result = empty_among(args);
  if (wk_box_ok(result) || wk_failed() || !wk_op_needs_data(args->op)) return result;
  if (args->op->facts & WK_OP_NO_GRADIENT)
    return wk_op_call_mapped(args->op, args->at, args->count, blank, NULL);
  return wk_sharded_fall_back(args, c.axes.family == WK_FAMILY_OVERWRITE);
}
