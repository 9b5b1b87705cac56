/* For tests of the public API: short ways to write arrays, check statuses and load programs. */
#pragma once

#include <string.h>

#include <wick/wick.h>

#include "support.h"

#define FLOATS(...) ((float[]){__VA_ARGS__})
#define ARRAY(data, dtype, ...) ((wk_array){data, dtype, WK_SHAPE(__VA_ARGS__)})
#define NUMBER(value) ((wk_array){&(int64_t){value}, WK_INT64})
#define ABSENT ((wk_array){.rank = WK_NO_RANK})
#define INPUTS(...) ((wk_array[]){__VA_ARGS__}), WK_COUNT(((wk_array[]){__VA_ARGS__}))

#define assert_ok(call)                                                                            \
  do {                                                                                             \
    if ((call) != WK_OK) fail_msg("%s", wk_error_message());                                       \
  } while (0)
#define assert_refused(call, status, words)                                                        \
  do {                                                                                             \
    assert_int_equal(call, status);                                                                \
    if (!strstr(wk_error_message(), words)) fail_msg("%s", wk_error_message());                    \
  } while (0)

/* The model of tests/fixtures/make_listener.py: a convolution, attention, a stateful LSTM. */
#define LISTENER WK_FIXTURES "/listener.pt2"
enum { LISTENER_INPUTS = 16 * 16, LISTENER_SCORES = 8 * 4 };
wk_status wk_test_listen(wk_runner *runner, float *block, float *scores);

/* Runs `work` in a child process, and gives its status from waitpid: 0 if it returned true. An
 * alarm ends a child that hangs. cmocka's assertions are not for the child. */
int wk_test_in_child(bool (*work)(void *context), void *context);

wk_program *wk_test_load_file(const char *path, const wk_load_options *options);
wk_program *wk_test_load_script(const char *source);
/* Frees the program, so that the runner is all that keeps it alive. */
wk_runner *wk_test_runner_of(wk_program *program, const wk_runner_options *options);
wk_array wk_test_output(const wk_runner *runner, int index);
