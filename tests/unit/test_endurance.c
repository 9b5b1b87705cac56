/* A process that lives long: its memory stays flat, and its results stay the same bits. */
#include <malloc.h>
#include <math.h>
#include <unistd.h>

#include <wick/grad.h>

#include "base/hash.h"
#include "base/system.h"
#include "programs.h"

/* A sanitizer holds freed memory back, finds leaks itself, and is slow. */
#ifdef WK_SANITIZED
enum { SHORTENED = 50, CAN_MEASURE = false };
#else
enum { SHORTENED = 1, CAN_MEASURE = true };
#endif

typedef struct footprint {
  size_t used, from_malloc; /* by Wick; and by all of the process, json-c included */
  int64_t resident;
  int lowest_free_descriptor;
} footprint;

static footprint measure(void) {
  footprint now = {wk_memory_used(), 0, wk_resident_bytes(), dup(STDERR_FILENO)};
  close(now.lowest_free_descriptor);
#ifdef __GLIBC__
  now.from_malloc = mallinfo2().uordblks;
#endif
  return now;
}

/* The first tenth of the steps may fill caches. */
static void check_flat(void (*step)(void *context, int index), void *context, int steps) {
  /* malloc counts the blocks in its own caches as used. */
  enum { MALLOC_SLACK = 256 << 10, RESIDENT_SLACK = 1 << 20 };
  footprint early = {0};
  for (int i = 0; i < steps / SHORTENED; i++) {
    if (i == steps / SHORTENED / 10) early = measure();
    step(context, i);
  }
  footprint late = measure();
  assert_int_equal(late.lowest_free_descriptor, early.lowest_free_descriptor);
  if (!CAN_MEASURE) return;
  assert_in_range(late.used, 0, early.used);
  assert_in_range(late.from_malloc, 0, early.from_malloc + MALLOC_SLACK);
  assert_in_range(late.resident, 0, early.resident + RESIDENT_SLACK);
}

static float ones[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

static void accumulate(void *runner, int step) {
  assert_ok(wk_runner_run(runner, INPUTS(ARRAY(ones, WK_FLOAT32, 2, 3),
                                         ARRAY(&(int64_t){0}, WK_INT64, 1), NUMBER(step))));
}

static void accumulate_one(void *runner, int index) { accumulate(runner, 1); }

static void run_showcase(void *runner, int index) {
  assert_ok(
      wk_runner_run(runner, INPUTS(ARRAY(ones, WK_FLOAT32, 4, 2), ARRAY(ones, WK_FLOAT32, 8, 2))));
}

static void a_million_runs_leave_memory_flat(void **state) {
  wk_runner *runner =
      wk_test_runner_of(wk_test_load_file(WK_FIXTURES "/accumulator.pt2", NULL), NULL);
  check_flat(accumulate_one, runner, 1000000);
  assert_int_equal((int)*(float *)wk_test_output(runner, 2).data, 20 + 1000000 / SHORTENED);
  /* Each new number is a new trace. */
  check_flat(accumulate, runner, 5000);
  wk_runner_free(runner);
}

static void runs_with_no_plan_or_with_several_leave_memory_flat(void **state) {
  for (int eager = 0; eager < 2; eager++) {
    wk_runner_options options = {sizeof options, .eager = eager};
    wk_runner *runner =
        wk_test_runner_of(wk_test_load_file(WK_FIXTURES "/showcase.pt2", NULL), &options);
    check_flat(run_showcase, runner, 2000);
    wk_runner_free(runner);
  }
}

static void load_run_and_free(void *unused, int index) {
  wk_runner *runner = wk_test_runner_of(wk_test_load_file(WK_FIXTURES "/showcase.pt2", NULL), NULL);
  run_showcase(runner, index);
  wk_runner_free(runner);
  wk_program_free(wk_test_load_script("def main(x):\n    return [x.relu()]\n"));
}

static void a_thousand_loads_leave_memory_flat(void **state) {
  check_flat(load_run_and_free, NULL, 1000);
}

enum { ELEMENTS = 8 * 40 * 40 * 2, MOST_SHIFT = 3 };

/* Sums of every kind, each long enough to be shared among threads. */
static const char sums[] =
    "def main(x: Tensor) -> Tensor:\n"
    "    image = torch.conv2d(x.view(2, 8, 40, 40), x[:1152].view(16, 8, 3, 3), padding=1)\n"
    "    rows = torch.layer_norm(image.view(320, 160), [160]) @ x.view(160, 160)\n"
    "    heads = rows.view(1, 4, 200, 64) / 30\n"
    "    mixed = torch.scaled_dot_product_attention(heads, heads, heads).flatten()\n"
    "    places = (mixed.abs() * 1000).long() % 160\n"
    "    binned = torch.zeros(160).index_add(0, places, mixed * torch.rand_like(mixed))\n"
    "    return binned + rows.cumsum(0).var(0) + rows.softmax(0)[7] + mixed.repeat(4).sum()\n";

/* The first call sets the hash of the output, and later ones must agree with it. */
static void run_sums(wk_program *program, const wk_runner_options *options, const float *values,
                     int shift, wk_hash *outcome) {
  static float placed[ELEMENTS + MOST_SHIFT];
  memcpy(placed + shift, values, ELEMENTS * sizeof(float));
  wk_runner *runner;
  assert_ok(wk_runner_new(program, options, &runner));
  /* The second run finds its arena full of the first one's values. */
  for (int run = 0; run < 2; run++) {
    wk_runner_seed(runner, 1);
    assert_ok(wk_runner_run(runner, INPUTS(ARRAY(placed + shift, WK_FLOAT32, ELEMENTS))));
    wk_array output = wk_test_output(runner, 0);
    wk_hash hash = {0};
    wk_hash_bytes(&hash, output.data, (size_t)output.sizes[0] * sizeof(float));
    assert_true(isfinite(*(float *)output.data));
    if (outcome->low == 0) *outcome = hash;
    assert_true(wk_hash_equal(hash, *outcome));
  }
  wk_runner_free(runner);
}

static void results_and_gradients_repeat_bit_for_bit_on_any_threads_and_addresses(void **state) {
  const float *values = wk_test_random(WK_FLOAT32, WK_SHAPE(ELEMENTS))->storage->data;
  wk_hash outcomes[2][2] = {{{0}}};
  for (int threads = 1; threads <= MOST_SHIFT; threads++) {
    wk_program *programs[2] = {wk_test_load_script(sums)};
    wk_runner_options options = {sizeof options};
    assert_ok(wk_program_gradient(programs[0], NULL, &programs[1]));
    assert_ok(wk_pool_new(threads, &options.pool));
    for (int i = 0; i < 4; i++) {
      options.eager = i % 2;
      run_sums(programs[i / 2], &options, values, threads, &outcomes[i / 2][i % 2]);
    }
    wk_pool_free(options.pool);
    wk_program_free(programs[0]);
    wk_program_free(programs[1]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_million_runs_leave_memory_flat),
      WK_TEST(runs_with_no_plan_or_with_several_leave_memory_flat),
      WK_TEST(a_thousand_loads_leave_memory_flat),
      WK_TEST(results_and_gradients_repeat_bit_for_bit_on_any_threads_and_addresses),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
