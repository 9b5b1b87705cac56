#include "dispatch/catalog.h"

#include <string.h>

/* Lines of "SCHEMA" or "SCHEMA\tFACT FACT", sorted by name. The build embeds them. */
extern const char wk_schema_table[];
extern const size_t wk_schema_table_size;

static const struct {
  const char *word;
  unsigned fact;
} fact_words[] = {
    {"core", WK_OP_CORE},
    {"pointwise", WK_OP_POINTWISE},
    {"random", WK_OP_RANDOM},
    {"changes_metadata", WK_OP_CHANGES_METADATA},
    {"may_return_input", WK_OP_MAY_RETURN_INPUT},
    {"writes_statistics", WK_OP_WRITES_STATISTICS},
    {"exact_out", WK_OP_EXACT_OUT},
    {"separate_out", WK_OP_SEPARATE_OUT},
    {"ordered", WK_OP_ORDERED},
};

static wk_catalog_entry read_entry(const char *line) {
  wk_catalog_entry entry = {line, strcspn(line, "\t\n"), strcspn(line, "(")};
  const char *facts = line + entry.length;
  size_t length = strcspn(facts, "\n");
  for (int i = 0; length && i < WK_COUNT(fact_words); i++)
    if (memmem(facts, length, fact_words[i].word, strlen(fact_words[i].word)))
      entry.facts |= fact_words[i].fact;
  return entry;
}

static const char *next_line(const char *line) { return strchr(line, '\n') + 1; }

/* The first line whose name is not below `name`. As '(' sorts below every character of a name,
 * comparing whole lines orders them as their names. */
static const char *lower_bound(const char *name) {
  const char *low = wk_schema_table, *high = wk_schema_table + wk_schema_table_size;
  while (low < high) {
    const char *line = low + (high - low) / 2;
    while (line > low && line[-1] != '\n') line--;
    if (strcmp(line, name) < 0)
      low = next_line(line);
    else
      high = line;
  }
  return low;
}

static bool begins_with(const char *text, const char *name, size_t length) {
  return strncmp(text, name, length) == 0;
}

static bool is_overload_of(const char *schema, const char *name, size_t length) {
  return begins_with(schema, name, length) && (schema[length] == '(' || schema[length] == '.');
}

void wk_catalog_visit(const char *name, const wk_primitive *const *primitives,
                      wk_catalog_visitor *visit, void *context) {
  size_t length = strlen(name);
  const char *first = lower_bound(name), *line = first;
  for (; is_overload_of(line, name, length); line = next_line(line)) {
    wk_catalog_entry entry = read_entry(line);
    if (!visit(context, &entry)) return;
  }
  if (line != first) return; /* a primitive brings its own schema only for a name that ATen lacks */
  for (; primitives && *primitives; primitives++) {
    for (const wk_primitive *row = *primitives; row->name; row++) {
      if (!is_overload_of(row->name, name, length) || !strchr(row->name, '(')) continue;
      wk_catalog_entry entry = read_entry(row->name);
      if (!visit(context, &entry)) return;
    }
  }
}
