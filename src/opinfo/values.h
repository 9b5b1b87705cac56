/* Making, copying and comparing the values of samples. This goes an element at a time and calls no
 * operator, so that a fault in one cannot hide itself. All of it passes failures through. */
#pragma once

#include <wick/opinfo.h>

#include "tensor/number.h"

typedef enum wk_layout {
  WK_LAYOUT_ROW_MAJOR,
  WK_LAYOUT_PADDED_ROWS,   /* with a gap after each row, and an offset */
  WK_LAYOUT_CHANNELS_LAST, /* row-major, below rank 3 */
  WK_LAYOUT_SCATTERED,     /* column-major, with a gap after each element, and an offset */
  WK_LAYOUT_COUNT
} wk_layout;

const char *wk_layout_name(wk_layout layout);

/* A tensor with the sizes of `like`. Its storage is filled with what no sample holds. */
wk_tensor *wk_poisoned_like(const wk_tensor *like, wk_dtype dtype, wk_layout layout);
/* The same, with the elements of `source`. */
wk_tensor *wk_laid_out(const wk_tensor *source, wk_dtype dtype, wk_layout layout);

/* A tree with the same geometries and aliasing over storage of its own: a copy, or else fake. */
wk_box wk_duplicate(wk_box tree, bool fake);

/* The tolerance for results of each dtype. */
typedef struct wk_tolerances {
  struct {
    double rtol, atol;
  } of[WK_DTYPE_LIMIT];
} wk_tolerances;

/* What two trees must have in common, besides their shape and their tensors' sizes. */
enum { WK_SAME_DTYPES = 1, WK_SAME_VALUES = 2, WK_SAME_STRIDES = 4 };

/* Fails with the first difference. Where dtypes may differ, `want` is rounded to that of `got`. */
bool wk_compare(wk_box got, wk_box want, unsigned aspects, const wk_tolerances *tolerances);

/* Whether two values have a tensor each over one storage. */
bool wk_share_memory(wk_box a, wk_box b);
