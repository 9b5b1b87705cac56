/* The values of number and string tokens. */
#include "script/lexer.h"

#include <string.h>

enum { NOT_A_DIGIT = 99 };

static int digit_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : NOT_A_DIGIT;
}

static wk_box refuse_number(wk_span token, const char *why) {
  wk_script_fail(wk_span_source(token), "%.*s %s", (int)(token.end - token.start), token.start,
                 why);
  return WK_INVALID;
}

static wk_box read_integer(wk_span token, const char *digits, int base) {
  int64_t value = 0;
  do {
    if (digit_value(*digits) >= base) return refuse_number(token, "is not a number");
    if (!wk_mul_fits(value, base, &value) || !wk_add_fits(value, digit_value(*digits), &value))
      return refuse_number(token, "does not fit a 64-bit integer");
  } while (*++digits);
  return wk_box_int(value);
}

/* `text` is the token with no underscores. */
static wk_box read_number(wk_span token, const char *text) {
  int letter = text[0] == '0' ? text[1] | 0x20 : 0;
  int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
  if (base != 10) return read_integer(token, text + 2, base);
  if (!strpbrk(text, ".eEjJ")) {
    if (text[0] == '0' && text[strspn(text, "0")])
      return refuse_number(token, "has a leading zero");
    return read_integer(token, text, base);
  }
  const char *end;
  double value = wk_parse_double(text, &end);
  if ((*end | 0x20) == 'j' && !end[1]) return wk_box_complex(0, value);
  return *end ? refuse_number(token, "is not a number") : wk_box_float(value);
}

wk_box wk_literal_number(wk_span token) {
  wk_text text = {0};
  for (const char *at = token.start; at < token.end; at++)
    if (*at != '_' || digit_value(at[1]) == NOT_A_DIGIT) wk_text_append(&text, at, 1);
  wk_box number = text.failed ? WK_INVALID : read_number(token, wk_text_string(&text));
  wk_text_free(&text);
  return number;
}

wk_string_literal wk_literal_string(wk_span token) {
  wk_string_literal literal = {.body = token};
  const char *at = token.start;
  for (; *at != '"' && *at != '\''; at++) {
    literal.raw |= (*at | 0x20) == 'r';
    literal.formatted |= (*at | 0x20) == 'f';
  }
  int quotes = token.end - at >= 6 && at[1] == *at && at[2] == *at ? 3 : 1;
  literal.body.start = at + quotes;
  literal.body.end -= quotes;
  return literal;
}

static void append_utf8(wk_text *out, uint32_t code) {
  static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
  int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  unsigned char bytes[4];
  for (int i = extra; i > 0; i--, code >>= 6) bytes[i] = 0x80 | (code & 0x3f);
  bytes[0] = (unsigned char)(leads[extra] | code);
  wk_text_append(out, bytes, (size_t)extra + 1);
}

/* \ooo, \xhh, \uhhhh or \Uhhhhhhhh. */
static bool take_character_code(wk_string_literal *literal, wk_text *out) {
  wk_span *body = &literal->body;
  char letter = body->start[1];
  bool octal = digit_value(letter) < 8;
  int base = octal ? 8 : 16, wanted = octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
  const char *at = body->start + (octal ? 1 : 2);
  uint32_t code = 0;
  for (; wanted > 0 && digit_value(*at) < base; wanted--)
    code = code * (uint32_t)base + (uint32_t)digit_value(*at++);
  if ((wanted > 0 && !octal) || code > 0x10ffff)
    return wk_script_fail(wk_span_source(*body), "this \\%c escape is not valid", letter);
  if (octal && literal->has_bytes)
    wk_text_append(out, &(unsigned char){(unsigned char)code}, 1);
  else
    append_utf8(out, code);
  body->start = at;
  return true;
}

bool wk_literal_take_character(wk_string_literal *literal, wk_text *out) {
  static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
  const char *at = literal->body.start;
  char escaped = *at == '\\' && !literal->raw ? at[1] : ' ';
  if (strchr("01234567xuU", escaped)) return take_character_code(literal, out);
  if (escaped == 'N')
    return wk_script_fail(wk_span_source(literal->body), "\\N escapes are not supported: use \\u");
  const char *letter = strchr(letters, escaped);
  if (escaped != '\n') wk_text_append(out, letter ? &meanings[letter - letters] : at, 1);
  wk_span_advance(&literal->body, at + (letter || escaped == '\n' ? 2 : 1));
  return true;
}
