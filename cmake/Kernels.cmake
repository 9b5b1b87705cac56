# Compiles src/kernels once per instruction set, into `kernel_objects`. No other file gets these
# flags, so the library runs on any processor of its architecture.
set(isas scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon)
endif()
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
# GCC's early scheduling hoists so many loads that a full register tile spills.
set(neon_flags $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.c)
set(kernel_objects "")
foreach(isa IN LISTS isas)
  string(TOUPPER ${isa} upper_isa)
  add_library(wick_kernels_${isa} OBJECT ${kernel_sources})
  target_link_libraries(wick_kernels_${isa} PRIVATE wick_settings)
  target_compile_definitions(wick_kernels_${isa} PRIVATE WK_ISA_SUFFIX=${isa} WK_BUILD_${upper_isa})
  target_compile_options(wick_kernels_${isa} PRIVATE ${${isa}_flags}
                                                     $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O3>)
  list(APPEND kernel_objects $<TARGET_OBJECTS:wick_kernels_${isa}>)
endforeach()
