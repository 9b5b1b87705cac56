/* Runs an entry's checks, for each dtype and sample, under its skips, decorators and tolerances. */
#include <string.h>

#include "base/float_mode.h"
#include "dispatch/context.h"
#include "opinfo/checks.h"
#include "program/api.h"

/* One check on the samples of one dtype. */
typedef struct tally {
  bool is_wanted;
  const char *skipped, *expected_failure; /* the reasons */
  wk_tolerances tolerances;
  int passed;
  wk_text failure; /* the first; the check then sees no more samples */
} tally;

typedef struct driver {
  wk_opinfo_options options;
  wk_subject subject;
  wk_box kept[WK_MAX_CHECKS];
  tally tallies[WK_MAX_CHECKS];
  wk_text first_failure;
  wk_context context; /* so that the caller's generator and output stay as they are */
} driver;

/* ---- Before the samples ---- */

/* A few roundings of each dtype: a result is rounded once, but its terms are summed in any
 * order. */
static const wk_opinfo_tolerance default_tolerances[] = {
    {"float64|complex128", 1e-11, 1e-11},
    {"float32|complex64", 1e-5, 1e-5},
    {"float16", 2e-3, 1e-4},
    {"bfloat16", 1.6e-2, 1e-4},
};

static void tolerate(wk_tolerances *tolerances, const wk_opinfo_tolerance *row) {
  if (row->rtol == 0 && row->atol == 0 && !row->dtypes) return;
  wk_dtype_set dtypes = wk_opinfo_dtypes(row->dtypes);
  for (int dtype = 0; dtype < WK_DTYPE_LIMIT; dtype++) {
    if (!(dtypes & WK_DTYPE_BIT(dtype))) continue;
    tolerances->of[dtype].rtol = row->rtol;
    tolerances->of[dtype].atol = row->atol;
  }
}

static bool covers(const char *checks, const char *dtypes, const wk_check *check, wk_dtype dtype) {
  return checks && wk_words_contain(checks, check->name) &&
         (wk_opinfo_dtypes(dtypes) & WK_DTYPE_BIT(dtype));
}

static void open_tallies(driver *d, wk_dtype dtype) {
  const wk_opinfo *info = &d->subject.entry->info;
  wk_tolerances usual = {0};
  for (int i = 0; i < WK_COUNT(default_tolerances); i++) tolerate(&usual, &default_tolerances[i]);
  for (int i = 0; i < WK_OPINFO_LIST_LENGTH; i++) tolerate(&usual, &info->tolerances[i]);

  for (const wk_check *check = wk_checks; check->name; check++) {
    tally *t = &d->tallies[check - wk_checks];
    *t = (tally){.tolerances = usual};
    tolerate(&t->tolerances, &(wk_opinfo_tolerance){NULL, check->tolerance, check->tolerance});
    t->is_wanted = check == wk_checks || !d->options.checks ||
                   wk_words_contain(d->options.checks, check->name);
    for (int i = 0; i < WK_OPINFO_LIST_LENGTH; i++) {
      const wk_opinfo_skip *skip = &info->skips[i];
      const wk_opinfo_decorator *decorator = &info->decorators[i];
      if (covers(skip->checks, skip->dtypes, check, dtype)) t->skipped = skip->reason;
      if (!covers(decorator->checks, decorator->dtypes, check, dtype)) continue;
      tolerate(&t->tolerances, &(wk_opinfo_tolerance){NULL, decorator->rtol, decorator->atol});
      if (decorator->expects_failure) t->expected_failure = decorator->reason;
    }
  }
}

/* ---- A sample ---- */

/* Moves the pending error into the tally. A lack of memory is no finding, and stays pending. */
static void record_failure(tally *t, const wk_sample *sample, int index) {
  if (wk_error_status() == WK_ERR_MEMORY) return;
  const char *message;
  wk_error_take(&message);
  wk_text_printf(&t->failure, "%s\nin sample %d: ", message, index);
  wk_box_print(&t->failure, sample->args);
}

/* If the pending error says that the entry's library is absent, takes it and skips every check. */
static bool skip_for_lack(driver *d) {
  const char *needs = d->subject.entry->info.needs;
  if (!needs || wk_error_status() != WK_ERR_UNSUPPORTED || !strstr(wk_error_message(), needs))
    return false;
  wk_error_take(NULL);
  for (int i = 0; wk_checks[i].name; i++)
    d->tallies[i].skipped = "a library that it needs is absent";
  return true;
}

static void try_sample(driver *d, wk_dtype dtype, const wk_sample *sample, int index) {
  wk_trial trial = {&d->subject, dtype, sample};
  if (!sample->error) trial.plain = wk_outcome_of(d->subject.function, wk_trial_args(&trial));
  if (skip_for_lack(d)) return;
  for (int i = 0; wk_checks[i].name; i++) {
    tally *t = &d->tallies[i];
    bool is_open = t->is_wanted && !t->skipped && t->failure.length == 0;
    if (wk_checks[i].takes_errors != (sample->error != NULL) || (!is_open && i > 0)) continue;
    wk_scope scope = wk_scope_begin();
    trial.tolerances = &t->tolerances;
    trial.kept = &d->kept[i];
    bool passed = wk_checks[i].run(&trial), failed = wk_failed();
    wk_scope_end(scope, NULL);
    t->passed += passed;
    if (failed && is_open) record_failure(t, sample, index);
    if (failed && !is_open && wk_error_status() != WK_ERR_MEMORY) wk_error_take(NULL);
    if (wk_failed() || (failed && i == 0)) return;
  }
}

/* ---- After the samples ---- */

static void judge(const tally *t, wk_opinfo_outcome *outcome) {
  bool failed = t->failure.length > 0;
  outcome->verdict = failed ? WK_OPINFO_FAILED : WK_OPINFO_PASSED;
  outcome->message = wk_text_string(&t->failure);
  if (t->skipped || (t->expected_failure && failed)) {
    outcome->verdict = WK_OPINFO_SKIPPED;
    outcome->message = t->skipped ? t->skipped : t->expected_failure;
  } else if (t->expected_failure) {
    outcome->verdict = WK_OPINFO_FAILED;
    outcome->message = "it passes, though a decorator expects it to fail";
  }
}

static void close_tallies(driver *d, wk_dtype dtype) {
  for (int i = 0; wk_checks[i].name; i++) {
    tally *t = &d->tallies[i];
    if (!wk_failed() && t->is_wanted && (t->skipped || t->passed > 0 || t->failure.length > 0)) {
      wk_opinfo_outcome outcome = {&d->subject.entry->info, wk_checks[i].name, dtype,
                                   .samples = t->passed};
      judge(t, &outcome);
      if (outcome.verdict == WK_OPINFO_FAILED && d->first_failure.length == 0)
        wk_text_printf(&d->first_failure, "the check '%s' fails for %s: %s", outcome.check,
                       wk_dtype_name(dtype), outcome.message);
      if (d->options.report) d->options.report(d->options.report_user, &outcome);
    }
    wk_text_free(&t->failure);
  }
}

static void check_dtype(driver *d, wk_dtype dtype) {
  wk_scope outer = wk_scope_begin();
  open_tallies(d, dtype);
  wk_samples samples;
  wk_samples_make(&samples, d->subject.entry, d->subject.op->schema, dtype, d->options.seed);
  for (int i = 0; !wk_failed() && i < samples.made.count; i++) {
    wk_scope scope = wk_scope_begin();
    try_sample(d, dtype, &samples.made.at[i], i);
    wk_scope_end(scope, NULL);
  }
  close_tallies(d, dtype);
  wk_free(samples.made.at);
  wk_scope_end(outer, NULL);
}

static void print_nothing(void *user, const char *text, size_t length) {
  (void)user, (void)text, (void)length;
}

static void check_entry(driver *d, const wk_opinfo *info) {
  wk_dtype_set dtypes = wk_opinfo_dtypes(info->dtypes) & wk_opinfo_dtypes(d->options.dtypes);
  if (d->options.checks && !wk_checks_exist(d->options.checks)) return;
  if (wk_failed() || !wk_subject_resolve(&d->subject, wk_opinfo_entry_of(info))) return;
  d->context = (wk_context){.pool = wk_context_current()->pool, .print = print_nothing};
  wk_context *callers = wk_context_swap(&d->context);
  for (int dtype = 0; !wk_failed() && dtype < WK_DTYPE_LIMIT; dtype++)
    if (dtypes & WK_DTYPE_BIT(dtype)) check_dtype(d, (wk_dtype)dtype);
  wk_context_swap(callers);

  if (d->first_failure.length > 0) wk_fail(WK_ERR_RUNTIME, "%s", d->first_failure.data);
  wk_text_free(&d->first_failure);
  for (int i = 0; i < WK_MAX_CHECKS; i++) wk_box_release(d->kept[i]);
}

wk_status wk_opinfo_check(const wk_opinfo *info, const wk_opinfo_options *options) {
  wk_scope scope = wk_api_begin();
  driver *d = wk_api_require(info, "info") ? WK_NEW(driver) : NULL;
  if (d && wk_api_read_options(&d->options, sizeof d->options, options)) {
    wk_float_guard guard;
    wk_float_guard_enter(&guard);
    check_entry(d, info);
    wk_float_guard_leave(&guard);
    if (wk_failed()) wk_error_prefix("%s", wk_opinfo_label(info).text);
  }
  wk_free(d);
  return wk_api_end(scope);
}
