# Script mode: writes OUTPUT, a C file that lists every `const wk_primitive wk_NAME_primitives[]`
# defined under SOURCE_DIR. A new family of primitives thus needs no entry in a central list.
file(GLOB_RECURSE sources "${SOURCE_DIR}/*.c")
set(text "#include \"dispatch/operator.h\"\n")
set(rows "")
foreach(source IN LISTS sources)
  file(STRINGS "${source}" lines REGEX "^const wk_primitive wk_[a-z0-9_]+_primitives")
  string(REGEX MATCHALL "wk_[a-z0-9_]+_primitives" tables "${lines}")
  foreach(table IN LISTS tables)
    string(APPEND text "extern const wk_primitive ${table}[];\n")
    string(APPEND rows "  ${table},\n")
  endforeach()
endforeach()
file(WRITE "${OUTPUT}" "${text}const wk_primitive *const wk_primitive_tables[] = {\n${rows}  NULL};\n")
