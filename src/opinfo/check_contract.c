/* Checks that an operator keeps the promises of its description and of its schema. */
#include <string.h>

#include "base/error.h"
#include "opinfo/checks.h"

bool wk_check_samples(const wk_trial *trial) {
  const wk_type *promised = trial->subject->op->schema->result_type;
  if (wk_failed()) return false;
  return wk_type_admits(promised, trial->plain.result) ||
         wk_fail(WK_ERR_RUNTIME, "the result is a %s instead of %s",
                 wk_box_kind_name(trial->plain.result.kind), promised->text);
}

bool wk_check_errors(const wk_trial *trial) {
  /* A kernel checks its arguments before it leaves a case to its decomposition. */
  if (trial->subject->original) return false;
  wk_outcome_of(trial->subject->function, wk_trial_args(trial));
  wk_status status = wk_error_status();
  if (status == WK_OK) return wk_fail(WK_ERR_RUNTIME, "it succeeds, but should fail");
  if (status == WK_ERR_MEMORY || status == WK_ERR_INTERNAL) return false;
  if (!strstr(wk_error_message(), trial->sample->error))
    return wk_error_prefix("the message should contain \"%s\"", trial->sample->error);
  wk_error_take(NULL);
  return true;
}

/* Of the whole storage, so that a write beside the elements is seen too. */
static bool is_untouched(wk_box after, wk_box before) {
  if (wk_box_is_sequence(before)) {
    bool same = after.list->count == before.list->count;
    for (int i = 0; same && i < before.list->count; i++)
      same = is_untouched(after.list->at[i], before.list->at[i]);
    return same;
  }
  if (after.kind != WK_BOX_TENSOR || before.kind != WK_BOX_TENSOR)
    return wk_box_same(after, before);
  const wk_storage *now = after.tensor->storage, *was = before.tensor->storage;
  return wk_geometry_equal(&after.tensor->geo, &before.tensor->geo) && now->bytes == was->bytes &&
         (now->bytes == 0 || memcmp(now->data, was->data, now->bytes) == 0);
}

/* A sample may pass one storage twice, and then what holds for one parameter holds for both. */
static bool shares_with_written(const wk_op *op, const wk_list *args, int parameter) {
  for (int i = 0; i < args->count; i++)
    if (wk_may_write(op, i) &&
        (i == parameter || wk_share_memory(args->at[i], args->at[parameter])))
      return true;
  return false;
}

static bool may_alias(const wk_op *op, int result, const wk_list *args, int parameter) {
  const wk_schema *schema = op->schema;
  for (int i = 0; i < args->count; i++) {
    bool declared = (schema->results[result].alias_sets & schema->parameters[i].alias_sets) ||
                    ((op->facts & WK_OP_MAY_RETURN_INPUT) && result == 0);
    if (declared && wk_share_memory(args->at[i], args->at[parameter])) return true;
  }
  return false;
}

static bool check_result(const wk_op *op, const wk_box *results, int r, const wk_list *args) {
  const wk_schema *schema = op->schema;
  for (int i = 0; i < args->count; i++)
    if (wk_share_memory(results[r], args->at[i]) && !may_alias(op, r, args, i))
      return wk_fail(WK_ERR_RUNTIME, "result %d aliases the argument '%s', which is not declared",
                     r, schema->parameters[i].name);
  for (int other = 0; other < r; other++)
    if (wk_share_memory(results[r], results[other]) &&
        !(schema->results[r].alias_sets & schema->results[other].alias_sets))
      return wk_fail(WK_ERR_RUNTIME, "results %d and %d alias each other, which is not declared",
                     other, r);
  return true;
}

bool wk_check_schema(const wk_trial *trial) {
  const wk_op *op = trial->subject->op;
  const wk_list *args = trial->plain.args.list;
  for (int i = 0; i < args->count; i++)
    if (!shares_with_written(op, args, i) &&
        !is_untouched(args->at[i], trial->sample->args.list->at[i]))
      return wk_fail(WK_ERR_RUNTIME, "it writes the argument '%s', which is not declared",
                     op->schema->parameters[i].name);

  /* What a reference may alias is a matter of its view consistency. */
  if (trial->subject->original) return true;
  int count = op->schema->result_count;
  const wk_box *results = count > 1 ? trial->plain.result.list->at : &trial->plain.result;
  for (int r = 0; r < count; r++)
    if (!check_result(op, results, r, args)) return false;
  return true;
}
