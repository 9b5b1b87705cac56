#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/system.h"

static locale_t c_locale;
static void make_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

/* Returns the thread's previous locale, for uselocale. */
static locale_t use_c_locale(void) {
  static wk_once once = WK_ONCE_INIT;
  wk_call_once(&once, make_c_locale);
  return uselocale(c_locale);
}

static bool make_room(wk_text *text, size_t added) {
  if (text->failed) return false;
  if (text->length + added < text->capacity) return true;
  size_t capacity = 2 * (text->length + added) + 32;
  char *grown = wk_realloc(text->data, capacity, 1);
  if (!grown) return !(text->failed = true);
  text->data = grown;
  text->capacity = capacity;
  return true;
}

void wk_text_append(wk_text *text, const void *bytes, size_t length) {
  if (!make_room(text, length)) return;
  if (length) memcpy(text->data + text->length, bytes, length);
  text->length += length;
  text->data[text->length] = '\0';
}

void wk_text_printf(wk_text *text, const char *format, ...) {
  locale_t host = use_c_locale();
  va_list args, again;
  va_start(args, format);
  va_copy(again, args);
  int length = vsnprintf(NULL, 0, format, args);
  if (length >= 0 && make_room(text, (size_t)length))
    text->length += (size_t)vsnprintf(text->data + text->length, (size_t)length + 1, format, again);
  va_end(again);
  va_end(args);
  uselocale(host);
}

void wk_text_float(wk_text *text, double value) {
  if (!isfinite(value)) {
    wk_text_printf(text, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
    return;
  }
  /* The fewest digits that read back as the same number. */
  char shortest[32];
  int decimals = -1;
  locale_t host = use_c_locale();
  do snprintf(shortest, sizeof shortest, "%.*e", ++decimals, value);
  while (decimals < 16 && strtod(shortest, NULL) != value);
  uselocale(host);

  long exponent = strtol(strchr(shortest, 'e') + 1, NULL, 10);
  if (exponent < -4 || exponent >= 16)
    wk_text_printf(text, "%s", shortest);
  else
    wk_text_printf(text, "%.*f", (int)wk_max(1, decimals - exponent), value);
}

/* The length of the well-formed UTF-8 sequence of two or more bytes at `at`, or 0. */
static size_t multibyte_length(const unsigned char *at, size_t left) {
  size_t length = at[0] < 0xc2 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : at[0] < 0xf5 ? 4 : 0;
  if (length == 0 || length > left) return 0;
  uint32_t code = at[0] & (0xff >> (length + 1));
  for (size_t i = 1; i < length; i++) {
    if ((at[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3f);
  }
  static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

bool wk_is_utf8(const char *bytes, size_t length) {
  for (size_t i = 0, step; i < length; i += step) {
    const unsigned char *at = (const unsigned char *)bytes + i;
    step = *at < 0x80 ? 1 : multibyte_length(at, length - i);
    if (step == 0) return false;
  }
  return true;
}

void wk_text_quoted(wk_text *text, const char *bytes, size_t length) {
  wk_text_append(text, "\"", 1);
  for (size_t i = 0, step; i < length; i += step) {
    const unsigned char *at = (const unsigned char *)bytes + i;
    step = *at < 0x80 ? 1 : multibyte_length(at, length - i);
    if (step == 0) {
      wk_text_printf(text, "\\ufffd");
      step = 1;
    } else if (*at == '"' || *at == '\\' || *at == '\n') {
      wk_text_printf(text, "\\%c", *at == '\n' ? 'n' : *at);
    } else if (*at < 0x20) {
      wk_text_printf(text, "\\u%04x", *at);
    } else {
      wk_text_append(text, at, step);
    }
  }
  wk_text_append(text, "\"", 1);
}

void wk_text_free(wk_text *text) {
  wk_free(text->data);
  *text = (wk_text){0};
}

double wk_parse_double(const char *text, const char **end) {
  locale_t host = use_c_locale();
  char *stop;
  double value = strtod(text, &stop);
  uselocale(host);
  if (end) *end = stop;
  return value;
}

bool wk_words_contain(const char *words, const char *word) {
  size_t length = strlen(word);
  for (const char *at = words; length && (at = strstr(at, word)); at += length)
    if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0')) return true;
  return false;
}

const char *wk_after_identifier(const char *text) {
  size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  return length > 0 && (*text < '0' || *text > '9') ? text + length : NULL;
}
