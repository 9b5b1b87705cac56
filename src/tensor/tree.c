#include "tensor/tree.h"

#include "base/error.h"

/* A container's items; NULL for a leaf. */
static const wk_list *children(wk_box tree) {
  if (tree.kind == WK_BOX_DICT) return tree.dict->values;
  return wk_box_is_sequence(tree) ? tree.list : NULL;
}

static bool check_depth(int depth) {
  return depth < WK_MAX_NESTING ||
         wk_fail(WK_ERR_UNSUPPORTED, "values are nested more than %d deep", WK_MAX_NESTING);
}

static bool collect(wk_list *leaves, wk_box tree, int depth) {
  const wk_list *items = children(tree);
  if (!items) return wk_list_append(leaves, tree);
  bool ok = check_depth(depth);
  for (int i = 0; ok && i < items->count; i++) ok = collect(leaves, items->at[i], depth + 1);
  return ok;
}

wk_box wk_tree_flatten(wk_box tree) {
  wk_box leaves = wk_box_ok(tree) ? wk_box_list(NULL, 0) : tree;
  return wk_box_ok(leaves) && collect(leaves.list, tree, 0) ? leaves : WK_INVALID;
}

static wk_box rebuild(wk_box tree, wk_leaf_fn *map, void *context, int depth) {
  const wk_list *items = children(tree);
  if (!items) return wk_box_ok(tree) ? map(context, tree) : tree;
  if (!check_depth(depth)) return WK_INVALID;

  bool is_dict = tree.kind == WK_BOX_DICT;
  wk_box copy = is_dict ? wk_box_dict() : wk_box_object(tree.kind, wk_box_list(NULL, 0).object);
  for (int i = 0; wk_box_ok(copy) && i < items->count; i++) {
    wk_box item = rebuild(items->at[i], map, context, depth + 1);
    bool added = is_dict ? wk_dict_set(copy.dict, tree.dict->keys->at[i], item)
                         : wk_list_append(copy.list, item);
    if (!added) return WK_INVALID;
  }
  return copy;
}

wk_box wk_tree_map(wk_box tree, wk_leaf_fn *map, void *context) {
  return rebuild(tree, map, context, 0);
}

typedef struct supply {
  const wk_box *leaves;
  int count, taken;
} supply;

static wk_box take_leaf(void *context, wk_box old) {
  supply *source = context;
  int at = source->taken++;
  return at < source->count ? source->leaves[at] : old;
}

wk_box wk_tree_unflatten(wk_box shape, const wk_box *leaves, int count) {
  supply source = {leaves, count, 0};
  wk_box tree = wk_tree_map(shape, take_leaf, &source);
  if (wk_box_ok(tree) && source.taken != count)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "a tree with %d leaves was given %d", source.taken, count);
  return tree;
}
