/* A script file as a library: what its decorators and top-level calls register.
 *
 *   @torch.library.custom_op("ns::name", mutates_args=...)   defines and implements an operator
 *   @register_decomposition(op)                              see script/registry.h
 *   @register_derivative(op, "PARAMETER ...")                see autograd/derivative.h
 *   op.register_effect(EffectType.ORDERED) */
#pragma once

#include "script/script.h"

/* Autograd is a later layer, so the caller registers derivatives, and keeps what that takes. */
typedef bool wk_derivative_fn(void *context, const wk_op *op, const char *parameters,
                              wk_callable *function, wk_schema *signature);

/* Returns a counted object. The registrations hold while it lives, and on failure none does. */
wk_object *wk_script_extend(wk_script *script, wk_derivative_fn *add_derivative, void *context);
