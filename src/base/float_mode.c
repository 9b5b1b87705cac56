#include "base/float_mode.h"

#if defined(__x86_64__)

/* MXCSR, whose low six bits are exception flags rather than controls. */
enum {
  EXCEPTION_FLAGS = 0x3f,
  FLUSH_DENORMALS = 0x8040,
  TRAPS_AND_ROUNDING = 0x7f80,
  USUAL = 0x1f80
};
wk_float_mode wk_float_mode_get(void) { return __builtin_ia32_stmxcsr() & ~EXCEPTION_FLAGS; }
void wk_float_mode_set(wk_float_mode mode) {
  __builtin_ia32_ldmxcsr((unsigned)mode | (__builtin_ia32_stmxcsr() & EXCEPTION_FLAGS));
}

#elif defined(__aarch64__)

/* FPCR. */
enum { FLUSH_DENORMALS = 1 << 24, TRAPS_AND_ROUNDING = 0xc09f00, USUAL = 0 };
wk_float_mode wk_float_mode_get(void) {
  wk_float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void wk_float_mode_set(wk_float_mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

#else

/* The mode cannot be read, so it is never taken to be the usual one. */
enum { FLUSH_DENORMALS = 0, TRAPS_AND_ROUNDING = 1, USUAL = 1 };
wk_float_mode wk_float_mode_get(void) { return 0; }
void wk_float_mode_set(wk_float_mode mode) { (void)mode; }

#endif

wk_float_mode wk_float_mode_flushing(wk_float_mode mode) { return mode | FLUSH_DENORMALS; }

void wk_float_guard_enter(wk_float_guard *guard) {
  guard->is_holding = (wk_float_mode_get() & TRAPS_AND_ROUNDING) != USUAL;
  if (!guard->is_holding) return;
  feholdexcept(&guard->host);
  fesetround(FE_TONEAREST);
}

void wk_float_guard_leave(const wk_float_guard *guard) {
  if (guard->is_holding) fesetenv(&guard->host);
}
