/* Checks that make the same call on wrappers of the reference classes, which must change nothing
 * but the class of what comes back. */
#include <wick/autograd.h>

#include "base/error.h"
#include "opinfo/checks.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

/* The classes from the outside in, a letter each: W for the transparent one, and P for the pair. */
typedef const char *nesting;

static bool is_tensor(wk_box leaf) { return leaf.kind == WK_BOX_TENSOR && !leaf.tensor->is_number; }

static wk_box wrap_leaf(void *unused, wk_box leaf) {
  (void)unused;
  return is_tensor(leaf) ? wk_box_tensor(wk_wrapper_transparent(leaf.tensor)) : leaf;
}

static wk_box pair_leaf(void *others, wk_box leaf) {
  wk_box other = *(*(const wk_box **)others)++;
  return is_tensor(leaf) ? wk_box_tensor(wk_wrapper_pair(leaf.tensor, other.tensor)) : leaf;
}

/* Every plain tensor inside the result is a duplicate of its own. */
static wk_box dress(wk_box tree, nesting classes) {
  if (!*classes) return wk_duplicate(tree, false);
  wk_box inner = dress(tree, classes + 1);
  if (*classes == 'W') return wk_tree_map(inner, wrap_leaf, NULL);
  const wk_list *others = wk_tree_flatten(dress(tree, classes + 1)).list;
  const wk_box *next = others ? others->at : NULL;
  return others ? wk_tree_map(inner, pair_leaf, &next) : WK_INVALID;
}

static wk_box undress_leaf(void *takes_last, wk_box leaf) {
  while (leaf.kind == WK_BOX_TENSOR && leaf.tensor->wrapper) {
    const wk_wrapper *wrapper = leaf.tensor->wrapper;
    wk_tensor *inner = wrapper->tensors[*(bool *)takes_last ? wrapper->count - 1 : 0];
    if (!wk_geometry_equal(&inner->geo, &leaf.tensor->geo))
      return WK_FAIL_BOX(WK_ERR_RUNTIME, "a %s does not have the metadata of its inner tensor",
                         wrapper->subclass->name);
    leaf = wk_box_tensor(inner);
  }
  return leaf;
}

static wk_outcome undress(wk_outcome outcome, bool takes_last) {
  return (wk_outcome){wk_tree_map(outcome.args, undress_leaf, &takes_last),
                      wk_tree_map(outcome.result, undress_leaf, &takes_last)};
}

/* The second half of a pair draws its random numbers after the first, and so gets others. */
static bool compare(const wk_trial *trial, wk_outcome got, wk_outcome want) {
  return wk_trial_compare(trial, undress(got, false), want, WK_SAME_RESULTS) &&
         (want.is_random || wk_trial_compare(trial, undress(got, true), want, WK_SAME_RESULTS));
}

static bool check_functional(const wk_trial *trial, nesting classes) {
  wk_outcome got = wk_outcome_of(trial->subject->function, dress(trial->sample->args, classes));
  return compare(trial, got, trial->plain) && wk_trial_compare_aliasing(trial, got, trial->plain);
}

static bool check_in_place(const wk_trial *trial, nesting classes) {
  wk_callable *function = wk_op_callable(trial->subject->in_place);
  if (!function) return !wk_failed();
  wk_outcome want = wk_outcome_of(function, wk_trial_args(trial));
  /* Not every sample's result fits its first argument. */
  if (wk_error_status() == WK_ERR_ARGUMENT) return wk_error_take(NULL);
  wk_outcome got = wk_outcome_of(function, dress(trial->sample->args, classes));
  if (!wk_failed() && !wk_box_same(got.result, got.args.list->at[0]))
    wk_fail(WK_ERR_RUNTIME, "the result is not the wrapper that was given");
  return (!wk_failed() && compare(trial, got, want)) || wk_error_prefix("in place");
}

/* ---- Gradients ---- */

static bool is_variable(wk_box leaf) {
  return is_tensor(leaf) && !wk_dtype_is_exact(leaf.tensor->geo.dtype);
}

static wk_box make_leaf(void *leaves, wk_box argument) {
  if (!is_variable(argument)) return argument;
  wk_box leaf = wk_box_tensor(wk_autograd_leaf(argument.tensor));
  return wk_list_append(leaves, leaf) ? WK_CALL("aten::clone", leaf) : WK_INVALID;
}

/* Each output is its own cotangent, so that no two elements weigh the same. */
static wk_box gradients(const wk_trial *trial, wk_box given) {
  const wk_op *op = trial->subject->op;
  wk_box leaves = wk_box_list(NULL, 0), args = wk_box_list(NULL, 0);
  for (int i = 0; !wk_failed() && i < given.list->count; i++) {
    bool is_statistic = !op->schema->parameters[i].written && wk_may_write(op, i);
    wk_box arg = given.list->at[i];
    wk_list_append(args.list, is_statistic ? arg : wk_tree_map(arg, make_leaf, leaves.list));
  }
  wk_box results = wk_tree_flatten(wk_outcome_of(wk_op_callable(op), args).result);
  wk_box outputs = wk_box_list(NULL, 0);
  for (int i = 0; !wk_failed() && i < results.list->count; i++)
    if (is_variable(results.list->at[i])) wk_list_append(outputs.list, results.list->at[i]);
  return wk_autograd_gradients(outputs, leaves, outputs, 0);
}

static bool check_gradients(const wk_trial *trial, nesting classes) {
  bool is_wide = trial->dtype == WK_FLOAT64 || trial->dtype == WK_COMPLEX128;
  if (!is_wide || trial->sample->dtype_bound || trial->plain.is_random ||
      trial->subject->entry->info.reverse != WK_OPINFO_YES)
    return true;
  wk_box want = gradients(trial, wk_trial_args(trial));
  /* That is the fault of the derivative, which has a check of its own. */
  if (wk_failed() && wk_error_status() != WK_ERR_MEMORY) return wk_error_take(NULL);
  wk_box got = gradients(trial, dress(trial->sample->args, classes));
  for (int half = 0; half < 2; half++)
    if (!wk_compare(wk_tree_map(got, undress_leaf, &(bool){half}), want, WK_SAME_RESULTS,
                    trial->tolerances))
      return wk_error_prefix("its gradients");
  return true;
}

/* ---- The checks ---- */

static bool check_under(const wk_trial *trial, nesting classes) {
  return check_functional(trial, classes) && check_in_place(trial, classes) &&
         check_gradients(trial, classes);
}

bool wk_check_wrapper(const wk_trial *trial) { return check_under(trial, "W"); }

bool wk_check_two_tensor(const wk_trial *trial) { return check_under(trial, "P"); }

bool wk_check_nested(const wk_trial *trial) { return check_under(trial, "WPW"); }
