/* Parses expressions: a function for each rule, with the rule as its comment. */
#include "script/parser.h"

/* The left-associative operators. A higher precedence binds more tightly. */
static const struct {
  const char *text;
  int precedence;
} binary_operators[] = {{"|", 1}, {"^", 2}, {"&", 3}, {"<<", 4}, {">>", 4}, {"+", 5},
                        {"-", 5}, {"*", 6}, {"/", 6}, {"//", 6}, {"%", 6},  {"@", 6}};

static wk_syntax *parse_unary(wk_parser *p);
static wk_syntax *parse_disjunction(wk_parser *p);

static wk_syntax *constant(wk_parser *p, wk_box value) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_CONSTANT);
  node->constant = value;
  return node;
}

/* A node for the current token, which it takes. */
static wk_syntax *take(wk_parser *p, wk_syntax_kind kind, const char *text, wk_syntax *left) {
  wk_syntax *node = wk_parser_node(p, kind);
  node->text = text;
  node->left = left;
  wk_parser_advance(p);
  return node;
}

static const char *find_operator(wk_parser *p, const char *const *texts, int count) {
  for (int i = 0; i < count; i++)
    if (wk_parser_at(p, texts[i])) return texts[i];
  return NULL;
}

static bool at_list_end(wk_parser *p) {
  static const char *const enders[] = {")", "]", "}", "=", ";", "in"};
  return wk_parser_peek(p)->kind >= WK_TOKEN_NEWLINE || find_operator(p, enders, WK_COUNT(enders));
}

/* first (',' item)* [','] */
static wk_syntax *parse_more(wk_parser *p, wk_syntax *first, wk_rule_fn *item) {
  wk_syntax **end = &first->next;
  while (wk_parser_accept(p, ",") && !at_list_end(p)) end = wk_syntax_append(end, item(p));
  return first;
}

/* item | item ',' [item (',' item)* [',']] */
static wk_syntax *parse_bare_tuple(wk_parser *p, wk_syntax *first, wk_rule_fn *item) {
  if (!wk_parser_at(p, ",")) return first;
  wk_syntax *tuple = wk_parser_node(p, WK_SYNTAX_TUPLE);
  tuple->source = first->source;
  tuple->items = parse_more(p, first, item);
  return tuple;
}

static wk_syntax *parse_starred(wk_parser *p, wk_rule_fn *operand) {
  if (!wk_parser_at(p, "*")) return operand(p);
  wk_syntax *node = take(p, WK_SYNTAX_STARRED, NULL, NULL);
  node->left = operand(p);
  return node;
}

/* item: ['*'] expression */
static wk_syntax *parse_item(wk_parser *p) { return parse_starred(p, wk_parse_expression); }

/* target: ['*'] unary */
static wk_syntax *parse_target(wk_parser *p) { return parse_starred(p, parse_unary); }

wk_syntax *wk_parse_expressions(wk_parser *p) {
  return parse_bare_tuple(p, parse_item(p), parse_item);
}

wk_syntax *wk_parse_targets(wk_parser *p) {
  return parse_bare_tuple(p, parse_target(p), parse_target);
}

/* comprehension: element ('for' targets 'in' disjunction | 'if' disjunction)+ */
static wk_syntax *parse_comprehension(wk_parser *p, wk_syntax *element) {
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_COMPREHENSION), **end = &node->items;
  node->source = element->source;
  node->left = element;
  while (wk_parser_at(p, "for") || wk_parser_at(p, "if")) {
    wk_syntax *clause = take(p, wk_parser_at(p, "if") ? WK_SYNTAX_IF : WK_SYNTAX_FOR, NULL, NULL);
    if (clause->kind == WK_SYNTAX_IF) {
      clause->test = wk_parser_nest(p, parse_disjunction);
    } else {
      clause->left = wk_parser_nest(p, wk_parse_targets);
      wk_parser_expect(p, "in");
      clause->right = wk_parser_nest(p, parse_disjunction);
    }
    end = wk_syntax_append(end, clause);
  }
  return node;
}

/* pair: expression ':' expression */
static wk_syntax *parse_pair(wk_parser *p) {
  wk_syntax *pair = wk_parser_node(p, WK_SYNTAX_PAIR);
  pair->left = wk_parse_expression(p);
  wk_parser_expect(p, ":");
  pair->right = wk_parse_expression(p);
  return pair;
}

/* display: OPEN [comprehension | item (',' item)* [',']] CLOSE */
static wk_syntax *parse_display(wk_parser *p, wk_syntax_kind kind, wk_rule_fn *item,
                                const char *close) {
  wk_syntax *node = take(p, kind, NULL, NULL);
  if (wk_parser_accept(p, close)) return node;
  wk_syntax *first = item(p);
  if (wk_parser_at(p, "for"))
    node = parse_comprehension(p, first);
  else if (kind == WK_SYNTAX_TUPLE && !wk_parser_at(p, ","))
    node = first;
  else
    node->items = parse_more(p, first, item);
  wk_parser_expect(p, close);
  return node;
}

static wk_box token_constant(const wk_token *token) {
  if (token->kind == WK_TOKEN_NUMBER) return wk_literal_number(token->span);
  if (wk_token_is(token, "None")) return WK_NONE;
  if (wk_token_is(token, "True")) return wk_box_bool(true);
  return wk_token_is(token, "False") ? wk_box_bool(false) : WK_INVALID;
}

/* atom: NAME | NUMBER | strings | 'None' | 'True' | 'False' | '...' | display */
static wk_syntax *parse_atom(wk_parser *p) {
  if (wk_parser_at_name(p)) {
    wk_syntax *name = wk_parser_node(p, WK_SYNTAX_NAME);
    name->text = wk_parser_name(p);
    return name;
  }
  if (p->token->kind == WK_TOKEN_STRING) return wk_parse_strings(p);
  if (wk_parser_at(p, "(")) return parse_display(p, WK_SYNTAX_TUPLE, parse_item, ")");
  if (wk_parser_at(p, "[")) return parse_display(p, WK_SYNTAX_LIST, parse_item, "]");
  if (wk_parser_at(p, "{") && p->token[1].kind == WK_TOKEN_STRING &&
      (wk_token_is(p->token + 2, ",") || wk_token_is(p->token + 2, "}")))
    return parse_display(p, WK_SYNTAX_NAME_SET, wk_parse_expression, "}");
  if (wk_parser_at(p, "{")) return parse_display(p, WK_SYNTAX_DICT, parse_pair, "}");
  if (wk_parser_at(p, "...")) return take(p, WK_SYNTAX_ELLIPSIS, NULL, NULL);
  wk_syntax *node = constant(p, token_constant(p->token));
  if (!wk_box_ok(node->constant)) return wk_parser_expected(p, "an expression");
  wk_parser_advance(p);
  return node;
}

/* argument: NAME '=' expression | item | comprehension */
static wk_syntax *parse_argument(wk_parser *p) {
  if (wk_parser_at_name(p) && wk_token_is(p->token + 1, "=")) {
    wk_syntax *keyword = wk_parser_node(p, WK_SYNTAX_KEYWORD);
    keyword->text = wk_parser_name(p);
    wk_parser_advance(p);
    keyword->left = wk_parse_expression(p);
    return keyword;
  }
  wk_syntax *item = parse_item(p);
  return wk_parser_at(p, "for") ? parse_comprehension(p, item) : item;
}

static wk_syntax *parse_bound(wk_parser *p) {
  bool absent = wk_parser_at(p, ":") || wk_parser_at(p, ",") || wk_parser_at(p, "]");
  return absent ? constant(p, WK_NONE) : wk_parse_expression(p);
}

/* index: expression | [expression] ':' [expression] [':' [expression]] */
static wk_syntax *parse_index(wk_parser *p) {
  wk_syntax *start = wk_parser_at(p, ":") ? constant(p, WK_NONE) : wk_parse_expression(p);
  if (!wk_parser_at(p, ":")) return start;
  wk_syntax *slice = take(p, WK_SYNTAX_SLICE, NULL, NULL);
  wk_syntax **end = wk_syntax_append(&slice->items, start);
  end = wk_syntax_append(end, parse_bound(p));
  wk_syntax_append(end, wk_parser_accept(p, ":") ? parse_bound(p) : constant(p, WK_NONE));
  return slice;
}

/* primary: atom ('.' NAME | '(' [arguments] ')' | '[' indices ']')* */
static wk_syntax *parse_primary(wk_parser *p) {
  wk_syntax *node = parse_atom(p);
  for (;;) {
    if (wk_parser_accept(p, ".")) {
      wk_syntax *attribute = wk_parser_node(p, WK_SYNTAX_ATTRIBUTE);
      attribute->left = node;
      attribute->text = wk_parser_name(p);
      node = attribute;
    } else if (wk_parser_at(p, "(")) {
      node = take(p, WK_SYNTAX_CALL, NULL, node);
      node->source = node->left->source;
      if (!wk_parser_at(p, ")")) node->items = parse_more(p, parse_argument(p), parse_argument);
      wk_parser_expect(p, ")");
    } else if (wk_parser_at(p, "[")) {
      node = take(p, WK_SYNTAX_SUBSCRIPT, NULL, node);
      node->right = parse_bare_tuple(p, parse_index(p), parse_index);
      wk_parser_expect(p, "]");
    } else {
      return node;
    }
  }
}

/* The one literal that fits only with its sign. */
static bool accept_least_int(wk_parser *p) {
  wk_span span = wk_parser_peek(p)->span;
  if (p->token->kind != WK_TOKEN_NUMBER ||
      wk_after_prefix(span.start, "9223372036854775808") != span.end)
    return false;
  wk_parser_advance(p);
  return true;
}

/* unary: ('-' | '+' | '~') unary | primary ['**' unary] */
static wk_syntax *parse_unary(wk_parser *p) {
  static const char *const signs[] = {"-", "+", "~"};
  const char *sign = find_operator(p, signs, WK_COUNT(signs));
  if (sign) {
    wk_syntax *node = take(p, WK_SYNTAX_UNARY, sign, NULL);
    if (*sign == '-' && accept_least_int(p)) return constant(p, wk_box_int(INT64_MIN));
    node->left = wk_parser_nest(p, parse_unary);
    return node;
  }
  wk_syntax *node = parse_primary(p);
  if (!wk_parser_at(p, "**")) return node;
  node = take(p, WK_SYNTAX_BINARY, "**", node);
  node->right = wk_parser_nest(p, parse_unary);
  return node;
}

/* binary: unary (OPERATOR binary)*, for the operators that bind more tightly than `floor` */
static wk_syntax *parse_binary(wk_parser *p, int floor) {
  wk_syntax *node = parse_unary(p);
  for (;;) {
    int i = 0;
    while (i < WK_COUNT(binary_operators) && !wk_parser_at(p, binary_operators[i].text)) i++;
    if (i == WK_COUNT(binary_operators) || binary_operators[i].precedence <= floor) return node;
    node = take(p, WK_SYNTAX_BINARY, binary_operators[i].text, node);
    node->right = parse_binary(p, binary_operators[i].precedence);
  }
}

const char *wk_parse_augmented_operator(wk_parser *p) {
  wk_token token = *wk_parser_peek(p);
  if (token.kind != WK_TOKEN_SYMBOL || *--token.span.end != '=') return NULL;
  for (int i = 0; i < WK_COUNT(binary_operators); i++)
    if (wk_token_is(&token, binary_operators[i].text)) return binary_operators[i].text;
  return wk_token_is(&token, "**") ? "**" : NULL;
}

/* comparison: binary (('<' | '==' | ... | ['not'] 'in' | 'is' ['not']) binary)* */
static wk_syntax *parse_comparison(wk_parser *p) {
  static const char *const relations[] = {"<", "<=", ">", ">=", "==", "!=", "in", "is", "not"};
  wk_syntax *first = parse_binary(p, 0);
  if (!find_operator(p, relations, WK_COUNT(relations))) return first;
  wk_syntax *node = wk_parser_node(p, WK_SYNTAX_COMPARISON), **end = &node->items;
  node->left = first;
  for (const char *text; (text = find_operator(p, relations, WK_COUNT(relations)));) {
    wk_syntax *link = take(p, WK_SYNTAX_UNARY, text, NULL);
    if (wk_same_text(text, "is") && wk_parser_accept(p, "not")) link->text = "is not";
    if (wk_same_text(text, "not")) {
      wk_parser_expect(p, "in");
      link->text = "not in";
    }
    link->left = parse_binary(p, 0);
    end = wk_syntax_append(end, link);
  }
  return node;
}

/* inversion: 'not' inversion | comparison */
static wk_syntax *parse_inversion(wk_parser *p) {
  if (!wk_parser_at(p, "not")) return parse_comparison(p);
  wk_syntax *node = take(p, WK_SYNTAX_UNARY, "not", NULL);
  node->left = wk_parser_nest(p, parse_inversion);
  return node;
}

/* conjunction: inversion ['and' conjunction] */
static wk_syntax *parse_conjunction(wk_parser *p) {
  wk_syntax *node = parse_inversion(p);
  if (!wk_parser_at(p, "and")) return node;
  node = take(p, WK_SYNTAX_AND, NULL, node);
  node->right = wk_parser_nest(p, parse_conjunction);
  return node;
}

/* disjunction: conjunction ['or' disjunction] */
static wk_syntax *parse_disjunction(wk_parser *p) {
  wk_syntax *node = parse_conjunction(p);
  if (!wk_parser_at(p, "or")) return node;
  node = take(p, WK_SYNTAX_OR, NULL, node);
  node->right = wk_parser_nest(p, parse_disjunction);
  return node;
}

/* expression: disjunction ['if' disjunction 'else' expression] */
static wk_syntax *parse_conditional(wk_parser *p) {
  wk_syntax *node = parse_disjunction(p);
  if (!wk_parser_at(p, "if")) return node;
  node = take(p, WK_SYNTAX_CONDITIONAL, NULL, node);
  node->test = parse_disjunction(p);
  wk_parser_expect(p, "else");
  node->right = wk_parse_expression(p);
  return node;
}

wk_syntax *wk_parse_expression(wk_parser *p) { return wk_parser_nest(p, parse_conditional); }
