/* Sticky errors. The first failure on a thread is kept, in a fixed buffer, until it is taken.
 * A function that fails records the cause here and returns false, NULL or an invalid box. */
#pragma once

#include <wick/tensor.h>

#include "base/common.h"

enum { WK_ERROR_CAPACITY = 4096 };

/* Records an error unless one is pending. Always false, for `return wk_fail(...)`. */
bool wk_fail(wk_status status, const char *format, ...) WK_PRINTF(2, 3);
/* The same for functions that return a pointer. Always NULL. */
void *wk_fail_null(wk_status status, const char *format, ...) WK_PRINTF(2, 3);

/* Puts "TEXT: " before the pending message, or "\nTEXT" after it. Always false. */
bool wk_error_prefix(const char *format, ...) WK_PRINTF(1, 2);
bool wk_error_note(const char *format, ...) WK_PRINTF(1, 2);

/* The pending message takes no more prefixes or notes: it is about something that happened
 * elsewhere. */
void wk_error_seal(void);

/* A number for the thread's last error, pending or taken, which no other error has. 0 for none. */
uint64_t wk_error_serial(void);
/* Makes the last error pending again, unless one is or `status` is WK_OK. */
void wk_error_restore(wk_status status);

static inline bool wk_failed(void) { return wk_error_status() != WK_OK; }
