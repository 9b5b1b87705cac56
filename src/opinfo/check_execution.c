/* Checks that make the same call in another way, which must not change its outcome. */
#include "base/cpu.h"
#include "base/error.h"
#include "opinfo/checks.h"
#include "plan/executor.h"
#include "tensor/tree.h"

static wk_outcome call_subject(const wk_trial *trial, wk_box args) {
  return wk_outcome_of(trial->subject->function, args);
}

bool wk_check_reference(const wk_trial *trial) {
  if (!trial->subject->original) return false;
  wk_outcome original = wk_outcome_of(trial->subject->original, wk_trial_args(trial));
  if (!wk_trial_compare(trial, original, trial->plain, WK_SAME_RESULTS))
    return wk_error_prefix("the original");
  return trial->subject->entry->info.view_consistency == WK_OPINFO_NO ||
         wk_trial_compare_aliasing(trial, trial->plain, original);
}

/* ---- Precision ---- */

static wk_dtype widest(wk_dtype dtype) {
  return wk_dtype_is_complex(dtype) ? WK_COMPLEX128 : wk_dtype_is_exact(dtype) ? dtype : WK_FLOAT64;
}

static wk_box widen_leaf(void *context, wk_box leaf) {
  (void)context;
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  return wk_box_tensor(
      wk_laid_out(leaf.tensor, widest(leaf.tensor->geo.dtype), WK_LAYOUT_ROW_MAJOR));
}

bool wk_check_float64(const wk_trial *trial) {
  wk_dtype wide = widest(trial->dtype);
  if (wide == trial->dtype || trial->sample->dtype_bound || trial->plain.is_random ||
      !(wk_opinfo_dtypes(trial->subject->entry->info.dtypes) & WK_DTYPE_BIT(wide)))
    return false;
  wk_outcome precise = call_subject(trial, wk_tree_map(trial->sample->args, widen_leaf, NULL));
  return wk_trial_compare(trial, trial->plain, precise, WK_SAME_VALUES);
}

/* ---- Instruction sets ---- */

static wk_outcome call_on(const wk_trial *trial, wk_isa isa) {
  wk_isa usual = wk_isa_current();
  if (isa == usual) return trial->plain;
  wk_isa_select(wk_isa_name(isa));
  wk_outcome outcome = call_subject(trial, wk_trial_args(trial));
  wk_isa_select(wk_isa_name(usual));
  return outcome;
}

bool wk_check_isa(const wk_trial *trial) {
  wk_outcome portable = call_on(trial, WK_ISA_SCALAR);
  if (wk_failed()) return wk_error_prefix("on %s", wk_isa_name(WK_ISA_SCALAR));
  bool has_others = false;
  for (wk_isa isa = WK_ISA_SCALAR + 1; isa < WK_ISA_COUNT; isa++) {
    if (!wk_isa_available(isa)) continue;
    has_others = true;
    if (!wk_trial_compare(trial, call_on(trial, isa), portable, WK_SAME_RESULTS | WK_SAME_STRIDES))
      return wk_error_prefix("on %s", wk_isa_name(isa));
  }
  return has_others;
}

/* ---- Fake tensors ---- */

bool wk_check_fake(const wk_trial *trial) {
  wk_box args = wk_duplicate(trial->sample->args, true);
  bool was_fake = wk_fake_mode_set(true);
  wk_outcome fake = call_subject(trial, args);
  wk_fake_mode_set(was_fake);
  return wk_trial_compare(trial, fake, trial->plain, WK_SAME_DTYPES | WK_SAME_STRIDES) &&
         wk_trial_compare_aliasing(trial, fake, trial->plain);
}

/* ---- Plans ---- */

/* The subject as an executor wants it: a function of its variable tensors alone. It is used only
 * within the scope that owns what it points to. */
typedef struct closure {
  wk_callable callable;
  wk_callable *function;
  wk_box args;
  const wk_box *next;
} closure;

static bool is_variable(wk_box leaf) {
  return leaf.kind == WK_BOX_TENSOR && !wk_storage_is_constant(leaf.tensor->storage);
}

static wk_box substitute(void *context, wk_box leaf) {
  return is_variable(leaf) ? *((closure *)context)->next++ : leaf;
}

static wk_box call_closure(wk_callable *self, const wk_box *variables, int count) {
  (void)count;
  closure *c = (closure *)self;
  c->next = variables;
  wk_box args = wk_tree_map(c->args, substitute, c);
  return wk_box_ok(args) ? wk_callable_call(c->function, args.list->at, args.list->count) : args;
}

typedef struct plan {
  wk_callable callable;
  const wk_trial *trial;
} plan;

static wk_box call_planned(wk_callable *self, const wk_box *args, int count) {
  const wk_trial *trial = ((const plan *)self)->trial;
  closure *c = wk_object_new(sizeof *c, NULL);
  wk_box list = wk_box_list(args, count), leaves = wk_tree_flatten(list);
  wk_list *variables = wk_box_list(NULL, 0).list;
  if (wk_failed()) return WK_INVALID;
  for (int i = 0; i < leaves.list->count; i++)
    if (is_variable(leaves.list->at[i]) && !wk_list_append(variables, leaves.list->at[i]))
      return WK_INVALID;
  c->callable.call = call_closure;
  c->function = trial->subject->function;
  c->args = list;
  wk_executor *executor = wk_executor_new(wk_planner_new(&c->callable, 1));
  const wk_list *results =
      executor ? wk_executor_run(executor, wk_context_current(), variables->at, variables->count)
               : NULL;
  return results ? wk_tree_unflatten(trial->plain.result, results->at, results->count) : WK_INVALID;
}

/* Makes weights of the tensors after the first argument, which a plan may then fold and pack. Says
 * whether there were any. */
static bool freeze(const wk_op *op, wk_box args) {
  bool any = false;
  for (int i = 1; wk_box_ok(args) && i < args.list->count; i++) {
    if (wk_may_write(op, i) || wk_share_memory(args.list->at[i], args.list->at[0])) continue;
    const wk_list *leaves = wk_tree_flatten(args.list->at[i]).list;
    for (int k = 0; leaves && k < leaves->count; k++) {
      if (!is_variable(leaves->at[k])) continue;
      leaves->at[k].tensor->storage->kind = WK_STORAGE_WEIGHT;
      any = true;
    }
  }
  return any;
}

bool wk_check_planned(const wk_trial *trial) {
  plan planned = {.callable.call = call_planned, .trial = trial};
  wk_outcome got = wk_outcome_of(&planned.callable, wk_trial_args(trial));
  /* A plan leaves the metadata of its caller's tensors alone. */
  if (trial->subject->op->facts & WK_OP_CHANGES_METADATA)
    return wk_compare(got.result, trial->plain.result, WK_SAME_RESULTS, trial->tolerances);
  if (!wk_trial_compare(trial, got, trial->plain, WK_SAME_RESULTS) ||
      !wk_trial_compare_aliasing(trial, got, trial->plain))
    return false;
  wk_box args = wk_trial_args(trial);
  if (!freeze(trial->subject->op, args)) return !wk_failed();
  got = wk_outcome_of(&planned.callable, args);
  return wk_trial_compare(trial, got, trial->plain, WK_SAME_RESULTS) ||
         wk_error_prefix("with constant weights");
}

/* ---- Strides ---- */

typedef struct relayout {
  wk_layout layout;
  bool changed;
} relayout;

static wk_box lay_out_leaf(void *context, wk_box leaf) {
  relayout *state = context;
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  wk_tensor *copy = wk_laid_out(leaf.tensor, leaf.tensor->geo.dtype, state->layout);
  state->changed |= copy && !wk_geometry_equal(&copy->geo, &leaf.tensor->geo);
  return wk_box_tensor(copy);
}

bool wk_check_strided(const wk_trial *trial) {
  /* As in PyTorch, random numbers fill a tensor in the order of its memory. */
  if (trial->plain.is_random) return false;
  wk_outcome contiguous = trial->plain;
  for (wk_layout layout = WK_LAYOUT_ROW_MAJOR; layout < WK_LAYOUT_COUNT; layout++) {
    relayout state = {layout};
    wk_box args = wk_tree_map(trial->sample->args, lay_out_leaf, &state);
    wk_outcome got = state.changed ? call_subject(trial, args) : trial->plain;
    if (layout == WK_LAYOUT_ROW_MAJOR) contiguous = got;
    if (!wk_trial_compare(trial, got, contiguous, WK_SAME_RESULTS))
      return wk_error_prefix("when %s", wk_layout_name(layout));
  }
  return wk_trial_compare(trial, trial->plain, contiguous, WK_SAME_RESULTS);
}
