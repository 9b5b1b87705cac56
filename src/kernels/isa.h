/* Every .c file of this folder is compiled once per instruction set, and exports only a const
 * table:
 *
 *   gemm.h:  WK_DECLARE_ISA_TABLE(wk_gemm_table, wk_gemm)
 *   gemm.c:  const wk_gemm_table WK_ISA(wk_gemm) = {...};
 *   caller:  wk_gemm_kernels()->multiply(...)
 *
 * The build defines WK_ISA_SUFFIX, and one of WK_BUILD_SCALAR, _AVX2, _AVX512 and _NEON. A file
 * whose name begins with `integer` is compiled once more for each, with WK_BUILD_DOT and the
 * dot-product instructions, and declares its table with WK_DECLARE_DOT_TABLE. */
#pragma once

#include "base/cpu.h"

#define WK_ISA_PASTE(name, suffix) name##_##suffix
#define WK_ISA_EXPAND(name, suffix) WK_ISA_PASTE(name, suffix)
#define WK_ISA(name) WK_ISA_EXPAND(name, WK_ISA_SUFFIX)

#if defined(__x86_64__)
#define WK_VECTOR_TABLES(name, dot) name##_avx2##dot, name##_avx512##dot
#define WK_CHOOSE_TABLE(isa, name, dot)                                                            \
  ((isa) == WK_ISA_AVX2     ? &name##_avx2##dot                                                    \
   : (isa) == WK_ISA_AVX512 ? &name##_avx512##dot                                                  \
                            : &name##_scalar)
#elif defined(__aarch64__)
#define WK_VECTOR_TABLES(name, dot) name##_neon##dot
#define WK_CHOOSE_TABLE(isa, name, dot) ((isa) == WK_ISA_NEON ? &name##_neon##dot : &name##_scalar)
#else
#define WK_VECTOR_TABLES(name, dot) name##_scalar
#define WK_CHOOSE_TABLE(isa, name, dot) ((void)(isa), &name##_scalar)
#endif

#define WK_DECLARE_ISA_TABLE(type, name)                                                           \
  extern const type name##_scalar, WK_VECTOR_TABLES(name, );                                       \
  static inline const type *name##_kernels(void) {                                                 \
    wk_isa isa = wk_isa_current();                                                                 \
    return WK_CHOOSE_TABLE(isa, name, );                                                           \
  }

#define WK_DECLARE_DOT_TABLE(type, name)                                                           \
  extern const type name##_scalar, WK_VECTOR_TABLES(name, ), WK_VECTOR_TABLES(name, _dot);         \
  static inline const type *name##_kernels(void) {                                                 \
    wk_isa isa = wk_isa_current();                                                                 \
    return wk_isa_has_dot_products(isa) ? WK_CHOOSE_TABLE(isa, name, _dot)                         \
                                        : WK_CHOOSE_TABLE(isa, name, );                            \
  }
