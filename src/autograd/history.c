#include "autograd/history.h"

#include "base/error.h"
#include "dispatch/dispatch.h"
#include "tensor/tree.h"
#include "tensor/wrapper.h"

void wk_history_free_saved(wk_history *history) {
  for (int i = 0; i < history->saved_count; i++) {
    wk_release(history->saved[i].values);
    history->saved[i].values = NULL;
  }
}

/* A history may be a million nodes long, so a dying node does not release its sources. It queues
 * them, and the outermost finalizer works through the queue. */
static _Thread_local struct {
  wk_history *first;
  bool draining;
} dying;

static void finalize_history(void *self) {
  wk_history *history = self;
  /* Saved tensors refer to the same sources as the edges, so they go first and free no node. */
  wk_history_free_saved(history);
  for (int i = 0; i < history->edge_count; i++) {
    wk_history *source = history->edges[i].source;
    if (wk_references(source) > 1) {
      wk_release(source);
    } else {
      source->next_dead = dying.first;
      dying.first = source;
    }
  }
  for (int i = 0; i < history->saved_count; i++) wk_release((void *)history->saved[i].rule);
  wk_release(history->accumulated);
  if (dying.draining) return;
  dying.draining = true;
  while (dying.first) {
    wk_history *next = dying.first;
    dying.first = next->next_dead;
    wk_release(next);
  }
  dying.draining = false;
}

wk_history *wk_history_new(wk_history_kind kind, int outputs, int edges, int rules) {
  static _Atomic uint64_t last_sequence;
  wk_history *history =
      wk_object_new(sizeof *history + (size_t)outputs * sizeof(wk_geometry) +
                        (size_t)edges * sizeof(wk_edge) + (size_t)rules * sizeof(wk_saved),
                    finalize_history);
  if (!history) return NULL;
  history->kind = kind;
  history->sequence = ++last_sequence;
  history->output_count = outputs;
  history->outputs = (wk_geometry *)(history + 1);
  history->edges = (wk_edge *)(history->outputs + outputs);
  history->saved = (wk_saved *)(history->edges + edges);
  return history;
}

void wk_history_link(wk_history *history, wk_tensor *tensor, int parameter) {
  const wk_tensor *root = wk_tensor_root(tensor);
  history->edges[history->edge_count++] =
      (wk_edge){wk_retain(root->history), root->output, parameter, tensor->geo};
}

/* A tensor that later changes to this one's metadata or history do not reach. */
static wk_tensor *pin(wk_tensor *tensor, wk_history *history, int output) {
  wk_tensor *pinned = wk_tensor_alias(tensor);
  if (!pinned) return NULL;
  wk_tensor_set_history(pinned, history, output);
  return pinned;
}

static wk_box pin_argument(void *unused, wk_box leaf) {
  (void)unused;
  if (leaf.kind != WK_BOX_TENSOR) return leaf;
  const wk_tensor *root = wk_tensor_root(leaf.tensor);
  return wk_box_tensor(pin(leaf.tensor, root->history, root->output));
}

static wk_box needed_value(wk_need need, const wk_box *args, const wk_box *results) {
  if (need.kind == WK_NEED_GRADIENT) return WK_NONE;
  if (need.kind == WK_NEED_ARGUMENT) return wk_tree_map(args[need.index], pin_argument, NULL);
  wk_box value = need.kind == WK_NEED_RESULT ? results[need.index] : args[need.index];
  if (value.kind != WK_BOX_TENSOR) return value;
  const wk_geometry *geo = &value.tensor->geo;
  if (need.kind == WK_NEED_SIZES) return wk_box_ints(geo->rank, geo->sizes);
  if (need.kind == WK_NEED_DTYPE) return wk_box_int(geo->dtype);
  /* With its history, a result would keep alive the node that keeps it. */
  return wk_box_tensor(pin(value.tensor, NULL, 0));
}

/* Versions only grow, so their sum changes if any does. */
static uint64_t sum_of_versions(const wk_list *values) {
  uint64_t sum = 0;
  for (int i = 0; i < values->count; i++) {
    wk_box value = values->at[i];
    if (value.kind == WK_BOX_TENSOR) sum += wk_tensor_version(value.tensor);
    if (wk_box_is_sequence(value)) sum += sum_of_versions(value.list);
  }
  return sum;
}

bool wk_history_save(wk_history *history, const wk_rule *rule, const wk_box *args,
                     const wk_box *results) {
  wk_list *values = wk_box_list(NULL, 0).list;
  for (int i = 0; i < rule->signature->parameter_count; i++)
    if (!wk_list_append(values, needed_value(rule->needs[i], args, results))) return false;
  if (!values) return false;
  history->saved[history->saved_count++] =
      (wk_saved){wk_retain((void *)rule), wk_retain(values), sum_of_versions(values)};
  return true;
}

wk_tensor *wk_autograd_filled(const wk_geometry *like, int64_t value) {
  wk_box tensor = wk_box_tensor(wk_tensor_empty(like->dtype, like->rank, like->sizes));
  return wk_unbox_tensor(WK_CALL("aten::fill_.Scalar", tensor, wk_box_int(value)));
}

wk_tensor *wk_autograd_filled_like(wk_tensor *like, int64_t value) {
  if (!like->wrapper) return wk_autograd_filled(&like->geo, value);
  return wk_unbox_tensor(
      WK_CALL("aten::full_like", wk_box_tensor(wk_tensor_alias(like)), wk_box_int(value)));
}

static wk_box restore(wk_history *history, const wk_saved *saved, int at,
                      wk_tensor *const *gradients) {
  wk_need need = saved->rule->needs[at];
  wk_box value = saved->values->at[at];
  if (need.kind == WK_NEED_RESULT && value.kind == WK_BOX_TENSOR &&
      !wk_dtype_is_exact(value.tensor->geo.dtype))
    return wk_box_tensor(pin(value.tensor, history, need.index));
  if (need.kind != WK_NEED_GRADIENT) return value;
  if (gradients[need.index]) return wk_box_tensor(gradients[need.index]);
  if (saved->rule->signature->parameters[at].type->kind == WK_TYPE_OPTIONAL) return WK_NONE;
  return wk_box_tensor(wk_autograd_filled(&history->outputs[need.index], 0));
}

wk_box wk_history_apply(wk_history *history, const wk_saved *saved, wk_tensor *const *gradients) {
  if (!saved->values)
    return WK_FAIL_BOX(WK_ERR_RUNTIME, "what it saved was freed by an earlier backward pass, "
                                       "which did not retain the graph");
  if (sum_of_versions(saved->values) != saved->versions)
    return WK_FAIL_BOX(WK_ERR_RUNTIME,
                       "a tensor that it saved has been overwritten by an in-place operator");
  wk_box args[WK_MAX_PARAMETERS] = {0};
  for (int i = 0; i < saved->values->count; i++) args[i] = restore(history, saved, i, gradients);
  return wk_failed() ? WK_INVALID
                     : wk_callable_call(saved->rule->function, args, saved->values->count);
}
