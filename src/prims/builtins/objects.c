/* What the graphs of TorchScript archives need besides PyTorch's operators. */
#include "prims/builtins/objects.h"

#include "prims/builtins/builtins.h"
#include "tensor/tree.h"

static _Thread_local wk_list *current_attributes;

wk_list *wk_attributes_swap(wk_list *attributes) {
  wk_list *before = current_attributes;
  current_attributes = attributes;
  return before;
}

static wk_box attributes(const wk_args *args) {
  (void)args;
  if (current_attributes) return wk_box_object(WK_BOX_LIST, current_attributes);
  return WK_FAIL_BOX(WK_ERR_RUNTIME, "no method of a module is running");
}

static wk_box zip_dict(const wk_args *args) {
  const wk_list *keys = args->at[0].list, *values = args->at[1].list;
  wk_box dict = wk_box_dict();
  for (int i = 0; i < keys->count && i < values->count; i++)
    if (!wk_dict_set(dict.dict, keys->at[i], values->at[i])) return WK_INVALID;
  return dict;
}

static wk_box same_leaf(void *unused, wk_box leaf) {
  (void)unused;
  return leaf;
}

/* A constant's lists and dicts, copied for a run that may change them. */
static wk_box unshared(wk_box constant) { return wk_tree_map(constant, same_leaf, NULL); }

static wk_box unshare(const wk_args *args) { return unshared(args->at[0]); }

static wk_box given_entries(const wk_dict *whole) {
  wk_box given = wk_box_dict();
  for (int i = 0; i < whole->keys->count; i++) {
    wk_box value = whole->values->at[i];
    if (!wk_box_is_none(value) && !wk_dict_set(given.dict, whole->keys->at[i], value))
      return WK_INVALID;
  }
  return given;
}

static wk_box given_prefix(const wk_list *whole, int count, bool may_hold_none) {
  for (int i = 0; i < count && !may_hold_none; i++)
    if (wk_box_is_none(whole->at[i]))
      return WK_FAIL_BOX(WK_ERR_ARGUMENT, "item %d of a list is given, but item %d is not",
                         count - 1, i);
  return wk_box_list(whole->at, count);
}

/* An argument made of inputs, where None is one that was left out. A tuple keeps those, a dict
 * loses them, and a list ends at the last that was given. */
static wk_box given_items(const wk_args *args) {
  wk_box whole = args->at[0], fallback = args->at[1];
  bool may_be_absent = args->at[2].boolean, may_hold_none = args->at[3].boolean;
  const wk_list *items = wk_box_children(whole);
  if (!items) return whole;
  int count = items->count;
  while (count > 0 && wk_box_is_none(items->at[count - 1])) count--;
  if (count == 0 && may_be_absent) return unshared(fallback);
  if (whole.kind == WK_BOX_DICT) return given_entries(whole.dict);
  return whole.kind == WK_BOX_LIST ? given_prefix(items, count, may_hold_none) : whole;
}

static wk_box is_tuple(const wk_args *args) {
  return wk_box_bool(args->at[0].kind == WK_BOX_TUPLE);
}

static wk_box unsupported(const wk_args *args) {
  return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "%s", args->at[0].string->text);
}

const wk_primitive wk_builtin_object_primitives[] = {
    {"wick::attributes() -> Any[]", attributes},
    {"wick::given_items(t whole, u fallback, bool may_be_absent, bool may_hold_none) -> t",
     given_items},
    {"wick::is_tuple(Any value) -> bool", is_tuple},
    {"wick::unshared(t constant) -> t", unshare},
    {"wick::unsupported(str why) -> ()", unsupported},
    {"wick::zip_dict(t[] keys, u[] values) -> Any", zip_dict},
    {0},
};
