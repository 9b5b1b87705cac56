#include "program/differentiated.h"

#include "autograd/autograd.h"
#include "passes/passes.h"
#include "tensor/sharing.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

typedef struct differentiated {
  wk_callable callable;
  wk_closure *forward;
  bool *written; /* for each input of the graph */
  int input_count, cotangent_count, wrt_count;
  bool of_loss;
  int wrt[];
} differentiated;

/* One call. Each array has an entry for each of `wrt`, or for each output. */
typedef struct evaluation {
  const differentiated *function;
  wk_arena arena;
  wk_list *given, *inputs; /* the graph's, before and after leaves take their places */
  wk_sharers sharers;      /* among those that were given */
  wk_tensor **leaves, **gradients;
} evaluation;

static wk_tensor **tensor_array(evaluation *e, int count) {
  return wk_arena_alloc(&e->arena, (size_t)count, sizeof(wk_tensor *));
}

/* History must not be left on a runner's or a program's own tensors. */
static wk_box detached(void *unused, wk_box value) {
  (void)unused;
  if (value.kind != WK_BOX_TENSOR) return value;
  return wk_box_tensor(wk_tensor_alias(value.tensor));
}

static bool gather_inputs(evaluation *e, const wk_box *args, int count) {
  const differentiated *d = e->function;
  wk_list *own = wk_box_list(args, d->input_count).list;
  for (int i = d->input_count + d->cotangent_count; i < count; i++)
    if (!wk_list_append(own, args[i])) return false;
  e->given = own ? wk_closure_inputs(d->forward, own->at, own->count) : NULL;
  e->inputs = wk_tree_map(wk_box_object(WK_BOX_LIST, e->given), detached, NULL).list;
  return e->inputs && wk_sharers_link(&e->sharers, e->given->at, e->given->count);
}

/* Two inputs over the same memory are two variables, but tied weights are one. */
static bool make_leaf(evaluation *e, int k) {
  const differentiated *d = e->function;
  int at = d->wrt[k];
  wk_tensor *given = wk_unbox_tensor(e->given->at[at]),
            *current = wk_unbox_tensor(e->inputs->at[at]);
  if (!given || wk_dtype_is_exact(given->geo.dtype)) return true;
  if (current->history && !d->written[at]) {
    e->leaves[k] = current;
    return true;
  }

  /* The gradient is with respect to the value before the run, so a leaf keeps that. */
  wk_box value = d->written[at] ? WK_CALL("aten::clone", e->inputs->at[at]) : e->inputs->at[at];
  wk_box leaf = wk_box_tensor(e->leaves[k] = wk_autograd_leaf(wk_unbox_tensor(value)));
  if (d->written[at]) return wk_box_ok(WK_CALL("aten::copy_", e->inputs->at[at], leaf));
  bool is_weight = d->forward->bound->at[at].kind == WK_BOX_TENSOR;
  for (int i = at; is_weight && i >= 0; i = wk_sharers_after(&e->sharers, i, at))
    if (wk_geometry_equal(&e->given->at[i].tensor->geo, &given->geo))
      wk_list_set(e->inputs, i, leaf);
  return wk_list_set(e->inputs, at, leaf);
}

static bool backward(evaluation *e, const wk_list *outputs, const wk_box *cotangents) {
  const differentiated *d = e->function;
  wk_tensor **from = tensor_array(e, outputs->count), **seeds = tensor_array(e, outputs->count);
  wk_tensor **leaves = tensor_array(e, d->wrt_count), **found = tensor_array(e, d->wrt_count);
  if (wk_failed()) return false;
  wk_backward_request request = {from, seeds};
  for (int i = 0; i < (d->of_loss ? 1 : outputs->count); i++) {
    wk_tensor *seed = i < d->cotangent_count ? wk_unbox_tensor(cotangents[i]) : NULL;
    if (outputs->at[i].kind != WK_BOX_TENSOR || (d->cotangent_count > 0 && !seed)) continue;
    from[request.output_count] = outputs->at[i].tensor;
    seeds[request.output_count++] = seed;
  }
  int count = 0;
  for (int k = 0; k < d->wrt_count; k++)
    if (e->leaves[k]) leaves[count++] = e->leaves[k];
  if (!wk_autograd_grad(&request, leaves, count, found)) return false;
  for (int k = d->wrt_count - 1; k >= 0; k--)
    if (e->leaves[k]) e->gradients[k] = found[--count];
  return true;
}

static wk_box gradient_result(const evaluation *e, int k) {
  if (e->gradients[k]) return wk_box_tensor(e->gradients[k]);
  if (!e->leaves[k] || e->function->of_loss) return WK_NONE;
  return WK_CALL("aten::zeros_like", detached(NULL, wk_box_tensor(e->leaves[k])));
}

static wk_box evaluate(evaluation *e, const wk_box *args, int count) {
  const differentiated *d = e->function;
  e->leaves = tensor_array(e, d->wrt_count);
  e->gradients = tensor_array(e, d->wrt_count);
  if (wk_failed() || !gather_inputs(e, args, count)) return WK_INVALID;
  for (int k = 0; k < d->wrt_count; k++)
    if (!make_leaf(e, k)) return WK_INVALID;

  wk_box outputs = wk_tree_flatten(
      wk_callable_call(&d->forward->graph->callable, e->inputs->at, e->inputs->count));
  if (!wk_box_ok(outputs) || !wk_closure_check_state(d->forward, e->given, e->inputs) ||
      !backward(e, outputs.list, args + d->input_count))
    return WK_INVALID;
  wk_box results = wk_box_list(NULL, 0);
  for (int k = 0; k < d->wrt_count; k++)
    if (!wk_list_append(results.list, gradient_result(e, k))) return WK_INVALID;
  return wk_list_append(results.list, wk_tree_map(outputs, detached, NULL)) ? results : WK_INVALID;
}

static wk_box call_differentiated(wk_callable *self, const wk_box *args, int count) {
  evaluation e = {(const differentiated *)self};
  wk_scope scope = wk_scope_begin();
  wk_grad_mode mode = wk_grad_mode_set(WK_GRAD_ON);
  wk_box results = wk_closure_finish(e.function->forward, evaluate(&e, args, count));
  wk_grad_mode_set(mode);
  wk_arena_free(&e.arena);
  wk_free(e.sharers.at);
  return wk_scope_end_box(scope, results);
}

static void finalize_differentiated(void *self) {
  differentiated *d = self;
  wk_release(d->forward);
  wk_free(d->written);
}

wk_callable *wk_closure_differentiate(wk_closure *forward, const wk_differentiation *wanted) {
  int wrt_count = wanted->wrt_count;
  differentiated *d =
      wk_object_new(sizeof *d + (size_t)wrt_count * sizeof(int), finalize_differentiated);
  if (!d) return NULL;
  d->callable.call = call_differentiated;
  d->forward = wk_retain(forward);
  d->input_count = wanted->input_count;
  d->cotangent_count = wanted->cotangent_count;
  d->of_loss = wanted->of_loss;
  d->wrt_count = wrt_count;
  for (int k = 0; k < wrt_count; k++) d->wrt[k] = wanted->wrt[k];
  d->written = wk_alloc((size_t)forward->bound->count, sizeof *d->written);
  return d->written && wk_graph_find_written_inputs(forward->graph, d->written) ? &d->callable
                                                                                : NULL;
}
