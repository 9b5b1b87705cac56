# The C files that the build writes, listed in `generated_sources`.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(scripts ${CMAKE_CURRENT_LIST_DIR})

# Adds to the list `sources` a C file that defines `symbol` as the bytes of a file of ops/.
macro(wick_embed sources file symbol)
  add_custom_command(
    OUTPUT ${generated}/${symbol}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${file} -DSYMBOL=${symbol}
            -DOUTPUT=${generated}/${symbol}.c -P ${scripts}/Embed.cmake
    DEPENDS ${file} ${scripts}/Embed.cmake)
  list(APPEND ${sources} ${generated}/${symbol}.c)
endmacro()

wick_embed(generated_sources ops/schemas.txt wk_schema_table)

# The decompositions, and the table of them that src/script/library.h declares.
file(GLOB library_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ops/*.py)
list(REMOVE_ITEM library_files ops/__init__.py ops/registry.py)
foreach(file IN LISTS library_files)
  get_filename_component(module ${file} NAME_WE)
  wick_embed(generated_sources ${file} wk_ops_${module})
  string(APPEND library_externs "extern const unsigned char wk_ops_${module}[];\n")
  string(APPEND library_rows "  {\"${module}\", \"${file}\", wk_ops_${module}},\n")
endforeach()
configure_file(${scripts}/library_files.c.in ${generated}/library_files.c @ONLY)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/*.c)
add_custom_command(
  OUTPUT ${generated}/primitive_tables.c
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}/src
          -DOUTPUT=${generated}/primitive_tables.c -P ${scripts}/PrimitiveTables.cmake
  DEPENDS ${all_sources} ${scripts}/PrimitiveTables.cmake)

list(APPEND generated_sources ${generated}/library_files.c ${generated}/primitive_tables.c)
