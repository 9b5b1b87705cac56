/* Replacing a program's weights. As with load_state_dict, a new value shows through every weight
 * that is tied to the old one or is a view of it. */
#include "prims/copy.h"
#include "program/program.h"
#include "tensor/sharing.h"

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

static bool has_other_views(const wk_program *program, const wk_sharers *sharers, int index) {
  for (int i = index; i >= 0; i = wk_sharers_after(sharers, i, index))
    if (!wk_geometry_equal(&weight_at(program, i)->geo, &weight_at(program, index)->geo))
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

static bool replace(wk_program *program, const wk_sharers *sharers, int index, wk_tensor *value) {
  wk_tensor *old = weight_at(program, index);
  if (!wk_geometry_same_sizes(&old->geo, &value->geo))
    return wk_fail(WK_ERR_ARGUMENT, "its sizes are %s, but the program has %s",
                   wk_sizes_text(&value->geo).text, wk_sizes_text(&old->geo).text);
  if (!wk_dtype_can_cast(value->geo.dtype, old->geo.dtype))
    return wk_fail(WK_ERR_ARGUMENT, "it is %s, but the program has %s",
                   wk_dtype_name(value->geo.dtype), wk_dtype_name(old->geo.dtype));
  bool viewed = has_other_views(program, sharers, index);
  wk_tensor *fresh = viewed ? in_copy_of_storage(old, value) : in_place_of(old, value);
  if (!fresh) return false;
  fresh->storage->kind = WK_STORAGE_WEIGHT;
  for (int i = index; i >= 0; i = wk_sharers_after(sharers, i, index))
    if (!bind(program, i,
              viewed ? wk_tensor_over(fresh->storage, &weight_at(program, i)->geo) : fresh))
      return false;
  return true;
}

/* Each weight's position, by its name. */
static wk_box index_weights(const wk_program *program) {
  wk_box positions = wk_box_dict();
  for (int i = program->archive ? program->archive->weight_count - 1 : -1; i >= 0; i--)
    if (weight_at(program, i) &&
        !wk_dict_set(positions.dict, wk_box_text(program->archive->inputs[i].name), wk_box_int(i)))
      return WK_INVALID;
  return positions;
}

bool wk_program_replace_weights(wk_program *program, const wk_dict *weights) {
  wk_box positions = index_weights(program);
  wk_sharers sharers = {0};
  bool ok =
      wk_box_ok(positions) && wk_sharers_link(&sharers, program->bound->at, program->bound->count);
  for (int i = 0; ok && i < weights->keys->count; i++) {
    wk_box name = weights->keys->at[i], position = wk_dict_get(positions.dict, name);
    ok = wk_box_ok(position)
             ? replace(program, &sharers, (int)position.integer, weights->values->at[i].tensor)
             : wk_fail(WK_ERR_ARGUMENT, "the program has no tensor of that name");
    if (!ok) wk_error_prefix("the weight '%s'", name.string->text);
  }
  wk_free(sharers.at);
  return ok;
}
