/* Calling an operator. A call passes the thread's modes, autograd and the hooks of tensor
 * subclasses, and is then answered by the first of: a registered implementation, the primitive, the
 * built-in decomposition, the overload that it derives from (for in-place, out= and _copy forms).
 * With an error pending, a call does nothing. */
#pragma once

#include "dispatch/operator.h"

/* Arguments in the schema's order; trailing ones may be left to their defaults. */
wk_box wk_op_call(const wk_op *op, const wk_box *args, int count);
/* `names` has a keyword or NULL for each argument. */
wk_box wk_op_call_keywords(const wk_op *op, const wk_box *args, const char *const *names,
                           int count);
wk_box wk_call_by_name(const char *name, const wk_box *args, int count);
#define WK_CALL(name, ...) wk_call_by_name(name, WK_BOXES(__VA_ARGS__))

/* Runs the operator's decomposition or derivation though it may have a primitive. The arguments are
 * complete and converted, as a primitive or a mode receives them. */
bool wk_op_can_decompose(const wk_op *op);
wk_box wk_op_decompose(const wk_op *op, const wk_box *args, int count);

/* A mode sees each call of its thread first. It is off while its hook runs, so the hook passes a
 * call down with wk_op_call, or pushes the mode again to meet the parts of a decomposition. */
typedef struct wk_mode {
  wk_box (*intercept)(struct wk_mode *mode, const wk_op *op, const wk_box *args, int count);
  struct wk_mode *below;
} wk_mode;

void wk_mode_push(wk_mode *mode);
void wk_mode_pop(void);
wk_mode *wk_mode_top(void);
/* Replaces the whole stack, and returns the old one, to be restored. */
wk_mode *wk_mode_swap(wk_mode *top);

/* Autograd comes after the modes, and sees the calls that have a tracked tensor among their
 * arguments. */
typedef enum wk_grad_mode {
  WK_GRAD_ON,
  WK_GRAD_OFF,   /* as under torch.no_grad: results, views too, have no history */
  WK_GRAD_BELOW, /* autograd has seen the call that is running, and does not see its parts */
} wk_grad_mode;

wk_grad_mode wk_grad_mode_get(void);
/* For this thread. Returns the previous one. */
wk_grad_mode wk_grad_mode_set(wk_grad_mode mode);

typedef wk_box wk_layer_fn(const wk_op *op, const wk_box *args, int count);
void wk_dispatch_install_autograd(wk_layer_fn *layer);
/* What a call comes to after the modes and autograd. The arguments are complete and converted. */
wk_box wk_op_answer(const wk_op *op, const wk_box *args, int count);
/* The same after subclasses too, for a layer that wants to meet the operator's parts. */
wk_box wk_op_expand(const wk_op *op, const wk_box *args, int count);
