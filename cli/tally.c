/* Totals by name, for operator counts and profiles. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

const tally_row *tally_add(tally *totals, const char *name, double weight, double flops) {
  size_t length = strlen(name);
  tally_row *row = wk_map_get(&totals->by_name, name, length);
  if (!row) {
    row = WK_ARENA_NEW(&totals->arena, tally_row);
    if (!row) return NULL;
    row->name = wk_arena_strndup(&totals->arena, name, length);
    if (!row->name || !wk_map_put(&totals->by_name, row->name, length, row) ||
        !WK_PUSH(&totals->rows, row))
      return NULL;
  }
  row->count++;
  row->weight += weight;
  row->flops += flops;
  return row;
}

static int heavier_first(const void *left, const void *right) {
  const tally_row *a = *(tally_row *const *)left, *b = *(tally_row *const *)right;
  return a->weight > b->weight ? -1 : a->weight < b->weight ? 1 : strcmp(a->name, b->name);
}

void tally_sort(tally *totals) {
  if (totals->rows.count > 1)
    qsort(totals->rows.at, (size_t)totals->rows.count, sizeof(tally_row *), heavier_first);
}

void tally_free(tally *totals) {
  wk_free(totals->rows.at);
  wk_map_free(&totals->by_name);
  wk_arena_free(&totals->arena);
}
