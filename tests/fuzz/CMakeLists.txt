# The targets are plain functions. With WICK_FUZZ, libFuzzer drives them. With WICK_TESTS, a test
# gives them the inputs in findings/, under any compiler.
file(GLOB target_sources CONFIGURE_DEPENDS *.c)
list(FILTER target_sources EXCLUDE REGEX "/(main|test_findings)\\.c$")
add_library(wick_fuzz_targets STATIC ${target_sources})
target_link_libraries(wick_fuzz_targets PUBLIC wick_static)

if(WICK_FUZZ)
  # Kernels are left without feedback, which would slow their loops and tell little.
  target_compile_options(wick_objects PRIVATE -fsanitize=fuzzer-no-link)
  # Clang counts adding 0 to a null pointer, as the end of an empty vector does, as an overflow.
  # The macro is how GCC announces AddressSanitizer.
  target_compile_options(wick_settings INTERFACE -fno-sanitize=pointer-overflow)
  target_compile_definitions(wick_settings INTERFACE __SANITIZE_ADDRESS__)
  # Clang takes minutes to optimise one unrolled and sanitized kernel.
  foreach(isa IN LISTS isas)
    target_compile_options(wick_kernels_${isa} PRIVATE -O0)
  endforeach()
  add_executable(wick_fuzz main.c)
  target_link_libraries(wick_fuzz PRIVATE wick_fuzz_targets -fsanitize=fuzzer)
endif()

if(WICK_TESTS)
  add_executable(test_findings test_findings.c)
  target_link_libraries(test_findings PRIVATE wick_fuzz_targets wick_test_support)
  target_include_directories(test_findings PRIVATE ../unit)
  target_compile_definitions(test_findings PRIVATE WK_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
  add_test(NAME test_findings COMMAND test_findings)
  set_tests_properties(test_findings PROPERTIES TIMEOUT 300)
endif()
