/* The schemas that the library knows without being told: ops/schemas.txt, which is searched where
 * it lies so that start-up parses nothing, and those that primitives declare. */
#pragma once

#include "dispatch/operator.h"

typedef struct wk_catalog_entry {
  const char *schema; /* not terminated */
  size_t length, name_length;
  unsigned facts;
} wk_catalog_entry;

/* Calls `visit`, until it returns false, for `name` and for each overload of it. */
typedef bool wk_catalog_visitor(void *context, const wk_catalog_entry *entry);
void wk_catalog_visit(const char *name, const wk_primitive *const *primitives,
                      wk_catalog_visitor *visit, void *context);
