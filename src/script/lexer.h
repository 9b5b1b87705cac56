/* Python's tokens, and the values of its literals. Source text has only "\n" line ends, and a NUL
 * somewhere at or after the end of each span. */
#pragma once

#include "base/vector.h"
#include "graph/graph.h"

/* A stretch of source text, and the place of its first character. */
typedef struct wk_span {
  const char *start, *end;
  const char *file, *line_text;
  int line;
} wk_span;

typedef enum wk_token_kind {
  WK_TOKEN_NAME, /* also a keyword */
  WK_TOKEN_SYMBOL,
  WK_TOKEN_NUMBER,
  WK_TOKEN_STRING, /* with its prefix and quotes */
  WK_TOKEN_NEWLINE,
  WK_TOKEN_INDENT,
  WK_TOKEN_DEDENT,
  WK_TOKEN_END,
} wk_token_kind;

typedef struct wk_token {
  wk_token_kind kind;
  wk_span span;
} wk_token;

typedef WK_VECTOR(wk_token) wk_tokens;

/* Appends the tokens, the last being WK_TOKEN_END. Line ends mean nothing in `enclosed` text. */
bool wk_lex(wk_span text, bool enclosed, wk_tokens *tokens);

/* Moves the start of a span forward, counting the lines that it passes. */
void wk_span_advance(wk_span *span, const char *start);
wk_source wk_span_source(wk_span span);

/* Records an error in a script, with its place. Always false. */
bool wk_script_fail(wk_source source, const char *format, ...) WK_PRINTF(2, 3);
/* wk_may_nest, as an error in a script. */
bool wk_script_may_nest(wk_source source, int depth, int limit);

/* Fails for a dotted name so long that copying it into others could use up the memory. */
bool wk_script_check_name(wk_source source, size_t length);

/* The int, float or complex number that a number token spells. */
wk_box wk_literal_number(wk_span token);

typedef struct wk_string_literal {
  wk_span body; /* between the quotes */
  bool raw, formatted;
  bool has_bytes; /* an octal escape is a byte, as in TorchScript, and not a character */
} wk_string_literal;

wk_string_literal wk_literal_string(wk_span token);
/* Appends the character or the escape sequence at the start of the body, and moves past it. */
bool wk_literal_take_character(wk_string_literal *literal, wk_text *out);
