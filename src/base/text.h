/* A growing string. A zeroed wk_text is empty. After a failed append the rest do nothing, so one
 * check of `failed` at the end is enough. */
#pragma once

#include <string.h>

#include "base/common.h"

typedef struct wk_text {
  char *data; /* terminated by NUL; NULL while nothing was appended */
  size_t length, capacity;
  bool failed;
} wk_text;

void wk_text_append(wk_text *text, const void *bytes, size_t length);
void wk_text_printf(wk_text *text, const char *format, ...) WK_PRINTF(2, 3);
/* As Python's repr() writes a float, whatever the host's locale. */
void wk_text_float(wk_text *text, double value);
/* In double quotes, with JSON's escapes. */
void wk_text_quoted(wk_text *text, const char *bytes, size_t length);
void wk_text_free(wk_text *text);

static inline const char *wk_text_string(const wk_text *text) {
  return text->data ? text->data : "";
}

/* strtod in the "C" locale: a host program may have chosen one with a decimal comma. */
double wk_parse_double(const char *text, const char **end);

/* What follows `prefix` in `text`; NULL if it does not start so. */
static inline const char *wk_after_prefix(const char *text, const char *prefix) {
  size_t length = strlen(prefix);
  return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool wk_ends_with(const char *text, const char *ending) {
  size_t length = strlen(text);
  return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

bool wk_is_utf8(const char *bytes, size_t length);

/* Whether `word` is one of the words that single spaces separate in `words`. */
bool wk_words_contain(const char *words, const char *word);
/* What follows the identifier that starts a text; NULL if none does. */
const char *wk_after_identifier(const char *text);
