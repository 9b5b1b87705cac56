/* Reductions and scans over strided elements. Strides count elements. */
#pragma once

#include "kernels/isa.h"

typedef enum wk_reduction {
  WK_REDUCE_SUM,
  WK_REDUCE_MEAN, /* folds as a sum; whoever finishes it divides */
  WK_REDUCE_PRODUCT,
  /* In these four a NaN wins. */
  WK_REDUCE_MAX,
  WK_REDUCE_MIN,
  WK_REDUCE_ARGMAX,
  WK_REDUCE_ARGMIN,
  WK_REDUCE_LOG_SUM_EXP, /* scans only */
} wk_reduction;

/* The result so far, in the widest dtype of its category, and where an extreme was found. */
typedef struct wk_partial {
  union {
    int64_t integer;
    double real;
    double _Complex complex_value;
  };
  int64_t index;
} wk_partial;

enum { WK_MAX_LINES = 128 };

/* Up to WK_MAX_LINES parallel stretches, each of which belongs to one result. */
typedef struct wk_lines {
  const void *data;
  int64_t count, gap;     /* how many lines, and how far apart they start */
  int64_t length, stride; /* of each line */
  int64_t first_index;    /* the position of their first elements in the whole reduction */
} wk_lines;

/* Where a scan writes. `indices` is optional, and has the same gap and stride as `values`. */
typedef struct wk_scan_output {
  void *values;
  int64_t *indices;
  int64_t gap, stride;
} wk_scan_output;

/* The loops of one dtype. `fold` and `scan` take a partial result for each line. */
typedef struct wk_reduce_loops {
  wk_partial (*identity)(wk_reduction op);
  /* Of equal extremes, the first wins. */
  void (*fold)(wk_reduction op, wk_partial *partials, const wk_lines *lines);
  /* `later` covers elements after those of `partial`. */
  void (*merge)(wk_reduction op, wk_partial *partial, const wk_partial *later);
  /* Of equal extremes, the last wins. */
  void (*scan)(wk_reduction op, wk_partial *partials, const wk_lines *lines,
               const wk_scan_output *output);
} wk_reduce_loops;

/* Complex numbers have no extremes, and integers no logarithm. */
typedef struct wk_reduce_table {
  wk_reduce_loops uint8, int64, float32, float64, complex128;
} wk_reduce_table;

WK_DECLARE_ISA_TABLE(wk_reduce_table, wk_reduce)
