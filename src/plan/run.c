/* Running a plan, and reporting its steps. */
#include "base/system.h"
#include "plan/plan.h"

static void *address(const wk_location *at, char *arena, char *const *ports) {
  if (at->base == WK_BASE_CONSTANT) return at->constant;
  char *base = at->base == WK_BASE_ARENA ? arena : ports[at->base];
  return at->offset ? base + at->offset : base;
}

bool wk_plan_run(const wk_plan *plan, char *arena, char *const *ports, wk_context *context,
                 wk_profiler profiler) {
  void *data[WK_MAX_OPERANDS];
  for (const wk_plan_step *step = plan->steps; step < plan->steps + plan->summary.steps; step++) {
    for (int i = 0; i < step->step.call.count; i++)
      data[i] = address(&step->operands[i], arena, ports);
    int64_t start = profiler.observer ? wk_clock_ns() : 0;
    if (!wk_step_run(&step->step, data, arena + step->scratch_offset, context))
      return wk_error_attribute(step->origin);
    if (profiler.observer && !wk_plan_report(step, start, wk_clock_ns(), profiler)) return false;
  }
  return true;
}

/* As in "t3:float32[2, 8]": the letter says temporary, port, constant or packed weight. */
static void describe_operand(const wk_plan_step *step, int operand, wk_text *out) {
  const wk_call *call = &step->step.call;
  if (!wk_call_has(call, operand)) {
    wk_text_printf(out, "-");
    return;
  }
  const wk_location *at = &step->operands[operand];
  const wk_geometry *geo = &call->geo[operand];
  bool packed = call->packed >> operand & 1;
  const char *letter = at->base >= 0 ? "p" : at->base == WK_BASE_ARENA ? "t" : packed ? "w" : "c";
  wk_text_printf(out, "%s%d:%s%s", letter, at->buffer, wk_dtype_name(geo->dtype),
                 wk_sizes_text(geo).text);
  if (!packed && !wk_geometry_is_contiguous(geo))
    wk_text_printf(out, "/%s", wk_ints_text(geo->rank, geo->strides).text);
}

static void describe(const wk_plan_step *step, wk_text *out) {
  const wk_call *call = &step->step.call;
  for (int i = 0; i < call->count; i++) {
    if (i > 0) wk_text_printf(out, i == call->outputs ? " <- " : ", ");
    describe_operand(step, i, out);
  }
  if (!call->kernel->describe) return;
  wk_text_printf(out, "  ");
  call->kernel->describe(call, out);
}

bool wk_plan_report(const wk_plan_step *step, int64_t start_ns, int64_t end_ns,
                    wk_profiler profiler) {
  const wk_call *call = &step->step.call;
  wk_text description = {0};
  describe(step, &description);
  int writes[WK_MAX_OPERANDS], reads[WK_MAX_OPERANDS];
  wk_step_report report = {
      .kernel = call->kernel->name,
      .description = wk_text_string(&description),
      .module = step->origin ? step->origin->source.module : NULL,
      .flops = call->kernel->flops ? call->kernel->flops(call) : 0,
      .start_ns = start_ns,
      .end_ns = end_ns,
      .writes = writes,
      .reads = reads,
  };
  for (int i = 0; i < call->count; i++) {
    if (!wk_call_has(call, i)) continue;
    if (i < call->outputs)
      writes[report.write_count++] = step->operands[i].buffer;
    else
      reads[report.read_count++] = step->operands[i].buffer;
  }
  bool ok = !description.failed;
  if (ok) profiler.observer(profiler.user, &report);
  wk_text_free(&description);
  return ok;
}
