/* Extending Wick: operators, classes and dispatch modes of your own. docs/extending.md is the
 * guide.
 *
 *   static wk_box twice(void *user, const wk_box *args, int count) {
 *     return wk_operator_call("aten::add.Tensor", WK_BOXES(args[0], args[0]));
 *   }
 *
 *   if (wk_library_new(&library) ||
 *       wk_library_define(library, "my::twice(Tensor x) -> Tensor", NULL) ||
 *       wk_library_decomposition(library, "my::twice", twice, NULL, NULL))
 *     puts(wk_error_message());
 *
 * What a library registers holds in the whole process, until it is released. Define operators
 * before loading the programs that call them; all else takes effect at a program's next run. One
 * thread at a time may use a library, and others may run programs meanwhile. */
#ifndef WICK_LIBRARY_H
#define WICK_LIBRARY_H

#include <wick/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Libraries ---- */

typedef struct wk_library wk_library;

/* A library that has registered nothing yet. On failure `*library` is NULL. */
WK_API wk_status wk_library_new(wk_library **library);
/* Releases all of its registrations, and frees it. Accepts NULL. */
WK_API void wk_library_free(wk_library *library);

/* Adds what a script file or a shared object registers: all of it, or on failure nothing. A shared
 * object is native code, so load only what you trust. It stays mapped until the process ends. */
WK_API wk_status wk_library_load(wk_library *library, const char *path);

/* A shared object's entry point: it defines this function, and wk_library_load calls it. */
WK_API wk_status wk_plugin_register(wk_library *library);

/* ---- Registrations ---- */

/* Each function below gives a handle, unless `handle` is NULL. The library owns it, and it lasts
 * until it is released or the library is freed. */
typedef struct wk_registration wk_registration;

/* Undoes a registration, in any order. Accepts NULL. */
WK_API void wk_registration_release(wk_registration *handle);

/* Defines an operator by a schema in PyTorch's grammar. Its name, here and below, must have the
 * form `namespace::name` or `namespace::name.overload`. */
WK_API wk_status wk_library_define(wk_library *library, const char *schema,
                                   wk_registration **handle);

/* Your code. It gets one argument for each parameter, of the schema's type, and runs in a scope of
 * its own, on any thread that calls the operator. Several results are a tuple, and none is WK_NONE.
 * To fail, it leaves an error pending. `user` must last until the registration has been released
 * and the calls and gradients that were begun before then have ended. */
typedef wk_box wk_function(void *user, const wk_box *args, int count);

/* Makes an error pending, unless one is. Returns WK_INVALID, for `return wk_error_raise(...)`. */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
WK_API wk_box
wk_error_raise(wk_status status, const char *format, ...);

/* Of an operator's kernels and decompositions, the newest is used, in place of Wick's own too.
 *
 * A kernel gets tensors that have data, with any strides. They are valid for the call alone: to
 * keep one, keep a clone. */
WK_API wk_status wk_library_kernel(wk_library *library, const char *name, wk_function *kernel,
                                   void *user, wk_registration **handle);
/* A decomposition only calls other operators, which are planned, fused and differentiated in its
 * place. It runs while a plan is made, on tensors that have no data, and not when the plan runs. */
WK_API wk_status wk_library_decomposition(wk_library *library, const char *name,
                                          wk_function *decomposition, void *user,
                                          wk_registration **handle);
/* A shape rule gets tensors that have no data, and returns tensors, such as wk_tensor_empty's, with
 * the dtypes and sizes that the kernel's will have. It lets the kernel be a step of a plan. */
WK_API wk_status wk_library_shape_rule(wk_library *library, const char *name, wk_function *rule,
                                       void *user, wk_registration **handle);

/* A derivative calls operators to give the gradients of the parameters that `parameters` names: a
 * tensor or None, or for several a tuple. Its arguments are those that `needs` names, of:
 *   grad, grad1, ...        the gradient of each result
 *   result, result1, ...    each result
 *   NAME                    that argument; `input` stands for `self`
 *   NAME_sizes, NAME_dtype  those of a tensor argument, which is then not kept
 * Both have spaces between names. The newest derivative is used, whatever the implementation. */
WK_API wk_status wk_library_derivative(wk_library *library, const char *name,
                                       const char *parameters, const char *needs,
                                       wk_function *derivative, void *user,
                                       wk_registration **handle);

/* ---- Effects ---- */

typedef enum wk_effect {
  WK_EFFECT_NONE,   /* a call may be dropped, merged with an equal one, or made while planning */
  WK_EFFECT_ORDERED /* each call happens once in each run, in the program's order */
} wk_effect;

/* Overrides an operator's default, which is ordered if it takes an opaque object. Releasing the
 * handle brings back the default, and not an earlier override. */
WK_API wk_status wk_library_effect(wk_library *library, const char *name, wk_effect effect,
                                   wk_registration **handle);
/* The effect that an operator has now. */
WK_API wk_status wk_operator_effect(const char *name, wk_effect *effect);

/* ---- Opaque objects ---- */

typedef struct wk_class {
  size_t size;             /* the sizeof this structure, which lets later versions add members */
  const char *name;        /* "__torch__.torch.classes.NAMESPACE.NAME", which is copied */
  size_t object_size;      /* of your struct */
  wk_release_fn *finalize; /* optional; gets the struct when the object's last reference goes */
  bool packed_weights;     /* it only stores weights, so taking one makes no operator ordered */
} wk_class;

/* Registers a class, which schemas may then name. Its objects may outlive the registration. */
WK_API wk_status wk_library_class(wk_library *library, const wk_class *description,
                                  wk_registration **handle);

/* A new object of a registered class, with a zeroed struct. wk_retain(box.object) keeps it. */
WK_API wk_box wk_box_opaque(const char *class_name);
/* An object's struct. A box that holds anything but an object of that class fails, giving NULL. */
WK_API void *wk_unbox_opaque(wk_box box, const char *class_name);

/* ---- Dispatch modes ---- */

/* A hook answers a call. It is off while it runs, so wk_operator_call(name, args, count) passes the
 * call on, to the hooks that were entered before it and then to the operator. */
typedef wk_box wk_hook(void *user, const char *name, const wk_box *args, int count);

/* The hook sees each of this thread's operator calls until the matching wk_mode_leave. Meanwhile
 * the thread runs programs operator by operator, with no plan. */
WK_API wk_status wk_mode_enter(wk_hook *hook, void *user);
/* Removes the hook that this thread entered last. */
WK_API wk_status wk_mode_leave(void);

#ifdef __cplusplus
}
#endif
#endif
