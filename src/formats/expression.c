/* Parsing and printing expressions. Each function of the parser reads one rule, and returns NULL
 * once an error is pending. */
#include "formats/expression.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/limits.h"
#include "formats/bytes.h"

typedef enum precedence {
  CHOICE,
  OR,
  AND,
  NOT,
  COMPARISON,
  BIT_OR,
  BIT_XOR,
  BIT_AND,
  SHIFT,
  SUM,
  PRODUCT,
  SIGN,
  POWER,
} precedence;

typedef struct infix {
  const char *token;
  precedence precedence;
  wk_expression_kind kind;
} infix;

/* A token comes before any that it starts with. */
static const infix infixes[] = {
    {"or", OR, WK_EXPR_OR},
    {"and", AND, WK_EXPR_AND},
    {"<<", SHIFT, WK_EXPR_SHIFT_LEFT},
    {">>", SHIFT, WK_EXPR_SHIFT_RIGHT},
    {"==", COMPARISON, WK_EXPR_EQUAL},
    {"!=", COMPARISON, WK_EXPR_UNEQUAL},
    {"<=", COMPARISON, WK_EXPR_AT_MOST},
    {">=", COMPARISON, WK_EXPR_AT_LEAST},
    {"<", COMPARISON, WK_EXPR_LESS},
    {">", COMPARISON, WK_EXPR_GREATER},
    {"|", BIT_OR, WK_EXPR_BIT_OR},
    {"^", BIT_XOR, WK_EXPR_BIT_XOR},
    {"&", BIT_AND, WK_EXPR_BIT_AND},
    {"+", SUM, WK_EXPR_ADD},
    {"-", SUM, WK_EXPR_SUBTRACT},
    {"**", POWER, WK_EXPR_POWER},
    {"*", PRODUCT, WK_EXPR_MULTIPLY},
    {"//", PRODUCT, WK_EXPR_FLOOR_DIVIDE},
    {"/", PRODUCT, WK_EXPR_DIVIDE},
    {"%", PRODUCT, WK_EXPR_MODULO},
};

typedef struct function {
  const char *names; /* Python's and SymPy's */
  wk_expression_kind kind;
  double (*real)(double);
} function;

/* Those with two operands fold any number of arguments. */
static const function functions[] = {
    {"Add", WK_EXPR_ADD},
    {"Mul", WK_EXPR_MULTIPLY},
    {"Rational IntTrueDiv FloatTrueDiv", WK_EXPR_DIVIDE},
    {"FloorDiv CleanDiv", WK_EXPR_FLOOR_DIVIDE},
    {"CeilDiv", WK_EXPR_CEIL_DIVIDE},
    {"Mod PythonMod", WK_EXPR_MODULO},
    {"pow Pow PowByNatural FloatPow", WK_EXPR_POWER},
    {"max Max", WK_EXPR_MAX},
    {"min Min", WK_EXPR_MIN},
    {"LShift", WK_EXPR_SHIFT_LEFT},
    {"RShift", WK_EXPR_SHIFT_RIGHT},
    {"bitwise_and", WK_EXPR_BIT_AND},
    {"bitwise_or", WK_EXPR_BIT_OR},
    {"bitwise_xor", WK_EXPR_BIT_XOR},
    {"And", WK_EXPR_AND},
    {"Or", WK_EXPR_OR},
    {"Eq Equality", WK_EXPR_EQUAL},
    {"Ne Unequality", WK_EXPR_UNEQUAL},
    {"StrictLessThan", WK_EXPR_LESS},
    {"LessThan", WK_EXPR_AT_MOST},
    {"StrictGreaterThan", WK_EXPR_GREATER},
    {"GreaterThan", WK_EXPR_AT_LEAST},
    {"ite Where", WK_EXPR_CHOICE},
    {"not Not", WK_EXPR_NOT},
    {"abs Abs", WK_EXPR_ABS},
    {"floor FloorToInt", WK_EXPR_FLOOR},
    {"ceil ceiling CeilToInt", WK_EXPR_CEIL},
    {"int trunc TruncToInt cast_symbool_to_symint_guardless", WK_EXPR_TRUNCATE},
    {"round RoundToInt", WK_EXPR_ROUND},
    {"float ToFloat", WK_EXPR_REAL},
    {"TruncToFloat", WK_EXPR_REAL, trunc},
    {"sqrt", WK_EXPR_REAL, sqrt},
    {"exp", WK_EXPR_REAL, exp},
    {"log", WK_EXPR_REAL, log},
    {"log2", WK_EXPR_REAL, log2},
    {"sin", WK_EXPR_REAL, sin},
    {"cos", WK_EXPR_REAL, cos},
    {"tan", WK_EXPR_REAL, tan},
    {"asin", WK_EXPR_REAL, asin},
    {"acos", WK_EXPR_REAL, acos},
    {"atan", WK_EXPR_REAL, atan},
    {"sinh", WK_EXPR_REAL, sinh},
    {"cosh", WK_EXPR_REAL, cosh},
    {"tanh", WK_EXPR_REAL, tanh},
};
/* What may stand before one of those names. */
static const char *const prefixes[] = {"math.", "torch.sym_", "torch._sym_", "OpaqueUnaryFn_",
                                       "BitwiseFn_"};

static const struct {
  const char *spelling, *closing; /* a dimension stands between the two, if there are two */
  wk_input_property property;
} properties[] = {
    {".size()[", "]", WK_INPUT_SIZE},   {".size(", ")", WK_INPUT_SIZE},
    {".shape[", "]", WK_INPUT_SIZE},    {".stride()[", "]", WK_INPUT_STRIDE},
    {".stride(", ")", WK_INPUT_STRIDE}, {".storage_offset()", NULL, WK_INPUT_OFFSET},
    {".dim()", NULL, WK_INPUT_RANK},    {".ndimension()", NULL, WK_INPUT_RANK},
    {".numel()", NULL, WK_INPUT_NUMEL},
};

typedef struct parser {
  wk_arena *arena;
  const char *at;
  int depth;
} parser;

static wk_expression *parse(parser *p, precedence lowest);

static void *fail_here(const parser *p) {
  if (!*p->at) return wk_fail_null(WK_ERR_UNSUPPORTED, "it ends too soon");
  return wk_fail_null(WK_ERR_UNSUPPORTED, "`%.40s` is not understood", p->at);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) {
  return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c & 0x80;
}

static size_t word_length(const char *text, bool dotted) {
  size_t length = 0;
  while (is_letter(text[length]) || is_digit(text[length]) || (dotted && text[length] == '.'))
    length++;
  return length;
}

static void skip_space(parser *p) { p->at += strspn(p->at, " \t\n"); }

static bool sees(parser *p, const char *token) {
  skip_space(p);
  const char *rest = wk_after_prefix(p->at, token);
  return rest && !(is_letter(*token) && word_length(rest, false));
}

static bool accept(parser *p, const char *token) {
  if (!sees(p, token)) return false;
  p->at += strlen(token);
  return true;
}

static bool expect(parser *p, const char *token) { return accept(p, token) || fail_here(p); }

static bool may_nest(int depth) { return wk_may_nest(depth, WK_MAX_NESTING, "its operations"); }

static wk_expression *make(parser *p, wk_expression_kind kind, wk_expression *a, wk_expression *b,
                           wk_expression *c) {
  wk_expression *made = wk_failed() ? NULL : WK_ARENA_NEW(p->arena, wk_expression);
  if (!made) return NULL;
  *made = (wk_expression){.kind = kind, .operands = {a, b, c}};
  for (int i = 0; i < 3 && made->operands[i]; i++)
    made->depth = (int)wk_max(made->depth, made->operands[i]->depth + 1);
  return may_nest(made->depth) ? made : NULL;
}

static wk_expression *make_number(parser *p, wk_box number) {
  wk_expression *made = make(p, WK_EXPR_NUMBER, NULL, NULL, NULL);
  if (made) made->number = number;
  return made;
}

static wk_expression *make_named(parser *p, wk_expression_kind kind, const char *name,
                                 size_t length) {
  wk_expression *made = make(p, kind, NULL, NULL, NULL);
  return made && (made->name = wk_arena_strndup(p->arena, name, length)) ? made : NULL;
}

static wk_expression *parse_number(parser *p) {
  const char *start = p->at;
  char *integer_end;
  errno = 0;
  int64_t integer = strtoll(start, &integer_end, 10);
  bool fits = errno == 0;
  double real = wk_parse_double(start, &p->at);
  if (p->at == start) return fail_here(p);
  return make_number(p, fits && integer_end == p->at ? wk_box_int(integer) : wk_box_float(real));
}

/* Returns the text between the quotes. */
static const char *parse_string(parser *p, size_t *length) {
  const char *end = sees(p, "'") || sees(p, "\"") ? strchr(p->at + 1, *p->at) : NULL;
  if (!end) return fail_here(p);
  const char *start = p->at + 1;
  *length = (size_t)(end - start);
  p->at = end + 1;
  return start;
}

/* property: one of `properties`. False if there is none here. */
static bool parse_property(parser *p, wk_expression *input) {
  for (int i = 0; i < WK_COUNT(properties); i++) {
    if (!accept(p, properties[i].spelling)) continue;
    input->property = properties[i].property;
    if (!properties[i].closing) return true;
    wk_expression *dim = parse_number(p);
    if (!dim || dim->number.kind != WK_BOX_INT || dim->number.integer < -WK_MAX_RANK ||
        dim->number.integer >= WK_MAX_RANK)
      return fail_here(p) != NULL;
    input->dim = (int)dim->number.integer;
    return expect(p, properties[i].closing);
  }
  return false;
}

/* key: string | '-'? word */
static const char *parse_key(parser *p, size_t *length) {
  const char *start = p->at;
  size_t sign = *start == '-';
  *length = sign + word_length(start + sign, false);
  p->at += *length;
  return *length ? start : parse_string(p, length);
}

/* input: 'L' ('[' key ']' | '.' key)+ property? */
static wk_expression *parse_input(parser *p) {
  wk_expression *input = make(p, WK_EXPR_INPUT, NULL, NULL, NULL);
  wk_text path = {0};
  while (input && !parse_property(p, input) && !wk_failed()) {
    bool bracket = accept(p, "[");
    if (!bracket && !accept(p, ".")) break;
    size_t length = 0;
    const char *key = parse_key(p, &length);
    if (key && (!bracket || expect(p, "]")))
      wk_text_printf(&path, "%s%.*s", path.length ? "." : "", (int)length, key);
  }
  if (!wk_failed()) input->name = wk_arena_strndup(p->arena, wk_text_string(&path), path.length);
  wk_text_free(&path);
  return wk_failed() ? NULL : input;
}

/* atom: ('Symbol' | 'Float') '(' string (',' name '=' word)* ')', from the string on. */
static wk_expression *parse_atom(parser *p, bool is_symbol) {
  size_t length = 0;
  const char *text = parse_string(p, &length), *end;
  if (!text) return NULL;
  p->at += strcspn(p->at, ")");
  if (!expect(p, ")")) return NULL;
  return is_symbol ? make_named(p, WK_EXPR_SYMBOL, text, length)
                   : make_number(p, wk_box_float(wk_parse_double(text, &end)));
}

/* pieces: 'ExprCondPair(' expression ',' expression ')' (',' pieces | ')') */
static wk_expression *parse_pieces(parser *p) {
  if (!may_nest(p->depth++) || !expect(p, "ExprCondPair") || !expect(p, "(")) return fail_here(p);
  wk_expression *value = parse(p, CHOICE), *test = expect(p, ",") ? parse(p, CHOICE) : NULL;
  wk_expression *rest =
      expect(p, ")") && !accept(p, ")") && expect(p, ",") ? parse_pieces(p) : NULL;
  p->depth--;
  return make(p, WK_EXPR_CHOICE, test, value, rest);
}

/* arguments: expression (',' expression)* ')' */
static wk_expression *parse_arguments(parser *p, const function *called, const char *name) {
  wk_expression *result = parse(p, CHOICE);
  if (called->kind == WK_EXPR_CHOICE) {
    wk_expression *then = expect(p, ",") ? parse(p, CHOICE) : NULL;
    result = make(p, called->kind, result, then, expect(p, ",") ? parse(p, CHOICE) : NULL);
  } else if (called->kind < WK_EXPR_OR) {
    result = make(p, called->kind, result, NULL, NULL);
  } else {
    while (result && accept(p, ",")) {
      result = make(p, called->kind, result, parse(p, CHOICE), NULL);
      if (result) result->name = name;
    }
    return result && expect(p, ")") ? result : NULL;
  }
  if (!result || !expect(p, ")")) return NULL;
  result->name = name;
  result->function = called->real;
  return result;
}

static const function *find_function(const char *name) {
  for (int i = 0; i < WK_COUNT(prefixes); i++)
    if (wk_after_prefix(name, prefixes[i])) name += strlen(prefixes[i]);
  for (int i = 0; i < WK_COUNT(functions); i++)
    if (wk_words_contain(functions[i].names, name)) return &functions[i];
  return NULL;
}

static wk_expression *parse_bracketed(parser *p) {
  wk_expression *inner = parse(p, CHOICE);
  return inner && expect(p, ")") ? inner : NULL;
}

/* named: constant | symbol | name '(' arguments */
static wk_expression *parse_named(parser *p) {
  size_t length = word_length(p->at, true);
  wk_expression *symbol = make_named(p, WK_EXPR_SYMBOL, p->at, length);
  if (!symbol) return NULL;
  const char *name = symbol->name;
  p->at += length;
  if (!accept(p, "(")) {
    if (wk_words_contain("True true", name)) return make_number(p, wk_box_int(1));
    if (wk_words_contain("False false", name)) return make_number(p, wk_box_int(0));
    if (wk_words_contain("inf math.inf oo int_oo", name))
      return make_number(p, wk_box_float(INFINITY));
    return symbol;
  }
  if (wk_words_contain("Symbol Float", name)) return parse_atom(p, name[0] == 'S');
  if (wk_words_contain("Integer Identity", name)) return parse_bracketed(p);
  if (strcmp(name, "Piecewise") == 0) return parse_pieces(p);
  const function *called = find_function(name);
  if (!called) return wk_fail_null(WK_ERR_UNSUPPORTED, "the function %s is not understood", name);
  return parse_arguments(p, called, name);
}

/* operand: ('not' | '-' | '+') expression | '(' expression ')' | number | input | named */
static wk_expression *parse_operand(parser *p) {
  if (accept(p, "not")) return make(p, WK_EXPR_NOT, parse(p, NOT), NULL, NULL);
  if (accept(p, "-")) return make(p, WK_EXPR_NEGATE, parse(p, SIGN), NULL, NULL);
  if (accept(p, "+")) return parse(p, SIGN);
  if (accept(p, "(")) return parse_bracketed(p);
  if (accept(p, "L")) return parse_input(p);
  return is_letter(*p->at) ? parse_named(p) : parse_number(p);
}

static const infix *next_infix(parser *p) {
  for (int i = 0; i < WK_COUNT(infixes); i++)
    if (sees(p, infixes[i].token)) return &infixes[i];
  return NULL;
}

/* Adds `kind right` to a chain that ends in `middle`: a < b < c means a < b and b < c. */
static wk_expression *extend_chain(parser *p, wk_expression *chain, wk_expression *middle,
                                   wk_expression_kind kind, wk_expression *right) {
  /* The middle is shared, so a chain of chains could take exponential time. */
  enum { DEEPEST_MIDDLE = 16 };
  if (middle->depth > DEEPEST_MIDDLE) return fail_here(p);
  return make(p, WK_EXPR_AND, chain, make(p, kind, middle, right, NULL), NULL);
}

/* expression: operand (infix expression)* ('if' expression 'else' expression)? */
static wk_expression *parse(parser *p, precedence lowest) {
  if (wk_failed()) return NULL;
  if (!may_nest(p->depth++)) return NULL;
  wk_expression *left = parse_operand(p), *compared = NULL;
  for (const infix *next; left && (next = next_infix(p)) && next->precedence >= lowest;) {
    p->at += strlen(next->token);
    wk_expression *right = parse(p, next->precedence == POWER ? SIGN : next->precedence + 1);
    bool is_comparison = next->precedence == COMPARISON;
    left = is_comparison && compared ? extend_chain(p, left, compared, next->kind, right)
                                     : make(p, next->kind, left, right, NULL);
    compared = is_comparison ? right : NULL;
  }
  if (left && lowest == CHOICE && accept(p, "if")) {
    wk_expression *test = parse(p, OR);
    left = make(p, WK_EXPR_CHOICE, test, left, expect(p, "else") ? parse(p, CHOICE) : NULL);
  }
  p->depth--;
  return left;
}

wk_expression *wk_expression_parse(wk_arena *arena, const char *text) {
  parser p = {.arena = arena, .at = text};
  wk_expression *expression = parse(&p, CHOICE);
  skip_space(&p);
  return expression && *p.at ? fail_here(&p) : expression;
}

bool wk_expression_visit(wk_expression *expression, wk_expression_visitor *visit, void *context) {
  if (expression->kind == WK_EXPR_SYMBOL || expression->kind == WK_EXPR_INPUT)
    return visit(context, expression);
  for (int i = 0; i < 3 && expression->operands[i]; i++)
    if (!wk_expression_visit(expression->operands[i], visit, context)) return false;
  return true;
}

static void print(wk_text *out, const wk_expression *e, precedence lowest);

static void print_infix(wk_text *out, const wk_expression *e, const infix *op, precedence lowest) {
  const char *gap = op->precedence < PRODUCT ? " " : "";
  if (op->precedence < lowest) wk_text_printf(out, "(");
  print(out, e->operands[0], op->precedence + (op->precedence == POWER));
  wk_text_printf(out, "%s%s%s", gap, op->token, gap);
  print(out, e->operands[1], op->precedence + 1);
  if (op->precedence < lowest) wk_text_printf(out, ")");
}

static void print(wk_text *out, const wk_expression *e, precedence lowest) {
  const infix *op = infixes;
  while (op < infixes + WK_COUNT(infixes) && op->kind != e->kind) op++;
  if (op < infixes + WK_COUNT(infixes)) {
    print_infix(out, e, op, lowest);
  } else if (e->kind == WK_EXPR_NUMBER) {
    wk_box_print(out, e->number);
  } else if (e->kind == WK_EXPR_NEGATE) {
    wk_text_printf(out, "-");
    print(out, e->operands[0], SIGN);
  } else {
    wk_text_printf(out, "%s", e->name ? e->name : e->kind == WK_EXPR_NOT ? "Not" : "Where");
    for (int i = 0; i < 3 && e->operands[i]; i++) {
      wk_text_printf(out, i ? ", " : "(");
      print(out, e->operands[i], CHOICE);
    }
    if (e->operands[0]) wk_text_printf(out, ")");
  }
}

void wk_expression_print(wk_text *out, const wk_expression *expression) {
  print(out, expression, CHOICE);
}
