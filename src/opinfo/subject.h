/* What an entry's names stand for. They are looked up when it is checked, not when it is added. */
#pragma once

#include "dispatch/dispatch.h"
#include "opinfo/database.h"

typedef struct wk_subject {
  const wk_opinfo_entry *entry;
  const wk_op *op;
  wk_callable *function; /* what is checked: the operator, or a reference's decomposition */
  wk_callable *original; /* what a reference mirrors; otherwise NULL */
  const wk_op *in_place, *out;
  /* The aliases, and the overloads that take a number where `op` takes a tensor. */
  int alias_count;
  const wk_op *aliases[WK_MAX_OVERLOADS];
} wk_subject;

/* The callables belong to the current scope, and take one argument for each parameter. */
bool wk_subject_resolve(wk_subject *subject, const wk_opinfo_entry *entry);

/* The name of its method, or NULL. */
const char *wk_subject_method(const wk_subject *subject);

/* A list of arguments, converted as for an implementation. */
wk_box wk_arguments_convert(const wk_schema *schema, const wk_box *args);
