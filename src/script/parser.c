/* The parser's cursor over tokens, and the nodes that it makes. */
#include "script/parser.h"
#include "base/limits.h"

static const char *const keywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

/* TorchScript does not reserve these, and names a variable after the submodule that it holds. */
static const char names_in_archives[] = "async await except finally from lambda nonlocal try yield";

wk_syntax *wk_parser_run(wk_parser outer, wk_span text, bool enclosed, wk_rule_fn *rule) {
  wk_tokens tokens = {0};
  wk_syntax *tree = NULL;
  if (wk_lex(text, enclosed, &tokens)) {
    wk_parser p = {outer.arena, tokens.at, &tokens.at[tokens.count - 1], outer.depth,
                   outer.serialized};
    tree = rule(&p);
    if (p.token != p.last) wk_parser_expected(&p, enclosed ? "'}'" : "a statement");
  }
  wk_free(tokens.at);
  return wk_failed() ? NULL : tree;
}

wk_syntax *wk_parser_nest(wk_parser *p, wk_rule_fn *rule) {
  if (!wk_script_may_nest(wk_span_source(p->token->span), p->depth, WK_MAX_NESTING))
    return &p->spare;
  p->depth++;
  wk_syntax *node = rule(p);
  p->depth--;
  return node;
}

const wk_token *wk_parser_peek(wk_parser *p) {
  if (wk_failed()) p->token = p->last;
  return p->token;
}

void wk_parser_advance(wk_parser *p) {
  if (p->token != p->last) p->token++;
}

bool wk_token_is(const wk_token *token, const char *text) {
  return token->kind <= WK_TOKEN_SYMBOL && *token->span.start == *text &&
         wk_after_prefix(token->span.start, text) == token->span.end;
}

bool wk_parser_at(wk_parser *p, const char *text) {
  return wk_token_is(p->token, text) && wk_parser_peek(p) != p->last;
}

bool wk_parser_accept(wk_parser *p, const char *text) {
  if (!wk_parser_at(p, text)) return false;
  wk_parser_advance(p);
  return true;
}

static void fail_expecting(wk_parser *p, const char *quote, const char *what) {
  static const char *const descriptions[] = {[WK_TOKEN_NUMBER] = "a number",
                                             [WK_TOKEN_STRING] = "a string",
                                             [WK_TOKEN_NEWLINE] = "the end of the line",
                                             [WK_TOKEN_INDENT] = "an indented block",
                                             [WK_TOKEN_DEDENT] = "the end of the block",
                                             [WK_TOKEN_END] = "the end of the text"};
  wk_span span = p->token->span;
  const char *found = descriptions[p->token->kind];
  if (found)
    wk_script_fail(wk_span_source(span), "expected %s%s%s, not %s", quote, what, quote, found);
  else
    wk_script_fail(wk_span_source(span), "expected %s%s%s, not '%.*s'", quote, what, quote,
                   (int)(span.end - span.start), span.start);
}

void wk_parser_expect(wk_parser *p, const char *text) {
  if (!wk_parser_accept(p, text)) fail_expecting(p, "'", text);
}

wk_syntax *wk_parser_expected(wk_parser *p, const char *what) {
  fail_expecting(p, "", what);
  return &p->spare;
}

wk_syntax *wk_parser_node(wk_parser *p, wk_syntax_kind kind) {
  wk_syntax *node = WK_ARENA_NEW(p->arena, wk_syntax);
  if (!node) return &p->spare;
  node->kind = kind;
  node->source = wk_span_source(p->token->span);
  return node;
}

const char *wk_parser_text(wk_parser *p, const char *text, size_t length) {
  const char *copy = wk_arena_strndup(p->arena, text, length);
  return copy ? copy : "";
}

bool wk_parser_at_name(wk_parser *p) {
  if (wk_parser_peek(p)->kind != WK_TOKEN_NAME) return false;
  for (int i = 0; i < WK_COUNT(keywords); i++)
    if (wk_token_is(p->token, keywords[i]))
      return p->serialized && wk_words_contain(names_in_archives, keywords[i]);
  return true;
}

const char *wk_parser_name(wk_parser *p) {
  if (!wk_parser_at_name(p)) {
    wk_parser_expected(p, "a name");
    return "";
  }
  wk_span span = p->token->span;
  wk_parser_advance(p);
  return wk_parser_text(p, span.start, (size_t)(span.end - span.start));
}
