/* The traits of each dtype, and PyTorch's rules for mixing two. */
#pragma once

#include "base/common.h"

enum { WK_DTYPE_LIMIT = WK_BFLOAT16 + 1 };

/* In order of promotion. */
typedef enum wk_category {
  WK_CATEGORY_BOOL,
  WK_CATEGORY_INTEGER,
  WK_CATEGORY_FLOATING,
  WK_CATEGORY_COMPLEX
} wk_category;

typedef struct wk_dtype_traits {
  const char *name; /* NULL in the gaps of the numbering */
  int size;
  wk_category category;
  wk_dtype widened; /* what arithmetic is done in: float32 for float16 and bfloat16 */
  wk_dtype real;    /* of a complex number's parts; otherwise the dtype itself */
} wk_dtype_traits;

extern const wk_dtype_traits wk_dtypes[WK_DTYPE_LIMIT];

static inline bool wk_dtype_is_valid(int64_t number) {
  return number >= 0 && number < WK_DTYPE_LIMIT && wk_dtypes[number].name;
}
static inline int wk_dtype_size(wk_dtype dtype) { return wk_dtypes[dtype].size; }
static inline wk_category wk_dtype_category(wk_dtype dtype) { return wk_dtypes[dtype].category; }
static inline wk_dtype wk_dtype_widened(wk_dtype dtype) { return wk_dtypes[dtype].widened; }
static inline bool wk_dtype_is_floating(wk_dtype dtype) {
  return wk_dtype_category(dtype) == WK_CATEGORY_FLOATING;
}
static inline bool wk_dtype_is_complex(wk_dtype dtype) {
  return wk_dtype_category(dtype) == WK_CATEGORY_COMPLEX;
}
/* Integers and bool. */
static inline bool wk_dtype_is_exact(wk_dtype dtype) {
  return wk_dtype_category(dtype) <= WK_CATEGORY_INTEGER;
}
/* torch.can_cast: whether a result of one dtype may be written into a tensor of another. */
static inline bool wk_dtype_can_cast(wk_dtype from, wk_dtype to) {
  return wk_dtype_category(from) <= wk_dtype_category(to);
}

/* torch.promote_types. */
wk_dtype wk_dtype_promote(wk_dtype a, wk_dtype b);

/* Sets of dtypes, one bit each. */
typedef uint32_t wk_dtype_set;
#define WK_DTYPE_BIT(dtype) (1u << (dtype))
enum {
  WK_SET_BOOL = WK_DTYPE_BIT(WK_BOOL),
  WK_SET_INTEGER = WK_DTYPE_BIT(WK_UINT8) | WK_DTYPE_BIT(WK_INT8) | WK_DTYPE_BIT(WK_INT16) |
                   WK_DTYPE_BIT(WK_INT32) | WK_DTYPE_BIT(WK_INT64),
  WK_SET_FLOATING = WK_DTYPE_BIT(WK_FLOAT16) | WK_DTYPE_BIT(WK_BFLOAT16) |
                    WK_DTYPE_BIT(WK_FLOAT32) | WK_DTYPE_BIT(WK_FLOAT64),
  WK_SET_COMPLEX = WK_DTYPE_BIT(WK_COMPLEX64) | WK_DTYPE_BIT(WK_COMPLEX128),
  WK_SET_REAL = WK_SET_BOOL | WK_SET_INTEGER | WK_SET_FLOATING,
  WK_SET_ALL = WK_SET_REAL | WK_SET_COMPLEX,
};

/* Fails, naming the dtype, unless it is in the set. */
bool wk_dtype_check(wk_dtype dtype, wk_dtype_set accepted);
/* The dtype that wk_dtype_name calls so. False, with no error, if there is none. */
bool wk_dtype_from_name(const char *name, wk_dtype *dtype);
/* Reads a ScalarType argument, failing for one that Wick lacks. */
bool wk_dtype_from_number(int64_t number, wk_dtype *dtype);
