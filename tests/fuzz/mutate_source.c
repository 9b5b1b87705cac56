/* Changes source text by words and by lines, which mostly leaves something that parses. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

typedef struct span {
  const char *start, *end;
} span;

static bool in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }
static bool in_line(char c) { return c != '\n'; }

/* A longest stretch of such characters, which may be empty. */
static span any_stretch(span text, wk_fuzz_dice *dice, bool (*belongs)(char c)) {
  const char *start = text.start + wk_fuzz_roll(dice, (int)(text.end - text.start)), *end;
  while (start < text.end && !belongs(*start)) start++;
  while (start > text.start && belongs(start[-1])) start--;
  for (end = start; end < text.end && belongs(*end);) end++;
  return (span){start, end};
}

static void append(wk_text *out, span text) {
  wk_text_append(out, text.start, (size_t)(text.end - text.start));
}

static const char *after_indent(span line) { return line.start + strspn(line.start, " "); }

wk_blob *wk_fuzz_mutate_source(wk_blob *input, wk_fuzz_dice *dice) {
  enum { BYTES, REPLACE_LINE, ADD_LINE, NUMBER, WAYS = 7 };
  const char *copy = wk_unbox_string(wk_box_string((const char *)input->data, input->size), NULL);
  int way = wk_fuzz_roll(dice, WAYS);
  if (!copy || input->size == 0 || way == BYTES) return NULL;
  span text = {copy, copy + input->size};
  bool (*unit)(char c) = way == REPLACE_LINE || way == ADD_LINE ? in_line : in_word;
  span old = any_stretch(text, dice, unit), other = any_stretch(text, dice, unit);
  for (int tries = 20; way == NUMBER && tries > 0 && !isdigit((unsigned char)*old.start); tries--)
    old = any_stretch(text, dice, unit);

  wk_text out = {0};
  append(&out, (span){text.start, after_indent(old)});
  if (way == NUMBER)
    wk_text_printf(&out, "%lld", (long long)wk_fuzz_other_int(dice, strtoll(old.start, NULL, 10)));
  else
    append(&out, (span){after_indent(other), other.end});
  if (way == ADD_LINE) wk_text_printf(&out, "\n");
  append(&out, (span){way == ADD_LINE ? old.start : old.end, text.end});
  wk_blob *changed = wk_blob_copy(wk_text_string(&out), out.length);
  wk_text_free(&out);
  return changed;
}
