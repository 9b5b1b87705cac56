/* Strings. As in TorchScript they are bytes, and only ASCII has case and classes. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "prims/builtins/builtins.h"

static const char whitespace[] = " \t\n\r\f\v";

typedef struct span {
  const char *start, *end;
} span;

static span span_of(wk_box string) {
  return (span){string.string->text, string.string->text + string.string->length};
}

static size_t span_length(span text) { return (size_t)(text.end - text.start); }

static wk_box box_span(span text) { return wk_box_string(text.start, span_length(text)); }

static const char *search(span text, const wk_string *part) {
  return memmem(text.start, span_length(text), part->text, part->length);
}

wk_box wk_box_from_text(wk_text *text) {
  wk_box string = text->failed ? WK_INVALID : wk_box_string(wk_text_string(text), text->length);
  wk_text_free(text);
  return string;
}

static wk_box length(const wk_args *args) {
  return wk_box_int((int64_t)args->at[0].string->length);
}

static wk_box concatenate(const wk_args *args) {
  wk_text text = {0};
  for (int i = 0; i < 2; i++)
    wk_text_append(&text, args->at[i].string->text, args->at[i].string->length);
  return wk_box_from_text(&text);
}

static wk_box get_item(const wk_args *args) {
  const wk_string *string = args->at[0].string;
  int64_t index = args->at[1].integer;
  if (!wk_wrap_index(&index, (int64_t)string->length, "string")) return WK_INVALID;
  return wk_box_string(string->text + index, 1);
}

static wk_box slice(const wk_args *args) {
  const wk_string *string = args->at[0].string;
  wk_slice part;
  if (!wk_slice_resolve(args->at + 1, (int64_t)string->length, &part)) return WK_INVALID;
  wk_text text = {0};
  for (int64_t i = 0; i < part.count; i++)
    wk_text_append(&text, string->text + part.start + i * part.step, 1);
  return wk_box_from_text(&text);
}

static bool append_span(wk_box list, span text) {
  wk_box item = box_span(text);
  return wk_box_ok(list) && wk_box_ok(item) && wk_list_append(list.list, item);
}

static wk_box characters(const wk_args *args) {
  wk_box list = wk_box_list(NULL, 0);
  for (span rest = span_of(args->at[0]); rest.start < rest.end; rest.start++)
    if (!append_span(list, (span){rest.start, rest.start + 1})) return WK_INVALID;
  return list;
}

/* The part to search, from (self, substr, start, end). As in TorchScript, an end of -1 is the end
 * of the string, and -2 is what Python calls -1. */
static span searched_part(const wk_args *args) {
  int64_t given = args->at[3].integer;
  wk_box end = given == -1 ? WK_NONE : wk_box_int(given + (given < 0));
  wk_slice part;
  const wk_string *string = args->at[0].string;
  wk_slice_resolve((wk_box[]){args->at[2], end, wk_box_int(1)}, (int64_t)string->length, &part);
  return (span){string->text + part.start, string->text + part.start + part.count};
}

enum { LAST = 1, REQUIRED = 2 };

static wk_box find(const wk_args *args) {
  span rest = searched_part(args);
  const char *found = NULL;
  for (const char *next; (next = search(rest, args->at[1].string)); rest.start = next + 1) {
    found = next;
    if (!(args->tag & LAST) || next == rest.end) break;
  }
  if (!found && (args->tag & REQUIRED)) return WK_RAISE("ValueError: substring not found");
  return wk_box_int(found ? found - args->at[0].string->text : -1);
}

static wk_box count_matches(const wk_args *args) {
  span rest = searched_part(args);
  const wk_string *part = args->at[1].string;
  if (part->length == 0) return wk_box_int((int64_t)span_length(rest) + 1);
  int64_t count = 0;
  for (const char *next; (next = search(rest, part)); rest.start = next + part->length) count++;
  return wk_box_int(count);
}

static wk_box has_affix(const wk_args *args) {
  span text = searched_part(args);
  const wk_string *part = args->at[1].string;
  if (part->length > span_length(text)) return wk_box_bool(false);
  const char *at = args->tag == LAST ? text.end - part->length : text.start;
  return wk_box_bool(memcmp(at, part->text, part->length) == 0);
}

static wk_box replace(const wk_args *args) {
  span rest = span_of(args->at[0]);
  const wk_string *old = args->at[1].string, *replacement = args->at[2].string;
  wk_text text = {0};
  const char *next = search(rest, old);
  for (int64_t done = 0; next && done != args->at[3].integer; done++) {
    wk_text_append(&text, rest.start, (size_t)(next - rest.start));
    wk_text_append(&text, replacement->text, replacement->length);
    rest.start = next + old->length;
    /* The empty string is found between any two characters. */
    next = old->length ? search(rest, old) : next < rest.end ? next + 1 : NULL;
  }
  wk_text_append(&text, rest.start, span_length(rest));
  return wk_box_from_text(&text);
}

static wk_box split_at_spaces(span rest, int64_t limit) {
  wk_box list = wk_box_list(NULL, 0);
  for (int64_t done = 0;; done++) {
    rest.start += strspn(rest.start, whitespace);
    if (rest.start == rest.end) return list;
    const char *end = rest.start;
    while (end < rest.end && (done == limit || !*end || !strchr(whitespace, *end))) end++;
    if (!append_span(list, (span){rest.start, end})) return WK_INVALID;
    rest.start = end;
  }
}

static wk_box split(const wk_args *args) {
  span rest = span_of(args->at[0]);
  int64_t limit = args->at[2].integer;
  if (wk_box_is_none(args->at[1])) return split_at_spaces(rest, limit);
  const wk_string *separator = args->at[1].string;
  if (separator->length == 0) return WK_RAISE("ValueError: empty separator");
  wk_box list = wk_box_list(NULL, 0);
  const char *next;
  for (int64_t done = 0; done != limit && (next = search(rest, separator)); done++) {
    if (!append_span(list, (span){rest.start, next})) return WK_INVALID;
    rest.start = next + separator->length;
  }
  return append_span(list, rest) ? list : WK_INVALID;
}

static wk_box partition(const wk_args *args) {
  span text = span_of(args->at[0]);
  const wk_string *separator = args->at[1].string;
  if (separator->length == 0) return WK_RAISE("ValueError: empty separator");
  const char *found = search(text, separator);
  span middle = found ? (span){found, found + separator->length} : (span){text.end, text.end};
  return wk_box_tuple(WK_BOXES(box_span((span){text.start, middle.start}), box_span(middle),
                               box_span((span){middle.end, text.end})));
}

static wk_box join(const wk_args *args) {
  const wk_string *separator = args->at[0].string;
  const wk_list *parts = args->at[1].list;
  wk_text text = {0};
  for (int i = 0; i < parts->count; i++) {
    if (i) wk_text_append(&text, separator->text, separator->length);
    wk_text_append(&text, parts->at[i].string->text, parts->at[i].string->length);
  }
  return wk_box_from_text(&text);
}

enum { LEFT = 1, RIGHT = 2 };

static wk_box strip(const wk_args *args) {
  span text = span_of(args->at[0]);
  const wk_string *set = args->at[1].string;
  while ((args->tag & LEFT) && text.start < text.end && memchr(set->text, *text.start, set->length))
    text.start++;
  while ((args->tag & RIGHT) && text.start < text.end &&
         memchr(set->text, text.end[-1], set->length))
    text.end--;
  return box_span(text);
}

/* Not <ctype.h>, whose answers depend on the host's locale. */
enum { LOWER = 1, UPPER = 2, DIGIT = 4, SPACE = 8, OTHER = 16 };

static int class_of(char c) {
  if (c >= 'a' && c <= 'z') return LOWER;
  if (c >= 'A' && c <= 'Z') return UPPER;
  if (c >= '0' && c <= '9') return DIGIT;
  return c && strchr(whitespace, c) ? SPACE : OTHER;
}

static int classes_in(wk_box string) {
  int classes = 0;
  for (size_t i = 0; i < string.string->length; i++) classes |= class_of(string.string->text[i]);
  return classes;
}

static wk_box is_all(const wk_args *args) {
  int classes = classes_in(args->at[0]);
  return wk_box_bool(classes && !(classes & ~args->tag));
}

static wk_box has_only_case(const wk_args *args) {
  return wk_box_bool((classes_in(args->at[0]) & (LOWER | UPPER)) == args->tag);
}

/* The tag has the cases to change from. */
static wk_box change_case(const wk_args *args) {
  wk_box result = box_span(span_of(args->at[0]));
  for (size_t i = 0; wk_box_ok(result) && i < result.string->length; i++)
    if (class_of(result.string->text[i]) & args->tag) result.string->text[i] ^= 'a' ^ 'A';
  return result;
}

static wk_box ordinal(const wk_args *args) {
  const wk_string *string = args->at[0].string;
  if (string->length != 1)
    return WK_RAISE("TypeError: expected a character, but the string has %zu", string->length);
  return wk_box_int((unsigned char)string->text[0]);
}

static wk_box character(const wk_args *args) {
  int64_t code = args->at[0].integer;
  if (code < 0 || code > UINT8_MAX)
    return WK_RAISE("ValueError: %" PRId64 " is not the code of a byte", code);
  return wk_box_string(&(char){(char)code}, 1);
}

static wk_box parse_number(const wk_args *args) {
  span text = span_of(args->at[0]);
  const char *end, *start = text.start + strspn(text.start, whitespace);
  errno = 0;
  wk_box number = args->tag == WK_BOX_INT ? wk_box_int(strtoll(start, (char **)&end, 10))
                                          : wk_box_float(wk_parse_double(start, &end));
  bool overflowed = args->tag == WK_BOX_INT && errno == ERANGE;
  if (end == start || end + strspn(end, whitespace) != text.end || overflowed)
    return WK_RAISE("ValueError: cannot convert '%s' to %s", text.start,
                    wk_box_kind_name(number.kind));
  return number;
}

const wk_primitive wk_builtin_string_primitives[] = {
    {"aten::len.str", length},
    {"aten::add.str", concatenate},
    {"aten::__getitem__.str", get_item},
    {"prim::StringIndex", get_item},
    {"aten::slice.str", slice},
    {"aten::list", characters},
    {"aten::find", find},
    {"aten::rfind", find, LAST},
    {"aten::index.str", find, REQUIRED},
    {"aten::rindex", find, LAST | REQUIRED},
    {"aten::count", count_matches},
    {"aten::startswith", has_affix},
    {"aten::endswith", has_affix, LAST},
    {"aten::replace", replace},
    {"aten::split.str", split},
    {"aten::partition", partition},
    {"aten::join", join},
    {"aten::strip", strip, LEFT | RIGHT},
    {"aten::lstrip", strip, LEFT},
    {"aten::rstrip", strip, RIGHT},
    {"aten::isalpha", is_all, LOWER | UPPER},
    {"aten::isalnum", is_all, LOWER | UPPER | DIGIT},
    {"aten::isdigit", is_all, DIGIT},
    {"aten::isdecimal", is_all, DIGIT},
    {"aten::isnumeric", is_all, DIGIT},
    {"aten::isspace", is_all, SPACE},
    {"aten::islower", has_only_case, LOWER},
    {"aten::isupper", has_only_case, UPPER},
    {"aten::lower", change_case, UPPER},
    {"aten::upper", change_case, LOWER},
    {"aten::swapcase", change_case, LOWER | UPPER},
    {"aten::ord", ordinal},
    {"aten::chr", character},
    {"aten::Int.str", parse_number, WK_BOX_INT},
    {"aten::Float.str", parse_number, WK_BOX_FLOAT},
    {0},
};
