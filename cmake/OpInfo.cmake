# libwick_opinfo. It is static, and links with the static libwick: its checks reach the planner, the
# fake mode and the choice of instruction set, none of which the shared library exports.
file(GLOB_RECURSE opinfo_sources CONFIGURE_DEPENDS src/opinfo/*.c)
file(GLOB reference_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ops/references/*.py)
foreach(file IN LISTS reference_files)
  get_filename_component(module ${file} NAME_WE)
  wick_embed(opinfo_sources ${file} wk_references_${module})
endforeach()

add_library(wick_opinfo STATIC ${opinfo_sources})
target_link_libraries(wick_opinfo PUBLIC wick_static)

add_library(wick_public_opinfo INTERFACE)
target_link_libraries(wick_public_opinfo INTERFACE $<LINK_ONLY:wick_opinfo> wick::static)
add_library(wick::opinfo ALIAS wick_public_opinfo)
