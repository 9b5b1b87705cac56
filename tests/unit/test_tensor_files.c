/* Blobs, pickles, and the files that carry tensors. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files.h"
#include "formats/bytes.h"
#include "formats/pickle.h"
#include "formats/sniff.h"
#include "formats/tensor_file.h"
#include "prims/copy.h"
#include "support.h"

#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

static wk_tensor *named(wk_box tensors, const char *name) {
  assert_succeeded();
  return wk_unbox_tensor(wk_dict_get(tensors.dict, wk_box_text(name)));
}

static wk_tensor *table(wk_dtype dtype) {
  return wk_test_tensor(dtype, WK_SHAPE(2, 3), WK_VALUES(0, 1, 2, 3, 4, 5));
}

static wk_box read_path(const char *path) {
  return wk_tensor_file_read(wk_blob_open(path, WK_FILE_MAP), WK_STORAGE_VARIABLE);
}

static wk_dict *some_tensors(void) {
  wk_box tensors = wk_box_dict();
  wk_box transposed = WK_CALL("aten::t", wk_box_tensor(table(WK_INT16)));
  wk_dict_set(tensors.dict, wk_box_text("a/flags"), wk_box_tensor(table(WK_UINT8)));
  wk_dict_set(tensors.dict, wk_box_text("a/\"strided\""), transposed);
  wk_dict_set(tensors.dict, wk_box_text("a/scalar"),
              wk_box_tensor(wk_test_random(WK_FLOAT64, 0, NULL)));
  wk_dict_set(tensors.dict, wk_box_text("a/empty"),
              wk_box_tensor(wk_test_random(WK_FLOAT16, WK_SHAPE(0))));
  return tensors.dict;
}

static void what_is_written_is_read_back(void **state) {
  const wk_dict *tensors = some_tensors();
  static const char *const paths[] = {"all.safetensors", "all.NPZ"};
  for (int i = 0; i < WK_COUNT(paths); i++) {
    assert_true(wk_tensor_file_write(paths[i], tensors));
    wk_box read = read_path(paths[i]);
    for (int k = 0; k < tensors->keys->count; k++)
      assert_close(named(read, tensors->keys->at[k].string->text), tensors->values->at[k].tensor,
                   0);
  }
  wk_box one = wk_box_dict();
  wk_dict_set(one.dict, wk_box_text("x"), wk_box_tensor(table(WK_BFLOAT16)));
  assert_true(wk_tensor_file_write("one.npy", one.dict));
  assert_close(read_path("one.npy").tensor, table(WK_FLOAT32), 0);
  assert_false(wk_tensor_file_write("many.npy", tensors));
  assert_failed_with("holds one tensor");
}

static void a_name_that_safetensors_would_lose_is_refused(void **state) {
  static const char *const names[] = {"__metadata__", "caf\xe9"};
  for (int i = 0; i < WK_COUNT(names); i++) {
    wk_box one = wk_box_dict();
    wk_dict_set(one.dict, wk_box_text(names[i]), wk_box_tensor(table(WK_FLOAT32)));
    assert_false(wk_tensor_file_write("lost.safetensors", one.dict));
    assert_failed_with("cannot hold a tensor named");
    assert_false(wk_file_exists("lost.safetensors"));
  }
}

static void a_file_is_written_whole_or_not_at_all(void **state) {
  assert_true(wk_file_write("kept", "old", 3));
  int files = wk_test_scratch_files();
  wk_scope scope = wk_scope_begin();
  assert_true(wk_writer_append(wk_writer_open("kept"), "newer", 5));
  wk_scope_end(scope, NULL);
  assert_int_equal(wk_test_scratch_files(), files);
  assert_int_equal(wk_blob_open("kept", WK_FILE_COPY)->size, 3);

  assert_int_equal(symlink("kept", "link"), 0);
  assert_true(wk_file_write("link", "newer", 5));
  assert_int_equal(wk_blob_open("kept", WK_FILE_COPY)->size, 5);
  assert_false(wk_file_write("absent/file", "x", 1));
  assert_failed_with("absent/file: cannot create it");
}

static void a_pipe_is_read_to_its_end(void **state) {
  int ends[2];
  char path[32];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], "through", 7), 7);
  close(ends[1]);
  snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
  const wk_blob *blob = wk_blob_open(path, WK_FILE_MAP);
  close(ends[0]);
  assert_int_equal(blob->size, 7);
  assert_memory_equal(blob->data, "through", 7);
}

static void numpy_layouts_and_dtypes_are_understood(void **state) {
  wk_box arrays = read_path(WK_FIXTURES "/arrays.npz");
  assert_close(named(arrays, "fortran"), table(WK_FLOAT32), 0);
  assert_close(named(arrays, "big_endian"), table(WK_FLOAT32), 0);
  assert_close(named(arrays, "unsigned"), table(WK_INT64), 0);
}

static void a_checkpoint_stays_in_its_file_and_keeps_its_sharing(void **state) {
  wk_blob *files[] = {WK_FIXTURE("checkpoint_2.pt"), WK_FIXTURE("checkpoint_5.pt")};
  for (int i = 0; i < WK_COUNT(files); i++) {
    wk_box tensors = wk_tensor_file_read(files[i], WK_STORAGE_WEIGHT);
    wk_tensor *whole = named(tensors, "model.table"), *column = named(tensors, "model.column");
    assert_int_equal(tensors.dict->keys->count, 3);
    assert_close(whole, table(WK_FLOAT32), 0);
    assert_close(column, wk_test_tensor(WK_FLOAT32, WK_SHAPE(2), WK_VALUES(1, 4)), 0);
    assert_close(named(tensors, "model.half"), table(WK_BFLOAT16), 0);
    assert_ptr_equal(whole->storage, column->storage);
    assert_true(whole->storage->file_backed);
  }
}

static wk_box no_storage(wk_pickle_hooks *self, wk_box id) { return WK_NONE; }

static wk_box unpickle(const uint8_t *data, size_t size) {
  return wk_pickle_load(data, size, &(wk_pickle_hooks){no_storage, wk_pickle_instance});
}

static void a_pickle_is_only_data(void **state) {
  wk_box numbers =
      unpickle(BYTES("\x80\x02(J\xfe\xff\xff\xff\x8a\x02\x00\x80G?\xe0\0\0\0\0\0\0t."));
  assert_true(wk_box_same(
      numbers, wk_box_tuple(WK_BOXES(wk_box_int(-2), wk_box_int(-32768), wk_box_float(0.5)))));
  assert_string_equal(wk_pickle_class(unpickle(BYTES("\x80\x02"
                                                     "cmath\nsqrt\nK\x04\x85R."))),
                      "math.sqrt");
}

static void a_pickle_cannot_be_cyclic_or_enormous(void **state) {
  unpickle(BYTES("\x80\x02]q\x00h\x00"
                 "a."));
  assert_failed_with("cyclic");
  wk_text doubling = {0};
  wk_text_printf(&doubling, "N");
  for (int i = 0; i < 40; i++) wk_text_printf(&doubling, "q\1h\1\x86");
  unpickle((const uint8_t *)doubling.data, doubling.length);
  assert_failed_with("too large");
  /* What a call copies counts, even if its result is dropped. */
  doubling.length = 1 + 20 * strlen("q\1h\1\x86");
  wk_text_printf(&doubling, "q\1");
  for (int i = 0; i < 40; i++) wk_text_printf(&doubling, "U\1fh\1R0");
  unpickle((const uint8_t *)doubling.data, doubling.length);
  assert_failed_with("too large");
  wk_text_free(&doubling);
}

static void mix_ups_are_explained(void **state) {
  static const char *const cases[][2] = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"\x08\x09\x12\x07pytorch", "ONNX"},
      {"<!doctype html>", "web page"},
      {"\xff\xfe#", "save it as UTF-8"},
      {"\x1f\x8b\x08", "gzip"},
      {"PK\3\4 and then nothing", "cut off"},
      {"\x80\x02\x8a\x0a", "pickle"},
  };
  for (int i = 0; i < WK_COUNT(cases); i++) {
    wk_tensor_file_read(wk_blob_borrow(cases[i][0], strlen(cases[i][0])), WK_STORAGE_VARIABLE);
    assert_failed_with(cases[i][1]);
  }
}

/* Touches every element, so that a sanitizer sees any that lies outside the file. */
static void read_and_copy(wk_blob *blob) {
  wk_box tensors = wk_tensor_file_read(blob, WK_STORAGE_WEIGHT);
  for (int i = 0; tensors.kind == WK_BOX_DICT && i < tensors.dict->values->count; i++)
    wk_tensor_clone(tensors.dict->values->at[i].tensor);
}

static void damage_is_an_error_and_no_worse(void **state) {
  assert_true(wk_tensor_file_write("whole.safetensors", some_tensors()));
  wk_blob *files[] = {wk_blob_open("whole.safetensors", WK_FILE_MAP), WK_FIXTURE("arrays.npz"),
                      WK_FIXTURE("checkpoint_2.pt"), WK_FIXTURE("checkpoint_5.pt")};
  for (int i = 0; i < WK_COUNT(files); i++) {
    read_and_copy(files[i]);
    assert_true(wk_test_damage(files[i], 2000, read_and_copy) > 500);
  }
}

static void write_and_read(void *tensors) {
  static const char *const paths[] = {"again.safetensors", "again.npz"};
  for (int i = 0; i < WK_COUNT(paths); i++)
    if (wk_tensor_file_write(paths[i], tensors)) read_path(paths[i]);
  read_path(WK_FIXTURES "/arrays.npz");
  read_path(WK_FIXTURES "/checkpoint_5.pt");
}

static void any_allocation_may_fail(void **state) {
  wk_test_each_allocation_failure(write_and_read, some_tensors());
}

int main(void) {
  const struct CMUnitTest tests[] = {
      WK_TEST(what_is_written_is_read_back),
      WK_TEST(a_name_that_safetensors_would_lose_is_refused),
      WK_TEST(a_file_is_written_whole_or_not_at_all),
      WK_TEST(a_pipe_is_read_to_its_end),
      WK_TEST(numpy_layouts_and_dtypes_are_understood),
      WK_TEST(a_checkpoint_stays_in_its_file_and_keeps_its_sharing),
      WK_TEST(a_pickle_is_only_data),
      WK_TEST(a_pickle_cannot_be_cyclic_or_enormous),
      WK_TEST(mix_ups_are_explained),
      WK_TEST(damage_is_an_error_and_no_worse),
      WK_TEST(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, wk_test_enter_scratch, wk_test_leave_scratch);
}
