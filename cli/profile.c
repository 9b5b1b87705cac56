/* Where a run's time goes: by kernel, or by operator when eager, and by module. The trace is of the
 * last profiled run, in the format that Perfetto and chrome://tracing open. */
#include <inttypes.h>

#include "base/system.h"
#include "cli.h"
#include "dispatch/dispatch.h"

enum { SHOWN_ROWS = 25 };

typedef struct profile {
  wk_mode mode;
  tally kernels, modules;
  bool tracing;
  wk_text events;
  int64_t origin_ns;
  double total_ns;
} profile;

static void trace_step(profile *p, const wk_step_report *step) {
  wk_text *out = &p->events;
  bool first = !p->origin_ns;
  if (first) p->origin_ns = step->start_ns;
  wk_text_printf(out, "%s\n {\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": ", first ? "" : ",");
  append_json(out, step->kernel);
  wk_text_printf(out, ", \"ts\": %.3f, \"dur\": %.3f, \"args\": {\"flops\": %.0f, \"module\": ",
                 (double)(step->start_ns - p->origin_ns) / 1e3,
                 (double)(step->end_ns - step->start_ns) / 1e3, step->flops);
  append_json(out, step->module);
  wk_text_printf(out, ", \"description\": ");
  append_json(out, step->description);
  wk_text_printf(out, "}}");
}

static void observe_step(void *user, const wk_step_report *step) {
  profile *p = user;
  double elapsed = (double)(step->end_ns - step->start_ns);
  p->total_ns += elapsed;
  tally_add(&p->kernels, step->kernel, elapsed, step->flops);
  tally_add(&p->modules, step->module && *step->module ? step->module : "(top)", elapsed,
            step->flops);
  if (p->tracing) trace_step(p, step);
}

static wk_box observe_operator(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  const wk_node *node = wk_interpreter_current_node();
  wk_step_report step = {.kernel = op->schema->name, .module = node ? node->source.module : NULL};
  step.start_ns = wk_clock_ns();
  wk_box result = wk_op_call(op, args, count);
  step.end_ns = wk_clock_ns();
  observe_step(mode, &step);
  return result;
}

static bool collect(session *s, int runs, profile *p) {
  wk_executor *executor = s->runner->executor;
  if (executor)
    wk_executor_profile(executor, observe_step, p);
  else
    wk_mode_push(&p->mode);
  bool done = true;
  for (int64_t i = 1, elapsed; done && i <= runs; i++) {
    progress_show("profiling", i - 1, runs);
    p->tracing = i == runs;
    done = time_run(s, &elapsed);
  }
  if (executor)
    wk_executor_profile(executor, NULL, NULL);
  else
    wk_mode_pop();
  return done;
}

/* Operations in a nanosecond are GFLOP/s. */
static double gigaflops(const tally_row *row) {
  return row->weight > 0 ? row->flops / row->weight : 0;
}

static void append_table(wk_text *out, const char *title, const tally *totals, double total_ns,
                         int runs) {
  wk_text_printf(out, "\n    ms/run   share   calls  GFLOP/s  %s\n", title);
  for (int i = 0; i < totals->rows.count && i < SHOWN_ROWS; i++) {
    const tally_row *row = totals->rows.at[i];
    wk_text_printf(out, "%10.4f  %5.1f%%  %6" PRId64, row->weight / 1e6 / runs,
                   total_ns > 0 ? 100 * row->weight / total_ns : 0, row->count / runs);
    if (row->flops > 0)
      wk_text_printf(out, "  %7.1f  ", gigaflops(row));
    else
      wk_text_printf(out, "  %7s  ", "-");
    append_plain(out, row->name);
    wk_text_printf(out, "\n");
  }
  if (totals->rows.count > SHOWN_ROWS)
    wk_text_printf(out, "and %d more, which --json lists\n", totals->rows.count - SHOWN_ROWS);
}

static void append_member(wk_text *out, const char *key, const tally *totals, int runs) {
  wk_text_printf(out, ",\n \"%s\": [", key);
  for (int i = 0; i < totals->rows.count; i++) {
    const tally_row *row = totals->rows.at[i];
    wk_text_printf(out, "%s\n  {\"name\": ", i ? "," : "");
    append_json(out, row->name);
    wk_text_printf(out, ", \"ms\": %.6f, \"calls\": %" PRId64 ", \"gflops\": %.3f}",
                   row->weight / 1e6 / runs, row->count / runs, gigaflops(row));
  }
  wk_text_printf(out, "]");
}

bool profile_runs(session *s, int runs, wk_text *out) {
  profile p = {.mode.intercept = observe_operator};
  wk_text_printf(&p.events, "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [");
  bool done = collect(s, runs, &p);
  wk_text_printf(&p.events, "]}\n");
  done = done && !p.events.failed &&
         (s->is_follower || wk_file_write(s->options->profile, p.events.data, p.events.length));
  tally_sort(&p.kernels);
  tally_sort(&p.modules);
  if (s->options->json) {
    append_member(out, "kernels", &p.kernels, runs);
    append_member(out, "modules", &p.modules, runs);
  } else {
    append_table(out, s->options->eager ? "operator" : "kernel", &p.kernels, p.total_ns, runs);
    append_table(out, "module", &p.modules, p.total_ns, runs);
  }
  tally_free(&p.kernels);
  tally_free(&p.modules);
  wk_text_free(&p.events);
  return done;
}
