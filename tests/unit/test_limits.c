/* Each limit of base/limits.h is refused with a message, and nothing short of it overflows the
 * stack. All of it runs twice: on the main thread, and on one with a small stack. */
#include <pthread.h>

#include "base/limits.h"
#include "files.h"
#include "formats/bytes.h"
#include "formats/expression.h"
#include "formats/tensor_file.h"
#include "formats/zip.h"
#include "graph/graph.h"
#include "programs.h"

#ifdef WK_SANITIZED
enum { SMALL_STACK = 1 << 20 };
#else
enum { SMALL_STACK = 128 << 10 }; /* what musl gives a thread */
#endif

static bool stack_is_small;

/* A text that lasts as long as the test: `core` within `count` pairs of `opening` and `closing`. */
static const char *nested(const char *opening, const char *core, const char *closing, int count) {
  wk_text text = {0};
  for (int i = 0; i < count; i++) wk_text_append(&text, opening, strlen(opening));
  wk_text_append(&text, core, strlen(core));
  for (int i = 0; i < count; i++) wk_text_append(&text, closing, strlen(closing));
  wk_box kept = wk_box_text(wk_text_string(&text));
  wk_text_free(&text);
  return kept.string->text;
}

static const char *between(const char *head, const char *middle, const char *tail) {
  return nested(head, middle, tail, 1);
}

static void ignore_line(void *user, const char *text, size_t length) {}

/* Loads a program and runs it with no plan and with one, leaving any error pending. */
static void run(const void *file, size_t size) {
  wk_program *program = NULL;
  wk_status status = wk_program_load_memory(file, size, NULL, &program);
  for (int eager = 0; eager < 2 && status == WK_OK; eager++) {
    wk_runner *runner = NULL;
    wk_runner_options options = {sizeof options, .print = ignore_line, .eager = eager};
    wk_array input = ARRAY(FLOATS(1, 2), WK_FLOAT32, 2);
    status = wk_runner_new(program, &options, &runner);
    if (status == WK_OK)
      status = wk_runner_run(runner, &input, wk_program_count(program, WK_ROLE_INPUT));
    wk_runner_free(runner);
  }
  wk_program_free(program);
  wk_box message = wk_box_text(wk_error_message());
  if (status != WK_OK) wk_fail(status, "%s", message.string->text);
}

static void run_script(const char *source) { run(source, strlen(source)); }

static wk_blob *zip_of(const char *const (*members)[2], int count) {
  wk_zip_writer zip = {wk_writer_open("made.zip")};
  for (int i = 0; i < count; i++)
    wk_zip_append(&zip, members[i][0], &(wk_text){0}, members[i][1], strlen(members[i][1]));
  assert_true(wk_zip_finish(&zip) && wk_writer_commit(zip.file));
  return wk_blob_open("made.zip", WK_FILE_COPY);
}

#define EMPTY_TUPLE "{\\\"type\\\": \\\"builtins.tuple\\\", \\\"children_spec\\\": ["

/* An archive with those nodes, and no inputs or outputs. */
static void run_nodes(const char *nodes) {
  const char *graph = between(
      "{\"schema_version\": {\"major\": 8, \"minor\": 1}, \"graph_module\": {\"graph\": {"
      "\"inputs\": [], \"outputs\": [], \"nodes\": [",
      nodes,
      "]}, \"signature\": {\"input_specs\": [], \"output_specs\": []}, \"module_call_graph\": [{"
      "\"signature\": {\"in_spec\": \"[1, " EMPTY_TUPLE EMPTY_TUPLE "]}, " EMPTY_TUPLE "]}]}]\", "
      "\"out_spec\": \"[1, " EMPTY_TUPLE "]}]\"}}]}}");
  const char *const members[][2] = {
      {"m/models/model.json", graph},
      {"m/data/weights/model_weights_config.json", "{\"config\": {}}"},
      {"m/data/constants/model_constants_config.json", "{\"config\": {}}"}};
  const wk_blob *archive = zip_of(members, WK_COUNT(members));
  run(archive->data, archive->size);
}

static void read_safetensors(const char *header) {
  wk_text file = {0};
  wk_field_append(&file, strlen(header), 8);
  wk_text_printf(&file, "%s1234", header);
  wk_tensor_file_read(wk_blob_copy(file.data, file.length), WK_STORAGE_VARIABLE);
  wk_text_free(&file);
}

/* ---- Nesting: each of these tries a file that is `depth` levels deep ---- */

static void brackets(int depth) {
  run_script(between("def f(x):\n  return ", nested("torch.abs(", "x", ")", depth), "\n"));
}

static void early_returns(int depth) {
  run_script(between("def f(x):\n", nested("  if x.dim() > 5: return x\n", "", "", depth),
                     "  return -x\n"));
}

static void functions(int depth) {
  wk_text source = {0};
  wk_text_printf(&source, "def f0(x):\n  return torch.logsumexp(x, 0)\n");
  for (int i = 1; i < depth; i++)
    wk_text_printf(&source, "def f%d(x):\n  return f%d(x) if x.dim() else x\n", i, i - 1);
  wk_text_printf(&source, "def main(x):\n  return f%d(x)\n", depth - 1);
  run_script(source.data);
  wk_text_free(&source);
}

static void types(int depth) {
  run_script(between("def f(x):\n  y: ", nested("list[", "int", "]", depth), " = []\n"));
}

static void schemas(int depth) {
  const char *text = between("a::b() -> ", nested("(", "int", ", int)", depth), "");
  wk_schema_parse(text, strlen(text));
}

static void values_made_in_a_loop(int depth) {
  wk_text source = {0};
  wk_text_printf(&source,
                 "from typing import Any\ndef f(x):\n  box: list[Any] = [x]\n"
                 "  for i in range(%d):\n    outer: list[Any] = [box]\n    box = outer\n"
                 "  print(box)\n  return x\n",
                 depth);
  run_script(source.data);
  wk_text_free(&source);
}

static void subgraphs(int depth) {
  run_nodes(nested("{\"target\": \"torch.ops.higher_order.wrap_with_set_grad_enabled\", "
                   "\"outputs\": [], \"inputs\": [{\"name\": \"\", \"arg\": {\"as_bool\": true}}, "
                   "{\"name\": \"\", \"arg\": {\"as_graph\": {\"name\": \"g\", \"graph\": {"
                   "\"inputs\": [], \"outputs\": [], \"nodes\": [",
                   "", "]}}}}]}", depth));
}

static void json(int depth) {
  read_safetensors(between("{\"__metadata__\": ", nested("[", "", "]", depth), "}"));
}

static void pickles(int depth) {
  const char *const members[][2] = {
      {"m/data.pkl", between("\x80\x02", nested("}U\x01k", "N", "s", depth), ".")}};
  wk_tensor_file_read(zip_of(members, 1), WK_STORAGE_VARIABLE);
}

static wk_box one(const void *context, const wk_expression *leaf) { return wk_box_int(1); }

static void size_expressions(int depth) {
  const char *texts[] = {nested("Abs(", "s", ")", depth), nested("s + ", "s", "", depth)};
  wk_arena arena = {0};
  for (int i = 0; i < WK_COUNT(texts); i++) {
    const wk_expression *expression = wk_expression_parse(&arena, texts[i]);
    if (expression) assert_true(wk_box_ok(wk_expression_evaluate(expression, one, NULL)));
  }
  wk_arena_free(&arena);
}

static void any_nesting_works_or_is_refused(void **state) {
  static const struct {
    void (*try)(int depth);
    int allowed; /* on a usual stack */
  } kinds[] = {{brackets, 90}, {early_returns, 100},         {functions, 30}, {types, 30},
               {schemas, 30},  {values_made_in_a_loop, 190}, {subgraphs, 50}, {json, 390},
               {pickles, 190}, {size_expressions, 190}};
  enum { USUAL = 8, HOPELESS = 100000 };
  for (int i = 0; i < WK_COUNT(kinds); i++) {
    kinds[i].try(stack_is_small ? USUAL : kinds[i].allowed);
    assert_succeeded();
    for (int depth = USUAL; depth < 500; depth += depth / 6) {
      wk_scope scope = wk_scope_begin();
      kinds[i].try(depth);
      if (wk_failed()) assert_failed_with("nested too deeply");
      wk_scope_end(scope, NULL);
    }
    kinds[i].try(kinds[i].try == functions ? 1000 : HOPELESS);
    assert_failed_with("nested too deeply");
  }
}

static void wrappers_and_strings_do_not_get_round_the_limit(void **state) {
  const char *wrapper = "{\"name\": \"\", \"arg\": {\"as_none\": true}}, {\"name\": \"\", \"arg\": "
                        "{\"as_operator\": \"torch.ops.higher_order.with_effects\"}}";
  run_nodes(between("{\"target\": \"torch.ops.higher_order.with_effects\", \"outputs\": [], "
                    "\"inputs\": [",
                    nested(between("", wrapper, ", "), wrapper, "", 5000), "]}"));
  assert_failed_with("wraps itself");
  run_nodes("{\"target\": \"torch.ops.higher_order.cond\", \"outputs\": [], \"inputs\": [{"
            "\"name\": \"\", \"arg\": {\"as_graph\": {\"name\": \"g\", \"graph\": {\"inputs\": [], "
            "\"outputs\": [], \"nodes\": [\"{}\"]}}}}]}");
  assert_failed_with("string where object is expected");
}

static void a_value_cannot_hold_itself(void **state) {
  static const char *const stores[] = {"a.append(a)", "a.insert(0, (1, a))", "a[0] = [a]",
                                       "a.extend([a])", "d['k'] = a; a.append(d)"};
  for (int i = 0; i < WK_COUNT(stores); i++) {
    run_script(between("from typing import Any\ndef f(x):\n  a: list[Any] = [x]\n"
                       "  d: dict[str, Any] = {}\n  ",
                       stores[i], "\n  print(len(a))\n  return x\n"));
    assert_failed_with("cannot hold itself");
  }
}

/* ---- Counts ---- */

static void a_rank_above_the_limit_is_refused(void **state) {
  const char *sizes = nested("1, ", "1", "", WK_MAX_RANK);
  read_safetensors(
      between("{\"a\": {\"dtype\": \"F32\", \"data_offsets\": [0, 4], \"shape\": [", sizes, "]}}"));
  assert_failed_with("at most 16 dimensions");
  run_script(between("def f(x):\n  return x[0].view([", sizes, "])\n"));
  assert_failed_with("at most 16 dimensions");
  run_script("def f(x):\n  for i in range(99):\n    x = x[None]\n  return x\n");
  assert_failed_with("at most 16 dimensions");
}

static void sizes_and_strides_leave_room_for_arithmetic(void **state) {
  run_script("def f(x):\n  return x[:1].expand(2 ** 46).size(0)\n");
  assert_succeeded();
  run_script("def f(x):\n  return x[:1].expand(2 ** 46 + 1).size(0)\n");
  assert_failed_with("too large");
  run_script("def f(x):\n  return x.as_strided([0, 2], [1, 2 ** 47])\n");
  assert_failed_with("too large");
  wk_tensor *base = wk_tensor_host(WK_FLOAT32, WK_SHAPE(1));
  wk_tensor *view = wk_tensor_view(base, &(wk_geometry){WK_FLOAT32, 1, 0, {1}, {INT64_MAX}});
  assert_in_range(view->geo.strides[0], 0, WK_MAX_TENSOR_BYTES);
}

static void too_many_nodes_are_refused_before_any_is_read(void **state) {
  run_nodes(nested("0,", "0", "", WK_MAX_ARCHIVE_NODES));
  assert_failed_with("has 1048577 nodes: the limit is 1048576");
}

static void a_function_with_too_many_values_is_refused(void **state) {
  const char *line = between("  y = [", nested("1,", "", "", 1000), "]\n");
  run_script(between("def f(x):\n", nested(line, "", "", WK_MAX_FUNCTION_VALUES / 1000 + 1), ""));
  assert_failed_with("too large to compile");
}

static void calls_that_double_at_each_level_are_refused(void **state) {
  wk_graph *graph = NULL;
  for (int level = 0; level < 60 && !wk_failed(); level++) {
    wk_box callee = wk_box_object(WK_BOX_CALLABLE, graph);
    graph = wk_graph_new("twice");
    for (int i = 0; level > 0 && i < 2; i++) wk_block_add_constant(graph->body, callee, NULL);
    wk_block_add_output(graph->body, wk_block_add_constant(graph->body, WK_NONE, NULL));
    wk_graph_seal(graph);
  }
  assert_failed_with("too large with all that it calls");
}

static void code_that_runs_during_a_load_must_end(void **state) {
  const char *const members[][2] = {
      {"m/version", "3"},
      {"m/constants.pkl", "\x80\x02)."},
      {"m/data.pkl", "\x80\x02"
                     "c__torch__\nM\n)\x81K\x01"
                     "b."},
      {"m/code/__torch__.py", "class M(Module):\n"
                              "  def __setstate__(self: __torch__.M, state: int) -> NoneType:\n"
                              "    while torch.gt(state, 0):\n"
                              "      assert torch.lt(state, 2)\n"
                              "    return None\n"}};
  const wk_blob *archive = zip_of(members, WK_COUNT(members));
  run(archive->data, archive->size);
  assert_failed_with("__setstate__ does not end");
}

/* It would take minutes, if each name were compared with each. */
static void a_dict_may_have_many_keys(void **state) {
  enum { COUNT = 300000 };
  wk_dict *dict = wk_box_dict().dict;
  for (int i = 0; i < COUNT; i++) wk_dict_set(dict, wk_box_int(i % 2 ? i : -i), wk_box_int(i));
  wk_dict_set(dict, wk_box_text("name"), WK_NONE);
  wk_dict_set(dict, wk_box_int(7), wk_box_int(-1));
  assert_int_equal(dict->keys->count, COUNT + 1);
  assert_int_equal(wk_dict_get(dict, wk_box_int(7)).integer, -1);
  assert_false(wk_box_ok(wk_dict_get(dict, wk_box_int(8))));

  wk_box small = wk_box_dict();
  for (int i = 0; i < 100; i++) wk_dict_set(small.dict, wk_box_int(i), wk_box_int(-i));
  WK_CALL("aten::Delete.Dict_int", small, wk_box_int(3));
  for (int i = 0; i < 100; i++)
    assert_true(
        wk_box_same(wk_dict_get(small.dict, wk_box_int(i)), i == 3 ? WK_INVALID : wk_box_int(-i)));
}

/* ---- Zips ---- */

enum { CHECKSUM_AT = 16, STORED_SIZE_AT = 20, SIZE_AT = 24 };

/* Reads a fixture with one field changed in the first `count` entries of its directory. */
static void read_with_field(const wk_blob *fixture, int field, uint32_t value, int count) {
  void *data;
  wk_blob *changed = wk_blob_new(fixture->size, &data);
  uint8_t *at = memcpy(data, fixture->data, fixture->size), *end = at + fixture->size;
  for (; count-- > 0 && (at = memmem(at, (size_t)(end - at), "PK\1\2", 4)); at += 4)
    memcpy(at + field, &value, sizeof value);
  wk_tensor_file_read(changed, WK_STORAGE_VARIABLE);
}

static void a_zip_cannot_claim_more_than_it_holds(void **state) {
  const wk_blob *arrays = WK_FIXTURE("arrays.npz"), *checkpoint = WK_FIXTURE("checkpoint_2.pt");
  read_with_field(arrays, SIZE_AT, 3u << 30, 3);
  assert_failed_with("would inflate to 9663676416 bytes");
  read_with_field(arrays, SIZE_AT, 1u << 30, 1);
  assert_failed_with("cannot inflate");
  read_with_field(arrays, STORED_SIZE_AT, (uint32_t)arrays->size / 2, 3);
  assert_failed_with("damaged");
  read_with_field(checkpoint, SIZE_AT, 5, 1);
  assert_failed_with("should have 5");

  wk_zip *inner = wk_zip_open(WK_FIXTURE("arrays.npz"));
  inner->is_inner = true;
  assert_null(wk_zip_read(inner, &inner->members[0]));
  assert_failed_with("compressed within another archive");

  read_safetensors("{\"a\": {\"dtype\": \"F32\", \"shape\": [], \"data_offsets\": [0, 4]},"
                   " \"b\": {\"dtype\": \"F32\", \"shape\": [], \"data_offsets\": [0, 4]}}");
  assert_failed_with("overlap");
}

static void checksums_are_skipped_only_if_all_are_zero(void **state) {
  read_with_field(WK_FIXTURE("checkpoint_2.pt"), CHECKSUM_AT, 0, INT32_MAX);
  assert_succeeded();
  read_with_field(WK_FIXTURE("checkpoint_2.pt"), CHECKSUM_AT, 0, 1);
  assert_failed_with("should be 00000000");
}

static void *run_group(void *failures) {
  const struct CMUnitTest tests[] = {
      WK_TEST(any_nesting_works_or_is_refused),
      WK_TEST(wrappers_and_strings_do_not_get_round_the_limit),
      WK_TEST(a_value_cannot_hold_itself),
      WK_TEST(a_rank_above_the_limit_is_refused),
      WK_TEST(sizes_and_strides_leave_room_for_arithmetic),
      WK_TEST(too_many_nodes_are_refused_before_any_is_read),
      WK_TEST(a_function_with_too_many_values_is_refused),
      WK_TEST(calls_that_double_at_each_level_are_refused),
      WK_TEST(code_that_runs_during_a_load_must_end),
      WK_TEST(a_dict_may_have_many_keys),
      WK_TEST(a_zip_cannot_claim_more_than_it_holds),
      WK_TEST(checksums_are_skipped_only_if_all_are_zero),
  };
  *(int *)failures += cmocka_run_group_tests(tests, NULL, NULL);
  return NULL;
}

int main(void) {
  int failures = wk_test_enter_scratch(NULL);
  pthread_attr_t attributes;
  pthread_t thread;
  /* The small stack goes first, so that it is also the one to compile the decompositions. */
  stack_is_small = true;
  if (pthread_attr_init(&attributes) || pthread_attr_setstacksize(&attributes, SMALL_STACK) ||
      pthread_create(&thread, &attributes, run_group, &failures) || pthread_join(thread, NULL))
    return 1;
  stack_is_small = false;
  run_group(&failures);
  return wk_test_leave_scratch(NULL) || failures;
}
