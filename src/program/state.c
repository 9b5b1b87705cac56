/* A runner's state: its own copy of each storage that the program writes, under the same views. */
#include <string.h>

#include <wick/grad.h>

#include "base/system.h"
#include "formats/tensor_file.h"
#include "program/array.h"
#include "program/runner.h"

/* The first piece of state that lies in the same storage. */
static int first_sharer(const wk_program *program, int index) {
  const wk_storage *storage = wk_program_initial_state(program, index)->storage;
  int first = 0;
  while (wk_program_initial_state(program, first)->storage != storage) first++;
  return first;
}

bool wk_runner_copy_state(wk_runner *runner) {
  for (int i = 0; i < runner->state_count; i++) {
    const wk_tensor *initial = wk_program_initial_state(runner->program, i);
    int first = first_sharer(runner->program, i);
    wk_storage *storage = first < i ? wk_runner_state_tensor(runner, first)->storage
                                    : wk_storage_clone(initial->storage);
    wk_tensor *tensor = storage ? wk_tensor_over(storage, &initial->geo) : NULL;
    if (!tensor) return false;
    if (initial->storage->file_backed)
      wk_pages_evict(initial->storage->data, initial->storage->bytes);
    runner->arguments[runner->input_count + i] = wk_box_retain(wk_box_tensor(tensor));
  }
  return true;
}

void wk_runner_reset(wk_runner *runner) {
  for (int i = 0; runner && i < runner->state_count; i++) {
    const wk_tensor *initial = wk_program_initial_state(runner->program, i);
    wk_tensor *tensor = wk_runner_state_tensor(runner, i);
    /* Only set_ and resize_ can have swapped the storage for one of another size. */
    if (tensor->storage->bytes < initial->storage->bytes) continue;
    tensor->geo = initial->geo;
    if (initial->storage->bytes && first_sharer(runner->program, i) == i)
      memcpy(tensor->storage->data, initial->storage->data, initial->storage->bytes);
  }
}

static bool find_state(const wk_runner *runner, int index, wk_array *state) {
  if (!wk_api_require(runner, "runner") || !wk_api_require(state, "state")) return false;
  if (index < 0 || index >= runner->state_count)
    return wk_fail(WK_ERR_ARGUMENT, "there is no state %d: the program has %d pieces", index,
                   runner->state_count);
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
      !wk_array_copy(&state, value))
    wk_error_prefix("state '%s'", runner->program->ports[WK_STATE].at[index].name);
  return wk_error_take(NULL);
}

static wk_box current_weight(const wk_runner *runner, int index) {
  for (int i = runner->input_count; i < runner->program->targets.count; i++)
    if (runner->program->targets.at[i] == index) return runner->arguments[i];
  return runner->program->bound->at[index];
}

wk_status wk_runner_save_weights(const wk_runner *runner, const char *path) {
  wk_scope scope = wk_api_begin();
  if (!wk_api_require(runner, "runner") || !wk_api_require(path, "path")) return wk_api_end(scope);
  const wk_pt2 *archive = runner->program->archive;
  wk_box weights = wk_box_dict();
  for (int i = 0; archive && i < archive->weight_count; i++) {
    wk_box value = current_weight(runner, i);
    if (archive->inputs[i].in_state_dict && value.kind == WK_BOX_TENSOR)
      wk_dict_set(weights.dict, wk_box_text(archive->inputs[i].name), value);
  }
  if (!wk_failed()) wk_tensor_file_write(path, weights.dict);
  return wk_api_end(scope);
}
