/* Adding and finding entries: their defaults, and what a reference inherits. */
#include "opinfo/database.h"

#include <stdio.h>
#include <string.h>

#include "base/vector.h"
#include "dispatch/dtype_rule.h"
#include "opinfo/built_in/families.h"
#include "opinfo/checks.h"
#include "program/api.h"

struct wk_opinfo_db {
  WK_VECTOR(wk_opinfo_entry *) entries;
};

static wk_opinfo_db global;

static const char *const kind_names[] = {"plain", "unary", "binary", "reduction"};

wk_dtype_set wk_opinfo_dtypes(const char *words) {
  wk_dtype_rule rule;
  return wk_dtype_rule_parse(&rule, words, NULL) ? rule.accepted : 0;
}

wk_short_text wk_opinfo_label(const wk_opinfo *info) {
  wk_short_text label;
  bool varies = info->variant && *info->variant;
  snprintf(label.text, sizeof label.text, "%s%s%s", info->name, varies ? ":" : "",
           varies ? info->variant : "");
  return label;
}

static void truncate_db(wk_opinfo_db *db, int count) {
  while (db->entries.count > count) wk_free(db->entries.at[--db->entries.count]);
}

static wk_opinfo_db *global_db(void) {
  if (global.entries.count > 0) return &global;
  wk_opinfo_add_built_ins(&global);
  if (!wk_failed()) return &global;
  truncate_db(&global, 0);
  return NULL;
}

/* ---- References ---- */

static bool is_given(wk_opinfo_range range) { return range.low != 0 || range.high != 0; }

static bool is_in_use(const wk_opinfo_tolerance *row) {
  return row->dtypes || row->rtol != 0 || row->atol != 0;
}

/* `own` is a reference as it was given, whose zero members take the original's. Those that are not
 * named here are never inherited. */
static void inherit(wk_opinfo *own, const wk_opinfo *original) {
#define INHERIT(member) own->member = own->member ? own->member : original->member
  INHERIT(variant);
  INHERIT(dtypes);
  INHERIT(needs);
  INHERIT(calls);
  INHERIT(errors);
  INHERIT(generate);
  INHERIT(extra);
  INHERIT(other_is_zero);
  INHERIT(extreme_values);
  INHERIT(reduces_empty);
  INHERIT(out);
#undef INHERIT
  if (!own->op) own->op = original->op ? original->op : original->name;
  if (!is_given(own->domain)) own->domain = original->domain;
  if (!is_given(own->other_domain)) own->other_domain = original->other_domain;
  if (!is_in_use(own->tolerances))
    memcpy(own->tolerances, original->tolerances, sizeof own->tolerances);

  if (!own->method) own->method = "";
  if (!own->in_place) own->in_place = "";
  if (!own->scripting) own->scripting = WK_OPINFO_NO;
  own->reverse = own->second_order = own->forward = own->forward_over_reverse =
      own->in_place_autograd = WK_OPINFO_NO;
}

static bool mirror(wk_opinfo_entry *entry) {
  wk_opinfo *own = &entry->given;
  const wk_opinfo_db *db = own->mirrors_in ? own->mirrors_in : global_db();
  const wk_opinfo *original = wk_opinfo_db_find(db, own->mirrors, own->mirrors_variant);
  if (!original)
    return wk_fail(WK_ERR_ARGUMENT, "it mirrors %s, which is not in the %s database",
                   wk_opinfo_label(&(wk_opinfo){own->mirrors, own->mirrors_variant}).text,
                   own->mirrors_in ? "given" : "global");
  if (own->kind != WK_OPINFO_PLAIN && own->kind != original->kind)
    return wk_fail(WK_ERR_ARGUMENT, "a %s reference cannot mirror %s, which is %s",
                   kind_names[own->kind], wk_opinfo_label(original).text,
                   kind_names[original->kind]);
  entry->original = wk_opinfo_entry_of(original);
  entry->sampled_as = entry->original->sampled_as;
  inherit(own, &entry->original->given);
  return true;
}

/* ---- Entries ---- */

/* Gives a flag its default, if it needs one, and says whether it is on. */
static bool settle(wk_opinfo_flag *flag, bool by_default) {
  if (*flag == WK_OPINFO_DEFAULT) *flag = by_default ? WK_OPINFO_YES : WK_OPINFO_NO;
  return *flag == WK_OPINFO_YES;
}

static void fill_defaults(wk_opinfo *info) {
  if (!info->variant) info->variant = "";
  if (!info->op) info->op = info->name;
  if (!info->dtypes) info->dtypes = "all";
  if (!info->aliases) info->aliases = "";
  if (!is_given(info->domain)) info->domain = (wk_opinfo_range){-3, 3};
  if (!is_given(info->other_domain)) info->other_domain = info->domain;
  settle(&info->other_is_zero, true);
  settle(&info->extreme_values, true);
  settle(&info->reduces_empty, true);
  settle(&info->scripting, true);
  settle(&info->view_consistency, info->mirrors && info->kind != WK_OPINFO_REDUCTION);
  bool reverse = settle(&info->reverse, true), forward = settle(&info->forward, reverse);
  settle(&info->second_order, reverse);
  settle(&info->forward_over_reverse, reverse && forward);
  settle(&info->in_place_autograd, reverse || forward);
}

static bool check_exception(const char *checks, const char *reason, const char *dtypes) {
  if (!checks) return true;
  if (!reason || !*reason)
    return wk_fail(WK_ERR_ARGUMENT, "the skip or decorator of '%s' needs a reason", checks);
  return wk_checks_exist(checks) && wk_opinfo_dtypes(dtypes);
}

static bool check_description(const wk_opinfo *info) {
  if (!wk_opinfo_dtypes(info->dtypes)) return wk_fail(WK_ERR_ARGUMENT, "it has no dtypes");
  if (info->script && !info->mirrors)
    return wk_fail(WK_ERR_ARGUMENT, "only a reference has a script");
  for (int i = 0; i < WK_OPINFO_LIST_LENGTH; i++) {
    const wk_opinfo_skip *skip = &info->skips[i];
    const wk_opinfo_decorator *decorator = &info->decorators[i];
    wk_opinfo_dtypes(info->tolerances[i].dtypes);
    check_exception(skip->checks, skip->reason, skip->dtypes);
    check_exception(decorator->checks, decorator->reason, decorator->dtypes);
  }
  return !wk_failed();
}

static bool complete(wk_opinfo_entry *entry, const wk_opinfo_db *db) {
  if ((unsigned)entry->given.kind >= WK_COUNT(kind_names))
    return wk_fail(WK_ERR_ARGUMENT, "%d is not a kind", (int)entry->given.kind);
  if (entry->given.mirrors && !mirror(entry)) return false;
  entry->info = entry->given;
  fill_defaults(&entry->info);
  if (wk_opinfo_db_find(db, entry->info.name, entry->info.variant))
    return wk_fail(WK_ERR_ARGUMENT, "the database already has it");
  return check_description(&entry->info);
}

bool wk_opinfo_insert(wk_opinfo_db *db, const wk_opinfo *info) {
  if (wk_failed() || !wk_api_require(db, "db") || !wk_api_require(info, "info")) return false;
  if (!info->name) return wk_fail(WK_ERR_ARGUMENT, "an OpInfo needs a name");
  wk_opinfo_entry *entry = WK_NEW(wk_opinfo_entry);
  if (!entry) return false;
  *entry = (wk_opinfo_entry){.given = *info, .sampled_as = info->kind};
  if (complete(entry, db) && WK_PUSH(&db->entries, entry)) return true;
  wk_free(entry);
  return wk_error_prefix("the OpInfo %s", wk_opinfo_label(info).text);
}

/* ---- The public calls ---- */

wk_status wk_opinfo_db_global(wk_opinfo_db **db) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(db, "db")) *db = global_db();
  return wk_api_end(scope);
}

wk_status wk_opinfo_db_new(wk_opinfo_db **db) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(db, "db")) *db = WK_NEW(wk_opinfo_db);
  return wk_api_end(scope);
}

void wk_opinfo_db_free(wk_opinfo_db *db) {
  if (!db || db == &global) return;
  truncate_db(db, 0);
  wk_free(db->entries.at);
  wk_free(db);
}

static void insert_table(wk_opinfo_db *db, const wk_opinfo_table *table) {
  if (table->entry_size != sizeof(wk_opinfo)) {
    wk_fail(WK_ERR_UNSUPPORTED, "the table's entries have %zu bytes, but Wick %s's have %zu",
            table->entry_size, WK_VERSION, sizeof(wk_opinfo));
    return;
  }
  int before = db->entries.count;
  for (int i = 0; i < table->count && wk_api_require(table->entries, "entries"); i++)
    wk_opinfo_insert(db, &table->entries[i]);
  if (wk_failed()) truncate_db(db, before);
}

wk_status wk_opinfo_db_add_table(wk_opinfo_db *db, const wk_opinfo_table *table) {
  wk_scope scope = wk_api_begin();
  if (wk_api_require(db, "db") && wk_api_require(table, "table")) insert_table(db, table);
  return wk_api_end(scope);
}

int wk_opinfo_db_count(const wk_opinfo_db *db) { return db ? db->entries.count : 0; }

const wk_opinfo *wk_opinfo_db_at(const wk_opinfo_db *db, int index) {
  return index >= 0 && index < wk_opinfo_db_count(db) ? &db->entries.at[index]->info : NULL;
}

const wk_opinfo *wk_opinfo_db_find(const wk_opinfo_db *db, const char *name, const char *variant) {
  for (int i = 0; name && i < wk_opinfo_db_count(db); i++) {
    const wk_opinfo *info = wk_opinfo_db_at(db, i);
    if (strcmp(info->name, name) == 0 && strcmp(info->variant, variant ? variant : "") == 0)
      return info;
  }
  return NULL;
}
