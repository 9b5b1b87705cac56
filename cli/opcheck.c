/* `wick opcheck`: runs the checks of the global OpInfo database, and prints what fails. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/cpu.h"
#include "base/system.h"
#include "cli.h"
#include "opinfo/database.h"

typedef struct totals {
  bool verbose;
  int entries, samples;
  int verdicts[WK_OPINFO_SKIPPED + 1];
} totals;

/* "add" for "aten::add.Tensor". */
static wk_short_text short_name(const wk_opinfo *info) {
  const char *name = info->mirrors ? info->mirrors : info->name, *colon = strrchr(name, ':');
  if (colon) name = colon + 1;
  wk_short_text text;
  snprintf(text.text, sizeof text.text, "%.*s", (int)strcspn(name, "."), name);
  return text;
}

/* A pattern that selects an entry selects its references too. */
static bool matches(const char *pattern, const wk_opinfo *info) {
  const wk_opinfo_entry *original = wk_opinfo_entry_of(info)->original;
  return fnmatch(pattern, wk_opinfo_label(info).text, 0) == 0 ||
         fnmatch(pattern, info->name, 0) == 0 || fnmatch(pattern, short_name(info).text, 0) == 0 ||
         (original && matches(pattern, &original->info));
}

static bool is_selected(const options *chosen, const wk_opinfo *info) {
  for (int i = 0; i < chosen->input_count; i++)
    if (matches(chosen->inputs[i], info)) return true;
  return chosen->input_count == 0;
}

static bool check_pattern(const wk_opinfo_db *db, const char *pattern) {
  suggestion nearest = {pattern};
  for (int i = 0; i < wk_opinfo_db_count(db); i++) {
    const wk_opinfo *info = wk_opinfo_db_at(db, i);
    if (matches(pattern, info)) return true;
    suggestion_offer(&nearest, info->name);
  }
  wk_fail(WK_ERR_ARGUMENT, "no OpInfo matches '%s'; --list shows them all", pattern);
  return suggestion_note(&nearest);
}

static void print_outcome(void *user, const wk_opinfo_outcome *outcome) {
  static const char *const words[] = {"ok", "FAILED", "skipped"};
  totals *sum = user;
  sum->verdicts[outcome->verdict]++;
  sum->samples += outcome->samples;
  if (outcome->verdict != WK_OPINFO_FAILED && !sum->verbose) return;
  progress_hide();
  printf("%s %s %s %s", words[outcome->verdict], wk_opinfo_label(outcome->info).text,
         outcome->check, wk_dtype_name(outcome->dtype));
  for (const char *line = outcome->message; *line; line += strspn(line, "\n")) {
    int length = (int)strcspn(line, "\n");
    printf("\n  %.*s", length, line);
    line += length;
  }
  printf("\n");
}

/* A failed check has been printed, and the run goes on. Any other error ends it. */
static bool check_entry(const wk_opinfo *info, const options *chosen, totals *sum) {
  wk_opinfo_options how = {sizeof how,     chosen->checks,
                           chosen->dtypes, chosen->seed == NOT_GIVEN ? 0 : (uint64_t)chosen->seed,
                           print_outcome,  sum};
  int failures = sum->verdicts[WK_OPINFO_FAILED];
  wk_status status = wk_opinfo_check(info, &how);
  sum->entries++;
  if (status == WK_ERR_RUNTIME && sum->verdicts[WK_OPINFO_FAILED] > failures) return true;
  return status == WK_OK;
}

static bool check_entries(const wk_opinfo_db *db, const options *chosen) {
  totals sum = {chosen->verbose};
  for (int i = 0; i < wk_opinfo_db_count(db); i++) {
    const wk_opinfo *info = wk_opinfo_db_at(db, i);
    if (!is_selected(chosen, info)) continue;
    progress_show("checking", i, wk_opinfo_db_count(db));
    if (!check_entry(info, chosen, &sum)) return false;
  }
  progress_hide();
  int failed = sum.verdicts[WK_OPINFO_FAILED];
  if (failed + sum.verdicts[WK_OPINFO_PASSED] + sum.verdicts[WK_OPINFO_SKIPPED] == 0)
    return wk_fail(WK_ERR_ARGUMENT, "those OpInfos have none of the dtypes '%s'", chosen->dtypes);
  printf("%d OpInfo%s on %s: %d checks passed, with %d trials; %d skipped; %d failed\n",
         sum.entries, sum.entries == 1 ? "" : "s", wk_isa_name(wk_isa_current()),
         sum.verdicts[WK_OPINFO_PASSED], sum.samples, sum.verdicts[WK_OPINFO_SKIPPED], failed);
  return failed == 0 || wk_fail(WK_ERR_RUNTIME, "%d of the checks failed", failed);
}

static bool list_entries(const wk_opinfo_db *db, const options *chosen) {
  for (int i = 0; i < wk_opinfo_db_count(db); i++) {
    const wk_opinfo *info = wk_opinfo_db_at(db, i);
    if (is_selected(chosen, info)) printf("%-42s %s\n", wk_opinfo_label(info).text, info->dtypes);
  }
  return true;
}

static bool add_plugin_opinfos(wk_opinfo_db *db, const wk_library *library) {
  for (int i = 0; i < library->registrations.count; i++) {
    void *plugin = library->registrations.at[i]->shared_object;
    const wk_opinfo_table *table = plugin ? wk_shared_library_data(plugin, WK_OPINFO_SYMBOL) : NULL;
    if (table && wk_opinfo_db_add_table(db, table) != WK_OK) return false;
  }
  return true;
}

bool opcheck_command(session *s) {
  const options *chosen = s->options;
  wk_opinfo_db *db;
  if (chosen->isa && !wk_isa_select(chosen->isa)) return false;
  if (wk_opinfo_db_global(&db) != WK_OK) return false;
  if (!session_load_libraries(s) || !add_plugin_opinfos(db, s->library)) return false;
  if (s->threads > 1 && wk_pool_new(s->threads, &s->pool) != WK_OK) return false;
  for (int i = 0; i < chosen->input_count; i++)
    if (!check_pattern(db, chosen->inputs[i])) return false;

  wk_pool *before = wk_thread_set_pool(s->pool);
  bool ok = chosen->list ? list_entries(db, chosen) : check_entries(db, chosen);
  wk_thread_set_pool(before);
  return ok;
}
