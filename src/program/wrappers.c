/* The public calls for hooks, and runs on boxes. */
#include "dispatch/subclass.h"
#include "program/runner.h"
#include "program/startup.h"
#include "tensor/tree.h"

wk_box wk_box_map(wk_box tree, wk_leaf_fn *map, void *user) {
  if (!map) return WK_FAIL_BOX(WK_ERR_ARGUMENT, "the argument 'map' is NULL");
  wk_box mapped = wk_failed() ? WK_INVALID : wk_tree_map(tree, map, user);
  return wk_box_ok(mapped) ? mapped : WK_FAIL_BOX(WK_ERR_ARGUMENT, "a value to map is invalid");
}

wk_box wk_operator_apply(const char *name, wk_box args) {
  int count = wk_box_count(args);
  return wk_failed() ? WK_INVALID : wk_operator_call(name, args.list->at, count);
}

wk_box wk_wrapper_correct_aliasing(const char *name, const wk_box *args, int count, wk_box result) {
  if (wk_failed() || !wk_api_require(name, "name")) return WK_INVALID;
  wk_startup();
  const wk_op *op = wk_op_find(name);
  if (op && (!args || count < op->schema->parameter_count ||
             (count > op->schema->parameter_count && !op->schema->variadic)))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "%s: aliasing is corrected for a hook's own arguments",
                       name);
  return wk_aliasing_correct(op, args, count, result);
}

static bool has_data(void *unused, wk_tensor *plain) {
  (void)unused;
  return wk_tensor_check_plain(plain) &&
         (!wk_tensor_is_fake(plain) || wk_fail(WK_ERR_ARGUMENT, "it has no data"));
}

static wk_box take_input(const wk_port *port, wk_box input) {
  if (wk_box_is_none(input))
    return port->optional ? input : WK_FAIL_BOX(WK_ERR_ARGUMENT, "it is missing");
  bool is_number = port->kind == WK_KIND_NUMBER;
  if (is_number ? !wk_box_is_number(input) : input.kind != WK_BOX_TENSOR)
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "it must be a %s, not %s", is_number ? "number" : "tensor",
                       wk_box_kind_name(input.kind));
  input.varying = is_number;
  if (is_number) return input;
  if (wk_tensor_is_tracked(input.tensor))
    return WK_FAIL_BOX(WK_ERR_ARGUMENT, "it requires a gradient; detach it, and for its gradient "
                                        "run the program from wk_program_gradient");
  if (!wk_tensor_visit_plain(input.tensor, has_data, NULL)) return WK_INVALID;
  return wk_box_tensor(wk_tensor_alias(input.tensor));
}

static bool bind_boxes(wk_runner *runner, const wk_box *inputs, int count) {
  if (!wk_runner_begin_binding(runner, inputs, count)) return false;
  const wk_port *ports = runner->program->ports[WK_ROLE_INPUT].at;
  for (int i = 0; i < count; i++)
    if (!wk_box_ok(runner->arguments[i] = take_input(&ports[i], inputs[i])))
      return wk_error_prefix("input '%s'", ports[i].name);
  return true;
}

static wk_box keep_outputs(const wk_runner *runner) {
  wk_box kept = wk_box_list(NULL, 0);
  for (int i = 0; i < runner->outputs->count; i++) {
    wk_box output = runner->outputs->at[i];
    if (output.kind == WK_BOX_TENSOR) output = wk_box_tensor(wk_runner_keep_output(runner, i));
    if (!wk_list_append(kept.list, output)) return WK_INVALID;
  }
  return kept;
}

wk_box wk_runner_call(wk_runner *runner, const wk_box *inputs, int count) {
  if (!wk_api_require(runner, "runner")) return WK_INVALID;
  wk_scope scope = wk_scope_begin();
  bool ran = !wk_failed() && bind_boxes(runner, inputs, count) && wk_runner_run_bound(runner);
  wk_box outputs = ran ? keep_outputs(runner) : WK_INVALID;
  /* They may be views of inputs that are about to be freed. */
  runner->outputs = NULL;
  return wk_scope_end_box(scope, wk_runner_conclude(runner) ? outputs : WK_INVALID);
}
