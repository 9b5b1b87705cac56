/* Measures the CPU time of loading a program and of its first run, which plans it: bench_scaling
 * PROGRAM [grad|train]. Every input is float32[4, 4]. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <wick/grad.h>

static void check(wk_status status) {
  if (status == WK_OK) return;
  fprintf(stderr, "%s\n", wk_error_message());
  exit(1);
}

static double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static wk_program *load(const char *path, const char *purpose) {
  wk_program *program, *derived;
  check(wk_program_load(path, NULL, &program));
  if (!*purpose) return program;
  check(strcmp(purpose, "train") == 0 ? wk_program_training(program, NULL, &derived)
                                      : wk_program_gradient(program, NULL, &derived));
  wk_program_free(program);
  return derived;
}

int main(int argc, char **argv) {
  static const int64_t sizes[] = {4, 4};
  static float values[4 * 4];
  double start = cpu_ms();
  wk_program *program = load(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
  wk_runner *runner;
  check(wk_runner_new(program, NULL, &runner));
  double loaded = cpu_ms();

  int count = wk_program_count(program, WK_ROLE_INPUT);
  wk_array *inputs = malloc((size_t)count * sizeof *inputs);
  for (int i = 0; inputs && i < count; i++) inputs[i] = (wk_array){values, WK_FLOAT32, 2, sizes};
  check(wk_runner_run(runner, inputs, count));
  printf("{\"load_ms\": %.3f, \"plan_ms\": %.3f}\n", loaded - start, cpu_ms() - loaded);
  free(inputs);
  wk_runner_free(runner);
  wk_program_free(program);
  return 0;
}
