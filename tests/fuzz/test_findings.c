/* Gives each target the inputs that once broke it. They lie in findings/TARGET/: a file is one
 * input, except that each line of a .txt file is one, unless it is a comment. */
#include <glob.h>
#include <stdio.h>

#include "formats/bytes.h"
#include "fuzz.h"
#include "support.h"

static void replay_lines(const wk_fuzz_target *target, const wk_blob *file) {
  for (const uint8_t *line = file->data, *end = line + file->size, *newline;
       (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1)
    if (newline > line && *line != '#') wk_fuzz_run(target, line, (size_t)(newline - line));
}

static size_t replay_files(const wk_fuzz_target *target, const char *pattern) {
  glob_t paths;
  if (glob(pattern, 0, NULL, &paths) != 0) return 0;
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    print_message("%s\n", paths.gl_pathv[i]);
    const wk_blob *file = wk_blob_open(paths.gl_pathv[i], WK_FILE_COPY);
    assert_non_null(file);
    if (wk_ends_with(paths.gl_pathv[i], ".txt"))
      replay_lines(target, file);
    else
      wk_fuzz_run(target, file->data, file->size);
  }
  size_t count = paths.gl_pathc;
  globfree(&paths);
  return count;
}

static void no_finding_comes_back(void **state) {
  size_t replayed = 0;
  for (const wk_fuzz_target *target = wk_fuzz_targets; target->name; target++) {
    char pattern[sizeof WK_FINDINGS + 64];
    snprintf(pattern, sizeof pattern, WK_FINDINGS "/%s/*", target->name);
    replayed += replay_files(target, pattern);
  }
  glob_t all;
  assert_int_equal(glob(WK_FINDINGS "/*/*", 0, NULL, &all), 0);
  assert_int_equal(replayed, all.gl_pathc);
  globfree(&all);
}

int main(void) {
  const struct CMUnitTest tests[] = {WK_TEST(no_finding_comes_back)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
