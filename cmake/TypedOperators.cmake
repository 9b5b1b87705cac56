# Script mode: writes OUTPUT, the header <wick/ops.h>, from the schemas under SOURCE_DIR. It is a
# script, and not a program on the library's own parser, so that it runs when cross-compiling.
# ops.h.in states the rules that it follows.
cmake_minimum_required(VERSION 3.18)

# The overloads that take their operator's short name, and that of its in-place form. A row is never
# changed or removed, and none is added for an operator that has a short name already.
set(short_overloads
    add.Tensor bitwise_and.Tensor bitwise_left_shift.Tensor bitwise_or.Tensor
    bitwise_right_shift.Tensor bitwise_xor.Tensor bucketize.Tensor conv_transpose2d.input
    conv_transpose3d.input copysign.Tensor div.Tensor empty.memory_format eq.Tensor fill.Scalar
    flatten.using_ints fmod.Tensor ge.Tensor gru.input gt.Tensor index.Tensor le.Tensor
    log_softmax.int lstm.input lt.Tensor masked_fill.Scalar movedim.int mul.Tensor ne.Tensor
    pow.Tensor_Tensor remainder.Tensor scatter.src searchsorted.Tensor select.int slice.Tensor
    softmax.int split.Tensor sub.Tensor to.dtype transpose.int unbind.int unflatten.int
    where.self)
foreach(overload IN LISTS short_overloads)
  string(REPLACE "." ";" parts ${overload})
  list(GET parts 0 name)
  list(GET parts 1 short_overload_${name})
  if(NOT name STREQUAL transpose) # whose in-place form has no overload's name
    set(short_overload_${name}_ ${short_overload_${name}})
  endif()
endforeach()

# For a schema's type: its C type, and what boxes an argument or unboxes a result.
macro(c_type types c box unbox)
  foreach(type ${types})
    set(c_${type} "${c}")
    set(box_${type} "${box}(@)")
    set(unbox_${type} "${unbox}")
  endforeach()
endmacro()
c_type(Tensor "wk_tensor *" wk_box_tensor "wk_unbox_tensor(@)")
c_type("int;SymInt;Layout" "int64_t " wk_box_int "@.integer")
c_type("bool;SymBool" "bool " wk_box_bool "@.boolean")
c_type(float "double " wk_box_float "@.real")
c_type("str;Device" "const char *" wk_box_text "wk_unbox_string(@, NULL)")
c_type(ScalarType "wk_dtype " wk_box_int "(wk_dtype)@.integer")
c_type(MemoryFormat "wk_memory_format " wk_box_int "(wk_memory_format)@.integer")
set(c_other "wk_box ")
set(box_other @)
set(unbox_other @)

# Words that C, C++ or their standard headers take.
set(keywords "^(I|and|bool|class|complex|default|float|int|new|or|signed|template|unsigned)$")

# Sets implemented_NAME for each operator that has a decomposition or a primitive on tensors.
file(GLOB scripts ${SOURCE_DIR}/ops/*.py)
file(GLOB_RECURSE sources ${SOURCE_DIR}/src/*.c)
list(FILTER sources EXCLUDE REGEX /src/prims/builtins/)
foreach(file IN LISTS scripts sources)
  file(READ ${file} text)
  string(REGEX MATCHALL "(decomposition\\([ \n]*aten\\.|{\"aten::)[A-Za-z0-9_]+" found "${text}")
  foreach(match IN LISTS found)
    string(REGEX MATCH "[A-Za-z0-9_]+$" name ${match})
    set(implemented_${name} TRUE)
  endforeach()
endforeach()

# Sets taken_NAME for what the written headers call wk_NAME.
file(GLOB headers ${SOURCE_DIR}/include/wick/*.h)
foreach(file IN LISTS headers)
  file(READ ${file} text)
  string(REGEX REPLACE "/\\*([^*]|\\*+[^*/])*\\*+/" "" text "${text}")
  string(REGEX MATCHALL "wk_[A-Za-z0-9_]+" found "${text}")
  foreach(match IN LISTS found)
    set(taken_${match} TRUE)
  endforeach()
endforeach()

# Writes a function that takes the first `count` of the caller's `declarations` and `boxes`.
function(add_function c_name count)
  if(defined_${c_name})
    message(FATAL_ERROR "${operator} and ${defined_${c_name}} would both be called ${c_name}")
  endif()
  set(defined_${c_name} ${operator} PARENT_SCOPE)
  set(call "wk_operator_call_cached(&cache_, \"${operator}\", NULL, 0)")
  set(body "  static void *cache_;\n")
  if(count EQUAL 0)
    set(declarations void)
  else()
    list(SUBLIST declarations 0 ${count} declarations)
    list(SUBLIST boxes 0 ${count} boxes)
    list(JOIN declarations ", " declarations)
    list(JOIN boxes ", " boxes)
    string(APPEND body "  const wk_box args_[] = {${boxes}};\n")
    string(REPLACE "NULL, 0" "args_, ${count}" call "${call}")
  endif()
  string(REPLACE @ "${call}" call "${unbox_${result}}")
  file(APPEND ${OUTPUT}.part
       "static inline ${c_${result}}${c_name}(${declarations}) {\n${body}  return ${call};\n}\n")
endfunction()

# From "TYPE NAME=DEFAULT, ..." sets `declarations`, `boxes`, and how many of them are `required`.
macro(read_parameters)
  string(REGEX REPLACE "=(\\[[^]]*\\]|\"[^\"]*\"|[^,]*)" "=" parameters "${parameters}")
  string(REGEX REPLACE "\\([^)]*\\)|\\*, " "" parameters "${parameters}")
  string(REPLACE ", " ";" parameters "${parameters}")
  set(declarations "")
  set(boxes "")
  set(required 0)
  foreach(parameter IN LISTS parameters)
    string(REGEX MATCH "^(.*) ([A-Za-z0-9_]+)(=?)$" parameter "${parameter}")
    set(type "${CMAKE_MATCH_1}")
    set(word ${CMAKE_MATCH_2})
    set(default "${CMAKE_MATCH_3}")
    if(NOT DEFINED "c_${type}")
      set(type other)
    endif()
    string(REGEX REPLACE "${keywords}" "\\1_" word ${word})
    string(REPLACE @ ${word} box "${box_${type}}")
    list(APPEND declarations "${c_${type}}${word}")
    list(APPEND boxes "${box}")
    if(default STREQUAL "")
      list(LENGTH boxes required)
    endif()
  endforeach()
endmacro()

file(WRITE ${OUTPUT}.part "")
file(STRINGS ${SOURCE_DIR}/ops/schemas.txt lines REGEX "^aten::[^(]*\\(.*Tensor")
list(FILTER lines EXCLUDE REGEX "\\.\\.\\.|Dict\\(|^aten::_test_")
foreach(line IN LISTS lines)
  string(REGEX MATCH "^(aten::([^.(]+)\\.?([^(]*))\\((.*)\\) -> ([^\t]*)" schema "${line}")
  set(operator ${CMAKE_MATCH_1})
  set(name ${CMAKE_MATCH_2})
  set(overload "${CMAKE_MATCH_3}")
  set(parameters "${CMAKE_MATCH_4}")
  set(result "${CMAKE_MATCH_5}")

  # The dispatcher derives __iand__ from __and__, add_ from add, and view_copy from view.
  string(REGEX REPLACE "(_|_copy)$" "" functional ${name})
  if(name MATCHES "^__i(.*)")
    set(functional __${CMAKE_MATCH_1})
  endif()
  if(NOT implemented_${name} AND NOT implemented_${functional})
    continue()
  endif()

  string(REGEX REPLACE "^([A-Za-z]+)(\\([^)]*\\))?( [a-z_]+)?$" "\\1" result "${result}")
  if(NOT DEFINED "c_${result}")
    set(result other)
  endif()
  read_parameters()
  list(LENGTH boxes count)
  file(APPEND ${OUTPUT}.part "\n/* ${schema} */\n")
  if(overload STREQUAL "")
    add_function(wk_${name}_default ${count})
  else()
    add_function(wk_${name}_${overload} ${count})
  endif()
  if(overload STREQUAL "${short_overload_${name}}" AND NOT taken_wk_${name})
    add_function(wk_${name} ${required})
  endif()
endforeach()

# An unchanged header keeps its date, so that nothing is compiled again.
file(READ ${OUTPUT}.part functions)
file(REMOVE ${OUTPUT}.part)
configure_file(${CMAKE_CURRENT_LIST_DIR}/ops.h.in ${OUTPUT} @ONLY)
