/* Lists and tuples. Only an operator whose schema says so changes a list or returns the one that it
 * was given: the passes rely on that. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "prims/builtins/builtins.h"
#include "tensor/tree.h"

bool wk_wrap_index(int64_t *index, int64_t count, const char *what) {
  if (*index < -count || *index >= count)
    return wk_fail(WK_ERR_RUNTIME,
                   "IndexError: %s index out of range: %" PRId64 ", with a length of %" PRId64,
                   what, *index, count);
  if (*index < 0) *index += count;
  return true;
}

static int64_t clamp_bound(wk_box bound, int64_t absent, int64_t length, bool backward) {
  if (wk_box_is_none(bound)) return absent;
  int64_t at = bound.integer < 0 ? bound.integer + length : bound.integer;
  return wk_max(wk_min(at, length - backward), -(int64_t)backward);
}

bool wk_slice_resolve(const wk_box bounds[3], int64_t length, wk_slice *slice) {
  int64_t step = wk_max(bounds[2].integer, -INT64_MAX);
  if (step == 0) return wk_fail(WK_ERR_RUNTIME, "ValueError: slice step cannot be zero");
  bool backward = step < 0;
  int64_t start = clamp_bound(bounds[0], backward ? length - 1 : 0, length, backward);
  int64_t end = clamp_bound(bounds[1], backward ? -1 : length, length, backward);
  int64_t distance = wk_max(backward ? start - end : end - start, 0);
  *slice = (wk_slice){start, step, wk_ceil_div(distance, backward ? -step : step)};
  return true;
}

wk_box wk_list_take(wk_list *list, int index) {
  wk_box item = list->at[index];
  memmove(list->at + index, list->at + index + 1, (size_t)(--list->count - index) * sizeof item);
  return !wk_box_has_object(item) || wk_scope_adopt(item.object) ? item : WK_INVALID;
}

int wk_list_find(const wk_list *list, wk_box item) {
  for (int i = 0; i < list->count; i++)
    if (wk_box_compare(list->at[i], item) == WK_EQUAL) return i;
  return -1;
}

/* Appends the first `count` items of `source`, which may be the list itself. */
static wk_box extended(wk_box list, const wk_list *source, int count) {
  for (int i = 0; i < count; i++)
    if (!wk_box_ok(list) || !wk_list_append(list.list, source->at[i])) return WK_INVALID;
  return list;
}

void wk_list_truncate(wk_list *list, int count) {
  while (list->count > count) wk_box_release(list->at[--list->count]);
}

static wk_box length(const wk_args *args) { return wk_box_int(args->at[0].list->count); }

static wk_box copy(const wk_args *args) {
  return wk_box_list(args->at[0].list->at, args->at[0].list->count);
}

static wk_box get_item(const wk_args *args) {
  wk_box sequence = args->at[0];
  int64_t index = args->at[1].integer;
  const char *kind = wk_box_kind_name(sequence.kind);
  if (!wk_box_is_sequence(sequence)) return WK_RAISE("TypeError: %s has no items", kind);
  return wk_wrap_index(&index, sequence.list->count, kind) ? sequence.list->at[index] : WK_INVALID;
}

static wk_box set_item(const wk_args *args) {
  wk_list *list = args->at[0].list;
  int64_t index = args->at[1].integer;
  bool stored = wk_wrap_index(&index, list->count, "list") &&
                wk_tree_may_store(list, args->at[2]) && wk_list_set(list, (int)index, args->at[2]);
  return stored ? args->at[0] : WK_INVALID;
}

static bool store_last(wk_list *list, wk_box item) {
  return wk_tree_may_store(list, item) && wk_list_append(list, item);
}

static wk_box append(const wk_args *args) {
  return store_last(args->at[0].list, args->at[1]) ? args->at[0] : WK_INVALID;
}

static wk_box insert(const wk_args *args) {
  wk_list *list = args->at[0].list;
  int64_t index = clamp_bound(args->at[1], 0, list->count, false);
  if (!store_last(list, args->at[2])) return WK_INVALID;
  memmove(list->at + index + 1, list->at + index,
          (size_t)(list->count - 1 - index) * sizeof(wk_box));
  list->at[index] = args->at[2];
  return WK_NONE;
}

/* For the pairs of operators that differ only in whether they have a result. */
static wk_box unless_void(const wk_args *args, wk_box result) {
  return wk_box_ok(result) && args->op->schema->result_count == 0 ? WK_NONE : result;
}

static wk_box pop(const wk_args *args) {
  wk_list *list = args->at[0].list;
  int64_t index = args->at[1].integer;
  if (!wk_wrap_index(&index, list->count, "list")) return WK_INVALID;
  return unless_void(args, wk_list_take(list, (int)index));
}

static wk_box extend(const wk_args *args) {
  wk_list *list = args->at[0].list, *more = args->at[1].list;
  for (int i = 0, count = more->count; i < count; i++)
    if (!store_last(list, more->at[i])) return WK_INVALID;
  return unless_void(args, args->at[0]);
}

static wk_box concatenate(const wk_args *args) {
  return extended(copy(args), args->at[1].list, args->at[1].list->count);
}

static wk_box repeated(wk_box list, int64_t times) {
  if (!wk_box_ok(list)) return WK_INVALID;
  int count = list.list->count;
  if (count && times > INT32_MAX / count)
    return WK_RAISE("OverflowError: %" PRId64 " copies of the list are too many", times);
  if (times <= 0) wk_list_truncate(list.list, 0);
  for (int64_t i = 1; count && i < times && wk_box_ok(list); i++)
    list = extended(list, list.list, count);
  return list;
}

/* The tag is the position of the list among the two arguments. */
static wk_box repeat(const wk_args *args) {
  const wk_list *items = args->at[args->tag].list;
  return repeated(wk_box_list(items->at, items->count), args->at[1 - args->tag].integer);
}

static wk_box repeat_in_place(const wk_args *args) {
  return repeated(args->at[0], args->at[1].integer);
}

static wk_box slice(const wk_args *args) {
  const wk_list *items = args->at[0].list;
  wk_slice part;
  if (!wk_slice_resolve(args->at + 1, items->count, &part)) return WK_INVALID;
  if (part.step == 1 && part.count) return wk_box_list(items->at + part.start, (int)part.count);
  wk_box list = wk_box_list(NULL, 0);
  for (int64_t i = 0; i < part.count && wk_box_ok(list); i++)
    if (!wk_list_append(list.list, items->at[part.start + i * part.step])) return WK_INVALID;
  return list;
}

static wk_box clear(const wk_args *args) {
  wk_list_truncate(args->at[0].list, 0);
  return WK_NONE;
}

static wk_box reverse(const wk_args *args) {
  wk_box *items = args->at[0].list->at;
  for (int i = 0, j = args->at[0].list->count - 1; i < j; i++, j--) {
    wk_box first = items[i];
    items[i] = items[j];
    items[j] = first;
  }
  return WK_NONE;
}

static int sign_of_order(const void *a, const void *b) {
  wk_order order = wk_box_compare(*(const wk_box *)a, *(const wk_box *)b);
  return order == WK_LESS ? -1 : order == WK_GREATER;
}

static wk_box in_order(wk_box list) {
  if (wk_box_ok(list) && list.list->count > 1)
    qsort(list.list->at, (size_t)list.list->count, sizeof(wk_box), sign_of_order);
  return list;
}

static wk_box sorted(const wk_args *args) { return in_order(copy(args)); }

static wk_box sort(const wk_args *args) {
  in_order(args->at[0]);
  return args->at[1].boolean ? reverse(args) : WK_NONE;
}

static wk_box contains(const wk_args *args) {
  return wk_box_bool(wk_list_find(args->at[0].list, args->at[1]) >= 0);
}

static wk_box index_of(const wk_args *args) {
  int index = wk_list_find(args->at[0].list, args->at[1]);
  return index < 0 ? WK_RAISE("ValueError: the item is not in the list") : wk_box_int(index);
}

static wk_box remove_item(const wk_args *args) {
  wk_box index = index_of(args);
  if (!wk_box_ok(index)) return WK_INVALID;
  return unless_void(args, wk_list_take(args->at[0].list, (int)index.integer));
}

static wk_box count_equal(const wk_args *args) {
  const wk_list *list = args->at[0].list;
  int found = 0;
  for (int i = 0; i < list->count; i++)
    found += wk_box_compare(list->at[i], args->at[1]) == WK_EQUAL;
  return wk_box_int(found);
}

/* any() seeks a true item, and all() a false one. */
static wk_box seek_truth(const wk_args *args) {
  const wk_list *list = args->at[0].list;
  for (int i = 0; i < list->count; i++)
    if ((wk_unbox_real(list->at[i]) != 0) == args->tag) return wk_box_bool(args->tag);
  return wk_box_bool(!args->tag);
}

static wk_box unwrap_optional(const wk_args *args) {
  return wk_box_is_none(args->at[0]) ? WK_RAISE("TypeError: the value is None") : args->at[0];
}

#define NUMBER_ROWS(name, run, tag)                                                                \
  {name "bool", run, tag}, {name "int", run, tag}, { name "float", run, tag }
#define ITEM_ROWS(name, run)                                                                       \
  NUMBER_ROWS(name, run, 0), { name "str", run }

const wk_primitive wk_builtin_list_primitives[] = {
    {"aten::len.t", length},
    {"aten::len.any", length},
    {"aten::list.t", copy},
    {"aten::copy.t", copy},
    {"aten::Size", copy},
    {"aten::__getitem__.t", get_item},
    {"aten::select.t", get_item},
    {"prim::TupleIndex", get_item},
    {"aten::_set_item.t", set_item},
    {"aten::append.t", append},
    {"aten::insert.t", insert},
    {"aten::pop.t", pop},
    {"aten::Delete.t", pop},
    {"aten::extend.t", extend},
    {"aten::add_.t", extend},
    {"aten::add.t", concatenate},
    {"aten::mul.left_t", repeat, 0},
    {"aten::mul.right_", repeat, 1},
    {"aten::mul_.t", repeat_in_place},
    {"aten::slice.t", slice},
    {"aten::clear.t", clear},
    {"aten::reverse.t", reverse},
    ITEM_ROWS("aten::sorted.", sorted),
    ITEM_ROWS("aten::sort.", sort),
    {"aten::sorted.any", sorted},
    {"aten::sort.any", sort},
    {"aten::__contains__.int_list", contains},
    {"aten::__contains__.float_list", contains},
    {"aten::__contains__.str_list", contains},
    ITEM_ROWS("aten::index.list_", index_of),
    ITEM_ROWS("aten::remove.", remove_item),
    ITEM_ROWS("aten::count.", count_equal),
    NUMBER_ROWS("aten::any.", seek_truth, true),
    NUMBER_ROWS("aten::all.", seek_truth, false),
    {"aten::_unwrap_optional", unwrap_optional},
    {"prim::unchecked_unwrap_optional", unwrap_optional},
    {0},
};
