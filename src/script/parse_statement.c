/* Parses statements: a function for each rule, with the rule as its comment. */
#include "script/parser.h"

static wk_syntax *parse_statements(wk_parser *p);

static bool accept_kind(wk_parser *p, wk_token_kind kind) {
  if (wk_parser_peek(p)->kind != kind) return false;
  wk_parser_advance(p);
  return true;
}

static void expect_line_end(wk_parser *p) {
  if (!accept_kind(p, WK_TOKEN_NEWLINE)) wk_parser_expected(p, "the end of the line");
}

/* A node for the current keyword, which it takes. */
static wk_syntax *begin(wk_parser *p, wk_syntax_kind kind) {
  wk_syntax *node = wk_parser_node(p, kind);
  wk_parser_advance(p);
  return node;
}

static const char *join(wk_parser *p, const char *left, const char *middle, const char *right) {
  wk_text text = {0};
  wk_text_printf(&text, "%s%s%s", left, middle, right);
  wk_script_check_name(wk_span_source(p->token->span), text.length);
  const char *joined = wk_parser_text(p, wk_text_string(&text), text.length);
  wk_text_free(&text);
  return joined;
}

/* dotted: NAME ('.' NAME)* */
static const char *parse_dotted(wk_parser *p) {
  const char *name = wk_parser_name(p);
  while (wk_parser_accept(p, ".")) name = join(p, name, ".", wk_parser_name(p));
  return name;
}

/* alias: dotted ['as' NAME]. `module` is what follows `from`, or NULL. */
static wk_syntax *parse_alias(wk_parser *p, const char *module) {
  wk_syntax *alias = wk_parser_node(p, WK_SYNTAX_KEYWORD);
  wk_syntax *target = alias->left = wk_parser_node(p, WK_SYNTAX_NAME);
  const char *name = parse_dotted(p);
  if (wk_parser_accept(p, "as"))
    alias->text = wk_parser_name(p);
  else /* `import a.b` binds `a` */
    alias->text = name = wk_parser_text(p, name, strcspn(name, "."));
  target->text = module ? join(p, module, wk_same_text(module, ".") ? "" : ".", name) : name;
  return alias;
}

/* import: ['from' ['.'] dotted] 'import' ['('] alias (',' alias)* [','] [')'] | ... 'import' '*' */
static wk_syntax *parse_import(wk_parser *p) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_IMPORT), **end = &node->items;
  const char *module = NULL;
  if (wk_parser_accept(p, "from")) {
    module = wk_parser_accept(p, ".") ? "." : "";
    if (!wk_parser_at(p, "import")) module = join(p, module, "", parse_dotted(p));
  }
  wk_parser_expect(p, "import");
  if (module && wk_parser_accept(p, "*")) return node;
  bool enclosed = wk_parser_accept(p, "(");
  do end = wk_syntax_append(end, parse_alias(p, module));
  while (wk_parser_accept(p, ",") && !wk_parser_at(p, ")"));
  if (enclosed) wk_parser_expect(p, ")");
  return node;
}

/* assignment: expressions [':' expression] ('=' expressions)*
 *           | expressions AUGMENTED expressions */
static wk_syntax *parse_assignment(wk_parser *p) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_EXPRESSION);
  wk_syntax *first = node->left = wk_parse_expressions(p);
  if ((node->text = wk_parse_augmented_operator(p))) {
    node->kind = WK_SYNTAX_AUGMENTED;
    wk_parser_advance(p);
    node->right = wk_parse_expressions(p);
    return node;
  }
  if (!wk_parser_at(p, ":") && !wk_parser_at(p, "=")) return node;
  node->kind = WK_SYNTAX_ASSIGN;
  if (wk_parser_accept(p, ":")) node->annotation = wk_parse_expression(p);
  wk_syntax **end = wk_syntax_append(&node->items, first);
  while (wk_parser_accept(p, "=")) {
    if (node->right) end = wk_syntax_append(end, node->right);
    node->right = wk_parse_expressions(p);
  }
  return node;
}

/* return: 'return' [expressions] */
static wk_syntax *parse_return(wk_parser *p) {
  wk_syntax *node = begin(p, WK_SYNTAX_RETURN);
  if (p->token->kind != WK_TOKEN_NEWLINE && !wk_parser_at(p, ";"))
    node->left = wk_parse_expressions(p);
  return node;
}

/* assert: 'assert' expression [',' expression] */
static wk_syntax *parse_assert(wk_parser *p) {
  wk_syntax *node = begin(p, WK_SYNTAX_ASSERT);
  node->test = wk_parse_expression(p);
  if (wk_parser_accept(p, ",")) node->left = wk_parse_expression(p);
  return node;
}

/* simple: 'pass' | 'break' | 'continue' | ('raise' | 'del') expression | return | assert | import
 *       | assignment */
static wk_syntax *parse_simple(wk_parser *p) {
  if (wk_parser_at(p, "pass")) return begin(p, WK_SYNTAX_PASS);
  if (wk_parser_at(p, "break")) return begin(p, WK_SYNTAX_BREAK);
  if (wk_parser_at(p, "continue")) return begin(p, WK_SYNTAX_CONTINUE);
  if (wk_parser_at(p, "return")) return parse_return(p);
  if (wk_parser_at(p, "assert")) return parse_assert(p);
  if (!p->serialized && (wk_parser_at(p, "import") || wk_parser_at(p, "from")))
    return parse_import(p);
  if (!wk_parser_at(p, "raise") && !wk_parser_at(p, "del")) return parse_assignment(p);
  wk_syntax *node = begin(p, wk_parser_at(p, "del") ? WK_SYNTAX_DELETE : WK_SYNTAX_RAISE);
  node->left = wk_parse_expression(p);
  return node;
}

/* line: simple (';' simple)* [';'] NEWLINE */
static wk_syntax **parse_line(wk_parser *p, wk_syntax **end) {
  do end = wk_syntax_append(end, parse_simple(p));
  while (wk_parser_accept(p, ";") && p->token->kind != WK_TOKEN_NEWLINE);
  expect_line_end(p);
  return end;
}

/* block: ':' (line | NEWLINE INDENT statements DEDENT) */
static wk_syntax *parse_block(wk_parser *p) {
  wk_syntax *first = NULL;
  wk_parser_expect(p, ":");
  if (!accept_kind(p, WK_TOKEN_NEWLINE)) {
    parse_line(p, &first);
    return first;
  }
  if (!accept_kind(p, WK_TOKEN_INDENT)) return wk_parser_expected(p, "an indented block");
  first = wk_parser_nest(p, parse_statements);
  accept_kind(p, WK_TOKEN_DEDENT);
  return first;
}

/* if: ('if' | 'elif') expression block [if | 'else' block] */
static wk_syntax *parse_if(wk_parser *p) {
  wk_syntax *node = begin(p, WK_SYNTAX_IF);
  node->test = wk_parse_expression(p);
  node->body = parse_block(p);
  if (wk_parser_at(p, "elif"))
    node->otherwise = wk_parser_nest(p, parse_if);
  else if (wk_parser_accept(p, "else"))
    node->otherwise = parse_block(p);
  return node;
}

/* loop: ('for' targets 'in' expressions | 'while' expression) block */
static wk_syntax *parse_loop(wk_parser *p) {
  wk_syntax *node = begin(p, wk_parser_at(p, "for") ? WK_SYNTAX_FOR : WK_SYNTAX_WHILE);
  if (node->kind == WK_SYNTAX_FOR) {
    node->left = wk_parse_targets(p);
    wk_parser_expect(p, "in");
    node->right = wk_parse_expressions(p);
  } else {
    node->test = wk_parse_expression(p);
  }
  node->body = parse_block(p);
  if (wk_parser_at(p, "else"))
    wk_script_fail(wk_span_source(p->token->span), "'else' after a loop is not supported");
  return node;
}

/* with: 'with' expression ['as' NAME] block */
static wk_syntax *parse_with(wk_parser *p) {
  wk_syntax *node = begin(p, WK_SYNTAX_WITH);
  node->right = wk_parse_expression(p);
  if (wk_parser_accept(p, "as")) node->left = wk_parse_targets(p);
  node->body = parse_block(p);
  return node;
}

/* parameter: '*' | '/' | NAME [':' expression] ['=' expression] */
static wk_syntax *parse_parameter(wk_parser *p) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_PARAMETER);
  if (wk_parser_at(p, "*") || wk_parser_at(p, "/") || wk_parser_at(p, "**")) {
    node->text = wk_parser_at(p, "/") ? "/" : "*";
    wk_parser_advance(p);
    if (wk_parser_at_name(p)) wk_script_fail(node->source, "*args and **kwargs are not supported");
    return node;
  }
  node->text = wk_parser_name(p);
  if (wk_parser_accept(p, ":")) node->annotation = wk_parse_expression(p);
  if (wk_parser_accept(p, "=")) node->right = wk_parse_expression(p);
  return node;
}

/* function: ('@' expression NEWLINE)* 'def' NAME '(' [parameters] ')' ['->' expression] block */
static wk_syntax *parse_function(wk_parser *p) {
  wk_syntax *decorators = NULL, **end = &decorators;
  while (wk_parser_accept(p, "@")) {
    end = wk_syntax_append(end, wk_parse_expression(p));
    expect_line_end(p);
  }
  if (wk_parser_at(p, "class")) return wk_parser_node(p, WK_SYNTAX_PASS);
  wk_parser_expect(p, "def");
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_FUNCTION);
  node->left = decorators;
  node->text = wk_parser_name(p);
  wk_parser_expect(p, "(");
  for (end = &node->items; !wk_parser_at(p, ")");) {
    end = wk_syntax_append(end, parse_parameter(p));
    if (!wk_parser_accept(p, ",")) break;
  }
  wk_parser_expect(p, ")");
  if (wk_parser_accept(p, "->")) node->annotation = wk_parse_expression(p);
  node->body = parse_block(p);
  return node;
}

static const char *foreign_keyword(wk_parser *p) {
  static const char *const keywords[] = {"class", "with",   "try",      "except", "finally",
                                         "async", "global", "nonlocal", "yield"};
  for (int i = 0; i < WK_COUNT(keywords); i++)
    if (wk_parser_at(p, keywords[i])) return keywords[i];
  return NULL;
}

/* Skips a line and the block under it. A file may hold such code where no script reaches it. */
static wk_syntax *parse_foreign(wk_parser *p) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_FOREIGN);
  node->text = foreign_keyword(p);
  for (int depth = 0; wk_parser_peek(p) != p->last;) {
    wk_token_kind kind = p->token->kind;
    depth += (kind == WK_TOKEN_INDENT) - (kind == WK_TOKEN_DEDENT);
    wk_parser_advance(p);
    if (depth == 0 && kind >= WK_TOKEN_NEWLINE && p->token->kind != WK_TOKEN_INDENT) break;
  }
  return node;
}

/* statements: (if | loop | function | line)* */
static wk_syntax *parse_statements(wk_parser *p) {
  wk_syntax *first = NULL, **end = &first;
  while (wk_parser_peek(p)->kind < WK_TOKEN_NEWLINE) {
    if (wk_parser_at(p, "if"))
      end = wk_syntax_append(end, parse_if(p));
    else if (wk_parser_at(p, "for") || wk_parser_at(p, "while"))
      end = wk_syntax_append(end, parse_loop(p));
    else if (wk_parser_at(p, "def") || wk_parser_at(p, "@"))
      end = wk_syntax_append(end, parse_function(p));
    else if (p->serialized && wk_parser_at(p, "with"))
      end = wk_syntax_append(end, parse_with(p));
    else if (!p->serialized && foreign_keyword(p))
      end = wk_syntax_append(end, parse_foreign(p));
    else
      end = parse_line(p, end);
  }
  if (p->token->kind == WK_TOKEN_INDENT) wk_parser_expected(p, "a statement");
  return first;
}

bool wk_parse_serialized(wk_span text, wk_arena *arena, wk_syntax **statements) {
  wk_parser outer = {.arena = arena, .serialized = true};
  *statements = wk_parser_run(outer, text, false, parse_statements);
  return !wk_failed();
}

bool wk_parse_statements(wk_span text, wk_arena *arena, wk_syntax **statements) {
  *statements = wk_parser_run((wk_parser){.arena = arena}, text, false, parse_statements);
  return !wk_failed();
}
