/* Every .c file of this folder is compiled once per instruction set, and exports only a const
 * table:
 *
 *   gemm.h:  WK_DECLARE_ISA_TABLE(wk_gemm_table, wk_gemm)
 *   gemm.c:  const wk_gemm_table WK_ISA(wk_gemm) = {...};
 *   caller:  wk_gemm_kernels()->multiply(...)
 *
 * The build defines WK_ISA_SUFFIX, and one of WK_BUILD_SCALAR, _AVX2, _AVX512 and _NEON. */
#pragma once

#include "base/cpu.h"

#define WK_ISA_PASTE(name, suffix) name##_##suffix
#define WK_ISA_EXPAND(name, suffix) WK_ISA_PASTE(name, suffix)
#define WK_ISA(name) WK_ISA_EXPAND(name, WK_ISA_SUFFIX)

#if defined(__x86_64__)
#define WK_DECLARE_ISA_TABLE(type, name)                                                           \
  extern const type name##_scalar, name##_avx2, name##_avx512;                                     \
  static inline const type *name##_kernels(void) {                                                 \
    wk_isa isa = wk_isa_current();                                                                 \
    return isa == WK_ISA_AVX2     ? &name##_avx2                                                   \
           : isa == WK_ISA_AVX512 ? &name##_avx512                                                 \
                                  : &name##_scalar;                                                \
  }
#elif defined(__aarch64__)
#define WK_DECLARE_ISA_TABLE(type, name)                                                           \
  extern const type name##_scalar, name##_neon;                                                    \
  static inline const type *name##_kernels(void) {                                                 \
    return wk_isa_current() == WK_ISA_NEON ? &name##_neon : &name##_scalar;                        \
  }
#else
#define WK_DECLARE_ISA_TABLE(type, name)                                                           \
  extern const type name##_scalar;                                                                 \
  static inline const type *name##_kernels(void) { return &name##_scalar; }
#endif
