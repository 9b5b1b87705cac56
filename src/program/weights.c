/* Replacing a program's weights. As with load_state_dict, a new value shows through every weight
 * that is tied to the old one or is a view of it. */
#include <string.h>

#include "prims/copy.h"
#include "program/program.h"

static wk_tensor *weight_at(const wk_program *program, int index) {
  return wk_unbox_tensor(program->bound->at[index]);
}

static bool bind(wk_program *program, int index, wk_tensor *tensor) {
  if (!tensor) return false;
  wk_box old = program->bound->at[index];
  program->bound->at[index] = wk_box_retain(wk_box_tensor(tensor));
  wk_box_release(old);
  return true;
}

static bool shares_storage(const wk_program *program, int index, const wk_storage *storage) {
  return weight_at(program, index) && weight_at(program, index)->storage == storage;
}

static bool has_other_views(const wk_program *program, const wk_tensor *weight) {
  for (int i = 0; i < program->bound->count; i++)
    if (shares_storage(program, i, weight->storage) &&
        !wk_geometry_equal(&weight_at(program, i)->geo, &weight->geo))
      return true;
  return false;
}

/* The graph may rely on the old strides, so the file's tensor serves only if it has them. */
static wk_tensor *in_place_of(wk_tensor *old, wk_tensor *value) {
  wk_geometry wanted = old->geo;
  wanted.offset = value->geo.offset;
  if (wk_geometry_equal(&wanted, &value->geo)) return value;
  return wk_tensor_copy(wk_tensor_empty_like(old, old->geo.dtype), value);
}

static wk_tensor *in_copy_of_storage(wk_tensor *old, wk_tensor *value) {
  wk_storage *copy = wk_storage_clone(old->storage);
  return copy ? wk_tensor_copy(wk_tensor_over(copy, &old->geo), value) : NULL;
}

static bool replace(wk_program *program, wk_tensor *old, wk_tensor *value) {
  if (!wk_geometry_same_sizes(&old->geo, &value->geo))
    return wk_fail(WK_ERR_ARGUMENT, "its sizes are %s, but the program has %s",
                   wk_sizes_text(&value->geo).text, wk_sizes_text(&old->geo).text);
  if (!wk_dtype_can_cast(value->geo.dtype, old->geo.dtype))
    return wk_fail(WK_ERR_ARGUMENT, "it is %s, but the program has %s",
                   wk_dtype_name(value->geo.dtype), wk_dtype_name(old->geo.dtype));
  bool viewed = has_other_views(program, old);
  wk_tensor *fresh = viewed ? in_copy_of_storage(old, value) : in_place_of(old, value);
  if (!fresh) return false;
  fresh->storage->kind = WK_STORAGE_WEIGHT;
  wk_storage *storage = wk_retain(old->storage);
  bool done = true;
  for (int i = 0; done && i < program->bound->count; i++)
    if (shares_storage(program, i, storage))
      done = bind(program, i,
                  viewed ? wk_tensor_over(fresh->storage, &weight_at(program, i)->geo) : fresh);
  wk_release(storage);
  return done;
}

static wk_tensor *find_weight(const wk_program *program, const char *name) {
  for (int i = 0; program->archive && i < program->archive->weight_count; i++)
    if (strcmp(program->archive->inputs[i].name, name) == 0 && weight_at(program, i))
      return weight_at(program, i);
  return wk_fail_null(WK_ERR_ARGUMENT, "the program has no tensor of that name");
}

bool wk_program_replace_weights(wk_program *program, const wk_dict *weights) {
  for (int i = 0; i < weights->keys->count; i++) {
    const char *name = weights->keys->at[i].string->text;
    wk_tensor *old = find_weight(program, name);
    if (!old || !replace(program, old, weights->values->at[i].tensor))
      return wk_error_prefix("the weight '%s'", name);
  }
  return true;
}
