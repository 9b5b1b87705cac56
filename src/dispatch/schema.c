/* The parser of schemas: a function for each rule of the grammar. */
#include "dispatch/schema.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/limits.h"

typedef struct parser {
  wk_schema *schema;
  const char *at; /* in the schema's own copy of the text, which ends in NUL */
  int depth;
} parser;

typedef struct word {
  const char *text;
  size_t length;
} word;

static bool expected(const parser *p, const char *what) {
  return wk_fail(WK_ERR_ARGUMENT, "expected %s at column %d of the schema '%s'", what,
                 (int)(p->at - p->schema->text) + 1, p->schema->text);
}

static char peek(parser *p) {
  p->at += strspn(p->at, " \t\r\n");
  return *p->at;
}

static bool accept(parser *p, const char *token) {
  if (peek(p) != token[0] || strncmp(p->at, token, strlen(token)) != 0) return false;
  p->at += strlen(token);
  return true;
}

static bool expect(parser *p, const char *token) { return accept(p, token) || expected(p, token); }

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

/* Empty when no identifier stands here. */
static word identifier(parser *p) {
  bool starts = is_letter(peek(p));
  const char *start = p->at;
  while (starts && (is_letter(*p->at) || is_digit(*p->at))) p->at++;
  return (word){start, (size_t)(p->at - start)};
}

static bool word_is(word w, const char *text) {
  return strncmp(w.text, text, w.length) == 0 && text[w.length] == '\0';
}

static const char *keep(parser *p, const char *start, const char *end) {
  return wk_arena_strndup(&p->schema->arena, start, (size_t)(end - start));
}

/* sets := ('*' | NAME) ('|' sets)? */
static bool parse_alias_sets(parser *p, uint32_t *sets) {
  do {
    if (accept(p, "*")) {
      *sets = UINT32_MAX;
      continue;
    }
    word name = identifier(p);
    if (!name.length) return expected(p, "an alias set");
    /* Longer names may share a bit with others, which errs on the side of aliasing. */
    unsigned bit = (unsigned)(name.text[0] - 'a');
    for (size_t i = 1; i < name.length; i++) bit += 7 * (unsigned)name.text[i];
    *sets |= 1u << bit % 32;
  } while (accept(p, "|"));
  return true;
}

/* alias := '(' sets '!'? ('->' sets)? ')' | '!' */
static bool parse_alias(parser *p, wk_parameter *parameter) {
  if (accept(p, "!")) return parameter->written = true;
  if (!accept(p, "(")) return true;
  if (!parse_alias_sets(p, &parameter->alias_sets)) return false;
  parameter->written |= accept(p, "!");
  uint32_t afterwards = 0;
  return (!accept(p, "->") || parse_alias_sets(p, &afterwards)) && expect(p, ")");
}

static const wk_type *parse_type(parser *p, wk_parameter *parameter);

/* types := (type (',' type)*)? ')'. Returns their number, or -1. */
static int parse_types(parser *p, wk_parameter *parameter, const wk_type **types) {
  int count = 0;
  for (; !accept(p, ")"); count++) {
    if (count == WK_MAX_PARAMETERS) expected(p, "fewer types");
    if (wk_failed() || (count > 0 && !expect(p, ","))) return -1;
    if (!(types[count] = parse_type(p, parameter))) return -1;
  }
  return count;
}

static const struct {
  const char *name;
  wk_type_kind kind;
} simple_names[] = {
    {"Tensor", WK_TYPE_TENSOR},  {"int", WK_TYPE_INT},        {"SymInt", WK_TYPE_INT},
    {"bool", WK_TYPE_BOOL},      {"Scalar", WK_TYPE_NUMBER},  {"float", WK_TYPE_FLOAT},
    {"ScalarType", WK_TYPE_INT}, {"Layout", WK_TYPE_INT},     {"MemoryFormat", WK_TYPE_INT},
    {"Device", WK_TYPE_STRING},  {"str", WK_TYPE_STRING},     {"complex", WK_TYPE_COMPLEX},
    {"SymBool", WK_TYPE_BOOL},   {"SymFloat", WK_TYPE_FLOAT}, {"DeviceIndex", WK_TYPE_INT},
    {"QScheme", WK_TYPE_INT},    {"Dimname", WK_TYPE_STRING}, {"NoneType", WK_TYPE_NONE},
    {"None", WK_TYPE_NONE},      {"Any", WK_TYPE_ANY},        {"Callable", WK_TYPE_CALLABLE},
};

static const char *const class_names[] = {"Generator",    "Storage",     "Stream",
                                          "Capsule",      "PyObject",    "AnyEnumType",
                                          "AnyClassType", "AnyListType", "AnyTupleType"};

/* base := '(' types | ('Dict' | 'Future' | 'RRef' | 'Await') '(' types | NAME ('.' NAME)* */
static const wk_type *parse_base_type(parser *p, wk_parameter *parameter) {
  const wk_type *items[WK_MAX_PARAMETERS];
  if (accept(p, "(")) {
    int count = parse_types(p, parameter, items);
    return count < 0 ? NULL : wk_type_tuple(items, count);
  }
  word name = identifier(p);
  for (int i = 0; i < WK_COUNT(simple_names); i++)
    if (word_is(name, simple_names[i].name)) return wk_type_simple(simple_names[i].kind);
  for (int i = 0; i < WK_COUNT(class_names); i++)
    if (word_is(name, class_names[i])) return wk_type_named(WK_TYPE_CLASS, name.text, name.length);

  bool is_dict = word_is(name, "Dict");
  if (is_dict || word_is(name, "Future") || word_is(name, "RRef") || word_is(name, "Await")) {
    int count = expect(p, "(") ? parse_types(p, parameter, items) : -1;
    if (count != (is_dict ? 2 : 1)) return expected(p, is_dict ? "two types" : "one type"), NULL;
    return is_dict ? wk_type_dict(items[0], items[1])
                   : wk_type_named(WK_TYPE_CLASS, name.text, name.length);
  }
  if (word_is(name, "__torch__")) {
    while (*p->at == '.' && accept(p, ".")) identifier(p);
    return wk_type_named(WK_TYPE_CLASS, name.text, (size_t)(p->at - name.text));
  }
  if (name.length && name.text[0] >= 'a')
    return wk_type_named(WK_TYPE_VARIABLE, name.text, name.length);
  p->at = name.text;
  return expected(p, "a type"), NULL;
}

/* type := base alias? ('[' INT? ']' alias? | '?')* */
static const wk_type *parse_type(parser *p, wk_parameter *parameter) {
  if (!wk_may_nest(p->depth++, WK_MAX_TYPE_NESTING, "types")) return NULL;
  const wk_type *type = parse_base_type(p, parameter);
  while (type && parse_alias(p, parameter)) {
    if (accept(p, "?")) {
      type = wk_type_optional(type);
    } else if (accept(p, "[")) {
      for (; is_digit(peek(p)) && parameter->fixed_length < 100; p->at++)
        parameter->fixed_length = 10 * parameter->fixed_length + (*p->at - '0');
      type = expect(p, "]") ? wk_type_list(type) : NULL;
    } else {
      p->depth--;
      return type;
    }
  }
  return NULL;
}

static wk_box parse_string(parser *p) {
  static const char escapes[] = "n\nt\tr\rf\fv\va\ab\b";
  char quote = *p->at++;
  wk_text text = {0};
  for (; *p->at && *p->at != quote; p->at++) {
    const char *character = p->at;
    if (*p->at == '\\' && p->at[1]) {
      character = ++p->at;
      const char *escape = is_letter(*character) ? strchr(escapes, *character) : NULL;
      if (escape) character = escape + 1;
    }
    wk_text_append(&text, character, 1);
  }
  bool closed = *p->at == quote || expected(p, "the end of the string");
  p->at += closed;
  wk_box string = closed && !text.failed ? wk_box_string(text.data, text.length) : WK_INVALID;
  wk_text_free(&text);
  return string;
}

static wk_box parse_number(parser *p) {
  const char *real_end;
  char *integer_end;
  double real = wk_parse_double(p->at, &real_end);
  errno = 0;
  int64_t integer = strtoll(p->at, &integer_end, 10);
  bool is_integer = integer_end == real_end;
  if (real_end == p->at || (is_integer && errno)) return expected(p, "a default value"), WK_INVALID;
  p->at = real_end;
  return is_integer ? wk_box_int(integer) : wk_box_float(real);
}

/* Names that native_functions.yaml uses for numbers. */
static const struct {
  const char *name;
  int value;
} named_defaults[] = {
    {"contiguous_format", WK_CONTIGUOUS_FORMAT},
    {"preserve_format", WK_PRESERVE_FORMAT},
    {"strided", 0},
    {"Mean", 1},
    {"long", WK_INT64},
    {"float", WK_FLOAT32},
};

/* item := NUMBER | STRING | NAME */
static wk_box parse_item(parser *p) {
  if (peek(p) == '"' || peek(p) == '\'') return parse_string(p);
  word name = identifier(p);
  if (word_is(name, "None")) return WK_NONE;
  if (word_is(name, "True") || word_is(name, "False")) return wk_box_bool(name.text[0] == 'T');
  for (int i = 0; i < WK_COUNT(named_defaults); i++)
    if (word_is(name, named_defaults[i].name)) return wk_box_int(named_defaults[i].value);
  p->at = name.text;
  return parse_number(p);
}

/* default := item | '[' (item (',' item)*)? ']' */
static wk_box parse_default(parser *p) {
  if (!accept(p, "[")) return parse_item(p);
  wk_box list = wk_box_list(NULL, 0);
  while (wk_box_ok(list) && !accept(p, "]"))
    if ((list.list->count > 0 && !expect(p, ",")) || !wk_list_append(list.list, parse_item(p)))
      return WK_INVALID;
  return list;
}

/* result := type NAME? */
static bool parse_result(parser *p, wk_parameter *result) {
  if (!(result->type = parse_type(p, result))) return false;
  word name = identifier(p);
  return (result->name = keep(p, name.text, name.text + name.length));
}

/* parameter := type NAME ('=' default)? */
static bool parse_parameter(parser *p, wk_parameter *parameter) {
  if (!parse_result(p, parameter)) return false;
  if (!parameter->name[0]) return expected(p, "a parameter's name");
  if (wk_schema_find_parameter(p->schema, parameter->name) >= 0) return expected(p, "a new name");
  if (!accept(p, "=")) return true;
  parameter->default_value = wk_box_retain(wk_parameter_convert(parameter, parse_default(p)));
  return wk_box_ok(parameter->default_value);
}

/* The most items that the list which starts here can have. */
static wk_parameter *allocate_list(parser *p) {
  size_t count = 1;
  for (const char *at = p->at; *at; at++) count += *at == ',';
  return wk_arena_alloc(&p->schema->arena, count, sizeof(wk_parameter));
}

/* parameters := '(' (('*' | '...' | parameter) (',' ...)*)? ')' */
static bool parse_parameters(parser *p) {
  wk_schema *schema = p->schema;
  if (!expect(p, "(") || !(schema->parameters = allocate_list(p))) return false;
  if (accept(p, ")")) return true;
  bool keyword_only = false;
  do {
    if ((schema->variadic = accept(p, "..."))) break;
    if (!keyword_only && (keyword_only = accept(p, "*"))) continue;
    if (schema->parameter_count == WK_MAX_PARAMETERS) return expected(p, "fewer parameters");
    wk_parameter *parameter = &schema->parameters[schema->parameter_count];
    parameter->keyword_only = keyword_only;
    if (!parse_parameter(p, parameter)) return false;
    schema->parameter_count++;
  } while (accept(p, ","));
  return expect(p, ")");
}

/* Whether the parenthesis here encloses the results, rather than a tuple type as in `(a, b)[]`. */
static bool opens_result_list(parser *p) {
  if (peek(p) != '(') return false;
  const char *end = p->at + strlen(p->at);
  while (end[-1] == ' ') end--;
  return end[-1] == ')';
}

/* results := '...' | result | '(' (result (',' result)*)? ')' */
static bool parse_results(parser *p) {
  wk_schema *schema = p->schema;
  if (!(schema->results = allocate_list(p))) return false;
  if ((schema->variadic_results = accept(p, "..."))) return true;
  if (!opens_result_list(p)) return parse_result(p, &schema->results[schema->result_count++]);
  for (accept(p, "("); !accept(p, ")"); schema->result_count++) {
    if (schema->result_count == WK_MAX_PARAMETERS) return expected(p, "fewer results");
    if (schema->result_count > 0 && !expect(p, ",")) return false;
    if (!parse_result(p, &schema->results[schema->result_count])) return false;
  }
  return true;
}

/* name := NAME '::' NAME ('.' NAME)?, where a function's signature has no namespace. */
static bool parse_name(parser *p) {
  word first = identifier(p);
  if (!first.length || (accept(p, "::") && !identifier(p).length)) return expected(p, "a name");
  const char *base_end = p->at;
  word overload = {p->at, 0};
  if (*p->at == '.' && accept(p, ".")) {
    overload = identifier(p);
    if (!overload.length || word_is(overload, "default")) return expected(p, "an overload's name");
  }
  wk_schema *schema = p->schema;
  const char *end = overload.text + overload.length;
  return (schema->name = keep(p, first.text, end)) &&
         (schema->base_name = keep(p, first.text, base_end)) &&
         (schema->overload = keep(p, overload.text, end));
}

static const wk_type *result_type(const wk_schema *schema) {
  if (schema->variadic_results) return wk_type_simple(WK_TYPE_ANY);
  if (schema->result_count == 0) return wk_type_simple(WK_TYPE_NONE);
  if (schema->result_count == 1) return schema->results[0].type;
  const wk_type *members[WK_MAX_PARAMETERS];
  for (int i = 0; i < schema->result_count; i++) members[i] = schema->results[i].type;
  return wk_type_tuple(members, schema->result_count);
}

static void finalize_schema(void *self) {
  wk_schema *schema = self;
  for (int i = 0; i < schema->parameter_count; i++)
    wk_box_release(schema->parameters[i].default_value);
  wk_arena_free(&schema->arena);
}

/* schema := name parameters '->' results */
wk_schema *wk_schema_parse(const char *text, size_t length) {
  wk_schema *schema = wk_object_new(sizeof *schema, finalize_schema);
  if (!schema || !(schema->text = wk_arena_strndup(&schema->arena, text, length))) return NULL;
  parser p = {schema, schema->text};
  bool parsed = parse_name(&p) && parse_parameters(&p) && expect(&p, "->") && parse_results(&p) &&
                (!peek(&p) || expected(&p, "the end"));
  return parsed && (schema->result_type = result_type(schema)) ? schema : NULL;
}
