#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local wk_status pending;
static _Thread_local char message[WK_ERROR_CAPACITY];
static _Thread_local uint64_t serial;
static _Thread_local bool sealed;

WK_PRINTF(2, 0) static void record(wk_status status, const char *format, va_list args) {
  if (pending != WK_OK) return;
  /* An argument may point into the last message. */
  char text[WK_ERROR_CAPACITY];
  vsnprintf(text, sizeof text, format, args);
  memcpy(message, text, strlen(text) + 1);
  pending = status;
  static _Atomic uint64_t errors;
  serial = ++errors;
  sealed = false;
}

void wk_error_seal(void) { sealed = true; }

uint64_t wk_error_serial(void) { return serial; }

void wk_error_restore(wk_status status) {
  if (status != WK_OK && serial == 0) wk_fail(status, "no cause was given");
  if (pending == WK_OK) pending = status;
}

bool wk_fail(wk_status status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  record(status, format, args);
  va_end(args);
  return false;
}

void *wk_fail_null(wk_status status, const char *format, ...) {
  va_list args;
  va_start(args, format);
  record(status, format, args);
  va_end(args);
  return NULL;
}

bool wk_error_prefix(const char *format, ...) {
  if (pending == WK_OK || sealed) return false;
  char prefix[WK_ERROR_CAPACITY / 4];
  va_list args;
  va_start(args, format);
  vsnprintf(prefix, sizeof prefix, format, args);
  va_end(args);

  /* The cause matters more than one more piece of context. */
  size_t added = strlen(prefix), length = strlen(message);
  if (added + 2 + length >= sizeof message) return false;
  memmove(message + added + 2, message, length + 1);
  memcpy(message, prefix, added + 1);
  message[added] = ':';
  message[added + 1] = ' ';
  return false;
}

bool wk_error_note(const char *format, ...) {
  size_t length = strlen(message);
  if (pending == WK_OK || sealed || length + 2 >= sizeof message) return false;
  message[length++] = '\n';
  va_list args;
  va_start(args, format);
  vsnprintf(message + length, sizeof message - length, format, args);
  va_end(args);
  return false;
}

wk_status wk_error_status(void) { return pending; }

wk_status wk_error_take(const char **text) {
  wk_status status = pending;
  pending = WK_OK;
  if (text) *text = status == WK_OK ? "" : message;
  return status;
}

const char *wk_error_message(void) { return message; }
