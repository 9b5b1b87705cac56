# The target wick_python makes an importable package in the build folder, where Python's headers are
# found. Under pip, it is also installed, with the shared libraries that it needs.
if(NOT SKBUILD AND (CMAKE_CROSSCOMPILING OR WICK_SANITIZE))
  return()
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  add_custom_target(
    wick_python
    COMMAND ${CMAKE_COMMAND} -E echo "The Python package needs the headers of Python 3.11 or later."
    COMMAND ${CMAKE_COMMAND} -E false
    VERBATIM)
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/wick)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(wick_python MODULE ${native_sources})
target_link_libraries(wick_python PRIVATE wick_static Python::Module)
target_compile_definitions(wick_python PRIVATE Py_LIMITED_API=0x030B0000)
# Python loads it privately, and it calls its own copy of the library even if the process has a
# libwick.so. Its exports become global only when a plug-in needs them.
wick_host_plugins(wick_python)
target_link_options(wick_python PRIVATE LINKER:-Bsymbolic)
set_target_properties(wick_python PROPERTIES PREFIX "" OUTPUT_NAME _wick SUFFIX .abi3.so
                                             LIBRARY_OUTPUT_DIRECTORY ${package})
add_dependencies(wick_python wick)

if(SKBUILD)
  include(Wheel.cmake)
  return()
endif()

# Links, so that an edit takes effect without a build.
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/wick wick/*.*)
file(MAKE_DIRECTORY ${package})
foreach(file IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/wick/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/wick ${package}/wick SYMBOLIC)

# What torch.compile finds the backend by.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/wick_runtime.dist-info)
file(WRITE ${metadata}/METADATA "Name: wick-runtime\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nwick = wick._compile:backend\n")
