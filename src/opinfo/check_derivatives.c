/* Checks derivatives against central differences, in float64 and complex128.
 *
 * No Jacobian is made. One input at a time moves along a random direction, and the outputs are
 * weighed at random into one number, whose slope is compared. Second derivatives are the first
 * derivatives of the function that gives the gradients. */
#include <math.h>
#include <wick/autograd.h>

#include "base/error.h"
#include "opinfo/checks.h"
#include "tensor/tree.h"

#define STEP 1e-6

/* What is differentiated, and how. */
typedef struct method {
  bool is_in_place, is_second_order, is_forward;
} method;

enum { DIRECTION_SEED = 1, WEIGHT_SEED = 100, COTANGENT_SEED = 200, NO_INPUT = -1 };

static bool is_wide(wk_box value) {
  if (value.kind != WK_BOX_TENSOR || value.tensor->is_number) return false;
  return value.tensor->geo.dtype == WK_FLOAT64 || value.tensor->geo.dtype == WK_COMPLEX128;
}

/* ---- Wide tensors as real vectors ---- */

static int part_count(const wk_tensor *tensor) { return tensor->geo.dtype == WK_FLOAT64 ? 1 : 2; }
static int64_t length_of(const wk_tensor *x) { return wk_tensor_numel(x) * part_count(x); }

static double *real_at(const wk_tensor *tensor, int64_t at) {
  return (double *)wk_element_at(tensor, at / part_count(tensor)) + at % part_count(tensor);
}

static wk_tensor *random_like(const wk_tensor *like, int seed) {
  wk_samples source = {.random_state = (uint64_t)seed};
  return wk_samples_tensor(&source, like->geo.dtype, (wk_opinfo_range){-1, 1}, like->geo.rank,
                           like->geo.sizes);
}

static wk_box random_list(wk_box like, int seed) {
  wk_box made = wk_box_list(NULL, 0);
  for (int i = 0; !wk_failed() && i < like.list->count; i++)
    wk_list_append(made.list, wk_box_tensor(random_like(like.list->at[i].tensor, seed + i)));
  return wk_failed() ? WK_INVALID : made;
}

/* What the adjoint of square matrices has at that place. */
static double adjoint_at(const wk_tensor *matrices, int64_t at) {
  int64_t parts = part_count(matrices), n = matrices->geo.sizes[matrices->geo.rank - 1];
  int64_t row = at / parts / n % n, column = at / parts % n;
  double value = *real_at(matrices, at + (column - row) * (n - 1) * parts);
  return at % parts ? -value : value;
}

static bool is_hermitian(const wk_tensor *x) {
  int rank = x->geo.rank;
  bool is = rank >= 2 && x->geo.sizes[rank - 1] == x->geo.sizes[rank - 2];
  for (int64_t i = 0; is && i < length_of(x); i++) is = *real_at(x, i) == adjoint_at(x, i);
  return is;
}

/* A Hermitian input stays so, as the operator may read just one triangle of it. */
static wk_tensor *direction_for(const wk_tensor *input, int index) {
  wk_tensor *random = random_like(input, DIRECTION_SEED + index);
  if (!random || !is_hermitian(input)) return random;
  wk_tensor *mirrored = wk_poisoned_like(random, random->geo.dtype, WK_LAYOUT_ROW_MAJOR);
  for (int64_t i = 0; mirrored && i < length_of(random); i++)
    *real_at(mirrored, i) = *real_at(random, i) + adjoint_at(random, i);
  return mirrored;
}

typedef struct total {
  double value, magnitude; /* of the finite terms */
  bool has_gaps;           /* some were not finite */
} total;

/* Of two tensors or two lists of them. None stands for zeros. */
static void add_products(total *sum, wk_box a, wk_box b) {
  for (int i = 0; wk_box_is_sequence(a) && i < a.list->count; i++)
    add_products(sum, a.list->at[i], b.list->at[i]);
  for (int64_t i = 0; a.kind == WK_BOX_TENSOR && i < length_of(a.tensor); i++) {
    double term = *real_at(a.tensor, i) * *real_at(b.tensor, i);
    sum->has_gaps |= !isfinite(term);
    sum->value += isfinite(term) ? term : 0;
    sum->magnitude += isfinite(term) ? fabs(term) : 0;
  }
}

static total inner_product(wk_box a, wk_box b) {
  total sum = {0};
  if (!wk_failed()) add_products(&sum, a, b);
  return sum;
}

/* ---- The function ---- */

typedef struct evaluation {
  int moved; /* the input that is `step` away from the sample */
  double step;
  bool is_written;        /* the parameter whose turn it is */
  wk_box inputs, outputs; /* lists of wide tensors */
} evaluation;

/* The argument keeps its strides. If it is expanded, the input is its distinct elements. */
static wk_box make_input(void *context, wk_box argument) {
  evaluation *e = context;
  if (!is_wide(argument)) return argument;
  wk_geometry distinct = argument.tensor->geo;
  for (int d = 0; d < distinct.rank; d++)
    if (distinct.strides[d] == 0 && distinct.sizes[d] > 1) distinct.sizes[d] = 1;
  wk_tensor *input = wk_tensor_over(wk_storage_clone(argument.tensor->storage), &distinct);
  if (input && e->inputs.list->count == e->moved) {
    const wk_tensor *direction = direction_for(input, e->moved);
    for (int64_t i = 0; direction && i < length_of(input); i++)
      *real_at(input, i) += e->step * *real_at(direction, i);
  }
  input = wk_autograd_leaf(input);
  if (!wk_list_append(e->inputs.list, wk_box_tensor(input))) return WK_INVALID;
  argument = wk_box_tensor(wk_tensor_view(input, &argument.tensor->geo));
  return e->is_written ? WK_CALL("aten::clone", argument) : argument;
}

static wk_box keep_wide(wk_box tree) {
  wk_box all = wk_failed() ? WK_INVALID : wk_tree_flatten(tree), kept = wk_box_list(NULL, 0);
  for (int i = 0; !wk_failed() && i < all.list->count; i++)
    if (is_wide(all.list->at[i])) wk_list_append(kept.list, all.list->at[i]);
  return wk_failed() ? WK_INVALID : kept;
}

static evaluation evaluate(const wk_trial *trial, method how, int moved, double step) {
  const wk_op *op = how.is_in_place ? trial->subject->in_place : trial->subject->op;
  evaluation e = {moved, step, .inputs = wk_box_list(NULL, 0)};
  wk_box given = wk_trial_args(trial), args = wk_box_list(NULL, 0);
  for (int i = 0; !wk_failed() && i < given.list->count; i++) {
    wk_box arg = given.list->at[i];
    e.is_written = op->schema->parameters[i].written;
    bool is_statistic = !e.is_written && wk_may_write(op, i);
    wk_list_append(args.list, is_statistic ? arg : wk_tree_map(arg, make_input, &e));
  }
  e.outputs = keep_wide(wk_outcome_of(wk_op_callable(op), args).result);
  if (how.is_second_order && !wk_failed())
    e.outputs = keep_wide(wk_autograd_gradients(
        e.outputs, e.inputs, random_list(e.outputs, COTANGENT_SEED), WK_AUTOGRAD_CREATE_GRAPH));
  return e;
}

/* ---- Slopes ---- */

static total claimed_slope(const evaluation *at, method how, int index, wk_box weights) {
  wk_box input = at->inputs.list->at[index];
  wk_box direction = wk_box_tensor(direction_for(input.tensor, index));
  if (how.is_forward)
    return inner_product(wk_autograd_tangents(at->outputs, input, direction), weights);
  return inner_product(wk_autograd_gradients(at->outputs, input, weights, WK_AUTOGRAD_RETAIN_GRAPH),
                       direction);
}

static double measured_slope(const wk_trial *trial, method how, int index, wk_box weights) {
  total after = inner_product(evaluate(trial, how, index, STEP).outputs, weights);
  total before = inner_product(evaluate(trial, how, index, -STEP).outputs, weights);
  return (after.value - before.value) / (2 * STEP);
}

static bool check_slopes(const wk_trial *trial, method how) {
  bool is_wide_dtype = trial->dtype == WK_FLOAT64 || trial->dtype == WK_COMPLEX128;
  if (!is_wide_dtype || trial->sample->dtype_bound) return false;
  evaluation at = evaluate(trial, how, NO_INPUT, 0);
  wk_box weights = random_list(at.outputs, WEIGHT_SEED);
  if (wk_failed() || weights.list->count == 0) return false;
  /* Where the function itself is not finite, its derivative need not be. */
  bool may_have_gaps = inner_product(at.outputs, weights).has_gaps;
  for (int i = 0; i < at.inputs.list->count; i++) {
    total claimed = claimed_slope(&at, how, i, weights);
    double measured = measured_slope(trial, how, i, weights);
    double allowed = trial->tolerances->of[trial->dtype].atol +
                     trial->tolerances->of[trial->dtype].rtol * claimed.magnitude;
    if (claimed.has_gaps && !may_have_gaps) claimed.value = NAN;
    if (!(fabs(claimed.value - measured) <= allowed))
      wk_fail(WK_ERR_RUNTIME, "the slope is %.9g, but differences give %.9g", claimed.value,
              measured);
    if (wk_failed()) return wk_error_prefix("along input %d", i);
  }
  return at.inputs.list->count > 0;
}

/* ---- The checks ---- */

static const wk_opinfo *info_of(const wk_trial *trial) { return &trial->subject->entry->info; }

static bool check_if(wk_opinfo_flag flag, const wk_trial *trial, method how) {
  return flag == WK_OPINFO_YES && check_slopes(trial, how);
}

bool wk_check_reverse(const wk_trial *trial) {
  return check_if(info_of(trial)->reverse, trial, (method){0});
}

bool wk_check_second_order(const wk_trial *trial) {
  return check_if(info_of(trial)->second_order, trial, (method){.is_second_order = true});
}

bool wk_check_forward(const wk_trial *trial) {
  return check_if(info_of(trial)->forward, trial, (method){.is_forward = true});
}

bool wk_check_forward_over_reverse(const wk_trial *trial) {
  return check_if(info_of(trial)->forward_over_reverse, trial,
                  (method){.is_second_order = true, .is_forward = true});
}

bool wk_check_in_place_autograd(const wk_trial *trial) {
  const wk_opinfo *info = info_of(trial);
  const wk_op *op = info->in_place_autograd == WK_OPINFO_YES ? trial->subject->in_place : NULL;
  const wk_tensor *target = op ? wk_unbox_tensor(wk_box_at(trial->sample->args, 0)) : NULL;
  const wk_tensor *result = wk_unbox_tensor(trial->plain.result);
  if (!target || !result || target->geo.dtype != result->geo.dtype) return false;
  if (!(op->facts & WK_OP_CHANGES_METADATA) && !wk_geometry_same_sizes(&target->geo, &result->geo))
    return false;
  bool reverse = check_if(info->reverse, trial, (method){.is_in_place = true});
  bool forward = check_if(info->forward, trial, (method){.is_in_place = true, .is_forward = true});
  return (reverse || forward) && !wk_failed();
}
