/* The vocabulary that every part of Wick's API shares: statuses and dtypes. */
#ifndef WICK_TYPES_H
#define WICK_TYPES_H

#if defined(__GNUC__)
#define WK_API __attribute__((visibility("default")))
#else
#define WK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The most dimensions that a tensor may have. */
#define WK_MAX_RANK 16

typedef enum wk_status {
  WK_OK = 0,
  WK_ERR_ARGUMENT,    /* an input or argument has the wrong type, shape or value */
  WK_ERR_MEMORY,      /* an allocation failed */
  WK_ERR_IO,          /* a file could not be read or written */
  WK_ERR_FORMAT,      /* a file is damaged, or is not what was expected */
  WK_ERR_UNSUPPORTED, /* valid in PyTorch, but Wick does not implement it */
  WK_ERR_SCRIPT,      /* a script does not compile */
  WK_ERR_RUNTIME,     /* the program raised an exception or failed an assertion */
  WK_ERR_INTERNAL     /* a fault in Wick itself */
} wk_status;

/* The numbers are those of PyTorch's ScalarType. */
typedef enum wk_dtype {
  WK_UINT8 = 0,
  WK_INT8 = 1,
  WK_INT16 = 2,
  WK_INT32 = 3,
  WK_INT64 = 4,
  WK_FLOAT16 = 5,
  WK_FLOAT32 = 6,
  WK_FLOAT64 = 7,
  WK_COMPLEX64 = 9,
  WK_COMPLEX128 = 10,
  WK_BOOL = 11,
  WK_BFLOAT16 = 15
} wk_dtype;

/* Why this thread's last failed call failed. The text lasts until the thread next calls Wick. */
WK_API const char *wk_error_message(void);

/* PyTorch's name for a dtype, such as "float32"; "invalid" for a number that is no dtype. */
WK_API const char *wk_dtype_name(wk_dtype dtype);

#ifdef __cplusplus
}
#endif
#endif
