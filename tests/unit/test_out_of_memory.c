/* Whichever allocation fails, from loading a program to its gradient: there is an error, nothing
 * leaks, and the same call then works and gives the right answer. */
#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <wick/grad.h>

#include "base/memory.h"
#include "base/text.h"
#include "formats/json.h"
#include "program/array.h"
#include "programs.h"

enum { MOST_VALUES = 32 };

typedef enum purpose { RUN, DIFFERENTIATE, TRAIN } purpose;

typedef struct trial {
  const char *path, *script;
  const wk_array *inputs;
  int input_count;
  purpose purpose;
  bool eager;
  float result[MOST_VALUES]; /* its first output */
  wk_status failure;         /* of the first call that failed */
} trial;

/* Once a call has failed, whatever made it fail is lifted. */
static bool must_retry(trial *t, wk_status status) {
  if (status == WK_OK || t->failure != WK_OK) return false;
  t->failure = status;
  wk_memory_set_limit(0);
  return true;
}

static wk_status load(const trial *t, wk_program **program) {
  return t->path ? wk_program_load(t->path, NULL, program)
                 : wk_program_load_memory(t->script, strlen(t->script), NULL, program);
}

static wk_status derive(const trial *t, wk_program *program, wk_program **derived) {
  wk_training_options adamw = {sizeof adamw, WK_OPTIMIZER_ADAMW, (const char *[]){"gain"}, 1};
  if (t->purpose == RUN) return WK_OK;
  return t->purpose == TRAIN ? wk_program_training(program, &adamw, derived)
                             : wk_program_gradient(program, NULL, derived);
}

/* The second run shows what the first did to the state. */
static wk_status run_twice(trial *t, wk_runner *runner) {
  wk_array output;
  wk_runner_reset(runner);
  wk_status status = wk_runner_run(runner, t->inputs, t->input_count);
  if (!status) status = wk_runner_run(runner, t->inputs, t->input_count);
  if (!status) status = wk_runner_output(runner, 0, &output);
  if (!status)
    wk_array_copy(&(wk_array){t->result, WK_FLOAT32, output.rank, output.sizes}, &output);
  return status;
}

/* Whether each step worked, at the first or the second attempt. */
static bool perform(trial *t) {
  wk_program *program = NULL, *derived = NULL;
  wk_runner *runner = NULL;
  wk_runner_options options = {sizeof options, .eager = t->eager};
  wk_status status;
  do status = load(t, &program);
  while (must_retry(t, status));
  do status = program ? derive(t, program, &derived) : status;
  while (must_retry(t, status));
  do status = program ? wk_runner_new(derived ? derived : program, &options, &runner) : status;
  while (must_retry(t, status));
  do status = runner ? run_twice(t, runner) : status;
  while (must_retry(t, status));
  wk_runner_free(runner);
  wk_program_free(derived);
  wk_program_free(program);
  return status == WK_OK;
}

static bool same_result(const trial *a, const trial *b) {
  return memcmp((const void *)a->result, (const void *)b->result, sizeof a->result) == 0;
}

static trial undisturbed(trial t) {
  if (!perform(&t) || t.failure) fail_msg("%s", wk_error_message());
  return t;
}

/* The suite tries a sample of the allocations, and WICK_EVERY_ALLOCATION=1 all of them. */
static int64_t gap(int usual) {
#ifdef WK_SANITIZED
  usual *= 4;
#endif
  return getenv("WICK_EVERY_ALLOCATION") ? 1 : wk_test_int(1, 2 * usual - 1);
}

static void fail_allocations_in_turn(trial given, int usual_gap) {
  trial expected = undisturbed(given);
  size_t used = wk_memory_used();
  for (int64_t nth = 0;; nth += gap(usual_gap)) {
    trial t = given;
    wk_memory_fault_arm(nth);
    bool worked = perform(&t);
    if (!wk_memory_fault_disarm()) break;
    if (!worked || t.failure != WK_ERR_MEMORY || !same_result(&t, &expected) ||
        wk_memory_used() != used)
      fail_msg("after allocation %lld failed: %s", (long long)nth, wk_error_message());
  }
}

static float rows[] = {1, -2, 3, 4, 5, 6, -7, 8, 9, 1, 2, 3, 4, 5, 6, 7};
static const int64_t four_by_two[] = {4, 2}, eight_by_two[] = {8, 2};
static const wk_array matrices[] = {{rows, WK_FLOAT32, 2, four_by_two},
                                    {rows, WK_FLOAT32, 2, eight_by_two}};

/* It has state, a branch, a loop and torch.vmap. */
static const trial archive = {WK_FIXTURES "/showcase.pt2", NULL, matrices, 2};
static const trial script = {NULL,
                             "def main(x: Tensor) -> Tensor:\n"
                             "    y = (x @ torch.ones(2, 2)).softmax(1)\n"
                             "    for i in range(2):\n"
                             "        y = torch.cat([y[1:], x[i : i + 1] * y[:1]])\n"
                             "    y[0].mul_(2)\n"
                             "    return y.sum(0) if y.max() > 0 else y.tanh()\n",
                             matrices, 1};

static trial varied(trial t, purpose wanted, bool eager) {
  t.purpose = wanted;
  t.eager = eager;
  return t;
}

typedef struct first_use {
  int64_t nth;
  trial trial;
} first_use;

static bool survives_failure_at_first_use(void *context) {
  first_use *use = context;
  trial t = use->trial, again = use->trial;
  wk_memory_fault_arm(use->nth);
  bool worked = perform(&t);
  if (!wk_memory_fault_disarm()) _exit(2);
  return worked && t.failure == WK_ERR_MEMORY && perform(&again) && same_result(&t, &again);
}

/* The operator table, decompositions and derivatives are made once in a process, so each failure
 * needs a new one. This test comes first, while this process has made none. */
static void a_failure_while_the_library_sets_itself_up_is_survived(void **state) {
  first_use use = {0, varied(script, DIFFERENTIATE, false)};
  int status;
  while ((status = wk_test_in_child(survives_failure_at_first_use, &use)) == 0) use.nth += gap(200);
  if (!WIFEXITED(status) || WEXITSTATUS(status) != 2 || use.nth < 1000)
    fail_msg("status %#x after allocation %lld failed", status, (long long)use.nth);
}

static void failures_in_a_script_and_its_gradient_are_survived(void **state) {
  fail_allocations_in_turn(varied(script, DIFFERENTIATE, false), 3);
  fail_allocations_in_turn(varied(script, DIFFERENTIATE, true), 8);
}

static void failures_in_an_archive_its_gradient_and_its_training_are_survived(void **state) {
  for (purpose wanted = RUN; wanted <= TRAIN; wanted++)
    for (int eager = 0; eager < 2; eager++)
      fail_allocations_in_turn(varied(archive, wanted, eager), 40);
}

/* Unlike one failure, a limit also refuses whatever the handling of the failure asks for. */
static void a_limit_that_is_reached_anywhere_is_survived(void **state) {
  trial given = varied(archive, DIFFERENTIATE, false), expected = undisturbed(given), t;
  size_t used = wk_memory_used(), room = 0;
  do {
    t = given;
    wk_memory_set_limit(used + (room += 64 * (size_t)gap(16)));
    assert_true(perform(&t) && same_result(&t, &expected));
    assert_true(t.failure == WK_OK || t.failure == WK_ERR_MEMORY);
    assert_int_equal(wk_memory_used(), used);
  } while (t.failure != WK_OK);
  wk_memory_set_limit(0);
  assert_true(room > 10000);
}

static void the_limit_is_exact_and_its_message_gives_the_numbers(void **state) {
  enum { BYTES = 1 << 20 };
  size_t used = wk_memory_used();
  wk_memory_set_limit(used + BYTES);
  void *data = wk_data_alloc(BYTES);
  assert_int_equal(wk_memory_used(), used + BYTES);
  assert_null(wk_data_alloc(1));
  assert_failed_with("1 bytes were needed, with");
  wk_memory_set_limit(1);
  wk_data_free(data, BYTES);
  assert_null(wk_alloc(1, 1));
  assert_failed_with("a limit of 1");
  wk_memory_set_limit(0);
  assert_int_equal(wk_memory_used(), used);
}

/* ---- json-c, whose memory is malloc's ---- */

#if defined(__GLIBC__) && !defined(WK_SANITIZED)
enum { ITEMS = 3000 };

/* An object whose members all have this value. */
static wk_text object_of(const char *value) {
  wk_text text = {0};
  for (int i = 0; i < ITEMS; i++) wk_text_printf(&text, "%c\"%d\":%s", i ? ',' : '{', i, value);
  wk_text_printf(&text, "}");
  return text;
}

static size_t from_malloc(void) { return mallinfo2().uordblks + mallinfo2().hblkhd; }

static void what_json_takes_counts_against_the_limit(void **state) {
  static const char *const values[] = {
      "0", "1.5", "\"\"", "{}", "[]", "[[],[0],1,1.5]", "{'a':{'b':{}}}"};
  for (int i = 0; i < 2 * WK_COUNT(values); i++) {
    wk_text text = object_of(values[i / 2]);
    wk_scope scope = wk_scope_begin();
    size_t used = wk_memory_used(), taken = from_malloc();
    assert_non_null(wk_json_parse_lazily(text.data, text.length, "", i % 2 ? "nodes" : ""));
    assert_true(from_malloc() - taken <= wk_memory_used() - used);
    wk_scope_end(scope, NULL);
    wk_text_free(&text);
  }
}

/* Uses up the process's memory, and then gives it back a little at a time. */
static bool parses_rightly_or_not_at_all(void *context) {
  enum { BLOCK = 64 << 10 };
  const wk_text *text = context;
  void **blocks = NULL;
  if (setrlimit(RLIMIT_DATA, &(struct rlimit){64 << 20, 64 << 20}) != 0) return false;
  for (int taken = 0; taken < 4096; taken++) {
    void **block = malloc(BLOCK);
    if (!block) break;
    *block = blocks;
    blocks = block;
  }
  for (void **next; blocks; blocks = next) {
    wk_scope scope = wk_scope_begin();
    const wk_json *root = wk_json_parse(text->data, text->length);
    int whole = 0;
    for (wk_json_member member = {0}; wk_json_next(root, &member);)
      whole += wk_json_int(wk_json_at(wk_json_get(member.value, "a"), 1)) == 2;
    wk_scope_end(scope, NULL);
    if (wk_error_take(NULL) != WK_ERR_MEMORY) return whole == ITEMS;
    next = *blocks;
    free(blocks);
  }
  return false;
}

static void json_is_refused_cleanly_when_the_system_has_no_memory(void **state) {
  wk_text text = object_of("{\"a\": [1, 2]}");
  assert_int_equal(wk_test_in_child(parses_rightly_or_not_at_all, &text), 0);
  wk_text_free(&text);
}
#else
static void what_json_takes_counts_against_the_limit(void **state) { skip(); }
static void json_is_refused_cleanly_when_the_system_has_no_memory(void **state) { skip(); }
#endif

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_failure_while_the_library_sets_itself_up_is_survived),
      WK_TEST(failures_in_a_script_and_its_gradient_are_survived),
      WK_TEST(failures_in_an_archive_its_gradient_and_its_training_are_survived),
      WK_TEST(a_limit_that_is_reached_anywhere_is_survived),
      WK_TEST(the_limit_is_exact_and_its_message_gives_the_numbers),
      WK_TEST(what_json_takes_counts_against_the_limit),
      WK_TEST(json_is_refused_cleanly_when_the_system_has_no_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
