# The examples link the shared library, so they can reach nothing but the public API.
function(wick_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE wick_shared)
  target_compile_options(${name} PRIVATE $<TARGET_PROPERTY:wick_settings,INTERFACE_COMPILE_OPTIONS>)
  target_link_options(${name} PRIVATE $<TARGET_PROPERTY:wick_settings,INTERFACE_LINK_OPTIONS>)
endfunction()

wick_example(run_model run_model.c)
wick_example(classify_digits digits/classify.c)
wick_example(generate generate/generate.c)

if(WICK_TESTS)
  set(digits ${CMAKE_CURRENT_SOURCE_DIR}/digits)
  add_test(NAME example_run_model COMMAND run_model ${digits}/digits.pt2)
  add_test(NAME example_digits COMMAND classify_digits ${digits}/digits.pt2 ${digits}/held_out.txt)
  set_tests_properties(example_run_model PROPERTIES PASS_REGULAR_EXPRESSION "\n1: (0\\.9|1\\.0)")
  set_tests_properties(example_digits PROPERTIES PASS_REGULAR_EXPRESSION "10 of 10 digits are right")
  # A pattern to pass on makes CTest ignore the exit status.
  set_tests_properties(example_run_model example_digits PROPERTIES FAIL_REGULAR_EXPRESSION Sanitizer)
endif()
