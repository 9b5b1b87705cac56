/* An argument that is wrong gets no axes here, and its error from the operator itself. */
#include "dist/sharded/axes.h"

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dist/sharded/placement.h"

extern const wk_primitive wk_pointwise_primitives[];

static int rank_of(const wk_operand_axes *operand) { return operand->tensor->geo.rank; }

/* -1 if it is out of range. */
static int wrapped(wk_box dim, int rank) {
  if (dim.integer < -rank || dim.integer >= rank) return -1;
  return (int)(dim.integer < 0 ? dim.integer + rank : dim.integer);
}

/* Lines each operand's last dimension up with the result's, as broadcasting does. */
static bool align_ends(wk_call_axes *call, const wk_box *args) {
  (void)args;
  int rank = 0;
  for (int i = 0; i < call->count; i++) rank = (int)wk_max(rank, rank_of(&call->operands[i]));
  for (wk_operand_axes *x = call->operands; x < call->operands + call->count; x++)
    for (int d = 0; d < rank_of(x); d++) x->axes[d] = rank - rank_of(x) + d;
  return true;
}

/* Gives the last `count` dimensions of every operand this axis. */
static void mark_last(wk_call_axes *call, int count, int axis) {
  for (wk_operand_axes *x = call->operands; x < call->operands + call->count; x++)
    for (int d = (int)wk_max(rank_of(x) - count, 0); d < rank_of(x); d++) x->axes[d] = axis;
}

/* For operands of one rank, whose second argument is a dimension. */
static bool mark_dim(wk_call_axes *call, const wk_box *args, int axis) {
  int rank = rank_of(call->operands), dim = wrapped(args[1], rank);
  align_ends(call, args);
  for (int i = 0; i < call->count; i++) {
    if (dim < 0 || rank_of(&call->operands[i]) != rank) return false;
    call->operands[i].axes[dim] = axis;
  }
  return true;
}

static bool beside_dim(wk_call_axes *call, const wk_box *args) {
  return mark_dim(call, args, WK_AXIS_NONE);
}

static bool softmax(wk_call_axes *call, const wk_box *args) {
  return mark_dim(call, args, WK_AXIS_REDUCED);
}

static bool norm(wk_call_axes *call, const wk_box *args) {
  align_ends(call, args);
  mark_last(call, args[1].list->count, WK_AXIS_REDUCED);
  return true;
}

/* (self, dims, keepdim) */
static bool reduction(wk_call_axes *call, const wk_box *args) {
  int *axes = call->operands->axes, rank = rank_of(call->operands);
  bool is_list = wk_box_is_sequence(args[1]);
  int count = is_list ? args[1].list->count : !wk_box_is_none(args[1]);
  for (int i = 0; i < count; i++) {
    int dim = wrapped(is_list ? args[1].list->at[i] : args[1], rank);
    if (dim >= 0) axes[dim] = WK_AXIS_REDUCED;
  }
  for (int d = 0, next = 0; d < rank; d++) {
    bool is_reduced = count == 0 || axes[d] == WK_AXIS_REDUCED;
    axes[d] = is_reduced ? WK_AXIS_REDUCED : next;
    next += !is_reduced || args[2].boolean;
  }
  return true;
}

static bool product(wk_call_axes *call, const wk_box *args) {
  wk_operand_axes *left = &call->operands[0], *right = &call->operands[1];
  if (rank_of(left) < 2 || rank_of(right) < 2) return false;
  align_ends(call, args);
  left->axes[rank_of(left) - 1] = right->axes[rank_of(right) - 2] = WK_AXIS_SUMMED;
  return true;
}

/* Only (rows, a matrix for each group, the ends of the groups) */
static bool grouped_product(wk_call_axes *call, const wk_box *args) {
  wk_operand_axes *left = &call->operands[0], *right = &call->operands[1];
  left->axes[1] = right->axes[1] = WK_AXIS_SUMMED;
  right->axes[2] = 1;
  return rank_of(left) == 2 && rank_of(right) == 3 && call->count == 3 && wk_box_is_none(args[3]) &&
         wk_box_is_none(args[4]);
}

enum { QUERY, KEY, VALUE, DROPOUT = 4, ENABLE_GQA = 7, HEADS_FROM_END = 3 };

/* Dropout would draw other numbers for a part of the heads. */
static bool attention(wk_call_axes *call, const wk_box *args) {
  align_ends(call, args);
  mark_last(call, 2, WK_AXIS_NONE);
  return args[DROPOUT].real == 0;
}

static bool embedding(wk_call_axes *call, const wk_box *args) {
  (void)args;
  wk_operand_axes *table = &call->operands[0], *indices = &call->operands[1];
  table->axes[0] = WK_AXIS_SUMMED;
  table->axes[1] = rank_of(indices);
  for (int d = 0; d < rank_of(indices); d++) indices->axes[d] = d;
  return rank_of(table) == 2 && rank_of(indices) < WK_MAX_RANK;
}

static bool index_select(wk_call_axes *call, const wk_box *args) {
  wk_call_axes table = {.count = 1, .operands = call->operands};
  return beside_dim(&table, args);
}

/* For `self[indices]`: each dimension of `self` that no index selects follows one of the items.
 * Returns the rank of the items, or -1 for a mask. */
static int subscript(const wk_tensor *self, const wk_list *indices, int *followed) {
  int count = 0, common = 0, first = -1, last = -1, rank = self->geo.rank;
  for (int d = 0; d < indices->count; d++) {
    const wk_tensor *index = wk_unbox_tensor(indices->at[d]);
    if (!index) continue;
    if (index->geo.dtype == WK_BOOL || index->geo.dtype == WK_UINT8) return -1;
    common = (int)wk_max(common, index->geo.rank);
    if (count++ == 0) first = d;
    last = d;
  }
  if (count == 0 || indices->count > rank || rank - count + common > WK_MAX_RANK) return -1;
  int place = last - first == count - 1 ? first : 0, items = 0;
  for (int d = 0; d < rank; d++) {
    if (d == place) items += common;
    bool is_selected = d < indices->count && wk_unbox_tensor(indices->at[d]);
    followed[d] = is_selected ? WK_AXIS_NONE : items++;
  }
  return items;
}

static bool index_tensor(wk_call_axes *call, const wk_box *args) {
  return subscript(args[0].tensor, args[1].list, call->operands->axes) >= 0;
}

static bool index_put(wk_call_axes *call, const wk_box *args) {
  wk_operand_axes *self = call->operands, *values = &call->operands[call->count - 1];
  int followed[WK_MAX_RANK], items = subscript(self->tensor, args[1].list, followed);
  if (items < rank_of(values)) return false;
  for (int d = 0; d < rank_of(self); d++) {
    if (followed[d] == WK_AXIS_NONE) continue;
    int dim = followed[d] - (items - rank_of(values));
    self->axes[d] = d;
    if (dim >= 0) values->axes[dim] = d;
  }
  return true;
}

typedef struct entry {
  const char *name;
  bool (*label)(wk_call_axes *call, const wk_box *args);
  wk_operator_family family;
  bool is_exact; /* a size of 1 is not broadcast */
} entry;

static const entry entries[] = {
    {"wick::matrix_product", product, WK_FAMILY_PRODUCT},
    {"aten::_grouped_mm", grouped_product, WK_FAMILY_PRODUCT},
    {"aten::scaled_dot_product_attention", attention, WK_FAMILY_ATTENTION},
    {"aten::embedding", embedding, WK_FAMILY_EMBEDDING},

    {"aten::clone", align_ends, WK_FAMILY_ELEMENTWISE},
    {"aten::_to_copy", align_ends, WK_FAMILY_ELEMENTWISE},
    {"aten::copy_", align_ends, WK_FAMILY_OVERWRITE},
    {"aten::fill_.Scalar", align_ends, WK_FAMILY_OVERWRITE},
    {"aten::fill_.Tensor", align_ends, WK_FAMILY_OVERWRITE},
    {"aten::empty_like", align_ends, WK_FAMILY_ELEMENTWISE},

    {"aten::sum.dim_IntList", reduction, WK_FAMILY_REDUCTION},
    {"aten::mean.dim", reduction, WK_FAMILY_REDUCTION},
    {"aten::prod.dim_int", reduction, WK_FAMILY_REDUCTION},
    {"aten::amax", reduction, WK_FAMILY_REDUCTION},
    {"aten::amin", reduction, WK_FAMILY_REDUCTION},
    {"aten::argmax", reduction, WK_FAMILY_REDUCTION},
    {"aten::argmin", reduction, WK_FAMILY_REDUCTION},
    {"aten::softmax.int", softmax, WK_FAMILY_NORMALIZATION},
    {"aten::log_softmax.int", softmax, WK_FAMILY_NORMALIZATION},
    {"aten::_safe_softmax", softmax, WK_FAMILY_NORMALIZATION},
    {"aten::layer_norm", norm, WK_FAMILY_NORMALIZATION},
    {"aten::rms_norm", norm, WK_FAMILY_NORMALIZATION},

    {"aten::cumsum", beside_dim},
    {"aten::cumprod", beside_dim},
    {"aten::logcumsumexp", beside_dim},
    {"wick::order", beside_dim},
    {"aten::cat", beside_dim, .is_exact = true},
    {"aten::gather", beside_dim, .is_exact = true},
    {"wick::scatter_", beside_dim, .is_exact = true},
    {"aten::index_select", index_select},
    {"aten::index.Tensor", index_tensor},
    {"aten::index_put_", index_put},
};

static const entry *entry_for(const wk_op *op) {
  static const entry elementwise = {NULL, align_ends, WK_FAMILY_ELEMENTWISE};
  if (wk_op_is_replaced(op)) return NULL;
  for (const wk_primitive *row = wk_pointwise_primitives; op->primitive && row->name; row++)
    if (row == op->primitive) return &elementwise;
  for (int i = 0; i < WK_COUNT(entries); i++)
    if (strcmp(entries[i].name, op->schema->name) == 0) return &entries[i];
  return NULL;
}

static void add_operand(wk_call_axes *call, wk_box value, int argument, int item) {
  if (value.kind != WK_BOX_TENSOR) return;
  wk_operand_axes *operand = &call->operands[call->count++];
  *operand = (wk_operand_axes){value.tensor, argument, item};
  for (int d = 0; d < WK_MAX_RANK; d++) operand->axes[d] = WK_AXIS_NONE;
}

static bool list_operands(wk_call_axes *call, const wk_box *args, int count) {
  int64_t most = count;
  for (int i = 0; i < count; i++) most += wk_box_is_sequence(args[i]) ? args[i].list->count : 0;
  if (!(call->operands = wk_scope_array(most, sizeof *call->operands))) return false;
  for (int i = 0; i < count; i++) {
    add_operand(call, args[i], i, -1);
    for (int k = 0; wk_box_is_sequence(args[i]) && k < args[i].list->count; k++)
      add_operand(call, args[i].list->at[k], i, k);
  }
  return call->count > 0;
}

/* Takes its axis from a dimension that is broadcast, and from all on an axis whose sizes differ. */
static void drop_unequal(wk_call_axes *call, bool is_exact) {
  wk_operand_axes *end = call->operands + call->count;
  int64_t longest[WK_AXIS_REDUCED + 1] = {0};
  uint32_t unequal = 0;
  for (const wk_operand_axes *x = call->operands; x < end; x++)
    for (int d = 0; d < rank_of(x); d++)
      if (x->axes[d] != WK_AXIS_NONE)
        longest[x->axes[d]] = wk_max(longest[x->axes[d]], x->tensor->geo.sizes[d]);
  for (wk_operand_axes *x = call->operands; x < end; x++)
    for (int d = 0; d < rank_of(x); d++) {
      int axis = x->axes[d];
      int64_t size = x->tensor->geo.sizes[d];
      if (axis == WK_AXIS_NONE || axis == WK_AXIS_REDUCED || size == longest[axis]) continue;
      if (size != 1 || is_exact) unequal |= 1u << axis;
      x->axes[d] = WK_AXIS_NONE;
    }
  for (wk_operand_axes *x = call->operands; x < end; x++)
    for (int d = 0; d < rank_of(x); d++)
      if (x->axes[d] != WK_AXIS_NONE && unequal >> x->axes[d] & 1) x->axes[d] = WK_AXIS_NONE;
}

bool wk_call_axes_find(const wk_op *op, const wk_box *args, wk_call_axes *axes) {
  const entry *found = entry_for(op);
  if (!found) return false;
  *axes = (wk_call_axes){found->family, op->schema->parameters[0].written};
  if (!list_operands(axes, args, op->schema->parameter_count) || !found->label(axes, args))
    return false;
  drop_unequal(axes, found->is_exact);
  return true;
}

int wk_operand_dim(const wk_operand_axes *operand, int axis) {
  for (int d = 0; d < rank_of(operand); d++)
    if (operand->axes[d] == axis) return d;
  return -1;
}

static int64_t heads_of(wk_box operand) {
  const wk_geometry *geo = &operand.tensor->geo;
  return geo->rank < HEADS_FROM_END ? 1 : geo->sizes[geo->rank - HEADS_FROM_END];
}

wk_box wk_attend_with_repeated_heads(const wk_op *op, const wk_box *args, int count) {
  wk_box repeated[WK_MAX_PARAMETERS];
  memcpy(repeated, args, (size_t)count * sizeof *args);
  bool is_changed = false;
  for (int i = KEY; args[ENABLE_GQA].boolean && i <= VALUE; i++) {
    int64_t heads = heads_of(args[i]), wanted = heads_of(args[QUERY]);
    if (heads <= 1 || heads >= wanted || wanted % heads != 0) continue;
    repeated[i] = WK_CALL("aten::repeat_interleave.self_int", args[i], wk_box_int(wanted / heads),
                          wk_box_int(-HEADS_FROM_END));
    is_changed = true;
  }
  return is_changed ? wk_op_call(op, repeated, count) : WK_INVALID;
}
