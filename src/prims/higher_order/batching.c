/* torch.vmap: an operator on single examples, applied to batches of them.
 *
 * A batched tensor has `depth` leading dimensions, one for each enclosing vmap from the outermost
 * on. One of size 1 stands for a value that is the same all along that batch. The loader knows each
 * value's depth (formats/pt2_vmap.c). Common kinds of operator run once on the whole batch, and any
 * other runs once for each example. */
#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "dispatch/dispatch.h"
#include "tensor/tree.h"

/* Elementwise, though their schemas do not say so. */
static const char also_pointwise[] =
    "__and__ __or__ __xor__ __iand__ __ior__ __ixor__ __lshift__ __rshift__ _to_copy contiguous "
    "copy_ detach detach_ fill_ floor_divide full_like gelu lift_fresh_copy masked_fill "
    "masked_fill_ ones_like where zero_ zeros_like";
/* These read only the dtype of their other operand, so it does not broadcast. */
static const char converting[] = "to type_as";
/* These could make one example reach into the next. */
static const char changing_storage[] = "resize_ resize_as_ set_";
/* These read no element of their first operand. */
static const char reading_metadata[] =
    "_assert_tensor_metadata new_empty new_full new_ones new_zeros sym_numel sym_size sym_stride";
/* These treat all but the last dimensions of their first operand as a batch already. */
static const char on_last_dims[] = "layer_norm linear native_layer_norm rms_norm";
/* These do too, once their `dim` counts from the end. */
static const char along_dims[] = "_log_softmax _softmax amax amin argmax argmin cumprod cumsum "
                                 "log_softmax logsumexp mean prod softmax sum";

typedef struct batch {
  const wk_op *op;
  const char *name;  /* without namespace or overload */
  wk_box args;       /* a tuple */
  wk_box leaves;     /* a flat list of the same */
  int *depths;       /* of each leaf */
  int batched_count; /* of leaves that have a depth */
  wk_geometry shape; /* of the batch; its rank is the greatest depth */
} batch;

/* Inserts `count` dimensions of size 1 before dimension `at`. */
static wk_tensor *pad_dims(wk_tensor *tensor, int at, int count) {
  if (!tensor || count == 0) return tensor;
  wk_geometry geo = tensor->geo;
  if (geo.rank + count > WK_MAX_RANK)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "a batch has more than %d dimensions", WK_MAX_RANK);
  for (int d = geo.rank - 1; d >= at; d--)
    geo.sizes[d + count] = geo.sizes[d], geo.strides[d + count] = geo.strides[d];
  for (int d = at; d < at + count; d++) geo.sizes[d] = geo.strides[d] = 1;
  geo.rank += count;
  return wk_tensor_view(tensor, &geo);
}

static int example_rank(const batch *b, int leaf) {
  return b->leaves.list->at[leaf].tensor->geo.rank - b->depths[leaf];
}

static bool is_tensor(const batch *b, int leaf) {
  return b->leaves.list->at[leaf].kind == WK_BOX_TENSOR;
}

static wk_box call_on_leaves(const batch *b, wk_box leaves) {
  wk_box args =
      wk_failed() ? WK_INVALID : wk_tree_unflatten(b->args, leaves.list->at, leaves.list->count);
  return wk_box_ok(args) ? wk_op_call(b->op, args.list->at, args.list->count) : WK_INVALID;
}

/* Whole batches. */

/* One call, with each batched operand at the full depth and with examples of at least `rank`. */
static wk_box call_aligned(const batch *b, int rank) {
  wk_box leaves = wk_box_list(NULL, 0);
  for (int i = 0; i < b->leaves.list->count; i++) {
    wk_box leaf = b->leaves.list->at[i];
    if (b->depths[i])
      leaf = wk_box_tensor(
          pad_dims(leaf.tensor, b->depths[i],
                   b->shape.rank - b->depths[i] + (int)wk_max(0, rank - example_rank(b, i))));
    wk_list_append(leaves.list, leaf);
  }
  return call_on_leaves(b, leaves);
}

static int largest_example_rank(const batch *b, int first_leaf) {
  int rank = 0;
  for (int i = first_leaf; i < b->leaves.list->count; i++)
    if (is_tensor(b, i)) rank = (int)wk_max(rank, example_rank(b, i));
  return rank;
}

/* A 0-d example counts for less in type promotion than a batch of them would. */
static bool promotes_alike(const batch *b) {
  const wk_box *leaves = b->leaves.list->at;
  for (int i = 0; i < b->leaves.list->count; i++)
    for (int j = 0; b->depths[i] && example_rank(b, i) == 0 && j < b->leaves.list->count; j++) {
      if (!is_tensor(b, j)) continue;
      wk_dtype own = leaves[i].tensor->geo.dtype, other = leaves[j].tensor->geo.dtype;
      bool are_inexact = !wk_dtype_is_exact(own) && !wk_dtype_is_exact(other);
      if (own != other && (are_inexact || wk_dtype_category(own) == wk_dtype_category(other)))
        return false;
    }
  return true;
}

/* What fill_ and masked_fill write must have no dimensions. */
static bool has_batched_value(const batch *b) {
  int at = wk_schema_find_parameter(b->op->schema, "value");
  return at >= 0 && at < b->leaves.list->count && b->depths[at];
}

static bool is_pointwise(const batch *b) {
  if (b->op->schema->result_type->kind != WK_TYPE_TENSOR || has_batched_value(b)) return false;
  return (b->op->facts & WK_OP_POINTWISE || wk_words_contain(also_pointwise, b->name)) &&
         promotes_alike(b);
}

/* table[i, j] with batched integer indices, which is how an attention mask reads its padding. */
static bool is_lookup(const batch *b) {
  if (strcmp(b->op->schema->name, "aten::index.Tensor") != 0 || b->depths[0]) return false;
  for (int i = 1; i < b->leaves.list->count; i++)
    if (!is_tensor(b, i) || wk_dtype_size(b->leaves.list->at[i].tensor->geo.dtype) == 1)
      return false;
  return true;
}

static wk_box count_from_end(void *rank, wk_box dim) {
  int wrapped;
  if (dim.kind != WK_BOX_INT || !wk_wrap_dim(dim.integer, *(int *)rank, &wrapped))
    return WK_INVALID;
  return wk_box_int(wrapped - *(int *)rank);
}

/* The position of a `dim` that names at least one dimension; otherwise -1. */
static int find_dims(const batch *b) {
  int at =
      wk_words_contain(along_dims, b->name) ? wk_schema_find_parameter(b->op->schema, "dim") : -1;
  if (at < 0 || at >= b->args.list->count || example_rank(b, 0) == 0) return -1;
  wk_box dims = b->args.list->at[at];
  return dims.kind == WK_BOX_INT || (dims.kind == WK_BOX_LIST && dims.list->count) ? at : -1;
}

static wk_box call_along_dims(const batch *b, int position) {
  wk_box args = wk_box_list(NULL, 0);
  int rank = example_rank(b, 0);
  for (int i = 0; i < b->args.list->count; i++) {
    wk_box arg = b->args.list->at[i];
    wk_list_append(args.list, i == position ? wk_tree_map(arg, count_from_end, &rank) : arg);
  }
  return wk_failed() ? WK_INVALID : wk_op_call(b->op, args.list->at, args.list->count);
}

/* Single examples. */

static wk_box call_on_example(const batch *b, int64_t example) {
  wk_box leaves = wk_box_list(NULL, 0);
  for (int i = 0; i < b->leaves.list->count; i++) {
    wk_box leaf = b->leaves.list->at[i];
    int64_t rest = example;
    for (int d = b->shape.rank - 1; d >= 0 && wk_box_ok(leaf); rest /= b->shape.sizes[d--])
      if (d < b->depths[i])
        leaf = WK_CALL("aten::select.int", leaf, wk_box_int(d),
                       wk_box_int(leaf.tensor->geo.sizes[d] == 1 ? 0 : rest % b->shape.sizes[d]));
    wk_list_append(leaves.list, leaf);
  }
  return call_on_leaves(b, leaves);
}

/* Puts the batch's dimensions before those of one example's result, with the given strides. */
static wk_tensor *spread(const batch *b, wk_tensor *result, const int64_t *strides) {
  result = pad_dims(result, 0, b->shape.rank);
  if (!result) return NULL;
  wk_geometry geo = result->geo;
  for (int d = 0; d < b->shape.rank; d++)
    geo.sizes[d] = b->shape.sizes[d], geo.strides[d] = strides[d];
  return wk_tensor_view(result, &geo);
}

static wk_box repeat_result(void *context, wk_box leaf) {
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  return WK_CALL("aten::clone",
                 wk_box_tensor(spread(context, leaf.tensor, (int64_t[WK_MAX_RANK]){0})),
                 wk_box_int(WK_CONTIGUOUS_FORMAT));
}

/* The strides between the examples of the first operand, in the elements of a view that may have
 * another dtype. False if those cannot express them. */
static bool find_batch_strides(const batch *b, const wk_tensor *view, int64_t *strides) {
  const wk_geometry *operand = &b->leaves.list->at[0].tensor->geo;
  int size = wk_dtype_size(view->geo.dtype);
  for (int d = 0; d < b->shape.rank; d++) {
    int64_t bytes = b->shape.sizes[d] > 1 ? operand->strides[d] * wk_dtype_size(operand->dtype) : 0;
    if (bytes % size != 0) return false;
    strides[d] = bytes / size;
  }
  return true;
}

/* A view of the first example, repeated with the batch's strides, is the view of each. */
static wk_box spread_view(void *context, wk_box leaf) {
  int64_t strides[WK_MAX_RANK] = {0};
  find_batch_strides(context, leaf.tensor, strides);
  return wk_box_tensor(spread(context, leaf.tensor, strides));
}

static bool are_views_of_first_operand(const batch *b, wk_box results) {
  int64_t strides[WK_MAX_RANK];
  for (int i = 0; i < results.list->count; i++) {
    const wk_tensor *result = wk_unbox_tensor(results.list->at[i]);
    if (!result || result->storage != b->leaves.list->at[0].tensor->storage ||
        !find_batch_strides(b, result, strides))
      return false;
  }
  return results.list->count > 0 && !wk_schema_writes(b->op->schema);
}

static wk_box join_column(const batch *b, wk_box column) {
  wk_box first = column.list->at[0];
  if (first.kind == WK_BOX_TENSOR)
    return WK_CALL("aten::unflatten.int", WK_CALL("aten::stack", column), wk_box_int(0),
                   wk_box_ints(b->shape.rank, b->shape.sizes));
  for (int i = 1; i < column.list->count; i++)
    if (!wk_box_same(first, column.list->at[i]))
      return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "a number differs between the examples of a batch");
  return first;
}

/* `results` are the flattened results of the first example. Returns those of the batch. */
static wk_box call_on_others(const batch *b, wk_box results) {
  wk_box columns = wk_box_list(NULL, 0), joined = wk_box_list(NULL, 0);
  int count = results.list->count;
  for (int i = 0; i < count; i++)
    wk_list_append(columns.list, wk_box_list(&results.list->at[i], 1));
  for (int64_t example = 1; example < wk_geometry_numel(&b->shape) && !wk_failed(); example++) {
    wk_scope scope = wk_scope_begin();
    results = wk_tree_flatten(call_on_example(b, example));
    if (wk_box_ok(results) && results.list->count != count)
      wk_fail(WK_ERR_UNSUPPORTED, "the number of results differs between the examples of a batch");
    for (int i = 0; i < count && !wk_failed(); i++)
      wk_list_append(columns.list->at[i].list, results.list->at[i]);
    wk_scope_end(scope, NULL);
  }
  for (int i = 0; i < count && !wk_failed(); i++)
    wk_list_append(joined.list, join_column(b, columns.list->at[i]));
  return wk_failed() ? WK_INVALID : joined;
}

/* After an operator such as t_ has changed the first example, which is only a view of the batch. */
static wk_box restride_batch(batch *b, wk_box first) {
  const wk_tensor *view = wk_unbox_tensor(spread_view(b, first));
  if (!view) return WK_INVALID;
  return WK_CALL("aten::as_strided_", b->leaves.list->at[0],
                 wk_box_ints(view->geo.rank, view->geo.sizes),
                 wk_box_ints(view->geo.rank, view->geo.strides), wk_box_int(view->geo.offset));
}

/* A storage offset counts from the first example. Only a view can be moved on to the others. */
static bool copies_at_offset(const batch *b) {
  int at = wk_schema_find_parameter(b->op->schema, "storage_offset");
  return at >= 0 && at < b->args.list->count && !wk_box_is_none(b->args.list->at[at]) &&
         !wk_schema_returns_alias(b->op->schema);
}

static wk_box call_on_examples(batch *b, bool only_first_is_batched) {
  if (wk_geometry_numel(&b->shape) == 0)
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "%s cannot run on an empty batch", b->op->schema->name);
  bool restrides = b->op->facts & WK_OP_CHANGES_METADATA;
  if (restrides ? !only_first_is_batched || wk_words_contain(changing_storage, b->name)
                : copies_at_offset(b))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "%s cannot run on a batch", b->op->schema->name);
  wk_box first = call_on_example(b, 0), results = wk_tree_flatten(first);
  if (wk_failed()) return WK_INVALID;
  if (restrides) return restride_batch(b, first);
  if (wk_words_contain(reading_metadata, b->name)) return wk_tree_map(first, repeat_result, b);
  if (only_first_is_batched && are_views_of_first_operand(b, results))
    return wk_tree_map(first, spread_view, b);
  results = call_on_others(b, results);
  return wk_box_ok(results) ? wk_tree_unflatten(first, results.list->at, results.list->count)
                            : WK_INVALID;
}

/* The operators. */

static wk_box apply(batch *b) {
  bool only_first = b->batched_count == 1 && b->depths[0];
  int dims = only_first ? find_dims(b) : -1;
  if (is_pointwise(b)) return call_aligned(b, largest_example_rank(b, 0));
  if (wk_words_contain(converting, b->name) && is_tensor(b, 0) &&
      wk_geometry_has_sizes(&b->shape, b->depths[0], b->leaves.list->at[0].tensor->geo.sizes))
    return call_aligned(b, 0);
  if (is_lookup(b)) return call_aligned(b, largest_example_rank(b, 1));
  if (only_first && example_rank(b, 0) && wk_words_contain(on_last_dims, b->name))
    return call_aligned(b, 0);
  return dims >= 0 ? call_along_dims(b, dims) : call_on_examples(b, only_first);
}

static bool add_leaf(batch *b, int *count, wk_box value, wk_box depth) {
  if (wk_box_is_sequence(value)) {
    bool itemised = depth.kind == WK_BOX_LIST && depth.list->count == value.list->count;
    for (int i = 0; i < value.list->count; i++)
      if (!add_leaf(b, count, value.list->at[i], itemised ? depth.list->at[i] : wk_box_int(0)))
        return false;
    return true;
  }
  if (*count == b->leaves.list->count || value.kind == WK_BOX_DICT || depth.kind != WK_BOX_INT ||
      depth.integer < 0 ||
      depth.integer > (value.kind == WK_BOX_TENSOR ? value.tensor->geo.rank : 0))
    return wk_fail(WK_ERR_ARGUMENT, "an operand does not have the batch dimensions that it should");
  b->depths[(*count)++] = (int)depth.integer;
  b->batched_count += depth.integer > 0;
  for (int d = 0; d < depth.integer; d++) {
    int64_t size = value.tensor->geo.sizes[d];
    if (d >= b->shape.rank || b->shape.sizes[d] == 1) b->shape.sizes[d] = size;
    if (size != 1 && size != b->shape.sizes[d])
      return wk_fail(WK_ERR_ARGUMENT, "a batch has both %lld and %lld examples", (long long)size,
                     (long long)b->shape.sizes[d]);
  }
  b->shape.rank = (int)wk_max(b->shape.rank, depth.integer);
  return true;
}

/* An in-place form passes its target once more, so that its schema says what is written. */
static wk_box batched(const wk_args *args) {
  batch b = {.op = wk_callable_op(args->at[0].callable), .args = args->at[2]};
  if (!b.op || !wk_box_is_sequence(b.args))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "expected an operator and its arguments");
  b.name = strrchr(b.op->schema->base_name, ':') + 1;
  b.leaves = wk_tree_flatten(b.args);
  b.depths = wk_box_ok(b.leaves) ? wk_alloc((size_t)b.leaves.list->count + 1, sizeof(int)) : NULL;
  bool in_place = args->count > 3;
  int count = 0;
  if (b.depths && add_leaf(&b, &count, b.args, args->at[1])) {
    for (int d = 0; in_place && d < b.shape.rank; d++)
      if (b.shape.sizes[d] != (d < b.depths[0] ? args->at[3].tensor->geo.sizes[d] : 1))
        wk_fail(WK_ERR_ARGUMENT, "%s cannot write a batch into a single example",
                b.op->schema->name);
    if (count == 0) wk_fail(WK_ERR_ARGUMENT, "there is no operand");
  }
  wk_box result = wk_failed() ? WK_INVALID : apply(&b);
  if (in_place && result.kind == WK_BOX_TENSOR)
    result = wk_box_tensor(pad_dims(args->at[3].tensor, b.depths[0], b.shape.rank - b.depths[0]));
  wk_free(b.depths);
  return result;
}

/* From (tensor, its depth, level): the tensor at the depth of level - `below`. */
static wk_tensor *deepen(const wk_args *args, int below) {
  wk_tensor *tensor = args->at[0].tensor;
  int64_t depth = args->at[1].integer, level = args->at[2].integer;
  if (depth < 0 || depth > tensor->geo.rank || level < 1 || level > WK_MAX_RANK ||
      depth > level - below)
    return wk_fail_null(WK_ERR_ARGUMENT, "a batched tensor is used outside its vmap");
  return pad_dims(tensor, (int)depth, (int)(level - below - depth));
}

/* Dimension `dim` of an example, among those of a batch that has `outer` dimensions of its own. */
static wk_box batch_dim(const wk_tensor *tensor, int outer, int64_t dim) {
  int wrapped;
  return tensor && wk_wrap_dim(dim, tensor->geo.rank - outer, &wrapped)
             ? wk_box_int(outer + wrapped)
             : WK_INVALID;
}

static wk_box add_batch_dim(const wk_args *args) {
  wk_tensor *tensor = deepen(args, 1);
  int outer = tensor ? (int)args->at[2].integer - 1 : 0;
  return WK_CALL("aten::movedim.int", wk_box_tensor(tensor),
                 batch_dim(tensor, outer, args->at[3].integer), wk_box_int(outer));
}

static wk_box remove_batch_dim(const wk_args *args) {
  wk_tensor *tensor = deepen(args, 0);
  if (!tensor) return WK_INVALID;
  int outer = (int)args->at[2].integer - 1;
  wk_geometry full = tensor->geo;
  full.sizes[outer] = args->at[3].integer;
  wk_box expanded =
      WK_CALL("aten::expand", wk_box_tensor(tensor), wk_box_ints(full.rank, full.sizes));
  return WK_CALL("aten::movedim.int", expanded, wk_box_int(outer),
                 batch_dim(tensor, outer, args->at[4].integer));
}

const wk_primitive wk_batching_primitives[] = {
    {"wick::batched(Callable op, Any depths, Any args) -> Any", batched},
    {"wick::batched_(Callable op, Any depths, Any args, Tensor(a!) target) -> Any", batched},
    {"wick::add_batch_dim(Tensor(a) self, int depth, int level, int batch_dim) -> Tensor(a)",
     add_batch_dim},
    {"wick::remove_batch_dim(Tensor(a) self, int depth, int level, int batch_size, int out_dim) -> "
     "Tensor(a)",
     remove_batch_dim},
    {0},
};
