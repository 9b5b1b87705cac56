/* The checks. Each takes a trial, which is a sample and what the subject made of it, calls the
 * subject in some other way, and fails if the outcome differs. Each has a row in checks.c. */
#pragma once

#include "opinfo/samples.h"
#include "opinfo/subject.h"
#include "opinfo/values.h"

/* A call that has been made. After a failure, or with an error pending, its result is invalid. */
typedef struct wk_outcome {
  wk_box args; /* a list, as the call left them */
  wk_box result;
  bool is_random; /* it drew from the generator */
} wk_outcome;

/* Calls `function` on `args` themselves, with the generator at a fixed seed. */
wk_outcome wk_outcome_of(wk_callable *function, wk_box args);

typedef struct wk_trial {
  const wk_subject *subject;
  wk_dtype dtype;
  const wk_sample *sample;
  wk_outcome plain; /* of the subject, called eagerly; not for a sample that must fail */
  const wk_tolerances *tolerances;
  wk_box *kept; /* the check's own, for all of an entry's trials: invalid at first, or retained */
} wk_trial;

/* A duplicate of the sample, for a call to work on. */
static inline wk_box wk_trial_args(const wk_trial *trial) {
  return wk_duplicate(trial->sample->args, false);
}

/* Each fails at the first difference between two outcomes: in their results and in the arguments
 * that the operator may write; and in which arguments each result aliases. */
bool wk_trial_compare(const wk_trial *trial, wk_outcome got, wk_outcome want, unsigned aspects);
bool wk_trial_compare_aliasing(const wk_trial *trial, wk_outcome got, wk_outcome want);
enum { WK_SAME_RESULTS = WK_SAME_DTYPES | WK_SAME_VALUES };

/* Whether the operator's schema or record lets it write a parameter. */
bool wk_may_write(const wk_op *op, int parameter);

/* False with an error for a fault, and with none where the check does not apply. */
typedef bool wk_check_fn(const wk_trial *trial);

typedef struct wk_check {
  const char *name, *summary;
  wk_check_fn *run;
  bool takes_errors; /* it is given the samples that must fail, and not the others */
  double tolerance;  /* unless it is 0, both rtol and atol, in place of the entry's */
} wk_check;

/* The first is `samples`, whose failure stands for all: without `plain`, no other is run. */
extern const wk_check wk_checks[];
enum { WK_MAX_CHECKS = 32 };

/* Fails unless each of the words names a check. */
bool wk_checks_exist(const char *words);

/* check_execution.c: the same call, run in another way. */
wk_check_fn wk_check_reference, wk_check_float64, wk_check_isa, wk_check_fake, wk_check_planned,
    wk_check_strided;
/* check_spellings.c: the same arguments, given to another spelling of the operator. */
wk_check_fn wk_check_aliases, wk_check_in_place, wk_check_out, wk_check_script;
/* check_derivatives.c: the same call, differentiated. */
wk_check_fn wk_check_reverse, wk_check_second_order, wk_check_forward,
    wk_check_forward_over_reverse, wk_check_in_place_autograd;
/* check_subclasses.c: the same call, on wrappers. */
wk_check_fn wk_check_wrapper, wk_check_two_tensor, wk_check_nested;
/* check_contract.c: what the description and the schema promise. */
wk_check_fn wk_check_samples, wk_check_errors, wk_check_schema;
