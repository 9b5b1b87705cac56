#include "files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "support.h"

static char scratch[4096];

int wk_test_enter_scratch(void **state) {
  const char *parent = getenv("TMPDIR");
  snprintf(scratch, sizeof scratch, "%s/wick-test-XXXXXX", parent ? parent : "/tmp");
  return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int visit_scratch(bool remove) {
  int count = 0;
  DIR *folder = opendir(scratch);
  for (const struct dirent *entry; folder && (entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    if (remove) unlinkat(dirfd(folder), entry->d_name, 0);
    count++;
  }
  if (folder) closedir(folder);
  return count;
}

int wk_test_scratch_files(void) { return visit_scratch(false); }

int wk_test_leave_scratch(void **state) {
  visit_scratch(true);
  return rmdir(scratch);
}

static wk_status read_damaged(const wk_blob *file, bool cut, void (*read)(wk_blob *damaged)) {
  wk_scope scope = wk_scope_begin();
  size_t at = (size_t)wk_test_int(0, (int64_t)file->size - 1);
  void *data;
  wk_blob *damaged = wk_blob_new(cut ? at : file->size, &data);
  memcpy(data, file->data, damaged->size);
  if (!cut) ((uint8_t *)data)[at] ^= (uint8_t)(1 << wk_test_int(0, 7));
  read(damaged);
  wk_scope_end(scope, NULL);
  return wk_error_take(NULL);
}

int wk_test_damage(const wk_blob *file, int count, void (*read)(wk_blob *damaged)) {
  int refused = 0;
  for (int i = 0; i < count; i++) {
    int64_t live = wk_memory_live_blocks();
    wk_status status = read_damaged(file, i % 8 == 0, read);
    assert_int_not_equal(status, WK_ERR_INTERNAL);
    assert_int_equal(wk_memory_live_blocks(), live);
    refused += status != WK_OK;
  }
  return refused;
}
