# Each test_NAME.c is a cmocka program that runs under mpirun, on 1 to 4 ranks.
file(GLOB rank_tests CONFIGURE_DEPENDS test_*.c)
file(GLOB rank_support CONFIGURE_DEPENDS *.c)
list(FILTER rank_support EXCLUDE REGEX "/(test|huge)_[^/]*$")
add_library(wick_rank_support STATIC ${rank_support})
target_link_libraries(wick_rank_support PUBLIC wick_test_support wick_dist MPI::MPI_C)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
foreach(source IN LISTS rank_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wick_rank_support)
  if(name STREQUAL test_sharded_operators)
    target_link_libraries(${name} PRIVATE wick_opinfo)
  endif()
  foreach(ranks RANGE 1 4)
    add_test(NAME ${name}_on_${ranks} COMMAND ${PROJECT_SOURCE_DIR}/tools/local_mpi.sh mpirun
                                              --bind-to none -n ${ranks} $<TARGET_FILE:${name}>)
    # Open MPI does not free all its memory, so these tests count Wick's blocks themselves.
    set_tests_properties(${name}_on_${ranks} PROPERTIES TIMEOUT 120 ENVIRONMENT
                                                        ASAN_OPTIONS=detect_leaks=0)
  endforeach()
endforeach()

add_executable(huge_collectives huge_collectives.c)
target_link_libraries(huge_collectives PRIVATE wick_rank_support)
