/* What this processor can do, and which instruction set Wick's kernels use. */
#pragma once

#include "base/common.h"

typedef enum wk_isa { WK_ISA_SCALAR, WK_ISA_AVX2, WK_ISA_AVX512, WK_ISA_NEON, WK_ISA_COUNT } wk_isa;

const char *wk_isa_name(wk_isa isa);
/* Whether both the processor and the operating system support it. */
bool wk_isa_available(wk_isa isa);
/* The best available, unless wk_isa_select chose another. */
wk_isa wk_isa_current(void);
/* For the whole process; no run may be in progress. */
bool wk_isa_select(const char *name);
/* Whether this processor adds VNNI to that instruction set, or NEON's dotprod. */
bool wk_isa_has_dot_products(wk_isa isa);
/* Lets tests reach the kernels that do without them; no run may be in progress. */
void wk_isa_hide_dot_products(bool hidden);

/* The cores that this process may use. */
int wk_cpu_count(void);
/* A number that is equal for processes that may use the same cores of the same host. */
uint64_t wk_cpu_place(void);

/* Tells the core that this thread is polling. */
static inline void wk_cpu_relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}
