/* ShardedTensor's hooks: the checks before every sharded operator, and users' implementations. */
#include "dispatch/dispatch.h"
#include "dispatch/foreign.h"
#include "dispatch/subclass.h"
#include "dist/sharded/rules.h"
#include "program/api.h"
#include "program/library.h"
#include "tensor/tree.h"

static bool find_group(wk_box value, int depth, wk_group **found) {
  const wk_list *items = wk_box_children(value);
  if (items && !wk_may_nest(depth, WK_MAX_NESTING, "values")) return false;
  for (int i = 0; items && i < items->count; i++)
    if (!find_group(items->at[i], depth + 1, found)) return false;
  if (!wk_is_sharded(wk_unbox_tensor(value))) return true;
  wk_group *group = wk_sharded_group(value.tensor);
  if (group && *found && group != *found)
    return wk_fail(WK_ERR_ARGUMENT,
                   "its sharded inputs belong to different process groups, of %d and %d ranks",
                   (*found)->size, group->size);
  return (*found = group) != NULL;
}

/* The caller puts the operator's name before the error. */
static wk_group *validate(const wk_box *args, int count) {
  if (count <= 0) return wk_fail_null(WK_ERR_ARGUMENT, "the sharded operator has no input");
  wk_group *group = NULL;
  for (int i = 0; i < count; i++)
    if (!find_group(args[i], 0, &group)) return NULL;
  return group ? group : wk_fail_null(WK_ERR_ARGUMENT, "none of its inputs is sharded");
}

wk_box wk_sharded_call(const char *name, const wk_box *args, int count,
                       const char *const *keywords) {
  if (wk_failed() || !wk_api_require(name, "name") || (count > 0 && !wk_api_require(args, "args")))
    return WK_INVALID;
  if (!validate(args, count)) return wk_error_prefix("%s", name), WK_INVALID;
  return keywords ? wk_operator_call_keywords(name, args, count, keywords)
                  : wk_operator_call(name, args, count);
}

static wk_box run_default(void *op, const wk_box *args, int count) {
  bool before = wk_thread_set_subclass_dispatch(false);
  wk_box result = wk_op_expand(op, args, count);
  wk_thread_set_subclass_dispatch(before);
  return result;
}

static wk_box dispatch(void *unused, const char *name, const wk_box *args, int count) {
  (void)unused;
  const wk_op *op = wk_op_find(name);
  wk_group *group = op ? validate(args, count) : NULL;
  if (!group) return WK_INVALID;
  wk_callable *registered = wk_op_attached(op, WK_SLOT_SHARDED);
  if (registered)
    return wk_aliasing_correct(op, args, count, wk_callable_call(registered, args, count));
  if (op->facts & WK_OP_METADATA_ONLY) return run_default((void *)op, args, count);
  return wk_sharded_apply_rule(&(wk_sharded_args){group, op, args, count});
}

/* Any tensor is a gradient of the whole, so it only has to be placed as the output is. A view that
 * repeats elements has no room for it. */
static wk_tensor *coerce(void *unused, wk_tensor *gradient, wk_tensor *output) {
  (void)unused;
  if (!wk_is_sharded(output)) return wk_sharded_gather(gradient);
  const wk_geometry *geo = &output->geo;
  if (wk_geometry_may_overlap_itself(geo))
    return wk_fail_null(
        WK_ERR_UNSUPPORTED,
        "a ShardedTensor of sizes %s and strides %s cannot be given a gradient, since "
        "its elements may share memory; clone or gather it first",
        wk_sizes_text(geo).text, wk_ints_text(geo->rank, geo->strides).text);
  return wk_sharded_copy(wk_sharded_empty_twin(output), gradient);
}

const wk_subclass wk_sharded_class = {sizeof wk_sharded_class, "ShardedTensor", dispatch, coerce,
                                      .dispatches_metadata = true};

static wk_status attach(wk_library *library, const char *name, wk_function *function, void *user,
                        wk_registration **handle) {
  wk_scope scope = wk_api_begin();
  const wk_op *op = wk_library_find_operator(library, name, function);
  if (function == run_default) user = (void *)op;
  wk_callable *callable =
      op ? wk_foreign_new(WK_FOREIGN_RULE, op, op->schema->result_type, function, user) : NULL;
  return wk_library_finish(scope, library,
                           (wk_registration){.handle = wk_op_attach(op, WK_SLOT_SHARDED, callable)},
                           handle);
}

wk_status wk_library_sharded(wk_library *library, const char *name, wk_function *implementation,
                             void *user, wk_registration **handle) {
  return attach(library, name, implementation, user, handle);
}

wk_status wk_library_sharded_default(wk_library *library, const char *name,
                                     wk_registration **handle) {
  return attach(library, name, run_default, NULL, handle);
}
