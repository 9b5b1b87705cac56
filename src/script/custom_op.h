/* Reads `@torch.library.custom_op`, and the ways in which a script names an operator. */
#pragma once

#include "script/module.h"

/* Whether `node` is a call of the decorator that has this path. */
bool wk_is_decorator(const wk_script *script, const wk_syntax *node, const char *path);

/* A function's custom_op decorator, and the name in it. NULL, with no error, if it has none. */
const wk_syntax *wk_custom_op_decorator(wk_global *function);
const char *wk_custom_op_name(wk_global *function);

/* Appends the schema that the annotations and `mutates_args` give, or that `schema=` spells. */
bool wk_custom_op_schema(wk_global *function, const wk_syntax *decorator, wk_text *out);

/* The overload that an expression names: aten.relu.default, "aten::relu", or a custom_op. */
const wk_op *wk_script_operator(const wk_script *script, const wk_syntax *name);
