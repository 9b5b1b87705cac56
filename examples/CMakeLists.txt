# The examples build within Wick's tree, or alone against an installed Wick:
#   cmake -S examples -B build-examples && cmake --build build-examples
cmake_minimum_required(VERSION 3.18)
if(NOT TARGET wick::wick)
  project(wick_examples C)
  find_package(wick REQUIRED)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
    add_executable(heat_flux fortran/wick.f90 fortran/heat_flux.f90)
    target_link_libraries(heat_flux PRIVATE wick::wick)
  endif()
endif()

# They link the shared library, so they can reach nothing but the public API.
function(wick_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wick::wick ${ARGN})
  if(TARGET wick_settings)
    target_compile_options(${name} PRIVATE $<TARGET_PROPERTY:wick_settings,INTERFACE_COMPILE_OPTIONS>)
    target_link_options(${name} PRIVATE $<TARGET_PROPERTY:wick_settings,INTERFACE_LINK_OPTIONS>)
  endif()
endfunction()

wick_example(run_model run_model.c)
wick_example(classify_digits digits/classify.c)
wick_example(learn_digits digits/learn.c)
wick_example(dynamics dynamics/dynamics.c m)
wick_example(generate generate/generate.c)
wick_example(process_audio audio/process.c)
wick_example(find_nan find_nan.c)

if(TARGET wick::dist)
  find_package(MPI QUIET COMPONENTS C)
  if(MPI_C_FOUND)
    wick_example(train_on_ranks mpi/train.c wick::dist MPI::MPI_C)
  endif()
endif()

# A plug-in takes Wick's headers alone: its host has the functions.
add_library(example_plugin MODULE plugin/plugin.c plugin/nms.c plugin/queue.c plugin/opinfos.c)
target_include_directories(example_plugin
                           PRIVATE $<TARGET_PROPERTY:wick::wick,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(example_plugin PROPERTIES PREFIX "" OUTPUT_NAME plugin)
if(TARGET wick_settings)
  target_compile_options(example_plugin
                         PRIVATE $<TARGET_PROPERTY:wick_settings,INTERFACE_COMPILE_OPTIONS>)
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(STB QUIET IMPORTED_TARGET stb)
endif()
if(STB_FOUND)
  wick_example(classify_image image/classify.c PkgConfig::STB)
endif()

if(WICK_TESTS)
  set(digits ${CMAKE_CURRENT_SOURCE_DIR}/digits)
  add_test(NAME example_run_model COMMAND run_model ${digits}/digits.pt2)
  add_test(NAME example_digits COMMAND classify_digits ${digits}/digits.pt2 ${digits}/held_out.txt)
  set_tests_properties(example_run_model PROPERTIES PASS_REGULAR_EXPRESSION "\n1: (0\\.9|1\\.0)")
  set_tests_properties(example_digits PROPERTIES PASS_REGULAR_EXPRESSION "10 of 10 digits are right")
  add_test(NAME example_find_nan COMMAND find_nan)
  add_test(NAME example_plugin COMMAND wick run ${CMAKE_CURRENT_SOURCE_DIR}/plugin/delay.py steps=6
                                       --library $<TARGET_FILE:example_plugin>)
  add_test(NAME example_plugin_opinfos COMMAND wick opcheck nms Queue
                                               --library $<TARGET_FILE:example_plugin>)
  set_tests_properties(example_find_nan PROPERTIES PASS_REGULAR_EXPRESSION "aten::sqrt gave the first")
  set_tests_properties(example_plugin PROPERTIES PASS_REGULAR_EXPRESSION "[^0-9]10[^0-9]")
  # A pattern to pass on makes CTest ignore the exit status.
  set_tests_properties(example_run_model example_digits example_find_nan example_plugin
                       PROPERTIES FAIL_REGULAR_EXPRESSION Sanitizer)
endif()
