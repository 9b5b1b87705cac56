/* The backward pass. Nodes are numbered as they are made, so falling order is a topological one,
 * and nothing here recurses over the history. */
#include <stdlib.h>

#include "autograd/autograd.h"
#include "autograd/coerce.h"
#include "autograd/history.h"
#include "autograd/sum.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"

/* A node's state in one pass. It is not in the node, as threads may share a history. */
typedef struct visit {
  wk_history *history;
  bool is_target; /* its gradients are asked for */
  bool has_target_behind;
  wk_sum sums[];
} visit;

typedef struct pass {
  const wk_backward_request *request;
  wk_arena arena;
  wk_map by_history;
  WK_VECTOR(visit *) visits;
} pass;

static visit *find(const pass *p, const wk_history *history) {
  return wk_map_get(&p->by_history, &history->sequence, sizeof history->sequence);
}

static bool discover(pass *p, wk_history *history) {
  if (!history || find(p, history)) return true;
  visit *v =
      wk_arena_alloc(&p->arena, 1, sizeof *v + (size_t)history->output_count * sizeof(wk_sum));
  if (!v) return false;
  v->history = history;
  return WK_PUSH(&p->visits, v) &&
         wk_map_put(&p->by_history, &history->sequence, sizeof history->sequence, v);
}

static int by_sequence(const void *a, const void *b) {
  uint64_t x = (*(visit *const *)a)->history->sequence, y = (*(visit *const *)b)->history->sequence;
  return (x > y) - (x < y);
}

static bool begin(pass *p) {
  for (int i = 0; i < p->request->output_count; i++)
    if (!p->request->outputs[i] || !discover(p, wk_tensor_root(p->request->outputs[i])->history))
      return false;
  for (int i = 0; i < p->visits.count; i++) {
    const wk_history *history = p->visits.at[i]->history;
    for (int e = 0; e < history->edge_count; e++)
      if (!discover(p, history->edges[e].source)) return false;
  }
  if (p->visits.count > 1)
    qsort(p->visits.at, (size_t)p->visits.count, sizeof(visit *), by_sequence);
  return !wk_failed();
}

static void end(pass *p) {
  for (int i = 0; i < p->visits.count; i++)
    for (int k = 0; k < p->visits.at[i]->history->output_count; k++)
      wk_sum_free(&p->visits.at[i]->sums[k]);
  wk_free(p->visits.at);
  wk_map_free(&p->by_history);
  wk_arena_free(&p->arena);
}

/* The visit at the end of an edge, if any gradient that is asked for lies that way. */
static visit *follow(const pass *p, const wk_edge *edge) {
  visit *source = find(p, edge->source);
  return source->is_target || source->has_target_behind ? source : NULL;
}

static bool send(const pass *p, const wk_edge *edge, wk_tensor *gradient) {
  visit *source = follow(p, edge);
  return !source || wk_sum_add(&source->sums[edge->output], &edge->source->outputs[edge->output],
                               &edge->window, gradient);
}

/* The edge of a parameter, if its gradient is needed. */
static const wk_edge *needed_edge(const pass *p, const wk_history *history, int parameter) {
  for (int e = 0; e < history->edge_count; e++)
    if (history->edges[e].parameter == parameter && follow(p, &history->edges[e]))
      return &history->edges[e];
  return NULL;
}

static bool apply_rule(const pass *p, wk_history *history, const wk_saved *saved,
                       wk_tensor *const *gradients) {
  const wk_rule *rule = saved->rule;
  bool needed = false;
  for (int i = 0; i < rule->target_count; i++)
    needed |= !!needed_edge(p, history, rule->targets[i]);
  if (!needed) return true;
  wk_box result = wk_history_apply(history, saved, gradients);
  for (int i = 0; !wk_failed() && i < rule->target_count; i++) {
    const wk_edge *edge = needed_edge(p, history, rule->targets[i]);
    wk_tensor *gradient =
        wk_unbox_tensor(result.kind == WK_BOX_TUPLE ? result.list->at[i] : result);
    if (edge && gradient) send(p, edge, gradient);
  }
  return !wk_failed();
}

static bool has_rule(const wk_history *history, int parameter) {
  for (int i = 0; i < history->saved_count; i++)
    for (int t = 0; t < history->saved[i].rule->target_count; t++)
      if (history->saved[i].rule->targets[t] == parameter) return true;
  return false;
}

static bool check_covered(const pass *p, const wk_history *history) {
  for (const wk_edge *edge = history->edges; edge < history->edges + history->edge_count; edge++)
    if (follow(p, edge) && !has_rule(history, edge->parameter))
      return wk_fail(WK_ERR_UNSUPPORTED, "it is not implemented for '%s'",
                     history->op->schema->parameters[edge->parameter].name);
  return true;
}

static bool differentiate_call(const pass *p, const visit *v) {
  wk_history *history = v->history;
  const char *missing =
      wk_op_is_replaced(history->op) || history->op->registered[WK_SLOT_DERIVATIVE]
          ? "no rule is registered that covers each argument that needs a gradient"
          : "it is not implemented yet";
  bool ok = history->saved_count > 0 || wk_fail(WK_ERR_UNSUPPORTED, "%s", missing);
  ok = ok && check_covered(p, history);
  wk_tensor *gradients[WK_MAX_PARAMETERS] = {0};
  for (int k = 0; k < history->output_count && k < WK_MAX_PARAMETERS; k++)
    gradients[k] = v->sums[k].tensor;
  for (int i = 0; ok && i < history->saved_count; i++)
    ok = apply_rule(p, history, &history->saved[i], gradients);
  if (!p->request->retain_graph && !p->request->create_graph) wk_history_free_saved(history);
  return ok || wk_error_prefix("the derivative of %s", history->op->schema->name);
}

/* The sum is handed on and changed in place, so that n writes into one tensor cost its size, and
 * not n times that. */
static bool differentiate_write(const pass *p, visit *v) {
  const wk_edge *part = &v->history->edges[0], *rest = &v->history->edges[1];
  const wk_geometry *whole = &v->history->outputs[0];
  visit *before = v->history->edge_count > 1 ? follow(p, rest) : NULL;
  wk_sum sum = {wk_retain(v->sums[0].tensor), v->sums[0].owned && !v->is_target};
  wk_tensor *taken = wk_sum_take(&sum, whole, &part->window, before);
  bool ok = taken && send(p, part, taken) &&
            (!before || wk_sum_move(&before->sums[rest->output], whole, &sum));
  wk_sum_free(&sum);
  return ok;
}

static bool differentiate(const pass *p, visit *v) {
  /* Other ranks need this one in a collective, even if its own result was empty or unused. */
  bool reached = v->history->op && (v->history->op->facts & WK_OP_ORDERED);
  for (int k = 0; k < v->history->output_count; k++) reached |= !!v->sums[k].tensor;
  if (!reached || !v->has_target_behind) return true;
  wk_scope scope = wk_scope_begin();
  bool ok =
      v->history->kind == WK_HISTORY_WRITE ? differentiate_write(p, v) : differentiate_call(p, v);
  wk_scope_end(scope, NULL);
  for (int k = 0; !v->is_target && k < v->history->output_count; k++) wk_sum_free(&v->sums[k]);
  return ok;
}

static bool seed(const pass *p, wk_tensor *output, wk_tensor *cotangent) {
  const wk_tensor *root = wk_tensor_root(output);
  if (cotangent && !wk_geometry_same_sizes(&cotangent->geo, &output->geo))
    return wk_fail(WK_ERR_ARGUMENT, "an output of sizes %s was given a gradient of sizes %s",
                   wk_sizes_text(&output->geo).text, wk_sizes_text(&cotangent->geo).text);
  if (!root->history) return true;
  if (!cotangent)
    cotangent = wk_autograd_filled_like(output, 1);
  else if (!p->request->any_class)
    cotangent = wk_gradient_coerce(cotangent, output);
  return cotangent && send(p, &(wk_edge){root->history, root->output, 0, output->geo}, cotangent);
}

static bool run(pass *p) {
  for (int i = 0; i < p->visits.count; i++) {
    visit *v = p->visits.at[i];
    for (int e = 0; e < v->history->edge_count; e++)
      v->has_target_behind |= !!follow(p, &v->history->edges[e]);
  }
  const wk_backward_request *request = p->request;
  wk_grad_mode mode = wk_grad_mode_set(request->create_graph ? WK_GRAD_ON : WK_GRAD_BELOW);
  bool ok = true;
  for (int i = 0; ok && i < request->output_count; i++)
    ok = seed(p, request->outputs[i], request->cotangents ? request->cotangents[i] : NULL);
  for (int i = p->visits.count - 1; ok && i >= 0; i--) ok = differentiate(p, p->visits.at[i]);
  wk_grad_mode_set(mode);
  return ok;
}

static bool mark_target(const pass *p, wk_tensor *input, int index) {
  if (!input) return false;
  if (!input->history)
    return wk_fail(WK_ERR_ARGUMENT, "input %d %s", index,
                   wk_tensor_is_tracked(input) ? "is a view; ask for the gradient of its base"
                                               : "does not require a gradient");
  if (!wk_geometry_equal(&input->geo, &input->history->outputs[input->output]))
    return wk_fail(WK_ERR_ARGUMENT, "input %d has been reshaped in place", index);
  visit *v = find(p, input->history);
  if (v) v->is_target = true;
  return true;
}

static wk_tensor *finished(const pass *p, const visit *v, int output) {
  wk_tensor *sum = v ? v->sums[output].tensor : NULL;
  if (!sum || p->request->create_graph) return wk_scope_adopt(wk_retain(sum));
  return wk_tensor_alias(sum);
}

bool wk_autograd_grad(const wk_backward_request *request, wk_tensor *const *inputs, int count,
                      wk_tensor **gradients) {
  pass p = {request};
  bool ok = begin(&p);
  for (int i = 0; ok && i < count; i++) ok = mark_target(&p, inputs[i], i);
  ok = ok && run(&p);
  for (int i = 0; i < count; i++)
    gradients[i] = ok ? finished(&p, find(&p, inputs[i]->history), inputs[i]->output) : NULL;
  end(&p);
  return !wk_failed() && ok;
}

/* Always into a new tensor: the gradient may be a view of a cotangent, or another leaf's too. */
static bool accumulate(wk_history *leaf, wk_tensor *gradient) {
  if (!gradient) return !wk_failed();
  wk_box total = leaf->accumulated ? WK_CALL("aten::add.Tensor", wk_box_tensor(leaf->accumulated),
                                             wk_box_tensor(gradient))
                                   : WK_CALL("aten::clone", wk_box_tensor(gradient));
  if (!wk_box_ok(total)) return false;
  wk_release(leaf->accumulated);
  leaf->accumulated = wk_retain(total.tensor);
  return true;
}

bool wk_autograd_backward(const wk_backward_request *request) {
  if (request->create_graph)
    return wk_fail(WK_ERR_ARGUMENT, "a leaf cannot keep a gradient that keeps the leaf: use grad");
  pass p = {request};
  bool ok = begin(&p);
  for (int i = 0; i < p.visits.count; i++)
    p.visits.at[i]->is_target = p.visits.at[i]->history->kind == WK_HISTORY_LEAF;
  ok = ok && run(&p);
  for (int i = 0; ok && i < p.visits.count; i++)
    if (p.visits.at[i]->is_target)
      ok = accumulate(p.visits.at[i]->history, finished(&p, p.visits.at[i], 0));
  end(&p);
  return ok;
}

wk_tensor *wk_autograd_accumulated(wk_tensor *leaf) {
  return leaf && leaf->history ? leaf->history->accumulated : NULL;
}

void wk_autograd_clear(wk_tensor *leaf) {
  if (!wk_autograd_accumulated(leaf)) return;
  wk_release(leaf->history->accumulated);
  leaf->history->accumulated = NULL;
}
