/* Gives the wrappers that a hook has made the identity and aliasing that the schema promises. */
#include "base/error.h"
#include "dispatch/dispatch.h"
#include "dispatch/kernel.h"
#include "dispatch/subclass.h"
#include "tensor/tree.h"

/* Puts a wrapper, in place, on other storage and round other inner tensors. */
static wk_box update(wk_tensor *wrapper, wk_storage *storage, const wk_geometry *geo,
                     const wk_tensor *contents) {
  wk_tensor *next = wk_wrapper_over(storage, geo, contents->wrapper, contents->wrapper->tensors);
  if (!next) return WK_INVALID;
  wk_tensor old = {.storage = wrapper->storage, .wrapper = wrapper->wrapper};
  wrapper->storage = next->storage;
  wrapper->wrapper = next->wrapper;
  wrapper->geo = next->geo;
  /* They are released with `next`, so what the hook has borrowed lasts until it returns. */
  next->storage = old.storage;
  next->wrapper = old.wrapper;
  return wk_box_tensor(wrapper);
}

static wk_box view_of(wk_tensor *input, const wk_geometry *geo, const wk_tensor *contents,
                      bool detached) {
  wk_tensor *view =
      wk_wrapper_over(input->storage, geo, contents->wrapper, contents->wrapper->tensors);
  if (view && !detached) view->base = wk_retain(wk_tensor_root(input));
  return wk_box_tensor(view);
}

static bool is_wrapper(wk_box value) { return wk_tensor_subclass(wk_unbox_tensor(value)); }

/* ---- View primitives, whose outer geometry comes from running them on fake tensors ---- */

bool wk_op_is_view_primitive(const wk_op *op) {
  const wk_schema *schema = op->schema;
  if (!op->primitive || wk_op_is_replaced(op) || schema->result_type->kind != WK_TYPE_TENSOR)
    return false;
  return (op->facts & (WK_OP_CHANGES_METADATA | WK_OP_MAY_RETURN_INPUT)) ||
         (schema->results[0].alias_sets && !schema->results[0].written);
}

static wk_box stand_in(void *unused, wk_box argument) {
  (void)unused;
  const wk_tensor *tensor = wk_unbox_tensor(argument);
  if (!tensor || tensor->is_number) return argument;
  wk_storage *storage = wk_storage_borrow(NULL, tensor->storage->bytes, WK_STORAGE_FAKE, NULL);
  return wk_box_tensor(wk_tensor_over(storage, &tensor->geo));
}

wk_dry_run wk_op_dry_run(const wk_op *op, const wk_box *args, int count) {
  wk_box fakes[WK_MAX_PARAMETERS] = {0};
  const wk_storage *storages[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < count; i++)
    if ((fakes[i] = wk_tree_map(args[i], stand_in, NULL)).kind == WK_BOX_TENSOR)
      storages[i] = fakes[i].tensor->storage;
  wk_recorder *recorder = wk_recorder_swap(NULL);
  wk_mode *modes = wk_mode_swap(NULL);
  bool was_fake = wk_fake_mode_set(true);
  wk_dry_run run = {wk_failed() ? NULL : wk_unbox_tensor(wk_op_expand(op, fakes, count)), -1};
  wk_fake_mode_set(was_fake);
  wk_mode_swap(modes);
  wk_recorder_swap(recorder);
  for (int i = 0; run.result && i < count; i++)
    if (storages[i] == run.result->storage) run.viewed = i;
  run.is_self = run.result == wk_unbox_tensor(fakes[0]);
  return run;
}

static wk_box correct_view_primitive(const wk_op *op, const wk_box *args, int count,
                                     wk_box result) {
  /* A primitive trusts the types of its arguments, and these may come from a user's hook. */
  for (int i = 0; i < op->schema->parameter_count; i++) {
    const wk_parameter *parameter = &op->schema->parameters[i];
    if (!wk_type_admits(parameter->type, args[i]))
      return WK_FAIL_BOX(
          WK_ERR_ARGUMENT, "to correct the aliasing of %s, argument '%s' must be %s, not %s",
          op->schema->name, parameter->name, parameter->type->text, wk_box_kind_name(args[i].kind));
  }
  wk_dry_run run = wk_op_dry_run(op, args, count);
  const wk_tensor *plain = run.result;
  if (!plain) return WK_INVALID;

  wk_tensor *source =
      run.viewed >= 0 && is_wrapper(args[run.viewed]) ? args[run.viewed].tensor : NULL;
  if (op->facts & WK_OP_CHANGES_METADATA)
    return source
               ? update(args[0].tensor, source->storage, &plain->geo, result.tensor)
               : update(args[0].tensor, result.tensor->storage, &result.tensor->geo, result.tensor);
  if (run.is_self) return args[0];
  return source ? view_of(source, &plain->geo, result.tensor, !plain->base) : result;
}

/* ---- Other operators, whose outer geometry is the hook's ---- */

static bool is_elsewhere(void *storage, wk_tensor *plain) { return plain->storage != storage; }

static bool lies_outside(void *input, wk_tensor *plain) {
  return wk_tensor_visit_plain(input, is_elsewhere, plain->storage);
}

/* An operator such as `to` may or may not copy, and the inner tensors tell which it did. */
static wk_box alias_if_shared(void *input, wk_box result) {
  if (!is_wrapper(result) || result.tensor == input ||
      wk_tensor_visit_plain(result.tensor, lies_outside, input))
    return result;
  return view_of(input, &result.tensor->geo, result.tensor, false);
}

static bool fits(const wk_geometry *geo, const wk_storage *storage) {
  return (size_t)((geo->offset + wk_geometry_span(geo)) * wk_dtype_size(geo->dtype)) <=
         storage->bytes;
}

static wk_box correct_written(const wk_op *op, wk_box given, wk_box result) {
  if (!is_wrapper(given) || !is_wrapper(result) || given.tensor == result.tensor) return given;
  const wk_geometry *geo = &result.tensor->geo;
  if (!(op->facts & WK_OP_CHANGES_METADATA) && wk_geometry_same_sizes(&given.tensor->geo, geo))
    return given;
  const wk_tensor *holder = fits(geo, given.tensor->storage) ? given.tensor : result.tensor;
  return update(given.tensor, holder->storage, geo, result.tensor);
}

static wk_box correct_result(const wk_op *op, const wk_box *args, int index, wk_box result) {
  const wk_schema *schema = op->schema;
  const wk_parameter *declared = &schema->results[index];
  for (int i = 0; i < schema->parameter_count; i++) {
    bool may_alias = (schema->parameters[i].alias_sets & declared->alias_sets) ||
                     (i == 0 && (op->facts & WK_OP_MAY_RETURN_INPUT));
    if (!may_alias) continue;
    if (declared->written) return correct_written(op, args[i], result);
    if (is_wrapper(args[i])) return wk_tree_map(result, alias_if_shared, args[i].tensor);
  }
  return result;
}

wk_box wk_aliasing_correct(const wk_op *op, const wk_box *args, int count, wk_box result) {
  if (!op || !wk_box_ok(result) || wk_failed()) return WK_INVALID;
  const wk_schema *schema = op->schema;
  if (wk_schema_takes_function(schema) || schema->variadic_results || schema->result_count == 0 ||
      !wk_type_admits(schema->result_type, result))
    return result;
  if (wk_op_is_view_primitive(op) && is_wrapper(args[0]) && is_wrapper(result))
    return correct_view_primitive(op, args, count, result);
  if (schema->result_count == 1) return correct_result(op, args, 0, result);
  wk_box results = wk_box_tuple(NULL, 0);
  for (int i = 0; i < schema->result_count; i++)
    if (!wk_list_append(results.list, correct_result(op, args, i, result.list->at[i])))
      return WK_INVALID;
  return results;
}
