/* Bounds the code that runs while a file loads: defaults of parameters, and __setstate__. */
#include "base/error.h"
#include "base/limits.h"
#include "dispatch/context.h"
#include "script/module.h"

typedef struct bound {
  wk_script *script;
  const char *what;
  wk_context *caller;
} bound;

static bool must_stop(void *user) {
  const bound *b = user;
  if (b->script->loading_steps > WK_MAX_LOADING_STEPS)
    wk_fail(WK_ERR_UNSUPPORTED, "%s does not end: the limit is %d steps", b->what,
            WK_MAX_LOADING_STEPS);
  else
    b->script->loading_steps++;
  return wk_failed() || !wk_watch_allows(&b->caller->watch);
}

wk_box wk_script_run_while_loading(wk_script *script, const char *what, wk_graph *graph,
                                   const wk_box *args, int count) {
  bound b = {script, what, wk_context_current()};
  wk_context bounded = {.watch = {.poll = must_stop, .poll_user = &b},
                        .print = b.caller->print,
                        .print_user = b.caller->print_user};
  wk_watch_start(&bounded.watch);
  wk_context *outer = wk_context_swap(&bounded);
  wk_box result = wk_callable_call(&graph->callable, args, count);
  wk_context_swap(outer);
  return result;
}
