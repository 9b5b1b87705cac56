/* Measures this processor's FMA peak and memory bandwidth: bench_limits THREADS. Unlike the library
 * it is compiled for the machine that runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/pool.h"
#include "base/system.h"

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, CHAINS = 24 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32, CHAINS = 12 };
#else
enum { VECTOR_BYTES = 16, CHAINS = 24 };
#endif
enum { ITERATIONS = 1 << 22, BYTES_PER_THREAD = 512 << 20, STREAMS = 4, TRIALS = 15 };

typedef float vector __attribute__((vector_size(VECTOR_BYTES)));

static volatile float factor = 0.5f, sink;

/* Enough independent chains to hide the latency of every FMA unit. */
static void multiply(void *job, int64_t task, int thread) {
  (void)job, (void)task, (void)thread;
  vector sums[CHAINS], scale = (vector){0} + factor;
  for (int c = 0; c < CHAINS; c++) sums[c] = scale * factor + (float)c;
  for (int i = 0; i < ITERATIONS; i++) {
#pragma GCC unroll 24
    for (int c = 0; c < CHAINS; c++) sums[c] = sums[c] * scale + scale;
  }
  for (int c = 1; c < CHAINS; c++) sums[0] += sums[c];
  for (size_t lane = 0; lane < VECTOR_BYTES / sizeof(float); lane++) sink = sums[0][lane];
}

/* Several streams at once keep more lines in flight than one does. */
static void read_memory(void *job, int64_t task, int thread) {
  (void)thread;
  const vector *data = (const vector *)((char *)job + task * BYTES_PER_THREAD);
  size_t length = BYTES_PER_THREAD / VECTOR_BYTES / STREAMS;
  vector sums[STREAMS] = {0};
  for (size_t i = 0; i < length; i++)
    for (size_t s = 0; s < STREAMS; s++) sums[s] += data[s * length + i];
  for (int s = 1; s < STREAMS; s++) sums[0] += sums[s];
  for (size_t lane = 0; lane < VECTOR_BYTES / sizeof(float); lane++) sink = sums[0][lane];
}

static double best_ns(wk_pool *pool, wk_task_fn *work, void *job) {
  int64_t best = INT64_MAX;
  for (int trial = 0; trial < TRIALS; trial++) {
    int64_t start = wk_clock_ns();
    wk_parallel(pool, wk_pool_threads(pool), work, job);
    best = wk_min(best, wk_clock_ns() - start);
  }
  return (double)best;
}

int main(int argc, char **argv) {
  wk_pool *pool = wk_pool_start(argc == 2 ? (int)strtol(argv[1], NULL, 10) : 1);
  size_t threads = (size_t)wk_pool_threads(pool), bytes = threads * BYTES_PER_THREAD;
  void *data = pool ? wk_data_alloc(bytes) : NULL;
  if (!data) {
    fprintf(stderr, "%s\n", wk_error_message());
    return 1;
  }
  memset(data, 0x3c, bytes);
  double flops = 2.0 * VECTOR_BYTES / sizeof(float) * CHAINS * ITERATIONS * (double)threads;
  printf("{\"gflops\": %.1f, \"gigabytes_per_second\": %.1f}\n",
         flops / best_ns(pool, multiply, NULL), (double)bytes / best_ns(pool, read_memory, data));
  wk_data_free(data, bytes);
  wk_pool_stop(pool);
  return 0;
}
