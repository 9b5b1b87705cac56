/* Effects, and the classes of opaque objects, on which an operator's default effect depends. */
#pragma once

#include <wick/library.h>

#include "dispatch/operator.h"

wk_effect wk_op_effect(const wk_op *op);

/* Whether it takes an opaque object that may change, alone or in a container. */
bool wk_op_takes_state(const wk_op *op);

/* Whether a call must stay, in its place, though nothing uses its result: it is ordered, writes,
 * draws random numbers or has no result; it takes a function, which may do any of those; or it is a
 * user's operator, whose effect may be registered later. */
bool wk_op_has_effect(const wk_op *op);

/* Each returns a counted object, and the registration holds as long as that lives. */
wk_object *wk_effect_register(const wk_op *op, wk_effect effect);
wk_object *wk_class_register(const wk_class *description);
