/* The outputs of a runner's last run: shown where they lie, copied out, or handed over. */
#include "prims/copy.h"
#include "program/array.h"
#include "program/runner.h"
#include "tensor/wrapper.h"

static bool output_array(const wk_list *outputs, int index, wk_array *array) {
  const wk_subclass *subclass = wk_tensor_subclass(wk_unbox_tensor(outputs->at[index]));
  if (subclass)
    return wk_fail(WK_ERR_ARGUMENT, "output %d is a %s, which only wk_runner_call can give", index,
                   subclass->name);
  *array = wk_array_of_box(&outputs->at[index]);
  return true;
}

int wk_runner_output_count(const wk_runner *runner) {
  return runner && runner->outputs ? runner->outputs->count : 0;
}

wk_status wk_runner_output(const wk_runner *runner, int index, wk_array *output) {
  wk_error_take(NULL);
  int count = wk_runner_output_count(runner);
  if (index < 0 || index >= count)
    wk_fail(WK_ERR_ARGUMENT, "there is no output %d: the last run gave %d", index, count);
  else if (wk_api_require(output, "output"))
    output_array(runner->outputs, index, output);
  return wk_error_take(NULL);
}

/* ---- Copying ---- */

static bool is_same_view(const wk_tensor *output, const void *data, wk_geometry geo) {
  geo.offset = output->geo.offset;
  return wk_tensor_address(output) == data && wk_geometry_equal(&geo, &output->geo);
}

/* Whether filling one target could change an output that is yet to be read. That happens to a
 * caller who works in place, when an output is a view of an input. */
static bool clobbers(const wk_list *outputs, const wk_array *targets, int index) {
  wk_geometry geo;
  if (targets[index].rank == WK_NO_RANK) return false;
  if (!wk_array_geometry(&targets[index], &geo)) return wk_error_prefix("output %d", index);
  uintptr_t start = (uintptr_t)targets[index].data;
  uintptr_t end = start + (size_t)(wk_geometry_span(&geo) * wk_dtype_size(geo.dtype));
  for (int i = index; i < outputs->count; i++) {
    const wk_tensor *output = wk_unbox_tensor(outputs->at[i]);
    uintptr_t other = output ? (uintptr_t)output->storage->data : 0;
    if (other && other < end && start < other + output->storage->bytes &&
        !(i == index && is_same_view(output, targets[index].data, geo)))
      return true;
  }
  return false;
}

static bool fill_targets(const wk_list *outputs, const wk_array *targets) {
  for (int i = 0; i < outputs->count; i++) {
    if (targets[i].rank == WK_NO_RANK) continue;
    wk_array output;
    if (!output_array(outputs, i, &output)) return false;
    if (output.rank == WK_NO_RANK) return wk_fail(WK_ERR_ARGUMENT, "output %d is None", i);
    if (!wk_array_copy(&targets[i], &output)) return wk_error_prefix("output %d", i);
  }
  return true;
}

static bool fill_targets_from_copies(const wk_list *outputs, const wk_array *targets) {
  wk_scope scope = wk_scope_begin();
  wk_list *copies = wk_box_list(outputs->at, outputs->count).list;
  wk_array output;
  for (int i = 0; copies && i < outputs->count; i++)
    if (outputs->at[i].kind == WK_BOX_TENSOR && targets[i].rank != WK_NO_RANK &&
        output_array(outputs, i, &output))
      wk_list_set(copies, i, wk_box_tensor(wk_tensor_from_array(&output)));
  bool ok = !wk_failed() && fill_targets(copies, targets);
  wk_scope_end(scope, NULL);
  return ok;
}

bool wk_runner_copy_outputs(const wk_runner *runner, const wk_array *targets, int count) {
  const wk_list *outputs = runner->outputs;
  if (count != outputs->count)
    return wk_fail(WK_ERR_ARGUMENT, "the program gave %d outputs, but there is room for %d",
                   outputs->count, count);
  for (int i = 0; i < count; i++)
    if (clobbers(outputs, targets, i)) return fill_targets_from_copies(outputs, targets);
  return !wk_failed() && fill_targets(outputs, targets);
}

/* ---- Handing over ---- */

static bool is_elsewhere(void *storage, wk_tensor *plain) { return plain->storage != storage; }

/* Whether the run allocated this storage, as one with no plan or with several regions does. */
static bool is_fresh(const wk_runner *runner, wk_storage *storage) {
  for (int i = 0; i < runner->input_count + runner->state_count; i++) {
    wk_tensor *argument = wk_unbox_tensor(runner->arguments[i]);
    if (argument && !wk_tensor_visit_plain(argument, is_elsewhere, storage)) return false;
  }
  return storage->owns_data && storage->kind == WK_STORAGE_VARIABLE;
}

/* NULL, with no error, if the memory is not the run's to hand over. */
static wk_storage *hand_over(const wk_runner *runner, wk_storage *storage) {
  if (is_fresh(runner, storage)) return storage;
  wk_storage *block = runner->executor ? wk_executor_result_block(runner->executor, storage) : NULL;
  return block ? wk_storage_borrow(storage->data, storage->bytes, WK_STORAGE_VARIABLE, block)
               : NULL;
}

static wk_storage *hand_over_or_clone(void *runner, wk_storage *storage) {
  wk_storage *kept = hand_over(runner, storage);
  return kept || wk_failed() ? kept : wk_storage_clone(storage);
}

wk_tensor *wk_runner_keep_output(const wk_runner *runner, int index) {
  wk_tensor *output = runner->outputs->at[index].tensor;
  if (output->wrapper) return wk_tensor_map_storages(output, hand_over_or_clone, (void *)runner);
  wk_storage *kept = hand_over(runner, output->storage);
  return kept ? wk_tensor_over(kept, &output->geo)
              : wk_tensor_copy(wk_tensor_empty_like(output, output->geo.dtype), output);
}
