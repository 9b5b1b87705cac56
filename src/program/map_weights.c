/* Putting other tensors, mostly wrappers, in the place of a program's weights. */
#include "program/program.h"
#include "tensor/memo.h"
#include "tensor/sharing.h"

typedef struct mapping {
  wk_program *program;
  const wk_list *before; /* the bound values as they were */
  wk_storage_memo constants;
  wk_sharers sharers; /* among those */
} mapping;

static wk_storage *as_constant(wk_storage *storage) {
  if (wk_storage_is_constant(storage)) return storage;
  if (!storage->data && storage->bytes > 0)
    return wk_fail_null(WK_ERR_ARGUMENT, "what replaces it has no data");
  return wk_storage_borrow(storage->data, storage->bytes, WK_STORAGE_WEIGHT, storage);
}

bool wk_program_is_state(const wk_program *program, int index) {
  for (int i = program->ports[WK_ROLE_INPUT].count; i < program->targets.count; i++)
    if (program->targets.at[i] == index) return true;
  return false;
}

static bool check_like(const wk_tensor *fresh, const wk_tensor *old) {
  return (fresh->geo.dtype == old->geo.dtype && wk_geometry_same_sizes(&fresh->geo, &old->geo)) ||
         wk_fail(WK_ERR_ARGUMENT, "it is %s%s, but was replaced by %s%s",
                 wk_dtype_name(old->geo.dtype), wk_sizes_text(&old->geo).text,
                 wk_dtype_name(fresh->geo.dtype), wk_sizes_text(&fresh->geo).text);
}

static bool is_tied(wk_box value, const wk_tensor *weight) {
  return value.kind == WK_BOX_TENSOR && value.tensor->storage == weight->storage &&
         wk_geometry_equal(&value.tensor->geo, &weight->geo);
}

static bool replace(mapping *m, int index, wk_tensor *fresh) {
  const wk_tensor *old = m->before->at[index].tensor;
  if (!check_like(fresh, old)) return false;
  wk_box value = wk_box_tensor(wk_storage_memo_map(&m->constants, fresh));
  for (int i = index; i >= 0; i = wk_sharers_after(&m->sharers, i, index)) {
    if (!is_tied(m->before->at[i], old)) {
      if (!wk_program_is_state(m->program, index)) continue;
      return wk_fail(WK_ERR_UNSUPPORTED,
                     "the program writes it, and another weight is a view of it");
    }
    if (!wk_list_set(m->program->bound, i, value)) return false;
  }
  return true;
}

static bool is_first_of_its_ties(const mapping *m, int index) {
  for (int i = index; i >= 0; i = wk_sharers_after(&m->sharers, i, index))
    if (i < index && is_tied(m->before->at[i], m->before->at[index].tensor)) return false;
  return true;
}

bool wk_program_map_weights(wk_program *program, wk_weight_fn *map, void *user) {
  wk_scope scope = wk_scope_begin();
  mapping m = {program, wk_box_list(program->bound->at, program->bound->count).list, {as_constant}};
  if (m.before) wk_sharers_link(&m.sharers, m.before->at, m.before->count);
  for (int i = 0; !wk_failed() && i < m.before->count; i++) {
    wk_tensor *old = wk_unbox_tensor(m.before->at[i]);
    if (!old || !is_first_of_its_ties(&m, i)) continue;
    const char *name = program->archive ? program->archive->inputs[i].name : "";
    wk_scope step = wk_scope_begin();
    wk_tensor *fresh = map(user, name, old);
    if (!fresh) wk_fail(WK_ERR_ARGUMENT, "it was replaced by NULL");
    if (wk_failed() || (fresh != old && !replace(&m, i, fresh)))
      wk_error_prefix("the weight '%s'", name);
    wk_scope_end(step, NULL);
  }
  wk_storage_memo_free(&m.constants);
  wk_free(m.sharers.at);
  wk_scope_end(scope, NULL);
  return !wk_failed();
}
