/* The public calls of autograd, whose boxes become the engine's arrays of tensors. */
#include "autograd/autograd.h"
#include "base/float_mode.h"
#include "program/api.h"
#include "tensor/tree.h"

typedef struct tensors {
  wk_tensor **at;
  int count;
} tensors;

static tensors new_tensors(int count) {
  wk_tensor **room = wk_scope_array(count, sizeof(wk_tensor *));
  return (tensors){room, room ? count : 0};
}

static tensors unbox_tensors(wk_box box, const char *name) {
  if (!wk_box_ok(box)) wk_fail(WK_ERR_ARGUMENT, "%s is NULL or invalid", name);
  const wk_list *leaves = wk_failed() ? NULL : wk_tree_flatten(box).list;
  tensors found = leaves ? new_tensors(leaves->count) : (tensors){0};
  for (int i = 0; leaves && i < found.count; i++)
    if (!(found.at[i] = wk_unbox_tensor(leaves->at[i])))
      wk_fail(WK_ERR_ARGUMENT, "%s must hold tensors, not %s", name,
              wk_box_kind_name(leaves->at[i].kind));
  return found;
}

static tensors unbox_as_many(wk_box box, const char *name, int count) {
  tensors found = unbox_tensors(box, name);
  if (found.count != count)
    wk_fail(WK_ERR_ARGUMENT, "%d %s are needed, not %d", count, name, found.count);
  return found;
}

static wk_box box_like(wk_box form, tensors results) {
  wk_list *leaves = wk_box_list(NULL, 0).list;
  for (int i = 0; i < results.count; i++)
    if (!wk_list_append(leaves, results.at[i] ? wk_box_tensor(results.at[i]) : WK_NONE))
      return WK_INVALID;
  return leaves ? wk_tree_unflatten(form, leaves->at, leaves->count) : WK_INVALID;
}

static wk_backward_request read_request(wk_box outputs, wk_box cotangents, unsigned flags) {
  tensors from = unbox_tensors(outputs, "outputs"), seeds = {0};
  if (!wk_box_is_none(cotangents)) seeds = unbox_as_many(cotangents, "cotangents", from.count);
  if (flags & ~(unsigned)(WK_AUTOGRAD_RETAIN_GRAPH | WK_AUTOGRAD_CREATE_GRAPH))
    wk_fail(WK_ERR_ARGUMENT, "unknown flags %#x", flags);
  return (wk_backward_request){from.at, seeds.at, from.count, flags & WK_AUTOGRAD_CREATE_GRAPH,
                               flags & WK_AUTOGRAD_RETAIN_GRAPH};
}

bool wk_tensor_requires_grad(wk_tensor *tensor) { return tensor && wk_tensor_is_tracked(tensor); }

bool wk_thread_set_grad_enabled(bool enabled) {
  return wk_grad_mode_set(enabled ? WK_GRAD_ON : WK_GRAD_OFF) == WK_GRAD_ON;
}

wk_box wk_autograd_gradients(wk_box outputs, wk_box inputs, wk_box cotangents, unsigned flags) {
  wk_backward_request request = read_request(outputs, cotangents, flags);
  tensors of = unbox_tensors(inputs, "inputs"), results = new_tensors(of.count);
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  bool ok = !wk_failed() && wk_autograd_grad(&request, of.at, of.count, results.at);
  wk_float_guard_leave(&guard);
  return ok ? box_like(inputs, results) : WK_INVALID;
}

bool wk_autograd_accumulate(wk_box outputs, wk_box cotangents, unsigned flags) {
  wk_backward_request request = read_request(outputs, cotangents, flags);
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  bool ok = !wk_failed() && wk_autograd_backward(&request);
  wk_float_guard_leave(&guard);
  return ok;
}

wk_box wk_autograd_take(wk_tensor *leaf) {
  if (wk_failed() || !wk_api_require(leaf, "leaf")) return WK_INVALID;
  if (!wk_autograd_accumulated(leaf)) return WK_NONE;
  wk_box sum = wk_box_tensor(wk_scope_adopt(wk_retain(wk_autograd_accumulated(leaf))));
  if (wk_box_ok(sum)) wk_autograd_clear(leaf);
  return sum;
}

wk_box wk_autograd_tangents(wk_box outputs, wk_box inputs, wk_box tangents) {
  tensors from = unbox_tensors(outputs, "outputs"), of = unbox_tensors(inputs, "inputs");
  tensors along = unbox_as_many(tangents, "tangents", of.count), results = new_tensors(from.count);
  wk_float_guard guard;
  wk_float_guard_enter(&guard);
  bool ok =
      !wk_failed() && wk_autograd_jvp(from.at, from.count, of.at, along.at, of.count, results.at);
  wk_float_guard_leave(&guard);
  return ok ? box_like(outputs, results) : WK_INVALID;
}
