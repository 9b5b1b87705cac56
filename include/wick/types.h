/* The vocabulary that every part of Wick's API shares: statuses, dtypes, arrays and memory. */
#ifndef WICK_TYPES_H
#define WICK_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define WK_API __attribute__((visibility("default")))
#else
#define WK_API
#endif

/* An array of the given values that lasts to the end of the statement, and its length. */
#ifdef __cplusplus
#include <initializer_list>
#define WK_VALUES_OF(type, ...) (std::initializer_list<type>{__VA_ARGS__}.begin())
#define WK_LENGTH_OF(type, ...) static_cast<int>(sizeof(wk_length_of<type>({__VA_ARGS__})))
extern "C++" template <class T, size_t N> char (&wk_length_of(const T (&)[N]))[N];
#else
#define WK_VALUES_OF(type, ...) ((const type[]){__VA_ARGS__})
#define WK_LENGTH_OF(type, ...) ((int)(sizeof((type[]){__VA_ARGS__}) / sizeof(type)))
#endif

/* A rank and sizes as two arguments: wk_tensor_empty(WK_FLOAT32, WK_SHAPE(2, 3)). */
#define WK_SHAPE(...) WK_LENGTH_OF(int64_t, __VA_ARGS__), WK_VALUES_OF(int64_t, __VA_ARGS__)

#ifdef __cplusplus
extern "C" {
#endif

/* The most dimensions that a tensor may have. */
#define WK_MAX_RANK 16
/* The rank of what has none: None, an input that is left out, or a script's tensor. */
#define WK_NO_RANK (-1)

typedef enum wk_status {
  WK_OK = 0,
  WK_ERR_ARGUMENT,    /* an input or argument has the wrong type, shape or value */
  WK_ERR_MEMORY,      /* an allocation failed, or would pass the memory limit */
  WK_ERR_IO,          /* a file could not be read or written */
  WK_ERR_FORMAT,      /* a file is damaged, or is not what was expected */
  WK_ERR_UNSUPPORTED, /* valid in PyTorch, but Wick does not implement it */
  WK_ERR_SCRIPT,      /* a script does not compile */
  WK_ERR_RUNTIME,     /* the program raised an exception or failed an assertion */
  WK_ERR_INTERNAL,    /* a fault in Wick itself */
  WK_ERR_CANCELLED,   /* wk_runner_cancel stopped the call */
  WK_ERR_TIMEOUT      /* the call took longer than wk_runner_set_timeout allows */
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

/* The numbers are those of PyTorch's MemoryFormat. */
typedef enum wk_memory_format {
  WK_CONTIGUOUS_FORMAT = 0,
  WK_PRESERVE_FORMAT = 1,
  WK_CHANNELS_LAST = 2,
  WK_CHANNELS_LAST_3D = 3
} wk_memory_format;

/* Elements in someone's memory. It owns nothing. */
typedef struct wk_array {
  void *data; /* the first element, aligned to its size */
  wk_dtype dtype;
  int rank;
  const int64_t *sizes;
  const int64_t *strides; /* in elements, and never negative; NULL means row-major */
} wk_array;

/* Worker threads, from wk_pool_new. While one caller uses them, others work alone. */
typedef struct wk_pool wk_pool;

/* Why this thread's last failed call failed. The text lasts until the thread next calls Wick. */
WK_API const char *wk_error_message(void);

/* PyTorch's name for a dtype, such as "float32"; "invalid" for a number that is no dtype. */
WK_API const char *wk_dtype_name(wk_dtype dtype);

/* Where Wick gets its memory. Any thread may call these functions, and several at once. */
typedef struct wk_allocator {
  size_t size; /* the sizeof this structure, which lets later versions add members */
  /* `bytes` is never 0, and `alignment` is a power of two up to 64. NULL means failure. */
  void *(*allocate)(void *user, size_t bytes, size_t alignment);
  /* As realloc, for blocks with an alignment of 16. `block` is never NULL. */
  void *(*reallocate)(void *user, void *block, size_t bytes);
  void (*deallocate)(void *user, void *block); /* `block` is never NULL */
  void *user;
} wk_allocator;

/* Takes all of Wick's memory from a copy of `allocator`, or for NULL from the system. Call it
 * before any other function and before other threads use Wick: it fails once Wick holds memory.
 * Files are still mapped, and while one is loaded the libraries that parse and inflate it use
 * malloc. */
WK_API wk_status wk_allocator_set(const wk_allocator *allocator);

/* The bytes that Wick has allocated and not yet freed, in the whole process. Mapped files, the
 * caller's arrays, threads' stacks and what LAPACK and MPI take are not among them. */
WK_API size_t wk_memory_used(void);
/* From now on an allocation that would take that number above `bytes` fails with WK_ERR_MEMORY.
 * 0 means no limit, which is the default. Any thread may call it, at any time. */
WK_API void wk_memory_set_limit(size_t bytes);

#ifdef __cplusplus
}
#endif
#endif
