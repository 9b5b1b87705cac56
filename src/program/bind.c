/* Turns the caller's arrays into a run's arguments, with no allocation and no copy.
 *
 * Operators and plans know that two tensors alias only if they have the same storage. So an input
 * that overlaps something written, state or another input, is made a view of one storage. */
#include <string.h>

#include "program/array.h"
#include "program/attributes.h"
#include "tensor/number.h"

bool wk_port_read_number(const wk_port *port, const wk_array *array, const wk_geometry *geo,
                         wk_box *number) {
  if (geo->rank != 0)
    return wk_fail(WK_ERR_ARGUMENT, "it is a number, but was given the sizes %s",
                   wk_sizes_text(geo).text);
  if (!wk_array_check_data(array, geo)) return false;
  *number = wk_element_load(array->dtype, array->data);
  number->varying = true;
  return port->rank == WK_NO_RANK || wk_number_dtype(*number) == port->dtype ||
         wk_fail(WK_ERR_ARGUMENT, "it must be %s, not %s", wk_dtype_name(port->dtype),
                 wk_dtype_name(array->dtype));
}

static bool read_input(wk_runner *runner, int index, const wk_array *array, bool needs_data) {
  const wk_port *port = &runner->program->ports[WK_ROLE_INPUT].at[index];
  wk_input_slot *slot = &runner->slots[index];
  slot->start = slot->end = 0;
  slot->group = index;
  if (array->rank == WK_NO_RANK) {
    runner->arguments[index] = WK_NONE;
    return port->optional || wk_fail(WK_ERR_ARGUMENT, "it is missing");
  }
  if (!wk_array_geometry(array, &slot->geo)) return false;
  if (port->kind == WK_KIND_NUMBER)
    return wk_port_read_number(port, array, &slot->geo, &runner->arguments[index]);
  if ((needs_data || array->data) && !wk_array_check_data(array, &slot->geo)) return false;
  slot->start = (uintptr_t)array->data;
  slot->end = slot->start + (size_t)(wk_geometry_span(&slot->geo) * wk_dtype_size(array->dtype));
  runner->arguments[index] = wk_box_tensor(slot->tensor);
  return true;
}

/* An output that comes back as an input may be passed on again, as a view, after the run that made
 * it is forgotten. So the input's storage takes a share in it. */
static void *keeper_of(const wk_list *outputs, const wk_input_slot *slot) {
  for (int i = 0; outputs && i < outputs->count; i++) {
    if (outputs->at[i].kind != WK_BOX_TENSOR) continue;
    wk_storage *storage = outputs->at[i].tensor->storage;
    if (slot->start - (uintptr_t)storage->data < storage->bytes)
      return storage->owns_data ? storage : storage->owner;
  }
  return NULL;
}

static bool overlap(const wk_input_slot *a, const wk_input_slot *b) {
  bool have_data = a->start && b->start && a->start < a->end && b->start < b->end;
  return have_data && a->start < b->end && b->start < a->end;
}

static void merge_groups(wk_runner *runner, int a, int b) {
  for (int i = 0; i < runner->input_count; i++)
    if (runner->slots[i].group == wk_max(a, b)) runner->slots[i].group = (int)wk_min(a, b);
}

static void group_overlapping_inputs(wk_runner *runner) {
  wk_input_slot *slots = runner->slots;
  for (int i = 0; i < runner->input_count; i++)
    for (int j = 0; runner->program->ports[WK_ROLE_INPUT].at[i].written && j < runner->input_count;
         j++)
      if (slots[i].group != slots[j].group && overlap(&slots[i], &slots[j]))
        merge_groups(runner, slots[i].group, slots[j].group);
}

/* Stretches a storage over one more input. Its start stays a whole number of elements from each. */
static void cover(wk_storage *storage, const wk_input_slot *slot) {
  uintptr_t start = (uintptr_t)storage->data, end = start + storage->bytes;
  if (slot->start < start) start = slot->start;
  if (slot->end > end) end = slot->end;
  start &= ~(uintptr_t)(wk_dtypes[WK_COMPLEX128].size - 1);
  storage->data = (void *)start;
  storage->bytes = end - start;
}

static wk_storage *storage_of(const wk_runner *runner, const wk_input_slot *slot) {
  for (int i = 0; i < runner->state_count && slot->start < slot->end; i++) {
    wk_storage *state = wk_runner_state_tensor(runner, i)->storage;
    uintptr_t start = (uintptr_t)state->data;
    if (slot->start >= start && slot->end <= start + state->bytes) return state;
  }
  return runner->slots[slot->group].storage;
}

static void point_tensor(const wk_runner *runner, const wk_input_slot *slot) {
  wk_tensor *tensor = slot->tensor;
  wk_storage *storage = storage_of(runner, slot);
  if (tensor->storage != storage) {
    wk_release(tensor->storage);
    tensor->storage = wk_retain(storage);
  }
  /* Member by member, since a copy of the whole is a slow string instruction on x86. */
  tensor->geo.dtype = slot->geo.dtype;
  tensor->geo.rank = slot->geo.rank;
  memcpy(tensor->geo.sizes, slot->geo.sizes, sizeof slot->geo.sizes);
  memcpy(tensor->geo.strides, slot->geo.strides, sizeof slot->geo.strides);
  tensor->geo.offset = 0;
  if (slot->start != (uintptr_t)storage->data)
    tensor->geo.offset =
        (int64_t)(slot->start - (uintptr_t)storage->data) / wk_dtype_size(slot->geo.dtype);
}

bool wk_runner_begin_binding(wk_runner *runner, const void *inputs, int count) {
  runner->outputs = NULL;
  if (count != runner->input_count)
    return wk_fail(WK_ERR_ARGUMENT, "the program takes %d inputs, but was given %d",
                   runner->input_count, count);
  return (count == 0 || wk_api_require(inputs, "inputs")) && wk_attributes_start(runner);
}

bool wk_runner_bind(wk_runner *runner, const wk_array *inputs, int count, bool needs_data) {
  const wk_port *ports = runner->program->ports[WK_ROLE_INPUT].at;
  const wk_list *last_outputs = runner->outputs;
  if (!wk_runner_begin_binding(runner, inputs, count)) return false;
  for (int i = 0; i < count; i++)
    if (!read_input(runner, i, &inputs[i], needs_data))
      return wk_error_prefix("input '%s'", ports[i].name);
  if (runner->program->writes_inputs) group_overlapping_inputs(runner);
  for (int i = 0; i < count; i++)
    runner->slots[i].keeper = wk_retain(keeper_of(last_outputs, &runner->slots[i]));
  for (int i = 0; i < count; i++) {
    const wk_input_slot *slot = &runner->slots[i];
    wk_release(slot->storage->owner);
    slot->storage->owner = slot->keeper;
    slot->storage->data = (void *)slot->start;
    slot->storage->bytes = slot->end - slot->start;
    if (slot->group != i) cover(runner->slots[slot->group].storage, slot);
  }
  for (int i = 0; i < count; i++)
    if (runner->arguments[i].kind == WK_BOX_TENSOR) point_tensor(runner, &runner->slots[i]);
  return true;
}
