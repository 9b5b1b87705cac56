cmake_minimum_required(VERSION 3.18)
project(
  wick
  VERSION 0.1.0
  DESCRIPTION "PyTorch's operator core in C"
  LANGUAGES C)

# Within another project, Wick gives its libraries and sets nothing outside its own folder.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)

option(WICK_INSTALL "Install the libraries, headers and program" ${top_level})
option(WICK_TESTS "Build the unit tests, which need cmocka" OFF)
option(WICK_FUZZ "Build the libFuzzer targets, which need Clang" OFF)
option(WICK_WERROR "Treat warnings as errors" OFF)
set(WICK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  if(top_level)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  else()
    add_compile_options(-O2)
  endif()
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
# Kernels ask for -O3 themselves. Elsewhere it would only add size.
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

set(dependencies json-c libdeflate sleef)
find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(WICK_DEPENDENCIES IMPORTED_TARGET ${dependencies})
endif()
if(NOT WICK_DEPENDENCIES_FOUND)
  message(FATAL_ERROR "Wick needs pkg-config, and the headers of json-c, libdeflate and SLEEF. "
                      "On Debian or Ubuntu, `tools/system_packages.sh build` installs them.")
endif()

# What the library and everything that uses its internal headers compile with.
add_library(wick_settings INTERFACE)
target_include_directories(wick_settings INTERFACE include src)
target_compile_definitions(wick_settings INTERFACE _GNU_SOURCE WK_VERSION="${PROJECT_VERSION}")
target_compile_options(
  wick_settings
  INTERFACE -Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
            -Wno-missing-field-initializers -fno-math-errno -ffp-contract=off
            $<$<BOOL:${WICK_WERROR}>:-Werror>)
target_link_libraries(wick_settings INTERFACE PkgConfig::WICK_DEPENDENCIES Threads::Threads m ${CMAKE_DL_LIBS})
if(WICK_SANITIZE)
  target_compile_options(wick_settings INTERFACE -fsanitize=${WICK_SANITIZE}
                                                 -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(wick_settings INTERFACE -fsanitize=${WICK_SANITIZE})
endif()

include(cmake/Kernels.cmake)
include(cmake/Generated.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "^${PROJECT_SOURCE_DIR}/src/(kernels|opinfo|dist/mpi)/")
add_library(wick_objects OBJECT ${library_sources} ${generated_sources})
target_link_libraries(wick_objects PRIVATE wick_settings)

add_library(wick_static STATIC $<TARGET_OBJECTS:wick_objects> ${kernel_objects})
target_link_libraries(wick_static PUBLIC wick_settings)
add_library(wick_shared SHARED $<TARGET_OBJECTS:wick_objects> ${kernel_objects})
target_link_libraries(wick_shared PRIVATE wick_settings)
# The operator table and the compiled decompositions last as long as the process, so a host that
# unloads a plug-in and loads it again would lose them each time.
target_link_options(wick_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(wick_static wick_shared PROPERTIES OUTPUT_NAME wick)
include(cmake/Public.cmake)
include(cmake/Plugins.cmake)

include(cmake/OpInfo.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(wick ${cli_sources})
target_link_libraries(wick PRIVATE wick_opinfo)
wick_host_plugins(wick)
include(cmake/Dist.cmake)

if(WICK_INSTALL)
  include(cmake/Install.cmake)
elseif(NOT top_level)
  set_target_properties(wick wick_shared wick_static wick_opinfo PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(WICK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WICK_TESTS OR WICK_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
if(top_level)
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(python)
endif()
