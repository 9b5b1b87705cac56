#include "programs.h"

wk_status wk_test_listen(wk_runner *runner, float *block, float *scores) {
  return wk_runner_run_into(runner, INPUTS(ARRAY(block, WK_FLOAT32, 1, 1, 16, 16)),
                            INPUTS(ARRAY(scores, WK_FLOAT32, 1, 8, 4)));
}

wk_program *wk_test_load_file(const char *path, const wk_load_options *options) {
  wk_program *program;
  assert_ok(wk_program_load(path, options, &program));
  return program;
}

wk_program *wk_test_load_script(const char *source) {
  wk_program *program;
  assert_ok(wk_program_load_memory(source, strlen(source), NULL, &program));
  return program;
}

wk_runner *wk_test_runner_of(wk_program *program, const wk_runner_options *options) {
  wk_runner *runner;
  assert_ok(wk_runner_new(program, options, &runner));
  wk_program_free(program);
  return runner;
}

wk_array wk_test_output(const wk_runner *runner, int index) {
  wk_array array;
  assert_ok(wk_runner_output(runner, index, &array));
  return array;
}
