/* Making runners and running them. A planned run opens no scope and makes no object of its own. */
#include "program/runner.h"

#include "base/float_mode.h"
#include "dispatch/dispatch.h"
#include "prims/generator.h"
#include "program/attributes.h"
#include "tensor/tree.h"

static void finalize_runner(void *self) {
  wk_runner *runner = self;
  wk_release(runner->executor);
  wk_release(runner->eager_outputs);
  for (int i = 0; runner->slots && i < runner->input_count; i++) {
    wk_release(runner->slots[i].tensor);
    wk_release(runner->slots[i].storage);
  }
  for (int i = 0; runner->arguments && i < runner->state_count; i++)
    wk_box_release(runner->arguments[runner->input_count + i]);
  wk_attributes_forget(runner);
  wk_free(runner->slots);
  wk_free(runner->arguments);
  wk_release(runner->program);
}

static bool make_slot(wk_input_slot *slot) {
  slot->storage = wk_retain(wk_storage_borrow(NULL, 0, WK_STORAGE_VARIABLE, NULL));
  if (slot->storage && wk_geometry_init(&slot->geo, WK_FLOAT32, WK_SHAPE(0)))
    slot->tensor = wk_retain(wk_tensor_over(slot->storage, &slot->geo));
  return slot->tensor != NULL;
}

static wk_runner *new_runner(wk_program *program, const wk_runner_options *options) {
  if (!wk_program_check_operators(program)) return NULL;
  wk_runner *runner = wk_object_new(sizeof *runner, finalize_runner);
  if (!runner) return NULL;
  runner->program = wk_retain(program);
  runner->context.pool = options->pool;
  runner->context.print = options->print;
  runner->context.print_user = options->print_user;
  if (program->peers && program->peers->same_random_numbers)
    wk_runner_seed(runner, program->peers->next_seed++);
  runner->input_count = program->ports[WK_ROLE_INPUT].count;
  runner->state_count = program->ports[WK_ROLE_STATE].count;
  runner->argument_count = program->targets.count;
  runner->slots = wk_alloc((size_t)runner->input_count + 1, sizeof *runner->slots);
  runner->arguments = wk_alloc((size_t)program->targets.count + 1, sizeof *runner->arguments);
  if (!runner->slots || !runner->arguments || !wk_runner_copy_state(runner)) return NULL;
  for (int i = 0; i < runner->input_count; i++)
    if (!make_slot(&runner->slots[i])) return NULL;
  if (!options->eager) runner->executor = wk_retain(wk_executor_new(program->planner));
  return wk_failed() ? NULL : runner;
}

wk_status wk_runner_new(wk_program *program, const wk_runner_options *options, wk_runner **runner) {
  wk_scope scope = wk_api_begin();
  if (!wk_api_require(runner, "runner")) return wk_api_end(scope);
  *runner = NULL;
  wk_runner_options chosen;
  if (wk_api_require(program, "program") && wk_api_read_options(&chosen, sizeof chosen, options))
    *runner = wk_retain(new_runner(program, &chosen));
  return wk_api_end(scope);
}

void wk_runner_free(wk_runner *runner) { wk_release(runner); }

static const wk_list *run_eagerly(wk_runner *runner) {
  const wk_program *program = runner->program;
  wk_scope scope = wk_scope_begin();
  wk_context *outer = wk_context_swap(&runner->context);
  wk_box result = wk_callable_call(program->runnable, runner->arguments, runner->argument_count);
  wk_context_swap(outer);
  /* Until now the last run's outputs may have been inputs, and the new ones may view them. */
  wk_list *outputs = wk_box_ok(result) ? wk_box_retain(wk_tree_flatten(result)).list : NULL;
  wk_scope_end(scope, NULL);
  wk_release(runner->eager_outputs);
  return runner->eager_outputs = outputs;
}

bool wk_runner_run_bound(wk_runner *runner) {
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  wk_watch_start(&runner->context.watch);
  /* A plan makes no operator calls for a mode to see. */
  runner->outputs = runner->executor && !wk_mode_top()
                        ? wk_executor_run(runner->executor, &runner->context, runner->arguments,
                                          runner->argument_count)
                        : run_eagerly(runner);
  runner->outputs = wk_attributes_take(runner, runner->outputs);
  wk_float_guard_leave(&guard);
  return runner->outputs != NULL;
}

static bool run(wk_runner *runner, const wk_array *inputs, int count) {
  return wk_api_require(runner, "runner") && wk_runner_bind(runner, inputs, count, true) &&
         wk_runner_run_bound(runner);
}

bool wk_runner_conclude(wk_runner *runner) {
  wk_peers *peers = runner ? runner->program->peers : NULL;
  if (peers && !peers->conclude(peers)) runner->outputs = NULL;
  return !wk_failed();
}

wk_status wk_runner_run(wk_runner *runner, const wk_array *inputs, int input_count) {
  wk_error_take(NULL);
  run(runner, inputs, input_count);
  wk_runner_conclude(runner);
  return wk_error_take(NULL);
}

wk_status wk_runner_run_into(wk_runner *runner, const wk_array *inputs, int input_count,
                             const wk_array *outputs, int output_count) {
  wk_error_take(NULL);
  if ((output_count == 0 || wk_api_require(outputs, "outputs")) &&
      run(runner, inputs, input_count) && !wk_runner_copy_outputs(runner, outputs, output_count))
    runner->outputs = NULL;
  wk_runner_conclude(runner);
  return wk_error_take(NULL);
}

wk_status wk_runner_prepare(wk_runner *runner, const wk_array *inputs, int input_count) {
  wk_scope scope = wk_api_begin();
  if (!wk_api_require(runner, "runner")) return wk_api_end(scope);
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  wk_watch_start(&runner->context.watch);
  if (wk_runner_bind(runner, inputs, input_count, false) &&
      wk_program_check_inputs(runner->program->archive, runner->arguments) && runner->executor &&
      !wk_mode_top())
    wk_executor_prepare(runner->executor, &runner->context, runner->arguments,
                        runner->argument_count);
  wk_float_guard_leave(&guard);
  wk_runner_conclude(runner);
  return wk_api_end(scope);
}

void wk_runner_cancel(wk_runner *runner) {
  if (runner) wk_watch_cancel(&runner->context.watch);
}

wk_status wk_runner_set_timeout(wk_runner *runner, double seconds) {
  wk_error_take(NULL);
  if (wk_api_require(runner, "runner")) wk_watch_set_timeout(&runner->context.watch, seconds);
  return wk_error_take(NULL);
}

void wk_runner_seed(wk_runner *runner, uint64_t seed) {
  if (runner) wk_generator_seed(&runner->context.generator, seed);
}
