# The benchmark's measuring programs. They are built only when asked for.
foreach(name limits planning scaling)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${name}.c)
  target_link_libraries(bench_${name} PRIVATE wick_static)
  set_target_properties(bench_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
if(NOT CMAKE_CROSSCOMPILING)
  target_compile_options(bench_limits PRIVATE -march=native -ffp-contract=fast)
endif()
