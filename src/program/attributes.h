/* The attributes that a TorchScript method changes, which a runner carries from run to run.
 *
 * They may change their sizes, their nesting and whether they are None, so they are no part of the
 * program's own arguments. They follow those, as a tree with None for each leaf and then the
 * leaves, and their new values follow the results. A plan is thus found by their sizes and numbers,
 * and a module in a steady state has one plan. */
#pragma once

#include "program/runner.h"

/* `function` with that convention; the function itself unless the program is TorchScript. */
wk_callable *wk_attributes_wrap(const wk_program *program, wk_callable *function);

/* Gives the runner the attributes that were loaded, if it has none. */
bool wk_attributes_start(wk_runner *runner);
/* Keeps the attributes that end a run's results, and returns the results without them. It allocates
 * only if their nesting or sizes have changed. */
const wk_list *wk_attributes_take(wk_runner *runner, const wk_list *results);
void wk_attributes_forget(wk_runner *runner);

/* For one that has a port. The value is borrowed. */
const wk_box *wk_attribute_value(const wk_runner *runner, int index);
bool wk_attribute_assign(wk_runner *runner, int index, const wk_array *value);

/* The last run's result, with these leaves in place of its own. */
wk_box wk_runner_nest(const wk_runner *runner, const wk_box *leaves, int count);
