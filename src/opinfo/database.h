/* A database's entries, as the checks see them. */
#pragma once

#include <wick/opinfo.h>

#include "tensor/geometry.h"

typedef struct wk_opinfo_entry {
  wk_opinfo info;  /* with its defaults filled in; first, since callers hold its address */
  wk_opinfo given; /* without them: what a reference inherits */
  const struct wk_opinfo_entry *original; /* NULL unless it is a reference */
  wk_opinfo_kind sampled_as;              /* a plain reference has its original's samples */
} wk_opinfo_entry;

static inline const wk_opinfo_entry *wk_opinfo_entry_of(const wk_opinfo *info) {
  return (const wk_opinfo_entry *)info;
}

/* wk_opinfo_db_add with sticky errors. */
bool wk_opinfo_insert(wk_opinfo_db *db, const wk_opinfo *info);

/* The set that a member such as `dtypes` spells; 0 on failure. */
wk_dtype_set wk_opinfo_dtypes(const char *words);

/* "name", or "name:variant". */
wk_short_text wk_opinfo_label(const wk_opinfo *info);
