/* A user's hooks as dispatch modes. */
#include <wick/library.h>

#include "base/memory.h"
#include "dispatch/dispatch.h"
#include "program/api.h"

typedef struct hook_mode {
  wk_mode mode;
  wk_hook *hook;
  void *user;
} hook_mode;

static wk_box intercept(wk_mode *mode, const wk_op *op, const wk_box *args, int count) {
  const hook_mode *self = (const hook_mode *)mode;
  if (!wk_schema_takes_function(op->schema))
    return self->hook(self->user, op->schema->name, args, count);
  /* Control flow is run here, with the mode on, so that the hook sees the calls in its bodies. */
  wk_mode_push(mode);
  wk_box result = wk_op_answer(op, args, count);
  wk_mode_pop();
  return result;
}

wk_status wk_mode_enter(wk_hook *hook, void *user) {
  wk_scope scope = wk_api_begin();
  hook_mode *made = hook ? WK_NEW(hook_mode) : wk_fail_null(WK_ERR_ARGUMENT, "the hook is NULL");
  if (made) {
    *made = (hook_mode){{intercept}, hook, user};
    wk_mode_push(&made->mode);
  }
  return wk_api_end(scope);
}

wk_status wk_mode_leave(void) {
  wk_scope scope = wk_api_begin();
  wk_mode *top = wk_mode_top();
  if (top && top->intercept == intercept) {
    wk_mode_pop();
    wk_free(top);
  } else {
    wk_fail(WK_ERR_ARGUMENT, "this thread has entered no mode");
  }
  return wk_api_end(scope);
}
