#include "tensor/tree.h"

#include "base/error.h"

static bool check_depth(int depth) { return wk_may_nest(depth, WK_MAX_NESTING, "values"); }

static bool collect(wk_list *leaves, wk_box tree, int depth) {
  const wk_list *items = wk_box_children(tree);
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
  const wk_list *items = wk_box_children(tree);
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

static bool check_absent(const wk_list *sought, wk_box tree, int depth, int *budget) {
  const wk_list *items = wk_box_children(tree);
  if (!items) return true;
  if (items == sought) return wk_fail(WK_ERR_UNSUPPORTED, "a value cannot hold itself");
  if (--*budget < 0)
    return wk_fail(WK_ERR_UNSUPPORTED, "a value has too many parts: the limit is %d",
                   WK_MAX_EXPANDED_VALUES);
  bool ok = check_depth(depth);
  for (int i = 0; ok && i < items->count; i++)
    ok = check_absent(sought, items->at[i], depth + 1, budget);
  return ok;
}

bool wk_tree_may_store(const wk_list *items, wk_box item) {
  return check_absent(items, item, 0, &(int){WK_MAX_EXPANDED_VALUES});
}
