/* torch.vmap leaves a graph of operators on single examples, between calls that mark tensors as
 * batched. Which values are batched is known from the graph alone, so each operator that meets one
 * is wrapped here in wick::batched, and a run keeps no state of its own (see prims/batching.c). */
#include "formats/pt2_loader.h"

/* What was unpacked from a batched result is batched alike. */
static int depth_of(const wk_pt2_builder *b, const wk_value *value) {
  while (value->producer && value->producer->kind == WK_NODE_UNPACK)
    value = value->producer->inputs.at[0];
  return value->id < b->batch_depths.count ? b->batch_depths.at[value->id] : 0;
}

static wk_value *with_depth(wk_pt2_builder *b, wk_value *value, int depth) {
  while (value && b->batch_depths.count <= value->id)
    if (!WK_PUSH(&b->batch_depths, 0)) return NULL;
  if (value) b->batch_depths.at[value->id] = depth;
  return value;
}

/* An int, or for a list a list of them. */
static wk_box describe_depths(const wk_pt2_builder *b, const wk_value *value, int *deepest) {
  const wk_node *list = value->producer;
  if (!list || list->kind != WK_NODE_LIST) {
    int depth = value->type->kind == WK_TYPE_TENSOR ? depth_of(b, value) : 0;
    *deepest = (int)wk_max(*deepest, depth);
    return wk_box_int(depth);
  }
  wk_box depths = wk_box_list(NULL, 0);
  for (int i = 0; i < list->inputs.count && !wk_failed(); i++)
    wk_list_append(depths.list, describe_depths(b, list->inputs.at[i], deepest));
  return depths;
}

static wk_value *add_batched(wk_pt2_builder *b, const wk_op *op, wk_value *const *args, int count,
                             wk_box depths) {
  const wk_type *any = wk_type_simple(WK_TYPE_ANY);
  bool in_place = count > 0 && op->schema->parameter_count > 0 && op->schema->parameters[0].written;
  wk_value *operands[] = {wk_pt2_constant(b, wk_box_object(WK_BOX_CALLABLE, wk_op_callable(op))),
                          wk_block_add_constant(b->block, depths, any),
                          wk_block_add_simple(b->block, WK_NODE_TUPLE, args, count, any), args[0]};
  return wk_block_add_operator(b->block, wk_op_find(in_place ? "wick::batched_" : "wick::batched"),
                               operands, 3 + in_place, op->schema->result_type);
}

wk_value *wk_pt2_add_operator(wk_pt2_builder *b, const wk_op *op, wk_value *const *args,
                              int count) {
  if (wk_failed()) return NULL;
  if (b->batch_level == 0) return wk_block_add_operator(b->block, op, args, count, NULL);
  if (op->facts & WK_OP_RANDOM && b->batch_random)
    return wk_fail_null(WK_ERR_UNSUPPORTED, "random numbers under torch.vmap are not supported");

  int deepest = 0;
  wk_box depths = wk_box_list(NULL, 0);
  for (int i = 0; i < count && !wk_failed(); i++)
    wk_list_append(depths.list, describe_depths(b, args[i], &deepest));
  if (wk_failed()) return NULL;
  if (deepest == 0) return wk_block_add_operator(b->block, op, args, count, NULL);
  return with_depth(b, add_batched(b, op, args, count, depths), deepest);
}

/* Both take the tensor, its depth and the level, and then the arguments that PyTorch's take. */
static wk_value *add_regrouping(wk_pt2_builder *b, const char *op, wk_value *tensor,
                                wk_value *first, wk_value *second, int new_depth) {
  wk_value *args[] = {tensor, wk_pt2_constant(b, wk_box_int(depth_of(b, tensor))),
                      wk_pt2_constant(b, wk_box_int(b->batch_level)), first, second};
  return with_depth(b, wk_block_add_operator(b->block, wk_op_find(op), args, second ? 5 : 4, NULL),
                    new_depth);
}

bool wk_pt2_is_batching_call(const char *function) {
  return wk_words_contain("_add_batch_dim _remove_batch_dim _vmap_increment_nesting "
                          "_vmap_decrement_nesting lazy_load_decompositions",
                          function);
}

wk_value *wk_pt2_add_batching_call(wk_pt2_builder *b, const char *function, wk_value *const *args,
                                   int count) {
  int level = b->batch_level;
  if (strcmp(function, "_add_batch_dim") == 0 && count == 3 && level > 0)
    return add_regrouping(b, "wick::add_batch_dim", args[0], args[1], NULL, level);
  if (strcmp(function, "_remove_batch_dim") == 0 && count == 4 && level > 0)
    return add_regrouping(b, "wick::remove_batch_dim", args[0], args[2], args[3], level - 1);

  if (strcmp(function, "_vmap_increment_nesting") == 0 && count == 2 && level < WK_MAX_RANK) {
    b->batch_level++;
    /* By default export itself refuses an operator that really draws. */
    b->batch_random |= !wk_box_same(wk_value_constant(args[1]), wk_box_text("error"));
  } else if (strcmp(function, "_vmap_decrement_nesting") == 0 && level > 0) {
    if (--b->batch_level == 0) b->batch_random = false;
  } else if (strcmp(function, "lazy_load_decompositions") != 0) {
    return wk_fail_null(WK_ERR_UNSUPPORTED,
                        "it has %d arguments within %d calls of torch.vmap, "
                        "which is not understood",
                        count, level);
  }
  return wk_pt2_constant(b, WK_NONE);
}
