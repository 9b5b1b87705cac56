/* Dicts whose keys are strings or numbers. */
#include "prims/builtins/builtins.h"
#include "tensor/tree.h"

static wk_box missing_key(wk_box key) {
  wk_text text = {0};
  wk_box_print(&text, key);
  wk_fail(WK_ERR_RUNTIME, "KeyError: %s", wk_text_string(&text));
  wk_text_free(&text);
  return WK_INVALID;
}

static wk_box lookup(const wk_args *args) { return wk_dict_get(args->at[0].dict, args->at[1]); }

static wk_box length(const wk_args *args) { return wk_box_int(args->at[0].dict->keys->count); }

static wk_box contains(const wk_args *args) { return wk_box_bool(wk_box_ok(lookup(args))); }

static wk_box get_item(const wk_args *args) {
  wk_box value = lookup(args);
  return wk_box_ok(value) ? value : missing_key(args->at[1]);
}

static wk_box get_or_default(const wk_args *args) {
  wk_box value = lookup(args);
  return wk_box_ok(value) ? value : args->count > 2 ? args->at[2] : WK_NONE;
}

static bool store(wk_dict *dict, wk_box key, wk_box value) {
  return wk_tree_may_store(dict->values, value) && wk_dict_set(dict, key, value);
}

static wk_box set_item(const wk_args *args) {
  return store(args->at[0].dict, args->at[1], args->at[2]) ? WK_NONE : WK_INVALID;
}

static wk_box set_default(const wk_args *args) {
  wk_box value = get_or_default(args);
  return store(args->at[0].dict, args->at[1], value) ? value : WK_INVALID;
}

/* Removes an entry, and gives it as a pair. */
static wk_box take_entry(wk_dict *dict, int index) {
  wk_box key = wk_list_take(dict->keys, index), value = wk_list_take(dict->values, index);
  wk_dict_reindex(dict);
  return wk_box_tuple(WK_BOXES(key, value));
}

static wk_box pop(const wk_args *args) {
  wk_dict *dict = args->at[0].dict;
  int index = wk_dict_find(dict, args->at[1]);
  if (index < 0) return args->count > 2 ? args->at[2] : missing_key(args->at[1]);
  wk_box entry = take_entry(dict, index);
  if (!wk_box_ok(entry)) return WK_INVALID;
  return args->op->schema->result_count ? entry.list->at[1] : WK_NONE;
}

/* TorchScript takes the first entry, where Python takes the last. */
static wk_box pop_item(const wk_args *args) {
  wk_dict *dict = args->at[0].dict;
  return dict->keys->count > 0 ? take_entry(dict, 0) : WK_RAISE("KeyError: the dict is empty");
}

static wk_box clear(const wk_args *args) {
  wk_dict *dict = args->at[0].dict;
  wk_list_truncate(dict->keys, 0);
  wk_list_truncate(dict->values, 0);
  wk_dict_reindex(dict);
  return WK_NONE;
}

static wk_box keys(const wk_args *args) {
  return wk_box_list(args->at[0].dict->keys->at, args->at[0].dict->keys->count);
}

static wk_box values(const wk_args *args) {
  return wk_box_list(args->at[0].dict->values->at, args->at[0].dict->values->count);
}

static wk_box items(const wk_args *args) {
  const wk_dict *dict = args->at[0].dict;
  wk_box list = wk_box_list(NULL, 0);
  for (int i = 0; i < dict->keys->count && wk_box_ok(list); i++) {
    wk_box pair = wk_box_tuple(WK_BOXES(dict->keys->at[i], dict->values->at[i]));
    if (!wk_box_ok(pair) || !wk_list_append(list.list, pair)) return WK_INVALID;
  }
  return list;
}

static wk_box merged(wk_box target, const wk_dict *source) {
  for (int i = 0; i < source->keys->count && wk_box_ok(target); i++)
    if (!store(target.dict, source->keys->at[i], source->values->at[i])) return WK_INVALID;
  return target;
}

static wk_box copy(const wk_args *args) { return merged(wk_box_dict(), args->at[0].dict); }

static wk_box update(const wk_args *args) {
  return wk_box_ok(merged(args->at[0], args->at[1].dict)) ? WK_NONE : WK_INVALID;
}

static wk_box from_pairs(const wk_args *args) {
  wk_box dict = wk_box_dict();
  for (int i = 0; args->count && i < args->at[0].list->count && wk_box_ok(dict); i++) {
    const wk_box *pair = args->at[0].list->at[i].list->at;
    if (!wk_dict_set(dict.dict, pair[0], pair[1])) return WK_INVALID;
  }
  return dict;
}

#define KEY_ROWS(name, run)                                                                        \
  {name "str", run}, {name "int", run}, {name "float", run}, { name "bool", run }

const wk_primitive wk_builtin_dict_primitives[] = {
    {"aten::dict", from_pairs},
    KEY_ROWS("aten::dict.", from_pairs),
    KEY_ROWS("aten::dict.Dict_", copy),
    KEY_ROWS("aten::copy.Dict_", copy),
    KEY_ROWS("aten::len.Dict_", length),
    KEY_ROWS("aten::__contains__.", contains),
    KEY_ROWS("aten::__getitem__.Dict_", get_item),
    KEY_ROWS("aten::get.", get_or_default),
    KEY_ROWS("aten::get.default_", get_or_default),
    KEY_ROWS("aten::_set_item.", set_item),
    KEY_ROWS("aten::setdefault.", set_default),
    KEY_ROWS("aten::pop.Dict_", pop),
    KEY_ROWS("aten::pop.Dict_default_", pop),
    KEY_ROWS("aten::Delete.Dict_", pop),
    KEY_ROWS("aten::popitem.", pop_item),
    KEY_ROWS("aten::clear.", clear),
    KEY_ROWS("aten::keys.", keys),
    KEY_ROWS("aten::values.", values),
    KEY_ROWS("aten::items.", items),
    KEY_ROWS("aten::update.", update),
    {0},
};
