/* Checks that the other spellings of an operator agree with it. */
#include <string.h>

#include "base/error.h"
#include "opinfo/checks.h"
#include "script/script.h"
#include "tensor/tree.h"

static wk_outcome call_op(const wk_op *op, wk_box args) {
  return wk_outcome_of(wk_op_callable(op), args);
}

/* Takes the pending error, if it is one that a bad argument causes. */
static bool was_refused(void) {
  wk_status status = wk_error_status();
  return (status == WK_ERR_ARGUMENT || status == WK_ERR_RUNTIME) && wk_error_take(NULL);
}

bool wk_check_aliases(const wk_trial *trial) {
  bool any = false;
  for (int i = 0; i < trial->subject->alias_count; i++) {
    const wk_op *alias = trial->subject->aliases[i];
    wk_box args = wk_trial_args(trial);
    if (wk_box_ok(args)) wk_arguments_convert(alias->schema, args.list->at);
    if (was_refused()) continue;
    any = true;
    wk_outcome got = call_op(alias, args);
    if (!wk_trial_compare(trial, got, trial->plain, WK_SAME_RESULTS) ||
        !wk_trial_compare_aliasing(trial, got, trial->plain))
      return wk_error_prefix("as %s", alias->schema->name);
  }
  return any;
}

/* ---- In place ---- */

static bool can_hold(const wk_geometry *target, const wk_geometry *result) {
  return wk_geometry_same_sizes(target, result) && wk_dtype_can_cast(result->dtype, target->dtype);
}

bool wk_check_in_place(const wk_trial *trial) {
  const wk_op *op = trial->subject->in_place;
  const wk_tensor *want = wk_unbox_tensor(trial->plain.result);
  const wk_tensor *given = op ? wk_unbox_tensor(wk_box_at(trial->sample->args, 0)) : NULL;
  if (!given || !want || wk_geometry_is_broadcast(&given->geo)) return false;

  wk_outcome got = call_op(op, wk_trial_args(trial));
  if (!(op->facts & WK_OP_CHANGES_METADATA) && !can_hold(&given->geo, &want->geo))
    return was_refused() ||
           wk_fail(WK_ERR_RUNTIME, "%s succeeds, though its target cannot hold the %s %s result",
                   op->schema->name, wk_dtype_name(want->geo.dtype),
                   wk_sizes_text(&want->geo).text);
  if (wk_failed()) return false;
  wk_box target = got.args.list->at[0];
  if (op->schema->result_count > 0 && !wk_box_same(got.result, target))
    return wk_fail(WK_ERR_RUNTIME, "%s does not return its target", op->schema->name);
  return wk_compare(target, trial->plain.result, WK_SAME_VALUES, trial->tolerances);
}

/* ---- out= ---- */

static wk_box scattered_target(void *context, wk_box result) {
  (void)context;
  const wk_tensor *like = wk_unbox_tensor(result);
  return like ? wk_box_tensor(wk_poisoned_like(like, like->geo.dtype, WK_LAYOUT_SCATTERED))
              : result;
}

static wk_box empty_target(void *context, wk_box result) {
  (void)context;
  const wk_tensor *like = wk_unbox_tensor(result);
  return like ? wk_box_tensor(wk_tensor_empty(like->geo.dtype, WK_SHAPE(0))) : result;
}

static bool check_targets(const wk_trial *trial, wk_leaf_fn *make_target) {
  const wk_schema *schema = trial->subject->out->schema;
  int outs = trial->subject->op->schema->result_count, given = schema->parameter_count - outs;
  wk_box targets = wk_tree_map(trial->plain.result, make_target, NULL), args = wk_trial_args(trial);
  if (wk_failed()) return false;
  if (given < 0 || given > args.list->count)
    return wk_fail(WK_ERR_ARGUMENT, "%s has other parameters", schema->text);
  /* The out= overload of a factory lacks the last parameters, such as `dtype`. */
  args = wk_box_list(args.list->at, given);
  for (int i = 0; i < outs; i++)
    wk_list_append(args.list, outs > 1 ? targets.list->at[i] : targets);
  wk_outcome got = call_op(trial->subject->out, args);
  if (!wk_failed() && schema->result_count > 0 && !wk_box_same(got.result, targets))
    return wk_fail(WK_ERR_RUNTIME, "%s does not return its targets", schema->name);
  return wk_compare(targets, trial->plain.result, WK_SAME_RESULTS, trial->tolerances);
}

bool wk_check_out(const wk_trial *trial) {
  if (!trial->subject->out) return false;
  if (!check_targets(trial, scattered_target)) return wk_error_prefix("into strided tensors");
  return check_targets(trial, empty_target) || wk_error_prefix("into empty tensors");
}

/* ---- Scripts ---- */

static void write_call(wk_text *text, const wk_schema *schema, const char *method) {
  wk_text_printf(text, "def call(");
  for (int i = 0; i < schema->parameter_count; i++)
    wk_text_printf(text, "a%d: %s, ", i, schema->parameters[i].type->text);
  wk_text_printf(text, "):\n    return ");
  if (method) {
    wk_text_printf(text, "a0.%s(", method);
  } else {
    int space = (int)strcspn(schema->name, ":");
    wk_text_printf(text, "torch.ops.%.*s.%s(", space, schema->name,
                   schema->name + space + strlen("::"));
  }
  for (int i = method ? 1 : 0; i < schema->parameter_count; i++) {
    const wk_parameter *parameter = &schema->parameters[i];
    if (parameter->keyword_only) wk_text_printf(text, "%s=", parameter->name);
    wk_text_printf(text, "a%d, ", i);
  }
  wk_text_printf(text, ")\n");
}

static wk_box compile_call(const wk_schema *schema, const char *method) {
  wk_text text = {0};
  write_call(&text, schema, method);
  wk_script *script = text.failed ? NULL : wk_script_parse("opcheck", text.data, text.length);
  wk_text_free(&text);
  return wk_box_object(WK_BOX_CALLABLE, wk_script_compile(script, "call", NULL));
}

static wk_box compile_spellings(const wk_subject *subject) {
  const char *method = wk_subject_method(subject);
  wk_box functions = wk_box_list(NULL, 0);
  wk_list_append(functions.list, compile_call(subject->op->schema, NULL));
  if (method) wk_list_append(functions.list, compile_call(subject->op->schema, method));
  return wk_failed() ? WK_INVALID : functions;
}

bool wk_check_script(const wk_trial *trial) {
  if (trial->subject->entry->info.scripting == WK_OPINFO_NO) return false;
  if (!wk_box_ok(*trial->kept)) *trial->kept = wk_box_retain(compile_spellings(trial->subject));
  for (int i = 0; !wk_failed() && i < trial->kept->list->count; i++) {
    wk_box args = wk_trial_args(trial);
    if (wk_box_ok(args)) args = wk_arguments_convert(trial->subject->op->schema, args.list->at);
    wk_outcome got = wk_outcome_of(trial->kept->list->at[i].callable, args);
    if (!wk_trial_compare(trial, got, trial->plain, WK_SAME_RESULTS))
      return wk_error_prefix("as a %s", i == 0 ? "function" : "method");
  }
  return !wk_failed();
}
