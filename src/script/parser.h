/* What the two halves of the parser share.
 *
 * No rule checks for failure. After an error the parser sees only the end of the text, so every
 * loop stops; and a rule always returns a node, if only the spare one, whose tree is dropped. */
#pragma once

#include "base/error.h"
#include "script/syntax.h"

typedef struct wk_parser {
  wk_arena *arena;
  const wk_token *token, *last;
  int depth;
  bool serialized; /* the code of a TorchScript archive */
  wk_syntax spare;
} wk_parser;

typedef wk_syntax *wk_rule_fn(wk_parser *p);

/* Reads all of the text by one rule. The result means nothing if an error is pending. */
wk_syntax *wk_parser_run(wk_parser outer, wk_span text, bool enclosed, wk_rule_fn *rule);
/* Applies a rule that may recur, within the limit on nesting. */
wk_syntax *wk_parser_nest(wk_parser *p, wk_rule_fn *rule);

const wk_token *wk_parser_peek(wk_parser *p);
void wk_parser_advance(wk_parser *p);
/* Each takes a keyword or symbol. */
bool wk_token_is(const wk_token *token, const char *text);
bool wk_parser_at(wk_parser *p, const char *text);
bool wk_parser_accept(wk_parser *p, const char *text);
void wk_parser_expect(wk_parser *p, const char *text);
/* Fails with "expected WHAT". */
wk_syntax *wk_parser_expected(wk_parser *p, const char *what);

/* A node at the current token. */
wk_syntax *wk_parser_node(wk_parser *p, wk_syntax_kind kind);
/* A copy in the arena. */
const char *wk_parser_text(wk_parser *p, const char *text, size_t length);
bool wk_parser_at_name(wk_parser *p);
const char *wk_parser_name(wk_parser *p);

/* Puts a node at the end of a list, and returns the new end. */
static inline wk_syntax **wk_syntax_append(wk_syntax **end, wk_syntax *node) {
  *end = node;
  return &node->next;
}

wk_syntax *wk_parse_expression(wk_parser *p);
/* Both give a tuple where there is a comma. Targets end before `in`. */
wk_syntax *wk_parse_expressions(wk_parser *p);
wk_syntax *wk_parse_targets(wk_parser *p);
wk_syntax *wk_parse_strings(wk_parser *p);
/* The operator of an augmented assignment such as `+=`, or NULL if this token is not one. */
const char *wk_parse_augmented_operator(wk_parser *p);
