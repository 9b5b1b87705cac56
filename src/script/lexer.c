/* Splits source text into tokens, turning indentation into INDENT and DEDENT as Python does. */
#include "script/lexer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"
#include "base/system.h"
#include "base/text.h"

enum { TAB_WIDTH = 8 };

/* Measured twice, since indentation whose meaning depends on the width of a tab is an error. */
typedef struct indentation {
  int64_t columns, characters;
} indentation;

typedef struct lexer {
  wk_span rest;
  wk_tokens *tokens;
  bool enclosed;
  int indent_count, bracket_count;
  indentation indents[WK_MAX_NESTING];
  int brackets[WK_MAX_NESTING]; /* the tokens that opened them */
} lexer;

void wk_span_advance(wk_span *span, const char *start) {
  for (const char *at = span->start; (at = memchr(at, '\n', (size_t)(start - at))); span->line++)
    span->line_text = ++at;
  span->start = start;
}

wk_source wk_span_source(wk_span span) {
  return (wk_source){span.file, span.line, (int)(span.start - span.line_text) + 1, span.line_text};
}

bool wk_script_fail(wk_source source, const char *format, ...) {
  if (wk_failed()) return false;
  char message[WK_ERROR_CAPACITY / 4 * 3]; /* leaves room for the place */
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  wk_fail(WK_ERR_SCRIPT, "%s", message);
  return wk_error_locate(&source);
}

bool wk_script_may_nest(wk_source source, int depth, int limit) {
  if (depth >= limit)
    return wk_script_fail(source, "this is nested too deeply: the limit is %d", limit);
  return wk_stack_has_room() ||
         wk_script_fail(source, "this is nested too deeply for this thread's stack");
}

bool wk_script_check_name(wk_source source, size_t length) {
  return length <= WK_MAX_NAME_LENGTH ||
         wk_script_fail(source, "this name is too long: the limit is %d bytes", WK_MAX_NAME_LENGTH);
}

static bool fail(const lexer *l, const char *message) {
  return wk_script_fail(wk_span_source(l->rest), "%s", message);
}

static char peek(const lexer *l, ptrdiff_t ahead) {
  return ahead < l->rest.end - l->rest.start ? l->rest.start[ahead] : '\0';
}

static void skip(lexer *l, ptrdiff_t length) { wk_span_advance(&l->rest, l->rest.start + length); }

static bool emit(lexer *l, wk_token_kind kind, ptrdiff_t length) {
  wk_token token = {kind, l->rest};
  token.span.end = token.span.start + length;
  skip(l, length);
  return WK_PUSH(l->tokens, token);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_quote(char c) { return c == '"' || c == '\''; }
static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f'; }
static bool is_letter(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80);
}

static bool lex_indentation(lexer *l) {
  indentation found = {0};
  for (char c; is_blank(c = peek(l, 0)); skip(l, 1)) {
    found.columns = wk_round_up(found.columns + 1, c == '\t' ? TAB_WIDTH : 1);
    found.characters++;
    if (c == '\f') found = (indentation){0};
  }
  if (strchr("#\n", peek(l, 0))) return true;

  indentation current = l->indents[l->indent_count];
  if (found.columns > current.columns && found.characters > current.characters) {
    if (l->indent_count + 1 == WK_MAX_NESTING) return fail(l, "blocks are nested too deeply");
    l->indents[++l->indent_count] = found;
    return emit(l, WK_TOKEN_INDENT, 0);
  }
  for (; found.columns < current.columns; current = l->indents[--l->indent_count])
    if (!emit(l, WK_TOKEN_DEDENT, 0)) return false;
  if (found.columns == current.columns && found.characters == current.characters) return true;
  return fail(l, "the indentation matches no enclosing block, or mixes tabs and spaces");
}

static bool lex_string(lexer *l, ptrdiff_t prefix) {
  char quote = peek(l, prefix);
  int quotes = peek(l, prefix + 1) == quote && peek(l, prefix + 2) == quote ? 3 : 1;
  ptrdiff_t length = prefix + quotes;
  for (int closing = 0; closing < quotes; length++) {
    char c = peek(l, length);
    if (!c || (c == '\n' && quotes == 1)) return fail(l, "this string is never closed");
    closing = c == quote ? closing + 1 : 0;
    if (c == '\\') length++;
  }
  return emit(l, WK_TOKEN_STRING, length);
}

/* Any other character beyond ASCII passes for a letter. These come with code that was copied from
 * a page, and look like ASCII or like nothing. */
static bool check_letter(lexer *l, ptrdiff_t ahead) {
  static const struct {
    const char *characters, *description;
  } impostors[] = {
      {"\u00a0 \u2002 \u2003 \u2009 \u202f \u3000", "a no-break or other special space"},
      {"\u200b \u200e \u200f \u2060 \ufeff", "an invisible character"},
      {"\u2018 \u2019 \u201c \u201d", "a curly quote"},
      {"\u2010 \u2011 \u2013 \u2014 \u2212", "a dash that is not ASCII's minus"}};
  unsigned char lead = (unsigned char)peek(l, ahead);
  if (lead < 0xc0) return true;
  char character[] = {(char)lead, peek(l, ahead + 1), lead >= 0xe0 ? peek(l, ahead + 2) : '\0', 0};
  for (int i = 0; i < WK_COUNT(impostors); i++) {
    if (!wk_words_contain(impostors[i].characters, character)) continue;
    skip(l, ahead);
    return wk_script_fail(wk_span_source(l->rest), "%s is not allowed here: type it again",
                          impostors[i].description);
  }
  return true;
}

static bool lex_word(lexer *l) {
  ptrdiff_t length = 0;
  for (; is_letter(peek(l, length)) || is_digit(peek(l, length)); length++)
    if (!check_letter(l, length)) return false;
  if (length <= 2 && is_quote(peek(l, length)) &&
      strspn(l->rest.start, "rRfFuUbB") == (size_t)length)
    return lex_string(l, length);
  return emit(l, WK_TOKEN_NAME, length);
}

/* Takes all that could belong to a number; wk_literal_number says whether it is one. */
static bool lex_number(lexer *l) {
  bool hexadecimal = (peek(l, 1) | 0x20) == 'x';
  ptrdiff_t length = 1;
  for (;; length++) {
    char c = peek(l, length);
    bool sign = (c == '+' || c == '-') && (peek(l, length - 1) | 0x20) == 'e' && !hexadecimal;
    if ((c & 0x80) || (!is_letter(c) && !is_digit(c) && c != '.' && !sign)) break;
  }
  return emit(l, WK_TOKEN_NUMBER, length);
}

static bool lex_bracket(lexer *l, char c) {
  if (strchr("([{", c)) {
    if (l->bracket_count == WK_MAX_NESTING) return fail(l, "brackets are nested too deeply");
    l->brackets[l->bracket_count++] = l->tokens->count;
  } else if (l->bracket_count > 0) {
    l->bracket_count--;
  } else {
    return fail(l, "this bracket closes nothing");
  }
  return emit(l, WK_TOKEN_SYMBOL, 1);
}

static bool lex_symbol(lexer *l) {
  char c = peek(l, 0), next = peek(l, 1);
  if (strchr("()[]{}", c)) return lex_bracket(l, c);
  if (!strchr("+-*/%@&|^<>=!:~,;.", c)) return fail(l, "this character is not allowed here");
  if (c == '.' && next == '.' && peek(l, 2) == '.') return emit(l, WK_TOKEN_SYMBOL, 3);
  if (c == '-' && next == '>') return emit(l, WK_TOKEN_SYMBOL, 2);
  int length = next == c && strchr("*/<>", c) ? 2 : 1;
  if (peek(l, length) == '=' && !strchr("~,;.", c)) length++;
  return emit(l, WK_TOKEN_SYMBOL, length);
}

static bool end_statement(lexer *l) {
  wk_tokens *tokens = l->tokens;
  bool open = tokens->count > 0 && tokens->at[tokens->count - 1].kind < WK_TOKEN_NEWLINE;
  return !open || emit(l, WK_TOKEN_NEWLINE, 0);
}

static bool lex_line_end(lexer *l) {
  bool significant = !l->enclosed && l->bracket_count == 0;
  if (significant && !end_statement(l)) return false;
  skip(l, 1);
  return !significant || lex_indentation(l);
}

static bool lex_next(lexer *l) {
  char c = peek(l, 0);
  if (c == '\n') return lex_line_end(l);
  if (is_letter(c)) return lex_word(l);
  if (is_quote(c)) return lex_string(l, 0);
  if (is_digit(c) || (c == '.' && is_digit(peek(l, 1)))) return lex_number(l);
  if (c == '#') {
    while (!strchr("\n", peek(l, 0))) l->rest.start++;
  } else if (c == '\\' && peek(l, 1) == '\n') {
    skip(l, 2);
  } else if (is_blank(c)) {
    l->rest.start++;
  } else {
    return lex_symbol(l);
  }
  return true;
}

bool wk_lex(wk_span text, bool enclosed, wk_tokens *tokens) {
  lexer l = {.rest = text, .tokens = tokens, .enclosed = enclosed};
  if (!enclosed && !lex_indentation(&l)) return false;
  while (peek(&l, 0))
    if (!lex_next(&l)) return false;
  if (l.bracket_count > 0) {
    l.rest = tokens->at[l.brackets[l.bracket_count - 1]].span;
    return fail(&l, "this bracket is never closed");
  }
  if (!enclosed && !end_statement(&l)) return false;
  for (; l.indent_count > 0; l.indent_count--)
    if (!emit(&l, WK_TOKEN_DEDENT, 0)) return false;
  return emit(&l, WK_TOKEN_END, 0);
}
