/* libFuzzer's entry points, with two options that libFuzzer ignores: `--target=NAME`, and
 * `--seconds=N` to stop. Time is the processor's, so that a busy machine changes no outcome. */
#include <sanitizer/lsan_interface.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

#include "formats/bytes.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

enum { SECONDS_PER_INPUT = 10 };

static const wk_fuzz_target *target;
static double seconds;

static const char *find_option(int count, char **arguments, const char *prefix) {
  for (int i = 1; i < count; i++)
    if (wk_after_prefix(arguments[i], prefix)) return arguments[i] + strlen(prefix);
  return "";
}

static void report_hang(int signal) {
  (void)signal;
  wk_fuzz_abort("an input ends in time"); /* NOLINT(bugprone-signal-handler): the process ends */
}

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
  signal(SIGVTALRM, report_hang);
  seconds = strtod(find_option(*argc, *argv, "--seconds="), NULL);
  for (target = wk_fuzz_targets; target->name; target++)
    if (strcmp(target->name, find_option(*argc, *argv, "--target=")) == 0) return 0;
  fputs("Give --target=NAME, with one of:\n", stderr);
  for (target = wk_fuzz_targets; target->name; target++) fprintf(stderr, "  %s\n", target->name);
  exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = SECONDS_PER_INPUT}, NULL);
  wk_fuzz_run(target, data, size);
  if (seconds > 0 && (double)clock() > seconds * CLOCKS_PER_SEC) {
    seconds = 0;
    __lsan_do_leak_check(); /* for what json-c and libdeflate allocate */
    raise(SIGUSR1);         /* which asks libFuzzer to finish */
  }
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  wk_scope scope = wk_scope_begin();
  wk_blob *input = target->mutate ? wk_blob_copy(data, size) : NULL;
  wk_blob *changed = input ? target->mutate(input, &(wk_fuzz_dice){seed, LLVMFuzzerMutate}) : NULL;
  if (changed && changed->size <= capacity)
    memcpy(data, changed->data, size = changed->size);
  else
    size = LLVMFuzzerMutate(data, size, capacity);
  wk_error_take(NULL);
  wk_scope_end(scope, NULL);
  return size;
}
