# The C files that the build writes, listed in `generated_sources`.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(scripts ${CMAKE_CURRENT_LIST_DIR})

add_custom_command(
  OUTPUT ${generated}/schemas.c
  COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/ops/schemas.txt -DSYMBOL=wk_schema_table
          -DOUTPUT=${generated}/schemas.c -P ${scripts}/Embed.cmake
  DEPENDS ops/schemas.txt ${scripts}/Embed.cmake)

file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS src/*.c)
add_custom_command(
  OUTPUT ${generated}/primitive_tables.c
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR}/src
          -DOUTPUT=${generated}/primitive_tables.c -P ${scripts}/PrimitiveTables.cmake
  DEPENDS ${all_sources} ${scripts}/PrimitiveTables.cmake)

set(generated_sources ${generated}/schemas.c ${generated}/primitive_tables.c)
