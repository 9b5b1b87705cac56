/* A dispatch mode that names the first operator to give a NaN. A hook sees the calls of a loaded
 * program in the same way, as `wick run --check-nan` shows. */
#include <stdio.h>

#include <wick/library.h>

static wk_box call(const char *name, wk_box x) { return wk_operator_call(name, &x, 1); }

static wk_box stop_at_nan(void *user, const char *name, const wk_box *args, int count) {
  (void)user;
  wk_box result = wk_operator_call(name, args, count);
  if (result.kind != WK_BOX_TENSOR) return result;
  wk_box found = call("aten::item", call("aten::any", call("aten::isnan", result)));
  if (found.kind == WK_BOX_BOOL && found.boolean)
    return wk_error_raise(WK_ERR_RUNTIME, "%s gave the first NaN", name);
  return result;
}

int main(void) {
  if (wk_mode_enter(stop_at_nan, NULL) != WK_OK) return 1;
  wk_scope scope = wk_scope_begin();
  float values[] = {0.5F, 2.0F};
  wk_box x =
      wk_box_tensor(wk_tensor_from_array(&(wk_array){values, WK_FLOAT32, WK_SHAPE(2), NULL}));
  call("aten::exp", call("aten::sqrt", call("aten::log", x)));
  const char *message;
  puts(wk_error_take(&message) ? message : "no NaN");
  wk_scope_end(scope, NULL);
  return wk_mode_leave() != WK_OK;
}
