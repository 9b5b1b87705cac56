/* Parses adjacent string literals, and the fields of f-strings. */
#include "script/parser.h"

typedef struct pieces {
  wk_syntax **end;
  wk_text text; /* since the last field */
} pieces;

static void end_text(wk_parser *p, pieces *out, wk_source source) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_STRING);
  node->source = source;
  node->length = out->text.length;
  node->text = wk_parser_text(p, wk_text_string(&out->text), node->length);
  out->end = wk_syntax_append(out->end, node);
  wk_text_free(&out->text);
}

/* The first `}`, `!` or `:` that lies outside brackets and strings. */
static const char *find_expression_end(wk_span field) {
  int depth = 0;
  char quote = 0;
  const char *at = field.start;
  for (; at < field.end; at++) {
    if (quote) {
      if (*at == quote) quote = 0;
    } else if (*at == '"' || *at == '\'') {
      quote = *at;
    } else if (depth == 0 && (*at == '}' || *at == ':' || (*at == '!' && at[1] != '='))) {
      break;
    } else {
      depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
    }
  }
  return at;
}

/* field: '{' expressions ['='] ['!r' | '!s'] '}' */
static void parse_field(wk_parser *p, wk_span *body, pieces *out) {
  wk_source source = wk_span_source(*body);
  wk_span inside = *body;
  inside.start++;
  const char *end = inside.end = find_expression_end(inside);
  bool echoed = end[-1] == '=', quoted = echoed;
  if (echoed) wk_text_append(&out->text, inside.start, (size_t)(inside.end-- - inside.start));
  if (*end == '!' && (end[1] == 'r' || end[1] == 's')) {
    quoted = end[1] == 'r';
    end += 2;
  }
  if (*end != '}') {
    wk_script_fail(source, *end == ':' ? "format specifications are not supported"
                                       : "this field is never closed");
    return;
  }
  end_text(p, out, source);
  wk_syntax *value = wk_parser_run(*p, inside, true, wk_parse_expressions);
  if (!value) return;
  if (quoted) {
    wk_syntax *conversion = wk_parser_node(p, WK_SYNTAX_UNARY);
    *conversion = (wk_syntax){WK_SYNTAX_UNARY, source, .text = "!r", .left = value};
    value = conversion;
  }
  out->end = wk_syntax_append(out->end, value);
  wk_span_advance(body, end + 1);
}

static void parse_literal(wk_parser *p, wk_string_literal literal, pieces *out) {
  wk_span *body = &literal.body;
  literal.has_bytes = p->serialized;
  while (body->start < body->end && !wk_failed()) {
    char c = *body->start;
    if (!literal.formatted || (c != '{' && c != '}')) {
      wk_literal_take_character(&literal, &out->text);
    } else if (body->start[1] == c) {
      wk_text_append(&out->text, &c, 1);
      body->start += 2;
    } else if (c == '{') {
      parse_field(p, body, out);
    } else {
      wk_script_fail(wk_span_source(*body), "a lone '}' in an f-string must be doubled");
    }
  }
}

/* strings: STRING+ */
wk_syntax *wk_parse_strings(wk_parser *p) {
  wk_syntax *format = wk_parser_node(p, WK_SYNTAX_FORMAT), *first = NULL;
  pieces out = {.end = &first};
  for (; wk_parser_peek(p)->kind == WK_TOKEN_STRING; wk_parser_advance(p))
    parse_literal(p, wk_literal_string(p->token->span), &out);
  end_text(p, &out, format->source);
  format->items = first;
  return first->next ? format : first;
}
