#include "programs.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

int wk_test_in_child(bool (*work)(void *context), void *context) {
  enum { PATIENCE_SECONDS = 60 };
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    /* cmocka's handlers would go on to the next test. */
    const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGALRM};
    for (int i = 0; i < WK_COUNT(faults); i++) signal(faults[i], SIG_DFL);
    alarm(PATIENCE_SECONDS);
    _exit(work(context) ? 0 : 1);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  return status;
}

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
