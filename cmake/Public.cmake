# What users link: wick::wick, the shared library, and wick::static. Both give the public headers
# and nothing of Wick's own settings.
include(GNUInstallDirs)

# No file of the library includes this header, so a change to ops/ compiles none again for its sake.
set(generated_include ${PROJECT_BINARY_DIR}/include)
file(GLOB public_headers CONFIGURE_DEPENDS include/wick/*.h)
add_custom_command(
  OUTPUT ${generated}/ops.h.stamp
  BYPRODUCTS ${generated_include}/wick/ops.h
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}
          -DOUTPUT=${generated_include}/wick/ops.h -P ${scripts}/TypedOperators.cmake
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/ops.h.stamp
  DEPENDS ops/schemas.txt ${library_files} ${all_sources} ${public_headers}
          ${scripts}/TypedOperators.cmake ${scripts}/ops.h.in)
add_custom_target(wick_ops_header DEPENDS ${generated}/ops.h.stamp)
file(MAKE_DIRECTORY ${generated_include})

add_library(wick_public_static INTERFACE)
target_link_libraries(wick_public_static INTERFACE $<LINK_ONLY:wick_static>)
foreach(library wick_shared wick_public_static)
  add_dependencies(${library} wick_ops_header)
  target_include_directories(
    ${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${generated_include}>"
                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
set_target_properties(wick_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                             SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME wick)
add_library(wick::wick ALIAS wick_shared)
add_library(wick::static ALIAS wick_public_static)
