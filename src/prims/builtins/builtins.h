/* What the operators on Python's own values share. They follow Python, except that an int has 64
 * bits and a string is a sequence of bytes. */
#pragma once

#include "base/error.h"
#include "dispatch/operator.h"

/* Fails as Python would: WK_RAISE("IndexError: pop from empty list"). */
#define WK_RAISE(...) WK_FAIL_BOX(WK_ERR_RUNTIME, __VA_ARGS__)

/* A row for each pairing of ints and floats. */
#define WK_REAL_ROWS(name, run, tag)                                                               \
  {name ".int", run, tag}, {name ".float", run, tag}, {name ".int_float", run, tag}, {             \
    name ".float_int", run, tag                                                                    \
  }

/* Bits, so that a set of them is a comparison operator. */
typedef enum wk_order {
  WK_LESS = 1,
  WK_EQUAL = 2,
  WK_GREATER = 4,
  WK_UNORDERED = 8, /* NaN, or values that differ and have no order */
} wk_order;

/* Numbers exactly and by value, strings and sequences item by item, anything else by identity. */
wk_order wk_box_compare(wk_box a, wk_box b);

/* int(number), for a real one. */
wk_box wk_number_truncate(wk_box number);
/* Gives a number the type that the operator's schema promises. It passes a failure through. */
wk_box wk_number_as_result(const wk_args *args, wk_box number);

/* Brings an index from [-count, count) into [0, count), or raises an IndexError about `what`. */
bool wk_wrap_index(int64_t *index, int64_t count, const char *what);

typedef struct wk_slice {
  int64_t start, step, count;
} wk_slice;

/* Applies `bounds`, which are (start or None, end or None, step), to `length` items. */
bool wk_slice_resolve(const wk_box bounds[3], int64_t length, wk_slice *slice);

/* Frees the text and returns it as a string. */
wk_box wk_box_from_text(wk_text *text);

/* Takes an item out of a list and hands it to the innermost scope. */
wk_box wk_list_take(wk_list *list, int index);
void wk_list_truncate(wk_list *list, int count);
/* The position of the first item that equals `item`, or -1. */
int wk_list_find(const wk_list *list, wk_box item);
