/* A runner's state: its own copy of each storage that the program writes, under the same views. */
#include <string.h>

#include <wick/grad.h>

#include "base/system.h"
#include "formats/tensor_file.h"
#include "program/array.h"
#include "program/attributes.h"
#include "tensor/memo.h"

static wk_storage *copy_initial(wk_storage *initial) {
  wk_storage *copy = wk_storage_clone(initial);
  if (initial->file_backed) wk_pages_evict(initial->data, initial->bytes);
  return copy;
}

bool wk_runner_copy_state(wk_runner *runner) {
  wk_storage_memo copies = {copy_initial};
  for (int i = 0; i < runner->state_count && !wk_failed(); i++) {
    wk_tensor *copy = wk_storage_memo_map(&copies, wk_program_initial_state(runner->program, i));
    runner->arguments[runner->input_count + i] = wk_box_retain(wk_box_tensor(copy));
  }
  wk_storage_memo_free(&copies);
  return !wk_failed();
}

static void restore(const wk_tensor *tensor, const wk_tensor *initial) {
  for (int i = 0; tensor->wrapper && i < tensor->wrapper->count; i++)
    restore(tensor->wrapper->tensors[i], initial->wrapper->tensors[i]);
  if (initial->storage->data)
    memcpy(tensor->storage->data, initial->storage->data, initial->storage->bytes);
}

void wk_runner_reset(wk_runner *runner) {
  if (runner) wk_attributes_forget(runner);
  for (int i = 0; runner && i < runner->state_count; i++)
    restore(wk_runner_state_tensor(runner, i), wk_program_initial_state(runner->program, i));
}

static bool find_state(const wk_runner *runner, int index, wk_array *state) {
  if (!wk_api_require(runner, "runner") || !wk_api_require(state, "state")) return false;
  int count = wk_program_count(runner->program, WK_ROLE_STATE);
  if (index < 0 || index >= count)
    return wk_fail(WK_ERR_ARGUMENT, "there is no state %d: the program has %d pieces", index,
                   count);
  if (index >= runner->state_count) {
    *state = wk_array_of_box(wk_attribute_value(runner, index - runner->state_count));
    return true;
  }
  if (!wk_tensor_check_plain(wk_runner_state_tensor(runner, index)))
    return wk_error_prefix("state '%s'", runner->program->ports[WK_ROLE_STATE].at[index].name);
  *state = wk_array_of_box(&runner->arguments[runner->input_count + index]);
  return true;
}

wk_status wk_runner_state(const wk_runner *runner, int index, wk_array *state) {
  wk_error_take(NULL);
  find_state(runner, index, state);
  return wk_error_take(NULL);
}

wk_status wk_runner_set_state(wk_runner *runner, int index, const wk_array *value) {
  wk_error_take(NULL);
  wk_array state;
  if (find_state(runner, index, &state) && wk_api_require(value, "value") &&
      !(index < runner->state_count
            ? wk_array_copy(&state, value)
            : wk_attribute_assign(runner, index - runner->state_count, value)))
    wk_error_prefix("state '%s'", wk_program_port(runner->program, WK_ROLE_STATE, index)->name);
  return wk_error_take(NULL);
}

/* The program's bound values, with the runner's state in its places. */
static const wk_list *current_weights(const wk_runner *runner) {
  const wk_program *program = runner->program;
  wk_list *weights = wk_box_list(program->bound->at, program->bound->count).list;
  for (int i = runner->input_count; weights && i < program->targets.count; i++)
    wk_list_set(weights, program->targets.at[i], runner->arguments[i]);
  const wk_entry *method = wk_program_method(program);
  for (int i = 0; weights && method && i < method->plain_count; i++)
    if (method->attributes.at[i].weight >= 0)
      wk_list_set(weights, method->attributes.at[i].weight, *wk_attribute_value(runner, i));
  return weights;
}

wk_status wk_runner_save_weights(const wk_runner *runner, const char *path) {
  wk_scope scope = wk_api_begin();
  if (!wk_api_require(runner, "runner") || !wk_api_require(path, "path")) return wk_api_end(scope);
  const wk_pt2 *archive = runner->program->archive;
  wk_box weights = wk_box_dict();
  const wk_list *current = archive ? current_weights(runner) : NULL;
  for (int i = 0; current && i < archive->weight_count; i++) {
    wk_box value = current->at[i];
    if (archive->inputs[i].in_state_dict && value.kind == WK_BOX_TENSOR)
      wk_dict_set(weights.dict, wk_box_text(archive->inputs[i].name), value);
  }
  if (!wk_failed()) wk_tensor_file_write(path, weights.dict);
  return wk_api_end(scope);
}
