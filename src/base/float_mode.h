/* The thread's floating-point controls: traps, rounding and the treatment of denormals. */
#pragma once

#include <fenv.h>

#include "base/common.h"

typedef uint64_t wk_float_mode;
wk_float_mode wk_float_mode_get(void);
void wk_float_mode_set(wk_float_mode mode);
/* `mode` with denormal operands and results taken as zero. */
wk_float_mode wk_float_mode_flushing(wk_float_mode mode);

/* A host may trap on exceptions, as Fortran programs often do, or round in one direction. But Wick
 * makes infinities and NaN on purpose, in masks and in unused lanes, and its formulas assume
 * rounding to nearest. So each public call that computes puts the host's settings aside. */
typedef struct wk_float_guard {
  bool is_holding;
  fenv_t host;
} wk_float_guard;

/* With the usual settings these only read a register. */
void wk_float_guard_enter(wk_float_guard *guard);
void wk_float_guard_leave(const wk_float_guard *guard);
