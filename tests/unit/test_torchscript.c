/* TorchScript archives through the public API. Each run is made eagerly and with plans. */
#include <stdio.h>

#include <wick/grad.h>

#include "base/memory.h"
#include "files.h"
#include "programs.h"
#include "script/package.h"

/* The model of tests/fixtures/make_torchscript.py: relu(2 * block + the last block), and a peak. */
#define ECHO WK_FIXTURES "/echo.pt"
#define BLOCK(...) INPUTS(ARRAY(FLOATS(__VA_ARGS__), WK_FLOAT32, WK_COUNT(FLOATS(__VA_ARGS__))))
#define assert_holds(array, ...)                                                                   \
  assert_memory_equal((array).data, FLOATS(__VA_ARGS__), sizeof FLOATS(__VA_ARGS__))

enum { PEAK, LAST, SIZE }; /* its state */

static wk_runner_options options = {sizeof options};

static wk_runner *new_echo(void) {
  return wk_test_runner_of(wk_test_load_file(ECHO, NULL), &options);
}

static wk_array state_of(const wk_runner *runner, int index) {
  wk_array array;
  assert_ok(wk_runner_state(runner, index, &array));
  return array;
}

static void a_method_describes_itself(void **state) {
  wk_program *program = wk_test_load_file(ECHO, NULL);
  assert_string_equal(wk_program_port(program, WK_ROLE_INPUT, 0)->name, "block");
  assert_int_equal(wk_program_count(program, WK_ROLE_OUTPUT), 2);
  assert_int_equal(wk_program_count(program, WK_ROLE_STATE), 3);
  assert_int_equal(wk_program_find(program, WK_ROLE_STATE, "peak"), PEAK);
  assert_int_equal(wk_program_find(program, WK_ROLE_STATE, "last"), LAST);
  assert_true(wk_program_port(program, WK_ROLE_STATE, LAST)->optional);
  assert_int_equal(wk_program_port(program, WK_ROLE_STATE, SIZE)->kind, WK_KIND_NUMBER);
  const void *data;
  size_t size;
  assert_ok(wk_program_extra_file(program, "rate.txt", &data, &size));
  assert_true(size == 5 && memcmp(data, "16000", size) == 0);
  wk_program_free(program);
}

static void attributes_are_state_and_outlive_the_input(void **state) {
  wk_runner *runner = new_echo();
  assert_int_equal(state_of(runner, LAST).rank, WK_NO_RANK);
  float block[] = {1, 2};
  assert_ok(wk_runner_run(runner, INPUTS(ARRAY(block, WK_FLOAT32, 2))));
  assert_holds(wk_test_output(runner, 0), 2, 4);
  block[0] = block[1] = -100;
  assert_holds(state_of(runner, LAST), 1, 2);
  assert_ok(wk_runner_run(runner, BLOCK(3, -4)));
  assert_holds(wk_test_output(runner, 0), 7, 0);
  assert_ok(wk_runner_run(runner, BLOCK(1, 1, 1)));
  assert_holds(wk_test_output(runner, 0), 2, 2, 2);
  assert_holds(state_of(runner, PEAK), 7);
  assert_int_equal(*(int64_t *)state_of(runner, SIZE).data, 3);

  wk_runner_reset(runner);
  assert_int_equal(state_of(runner, LAST).rank, WK_NO_RANK);
  assert_ok(wk_runner_run(runner, BLOCK(1, 1, 1)));
  assert_holds(wk_test_output(runner, 0), 2, 2, 2);
  wk_runner_free(runner);
}

static void an_attribute_may_be_set_to_any_value_of_its_type(void **state) {
  wk_runner *runner = new_echo();
  assert_ok(wk_runner_set_state(runner, LAST, &ARRAY(FLOATS(10), WK_FLOAT32, 1)));
  assert_ok(wk_runner_set_state(runner, SIZE, &NUMBER(1)));
  assert_refused(wk_runner_set_state(runner, SIZE, &ABSENT), WK_ERR_ARGUMENT, "state 'size'");
  assert_ok(wk_runner_run(runner, BLOCK(1)));
  assert_holds(wk_test_output(runner, 0), 12);
  assert_ok(wk_runner_set_state(runner, LAST, &ABSENT));
  assert_ok(wk_runner_run(runner, BLOCK(1)));
  assert_holds(wk_test_output(runner, 0), 2);
  wk_runner_free(runner);
}

static void an_exception_leaves_the_attributes_alone(void **state) {
  wk_runner *runner = new_echo();
  assert_ok(wk_runner_run(runner, BLOCK(1)));
  assert_refused(wk_runner_run(runner, INPUTS(ARRAY(FLOATS(5), WK_FLOAT32, 1, 1))), WK_ERR_RUNTIME,
                 "ValueError: expected one dimension, not 2\n  at code/__torch__.py:");
  assert_holds(state_of(runner, LAST), 1);
  wk_runner_free(runner);
}

static void a_gradient_keeps_its_attributes_too(void **state) {
  wk_program *program = wk_test_load_file(ECHO, NULL), *gradient;
  wk_gradient_options wanted = {sizeof wanted, .parameters = true};
  assert_ok(wk_program_gradient(program, &wanted, &gradient));
  wk_program_free(program);
  wk_runner *runner = wk_test_runner_of(gradient, &options);
  assert_ok(wk_runner_run(runner, BLOCK(5, -1)));
  assert_holds(wk_test_output(runner, 0), 5);
  assert_ok(wk_runner_run(runner, BLOCK(-1, 3)));
  assert_holds(wk_test_output(runner, 0), 2);
  wk_runner_free(runner);
}

static void a_steady_state_is_one_plan_that_allocates_nothing(void **state) {
  wk_runner *runner = new_echo();
  for (int run = 0; run < 2; run++) assert_ok(wk_runner_run(runner, BLOCK(1, 2)));
  int64_t before = wk_memory_allocations();
  for (int run = 0; run < 3; run++) assert_ok(wk_runner_run(runner, BLOCK(run, 1)));
  assert_int_equal(wk_memory_allocations(), before);
  assert_holds(wk_test_output(runner, 0), 5, 3);
  wk_runner_free(runner);
}

static wk_status load_and_run_twice(const wk_blob *file, const char *entry) {
  wk_program *program = NULL;
  wk_runner *runner = NULL;
  wk_load_options load = {sizeof load, .entry = entry};
  wk_status status = wk_program_load_memory(file->data, file->size, &load, &program);
  if (!status) status = wk_runner_new(program, &options, &runner);
  for (int run = 0; run < 2 && !status; run++) status = wk_runner_run(runner, BLOCK(1, 2));
  wk_runner_free(runner);
  wk_program_free(program);
  return status;
}

static void run_each_method(void *file) {
  wk_status status = load_and_run_twice(file, "forward");
  if (!status) status = load_and_run_twice(file, "slope");
  if (status) wk_fail(status, "a call failed");
}

static void every_failed_allocation_is_reported_and_survived(void **state) {
  wk_test_each_allocation_failure(run_each_method, WK_FIXTURE("echo.pt"));
}

/* So that a change reaches the readers. */
static void remove_checksums(uint8_t *bytes, size_t size) {
  for (size_t at = 0; at + 20 <= size; at++)
    if (memcmp(bytes + at, "PK\1\2", 4) == 0) memset(bytes + at + 16, 0, 4);
}

static void any_changed_byte_is_an_error_or_harmless(void **state) {
  static const char replacements[] = " \n0_.[(\"x\x80";
  const wk_blob *fixture = WK_FIXTURE("echo.pt"),
                *file = wk_blob_copy(fixture->data, fixture->size);
  uint8_t *bytes = (uint8_t *)file->data;
  remove_checksums(bytes, file->size);
  assert_ok(load_and_run_twice(file, NULL));
  int refused = 0;
  for (size_t at = 0; at < file->size; at++) {
    uint8_t original = bytes[at];
    bytes[at] = (uint8_t)replacements[wk_test_int(0, sizeof replacements - 1)];
    wk_status status = load_and_run_twice(file, NULL);
    if (status == WK_ERR_INTERNAL) fail_msg("byte %zu: %s", at, wk_error_message());
    refused += status != WK_OK;
    bytes[at] = original;
  }
  assert_in_range(refused, file->size / 4, file->size - 1);
}

/* The method `forward` of a module with one attribute, `a`. */
static wk_entry *enter(const char *type, const char *body, const char *others) {
  wk_text code = {0};
  wk_text_printf(&code, "class M(Module):\n  a : %s\n  def forward(self: __torch__.M):\n    %s\n%s",
                 type, body, others);
  wk_package *package = wk_package_new(10);
  wk_box attributes = wk_box_dict();
  wk_dict_set(attributes.dict, wk_box_text("a"), wk_box_list(NULL, 0));
  wk_package_add_file(package, "code/__torch__.py", code.data, code.length);
  wk_text_free(&code);
  wk_package_set_constants(package, wk_box_tuple(NULL, 0));
  return wk_package_enter(package, wk_package_restore(package, "__torch__.M", attributes), NULL);
}

static void hostile_code_is_refused_with_its_place(void **state) {
  assert_non_null(enter("List[int]", "return torch.len(self.a)", ""));
  assert_null(enter("List[int]", "return CONSTANTS.c0", ""));
  assert_failed_with("no constant c0\n  at code/__torch__.py:4");
  assert_null(enter("List[int]", "return (self).forward()", ""));
  assert_failed_with("calls itself");
  assert_null(enter("List[int]", "return __torch__.M.__new__(__torch__.M)", ""));
  assert_failed_with("cannot make a __torch__.M");
  assert_null(enter("List[int]", "return self.b", ""));
  assert_failed_with("no attribute 'b'");
  assert_null(enter("__torch__.T", "return self.a", "class T(NamedTuple):\n  t : __torch__.T\n"));
  assert_failed_with("nested too deeply");
  assert_null(enter("int", "self.a = 1", ""));
  assert_failed_with("the attribute a must be int, not list");
  char long_class[1200];
  snprintf(long_class, sizeof long_class, "class C%01100d:\n", 0);
  assert_null(enter("List[int]", "pass", long_class));
  assert_failed_with("this name is too long");
}

static void code_is_read_as_torchscript_reads_it(void **state) {
  const char *others = "class E(Enum):\r\n  A = 1\r\n  B = -2\r\n";
  assert_non_null(enter("List[int]\r", "return (__torch__.E.B).value\r", others));
  const wk_entry *entry = enter("List[int]", "return \"\\303\\251\"", "");
  assert_true(
      wk_box_same(wk_value_constant(entry->graph->body->outputs.at[0]), wk_box_text("\u00e9")));
}

static int run_eagerly(void **state) {
  options.eager = true;
  return 0;
}

int main(void) {
  const struct CMUnitTest once[] = {
      WK_TEST(a_method_describes_itself),
      WK_TEST(a_steady_state_is_one_plan_that_allocates_nothing),
      WK_TEST(every_failed_allocation_is_reported_and_survived),
      WK_TEST(any_changed_byte_is_an_error_or_harmless),
      WK_TEST(hostile_code_is_refused_with_its_place),
      WK_TEST(code_is_read_as_torchscript_reads_it),
  };
  const struct CMUnitTest running[] = {
      WK_TEST(attributes_are_state_and_outlive_the_input),
      WK_TEST(an_attribute_may_be_set_to_any_value_of_its_type),
      WK_TEST(an_exception_leaves_the_attributes_alone),
      WK_TEST(a_gradient_keeps_its_attributes_too),
  };
  return cmocka_run_group_tests(once, NULL, NULL) + cmocka_run_group_tests(running, NULL, NULL) +
         cmocka_run_group_tests(running, run_eagerly, NULL);
}
