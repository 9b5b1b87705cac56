/* The dispatcher's autograd layer: it runs a call and records it. An operator with no derivative of
 * its own is expanded, and its parts come by here in turn. */
#include "autograd/autograd.h"
#include "autograd/history.h"
#include "base/error.h"
#include "dispatch/effect.h"
#include "dispatch/foreign.h"
#include "dispatch/implementation.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

static bool is_tracked(wk_box value) {
  return value.kind == WK_BOX_TENSOR && wk_tensor_is_tracked(value.tensor);
}

static bool is_differentiable(wk_box value) {
  return value.kind == WK_BOX_TENSOR && !wk_dtype_is_exact(value.tensor->geo.dtype);
}

static wk_box answer_below(const wk_op *op, const wk_box *args, int count) {
  wk_grad_mode mode = wk_grad_mode_set(WK_GRAD_BELOW);
  wk_box result = wk_op_answer(op, args, count);
  wk_grad_mode_set(mode);
  return result;
}

typedef struct arguments {
  const wk_box *at;
  int count;
} arguments;

/* Whether a result is an argument or a view of one, whose history it then shares. */
static bool aliases_argument(arguments args, const wk_tensor *result) {
  for (int i = 0; i < args.count; i++) {
    wk_box arg = args.at[i];
    if (arg.kind == WK_BOX_TENSOR && arg.tensor->storage == result->storage) return true;
    if (arg.kind == WK_BOX_LIST &&
        aliases_argument((arguments){arg.list->at, arg.list->count}, result))
      return true;
  }
  return false;
}

static wk_box without_history(void *context, wk_box leaf) {
  const arguments *args = context;
  if (!is_tracked(leaf)) return leaf;
  for (int i = 0; i < args->count; i++)
    if (args->at[i].kind == WK_BOX_TENSOR && args->at[i].tensor == leaf.tensor) return leaf;
  return wk_box_tensor(wk_tensor_alias(leaf.tensor));
}

static bool is_wanted(const wk_rule *rule, const wk_box *args) {
  for (int i = 0; i < rule->target_count; i++)
    if (is_tracked(args[rule->targets[i]])) return true;
  return false;
}

static bool needs_argument(const wk_rule *rules, const wk_box *args, int index) {
  for (const wk_rule *rule = rules; rule; rule = rule->next)
    for (int i = 0; is_wanted(rule, args) && i < rule->signature->parameter_count; i++)
      if (rule->needs[i].kind == WK_NEED_ARGUMENT && rule->needs[i].index == index) return true;
  return false;
}

/* Every tracked argument gets an edge, so that a gradient which no rule gives is an error rather
 * than zero. */
static wk_history *record(const wk_op *op, const wk_rule *rules, const wk_box *args,
                          const wk_box *results, int result_count) {
  int count = op->schema->parameter_count, wanted = 0;
  wk_box leaves = rules ? WK_NONE : wk_tree_flatten(wk_box_list(args, count));
  if (!wk_box_ok(leaves)) return NULL;
  arguments linked =
      rules ? (arguments){args, count} : (arguments){leaves.list->at, leaves.list->count};
  int tracked = 0;
  for (int i = 0; i < linked.count; i++) tracked += is_tracked(linked.at[i]);
  for (const wk_rule *rule = rules; rule; rule = rule->next) wanted += is_wanted(rule, args);

  wk_history *history = wk_history_new(WK_HISTORY_CALL, result_count, tracked, wanted);
  if (!history) return NULL;
  history->op = op;
  for (int i = 0; i < result_count; i++)
    if (results[i].kind == WK_BOX_TENSOR) history->outputs[i] = results[i].tensor->geo;
  for (int i = 0; i < linked.count; i++)
    if (is_tracked(linked.at[i])) wk_history_link(history, linked.at[i].tensor, i);
  for (const wk_rule *rule = rules; rule; rule = rule->next)
    if (is_wanted(rule, args) && !wk_history_save(history, rule, args, results)) return NULL;
  return history;
}

typedef struct functional_call {
  const wk_op *op;
  arguments args;
} functional_call;

/* Each element of a result needs a place of its own for its gradient. And an argument that is
 * handed back keeps its own history, which would pass a registered derivative by. */
static wk_box with_own_elements(void *context, wk_box result) {
  const functional_call *call = context;
  if (!is_differentiable(result)) return result;
  bool is_shared = aliases_argument(call->args, result.tensor)
                       ? call->op->registered[WK_SLOT_DERIVATIVE] != NULL
                       : wk_geometry_may_overlap_itself(&result.tensor->geo);
  return is_shared ? WK_CALL("aten::clone", wk_box_tensor(wk_tensor_alias(result.tensor))) : result;
}

static wk_box call_functional(const wk_op *op, const wk_rule *rules, arguments args) {
  wk_box result = wk_tree_map(answer_below(op, args.at, args.count), with_own_elements,
                              &(functional_call){op, args});
  arguments results = {&result, 1};
  if (wk_box_is_sequence(result)) results = (arguments){result.list->at, result.list->count};

  wk_history *history = NULL;
  for (int i = 0; i < results.count; i++) {
    if (!is_differentiable(results.at[i]) || aliases_argument(args, results.at[i].tensor)) continue;
    if (!history && !(history = record(op, rules, args.at, results.at, results.count)))
      return WK_INVALID;
    if (history->edge_count > 0) wk_tensor_set_history(results.at[i].tensor, history, i);
  }
  return result;
}

/* `call` has written `target`, which changes the history of its root and so of all its views. */
static bool record_write(wk_tensor *target, wk_history *call) {
  wk_tensor *root = wk_tensor_root(target);
  const wk_geometry *whole = root->history ? &root->history->outputs[root->output] : &root->geo;
  if (wk_geometry_equal(whole, &target->geo) || wk_geometry_same_elements(whole, &target->geo)) {
    wk_tensor_set_history(root, call, 0);
    return true;
  }
  wk_history *write = wk_history_new(WK_HISTORY_WRITE, 1, 2, 0);
  if (!write) return false;
  write->outputs[0] = *whole;
  write->edges[write->edge_count++] = (wk_edge){wk_retain(call), 0, 0, target->geo};
  if (root->history)
    write->edges[write->edge_count++] =
        (wk_edge){wk_retain(root->history), root->output, 0, *whole};
  wk_tensor_set_history(root, write, 0);
  return true;
}

static bool check_not_leaf(wk_tensor *target) {
  const wk_history *past = wk_tensor_root(target)->history;
  return !past || past->kind != WK_HISTORY_LEAF ||
         wk_fail(WK_ERR_RUNTIME, "a leaf that requires a gradient cannot be written in place");
}

static wk_box call_in_place(const wk_op *op, const wk_rule *rules, arguments args) {
  wk_tensor *target = args.at[0].tensor;
  if (!check_not_leaf(target)) return WK_INVALID;
  wk_box before[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < op->schema->parameter_count; i++) {
    bool is_overwritten =
        args.at[i].kind == WK_BOX_TENSOR && args.at[i].tensor->storage == target->storage;
    before[i] = is_overwritten && needs_argument(rules, args.at, i)
                    ? WK_CALL("aten::clone", args.at[i])
                    : args.at[i];
  }
  wk_box result = wk_failed() ? WK_INVALID : answer_below(op, args.at, args.count);
  if (!wk_box_ok(result) || !is_differentiable(args.at[0]) || wk_tensor_numel(target) == 0)
    return result;
  wk_history *call = record(op, rules, before, args.at, 1);
  return call && record_write(target, call) ? result : WK_INVALID;
}

static wk_box change_metadata(const wk_op *op, arguments args) {
  const wk_storage *storage = args.at[0].tensor->storage;
  wk_box result = answer_below(op, args.at, args.count);
  if (args.at[0].tensor->storage == storage) return result;
  return WK_FAIL_BOX(WK_ERR_RUNTIME, "a tensor that requires a gradient cannot change its storage");
}

static bool holds_tracked(wk_box value) {
  for (int i = 0; wk_box_is_sequence(value) && i < value.list->count; i++)
    if (holds_tracked(value.list->at[i])) return true;
  return is_tracked(value);
}

/* A user's rules serve only if they cover every tracked argument: the others would get zeros. */
static bool rules_suffice(const wk_rule *rules, arguments args) {
  for (int i = 0; i < args.count; i++)
    if (holds_tracked(args.at[i]) && !(is_tracked(args.at[i]) && wk_rules_cover(rules, i)))
      return false;
  return true;
}

static bool record_unknown_writes(const wk_op *op, arguments args, wk_box written) {
  for (int i = 0; wk_box_is_sequence(written) && i < written.list->count; i++)
    if (!record_unknown_writes(op, args, written.list->at[i])) return false;
  if (!is_differentiable(written) || wk_tensor_numel(written.tensor) == 0) return true;
  wk_history *call = check_not_leaf(written.tensor) ? record(op, NULL, args.at, &written, 1) : NULL;
  return call && record_write(written.tensor, call);
}

/* Runs a user's operator that cannot be differentiated. Its results, and all that it writes, get a
 * history which fails if a gradient reaches it. An object can have none, so that fails at once. */
static wk_box call_without_rules(const wk_op *op, arguments args) {
  if (wk_op_takes_state(op))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "a gradient cannot pass through an opaque object; "
                                           "detach the tensor, or register a derivative");
  wk_box result = call_functional(op, NULL, args);
  for (int i = 0; wk_box_ok(result) && i < op->schema->parameter_count; i++)
    if (op->schema->parameters[i].written && !record_unknown_writes(op, args, args.at[i]))
      return WK_INVALID;
  return result;
}

/* A user's derivative comes first. With none, what is not a kernel is differentiated as written. */
static wk_box call_registered(const wk_op *op, arguments args) {
  const wk_rule *rules = wk_op_attached(op, WK_SLOT_DERIVATIVE);
  if (rules)
    return rules_suffice(rules, args) ? call_functional(op, rules, args)
                                      : call_without_rules(op, args);
  const wk_callable *implementation = wk_op_attached(op, WK_SLOT_IMPLEMENTATION);
  if (wk_failed()) return WK_INVALID;
  return implementation && wk_callable_is_kernel(implementation)
             ? call_without_rules(op, args)
             : wk_op_expand(op, args.at, args.count);
}

/* No rule can repeat an operator's random draws, so one with dropout is expanded though it has
 * rules. */
static bool is_expanded(const wk_op *op, const wk_derivative *derivative, const wk_box *args) {
  if (!derivative->rules) return !op->primitive || wk_op_has_built_in(op);
  int dropout = op->facts & WK_OP_RANDOM ? wk_schema_find_parameter(op->schema, "dropout_p") : -1;
  return dropout >= 0 && wk_unbox_real(args[dropout]) != 0;
}

wk_box wk_autograd_layer(const wk_op *op, const wk_box *args, int count) {
  arguments all = {args, count};
  const wk_schema *schema = op->schema;
  if (wk_autograd_owns(op)) return wk_op_expand(op, args, count);
  if (wk_schema_takes_function(schema)) return wk_op_answer(op, args, count);
  if (wk_grad_mode_get() == WK_GRAD_OFF)
    return wk_tree_map(answer_below(op, args, count), without_history, &all);
  if (wk_op_is_replaced(op) || op->registered[WK_SLOT_DERIVATIVE]) return call_registered(op, all);

  if (op->facts & WK_OP_NO_GRADIENT) return answer_below(op, args, count);

  const wk_derivative *derivative = wk_derivative_of(op);
  if (!derivative) return WK_INVALID;
  if (is_expanded(op, derivative, args)) return wk_op_decompose(op, args, count);
  if (args[0].kind != WK_BOX_TENSOR || !schema->parameters[0].written)
    return call_functional(op, derivative->rules, all);
  if (op->facts & WK_OP_CHANGES_METADATA) return change_metadata(op, all);
  return call_in_place(op, derivative->rules, all);
}

wk_tensor *wk_autograd_leaf(wk_tensor *tensor) {
  if (!tensor) return wk_fail_null(WK_ERR_ARGUMENT, "a leaf cannot be made of NULL");
  if (wk_failed() || !wk_dtype_check(tensor->geo.dtype, WK_SET_FLOATING | WK_SET_COMPLEX))
    return NULL;
  wk_tensor *leaf = wk_tensor_alias(tensor);
  /* Each element needs a place of its own for its gradient. */
  if (leaf && wk_geometry_may_overlap_itself(&leaf->geo))
    leaf = wk_unbox_tensor(WK_CALL("aten::clone", wk_box_tensor(leaf)));
  wk_history *history = leaf ? wk_history_new(WK_HISTORY_LEAF, 1, 0, 0) : NULL;
  if (!history) return NULL;
  history->outputs[0] = leaf->geo;
  wk_tensor_set_history(leaf, history, 0);
  return leaf;
}
