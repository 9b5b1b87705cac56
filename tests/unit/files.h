/* Files for tests: fixtures, a scratch folder, and damaged copies. */
#pragma once

#include "base/file.h"

#define WK_FIXTURE(name) wk_blob_open(WK_FIXTURES "/" name, WK_FILE_MAP)

/* Makes an empty folder the working directory of a group of tests; and removes it. */
int wk_test_enter_scratch(void **state);
int wk_test_leave_scratch(void **state);
int wk_test_scratch_files(void);

/* Calls `read` in a scope on `count` copies of the file, each cut short or with a byte changed.
 * Nothing may leak or fail for a reason of Wick's own. Returns how many were refused. */
int wk_test_damage(const wk_blob *file, int count, void (*read)(wk_blob *damaged));
