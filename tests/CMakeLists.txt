# Each unit/test_NAME.c is a cmocka program. The other files of unit/ are shared by all of them.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB test_sources CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB support_sources CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM support_sources ${test_sources})

add_library(wick_test_support STATIC ${support_sources})
target_link_libraries(wick_test_support PUBLIC wick_static PkgConfig::CMOCKA)
# cmocka hands every test a `state` that few need.
target_compile_options(wick_test_support PUBLIC -Wno-unused-parameter)
target_compile_definitions(wick_test_support
                           PUBLIC WK_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
if(WICK_SANITIZE)
  target_compile_definitions(wick_test_support PUBLIC WK_SANITIZED)
endif()

# The tests that try each instruction set are labelled `kernels`, and this target builds them.
add_custom_target(kernel_tests)

foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wick_test_support)
  if(name MATCHES "^test_opinfo")
    target_link_libraries(${name} PRIVATE wick_opinfo)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  file(STRINGS ${source} tries_each_isa REGEX "wk_test_each_(integer_)?isa" LIMIT_COUNT 1)
  if(tries_each_isa)
    set_tests_properties(${name} PROPERTIES LABELS kernels)
    add_dependencies(kernel_tests ${name})
  endif()
endforeach()

# These start threads, and so are worth running under ThreadSanitizer.
set(thread_tests test_threads test_stopping test_program test_base)
set_tests_properties(${thread_tests} PROPERTIES LABELS threads)
add_custom_target(thread_tests)
add_dependencies(thread_tests ${thread_tests})

# These two use the generated <wick/ops.h>.
target_link_libraries(test_tensor_api PRIVATE wick::static)
add_dependencies(test_typed_operators wick_ops_header)
target_compile_definitions(test_typed_operators
                           PRIVATE WK_OPS_HEADER="${generated_include}/wick/ops.h")

if(TARGET wick_dist)
  add_subdirectory(dist)
endif()

add_test(NAME opcheck COMMAND wick opcheck --threads 1)
