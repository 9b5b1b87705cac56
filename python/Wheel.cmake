# What a wheel holds besides the Python files: the module, the program, and each shared library that
# they need beyond the C library's, with its licence.
set_target_properties(wick_python wick PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS wick_python wick DESTINATION wick COMPONENT wheel)

foreach(library IN LISTS WICK_DEPENDENCIES_LINK_LIBRARIES)
  if(NOT library MATCHES "/lib(json-c|deflate|sleef)\\.(so|a)$")
    continue()
  endif()
  set(name ${CMAKE_MATCH_1})
  if(CMAKE_MATCH_2 STREQUAL "so")
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers)
    string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
    get_filename_component(file ${library} REALPATH)
    install(FILES ${file} DESTINATION wick/lib RENAME ${CMAKE_MATCH_1} COMPONENT wheel)
  endif()

  # Where Debian, and Fedora or Arch, keep it.
  file(GLOB licences /usr/share/doc/lib${name}-dev/copyright /usr/share/licenses/*${name}/*)
  if(NOT licences)
    message(WARNING "The licence of ${library} was not found. Add it before passing the wheel on.")
  endif()
  install(FILES ${licences} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${name} COMPONENT wheel)
endforeach()
