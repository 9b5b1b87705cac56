/* Embeddings whose table is split by rows, and embedding bags. */
#include "dispatch/dispatch.h"
#include "dist/sharded/rules.h"

/* The indices, after a look-up in a table of zeros that is as long as the whole. So one that is out
 * of range fails on every rank, in the usual words. */
static wk_box checked(wk_box indices, int64_t rows) {
  wk_box zero = WK_CALL("aten::zeros", WK_INTS(1, 1), wk_box_int(WK_INT64));
  wk_box zeros =
      WK_CALL("aten::embedding", WK_CALL("aten::expand", zero, WK_INTS(rows, 1)), indices);
  return WK_CALL("aten::add.Tensor", WK_CALL("aten::squeeze.dim", zeros, wk_box_int(-1)), indices);
}

wk_tensor *wk_sharded_look_up(wk_group *group, wk_tensor *table, const wk_placement *split,
                              wk_tensor *indices) {
  wk_tensor *local = wk_sharded_localize(group, table, split);
  wk_box wanted = checked(wk_box_tensor(indices), table->geo.sizes[0]);
  wk_box place = WK_CALL("aten::full_like", wanted, wk_box_int(-1));
  int64_t start = 0, held = 0;
  for (int i = 0; i < split->count; start = split->runs[i++].end) {
    if (!wk_holds(split->runs[i].holders, group->rank)) continue;
    wk_box inside =
        WK_CALL("aten::bitwise_and.Tensor", WK_CALL("aten::ge.Scalar", wanted, wk_box_int(start)),
                WK_CALL("aten::lt.Scalar", wanted, wk_box_int(split->runs[i].end)));
    place = WK_CALL("aten::where.self", inside,
                    WK_CALL("aten::add.Scalar", wanted, wk_box_int(held - start)), place);
    held += split->runs[i].end - start;
  }
  wk_box rows = held > 0 ? wk_box_tensor(local)
                         : WK_CALL("aten::zeros", WK_INTS(1, table->geo.sizes[1]),
                                   wk_box_int(table->geo.dtype));
  rows = WK_CALL("aten::embedding", rows, WK_CALL("aten::clamp", place, wk_box_int(0)));
  wk_box absent =
      WK_CALL("aten::unsqueeze", WK_CALL("aten::lt.Scalar", place, wk_box_int(0)), wk_box_int(-1));
  return wk_unbox_tensor(WK_CALL("aten::masked_fill.Scalar", rows, absent, wk_box_int(0)));
}

enum { TABLE, INDICES, MODE = 4, PADDING = 8, BAG_ARGUMENTS };
enum { MODE_MAX = 2 };
enum { POOLED, WINNERS = 3 };

/* Makes the rank's term of each looked-up row a row of the table. One more is the padding. */
static void look_up_before_pooling(const wk_sharded_args *args, const wk_placement *split,
                                   wk_box *local) {
  wk_box indices = local[INDICES];
  int64_t count = wk_tensor_numel(indices.tensor);
  local[TABLE] =
      wk_box_tensor(wk_sharded_look_up(args->group, args->at[TABLE].tensor, split, indices.tensor));
  local[INDICES] =
      WK_CALL("aten::arange", wk_box_int(count), wk_box_int(indices.tensor->geo.dtype));
  if (local[PADDING].integer < 0) return;
  local[TABLE] = WK_CALL("aten::constant_pad_nd", local[TABLE], WK_INTS(0, 0, 0, 1));
  local[INDICES] = WK_CALL("aten::masked_fill.Scalar", local[INDICES],
                           WK_CALL("aten::eq.Scalar", indices, local[PADDING]), wk_box_int(count));
  local[PADDING] = wk_box_int(count);
}

static void wrap_item(wk_group *group, wk_list *results, int index, wk_placement placement,
                      int64_t columns) {
  wk_geometry geo;
  if (wk_geometry_init(&geo, results->at[index].tensor->geo.dtype,
                       WK_SHAPE(results->at[index].tensor->geo.sizes[0], columns)))
    wk_list_set(results, index, wk_sharded_result(group, &geo, placement, results->at[index]));
}

/* Each rank pools what it holds, so just the bags are summed. A maximum over rows is no sum, and is
 * left to the decomposition. */
wk_box wk_sharded_embedding_bag(const wk_sharded_args *args) {
  wk_group *group = args->group;
  wk_tensor *table = args->at[TABLE].tensor;
  wk_placement split, whole = wk_placement_whole(group->size);
  bool is_max = args->at[MODE].integer == MODE_MAX;
  if (table->geo.rank != 2 || args->at[INDICES].tensor->geo.rank != 1 ||
      !wk_sharded_placement(group, table, &split) || split.kind != WK_PLACED_SPLIT ||
      (split.dim == 0 && (is_max || !wk_split_exclusive(&split, &split))))
    return WK_INVALID;

  wk_box local[BAG_ARGUMENTS];
  for (int i = 0; i < BAG_ARGUMENTS; i++) {
    wk_tensor *tensor = wk_unbox_tensor(local[i] = args->at[i]);
    if (tensor) local[i] = wk_box_tensor(wk_sharded_localize(group, tensor, i ? &whole : &split));
  }
  if (split.dim == 0 && !wk_failed()) look_up_before_pooling(args, &split, local);
  wk_box results = wk_op_call(args->op, local, BAG_ARGUMENTS);
  if (!wk_box_ok(results)) return results;
  wk_placement partial = {WK_PLACED_PARTIAL, group->size};
  wrap_item(group, results.list, POOLED, split.dim == 0 ? partial : split, table->geo.sizes[1]);
  if (is_max) wrap_item(group, results.list, WINNERS, split, table->geo.sizes[1]);
  return wk_failed() ? WK_INVALID : results;
}
