/* The .pt2 reader, on the program in fixtures/make_formats.py and on altered copies of it. */
#include <stdio.h>

#include "base/memory.h"
#include "files.h"
#include "formats/bytes.h"
#include "formats/pt2.h"
#include "formats/zip.h"
#include "prims/copy.h"
#include "support.h"

#define GRAPH "models/model.json"
#define WEIGHTS "data/weights/model_weights_config.json"

static wk_blob *showcase(void) { return WK_FIXTURE("showcase.pt2"); }

static wk_blob *member(const char *name) {
  return wk_zip_read_named(wk_zip_open(showcase()), "%s", name);
}

/* The archive with one member replaced, and valid checksums. */
static wk_blob *repack(const char *name, const void *content, size_t size) {
  const wk_zip *source = wk_zip_open(showcase());
  wk_zip_writer zip = {wk_writer_open("altered.pt2")};
  for (int i = 0; i < source->count; i++) {
    const wk_blob *old = wk_zip_read(source, &source->members[i]);
    bool replaced = strcmp(source->members[i].name, name) == 0;
    wk_zip_append(&zip, source->members[i].name, &(wk_text){0}, replaced ? content : old->data,
                  replaced ? size : old->size);
  }
  assert_true(wk_zip_finish(&zip) && wk_writer_commit(zip.file));
  return wk_blob_open("altered.pt2", WK_FILE_COPY);
}

/* Loads it with each `old` in a member changed to `new`. */
static wk_pt2 *load_altered(const char *name, const char *old, const char *new) {
  const wk_blob *content = member(name);
  const char *at = wk_box_string((const char *)content->data, content->size).string->text;
  assert_non_null(strstr(at, old));
  wk_text text = {0};
  for (const char *found; (found = strstr(at, old)); at = found + strlen(old))
    wk_text_printf(&text, "%.*s%s", (int)(found - at), at, new);
  wk_text_printf(&text, "%s", at);
  wk_blob *altered = repack(name, text.data, text.length);
  wk_text_free(&text);
  return wk_pt2_load(altered, NULL);
}

/* On the sample inputs, and on copies of the weights, since one is written. */
static wk_box run(const wk_pt2 *program) {
  wk_box samples = wk_pt2_sample_inputs(program), args = wk_box_list(NULL, 0);
  if (wk_failed() || !wk_pt2_check_inputs(program, samples.list->at, samples.list->count))
    return WK_INVALID;
  for (int i = 0; i < program->input_count; i++)
    wk_list_append(args.list, i < program->weight_count
                                  ? wk_box_tensor(wk_tensor_clone(program->inputs[i].value.tensor))
                                  : samples.list->at[i - program->weight_count]);
  return wk_callable_call(&program->graph->callable, args.list->at, args.list->count);
}

static void assert_prints(wk_box value, const char *expected) {
  wk_text text = {0};
  wk_box_print(&text, value);
  assert_string_equal(text.data, expected);
  wk_text_free(&text);
}

static void a_program_describes_itself(void **state) {
  const wk_pt2 *program = wk_pt2_load(showcase(), NULL);
  assert_succeeded();
  assert_int_equal(program->weight_count, 3);
  assert_int_equal(program->input_count, 5);
  const wk_pt2_value *gain = &program->inputs[0], *count = &program->inputs[2],
                     *rows = &program->inputs[3];
  assert_string_equal(gain->name, "gain");
  assert_true(gain->value.tensor->storage->file_backed);
  assert_ptr_equal(gain->value.tensor->storage, program->inputs[1].value.tensor->storage);
  assert_int_equal(count->kind, WK_PT2_BUFFER);
  assert_string_equal(rows->name, "batch_rows");
  assert_string_equal(rows->path, "batch.rows");
  assert_true(rows->sizes[0].text && rows->sizes[0].min == 4 && rows->sizes[0].max == 9);
  assert_true(!rows->sizes[1].text && rows->sizes[1].example == 2);
  assert_string_equal(program->outputs[1].path, "dots");
  assert_prints(program->input_tree, "(({'rows': 0}, None), {'pairs': 1})");
  assert_prints(program->output_tree, "{'doubled': 0, 'dots': 1}");
  assert_prints(program->extra_names, "['notes.txt']");
  assert_memory_equal(wk_pt2_extra_file(program, "notes.txt")->data, "hello", 5);
  assert_null(wk_pt2_load(showcase(), "decoder"));
  assert_failed_with("no program named 'decoder'; it has ['model']");
}

static void it_runs_from_memory_of_any_alignment(void **state) {
  const wk_blob *file = showcase();
  void *memory;
  wk_blob_new(file->size + 1, &memory);
  const wk_pt2 *program = wk_pt2_load(
      wk_blob_borrow(memcpy((char *)memory + 1, file->data, file->size), file->size), NULL);
  assert_int_equal((uintptr_t)program->inputs[0].value.tensor->storage->data % sizeof(float), 0);
  wk_box results = run(program);
  assert_succeeded();
  assert_close(results.list->at[0].tensor,
               wk_test_tensor(WK_FLOAT32, WK_SHAPE(4, 2), WK_VALUES(2, 4, 2, 4, 2, 4, 2, 4)), 0);
  assert_close(results.list->at[1].tensor,
               wk_test_tensor(WK_FLOAT32, WK_SHAPE(8), WK_VALUES(3, 3, 3, 3, 3, 3, 3, 3)), 0);
}

static bool accepts(const wk_pt2 *program, wk_dtype dtype, int rank, const int64_t *sizes) {
  wk_box inputs[] = {wk_box_tensor(wk_tensor_empty(dtype, rank, sizes)),
                     wk_box_tensor(wk_tensor_empty(WK_FLOAT32, WK_SHAPE(1, 2)))};
  int64_t allocations = wk_memory_allocations();
  bool accepted = wk_pt2_check_inputs(program, inputs, 2);
  assert_true(!accepted || wk_memory_allocations() == allocations);
  return accepted;
}

static void inputs_are_checked(void **state) {
  const wk_pt2 *program = wk_pt2_load(showcase(), NULL);
  assert_true(accepts(program, WK_FLOAT32, WK_SHAPE(8, 2)));
  assert_false(accepts(program, WK_INT64, WK_SHAPE(8, 2)));
  assert_failed_with("input batch_rows must be float32, not int64");
  assert_false(accepts(program, WK_FLOAT32, WK_SHAPE(8)));
  assert_failed_with("input batch_rows has the sizes [8], but");
  assert_false(accepts(program, WK_FLOAT32, WK_SHAPE(8, 1)));
  assert_failed_with(", 2]");
  assert_false(accepts(program, WK_FLOAT32, WK_SHAPE(10, 2)));
  assert_failed_with("at most 9");
  assert_false(accepts(program, WK_FLOAT32, WK_SHAPE(2, 2)));
  assert_failed_with("at least 4");
  assert_false(accepts(program, WK_FLOAT32, WK_SHAPE(6, 2)));
  assert_failed_with("% 3) != 0; input batch_rows has the sizes [6, 2]");
}

static void what_is_not_understood_is_named(void **state) {
  static const char *const cases[][4] = {
      {GRAPH, "% 3", "@ 3", "the guard `(L['batch']['rows'].size()[0] @ 3"},
      {GRAPH, "L['batch']", "L['other']['x']", "other.x.rows is not one of the inputs"},
      {GRAPH, "\"name\": \"other\"", "\"name\": \"novel\"",
       "its argument 'novel' is not understood"},
      {GRAPH, "as_graph", "as_program", "as_program"},
      {WEIGHTS, "\"as_int\": 0", "\"as_int\": 18446744073709551615",
       "18446744073709551615 does not fit in int64"},
      {GRAPH, "\"as_tensor\": {\"name\"", "\"as_tensor\": {\"as_graph\"", "cannot hold as_graph"},
      {GRAPH, "\"major\": 8", "\"major\": 9", "version 9"},
      {GRAPH, "\"buffer\":", "\"cache\":", "an input of the kind cache"},
      {WEIGHTS, "\"dtype\": 7", "\"dtype\": 29",
       "parameter gain: Wick lacks the dtype float8_e4m3fn"},
      {WEIGHTS, "\"storage_offset\": {\"as_int\": 0", "\"storage_offset\": {\"as_int\": 1",
       "parameter gain"},
  };
  for (int i = 0; i < WK_COUNT(cases); i++) {
    assert_null(load_altered(cases[i][0], cases[i][1], cases[i][2]));
    assert_failed_with(cases[i][3]);
  }
  assert_non_null(load_altered(GRAPH, "\"minor\": ", "\"novelty\": [], \"minor\": 1"));
}

static void missing_operators_are_all_listed(void **state) {
  const wk_pt2 *program = load_altered(GRAPH, "torch.ops.aten.mul.", "torch.ops.studio.blend.");
  assert_succeeded();
  assert_int_equal(program->missing_count, 2);
  for (int i = 0; i < program->missing_count; i++) {
    assert_string_equal(program->missing[i].name, "studio::blend.Tensor");
    assert_false(program->missing[i].known);
  }
  assert_false(wk_pt2_check_operators(program));
  assert_failed_with("studio::blend.Tensor");
}

static void a_changed_weight_is_noticed(void **state) {
  const wk_blob *file = showcase();
  void *data;
  wk_blob *copy = wk_blob_new(file->size, &data);
  char *weight =
      memmem(memcpy(data, file->data, file->size), file->size, (float[]){1, 2}, 2 * sizeof(float));
  weight[0] ^= 1;
  assert_null(wk_pt2_load(copy, NULL));
  assert_failed_with("checksum");
}

static const char *damaged_member;

static void load_damaged(wk_blob *blob) {
  const wk_pt2 *program =
      wk_pt2_load(damaged_member ? repack(damaged_member, blob->data, blob->size) : blob, NULL);
  if (program) run(program);
}

static void damage_is_an_error_and_no_worse(void **state) {
  static const char *const members[] = {NULL, GRAPH, WEIGHTS, "data/sample_inputs/model.pt"};
  for (int i = 0; i < WK_COUNT(members); i++) {
    damaged_member = members[i];
    wk_blob *whole = members[i] ? member(members[i]) : showcase();
    load_damaged(whole);
    assert_true(wk_test_damage(whole, 300, load_damaged) > 40);
  }
}

static void load_and_run(void *file) {
  const wk_pt2 *program = wk_pt2_load(file, NULL);
  if (program) run(program);
}

static void any_allocation_may_fail(void **state) {
  wk_test_each_allocation_failure(load_and_run, showcase());
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(a_program_describes_itself),
      WK_TEST(it_runs_from_memory_of_any_alignment),
      WK_TEST(inputs_are_checked),
      WK_TEST(what_is_not_understood_is_named),
      WK_TEST(missing_operators_are_all_listed),
      WK_TEST(a_changed_weight_is_noticed),
      WK_TEST(damage_is_an_error_and_no_worse),
      WK_TEST(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, wk_test_enter_scratch, wk_test_leave_scratch);
}
