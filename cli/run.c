/* wick run and wick grad */
#include "cli.h"
#include "formats/tensor_file.h"

static bool run_repeatedly(session *s) {
  const options *chosen = s->options;
  for (int64_t i = 0; i < chosen->repeat; i++) {
    progress_show("running", i, chosen->repeat);
    deadline_apply(s->runner);
    if ((i > 0 && !session_refresh_inputs(s)) ||
        wk_runner_run(s->runner, s->inputs, s->input_count) != WK_OK)
      return false;
  }
  return true;
}

static bool run_checking_for_nan(session *s) {
  if (wk_mode_enter(check_nan, NULL) != WK_OK) return false;
  bool ok = run_repeatedly(s);
  wk_mode_leave();
  return ok;
}

bool run_command(session *s) {
  const options *chosen = s->options;
  if (!session_load(s) || !session_start_runner(s) || !session_read_inputs(s) ||
      !(chosen->check_nan ? run_checking_for_nan(s) : run_repeatedly(s)))
    return false;
  if (s->is_follower) return true;
  const wk_list *outputs = chosen->grad ? gradients_of(s) : s->runner->outputs;
  if (!outputs || (!chosen->output && !print_results(s->program, outputs))) return false;
  progress_show(chosen->output ? "writing" : NULL, 0, 1);
  wk_box results = results_by_name(s->program, outputs);
  return wk_box_ok(results) && (!chosen->expect || check_results(results.dict, chosen)) &&
         (!chosen->output || wk_tensor_file_write(chosen->output, results.dict));
}
