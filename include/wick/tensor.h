/* Tensors, and PyTorch's operators on them. <wick/ops.h> adds a typed function for each operator.
 *
 *   wk_scope scope = wk_scope_begin();
 *   wk_tensor *x = wk_tensor_wrap(&array, NULL, NULL);
 *   wk_array y = wk_tensor_array(wk_add(wk_mul(x, x), x));
 *   if (wk_error_take(NULL)) puts(wk_error_message());
 *   else use(y.data);
 *   wk_scope_end(scope, NULL);
 *
 * Ownership. Arguments are borrowed, and every object that a function returns belongs to the
 * thread's innermost scope. So calls nest without leaks.
 *
 * Errors. The first failure on a thread stays pending until wk_error_take. Until then, operators
 * and the makers of tensors do nothing and give NULL or an invalid box, which all accept. So
 * a chain of calls needs one check, at its end. NULL means failure only: None is WK_NONE. The
 * functions that return a status, such as those of <wick/wick.h>, drop a pending error.
 *
 * Threads may share a tensor that none of them writes. Each has its own scopes and error. */
#ifndef WICK_TENSOR_H
#define WICK_TENSOR_H

#include <string.h>

#include <wick/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

/* The status of the pending error, which stays pending; WK_OK if there is none. */
WK_API wk_status wk_error_status(void);
/* Returns and clears the pending error. `text` may be NULL; else it is given the message, or "",
 * which lasts until the thread's next error. */
WK_API wk_status wk_error_take(const char **text);

/* ---- Scopes and references ---- */

/* A scope keeps all that is made in it until it ends, so open one for each step of a loop. */
typedef struct wk_scope {
  int mark; /* private */
} wk_scope;

/* Cannot fail. Scopes end on the thread that began them, innermost first. */
WK_API wk_scope wk_scope_begin(void);
/* Releases all that `scope` owns except the object `result` (may be NULL), which moves to the outer
 * scope. Returns `result`, or fails if it cannot be moved, as when there is no outer scope. */
WK_API void *wk_scope_end(wk_scope scope, void *result);

/* Returns `object`, such as a tensor, and keeps it beyond any scope until a matching wk_release.
 * Both accept NULL, need no scope, and work on any thread and with an error pending. */
WK_API void *wk_retain(void *object);
WK_API void wk_release(void *object);

/* ---- Tensors ---- */

/* A dtype, sizes and strides over memory that its views share. */
typedef struct wk_tensor wk_tensor;

/* A row-major tensor whose elements are not initialised. */
WK_API wk_tensor *wk_tensor_empty(wk_dtype dtype, int rank, const int64_t *sizes);
/* A row-major tensor with a copy of the array's elements. */
WK_API wk_tensor *wk_tensor_from_array(const wk_array *array);

typedef void wk_release_fn(void *user);
/* A tensor over the caller's elements, which in-place operators write. The sizes and strides are
 * copied. `release` may be NULL; else it is called exactly once: by the thread that frees the last
 * view of that memory, or at once if this call fails. */
WK_API wk_tensor *wk_tensor_wrap(const wk_array *array, wk_release_fn *release, void *user);

/* The tensor's elements where they lie, to read or write. The strides are never NULL, and as in
 * PyTorch need not be row-major. All lasts until the tensor is freed or reshaped in place. On
 * failure the rank is WK_NO_RANK and the data is NULL. */
WK_API wk_array wk_tensor_array(wk_tensor *tensor);

/* These read no element. For NULL they give WK_FLOAT32, WK_NO_RANK, and 0. */
WK_API wk_dtype wk_tensor_dtype(const wk_tensor *tensor);
WK_API int wk_tensor_rank(const wk_tensor *tensor);
WK_API int64_t wk_tensor_numel(const wk_tensor *tensor);
/* A negative `dim` counts from the end. One that is out of range fails, giving 0. */
WK_API int64_t wk_tensor_size(const wk_tensor *tensor, int dim);

/* ---- DLPack 1.x ---- */

/* Include your own <dlpack/dlpack.h>, before or after this file, to look inside one. */
struct DLManagedTensorVersioned;

/* A tensor over the same memory, which must be the CPU's. It takes `managed` over, whose deleter is
 * called as wk_tensor_wrap calls `release`. Operators refuse to write one that is read-only. */
WK_API wk_tensor *wk_tensor_from_dlpack(struct DLManagedTensorVersioned *managed);
/* Shares the tensor's memory. The result is in no scope: its consumer must call its deleter. */
WK_API struct DLManagedTensorVersioned *wk_tensor_to_dlpack(wk_tensor *tensor);

/* ---- Boxes ---- */

typedef enum wk_box_kind {
  WK_BOX_INVALID, /* the result of a failure */
  WK_BOX_NONE,
  WK_BOX_BOOL,
  WK_BOX_INT, /* also a ScalarType, Layout or MemoryFormat, by PyTorch's number */
  WK_BOX_FLOAT,
  WK_BOX_COMPLEX,
  /* The kinds from here on hold an object. */
  WK_BOX_STRING, /* also a Device */
  WK_BOX_TENSOR,
  WK_BOX_LIST,
  WK_BOX_TUPLE,
  WK_BOX_DICT,
  WK_BOX_CALLABLE,
  WK_BOX_OPAQUE /* an object of a class from <wick/library.h> */
} wk_box_kind;

/* Any value that an operator takes or returns. A box is passed by value and borrows the object in
 * it, which wk_retain(box.object) keeps. Make boxes with the functions below; `kind` says which
 * member to read. Later versions may add kinds, but the size stays. */
typedef struct wk_box {
  wk_box_kind kind;
  /* Private. It marks a number that came from an input or from data, which plans take as a run-time
   * operand where they would otherwise build it in. */
  bool varying;
#ifdef __GNUC__
  __extension__ /* C99 has no unnamed unions, but its compilers do */
#endif
      union {
    bool boolean;
    int64_t integer;
    double real;
    double parts[2]; /* real and imaginary */
    void *object;
    wk_tensor *tensor;
    /* Private, as their types are. */
    struct wk_string *string;
    struct wk_list *list; /* lists and tuples */
    struct wk_dict *dict;
    struct wk_callable *callable;
  };
} wk_box;

/* A box of that kind whose value is zero. */
static inline wk_box wk_box_zeroed(wk_box_kind kind) {
  wk_box box;
  memset(&box, 0, sizeof box);
  box.kind = kind;
  return box;
}

/* Python's None: an optional argument, such as a bias, that is left out. */
#define WK_NONE wk_box_zeroed(WK_BOX_NONE)
/* What a function that fails returns in place of a box. */
#define WK_INVALID wk_box_zeroed(WK_BOX_INVALID)
/* Whether it holds a value, None included. */
static inline bool wk_box_ok(wk_box box) { return box.kind != WK_BOX_INVALID; }

/* Boxes of Python's numbers. */
static inline wk_box wk_box_bool(bool value) {
  wk_box box = wk_box_zeroed(WK_BOX_BOOL);
  box.boolean = value;
  return box;
}
static inline wk_box wk_box_int(int64_t value) {
  wk_box box = wk_box_zeroed(WK_BOX_INT);
  box.integer = value;
  return box;
}
static inline wk_box wk_box_float(double value) {
  wk_box box = wk_box_zeroed(WK_BOX_FLOAT);
  box.real = value;
  return box;
}
static inline wk_box wk_box_complex(double real, double imaginary) {
  wk_box box = wk_box_zeroed(WK_BOX_COMPLEX);
  box.parts[0] = real;
  box.parts[1] = imaginary;
  return box;
}
/* Invalid for NULL, so that a tensor that failed never passes for None. */
static inline wk_box wk_box_tensor(wk_tensor *tensor) {
  wk_box box = wk_box_zeroed(tensor ? WK_BOX_TENSOR : WK_BOX_INVALID);
  box.tensor = tensor;
  return box;
}

/* These make an object, with a copy of the text or the items. It is invalid if any item is. */
WK_API wk_box wk_box_string(const char *text, size_t length);
WK_API wk_box wk_box_text(const char *text); /* a string, from one that a NUL ends */
WK_API wk_box wk_box_list(const wk_box *items, int count);
WK_API wk_box wk_box_tuple(const wk_box *items, int count);
WK_API wk_box wk_box_ints(int count, const int64_t *values);

/* An array of boxes and its length as two arguments: wk_box_list(WK_BOXES(a, b)). */
#define WK_BOXES(...) WK_VALUES_OF(wk_box, __VA_ARGS__), WK_LENGTH_OF(wk_box, __VA_ARGS__)
/* A list of ints: wk_reshape(x, WK_INTS(2, -1)). */
#define WK_INTS(...) wk_box_ints(WK_SHAPE(__VA_ARGS__))

/* The length of a list or tuple. Anything else fails, giving 0. */
WK_API int wk_box_count(wk_box box);
/* An item of a list or tuple, which lasts as long as that does. */
WK_API wk_box wk_box_at(wk_box box, int index);
/* A string's text, ended by a NUL, which lasts as long as the string. `length` may be NULL. */
WK_API const char *wk_unbox_string(wk_box box, size_t *length);
/* The tensor in a box; NULL, with no new error, for any other kind. */
static inline wk_tensor *wk_unbox_tensor(wk_box box) {
  return box.kind == WK_BOX_TENSOR ? box.tensor : NULL;
}

/* wk_scope_end for a boxed result. */
WK_API wk_box wk_scope_end_box(wk_scope scope, wk_box result);

/* ---- Operators ---- */

/* Calls an overload, such as "aten::add.Tensor" or "aten::relu", with arguments in the order of its
 * schema. Trailing ones may be left to their defaults. As in PyTorch, a number may stand for a
 * tensor, an int for a float, and one int for an int[2]. Several results come as a tuple, and none
 * as None. C leaves the order of arguments open, so give a random or in-place call its own
 * statement. */
WK_API wk_box wk_operator_call(const char *name, const wk_box *args, int count);
/* The same, where `keywords` has a parameter's name for each argument, or NULL for a positional
 * one. Any parameter with a default may be left out. */
WK_API wk_box wk_operator_call_keywords(const char *name, const wk_box *args, int count,
                                        const char *const *keywords);
/* wk_operator_call for one of Wick's own operators, which it looks up only once. `*cache` starts as
 * NULL and serves one name; threads may share it. */
WK_API wk_box wk_operator_call_cached(void **cache, const char *name, const wk_box *args,
                                      int count);

/* This thread's operator calls use `pool` from now on, or for NULL, the default, no other thread.
 * Returns the pool that they used before. A runner has its own setting. */
WK_API wk_pool *wk_thread_set_pool(wk_pool *pool);
/* Restarts the generator of this thread's random operators, as torch.manual_seed does. */
WK_API void wk_thread_seed(uint64_t seed);

#ifdef __cplusplus
}

/* C++ does not convert from void *. */
extern "C++" {
template <class T> T *wk_scope_end(wk_scope scope, T *result) {
  return static_cast<T *>(wk_scope_end(scope, static_cast<void *>(result)));
}
template <class T> T *wk_retain(T *object) {
  return static_cast<T *>(wk_retain(static_cast<void *>(object)));
}
}
#endif
#endif
