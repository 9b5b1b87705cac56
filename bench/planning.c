/* Measures what new input sizes cost a model of token ids [batch, length]: bench_planning
 * MODEL.pt2. */
#include <stdio.h>
#include <stdlib.h>

#include <wick/wick.h>

#include "base/system.h"

enum { LENGTHS = 101, SHAPES = 1000, MOST_TOKENS = 200 };

static int64_t ids[MOST_TOKENS];

static void check(wk_status status) {
  if (status == WK_OK) return;
  fprintf(stderr, "%s\n", wk_error_message());
  exit(1);
}

static void run(wk_runner *runner, int64_t batch, int64_t length) {
  check(wk_runner_run(runner, &(wk_array){ids, WK_INT64, 2, (int64_t[]){batch, length}}, 1));
}

/* Preparing is planning and nothing else, apart from touching the plan's memory. */
static int64_t time_planning(wk_program *program, int64_t length) {
  wk_runner *runner;
  check(wk_runner_new(program, NULL, &runner));
  int64_t start = wk_clock_ns();
  check(wk_runner_prepare(runner, &(wk_array){NULL, WK_INT64, 2, (int64_t[]){1, length}}, 1));
  int64_t elapsed = wk_clock_ns() - start;
  wk_runner_free(runner);
  return elapsed;
}

static int compare(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int main(int argc, char **argv) {
  wk_program *program;
  wk_pool *pool;
  wk_runner *runner;
  check(wk_program_load(argc == 2 ? argv[1] : "", NULL, &program));
  check(wk_pool_new(0, &pool));
  check(wk_runner_new(program, &(wk_runner_options){sizeof(wk_runner_options), pool}, &runner));
  run(runner, 1, MOST_TOKENS);

  int64_t times[LENGTHS];
  for (int i = 0; i < LENGTHS; i++) times[i] = time_planning(program, 8 + i);
  qsort(times, LENGTHS, sizeof *times, compare);

  int shapes = 0;
  int64_t early_bytes = 0;
  for (int64_t batch = 1; shapes < SHAPES; batch++) {
    for (int64_t length = 1; batch * length <= MOST_TOKENS && shapes < SHAPES; length++) {
      run(runner, batch, length);
      if (++shapes == SHAPES / 10) early_bytes = wk_resident_bytes();
    }
  }
  int64_t median = times[LENGTHS / 2];
  printf("{\"median_ms\": %.3f, \"worst_ms\": %.3f, \"shapes\": %d, \"early_bytes\": %lld, "
         "\"late_bytes\": %lld}\n",
         (double)median / 1e6, (double)times[LENGTHS - 1] / 1e6, shapes, (long long)early_bytes,
         (long long)wk_resident_bytes());
  wk_runner_free(runner);
  wk_pool_free(pool);
  wk_program_free(program);
  return 0;
}
