/* wick bench */
#include <inttypes.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "base/system.h"
#include "cli.h"

/* Without --runs, as many runs are timed as fit in the budget, within these limits. */
enum { MIN_RUNS = 5, MAX_RUNS = 100000, BUDGET_NS = 1000000000, MAX_PROFILED_RUNS = 20 };

typedef struct measurements {
  int64_t load_ns, first_run_ns, peak_bytes;
  WK_VECTOR(int64_t) runs;
} measurements;

bool time_run(session *s, int64_t *nanoseconds) {
  wk_runner_reset(s->runner);
  if (!session_refresh_inputs(s)) return false;
  deadline_apply(s->runner);
  int64_t start = wk_clock_ns();
  wk_status status = wk_runner_run(s->runner, s->inputs, s->input_count);
  *nanoseconds = wk_clock_ns() - start;
  return status == WK_OK;
}

static bool wants_more(const session *s, int done, int64_t start) {
  if (s->options->runs != NOT_GIVEN) return done < s->options->runs;
  int64_t spent = wk_clock_ns() - start;
  return ranks_maximum(s, &spent) && (done < MIN_RUNS || (done < MAX_RUNS && spent < BUDGET_NS));
}

static int ascending(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static bool measure(session *s, measurements *m) {
  int64_t start = wk_clock_ns(), elapsed;
  if (!session_load(s) || !session_start_runner(s)) return false;
  m->load_ns = wk_clock_ns() - start;
  if (!session_read_inputs(s)) return false;
  progress_show("warming up", 0, 1);
  /* The first run plans, and the second still finds caches cold. */
  if (!time_run(s, &m->first_run_ns) || !time_run(s, &elapsed)) return false;
  for (start = wk_clock_ns(); wants_more(s, m->runs.count, start);) {
    progress_show("timing", m->runs.count, s->options->runs);
    if (!time_run(s, &elapsed) || !WK_PUSH(&m->runs, elapsed)) return false;
  }
  m->peak_bytes = wk_peak_resident_bytes();
  if (wk_failed() || !ranks_maximum(s, &m->peak_bytes)) return false;
  qsort(m->runs.at, (size_t)m->runs.count, sizeof *m->runs.at, ascending);
  return true;
}

static double milliseconds(int64_t nanoseconds) { return (double)nanoseconds / 1e6; }

static double percentile(const measurements *m, int percent) {
  return milliseconds(m->runs.at[wk_ceil_div((int64_t)m->runs.count * percent, 100) - 1]);
}

static void report(const session *s, const measurements *m, wk_text *out) {
  double load = milliseconds(m->load_ns), first = milliseconds(m->first_run_ns);
  double least = milliseconds(m->runs.at[0]), median = percentile(m, 50), p99 = percentile(m, 99);
  const char *isa = wk_isa_name(wk_isa_current());
  int threads = wk_pool_threads(s->pool);
  if (s->options->json) {
    wk_text_printf(out,
                   "{\"load_ms\": %.6f, \"first_run_ms\": %.6f, \"min_ms\": %.6f, "
                   "\"median_ms\": %.6f, \"p99_ms\": %.6f, \"runs\": %d, \"threads\": %d, "
                   "\"isa\": \"%s\", \"peak_rss_bytes\": %" PRId64,
                   load, first, least, median, p99, m->runs.count, threads, isa, m->peak_bytes);
    if (s->group) wk_text_printf(out, ", \"ranks\": %d", wk_group_size(s->group));
    return;
  }
  wk_text_printf(out,
                 "load       %12.4f ms\nfirst run  %12.4f ms\nfastest    %12.4f ms\n"
                 "median     %12.4f ms\np99        %12.4f ms\n%d runs on %d thread%s, %s; at most ",
                 load, first, least, median, p99, m->runs.count, threads, threads == 1 ? "" : "s",
                 isa);
  append_bytes(out, (double)m->peak_bytes);
  wk_text_printf(out, " resident");
  if (wk_group_size(s->group) > 1)
    wk_text_printf(out, " on each of %d ranks", wk_group_size(s->group));
  wk_text_printf(out, "\n");
}

bool bench_command(session *s) {
  measurements m = {0};
  wk_text out = {0};
  bool done = measure(s, &m);
  if (done) report(s, &m, &out);
  if (done && s->options->profile)
    done = profile_runs(s, (int)wk_min(m.runs.count, MAX_PROFILED_RUNS), &out);
  if (s->options->json) wk_text_printf(&out, "}\n");
  wk_free(m.runs.at);
  out.failed |= !done;
  return emit(&out);
}
