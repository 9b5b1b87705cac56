/* Autograd as operators, which is how a TorchScript method differentiates inside itself. The
 * autograd layer passes them on as they are. */
#include "autograd/autograd.h"
#include "autograd/history.h"
#include "base/error.h"
#include "base/memory.h"

static wk_box is_grad_enabled(const wk_args *args) {
  (void)args;
  return wk_box_bool(wk_grad_mode_get() == WK_GRAD_ON);
}

static wk_box set_grad_enabled(const wk_args *args) {
  wk_grad_mode_set(args->at[0].boolean ? WK_GRAD_ON : WK_GRAD_OFF);
  return WK_NONE;
}

static wk_box is_leaf(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  return wk_box_bool(!wk_tensor_is_tracked(self) ||
                     (self->history && self->history->kind == WK_HISTORY_LEAF));
}

/* libtorch loads parameters with requires_grad set, and modules choose their paths by that. */
static wk_box requires_grad_as_loaded(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  return wk_box_bool(wk_tensor_is_tracked(self) || (self->storage->kind == WK_STORAGE_WEIGHT &&
                                                    !wk_dtype_is_exact(self->geo.dtype)));
}

static wk_box as_parameter(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  if (wk_tensor_is_tracked(self) || wk_dtype_is_exact(self->geo.dtype)) return args->at[0];
  return wk_box_tensor(wk_autograd_leaf(self));
}

static wk_box set_requires_grad(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  bool wanted = args->at[1].boolean;
  if (wanted == wk_tensor_is_tracked(self)) return args->at[0];
  wk_tensor *leaf = wanted ? wk_autograd_leaf(self) : NULL;
  if (wanted && !leaf) return WK_INVALID;
  /* Other threads share a constant, and a leaf that overlaps itself is a copy. */
  if (leaf && (wk_storage_is_constant(self->storage) || leaf->storage != self->storage))
    return WK_FAIL_BOX(WK_ERR_UNSUPPORTED, "the tensor is read-only or expanded; clone it first");
  wk_tensor_set_history(self, leaf ? leaf->history : NULL, 0);
  return args->at[0];
}

/* A lone tensor, or a list of tensors and Nones, as `count` pointers that the caller frees. */
static wk_tensor **tensors_of(wk_box value, int count, const char *what) {
  bool is_list = wk_box_is_sequence(value);
  if (is_list && value.list->count != count)
    return wk_fail_null(WK_ERR_ARGUMENT, "there are %d %s for %d outputs", value.list->count, what,
                        count);
  wk_tensor **tensors = wk_alloc((size_t)count + 1, sizeof *tensors);
  for (int i = 0; tensors && i < count; i++)
    tensors[i] = wk_unbox_tensor(is_list ? value.list->at[i] : value);
  return tensors;
}

static bool check_output(wk_tensor *output, const wk_tensor *cotangent, int index) {
  if (!wk_tensor_is_tracked(output))
    return wk_fail(WK_ERR_RUNTIME, "output %d does not require a gradient", index);
  return cotangent || wk_tensor_numel(output) == 1 ||
         wk_fail(WK_ERR_RUNTIME, "output %d has the sizes %s, so it needs a gradient", index,
                 wk_sizes_text(&output->geo).text);
}

/* `options` are the outputs' gradients, retain_graph and create_graph. Always end the request. */
static bool begin_request(wk_backward_request *request, wk_box outputs, const wk_box *options) {
  int count = wk_box_is_sequence(outputs) ? outputs.list->count : 1;
  *request = (wk_backward_request){
      tensors_of(outputs, count, "outputs"), tensors_of(options[0], count, "gradients"), count,
      options[2].boolean, options[1].kind == WK_BOX_BOOL && options[1].boolean};
  for (int i = 0; i < count && !wk_failed(); i++)
    check_output(request->outputs[i], request->cotangents[i], i);
  return !wk_failed();
}

static void end_request(const wk_backward_request *request) {
  wk_free((void *)request->outputs);
  wk_free((void *)request->cotangents);
}

static wk_box grad(const wk_args *args) {
  int count = args->at[1].list->count;
  wk_tensor **inputs = tensors_of(args->at[1], count, "inputs");
  wk_tensor **found = tensors_of(WK_NONE, count, "results");
  wk_backward_request request;
  wk_box gradients = wk_box_list(NULL, 0);
  if (begin_request(&request, args->at[0], args->at + 2))
    wk_autograd_grad(&request, inputs, count, found);
  for (int i = 0; i < count && !wk_failed(); i++) {
    if (!found[i] && !args->at[5].boolean)
      wk_fail(WK_ERR_RUNTIME, "input %d is not used by the outputs; set allow_unused=True", i);
    wk_list_append(gradients.list, found[i] ? wk_box_tensor(found[i]) : WK_NONE);
  }
  end_request(&request);
  wk_free(inputs);
  wk_free(found);
  return wk_failed() ? WK_INVALID : gradients;
}

static wk_box backward(const wk_args *args) {
  wk_backward_request request;
  bool done = begin_request(&request, args->at[0], args->at + 1) && wk_autograd_backward(&request);
  end_request(&request);
  return done ? WK_NONE : WK_INVALID;
}

static wk_box accumulated(const wk_args *args) {
  wk_tensor *self = args->at[0].tensor;
  bool may_have_one = self->history && self->history->kind == WK_HISTORY_LEAF;
  wk_tensor *sum = may_have_one ? wk_autograd_accumulated(self) : NULL;
  return sum ? wk_box_tensor(sum) : WK_NONE;
}

const wk_primitive wk_autograd_primitives[] = {
    {"aten::backward", backward},
    {"aten::backward.TensorList", backward},
    {"aten::grad", grad},
    {"aten::is_grad_enabled", is_grad_enabled},
    {"aten::is_leaf", is_leaf, .facts = WK_OP_METADATA_ONLY},
    {"aten::requires_grad_", set_requires_grad},
    {"aten::set_grad_enabled", set_grad_enabled},
    {"prim::grad", accumulated},
    {"wick::parameter(Tensor(a) self) -> Tensor(a)", as_parameter},
    {"wick::requires_grad_as_loaded(Tensor self) -> bool", requires_grad_as_loaded,
     .facts = WK_OP_METADATA_ONLY},
    {0},
};

bool wk_autograd_owns(const wk_op *op) {
  return (uintptr_t)op->primitive - (uintptr_t)wk_autograd_primitives <
         sizeof wk_autograd_primitives;
}
