/* Comparing Python values: the six operators, `is`, min and max. */
#include <string.h>

#include "base/limits.h"
#include "prims/builtins/builtins.h"

/* A long double holds every int64 on the supported machines, so 2^53 + 1 differs from 2.0^53. */
static long double exact_value(wk_box number) {
  return number.kind == WK_BOX_INT ? (long double)number.integer : wk_unbox_real(number);
}

static wk_order order_of(int64_t a, int64_t b) {
  return a < b ? WK_LESS : a > b ? WK_GREATER : WK_EQUAL;
}

static wk_order compare_numbers(wk_box a, wk_box b) {
  long double x = exact_value(a), y = exact_value(b);
  if (a.kind == WK_BOX_COMPLEX || b.kind == WK_BOX_COMPLEX) {
    double x_imaginary = a.kind == WK_BOX_COMPLEX ? a.parts[1] : 0;
    double y_imaginary = b.kind == WK_BOX_COMPLEX ? b.parts[1] : 0;
    return x == y && x_imaginary == y_imaginary ? WK_EQUAL : WK_UNORDERED;
  }
  return x < y ? WK_LESS : x > y ? WK_GREATER : x == y ? WK_EQUAL : WK_UNORDERED;
}

static wk_order compare_strings(const wk_string *a, const wk_string *b) {
  int difference = memcmp(a->text, b->text, a->length < b->length ? a->length : b->length);
  return difference ? order_of(difference, 0) : order_of((int64_t)a->length, (int64_t)b->length);
}

static wk_order compare_sequences(const wk_list *a, const wk_list *b) {
  if (!wk_check_stack("values")) return WK_UNORDERED;
  for (int i = 0; i < a->count && i < b->count; i++) {
    wk_order order = wk_box_compare(a->at[i], b->at[i]);
    if (order != WK_EQUAL) return order;
  }
  return order_of(a->count, b->count);
}

wk_order wk_box_compare(wk_box a, wk_box b) {
  if (a.kind == WK_BOX_INT && b.kind == WK_BOX_INT) return order_of(a.integer, b.integer);
  if (wk_box_is_number(a) && wk_box_is_number(b)) return compare_numbers(a, b);
  if (a.kind != b.kind) return WK_UNORDERED;
  if (a.kind == WK_BOX_STRING) return compare_strings(a.string, b.string);
  if (wk_box_is_sequence(a)) return compare_sequences(a.list, b.list);
  return wk_box_same(a, b) ? WK_EQUAL : WK_UNORDERED;
}

enum {
  EQ = WK_EQUAL,
  NE = WK_LESS | WK_GREATER | WK_UNORDERED,
  LE = WK_LESS | WK_EQUAL,
  GE = WK_GREATER | WK_EQUAL,
};

static wk_box compare(const wk_args *args) {
  return wk_box_bool(wk_box_compare(args->at[0], args->at[1]) & (unsigned)args->tag);
}

static wk_box is_identical(const wk_args *args) {
  wk_box a = args->at[0], b = args->at[1];
  bool by_address = a.kind == b.kind && a.kind > WK_BOX_STRING;
  return wk_box_bool((by_address ? a.object == b.object : wk_box_same(a, b)) == args->tag);
}

/* The first item that no later one beats, so NaN wins only from the front, as in Python. */
static wk_box pick(const wk_args *args, const wk_box *items, int count) {
  if (count == 0) return WK_RAISE("ValueError: the list is empty");
  wk_box best = items[0];
  for (int i = 1; i < count; i++)
    if (wk_box_compare(items[i], best) == (wk_order)args->tag) best = items[i];
  return wk_number_as_result(args, best);
}

static wk_box pick_argument(const wk_args *args) { return pick(args, args->at, args->count); }

static wk_box pick_item(const wk_args *args) {
  return pick(args, args->at[0].list->at, args->at[0].list->count);
}

#define ORDER_ROWS(name, tag)                                                                      \
  {name, compare, tag}, {name ".str", compare, tag}, WK_REAL_ROWS(name, compare, tag)
#define EQUALITY_ROWS(name, tag)                                                                   \
  ORDER_ROWS(name, tag), {name ".bool", compare, tag}, {name ".complex", compare, tag},            \
      {name ".complex_float", compare, tag}, {name ".float_complex", compare, tag},                \
      {name ".device", compare, tag}, {name ".bool_list", compare, tag},                           \
      {name ".int_list", compare, tag}, {name ".float_list", compare, tag}, {                      \
    name ".str_list", compare, tag                                                                 \
  }
#define PICK_ROWS(name, tag)                                                                       \
  {name, pick_argument, tag}, WK_REAL_ROWS(name, pick_argument, tag),                              \
      {name ".self_bool", pick_item, tag}, {name ".self_int", pick_item, tag}, {                   \
    name ".self_float", pick_item, tag                                                             \
  }

const wk_primitive wk_builtin_comparison_primitives[] = {
    EQUALITY_ROWS("aten::eq", EQ),
    EQUALITY_ROWS("aten::ne", NE),
    ORDER_ROWS("aten::lt", WK_LESS),
    ORDER_ROWS("aten::le", LE),
    ORDER_ROWS("aten::gt", WK_GREATER),
    ORDER_ROWS("aten::ge", GE),
    PICK_ROWS("prim::min", WK_LESS),
    PICK_ROWS("prim::max", WK_GREATER),
    {"aten::__is__", is_identical, true},
    {"aten::__isnot__", is_identical, false},
    {0},
};
