/* The table of checks, and what they share. */
#include "opinfo/checks.h"

#include <string.h>

#include "base/error.h"
#include "prims/generator.h"
#include "tensor/tree.h"

/* Central differences keep about half of the digits. */
#define BY_DIFFERENCES .tolerance = 1e-6

const wk_check wk_checks[] = {
    {"samples", "each sample runs", wk_check_samples},
    {"errors", "each error case fails, with its words", wk_check_errors, .takes_errors = true},
    {"schema", "it writes and aliases only what it declares", wk_check_schema},
    {"reference", "the kernel against its reference", wk_check_reference},
    {"float64", "narrower floats against float64", wk_check_float64},
    {"isa", "each instruction set against the portable one", wk_check_isa},
    {"fake", "fake against real metadata", wk_check_fake},
    {"planned", "planned against eager", wk_check_planned},
    {"strided", "strided against contiguous arguments", wk_check_strided},
    {"in_place", "the in-place overload against the functional one", wk_check_in_place},
    {"out", "the out= overload against the functional one", wk_check_out},
    {"aliases", "each alias against the operator", wk_check_aliases},
    {"script", "a script's function and method calls against the operator", wk_check_script},
    {"reverse", "gradients against finite differences", wk_check_reverse, BY_DIFFERENCES},
    {"second_order", "gradients of gradients, likewise", wk_check_second_order, BY_DIFFERENCES},
    {"forward", "tangents, likewise", wk_check_forward, BY_DIFFERENCES},
    {"forward_over_reverse", "tangents of gradients, likewise", wk_check_forward_over_reverse,
     BY_DIFFERENCES},
    {"in_place_autograd", "the in-place overload's derivatives, likewise",
     wk_check_in_place_autograd, BY_DIFFERENCES},
    {"wrapper", "under a transparent wrapper, in place and differentiated too", wk_check_wrapper},
    {"two_tensor", "under a pair, likewise", wk_check_two_tensor},
    {"nested", "under a wrapper round a pair of wrappers, likewise", wk_check_nested},
    {0},
};
_Static_assert(WK_COUNT(wk_checks) <= WK_MAX_CHECKS, "the driver has a slot for each check");

static const wk_check *check_at(int index) {
  return &wk_checks[index >= 0 && index < WK_COUNT(wk_checks) ? index : WK_COUNT(wk_checks) - 1];
}

const char *wk_opinfo_check_name(int index) { return check_at(index)->name; }

const char *wk_opinfo_check_summary(int index) { return check_at(index)->summary; }

bool wk_checks_exist(const char *words) {
  for (const char *at = words; *(at += strspn(at, " "));) {
    size_t length = strcspn(at, " ");
    const wk_check *check = wk_checks;
    while (check->name && (strncmp(check->name, at, length) != 0 || check->name[length])) check++;
    if (!check->name) return wk_fail(WK_ERR_ARGUMENT, "'%.*s' is not a check", (int)length, at);
    at += length;
  }
  return true;
}

wk_outcome wk_outcome_of(wk_callable *function, wk_box args) {
  if (wk_failed()) return (wk_outcome){0};
  static wk_generator fresh; /* copying it is cheaper than seeding */
  if (!fresh.seeded) wk_generator_seed(&fresh, 1);
  wk_generator *generator = &wk_context_current()->generator;
  *generator = fresh;
  wk_box result = wk_callable_call(function, args.list->at, args.list->count);
  return (wk_outcome){args, result, memcmp(generator->words, fresh.words, sizeof fresh.words) != 0};
}

bool wk_may_write(const wk_op *op, int parameter) {
  const wk_parameter *declared = &op->schema->parameters[parameter];
  return declared->written || ((op->facts & WK_OP_WRITES_STATISTICS) &&
                               wk_words_contain("running_mean running_var", declared->name));
}

bool wk_trial_compare(const wk_trial *trial, wk_outcome got, wk_outcome want, unsigned aspects) {
  if (!wk_compare(got.result, want.result, aspects, trial->tolerances)) return false;
  const wk_op *op = trial->subject->op;
  for (int i = 0; i < op->schema->parameter_count; i++)
    if (wk_may_write(op, i) &&
        !wk_compare(got.args.list->at[i], want.args.list->at[i], aspects, trial->tolerances))
      return wk_error_prefix("the argument '%s'", op->schema->parameters[i].name);
  return true;
}

bool wk_trial_compare_aliasing(const wk_trial *trial, wk_outcome got, wk_outcome want) {
  const wk_list *ours = wk_tree_flatten(got.result).list;
  const wk_list *theirs = wk_tree_flatten(want.result).list;
  const wk_schema *schema = trial->subject->op->schema;
  if (wk_failed()) return false;
  for (int r = 0; r < ours->count; r++) {
    /* An empty result has no memory to tell by. */
    if (wk_tensor_numel(wk_unbox_tensor(ours->at[r])) == 0) continue;
    for (int i = 0; i < schema->parameter_count; i++) {
      bool aliases = wk_share_memory(ours->at[r], got.args.list->at[i]);
      if (aliases != wk_share_memory(theirs->at[r], want.args.list->at[i]))
        return wk_fail(WK_ERR_RUNTIME, "result %d should %salias the argument '%s'", r,
                       aliases ? "not " : "", schema->parameters[i].name);
    }
  }
  return true;
}
