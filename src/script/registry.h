/* Decompositions: script functions marked `@register_decomposition(aten.NAME.OVERLOAD)`.
 *
 * One is accepted only if all of its parameters and its result are annotated, and its signature
 * matches the operator's schema in count, types, names (`input` stands for `self`), and defaults
 * where both have one. `dtypes=` and `promotion=` put it under a rule of dispatch/dtype_rule.h. */
#pragma once

#include "script/script.h"

/* Decompositions by operator, apart from the dispatcher's. A counted object. */
typedef struct wk_decomposition_table wk_decomposition_table;
wk_decomposition_table *wk_decomposition_table_new(void);
/* Borrowed from the table. NULL, with no error, if it has none. */
wk_callable *wk_decomposition_table_find(const wk_decomposition_table *table, const wk_op *op);
/* Compiles and checks each decomposition of a script. A table takes only one for an operator. */
bool wk_decomposition_table_add(wk_decomposition_table *table, wk_script *script);

/* Makes the dispatcher use all of a script's decompositions, or on failure none, in place of what
 * it had. They stay in force as long as the table that is returned lives. */
wk_decomposition_table *wk_script_register(wk_script *script);

/* The decomposition that one function of a script gives for an operator. */
wk_callable *wk_script_decomposition(wk_script *script, const char *name, size_t length,
                                     const wk_op *op);
