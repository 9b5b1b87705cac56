/* A write that fails midway, or whose process dies midway, leaves the old file whole.
 *
 * The limit on the size of files brings about either, at any byte: a write that passes it is ended
 * by SIGXFSZ, with no chance to clean up; or, if that is ignored, fails as on a full disk. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <wick/grad.h>

#include "files.h"
#include "formats/tensor_file.h"
#include "programs.h"

typedef struct attempt {
  const char *path;
  wk_status (*write)(const char *path);
  rlim_t room;
  bool dies;
} attempt;

static wk_runner *runner;

static wk_status save_weights(const char *path) { return wk_runner_save_weights(runner, path); }

/* As `-o` does. */
static wk_status write_results(const char *path) {
  wk_box results = wk_box_dict();
  wk_dict_set(results.dict, wk_box_text("x"), WK_CALL("aten::ones", WK_INTS(300)));
  wk_tensor_file_write(path, results.dict);
  return wk_error_take(NULL);
}

/* As `--profile` does. */
static wk_status write_text(const char *path) {
  static const char text[1000] = "new";
  wk_file_write(path, text, sizeof text);
  return wk_error_take(NULL);
}

static bool fails_for_want_of_room(void *context) {
  const attempt *a = context;
  signal(SIGXFSZ, a->dies ? SIG_DFL : SIG_IGN);
  return setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
         setrlimit(RLIMIT_FSIZE, &(struct rlimit){a->room, a->room}) == 0 &&
         a->write(a->path) == WK_ERR_IO && strstr(wk_error_message(), a->path);
}

static void check_writer(const char *path, wk_status (*write)(const char *path)) {
  assert_ok(write(path));
  size_t size = wk_blob_open(path, WK_FILE_COPY)->size;
  assert_true(wk_file_write(path, "old", 3));
  const rlim_t rooms[] = {0, 9, size / 2, size - 1};
  for (int i = 0; i < 2 * WK_COUNT(rooms); i++) {
    attempt a = {path, write, rooms[i / 2], i % 2};
    int files = wk_test_scratch_files(), status = wk_test_in_child(fails_for_want_of_room, &a);
    assert_true(a.dies ? WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ : status == 0);
    assert_int_equal(wk_test_scratch_files(), files + a.dies); /* the dead leave their draft */
    const wk_blob *file = wk_blob_open(path, WK_FILE_COPY);
    assert_true(file->size == 3 && memcmp(file->data, "old", 3) == 0);
  }
  assert_ok(write(path));
  assert_int_equal(wk_blob_open(path, WK_FILE_COPY)->size, size);
}

static void every_writer_leaves_the_old_file_whole(void **state) {
  runner = wk_test_runner_of(wk_test_load_file(LISTENER, NULL), NULL);
  check_writer("weights.safetensors", save_weights);
  check_writer("results.safetensors", write_results);
  check_writer("results.npz", write_results);
  check_writer("result.npy", write_results);
  check_writer("trace.json", write_text);
  wk_runner_free(runner);
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(every_writer_leaves_the_old_file_whole)};
  return cmocka_run_group_tests(tests, wk_test_enter_scratch, wk_test_leave_scratch);
}
