/* The indexing primitives. Each says how its items address its table, and leaves the rest to the
 * kernels of prims/indexed.h. The scripts turn masks into indices. */
#include <string.h>

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "prims/indexed.h"

/* Indexing as NumPy does it. The indices broadcast together, and their dimensions take the place of
 * those that they select; or come first, if those are not neighbours. */
typedef struct subscript {
  wk_addressing addressing;
  wk_tensor *indices[WK_MAX_INDICES];
  wk_geometry items; /* with the table's strides where it follows them, and otherwise 0 */
} subscript;

static void append_dim(subscript *sub, int64_t size, int64_t stride, int followed) {
  int dim = sub->items.rank++;
  sub->items.sizes[dim] = size;
  sub->items.strides[dim] = stride;
  sub->addressing.followed[dim] = followed;
}

static bool add_index(subscript *sub, const wk_geometry *table, int dim, wk_tensor *index) {
  int k = sub->addressing.count;
  if (k == WK_MAX_INDICES)
    return wk_fail(WK_ERR_UNSUPPORTED, "at most %d indices are supported", WK_MAX_INDICES);
  if (table->sizes[dim] == 0 && wk_tensor_numel(index) > 0)
    return wk_fail(WK_ERR_ARGUMENT, "every index is out of range for size 0 in dimension %d", dim);
  sub->indices[k] = index;
  sub->addressing.selected[k] = dim;
  sub->addressing.count++;
  return true;
}

/* Lines the indices up with the items, which may have more dimensions after theirs. */
static bool align_indices(subscript *sub) {
  int trailing = 0;
  for (int d = 0; d < sub->items.rank; d++)
    trailing = sub->addressing.followed[d] == WK_FOLLOWS_NONE ? 0 : trailing + 1;
  for (int k = 0; k < sub->addressing.count; k++) {
    wk_geometry geo = sub->indices[k]->geo;
    for (int i = 0; i < trailing; i++, geo.rank++) {
      geo.sizes[geo.rank] = 1;
      geo.strides[geo.rank] = 0;
    }
    if (!(sub->indices[k] = wk_tensor_view(sub->indices[k], &geo))) return false;
  }
  return true;
}

/* Works out the items, once there is at least one index. */
static bool place_items(subscript *sub, const wk_geometry *table) {
  const int *selected = sub->addressing.selected;
  int count = sub->addressing.count;
  wk_geometry common = {0};
  for (int k = 0; k < count; k++)
    if (!wk_geometry_broadcast(&common, &sub->indices[k]->geo)) return false;
  if (table->rank - count + common.rank > WK_MAX_RANK)
    return wk_fail(WK_ERR_UNSUPPORTED, "a tensor may have at most %d dimensions", WK_MAX_RANK);
  int place = selected[count - 1] - selected[0] == count - 1 ? selected[0] : 0;
  sub->items.dtype = table->dtype;
  for (int d = 0, k = 0; d < table->rank; d++) {
    for (int i = 0; d == place && i < common.rank; i++)
      append_dim(sub, common.sizes[i], 0, WK_FOLLOWS_NONE);
    if (k < count && selected[k] == d)
      k++;
    else
      append_dim(sub, table->sizes[d], table->strides[d], d);
  }
  return align_indices(sub);
}

static bool read_subscript(subscript *sub, const wk_geometry *table, const wk_list *indices) {
  *sub = (subscript){.addressing.from_end = true};
  if (indices->count > table->rank)
    return wk_fail(WK_ERR_ARGUMENT, "%d indices are too many for the sizes %s", indices->count,
                   wk_sizes_text(table).text);
  for (int d = 0; d < indices->count; d++) {
    wk_tensor *index = wk_unbox_tensor(indices->at[d]);
    if (index && !add_index(sub, table, d, index)) return false;
  }
  if (sub->addressing.count == 0) return wk_fail(WK_ERR_ARGUMENT, "expected at least one index");
  return place_items(sub, table);
}

static bool has_mask(const wk_list *indices) {
  for (int d = 0; d < indices->count; d++) {
    const wk_tensor *index = wk_unbox_tensor(indices->at[d]);
    if (index && (index->geo.dtype == WK_BOOL || index->geo.dtype == WK_UINT8)) return true;
  }
  return false;
}

static wk_tensor *empty_with_sizes_of(const wk_geometry *geo, wk_dtype dtype) {
  return wk_tensor_empty(dtype, geo->rank, geo->sizes);
}

/* The result keeps the table's order in memory, so a batch of channels-last images stays one. */
static wk_box index_tensor(const wk_args *args) {
  wk_tensor *table = args->at[0].tensor;
  if (has_mask(args->at[1].list)) return wk_op_decompose(args->op, args->at, args->count);
  subscript sub;
  wk_geometry geo;
  if (!read_subscript(&sub, &table->geo, args->at[1].list) ||
      !wk_geometry_init(&geo, table->geo.dtype, sub.items.rank, sub.items.sizes))
    return WK_INVALID;
  int order[WK_MAX_RANK];
  wk_geometry_order(&sub.items, order);
  wk_geometry_lay_out(&geo, order);
  return wk_box_tensor(
      wk_gather(wk_tensor_empty_strided(&geo), table, sub.indices, &sub.addressing));
}

static wk_box index_put_(const wk_args *args) {
  wk_tensor *table = args->at[0].tensor, *values = args->at[2].tensor;
  if (has_mask(args->at[1].list)) return wk_op_decompose(args->op, args->at, args->count);
  subscript sub;
  if (!read_subscript(&sub, &table->geo, args->at[1].list)) return WK_INVALID;
  values = wk_tensor_expand(values, sub.items.rank, sub.items.sizes);
  sub.addressing.combiner = args->at[3].boolean ? WK_COMBINE_ADD : WK_COMBINE_ASSIGN;
  return wk_box_tensor(wk_scatter(table, values, sub.indices, &sub.addressing));
}

/* Whole slices of `table`, in a row-major result. */
static wk_tensor *select_slices(wk_tensor *table, int dim, wk_tensor *index) {
  subscript sub = {0};
  if (!table || !index || !add_index(&sub, &table->geo, dim, index) ||
      !place_items(&sub, &table->geo))
    return NULL;
  return wk_gather(empty_with_sizes_of(&sub.items, table->geo.dtype), table, sub.indices,
                   &sub.addressing);
}

/* Operators along a dimension take a 0-d tensor as a vector of one element. */
static wk_tensor *at_least_1d(wk_tensor *tensor) {
  if (!tensor || tensor->geo.rank > 0) return tensor;
  wk_geometry geo = tensor->geo;
  geo.rank = 1;
  geo.sizes[0] = geo.strides[0] = 1;
  return wk_tensor_view(tensor, &geo);
}

static wk_box index_select(const wk_args *args) {
  wk_tensor *table = args->at[0].tensor, *index = args->at[2].tensor;
  int dim;
  if (!wk_wrap_dim(args->at[1].integer, table->geo.rank, &dim)) return WK_INVALID;
  if (index->geo.rank > 1 || (table->geo.rank == 0 && wk_tensor_numel(index) != 1))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "cannot select from sizes %s with an index of sizes %s",
                       wk_sizes_text(&table->geo).text, wk_sizes_text(&index->geo).text);
  if (table->geo.rank > 0) return wk_box_tensor(select_slices(table, dim, at_least_1d(index)));
  wk_geometry scalar = index->geo;
  scalar.rank = 0;
  return wk_box_tensor(select_slices(at_least_1d(table), dim, wk_tensor_view(index, &scalar)));
}

static wk_box embedding(const wk_args *args) {
  wk_tensor *weight = args->at[0].tensor;
  if (weight->geo.rank != 2)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the weight must be a matrix, but has sizes %s",
                       wk_sizes_text(&weight->geo).text);
  return wk_box_tensor(select_slices(weight, 0, args->at[1].tensor));
}

/* Whether `index` has the rank of `other`, and no greater size outside `except`. */
static bool index_fits(const wk_geometry *index, const wk_geometry *other, int except) {
  bool fits = index->rank == other->rank;
  for (int d = 0; fits && d < index->rank; d++)
    fits = d == except || index->sizes[d] <= other->sizes[d];
  return fits || wk_fail(WK_ERR_ARGUMENT, "an index of sizes %s does not fit within sizes %s",
                         wk_sizes_text(index).text, wk_sizes_text(other).text);
}

/* The addressing of gather and scatter, where each item has an index of its own. */
static bool address_elements(wk_addressing *addressing, const wk_tensor *table, int64_t along,
                             const wk_tensor *index) {
  int dim;
  if (!table || !index || !wk_wrap_dim(along, table->geo.rank, &dim)) return false;
  *addressing = (wk_addressing){.count = 1, .selected = {dim}};
  for (int d = 0; d < index->geo.rank; d++)
    addressing->followed[d] = d == dim ? WK_FOLLOWS_NONE : d;
  return wk_tensor_numel(index) == 0 || index_fits(&index->geo, &table->geo, dim);
}

static wk_box gather(const wk_args *args) {
  wk_tensor *table = at_least_1d(args->at[0].tensor), *index = at_least_1d(args->at[2].tensor);
  wk_addressing addressing;
  if (!address_elements(&addressing, table, args->at[1].integer, index)) return WK_INVALID;
  wk_tensor *result = empty_with_sizes_of(&args->at[2].tensor->geo, table->geo.dtype);
  if (wk_tensor_numel(index) == 0) return wk_box_tensor(result);
  return wk_gather(at_least_1d(result), table, &index, &addressing) ? wk_box_tensor(result)
                                                                    : WK_INVALID;
}

static bool read_combiner(const char *name, wk_combiner *combiner) {
  static const char *const names[WK_COMBINER_COUNT] = {"assign", "sum", "prod", "amin", "amax"};
  for (*combiner = 0; *combiner < WK_COMBINER_COUNT; (*combiner)++)
    if (strcmp(name, names[*combiner]) == 0) return true;
  return wk_fail(WK_ERR_ARGUMENT, "unknown reduction \"%s\"", name);
}

static wk_box scatter_(const wk_args *args) {
  wk_tensor *table = at_least_1d(args->at[0].tensor), *index = at_least_1d(args->at[2].tensor);
  wk_tensor *source = at_least_1d(args->at[3].tensor);
  wk_addressing addressing;
  if (!source || !address_elements(&addressing, table, args->at[1].integer, index) ||
      !read_combiner(args->at[4].string->text, &addressing.combiner))
    return WK_INVALID;
  if (wk_tensor_numel(index) == 0) return args->at[0];
  if (!index_fits(&index->geo, &source->geo, WK_FOLLOWS_NONE)) return WK_INVALID;
  wk_geometry used = source->geo;
  memcpy(used.sizes, index->geo.sizes, sizeof used.sizes);
  return wk_scatter(table, wk_tensor_view(source, &used), &index, &addressing) ? args->at[0]
                                                                               : WK_INVALID;
}

const wk_primitive wk_indexing_primitives[] = {
    {"aten::embedding", embedding},
    {"aten::gather", gather},
    {"aten::index.Tensor", index_tensor},
    {"aten::index_put_", index_put_},
    {"aten::index_select", index_select},
    {"wick::scatter_(Tensor(a!) self, int dim, Tensor index, Tensor src, str reduce) -> Tensor(a!)",
     scatter_},
    {0},
};
