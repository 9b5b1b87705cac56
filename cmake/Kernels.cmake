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
# What the integer kernels are compiled with a second time.
set(avx2_dot_flags -mavxvnni)
set(avx512_dot_flags -mavx512vnni)
set(neon_dot_flags -march=armv8.2-a+dotprod)

function(wick_add_kernels variant isa)
  string(TOUPPER ${isa} upper_isa)
  set(target wick_kernels_${variant})
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE wick_settings)
  target_compile_definitions(${target} PRIVATE WK_ISA_SUFFIX=${variant} WK_BUILD_${upper_isa})
  target_compile_options(${target} PRIVATE ${${isa}_flags}
                                           $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O3>)
  set(kernel_objects ${kernel_objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/kernels/*.c)
file(GLOB integer_sources CONFIGURE_DEPENDS src/kernels/integer*.c)
set(kernel_objects "")
foreach(isa IN LISTS isas)
  wick_add_kernels(${isa} ${isa} ${kernel_sources})
  if(DEFINED ${isa}_dot_flags)
    wick_add_kernels(${isa}_dot ${isa} ${integer_sources})
    target_compile_definitions(wick_kernels_${isa}_dot PRIVATE WK_BUILD_DOT)
    target_compile_options(wick_kernels_${isa}_dot PRIVATE ${${isa}_dot_flags})
  endif()
endforeach()
