/* Syntax trees. Every node has one shape, and its kind says which members it uses. A tree lies in
 * an arena, points into its source text, and never changes once it is parsed. */
#pragma once

#include <string.h>

#include "base/text.h"
#include "script/lexer.h"

typedef enum wk_syntax_kind {
  WK_SYNTAX_NAME,          /* text */
  WK_SYNTAX_CONSTANT,      /* constant: None or a number */
  WK_SYNTAX_STRING,        /* text, length */
  WK_SYNTAX_FORMAT,        /* f"items", where {x!r} is a WK_SYNTAX_UNARY with the text "!r" */
  WK_SYNTAX_ELLIPSIS,      /* ... */
  WK_SYNTAX_LIST,          /* [items] */
  WK_SYNTAX_TUPLE,         /* (items) */
  WK_SYNTAX_DICT,          /* {items}, which are pairs */
  WK_SYNTAX_NAME_SET,      /* {items}, which start with a string; only decorators take one */
  WK_SYNTAX_PAIR,          /* left: right */
  WK_SYNTAX_COMPREHENSION, /* [left items], which are `for` and `if` with no bodies */
  WK_SYNTAX_STARRED,       /* *left */
  WK_SYNTAX_KEYWORD,       /* text=left */
  WK_SYNTAX_ATTRIBUTE,     /* left.text */
  WK_SYNTAX_SUBSCRIPT,     /* left[right] */
  WK_SYNTAX_SLICE,         /* three items; an absent one is None */
  WK_SYNTAX_CALL,          /* left(items) */
  WK_SYNTAX_UNARY,         /* text left */
  WK_SYNTAX_BINARY,        /* left text right */
  WK_SYNTAX_COMPARISON,    /* left items, each being `text left` */
  WK_SYNTAX_AND,           /* left and right */
  WK_SYNTAX_OR,            /* left or right */
  WK_SYNTAX_CONDITIONAL,   /* left if test else right */

  WK_SYNTAX_EXPRESSION, /* left */
  WK_SYNTAX_ASSIGN,     /* items: annotation = right; the annotation or the value may be absent */
  WK_SYNTAX_AUGMENTED,  /* left text= right */
  WK_SYNTAX_DELETE,     /* del left */
  WK_SYNTAX_IF,         /* if test: body else: otherwise */
  WK_SYNTAX_FOR,        /* for left in right: body */
  WK_SYNTAX_WHILE,      /* while test: body */
  WK_SYNTAX_WITH,       /* with right as left: body; only in an archive's code */
  WK_SYNTAX_BREAK,
  WK_SYNTAX_CONTINUE,
  WK_SYNTAX_PASS,
  WK_SYNTAX_RETURN,    /* return left, which may be absent */
  WK_SYNTAX_RAISE,     /* raise left */
  WK_SYNTAX_ASSERT,    /* assert test, left */
  WK_SYNTAX_IMPORT,    /* items: keywords, each binding its text to the dotted name left->text */
  WK_SYNTAX_FUNCTION,  /* @left def text(items) -> annotation: body */
  WK_SYNTAX_PARAMETER, /* text: annotation = right; the texts "*" and "/" are the markers */
  WK_SYNTAX_FOREIGN,   /* a Python statement that scripts lack; text is its keyword */
} wk_syntax_kind;

typedef struct wk_syntax {
  wk_syntax_kind kind;
  wk_source source;
  const char *text;
  size_t length;
  wk_box constant;
  struct wk_syntax *left, *right, *test, *annotation;
  struct wk_syntax *items, *body, *otherwise; /* lists */
  struct wk_syntax *next;                     /* in the list that holds this node */
} wk_syntax;

/* Sets `*statements` to the first, or to NULL if there is none. */
bool wk_parse_statements(wk_span text, wk_arena *arena, wk_syntax **statements);

/* The same for the code of a TorchScript archive. */
bool wk_parse_serialized(wk_span text, wk_arena *arena, wk_syntax **statements);

static inline bool wk_same_text(const char *a, const char *b) { return strcmp(a, b) == 0; }

static inline int wk_syntax_count(const wk_syntax *list) {
  int count = 0;
  for (; list; list = list->next) count++;
  return count;
}
