/* Running a program's graph for a mode to watch, on fake inputs of its example sizes. No kernel
 * runs. */
#pragma once

#include "dispatch/dispatch.h"
#include "program/program.h"

/* A value for each input of the graph. NULL, with no error, if an input has no example. */
wk_list *wk_rehearsal_inputs(const wk_program *program);

/* Where the graph asks for data that only a run would give, it gets zeros, so it takes one of its
 * paths. What is wrong with the program ends the rehearsal, and is left for a run to report. */
bool wk_rehearse(const wk_program *program, const wk_list *inputs, wk_mode *mode);

/* Drops the pending error, unless it is a lack of memory or time. Returns whether none is left. */
bool wk_rehearsal_forgive(void);
