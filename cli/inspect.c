/* wick inspect: picks a view of the program, and lists plans. */
#include "cli.h"

typedef struct listing {
  wk_text *out;
  int steps;
} listing;

static void list_step_as_text(void *user, const wk_step_report *step) {
  listing *list = user;
  wk_text_printf(list->out, "%5d  %-18s ", list->steps++, step->kernel);
  append_plain(list->out, step->description);
  if (step->module && *step->module) {
    wk_text_printf(list->out, "  # ");
    append_plain(list->out, step->module);
  }
  wk_text_printf(list->out, "\n");
}

static bool list_plan_as_text(wk_executor *executor, wk_text *out) {
  wk_plan_summary plan;
  if (!wk_executor_describe(executor, list_step_as_text, &(listing){out}, &plan)) return false;
  wk_text_printf(out, "%d steps; an arena of ", plan.steps);
  append_bytes(out, (double)plan.arena_bytes);
  wk_text_printf(out, " for at most ");
  append_bytes(out, (double)plan.live_bytes);
  wk_text_printf(out, " live; scratch ");
  append_bytes(out, (double)plan.scratch_bytes);
  wk_text_printf(out, "; constants ");
  append_bytes(out, (double)plan.constant_bytes);
  wk_text_printf(out, "\n");
  return true;
}

static void list_step_as_json(void *user, const wk_step_report *step) {
  listing *list = user;
  wk_text_printf(list->out, "%s\n  {\"kernel\": ", list->steps++ ? "," : "");
  append_json(list->out, step->kernel);
  wk_text_printf(list->out, ", \"description\": ");
  append_json(list->out, step->description);
  wk_text_printf(list->out, ", \"module\": ");
  append_json(list->out, step->module);
  wk_text_printf(list->out, ", \"flops\": %.0f}", step->flops);
}

static bool list_plan_as_json(wk_executor *executor, wk_text *out) {
  wk_plan_summary plan;
  wk_text_printf(out, "{\"steps\": [");
  if (!wk_executor_describe(executor, list_step_as_json, &(listing){out}, &plan)) return false;
  wk_text_printf(out,
                 "],\n \"arena_bytes\": %zu, \"live_bytes\": %zu, \"scratch_bytes\": %zu, "
                 "\"constant_bytes\": %zu}\n",
                 plan.arena_bytes, plan.live_bytes, plan.scratch_bytes, plan.constant_bytes);
  return true;
}

static bool show_plan(session *s, wk_text *out) {
  if (!session_start_runner(s) || !session_read_inputs(s)) return false;
  progress_show("planning", 0, 1);
  deadline_apply(s->runner);
  if (wk_runner_prepare(s->runner, s->inputs, s->input_count) != WK_OK) return false;
  wk_executor *executor = s->runner->executor;
  if (s->options->dot) return draw_plan(executor, out);
  return s->options->json ? list_plan_as_json(executor, out) : list_plan_as_text(executor, out);
}

static bool show_graph(const session *s, wk_text *out) {
  if (s->options->dot) {
    draw_graph(s->program, out);
    return true;
  }
  wk_text graph = {0};
  const wk_program *program = s->program;
  const wk_graph *lowered =
      program->script ? wk_script_lower(program->script, program->entry) : NULL;
  if (lowered) {
    wk_text_printf(&graph, "# before the passes\n");
    wk_graph_print(lowered, &graph);
    wk_text_printf(&graph, "\n# after the passes\n");
  }
  wk_graph_print(program->graph, &graph);
  append_plain(out, wk_text_string(&graph));
  wk_text_free(&graph);
  return !wk_failed();
}

static bool show(session *s, wk_text *out) {
  const options *chosen = s->options;
  if (chosen->plan) return show_plan(s, out);
  if (chosen->graph || chosen->dot) return show_graph(s, out);
  return chosen->json ? summarize_as_json(s->program, out) : summarize_as_text(s->program, out);
}

bool inspect_command(session *s) {
  wk_text out = {0};
  if (!session_load(s) || !show(s, &out)) out.failed = true;
  return emit(&out);
}
