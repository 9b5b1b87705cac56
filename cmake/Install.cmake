# `cmake --install`, and the .deb that CPack makes of it. The installed tree may be moved.
include(CMakePackageConfigHelpers)
set(package ${PROJECT_BINARY_DIR}/package)
set(cmake_destination ${CMAKE_INSTALL_LIBDIR}/cmake/wick)

install(TARGETS wick_shared EXPORT wick-targets)
install(TARGETS wick_static wick_opinfo wick)
install(FILES ${public_headers} ${generated_include}/wick/ops.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick)

add_custom_command(
  OUTPUT ${package}/wick.1
  COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/docs/cli.md -DOUTPUT=${package}/wick.1
          -DVERSION=${PROJECT_VERSION} -P ${scripts}/ManPage.cmake
  DEPENDS docs/cli.md ${scripts}/ManPage.cmake)
install(FILES ${package}/wick.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# All that is installed, without the tests, examples and benchmarks.
add_custom_target(wick_installable ALL DEPENDS ${package}/wick.1)
add_dependencies(wick_installable wick wick_shared wick_static wick_opinfo)

install(EXPORT wick-targets NAMESPACE wick:: DESTINATION ${cmake_destination})
list(JOIN dependencies " " dependency_names)
configure_package_config_file(${scripts}/wick-config.cmake.in ${package}/wick-config.cmake
                              INSTALL_DESTINATION ${cmake_destination})
write_basic_package_version_file(${package}/wick-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${package}/wick-config.cmake ${package}/wick-config-version.cmake
        DESTINATION ${cmake_destination})

# `pkg-config --static` cannot choose between two libraries of one name, so each has a file.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
# Further arguments are install's.
function(wick_pkg_config name requires libs)
  configure_file(${scripts}/wick.pc.in ${package}/${name}.pc @ONLY)
  install(FILES ${package}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${ARGN})
endfunction()
wick_pkg_config(wick "" "-L\${libdir} -lwick")
wick_pkg_config(wick-static "${dependency_names}" "\${libdir}/libwick.a -pthread -ldl -lm")
wick_pkg_config(wick-opinfo wick-static "\${libdir}/libwick_opinfo.a")

# A package of its own, so that the main one does not depend on MPI.
if(TARGET wick_dist)
  install(TARGETS wick_dist EXPORT wick-dist-targets LIBRARY COMPONENT dist)
  install(EXPORT wick-dist-targets NAMESPACE wick:: DESTINATION ${cmake_destination} COMPONENT dist)
  wick_pkg_config(wick-dist wick "-L\${libdir} -lwick_dist" COMPONENT dist)
endif()

if(top_level)
  set(CPACK_GENERATOR DEB)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_PACKAGE_CONTACT "Wick's maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
      "Wick runs programs that PyTorch exported, with no Python and no libtorch.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME wick)
  set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_SUGGESTS "wick-dist, libjson-c-dev, libdeflate-dev, libsleef-dev")
  set(CPACK_DEBIAN_DIST_PACKAGE_DEPENDS "wick (= ${PROJECT_VERSION}), openmpi-bin")
  set(CPACK_DEBIAN_DIST_DESCRIPTION "The transport over MPI, for `wick --shard` and process groups.")
  include(CPack)
endif()
