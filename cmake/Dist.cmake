# libwick_dist, where MPI is found. It is only the transport (src/dist/transport.h): groups and
# sharded tensors are in libwick, so neither library links the other.
file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(
  SOURCE cli/ranks.c
  PROPERTY COMPILE_DEFINITIONS WK_LIBRARIES_FROM_PROGRAM="${lib_from_bin}"
           WK_DIST_LIBRARY="libwick_dist.so.${PROJECT_VERSION_MAJOR}")

option(WICK_MPI "Build libwick_dist if MPI is found" ON)
if(WICK_MPI AND NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(NOT WICK_MPI OR NOT MPI_C_FOUND)
  return()
endif()

add_library(wick_dist SHARED src/dist/mpi/transport.c)
target_link_libraries(wick_dist PRIVATE wick_settings MPI::MPI_C)
target_link_options(wick_dist PRIVATE LINKER:--as-needed)
set_target_properties(wick_dist PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME dist)
add_library(wick::dist ALIAS wick_dist)
add_dependencies(wick wick_dist)
if(NOT top_level AND NOT WICK_INSTALL)
  set_target_properties(wick_dist PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
